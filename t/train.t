#!/bin/bash
# A training step: which gradients are made, what is kept for them, and the settings that change either.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

trains() {
    costs "$1" "$2" mode=train "${@:3}"
}

given <<'YAML'
items: 32
inputs: {x: [32, 100]}
nodes:
  - {name: fc1, op: linear, features: 200}
  - {name: act, op: relu}
  - {name: fc2, op: linear, features: 10, bias: true}
YAML
first='32 * 100 * 200' second='32 * 200 * 10' params='(20000 + 2010)'
trains "an input needs no gradient" "total(\"macs\") == 2 * $first + 3 * $second"
trains "nodes name their phase and their forward node" '[node("fc1", "fc1.grad_weight", "fc1.update.1") | .phase, .of] ==
    ["forward", null, "backward", "fc1", "update", "fc1"]'
trains "a node outside any block keeps its gradients in its own row" "row(\"fc1\").macs == 2 * $first" --by block
trains "a bias's gradient is a sum over the rows" 'node("fc2.grad_bias").counts.add_sub == 31 * 10'
trains "relu keeps its output, and the input is not counted as saved" '.summary.saved_bytes == 4 * 32 * (200 + 10)'
trains "adamw has two moments" ".summary | .trainable_params == $params and .grad_bytes == 4 * $params and
    .optimizer_bytes == 8 * $params"
trains "the update is one launch over params, gradients and state" "row(\"update\") | .launches == 1 and
    .traffic_bytes == 4 * $params * (2 + 1 + 4)" --by phase
trains "and it stays one under fusion" 'row("update").launches == 1' --by phase -f compiler
trains "the peak may lie in the backward pass" "total(\"memory_bytes\") == 4 * (4 * $params + 32 * (100 + 200 + 10))"
for case in "adamw8 2" "momentum 4" "sgd 0" "none 0"; do
    trains "optimizer=${case% *}" ".summary.optimizer_bytes == ${case#* } * $params" "optimizer=${case% *}"
done
trains "none has no update" '[.nodes[].phase] | unique == ["backward", "forward"]' optimizer=none
trains "16-bit params have an f32 master copy and f32 moments" ".summary | .optimizer_bytes == 12 * $params and
    .grad_bytes == 2 * $params" dtype=bf16
trains "and the update only writes them" "row(\"update\").traffic_bytes == $params * (2 + 2 + 2 * 12)" dtype=bf16 --by phase
for master in none bf16; do
    trains "master_dtype=$master keeps no copy" ".summary.optimizer_bytes == 4 * $params" dtype=bf16 "master_dtype=$master"
