-- A record is what whole runs of a kind erred by, beyond their kernels. graphcost-accuracy(7) gives the method and the
-- runs. These stand in for any that a stack does not have.
graphcost.stack {
  name = "none",
  description = "no software in particular: no defaults, and nothing is refused",
  records = {
    infer = { 0.92, 1.22 }, decoder = { 0.97, 1.19 }, batch = { 0.88, 1.43 },
    server = { 0.76, 1.32 }, pools = { 0.74, 1.39 }, drafts = { 0.85, 1.27 },
    train = { 0.97, 1.12 }, cluster = { 0.90, 1.35 }, experts = { 0.85, 1.54 },
  },
}
