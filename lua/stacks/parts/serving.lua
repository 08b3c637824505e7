-- What the serving engines have in common.
local command = require "stacks.parts.command"

local serving = {}

--- Servers that are all alike. Replicas that share no experts are separate servers.
---@class graphcost.Pool
---@field role? "prefill"|"decode" If prompts and answers have a pool each.
---@field tp integer
---@field ep integer
---@field pp integer
---@field dp integer Ranks of one server that each attend to their own requests.
---@field dcp integer
---@field copies integer
---@field step_tokens? integer Only if the user or a plan chose it.
---@field max_running? integer The same.

---@param job graphcost.Job
---@return boolean
function serving.has_load(job)
  local settings = job.settings
  return (settings.concurrency or 0) > 0 or settings.request_rate > 0 or settings.requests ~= nil
end

---@param job graphcost.Job
---@param role? "prefill"|"decode"
---@return graphcost.Pool
function serving.pool(job, role)
  local settings = job.settings
  local function own(key, otherwise)
    return role == "prefill" and (settings["prefill." .. key] or settings["prefill.dim." .. key]) or otherwise
  end
  local function chosen(key) return own(key, job.given[key] and settings[key] or nil) end
  local tp, ep, dp = own("tp", job.dims.tp), own("ep", job.dims.ep), own("dp", settings.dp)
  local ranks = math.min(math.max(ep // tp, 1), dp)
  local replicas = own("replicas", role ~= "prefill" and serving.has_load(job) and settings.replicas or 1)
  return {
    role = role, tp = tp, ep = ep, pp = own("pp", settings.pp), dp = ranks, dcp = own("dcp", job.dims.dcp or 1),
    copies = replicas * (dp // ranks), step_tokens = chosen "step_tokens", max_running = chosen "max_running",
  }
end

--- The most tokens of a prompt, and of a whole request; nil if a file of requests decides that.
---@param job graphcost.Job
---@return integer?
---@return integer?
function serving.longest(job)
  local settings = job.settings
  if not serving.has_load(job) or settings.requests then return nil end
  local function most(mean) return math.floor(mean * (1 + settings.spread) + 0.5) end
  return most(job.dims.seq), job.dims.past + most(job.dims.seq) + most(settings.generate)
end

--- The tokens that a step drafts, and the draft model; no tokens without speculative decoding.
---@param job graphcost.Job
---@return integer?
---@return string?
function serving.draft(job)
  local settings = job.settings
  if not serving.has_load(job) or (settings.draft_tokens or 0) == 0 then return nil end
  return settings.draft_tokens, settings.draft and command.model(settings.draft)
end

--- One command for each pool.
---@param job graphcost.Job
---@param launch_pool fun(job: graphcost.Job, pool: graphcost.Pool): graphcost.Command
---@param router string How the engine joins two pools.
---@return string
function serving.launch(job, launch_pool, router)
  local may_have_pools = serving.has_load(job) and serving.pool(job, "prefill").copies > 0
  for key in pairs(job.settings) do
    if may_have_pools and key:find("^prefill%.") then
      return ("%s\n%s\n# %s"):format(launch_pool(job, serving.pool(job, "prefill")):text(),
        launch_pool(job, serving.pool(job, "decode")):text(), router)
    end
  end
  return launch_pool(job, serving.pool(job)):text()
end

--- Why none of the engines can run the job, if that is so.
---@param job graphcost.Job
---@param cache_types table<string, string> The narrow types that this engine can keep a KV cache in.
---@return string?
function serving.refusal(job, cache_types)
  local settings, cache = job.settings, job.settings.state_dtype
  if settings.mode == "train" then return "it serves models and does not train them; set mode=serve" end
  if settings.zero > 0 then return "its replicas do not shard params; set zero=0, and split them by tp or pp" end
  if settings.virtual_stages > 1 then return "it does not interleave a pipeline; set virtual_stages=1" end
  if job.dims.cp > 1 then return "it does not split a prompt over devices; set cp=1" end
  if cache and cache ~= settings.dtype and cache ~= "bf16" and cache ~= "f16" and not cache_types[cache] then
    return ("it has no KV cache in %s; set state_dtype=f8"):format(cache)
  end
end

--- The type that the user asks the weights to be in, where the checkpoint does not say so itself.
---@param job graphcost.Job
---@return string?
function serving.asked_weights(job)
  local asked = job.given.param_dtype and job.settings.param_dtype
  return asked and asked ~= job.settings.dtype and asked or nil
end

--- The engines load an f32 model in 16 bits, unless they are told otherwise.
---@param job graphcost.Job
---@return string?
function serving.loaded_dtype(job)
  if job.dtype ~= "f32" or job.written then return nil end
  return (job.device.matrix_gflops.bf16 or 0) > 0 and "bf16" or "f16"
end

local DTYPES = { f32 = "float32", f16 = "float16", bf16 = "bfloat16" }

--- The engines' name for the job's dtype, if the user chose it.
---@param job graphcost.Job
---@return string?
function serving.dtype(job)
  return job.given.dtype and DTYPES[job.settings.dtype]
end

--- Starts a command, with notes of what its flags cannot say.
---@param job graphcost.Job
---@param pool graphcost.Pool
---@param program string
---@param quantises_f8 boolean Whether the engine can make f8 weights as it loads them.
---@return graphcost.Command
function serving.command(job, pool, program, quantises_f8)
  local line = command.new(program, command.model(job.path, job.graph))
  local devices, per_host = pool.tp * pool.dp * pool.pp, job.device.devices_per_host
  local weights = serving.asked_weights(job)
  if pool.role then
    line:note("Run %d of these for %s.", pool.copies, pool.role == "prefill" and "prompts" or "answers")
  elseif pool.copies > 1 then
    line:note("Run %d of these behind a balancer.", pool.copies)
  end
  if per_host > 0 and devices > per_host then
    line:note("It spans %d hosts: add the flags that name them.", math.ceil(devices / per_host))
  end
  if weights and not (quantises_f8 and weights == "f8") then
    line:note("Name a checkpoint whose weights are quantised to %s.", weights)
  end
  return line
end

return serving
