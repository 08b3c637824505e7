-- What configs say of their experts.

local Config = require "models.parts.config"

local Experts = {}

---Families name the number of experts in three ways. With these aliases, it is num_experts.
Experts.ALIASES = { num_local_experts = "num_experts", n_routed_experts = "num_experts" }

---@param size integer Of one expert's hidden layer.
---@param others? graphcost.Experts
---@return graphcost.Experts
function Experts.of(config, size, others)
  return Config.merged({ count = config.num_experts, chosen = config.num_experts_per_tok, size = size }, others or {})
end

---Qwen's, in every decoder_sparse_step-th layer that mlp_only_layers does not list.
---@param shared? boolean There is also a shared expert, with a gate.
---@return graphcost.Experts?
function Experts.qwen(config, shared)
  local only_dense = Config.among(Config.nested(config, "mlp_only_layers"))
  local between = Config.all_but_each(config.decoder_sparse_step or 1, "decoder_sparse_step")
  return config.num_experts ~= 0 and Experts.of(config, config.moe_intermediate_size, {
    shared_size = shared and config.shared_expert_intermediate_size, shared_gate = shared,
    sparse = function(layer)
      return not only_dense(layer) and not between(layer)
    end,
  }) or nil
end

---The layers that mlp_layer_types calls sparse; nil if the config lacks that key.
---@return graphcost.LayerRule?
function Experts.listed_layers(config)
  return Config.layers_of(config, "mlp_layer_types", { dense = "dense", sparse = "sparse" }, "sparse")
end

return Experts
