#!/bin/bash
# How each quantiser's checkpoints are stored.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"
# shellcheck source=t/models/config.sh
. "$SOURCE/t/models/config.sh"

# The params of one layer's attention and feed-forward layer, of the embedding or the head, and of all norms.
attention='(2*32*32 + 2*32*16)' mlp='(3*32*48)' table=3200 norms='(5*32)'
layers="(2*($attention + $mlp))"

quantised() {
    config '"model_type": "llama", "quantization_config": {'"$1"'}'"${2:+, $2}"
}

# stores LABEL PACKED BYTES: so many params take BYTES each, and the rest 2, with no warning.
stores() {
    costs "$1" "(.summary.param_bytes | near(2*(2*$table + $layers + $norms - ($2)) + ($2)*($3))), .warnings == []"
}

gptq='"quant_method": "gptq", "bits": 4, "group_size": 32' four='(0.5 + 20/8/32)'
quantised "$gptq"
stores "gptq: scales and zero points" "$layers" "$four"
quantised "$gptq" '"torch_dtype": null'
costs "without a dtype, the rest has 16 bits" ".summary.param_bytes == 2*(2*$table + $norms) + $layers*$four, warns(\"bf16 is taken\")"
quantised "$gptq"', "lm_head": true'
stores "its head, if it says so" "$layers + $table" "$four"
quantised "$gptq"', "modules_in_block_to_quantize": [["self_attn.q_proj"], ["mlp.up_proj", "mlp.down_proj"]]'
stores "only the modules that it lists" '2*(32*32 + 2*32*48)' "$four"
quantised "$gptq"', "dynamic": {"-:.*mlp.*": {}}'
stores "a negative pattern" "2*$attention" "$four"
quantised "$gptq"', "dynamic": {"+:model\\.layers\\.[1-9]\\d*\\..*": {"bits": 8}}'
costs "a pattern with other bits for some layers" \
    ".summary.param_bytes == 2*(2*$table + $norms) + ($attention + $mlp)*($four + 1 + 24/8/32), shape(\"layer.1/mlp_2/up\")[2] == 48"
converts "such a model converts"
quantised "$gptq"', "dynamic": {"lm_head": {}, "model.embed_tokens": {}, "-:.*attn.*": {}}'
stores "a pattern packs nothing that would not be packed anyway" "2*$mlp" "$four"
quantised '"quant_method": "gptq", "bits": 3, "group_size": 32'
stores "three bits" "$layers" '(3 + 19/32)/8'
quantised '"quant_method": "gptq", "bits": 4, "group_size": -1'
stores "no groups" "$layers" 0.5
quantised '"quant_method": "awq", "bits": 4, "group_size": 32, "modules_to_not_convert": ["gate", "model.layers.0."]'
stores "awq: an exempt layer; the router's name is no part of gate_proj" "$attention + $mlp" "$four"
quantised '"quant_method": "auto-round", "bits": 4, "group_size": 32, "extra_config": {"model.layers.0.mlp": {"bits": 16}}'
stores "auto-round" "$layers - $mlp" "$four"
quantised '"load_in_4bit": true, "llm_int8_skip_modules": ["lm_head", "model.layers.1.mlp"]'
stores "bitsandbytes" "$layers - $mlp" '0.5 + 4/64'
quantised '"load_in_8bit": true, "llm_int8_skip_modules": null'
stores "without a skip list, the head is spared" "$layers" 1
quantised '"load_in_8bit": true, "llm_int8_skip_modules": []'
stores "any list replaces that default" "$layers + $table" 1
quantised '"quant_method": "eetq", "modules_to_not_convert": ["lm_head", "n_proj"]'
stores "an entry may be a name's ending" "$layers - 2*32*48" 1
twelve() {
    quantised '"quant_method": "fp8", "modules_to_not_convert": ["lm_head", "'"$1"'"]' '"num_hidden_layers": 12'
    costs "$2" "(.summary | 2*.param_count - .param_bytes) == $3, .warnings == []"
}
twelve 'model.layers.1' "or its start, up to the end of a part" "11*($attention + $mlp)"
twelve 'model.layers.1.*' "or a regex, which reaches layers 10 and 11" "9*($attention + $mlp)"
twelve '.*[.](q|o_proj)' "and never stops inside a part" "12*($attention + $mlp - 32*32)"
twelve '*.mlp.*' "what is no regex is a glob" "12*$attention"

