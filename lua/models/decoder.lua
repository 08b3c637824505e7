-- A decoder-only transformer, assembled from a description of one family. Every size stays an expression
-- over the dims, so this runs once and edits never come back here.

---@class graphcost.Architecture
---@field defaults? table Values for the keys that a config leaves out.
---@field norm? string The norm's operator; rms_norm if left out.
---@field qkv_bias? boolean
---@field out_bias? boolean
---@field mlp_bias? boolean
---@field fused_qkv? boolean One projection for queries, keys and values.
---@field fused_gate? boolean One projection for the gate and the value of the feed-forward layer.
---@field ungated? boolean
---@field qk_norm? boolean
---@field post_norms? boolean A norm after attention and the feed-forward layer, as well as before.
---@field scaled_embedding? boolean
---@field learned_positions? integer
---@field sinks? boolean
---@field sliding? fun(layer: integer): boolean Which layers have a window, if layer_types does not say.
---@field experts? graphcost.Experts
---@field attention? fun(model: graphcost.Decoder): table Builds the attention block, and adds its dims.

---@class graphcost.Experts
---@field count integer
---@field chosen integer
---@field size integer
---@field shared? integer How many more experts every token goes through.
---@field router_bias? boolean
---@field router_op? string
---@field sparse? fun(layer: integer): boolean Which layers have experts; all if left out.

---@class graphcost.Decoder
---@field config table
---@field family graphcost.Architecture
---@field dims table
---@field blocks table
---@field packing table<string, graphcost.Packing>
local Decoder = {}
Decoder.__index = Decoder

local ACTIVATIONS = {
  silu = { op = "silu" }, swish = { op = "silu" }, relu = { op = "relu" }, gelu = { op = "gelu" },
  gelu_new = { op = "gelu", approximate = "tanh" }, gelu_fast = { op = "gelu", approximate = "tanh" },
  gelu_pytorch_tanh = { op = "gelu", approximate = "tanh" },
}

local function merged(node, ...)
  for _, fields in pairs { ... } do
    for key, value in pairs(fields) do
      node[key] = value
    end
  end
  return node
end

