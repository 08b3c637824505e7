-- llama.cpp, about build 9222, as llama-server starts it.

local STEP = 512
local WIDE = { f16 = true, bf16 = true, f32 = true }
local FOREIGN_TYPES = { f64 = true, f8 = true, f4 = true, i8 = true, i4 = true, i2 = true, nf4 = true }
local CACHE_TYPES = {
  f32 = true, f16 = true, bf16 = true, q8_0 = true, q4_0 = true, q4_1 = true, iq4_nl = true, q5_0 = true, q5_1 = true,
}

---The tokens that one sequence's cache has room for, and those of all sequences in one step.
---@param job graphcost.Job
local function sizes_of(job)
  local dims, settings = job.dims, job.settings
  local tokens = (dims.past or 0) + (dims.seq or 1) + (settings.mode == "serve" and settings.generate or 0)
  local context, chunk = (tokens + 255) // 256 * 256, settings.mode == "serve" and settings.prefill_chunk or 0
  return context, math.min(chunk > 0 and chunk or dims.seq or 1, context) * (dims.batch or 1)
end

---It reserves f32 buffers for a whole step at the full context, whatever the prompt.
---@param job graphcost.Job
local function reserve_buffers(job, settings)
  local dims, context, step = job.dims, sizes_of(job)
  if dims.vocab and dims.d and dims.logits then
    local scores = job.settings.fused_attention and 0 or context * ((dims.own_heads or 0) + 1)
    settings.output_buffer = 4 * step * math.max(dims.vocab + dims.d, scores)
    settings.host_buffer = 4 * step * (context + 2 * dims.d)
  end
end

