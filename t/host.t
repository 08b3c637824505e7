#!/bin/bash
# Two devices in one run, llama.cpp's stack, and the presets of local devices.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"
# shellcheck source=t/models/config.sh
. "$SOURCE/t/models/config.sh"
# shellcheck source=t/models/headers.sh
. "$SOURCE/t/models/headers.sh"

given <<'END'
dims: {n: 1}
items: n
inputs: {x: [n, 1000]}
blocks: {layer: {inputs: [h], nodes: [{name: y, op: linear, features: 1000}]}}
nodes: [{name: layer, block: layer, repeat: 4}, {name: head, op: linear, features: 500}]
END
pair=(-p gpu_optimized host=default)
costs "by default there is no host" '.summary | has("host_memory_bytes") | not' -p gpu_optimized
costs "the output and the last layers are the device's" \
    'total("memory_bytes") == 4*(1500000 + 1500), .summary.host_memory_bytes == 4*(3000000 + 2000), .summary.param_bytes == 18e6' \
    "${pair[@]}" gpu_layers=2
costs "the host runs the others at its own rates" 'node("layer.0/y").latency_ms | near(0.01 + 4008000/1e8)' "${pair[@]}" gpu_layers=2
costs "and its fields are settings" 'node("layer.0/y").latency_ms | near(0.01 + 4008000/5e7)' \
    "${pair[@]}" gpu_layers=2 host.memory_bandwidth=x0.5
costs "only one activation crosses" \
    'total("io_bytes") == 4000, (node("layer.3/y").latency_ms | near(0.005 + 4004000/1e9 + 4000/25e6 + 0.007))' \
    "${pair[@]}" gpu_layers=2 io_latency_us=7
costs "no layer on the device" 'total("memory_bytes") == 0, total("io_bytes") == 0' "${pair[@]}" gpu_layers=0
costs "more than there are" '.summary.gpu_layers == 5, .summary.host_memory_bytes == 0' "${pair[@]}" gpu_layers=99
costs "a long step streams the params, and has room for one" \
    'total("io_bytes") == 12e6 + 32*4000, total("memory_bytes") == 6e6 + 4e6 + 2*32*4000' \
    "${pair[@]}" gpu_layers=2 stream_tokens=32 n=32
costs "a short one does not" 'total("io_bytes") == 31*4000' "${pair[@]}" gpu_layers=2 stream_tokens=32 n=31
for layers in 0 1 2 3 4 5; do
    costs "auto finds $layers layers" ".summary.gpu_layers == $layers, .warnings == []" \
        "${pair[@]}" gpu_layers=auto memory_reserve=0 memory_capacity=$((layers ? layers * 4000000 - 1000000 : 1000))
done
costs "unified memory holds both sides" 'total("memory_bytes") == 18e6 + 8000, total("io_bytes") == 0' \
    "${pair[@]}" gpu_layers=2 unified_memory=true
costs "a CPU has no other side" 'total("memory_bytes") == 18e6 + 8000, .summary.host_memory_bytes == 0' -p desktop gpu_layers=2
costs "offloaded params are the host's memory" '.summary.host_memory_bytes == 16e6' offload='layer*'
holds "the host's rates are levers too" satisfies '.[0].lever == "host.memory_bandwidth"' \
    sweep "$file" "${pair[@]}" gpu_layers=1 host.launch_us=0 --levers
holds "a job must fit its host too" exits_saying 1 "host's memory" check "$file" "${pair[@]}" gpu_layers=2 host.memory_capacity=10MB
small_host=("${pair[@]}" gpu_layers=2 host.memory_capacity=10MB memory_capacity=12MB)
# The host has 4*(3000000 + 2000) bytes, and the device 4*(1500000 + 1500).
prints "advice says which side lacks room" '^The host needs 12.0 MB of 10.0 MB' advise "$file" "${small_host[@]}"
prints "so does a page" '12.0 MB <small class=bad>of 10.0 MB, does not fit' report "$file" "${small_host[@]}" --format html
prints "where the device has room" '6.01 MB <small>of 12.0 MB' report "$file" "${small_host[@]}" --format html
holds "a plan must fit its host too" exits_saying 1 'host_memory_bytes = 12.0 MB, over' plan "$file" "${small_host[@]}" --devices 1
refuses "training is not split" 'mode=train runs every layer on the device' gpu_layers=2 mode=train
refuses "a host is no GPU" 'h100 is a GPU' gpu_layers=2 host=h100
refuses "a host's fields are checked" "did you mean 'memory_bandwidth'" host.memory_bandwith=1G
prints "explain names the side" 'Time on the host, default' explain "$file" layer.0/y "${pair[@]}" gpu_layers=2
prints "a timeline has a lane for the CPU" '"CPU"' report "$file" "${pair[@]}" gpu_layers=2 --format trace

