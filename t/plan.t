#!/bin/bash
# `graphcost plan`: what it chooses, what it leaves as the user set it, and what it says when nothing will do.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

plans() {
    holds "$1" satisfies "length > 0 and ($2)" plan "$file" "${job[@]}" "${@:3}"
}

misses() {
    holds "$1" exits_saying 1 "$2" plan "$file" "${job[@]}" "${@:3}"
}

cannot() {
    fails "$1" "$2" plan "$file" "${job[@]}" "${@:3}"
}

# Each plan's settings give its summary in a report.
reproduces() {
    local found plan settings
    found=$(graphcost plan "$file" "${job[@]}" "$@" --format json | jq -c '.[]') && [ -n "$found" ] || return
    while read -r plan; do
        mapfile -t settings < <(jq -r '.settings | to_entries[] | "\(.key)=\(.value)"' <<<"$plan")
        satisfies ".summary == $(jq -c .summary <<<"$plan")" report "$file" "${settings[@]}" || return
    done <<<"$found"
}

given_as config.json <<'JSON'
{"model_type": "llama", "hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 8,
 "num_attention_heads": 8, "num_key_value_heads": 2, "vocab_size": 4096, "torch_dtype": "bfloat16"}
JSON
device=(preset=a100 memory_capacity=1e9 mode=train master_dtype=f32 seq=1024)
job=("${device[@]}" --devices 8 --global-batch 16)
plans "a training plan uses every device, and the whole batch" 'all(.summary |
    .devices == 8 and (.items_per_s * .total_latency_ms | near(16 * 1024 * 1000)))'
plans "plans are ranked" 'map(.summary.items_per_device_s) | length > 2 and . == (sort | reverse)'
plans "each has a mesh of its own" 'map(.settings | [."dim.tp", ."dim.cp", .pp]) | length == (unique | length)'
plans "each leaves the reserve" 'all(.summary.total_memory_bytes <= 0.92e9)'
plans "which is a setting" 'all(.summary.total_memory_bytes <= 0.5e9)' memory_reserve=0.5
holds "a report gives a plan's summary" reproduces
least=$(for mesh in "1 1 8" "1 2 4" "1 4 2" "2 1 4" "2 2 2" "4 1 2" "8 1 1"; do
    read -r tp pp dp <<<"$mesh"
    graphcost sweep "$file" "${device[@]}" "tp=$tp" "pp=$pp" "dp=$dp" "microbatches=16/$dp/batch" --over batch=1,2,4 \
        --over zero=0..3 --over recompute=none,full --over sequence_parallel=0,1 --format json
done | jq -s '[add[].summary | select(. and .total_memory_bytes <= 0.92e9) | .total_latency_ms] | min')
plans "no layout of a grid beats the first" ".[0].summary.total_latency_ms <= ${least:-0}"
plans "what is set stays" 'all(.settings | ."dim.tp" == 2 and .recompute == "layer.[0-3]" and .zero == 3)' \
    tp=2 'recompute=layer.[0-3]' zero=3
plans "one mesh lists its other layouts" 'length > 1 and all(.settings.dp == 8)' dp=8
plans "a bound may be on any total" 'all(.summary.bubble_ms > 0 and .summary.launches <= 3000)' \
    --min bubble=0.001 --max launches=3000
# The model has 130 M params of 2 bytes, so only a layout that splits them all eight ways keeps this.
plans "even one that the fastest layouts are far from" 'length > 0 and all(.summary.param_bytes <= 34e6)' --max param_bytes=34MB memory_capacity=80GB
sent=$(graphcost report "$file" "${device[@]}" pp=8 microbatches=16 --format json | jq .summary.total_communication_bytes)
plans "or one on what is sent" "length > 0 and all(.summary.total_communication_bytes <= ${sent:-0})" --max "comm=$sent"
plans "--top sets how many" 'length == 2' --top 2
plans "--over adds choices, and each is listed" 'map(.settings.preset) | .[0] == "h100" and index("a100")' \
    --over preset=a100,h100
plans "a price decides before a rate does" '.[0].settings.price_per_hour == 1 and
    (map(.summary.price_per_million) | . == sort)' --over price_per_hour=3,1
plans "each preset may have its own" '.[0] | .settings.preset == "a100" and
    (.summary | .price_per_million * .items_per_device_s | near(0.36 / 3600 * 1e6))' \
    --over preset=h100,a100 price_per_hour.a100=0.36 price_per_hour=9
fails "and then none may lack one" 'add price_per_hour.h100=' plan "$file" "${job[@]}" --over preset=h100,a100 price_per_hour.a100=1
fails "a price names a preset" "unknown preset 'a1000'" plan "$file" "${job[@]}" price_per_hour.a1000=1
prints "the table says where the time goes" 'TIME +MFU .*MEMORY +BUBBLE +COMM' plan "$file" "${job[@]}"
prints "and what was not searched" 'since they are set: tp=2 zero=1$' plan "$file" "${job[@]}" tp=2 zero=1
prints "CSV has the settings that were chosen" '^dim.tp,dim.cp,pp,dp,zero,.*total_latency_ms' \
    plan "$file" "${job[@]}" --format csv
