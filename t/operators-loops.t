#!/bin/bash
# Loops that a counter ends, and what is settled after an unknown.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

# counting NODES: a loop whose body multiplies 2 x 4 by 4 x 4, and ends when the last of these nodes, `more`, is false.
counting() {
    given <<G
dims: {n: 10, most: 9223372036854775807}
inputs: {x: [2, 4], rows: [n, 4], size: {shape: [], dtype: i64}}
params: {w: [4, 4]}
constants: {n: n, most: most, yes: {value: 1, dtype: bool}, one: {value: [1]}}
blocks:
  step:
    inputs: [i, go, k, h, rows, size]
    nodes: [{name: p, op: matmul, in: [h, w]}, $1]
    outputs: [more, next, p]
nodes: [{name: loop, op: loop, body: step, in: [most, yes, ${2-0}, x, rows, size], captures: 2}]
G
}
up='{name: next, op: add, in: [k, 3]}, {name: more, op: less, in: [next, n]}'
counting "$up"
costs "a counter that rises by 3 passes 10 in 4 trips" 'total("macs") == 4*32, .warnings == []'
costs "the count follows a dim" 'total("macs") == 1000*32' -D n=3000
costs "a lower trip count wins" 'total("macs") == 2*32' -D most=2
costs "a counter that would take too long is unknown" 'node("loop").unknown, warns("too long to follow")' -D n=1e15
counting '{name: next, op: div, in: [k, 2]}, {name: more, op: greater, in: [next, 0]}' 100
costs "halving 100 takes 7 trips" 'total("macs") == 7*32'
counting '{name: next, op: identity, in: k}, {name: more, op: less, in: [i, 4]}'
costs "the trip's number counts from 0" 'total("macs") == 5*32'
counting '{name: next, op: add, in: [k, 1]}, {name: more, op: less, in: [next, size]}'
costs "a bound that is an input is unknown, with the remedy" 'node("loop").unknown, warns("value.size=")'

row='{name: from, op: unsqueeze, in: i, axes: 0}, {name: to, op: add, in: [from, one]}'
counting "$up, $row, {name: row, op: slice, in: [rows, from, to]}"
costs "a slice at the counter has one shape" 'node("loop/row").traffic_bytes == 4*2*16, .summary.unknown_nodes == 0'
counting "$up, $row, {name: row, op: slice, in: [rows, ~, to], starts: 0}"
costs "a slice that grows is unknown" 'node("loop/p").unknown, warns("change from one trip to the next")'

given <<'E'
inputs: {x: [6, 4], half: {shape: [3], dtype: f16}}
nodes:
  - {name: found, op: non_zero, in: x}
  - {name: real, op: cast, to: f16}
  - {name: stated, op: reshape, shape: [2, 5]}
  - {name: after, op: relu}
  - {name: open, op: reshape, in: real, shape: [2, -1]}
  - {name: like, op: cast_like, in: [x, real]}
E
costs "a reshape that states every size ends an unknown" 'node("after").traffic_bytes == 2*10*2, node("open").unknown'
costs "cast_like needs only a type" 'node("like").traffic_bytes == 24*(4 + 2)'

finish