---@param job graphcost.Job
local function defaults(job)
  local rates, backend, stored = job.device.matrix_gflops, job.device.backend, job.settings.param_dtype
  local settings = { dtype = job.settings.dtype ~= "f16" and "f16" or nil }
  -- One step holds a part of each sequence's prompt.
  if job.settings.mode == "serve" and not job.given.prefill_chunk then
    settings.prefill_chunk = math.max(STEP // math.max(job.dims.batch or 1, 1), 1)
    job.settings.prefill_chunk = settings.prefill_chunk
  end
  reserve_buffers(job, settings)
  if backend == "none" then
    return settings
  end
  -- Its kernels' constants hold the whole cost of a launch.
  settings.launch_us, settings.host_lookups = 0, true
  -- It sums f16 products in f16, at which a GeForce has its full rate.
  if backend == "cuda" and rates.f16 and (rates.i8 or 0) > 2.5 * rates.f16 then
    settings["matrix_gflops.f16"] = rates.i8 / 2
  end
  local is_quantised = stored and not WIDE[stored] or not stored and job.quantised
  if is_quantised and backend ~= "metal" and (rates.i8 or 0) >= (rates.f16 or 1) then
    settings.product_dtype = "i8"
  end
  return settings
end

---@param job graphcost.Job
---@return string?
local function refuse(job)
  local settings, cache = job.settings, job.settings.state_dtype or "f16"
  if settings.mode == "train" then return "it runs models and does not train them; set mode=serve" end
  if job.dims.cp > 1 or job.dims.ep > 1 then return "it splits a model only by layers or tensors; set pp or tp" end
  if settings.zero > 0 or settings.virtual_stages > 1 then return "it has no zero and no virtual_stages" end
  if FOREIGN_TYPES[settings.param_dtype] then
    return ("it has no params in %s; set a mix, such as param_dtype=q4_k_m"):format(settings.param_dtype)
  end
  if not CACHE_TYPES[cache] then return ("it has no KV cache in %s; set state_dtype=q8_0"):format(cache) end
  if not WIDE[cache] and not settings.fused_attention then
    return "a quantised cache needs flash attention; set fused_attention=true"
  end
end

---@param job graphcost.Job
---@return string
local function launch(job)
  local command = require "stacks.parts.command"
  local settings, summary, batch = job.settings, job.summary, job.dims.batch or 1
  local context, step = sizes_of(job)
  local mix, path = settings.param_dtype and settings.param_dtype:upper(), job.path
  local line = command.new("llama-server")
  if mix or not path:find("%.gguf$") then
    path = ("%s%s.gguf"):format(job.graph, mix and "-" .. mix or "")
    line:note("Name a GGUF file of this model%s.", mix and " in " .. mix or "")
  end
  if settings.dp > 1 then line:note("Run %d of these, each on its own GPU.", settings.dp) end
  return line:flag("--model", (path:gsub("%-%d+(%-of%-%d+%.gguf)$", "-00001%1")))
    :flag("--ctx-size", context * batch)
    :flag("--parallel", batch)
    :flag("--gpu-layers", job.device.backend == "cpu" and 0 or summary.gpu_layers or "all")
    :flag("--n-cpu-moe", summary.host_experts, 0)
    :flag("--split-mode", job.dims.tp > 1 and "tensor")
    :flag("--flash-attn", settings.fused_attention and "on" or "off")
    :flag("--cache-type-k", settings.state_dtype, "f16")
    :flag("--cache-type-v", settings.state_dtype, "f16")
    :flag("--batch-size", step > 2048 and step)
    :flag("--ubatch-size", step ~= math.min(STEP, context) and step)
    :flag("--no-op-offload", settings.stream_tokens == 0)
    :text()
end

-- Each backend's constants are fitted to public llama-bench runs, as graphcost-accuracy(7) says. `vector` multiplies a
-- few tokens as it reads the params; `matrix`, `integer` and `experts` multiply many; `cached` attends for a few.
-- A row has the share of peak arithmetic, the share of peak bandwidth, microseconds a call, and for products the
-- weighted cost of unpacking a value, and how far arithmetic and traffic overlap.
local CONSTANTS = {
  cuda = {
    vector = { 0.2, 0.88, 3.7, 1.8, 0.64 }, matrix = { 0.61, 0.54, 8.4, 4.6, 0.51 },
    integer = { 0.48, 0.44, 6.9, 4.1, 0.11 }, experts = { 0.18, 0.7, 6.2, 2.3, 0.78 },
    attention = { 0.42, 0.81, 2.9 }, cached = { 0.19, 0.71, 1.9 }, other = { 0.3, 0.29, 1.9 },
  },
  rocm = {
    vector = { 0.31, 0.81, 3.2, 1, 0.73 }, matrix = { 0.58, 0.73, 5, 4, 0.7 },
    integer = { 0.49, 0.96, 5.6, 6.7, 0.8 }, experts = { 0.61, 0.43, 5.2, 18, 0.6 },
    attention = { 0.068, 0.69, 3 }, cached = { 0.068, 0.76, 4.5 }, other = { 0.3, 0.11, 4.8 },
  },
  metal = {
    vector = { 0.15, 0.9, 9.7, 0.97, 0.75 }, matrix = { 0.71, 0.76, 9.4, 3.2, 0.7 },
    experts = { 0.69, 0.82, 4.3, 3.6, 0.76 },
    attention = { 0.48, 0.69, 5.2 }, cached = { 0.097, 0.97, 3.3 }, other = { 0.24, 0.77, 6.5 },
  },
  cpu = {
    vector = { 0.2, 0.96, 3.6, 0.61, 0.82 }, matrix = { 0.56, 0.8, 5, 4, 0.7 },
    integer = { 0.19, 0.79, 5, 3.5, 0.7 }, experts = { 0.15, 0.8, 5, 5.1, 0.7 },
    attention = { 0.22, 0.7, 3 }, cached = { 0.2, 0.69, 3.1 }, other = { 0.3, 0.29, 2.9 },
  },
}

local TILE, STREAMED = { 32, 64, 32 }, { thread_scaling = "constant" }
local FORMS = {
  { "vector", ops = { "matmul" }, compute_intensity = 8 },
  { "matrix", ops = { "matmul", "conv" }, except = { "experts" }, dtypes = { "f32", "f16", "bf16" }, tile = TILE },
  { "integer", ops = { "matmul", "conv" }, except = { "experts" }, dtypes = { "i8" }, tile = TILE },
  { "experts", ops = { "matmul" }, needs = { "experts" }, tile = TILE, expert_waste = 0.5 },
  { "attention", ops = { "attention" }, except = { "decode" } },
  { "cached", ops = { "attention" }, needs = { "decode" } },
  { "other", except = { "matmul", "conv", "attention", "collective" } },
}

local kernels = {}
for _, backend in ipairs { "cuda", "rocm", "metal", "cpu" } do
  for _, form in ipairs(FORMS) do
    local row = CONSTANTS[backend][form[1]]
    kernels[#kernels + 1] = row and {
      name = backend .. "-" .. form[1], backend = backend, ops = form.ops, except = form.except, needs = form.needs,
      dtypes = form.dtypes, tile = form.tile, scalability = form.tile and STREAMED, expert_waste = form.expert_waste,
      compute_intensity = form.compute_intensity, parallelization_efficiency = row[1],
      memory_bandwidth_utilization = row[2], initialization_overhead = row[3] * 1e-6, unpack_cost = row[4],
      overlap = row[5],
    }
  end
end

graphcost.stack {
  name = "llama.cpp",
  description = "llama.cpp, on CUDA, ROCm, Metal or a CPU",
  settings = {
    fusion = "elementwise", gpu_layers = "auto", stream_tokens = 32, cache_multiple = 256, io_latency_us = 10,
    ["dim.always_absorb"] = 1,
  },
  defaults = defaults,
  -- One step may be a prompt's, and a server was never timed, so both have the widest record on a GPU.
  records = {
    batch = { 0.80, 1.41 }, prompt = { 0.74, 1.60 }, host = { 0.62, 1.37 }, decoder = { 0.74, 1.60 },
    server = { 0.74, 1.60 },
  },
  refuse = refuse,
  launch = launch,
  kernels = kernels,
}
