-- Decoders that route each token to a few of many feed-forward layers.

local Attention = require "models.parts.attention"
local Config = require "models.parts.config"
local Experts = require "models.parts.experts"
local dense = require "models.families.dense"

local sizes, merged, experts, EXPERTS = Config.sizes, Config.merged, Experts.of, Experts.ALIASES

---@type table<string, graphcost.Row>
local rows = {}

rows.mixtral = {
  aliases = EXPERTS,
  defaults = sizes(32000, 4096, 14336, 32, 32, { num_key_value_heads = 8, num_experts = 8, num_experts_per_tok = 2 }),
  parts = function(c)
    return {
      sliding = Config.always, experts = experts(c, c.intermediate_size), modules = { mlp = "block_sparse_moe|mlp" },
    }
  end,
}

rows.phimoe = {
  aliases = EXPERTS,
  defaults = sizes(32064, 4096, 6400, 32, 32, {
    num_key_value_heads = 8, num_experts = 16, num_experts_per_tok = 2, lm_head_bias = false,
  }),
  parts = function(c)
    return merged(rows.mixtral.parts(c), {
      norm = "layer_norm", qkv_bias = c.attention_bias, out_bias = c.attention_bias, head_bias = c.lm_head_bias,
    })
  end,
}

rows.qwen2_moe = {
  aliases = EXPERTS,
  defaults = sizes(151936, 2048, 5632, 24, 16, {
    num_key_value_heads = 16, sliding_window = 4096, max_window_layers = 28, qkv_bias = true, num_experts = 60,
    num_experts_per_tok = 4, moe_intermediate_size = 1408, shared_expert_intermediate_size = 5632,
  }),
  parts = function(c)
    return {
      qkv_bias = c.qkv_bias, window = not c.use_sliding_window and "none",
      sliding = function(layer)
        return layer % 2 == 0 and layer < (c.max_window_layers or 0)
      end,
      experts = Experts.qwen(c, true),
    }
  end,
}

rows.qwen3_moe = {
  aliases = EXPERTS,
  defaults = sizes(151936, 2048, 6144, 24, 32, {
    num_key_value_heads = 4, sliding_window = 4096, num_experts = 128, num_experts_per_tok = 8,
    moe_intermediate_size = 768,
  }),
  parts = function(c)
    return {
      qkv_bias = c.attention_bias, out_bias = c.attention_bias, qk_norm = true, experts = Experts.qwen(c),
      sliding = Config.always, window = not c.use_sliding_window and "none",
    }
  end,
}

rows.qwen3_vl_moe_text = {
  aliases = EXPERTS,
  defaults = sizes(151936, 2048, 5632, 24, 16, {
    num_key_value_heads = 16, num_experts = 60, num_experts_per_tok = 4, moe_intermediate_size = 1408,
  }),
  parts = function(c)
    return merged(rows.qwen3_moe.parts(c), { sliding = false })
  end,
}

rows.gpt_oss = {
  aliases = merged({ experts_per_token = "chosen_experts" }, EXPERTS),
  defaults = sizes(201088, 2880, 2880, 36, 64, {
    head_dim = 64, num_key_value_heads = 8, sliding_window = 128, attention_bias = true, num_experts = 128,
    chosen_experts = 4,
  }),
  parts = function(c)
    c.num_experts_per_tok = c.num_experts_per_tok or c.chosen_experts
    return {
      qkv_bias = c.attention_bias, out_bias = c.attention_bias, mlp_bias = true, fused_gate = true, sinks = true,
      sliding = Config.all_but_each(2), experts = experts(c, c.intermediate_size, { router_bias = true }),
      modules = { router = "router" },
    }
  end,
}

rows.olmoe = {
  aliases = EXPERTS,
  defaults = sizes(50304, 2048, 2048, 16, 16, { num_experts = 64, num_experts_per_tok = 8 }),
  parts = function(c)
    return {
      qkv_bias = c.attention_bias, out_bias = c.attention_bias, qk_norm = "across_heads",
      experts = experts(c, c.intermediate_size),
    }
  end,
}

rows.glm4_moe = {
  aliases = EXPERTS,
  defaults = sizes(151552, 4096, 10944, 46, 96, {
    num_key_value_heads = 8, partial_rotary_factor = 0.5, num_experts = 128, num_experts_per_tok = 8,
    moe_intermediate_size = 1408, n_shared_experts = 1, first_k_dense_replace = 1,
  }),
  parts = function(c)
    return {
      qkv_bias = c.attention_bias, qk_norm = c.use_qk_norm,
      experts = experts(c, c.moe_intermediate_size, {
        shared = c.n_shared_experts, router_op = "sigmoid", sparse = Config.from_layer(c.first_k_dense_replace),
      }),
    }
  end,
}