config '"model_type": "mixtral", "num_local_experts": 4, "num_experts_per_tok": 1, "num_hidden_layers": 4'
experts='(4*3*32*48*2)'
costs "host_experts moves only experts" \
    ".summary.host_memory_bytes | . > 3*$experts and . < 3*$experts + 1000" -p rtx3060 host_experts=3 seq=1
costs "a layer's input and its result cross, and nothing fuses over the link" \
    '[.nodes[] | select(.name | test("^layer.0/moe/(gate|act|down)$")) | .kernel] == ["blas", "loop", "blas"]' \
    -p rtx3060 host_experts=1 seq=1 -f compiler
whole=$(graphcost report config.json seq=1 --format json | jq .summary.total_memory_bytes)
costs "auto gives up experts before layers" '.summary.gpu_layers == 5, .summary.host_experts == 2' \
    -p rtx3060 seq=1 gpu_layers=auto memory_reserve=0 memory_capacity=$((whole - experts * 3 / 2))
costs "and then layers" '.summary.gpu_layers == 4, .summary.host_experts == 4' \
    -p rtx3060 seq=1 gpu_layers=auto memory_reserve=0 memory_capacity=$((whole - experts * 4 - 2000))
config '"model_type": "llama", "tie_word_embeddings": true'
whole=$(graphcost report config.json seq=1 logits=1 --format json | jq .summary.total_memory_bytes)
costs "a tied embedding has a copy on each side" \
    "total(\"memory_bytes\") == $whole, .summary.host_memory_bytes == 2*3200 + 8 + 64" -p rtx3060 seq=1 host_lookups=true
config '"model_type": "mistral", "sliding_window": 100'
costs "a window is reserved with a step more" '.summary.state_bytes == 2*2*16*2*(100 + 64 + 28)' \
    mode=serve seq=1000 prefill_chunk=64 cache_multiple=32
costs "but never beyond the context" '.summary.state_bytes == 2*2*16*2*32' mode=serve seq=10 generate=5 cache_multiple=32

# llama-fit-params gives these MiB for Llama-3.1-8B in Q4_K_M, with a context of 8,192.
config '"model_type": "llama", "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
    "num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128256'
local=(stack=llama.cpp param_dtype=q4_k_m mode=serve seq=8000 generate=8)
mib='def mib: . / 1048576;'
costs "memory as llama.cpp has it, with 16 layers" \
    "$mib (total(\"memory_bytes\") | mib - (2290 + 480 + 258) | fabs) < 4, (.summary.host_memory_bytes | mib - (2395 + 544 + 32) | fabs) < 20" \
    "${local[@]}" -p rtx4090 gpu_layers=16
costs "and with none" "$mib (total(\"memory_bytes\") | mib - 669 | fabs) < 8" "${local[@]}" -p rtx4090 gpu_layers=0
for preset in rtx3060:cuda rx7900-xtx:rocm m2-max-30:metal ryzen-7950x:cpu; do
    costs "${preset%:*} runs its backend's kernels, within its peaks" \
        "node(\"decode/lm_head\").kernel == \"${preset#*:}-vector\", .summary.mfu < 1,
         .summary.per_token_ms > 4.6e12/.device.memory_bandwidth" "${local[@]}" -p "${preset%:*}"
done
# Of 7.36 GB, the cache and the buffers take 1.34. The device's params are 6.16 GB in q6_k, and 5.36 GB in q5_k_m.
small=(advise config.json "${local[@]}" -p rtx3060 memory_capacity=8GB param_dtype=q8_0)
holds "the largest mix that fits, and a split, are advised before more cards" satisfies \
    'map(select(.fits).settings)[:3] == [{param_dtype: "q5_k_m"}, {gpu_layers: "auto"}, {"dim.tp": 2}],
     any(.settings.state_dtype == "q8_0"), all(.settings.fusion == null)' "${small[@]}" gpu_layers=all
