#!/bin/bash
# Scripts: presets, operators, models, run, and the sandbox.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

given <<'E'
dims: {n: 10}
inputs: {x: [n, 100]}
nodes: [{name: e, op: exp}, {name: r, op: relu}]
E
cat >p.lua <<'E'
graphcost.preset { name = "first", base = "gpu_optimized", weights = { cmp = 9 } }
graphcost.preset {
  name = "second", base = "first", options = { factor = 2 },
  cost = function(node, cost, device)
    if node.op == "exp" then return { traffic_bytes = cost.traffic_bytes * device.options.factor * 1e6 } end
  end,
}
E
costs "a preset builds on its base; a file gives its last" '.device.name == "second", node("r").weighted_cost == 9000, .device.weights.exp == 3' -p p.lua
costs "latency follows from what cost returns" 'node("e") | .traffic_bytes == 8000*5e6, (.latency_ms | near(0.005 + 40))' -p p.lua -s preset.factor=5
mkdir -p config/graphcost && cp p.lua config/graphcost/
costs "the config folder is loaded" '.device.name == "first"' -p first
refuses "unless --no-config is given" "unknown preset 'first'" -p first --no-config
rm -r config

script() { # script LABEL PATTERN CODE
    printf -- '-- line 1\n%s\n' "$3" >s.lua
    refuses "$1" "$2" -p s.lua
}
script "a syntax error has its line" "^s.lua:2: " 'x = = 1'
script "so has a misspelt field" "^s.lua:2: .*did you mean 'launch_us'" 'graphcost.preset { name = "p", lanch_us = 1 }'
script "and an error in a hook" "^s.lua:3: .*did you mean 'inputs'" $'graphcost.preset { name = "p", cost = function(n)\n return n.input end }'
script "and a wrong answer" "^s.lua:2: latency_ms must be .* gave the number -1" 'graphcost.preset { name = "p", cost = function() return { latency_ms = -1 } end }'
script "a node cannot be written to" "^s.lua:2: .*read-only" 'graphcost.preset { name = "p", cost = function(n) n.op = "x" end }'
script "a shipped name is refused" "shipped name" 'graphcost.preset { name = "h100" }'
script "a file must define a preset" "defines no preset" 'local x = 1'
script "there are no files" "^s.lua:2: io.open is not available" 'io.open("x", "w")'
script "there is no bytecode" "attempt to load a binary" 'assert(load("\27Lua"))'
script "a loop under xpcall is stopped" "^s.lua:2: .*time limit" 'while true do xpcall(function() while true do end end, function() while true do end end) end'
script "growth is stopped" "^s.lua:2: .*memory limit" 'local t, s = {}, ("x"):rep(1e3):rep(1e4) while true do t[#t + 1] = s .. #t end'
script "a pattern that backtracks is refused" "^s.lua:2: .*find could run past" '("a"):rep(1e4):find(".-.-.-.-b")'
script "so is an endless repeat" "^s.lua:2: .*rep could run past" '(""):rep(math.maxinteger)'
script "and a finaliser" "__gc" 'setmetatable({}, { __gc = function() while true do end end })'

slip() { # slip LABEL CLAIM BODY
    printf 'graphcost.preset { name = "p", options = { factor = 2, gelu = 3 }, cost = function(node, cost, device)\n%s end }\n' "$3" >s.lua
    costs "$1" "$2" -p s.lua
}
slip "a misspelt figure is a warning, once" $'.warnings == ["s.lua:2: cost has no \'latncy_ms\'; did you mean \'latency_ms\'?"]' \
    'return { latency_ms = cost.latncy_ms }'
slip "also when it is set" 'warns("s.lua:2: cost has no")' 'cost.time = 1; assert(cost.time == 1); return cost'
slip "so is a misspelt class" $'warns("did you mean \'mac\'")' 'return { macs = cost.counts.macs }'
slip "a misspelt option" $'warns("did you mean \'factor\'"), total("latency_ms") == 2' 'return { latency_ms = device.options.factr or 1 }'
slip "and a misspelt field of the device" $'warns("did you mean \'launch_us\'")' 'return { latency_ms = device.lanch_us }'
slip "a probe is none" '.warnings == [], total("latency_ms") == 2' \
    'return { latency_ms = device.options.sram or device.options[node.op] or device.vendor or cost.kernel or 1 }'
