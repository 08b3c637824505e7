#!/bin/bash
# The likely range of a time.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

# Arithmetic is free, and each node moves 8 MB in 8 ms. The stack `sure` has a perfect record.
cat >lab.lua <<'E'
graphcost.preset {
  name = "lab", launch_us = 0, memory_bandwidth = 1e9, throughput_gflops = 1e18, untimed_range = { 0.5, 1.6 },
  measured = { f32 = { "relu", "exp" } },
  timed = { first = "bytes=1e6..8e6 residuals=0.8..1.3", second = "bytes=1e6..8e6 residuals=1..1.4" },
  kernels = { { name = "first", ops = { "relu" } }, { name = "second", ops = { "exp" } },
    { name = "third", ops = { "tanh" } } },
}
E
stack() {
    echo "graphcost.stack { name = \"$1\", $2 }" >"$1.lua"
}
stack sure 'records = { infer = { 1, 1 } }'
lab=(-p lab.lua stack=sure.lua)
chain() {
    given <<<"{dims: {n: 1000}, inputs: {x: [n, 1000]}, nodes: [$1]}"
}
spans() {
    costs "$1" "(.summary.likely_low | near($2)), (.summary.likely_high | near($3))" "${@:4}"
}

chain '{op: relu}'
spans "one launch has its kernel's residuals" 0.8 1.3 "${lab[@]}"
chain '{op: relu}, {op: relu}, {op: relu}, {op: relu}'
spans "one kernel's errors do not average out" 0.8 1.3 "${lab[@]}"
chain '{op: relu}, {op: exp}'
spans "those of two kernels add as squares" '1 / (1 + 0.25/2)' '1 + 0.5/2' "${lab[@]}"
chain '{op: relu}, {op: exp, cost: {latency_ms: 24}}'
spans "a stated time has no doubt" '1 / (1 + 0.25/4)' '1 + 0.3/4' "${lab[@]}"

chain '{op: relu}'
spans "each doubling beyond the timed sizes adds a tenth" '1 / (1 + hypot(0.25; 2/19))' '1 + hypot(0.3; 0.2)' "${lab[@]}" n=4000
spans "up to four" '1 / (1 + hypot(0.25; 4/19))' 1.5 "${lab[@]}" n=1000000
prints "explain says what was timed" 'its fit; it was timed at bytes' explain graph.yaml relu "${lab[@]}" n=4000
spans "a device of twice the bandwidth is another" '1 / (1 + hypot(0.25; 1))' '1 + hypot(0.3; 0.6)' "${lab[@]}" memory_bandwidth=x2
twin() {
    cat lab.lua - >twin.lua <<<"graphcost.preset { name = 'twin', base = 'lab', $1 }"
}
twin=(-p twin.lua stack=sure.lua)
twin 'memory_bandwidth = 5e8'
spans "an untimed device has its base's residuals, and its own range" '1 / (1 + hypot(0.25; 1))' '1 + hypot(0.3; 0.6)' "${twin[@]}"
prints "and explain names that" '\+60%: kernels that were not timed on twin' explain graph.yaml "${twin[@]}"
twin 'memory_bandwidth = 2^0.5 * 1e9'
spans "half of it at half a doubling from the timed one" '1 / (1 + hypot(0.25; 0.5))' '1 + hypot(0.3; 0.3)' "${twin[@]}"
twin 'memory_capacity = 1e9'
spans "and none at the same rates" 0.8 1.3 "${twin[@]}"
twin 'backend = "metal"'
spans "unless it is programmed otherwise" '1 / (1 + hypot(0.25; 1))' '1 + hypot(0.3; 0.6)' "${twin[@]}"
twin 'cost = function(node, cost) return { latency_ms = 50 * cost.latency_ms } end'
spans "a cost function's time was never timed" '1 / (1 + hypot(0.25; 1))' '1 + hypot(0.3; 0.6)' "${twin[@]}"

# These rows are of exp alone, at the preset's own bandwidth and then at half of it.
printf 'op,dtype,rows,cols,latency_us\n' | tee same.csv >slow.csv
for rows in {200..1000..50}; do
    echo "exp,f32,$rows,1000,$((8 * rows))" >>same.csv
    echo "exp,f32,$rows,1000,$((16 * rows))" >>slow.csv
done
graphcost fit -p lab.lua --keep-rates -o same.lua same.csv >/dev/null
spans "a fit keeps the timings of a kernel that it has no rows for" 0.8 1.3 -p same.lua stack=sure.lua
costs "which are still measured" '.nodes[0].basis == "measured"' -p same.lua
graphcost fit -p lab.lua memory_bandwidth=x0.5 --keep-rates -o slow.lua slow.csv >/dev/null
spans "but as another device's if its rates are another's" '1 / (1 + hypot(0.25; 1))' '1 + hypot(0.3; 0.6)' -p slow.lua stack=sure.lua
costs "and those are not" '.nodes[0].basis == "related"' -p slow.lua
chain '{op: tanh}'
spans "a kernel that was never timed has assumed residuals" '1 / (1 + hypot(0.25; 1))' '1 + hypot(0.25; 0.6)' "${lab[@]}"
chain '{op: sigmoid}'
spans "nothing beats the peak rates" 1 2 "${lab[@]}"

