#!/bin/bash
# Servers under load, on a graph whose step takes 10 ms and 1 ms for each token, and whose cache has 1 kB a token.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

toy() {
    cat <<YAML
dims: {batch: 1, seq: 100, past: 0}
dtype: i8
inputs: {x: [batch, seq, 1000]}
state: {keys: [batch, past, 1000]}
nodes:
  - {name: cache, op: cache_append, in: [keys, x], axis: 1, cost: {latency_ms: "$1"}}
  - {name: layers, op: custom, in: x, cost: {latency_ms: "$2", flops: 7*batch*seq}}
settings: {mode: serve, stack: none, spread: 0, generate: 5}
YAML
}

# serves LABEL CLAIM [FLAGS...]: the claim is of the summary, and within(X; SHARE) is near enough.
serves() {
    costs "$1" "def within(\$want; \$share): (. / \$want - 1 | fabs) <= \$share; .summary | $2" "${@:3}"
}

# replays LABEL CLAIM ROWS [FLAGS...]
replays() {
    printf 'arrival_s,prompt,answer\n%s\n' "${3// /$'\n'}" >requests.csv
    serves "$1" "$2" requests=requests.csv "${@:4}"
}

toy 0 "10 + batch*seq" | given
serves "one client waits for a prompt, and then for each token" '(.first_token_ms | near(110)) and
    (.per_token_ms | near(11)) and (.request_ms | near(110 + 4 * 11)) and (.items_per_s | near(5000 / 154))' concurrency=1
serves "the totals are one request's" '(.total_latency_ms | near(154)) and (.total_flops | near(7 * 104))' concurrency=1
serves "clients that start together share their steps" '(.first_token_ms | near(410)) and (.per_token_ms | near(14)) and
    (.total_latency_ms | near((410 + 4 * 14) / 4))' concurrency=4
# Every step is full of prompts, so the decodes' tokens have none of their own.
costs "a node may run in no step" 'node("decode/layers").runs == 0' request_rate=1000 generate=2 step_tokens=1000
prints "and is listed all the same" '^decode/layers +custom .* 0 ' report "$file" request_rate=1000 generate=2 step_tokens=1000
serves "replicas share the clients" '(.first_token_ms | near(210)) and .devices == 2 and
    (.requests_per_s | near(4000 / (210 + 4 * 12)))' concurrency=4 replicas=2
serves "unevenly, if they must" '.first_token_ms > 110 and .first_token_ms < 210' concurrency=3 replicas=2
serves "ranks of dp are replicas too" '(.first_token_ms | near(210)) and .devices == 2' concurrency=4 dp=2
serves "a request's delay is outside the steps" '(.first_token_ms | near(140)) and (.total_latency_ms | near(154)) and
    (.busy_share | near(154 / 184))' concurrency=1 request_delay_ms=30
serves "lengths are spread evenly about their means" '(.first_token_ms | near(110)) and .first_token_p90_ms > 140 and
    .first_token_p99_ms < 160' concurrency=1 spread=0.5
serves "a price is for generated tokens" '.price_per_million | near(2 * 3 / 3600 / (10000 / 154) * 1e6)' \
    concurrency=2 replicas=2 price_per_hour=3
costs "nodes add up to the totals" '([.nodes[].latency_ms] | add) as $ms | ([.nodes[].resident_bytes] | max) as $peak |
    .summary | (.total_latency_ms | near($ms)) and .total_memory_bytes == $peak' concurrency=9 spread=0.3 step_tokens=256

# The second arrives at 200 ms, during the step from 198 to 209.
replays "a prompt misses the step in flight, and shares the next" '(.first_token_ms | near((110 + 9 + 111) / 2)) and
    (.per_token_ms | near((49 * 11 + 100) / 49))' "0,100,50 0.2,100,1"
replays "or stalls the decodes" '(.first_token_ms | near((110 + 9 + 110) / 2)) and (.per_token_ms | near((49 * 11 + 110) / 49))' \
    "0,100,50 0.2,100,1" mixed_steps=false
replays "a long prompt is cut into steps" '.first_token_ms | near(3 * 10 + 250)' "0,250,1" step_tokens=100
replays "the next fills up its last" '.first_token_ms | near((160 + 220) / 2)' "0,100,1 0,100,1" step_tokens=150
replays "unless prompts stay whole" '.first_token_ms | near((110 + 220) / 2)' "0,100,1 0,100,1" step_tokens=150 \
    chunked_prompts=false
