-- The image encoders that several families use, by their model_type. Each makes a tower from its config.

local Config = require "models.parts.config"
local Tower = require "models.parts.tower"

---@type table<string, fun(config: table): graphcost.Tower>
local encoders = {}

local function completed(config, others)
  return Config.complete(config, Config.merged(Config.sizes(nil, 768, 3072, 12, 12), {
    num_channels = 3, image_size = 224, patch_size = 16, hidden_act = "gelu",
  }, others))
end

local LAYERS = "vision_tower.vision_model.encoder.layers|vision_tower.encoder.layers|vision_model.encoder.layers"
  .. "|encoder.layers"

function encoders.clip_vision_model(config)
  return {
    config = completed(config, { patch_size = 32, hidden_act = "quick_gelu", projection_dim = 512 }),
    family = Tower.layers(), layers = LAYERS, class_token = true, positions = true, pre_norm = true, post_norm = true,
  }
end

function encoders.siglip_vision_model(config)
  return {
    config = completed(config, { hidden_act = "gelu_pytorch_tanh", vision_use_head = true }),
    family = Tower.layers(), layers = LAYERS, patch_bias = true, positions = true, post_norm = true,
    pools = config.vision_use_head,
  }
end

function encoders.pixtral(config)
  return {
    config = completed(config, Config.sizes(nil, 1024, 4096, 24, 16, { image_size = 1024 })),
    family = {
      encoder = true, ungrouped = true, fills_width = true, modules = { attention = "attention", mlp = "feed_forward" },
    },
    layers = "vision_tower.transformer.layers", pre_norm = true,
  }
end

return encoders
