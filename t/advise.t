#!/bin/bash
# Advice: what is proposed, what it saves, and its order.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

# advises LABEL CLAIM [FLAGS...]: about(KEY) is the advice that edits a setting, and $keys are all that are edited.
advises() {
    holds "$1" satisfies "def about(\$key): map(select(.settings | has(\$key)))[0] // error(\"no advice on \" + \$key);
        [.[].settings | keys[]] as \$keys | $2" advise "$file" "${@:3}"
}

# On the default machine each node takes 10 us, and then 1 us for every 100 kB that it moves.
given <<'E'
dims: {batch: 1}
inputs: {x: [batch, 125000]}
nodes: [{op: relu}, {op: neg}]
E
advises "fusing two nodes halves the time" '(about("fusion").saving | near(1 - 20/40)), about("fusion").changes_numerics == false'
advises "16 bits halve the traffic, and say what else they change" \
    '(about("dtype").saving | near(1 - 30/40)), about("dtype").changes_numerics, (about("dtype").why | contains("numerics"))'
advises "a batch grows only while that is worth 5%" '(about("dim.batch") | .settings == {"dim.batch": 16}, (.saving | near(1 - (20 + 16*20)/16/40)))'
advises "the best comes first" '[.[].saving] == ([.[].saving] | sort | reverse), length == 3'
advises "what is done already is not advised" '$keys == ["dim.batch"]' -f compiler --dtype f16
advises "no edit may break the memory" 'about("dim.batch").settings["dim.batch"] == 4' -s memory_capacity=5MB
advises "or use up its reserve" 'about("dim.batch").settings["dim.batch"] == 2' -s memory_capacity=4.2MB
advises "an eager host is replaced" 'about("runtime").settings == {runtime: "graph"}' -s runtime=eager -s host_us=100
advises "--top shortens the list" 'length == 1' --top 1
prints "a table gives the change for each item" '^fusion=[a-z]+ +-50% ' advise graph.yaml
prints "and the reason" '^fusion=[a-z]+: Fused nodes are one launch' advise graph.yaml
prints "CSV has the share as a number" '^dtype=bf16,-0.25' advise graph.yaml --format csv

advises "what makes a job fit comes first, though it costs time" \
    '.[0].fits, ([.[].fits] | . == (sort | reverse)), (.[] | select(.settings | keys == ["dim.batch"]) | .settings["dim.batch"] == 2, .saving < 0)' -D batch=8 -s memory_capacity=2.5MB
prints "and the shortfall is told" 'needs 8.00 MB of 2.50 MB' advise graph.yaml -D batch=8 -s memory_capacity=2.5MB
advises "edits are joined if none is enough" '.[0].fits, .[0].settings == {"dim.batch": 1, dtype: "bf16"}' -D batch=8 -s memory_capacity=0.6MB

given <<'E'
dtype: f16
inputs: {x: [1]}
nodes: [{op: relu}]
E
prints "it says when nothing helps" 'no edit that was tried saves 0.5%' advise graph.yaml

given <<'E'
dims: {batch: 64, d: 256}
items: batch
inputs: {x: [batch, 512, d]}
blocks:
  layer: {inputs: [x], nodes: [{op: linear, features: d}, {op: gelu}, {op: linear, features: d}, {op: gelu}]}
nodes: [{block: layer, repeat: 16}]
settings: {mode: train, preset: gpu_optimized}
E
advises "training that does not fit recomputes, or takes microbatches" \
    'about("recompute").fits, (about("microbatches").settings | .microbatches*.["dim.batch"] == 64)' -s memory_capacity=1GB
advises "training that fits stops recomputing" 'about("recompute").settings.recompute == "none"' -s recompute=full
advises "replicas overlap their reduction" 'about("dp_overlap").saving > 0' -D d=2048 -s dp=8 -s dp_overlap=false -s link_bandwidth=1G

reproduces() {
    local advice edits
    graphcost advise "$file" "$@" --format json | jq -c '.[]' >advice.json && [ -s advice.json ] || return
    while read -r advice; do
        mapfile -t edits < <(jq -r '.settings | to_entries[] | "\(.key)=\(.value)"' <<<"$advice")
        satisfies ".summary == $(jq -c .summary <<<"$advice")" report "$file" "$@" "${edits[@]}" || return
    done <advice.json
}
holds "report gives each summary again" reproduces -s memory_capacity=1GB