misses "a job that does not fit names the memory" "total_memory_bytes = .*over 9.20 MB" memory_capacity=10MB --format json
misses "a floor that none reaches is named" 'mfu = .*short of 99' --min mfu=99% --format json
cannot "a split that the graph refuses is named" 'tp=3 does not divide 8 heads' tp=3 --devices 6 --global-batch 6
cannot "so is a batch that cannot be shared out" 'dp x batch x microbatches = 16' batch=3
cannot "a bad setting is no missed bound" "unknown setting 'zeros'" zeros=1
job=("${device[@]}")
cannot "a plan needs its devices" 'needs --devices N' --global-batch 8
cannot "a batch of tokens is not cut short" 'counts sequences' --devices 8 --global-batch 1e12
cannot "and in training its batch" 'needs --global-batch N' --devices 8
plans "unless that is set in parts" 'all(.settings | ."dim.batch" == 1 and .microbatches == 4)' \
    --devices 8 batch=1 microbatches=4

# The params take 260 MB, and a request's cache 8 layers x 2 x 256 values x 2 bytes x 1,016 tokens = 8.3 MB.
job=(preset=a100 memory_capacity=1e9 memory_reserve=0 mode=serve seq=16 generate=1001)
plans "a server's clients fill its cache" '.[0].summary.cache_share > 0.8' --devices 1 stack=none max_running=256 step_tokens=256 \
    memory_capacity=500MB
plans "a bound on each token's time lowers the clients" 'all(.summary.per_token_ms <= 0.8) and
    .[0].settings.concurrency < 80' --devices 1 --max per_token_ms=0.8 stack=none
job+=(stack=none step_tokens=64 max_running=64)
plans "replicas take the devices that there are" '.[0].summary.devices == 3' --devices 3
plans "but need not take all" 'all(.summary.devices == 2)' --devices 3 tp=2
plans "a model that is too large for one device is split" 'all(.settings | ."dim.tp" * .pp > 1)' \
    --devices 4 memory_capacity=200MB
holds "a report gives a serving plan's summary" reproduces --devices 4
prints "serving has a chart" 'tokens/s for each user' plan "$file" "${job[@]}" --devices 4
misses "a time that none keeps is named" 'per_token_ms = .*over' --devices 2 --max per_token_ms=1us --format json
prints "a plan says why it wins" '^The second ' plan "$file" "${job[@]}" --devices 4
cannot "only a rate needs no devices" 'set request_rate'
job=(preset=a100 memory_capacity=1e9 memory_reserve=0 mode=serve batch=2)
# A prompt of 32,768 has a cache of 268 MB, and read whole, three feed-forward tensors of 268 MB each.
plans "a static batch's long prompts are read in chunks to make room" '.[0].settings.prefill_chunk == 2048' \
    --devices 1 seq=32k generate=2
plans "and a chunk that is set stays" 'all(.settings.prefill_chunk == 100)' --devices 1 seq=1k generate=256 prefill_chunk=100
split=$(graphcost report "$file" "${job[@]}" seq=64k generate=2 tp=2 cp=4 --format json | jq .summary)
plans "a split that misses a bound is no reason to leave out a wider one" \
    ".[0].summary.items_per_device_s >= $(jq .items_per_device_s <<<"$split")" \
    --devices 8 seq=64k generate=2 --max "first_token=$(jq '.first_token_ms * 1.4' <<<"$split")"
cannot "a global batch is for training" 'set mode=train' --devices 2 --global-batch 4
job=(mode=infer)
cannot "a batch needs something to bound it" 'no memory_capacity' --devices 2

given_as config.json <<'JSON'
{"model_type": "mixtral", "hidden_size": 512, "intermediate_size": 2048, "num_hidden_layers": 4, "num_attention_heads": 8,
 "num_key_value_heads": 8, "num_local_experts": 8, "num_experts_per_tok": 2, "vocab_size": 1024, "torch_dtype": "bfloat16"}
JSON
job=(preset=a100 memory_capacity=150MB mode=serve seq=16 generate=9 stack=none step_tokens=64 max_running=64 --devices 4)
plans "experts are spread over replicas" 'all(.settings."dim.ep" == 4) and any(.settings.dp == 4)' ep=4
plans "and the search chooses ep" 'any(.settings."dim.ep" > 1)'

given <<'YAML'
inputs: {x: [64, 1000]}
nodes:
  - {op: linear, features: 1000}
  - {op: linear, features: 1000}
  - {op: linear, features: 1000}
  - {op: linear, features: 1000}
YAML
# Params, gradients and two moments take 64 MB.
job=(mode=train memory_capacity=40MB --devices 4 --global-batch 8)
plans "a graph without dims is sharded or staged" 'all(.settings | .zero > 0 or .pp > 1) and
    all(.settings | .dp * .microbatches == 8)'
# Each microbatch adds into all the experts' gradients, so one large one is far faster than five small ones.
given_as experts.json <<<'{"model_type": "qwen3_moe", "torch_dtype": "bfloat16", "hidden_size": 2048, "head_dim": 128,
    "num_attention_heads": 32, "num_key_value_heads": 4, "num_hidden_layers": 48, "num_experts": 128,
    "num_experts_per_tok": 8, "moe_intermediate_size": 768, "vocab_size": 151936}'
job=(experts.json -p h100 mode=train seq=8192)
by_hand=$(graphcost report "${job[@]}" tp=4 cp=4 ep=4 dp=4 zero=1 batch=5 --top 1 --format json | jq .summary.total_latency_ms)
holds "a mesh that needs its largest batch is not passed over" satisfies ".[0].summary.total_latency_ms <= ${by_hand:-0}" \
    plan "${job[@]}" --devices 64 --global-batch 20

finish
