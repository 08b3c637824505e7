#!/bin/bash
# Block types, and the schemes that param_dtype names.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"
# shellcheck source=t/models/config.sh
. "$SOURCE/t/models/config.sh"

config '"model_type": "llama", "hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 8'
layer='(2*256*256 + 2*256*128 + 3*256*512)' table=25600 norms='(17*256)'
costs "nf4 has 36 bytes for 64 values, and spares the embedding and the head" \
    ".summary.param_bytes == 8*$layer*36/64 + 2*(2*$table + $norms)" param_dtype=nf4
costs "adapters train beside it" '.summary.trainable_params == 8*4*(2*512 + 2*384 + 3*768)' \
    param_dtype=NF4 mode=train lora_rank=4
# Layers 0, 3, 6 and 7 of eight get q6_k for their values and their last product.
wider="($table + 4*(256*128 + 256*512))"
costs "q4_k_m" ".summary.param_bytes == (2*$table + 8*$layer - $wider)*144/256 + $wider*210/256 + 4*$norms" \
    param_dtype=Q4_K_M
holds "a sweep compares mixes" satisfies 'map(.summary.param_bytes) | . == sort and (unique | length) == 3' \
    sweep config.json --over param_dtype=q3_k_m,q4_k_m,q8_0
costs "a glob gives one tensor a block type" ".summary.param_bytes == 2*($table + 8*$layer + $norms) + $table*18/32" \
    dtype.embedding=q4_0
costs "a cache in q4_0" '.summary.state_bytes == 8*2*128*512*18/32' state_dtype=q4_0
refuses "nothing is computed in a block type" 'set param_dtype or state_dtype' dtype=q8_0
refuses "a near name is offered" "did you mean 'q4_k_m'" param_dtype=q4_k_mm
config '"model_type": "llama", "hidden_size": 288, "intermediate_size": 512, "head_dim": 64, "tie_word_embeddings": true'
costs "rows that are no multiple of 256 take a larger type" \
    '.summary.param_bytes == (28800 + 2*288*(256 + 2*128 + 2*512))*34/32 + 2*288*(256 + 512)*210/256 + 4*5*288' \
    param_dtype=q6_k

# The sizes of the published Llama-3.1-8B files, less the 256 bytes of their rotary factors.
file=$SOURCE/examples/llama.yaml
costs "a graph file takes a mix too" '.summary.param_bytes == 8532934912 - 256' param_dtype=q8_0
config '"model_type": "llama", "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
    "num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128256'
costs "Llama-3.1-8B in q4_k_m" '.summary.param_bytes == 4912898304 - 256' param_dtype=q4_k_m
costs "and in q5_k_s" '.summary.param_bytes == 5591458048 - 256' param_dtype=q5_k_s

given <<'END'
inputs: {x: [1, 96]}
nodes: [{name: a, op: linear, features: 256}, {name: b, op: linear, features: 8}, {name: c, op: linear, features: 4}]
END
cat >mine.lua <<'END'
graphcost.scheme { name = "mine", dtype = "q4_k", choose = function(params)
  for _, param in ipairs(params) do param.dtype = param.use == "linear" and "q4_k q8_0" end
end }
graphcost.scheme { name = "wrong", dtype = "i8", choose = function(params) params[1].dtype = "q9" end }
END
costs "a script's scheme" '.summary.param_bytes == 96*256*34/32 + 8*144 + 4*32' --lua mine.lua param_dtype=mine
refuses "an unknown type is placed in the script" "mine.lua:4.*a.weight is the string 'q9'" --lua mine.lua param_dtype=wrong
prints "schemes are listed" 'q4_k_m' list schemes

given <<'END'
inputs: {x: [1, 256]}
nodes: [{name: router, op: linear, features: 256}, {name: linear_2, op: linear, features: 4}]
END
costs "a name makes no router, and unmakes no head" '.summary.param_bytes == 256*256*36/64 + 256*4*4' param_dtype=nf4
costs "under a mix either" '.summary.param_bytes == 256*144 + 4*210' param_dtype=q4_k_m
given <<'END'
inputs: {x: [1, 256]}
blocks:
  layer:
    inputs: [h]
    nodes: [{name: pick, op: linear, features: 8}, {op: top_k, k: 2}, {name: wide, op: linear, in: h, features: 256}]
nodes: [{block: layer, repeat: 2}]
END
costs "a top-k makes a router, and a layer has no head" '.summary.param_bytes == 2*(256*8*4 + 256*256*36/64)' param_dtype=nf4

finish
