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
costs "but far beyond them it is not called measured" 'node("p").basis == "related"' -p fitted.lua --shape x=20000x20000
holds "the preset records the sizes that it saw" grep -q '"matmul"] = "m=8..2048 n=8..2048 k=8..2048 ' fitted.lua
sed 's/ n=8/ q=8/' fitted.lua >garbled.lua
refuses "and a slip in them is named" "timed sizes of 'matmul'.*such as m=" -p garbled.lua
sed '/^  timed/,/^  }/d' fitted.lua >sizeless.lua
costs "a preset without them is only related" 'node("p").basis == "related"' -p sizeless.lua
holds "fit is deterministic" bash -c 'graphcost fit --name fitted timings.csv 2>/dev/null >again.lua && cmp again.lua fitted.lua'
graphcost fit --name $'a"..os.exit()..\n"' -o odd.lua timings.csv >/dev/null
costs "a name stays text in the script" '.device.name == "a\"..os.exit()..\n\""' -p odd.lua
printf 'name,time_ms\np,135.02\n' >one.csv
graphcost fit -o thin.lua graph.yaml one.csv >/dev/null
costs "one row moves what it timed, and little else" \
    '(node("p").latency_ms / 135.02 - 1 | fabs < 0.05), (node("s").latency_ms / 0.28 | . > 0.5 and . < 2)' -p thin.lua

# The same machine, with convolutions whose two gradients each take three times as long as the forward product.
awk 'BEGIN {
    print "op,dtype,batch,channels,features,height,kernel,latency_us,with_backward_us"
    for (c = 64; c < 600; c *= 2) for (side = 16; side < 100; side += 8) {
        compute = 2 * side * side * c * c * 9 / 400e3
        print "conv,f32,1," c "," c "," side ",3," 50 + compute "," 150 + 7 * compute
    }
}' >conv.csv
cat >start.lua <<'E'
graphcost.preset {
  name = "start", throughput_gflops = 500, launch_us = 50,
  kernels = { { name = "forward", except = { "gradient" } }, { name = "backward", needs = { "gradient" } } },
}
E
prints "a table's gradients are reported apart" "conv.csv, gradients +44 " fit --keep-rates -p start.lua -o conv.lua conv.csv
given <<<'{params: {x: [1, 100, 50, 50], w: [100, 100, 3, 3]}, nodes: [{name: y, op: conv, in: [x, w], pads: 1}]}'
costs "and fitted to kernels of their own" \
    '(.device.kernels | map(.parallelization_efficiency) | (.[0] - 400/500 | fabs < 0.01), (.[1] - 400/500/3 | fabs < 0.01)),
     (total("latency_ms") / (0.15 + 7*2*2500*100*100*9/400e6) - 1 | fabs < 0.02), all(.nodes[]; .basis == "measured" or .latency_ms == 0)' \
    -p conv.lua -s mode=train -s optimizer=none

# Attention at 400 GFLOP/s, and a ring that carries three quarters of the larger tensor at 10 GB/s.
awk 'BEGIN {
    print "op,dtype,heads,kv_heads,head_dim,q_len,kv_len,ranks,bytes,latency_us"
    for (n = 256; n < 5000; n += 256) {
        print "attention,f32,8,2,128," n "," 2 * n ",,," 50 + 4 * 8 * n * 2 * n * 128 / 400e3
        print "all_gather,f32,,,,,,4," n * 1e5 "," 50 + 0.75 * n * 1e5 / 10e3
        print "reduce_scatter,f32,,,,,,4," n * 1e5 "," 50 + 0.75 * n * 1e5 / 10e3
    }
}' >others.csv
graphcost fit -o others.lua others.csv >/dev/null
given <<'E'
inputs: {q: [1, 8, 1000, 128], kv: [1, 2, 3000, 128], part: [10000000]}
nodes:
  - {name: a, op: attention, in: [q, kv, kv]}
  - {name: g, op: all_gather, in: part, ranks: 4}
  - {name: s, op: reduce_scatter, ranks: 4}
E
costs "a row of attention has its heads and both lengths" \
    'node("a").latency_ms / (0.05 + 4*8*1000*3000*128/400e6) - 1 | fabs < 0.03' -p others.lua
costs "a collective's bytes are its larger tensor's" \
    '(node("g"), node("s")).latency_ms / (0.05 + 0.75*160e6/10e6) - 1 | fabs < 0.03' -p others.lua

printf 'op,dtype,m,n,k,latency_us\nmatmul,tf32,1000,1000,1000,2000\n' >tf32.csv
graphcost fit -p h100-nvl --keep-rates -o tf32.lua tf32.csv >/dev/null
given <<<'{inputs: {x: [1000, 1000]}, nodes: [{name: y, op: linear, features: 1000}]}'
costs "a tf32 row is evidence for tf32" 'node("y").basis == "measured"' -p tf32.lua -s product_dtype=tf32
costs "and not for f32" 'node("y").basis == "related"' -p tf32.lua
printf 'op,dtype,rows,cols,latency_us,with_backward_us\narg_max,f32,8,8,2,5\n' >bad.csv
fails "a gradient that does not exist is refused" "bad.csv:2:1: arg_max has no gradient" fit -o bad.lua bad.csv

