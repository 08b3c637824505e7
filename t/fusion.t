#!/bin/bash
# Fusion: the shipped heuristics, and what the engine allows a script.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

given <<'E'
inputs: {x: [1000]}
nodes:
  - {name: a, op: exp}
  - {op: reshape, shape: [10, 100]}
  - {name: b, op: relu}
  - {name: c, op: neg, in: reshape}
  - {name: d, op: add, in: [b, c]}
outputs: [b, d]
E
costs "a diamond fuses through a view, and an inner output is still written" \
    '.summary.launches == 1, total("traffic_bytes") == 3*4000, total("memory_bytes") == 3*4000, node("a").traffic_bytes == 4000, node("c").traffic_bytes == 0' -f elementwise
costs "--by group gives what was saved" '.rows[0] | .saved_bytes == (2 + 2 + 2 + 3 - 3)*4000, .saved_launches == 3, .nodes == ["a", "b", "c", "d"]' -f elementwise --by group

given <<'E'
inputs: {x: [64, 64]}
nodes:
  - {name: pre, op: relu}
  - {name: fc, op: linear, features: 64}
  - {name: sum, op: add, in: [pre, fc]}
  - {name: norm, op: softmax}
  - {name: stated, op: exp, cost: {latency_ms: 1}}
E
costs "a cycle is refused" '.summary.launches == 5' -f elementwise
prints "and explained" "from pre: not fused: the group would form a cycle" explain graph.yaml sum -f elementwise
prints "a stated cost is never fused" "stated cost" explain graph.yaml stated -f compiler
costs "compiler gives a product its tail, and no more" 'node("sum").group != null, node("pre").group == null, .summary.launches == 4' -f compiler

given <<'E'
inputs: {q: [4, 32, 8], k: [4, 8, 32], v: [4, 32, 8]}
nodes:
  - {name: scores, op: matmul, in: [q, k]}
  - {name: wide, op: cast, to: f64}
  - {name: most, op: reduce_max, axes: -1}
  - {op: sub, in: [wide, most]}
  - {name: e, op: exp}
  - {name: total, op: reduce_sum, axes: -1}
  - {op: div, in: [e, total]}
  - {name: p, op: cast, to: f32}
  - {name: y, op: matmul, in: [p, v]}
  - {op: relu}
E
costs "flash fuses attention that arrives in pieces" '.summary.launches == 1, total("traffic_bytes") == 4*4096' -f flash

{
    echo 'inputs: {x: [1024]}'
    echo 'nodes:'
    for _ in 1 2 3 4 5 6 7 8 9 10; do echo '- {op: relu}'; done
} >graph.yaml
costs "relative stops at max_size, and leaves a pair apart" '.summary.launches == 1 + 2' -f relative
costs "and follows its options" '.summary.launches == 2' -f relative -s fusion.max_size=5