quantised '"quant_method": "fp8", "kv_cache_scheme": {"num_bits": 8}, "ignored_layers": ["layers.0.mlp.up_proj"]'
stores "fp8: one module of one layer is exempt" "$layers - 32*48" 1
costs "and the cache is quantised" '.summary.state_bytes == 2*2*2*512*8'
narrowed='[.nodes[].name | select(endswith(".narrow"))]'
costs "only its quantised layers multiply in f8" \
    ".settings.product_dtype == \"f8\", ($narrowed | any(contains(\"down\")) and all(contains(\"lm_head\") | not))"
quantised "$gptq"
costs "one that quantises only weights multiplies as before" "$narrowed == []"
costs "a glob that names a quantised type keeps the scales" \
    ".summary.param_bytes == 2*(2*$table + $norms) + $layers*$four + 2*$mlp/2" 'dtype.*/mlp/*=i8'
costs "and a wider one has none" ".summary.param_bytes == 2*(2*$table + $norms + 2*$mlp) + 2*$attention*$four" 'dtype.*/mlp/*=bf16'
costs "a glob's type takes param_group_size" ".summary.param_bytes == 2*($table + $norms) + $layers*(0.5 + 20/8/16) + $table*(1 + 2/16)" \
    dtype.embedding=i8 param_group_size=16

config '"model_type": "llama"'
mv config.json plain.json
for section in "$gptq" '"quant_method": "fp8", "kv_cache_scheme": "fp8"'; do
    quantised "$section"
    same "without adapters, training drops the quantisation: $section" plain.json config.json mode=train
done
costs "and says so" "warns(\"quantisation is dropped\"), .summary.trainable_params == 2*$table + $layers + $norms,
    .settings.product_dtype == null" mode=train lora_rank=0
same "the user's own product_dtype still holds" plain.json config.json mode=train product_dtype=f8
converts "a converted checkpoint trains whole too" mode=train
graphcost convert config.json -o narrow.yaml mode=train product_dtype=f8
costs "and keeps the user's type" ".summary == $(graphcost report narrow.yaml --format json | jq -c .summary)" mode=train product_dtype=f8
costs "adapters keep the quantisation" ".summary.param_bytes == 2*.summary.param_count - $layers, .warnings == [],
    .settings.product_dtype == \"f8\"" mode=train lora_rank=2

quantised '"quant_method": "fp8", "kv_cache_scheme": "static"'
costs "AutoFP8's cache" '.summary.state_bytes == 2*2*2*512*8, .warnings == []'
quantised '"quant_method": "fp8", "weight_block_size": [1, 32], "scale_fmt": "ue8m0"'
stores "scales that are powers of two" "$layers" '1 + 1/32'
quantised '"quant_method": "mxfp8"'
stores "mxfp8" "$layers" '1 + 1/32'
quark='"quant_method": "quark", "global_quant_config": {"weight": {"dtype": "fp4", "group_size": 32}, "input_tensors": {"dtype": "fp4"}}'
quantised "$quark"', "exclude": ["lm_head", "*self_attn*"], "export": {"kv_cache_group": []}'
stores "Quark" "2*$mlp" '0.5 + 1/32'
quantised "$quark"', "layer_quant_config": {"*": {"weight": {"dtype": "fp8_e4m3"}}}, "export": {"kv_cache_group": ["*k_proj"]}'
stores "with its layers' own types" "$layers + $table" 1
costs "and its cache" '.summary.state_bytes == 2*2*2*512*8'