done
trains "only the narrower params have a copy" '.summary.optimizer_bytes == 12 * 20000 + 8 * 2010' 'dtype.fc1.*=bf16'
trains "wider params keep their type, without a word" ".summary.optimizer_bytes == 16 * $params and .warnings == []" dtype=f64
trains "unless master_dtype was set" 'warns("moments stay f32")' master_dtype=bf16
trains "grad_dtype converts each gradient" ".summary.grad_bytes == 4 * $params and
    node(\"fc1.grad_store.1\").traffic_bytes == 6 * 20000" dtype=bf16 grad_dtype=f32
trains "microbatches repeat all but the update, and yield their items" "total(\"macs\") == 4 * (2 * $first + 3 * $second) and
    node(\"fc1.update.1\").runs == 1 and (.summary | .items_per_s * .total_latency_ms | near(128000))" microbatches=4
trains "accumulated gradients are always resident" "node(\"fc1\").resident_bytes == 4 * (4 * $params + 32 * 300)" microbatches=4
trains "nothing before a frozen start has a gradient" "total(\"macs\") == $first + 2 * $second and
    .summary.trainable_params == 2010" 'freeze=fc1.*'
trains "a frozen end still passes one back" "total(\"macs\") == 2 * $first + 2 * $second" 'freeze=fc2.*'
trains "quantised params are not trained" '.summary.trainable_params == 10 and warns("11.0 kB of quantised")' param_dtype=i4
trains "adapters are trained in their place, at full width" ".summary | .trainable_params == 4 * 300 and
    .param_bytes == 22000 / 2 + 4 * (10 + 1200) and .total_macs == $first + 2 * $second + 32 * 4 * (2 * 100 + 3 * 200)" \
    param_dtype=i4 lora_rank=4 lora=fc1
costs "and run in inference too" "total(\"macs\") == $first + $second + 32 * 4 * 300" lora_rank=4 lora=fc1
trains "narrow products have narrow gradients" "node(\"fc2.grad_input\").compute_ms | near(2 * $second / 5e6)" \
    product_dtype=f8 matrix_gflops.f8=5
costs "a setting of training alone warns in inference" 'warns("only training uses optimizer")' optimizer=sgd
for case in "freeze=*:freeze leaves no param" "freeze=fc3*:matches no param" "lora=fc1:needs lora_rank" \
    "lora_rank=4:no linear node in a repeated block" "recompute=full:needs a repeated block" "recompute=ful:matches no block" \
    "microbatches=0:at least 1" "master_dtype=i8:cannot hold small steps" "grad_dtype=i8:cannot hold a gradient" \
    "dtype=f8:too narrow.*product_dtype=f8" "dtype=f4:too narrow.*product_dtype=f4" \
    "dtype=i8:has no gradients" "offload=fc1.*:on the host" "optimizer=adam:adamw, adamw8, momentum, sgd, muon or none"; do
    refuses "${case%%:*} is refused" "${case#*:}" mode=train "${case%%:*}"
done
refuses "a master copy needs an optimiser" "optimizer=none has none" mode=train optimizer=none master_dtype=f32
prints "explain says why a tensor is kept" "kept for fc2.grad_weight, act.grad" explain "$file" act mode=train
prints "and explains a gradient" "mac: the forward product, for the weights' gradient = 640,000" \
    explain "$file" fc1.grad_weight mode=train

given <<'YAML'
inputs: {x: [8, 64]}
params: {a: [64, 8], b: [8, 64], scale: [64], fixed: {shape: [64], trainable: false}}
nodes:
  - {name: w, op: matmul, in: [a, b]}
  - {name: y, op: matmul, in: [x, w]}
  - {name: again, op: matmul, in: [y, w]}
  - {name: scaled, op: mul, in: [again, scale]}
  - {name: shifted, op: add, in: [scaled, fixed]}
YAML
trains "what depends on a trained param is not folded" 'total("macs") == 64 * 8 * 64 * (3 + 2 + 3) and
    .summary.trainable_params == 2 * 512 + 64'
trains "but is if they are frozen" 'node("w").folded' freeze=a,b
trains "a tensor with two readers sums their gradients" 'node("y.grad_add.1").counts.add_sub == 64 * 64'
trains "a broadcast operand's gradient is summed to its size" 'shape("scaled.grad.1") == [8, 64] and
    shape("scaled.grad_sum.1") == [64]'

given <<'YAML'
inputs: {x: [4, 6, 8, 8]}
nodes:
  - {name: norm, op: batch_norm}
  - {name: drop, op: dropout}
  - {name: pool, op: max_pool, kernel_shape: 2, strides: 2}
YAML
trains "running statistics are not trained" '.summary.trainable_params == 12'
trains "a norm keeps its statistics, dropout a mask, and a pool its input and indices" \
    '.summary.saved_bytes == 2 * 4 * 6 + 1536 * (1 + 4) + 384 * (8 + 4)'

given <<'YAML'
dims: {n: 3}
inputs: {x: [16, 32]}
blocks:
  layer:
    inputs: [x]
    nodes:
      - {name: gate, op: linear, in: x, features: 128, join: in}
      - {name: up, op: linear, in: x, features: 128, join: in}
      - {name: act, op: silu, in: gate}
      - {name: gated, op: mul, in: [act, up]}
      - {name: down, op: linear, features: 32}
nodes: [{name: layer, block: layer, repeat: n}]
YAML
narrow='4 * 16 * 32' wide='4 * 16 * 128' product='16 * 32 * 128'
trains "a layer keeps its input and four wide tensors" ".summary.saved_bytes == 3 * ($narrow + 4 * $wide)"
trains "fused, it makes the activation again" ".summary.saved_bytes == 3 * ($narrow + 3 * $wide)" -f compiler
trains "joined products have joined gradients, with no sum after them" '[node("layer.1/gate.grad_input",
    "layer.1/up.grad_input", "layer.1/gate.grad_add.0").group] | unique == ["layer.1/up.grad_input"]' -f compiler