replays "prefill_chunk bounds each prompt" '.first_token_ms | near(2 * 110)' "0,100,1 0,100,1" prefill_chunk=50
replays "requests past max_running wait" '.first_token_ms | near((110 + 154 + 110) / 2)' "0,100,5 0,100,5" max_running=1
replays "percentiles lie between the nearest two" '(.first_token_p50_ms | near(40)) and (.first_token_p90_ms | near(56))' \
    "0,10,1 1,20,1 2,30,1 3,40,1 4,50,1"
replays "rows may be in any order, from any origin" '.requests_per_s | near(2000 / 1110)' "1700000001,100,1 1700000000,100,1"
replays "a billion decodes are taken at once" '.request_ms | near(110 + 11 * 999999999)' "0,100,1000000000"

# One request at a time, each of 110 ms, is an M/D/1 queue: at a use of u, the wait is 110 u / (2 (1 - u)).
queue=(max_running=1 generate=1)
serves "a queue at half its capacity" '(.first_token_ms | within(110 + 55; 0.05)) and (.busy_share | within(0.5; 0.001))' \
    "${queue[@]}" request_rate=4.5454545
serves "and at 80%" '.first_token_ms | within(110 + 220; 0.15)' "${queue[@]}" request_rate=7.2727272
for rate in 9.5 1e9; do
    costs "a rate of $rate is too much for it" 'warns("cannot keep up") and (.summary | .first_token_ms == null and
        has("request_p99_ms") and .request_p99_ms == null and (.requests_per_s * 110 / 1000 - 1 | fabs) < 0.001)' "${queue[@]}" request_rate=$rate
done
serves "a very slow rate meets no queue" '.first_token_ms | within(110; 1e-4)' request_rate=1e-12
holds "an overloaded server breaks its bound" exits_saying 1 'first_token' check "$file" "${queue[@]}" request_rate=20 --max first_token=1e9

# Beside the cache, a step of 200 tokens holds its input and its output, of 200 kB each.
tight=(step_tokens=200 max_running=8 memory_reserve=0 memory_capacity=650000)
serves "the cache has what the largest step leaves" '.cache_tokens == 250' concurrency=1 "${tight[@]}"
serves "less the engine's own" '.cache_tokens == (250 - 50) * 0.75' concurrency=1 "${tight[@]}" engine_bytes=50kB cache_fraction=0.75
serves "so has a static batch's" '.cache_tokens == 450' "${tight[@]:2}" generate=1
replays "requests wait for room in it" '(.first_token_ms | near((210 + 210 + 258 + 110) / 3)) and .state_bytes == 208000' \
    "0,100,5 0,100,5 0,100,5" "${tight[@]}"
# Both reach 125 tokens. The second is then evicted, and reads its 126 again once the first has made its 100.
replays "one that outgrows it is computed again" '.state_bytes <= 250000 and
    (.request_ms | near(210 + 25 * 12 + 74 * 11 + (136 + 73 * 11) / 2))' "0,100,100 0,100,100" "${tight[@]}" answer_reserve=0
costs "a model that leaves no room says what it would need" 'warns("over the capacity") and .summary.cache_tokens == 0' \
    concurrency=2 "${tight[@]}" memory_capacity=300000
serves "a prefix is stored once" '.state_bytes == (5000 + 3 * 104) * 1000' concurrency=3 past=5000

serves "a pool for prompts sends their caches on" '.devices == 2 and (.first_token_ms | near(110 + 101)) and
    (.per_token_ms | near(11))' concurrency=1 prefill.replicas=1 network_bandwidth=1e6 network_latency_us=0
replays "and they stall no decodes" '.per_token_ms | near(11)' "0,100,50 0.2,100,1" prefill.replicas=1
serves "its devices have their own price" '.price_per_million * .items_per_s * 3600 / 1e6 | near(2 * 5 + 1)' concurrency=1 \
    prefill.replicas=2 prefill.preset=gpu_optimized price_per_hour.default=1 price_per_hour.gpu_optimized=5
small_pool=(concurrency=1 prefill.replicas=1 memory_capacity=1MB prefill.memory_capacity=150kB memory_reserve=0)
# A step has 100 tokens in and 100 out. One pool caches a prompt and its first token, and the other all 104.
costs "a smaller device of its own is judged apart" '.fits == false, .summary.total_memory_bytes == (200 + 104) * 1000,
    .summary.prefill_memory_bytes == (200 + 101) * 1000, warns("prefill pool")' "${small_pool[@]}" step_tokens=100
