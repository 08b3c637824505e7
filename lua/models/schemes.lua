-- The schemes that param_dtype names. Each quantises what its tool does, and spares the rest.

graphcost.scheme {
  name = "nf4",
  description = "bitsandbytes' 4 bits in the linear layers, but for the head",
  dtype = "nf4",
  shares_answers = true,
  choose = function(params)
    local Kinds = require "models.schemes.kinds"
    for _, param in ipairs(params) do
      param.dtype = Kinds.is_linear(param) and Kinds.of(param) ~= "head" and not param.routes and "nf4" or nil
    end
  end,
}

-- llama-quantize's names, each with the type that most of its matrices get.
local MIXES = [[
  q8_0:q8_0 q6_k:q6_k q5_k_m:q5_k q5_k:q5_k q5_k_s:q5_k q5_1:q5_1 q5_0:q5_0 q4_k_m:q4_k q4_k:q4_k q4_k_s:q4_k q4_1:q4_1
  q4_0:q4_0 iq4_nl:iq4_nl iq4_xs:iq4_xs mxfp4_moe:mxfp4 q3_k_l:q3_k q3_k_m:q3_k q3_k:q3_k q3_k_s:q3_k iq3_m:iq3_s
  iq3_s:iq3_s iq3_xs:iq3_s iq3_xxs:iq3_xxs q2_k:q2_k q2_k_s:q2_k iq2_m:iq2_s iq2_s:iq2_xs iq2_xs:iq2_xs iq2_xxs:iq2_xxs
  iq1_m:iq1_m iq1_s:iq1_s tq2_0:tq2_0 tq1_0:tq1_0
]]

-- The mixes that most models are published in.
local ADVISED = " q8_0 q6_k q5_k_m q4_k_m iq4_xs q3_k_m iq3_xxs q2_k iq2_xxs "

for name, dtype in MIXES:gmatch("(%S+):(%S+)") do
  graphcost.scheme {
    name = name,
    description = "llama.cpp's mix of that name",
    dtype = dtype,
    advised = ADVISED:find(" " .. name .. " ", 1, true) ~= nil,
    choose = function(params, dims)
      require("models.schemes.mixes")(name, dtype, params, dims)
    end,
  }
end
