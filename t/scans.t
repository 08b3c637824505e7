#!/bin/bash
# Scans with a fixed state, and attention over chosen keys.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

given <<'E'
dtype: bf16
dims: {seq: 10, kept: 2}
inputs: {x: [2, seq, 6]}
params: {w: [6, 4], b: [6]}
state: {tail: [kept, 3, 6]}
nodes:
  - {name: conv, op: causal_conv, in: [x, tail, w, b]}
E
costs "causal_conv reads its state and writes it in place" \
    'node("conv") | .macs == 20*6*4, .counts.add_sub == 120, .traffic_bytes == 2*(120 + 36 + 24 + 6 + 120 + 36)'
costs "and holds it once, at any length" '.summary.state_bytes == 2*36, total("memory_bytes") == 2*(36 + 30 + 2*12000)' -D seq=1000
costs "an empty state is not kept" 'node("conv").traffic_bytes == 2*(120 + 30 + 120)' -D kept=0
refuses "a state of another shape is refused" 'its state.*\[2,3,6\]' -D kept=1

given <<'E'
dtype: bf16
dims: {seq: 10, groups: 2}
inputs: {x: [1, seq, 4, 8], step: [1, seq, 4], b: [1, seq, groups, 16], c: [1, seq, groups, 16]}
state: {h: {shape: [1, 4, 8, 16], dtype: f32}}
nodes:
  - {name: scan, op: selective_scan, in: [x, step, b, c, h]}
E
costs "selective_scan works on each cell of its state for each token" \
    'node("scan") | .macs == 0, .counts.mul == 3*10*512 + 2*320 + 40, .counts.exp == 2*40'
costs "a step moves the state twice" \
    '.summary.state_bytes == 4*512, node("scan").traffic_bytes == 2*4*512 + 2*(32 + 4 + 64 + 32)' -D seq=1
refuses "groups must divide the heads" "groups of b" -D groups=3
sed -i 's/^state:/params:/' graph.yaml
refuses "only state is overwritten" 'declared under .state.'

given <<'E'
dims: {seq: 100}
inputs: {q: [1, seq, 2, 16], v: [1, seq, 4, 8], step: [1, seq, 4]}
state: {s: [1, 4, 16, 8]}
nodes:
  - {name: scan, op: delta_scan, in: [q, q, v, step, step, s]}
E
costs "delta_scan multiplies within chunks of 64" 'node("scan").macs == 400*(3*128 + 64*40), shape("scan") == [1, 100, 4, 8]'
costs "and a single token only with the state" 'node("scan").macs == 4*3*128, .summary.state_bytes == 4*512' -D seq=1

given <<'E'
dims: {seq: 10, past: 0}
inputs: {x: [1, seq, 16], scores: [1, seq, 16]}
params: {bias: [4, 16]}
state: {pending: [1, 4, 32]}
nodes:
  - {name: pool, op: pool_tokens, in: [x, scores, bias, pending], size: 8, past: past}
E
costs "pool_tokens yields the pools that are full" 'shape("pool") == [1, 1, 2, 8], node("pool").counts.exp == 16*8'
costs "a step that closes none writes one row of its state" \
    'shape("pool")[2] == 0, node("pool").traffic_bytes == 4*(32 + 64 + 32)' -D seq=1 -D past=5
costs "and every fourth closes one" 'shape("pool")[2] == 1' -D seq=1 -D past=7

given <<'E'
dtype: bf16
dims: {seq: 1, keys: 1000, picked: 50}
inputs: {q: [1, 4, seq, 16], k: [1, 1, keys, 16], weights: [1, seq, 4], recent: [1, 1, 8, 16]}
nodes:
  - {name: scores, op: index_scores, in: [q, k, weights]}
  - {op: top_k, k: picked, out: [best, picks]}
  - {name: v, op: slice, in: k, starts: [0], ends: [12], axes: [3], view: true}
  - {name: sparse, op: sparse_attention, in: [q, k, v, picks]}
  - {name: some, op: compressed_attention, in: [q, recent, k, picks], window: 8, key_stride: 4}
  - {name: all, op: compressed_attention, in: [q, recent, k], window: 8, key_stride: 4}
E
costs "index_scores reads every key" \
    'shape("scores") == [1, 1, 1000], (node("scores") | .macs == 1000*4*17, .traffic_bytes == 2*(64 + 16000 + 4) + 4000)'
costs "sparse_attention reads only those picked" \
    'node("sparse") | .macs == 4*50*(16 + 12), (.traffic_bytes - (2*(64 + 50*16 + 48) + 8*50) | fabs) <= 1'
costs "two queries share some of theirs" \
    '(node("sparse").traffic_bytes - (2*(128 + 1000*(1 - 0.95*0.95)*16 + 96) + 8*100) | fabs) <= 1' -D seq=2
costs "compressed_attention adds a window to its entries" 'node("some").macs == 4*58*32, node("all").macs == 4*1008*32'
converts "these operators convert"

finish