holds "and fails a check" exits_saying 1 'prefill_memory_bytes.*over by' check "$file" "${small_pool[@]}" step_tokens=100
refuses "its mistakes are named as its own" "pool for prompts.*unknown setting 'replica'" concurrency=1 prefill.replica=1

toy 0 2 >draft.yaml
serves "a step checks all the drafted tokens" '(.first_token_ms | near(110 + 2)) and
    (.per_token_ms | near((10 + 4 + 3 * 2) / 2))' concurrency=1 draft=draft.yaml draft_tokens=3 accepted=2
costs "the draft is one node" 'node("decode/draft").latency_ms | near(2 * 3 * 2)' concurrency=1 draft=draft.yaml \
    draft_tokens=3 accepted=2
refuses "what is accepted is never guessed" 'set accepted' concurrency=1 draft=draft.yaml draft_tokens=3
refuses "nor more than was drafted" 'accepted=5' concurrency=1 draft=draft.yaml draft_tokens=3 accepted=5
refuses "a draft needs a model" 'draft=FILE' concurrency=1 draft_tokens=3 accepted=2
refuses "a server has one load" 'concurrency=0' concurrency=1 request_rate=1
refuses "a play that would not end" '300 million steps' concurrency=1000 seq=1e9 step_tokens=16
costs "a static batch has no use for a server's settings" 'warns("only a server under load uses step_tokens")' step_tokens=64

mkdir saved
printf 'graph: ../graph.yaml\nsettings: {requests: ../requests.csv, draft: ../draft.yaml, draft_tokens: 1, accepted: 2}\n' >saved/s.yaml
printf '\xef\xbb\xbfMy log\r\n"Arrival (s)";Prompt;Answer;note\r\n0,5;1.000;1;a\r\n\r\n' >requests.csv
holds "a scenario's files are beside it, and read as spreadsheets save them" \
    satisfies '.summary.first_token_ms | near(1010 + 2)' report saved/s.yaml
while IFS='|' read -r label rows said; do
    printf '%b' "$rows" >requests.csv
    refuses "$label" "$said" requests=requests.csv
done <<'ROWS'
a prompt of no tokens|arrival_s,prompt,answer\n0,5,5\n1,0,5\n|requests.csv:3:2: prompt counts tokens
a word for an answer|arrival_s,prompt,answer\n0,5,yes\n|requests.csv:2:3: answer counts tokens
a short row|arrival_s,prompt,answer\n0,5\n|requests.csv:2:3:
no time|arrival_s,prompt,answer\n,5,5\n|requests.csv:2:1: arrival_s must be a number
a missing column|arrival_s,prompt\n0,5\n|no column `answer`
another table|a,b\n1,2\n|arrival_s, prompt and answer
ROWS

prints "a sweep marks where overload begins" 'overload' sweep "$file" "${queue[@]}" --over request_rate=2,6,12 --figure request_ms
holds "a plan finds the fewest replicas that keep up" satisfies '.[0].summary.devices == 5' plan "$file" "${queue[@]}" request_rate=40
holds "and more for a bound: the wait is 55 ms at half the capacity" satisfies '.[0].summary.devices == 9' \
    plan "$file" "${queue[@]}" request_rate=38 --max first_token=165
# A pool of prompts reads one in 110 ms, so 40 a second need five replicas; one more answers them.
holds "a pool that is asked for is sized too" satisfies \
    '.[0].settings["prefill.replicas"] == 5 and .[0].summary.devices == 6 and all(.settings["prefill.replicas"] > 0)' \
    plan "$file" request_rate=40 step_tokens=100 prefill.preset=default prefill.network_bandwidth=1T
holds "and more answers are not added for prompts that cannot keep up" exits_saying 1 'requests_per_s' \
    plan "$file" request_rate=40 step_tokens=100 prefill.replicas=2
fails "one that has no room is refused" 'make no layout on 1 devices' plan "$file" request_rate=2 prefill.preset=default --devices 1
holds "the nearest to a bound has the pool" exits_saying 1 'The nearest, prefill.replicas=1,' \
    plan "$file" request_rate=2 prefill.preset=default --devices 2 --max first_token=50
