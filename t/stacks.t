#!/bin/bash
# Stacks: their settings, refusals, kernels and command lines, and the shipped serving engines.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

# stack FILE FIELDS
stack() {
    echo "graphcost.stack { name = '${1%.lua}', $2 }" >"$1"
}

# launches LABEL COMMAND ARGS...: with its lines joined, the command is exactly that.
launches() {
    holds "$1" diff <(echo "$2") <(graphcost "${@:3}" --format launch 2>/dev/null | tr -d '\134' | xargs -d '\n' | tr -s ' ')
}

given <<END
graphcost: 1
dims: {batch: 4, d: 8}
inputs: {x: [batch, d]}
nodes: [{name: fc, op: linear, features: d}, {name: act, op: relu}]
END
cp graph.yaml own.yaml
echo 'settings: {launch_us: 7}' >>own.yaml

stack a.lua 'settings = { launch_us = 5, fusion = "compiler", ["dim.batch"] = 2, ["dim.tp"] = 8 }, options = { n = 3 }'
costs "a stack's settings win over the preset's" '.device.launch_us == 5 and .summary.launches == 1' -p h100 stack=a.lua
costs "a dim that the graph lacks is ignored" '.dims == {batch: 2, d: 8}' stack=a.lua
costs "the user's win over them" '.device.launch_us == 9 and .summary.launches == 2' stack=a.lua launch_us=9 -f none
costs "and may multiply them" '.device.launch_us == 10' stack=a.lua launch_us=x2
holds "and so do the graph's" satisfies '.device.launch_us == 7' report own.yaml stack=a.lua
costs "JSON has those that stand" '.stack == {name: "a", description: null, options: {n: 4},
    settings: {"dim.batch": 2, fusion: "compiler"}}' stack=a.lua launch_us=9 stack.n=4
costs "and no stack by default" 'has("stack") | not'
prints "the header names it" 'stack: a  fusion: compiler' report graph.yaml stack=a.lua
prints "it is listed with its settings" '^a .*launch_us=5' list stacks --lua a.lua
refuses "an unknown name" "unknown stack 'vlm'; did you mean 'vllm'" stack=vlm
refuses "an engine needs a graph that can be served" "mode=serve needs the dims" stack=vllm
refuses "an unknown option" "'a' has no option 'm'" stack=a.lua stack.m=1

stack options.lua 'settings = { fusion = "compiler", ["fusion.compiles"] = true }'
costs "its heuristic's options lapse with it" '.stack.settings == {}' stack=options.lua -f none

cat >chain.lua <<END
graphcost.stack { name = "low", settings = { launch_us = 1 },
  defaults = function(job) return { launch_us = job.dims.batch, host_us = job.device.cores } end,
  refuse = function(job) if job.dims.batch > 8 then return "low says no" end end,
  launch = function(job) return "low " .. job.settings.launch_us end }
graphcost.stack { name = "free", base = "low", refuse = false }
graphcost.stack { name = "high", base = "low", settings = { launch_us = 50 },
  refuse = function(job) if job.dims.d > 8 then return "high says no" end end,
  launch = function(job, inherited) return inherited .. " high " .. job.summary.total_macs end }
END
costs "defaults follow the job and the device" '.device.launch_us == 6 and .device.host_us == 132' \
    --lua chain.lua stack=low batch=6 -p h100
costs "a stack's settings win over its base's defaults" '.device.launch_us == 50 and .device.host_us == 132' \
    stack=chain.lua -p h100
refuses "its base still refuses" 'high cannot run this: low says no' stack=chain.lua batch=9
refuses "and so does it" 'high says no' stack=chain.lua d=9
costs "unless the refusals are lifted" '.dims.batch == 9' --lua chain.lua stack=free batch=9
launches "launch has its base's command, and the totals" "low 50 high $((4 * 8 * 8))" report graph.yaml stack=chain.lua
refuses "a wrong size is the graph's fault, not the stack's" "unknown dim 'nope'" stack=chain.lua batch=nope
holds "a sweep goes on past what it refuses" exits_saying 0 'low says no' sweep graph.yaml stack=chain.lua --over batch=8,9

stack show.lua 'launch = function(job)
  local s = job.settings
  return table.concat({ s.generate, s.param_dtype, s.dtype, s.dp, s.mode, s.memory_reserve, job.dims.tp,
    tostring(s.lora_rank), tostring(s.fold), tostring(job.given.generate), tostring(job.given.dp) }, " ") end'
launches "settings are resolved" "2048 f8 f32 1 infer 0.16 1 nil true true nil" \
    report graph.yaml stack=show.lua generate=2k param_dtype=fp8 memory_reserve=x2

stack kernel.lua 'kernels = { { name = "slow", ops = { "matmul" }, minimum_time = 1 } },
  defaults = function(job) if job.device.name == "a100" then return { ["kernel.slow.minimum_time"] = 2 } end end'
costs "its kernel is used, though the preset's are faster" \
    '(node("fc") | .kernel == "slow" and (.latency_ms | near(1000))) and node("act").kernel == "stream"' -p h100 stack=kernel.lua
costs "with constants for each device" 'node("fc").latency_ms | near(2000)' -p a100 stack=kernel.lua
stack clash.lua 'kernels = { { name = "stream" } }'
refuses "a kernel with a preset's name" "has a kernel 'stream' too" -p h100 stack=clash.lua

