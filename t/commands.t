#!/bin/bash
# The commands and their formats.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

given <<'E'
dims: {n: 100, heads: 4}
inputs: {x: [n, 12]}
blocks: {b: {inputs: [h], nodes: [{name: fc, op: linear, features: 12/heads*heads}, {name: act, op: relu}]}}
nodes: [{name: layer, block: b, repeat: 2}]
E
macs='2*12*12' peak='(2*144*4 + 2*48*100)'
costs "--by op" ".rows[0] | .name == \"linear\", .macs == 100*$macs, .node_count == 2" --by op
costs "--by block" '[.rows[].name] == ["layer.0", "layer.1"]' --by block
costs "--top shortens the list, not the summary" '[.nodes[].name] == ["layer.0/act"], .summary.node_count == 4' --sort name --top 1
prints "for people, --top folds repeats" '^layer.0-1/fc x2 +linear +100x12 +57.6 k' report graph.yaml --top 1
prints "as does --by block" '^layer.0-1 x2 +4 +60.0 k' report graph.yaml --by block
prints "a block's row splits into its phases" '^layer.1 .* 50.0 us +20.0 us +30.0 us ' report graph.yaml --by block --unfold \
    mode=train optimizer=none throughput_gflops=1e9 memory_bandwidth=1e18
prints "--unfold parts the repeats" '^layer.1 +2 +30.0 k' report graph.yaml --by block --unfold
prints "a fused group goes by its operators" '^linear\+relu at fc x2 ' report graph.yaml --by group -f compiler
echo '{inputs: {x: [4]}, blocks: {b: {inputs: [h], nodes: [{name: fc, op: linear, features: 4 + index%2*4}]}}, nodes: [{name: l, block: b, repeat: 7}]}' >odd.yaml
prints "a row says which copies it stands for" '^l.1,3..5/fc x3 ' report odd.yaml --top 3
echo '{unconnected: true, inputs: {x: [4], y: [8]}, nodes: [{name: e, op: exp, in: x}, {name: e_1, op: exp, in: y}, {name: e_2, op: exp, in: x}]}' >calls.yaml
printf 'name,time_ms\ne,2\ne_1,3\ne_2,2\n' >calls.csv
prints "a trace's like calls share a row, and the largest excess leads" '^e x2 .* 4.00 ms +4.00 ms$' report calls.yaml --measured calls.csv --top 1
holds "excess is over the time at peak rates, whatever is predicted" satisfies \
    'node("e_1").excess_ms | near(3 - 1000 * 64 / 64000)' calls.yaml --measured calls.csv memory_bandwidth=64kB launch_us=1s
holds "and a row's is that of its nodes" satisfies \
    'row("exp").excess_ms | near(7 - 1000 * 128 / 64000)' calls.yaml --measured calls.csv memory_bandwidth=64kB --by op
fails "a column's name on the screen is suggested" "did you mean 'time'" report graph.yaml --sort tim
echo '{inputs: {x: [4]}, nodes: [{name: a_very_long_outer_module/another_long_inner_module/first, op: exp}, {op: neg}]}' >long.yaml
prints "a long path keeps its last parts" '^\.\./(another_long_inner_module/)?first ' report long.yaml
prints "and a group its operators too" '^exp\+neg at \.\./first ' report long.yaml -f compiler --by group
prints "CSV has full numbers" '^layer.0/fc,14400$' report graph.yaml --format csv --columns name,macs
prints "Markdown is a table" '^\| layer.0/fc \| linear \| 100x12 \| 28.8 k \|' report graph.yaml --format markdown
omits "a table fits 80 columns" '.{81}' report "$SOURCE/examples/llama.yaml" -p h100 -f flash
prints "- reads standard input" layer.1/act - <graph.yaml
holds "-o takes the format from the name" bash -c 'graphcost graph.yaml -o base.json && jq -en "input.schema == 1" base.json'
prints "explain fills in the formulas" "1 x 100 x 12 x 12 = 14,400" explain graph.yaml layer.1/fc
prints "a node with no edges to judge is explained" "because fusion is off" explain graph.yaml layer.1/fc
prints "explain takes a row's name from a list" "^layer.0/fc: linear" explain graph.yaml "layer.0-1/fc x2"
prints "or its last parts" "^layer.0/act: relu" explain graph.yaml act
fails "but no fragment" "there is no node 'ct'" explain graph.yaml ct
fails "and suggests a name" "did you mean 'layer.0/fc'" explain graph.yaml layer0/fc