trains "recomputed, it keeps only its input, and runs twice" ".summary.saved_bytes == 3 * $narrow and
    total(\"macs\") == (4 * 9 - 2) * $product and row(\"recompute\").useful_flops == 0" recompute=full --by phase
trains "globs choose blocks" ".summary.saved_bytes == 3 * $narrow + 8 * $wide" recompute=layer.1
trains "adapters go on every linear node of a repeated block" '.summary.trainable_params == 9 * 2 * 160' lora_rank=2
trains "half of each can be frozen" '.summary.trainable_params == 3 * 2 * (128 + 128 + 32)' lora_rank=2 'freeze=*lora_a*'
trains "or one layer's" '.summary.trainable_params == 6 * 2 * 160' lora_rank=2 'freeze=layer.0/*'
trains "a glob for the layers' types leaves them alone" '.summary.trainable_params == 9 * 2 * 160' lora_rank=2 'dtype.layer*=i4'
trains "as does offloading" '.summary.trainable_params == 9 * 2 * 160 and total("io_bytes") > 0' lora_rank=2 'offload=layer*'
trains "unless it names them" '.summary.grad_bytes == 2 * 9 * 2 * 160' lora_rank=2 'dtype.*lora*=bf16'
trains "selective has nothing to do without attention" 'warns("changes nothing")' recompute=selective

given <<'YAML'
inputs: {x: [16, 32]}
blocks:
  shift: {inputs: [x], params: {b: [32]}, nodes: [{op: add, in: [x, b]}]}
nodes: [{name: layer, block: shift, repeat: 3}]
YAML
trains "a block that keeps nothing is not recomputed" ".summary.saved_bytes == $narrow and
    all(.nodes[]; .phase != \"recompute\" or .flops == 0)" recompute=full

given <<'YAML'
inputs: {x: [16, 32]}
blocks:
  masked:
    inputs: [x]
    nodes:
      - {name: mask, op: constant_of_shape, in: [], shape: [16, 32]}
      - {name: fc, op: linear, in: x, features: 32}
      - {op: mul, in: [fc, mask]}
nodes: [{name: layer, block: masked, repeat: 3}]
YAML
trains "a block's own mask is kept" ".summary.saved_bytes == 6 * $narrow"
trains "unless the block is recomputed" ".summary.saved_bytes == 3 * $narrow" recompute=full

given <<'YAML'
params: {q: [2, 4, 16, 8], k: [2, 4, 16, 8], v: [2, 4, 16, 8]}
nodes: [{name: attend, op: attention, in: [q, k, v], dropout: 0.1}]
YAML
scores='2 * 4 * 16 * 16'
trains "fused attention's gradient is four products, and it keeps no scores" "node(\"attend.grad\").macs == 4 * $scores * 8
    and .summary.saved_bytes == 4 * (1024 + 128)"
trains "unfused, it keeps the softmax, a mask and what is dropped out" "total(\"macs\") == 6 * $scores * 8 and
    .summary.saved_bytes == 4 * 1024 + 9 * $scores" fused_attention=false
trains "selective makes the scores again" "total(\"macs\") == 7 * $scores * 8 and .summary.saved_bytes == 4 * 1024" \
    fused_attention=false recompute=selective

given <<'YAML'
dtype: bf16
inputs: {x: [64, 16], labels: {shape: [64], dtype: i64}}
nodes:
  - {name: logits, op: linear, features: 1000}
  - {name: wide, op: cast, to: f32}
  - {name: loss, op: softmax_cross_entropy_loss, in: [wide, labels]}
YAML
trains "cross-entropy has two dense gradients" '.summary.saved_bytes == 4 * 64000 + 4 and
    node("loss.log_softmax.grad").resident_bytes > 3 * 4 * 64000' optimizer=none
trains "under compiler only the logits and their gradient are in memory" '.summary.saved_bytes == 2 * 64000 + 4 and
    total("memory_bytes") < 2 * (2 * 64000 + 16000 + 2000)' optimizer=none -f compiler

given <<'YAML'
dims: {n: 5}
inputs: {h0: [4, 16], xs: [n, 4, 16]}
params: {w: [16, 16]}
blocks:
  cell:
    inputs: [h, x]
    nodes: [{name: mix, op: matmul, in: [h, w]}, {name: sum, op: add, in: [mix, x]}, {name: next, op: tanh}]
nodes: [{name: run, op: scan, body: cell, in: [h0, xs], num_scan_inputs: 1}]
YAML
trains "a loop's gradients run on each trip, and what it carries is kept for each" 'total("macs") == 3 * 5 * 4 * 16 * 16 and
    .summary.saved_bytes == 5 * 4 * 64 and node("run/mix.grad_add.1").runs == 5 and node("run/mix.update.1").runs == 1'

given <<'YAML'
inputs: {x: [7, 3, 4], h: [3, 5]}
params: {w: [5, 5]}
blocks:
  cell:
    inputs: [state, row]
    nodes: [{name: mix, op: matmul, in: [state, w]}, {name: next, op: add, in: [mix, row]}, {name: shown, op: relu}]
    outputs: [next, shown]
nodes:
  - {name: rows, op: linear, in: x, features: 5}
  - {name: run, op: scan, body: cell, in: [h, rows], num_scan_inputs: 1, out: [last, all]}
  - {name: head, op: linear, in: all, features: 2}
outputs: [head]
YAML
trains "gradients pass through a scan's rows, and are stacked in place as its results are" \
    'total("macs") == 7 * 3 * 5 * (2 * 4 + 3 * 5 + 3 * 2), ((node("run"), node("run.grad_stack.1")) | .traffic_bytes == 0, .latency_ms == 0),
     node("rows.grad_weight").traffic_bytes == 4 * (7 * 12 + 7 * 15 + 20)'

given <<'YAML'
inputs: {x: [4, 16], flag: {shape: [], dtype: bool}}
blocks:
  small: {inputs: [x], nodes: [{name: fc, op: linear, features: 16}]}
  large: {inputs: [x], nodes: [{op: linear, features: 64}, {op: linear, features: 16}]}
nodes: [{name: choice, op: if, in: [flag, x], then_branch: small, else_branch: large}]
YAML
trains "only the branch that is taken has gradients" 'total("macs") == 2 * 4 * 16 * 16 and .summary.grad_bytes == 1024' value.flag=1
trains "else the dearer one does" 'total("macs") == 5 * 4 * 16 * 64'

given <<'YAML'
inputs: {x: [8, 16], choices: {shape: [8, 2], dtype: i64}}
nodes:
  - {name: fc, op: linear, in: x, features: 16}
  - {name: all, op: all_gather, ranks: 4, axis: 1}
  - {name: experts, op: expert_linear, in: [all, choices], experts: 4, features: 3}
YAML
trains "experts and collectives have gradients" 'node("experts.grad_weight").macs == 16 * 64 * 3 and
    shape("experts.grad_weight") == [4, 64, 3] and total("communication_bytes") == 2 * 4 * 8 * 48'

given <<'YAML'
inputs: {x: [8, 8]}
params: {a: [8, 4], b: [4, 8]}
nodes:
  - {name: fc, op: lora, in: [x, a]}
  - {name: odd, op: custom}
  - {name: back, op: lora, in: [odd, b]}
YAML
trains "an operator without a gradient makes one unknown node, and the rest is costed" '.summary.unknown_nodes == 1 and
    node("odd.grad").unknown and node("fc.grad_weight").macs == 256 and warns("no gradient for custom")'

given <<'YAML'
imported: true
inputs: {x: [2, 16, 32]}
nodes:
  - {name: fc, op: linear, features: 32}
  - {name: heads, op: reshape, shape: [2, 16, 4, 8]}
  - {name: turned, op: transpose, perm: [0, 2, 1, 3], view: true, memory_order: [0, 2, 1, 3]}
  - {name: use, op: softmax}
YAML
trains "a transposed gradient is copied before its axes merge" 'node("heads.grad_copy").traffic_bytes == 2 * 4 * 1024'
sed -i 's/op: softmax/op: attention, in: [turned, turned, turned]/' "$file"
trains "unless attention wrote it in that order" 'all(.nodes[]; .op != "copy")'
sed -i 's/op: attention.*/op: aten.copy}/' "$file"
trains "the gradient of a copy is free" 'node("use.grad").traffic_bytes == 0'

given <<'YAML'
imported: true
inputs: {x: [2, 4, 8, 8]}
nodes:
  - {name: first, op: conv, features: 8, kernel_shape: 1, memory_order: [0, 2, 3, 1]}
  - {name: act, op: silu, memory_order: [0, 2, 3, 1], in_place: true}
  - {name: rows, op: aten.copy}
  - {name: norm, op: group_norm, num_groups: 2}
  - {name: pixels, op: aten.copy, transient: true, memory_order: [0, 2, 3, 1]}
  - {name: second, op: conv, features: 8, kernel_shape: 1, memory_order: [0, 2, 3, 1]}
  - {name: leak, op: leaky_relu, memory_order: [0, 2, 3, 1], in_place: true}
YAML
image='4 * 2 * 8 * 64'
trains "a gradient is copied into the format of each kernel that has one" '[.nodes[] | select(.op == "copy").name] ==
    ["second.grad_input_copy", "norm.grad_copy", "first.grad_copy"]'
trains "silu in place copies its input first, and leaky_relu keeps its output instead" \
    "node(\"act.keep_input\").traffic_bytes == 2 * $image and .summary.saved_bytes == 4 * $image + 4 * 2 * 4"
trains "but nothing is copied where no gradient passes" 'node("act.keep_input").traffic_bytes == 0' 'freeze=first*'
trains "a kernel that mixes two orders transposes" 'node("act.grad").kernel == "transpose" and
    node("leak.grad").kernel != "transpose"' -p h100
sed -i 's/transient: true/transient: false/' "$file"
trains "a copy that is not transient is kept" '[.nodes[] | select(.op == "copy").name] == ["norm.grad_copy", "first.grad_copy"]'

given <<'YAML'
imported: true
inputs: {x: [2, 4, 8, 8]}
nodes:
  - {name: part, op: conv, features: 8, kernel_shape: 1}
  - {name: all, op: concat, in: [part, x], axis: 1}
YAML
trains "a part of a concatenation's gradient has gaps" "node(\"part.grad_copy\").traffic_bytes == 2 * $image"
sed -i 's/2, 4, 8, 8/1, 4, 8, 8/' "$file"
trains "unless the batch is 1" 'all(.nodes[]; .op != "copy")'

given <<'YAML'
inputs: {x: [8, 4], mask: {shape: [8], dtype: bool}}
nodes: [{name: fc, op: linear, in: x, features: 4}, {name: some, op: compress, in: [fc, mask], axis: 0}]
YAML
trains "what a mask picks has a gradient once its size is assumed" '.summary.unknown_nodes == 0 and
    node("some.grad.0").counts.add_sub == 12' --shape some=3,4

given <<'YAML'
inputs: {x: [8]}
nodes: [{op: relu}]
YAML
refuses "a graph without params cannot train" "has no params" mode=train

given <<'YAML'
inputs: {x: [8, 16]}
params: {a: [16, 32], b: [8, 4]}
nodes:
  - {name: plain, op: gemm, in: [x, a], transA: 0}
  - {name: turned, op: gemm, in: [plain, b], transA: 1}
YAML
trains "transA: 0 takes an adapter, and transA: 1 none" '.summary.trainable_params == 2 * (16 + 32)' lora_rank=2 'lora=*'

given <<'YAML'
dims: {p: 0}
params: {q: [2, 4, 16, 8]}
nodes: [{name: attend, op: attention, in: [q, q, q], dropout: p}]
YAML
trains "unfused, a dropout that comes to 0 keeps no mask" ".summary.saved_bytes == 4 * (1024 + $scores)" fused_attention=false

given <<'YAML'
inputs: {x: [2, 4, 16, 8]}
params: {bias: [1, 4, 16, 16]}
nodes: [{name: attend, op: attention, in: [x, x, x, bias], softcap: 30}]
YAML
costs "unfused scores read their bias, and are scaled and capped" "node(\"attend.scores\") |
    .traffic_bytes == 4 * (1024 + 1024 + $scores) and .flops == $scores * (2 * 8 + 1 + 1 + 3)" fused_attention=false
trains "and the bias gets a gradient" ".summary.grad_bytes == 4 * 1024 and
    node(\"attend.scores.grad_bias\").counts.add_sub == $scores - 1024" fused_attention=false

given <<'YAML'
dims: {causal: 1}
params: {q: [2, 4, 16, 8], k: [2, 4, 16, 8], v: [2, 4, 16, 8]}
nodes: [{name: attend, op: attention, in: [q, k, v], is_causal: causal}]
YAML
trains "masked scores are not useful in any of the six products" "[.nodes[] | select(.macs > 0).useful_flops] | add ==
    2 * 4 * (16 * 17 / 2) * (6 * 2 * 8 + 1)" fused_attention=false
holds "but take their time" satisfies '.[0].summary.total_latency_ms == .[1].summary.total_latency_ms' \
    sweep "$file" --over causal=0,1 mode=train fused_attention=false -p h100

given <<'YAML'
inputs: {x: [16, 32]}
nodes:
  - {name: up0, op: linear, features: 128, scope: layer.0}
  - {name: stray0, op: gelu}
  - {name: down0, op: linear, features: 32, scope: layer.0}
  - {name: between, op: neg}
  - {name: /layer.1/up, op: linear, features: 128}
  - {name: stray1, op: linear, features: 128}
  - {name: /layer.1/down, op: linear, features: 32}
YAML
trains "a node with no scope is recomputed with the block around it" ".summary.saved_bytes == 2 * $narrow and
    all(.nodes[]; .name != \"between.recompute\")" recompute=full
costs "and is shown in it" '(.rows | map({(.name): .node_count}) | add) == {"layer.0": 3, "between": 1, "layer.1": 3}' --by block
trains "and takes an adapter" '.summary.trainable_params == 2 * (4 * 160 + 256)' lora_rank=2

given <<'YAML'
inputs: {x: [8, 16]}
params: {w: {shape: [16, 32], dtype: f8}, b: [32]}
nodes: [{op: linear, in: [x, w, b]}]
YAML
trains "a param declared as f8 is not trained" '.summary.trainable_params == 32 and warns("512 B of quantised")'

given <<'YAML'
inputs: {x: [8, 16]}
params: {spare: [10, 30]}
nodes:
  - {name: aside, op: linear, in: x, features: 4}
  - {name: ones, op: constant_of_shape, in: [], shape: [16, 16]}
  - {name: fixed, op: matmul, in: [x, ones]}
  - {name: fc, op: linear, features: 2}
  - {name: angles, op: matmul, in: [spare, places]}
  - {name: places, op: constant_of_shape, in: [], shape: [30, 2]}
outputs: [fc]
YAML
trains "only what gets a gradient is trainable" '.summary | .trainable_params == 32 and .grad_bytes == 4 * 32'
trains "and the rest is named" "warns(\"reaches $((300 + 64)) of the params, such as 'spare'\")"
trains "as are weights that are not params" "warns(\"1 product, such as 'ones', are not params\")"

given <<'YAML'
inputs: {x: [8, 16]}
params: {w: {shape: [16, 4], dtype: i8}, b: [4]}
nodes:
  - {name: wide, op: dequantize_linear, in: [w, 0.5]}
  - {name: fc, op: linear, in: [x, wide, b]}
YAML
trains "param_dtype is not advised for a file's integers" 'warns("before it was quantised, or add adapters"),
    (warns("param_dtype") | not)'
echo '  - {name: narrow, op: quantize_linear, in: [fc, 0.5]}
  - {op: dequantize_linear, in: [narrow, 0.5]}' >>"$file"
refuses "nor are adapters, where activations are quantised" "quantises activations, so open the model" mode=train lora_rank=2 'lora=*'
given <<'YAML'
inputs: {x: {shape: [8, 16], dtype: i8}}
params: {w: {shape: [16, 4], dtype: i8}}
nodes: [{op: matmul_integer, in: [x, w]}]
YAML
refuses "products of integers cannot train" "before it was quantised$" mode=train
refuses "and no glob is advised for their adapters" "before it was quantised$" mode=train lora_rank=2

given <<'YAML'
inputs: {source: [4096, 64]}
blocks:
  layer:
    inputs: [x, memory]
    nodes:
      - {name: keys, op: linear, in: memory, features: 4}
      - {name: values, op: linear, in: memory, features: 4}
      - {name: both, op: mul, in: [keys, values]}
      - {op: linear, features: 4}
      - {name: mixed, op: linear, features: 4}
      - {op: mul, in: [x, mixed]}
nodes:
  - {name: memory, op: linear, features: 64}
  - {name: x, op: linear, in: source, features: 4}
  - {name: layer, block: layer, in: [x, memory], repeat: 32}
YAML
trains "a fused sum does not hold every layer's gradient of a shared input" 'total("memory_bytes") < 32 * 4 * 4096 * 64' -f elementwise

given <<'YAML'
inputs: {x: [4096, 16]}
blocks:
  layer:
    inputs: [x]
    nodes:
      - {name: up, op: linear, features: 256}
      - {name: act, op: tanh}
      - {name: down, op: linear, features: 16}
      - {name: sum, op: add, in: [x, down]}
      - {op: tanh}
nodes: [{name: layer, block: layer, repeat: 8}]
YAML
holds "fusion keeps the memory that recomputing saves" satisfies '.[1].summary.total_memory_bytes <= .[0].summary.total_memory_bytes' \
    sweep "$file" mode=train recompute=full --over fusion=none,elementwise

given <<'YAML'
dtype: bf16
inputs: {tokens: {shape: [8], dtype: i64}}
params: {table: [4096, 64]}
blocks:
  layer: {inputs: [x], nodes: [{op: linear, features: 128}, {op: tanh}, {op: linear, features: 64}]}
nodes:
  - {name: embed, op: gather, in: [table, tokens]}
  - {name: layer, block: layer, repeat: 2}
  - {name: head, op: linear, in: [layer, table], transB: 1}
YAML
holds "recomputing does not raise the peak of tied weights' gradients" satisfies \
    '.[1].summary.total_memory_bytes <= .[0].summary.total_memory_bytes' sweep "$file" mode=train -f compiler --over recompute=none,full

given <<'YAML'
inputs: {x: [2, 64]}
nodes: [{name: fc1, op: linear, features: 128}, {name: act, op: relu}, {name: fc2, op: linear, features: 32}]
YAML
copy='2 * 128 * 32' mixed=(dtype=bf16 param_dtype=f32)
trains "autocast keeps the copy of weights whose input needs a gradient" ".summary.saved_bytes == $copy + 2 * 2 * (128 + 32)" "${mixed[@]}"
trains "the copy is a launch, and the product reads it" "node(\"fc2.autocast\").traffic_bytes == 3 * $copy and
    node(\"fc2\").traffic_bytes == $copy + 2 * 2 * (128 + 32)" "${mixed[@]}"
trains "gradients are stored as the params are" '.summary | .grad_bytes == 4 * 12288 and .optimizer_bytes == 8 * 12288' "${mixed[@]}"
trains "frozen weights are copied too" ".summary.saved_bytes == $copy + 2 * 2 * (128 + 32)" "${mixed[@]}" 'freeze=fc2.*'
trains "only wide weights are" 'node("fc1.autocast").folded and .summary.saved_bytes == 2 * 4096 + 2 * 2 * 160' dtype=bf16 'dtype.fc2.*=f32'
trains "product_dtype autocasts too" ".summary.saved_bytes == $copy + 2 * 2 * (64 + 128) + 4 * 2 * (128 + 32)" product_dtype=bf16
trains "16-bit params need no copy" 'all(.nodes[]; .op != "autocast")' dtype=bf16
costs "nor does inference make one" 'all(.nodes[]; .op != "autocast")' "${mixed[@]}"
holds "an edit of the type brings the copies" satisfies "map(.summary.saved_bytes) | .[1] - .[0] == $copy" \
    sweep "$file" mode=train dtype=bf16 --over 'dtype.fc2.*=bf16,f32'

given <<'YAML'
dims: {n: 10}
inputs: {a: {shape: [n], dtype: i64}, b: {shape: [5], dtype: i64}}
params: {table: [1000, 16]}
nodes:
  - {name: one, op: gather, in: [table, a], sparse: true}
  - {name: two, op: gather, in: [table, b], sparse: true}
YAML
row='(4 * 16 + 8)'
trains "a sparse gradient has the rows that were looked up, and their indices" ".summary.grad_bytes == 15 * $row"
trains "the update touches only those, though the moments are whole" "row(\"update\").traffic_bytes == 15 * ($row + 6 * 64) and
    .summary.optimizer_bytes == 8 * 16000" --by phase
trains "microbatches and replicas each bring their rows" ".summary.grad_bytes == 6 * 15 * $row" microbatches=3 dp=2
trains "up to all that there are" ".summary.grad_bytes == 1000 * $row" n=5000
echo '  - {op: matmul, in: [table, turned]}
  - {name: turned, op: transpose, in: one}' >>"$file"
trains "a dense reader makes it dense" '.summary.grad_bytes == 4 * 16000'

given <<<"{params: {w: [1]}, nodes: [{op: concat, axis: 0, in: [w$(printf ', w%.0s' $(seq 8192))]}]}"
refuses "a node with too many operands to train is refused" "may have 8192 operands, and this has 8193" mode=train

finish
