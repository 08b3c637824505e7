-- Data-sheet rates. The link is seven of 64 GB/s, one to each peer. The launch time is a round figure.
graphcost.preset {
  name = "mi300x",
  base = "gpu_optimized",
  description = "AMD Instinct MI300X",
  throughput_gflops = 163400, memory_bandwidth = 5300e9, memory_capacity = 192e9, cores = 304,
  launch_us = 5, link_bandwidth = 448e9, io_bandwidth = 64e9,
  matrix_gflops = { f64 = 163400, f32 = 163400, f16 = 1307400, bf16 = 1307400, f8 = 2614900, i8 = 2614900 },
}
