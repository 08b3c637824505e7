-- The devices of desktops and laptops, by their data sheets. None was timed. graphcost-accuracy(7) says which figures
-- were checked. A GPU has the kernels of the timed one most like it, and its rates follow from its cores and its clock.

local GIB = 2 ^ 30

---Operations that one core does in a clock, in vector work and in products of each type.
---@alias graphcost.PerClock table<string, number>

---@param per_clock graphcost.PerClock
local function with_rates(preset, per_clock, cores, ghz)
  preset.cores, preset.throughput_gflops, preset.matrix_gflops = cores, per_clock.f32 * cores * ghz, {}
  for _, dtype in ipairs { "f64", "f32", "tf32", "f16", "bf16", "f8", "i8", "i4", "f4" } do
    preset.matrix_gflops[dtype] = (per_clock[dtype] or 0) * cores * ghz
  end
  return preset
end

local function rows(text)
  local lines = text:gmatch("[^\n]+")
  return function()
    local figures, description = (lines() or ""):match("^(.-) +| (.*)")
    local words = { description }
    for word in (figures or ""):gmatch("%S+") do
      words[#words + 1] = tonumber(word) or word
    end
    return table.unpack(words)
  end
end

-- A GeForce sums 16-bit and 8-bit floats in f32 at half the rate of a workstation's card.
---@type table<string, graphcost.PerClock>
local GPUS = {
  turing = { f64 = 4, f32 = 128, f16 = 512, i8 = 2048, i4 = 4096 },
  ["turing-pro"] = { f64 = 4, f32 = 128, f16 = 1024, i8 = 2048, i4 = 4096 },
  ampere = { f64 = 4, f32 = 256, tf32 = 256, f16 = 512, bf16 = 512, i8 = 2048, i4 = 4096 },
  ["ampere-pro"] = { f64 = 4, f32 = 256, tf32 = 512, f16 = 1024, bf16 = 1024, i8 = 2048, i4 = 4096 },
  ada = { f64 = 4, f32 = 256, tf32 = 256, f16 = 512, bf16 = 512, f8 = 1024, i8 = 2048, i4 = 4096 },
  ["ada-pro"] = { f64 = 4, f32 = 256, tf32 = 512, f16 = 1024, bf16 = 1024, f8 = 2048, i8 = 2048, i4 = 4096 },
  blackwell = { f64 = 4, f32 = 256, tf32 = 256, f16 = 512, bf16 = 512, f8 = 1024, i8 = 2048, f4 = 4096 },
  ["blackwell-pro"] = { f64 = 4, f32 = 256, tf32 = 512, f16 = 1024, bf16 = 1024, f8 = 2048, i8 = 2048, f4 = 4096 },
  rdna2 = { f64 = 8, f32 = 128, f16 = 256, i8 = 512 },
  rdna3 = { f64 = 4, f32 = 256, f16 = 512, bf16 = 512, i8 = 512, i4 = 1024 },
  rdna4 = { f64 = 4, f32 = 256, f16 = 1024, bf16 = 1024, f8 = 2048, i8 = 2048, i4 = 4096 },
  apple = { f32 = 256, f16 = 256, bf16 = 256 },
  apple5 = { f32 = 256, f16 = 1024, bf16 = 1024, i8 = 2048 },
}

local function gpu(name, description, design, cores, ghz, gbps, cache_mib)
  local is_amd, is_apple = design:find("^rdna"), design:find("^apple")
  return with_rates({
    name = name, base = "a100", description = description, group = is_amd and "AMD desktop" or "NVIDIA desktop",
    backend = is_amd and "rocm" or is_apple and "metal" or "cuda",
    memory_bandwidth = gbps * 1e9, cache_bytes = cache_mib * 2 ^ 20,
    network_bandwidth = 1.25e9, launch_us = (is_amd or is_apple) and 3 or nil,
    untimed_range = (is_amd or is_apple) and { 0.8, 2 } or nil,
  }, GPUS[design], cores, ghz)
end

-- A driver keeps about 380 MiB of a card's memory, as it does on those in sheets.lua.
for description, name, design, cores, ghz, gbps, cache, gib, pcie in rows [[
rtx5070-ti       blackwell   70 2.452  896 48 16 64 | NVIDIA GeForce RTX 5070 Ti
rtx5070          blackwell   48 2.512  672 48 12 64 | NVIDIA GeForce RTX 5070
rtx5060-ti       blackwell   36 2.572  448 32 16 32 | NVIDIA GeForce RTX 5060 Ti 16 GB
rtx4080-super    ada         80 2.55   736 64 16 32 | NVIDIA GeForce RTX 4080 SUPER
rtx4070-ti-super ada         66 2.61   672 48 16 32 | NVIDIA GeForce RTX 4070 Ti SUPER
rtx4070-ti       ada         60 2.61   504 48 12 32 | NVIDIA GeForce RTX 4070 Ti
rtx4070-super    ada         56 2.475  504 48 12 32 | NVIDIA GeForce RTX 4070 SUPER
rtx4070          ada         46 2.475  504 36 12 32 | NVIDIA GeForce RTX 4070
rtx4070-laptop   ada         36 2.175  256 32  8 16 | NVIDIA GeForce RTX 4070 Laptop
rtx4060-ti       ada         34 2.535  288 32 16 16 | NVIDIA GeForce RTX 4060 Ti 16 GB
rtx4060          ada         24 2.46   272 24  8 16 | NVIDIA GeForce RTX 4060
rtx3090-ti       ampere      84 1.86  1008  6 24 32 | NVIDIA GeForce RTX 3090 Ti
rtx3080-ti       ampere      80 1.665  912  6 12 32 | NVIDIA GeForce RTX 3080 Ti
rtx3080          ampere      68 1.71   760  5 10 32 | NVIDIA GeForce RTX 3080 10 GB
rtx3070          ampere      46 1.725  448  4  8 32 | NVIDIA GeForce RTX 3070
rtx2080-ti       turing      68 1.545  616  5 11 16 | NVIDIA GeForce RTX 2080 Ti
rtx5000-ada      ada-pro    100 2.55   576 72 32 32 | NVIDIA RTX 5000 Ada
rtx4000-ada      ada-pro     48 2.175  360 48 20 32 | NVIDIA RTX 4000 Ada
rtx-a5000        ampere-pro  64 1.695  768  6 24 32 | NVIDIA RTX A5000
rtx-a4000        ampere-pro  48 1.56   448  4 16 32 | NVIDIA RTX A4000
quadro-rtx5000   turing-pro  48 1.815  448  4 16 16 | NVIDIA Quadro RTX 5000
rx9070-xt        rdna4       64 2.97   640 64 16 64 | AMD Radeon RX 9070 XT
rx9070           rdna4       56 2.52   640 64 16 64 | AMD Radeon RX 9070
rx9060-xt        rdna4       32 3.13   320 32 16 64 | AMD Radeon RX 9060 XT 16 GB
r9700            rdna4       64 2.92   640 64 32 64 | AMD Radeon AI PRO R9700
rx7900-xtx       rdna3       96 2.5    960 96 24 32 | AMD Radeon RX 7900 XTX
rx7900-xt        rdna3       84 2.4    800 80 20 32 | AMD Radeon RX 7900 XT
rx7900-gre       rdna3       80 2.245  576 64 16 32 | AMD Radeon RX 7900 GRE
rx7800-xt        rdna3       60 2.43   624 64 16 32 | AMD Radeon RX 7800 XT
rx7600-xt        rdna3       32 2.755  288 32 16 16 | AMD Radeon RX 7600 XT
w7900            rdna3       96 2.495  864 96 48 32 | AMD Radeon PRO W7900
rx6900-xt        rdna2       80 2.25   512 128 16 32 | AMD Radeon RX 6900 XT
rx6800-xt        rdna2       72 2.25   512 128 16 32 | AMD Radeon RX 6800 XT
]] do
  local preset = gpu(name, description, design, cores, ghz, gbps, cache)
  preset.memory_capacity, preset.io_bandwidth, preset.link_bandwidth = (gib - 0.37) * GIB, pcie * 1e9, pcie * 1e9
  graphcost.preset(preset)
end

---macOS lets the GPU have two thirds of a small memory, and three quarters of a large one.
local function mac_memory(options)
  return { memory_capacity = options.memory_gb * GIB * (options.memory_gb <= 32 and 2 / 3 or 3 / 4) }
end

local function all_memory(options)
  return { memory_capacity = options.memory_gb * GIB }
end

-- A Mac has the most memory that its chip was sold with; the option memory_gb sets another size.
for description, name, design, cores, ghz, gbps, gib in rows [[
dgx-spark   blackwell-pro 48 2.52 273 128 | NVIDIA DGX Spark, GB10
strix-halo  rdna3  40 2.9    256 128 | AMD Ryzen AI Max+ 395, Radeon 8060S
m1-7        apple   7 1.278   68  16 | M1
m1-8        apple   8 1.278   68  16 | M1
m1-pro-14   apple  14 1.296  200  32 | M1 Pro
m1-pro-16   apple  16 1.296  200  32 | M1 Pro
m1-max-24   apple  24 1.296  400  64 | M1 Max
m1-max-32   apple  32 1.296  400  64 | M1 Max
m1-ultra-48 apple  48 1.296  800 128 | M1 Ultra
m1-ultra-64 apple  64 1.296  800 128 | M1 Ultra
m2-8        apple   8 1.398  100  24 | M2
m2-10       apple  10 1.398  100  24 | M2
m2-pro-16   apple  16 1.398  200  32 | M2 Pro
m2-pro-19   apple  19 1.398  200  32 | M2 Pro
m2-max-30   apple  30 1.398  400  64 | M2 Max
m2-max-38   apple  38 1.398  400  96 | M2 Max
m2-ultra-60 apple  60 1.398  800 192 | M2 Ultra
m2-ultra-76 apple  76 1.398  800 192 | M2 Ultra
m3-10       apple  10 1.38   100  24 | M3
m3-pro-14   apple  14 1.38   150  36 | M3 Pro
m3-pro-18   apple  18 1.38   150  36 | M3 Pro
m3-max-30   apple  30 1.38   300  96 | M3 Max
m3-max-40   apple  40 1.38   400 128 | M3 Max
m3-ultra-60 apple  60 1.38   819 256 | M3 Ultra
m3-ultra-80 apple  80 1.38   819 512 | M3 Ultra
m4-10       apple  10 1.47   120  32 | M4
m4-pro-16   apple  16 1.578  273  64 | M4 Pro
m4-pro-20   apple  20 1.578  273  64 | M4 Pro
m4-max-32   apple  32 1.578  410  36 | M4 Max
m4-max-40   apple  40 1.578  546 128 | M4 Max
m5-10       apple5 10 1.578  153  32 | M5
m5-pro-16   apple5 16 1.62   307  64 | M5 Pro
m5-pro-20   apple5 20 1.62   307  64 | M5 Pro
m5-max-40   apple5 40 1.62   614 128 | M5 Max
m5-ultra-80 apple5 80 1.62  1228 512 | M5 Ultra
]] do
  local is_mac = design:find("^apple")
  local preset = gpu(name, is_mac and ("Apple %s, %d GPU cores"):format(description, cores) or description, design,
    cores, ghz, gbps, 0)
  preset.group, preset.options = is_mac and "Apple Mac" or "unified memory", { memory_gb = gib }
  preset.derive, preset.unified_memory, preset.devices_per_host = is_mac and mac_memory or all_memory, 1, 1
  preset.io_bandwidth, preset.link_bandwidth = gbps * 1e9, 1.25e9
  graphcost.preset(preset)
end

-- CPUs widen 16-bit floats to multiply them. Their clocks are those of all cores under load.
---@type table<string, graphcost.PerClock>
local CPUS = {
  ["256-bit"] = { f64 = 16, f32 = 32, f16 = 32, bf16 = 32, i8 = 128 },
  ["512-bit"] = { f64 = 32, f32 = 64, f16 = 64, bf16 = 64, i8 = 256 },
  neon = { f64 = 16, f32 = 32, f16 = 64, bf16 = 32, i8 = 128 },
}

-- Round figures: cores read about 70% of what the memory's data sheet says, and a tuned BLAS reaches 80% of the peak.
graphcost.preset(with_rates({
  name = "desktop", base = "simd_optimized", group = "CPU", backend = "cpu",
  description = "a usual desktop: 8 cores, and two channels of DDR5-4800",
  options = { memory_gb = 64 }, derive = all_memory, memory_bandwidth = 76.8e9, devices_per_host = 1,
  pattern_factors = { sequential = 0.7 },
  kernels = {
    { name = "blas", ops = { "matmul", "conv", "attention" }, parallelization_efficiency = 0.8, unpack_cost = 2 },
    { name = "loop", except = { "matmul", "conv", "attention", "collective" }, parallelization_efficiency = 0.25 },
  },
}, CPUS["256-bit"], 8, 4.5))

-- The last figure is the share of the bandwidth that the cores can draw. Beside a large GPU, their links limit it.
for description, name, design, cores, ghz, gbps, gib, share in rows [[
ryzen-7950x     256-bit 16 5.1   64    64 0.7 | AMD Ryzen 9 7950X, DDR5-4000
ryzen-7940hs    256-bit  8 4.6   89.6  64 0.7 | AMD Ryzen 9 7940HS
ryzen-hx370     256-bit 12 3.0  120    32 0.7 | AMD Ryzen AI 9 HX 370
strix-halo-cpu  512-bit 16 4.05 256   128 0.5 | AMD Ryzen AI Max+ 395, its CPU alone
core-ultra-258v 256-bit  4 3.5  136.5  32 0.7 | Intel Core Ultra 7 258V, its fast cores
xeon-8480       512-bit 56 2.9  307.2 512 0.7 | Intel Xeon Platinum 8480+, without AMX
m2-max-cpu      neon     8 3.5  400    96 0.35 | Apple M2 Max, its fast CPU cores alone
]] do
  graphcost.preset(with_rates({
    name = name, base = "desktop", description = description, options = { memory_gb = gib },
    memory_bandwidth = gbps * 1e9, pattern_factors = { sequential = share },
  }, CPUS[design], cores, ghz))
end