slip "an edit that is not returned is one" 'warns("s.lua:1: this function sets cost.latency_ms, but does not return")' 'cost.latency_ms = 1'
slip "and an edit of what follows from the rest" 'warns("cost.compute_ms, which has no effect")' 'cost.compute_ms = 1; return cost'
slip "an edit that is returned counts" '.warnings == [], total("latency_ms") == 2' 'cost.latency_ms = 1; return cost'
slip "cost has the report's figures" '.warnings == [], node("r").io_bytes == 1000 + 0 + 8000' \
    'assert(cost.duration_ms == cost.latency_ms); return { io_bytes = cost.useful_flops + cost.cached_bytes + cost.resident_bytes }'
slip "a slip is told in a plain run" 'warns("device.options has no")' 'return { latency_ms = device.options.factr }'
echo '{"model_type": "llama", "hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}' >c.json
holds "and in a request of many steps" satisfies 'warns("device.options has no")' report c.json -p s.lua mode=serve prefill_chunk=128 batch=8
echo 'graphcost.fusion { name = "f", options = { eager = true }, fuse = function(_, _, _, options) return options.eagre end }' >f.lua
costs "a heuristic's misspelt option is a warning" $'warns("f.lua:1: options has no \'eagre\'; did you mean \'eager\'?")' -f f.lua
echo 'graphcost.op { name = "narrow", shape = function() return { shape = { 4 }, dtpye = "i8" } end }' >narrow.lua
given <<<'{inputs: {x: [4]}, nodes: [{op: narrow}]}'
costs "so is an output's misspelt key" $'warns("the key \'dtpye\'")' --lua narrow.lua

cat >op.lua <<'E'
graphcost.op {
  name = "halves", family = "elementwise",
  shape = function(node)
    assert(node.attrs.mode == "fast")
    return { node.attrs.rows, 50 }, { shape = { 1 }, dtype = "i8" }
  end,
  counts = function(node) return { exp = node.outputs[1].elements } end,
}
E
given <<'E'
dims: {n: 10}
inputs: {x: [n, 100]}
nodes: [{name: y, op: halves, rows: 2*n, mode: fast, out: [a, b]}]
E
costs "an operator has shapes, types, attributes and counts" 'shape("a") == [20, 50], node("y").counts.exp == 1000, total("traffic_bytes") == 4000 + 4000 + 1' --lua op.lua
prints "explain shows a script's counts" "exp: .* = 1,000$" explain graph.yaml y --lua op.lua
echo '{inputs: {x: [2, 3, 5], w: [2, 5, 7]}, nodes: [{name: p, op: matmul, in: [x, w]}]}' >product.yaml
cat >fields.lua <<'E'
graphcost.preset {
  name = "fields",
  cost = function(node)
    local seen, sizes = {}, node.gemm
    for key, value in pairs(node) do seen[key] = value end
    assert(seen.name == "p" and seen.inputs[2].name == "w")
    return { traffic_bytes = 1000 * sizes.batch + 100 * sizes.m + 10 * sizes.n + sizes.k }
  end,
}
E
holds "a node has its names and its product's sizes, which pairs lists" satisfies 'total("traffic_bytes") == 2375' report product.yaml -p fields.lua

with_gradient() { # with_gradient LABEL GRADIENT CLAIM
    echo "graphcost.op { name = 'mix', shape = function(n) return n.inputs[1].shape end,
        counts = function(n) return { mul = n.inputs[1].elements } end, gradient = $2 }" >mix.lua
    holds "$1" satisfies "$3" report mixed.yaml --lua mix.lua mode=train optimizer=none
}
echo '{inputs: {x: [10]}, params: {a: [10], b: [10]}, nodes: [{name: h, op: add, in: [x, a]}, {name: m, op: mix, in: [h, b]},
    {name: y, op: add, in: [m, a]}]}' >mixed.yaml
made='[.nodes[] | select(.op == "mix_grad")]'
with_gradient "a gradient keeps the inputs and does twice the work" '{}' \
    "($made | length == 1, .[0].counts.mul == 20, (.[0].outputs | length) == 2), .summary.saved_bytes == 2*40"
