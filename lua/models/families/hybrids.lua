-- Decoders in which most layers, or all, scan a state instead of attending.

local Attention = require "models.parts.attention"
local Config = require "models.parts.config"
local Experts = require "models.parts.experts"
local FeedForward = require "models.parts.feed_forward"
local Scans = require "models.parts.scans"

local sizes, merged, positive = Config.sizes, Config.merged, Config.positive

---@type table<string, graphcost.Row>
local rows = {}

local MIXERS = { linear_attention = "scan", mamba = "scan", full_attention = "attention", attention = "attention" }

local function scans_among_attention(name, module, scan, scans)
  return {
    { name = name, part = scan, holds = scans, module = module },
    { name = "attention", part = Attention.with { window = "none" }, holds = Config.unless(scans) },
  }
end

local QWEN = {
  head_dim = 256, num_key_value_heads = 2, partial_rotary_factor = 0.25, full_attention_interval = 4,
  linear_conv_kernel_dim = 4, linear_key_head_dim = 128, linear_value_head_dim = 128, linear_num_key_heads = 16,
  linear_num_value_heads = 32,
}
local QWEN_EXPERTS = { moe_intermediate_size = 512, shared_expert_intermediate_size = 512 }

local function qwen(c)
  local scans = Config.layers_of(c, "layer_types", MIXERS, "scan")
    or Config.all_but_each(c.full_attention_interval, "full_attention_interval")
  return {
    qkv_bias = c.attention_bias, out_bias = c.attention_bias, qk_norm = true, output_gate = true,
    mixers = scans_among_attention("delta", "linear_attn", Scans.delta, scans),
  }
end

rows.qwen3_next = {
  aliases = Experts.ALIASES,
  defaults = merged(sizes(151936, 2048, 5632, 48, 16, QWEN), QWEN_EXPERTS, {
    num_experts = 512, num_experts_per_tok = 10,
  }),
  parts = function(c)
    return merged(qwen(c), { experts = Experts.qwen(c, true) })
  end,
}

rows.qwen3_5_text = {
  defaults = merged(sizes(248320, 4096, 12288, 32, 16, QWEN), { num_key_value_heads = 4 }),
  parts = function(c)
    return merged(qwen(c), { split_projections = true })
  end,
}

rows.qwen3_5_moe_text = {
  aliases = Experts.ALIASES,
  defaults = merged(sizes(248320, 2048, nil, 40, 16, QWEN), QWEN_EXPERTS, {
    num_experts = 256, num_experts_per_tok = 8,
  }),
  parts = function(c)
    c.mlp_only_layers, c.decoder_sparse_step = nil, nil
    return merged(rows.qwen3_next.parts(c), { split_projections = true })
  end,
}

---The Mamba-2 mixer whose sizes a config has under these keys.
---@param keys table<string, string>
local function mamba(c, keys)
  local given = { bias = c[keys.bias], conv_bias = c[keys.conv_bias] }
  for _, size in ipairs { "heads", "head_dim", "state", "groups", "taps" } do
    given[size] = positive(c[keys[size]], keys[size])
  end
  if given.heads % given.groups ~= 0 then
    Config.refuse("%s is %d, which does not divide the %d Mamba heads", keys.groups, given.groups, given.heads)
  end
  return Scans.mamba(given)
end

rows.mamba2 = {
  defaults = sizes(32768, 4096, nil, 64, nil, {
    num_heads = 128, head_dim = 64, state_size = 128, conv_kernel = 4, n_groups = 8, use_bias = false,
    use_conv_bias = true,
  }),
  parts = function(c)
    local scan = mamba(c, {
      heads = "num_heads", head_dim = "head_dim", state = "state_size", groups = "n_groups", taps = "conv_kernel",
      bias = "use_bias", conv_bias = "use_conv_bias",
    })
    return {
      headless = true, steps = { { name = "mixer", { name = "mamba", part = scan, module = "mixer" } } },
      modules = { layers = "backbone.layers", embedding = "backbone.embeddings" },
    }
  end,
}

local NEMOTRON_LAYERS = merged({
  M = "scan", ["*"] = "attention", ["-"] = "mlp", mlp = "mlp", E = "moe", moe = "moe",
}, MIXERS)