while IFS='|' read -r label fields pattern; do
    stack bad.lua "$fields"
    refuses "$label" "bad.lua.*$pattern" stack=bad.lua --format launch
done <<'END'
an unknown key|setings = {}|did you mean 'settings'
an unknown setting|settings = { zeor = 1 }|unknown setting 'zeor'
a setting's wrong value|settings = { mode = "fast" }|mode is infer, train or serve
a stack that sets the stack|settings = { stack = "vllm" }|give it as .base.
a script as a setting|settings = { fusion = "x.lua" }|a name, not a file
defaults that are no table|defaults = function() return 3 end|defaults returns a table
defaults that are a list|defaults = function() return { 3 } end|settings
a refusal with no reason|refuse = function() return true end|refuse returns why
a command that is no text|launch = function() return {} end|launch returns a command line
no command|description = "none"|has no function .launch.
a definition while it is asked|refuse = function() graphcost.stack { name = "b" } end|while a script loads
END
echo 'graphcost.stack { name = "vllm" }' >taken.lua
refuses "a shipped name" "'vllm' is a shipped name" stack=taken.lua
refuses "a command line with no stack" 'set stack=NAME' --format launch
fails "or from another command" "or markdown, not 'launch'" sweep graph.yaml --over d=1,2 --format launch
stack escape.lua 'launch = function() return "a\27[2J\nb" end'
prints "control characters are spelt out" '^a\\x1b\[2J$' report graph.yaml stack=escape.lua --format launch

mkdir model saved
cat >model/config.json <<END
{"model_type": "mixtral", "hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 4, "vocab_size": 1024,
 "num_attention_heads": 8, "num_key_value_heads": 8, "num_local_experts": 8, "num_experts_per_tok": 2, "dtype": "bfloat16"}
END
file=model
costs "an engine serves, with a compiler's fusion" '.summary.per_token_ms > 0 and .stack.settings.fusion == "compiler"' \
    -p h100 stack=sglang

# Each flag and its meaning are from the engine's own documents.
launches "vLLM's flags" "vllm serve model --tensor-parallel-size 2 --pipeline-parallel-size 2 --kv-cache-dtype fp8 \
--gpu-memory-utilization 0.95 --enforce-eager" \
    report model -p h100 stack=vllm tp=2 pp=2 state_dtype=f8 memory_reserve=0.05 runtime=eager
prints "ranks that share experts are one server" 'size 1 --data-parallel-size 4' \
    report model -p h100 stack=vllm dp=8 ep=4 --format launch
prints "and the others are copies" '^# Run 2 of these' report model -p h100 stack=vllm dp=8 ep=4 --format launch
launches "SGLang's tp counts every device" "python -m sglang.launch_server --model-path model --tp-size 8 --dp-size 4 \
--enable-dp-attention --ep-size 8 --moe-a2a-backend deepep" report model -p h100 stack=sglang tp=2 dp=4 ep=8
launches "TensorRT-LLM's options go in a file" "cat >options.yaml <<'END' enable_attention_dp: true END trtllm-serve \
model --tp_size 4 --ep_size 4 --extra_llm_api_options options.yaml" report model -p h100 stack=trtllm dp=4 ep=4
prints "weights that no flag can quantise" 'checkpoint whose weights are quantised to i4' \
    report model -p h100 stack=vllm param_dtype=i4 --format launch
cp -r model "it's a model"
holds "a shell reads a name back" diff <(echo "it's a model") \
    <(bash -c "vllm() { echo \"\$2\"; }; $(graphcost report "it's a model" stack=vllm --format launch)")

refuses "an engine does not train" 'set mode=serve' stack=vllm mode=train
refuses "nor keep an i4 cache" 'no KV cache in i4' stack=sglang state_dtype=i4
refuses "vLLM spreads experts over all devices" 'set ep=4 or ep=1' stack=vllm tp=4 ep=2
refuses "TensorRT-LLM's attention is by dp or by tp" 'set tp=1 dp=4' stack=trtllm tp=2 dp=2 ep=4

stack only.lua 'settings = { mode = "train" }, refuse = function(job) if job.settings.pp ~= 2 then return "pp=2 only" end end,
  launch = function(job) return "pp " .. job.settings.pp .. " on " .. job.summary.devices end'
plan=(plan model -p h100 stack=only.lua --global-batch 16)
holds "plan passes over what is refused" satisfies 'length > 1 and all(.settings.pp == 2)' "${plan[@]}" --devices 8
launches "and prints its best layout's command" "pp 2 on 8" "${plan[@]}" --devices 8
fails "and says why if that is everything" 'pp=2 only' "${plan[@]}" --devices 1
holds "no plan has no command" exits_saying 1 '^No plan keeps' "${plan[@]}" --devices 8 --max memory=1 --format launch

explore 100x30 "graphcost graph.yaml"
press M
shows "the explorer lists the stacks" 'vllm +refused +mode=serve needs'
press Escape
shows "and closes the list" 'q quit'
press : 'set stack=a.lua' Enter
shows "it shows a user's" 'stack: a '
press : 'write saved/s.yaml' Enter
shows "saves it" 'Wrote|Saved'
holds "in a scenario that names the file" satisfies '.device.launch_us == 5' report saved/s.yaml
stack a.lua 'settings = { fusion = "elementwise" }, launch = function() return "go on" end'
shows "reloads it" 'fusion: elementwise'
press : 'export run.sh' Enter
holds "and exports its command" eventually grep -qx 'go on' run.sh

finish
