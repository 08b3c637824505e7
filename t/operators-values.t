#!/bin/bash
# The values of small tensors, which are followed so that a graph can compute its own shapes.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

# gives NODE VALUES: the node's values, in order, are seen as the shape of a tensor.
gives() {
    given <<G
inputs: {x: [2, 3]}
constants:
  v: {value: [1, 2, 3]}
  m: {value: [1, 2, 3, 4, 5, 6], shape: [2, 3]}
  i: {value: [1, 0, -1], shape: [1, 3]}
  u: {value: [7, 8, 9], shape: [1, 3]}
  at: {value: [1], shape: [1, 1]}
  r: {value: [1.0, 8.0, 21.0]}
nodes:
  - {$1}
  - {op: cast, to: i64}
  - {name: sizes, op: reshape, shape: [-1]}
  - {name: y, op: constant_of_shape, in: sizes}
G
    costs "$1" "shape(\"y\") == [$2]"
}
gives 'op: size, in: x' 6
gives 'op: pad, in: [v, ~, 9], pads: [1, 2]' '9, 1, 2, 3, 9, 9'
gives 'op: pad, in: m, pads: [0, -1, -1, 1], value: 7' '2, 3, 7'
gives 'op: pad, in: [r, ~, 5], pads: [0, 1]' '1, 8, 21, 5'
gives 'op: gather_elements, in: [m, i]' '4, 2, 6'
gives 'op: gather_nd, in: [m, at]' '4, 5, 6'
gives 'op: scatter_elements, in: [m, i, u]' '1, 8, 3, 7, 5, 9'
gives 'op: scatter_nd, in: [m, at, u]' '1, 2, 3, 7, 8, 9'
gives 'op: scatter_nd, in: [m, at, u], reduction: add' '1, 2, 3, 11, 13, 15'
gives 'op: cum_sum, in: m, axis: 0' '1, 2, 3, 5, 7, 9'
gives 'op: cum_sum, in: v, axis: 0, exclusive: 1, reverse: 1' '5, 3, 0'
gives 'op: cum_prod, in: m, axis: 1' '1, 2, 6, 4, 20, 120'
gives 'op: log, in: r' '0, 2, 3'
gives 'op: exp, in: v' '2, 7, 20'

finish