with_gradient "unless it says what it keeps and counts" \
    '{ inputs = { 1 }, keeps = {}, counts = function(n) return { exp = #n.inputs * n.outputs[1].elements } end }' \
    "(${made}[0] | .counts.exp == 20, .flops == 20, (.outputs | length) == 1), .summary.saved_bytes == 40"
with_gradient "it learns which gradients are needed" \
    '{ inputs = { 2 }, counts = function(_, needed) return { exp = (needed[1] and 1 or 0) + (needed[2] and 10 or 0) } end }' \
    "${made}[0].counts.exp == 10"
with_gradient "it may keep the output" '{ keeps = {}, keeps_output = true }' '.summary.saved_bytes == 2*40'
prints "convert says that its file needs the script" "warning: the operator 'mix' is a script's" convert mixed.yaml --lua mix.lua
with_gradient "or pass none on" false "$made == [], .summary.unknown_nodes == 0"
with_gradient "without one the step has an unknown node" nil '.summary.unknown_nodes > 0'

echo 'graphcost.preset { name = "p", cost = function(node) return { latency_ms = node.phase == "backward" and 2 or 1 } end }' >phased.lua
echo '{inputs: {x: [2, 2]}, nodes: [{op: linear, features: 2}]}' >one.yaml
holds "a node knows its phase" satisfies 'total("latency_ms") == 1 + 2' report one.yaml -p phased.lua mode=train optimizer=none

echo 'graphcost.preset { name = "p", kernels = { { name = "k" } },
    cost = function(_, _, device) return { latency_ms = device.kernels[1].overlap } end }' >kernel.lua
holds "a script sees each edit of a kernel" satisfies '[.[].summary.total_latency_ms] == [0.25, 0.25, 0.5, 0.5]' \
    sweep one.yaml -p kernel.lua --over kernel.k.overlap=0.25,0.5 --over launch_us=1,2

op_gives() { # op_gives LABEL PATTERN VALUES
    echo "graphcost.op { name = 'halves', shape = function() return $3 end }" >wrong.lua
    refuses "$1" "^wrong.lua:1: $2" --lua wrong.lua
}
op_gives "a nil does not cut a shape short" "item 2 of a shape is nil" '{ 4, nil, 8 }, {}'
op_gives "wherever it stands" "item 1 of a shape is nil" '{}, { shape = { nil, 2, nil, 4, nil } }'
op_gives "nor does counting from 0" "item 2 of a shape is nil" '{ [0] = 4, 8 }, {}'
op_gives "a missing shape is no scalar" "a shape must be a list, but is nil" '{}, { dtype = "i8" }'
op_gives "nor is a misspelt one" "a shape must be a list" '{}, { shap = { 2 } }'
op_gives "a message says what was given" "item 1 of a shape must be a whole number, but is the number 2.5" '{ 5 / 2 }, {}'

echo '{dims: {n: 4}, assumed: [n], inputs: {x: [n]}, nodes: [{op: exp}, {op: neg}, {op: relu}]}' >chain.yaml
echo 'graphcost.fusion { name = "f", groups = function(g) return { { g.nodes[1], g.nodes[9], g.nodes[2] } } end }' >gap.lua
fails "a nil in a group is an error" "^gap.lua:1: item 2 of a group is nil" report chain.yaml -f gap.lua
echo 'graphcost.preset { name = "p", kernels = { { name = "k", ops = { nil, "exp", nil, "neg", nil } } } }' >gap.lua
fails "and in a definition" "^gap.lua:1: item 1 of ops is nil" report chain.yaml -p gap.lua
echo 'graphcost.fusion { name = "f", fuse = function(_, _, edge) return edge.tensor.elements ~= 4 or edge.typo end }' >typo.lua
for command in "report" "sweep --over dim.n=2,4" "check --max flops=12 --largest n"; do
    read -ra words <<<"$command"
    fails "a script's error is no refused size in $command" "^typo.lua:1: .*no field 'typo'" "${words[@]}" chain.yaml -f typo.lua
done

echo '{inputs: {x: [8, 8]}, nodes: [{op: linear, features: 8}, {name: p, op: softmax}, {op: matmul, in: [p, x]}]}' >router.yaml
holds "flash does not take a router for attention" satisfies '.summary.launches == 3' report router.yaml -f flash

