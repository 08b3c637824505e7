-- DeepSeek-V3, whose cache holds one latent vector a token. Prefill expands it to keys and values; decode
-- absorbs the expansion into the query and the output, and attends over the latent itself.

local function part(name, input, from, to)
  return { name = name, op = "slice", ["in"] = input, starts = { from }, ends = { to }, axes = { -1 }, view = true }
end

local PREFILL = {
  inputs = { "q", "cache", "expansion" },
  nodes = {
    part("latent", "cache", 0, "kv_rank"),
    { name = "kv", op = "linear", ["in"] = { "latent", "expansion" } },
    { name = "kv_split", op = "reshape", shape = { "batch", "past + seq", "own_heads", "nope_dim + value_dim" } },
    { name = "kv_heads", op = "transpose", perm = { 0, 2, 1, 3 }, view = true },
    { name = "parts", op = "split", axis = -1, split = { "nope_dim", "value_dim" }, view = true,
      out = { "k_nope", "v" } },
    part("k_rope", "cache", "kv_rank", "kv_rank + rope_dim"),
    { name = "k_shared", op = "expand", shape = { "batch", "own_heads", "past + seq", "rope_dim" }, view = true },
    { name = "k", op = "concat", ["in"] = { "k_nope", "k_shared" }, axis = -1 },
    { name = "attend", op = "attention", ["in"] = { "q", "k", "v" }, is_causal = 1 },
  },
}

local DECODE = {
  inputs = { "q", "cache", "expansion" },
  nodes = {
    { name = "by_head", op = "reshape", ["in"] = "expansion",
      shape = { "kv_rank", "own_heads", "nope_dim + value_dim" } },
    { name = "halves", op = "split", axis = -1, split = { "nope_dim", "value_dim" }, view = true,
      out = { "wk", "wv" } },
    part("q_rope", "q", "nope_dim", "nope_dim + rope_dim"),
    part("q_nope", "q", 0, "nope_dim"),
    { name = "absorb_k", op = "einsum", ["in"] = { "q_nope", "wk" }, equation = "bhsn,rhn->bhsr" },
    { name = "q_latent", op = "concat", ["in"] = { "absorb_k", "q_rope" }, axis = -1 },
    part("latent", "cache", 0, "kv_rank"),
    { name = "attend", op = "attention", ["in"] = { "q_latent", "cache", "latent" }, is_causal = 1 },
    { name = "absorb_v", op = "einsum", ["in"] = { "attend", "wv" }, equation = "bhsr,rhv->bhsv" },
  },
}

---@param model graphcost.Decoder
local function latent_attention(model)
  local config = model.config
  local compressed, bias = config.q_lora_rank, config.attention_bias
  if compressed then
    model:dim("q_rank", model:size("q_lora_rank"))
  end
  model:dim("kv_rank", model:size("kv_lora_rank"))
  model:dim("nope_dim", model:size("qk_nope_head_dim"))
  model:dim("rope_dim", model:size("qk_rope_head_dim"))
  model:dim("value_dim", model:size("v_head_dim"))
  model.rotated, model.blocks.prefill, model.blocks.decode = "rope_dim", PREFILL, DECODE

  local expansion = { shape = { "kv_rank", "own_heads*(nope_dim + value_dim)" } }
  for key, value in pairs(model.packing.attention or {}) do
    expansion[key] = value
  end
  return {
    params = { kv_b = expansion },
    state = { latents = { "batch", 1, "past", "kv_rank + rope_dim" } },
    nodes = model.sequence(
      compressed and { model:linear("attention", "q_a", "x", "q_rank", bias), { name = "q_norm", op = "rms_norm" } },
      model:linear("attention", "q", compressed and "q_norm" or "x", "own_heads*(nope_dim + rope_dim)"),
      model.heads("q_heads", "q", "own_heads", "nope_dim + rope_dim"),
      { name = "q_rope", op = "rotary_embedding", ["in"] = { "q_heads", "cos", "sin" },
        rotary_embedding_dim = "rope_dim" },
      model:linear("attention", "kv_a", "x", "kv_rank + rope_dim", bias),
      model.heads("kv_head", "kv_a", 1, "kv_rank + rope_dim"),
      { name = "parts", op = "split", axis = -1, split = { "kv_rank", "rope_dim" }, view = true, out = { "kv", "k" } },
      { name = "kv_norm", op = "rms_norm", ["in"] = "kv" },
      { name = "k_rope", op = "rotary_embedding", ["in"] = { "k", "cos", "sin" } },
      { name = "entry", op = "concat", ["in"] = { "kv_norm", "k_rope" }, axis = -1, view = true },
      { name = "cache", op = "cache_append", ["in"] = { "latents", "entry" }, axis = 2 },
      { name = "prefill", block = "prefill", ["in"] = { "q_rope", "cache", "kv_b" }, when = "seq != 1" },
      { name = "decode", block = "decode", ["in"] = { "prefill", "cache", "kv_b" }, when = "seq == 1" },
      model:project_out("value_dim")
    ),
  }
end

graphcost.model {
  types = { "deepseek_v3" },
  build = function(c)
    return graphcost.decoder(c, {
      defaults = { q_lora_rank = 1536 },
      attention = latent_attention,
      out_bias = c.attention_bias,
      experts = {
        count = c.n_routed_experts or 256, chosen = c.num_experts_per_tok or 8, size = c.moe_intermediate_size or 2048,
        shared = c.n_shared_experts or 1, router_op = "sigmoid",
        sparse = function(layer)
          return layer >= (c.first_k_dense_replace or 3)
        end,
      },
    })
  end,
}