holds "a split job is offered the next mix, and one that needs no split" satisfies \
    'map(select(.settings.param_dtype).settings) == [{param_dtype: "q5_k_m", gpu_layers: "all"}, {param_dtype: "q6_k"}]' "${small[@]}"
holds "a mix that needs no split anyway is listed once" satisfies \
    'map(select(.settings.param_dtype).settings) == [{param_dtype: "q8_0"}]' "${small[@]}" memory_capacity=12GB param_dtype=f16
prints "the command has the split that auto found" 'gpu-layers 2[0-9] ' \
    report config.json "${local[@]}" -p rtx3060 memory_capacity=5GB --format launch
costs "its speeds are in tokens a second" \
    '.summary | (.prompt_per_s*.first_token_ms | near(8000e3)), (.generated_per_s*.per_token_ms | near(1e3))' "${local[@]}" -p m4-10
refuses "it has no i4" 'such as param_dtype=q4_k_m' stack=llama.cpp param_dtype=i4
refuses "its quantised cache needs flash attention" 'flash attention' stack=llama.cpp state_dtype=q8_0 fused_attention=false
given_as model.gguf < <(llama_gguf)
costs "a GGUF file's stack is llama.cpp" '.settings.stack == "llama.cpp", .summary.host_memory_bytes > 256000*144/256' -p rtx3060
prints "its command names it" 'llama-server --model model.gguf --ctx-size 768 ' \
    report model.gguf -p rtx3060 mode=serve state_dtype=q8_0 --format launch

refuses "a chip's name leads to its variants" 'm4-max-32, m4-max-40' -p m4-max
costs "a Mac's GPU has a part of its memory" '.device.memory_capacity == 12*1024*1024*1024*2/3' -p m4-10 preset.memory_gb=12
costs "a card's rates follow from its cores and its clock" \
    '.device | (.throughput_gflops/29770 - 1 | fabs) < 0.001, (.matrix_gflops.i8/238000 - 1 | fabs) < 0.001' -p rtx3080
holds "presets are searched" satisfies 'map(.name) == ["rx7900-xtx", "rx7900-xt", "rx7900-gre"], .[0].group == "AMD desktop"' \
    list presets 'radeon rx7900'
prints "and listed in groups" '^Apple Mac:' list presets
fails "a search may find none" "holds 'voodoo'" list presets voodoo

prints "probe says what it timed" 'f32 .*FLOP/s' probe -o here.lua
costs "its preset has this machine's memory" \
    ".device | .name == \"here\", .memory_capacity == $(getconf _PHYS_PAGES)*$(getconf PAGESIZE), .cores == $(nproc), .backend == \"cpu\"" \
    -p here.lua
costs "and serves as a host" '.host.name == "here"' -p rtx3060 host=here.lua gpu_layers=1

# Each of four layers caches 1,000 bytes a token, and the last of them is the device's.
given_as cached.yaml <<'END'
dims: {batch: 1, seq: 100, past: 0}
dtype: i8
inputs: {x: [batch, seq, 1000]}
blocks:
  layer:
    inputs: [h]
    state: {keys: [batch, past, 1000]}
    nodes:
      - {op: cache_append, in: [keys, h], axis: 1}
      - {name: all, op: reduce_max, axes: [1]}
      - {op: linear, features: 1000}
      - {op: add, in: [h, linear]}
nodes: [{name: layer, block: layer, repeat: 4}, {name: head, op: linear, features: 10}]
settings: {mode: serve, stack: none, spread: 0, generate: 901, seq: 100, gpu_layers: 2, memory_reserve: 0}
END
serving=("${pair[@]}" step_tokens=100 memory_capacity=100MB)
for load in batch=10 concurrency=10; do
    # Clients start a step apart, so the first ends when the others lack a few of their 1,000 tokens.
    costs "with $load, each side holds the caches of its layers" '.summary | (.state_bytes | . > 39e6 and . <= 40e6),
        (.total_memory_bytes - 1e6 - .state_bytes / 4 | . >= 0 and . < 3e6),
        (.host_memory_bytes - 3e6 - .state_bytes * 3 / 4 | . >= 0 and . < 3e6)' \
        "${serving[@]}" "$load"
    costs "and the device's room is for a quarter of each token" '.summary.cache_tokens | . > 96000 and . < 99000' \
        "${serving[@]}" "$load"
    costs "unless the host is full first" '.summary.cache_tokens | . > 19000 and . < 20000' \
        "${serving[@]}" "$load" host.memory_capacity=63MB
done

finish
