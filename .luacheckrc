std = "lua54"
max_line_length = 120
globals = { "graphcost" }
files["lua/sandbox.lua"] = { globals = { "check_limits", "string" } }
