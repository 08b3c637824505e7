#!/bin/bash
# Gradient nodes as a file writes them: the forward node's operands, and then dy.
# shellcheck source=t/operators/case.sh
. "$(dirname "$0")/operators/case.sh"

product='x: [3, 4], w: [4, 5], b: [5], dy: [3, 5]'
op "an input's gradient reads the weights" "$product" 'op: linear_grad, in: [x, w, b, dy]' '$shape == [3, 4], $n == {mac: 60}, .traffic_bytes == 4*(20 + 15 + 12)'
op "the weights' reads the input" "$product" 'op: linear_grad, in: [x, w, b, dy], wrt: 1' '$shape == [4, 5], $n == {mac: 60}, .traffic_bytes == 4*(12 + 15 + 20)'
op "a bias's is a sum" "$product" 'op: linear_grad, in: [x, w, b, dy], wrt: [0, 1, 2], out: [dx, dw, db]' \
    '$shapes == [[3, 4], [4, 5], [5]], $n == {mac: 120, add_sub: (5*2), reduction: 5}'
rejects "each gradient needs a name" "$product" 'op: linear_grad, in: [x, w, dy], wrt: [0, 1]' "makes 2 gradients"
rejects "wrt names operands" "$product" 'op: linear_grad, in: [x, w, dy], wrt: 2' "2 does not fit"
rejects "dy has the output's size" "$product" 'op: linear_grad, in: [x, w, x]' 'must be \[3,5\]'
rejects "a comparison has no gradient" "$product" 'op: less_grad, in: [x, x, x]' "unknown operator"
op "a grouped convolution's gradients each cost as it does" 'x: [2, 4, 6], w: [6, 2, 3], dy: [2, 6, 4]' \
    'op: conv_grad, in: [x, w, dy], group: 2, wrt: [0, 1], out: [dx, dw]' '$shapes == [[2, 4, 6], [6, 2, 3]], .macs == 2*48*6'
op "an input's gradient does not read a convolution's input" 'x: [2, 4, 6], w: [6, 4, 3], dy: [2, 6, 4]' \
    'op: conv_grad, in: [x, w, dy]' '.traffic_bytes == 4*(72 + 48 + 48)'
op "attention's is four products" 'q: [1, 2, 3, 8], k: [1, 2, 5, 8], v: [1, 2, 5, 8], dy: [1, 2, 3, 8]' \
    'op: attention_grad, in: [q, k, v, dy], wrt: [0, 1, 2], out: [dq, dk, dv]' '.macs == 4*2*3*5*8, $n.exp == 30'
op "experts read the chosen weights for the input" "x: [1, 8], c: $(of i8 '1, 2'), w: [4, 8, 16], dy: [1, 2, 16]" \
    'op: expert_linear_grad, in: [x, c, w, dy]' '.macs == 2*8*16, .traffic_bytes == 2 + 4*(2*128 + 32 + 8)'
op "a mixture of experts takes each product twice" 'x: [3, 8], r: [3, 4], u: [4, 16, 8], d: [4, 8, 16], dy: [3, 8]' \
    'op: ms.moe_grad, in: [x, r, u, ~, d, dy], k: 2, wrt: [0, 2, 4], out: [dx, du, dd]' '.macs == 2 * 3*2*2*16*8'
op "an einsum of two" 'a: [3, 4], b: [4, 5], dy: [3, 5]' 'op: einsum_grad, in: [a, b, dy], equation: "ij,jk", wrt: 1' '$shape == [4, 5], $n == {mac: 60}'
op "an LSTM whose input needs none" 'x: [7, 2, 3], w: [1, 20, 3], r: [1, 20, 5], dy: [7, 1, 2, 5]' \
    'op: lstm_grad, in: [x, w, r, dy], wrt: [1, 2], out: [dw, dr]' '.macs == 7*2*20*(3 + 5) + 6*2*20*5'
chain='a: [2, 8], b: [8, 16], c: [16, 32], dy: [2, 32]' equation='in: [a, b, c, dy], equation: "ij,jk,kl"'
op "an einsum of three goes back through its steps" "$chain" "op: einsum_grad, $equation, wrt: 1" '.macs == 2*16*32 + 2*8*16'
op "and makes what two operands share once" "$chain" "op: einsum_grad, $equation, wrt: [0, 1], out: [da, db]" \
    '.macs == 2*16*32 + 2 * 2*8*16'
