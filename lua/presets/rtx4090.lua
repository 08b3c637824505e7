-- Data-sheet rates, with 16- and 8-bit floats accumulating in f32. The launch time is a round figure.
graphcost.preset {
  name = "rtx4090",
  base = "gpu_optimized",
  description = "NVIDIA GeForce RTX 4090",
  throughput_gflops = 82600, memory_bandwidth = 1008e9, memory_capacity = 24e9, cores = 128,
  launch_us = 5, link_bandwidth = 32e9, io_bandwidth = 32e9,
  matrix_gflops = { f64 = 1290, f32 = 82600, f16 = 165200, bf16 = 165200, f8 = 330300, i8 = 660600 },
}
