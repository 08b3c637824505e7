#!/bin/bash
# ONNX Runtime's profiles, and tables of nodes' times.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

given <<'E'
dims: {n: 1}
assumed: [n]
inputs: {x: [n, 100]}
nodes: [{name: a, op: exp}, {name: b, op: relu}, {name: c, op: neg}]
E
event() {
    printf '{"cat": "Node", "name": "%s_kernel_time", "dur": %s, "args": {"input_type_shape": [{"float": [8, 100]}], "output_type_shape": [{"float": [8, 100]}]}}' "$@"
}
echo "[$(event a 900), $(event a 20), $(event a 30), $(event b 100), $(event other 5)]" >profile.json
costs "a profile gives dims, medians, and what matches no node" \
    '.dims.n == 8, (node("a") | .measured_ms == 0.03, (.error_ms | near(0.01 + 8000/1e8 - 0.03))), node("c").measured_ms == null,
     (.summary | .unmatched_measured_ms == 0.005, (.total_measured_ms | near(0.135)))' --measured profile.json
sed 's/op: exp/op: linear, features: 100/' graph.yaml >trained.yaml
holds "a step is told that its backward pass was not measured" satisfies 'warns("no backward node has a measured time")' \
    report trained.yaml --measured profile.json mode=train
costs "measured time sorts" '.nodes[0].name == "b"' --measured profile.json --sort measured_ms
refuses "other shapes are refused by name" "profile.json: .*'a' gave \[8,100\] there, but gives \[2,100\]" --measured profile.json -D n=2
echo "[$(event z 1)]" >other.json
refuses "so is another graph" "other.json: .*another graph" --measured other.json

table() {
    printf %b "$2" >times.csv
    costs "$1" '(node("a").measured_ms | near(1.2345)), (node("b").measured_ms | near(0.002))' --measured times.csv
}
table "a CSV of times" 'name,time_us\na,1234.5\nb,2\n'
table "with semicolons, decimal commas and a title" '\xef\xbb\xbfRun 4;\r\n\r\nTime (ms);NODE\r\n1,2345;a\r\n;\r\n0,002;"b"\r\n'
table "with tabs and thousands" 'node\tlatency [µs]\na\t1,234.50\nb\t2\n'
# shellcheck disable=SC2016
table "in a fence" '```csv\nname,time_us\na,1234.5\nb,2\n```\n'
table "in seconds" 'name,duration_s\na,0.0012345\nb,2e-6\n'
table "in nanoseconds" 'name,duration_ns\na,1234500\nb,2000\n'
printf 'name;time_us\na;1.234\n' >times.csv
refuses "an ambiguous number is refused" "times.csv:2:2: '1.234' could hold" --measured times.csv
printf 'name,time_ms\na,1,5\n' >times.csv
refuses "and an unquoted decimal comma" "times.csv:2:3: this row has 3 cells" --measured times.csv

for wrapping in '```json\n%s\n```\n' '// run 4\n/* on the test box */ %s\n' '\xef\xbb\xbf# run 4\r\n{"traceEvents": %s}'; do
    # shellcheck disable=SC2059
    printf "$wrapping" "$(cat profile.json)" >wrapped.json
    costs "a fenced, commented or wrapped profile" 'total("measured_ms") | near(0.135)' --measured wrapped.json
done
gzip -c profile.json >profile.json.gz
costs "a gzipped profile" 'total("measured_ms") | near(0.135)' --measured profile.json.gz
printf 'The profile:\n%s\n' "$(cat profile.json)" >prose.json
refuses "prose before a profile is named as such" "prose.json:1:1: the \[ or \{ that starts a profile" --measured prose.json
head -c 200 profile.json >cut.json
refuses "a profile that is cut short" "cut.json:1:[0-9]+: .*cut short" --measured cut.json
sed 's/"dur": 100/"dur": -1/' profile.json >negative.json
refuses "a negative time" 'negative.json:1:[0-9]+: this event has no valid "dur"' --measured negative.json

# ran NAME OP START DURATION [PROVIDER], and kernel NODE START DURATION, as ONNX Runtime 1.24 writes them.
ran() {
    printf '{"cat" : "Node","pid" :1,"tid" :1,"dur" :%s,"ts" :%s,"ph" : "X","name" :"%s_kernel_time","args" : ' "$4" "$3" "$1"
    printf '{"output_type_shape" : [{"float":[8,100]}],"provider" : "%sExecutionProvider","op_name" : "%s"}},\n' "${5:-CPU}" "$2"
}
kernel() {
    printf '{"cat" : "Kernel","pid" :-1,"tid" :-1,"dur" :%s,"ts" :%s,"name" :"k","args" : {"parent_name" : "%s"}},\n' "$3" "$2" "$1"
}
profile() {
    { echo '['; sed '$s/,$/]/'; } >profile.json
}

