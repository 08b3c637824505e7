#!/bin/bash
# The operators that PyTorch has and ONNX lacks. The claims are jq's, in single quotes.
# shellcheck disable=SC2016
# shellcheck source=t/operators/case.sh
. "$(dirname "$0")/operators/case.sh"

# each NODE COUNTS: for operands a, b, c and d of ten elements, the node counts ten times these.
each() {
    op "$1" 'a: [10], b: [10], c: [1], d: [10]' "$1" "\$shape == [10], \$n == ({$2} | map_values(. * 10))"
}
each 'op: aten.not_equal, in: [a, b]' 'cmp: 1'
each 'op: aten.floor_divide, in: [a, b]' 'div: 1, abs: 1'
each 'op: aten.frac' 'abs: 1, add_sub: 1'
each 'op: aten.expm1' 'exp: 1, add_sub: 1'
each 'op: aten.log1p' 'log: 1, add_sub: 1'
each 'op: aten.logit' 'log: 1, div: 1, add_sub: 1'
each 'op: aten.log_sigmoid' 'abs: 2, exp: 1, add_sub: 1, log: 1'
each 'op: aten.special' 'exp: 1'
each 'op: aten.copysign, in: [a, b]' 'abs: 1'
each 'op: aten.nan_to_num' 'cmp: 3'
each 'op: aten.atan2, in: [a, b]' 'div: 1, exp: 1'
each 'op: aten.hypot, in: [a, b]' 'mul: 2, add_sub: 1, sqrt: 1'
each 'op: aten.logaddexp, in: [a, b]' 'exp: 2, add_sub: 1, log: 1'
each 'op: aten.xlogy, in: [a, b]' 'log: 1, mul: 1'
each 'op: aten.lerp, in: [a, b, c]' 'add_sub: 2, mul: 1'
each 'op: aten.addcmul, in: [a, b, c]' 'add_sub: 1, mul: 1'
each 'op: aten.addcdiv, in: [a, b, c]' 'add_sub: 1, div: 1'
each 'op: aten.glu, in: [a, b]' 'abs: 1, exp: 1, add_sub: 1, div: 1'
each 'op: aten.gru_gates, in: [a, b, c, d]' 'abs: 2, div: 2, exp: 3, add_sub: 4, mul: 3'
each 'op: aten.lstm_gates, in: [a, b, c, d]' 'abs: 2, div: 2, exp: 3, add_sub: 3, mul: 2'
each 'op: aten.squared_error, in: [a, b]' 'add_sub: 1, mul: 1'
each 'op: aten.absolute_error, in: [a, b]' 'add_sub: 1, abs: 1'
each 'op: aten.huber, in: [a, b]' 'add_sub: 1, abs: 1, cmp: 1, mul: 2'
each 'op: aten.binary_cross_entropy, in: [a, b]' 'log: 2, mul: 2, add_sub: 3'
each 'op: aten.logit_cross_entropy, in: [a, b]' 'abs: 1, exp: 1, log: 1, mul: 1, add_sub: 3'
each 'op: aten.complex, in: [a, b, c]' 'mul: 2'

op "a fill only writes" 'a: [10]' 'op: aten.fill' '.traffic_bytes == 40'
op "detach is a view" 'a: [10]' 'op: aten.detach' '.traffic_bytes == 0, $shape == [10]'
op "so is a tensor after a write into it" 'a: [10], b: [2]' 'op: aten.updated, in: [a, b]' '.traffic_bytes == 0, $shape == [10]'
op "a copy reads and writes" 'a: [2, 5]' 'op: aten.copy' '.traffic_bytes == 80, $shape == [2, 5]'
op "a copy may reshape" 'a: [2, 5]' 'op: aten.copy, shape: [-1]' '.traffic_bytes == 80, $shape == [10]'
op "or broadcast and cast" "a: [5], b: $(of f16 '2, 5')" 'op: aten.copy, in: [a, b]' '.traffic_bytes == 5 * 4 + 10 * 2'
op "a roll is a copy" 'a: [10]' 'op: aten.roll' '.traffic_bytes == 80'
op "a flip is a copy" 'a: [10]' 'op: aten.flip' '.traffic_bytes == 80'
op "a diagonal reads what it picks" 'a: [5, 5]' 'op: aten.restride, from: [5, 5], shape: [5]' '.traffic_bytes == 40'
rejects "a recorded shape does not outlive an edit" 'a: [6, 6]' 'op: aten.restride, from: [5, 5], shape: [5]' \
    'recorded for an operand of \[5,5\]'