tensors() {
    echo '"quant_method": "compressed-tensors", "config_groups": {"group_0": {"targets": ["Linear"],
        "weights": {"num_bits": 4, "type": "int", "group_size": 32'"${1:-}"'}}'"${2:-}"'}'
}
quantised "$(tensors)"
stores "compressed-tensors: the head too" "$layers + $table" '0.5 + 2/32'
quantised "$(tensors ', "symmetric": false')"', "ignore": ["lm_head", "re:.*self_attn.*"]'
stores "but what it ignores, by name or pattern" "2*$mlp" "$four"
quantised "$(tensors)"', "ignore": ["lm_head", "model.layers.0.mlp.up_proj"]'
stores "a name is a whole path" "$layers - 32*48" '0.5 + 2/32'
quantised "$(tensors)"', "ignore": ["model.layers.0.mlp", "up_proj"]'
costs "so a parent's or a last part spares nothing" \
    ".summary.param_bytes == 2*($table + $norms) + ($layers + $table)*(0.5 + 2/32), warns(\"names model.layers.0.mlp\")"
for row in 'pack-quantized 0.5' 'int-quantized 1' 'naive-quantized 1' 'marlin-24 3/8'; do
    quantised "$(tensors)"', "format": "'"${row% *}"'"'
    stores "the format ${row% *}" "$layers + $table" "${row#* } + 2/32"
done
quantised "$(tensors '' ', "group_1": {"targets": ["lm_head"], "format": "int-quantized", "weights": {"num_bits": 4}}')"', "format": "mixed-precision"'
costs "a group's own format" ".summary.param_bytes == 2*($table + $norms) + $table + $layers*(0.5 + 2/32)"
quantised "$(tensors)"', "format": "dense"'
costs "a dense one packs nothing" '.summary.param_bytes == 2*.summary.param_count'
quantised "$(tensors)"', "format": "ternary"'
costs "an unknown one warns" 'warns("its format is ternary")'
quantised "$(tensors)"', "ignore": ["re:^(?!.*mlp).*"]'
stores "a pattern that starts by looking ahead" "2*$mlp" '0.5 + 2/32'
quantised "$(tensors '' ', "group_1": {"targets": ["re:.*down_proj$"], "weights": {"num_bits": 8, "type": "float"}}')"
costs "a group for some modules" ".summary.param_bytes == 2*($table + $norms) + 2*32*48 + ($layers + $table - 2*32*48)*(0.5 + 2/32)"
quantised "$(tensors '' ', "group_1": {"targets": ["re:.*down_proj$"], "weights": {"num_bits": 8, "type": "float"},
    "input_activations": {"num_bits": 8, "type": "float"}}')"
costs "weight-only layers among others multiply as before" \
    "$narrowed == [\"layer.0/mlp/down.narrow\", \"layer.1/mlp/down.narrow\"], .warnings == []"
converts "and convert so"
config '"model_type": "llama", "compression_config": {'"$(tensors)"', "ignore": ["lm_head"]}'
stores "its older key" "$layers" '0.5 + 2/32'
quantised '"quant_method": "compressed-tensors", "kv_cache_scheme": {"num_bits": 8, "type": "float"}'
costs "a cache scheme alone" ".summary.state_bytes == 2*2*2*512*8, .summary.param_bytes == 2*.summary.param_count, .warnings == []"

config '"model_type": "llama", "quantization": {"group_size": 32, "bits": 4}'
stores "MLX: a scale and an offset, and the embedding too" "$layers + 2*$table" '0.5 + 4/32'
quantised '"group_size": 32, "bits": 6, "model.embed_tokens": false, "lm_head": {"group_size": 32, "bits": 16}'
stores "with its modules' own settings" "$layers" '0.75 + 4/32'

quantised '"quant_algo": "NVFP4", "ignore": ["lm_head", "model.layers.0.self_attn*"]'
stores "ModelOpt: a glob" "$layers - $attention" '0.5 + 1/16'
quantised '"quant_algo": "NVFP4", "kv_cache_quant_algo": "NVFP4"'
costs "its 4-bit cache has scales" '.summary.state_bytes == 2*2*2*512*8*(0.5 + 1/16)'
quantised '"quant_algo": "MIXED_PRECISION", "quantized_layers": {"model.layers.1.mlp": {"quant_algo": "FP8"}}'
stores "its mixed precision" "$mlp" 1
config '"model_type": "llama"'
echo '{"quantization": {"quant_algo": "FP8", "kv_cache_quant_algo": "FP8", "exclude_modules": ["lm_head"]}}' >hf_quant_config.json
stores "hf_quant_config.json beside the config" "$layers" 1
costs "and its cache" '.summary.state_bytes == 2*2*2*512*8'
rm hf_quant_config.json

