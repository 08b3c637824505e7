#!/bin/bash
# A job over many devices: replicas and what they shard, pipelines, and collectives that leave a host.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

given <<'YAML'
dims: {layers: 8}
items: 256
inputs: {x: [256, 1024]}
blocks:
  layer: {inputs: [x], nodes: [{name: fc, op: linear, features: 1024}]}
nodes: [{name: layer, block: layer, repeat: layers}]
settings: {mode: train, link_latency_us: 0, network_latency_us: 0}
YAML
weight='(4 * 1024 * 1024)' all="(8 * $weight)" ring="(8 * $weight * 7 / 8)" activation='(4 * 256 * 1024)'
reductions='[.nodes[] | select(.op == "all_reduce")]'
costs "gradients go round a ring, in buckets of about 25 MB" "total(\"communication_bytes\") == 2 * $ring and
    ($reductions | map(.inputs | length)) == [6, 2]" dp=8
costs "replicas multiply the items" '.summary | .devices == 8 and (.items_per_s * .total_latency_ms | near(8 * 256000)) and
    (.items_per_device_s * 8 / .items_per_s | near(1))' dp=8
costs "a price is for all the devices" '.summary | .price_per_million * .items_per_s | near(8 * 3.6 / 3600 * 1e6)' dp=8 price_per_hour=3.6
costs "a bucket hides behind the backward pass, and the last cannot" "$reductions | .[0].latency_ms == 0 and
    .[0].duration_ms > 4 and (.[1].latency_ms / .[1].duration_ms | near(1))" dp=8
costs "a hidden collective still takes its share of the device" "$reductions | .[0].latency_ms / .[0].duration_ms | near(0.25)" \
    dp=8 overlap_share=0.25
costs "devices in step go at the slowest one's pace" 'node("layer.1/fc").compute_ms |
    near(2 * 256 * 1024 * 1024 / 200e6 * (1 + 0.1 * (2 * (8 | log) | sqrt)))' dp=8 clock_spread=0.1 matrix_gflops.f32=200
costs "each bucket waits for its last rank" ".summary.exposed_communication_ms | near(2 * $ring / 10e6 + 2 * 0.5)" \
    dp=8 dp_overlap=false skew_us=500
echo 'graphcost.preset { name = "d", kernels = { { name = "sum", ops = { "all_reduce" }, link_utilization = 0.5 },
  { name = "gather", ops = { "all_gather" } }, { name = "scatter", ops = { "reduce_scatter" } } } }' >kernels.lua
costs "a bucket runs on its collective's kernel" ".summary.exposed_communication_ms | near(2 * $ring / 10e6 / 0.5)" \
    -p kernels.lua dp=8 dp_overlap=false
costs "and so do the shards" '[.nodes[] | select(.communication_bytes > 0).kernel] | unique == ["gather", "scatter"]' -p kernels.lua dp=8 zero=3
costs "without overlap all of it is exposed" ".summary.exposed_communication_ms | near(2 * $ring / 10e6)" dp=8 dp_overlap=false
costs "nine ranks lie five and four, and go at the pace of four" ".summary.exposed_communication_ms | near(2 * $all * 8 / 9 / 4 / 1e5)" \
    dp=9 dp_overlap=false network_bandwidth=1e8
costs "a factor multiplies a count" '.summary.devices == 2' dp=x2
costs "stages that infer in turn do not wait for the slowest" 'node("layer.1/fc").compute_ms | near(2 * 256 * 1024 * 1024 / 200e6)' \
    pp=2 stage=0 mode=infer clock_spread=0.1 matrix_gflops.f32=200
costs "without an update, the last gradient is sharded too" ".summary.grad_bytes == $all / 8" dp=8 zero=2 optimizer=none
costs "the ranks on a host share its crossing" ".summary.exposed_communication_ms | near(2 * $all * 15 / 16 / 8 / 1e5)" \
    dp=16 dp_overlap=false network_bandwidth=1e8
