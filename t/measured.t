#!/bin/bash
# Profiles, and fitting presets to timings.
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
printf 'name;time_us\na;1.234\n' >times.csv
refuses "an ambiguous number is refused" "times.csv:2:2: '1.234' could hold" --measured times.csv
printf 'name,time_ms\na,1,5\n' >times.csv
refuses "and an unquoted decimal comma" "times.csv:2:3: this row has 3 cells" --measured times.csv

# A machine of 400 GFLOP/s and 20 GB/s, with 50 us a call.
awk 'BEGIN {
    print "op,dtype,m,n,k,rows,cols,latency_us"
    for (m = 8; m < 3000; m *= 2) for (k = 8; k < 3000; k *= 2) {
        compute = 2 * m * m * k / 400e3; memory = 4 * (2 * m * k + m * m) / 20e3
        print "matmul,f32," m "," m "," k ",,," 50 + (compute > memory ? compute : memory)
        print "add,f32,,,," m "," k "," 50 + 12 * m * k / 20e3
    }
}' >timings.csv
prints "fit reports its error on rows held out" "timings.csv +162 +[0-9.]+% +[0-2]\.[0-9]% +[0-2]\.[0-9]%" fit -o fitted.lua timings.csv
given <<<'{inputs: {x: [1500, 1500]}, nodes: [{name: p, op: matmul, in: [x, x]}, {name: s, op: add, in: [x, p]}]}'
costs "the preset predicts sizes that it did not see" \
    '(node("p") | (.latency_ms / (0.05 + 2*1500*1500*1500/400e6) - 1 | fabs < 0.03), .basis == "measured"), (node("s").latency_ms / (0.05 + 12*1500*1500/20e6) - 1 | fabs < 0.03)' -p fitted.lua
holds "fit is deterministic" bash -c 'graphcost fit --name fitted timings.csv 2>/dev/null | cmp - fitted.lua'
graphcost fit --name $'a"..os.exit()..\n"' -o odd.lua timings.csv >/dev/null
costs "a name stays text in the script" '.device.name == "a\"..os.exit()..\n\""' -p odd.lua
printf 'name,time_ms\np,135.02\n' >one.csv
graphcost fit -o thin.lua graph.yaml one.csv >/dev/null
costs "one row moves what it timed, and little else" \
    '(node("p").latency_ms / 135.02 - 1 | fabs < 0.05), (node("s").latency_ms / 0.28 | . > 0.5 and . < 2)' -p thin.lua

finish
