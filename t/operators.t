#!/bin/bash
# A case for each family of operators, and a check that every operator has a case in some test.
# shellcheck source=t/operators/case.sh
. "$(dirname "$0")/operators/case.sh"

ids='{shape: [3], dtype: i64}'
op "add broadcasts" 'a: [2, 1, 4], b: [3, 1]' 'op: add, in: [a, b]' '$shape == [2, 3, 4], $n.add_sub == 24, .traffic_bytes == 4*(8 + 3 + 24)'
op "a comparison gives bytes" 'a: [8]' 'op: less, in: [a, 0]' '.outputs[0].dtype == "bool", $n.cmp == 8, .traffic_bytes == 32 + 8'
op "sum of three" 'a: [8]' 'op: sum, in: [a, a, a]' '$n.add_sub == 2*8, .traffic_bytes == 64'
op "tanh is exp" 'a: [8]' 'op: tanh' '$n.exp == 8, .flops == 8, .weighted_cost == 80'
op "a cast only moves bytes" 'a: [8]' 'op: cast, to: f16' '.flops == 0, .traffic_bytes == 32 + 16'
op "quantising" 'a: [8]' 'op: quantize_linear, in: [a, 0.1], output_dtype: i4' '.traffic_bytes == 32 + 4, $n.div == 8'
op "rotary embedding" 'a: [1, 2, 5, 8], c: [5, 2]' 'op: rotary_embedding, in: [a, c, c], rotary_embedding_dim: 4' '$n.mul == 2*(2*5*4), $n.add_sub == 2*5*4'
op "a mean" 'a: [2, 3, 4]' 'op: reduce_mean, axes: [1, 2]' '$shape == [2, 1, 1], $n.add_sub == 24 - 2, $n.div == 2, $n.reduction == 2*2'
op "arg_max" 'a: [2, 5]' 'op: arg_max, axis: 1, keepdims: 0' '$shape == [2], $n.cmp == 8, .outputs[0].dtype == "i64"'
op "a running sum" 'a: [2, 5]' 'op: cum_sum, axis: 1' '$n.add_sub == 2*4'
op "top_k" 'a: [2, 16]' 'op: top_k, k: 3' '[.outputs[].shape] == [[2, 3], [2, 3]], $n.cmp == 32*2'
op "softmax" 'a: [3, 10]' 'op: softmax' '$n.exp == 30, $n.div == 30, $n.cmp == 27, $n.add_sub == 30 + 27'
op "layer_norm makes its params" 'a: [3, 10]' 'op: layer_norm' '$all.param_count == 20, $n.sqrt == 3, $n.mul == 3*30, $n.add_sub == 2*27 + 2*30 + 3'
op "rms_norm makes one" 'a: [3, 10]' 'op: rms_norm' '$all.param_count == 10, $n.add_sub == 27 + 3'
op "batch_norm makes four" 'a: [2, 5, 3]' 'op: batch_norm' '$all.param_count == 20, $n.mul == 2*30'
op "group_norm" 'a: [2, 6, 4]' 'op: group_norm, num_groups: 3' '$all.param_count == 12, $n.sqrt == 2*3'
op "a pool" 'a: [1, 2, 7, 7]' 'op: max_pool, kernel_shape: 3, strides: 2' '$shape == [1, 2, 3, 3], $n.cmp == 18*8'
op "a pool that rounds up drops a window in the padding" 'a: [1, 1, 2, 5]' 'op: average_pool, kernel_shape: [1, 2], strides: 2, ceil_mode: 1' '$shape == [1, 1, 1, 3]'
op "a global pool" 'a: [1, 2, 3, 3]' 'op: global_average_pool' '$shape == [1, 2, 1, 1], $n.add_sub == 16'
op "a view is free" 'a: [2, 3, 4]' 'op: reshape, shape: [0, -1]' '$shape == [2, 12], .latency_ms == 0, $all.launches == 0, $all.total_memory_bytes == 96'
op "an empty batch reshapes" 'a: [0, 3, 4]' 'op: reshape, shape: [0, -1]' '$shape == [0, 12]'
op "a transpose moves all" 'a: [2, 3, 4]' 'op: transpose' '$shape == [4, 3, 2], .traffic_bytes == 2*96'
op "unless it is a view" 'a: [2, 3, 4]' 'op: transpose, view: true' '.traffic_bytes == 0'
op "a slice reads what it picks" 'a: [10, 4]' 'op: slice, starts: [-1], ends: [-100], steps: [-3]' '$shape == [4, 4], .traffic_bytes == 2*64'
op "split" 'a: [7]' 'op: split, num_outputs: 3' '[.outputs[].shape] == [[3], [3], [1]]'
op "pad" 'a: [2, 2]' 'op: pad, pads: [0, 1, 2, 3]' '$shape == [4, 6], .traffic_bytes == 4*(4 + 24)'
op "gather" "t: [100, 8], i: $ids" 'op: gather, in: [t, i]' '$shape == [3, 8], .traffic_bytes == 2*96 + 24'
op "a scatter that adds" "t: [10], i: $ids, u: [3]" 'op: scatter_elements, in: [t, i, u], reduction: add' '$n.add_sub == 3'
op "matmul broadcasts" 'a: [2, 1, 3, 4], b: [5, 4, 6]' 'op: matmul, in: [a, b]' '$shape == [2, 5, 3, 6], .macs == 2*5*3*4*6'
op "gemm, with its bias apart" 'a: [4, 3], b: [5, 4], c: [5]' 'op: gemm, in: [a, b, c], transA: 1, transB: 1' '.macs == 3*4*5, .flops == 2*60 + 15'
op "linear" 'a: [2, 3, 4]' 'op: linear, features: 5, bias: true' '.inputs == ["a", "y.weight", "y.bias"], $all.param_count == 25, .macs == 6*4*5'
op "experts" 'a: [3, 8], c: {shape: [3, 2], dtype: i8}' 'op: expert_linear, in: [a, c], experts: 4, features: 16' \
    '$shape == [3, 2, 16], .macs == 3*2*8*16, .traffic_bytes == 96 + 6 + 384 + 4*(1 - 0.5*0.5*0.5)*8*16*4'