chain '{op: relu}'
stack poor 'records = { infer = { 0.5, 1.4 }, train = { 1, 9 } }'
spans "a kind of job's record is one more source" '1 / (1 + hypot(0.25; 1))' 1.5 -p lab.lua stack=poor.lua
prints "which explain names" '-50% to \+40%: the error seen in real runs of whole networks under poor' explain graph.yaml -p lab.lua stack=poor.lua
stack plain 'description = "no records"'
costs "a stack without records has the usual ones" \
    ".summary.likely_high == $(graphcost report graph.yaml -p lab.lua --format json | jq .summary.likely_high)" -p lab.lua stack=plain.lua
stack own 'records = { infer = { 0.9, 1.1 } }, kernels = { { name = "its" } }'
spans "a stack's record holds the error of its own kernels" 0.9 1.1 -p lab.lua stack=own.lua
stack typo 'records = { trian = { 1, 1 } }'
refuses "a kind of job is checked" "did you mean 'train'" stack=typo.lua
stack upended 'records = { train = { 1.2, 0.9 } }'
refuses "and so is its record" 'records.train is two multiples .* such as' stack=upended.lua
sed 's/0.8..1.3/1.1..1.3/' lab.lua >biased.lua
refuses "and a kernel's residuals" 'residuals around 1' -p biased.lua
# The host takes 8 ms to send the launch.
spans "waits are a source" '1 / (1 + hypot(0.25; 0.25)/2)' '1 + hypot(0.3; 0.25)/2' "${lab[@]}" runtime=eager host_us=8000

costs "a generic preset has no range" '.summary | has("likely_low"), .likely_low == null, .likely_high == null'
omits "and its report says nothing of one" likely report graph.yaml
prints "but explain says why" 'unknown, since neither this preset' explain graph.yaml
echo 'graphcost.preset { name = "guess", base = "gpu_optimized" }' >guess.lua
costs "nor has an unfitted preset that builds on one" '.summary.likely_high == null' -p guess.lua
prints "which its report says" 'has no likely range' report graph.yaml -p guess.lua

prints "a report shows the range" 'likely 6.40 to 10.4 ms' report graph.yaml "${lab[@]}"
prints "so does the page" '<small>likely 6.40 to 10.4 ms' report graph.yaml "${lab[@]}" --format html
prints "and a sweep's table" '1000 +8.00 ms +6.40 to 10.4 ms' sweep graph.yaml "${lab[@]}" --over n=250,500,1000
prints "or a sentence, where that has no room" '^Each time is likely within -20% to \+30%' \
    sweep graph.yaml "${lab[@]}" --over n=250,500,1000 --over memory_capacity=1GB --over link_latency_us=1 --over network_latency_us=1
prints "a diff has both" "^B's time is likely 3.20 to 5.20 ms" diff graph.yaml "${lab[@]}" --vs n=500
prints "a sweep's chart has a band" '░|::' sweep graph.yaml "${lab[@]}" --over n=250,500,1000 --figure time
omits "but none around a count" '░|::' sweep graph.yaml "${lab[@]}" --over n=250,500,1000 --figure flops
chain '{name: wide, op: relu}, {op: exp}'
prints "explain names what to time" 'to narrow it, time wide \(relu\)' explain graph.yaml "${lab[@]}"
explore 80x24 "graphcost graph.yaml ${lab[*]}"
shows "the header shows the range" 'time 16.0 ms \(likely 14.2 to 20.0 ms\)'
press 6
shows "and so does the Sweep view's table" '1000 +16.0 ms +14.2 to 20.0 ms'

# A step takes `slow` times 10 ms and 1 ms for each token, so a request has 2.08 s of work of its own.
given <<'E'
dims: {batch: 1, seq: 100, past: 0, slow: 20}
inputs: {x: [batch, seq, 8]}
state: {keys: [batch, past, 8]}
nodes:
  - {name: cache, op: cache_append, in: [keys, x], axis: 1, cost: {latency_ms: 0}}
  - {name: layers, op: custom, in: x, cost: {latency_ms: (10 + batch*seq) * slow}}