holds "diff" satisfies ".b.total_macs - .a.total_macs == 50*$macs, (.nodes | length) == 4" diff graph.yaml --vs dim.n=150
prints "diff folds repeats" '^layer.0-1/fc x2 .* \+28.8 k ' diff graph.yaml --vs dim.n=150
holds "diff --by" satisfies "row(\"linear\") | .b.macs - .a.macs == 50*$macs, .a.node_count == 2" diff graph.yaml --vs n=150 --by op
holds "a request's prefill pairs with the plain pass" satisfies \
    'node("prefill/embed").a.name == "embed", node("decode/lm_head").a == null' \
    diff "$SOURCE/examples/llama.yaml" --vs mode=serve --vs seq=64
prints "and a long name keeps its phase" '^decode/layer.0-31/../q/proj x32 +absent' diff "$SOURCE/examples/llama.yaml" --vs mode=serve
sed 's/repeat: 2/repeat: 3/' graph.yaml >longer.yaml
holds "diff of two files" satisfies '[.nodes[] | [.name, .a]] == [["layer.2/fc", null], ["layer.2/act", null]]' diff graph.yaml longer.yaml
prints "a diff's CSV has both sides" "^layer.0/fc,[^,]+,[^,]+,$((2 * 144 * 100)),$((2 * 144 * 7))," diff graph.yaml --vs n=7 --format csv
holds "sweep: ranges, steps, factors and a grid" satisfies \
    "[.[].summary.total_macs / ($macs)] == ([1, 2, 10, 20, 64, 128] | map(., .))" sweep graph.yaml --over dim.n=1..2,10..25:10,64..200:x2 --over preset=default,h100
holds "sweep marks an invalid point" satisfies '[.[].summary == null] == [false, true]' sweep graph.yaml --over dim.heads=4,5
fails "but refuses a bad setting" "unknown preset" sweep graph.yaml --over preset=default,h1000
prints "sweep draws names as bars" '^gpu_optimized +#+ +[0-9.]+ us$' sweep graph.yaml --over preset=default,gpu_optimized --figure time --ascii
prints "sweep draws a chart" '\+-+\+-' sweep graph.yaml --over dim.n=1..9 --figure flops --ascii
holds "a range of a dim counts k as 1024" satisfies "[.[].summary.total_macs / ($macs)] == [1024, 3072, 5120]" sweep graph.yaml --over dim.n=1k..5k:2k
holds "a range of a time takes times" satisfies '[.[].settings.launch_us] == [500, 1000, 2000]' sweep graph.yaml --over launch_us=500us..2ms:x2
fails "and nothing else" "cannot hold '5m'; write a time" sweep graph.yaml --over launch_us=1..5m
for time in 5ms 5000us 0.005s 5000; do
    costs "a time may be $time" '.device | .launch_us == 5000, .link_latency_us == 5000' launch_us=$time link_latency_us=$time
done
for setting in launch_us=5m link_latency_us=5k host_us=1GB memory_bandwidth=5ms; do
    refuses "$setting is refused" "${setting%=*} cannot be" $setting
done
costs "so may a kernel's, which is kept in seconds" '.device.kernels[0].minimum_time | near(5e-6)' \
    -p h100 kernel.gemm-16x64.minimum_time=5us