experts() {
    config '"model_type": "qwen3_moe", "num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 8,
        "quantization_config": {"quant_method": "fp8", "ignored_layers": ['"$1"']}'
}
experts '"model.layers.0.mlp.experts.0.up_proj", "model.layers.0.mlp.experts.1.up_proj"'
costs "experts that are exempt one by one; routers always are" \
    "(.summary | 2*.param_count - .param_bytes) == 2*$attention + 5*2*32*8, .warnings == []"
experts '"model.layers.0.mlp.experts.1.up_proj"'
costs "a single one warns" 'warns("single experts such as model.layers.0.mlp.experts.1.up_proj")'
moe() {
    config '"model_type": "qwen3_moe", "num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 32,
        "quantization_config": {'"$1"'}'
}
spares() {
    moe "$(tensors)"', "ignore": ["lm_head", "re:.*self_attn.*", "'"$2"'"]'
    costs "$1" "(.summary | 2*.param_count - .param_bytes) == 2*2*$3*32*32*(1.5 - 2/32)"
}
spares "a pattern for dense layers leaves the experts packed" 're:.*mlp[.](gate|up|gate_up|down)_proj.*' 3
spares "one for an expert's matrix takes that alone" 're:.*up_proj$' 2
spares "and a stacked param's name takes all that it holds" 're:.*experts.gate_up_proj' 1
moe '"quant_method": "fp8", "store_dtype": "mxfp4"'
costs "experts in a narrower type than the method's" \
    "(.summary | 2*.param_count - .param_bytes) == 2*$attention + 2*2*3*32*32*(1.5 - 1/32), .warnings == []"
moe '"quant_method": "fp8", "store_dtype": "int3"'
costs "an unknown one warns" "warns(\"the experts' type 'int3' is not known\")"
moe '"bits": 8, "group_size": 32, "model.layers.1.mlp.switch_mlp.down_proj": {"bits": 4, "group_size": 32}'
costs "MLX's name for the experts" \
    ".summary.param_bytes == 2*($norms + 4*8) + (.summary.param_count - $norms - 4*8)*(1 + 4/32) - 2*32*32/2, .warnings == []"
config '"model_type": "granitemoeshared", "num_local_experts": 2, "shared_intermediate_size": 8,
    "quantization_config": {"quant_method": "fp8", "ignored_layers": ["shared_mlp"]}'
costs "a family's own names are followed" "(.summary | 2*.param_count - .param_bytes) == 2*$attention + 2*2*$mlp, .warnings == []"
config '"model_type": "qwen3_5_text", "linear_num_key_heads": 2, "linear_num_value_heads": 4, "linear_key_head_dim": 6,
    "linear_value_head_dim": 5, "quantization_config": {"quant_method": "fp8", "ignored_layers": ["in_proj_z", "in_proj_a"]}'
costs "each of Qwen3.5's four projections is its own" \
    "(.summary | 2*.param_count - .param_bytes) == 2*($mlp + 32*(44 + 4 + 20)), .warnings == []"