given <<'E'
dtype: f16
dims: {vocab: 50257}
inputs: {x: [4096, 768]}
nodes: [{op: linear, features: vocab}]
E
advises "a size just past a tile is trimmed, and says what else that changes" \
    'about("dim.vocab") | .settings["dim.vocab"] == 256, .changes_numerics' -p "$SOURCE/examples/edge-npu.lua" \
    dtype=i8 vocab=264
advises "but not one that fills its tiles" '$keys | index("dim.vocab") == null' -p "$SOURCE/examples/edge-npu.lua" dtype=i8 vocab=288
advises "an odd width is padded" 'about("dim.vocab").settings["dim.vocab"] == 50264' -p a100
advises "and not cut, which gains no more for each FLOP" 'about("dim.vocab").settings["dim.vocab"] == 504' -p a100 vocab=500
advises "a compiler's padding is given as a cause" 'about("fusion").why | contains("pads large products")' -p a100
advises "a device without bf16 is given f16" '.[0].settings == {dtype: "f16"}' -p v100 dtype=bf16
cat >experts.json <<'E'
{"model_type": "mixtral", "torch_dtype": "bfloat16", "num_hidden_layers": 2}
E
file=experts.json advises "replicas share out their experts" 'about("dim.ep") | .saving > 0, .summary.devices == 8' -p h100 dp=8 seq=16
# Its params, gradients and moments take 54 GB unless they are sharded, and a long sequence saves more than that.
echo '{"model_type": "llama", "torch_dtype": "bfloat16"}' >dense.json
file=dense.json advises "edits on the same devices are joined before more are asked for" '.[0] | .fits, .summary.devices == 8' \
    -p a100 mode=train seq=16k dp=8 memory_capacity=30GB
prints "and an edit says how many it needs" 'dim.tp=16 .*, 128 devices' advise dense.json -p a100 mode=train seq=16k dp=8 memory_capacity=5GB
file=dense.json advises "adapters over 4-bit weights fit a small card" '[.[] | select(.fits and .summary.devices == 1)]
    | length == 1, (.[0] | .settings == {recompute: "full", lora_rank: 16, param_dtype: "nf4"}, (.why | test("give up training the whole")))' \
    -p a100 mode=train seq=2k memory_capacity=8GB
file=dense.json advises "a job that has adapters already gives up only precision" \
    '.[0] | .settings == {recompute: "full", param_dtype: "nf4"}, (.why | test("give up some precision"))' \
    -p a100 mode=train seq=2k memory_capacity=8GB lora_rank=16
file=dense.json advises "a way to fit is found for each thing that may be given up" \
    '[.[] | select(.fits).why | capture("give up (?<what>[a-z]+ [a-z]+)").what] | sort == ["only time", "some precision", "training the", "training the"]' \
    -p a100 mode=train seq=16k memory_capacity=40GB
cat >heads.yaml <<'E'
dims: {heads: 32}
inputs: {x: [4096, 4096]}
nodes: [{op: linear, features: 8 * 4096 // heads}]
E
omits "a count that shrinks the model as it grows is not padded" dim.heads advise heads.yaml -p a100

start 80x24 "graphcost graph.yaml -p a100"
shows "the explorer opens" 'quit'
press 0
shows "view 0 lists the advice" 'dim.vocab=50264 +-[0-9]+%'
press Enter
shows "Enter applies the first" 'edited'
press u
shows "and u takes it back" 'vocab=50257'

given <<'E'
dims: {batch: 1}
items: batch
inputs: {x: [batch, 512, 256]}
blocks: {layer: {inputs: [x], nodes: [{op: linear, features: 256}]}}
nodes: [{block: layer, repeat: 4}]
settings: {mode: train, preset: a100}
E
start 80x24 "graphcost graph.yaml"
shows "a job opens" 'quit'
press ':plan 4 32' Enter
shows ":plan lists layouts" 'best layouts for 4 devices and a global batch of 32'
press Enter
shows "and Enter applies one" 'edited'
press ':plan 8' Enter
shows "the next search starts from before it" 'best layouts for 8 devices and a global batch of 32'
press P
shows "P asks, with the usual numbers" 'devices, global batch: 8 32'
press '4 32 time<1us' Enter
shows "a bound that no layout keeps is named" 'No plan keeps every bound'
press ':plan many' Enter
shows "it takes numbers" 'write :plan DEVICES'
press ':advise' Enter
shows ":advise brings the advice back" 'per item'

finish
