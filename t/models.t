#!/bin/bash
# Hugging Face configs and EinsumGraph JSON.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

config() {
    given_as config.json <<<"{\"vocab_size\": 100, \"hidden_size\": 32, \"intermediate_size\": 48, \"num_hidden_layers\": 2,
        \"num_attention_heads\": 4, \"num_key_value_heads\": 2, \"torch_dtype\": \"bfloat16\", $1}"
}
config '"model_type": "llama", "head_dim": 16'
projections='(2*32*64 + 2*32*32)' mlp='3*32*48' norms='5*32'
costs "llama: grouped heads of their own size" ".summary.param_count == 2*100*32 + 2*($projections + $mlp) + $norms"
costs "prefill" "total(\"macs\") == 10*(2*($projections + $mlp) + 3200) + 2*4*10*10*32" -D seq=10
costs "decode appends to the cache" \
    ".summary.state_bytes == 2*2*2*51*16*2, node(\"layer.0/attention/k_cache\").traffic_bytes == 2*2*16*2, node(\"layer.0/attention/attend\").macs == 4*51*32" -D seq=1 -D past=50
costs "logits scores fewer positions" 'node("lm_head").macs == 3200' -D seq=10 -D logits=1
costs "tp splits, replicates key-value heads, and reduces twice a layer" \
    '([.nodes[] | select(.op == "all_reduce" and (.name | startswith("layer")))] | length) == 4, shape("layer.0/attention/k") == [1, 10, 16], node("layer.0/mlp/up").macs == 10*32*12' -D seq=10 -D tp=4
refuses "tp must divide the heads" "tp" -D tp=3
converts "a config converts, with its dims symbolic" -D seq=3 -D past=9 -D tp=2
mkdir model && cp config.json model/
same "a folder stands for its config" config.json model

config '"model_type": "qwen2", "tie_word_embeddings": true'
costs "qwen2: biases, and tied embeddings" ".summary.param_count == 3200 + 2*(2*32*32 + 2*32*16 + 64 + $mlp) + $norms"
config '"model_type": "qwen3", "head_dim": 16'
costs "qwen3: norms on the heads" ".summary.param_count == 6400 + 2*($projections + $mlp + 2*16) + $norms"
config '"model_type": "phi3"'
costs "phi3: fused projections" 'shape("layer.0/attention/qkv")[2] == 64, shape("layer.0/mlp/gate_up")[2] == 96'
config '"model_type": "mistral", "sliding_window": 8'
costs "mistral: a window bounds the cache" 'shape("layer.1/attention/k_cache") == [1, 2, 8, 8]' -D seq=1 -D past=50
config '"model_type": "gemma2", "head_dim": 16, "sliding_window": 8'
costs "gemma2: windows in every other layer, and four norms" \
    "shape(\"layer.0/attention/k_cache\")[2] == 8, shape(\"layer.1/attention/k_cache\")[2] == 51, .summary.param_count == 3200 + 2*($projections + $mlp) + 9*32" -D seq=1 -D past=50
config '"model_type": "gemma3_text", "head_dim": 16, "sliding_window": 8'
costs "gemma3: one full layer in six" '[range(6) as $i | shape("layer.\($i)/attention/k_cache")[2]] == [8, 8, 8, 8, 8, 51]' -D seq=1 -D past=50 -D layers=6
config '"model_type": "mixtral", "num_local_experts": 8, "num_experts_per_tok": 2'
costs "mixtral: work for two experts, memory for all" \
    "node(\"layer.0/moe/up\") | .macs == 2*32*48, .traffic_bytes == 2*(32 + 2*32*48 + 2*48) + 16" -D seq=1
config '"model_type": "qwen3_moe", "num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 8, "mlp_only_layers": [0]'
costs "qwen3_moe: dense layers among sparse ones" 'shape("layer.0/mlp/up")[2] == 48, shape("layer.1/moe/up")[2:] == [2, 8]'
config '"model_type": "gpt_oss", "num_local_experts": 4, "head_dim": 16, "quantization_config": {"quant_method": "mxfp4"}'
costs "gpt_oss: four-bit experts only" \
    "(.summary | 2*.param_count - .param_bytes) == 2*4*$mlp*(2 - 0.5 - 1/32)"
config '"model_type": "llama", "head_dim": 16, "quantization_config": {"quant_method": "gptq", "bits": 4, "group_size": 32}'
costs "gptq: scales and zero points" ".summary.param_bytes == 2*(6400 + $norms) + 2*($projections + $mlp)*(0.5 + 20/8/32)"
config '"model_type": "llama", "quantization_config": {"quant_method": "fp8", "kv_cache_scheme": {"num_bits": 8}, "ignored_layers": ["layers.0.mlp.up_proj"]}'
costs "a quantised cache, and exemptions that are not followed" '.summary.state_bytes == 2*2*2*512*8, warns("single modules")'
config '"model_type": "llama", "quantization_config": {"quant_method": "other"}'
costs "an unknown quantization warns" 'warns("count unquantised")'
config '"model_type": "deepseek_v3", "q_lora_rank": null, "kv_lora_rank": 12, "qk_nope_head_dim": 6, "qk_rope_head_dim": 4, "v_head_dim": 5,
    "first_k_dense_replace": 1, "n_routed_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 8'
costs "deepseek_v3: prefill expands the latent" 'node("layer.0/attention/prefill/kv").macs == 3*12*4*11, node("layer.0/attention/prefill/attend").macs == 4*9*15' -D seq=3
costs "and decode absorbs it, reading the cache once" \
    '.summary.state_bytes == 2*51*16*2, (node("layer.0/attention/decode/attend") | .macs == 4*51*(16 + 12), .traffic_bytes == 2*(4*16 + 51*16 + 4*12))' -D seq=1 -D past=50
given_as config.json <<<'{"model_type": "gpt2", "n_embd": 768, "n_head": 12, "n_layer": 12, "vocab_size": 50257}'
costs "gpt2 has its published size" '.summary.param_count == 124439808, warns("names no dtype")'
config '"model_type": "mamba"'
refuses "an unknown family is refused, with the known ones" "unknown model_type 'mamba'.*gpt2, llama.*deepseek_v3"
given_as config.json <<<'{"model_type": "llama", "hidden_size": 8}'
refuses "a missing size is asked for" "^config.json:1:1: this config needs num_hidden_layers"

given_as program.json <<'E'
{"nodes": [{"op": {"Einsum": {"spec": "ab,bc->ac"}}, "inputs": [0, 1], "outputs": [2]},
           {"op": {"ElemBinary": {"op": "LessThanOrEqual"}}, "inputs": [2, 2], "outputs": [3]},
           {"op": {"ElemBinary": {"op": "xor"}}, "inputs": [3, 2], "outputs": [4]},
           {"op": {"Einsum": {"spec": "mean(ab->b)"}}, "inputs": [4], "outputs": [5]},
           {"op": {"Reduce": {"op": "Product", "axes": [0]}}, "inputs": [5], "outputs": [6]}],
 "tensors": ["A", "B", "t", "t", "x", "m", "p"], "outputs": [6]}
E
refuses "an EinsumGraph asks for its shapes" "add --shape A=... --shape B=..."
shapes=(--shape "A=2,3" --shape B=3x4)
costs "and is costed in f64" 'total("flops") == 2*24 + 8 + 4*8 + (4 + 4) + 3, shape("p") == [], all(.nodes[].outputs[]; .dtype == "f64")' "${shapes[@]}"
converts "it converts without its shapes" "${shapes[@]}"

finish
