#!/bin/bash
# What each operator keeps for its gradient, as PyTorch 2.10's hooks on saved tensors show it.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

# The node `y` reads `h`, a tensor of T bytes that nothing else keeps. Its output is summed, by a node that keeps nothing.
T=$((2 * 4 * 6 * 6 * 4))
training() {
    given <<G
inputs: {x: [2, 4, 6, 6], c: [2, 4, 6, 6], m: {shape: [2, 4, 6, 6], dtype: bool}, t: {shape: [2, 6, 6], dtype: i64}}
params: {p: [6]}
nodes:
  - {name: h, op: add, in: [x, p]}
  - {name: g, op: neg, in: c}
  - {name: y, $1}
  - {op: ${2-identity}, in: y}
  - {name: loss, op: reduce_sum}
outputs: [loss]
settings: {mode: train}
G
}

# keeps NODE BYTES
keeps() {
    training "$1"
    costs "$1 keeps $2 bytes" ".summary.saved_bytes == 4 + $2, .summary.unknown_nodes == 0"
}

# keeps_its input|output OPERATOR...: a sine after the node keeps the output too, so only an input adds to that.
keeps_its() {
    local name
    for name in "${@:2}"; do
        if [ "$1" = output ]; then
            keeps "op: $name, in: h" "$T"
        fi
        training "op: $name, in: h" sin
        costs "$name keeps its $1" ".summary.saved_bytes == 4 + $T*$([ "$1" = input ] && echo 2 || echo 1)"
    done
}
keeps_its output relu sigmoid tanh tan exp sqrt rsqrt reciprocal softmax log_softmax
keeps_its input abs log erf sin cos asin acos atan sinh cosh asinh acosh atanh leaky_relu silu gelu hard_sigmoid hard_swish \
    elu selu celu softplus mish shrink thresholded_relu

keeps 'op: neg, in: h' 0
keeps 'op: sub, in: [g, h]' 0
keeps 'op: mul, in: [h, 2]' 0
keeps 'op: mul, in: [h, g]' "$T"
keeps 'op: div, in: [h, g]' "$T"
keeps 'op: div, in: [g, h]' "2*$T"
keeps 'op: max, in: [g, h]' "2*$T"
keeps 'op: pow, in: [h, 2]' "$T"
keeps 'op: where, in: [m, h, g]' 0
keeps 'op: cast, in: h, to: f32' 0
keeps 'op: dropout, in: h' "$T/4"
keeps 'op: dropout, in: h, ratio: 0' 0
keeps 'op: reduce_mean, in: h, axes: 1' 0
keeps 'op: reduce_max, in: h, axes: 1' "$T + $T/4"
keeps 'op: cum_sum, in: h, axis: 1' 0
keeps 'op: top_k, in: h, k: 2' "2*4*6*2*8"
keeps 'op: max_pool, in: h, kernel_shape: 2, strides: 2' "$T + 2*4*9*8"
keeps 'op: average_pool, in: h, kernel_shape: 2, strides: 2' "$T"
keeps 'op: global_average_pool, in: h' 0
keeps 'op: layer_norm, in: h' "$T + 2*48*4"
keeps 'op: rms_norm, in: h' "$T + 48*4"
keeps 'op: group_norm, in: h, num_groups: 2' "$T + 2*4*4"
keeps 'op: batch_norm, in: h' "$T + 2*4*4"
keeps 'op: resize, in: h, scales: [1, 1, 2, 2], mode: linear' 0
keeps 'op: pad, in: h, pads: 1' 0
keeps 'op: pad, in: h, pads: 1, mode: reflect' "$T"
keeps 'op: transpose, in: h' 0
keeps 'op: concat, in: [h, g], axis: 0' 0
keeps 'op: slice, in: h, starts: 0, ends: 1' 0
keeps 'op: matmul, in: [h, g]' "$T"
keeps 'op: linear, in: h, features: 3' "$T"
keeps 'op: conv, in: [h, g]' "2*$T"
keeps 'op: attention, in: [h, g, g]' "3*$T + 48*4"
keeps 'op: softmax_cross_entropy_loss, in: [h, t]' "$T"

finish
