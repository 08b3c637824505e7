#!/bin/bash
# No output loses a user's work, or passes for a kind of file that it is not.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

given <<'E'
dims: {layers: 1}
inputs: {x: [4]}
blocks: {b: {inputs: [h], nodes: [{name: act, op: relu}]}}
nodes: [{name: layer, block: b, repeat: layers}]
E
graphcost graph.yaml -o base.json
printf 'name,time_ms\nlayer.0/act,1\n' >times.csv
echo 'graphcost.preset { name = "mine" }' >mine.lua
echo 'graphcost.load("graph.yaml")' >loads.lua
echo 'graph: graph.yaml' >scenario.yaml
mkdir model
echo '{"model_type": "gpt2", "n_embd": 8, "n_head": 2, "n_layer": 1, "vocab_size": 9}' >model/config.json
echo '{"quantization": {"quant_algo": "FP8"}}' >model/hf_quant_config.json
ln graph.yaml linked.yaml

read_by() { # read_by FILE ARGS...
    keeps "-o spares $1 in ${*:2}" "$1" "would be lost" "${@:2}" -o "$1"
}
read_by base.json check graph.yaml --baseline base.json --max flops=+5%
read_by times.csv report graph.yaml --measured times.csv
read_by mine.lua fit -p mine.lua graph.yaml times.csv
read_by graph.yaml convert scenario.yaml
read_by linked.yaml convert graph.yaml
read_by model/hf_quant_config.json report model
# shellcheck disable=SC2094
read_by graph.yaml convert - <graph.yaml
keeps "and what a script loads" graph.yaml "would be lost" -o graph.yaml run loads.lua
keeps "and the script" loads.lua "would be lost" -o loads.lua run loads.lua
head -c 64 /dev/zero >weights.data
keeps "a file that is not text stays" weights.data "not text" report graph.yaml -o weights.data
{ echo before && graphcost report graph.yaml -o /dev/stdout && echo after; } >log.txt
holds "/dev/stdout is the stream, not the file behind it" grep -qz '^before.*FLOPs.*after' log.txt
chmod a-w base.json
keeps "a read-only file stays" base.json "read-only" report graph.yaml -D layers=2 -o base.json

stopped_by() {
    rm -rf out && mkdir out && echo old >out/kept.json
    # A background command, or a whole test run, may have been told to ignore the signal.
    env --default-signal graphcost graph.yaml -D layers=300000 -o out/kept.json &
    eventually compgen -G 'out/kept.json.*' && kill -"$1" $!
    wait $!
    [ $? = $((128 + $(kill -l "$1"))) ] && [ "$(cat out/*)" = old ]
}
for signal in INT TERM HUP; do
    holds "SIG$signal during a write leaves the old file, and nothing else" stopped_by $signal
done

for name in x.xlsx x.svg x.PDF x.csv.gz x.yaml; do
    fails "a report is not written as $name" "cannot write a .* end the name in .txt, .json" report graph.yaml -o $name
done
fails "whatever --format says" "cannot write a .xlsx" report graph.yaml --format csv -o x.xlsx
fails "nor a graph as ONNX" "end the name in .yaml" convert graph.yaml -o x.onnx
fails "nor an explanation as JSON" "end the name in .txt" explain graph.yaml layer.0/act -o x.json
holds "a name that promises nothing gets a table" bash -c 'graphcost graph.yaml -o run.log && grep -q ^NODE run.log'

mkdir -p here/graphcost && cp mine.lua here/graphcost/
XDG_CONFIG_HOME=$PWD/here prints "the config folder is loaded" "^mine " list presets
XDG_CONFIG_HOME=here HOME=$PWD omits "but not by a relative path" "^mine " list presets

finish