---Joins nodes and lists of nodes into one list, leaving out each false.
function Decoder.sequence(...)
  local nodes = {}
  for i = 1, select("#", ...) do
    local item = select(i, ...)
    for _, node in ipairs(item and (item[1] and item or { item }) or {}) do
      nodes[#nodes + 1] = node
    end
  end
  return nodes
end

local sequence = Decoder.sequence

---@param key string
---@return integer
function Decoder:size(key)
  local value = self.config[key]
  if math.type(value) ~= "integer" or value < 0 then
    error(("this config needs %s, as a whole number"):format(key), 0)
  end
  return value
end

---@param name string
---@param value integer|string
function Decoder:dim(name, value)
  table.insert(getmetatable(self.dims).__order, name)
  self.dims[name] = value
end

---A linear node of one part of the model, which decides how it is quantised.
function Decoder:linear(part, name, input, features, bias)
  local node = { name = name, op = "linear", ["in"] = input, features = features, bias = bias or nil }
  return merged(node, self.packing[part])
end

---The nodes that turn [batch, seq, count * size] into [batch, count, seq, size].
function Decoder.heads(name, input, count, size)
  return {
    { name = name .. "_split", op = "reshape", ["in"] = input, shape = { "batch", "seq", count, size } },
    { name = name, op = "transpose", perm = { 0, 2, 1, 3 }, view = true },
  }
end

---The reverse of `heads`, and the projection back to the model's width.
function Decoder:project_out(size)
  return {
    { name = "join", op = "transpose", perm = { 0, 2, 1, 3 }, view = true },
    { name = "joined", op = "reshape", shape = { "batch", "seq", "own_heads*" .. size } },
    self:linear("attention", "o", nil, "d", self.family.out_bias),
  }
end

---An expression of `index` that is 1 in the layers where `holds` is true, by the shortest period.
---A rule is followed past the config's own layers, so that it still holds when `layers` is raised.
---@param holds fun(layer: integer): boolean
---@param count? integer How many layers `holds` can answer for.
function Decoder:layer_pattern(holds, count)
  local flags = {}
  for layer = 1, math.min(count or self:size("num_hidden_layers") + 32, 500) do
    flags[layer] = holds(layer - 1) and 1 or 0
  end
  local text = table.concat(flags)
  local zeros = text:match("^(0+)1+$")
  if zeros then
    return "index >= " .. #zeros
  end
  for period = 1, #flags do
    if text:sub(period + 1) == text:sub(1, #text - period) then
      local choices = table.concat(flags, ", ", 1, period)
      return period == 1 and choices or ("pick(index %% %d, %s)"):format(period, choices)
    end
  end
  return "0"
end

local function grouped_attention(model)
  local config, family = model.config, model.family
  local kinds = config.layer_types
  local sliding = not config.sliding_window and "0" or model:layer_pattern(function(layer)
    if kinds then
      return kinds[layer + 1] == "sliding_attention"
    end
    return family.sliding and family.sliding(layer)
  end, kinds and #kinds)
  local width = config.head_dim and model:size("head_dim") or "d/heads"
  model:dim("kv_heads", config.num_key_value_heads and model:size("num_key_value_heads") or "heads")
  model:dim("head_dim", width)
  if sliding ~= "0" then
    model:dim("window", model:size("sliding_window"))
  end
  model:dim("own_kv_heads", "kv_heads/min(tp, kv_heads)")
  local share = config.partial_rotary_factor or (config.rope_parameters or {}).partial_rotary_factor or 1
  local percent = math.floor(100 * share + 0.5)
  model.rotated = percent == 100 and "head_dim" or ("head_dim*%d//100"):format(percent)

  local counts = { q = "own_heads", k = "own_kv_heads", v = "own_kv_heads" }
  local nodes = family.fused_qkv and {
    model:linear("attention", "qkv", "x", "(own_heads + 2*own_kv_heads)*head_dim", family.qkv_bias),
    { name = "parts", op = "split", axis = -1, view = true, out = { "q", "k", "v" },
      split = { "own_heads*head_dim", "own_kv_heads*head_dim", "own_kv_heads*head_dim" } },
  } or {}
  local ready = {}
  for _, name in ipairs { "q", "k", "v" } do
    local placed = name ~= "v" and not family.learned_positions
    nodes = sequence(
      nodes[1] and nodes,
      not family.fused_qkv and model:linear("attention", name, "x", counts[name] .. "*head_dim", family.qkv_bias),
      model.heads(name .. "_heads", name, counts[name], "head_dim"),
      name ~= "v" and family.qk_norm and { name = name .. "_norm", op = "rms_norm" }
    )
    if placed then
      nodes[#nodes + 1] = {
        name = name .. "_rope", op = "rotary_embedding", ["in"] = { nodes[#nodes].name, "cos", "sin" },
        rotary_embedding_dim = model.rotated,
      }
    end
    ready[name] = nodes[#nodes].name
  end
  local cache = { "batch", "own_kv_heads", sliding == "0" and "past" or "kept", "head_dim" }
  return {
    -- A sliding layer keeps only the tokens that the next query can still see.
    dims = sliding ~= "0" and { sliding = sliding, kept = "pick(sliding, past, min(past, window - 1))" } or nil,
    params = family.sinks and { sinks = { "own_heads" } } or nil,
    state = { keys = cache, values = cache },
    nodes = sequence(
      nodes,
      { name = "k_cache", op = "cache_append", ["in"] = { "keys", ready.k }, axis = 2 },
      { name = "v_cache", op = "cache_append", ["in"] = { "values", ready.v }, axis = 2 },
      { name = "attend", op = "attention", ["in"] = { ready.q, "k_cache", "v_cache" }, is_causal = 1,
        window = sliding ~= "0" and "sliding*window" or nil, softcap = config.attn_logit_softcapping or nil },
      model:project_out("head_dim")
    ),
  }
end

---The feed-forward nodes; `project(name, input, features)` makes each of its products.
local function feed_forward(model, project, width)
  local config, family = model.config, model.family
  local name = config.hidden_activation or config.hidden_act or "null"
  local activation = ACTIVATIONS[tostring(name):lower()]
  if not activation then
    error(("the activation '%s' is not known; hidden_act may be silu, relu or a form of gelu"):format(name), 0)
  end
  local size = ("ceil_div(%s, tp)"):format(width)
  return sequence(
    family.ungated and project("up", "x", size) or family.fused_gate and {
      project("gate_up", "x", "2*" .. size),
      { name = "parts", op = "split", axis = -1, view = true, out = { "gate", "up" } },
    } or { project("gate", "x", size), project("up", "x", size) },
    merged({ name = "act", ["in"] = family.ungated and "up" or "gate" }, activation),
    not family.ungated and { name = "gated", op = "mul", ["in"] = { "act", "up" } },
    project("down", family.ungated and "act" or "gated", "d")
  )
end

local function dense_block(model, width)
  return {
    inputs = { "x" },
    nodes = feed_forward(model, function(name, input, features)
      return model:linear("mlp", name, input, features, model.family.mlp_bias)
    end, width),
  }
end

local function expert_block(model, experts)
  model:dim("experts", experts.count)
  model:dim("chosen", experts.chosen)
  model:dim("expert_ffn", experts.size)
  local shared = (experts.shared or 0) > 0
  model.blocks.shared_experts = shared and dense_block(model, experts.shared .. "*expert_ffn") or nil
  return {
    inputs = { "x" },
    nodes = sequence(
      model:linear("router", "router", "x", "experts", experts.router_bias),
      { name = "scores", op = experts.router_op or "softmax" },
      { name = "choose", op = "top_k", k = "chosen", out = { "shares", "choices" } },
      feed_forward(model, function(name, input, features)
        local node = model:linear("experts", name, { input, "choices" }, features, model.family.mlp_bias)
        return merged(node, { op = "expert_linear", experts = "experts" })
      end, "expert_ffn"),
      { name = "share", op = "unsqueeze", ["in"] = "shares", axes = { -1 } },
      { name = "weighted", op = "mul", ["in"] = { "down", "share" } },
      { name = "routed", op = "reduce_sum", axes = { -2 }, keepdims = 0 },
      shared and {
        { name = "shared", block = "shared_experts", ["in"] = "x" },
        { name = "sum", op = "add", ["in"] = { "routed", "shared" } },
      }
    ),
  }
end

local function across_devices(name, block)
  return { name = name, block = block or "all_reduce", when = "tp > 1" }
end

local function layer_block(model, positions)
  local family, experts = model.family, model.family.experts
  local norm = family.norm or "rms_norm"
  local sparse = experts and model:layer_pattern(experts.sparse or function() return true end) or "0"
  local mixed = sparse ~= "0" and sparse ~= "1"
  if sparse ~= "1" then
    model:dim("ffn", model:size("intermediate_size"))
    model.blocks.mlp = dense_block(model, "ffn")
  end
  model.blocks.moe = sparse ~= "0" and expert_block(model, experts) or nil
  return {
    inputs = { "x", table.unpack(positions) },
    nodes = sequence(
      { name = "attention_norm", op = norm, ["in"] = "x" },
      { name = "attention", block = "attention", ["in"] = { "attention_norm", table.unpack(positions) } },
      across_devices("attention_reduce"),
      family.post_norms and { name = "attention_post_norm", op = norm },
      { name = "attention_sum", op = "add",
        ["in"] = { "x", family.post_norms and "attention_post_norm" or "attention_reduce" } },
      { name = "mlp_norm", op = norm },
      sparse ~= "1" and { name = "mlp", block = "mlp", when = mixed and ("1 - (%s)"):format(sparse) or nil },
      sparse ~= "0" and { name = "moe", block = "moe", when = mixed and sparse or nil },
      across_devices("mlp_reduce"),
      family.post_norms and { name = "mlp_post_norm", op = norm },
      { name = "mlp_sum", op = "add",
        ["in"] = { "attention_sum", family.post_norms and "mlp_post_norm" or "mlp_reduce" } }
    ),
  }
end

local function top_nodes(model, positions)
  local config, family = model.config, model.family
  local angles = { "seq", ("(%s)/2"):format(model.rotated) }
  local nodes = sequence(
    { name = "embed", op = "gather", ["in"] = { "embedding", "tokens" } },
    across_devices("embed_reduce"),
    family.scaled_embedding
      and { name = "embed_scale", op = "mul", ["in"] = { "embed_reduce", math.sqrt(model.dims.d) } }
  )
  local embedded = nodes[#nodes].name
  return sequence(
    nodes,
    family.learned_positions and {
      { name = "positions", op = "range", start = "past", limit = "past + seq" },
      { name = "position_embed", op = "gather", ["in"] = { "position_embedding", "positions" } },
      { name = "placed", op = "add", ["in"] = { embedded, "position_embed" } },
    } or {
      { name = "cos", op = "constant_of_shape", shape = angles },
      { name = "sin", op = "constant_of_shape", shape = angles },
    },
    { name = "layer", block = "layer", ["repeat"] = "layers",
      ["in"] = { family.learned_positions and "placed" or embedded, table.unpack(positions) } },
    { name = "scored", op = "slice", starts = { "max(seq - logits, 0)" }, ends = { "seq" }, axes = { 1 }, view = true },
    { name = "final_norm", op = family.norm or "rms_norm" },
    config.tie_word_embeddings and {
      { name = "unembedding", op = "transpose", ["in"] = "embedding", view = true },
      { name = "lm_head", op = "matmul", ["in"] = { "final_norm", "unembedding" } },
    } or model:linear("head", "lm_head", nil, "own_vocab"),
    config.final_logit_softcapping and {
      { name = "cap_scale", op = "div", ["in"] = { "lm_head", config.final_logit_softcapping } },
      { name = "cap", op = "tanh" },
      { name = "cap_restore", op = "mul", ["in"] = { "cap", config.final_logit_softcapping } },
    },
    across_devices("logits_gather", "all_gather")
  )
end

---Builds the graph of a decoder-only model.
---@param config table
---@param family graphcost.Architecture
---@return table
function graphcost.decoder(config, family)
  for key, value in pairs(merged({ hidden_act = "silu" }, family.defaults)) do
    if config[key] == nil then
      config[key] = value
    end
  end
  local warnings = {}
  local model = setmetatable({
    config = config,
    family = family,
    dims = setmetatable({}, { __order = {} }),
    blocks = {
      all_reduce = { inputs = { "x" }, nodes = { { op = "all_reduce", ranks = "tp" } } },
      all_gather = { inputs = { "x" }, nodes = { { op = "all_gather", ranks = "tp", axis = -1 } } },
    },
    packing = graphcost.quantization(config, warnings),
  }, Decoder)
  for _, dim in ipairs {
    { "batch", 1 }, { "seq", 512 }, { "past", 0 }, { "logits", "seq" }, { "tp", 1 },
    { "layers", model:size("num_hidden_layers") }, { "d", model:size("hidden_size") },
    { "vocab", model:size("vocab_size") }, { "heads", model:size("num_attention_heads") },
  } do
    model:dim(dim[1], dim[2])
  end
  local positions = family.learned_positions and {} or { "cos", "sin" }
  model.blocks.attention = (family.attention or grouped_attention)(model)
  model.blocks.attention.inputs = { "x", table.unpack(positions) }
  model.blocks.layer = layer_block(model, positions)
  model:dim("own_heads", "heads/tp")
  model:dim("own_vocab", "ceil_div(vocab, tp)")

  local dtype = config.dtype or config.torch_dtype
  if not dtype then
    warnings[#warnings + 1] = "the config names no dtype, so f32 is taken unless --dtype says otherwise"
  end
  return {
    dtype = dtype or "f32",
    dims = model.dims,
    items = "batch*seq",
    item_name = "tokens",
    warnings = warnings,
    settings = { state_dtype = model.packing.state },
    inputs = { tokens = { shape = { "batch", "seq" }, dtype = "i64" } },
    params = {
      embedding = { "own_vocab", "d" },
      position_embedding = family.learned_positions and { family.learned_positions, "d" },
    },
    blocks = model.blocks,
    nodes = top_nodes(model, positions),
    outputs = { "logits_gather" },
  }
end
