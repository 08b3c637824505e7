-- Data-sheet rates; the link is one ICI link. The data sheet gives no vector rate, host bandwidth or launch
-- time, so those are gpu_optimized's.
graphcost.preset {
  name = "tpu-v5e",
  base = "gpu_optimized",
  description = "Google TPU v5e; its vector and host rates are assumed",
  memory_bandwidth = 820e9, memory_capacity = 16e9, link_bandwidth = 45e9,
  matrix_gflops = { bf16 = 197000, i8 = 394000 },
}
