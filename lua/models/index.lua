-- The shipped families. Only this list runs at each start: the rows, and the parts that they are built from, are
-- compiled when a config needs them.

-- Each entry has a module of families/, its types, and what `graphcost list models` says of them.
local FAMILIES = {
  { "dense", "llama mistral ministral ministral3 qwen2 qwen3 phi3 glm4 seed_oss", "a dense decoder of Llama's shape" },
  { "dense", "ernie4_5 smollm3 exaone4", "a dense decoder of Llama's shape" },
  { "dense", "granite granite_swa cohere cohere2 olmo olmo2 olmo3", "a dense decoder with its own norms or scales" },
  { "classic", "gpt2 gpt_neox opt falcon stablelm phi starcoder2 nemotron", "a dense decoder with layer norms" },
  { "classic", "gptj gpt_bigcode bloom", "a dense decoder with layer norms" },
  { "gemma", "gemma gemma2 gemma3_text gemma3n_text gemma4_text", "Gemma's text model" },
  { "experts", "mixtral phimoe qwen2_moe qwen3_moe gpt_oss olmoe glm4_moe minimax_m2", "a decoder with experts" },
  { "experts", "mimo_v2_flash llama4_text granitemoe granitemoeshared granitemoe_swa", "a decoder with experts" },
  { "latent", "deepseek_v2 deepseek_v3 kimi_k2 glm4_moe_lite", "experts, and a latent cache" },
  { "latent", "deepseek_v32 glm_moe_dsa", "experts, a latent cache, and an indexer that picks the keys" },
  { "latent", "deepseek_v4", "experts, compressed caches, and several residual streams" },
  { "hybrids", "qwen3_next qwen3_5_text qwen3_5_moe_text", "gated delta rule layers among attention" },
  { "hybrids", "nemotron_h granitemoehybrid", "Mamba-2 layers among attention" },
  { "hybrids", "kimi_linear", "delta rule layers among attention with a latent cache" },
  { "hybrids", "falcon_h1", "Mamba-2 and attention side by side" },
  { "hybrids", "jamba", "Mamba layers among attention" },
  { "hybrids", "lfm2", "short convolutions among attention" },
  { "hybrids", "mamba mamba2", "Mamba layers alone" },
  { "multimodal", "gemma3 gemma3n gemma4 llama4 llava mistral3 kimi_k25", "a decoder with an image tower" },
  { "qwen_vision", "qwen2_vl qwen2_5_vl qwen3_vl qwen3_vl_moe qwen3_5 qwen3_5_moe", "Qwen with an image tower" },
  { "dense", "qwen2_vl_text qwen2_5_vl_text qwen3_vl_text", "the text model of Qwen-VL" },
  { "experts", "qwen3_vl_moe_text", "the text model of Qwen-VL" },
  { "mllama", "mllama mllama_text_model", "Llama 3.2, whose layers attend to an image tower" },
  { "encoders", "bert roberta xlm-roberta", "a text encoder" },
  { "encoders", "vit clip_vision_model siglip_vision_model", "an image encoder" },
  { "translators", "t5 bart whisper", "an encoder, and a decoder that attends to it" },
}

local modules = {}

local function open()
  local Open = require "models.families.open"
  Open.modules = modules
  return Open
end

for _, family in ipairs(FAMILIES) do
  for name in family[2]:gmatch("%S+") do
    modules[name] = family[1]
    graphcost.model {
      types = { name },
      description = family[3],
      build = function(config)
        return open().known(name, config)
      end,
    }
  end
end

graphcost.model {
  types = { "*" },
  build = function(config, builders)
    return config.gguf and require("models.files.gguf")(open(), config.gguf) or open().unknown(config, builders)
  end,
}

---Builds the graph of a decoder-only model.
---@param config table
---@param family? graphcost.Architecture How it differs from Llama.
---@return table
function graphcost.decoder(config, family)
  return require("models.parts.decoder").build(config, family)
end
