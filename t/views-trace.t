#!/usr/bin/env bash
# The timeline, as --format trace writes it. Times are in microseconds.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

# shellcheck disable=SC2016
trace_helpers='def near($want): (. - $want | fabs) <= 0.01 + 1e-6 * ($want | fabs);
def spans: [.traceEvents[] | select(.ph == "X")];
def lanes: [.traceEvents[] | select(.name == "thread_name") | .args.name];
def lane($name): ([.traceEvents[] | select(.name == "thread_name" and .args.name == $name)][0].tid
    // error("there is no lane \($name)")) as $tid | spans | map(select(.tid == $tid));
def busy: map(.dur) | add // 0;
def of($kind): map(if .cat == $kind then .dur else 1000 * (.args["\($kind) ms"] // 0) end) | add;
def total($key): 1000 * .graphcost.summary[$key];
def whole: total("total_latency_ms") as $total | spans
    | (map(.ts) | min) == 0 and (map(.ts + .dur) | max | near($total))
    and (group_by(.tid) | all(. as $lane | range(1; length) | $lane[.].ts > $lane[. - 1].ts + $lane[. - 1].dur - 1e-4));'

trace_satisfies() {
    graphcost report "$file" "${@:2}" --format trace >trace.json && jq -e "$trace_helpers whole and ($1)" trace.json
}

# timeline LABEL CLAIM [FLAGS...]: the claim holds, the trace is as long as the run, and no lane overlaps itself.
timeline() {
    holds "$1" trace_satisfies "${@:2}"
}

# Each layer takes 1 ms: 990 us of arithmetic, and a launch.
given <<'END'
dims: {layers: 4}
inputs: {x: [99, 500]}
blocks:
  layer: {inputs: [h], nodes: [{name: up, op: linear, features: 500}, {name: down, op: linear, features: 500}]}
nodes: [{name: layer, block: layer, repeat: layers}]
settings: {launch_us: 5}
END
timeline "launches follow one another" \
    'lane("device") | length == 8 and (.[3] | .name == "layer.1/down" and (.ts | near(1500)) and (.dur | near(500)))'
timeline "with their figures" 'lane("device")[0] | .cat == "compute-bound" and .args.flops == 2 * 99 * 500 * 500'
timeline "a small graph has only the lanes that it uses" 'lanes == ["block", "device"]'
timeline "blocks span their launches" 'lane("block")[2] | .name == "layer.2" and (.dur | near(1000))'
timeline "a slow host starves the device" \
    '(lane("host") | busy | near(8 * 800)) and (lane("idle") | of("waits for the host") | near(800 + 7 * 300))' \
    runtime=eager host_us=800
timeline "a fast one holds up only the first launch" 'lane("idle") | length == 1 and (busy | near(20))' \
    runtime=eager host_us=20

step=(mode=train optimizer=sgd)
timeline "microbatches take turns before one update" \
    'lane("phase") | map(.name) == ["forward 1", "backward 1", "forward 2", "backward 2", "update"]' \
    "${step[@]}" microbatches=2
timeline "very many are summed up, and lose no time" \
    '(lane("device") | length < 60000 and any(.cat == "summed")) and (lane("phase")[-2].name == "backward 1000000")' \
    "${step[@]}" microbatches=1000000

# exposes LABEL CLAIM FLAGS...: the device also waits for as long as the report charges the collectives.
exposes() {
    local charged
    charged=$(graphcost report "$file" "${@:3}" --format json |
        jq '[.nodes[] | select(.communication_bytes > 0) | .latency_ms] | add * 1000')
    timeline "$1" "($2) and (lane(\"idle\") | of(\"waits for communication\") | near($charged))" "${@:3}"
}

exposes "gradients are reduced beside the backward pass" '(lane("links dp") | busy) > 4 * (lane("idle") | busy)' \
    "${step[@]}" dp=4 layers=40
exposes "or hold up the last one" 'lane("links")[0].ts > lane("phase")[-2].ts' \
    "${step[@]}" dp=4 layers=40 dp_overlap=false microbatches=3
for zero in 1 2 3; do
    exposes "zero=$zero over two hosts uses the network" 'lanes | index("network dp")' \
        "${step[@]}" dp=16 zero=$zero microbatches=3
done

# With free transfers, a stage's forward pass takes 1 ms, and its backward pass 2.
free=(link_bandwidth=1e18 link_latency_us=0)
# shellcheck disable=SC2016
bubble='total("bubble_ms") as $want | lane("idle") | of("pipeline bubble") | near($want)'
timeline "the first stage fills the pipeline, and then alternates" \
    'lane("stage 0") | map(.name)[:6] == ["forward 1", "forward 2", "forward 3", "forward 4", "backward 1", "forward 5"]' \
    "${step[@]}" pp=4 microbatches=8 stage=1
timeline "the last one alternates from the start" \
    'lane("stage 3") | map(.name)[:3] == ["forward 1", "backward 1", "forward 2"] and (.[0].ts - 3000 | fabs < 150)' \
    "${step[@]}" "${free[@]}" pp=4 microbatches=8 stage=1
for layout in "microbatches=8" "microbatches=1" "microbatches=8 virtual_stages=2" "microbatches=100000 stage=0" \
    "microbatches=4 dp=2 zero=1 stage=3" "microbatches=4 dp=2 zero=1 overlap_share=0.3" "microbatches=4 runtime=eager host_us=700"; do
    # shellcheck disable=SC2086
    timeline "the gaps are the bubble with $layout" "$bubble" "${step[@]}" layers=8 pp=4 $layout
done
timeline "a pipeline that only infers passes through each stage once" "(lane(\"stage 1\") | length == 1) and ($bubble)" pp=2 stage=0

given <<'END'
dims: {batch: 1, seq: 64, past: 0}
inputs: {x: [batch, seq, 256]}
state: {cache: [batch, past, 256]}
nodes: [{name: fc, op: linear, in: x, features: 256}, {op: cache_append, in: [cache, fc], axis: 1}, {op: relu}]
END
# shellcheck disable=SC2016
timeline "a request is its prefill, and then each decode step" \
    'total("first_token_ms") as $first | total("per_token_ms") as $each | lane("phase")
    | map(.name) == ["prefill", "decode 1", "decode 2", "decode 3"] and (.[1].ts | near($first)) and (.[3].dur | near($each))' \
    mode=serve generate=4
timeline "a chunked prefill has several steps" 'lane("phase")[3].name == "prefill 4"' mode=serve prefill_chunk=16
explore 80x24 "graphcost graph.yaml mode=serve generate=201"
press 9
shows "steps too short to name share one heading" 'decode 1-200'
press q

given <<'END'
dims: {batch: 1, seq: 64, past: 0}
inputs: {x: [batch, seq, 256]}
blocks:
  layer:
    inputs: [h]
    state: {cache: [batch, past, 256]}
    nodes: [{name: fc, op: linear, features: 256}, {op: cache_append, in: [cache, fc], axis: 1}, {op: relu, in: fc}]
nodes: [{name: layer, block: layer, repeat: 3}]
END
# shellcheck disable=SC2016
timeline "each step of a request goes through the stages in turn" \
    '[lane("stage 0", "stage 1*", "stage 2")[2]] as [$a, $b, $c] | lane("phase")[2] as $step | lane("device") as $device
    | ($a.ts | near($step.ts)) and ($b.ts | near($a.ts + $a.dur)) and ($c.ts + $c.dur | near($step.ts + $step.dur))
    and any($device[]; .ts | near($b.ts)) and ('"$bubble)" mode=serve generate=4 pp=3 stage=1
timeline "and very many steps keep their bubble" "$bubble" mode=serve generate=100000 pp=3 stage=1

given <<<'{inputs: {x: [8]}, nodes: [{name: "a \"b\"\n", op: relu}]}'
timeline "a name stays text" 'lane("device")[0].name == "a \"b\"\n"'
graphcost report graph.yaml -o step.perfetto.json
holds "a file's name can choose the format" cmp step.perfetto.json trace.json
fails "other commands have no timeline" "or markdown, not 'trace'" check graph.yaml --max time=1s --format trace

given_as profile.json <<'END'
{"traceEvents": [
  {"ph": "X", "cat": "kernel", "name": "first_kernel", "pid": 0, "tid": 7, "ts": 100, "dur": 30, "args": {}},
  {"ph": "X", "cat": "kernel", "name": "second_kernel", "pid": 0, "tid": 7, "ts": 500, "dur": 70, "args": {}}]}
END
graphcost report profile.json --format trace >trace.json
holds "a profile's times keep their gaps, even those that cannot be costed" \
    jq -en "$trace_helpers"' input | lanes == ["device", "idle"] and (lane("device") | busy == 100 and .[1].ts == 400) and
        (lane("idle") | busy == 370)' trace.json
explore 80x24 "graphcost profile.json"
press 8
shows "a profile has no dataflow, and the Graph view says so" 'A trace has no dataflow'
press 9
shows "but it has a timeline" 'idle .*79%'
finish