indices="i: $(of i64 '7, 1'), j: $(of i64 8)"
op "neighbouring indices stay in place" "a: [2, 3, 4, 5], $indices" 'op: aten.index, in: [a, ~, i, j]' '$shape == [2, 7, 8, 5]'
op "parted indices come first" "a: [2, 3, 4, 5], $indices" 'op: aten.index, in: [a, ~, i, ~, j]' '$shape == [7, 8, 2, 4]'
op "bags read their rows" "a: [100, 4], i: $(of i64 8), j: $(of i64 3)" 'op: aten.embedding_bag, in: [a, i, j]' \
    '$shape == [3, 4], $n == {add_sub: (5 * 4)}, .traffic_bytes == (8 + 3) * 4 * 4 + (8 + 3) * 8'
op "a search halves its list" 'a: [7], b: [10]' 'op: aten.search, in: [a, b]' '$shape == [10], $n == {cmp: 30}'
op "a histogram" 'a: [10]' 'op: aten.histogram, shape: 4' '$shape == [4], $n == {mul: 10, add_sub: 20}'

op "variance" 'a: [3, 10]' 'op: aten.var, axes: 1, keepdims: 0, out: [v, m]' \
    '$shapes == [[3], [3]], $n == {add_sub: (2 * 30 + 27), mul: 30, div: 6, reduction: 3}'
op "standard deviation" 'a: [3, 10]' 'op: aten.std, axes: 1' '$shape == [3, 1], $n.sqrt == 3'
op "a norm of any order" 'a: [3, 10]' 'op: aten.p_norm, axes: 1' '$n == {abs: 30, pow: 33, add_sub: 27, reduction: 3}'
op "the greatest and its place" 'a: [3, 10]' 'op: aten.max_at, axes: 1, keepdims: 0, out: [v, i]' \
    '$n.cmp == 27, .traffic_bytes == 120 + 3 * (4 + 8)'
op "the least and its place" 'a: [3, 10]' 'op: aten.min_at, axes: 0, out: [v, i]' '$shapes == [[1, 10], [1, 10]], $n.cmp == 20'
op "a median compares each element twice" 'a: [3, 10]' 'op: aten.kth_at, axes: 1' '$n.cmp == 27 + 30'
op "a running extreme has indices" 'a: [3, 10]' 'op: aten.cum_extreme, axis: 1, out: [v, i]' '$n.cmp == 27, .traffic_bytes == 30 * 16'
op "what is kept for a gradient is copied" 'a: [10]' 'op: keep_input' '.traffic_bytes == 80, .flops == 0'
op "a broadcast goes once round the ring" 'a: [10]' 'op: c10d.broadcast, ranks: 4' '.communication_bytes == 30, .flops == 0'
op "an LSTM feeds back its projection" 'x: [7, 2, 3], w: [1, 20, 3], r: [1, 20, 4], p: [1, 4, 5]' \
    'op: lstm, in: [x, w, r, ~, ~, ~, ~, ~, p], out: [y, h, c]' '$shapes == [[7, 1, 2, 4], [1, 2, 4], [1, 2, 5]], .macs == 14 * (20 * 7 + 20)'
# Ten elements in four windows: 0-2, 2-4, 5-7 and 7-9.
op "adaptive windows overlap" 'a: [1, 2, 10]' 'op: aten.adaptive_avg_pool, sizes: 4' \
    '$shape == [1, 2, 4], $n == {add_sub: (2 * 4 * 2), div: 8, reduction: 8}'
op "unless they divide evenly" 'a: [1, 1, 8, 8]' 'op: aten.adaptive_max_pool, sizes: [2, 4]' '$n.cmp == 64 - 8'
op "distances between two sets" 'a: [2, 3, 8], b: [5, 8]' 'op: aten.distances, in: [a, b]' '$shape == [2, 3, 5], $n.mul == 30 * 8'
op "and within one" 'a: [5, 8]' 'op: aten.distances' '$shape == [10], $n.sqrt == 10'
op "a real transform" 'a: [3, 16]' 'op: aten.fft, axes: -1, shape: [3, 9], dtype: c64' '$n.mul == 3 * (16 / 4 * 4) * 4'

finish
