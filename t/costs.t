#!/bin/bash
# Settings, memory and the latency formula.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

given <<'E'
dtype: f16
inputs: {x: [8, 64], own: {shape: [8], dtype: f32}}
nodes:
  - {name: fc, op: linear, in: x, features: 32, bias: true}
  - {name: e, op: exp, in: own}
E
costs "dtype spares a tensor with its own" 'node("fc").traffic_bytes == 8*(512 + 2048 + 32 + 256), node("e").traffic_bytes == 64' --dtype double
costs "param_dtype spares the bias, and adds scales" '.summary.param_bytes == 2048/2 + 2*2048/16 + 64, node("fc").outputs[0].dtype == "f16"' -s param_dtype=i4 -s param_group_size=16
costs "the longest glob wins" '.summary.param_bytes == 2048 + 32*4' -s 'dtype.fc.w*=i8' -s 'dtype.fc*=f32' -s param_dtype=i2
costs "element_size_bytes wins over all" 'node("e").traffic_bytes == 8' -s element_size_bytes=0.5 --dtype f64
costs "offloaded params are I/O" 'total("io_bytes") == 4096, node("fc").traffic_bytes == 2*(512 + 32 + 256), (node("fc").latency_ms | near(0.01 + (2*8*64*32 + 256)/1e8 + 4096/1e7))' -s 'offload=*.weight'
costs "a weight changes the cost and not the flops" 'node("e").weighted_cost == 8*7, node("e").flops == 8' -w exp=7 -p gpu_optimized
costs "rates take units and factors" '.device.throughput_gflops == 989000, .device.memory_capacity == 2*1024*1024*1024, .device.memory_bandwidth == 150e9' \
    -s throughput_gflops=989T -s memory_capacity=2GiB -s memory_bandwidth=x1.5
costs "a type without a matrix rate warns" 'warns("no matrix rate for f16")' -s matrix_gflops.i8=1000
costs "so does too little memory" 'warns("over the capacity")' -s memory_capacity=1kB
refuses "an unknown setting" "did you mean 'launch_us'" -s launch_ms=1
refuses "a glob that matches nothing" "matches no param" -s 'offload=x'
for place in host:400 Host:400 device:0; do
    echo "{inputs: {x: {shape: [100], location: ${place%:*}}}, nodes: [{op: relu}]}" >placed.yaml
    holds "an input's location is ${place%:*}" satisfies "total(\"io_bytes\") == ${place#*:}" report placed.yaml
done
sed -i s/device/disk/ placed.yaml
fails "and nothing else" "^placed.yaml:1:[0-9]+: location is host or device" report placed.yaml
refuses "a rate of 0" "must be above 0" -s link_bandwidth=0
refuses "a shape that the node decides" "follows from its operands" --shape e=3

given <<'E'
inputs: {x: [100]}
nodes:
  - {name: wide, op: tile, repeats: 10}
  - {name: flat, op: reshape, shape: [10, 100]}
  - {name: small, op: reduce_sum, axes: 0}
  - {name: sum, op: add, in: [x, small]}
E
costs "a tensor lives to its last reader, through views" '[.nodes[].resident_bytes] == [4400, 4400, 4800, 1200], total("memory_bytes") == 4800'

given <<'E'
inputs: {x: [4, 8]}
params: {packed: {shape: [16, 8], dtype: i8}}
nodes:
  - {name: real, op: dequantize_linear, in: [packed, 0.5]}
  - {name: turned, op: transpose}
  - {name: p, op: matmul, in: [x, turned]}
  - {name: mask, op: constant_of_shape, shape: [4, 16]}
  - {name: y, op: add, in: [p, mask]}
E
costs "what is derived from params is read at their stored size" 'node("turned").folded, node("p").traffic_bytes == 128 + 128 + 256'
costs "a mask is resident only while it is read" 'node("p").resident_bytes == 128 + 128 + 256, node("y").resident_bytes == 128 + 3*256'
costs "fold=false costs them" 'node("turned").traffic_bytes == 2*512, node("mask").folded, .summary.launches == 4' -s fold=false

given <<'E'
inputs: {new: [1, 8]}
state: {cache: [99, 8]}
nodes: [{name: a, op: cache_append, in: [cache, new], axis: 0}]
E
costs "a cache is appended to in place" '.summary.state_bytes == 3200, total("traffic_bytes") == 2*32, total("memory_bytes") == 3200 + 32'
costs "in its own type" '.summary.state_bytes == 800, total("traffic_bytes") == 32 + 8' -s state_dtype=f8

