graphcost.preset {
  name = "simd_optimized",
  description = "a CPU with wide vectors",
  generic = true,
  weights = { mul = 1, div = 3, pow = 6, exp = 8, log = 8, sqrt = 3, reduction = 3 },
  throughput_gflops = 1000,
  launch_us = 1,
}