rows.minimax_m2 = {
  aliases = EXPERTS,
  defaults = sizes(200064, 3072, 1536, 62, 48, {
    num_key_value_heads = 8, head_dim = 128, num_experts = 256, num_experts_per_tok = 8,
  }),
  parts = function(c)
    return {
      qk_norm = "across_heads", rotated = c.rotary_dim and ("min(%d, head_dim)"):format(Config.whole(c.rotary_dim,
        "rotary_dim")),
      experts = experts(c, c.intermediate_size, { router_op = "sigmoid" }), modules = { mlp = "block_sparse_moe|mlp" },
    }
  end,
}

local ON_OR_OFF = { [0] = "off", [1] = "on" }

rows.mimo_v2_flash = {
  aliases = EXPERTS,
  defaults = sizes(152576, 4096, 16384, 48, 64, {
    num_key_value_heads = 4, head_dim = 192, v_head_dim = 128, sliding_window = 128, partial_rotary_factor = 0.334,
    num_experts = 256, num_experts_per_tok = 8, moe_intermediate_size = 2048,
  }),
  parts = function(c)
    local sliding = Config.sliding(c, Config.layers_of(c, "hybrid_layer_pattern", ON_OR_OFF, "on") or function(layer)
      return layer > 0 and (layer + 1) % 6 ~= 0
    end)
    local sparse = Experts.listed_layers(c)
      or type(c.moe_layer_freq) == "table" and Config.layers_of(c, "moe_layer_freq", ON_OR_OFF, "on")
    local kv_heads = c.swa_num_key_value_heads and Config.positive(c.swa_num_key_value_heads, "swa_num_key_value_heads")
    local windowed = {
      window = "all", sinks = true, dims = { own_kv_heads = ("ceil_div(%s, tp)"):format(kv_heads or "2*kv_heads") },
    }
    return {
      qkv_bias = c.attention_bias, value_dim = tostring(Config.whole(c.v_head_dim, "v_head_dim")),
      mixers = {
        { name = "attention", part = Attention.with { window = "none" }, holds = Config.unless(sliding) },
        { name = "sliding_attention", part = Attention.with(windowed), holds = sliding },
      },
      experts = experts(c, c.moe_intermediate_size, { router_op = "sigmoid", sparse = sparse or Config.from_layer(1) }),
    }
  end,
}

rows.llama4_text = {
  aliases = EXPERTS,
  defaults = sizes(202048, 5120, 8192, 48, 40, {
    intermediate_size_mlp = 16384, num_key_value_heads = 8, head_dim = 128, num_experts = 16, num_experts_per_tok = 1,
    interleave_moe_layer_step = 1, use_qk_norm = true, no_rope_layer_interval = 4, attention_chunk_size = 8192,
  }),
  parts = function(c)
    -- Despite its name, no_rope_layers has a 1 for each layer that is turned.
    local chunked = Config.sliding(c, Config.layers_of(c, "no_rope_layers", ON_OR_OFF, "on")
      or Config.all_but_each(c.no_rope_layer_interval, "no_rope_layer_interval"))
    local routed = experts(c, c.intermediate_size, {
      shared = 1, router_op = "sigmoid",
      sparse = Config.nested(c, "moe_layers") and Config.among(c.moe_layers)
        or Config.unless(Config.all_but_each(c.interleave_moe_layer_step, "interleave_moe_layer_step")),
    })
    c.sliding_window, c.intermediate_size = c.attention_chunk_size, c.intermediate_size_mlp
    return {
      qkv_bias = c.attention_bias, out_bias = c.attention_bias, experts = routed,
      mixers = {
        { name = "attention", part = Attention.with { window = "none", unrotated = true },
          holds = Config.unless(chunked) },
        { name = "chunked_attention", holds = chunked,
          part = Attention.with { window = "all", chunked = true, qk_norm = c.use_qk_norm and "plain" } },
      },
      modules = { mlp = "feed_forward", router = "router" },
    }
  end,
}

rows.granitemoe = {
  aliases = EXPERTS,
  defaults = sizes(32000, 4096, 11008, 32, 32, { num_experts = 8, num_experts_per_tok = 2 }),
  parts = function(c)
    return merged(dense.granite.parts(c), {
      mlp_bias = false, fused_gate = true,
      experts = experts(c, c.intermediate_size, { shared_size = c.shared_intermediate_size }),
      modules = {
        mlp = "", router = "block_sparse_moe.router.layer", shared = "", gate_up = "shared_mlp.input_linear",
        down = "shared_mlp.output_linear",
        expert_gate_up = "block_sparse_moe.input_linear|block_sparse_moe.experts.gate_up_proj",
        expert_down = "block_sparse_moe.output_linear|block_sparse_moe.experts.down_proj",
      },
    })
  end,
}

rows.granitemoeshared = rows.granitemoe

rows.granitemoe_swa = {
  aliases = EXPERTS,
  defaults = merged({ sliding_window = 128 }, rows.granitemoe.defaults),
  parts = function(c)
    return merged(dense.granite_swa.parts(c), rows.granitemoe.parts(c))
  end,
}

return rows