given <<'E'
dims: {n: 1000}
items: n
inputs: {x: [n, n]}
nodes: [{name: y, op: matmul, in: [x, x]}]
E
costs "compute-bound" '(total("latency_ms") | near(0.01 + 2e9/1e8)), node("y").bound == "compute", (.summary.items_per_s | near(1e6/20.01))'
costs "memory-bound" '(total("latency_ms") | near(0.01 + 8e6/1e8)), node("y").bound == "memory"' -s matrix_gflops.f32=1P

given <<'E'
inputs: {ids: {shape: [2], dtype: i64}, wide: {shape: [2, 10], dtype: f64}, raw: {shape: [2, 10], dtype: u8}}
params: {a: [100, 10], b: [100, 10]}
nodes:
  - {name: rows, op: gather, in: [a, ids]}
  - {name: sum, op: add, in: [rows, wide]}
  - {name: both, op: concat, in: [a, b], axis: 0}
  - {name: p, op: einsum, in: [rows, both], equation: "ik,jk"}
  - {name: fc, op: linear, in: raw, features: 1}
E
costs "a param's stored type stays its own" 'node("rows").outputs[0].dtype == "f32", node("p").traffic_bytes == 80 + 2000 + 4000 + 1600' -s dtype.a=f16
costs "the wider float wins, and integers times floats are floats" 'node("sum").outputs[0].dtype == "f64", node("fc").outputs[0].dtype == "f32"'
costs "only the offloaded part of a concat is I/O" 'total("io_bytes") == 4000' -s offload=b
costs "param_dtype applies under an integer dtype" '.summary.param_bytes == 2010/2' --dtype i8 -s param_dtype=i4
given <<<'{inputs: {x: [1, 1, 4, 4]}, constants: {s: [1, 1, 1.5, 1.5]}, nodes: [{name: y, op: resize, in: [x, ~, s]}]}'
costs "and shapes are still computed in floats" 'shape("y") == [1, 1, 6, 6]' --dtype i8
given <<<'{inputs: {x: [0, 4096]}, nodes: [{op: linear, features: 4096}]}'
costs "an empty product is no slower than reading its weights" 'total("latency_ms") < 2*4096*4096*2/3.35e9' -p h100 --dtype f16

given <<'E'
dims: {batch: 2}
inputs: {x: {shape: [batch, 8], dtype: i64}}
params: {w: {shape: [4], trainable: false}}
nodes:
  - {name: half, op: mul, in: [x, 0.5], out_dtype: f16, access: strided}
  - {name: turn, op: transpose, view: "batch == 1"}
E
costs "out_dtype replaces the operator's type" 'node("half").traffic_bytes == 2 * 8 * (8 + 2)'
costs "a node copies where its view does not hold" 'node("turn").traffic_bytes == 2 * 8 * (2 + 2)'
costs "and is free where it does" 'node("turn").traffic_bytes == 0' -D batch=1
prints "these keys convert" 'out_dtype: f16, access: strided' convert graph.yaml
prints "and so does trainable" 'w: .*trainable: false' convert graph.yaml
converts "and so does a view's condition" -D batch=1

# Learned queries attend to an image, as in DETR's first decoder layer.
given <<'YAML'
dims: {pixels: 100}
inputs: {image: [pixels, 64]}
params: {queries: [100, 64], w: [64, 64], packed: {shape: [64, 64], dtype: i8}}
nodes:
  - {name: q, op: linear, in: queries, features: 64}
  - {name: turned, op: transpose, in: w}
  - {name: k, op: matmul, in: [image, turned]}
  - {name: wide, op: dequantize_linear, in: [packed, 0.5]}
  - {name: v, op: matmul, in: [k, wide]}
  - {name: mask, op: constant_of_shape, in: [], shape: [pixels, 64]}
  - {name: few, op: constant_of_shape, in: [], shape: [64]}
  - {name: masked, op: sum, in: [v, mask, few]}
  - {name: scores, op: einsum, equation: "qd,pd->qp", in: [q, masked]}
YAML
product='100 * 64 * 64' scores='100 * 100 * 64'
costs "a product of params is folded" "node(\"q\").folded and total(\"macs\") == 2 * $product + $scores"
costs "with a warning, if it matters" "warns(\"21.9% of the multiply-accumulates, such as those of 'q'\")"
costs "and none if it does not" '.warnings == []' pixels=10000
costs "an eager program runs it" "total(\"macs\") == 3 * $product + $scores and .warnings == []" runtime=eager
costs "and makes its masks" 'node("mask").traffic_bytes == 4 * 100 * 64' runtime=eager
costs "but not transposed or dequantised weights, nor a few numbers" '[.nodes[] | select(.folded).name] == ["turned", "wide", "few"]' \
    runtime=eager
costs "fold=false costs all that comes from params" '[.nodes[] | select(.folded).name] == ["mask", "few"]' fold=false

finish
