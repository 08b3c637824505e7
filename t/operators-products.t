#!/bin/bash
# Quantised and fused products, convolutions in other layouts, experts and recurrent layers.
# shellcheck source=t/operators/case.sh
. "$(dirname "$0")/operators/case.sh"

# multiplies NODE DTYPE OTHER_COUNTS: 3 x 4 by 4 x 5.
multiplies() {
    op "$1" "a: [3, 4], b: [4, 5], t: [5, 4], c: [5], p: $(of u8 '3, 4'), q: $(of i8 '4, 5'), z: $(of u8), n: $(of u8 '5, 1, 2')" "$1" \
        "\$shape == [3, 5], .outputs[0].dtype == \"$2\", \$n == {mac: 60, $3}"
}
multiplies 'op: matmul_integer, in: [p, q]' i32 ''
multiplies 'op: qlinear_matmul, in: [p, 1, z, q, 1, z, 1, z]' u8 'mul: 15'
multiplies 'op: ms.qgemm, in: [p, 1, z, q, 1, z, c]' f32 'mul: 15, add_sub: 15'
multiplies 'op: ms.matmul_integer_to_float, in: [p, q, c, c]' f32 'mul: 15'
multiplies 'op: ms.dynamic_quantize_matmul, in: [a, q, c]' f32 'mul: 15, div: 12, abs: 12, add_sub: 12, cmp: (4*12)'
multiplies 'op: ms.matmul_nbits, in: [a, n, c, ~, ~, c], K: 4, N: 5' f32 'add_sub: 15'
multiplies 'op: ms.matmul_bnb4, in: [a, n, c], K: 4, N: 5' f32 ''
multiplies 'op: ms.fused_matmul, in: [a, t], transB: 1, alpha: 0.5' f32 'mul: 15'
multiplies 'op: ms.fused_gemm, in: [a, b, c], activation: Relu' f32 'add_sub: 15, cmp: 15'
multiplies 'op: linear, in: [a, t], transB: 1' f32 ''
multiplies 'op: linear, features: 5, transB: 1' f32 ''

# convolves NODE SHAPE OTHER_COUNTS: 6 filters of 4 x 2 x 3 over 5 x 7, which gives 6 x 4 x 5 = 120 outputs.
convolves() {
    op "$1" "a: [1, 4, 5, 7], l: [1, 5, 7, 4], w: [6, 4, 2, 3], t: [6, 2, 3, 4], b: [6], s: [1, 6, 4, 5], o: [1, 12, 4, 5]" "$1" \
        "\$shape == [$2], \$n == {mac: (120*24), $3}"
}
convolves 'op: conv_integer, in: [a, w]' '1, 6, 4, 5' ''
convolves 'op: qlinear_conv, in: [a, 1, 0, w, 1, 0, 1, 0, b]' '1, 6, 4, 5' 'add_sub: 120, mul: 120'
convolves 'op: qlinear_conv, in: [l, 1, 0, w, 1, 0, 1, 0, b], channels_last: 1' '1, 4, 5, 6' 'add_sub: 120, mul: 120'
convolves 'op: deform_conv, in: [a, w, o]' '1, 6, 4, 5' 'mul: (4*20*24), add_sub: (3*20*24)'
convolves 'op: ms.fused_conv, in: [a, w, b, s], activation: Relu' '1, 6, 4, 5' 'add_sub: (2*120), cmp: 120'
convolves 'op: ms.nchwc.conv, in: [a, w, ~, s], activation: Clip' '1, 6, 4, 5' 'add_sub: 120, cmp: (2*120)'
convolves 'op: ms.nhwc_fused_conv, in: [l, w, b]' '1, 4, 5, 6' 'add_sub: 120'
convolves 'op: ms.nhwc_conv, in: [l, t]' '1, 4, 5, 6' ''
op "a dilated one, channels last, with two states kept" 'a: [2, 10, 3], w: [3, 1, 4]' \
    'op: causal_conv_with_state, in: [a, w], out: [o, s], channels_last: 1, dilation: 2, state_window: 2' \
    '$shapes == [[2, 10, 3], [2, 2, 6, 3]], .macs == 60*4'
