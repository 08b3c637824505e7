graphcost.fusion { name = "none", description = "every node is launched on its own" }
