#!/bin/bash
# Fitting presets to timings.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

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
holds "fit is deterministic" bash -c 'graphcost fit --name fitted timings.csv 2>/dev/null >again.lua && cmp again.lua fitted.lua'
graphcost fit --name $'a"..os.exit()..\n"' -o odd.lua timings.csv >/dev/null
costs "a name stays text in the script" '.device.name == "a\"..os.exit()..\n\""' -p odd.lua
printf 'name,time_ms\np,135.02\n' >one.csv
graphcost fit -o thin.lua graph.yaml one.csv >/dev/null
costs "one row moves what it timed, and little else" \
    '(node("p").latency_ms / 135.02 - 1 | fabs < 0.05), (node("s").latency_ms / 0.28 | . > 0.5 and . < 2)' -p thin.lua

finish