# wrapped TYPE 'MORE KEYS' 'MORE OF THE TEXT CONFIG': a Llama inside a wrapper with a small tower.
wrapped() {
    config '"model_type": "llama"'"${3:+, $3}"
    given_as config.json <<<"$(jq "{model_type: \"$1\", torch_dtype, text_config: ., vision_config: {hidden_size: 16, out_hidden_size: 32,
        intermediate_size: 24, num_hidden_layers: 1, num_attention_heads: 2, image_size: 16, patch_size: 4}} + {$2}" config.json)"
}
saves() {
    costs "$1" "(.summary | 2*.param_count - .param_bytes) == $2, ${3:-.warnings == []}"
}
skipping() {
    echo '"quantization_config": {"quant_method": "fp8", "modules_to_not_convert": ["lm_head"'"${1:+, $1}"']}'
}
wrapped mistral3 "$(skipping '"model.vision_tower", "model.multi_modal_projector"')"', tie_word_embeddings: false'
saves "a tower is exempt under its newer names" "$layers"
wrapped qwen3_vl "$(skipping '"re:visual.*"')"
saves "and under its older ones" "$layers"
wrapped llava '' "$(skipping '')"
saves "a text config's quantisation leaves the tower alone" "$layers"
wrapped llava "$(skipping '"vision_backbone"')"
costs "an unknown name of a tower warns" 'warns("names vision_backbone")'
wrapped llava "$(skipping '"vision_backbone", "vision_tower", "multi_modal_projector"')"
saves "unless all of the tower is exempt anyway" "$layers"
awq='"quantization_config": {"quant_method": "awq", "bits": 4, "group_size": -1, "modules_to_not_convert": '
wrapped llava "$awq"'["multi_modal_projector"]}'
saves "awq packs a tower, but no head" "1.5*($layers + 4*16*16 + 2*16*24)"
wrapped llava "$awq"'["vision_tower", "multi_modal_projector"]}'
saves "unless its list names that" "1.5*$layers"
wrapped seeing "$(skipping '"language_model.model.layers.0.mlp", "model.language_model.layers.1.self_attn"')"
saves "names hold inside an unknown wrapper" "$attention + $mlp" '(.warnings | length) == 1'

quantised '"quant_method": "other"'
costs "an unknown method warns" 'warns("(its method is other), so params count unquantised")'
quantised '"quant_method": "compressed-tensors", "format": "nvfp4-pack-quantized"'
costs "and a section that packs nothing" 'warns("packs no layer")'
quantised ''
stores "but not an empty one" 0 1
quantised '"quant_algo": "W1A1"'
costs "and an unknown algorithm" 'warns("its quant_algo is W1A1")'
quantised '"quant_method": "fp8", "kv_cache_scheme": "E5M9"'
costs "and cache" 'warns("e5m9")'
quantised '"quant_method": "fp8", "layer_overrides": {"0": 4}'
costs "and key" 'warns("layer_overrides")'
quantised '"quant_method": "fp8", "embedding_bits": 4'
costs "even one that holds a single type or width" 'warns("key embedding_bits")'
quantised '"quant_method": "fp8", "ignored_layers": ["model.layers.0.w9"]'
costs "and module" 'warns("names model.layers.0.w9")'
quantised "$(tensors)"', "ignore": ["re:(?<=x)y"]'
costs "and pattern" 'warns("(?<=x)y cannot be read")'
quantised "$(tensors)"', "ignore": ["re:((a{255}){255}){255}"]'
costs "and one that would fill the memory" 'warns("cannot be read")'
quantised "$(tensors)"', "sparsity_config": {"format": "sparse-24-bitmask"}'
costs "and sparsity" 'warns("sparse-24-bitmask")'

latent='"kv_lora_rank": 512, "q_lora_rank": 8, "qk_rope_head_dim": 64, "index_head_dim": 128, "index_n_heads": 2, "n_routed_experts": 8'
config '"model_type": "deepseek_v32", "num_key_value_heads": 4, '"$latent"
costs "a sparse latent cache in 8 bits has scales, and wide rotary keys" \
    '.summary.state_bytes == 2*10*(512 + 4*4 + 2*64 + 128 + 4)' state_dtype=f8 seq=10
costs "after earlier tokens too" '.summary.state_bytes == 2*100*(656 + 132)' state_dtype=f8 seq=1 past=99
costs "but not in 16 bits" '.summary.state_bytes == 2*10*2*(576 + 128)' seq=10
converts "such a cache converts" state_dtype=f8
config '"model_type": "deepseek_v3", "num_key_value_heads": 4, '"$latent"
costs "a dense one has neither" '.summary.state_bytes == 2*10*576' state_dtype=f8 seq=10
config '"model_type": "deepseek_v4", "head_dim": 512, "qk_rope_head_dim": 64, "o_groups": 2, "n_routed_experts": 8,
    "compress_ratios": [0, 0]'
costs "DeepSeek-V4 keeps 584 bytes a token" '.summary.state_bytes == 2*10*(448 + 2*64 + 8)' state_dtype=f8 seq=10

finish
