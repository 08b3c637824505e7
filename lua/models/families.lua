-- Each family is the ways in which it differs from Llama.

local function always()
  return true
end

local function beyond_full_layers(c)
  return function(layer)
    return c.use_sliding_window and layer >= (c.max_window_layers or 28)
  end
end

local function every_but_each(period)
  return function(layer)
    return (layer + 1) % period ~= 0
  end
end

local function gemma(c, period, qk_norm)
  return {
    defaults = {
      head_dim = 256, num_key_value_heads = 4, sliding_window = 4096, tie_word_embeddings = true,
      hidden_activation = "gelu_pytorch_tanh",
      attn_logit_softcapping = not qk_norm and 50, final_logit_softcapping = not qk_norm and 30,
    },
    qkv_bias = c.attention_bias, out_bias = c.attention_bias, qk_norm = qk_norm,
    post_norms = true, scaled_embedding = true, sliding = every_but_each(period),
  }
end

---@type table<string, fun(config: table): graphcost.Architecture>
local FAMILIES = {}

function FAMILIES.gpt2(c)
  c.hidden_size, c.num_attention_heads = c.n_embd or c.hidden_size, c.n_head or c.num_attention_heads
  c.num_hidden_layers, c.hidden_act = c.n_layer or c.num_hidden_layers, c.activation_function or "gelu_new"
  c.intermediate_size = c.n_inner or (math.type(c.hidden_size) and 4 * c.hidden_size)
  if c.add_cross_attention then
    error("add_cross_attention needs an encoder, which a config does not describe; open an ONNX export", 0)
  end
  return {
    defaults = { tie_word_embeddings = true },
    norm = "layer_norm", learned_positions = c.n_positions or 1024, ungated = true,
    fused_qkv = true, qkv_bias = true, out_bias = true, mlp_bias = true,
  }
end

function FAMILIES.llama(c)
  return { qkv_bias = c.attention_bias, out_bias = c.attention_bias, mlp_bias = c.mlp_bias }
end

function FAMILIES.mistral()
  return { defaults = { num_key_value_heads = 8, sliding_window = 4096 }, sliding = always }
end

function FAMILIES.mixtral(c)
  return {
    defaults = { num_key_value_heads = 8 },
    sliding = always,
    experts = { count = c.num_local_experts or 8, chosen = c.num_experts_per_tok or 2, size = c.intermediate_size },
  }
end

function FAMILIES.qwen2(c)
  return { defaults = { sliding_window = 4096 }, qkv_bias = true, sliding = beyond_full_layers(c) }
end

function FAMILIES.qwen3(c)
  return {
    defaults = { head_dim = 128, sliding_window = 4096 },
    qkv_bias = c.attention_bias, out_bias = c.attention_bias, qk_norm = true, sliding = beyond_full_layers(c),
  }
end

function FAMILIES.qwen3_moe(c)
  local dense = {}
  for _, layer in ipairs(c.mlp_only_layers or {}) do
    dense[layer] = true
  end
  return {
    defaults = { num_key_value_heads = 4, sliding_window = 4096 },
    qkv_bias = c.attention_bias, out_bias = c.attention_bias, qk_norm = true,
    sliding = c.use_sliding_window and always,
    experts = {
      count = c.num_experts or c.num_local_experts or 128, chosen = c.num_experts_per_tok or 8,
      size = c.moe_intermediate_size or 768,
      sparse = function(layer)
        return not dense[layer] and (layer + 1) % (c.decoder_sparse_step or 1) == 0
      end,
    },
  }
end

function FAMILIES.gemma2(c)
  return gemma(c, 2, false)
end

function FAMILIES.gemma3_text(c)
  return gemma(c, c.sliding_window_pattern or c._sliding_window_pattern or 6, true)
end

function FAMILIES.phi3()
  return { fused_qkv = true, fused_gate = true, sliding = always }
end

function FAMILIES.gpt_oss(c)
  local bias = c.attention_bias ~= false
  return {
    defaults = { head_dim = 64, num_key_value_heads = 8, sliding_window = 128 },
    qkv_bias = bias, out_bias = bias, mlp_bias = true, fused_gate = true, sinks = true, sliding = every_but_each(2),
    experts = {
      count = c.num_local_experts or 128, chosen = c.num_experts_per_tok or c.experts_per_token or 4,
      size = c.intermediate_size, router_bias = true,
    },
  }
end

for _, name in ipairs {
  "gpt2", "llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe", "gemma2", "gemma3_text", "phi3", "gpt_oss",
} do
  graphcost.model {
    types = { name },
    build = function(config)
      return graphcost.decoder(config, FAMILIES[name](config))
    end,
  }
end