op "embeddings with a norm give their tables gradients" "i: $(of i32 '2, 3'), w: [50, 8], p: [9, 8], s: [8], dy: [2, 3, 8]" \
    'op: ms.embed_layer_norm_grad, in: [i, ~, w, p, ~, s, dy], wrt: [2, 5], out: [dw, ds]' '$shapes == [[50, 8], [8]], $n.mul == 6 * 48'
op "an embedding's is dense" "t: [100, 8], i: $(of i64 3), dy: [3, 8]" 'op: gather_grad, in: [t, i, dy]' '$n == {add_sub: 24}, .traffic_bytes == 24 + 96 + 3200'
rejects "indices have none" "t: [100, 8], i: $(of i64 3), dy: [3, 8]" 'op: gather_grad, in: [t, i, dy], wrt: 1' "no gradient for its operand 1"
op "a slice's is dense too" 'x: [10], dy: [2]' 'op: slice_grad, in: [x, dy], starts: 0, ends: 2' '.traffic_bytes == 8 + 40'
op "a broadcast factor's has dy's size" 'a: [3, 4], b: [4], dy: [3, 4]' 'op: mul_grad, in: [a, b, dy], wrt: 1' \
    '$shape == [3, 4], $n == {mul: 12}, .traffic_bytes == 3*48'
op "softmax" 'x: [3, 4], dy: [3, 4]' 'op: softmax_grad, in: [x, dy]' '$n == {mul: 24, add_sub: 24}, .traffic_bytes == 3*48'
op "layer_norm" 'x: [3, 4], g: [4], dy: [3, 4]' 'op: layer_norm_grad, in: [x, g, g, dy], wrt: [0, 1, 2], out: [dx, dg, db]' \
    '$shapes == [[3, 4], [4], [4]], $n == {mul: (6*12), add_sub: (7*12)}'
op "a mean's is spread" 'x: [3, 4], dy: [3, 1]' 'op: reduce_mean_grad, in: [x, dy], axes: 1' '$n == {div: 12}, .traffic_bytes == 12 + 48'
op "an all-gather's is a reduce-scatter" 'x: [2, 4], dy: [8, 4]' 'op: all_gather_grad, in: [x, dy], ranks: 4' \
    '$shape == [2, 4], .communication_bytes == 128*3/4, $n == {add_sub: 24}'

op "a sum to a bias" 'x: [2, 3, 4], b: [3]' 'op: sum_to, in: [x, b]' '$shape == [3], $n == {add_sub: 21, reduction: 6}, .traffic_bytes == 96 + 12'
op "AdamW reads four tensors and writes three" 'p: [10], g: [10], m: [10], v: [10]' 'op: optimizer_step, in: [p, g, m, v], out: [o, nm, nv]' \
    '$n == {mul: 80, add_sub: 40, sqrt: 10, div: 10}, .traffic_bytes == 7*40, $all.total_memory_bytes == 4*40'
op "SGD" 'p: [10], g: [10]' 'op: optimizer_step, in: [p, g], optimizer: sgd' '.flops == 20, .traffic_bytes == 3*40'
op "batch_norm in training takes the batch's statistics" 'a: [2, 5, 3]' 'op: training_batch_norm' '$all.param_count == 20, $n.sqrt == 5, $n.mul == 3*30'
op "a dropout of nothing is free" 'a: [8]' 'op: training_dropout, ratio: 0' '$all.launches == 0'
op "a loss's log_softmax is over axis 1" 'a: [2, 5, 3]' 'op: class_log_softmax' '$n.log == 6, $n.exp == 30'
op "a past that is not empty is joined" 'p: [2, 4], a: [3, 4]' 'op: training_append, in: [p, a], axis: 0' '$shape == [5, 4], .traffic_bytes == 2*80'
heads='q: [1, 4, 3, 8], k: [1, 2, 5, 8], v: [1, 2, 5, 6], s: [1, 4, 3, 5]'
op "attention's scores" "$heads" 'op: attention_scores, in: [q, k, v]' '$shape == [1, 4, 3, 5], .macs == 60*8, .traffic_bytes == 4*(96 + 80 + 60)'
op "and its mix" "$heads" 'op: attention_mix, in: [s, q, k, v]' '$shape == [1, 4, 3, 6], .macs == 60*6, .traffic_bytes == 4*(60 + 60 + 72)'

finish