# Calls of relu at 20 GB/s, each of which reads and writes n floats.
jq -n '{traceEvents: [range(1; 13) as $i | ($i * 1e6) as $n |
    {ph: "X", cat: "cpu_op", name: "aten::relu", pid: 1, tid: 1, ts: ($i * 1e4), dur: 10,
     args: {"External id": $i, "Input Dims": [[$n]], "Input type": ["float"], "Input Strides": [[1]]}},
    {ph: "X", cat: "kernel", name: "relu", pid: 0, tid: 7, ts: ($i * 1e4), dur: (8 * $n / 20e3), args: {"External id": $i}}]}' >trace.json
echo 'graphcost.preset { name = "bare", launch_us = 0, kernels = { { name = "relu", ops = { "relu" } } } }' >bare.lua
prints "a trace needs no partner" "trace.json +12 " fit --keep-rates -p bare.lua -o traced.lua trace.json
costs "and its calls fit the kernels that name their operators" \
    '.device.kernels | length == 1, (.[0].memory_bandwidth_utilization - 20/100 | fabs < 0.005)' -p traced.lua

holds "a shipped name gets a warning" exits_saying 0 'h200 is a shipped' fit --keep-rates -p h200 --name h200 -o again.lua tf32.csv timings.csv
holds "a preset that is fitted again keeps its base, and only the kernels that differ" \
    bash -c 'grep -q "base = \"h100\"" again.lua && grep -q sgemm- again.lua && ! grep -q depthwise-small again.lua'

# An engine's kernels, on a machine whose only cost is 100 GB/s of memory. They reach half of that.
cat >engine.lua <<'E'
graphcost.preset { name = "engine", launch_us = 0, throughput_gflops = 1e15, matrix_gflops = { f8 = 1e15 },
  kernels = { { name = "experts", needs = { "experts" } }, { name = "latent", needs = { "decode" } },
    { name = "blocks", except = { "experts" }, needs = { "scaled", "compiled" } } } }
E
learns() { # learns LABEL KERNEL AWK
    awk "BEGIN { $3 }" >engine.csv
    graphcost fit --keep-rates -p engine.lua -o learnt.lua engine.csv >/dev/null
    costs "$1" ".device.kernels | named(\"kernel\"; \"$2\") | .memory_bandwidth_utilization - 0.5 | fabs < 0.01" -p learnt.lua
}
experts=op,dtype,weights,routing,width,expert_width,experts,chosen,tp,ep,tokens,latency_us
learns "balanced experts: each token's two are read, in three matrices that tp splits" experts "print \"$experts\"
    for (t = 1; t <= 16; t++) print \"experts,bf16,i4,balanced,4096,8192,64,2,2,1,\" t \",\" 2 * t * 3 * 4096 * 4096 / 2 / 50e3"
learns "random routing reads fewer" experts "print \"$experts\"
    for (t = 1; t <= 16; t++) print \"experts,bf16,bf16,,4096,4096,8,2,1,1,\" t \",\" 8 * (1 - 0.75 ^ t) * 3 * 4096 * 4096 * 2 / 50e3"
learns "a rank of ep reads its own" experts "print \"$experts\"
    for (t = 16; t <= 32; t++) print \"experts,bf16,bf16,balanced,4096,4096,32,2,1,8,\" t \",\" 4 * 3 * 4096 * 4096 * 2 / 50e3"
learns "a latent is read once, as key and value" latent 'print "op,dtype,cache,batch,heads,kv_len,latency_us"
    for (b = 1; b <= 16; b++) print "latent_decode,bf16,f8," b ",8,65536," b * 65536 * 576 / 50e3'
learns "a product with scales for blocks" blocks 'print "op,dtype,scales,m,n,k,engines,latency_us"
    for (m = 1; m <= 16; m++) print "matmul,f8,block," m ",16384,16384,3," 16384 * 16384 / 50e3'
while IFS='|' read -r row pattern; do
    printf '%s\n' op,dtype,scales,width,expert_width,experts,chosen,tokens,latency_us,with_backward_us "$row" >bad.csv
    fails "$row is refused" "^bad.csv:2:[0-9]+: $pattern" fit -o bad.lua bad.csv
done <<'E'
experts,bf16,rows,64,64,8,2,4,10,|scales is none, tensor, channel, block or group
experts,bf16,,64,64,8,9,4,10,|4 tokens cannot each choose 9 of 8
experts,bf16,,64,64,8,2,4,10,30|an engine's kernel has no gradient
E

finish