# Were a heuristic quadratic in a node's operands or readers, it would run past its time limit.
awk -v n=20000 'BEGIN {
    print "inputs: {x: [8, 8]}\nnodes:"
    for (i = 0; i < n; i++) print "- {name: p" i ", op: matmul, in: [x, x]}\n- {name: r" i ", op: relu}"
    print "- name: all\n  op: sum\n  in:"; for (i = 0; i < n; i++) print "  - r" i
    for (i = 0; i < n; i++) print "- {op: neg, in: all}"
}' >wide.yaml
for heuristic in elementwise compiler flash relative; do
    prints "$heuristic takes a node with many operands and readers" "nodes +60,001" report wide.yaml --top 1 -f $heuristic
done

cat >model.lua <<'E'
graphcost.model { types = { "toy" }, build = function(config)
  return { dims = { batch = 2 }, inputs = { x = { "batch", config.width } }, nodes = { { op = "linear", features = 3 } } }
end }
E
given_as config.json <<<'{"model_type": "toy", "width": 7}'
costs "a script adds a model family" 'total("macs") == 5*7*3' --lua model.lua -D batch=5

cat >run.lua <<'E'
local model = graphcost.fusion_model {}
print(model:cost_separate(3, 1024), model:cost_fused(3, 1024), ("%.5f %.5f"):format(model:fusion_benefit(3, 1024), model:fusion_benefit(5, 1024)))
print((pcall(model.cost_fused, model, 0, 1)), graphcost.load(arg[1]):cost { ["dim.batch"] = arg[2] }.summary.total_macs)
return 7
E
holds "run has the relative model" exits_saying 7 $'^3102.0\t2058.3\t0.33646 0.60184$' run --lua model.lua run.lua config.json 4
holds "and costs graphs" exits_saying 7 $'^false\t84$' run --lua model.lua run.lua config.json 4
fails "a bad graph is reported from the script's line" "^run.lua:3: .*cannot open" run run.lua missing.yaml

cat >built.lua <<'E'
for depth = 1, 100 do
  local nodes = {}
  for i = 1, depth do nodes[i] = { op = "linear", features = "d" } end
  local graph = graphcost.graph { dims = { d = 4 }, inputs = { x = { 2, "d" } }, nodes = nodes, settings = { d = 8 } }
  print(graph:cost().summary.total_macs, graph:cost { d = 16 }.summary.total_macs)
end
E
prints "a script builds graphs" "^$((100 * 2 * 8 * 8))"$'\t'"$((100 * 2 * 16 * 16))$" run built.lua

run_fails() { # run_fails SOURCE PATTERN
    echo "$1" >wrong.lua
    fails "$1 is refused" "$2" run wrong.lua
}
echo '{inputs: {x: [4]}, nodes: [{op: relu}]}' >one.yaml
run_fails 'graphcost.load(3)' 'takes a path, but was given the number 3'
run_fails 'graphcost.graph "one.yaml"' "takes a table with .inputs. and .nodes., but was given the string"
run_fails 'graphcost.graph { inputs = { x = { 4 } }, nodes = { { op = "rleu" } } }' "^wrong.lua:1: .*did you mean 'relu'"
run_fails 'graphcost.graph { inputs = { x = { 4 } }, nodes = { { op = print } } }' "^wrong.lua:1: .*op"
run_fails 'graphcost.load("one.yaml").cost{}' 'write graph:cost'
run_fails 'graphcost.load("one.yaml"):cost("n=2")' "takes a table of settings, but was given the string 'n=2'"
run_fails 'graphcost.fusion{name = "x", fuse = "yes"}' "fuse must be a function, but is the string 'yes'"