heuristic() {
    echo "graphcost.fusion { name = 'h', $1 }" >h.lua
}
heuristic 'fuse = function(p, _, edge) return edge.group_size <= 2 and p.index end'
costs "the highest priority merges first, and an edge is asked again" '[.nodes[].group] == ([1, 3, 5, 7, 9] | map(if . == 1 then "relu" else "relu_\(.)" end | ., .))' -f h.lua
heuristic 'fuse = function(_, _, e)
  local n = e.group_size
  assert(#e.nodes == n and e.count.elementwise == n and e.count.matmul == 0 and e.tensor.bytes == 4096)
  assert(e.working_set_bytes == (n + 1) * 4096 and e.saved_bytes == (n - 1) * 8192)
  assert(math.abs(e.saved_ms - (n * (0.01 + 8192e-8) - 0.01 - math.max(8192e-8, n * 1024e-8))) < 1e-12)
  return true end'
costs "an edge describes the group that fusing would make" '.summary.launches == 1' -f h.lua
heuristic 'fuse = function() return "gain" end'
costs "\"gain\" fuses what saves time" '.summary.launches == 1' -f h.lua
heuristic 'groups = function(g) local n = g.nodes; return { { n[1], n[3] }, { n[4], n[5], n[6] }, { n[6], n[7] } } end'
costs "groups that would form a cycle or overlap are refused" '.summary.launches == 8, warns("cycle")' -f h.lua

given <<'E'
inputs: {x: [1024]}
blocks:
  layer: {inputs: [h], nodes: [{name: a, op: relu}, {name: b, op: exp}, {name: c, op: softmax}]}
nodes: [{name: layer, block: layer, repeat: 4}, {name: a, op: relu}, {name: b, op: exp}, {name: c, op: softmax},
  {name: tail, block: layer, repeat: 1}]
outputs: [tail, a]
E
pairs='fuse = function(p, c, e) return p.op == "relu" and c.op == "exp" and e.saved_bytes == 2 * 4096 end'
heuristic "shares_answers = true, $pairs"
costs "a repeat whose tensor is also read outside gets an answer of its own" \
    '[.nodes[] | select(.op == "exp").group != null] == [true, true, true, true, false, true]' -f h.lua
counting='fuse = function(p) asked = (asked or 0) + (p.op == "relu" and 1 or 0); return p.op == "relu" and asked <= 4 end'
heuristic "base = 'compiler', $counting"
costs "a new function is asked about every edge" '.summary.launches == 18 - 4' -f h.lua
heuristic "shares_answers = true, $counting"
costs "and one that shares its answers, about each kind of edge" '.summary.launches == 18 - 6' -f h.lua

cat >chip.lua <<'E'
graphcost.preset {
  name = "chip", matrix_gflops = { f32 = 2000, f16 = 4000 }, throughput_gflops = 1000, memory_bandwidth = 1e18,
  launch_us = 0,
  kernels = {
    { name = "tiles", ops = { "matmul" }, tile = { 64, 64, 64 } },
    { name = "library", ops = { "elementwise" }, parallelization_efficiency = 0.25 },
    { name = "generated", ops = { "elementwise" }, needs = { "compiled" }, parallelization_efficiency = 0.5 },
  },
}
E
given <<'E'
inputs: {x: [1000000]}
nodes: [{op: relu}]
E
heuristic 'fuse = function() return false end'
costs "a heuristic gets no compiler's kernels" 'total("latency_ms") | near(1e6 / 1e9 / 0.25)' -p chip.lua -f h.lua
costs "unless a setting says so" 'total("latency_ms") | near(1e6 / 1e9 / 0.5)' -p chip.lua -f h.lua fusion.compiles=true
costs "which also takes them from compiler" 'total("latency_ms") | near(1e6 / 1e9 / 0.25)' -p chip.lua -f compiler fusion.compiles=false
heuristic 'compiles = true, fuse = function() return false end'
costs "or it says so itself" 'node("relu").kernel == "generated"' -p chip.lua -f h.lua
heuristic 'base = "flash"'
costs "or its base does" 'node("relu").kernel == "generated"' -p chip.lua -f h.lua

# The sum leads, and would do the other's arithmetic at its own rate.
cat >slow_sums.lua <<'E'
graphcost.preset {
  name = "slow_sums", memory_bandwidth = 1e18, launch_us = 0,
  kernels = { { name = "sums", ops = { "reduction" }, parallelization_efficiency = 0.01 } },
}
E
given <<'E'
inputs: {x: [1000000]}
nodes: [{op: relu}, {op: reduce_sum}]
E
heuristic 'fuse = function() return "gain" end'
costs "\"gain\" leaves apart what would be slower together" '.summary.launches == 2' -p slow_sums.lua -f h.lua
prints "and explain says so" "slower than its parts" explain graph.yaml relu -p slow_sums.lua -f h.lua

given <<'E'
inputs: {x: [64, 128]}
nodes:
  - {name: a, op: linear, features: 8, join: ab}
  - {name: b, op: linear, features: 8, join: ab, in: x}
  - {name: both, op: concat, in: [a, b], axis: 1}
  - {name: wide, op: linear, features: 640}
  - {op: cast, to: f16}
  - {name: narrow, op: linear, features: 1}
E
heuristic 'groups = function(graph) return { graph.nodes } end'
costs "each product of a group keeps its padding and its type, and siblings share their tiles" \
    '.summary.launches == 1, (total("latency_ms") | near(2*64*(128*64 + 64*640) / 2e9 + 2*64*640*64 / 4e9)), .warnings == []' -p chip.lua -f h.lua
costs "several cores cannot chain products in one launch" 'warns("fuses 4 products into one launch")' -p h100 -f h.lua

given <<'E'
inputs: {x: [4096, 64]}
nodes: [{name: up, op: linear, features: 256}, {op: softmax}, {name: down, op: linear, features: 64}]
E
costs "products with params around a softmax are not attention" \
    '(node("down").kernel | startswith("gemm")), warns("fuses 2 products")' -p h100 dtype=f16 -f h.lua
given <<'E'
inputs: {x: [4096, 64], k: [64, 256], v: [256, 64]}
nodes: [{op: matmul, in: [x, k]}, {name: p, op: softmax}, {name: down, op: matmul, in: [p, v]}]
E
costs "products of activations are" '(node("down").kernel | test("flash|attention")), .warnings == []' -p h100 dtype=f16 -f h.lua

finish