holds "replicas that would be idle are not tried" exits_saying 1 'The nearest, replicas=[0-9]{1,2},' \
    plan "$file" request_rate=2 prefill.replicas=0 --max first_token_p99=50
holds "time means each choice's own" satisfies 'length == 2' \
    plan "$file" --devices 1 memory_capacity=1GB --over mode=serve,infer --max time=500 --top 2
holds "without a rate it chooses the clients" satisfies '.[0] | .settings.concurrency == 2 * 6' \
    plan "$file" --devices 2 --max per_token=16 prefill.replicas=0
holds "an overloaded server fails a check" exits_saying 1 'cannot keep up with its load' \
    check "$file" "${queue[@]}" request_rate=12 --max flops=1T
prints "and bounds the largest rate, at 110 ms a request" '^request_rate=[89]$' \
    check "$file" "${queue[@]}" request_rate=1 --max flops=1T --largest request_rate
# Each of c clients waits 50 + 104 c ms, and takes a c-th of that of the device's time.
holds "a bound on latency is on what a client waits" exits_saying 1 'request_ms +466 ms' \
    check "$file" concurrency=4 --max latency=200
prints "and the device's time goes by its full key" 'total_latency_ms +11[67] ms.* ok' \
    check "$file" concurrency=4 --max total_latency_ms=200
prints "the wait bounds the most clients" '^concurrency=4$' check "$file" --largest concurrency --max time=500
holds "and a plan's" satisfies '.[0].settings.concurrency == 4' plan "$file" --devices 1 --max time=500
holds "and trades against the rate" satisfies 'length == 3' sweep "$file" --over concurrency=1,2,4 --pareto time,rate
prints "a server's time is called the device's" '^device time +11[67] ms +154 ms' diff "$file" concurrency=4 --vs concurrency=1
holds "a plan without clients is of a static batch" satisfies '.[0] | .settings["dim.batch"] == 4 and .summary.request_ms == null' \
    plan "$file" --devices 1 concurrency=0 memory_capacity=1GB --max time=500
busy=("$SOURCE/examples/llama.yaml" -p h100 mode=serve request_rate=8)
holds "under a rate, a tenth more bandwidth shortens a request by over a twentieth" satisfies \
    '.[0] | .lever == "memory_bandwidth" and .change < -0.05 * .summary.request_ms' sweep "${busy[@]}" --levers
holds "and a diff starts with what clients wait" grep -q '^first token' \
    <(graphcost diff "${busy[@]}" --vs fusion=none | sed -n '/^TOTAL/{n;p}')
holds "advice for overload is more replicas" satisfies '.[0] | .summary.request_ms != null and .settings.replicas >= 3' \
    advise "$file" generate=1 request_rate=25 --top 1
graphcost report "$file" concurrency=3 step_tokens=150 --format trace >trace.json
holds "the timeline has requests that wait, and steps that mix" jq -en '[input.traceEvents[].name] |
    index("150 prompt tokens") and index("149 prompt tokens + 1 decode") and index("1 waiting")' trace.json

# Each request's own work takes 1 ms for each of its cached tokens.
toy "batch*past" 10 | given
serves "decodes read their caches as they grow" '.per_token_ms | near(10 + 2 * (100 + 198) / 2)' concurrency=2 generate=100
replays "also beside a prompt" '.first_token_ms | near((10 + (120 - 20) + 10 + 101) / 2)' "0,100,9 0.02,100,1"

given <<'YAML'
dims: {batch: 1, seq: 100, past: 0}
inputs: {x: [batch, seq, 1]}
blocks:
  layer: {inputs: [x], nodes: [{op: linear, features: 1, cost: {latency_ms: 10 + batch*seq}}]}
nodes: [{name: layer, block: layer, repeat: 2}]
settings: {mode: serve, stack: none, spread: 0, generate: 5, pp: 2, link_latency_us: 0, launch_us: 0, link_bandwidth: 1e30}
YAML
serves "a pipeline has a batch in flight for each stage" '.per_token_ms | within(2 * (10 + 4); 1e-6)' concurrency=8
serves "and is half idle with one client" '.bubble_ms / .total_latency_ms | within(0.5; 1e-6)' concurrency=1
replays "a prompt's chunks follow each other through it" '.first_token_ms | within(3 * 60; 1e-6)' "0,100,1" step_tokens=50

