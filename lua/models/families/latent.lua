-- DeepSeek's decoders and their kin, whose caches hold less than keys and values.

local Config = require "models.parts.config"
local Experts = require "models.parts.experts"
local Latent = require "models.parts.latent"

local sizes, merged = Config.sizes, Config.merged

---@type table<string, graphcost.Row>
local rows = {}

local LATENT = {
  kv_lora_rank = 512, q_lora_rank = 1536, qk_nope_head_dim = 128, qk_rope_head_dim = 64, v_head_dim = 128,
}

local function latent(c, router_op)
  return {
    attention = Latent.attention, out_bias = c.attention_bias,
    experts = Experts.of(c, c.moe_intermediate_size, {
      shared = c.n_shared_experts, router_op = router_op,
      sparse = Experts.listed_layers(c) or Config.from_layer(c.first_k_dense_replace),
    }),
  }
end

rows.deepseek_v2 = {
  aliases = Experts.ALIASES,
  defaults = merged(sizes(102400, 4096, 11008, 32, 32, LATENT), {
    num_experts = 64, n_shared_experts = 2, moe_intermediate_size = 1407, first_k_dense_replace = 0,
  }),
  parts = function(c)
    local family = latent(c, "softmax")
    family.mlp_bias, family.experts.unbiased = c.mlp_bias, true
    return family
  end,
}

rows.deepseek_v3 = {
  aliases = Experts.ALIASES,
  defaults = merged(sizes(129280, 7168, 18432, 61, 128, LATENT), {
    num_experts = 256, num_experts_per_tok = 8, n_shared_experts = 1, moe_intermediate_size = 2048,
    first_k_dense_replace = 3,
  }),
  parts = function(c)
    return latent(c, "sigmoid")
  end,
}

rows.kimi_k2 = rows.deepseek_v3

rows.glm4_moe_lite = {
  aliases = merged({ head_dim = "qk_rope_head_dim" }, Experts.ALIASES),
  defaults = merged({}, rows.deepseek_v3.defaults, sizes(154880, 2048, 10240, 47, 20, {
    q_lora_rank = 768, v_head_dim = 256, qk_nope_head_dim = 192, num_experts = 64, num_experts_per_tok = 4,
    moe_intermediate_size = 1536, first_k_dense_replace = 1,
  })),
  parts = rows.deepseek_v3.parts,
}

rows.deepseek_v32 = {
  aliases = Experts.ALIASES,
  defaults = merged({ index_topk = 2048, index_head_dim = 128, index_n_heads = 64 }, rows.deepseek_v3.defaults),
  parts = function(c)
    return merged(latent(c, "sigmoid"), { indexed = Config.always })
  end,
}

local INDEXERS = { full = "own", F = "own", shared = "shared", S = "shared" }

rows.glm_moe_dsa = {
  aliases = Experts.ALIASES,
  defaults = merged({}, rows.deepseek_v32.defaults, sizes(154880, 6144, 12288, 78, 64, {
    q_lora_rank = 2048, v_head_dim = 256, qk_nope_head_dim = 192, index_n_heads = 32, index_topk_freq = 1,
    index_skip_topk_offset = 2,
  })),
  parts = function(c)
    -- The other layers attend to the keys that the last indexer chose.
    local indexed = Config.layers_of(c, "indexer_types", INDEXERS, "own")
      or Config.layers_of(c, "index_topk_pattern", INDEXERS, "own")
      or function(layer)
        return math.max(layer - (c.index_skip_topk_offset or 2) + 1, 0) % math.max(c.index_topk_freq or 1, 1) == 0
      end
    if not indexed(0) then
      Config.refuse("indexer_types must start with a full layer, since a shared one uses an earlier layer's choice")
    end
    return merged(latent(c, "sigmoid"), { indexed = indexed })
  end,
}

local COMPRESSIONS = {
  sliding_attention = "none", compressed_sparse_attention = "sparse", heavily_compressed_attention = "heavy",
  [0] = "none", [4] = "sparse", [128] = "heavy",
}

rows.deepseek_v4 = {
  aliases = merged({ intermediate_size = "moe_intermediate_size" }, Experts.ALIASES),
  defaults = sizes(129280, 4096, nil, 43, 64, {
    head_dim = 512, q_lora_rank = 1024, sliding_window = 128, o_groups = 8, o_lora_rank = 1024,
    index_n_heads = 64, index_head_dim = 128, index_topk = 512, hc_mult = 4, hc_sinkhorn_iters = 20, num_experts = 256,
    num_experts_per_tok = 6, moe_intermediate_size = 2048, compress_rates = {},
  }),
  parts = function(c)
    local Compressed = require "models.parts.compressed"
    local turned = Config.real(c, "partial_rotary_factor") or not c.qk_rope_head_dim and 1 / 8
    c.qk_rope_head_dim = turned and math.floor(turned * Config.whole(c.head_dim, "head_dim")) or c.qk_rope_head_dim
    local kind = Config.kinds(c, "layer_types", COMPRESSIONS) or Config.kinds(c, "compress_ratios", COMPRESSIONS)
      or function(layer)
        return layer > 2 and layer % 2 == 1 and "sparse" or "heavy"
      end
    local function mixer(name, compression, rate)
      return {
        name = name, part = Compressed.attention(rate, compression == "sparse"), module = "attn|self_attn",
        holds = function(layer)
          return kind(layer) == compression
        end,
      }
    end
    return {
      streams = require "models.parts.streams", mlp_bias = c.mlp_bias,
      mixers = {
        mixer("sliding_attention", "none"),
        mixer("sparse_attention", "sparse", c.compress_rate_csa or c.compress_rates.compressed_sparse_attention or 4),
        mixer("compressed_attention", "heavy",
          c.compress_rate_hca or c.compress_rates.heavily_compressed_attention or 128),
      },
      experts = Experts.of(c, c.moe_intermediate_size, { shared = 1, router_op = "softplus", unbiased = true }),
      modules = {
        mlp = "ffn|mlp", head = "head|lm_head", gate = "w1|gate_proj", up = "w3|up_proj", down = "w2|down_proj",
      },
    }
  end,
}

return rows