rows.nemotron_h = {
  aliases = merged({
    layer_types = "layers_block_type", mamba_n_groups = "n_groups", mamba_d_conv = "conv_kernel",
    mamba_conv_bias = "use_conv_bias", attention_head_dim = "head_dim",
  }, Experts.ALIASES),
  defaults = sizes(131072, 4096, 21504, nil, 32, {
    num_key_value_heads = 8, head_dim = 128, mlp_hidden_act = "relu2", ssm_state_size = 128, mamba_num_heads = 128,
    mamba_head_dim = 64, n_groups = 8, conv_kernel = 4, use_conv_bias = true, use_bias = false, num_experts = 8,
    num_experts_per_tok = 2, moe_intermediate_size = 7688, moe_shared_expert_intermediate_size = 7688,
    hybrid_override_pattern = "ME*-",
  }),
  -- A layer is one step, of any of four kinds.
  parts = function(c)
    local key = c.layers_block_type and "layers_block_type" or "hybrid_override_pattern"
    local kind = Config.kinds(c, key, NEMOTRON_LAYERS) or Config.refuse("%s lists no layers", key)
    local function mixer(name, wanted, part)
      return { name = name, part = part, module = "mixer", holds = function(layer)
        return kind(layer) == wanted
      end }
    end
    c.num_hidden_layers, c.hidden_act, c.hidden_activation = #c[key], c.mlp_hidden_act, nil
    if c.tie_word_embeddings then
      c.tie_word_embeddings = false
      Config.dispute(c, "transformers gives a nemotron_h its own head whatever tie_word_embeddings says, and so does "
        .. "this count")
    end
    return {
      ungated = true, unrotated = true, window = "none", mlp_bias = c.mlp_bias,
      experts = Experts.of(c, c.moe_intermediate_size, {
        shared_size = Config.given(c.moe_shared_expert_intermediate_size) or c.intermediate_size,
        router_op = "sigmoid", unbiased = true, latent = Config.given(c.moe_latent_size),
      }),
      steps = { {
        name = "mixer",
        mixer("mamba", "scan", mamba(c, {
          heads = "mamba_num_heads", head_dim = "mamba_head_dim", state = "ssm_state_size", groups = "n_groups",
          taps = "conv_kernel", bias = "use_bias", conv_bias = "use_conv_bias",
        })),
        mixer("attention", "attention", Attention.grouped),
        mixer("mlp", "mlp", FeedForward.dense),
        mixer("moe", "moe", FeedForward.routed),
      } },
      modules = { layers = "backbone.layers|model.layers", embedding = "backbone.embeddings" },
    }
  end,
}

rows.granitemoehybrid = {
  aliases = merged({ layers_block_type = "layer_types" }, Experts.ALIASES),
  defaults = sizes(32000, 4096, 11008, 32, 32, {
    num_experts = 8, num_experts_per_tok = 2, shared_intermediate_size = 1024, mamba_n_heads = 128, mamba_n_groups = 1,
    mamba_d_state = 256, mamba_d_conv = 4, mamba_expand = 2, mamba_conv_bias = true, mamba_proj_bias = false,
  }),
  parts = function(c)
    c.mamba_d_head = Config.whole(c.mamba_expand, "mamba_expand") * Config.whole(c.hidden_size, "hidden_size")
      // positive(c.mamba_n_heads, "mamba_n_heads")
    local family = require("models.families.experts").granitemoe.parts(c)
    if not Config.given(c.num_experts) then
      family.experts, c.intermediate_size = nil, c.shared_intermediate_size
    end
    return merged(family, {
      unrotated = c.position_embedding_type ~= "rope",
      mixers = scans_among_attention("mamba", "mamba", mamba(c, {
        heads = "mamba_n_heads", head_dim = "mamba_d_head", state = "mamba_d_state", groups = "mamba_n_groups",
        taps = "mamba_d_conv", bias = "mamba_proj_bias", conv_bias = "mamba_conv_bias",
      }), Config.layers_of(c, "layer_types", MIXERS, "scan") or Config.always),
    })
  end,
}

return rows