op "NVFP4 weights, two in a byte" "a: [5, 32], w: $(of u8 '6, 16'), s: $(of u8 '6, 2'), g: []" \
    'op: ms.matmul_block_quantized_fp4_weight, in: [a, w, s, g]' '$shape == [5, 6], .macs == 5*6*32'
op "fp8 weights" "a: [5, 32], w: $(of f8 '6, 32'), s: [6, 1]" \
    'op: ms.matmul_block_quantized_fp8_weight, in: [a, w, s]' '$shape == [5, 6], .macs == 5*6*32'
op "multimodal positions read one row of each table a token" "a: [1, 2, 5, 8], p: $(of i64 '3, 1, 5'), c: [99, 4], s: [99, 4]" \
    'op: ms.MRotaryEmbedding, in: [a, p, c, s], mrope_section: [2, 1, 1]' '.traffic_bytes == 2*320 + 120 + 2*5*16'
op "a causal convolution carries its tail" 'a: [2, 3, 10], w: [3, 1, 4]' 'op: causal_conv_with_state, in: [a, w], out: [o, s]' \
    '$shapes == [[2, 3, 10], [2, 3, 3]], .macs == 60*4'

# The sizes that ONNX Runtime gives.
same='op: conv_transpose, features: 1, strides: 3, auto_pad: SAME_UPPER'
op "same padding gives input x stride, whatever output_padding says" 'a: [1, 1, 5]' "$same, kernel_shape: 4, output_padding: 1" '$shape == [1, 1, 15]'
op "but it is never negative" 'a: [1, 1, 5]' "$same, kernel_shape: 1, output_padding: 1" '$shape == [1, 1, 14]'

# One token goes to 2 of 4 experts, so half of the weights are read.
op "a mixture of experts" 'x: [1, 8], r: [1, 4], u: [4, 16, 8], d: [4, 8, 16]' 'op: ms.moe, in: [x, r, u, ~, d], k: 2' \
    '$shape == [1, 8], .macs == 2*2*16*8, .traffic_bytes == 4*(8 + 4 + 2*256 + 8)'
op "with a gate of its own" 'x: [3, 8], r: [3, 4], u: [4, 16, 8], d: [4, 8, 16], b: [4, 8]' \
    'op: ms.moe, in: [x, r, u, ~, d, b, u], k: 2, activation_type: silu' '.macs == 3*2*3*16*8, $n.exp == 12 + 6*16, $n.mul == 6*16 + 2*24'
op "with a fused gate, and weights packed in bytes" "x: [1, 1, 8], r: [1, 4], u: $(of u8 '4, 32, 4'), d: $(of u8 '4, 8, 8'), s: [4, 32], t: [4, 8]" \
    'op: ms.qmoe, in: [x, r, u, s, ~, d, t], k: 2, activation_type: swiglu' \
    '.macs == 2*3*16*8, $n.exp == 4 + 2*16, .traffic_bytes == 4*(8 + 4 + 8) + 2*(128 + 64 + 4*40)'
rejects "a router scores each token" 'x: [3, 8], r: [2, 4], u: [4, 16, 8]' 'op: ms.moe, in: [x, r, u, ~, u]' "a row for each token"

op "rnn" 'x: [7, 2, 3], w: [1, 5, 3], r: [1, 5, 5]' 'op: rnn, in: [x, w, r]' '$shape == [7, 1, 2, 5], $n == {mac: (70*8), exp: 70}'
op "gru" 'x: [2, 7, 3], w: [1, 15, 3], r: [1, 15, 5]' 'op: gru, in: [x, w, r], layout: 1' '$shape == [2, 7, 1, 5], .macs == 3*70*8, $n.exp == 3*70'
op "a quantised LSTM has its weights turned" "x: [7, 2, 3], w: $(of i8 '1, 3, 20'), r: $(of i8 '1, 5, 20')" \
    'op: ms.dynamic_quantize_lstm, in: [x, w, r]' '$shape == [7, 1, 2, 5], .macs == 4*70*8'
op "linear attention writes, corrects and reads a state" 'q: [1, 5, 8], v: [1, 5, 12]' \
    'op: linear_attention, in: [q, q, v], q_num_heads: 2, kv_num_heads: 2, out: [o, s]' '$shapes == [[1, 5, 12], [1, 2, 4, 6]], .macs == 5*2*3*24'

finish