prints "check passes at the limit" ok check graph.yaml --max "total_memory_bytes=$((peak))"
holds "and fails past it" exits_saying 1 "over by 1 B" check graph.yaml --max "total_memory_bytes=$((peak - 1))"
holds "and says what fills the memory" exits_saying 1 "peak is at layer.0/fc: temporaries 9.60 kB, params 1.15 kB" check graph.yaml --max peak=1
# Whatever the totals are called on the screen, a budget may call them so.
titles_work() {
    local title titles job=("$SOURCE/examples/llama.yaml" -p h100 layers=2 price_per_hour=1 "$@")
    mapfile -t titles < <(graphcost "${job[@]}" --top 0 --format markdown | sed -n '/^| TOTAL/,$s/^| \([^|]*[^ ]\) |.*/\1/p' | sed 1,2d)
    [ "${#titles[@]}" -gt 12 ] || return
    for title in "${titles[@]}"; do
        graphcost check "${job[@]}" --max "$title=1e30" || return
    done
}
holds "each title of a request names its figure" titles_work mode=serve pp=2
holds "and each of a step" titles_work mode=train dp=2
prints "--by block keeps a request's top nodes apart" '^decode/lm_head ' report "$SOURCE/examples/llama.yaml" mode=serve --by block
holds "check --baseline" exits_saying 1 "over by" check graph.yaml -D n=106 --baseline base.json --max total_flops=+5%
prints "within it" ok check graph.yaml -D n=104 --baseline base.json --max total_flops=+5%
holds "a signed limit is counted from the baseline" satisfies ".budgets[0].limit == $(jq .summary.total_latency_ms base.json) + 2" \
    check graph.yaml --baseline base.json --max latency=+2ms
holds "a count in B is in billions" satisfies '.budgets[0].limit == 7e9' check graph.yaml --max params=7B
jq '.dims.n = 99' base.json >earlier.json
prints "a dim that the file has changed is named" "n is 100 here, and 99 in the baseline" check graph.yaml --baseline earlier.json --max flops=+0%
prints "check --largest" "^dim.n=$(((920000 - 2 * 144 * 4) / 96))$" check graph.yaml -s memory_capacity=1MB --largest dim.n
echo '{dims: {d: 8}, inputs: {x: [d/8, 8]}, nodes: [{op: relu}]}' >multiples.yaml
prints "which skips sizes that the graph refuses" "^dim.d=1000$" check multiples.yaml --max flops=1005 --largest d
holds "or finds none" exits_saying 1 "no value" check graph.yaml --max memory_bytes=1 --largest dim.n
prints "a budget does not lift the device's capacity" "^dim.n=$(((920000 - 2 * 144 * 4) / 96))$" \
    check graph.yaml memory_capacity=1MB --max latency_ms=1000s --largest n
prints "a floor and a ceiling may leave one size" "^dim.n=77$" \
    check graph.yaml --min "macs=$((77 * macs))" --max "macs=$((77 * macs))" --largest n
holds "the largest batch of a training step fits, and one more does not" bash -c \
    'set -- graph.yaml mode=train memory_capacity=1MB && n=$(graphcost check "$@" --largest n --format json | jq -e ".largest[]") &&
     graphcost check "$@" "n=$n" && { graphcost check "$@" "n=$((n + 1))"; [ $? = 1 ]; }'
holds "a batch of 0 is no answer" exits_saying 1 "no value" check graph.yaml --max macs=1 --largest n
cat >bounded.yaml <<'YAML'
dims: {n: 4, m: 4}
checks:
  - {dim: n, holds: n <= 100, warns: is more than it was made for}
  - {dim: m, holds: m <= 70, else: is too long}