given_as config.json <<'JSON'
{"model_type": "deepseek_v3", "dtype": "bfloat16", "hidden_size": 256, "intermediate_size": 256, "moe_intermediate_size": 64,
 "num_hidden_layers": 8, "first_k_dense_replace": 1, "num_attention_heads": 8, "vocab_size": 1024, "q_lora_rank": 64,
 "kv_lora_rank": 96, "qk_rope_head_dim": 32, "qk_nope_head_dim": 32, "v_head_dim": 32, "n_routed_experts": 16,
 "num_experts_per_tok": 2, "n_shared_experts": 1, "num_nextn_predict_layers": 1}
JSON
serves "dcp divides a cache that tp would copy" '.state_bytes == 8 * 128 * 2 * (4000 / 4 + 1) and .devices == 4' tp=4 dcp=4 seq=1 past=4000
costs "and attention's work stays the same" 'node("layer.0/attention/decode/attend").macs == 8 * 1001 * (128 + 96)' tp=4 dcp=4 seq=1 past=4000
refuses "dcp is within tp" 'does not divide tp' tp=2 dcp=4
serves "the model's own layer drafts, with a cache of its own" '.state_bytes == (8 * 102 + 101) * 128 * 2' mode=serve concurrency=1 spread=0 \
    seq=100 generate=3 draft_tokens=1 accepted=2
held=$(graphcost report "$file" -p h100 mode=serve concurrency=64 seq=4k dp=4 ep=4 --format json | jq .summary.per_token_ms)
serves "prompts that wait for each other stall the ranks less" ".per_token_ms < $held" -p h100 mode=serve concurrency=64 \
    seq=4k dp=4 ep=4 prompt_wait_steps=50
for layout in "tp=2" "dp=4 ep=4" "pp=3" "tp=2 prefill.tp=1 prefill.preset=a100" "draft_tokens=2 accepted=2.4 pp=2"; do
    read -ra flags <<<"-p h100 mode=serve seq=300 generate=40 concurrency=24 step_tokens=512 $layout"
    holds "under $layout, a sweep has the report's totals" satisfies ".[1].summary == $(graphcost report "$file" "${flags[@]}" --format json | jq -c .summary)" \
        sweep "$file" "${flags[@]}" --over concurrency=7,24
    costs "and the nodes add up to them" '. as $report | all("latency_ms", "flops", "traffic_bytes"; . as $key |
        [$report.nodes[][$key]] | add | near($report | total($key)))' "${flags[@]}"
done
prints "vLLM is a server's stack" '--max-model-len 220 --max-num-seqs 64' report "$file" mode=serve concurrency=4 seq=100 generate=100 \
    max_running=64 spread=0.1 --format launch
prints "each pool has its command" '^# Run 3 of these for prompts' report "$file" mode=serve concurrency=4 prefill.replicas=3 \
    stack=sglang --format launch
omits "a pool that is taken away has none" 'for prompts|disaggregation' report "$file" mode=serve concurrency=4 prefill.replicas=0 \
    stack=sglang --format launch
prints "and a draft its flags" '"method": "mtp", "num_speculative_tokens": 2' report "$file" mode=serve concurrency=4 draft_tokens=2 \
    accepted=2 --format launch

holds "each point of --over has every layout tried, so the cheaper price wins with one device" satisfies \
    '.[0] | .settings.price_per_hour == 1 and .summary.devices == 1' plan "$file" -p h100 mode=serve request_rate=1 --over price_per_hour=3,1

for load in concurrency request_rate; do
    start 80x24 "graphcost '$file' -p h100 mode=serve $load=8"
    eventually screen_has "q quit" >/dev/null
    press 6
    shows "the Sweep view starts on the $load" "$load=1\.\.[0-9]+:x2"
done

sed -i 's/bfloat16/float32/' "$file"
for engine in vllm sglang trtllm; do
    serves "$engine loads an f32 model in 16 bits" '.param_bytes < 2.1 * .param_count' -p h100 stack=$engine
done
converts "converted or not" -p h100 stack=vllm
serves "unless dtype is set" '.param_bytes == 4 * .param_count' -p h100 stack=vllm dtype=f32
prints "a mean request's FLOPs are explained in whole numbers" 'steps: [0-9,]+ FLOPs' \
    explain "$SOURCE/examples/llama.yaml" decode/layer.0/mlp/up -p h100 mode=serve concurrency=7

finish