# require
mkdir -p beside/lib
cat >beside/main.lua <<'L'
local rates, again = require "lib.rates", require "lib.rates"
assert(rates == again and require "quiet" == true)
graphcost.preset { name = "shared", launch_us = 0, memory_bandwidth = 1e15, throughput_gflops = rates.gflops }
L
echo 'return { gflops = require "lanes" * require "clock" }' >beside/lib/rates.lua
echo 'return 4' >beside/lib/lanes.lua
echo 'return 2' >beside/clock.lua
: >beside/quiet.lua
given <<<'{inputs: {x: [8000]}, nodes: [{op: relu}]}'
costs "require finds files beside the script, and beside one that it requires" 'total("latency_ms") | near(8000 / 8e6)' -p beside/main.lua
keeps "a report does not replace a required file" beside/clock.lua . report graph.yaml -p beside/main.lua -o beside/clock.lua
echo 'return 2 +' >beside/clock.lua
refuses "an error is placed in the required file" "^beside/clock.lua:2: " -p beside/main.lua
echo 'return (require "lib.rates")' >beside/clock.lua
refuses "files that require each other" "^beside/clock.lua:1: beside/lib/rates.lua is still loading" -p beside/main.lua
echo 'return 1' >outside.lua
echo 'return 1' >notes.txt
ln -s ../notes.txt beside/linked.lua
requires() { # requires LABEL PATTERN CODE
    echo "$3" >beside/tries.lua
    refuses "$1" "$2" --lua beside/tries.lua
}
requires "require does not leave the folder" "tries.lua:1: require cannot load" 'require "../outside"'
requires "nor take a whole path" "require cannot load" "require '$PWD/outside'"
requires "nor look in the working folder" "no script outside.lua is beside this one" 'require "outside"'
requires "whatever a chunk is named" "no script outside.lua" 'load("local m = require \"outside\"", "@main.lua")()'
requires "nor follow a link to another kind of file" "no script linked.lua" 'require "linked"'
requires "a name with its extension" "leave out the .lua" 'require "quiet.lua"'

# Names that no node has
given <<<'{inputs: {x: [1, 3, 8, 8]}, nodes: [{op: conv, features: 4, kernel_shape: 3}, {op: relu}]}'
cat >names.lua <<'L'
local TAILS = { relu = true, ["Gelu"] = true, sigmod = { depth = 1 } }
graphcost.fusion { name = "names", options = { op = "any" }, fuse = function(p, c, edge, options)
  local kind = c.family
  return p.op == "Conv" and "Relu" == c.op or kind ~= 'elementwize' and c.op == "elementwise" or TAILS[c.op]
    or p.phase == "back" and p.family == "relu"
end }
L
warned() {
    costs "$1" "warns(\"$2\")" -f names.lua
}
warned "ONNX's spelling of an operator" "names.lua:4: no node's op is 'Conv'; scripts know that operator as 'conv'"
warned "on the left, and twice in a line" "names.lua:4: no node's op is 'Relu'"
warned "a family, through a local" "no node's family is 'elementwize'; did you mean 'elementwise'"
warned "a family taken for an operator" "that is a family, so compare node.family"
warned "and the reverse" "of the family 'elementwise'"
warned "a phase" "names.lua:5: no node's phase is 'back'"
warned "the keys of a table that is looked up by operator" "names.lua:1: no node's op is 'sigmod'; did you mean 'sigmoid'"
costs "each once" '.warnings | length == 8' -f names.lua
costs "and only of a script that is in use" '.warnings == []' --lua names.lua -f compiler
cat >names.lua <<'L'
-- p.op == "Conv"
--[==[ ]] p.op == "Conv" ]==]
graphcost.fusion { name = "names", options = { op = "any" }, fuse = function(p, c, edge, options)
  local note = 'p.op == "Conv"'
  return p.op:upper() == "CONV" and c.op == "re" .. "lu" and options.op == "any" or c.op == "later"
    or c.op == "conv_grad" or c.op == "accumulate"
end }
graphcost.op { name = "later", shape = function(node) return node.inputs[1].shape end }
L
costs "what may be true is not pointed out" '.warnings == [] and .summary.launches == 1' -f names.lua

mkdir live
echo 'return "first"' >live/word.lua
cat >live/talks.lua <<'E'
print("loaded")
graphcost.fusion { name = "talks", fuse = function(producer, consumer)
  print(require "word", producer.op, consumer.op)
  assert(require "word" ~= "last", "enough")
end }
E
echo '{inputs: {x: [4]}, nodes: [{op: relu}, {op: exp}]}' >two.yaml
explore 80x24 "graphcost two.yaml -f live/talks.lua"
shows "the explorer says that scripts printed" 'Scripts printed 2 lines; O shows'
press O
shows "and shows the log" '^ +first  relu  exp$'
press Escape
echo 'return "second"' >live/word.lua
shows "it reloads when a required file is saved" 'Reloaded'
press O
shows "and the log is the new one" '^ +second  relu  exp$'
press Escape
echo 'return "last"' >live/word.lua
shows "a script may fail" 'enough'
press O
shows "after what it printed" '^ +last  relu  exp$'

finish
