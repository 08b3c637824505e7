#!/bin/bash
# The steps of each elementwise operator, as its definition has them.
# shellcheck source=t/operators/case.sh
. "$(dirname "$0")/operators/case.sh"

# each NODE STEPS [DTYPE]: the node takes these steps, and no others, for each of its 2 x 3 outputs.
each() {
    op "$1" "a: [2, 3], b: [3], p: $(of bool '2, 3'), i: $(of i32 '2, 3'), q: $(of u8 '2, 3')" "$1" \
        "\$shape == [2, 3], \$n == ({$2} | map_values(6*.)), .outputs[0].dtype == \"${3-f32}\""
}

each 'op: add, in: [a, b]' 'add_sub: 1'
each 'op: sub, in: [a, b]' 'add_sub: 1'
each 'op: mul, in: [a, b]' 'mul: 1'
each 'op: div, in: [a, b]' 'div: 1'
each 'op: mod, in: [i, 2]' 'div: 1' i32
each 'op: pow, in: [a, i]' 'pow: 1'
each 'op: sum, in: [a, b, a]' 'add_sub: 2'
each 'op: mean, in: [a, b, a]' 'add_sub: 2, div: 1'
each 'op: min, in: [a, b, a]' 'cmp: 2'
each 'op: max, in: [a, b]' 'cmp: 1'
each 'op: neg' 'abs: 1'
each 'op: abs' 'abs: 1'
each 'op: sign' 'abs: 1'
each 'op: floor' 'abs: 1'
each 'op: ceil' 'abs: 1'
each 'op: round' 'abs: 1'
each 'op: reciprocal' 'div: 1'
each 'op: sqrt' 'sqrt: 1'
each 'op: rsqrt' 'sqrt: 1'
each 'op: log' 'log: 1'
for node in 'op: exp' 'op: erf' 'op: sin' 'op: cos' 'op: tan' 'op: asin' 'op: acos' 'op: atan' \
    'op: sinh' 'op: cosh' 'op: tanh' 'op: asinh' 'op: acosh' 'op: atanh'; do
    each "$node" 'exp: 1'
done

each 'op: relu' 'cmp: 1'
each 'op: thresholded_relu' 'cmp: 1'
each 'op: leaky_relu' 'cmp: 1, mul: 1'
each 'op: prelu, in: [a, b]' 'cmp: 1, mul: 1'
each 'op: clip, min: 0, max: 6' 'cmp: 2'
each 'op: clip, in: [a, ~, 6]' 'cmp: 1'
each 'op: shrink' 'cmp: 2, add_sub: 1'
each 'op: sigmoid' 'abs: 1, exp: 1, add_sub: 1, div: 1'
each 'op: silu' 'abs: 1, exp: 1, add_sub: 1, div: 1'
each 'op: swiglu, in: [a, a]' 'abs: 1, exp: 1, add_sub: 1, div: 1, mul: 1'
each 'op: swish' 'mul: 1, exp: 1, add_sub: 1, div: 1'
each 'op: ms.quick_gelu' 'mul: 1, exp: 1, add_sub: 1, div: 1'
each 'op: hard_sigmoid' 'mul: 1, add_sub: 1, cmp: 2'
each 'op: hard_swish' 'mul: 2, add_sub: 1, cmp: 2'
each 'op: elu' 'cmp: 1, exp: 1, add_sub: 1, mul: 1'
each 'op: selu' 'cmp: 1, exp: 1, add_sub: 1, mul: 2'
each 'op: celu' 'cmp: 1, div: 1, exp: 1, add_sub: 1, mul: 1'
each 'op: softplus' 'exp: 1, add_sub: 1, log: 1'
each 'op: softsign' 'abs: 1, add_sub: 1, div: 1'
each 'op: mish' 'exp: 2, add_sub: 1, log: 1, mul: 1'
each 'op: gelu' 'mul: 3, exp: 1, add_sub: 1'
each 'op: ms.gelu' 'mul: 3, exp: 1, add_sub: 1'
each 'op: ms.bias_gelu, in: [a, b]' 'mul: 3, exp: 1, add_sub: 2'
each 'op: gelu, approximate: tanh' 'mul: 6, exp: 1, add_sub: 2'
each 'op: ms.fast_gelu, in: [a, b]' 'mul: 6, exp: 1, add_sub: 3'
each 'op: ms.bias_add, in: [a, b, a]' 'add_sub: 2'
each 'op: training_dropout' 'cmp: 1, mul: 2'