inputs: {x: [n, m]}
nodes: [{op: relu}]
YAML
prints "a size that the graph warns of is too large" "^dim.n=100$" check bounded.yaml --max flops=1G --largest n
prints "and the warning is the reason" "At 101, n is more than" check bounded.yaml --max flops=1G --largest n
prints "as a refusal is" "At 71, m=71 is too long" check bounded.yaml --max flops=1G --largest m
prints "a warning that every size has bounds nothing" "^dim.m=70$" check bounded.yaml n=101 --max flops=1G --largest m
omits "a budget that stops the search needs no reason" "no larger value" check bounded.yaml --max flops=200 --largest n
echo '{dims: {tp: 1, n: 3000}, inputs: {x: [48/tp, n/1000]}, nodes: [{op: relu}, {op: all_reduce, ranks: tp}]}' >split.yaml
# A ring sends 2 (tp - 1) / tp of 576 / tp bytes: 91.8 at tp=12, 67.5 at 16, and 23.5 at 48.
prints "a dim may shrink the cost" "^dim.tp=48$" check split.yaml --max flops=20 --largest tp
prints "or shrink one total and be bounded by another" "^dim.tp=16$" check split.yaml --max flops=20 --min communication_bytes=60 --largest tp
prints "or take only distant multiples" "^dim.n=37000$" check split.yaml --max flops=$((48 * 37 + 47)) --largest n
holds "check --min" exits_saying 1 "at least 28.8 k +short by 1$" check graph.yaml --min "macs=$((100 * macs + 1))"
holds "a failed check names the nodes that grew, repeats as one" exits_saying 1 "Grew most in macs: layer.0-1/fc x2 \(\+2.88 k\)" \
    check graph.yaml dim.n=110 --baseline base.json --max macs=+5%
prints "settings that differ from the baseline's are named" "preset is h100 here, and default in the baseline" \
    check graph.yaml -p h100 --baseline base.json --max flops=+0%
prints "and so is another graph" "the graph is multiples here, and .* in the baseline" \
    check multiples.yaml --baseline base.json --max flops=+0%
omits "and only those" "in the baseline" check graph.yaml -f none --baseline base.json --max flops=+0%
echo '{inputs: {x: [4]}, nodes: [{op: unknown}]}' >unknown.yaml
holds "unknown nodes fail a check" exits_saying 1 "lack 1 unknown" check unknown.yaml --max flops=1T

echo '{inputs: {x: [4]}, nodes: [{op: relu}], settings: {launch_us: 5ms, throughput_gflops: 2T, io_bandwidth: 1GiB, link_bandwidth: x3}}' >units.yaml
graphcost convert units.yaml launch_us=x2 throughput_gflops=x1.5 io_bandwidth=X4 link_bandwidth=x2 -o scaled.yaml
holds "convert multiplies a default in its own unit" satisfies \
    '.device | .launch_us == 10000, .throughput_gflops == 3000, .io_bandwidth == 4 * 1024 * 1024 * 1024, .link_bandwidth == 6 * 10e9' scaled.yaml
graphcost convert units.yaml -o scaled.yaml
holds "and never by itself" satisfies '.device.link_bandwidth == 3 * 10e9' scaled.yaml

mkdir saved
echo 'graphcost.preset { name = "mine", launch_us = 1 }' >mine.lua
given_as saved/scenario.yaml <<<'{graph: , settings: {dim.n: 7}}'
refuses "a scenario without its graph asks for it" "a scenario needs .graph."
given_as saved/scenario.yaml <<<'{graph: ../graph.yaml, scripts: [../mine.lua], settings: {dim.n: 7, preset: mine}}'
costs "a scenario's paths are relative to it" "total(\"macs\") == 7*$macs, .device.launch_us == 1"
costs "and flags win" "total(\"macs\") == 9*$macs" -D n=9
costs "KEY=VALUE is a setting, and the last one wins" "total(\"macs\") == 3*$macs" -D n=2 dim.n=3
cp graph.yaml n=5.yaml
holds "unless it names a file" satisfies ".a.total_macs == 4*$macs, .nodes == []" diff dim.n=4 n=5.yaml graph.yaml
echo '{inputs: {x: [4]}, nodes: [{name: a=b, op: relu}]}' >sign.yaml
prints "or the node to explain" "^a=b: relu" explain sign.yaml a=b preset=h100
omits "the help fits 80 columns" '.{81}' --help
prints "a command has its own help" "^ +--over " sweep --help
omits "without the options of others" "--baseline" help sweep
prints "or their formats" "FORMAT +table, json, csv or markdown$" diff --help
prints "a plan's help has one more" "FORMAT +table, json, csv, markdown or launch$" plan --help
fails "and so has its refusal" "takes table, json, csv, markdown or launch, not 'html'" plan graph.yaml --format html
fails "of a file's name too" "\.csv, \.md or \.sh$" plan graph.yaml -o plan.html
prints "the help names GGUF" "GGUF" --help
holds "list dims" satisfies '[.[] | [.name, .value, .description]] == [["n", "7", "set; the file has 100"], ["heads", "4", null]]' \
    list dims longer.yaml -D n=7
