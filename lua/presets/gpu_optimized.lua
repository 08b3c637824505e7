graphcost.preset {
  name = "gpu_optimized",
  description = "a GPU: cheap special functions, dear reductions",
  generic = true,
  weights = { mul = 1, div = 2, pow = 4, exp = 3, log = 3, sqrt = 2, reduction = 10 },
  throughput_gflops = 20000,
  memory_bandwidth = 1000e9,
  launch_us = 5,
  link_bandwidth = 100e9,
  io_bandwidth = 25e9,
}