for node in 'op: equal' 'op: less' 'op: greater' 'op: less_or_equal' 'op: greater_or_equal'; do
    each "$node, in: [a, b]" 'cmp: 1' bool
done
for node in 'op: and, in: [p, p]' 'op: or, in: [p, p]' 'op: xor, in: [p, p]' 'op: not, in: p' 'op: is_nan' 'op: is_inf'; do
    each "$node" 'cmp: 1' bool
done
for node in 'op: bitwise_and' 'op: bitwise_or' 'op: bitwise_xor' 'op: bit_shift'; do
    each "$node, in: [i, i]" 'cmp: 1' i32
done
each 'op: bitwise_not, in: i' 'cmp: 1' i32
each 'op: where, in: [p, b, 0]' 'cmp: 1'
each 'op: one_minus' 'add_sub: 1'
each 'op: soft_or, in: [a, b]' 'add_sub: 2, mul: 1'
each 'op: soft_nand, in: [a, b]' 'add_sub: 1, mul: 1'
each 'op: soft_nor, in: [a, b]' 'add_sub: 1, cmp: 1'
each 'op: soft_xor, in: [a, b]' 'add_sub: 2, mul: 2'
each 'op: cast, to: f16' '' f16
each 'op: cast_like, in: [a, i]' '' i32

# Quantising divides, rounds, adds the zero point and clips. A quantised operator undoes that for each operand first.
each 'op: quantize_linear, in: [a, 0.1]' 'div: 1, abs: 1, add_sub: 1, cmp: 2' u8
each 'op: dequantize_linear, in: [q, b]' 'add_sub: 1, mul: 1'
each 'op: ms.qlinear_add, in: [q, 1, 0, q, 1, 0, 1]' 'add_sub: (2 + 1 + 1), mul: 2, abs: 1, cmp: 2' u8
each 'op: ms.qlinear_mul, in: [q, 1, 0, q, 1, 0, 1]' 'add_sub: (2 + 1), mul: 2, abs: 1, cmp: 2' u8
each 'op: ms.qlinear_sigmoid, in: [q, 1, 0, 1]' 'add_sub: 3, mul: 1, exp: 1, div: 2, abs: 2, cmp: 2' u8
each 'op: ms.qlinear_leaky_relu, in: [q, 1, 0, 1]' 'add_sub: 2, mul: 2, abs: 1, cmp: 3' u8
each 'op: ms.qlinear_where, in: [p, q, 1, 0, q, 1, 0, 1, 0]' 'add_sub: 2, mul: 1, abs: 1, cmp: 3' u8

# A normal sample is Box and Muller's sqrt(-2 log u) cos(2 pi v), then scaled and shifted.
each 'op: random_uniform, in: [], shape: [2, 3]' 'mul: 1, add_sub: 1'
each 'op: random_uniform_like' 'mul: 1, add_sub: 1'
each 'op: random_normal, in: [], shape: [2, 3]' 'log: 1, sqrt: 1, exp: 1, mul: 4, add_sub: 1'
each 'op: random_normal_like, dtype: f16' 'log: 1, sqrt: 1, exp: 1, mul: 4, add_sub: 1' f16
each 'op: bernoulli' 'cmp: 1'

op "a split gelu halves the last axis" 'a: [2, 6], b: [6]' 'op: ms.bias_split_gelu, in: [a, b]' \
    '$shape == [2, 3], $n == {add_sub: (12 + 6), mul: (4*6), exp: 6}'
op "dynamic quantising finds both ends of the range" 'a: [8]' 'op: dynamic_quantize_linear' \
    '$shapes == [[8], [], []], $n.cmp == 2*7 + 2*8'
op "a rotary embedding reads the rows of its positions" "a: [1, 5, 16], i: $(of i64 '1, 5'), c: [100, 4], s: [100, 4]" \
    'op: ms.rotary_embedding, in: [a, i, c, s]' '$n == {mul: (2*80), add_sub: 80}, .traffic_bytes == 2*320 + 40 + 2*5*16'
op "dropout in training writes a mask of bytes" 'a: [8]' 'op: training_dropout, out: [o, mask]' '.traffic_bytes == 32 + 32 + 8'

finish