op "einsum takes the cheapest order" 'a: [50, 60], b: [60, 70], v: [70]' 'op: einsum, in: [a, b, v], equation: "ij,jk,k"' '$shape == [50], .macs == 60*70 + 50*60'
op "an outer product sums nothing" 'a: [3], b: [4]' 'op: einsum, in: [a, b], equation: "i,j->ij"' '.macs == 0, $n.mul == 12'
op "a trace" 'a: [2, 5, 5]' 'op: einsum, equation: "...ii"' '$shape == [2], $n.add_sub == 2*4, .traffic_bytes == 4*(10 + 2)'
op "a chain of 14 operands" 'a: [2, 2]' 'op: einsum, in: [a, a, a, a, a, a, a, a, a, a, a, a, a, a], equation: "ab,bc,cd,de,ef,fg,gh,hi,ij,jk,kl,lm,mn,no->ao"' '.macs == 13*8'
op "a grouped, dilated convolution" 'a: [2, 4, 9, 9]' 'op: conv, features: 6, group: 2, kernel_shape: 3, dilations: 2, pads: 1' '$shape == [2, 6, 7, 7], .macs == 2*6*49*2*9'
op "a transposed convolution" 'a: [1, 4, 5]' 'op: conv_transpose, features: 3, kernel_shape: 4, strides: 2, pads: 1' '$shape == [1, 3, 10], .macs == 5*4*3*4'
op "grouped attention is dense" 'q: [2, 4, 3, 8], k: [2, 2, 5, 8], v: [2, 2, 5, 6]' 'op: attention, in: [q, k, v], is_causal: 1' \
    '$shape == [2, 4, 3, 6], .macs == 2*4*3*5*(8 + 6), $n.exp == 2*4*3*5, .traffic_bytes == 4*(192 + 160 + 120 + 144)'
op "ms.attention projects too" 'x: [2, 5, 8], w: [8, 24]' 'op: ms.attention, in: [x, w], num_heads: 2' '$shape == [2, 5, 8], .macs == 10*8*24 + 2*2*5*5*8'
op "ms.group_query_attention, packed" 'x: [1, 1, 32], p: [1, 2, 9, 4]' 'op: ms.group_query_attention, in: [x, ~, ~, p, p], num_heads: 4, kv_num_heads: 2, out: [o, k]' \
    '[.outputs[].shape] == [[1, 1, 16], [1, 2, 10, 4]], .macs == 4*10*8'
op "an LSTM works at each step, both ways" 'x: [7, 2, 3], w: [2, 20, 3], r: [2, 20, 5]' 'op: lstm, in: [x, w, r], direction: bidirectional' '$shape == [7, 2, 2, 5], .macs == 7*2*2*20*(3 + 5)'
op "resize" 'a: [1, 1, 10, 4]' 'op: resize, scales: [1, 1, 0.7, 2], mode: linear' '$shape == [1, 1, 7, 8], $n.mul == 56*4'
op "an FFT" 'a: [3, 16, 2]' 'op: dft' '$shape == [3, 16, 2], $n.mul == 3*4*(8*4)'
op "all_reduce" 'a: [8, 4]' 'op: all_reduce, ranks: 4' '.communication_bytes == 2*128*3/4'
op "all_gather" 'a: [8, 4]' 'op: all_gather, ranks: 4, axis: 1' '$shape == [8, 16], .communication_bytes == 512*3/4'
op "reduce_scatter" 'a: [8, 4]' 'op: reduce_scatter, ranks: 4' '$shape == [2, 4], .communication_bytes == 128*3/4'
op "all_to_all" 'a: [8, 4]' 'op: all_to_all, ranks: 2' '$shape == [8, 4], .communication_bytes == 128/2'
op "custom costs only what is stated" 'a: [8]' 'op: custom, shape: [2], cost: {flops: 2G}' '$shape == [2], .traffic_bytes == 0, (.latency_ms | near(0.01 + 2e9/100e6))'