settings: {mode: serve, spread: 0, generate: 5}
E
stack steps 'records = { server = { 0.8, 1.25 } }'
server=(-p lab.lua stack=steps.lua)
per_token() {
    graphcost report "$file" "${server[@]}" "$@" --format json | jq -e .summary.per_token_ms
}
spans "clients that wait for their answers do not widen a server's range" 0.8 1.25 "${server[@]}" concurrency=4
spans "a pool for prompts that is taken away leaves a server's own record" 0.8 1.25 "${server[@]}" concurrency=4 prefill.replicas=0
printf 'arrival_s,prompt,answer\n' >replay.csv
printf '%s,100,5\n' {0..18..2} {22..38..4} {40..58..2} >>replay.csv
for load in request_rate=0.3 requests=replay.csv; do
    spans "under $load, its ends are the server with faster and with slower steps" \
        "$(per_token "$load" slow=16) / $(per_token "$load")" "$(per_token "$load" slow=25) / $(per_token "$load")" "${server[@]}" "$load"
done
prints "one that needs 83% of its time has little to spare" 'little to spare' report "$file" "${server[@]}" request_rate=0.4
omits "and one that needs 62% has enough" 'to spare' report "$file" "${server[@]}" request_rate=0.3
holds "a plan lists the range that a report has" satisfies \
    ".[0].summary.likely_high == $(graphcost report "$file" "${server[@]}" request_rate=0.3 --format json | jq .summary.likely_high)" \
    plan "$file" "${server[@]}" request_rate=0.3 --devices 1 step_tokens=8192
prints "and advise that of the time per token" 'per token of .* \(likely' advise "$file" "${server[@]}" request_rate=0.3

# These times lie evenly from a tenth under those of 20 GB/s to a tenth over.
awk 'BEGIN {
    print "op,dtype,rows,cols,latency_us"
    for (i = 0; i <= 200; i++) print "add,f32," 1000 + i ",1000," 12 * (1000 + i) / 20 * 1.1 ^ (i * 73 % 201 / 100 - 1)
}' >scattered.csv
graphcost fit -o scattered.lua scattered.csv >/dev/null
given <<<'{inputs: {x: [1100, 1000], y: [1100, 1000]}, nodes: [{op: add, in: [x, y]}]}'
costs "a fit's range holds the scatter of its rows, and little more" \
    '.summary | .likely_low < 1 / 1.09, .likely_high > 1.09, .likely_high / .likely_low < 1.3' -p scattered.lua stack=sure.lua

width() {
    graphcost report "$file" "$@" --format json | jq -e '.summary | .likely_high / .likely_low'
}
wider() {
    costs "$1" ".summary.likely_high / .summary.likely_low > $2" "${@:3}"
}
awk 'BEGIN { print "op,dtype,rows,cols,latency_us"; for (i = 1; i < 50; i++) print "add,f32," 100 * i ",1000," 5 + 2 * i }' >own.csv
graphcost fit -p rtx4090 -o mine.lua own.csv >/dev/null
wider "a fit to one's own timings narrows a data sheet's range" "$(width -p mine.lua) * 1.2" -p rtx4090
prints "explain names a preset of one's own by its file" 'fit -p mine.lua`' explain "$file" -p mine.lua
given <<<'{dtype: bf16, inputs: {x: [32, 128, 56, 56]}, nodes: [{op: conv, features: 128, kernel_shape: 3, pads: 1}]}'
wider "a convolution of three dimensions was never timed" "$(width -p h100)" -p h100 --shape x=4x128x8x56x56
wider "nor one in f8" "$(width -p h100)" -p h100 --dtype f8
prints "a table calls that extrapolated, as the header does" '^conv +extrapolated' report "$file" -p h100 --dtype f8 --columns name,basis
prints "and CSV keeps its word" '^conv,related' report "$file" -p h100 --dtype f8 --columns name,basis --format csv
costs "f16 is timed as bf16 is" ".summary.likely_high / .summary.likely_low | near($(width -p h100))" -p h100 --dtype f16

# Four launches of 10 us each, which move nothing to speak of. Twice the batch or any fusion saves most of them.
given <<<'{dims: {batch: 1}, inputs: {x: [batch, 8]}, nodes: [{op: relu}, {op: relu}, {op: relu}, {op: relu}]}'
stack vague 'records = { infer = { 0.01, 100 }, cluster = { 0.01, 100 } }'
prints "advise says when its best edits are too close to call" 'The first [0-9] are too close' advise graph.yaml -p h100 stack=vague.lua
prints "and gives the run's own range" 'takes .* \(likely [0-9.]+ .*to ' advise graph.yaml -p h100
omits "and not on a generic machine" 'too close' advise graph.yaml
given_as config.json <<<'{"model_type": "llama", "hidden_size": 512, "intermediate_size": 1024, "num_hidden_layers": 4,
    "num_attention_heads": 8, "vocab_size": 1024}'
job=(plan config.json -p h100 mode=train seq=1024 --devices 4 --global-batch 16)
holds "so does plan" bash -c 'graphcost "$@" | tr -s "\n " " " | grep "The first [0-9]* are too close to call"' - "${job[@]}" stack=vague.lua
prints "and it gives the winner's range" "^The first's time is likely [0-9]" "${job[@]}"
omits "but not of a clear winner" 'close' "${job[@]}" --over preset=h100,t4 dp=4 --top 2

finish
