#!/bin/bash
# No work is lost: what an output may replace, scenarios that build on others, and edits after a hang-up.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

given <<<'{dims: {n: 4, m: 2}, inputs: {x: [n, m]}, nodes: [{op: relu}]}'
cp graph.yaml other.yaml
echo '{"model_type": "gpt2", "n_embd": 8, "n_head": 2, "n_layer": 1, "vocab_size": 9}' >config.json
echo '{"model_type": "not_yet_known"}' >unknown.json
echo '{"model_type": "gpt2", "n_embd": 8,' >cut.json
echo '{"quantization": {"quant_algo": "FP8"}}' >quant.json
echo '{"inputs": {"x": [4]}, "nodes": [{"op": "of_a_script"}]}' >scripted.json
echo '{"tensors": ["a"], "nodes": []}' >einsum.json
echo '{"graph": "moved.yaml"}' >scenario.json
echo '{"traceEvents": []}' >trace.json
echo '[{"ph": "X", "name": "relu_kernel_time"}]' >profile.json
echo 'version https://git-lfs.github.com/spec/v1' >pointer.bin
echo 'graphcost.preset { name = "mine" }' | tee mine.lua >script.txt
echo 'inputs: {x: [4' >broken.yaml
for held in config.json unknown.json cut.json quant.json scripted.json einsum.json other.yaml broken.yaml pointer.bin \
    "scenario.json=a scenario" "trace.json=a profile" "profile.json=a profile" "mine.lua=a script" "script.txt=a script"; do
    [[ $held = *=* ]] || held+="=a model"
    keeps "-o spares ${held%=*}" "${held%=*}" "holds ${held#*=}, which would be lost" graph.yaml --format json -o "${held%=*}"
done
keeps "convert spares a graph that was written by hand" other.yaml "would be lost" convert graph.yaml -o other.yaml
twice() {
    graphcost "$@" && graphcost "$@"
}
holds "but replaces its own" twice convert graph.yaml -o converted.yaml
keeps "which a report does not" converted.yaml "would be lost" graph.yaml --format json -o converted.yaml
printf 'name,time_ms\nrelu,1\n' >times.csv
keeps "-o spares measured times" times.csv "holds a profile" graph.yaml -o times.csv
keeps "fit spares a script" mine.lua "would be lost" fit -o mine.lua graph.yaml times.csv
holds "and replaces its own" twice fit -o fitted.lua graph.yaml times.csv
for name in out.json out.csv out.md out.html out.txt out.perfetto.json; do
    holds "a report replaces an earlier $name" twice report graph.yaml -o $name
done
for command in "diff --vs n=8" "sweep --over n=1,2" "check --max flops=99" advise "plan --devices 1 mode=train --global-batch 1"; do
    read -ra words <<<"$command"
    [ "${words[0]}" = plan ] && model=config.json || model=graph.yaml
    holds "and so does ${words[0]}" twice "${words[@]}" "$model" -o "${words[0]}.json"
done

mkdir project elsewhere
echo '{inputs: {x: [100]}, nodes: [{op: relu}]}' >project/graph.yaml
echo 'graphcost.preset { name = "near", launch_us = 7 }' >project/near.lua
echo '{graph: graph.yaml, settings: {preset: near.lua}}' >project/run.yaml
ln -s project/run.yaml link.yaml
holds "a linked scenario finds the graph and the script beside its target" \
    satisfies '.summary.total_flops == 100, .device.launch_us == 7' report link.yaml
echo 'graph: graph.yaml' >elsewhere/blob && ln -s elsewhere/blob stored.yaml
holds "or beside the link, if only that has them" satisfies '.summary.total_flops == 4*2' report stored.yaml
explore 80x24 "graphcost link.yaml"
press :set Space launch_us=3 Enter :write Enter
holds "and is written for its target" eventually satisfies '.summary.total_flops == 100, .device.launch_us == 3' report project/run.yaml

cp graph.yaml chain0.yaml
for i in $(seq 40); do
    echo "{graph: chain$((i - 1)).yaml, settings: {n: $i}}" >"chain$i.yaml"
done
holds "a long chain is no cycle" satisfies '.dims.n == 40' report chain40.yaml
echo 'graph: chain3.yaml' >chain0.yaml
fails "but a cycle is" "^chain0.yaml:1:8: this scenario leads back to itself" report chain40.yaml

printf 'graph: graph.yaml\nscripts: [mine.lua]\nsettings: {m: 3, preset: mine}\n' >base.yaml
printf 'graph: base.yaml\nsettings:\n  dim.n: 5\n' >upper.yaml
explore 80x24 "graphcost upper.yaml"
press :set Space n=6 Enter :write Enter
printf 'graph: base.yaml\nsettings:\n  dim.n: 6\n' >wanted.yaml
holds ":write leaves to a base scenario what that says" eventually diff wanted.yaml upper.yaml
press :unset Space m Enter :write Enter
holds "unless a setting of the base was unset" eventually satisfies '.dims == {n: 6, m: 2}, .device.name == "mine"' report upper.yaml

echo '{graph: other.yaml, settings: {n: 9}}' | tee theirs.yaml >theirs.before
press :write Space theirs.yaml Enter
shows ":write asks before it replaces another graph's scenario" "theirs.yaml is another graph's scenario"
press n
kept_theirs() {
    eventually screen_has "Nothing was written" && cmp theirs.yaml theirs.before
}
holds "and takes no for an answer" kept_theirs
press :write Space theirs.yaml Enter y
holds "or yes" eventually satisfies '.dims.n == 6' report theirs.yaml
press :export Space unknown.json Enter
shows ":export spares what -o does" "holds a model"

cat >noted <<'E'
echo $$ >pid
exec graphcost "$@"
E
# cut_off HOW SETTING FLAGS...
cut_off() {
    explore 80x24 "sh noted graph.yaml ${*:3}"
    press :set Space "$2" Enter
    eventually screen_has edited >/dev/null
    if [ "$1" = close ]; then terminal kill-session -t "$session"; else kill -"$1" "$(cat pid)"; fi
    eventually has_ended
}
reopen() {
    explore 80x24 "sh noted graph.yaml"
}
leave() {
    press ':q!' Enter
    eventually has_ended
}
offers_nothing() {
    screen_has relu && ! screen_has recovers
}
for how in HUP TERM close; do
    cut_off $how n=50
    reopen
    shows "after $how, the edits are offered" "R recovers .*dim.n = 50"
    shows "and not applied" "n=4 m=2"
    press R
    shows "until the key is pressed" "n=50 m=2 .*edited"
    leave
done
reopen
holds "they are offered once" offers_nothing
leave
cut_off HUP preset=mine --lua mine.lua
cut_off HUP n=7
reopen
leave
reopen
shows "an offer that was passed over comes again, newest first" "R recovers .*dim.n = 7"
press :discard Enter
shows "until it is discarded" "Discarded"
leave
reopen
press R
shows "recovery loads the scripts that the edits need" "graph  mine "
press u
shows "and can be undone" " default \(generic\)"
press :set Space n=3 Enter
leave
reopen
holds "quitting on purpose keeps nothing" offers_nothing

finish