given <<'E'
inputs: {x: [6, 4]}
nodes:
  - {name: s, op: shape}
  - {name: rows, op: gather, in: [s, 0]}
  - {name: half, op: div, in: [rows, 2]}
  - {name: listed, op: unsqueeze, axes: 0}
  - {name: rest, op: constant, value: [-1]}
  - {name: target, op: concat, in: [listed, rest], axis: 0}
  - {name: y, op: reshape, in: [x, target]}
E
costs "shapes are computed in the graph, for free" 'shape("y") == [5, 8], .summary.launches == 0, node("half").folded' --shape x=10x4

given <<'E'
inputs: {x: [100]}
nodes:
  - {name: before, op: relu}
  - {name: found, op: non_zero}
  - {name: after, op: neg}
E
costs "a size that depends on data is unknown, never zero" \
    '.summary.unknown_nodes == 2, total("flops") == 100, node("after").flops == null, shape("found") == null, warns("--shape found=")'
costs "and --shape settles it" '.summary.unknown_nodes == 0, total("flops") == 100 + 100 + 7' --shape found=1,7
prints "a table says what its totals lack" "lack 2 unknown nodes" report graph.yaml

given <<'E'
dims: {trips: 5, flag: 1}
inputs: {x: [2, 4], rows: [3, 2, 4], dice: {shape: [], dtype: bool}}
params: {w: [4, 4]}
constants: {flag: flag}
blocks:
  step: {inputs: [i, go, h], nodes: [{name: p, op: matmul, in: [h, w]}], outputs: [go, p]}
  row: {inputs: [h, r], nodes: [{name: s, op: add, in: [h, r]}], outputs: [s, s]}
  cheap: {inputs: [h], nodes: [{name: r, op: relu}]}
  dear: {inputs: [h], nodes: [{name: r, op: matmul, in: [h, w]}]}
nodes:
  - {name: loop, op: loop, body: step, in: [~, ~, x], trips: trips}
  - {name: scan, op: scan, body: row, in: [x, rows], num_scan_inputs: 1, out: [last, all]}
  - {name: known, op: if, in: [flag, x], then_branch: cheap, else_branch: dear}
  - {name: open, op: if, in: [dice, x], then_branch: cheap, else_branch: dear}
E
costs "a loop multiplies its body" 'node("loop/p").macs == 5*2*4*4, node("scan/s").flops == 3*8, shape("all") == [3, 2, 4]'
costs "if takes the known branch" 'node("known.then/r").flops == 8, node("known.else/r").flops == 0'
costs "or the other" 'node("known.then/r").flops == 0, node("known.else/r").macs == 32' -D flag=0
costs "or else the dearer, and says so" 'node("open.else/r").macs == 32, node("open.then/r").flops == 0, warns("dearer")'
converts "control flow converts"

given <<'E'
inputs: {x: [1, 4], dice: {shape: [], dtype: bool}}
state: {cache: [0, 4]}
blocks:
  grow: {inputs: [i, go], nodes: [{name: a, op: cache_append, in: [cache, cache], axis: 0}], outputs: [go, a]}
  fine: {inputs: [h], nodes: [{op: relu}]}
  wrong: {inputs: [h], nodes: [{op: reshape, shape: [3]}]}
nodes:
  - {name: loop, op: loop, body: grow, in: [~, ~], trips: 2}
  - {name: if, op: if, in: [dice, x], then_branch: fine, else_branch: wrong}
  - {name: stated, op: custom, shape: [3], cost: {flops: 5}}
E
costs "a growing cache, and a branch that would fail, are unknown" 'node("loop/a").unknown, node("if").unknown, warns("if its branch is taken")'
costs "a stated shape and cost outlive an unknown operand" 'node("stated").flops == 5, shape("stated") == [3]'
# As ONNX Runtime has them.
op "a window may overhang by less than a stride" 'a: [1, 1, 2, 2]' 'op: max_pool, kernel_shape: 3, strides: 2' '.outputs[0].shape == [1, 1, 1, 1]'
op "a node may be marked unknown" 'a: [8]' 'op: unknown, why: it is a secret' '.unknown, .flops == null'

# untested FILE...: prints the operators that no node in those files has.
untested() {
    graphcost list ops --format json >ops.json || return
    jq -r '.[].name' ops.json | grep -vxFf <(grep -hv '^ *#' "$@" | grep -oE '\bop: [a-z0-9_.]+' | cut -c5-)
    return 0
}
none_untested() {
    untested "$@" >untested.txt && cat untested.txt && [ ! -s untested.txt ]
}
finds_untested() {
    grep -v 'op: det' "$SOURCE/t/operators-shapes.t" >fewer.t
    untested fewer.t >untested.txt && grep -qx det untested.txt && ! grep -qx lrn untested.txt
}
holds "every operator has a case" none_untested "$SOURCE"/t/*.t
holds "and one that had none would be named" finds_untested

finish