given <<<'{inputs: {x: [8, 100]}, nodes: [{name: a, op: exp}, {name: view, op: identity}, {name: b, op: relu}]}'
{
    kernel session_initialization 0 9000
    for t in 10000 20000 30000; do
        ran a Exp $t 5 CUDA && kernel a_kernel_time $((t + 9)) 700 && kernel a_kernel_time $((t + 709)) $((t / 100))
        ran view Identity $((t + 5)) 3 CUDA
        ran b Relu $((t + 8)) 40 && kernel model_run $((t + 2000)) 6
    done
} | profile
costs "on a GPU a node's time is that of its kernels, and on the host its own" \
    '(node("a").measured_ms | near(0.7 + 0.2)), node("view").measured_ms == 0, node("b").measured_ms == 0.04,
     (.summary.unmatched_measured_ms | near(0.006)), (total("measured_ms") | near(0.946))' --measured profile.json
{ ran a Exp 0 5 CUDA && ran a Exp 1000 5 CUDA && kernel a_kernel_time 10 300 && kernel a_kernel_time 1010 500; } | profile
costs "kernels listed last find their runs by time" 'node("a").measured_ms | near(0.4)' --measured profile.json
ran a Exp 0 5 CUDA | profile
costs "a GPU's profile without kernels says so" 'warns("only the launches")' --measured profile.json

# Each body numbers its unnamed nodes afresh, so one name serves several nodes.
given <<'E'
inputs: {x: [8, 100], flag: {shape: [], dtype: bool}}
blocks:
  step: {inputs: [i, go, v], nodes: [{name: Exp_0, op: exp, in: v}], outputs: [go, Exp_0]}
  short: {inputs: [v], nodes: [{name: Exp_0, op: exp, in: v}], outputs: [Exp_0]}
  long: {inputs: [v], nodes: [{name: Exp_0, op: exp, in: v}, {name: Neg_1, op: neg}], outputs: [Neg_1]}
nodes:
  - {name: Exp_0, op: exp, in: x}
  - {name: loop, op: loop, body: step, in: [~, ~, Exp_0], trips: 3}
  - {name: if, op: if, then_branch: short, else_branch: long, in: [flag, loop]}
E
start_run() {
    ran Exp_0 Exp "$1" 7
    ran Exp_0 Exp $(($1 + 11)) 100 && ran Exp_0 Exp $(($1 + 111)) 10 && ran Exp_0 Exp $(($1 + 121)) 10
    ran loop Loop $(($1 + 10)) 125
}
short_run() {
    start_run "$1" && ran Exp_0 Exp $(($1 + 201)) 40 && ran if If $(($1 + 200)) 42
}
long_run() {
    start_run "$1" && ran Exp_0 Exp $(($1 + 201)) 80 && ran Neg_1 Neg $(($1 + 281)) 20 && ran if If $(($1 + 200)) 102
}
{ long_run 0 && long_run 1000; } | profile
costs "a body's time is the sum of its trips, and a loop keeps only its own" \
    'node("Exp_0").measured_ms == 0.007, (node("loop/Exp_0").measured_ms | near(0.120)), (node("loop").measured_ms | near(0.005)),
     (total("measured_ms") | near(0.007 + 0.125 + 0.102))' --measured profile.json
costs "only the branch that ran is timed" \
    'node("if.then/Exp_0").measured_ms == null, node("if.else/Exp_0").measured_ms == 0.08' --measured profile.json
{ long_run 0 && short_run 1000 && short_run 2000 && short_run 3000; } | profile
costs "branches count by the share of runs that took them" \
    '(node("if.then/Exp_0").measured_ms | near(0.04 * 3/4)), (node("if.else/Exp_0").measured_ms | near(0.08 / 4)),
     (total("measured_ms") | near(0.007 + 0.125 + 0.042 * 3/4 + 0.102 / 4)), warns("branches that are not costed")' --measured profile.json
{ ran Exp_0 Exp 11 100 && ran loop Loop 10 105; } | profile
costs "another trip count is pointed out" 'warns("ran 1 times a run in the profile, but is costed for 3")' --measured profile.json
printf 'name,time_us\nloop/Exp_0,10\n' >times.csv
costs "a table times one trip" 'node("loop/Exp_0").measured_ms | near(0.03)' --measured times.csv

given <<'E'
inputs: {x: [8, 100]}
nodes:
  - {name: first/exp, op: exp}
  - {name: first/Tanh, op: tanh}
  - {name: gate, op: hard_swish}
  - {name: middle, op: relu}
  - {name: second/exp, op: exp}
  - {name: Mish_5, op: mish}
E
{
    ran _inlfunc_F_exp Exp 0 1 && ran Tanh_6 Tanh 10 2 && ran HardSigmoid_9 HardSigmoid 20 3 && ran Mul_10 Mul 30 4
    ran middle Relu 40 5 && ran _inlfunc_F_token_0_exp Exp 50 6
    ran Softplus_11 Softplus 60 7 && ran Tanh_12 Tanh 70 8 && ran Mul_13 Mul 80 9
} | profile
costs "expanded functions are matched by operator and shape, and pieces go to the operator that they define" \
    '[.nodes[].measured_ms * 1000 | round] == [1, 2, 3 + 4, 5, 6, 7 + 8 + 9], .summary.unmatched_measured_ms == 0' --measured profile.json
refuses "but not at other shapes" "does not fit the graph" --measured profile.json --shape x=4,100

finish