prints "list ops NAME" "^features +key +a whole number" list ops Linear
prints "list" "^compiler " list fusion
prints "--version" "^graphcost [0-9]" --version
fails "an unknown option" "did you mean '--format'" report graph.yaml --fromat json
fails "an option of another command" "report does not take --over" report graph.yaml --over dim.n=1
fails "a name that is near none gets the choices" "'zebra'; the choices are .*compiler" report graph.yaml -f zebra
fails "an unknown command" "did you mean 'report'" reprot graph.yaml
completed() { # completed WANT WORDS...
    # shellcheck source=src/cli/completion/graphcost
    . "$SOURCE/src/cli/completion/graphcost"
    COMP_WORDS=(graphcost "${@:2}") COMP_CWORD=$(($# - 1))
    _graphcost
    [ "${COMPREPLY[*]}" = "$1" ]
}
holds "bash completes commands" completed sweep swe
offers_all() { # offers_all LIST WORDS...: each line of the list is offered for its own first two letters.
    local name
    [ -n "$1" ] || return
    while read -r name; do
        completed '' "${@:2}" "${name:0:2}"
        [[ " ${COMPREPLY[*]} " == *" $name"[\ =]* ]] || { echo "$name is not among ${COMPREPLY[*]}" && return 1; }
    done <<<"$1"
}
holds "every one" offers_all "$(sed -n 's/^\.It \(Oo \)\{0,1\}Cm \([a-z]*\) .*/\2/p' "$SOURCE/man/graphcost.1")"
holds "every setting" offers_all "$(graphcost list settings --format json | jq -r '.[].name | sub("[A-Z].*"; "")')" report longer.yaml
holds "and options" completed --baseline check --base
holds "and dims of the file" completed heads= report longer.yaml -D he
holds "and values" completed "compiler" longer.yaml fusion = co
holds "and a setting's words" completed eager longer.yaml runtime = e
holds "and formats" completed markdown report --format m
holds "and figures" completed total_flops= check --max total_f
holds "and their other names" completed "ttft= ttft_p50= ttft_p90= ttft_p99=" check --max tt
holds "and presets" completed gpu_optimized report -p gpu_
holds "only the formats of the command" completed 'csv json markdown table' sweep --format ''
holds "the last of a list" completed t4,gpu_optimized sweep --over preset = t4,gpu_
holds "a key after its dot" completed dim.heads= report longer.yaml dim.h
holds "a pool's own key" completed prefill.replicas= report longer.yaml prefill.repl
holds "a host's" completed host.memory_bandwidth= report longer.yaml host.memory_b
holds "a type's rate" completed matrix_gflops.bf16= report longer.yaml matrix_gflops.bf
holds "a kernel that runs" completed kernel.batch_norm. report "$SOURCE/examples/resnet50.yaml" -p h100 kernel.batch
holds "a cost class" completed sqrt= report -w sq
holds "a dim or a load to search" completed "concurrency heads n request_rate" check longer.yaml --largest ''
completes_requests() {
    completed requests= report longer.yaml requests && completed longer.yaml report requests = longer.y
}
holds "a setting that takes a file, and then the file" completes_requests
holds "a setting to list" completed runtime list settings runt
given_as named.yaml <<<'{inputs: {x: [2]}, nodes: [{name: squash, op: relu}, {name: "$(touch squashed)", op: relu}]}'
holds "and a node to explain" completed squash explain named.yaml squ

finish