prints "explain gives the network's formula" 'max\(15,728,640 / 10.0 GB/s, 1,966,080 / 100 MB/s\)' \
    explain graph.yaml layer.0/fc.grad_reduce.1 dp=16 network_bandwidth=1e8
prints "and says what is hidden" 'of which computation hides' explain graph.yaml layer.2/fc.grad_reduce.1 dp=8
costs "one rank a host has it all" ".summary.exposed_communication_ms | near(2 * $ring / 1e5)" \
    dp=8 dp_overlap=false network_bandwidth=1e8 devices_per_host=1
costs "replicas that fit a host are kept within one" ".summary.exposed_communication_ms < 2 * $all / 2 * 2 / 3 / 1e5" \
    dp=3 pp=2 devices_per_host=4 dp_overlap=false network_bandwidth=1e8 stage=1
costs "microbatches are reduced once" "total(\"communication_bytes\") == 2 * $ring" dp=8 microbatches=4
costs "zero=1 shards the optimiser, for the same bytes sent" ".summary | .optimizer_bytes == 2 * $all / 8 and .grad_bytes == $all
    and .total_communication_bytes == 2 * $ring" dp=8 zero=1
costs "and each replica updates its part" "node(\"layer.0/fc.update.1\").traffic_bytes == 7 * $weight / 8" dp=8 zero=1
costs "zero=2 shards the gradients, and so reduces each microbatch's" ".summary | .grad_bytes == $all / 8 and
    .total_communication_bytes == (4 + 1) * $ring" dp=8 zero=2 microbatches=4
costs "which it first copies into a bucket" "node(\"layer.0/fc.grad_pack.1\").traffic_bytes == 4 * 2 * $weight" dp=8 zero=2 microbatches=4
costs "zero=3 gathers the params for each pass" ".summary | .param_bytes == $all / 8 and .total_communication_bytes == 3 * $ring" dp=8 zero=3
costs "and holds two layers of them at a time" "node(\"layer.3/fc\").resident_bytes == 4 * $all / 8 + 2 * $weight + 5 * $activation" dp=8 zero=3
costs "each gather runs beside the layer before" '[node("layer.0/fc.gather", "layer.1/fc.gather") | .latency_ms > 0] == [true, false]' dp=8 zero=3
costs "zero=3 serves inference too" "total(\"communication_bytes\") == $ring" dp=8 zero=3 mode=infer
costs "with nothing to shard over, zero does nothing" ".summary | .optimizer_bytes == 2 * $all and .total_communication_bytes == 0" zero=3

free=(optimizer=none launch_us=0 link_bandwidth=1e25 memory_bandwidth=1e25 weight.add_sub=0)
product='(2 * 256 * 1024 * 1024 / 100e6)'
costs "a pipeline fills and drains once" "(total(\"latency_ms\") | near((8 * 6 + 6 + 6 + 5) * $product)) and
    (.summary.bubble_ms | near(17 * $product)) and node(\"bubble\").bound == \"bubble\"" pp=4 microbatches=8 "${free[@]}"
costs "a bubble does no work" 'node("bubble") | .peak_bandwidth_share == null and .flops == 0' pp=4 microbatches=8
costs "and each pass has its part of the bubble" "(node(\"bubble\").latency_ms | near(3 * 2 * $product)) and
    (node(\"bubble.backward\") | .phase == \"backward\" and (.latency_ms | near((4 + 4 + 3) * $product)))" \
    pp=4 microbatches=8 "${free[@]}"
costs "with two chunks it fills and drains a layer at a time" ".summary.bubble_ms | near((3 + 2 + 2 + 1) * $product)" \
    pp=4 virtual_stages=2 microbatches=8 "${free[@]}"
costs "its nodes are one stage's, and add up" '(.summary.total_latency_ms as $t | [.nodes[].latency_ms] | add | near($t)) and
    [.nodes[] | select(.op == "linear").name] == ["layer.2/fc", "layer.3/fc"]' pp=4 microbatches=8
costs "a stage can be chosen" '[.nodes[] | select(.op == "linear").name] == ["layer.0/fc", "layer.4/fc"]' pp=4 virtual_stages=2 stage=0
costs "a stage sends activations on, and gradients back" "total(\"communication_bytes\") == 8 * 2 * $activation" pp=4 microbatches=8
costs "the first stage holds a microbatch for each stage, and the second one fewer" ".summary.saved_bytes == 3 * 2 * $activation and
    .summary.param_bytes == 2 * $weight" pp=4 microbatches=8
costs "layers that are left over go to the middle" '[.nodes[] | select(.op == "linear").name] == ["layer.2/fc", "layer.3/fc", "layer.4/fc"]' \
    pp=3 layers=7
costs "one batch goes through every stage in turn" "total(\"latency_ms\") | near(8 * $product)" pp=4 mode=infer "${free[@]:1}"
costs "a send between hosts crosses the network" ".summary.exposed_communication_ms | near($activation / 1e5)" \
    pp=2 dp=8 mode=infer stage=0 network_bandwidth=1e8
prints "explain shows each stage" '\* 1: forward' explain "$file" bubble pp=4
fails "and where another stage's node is" 'on stage 1, and stage=N lists another' explain "$file" layer.0/fc pp=4
prints "and a node of the stage" 'layer.1/fc.send' explain "$file" layer.2/fc.receive.0 pp=4 -f compiler
for case in "pp=9:there are 8; try pp=8" "pp=4 virtual_stages=3:try virtual_stages=2" "virtual_stages=2:needs pp above 1" \
    "pp=2 stage=2:try stage=1" "zero=4:zero is 0, 1" "dp=0:at least 1" "tp=2:needs a graph with a dim" "dp=1e9:16 million devices"; do
    # shellcheck disable=SC2086 # a case may have several settings
    refuses "${case%%:*} is refused" "${case#*:}" ${case%%:*}
done

given <<'YAML'
inputs: {ids: {shape: [16], dtype: i64}}
params: {table: [1000, 32]}
nodes:
  - {name: embed, op: gather, in: [table, ids]}
  - {name: first, op: linear, features: 32}
  - {name: head, op: gemm, in: [first, table], transB: 1}
settings: {mode: train}
YAML
costs "without repeats, products are the layers, and a tied param is on both stages" 'node("head").resident_bytes > 3 * 4 * 32000 and
    node("head.grad_tie.1").communication_bytes == 4 * 32000' pp=2 stage=1
sed -i 's/^  - {name: first.*/  - {op: linear, features: 32}\n  - {op: linear, features: 32}\n&/' graph.yaml
costs "their sum stays off the network within a host" 'node("head.grad_tie.1").duration_ms | near(4 * 32000 / 10e6)' \
    pp=4 dp=2 stage=3 link_latency_us=0 launch_us=0 network_bandwidth=1e6 memory_bandwidth=1e25 throughput_gflops=1e15

given <<'YAML'
inputs: {x: [16, 64]}
params: {w: [64, 64]}
blocks:
  layer: {inputs: [x], nodes: [{name: fc, op: matmul, in: [x, w]}]}
nodes: [{name: layer, block: layer, repeat: 8}]
settings: {mode: train}
YAML
costs "a stage has one copy for all its chunks" '.summary.param_bytes == 4 * 4096' pp=2 virtual_stages=4
costs "and a sum over four stages is a ring of four" '[.nodes[] | select(.op == "all_reduce").communication_bytes] == [2 * 3 / 4 * 4 * 4096]' pp=4

given <<'YAML'
inputs: {x: [16, 64]}
params: {a: {shape: [64, 64], dtype: f16}, b: {shape: [64, 64], dtype: f16}, c: {shape: [64, 64], dtype: f16}}
nodes:
  - {name: wa, op: cast, in: a, to: f32}
  - {name: wb, op: cast, in: b, to: f32}
  - {name: wc, op: cast, in: c, to: f32}
  - {name: tc, op: transpose}
  - {name: p, op: matmul, in: [x, wa]}
  - {name: q, op: matmul, in: [p, wb]}
  - {name: r, op: matmul, in: [q, tc]}
YAML
costs "params that are cast at the start go to the stages that use them" '.summary.param_bytes == 2 * 4096 and
    [.nodes[].name | select(test("^[wt].$"))] == ["wc", "tc"]' pp=3 stage=2
costs "and so does their optimiser" '.summary.optimizer_bytes == 3 * 4 * 4096' pp=3 mode=train
costs "zero=3 gathers them one by one" '[.nodes[] | select(.op == "all_gather").inputs] == [["a"], ["b"], ["c"]]' dp=2 zero=3

given <<'YAML'
inputs: {x: [2, 4]}
params: {w: [4, 4]}
constants: {trips: {value: 5}}
blocks:
  step: {inputs: [i, go, h], nodes: [{name: p, op: matmul, in: [h, w]}], outputs: [go, p]}
nodes: [{name: loop, op: loop, body: step, in: [trips, ~, x]}]
YAML
costs "zero=3 keeps the gradient of what a loop carries" 'total("macs") == 3 * 5 * 32' mode=train dp=4 zero=3

given_as config.json <<'JSON'
{"model_type": "mixtral", "torch_dtype": "bfloat16", "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2,
 "num_attention_heads": 4, "num_key_value_heads": 4, "vocab_size": 256, "num_local_experts": 4, "num_experts_per_tok": 2}
JSON
dense='(2 * 256 * 64 + 64 + 2 * (4 * 64 * 64 + 2 * 64 + 4 * 64))' experts='(2 * 4 * 3 * 64 * 128)'
costs "experts have fewer replicas to shard over" ".summary | .devices == 8 and .optimizer_bytes == 12 * ($dense / 8 + $experts / 4 / 2)" \
    mode=train dp=8 ep=4 zero=1
refuses "ep must divide the devices" "ep=4 is carved out of the 2 devices.*try dp=4" dp=2 ep=4
costs "context parallelism shards as replicas do" ".summary.optimizer_bytes == 12 * ($dense + $experts) / 2" mode=train cp=2 zero=1
costs "what is split by position is gathered again, not kept" 'any(.nodes[]; .op == "all_gather" and .phase == "recompute")' \
    mode=train tp=2 sequence_parallel=true

given <<'YAML'
inputs: {x: [64, 1024]}
nodes:
  - {name: whole, op: all_gather, ranks: 4, mesh: tp}
  - {name: fc, op: linear, features: 64}
  - {name: far, op: all_to_all, ranks: 16}
settings: {link_latency_us: 0, network_latency_us: 0, link_bandwidth: 1e9, network_bandwidth: 1e8}
YAML
costs "a gather overlaps all but one piece of its product" 'node("fc").latency_ms as $product | node("whole") |
    .duration_ms - .latency_ms | near($product * 3 / 4)' tp_overlap=true
costs "half of an all-to-all over two hosts crosses" '.summary.exposed_communication_ms | near(4 * 64 * 1024 * 3 / 1e6 + 4 * 256 * 64 / 2 / 1e5)'

given <<'YAML'
inputs: {x: [64, 1024]}
nodes: [{op: relu}, {name: whole, op: all_gather, ranks: 4, mesh: tp}, {op: linear, features: 64}]
settings: {tp_overlap: true, launch_us: 0, link_latency_us: 5, network_latency_us: 20, skew_us: 10, memory_bandwidth: 1e24}
YAML
costs "overlap never hides the link's latency, or the wait for the last rank" 'node("whole").latency_ms | near(0.005 + 0.010)'
costs "nor the latency of a tree over four hosts" 'node("whole").latency_ms | near(2 * 0.020 + 0.010)' devices_per_host=1 \
    network_bandwidth=1e10

finish
