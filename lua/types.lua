---@meta
-- The scripting interface, for the Lua language server. graphcost-lua(5) describes it. This file is not run.

---@alias graphcost.Family "elementwise"|"reduction"|"layout"|"view"|"gather"|"matmul"|"conv"|"attention"
---|"collective"|"opaque"
---@alias graphcost.Options table<string, number|boolean|string>
---@alias graphcost.Scaling "linear"|"logarithmic"|"exponential"|"constant"|number

---@class graphcost.Node
---@field name string
---@field op string
---@field family graphcost.Family
---@field phase string Such as "forward" or "backward".
---@field index integer Position before fusion; a producer's is below its consumers'.
---@field attrs table<string, number|number[]|string|boolean>
---@field inputs (graphcost.Tensor|false)[] false where one is left out.
---@field outputs graphcost.Tensor[]
---@field group? string
---@field gemm? { batch: number, m: number, n: number, k: number }

---@class graphcost.Tensor
---@field name string
---@field shape? integer[]
---@field dtype? string
---@field elements? number
---@field bytes? number
---@field is_param boolean
---@field producer? graphcost.Node Through any views.
---@field consumers graphcost.Node[] Through any views.

---@class graphcost.Edge
---@field tensor graphcost.Tensor
---@field group_size integer
---@field count table<graphcost.Family, integer>
---@field producer_count table<graphcost.Family, integer>
---@field consumer_count table<graphcost.Family, integer>
---@field nodes graphcost.Node[]
---@field working_set_bytes number
---@field saved_bytes number Against the nodes unfused.
---@field saved_ms number Against the nodes unfused.
---@field gain_ms number Against the two groups as they are.
---@field spilled_bytes number What its products would move because their tiles do not fit the buffer together.
---@field tile_bytes number The least buffer in which its products read each operand once; 0 for fewer than two.

---@class graphcost.Figures
---@field macs? number
---@field flops? number
---@field traffic_bytes? number
---@field communication_bytes? number
---@field io_bytes? number
---@field latency_ms? number

---@class graphcost.Cost: graphcost.Figures
---@field counts table<string, number>
---@field weighted_cost number
---@field useful_flops number
---@field cached_bytes number
---@field dram_bytes number
---@field array_ms number
---@field resident_bytes number
---@field compute_ms number
---@field memory_ms number
---@field duration_ms number
---@field bound string
---@field kernel? string

---@class graphcost.Kernel
---@field name string
---@field ops? string[]
---@field except? string[]
---@field dtypes? string[]
---@field needs? string[]
---@field backend? "cuda"|"rocm"|"metal"|"cpu" In a stack: the devices that it is for.
---@field tile? number[]
---@field optimal_size_range? [number, number]
---@field n_range? [number, number]
---@field k_range? [number, number]
---@field scalability? table<"size_scaling"|"thread_scaling"|"memory_hierarchy_scaling", graphcost.Scaling>
---@field memory_pattern? "sequential"|"strided"|"blocked"|"hierarchical"|"random"|"sparse"
---@field [string] number The other fields are numbers.

---@class graphcost.Device
---@field name string
---@field description? string
---@field weights? table<string, number>
---@field throughput_gflops? number
---@field matrix_gflops? table<string, number>
---@field memory_bandwidth? number
---@field memory_capacity? number
---@field launch_us? number
---@field link_bandwidth? number
---@field link_latency_us? number
---@field io_bandwidth? number
---@field cores? number
---@field array_rows? integer
---@field array_cols? integer
---@field dataflow? "weight"|"input"|"output"
---@field overlap_folds? boolean
---@field buffer_bytes? number
---@field accumulator_bits? integer
---@field mac_pj? table<string, number> By type.
---@field op_pj? number
---@field buffer_pj? number
---@field memory_pj? number
---@field idle_watts? number
---@field limit_watts? number
---@field [string] number The other numeric fields of `graphcost list settings`.
---@field kernels? graphcost.Kernel[]
---@field options? graphcost.Options

---@class graphcost.Preset: graphcost.Device
---@field base? string
---@field generic? boolean
---@field group? string Where it is listed.
---@field backend? "cuda"|"rocm"|"metal"|"cpu" Picks a stack's kernels.
---@field unified_memory? boolean
---@field pattern_factors? table<string, number>
---@field measured? table<string, string[]>
---@field timed? table<string, string> By kernel, what was timed, such as "m=1..512 bf16 residuals=0.9..1.2".
---@field untimed_range? graphcost.Span Of what was not timed on this device.
---@field cost? fun(node: graphcost.Node, cost: graphcost.Cost, device: graphcost.Device): graphcost.Figures?
---@field derive? fun(options: graphcost.Options): table The preset's fields that follow from its options.
---@field totals? fun(summary: table<string, number>, device: graphcost.Device): table<string, number>? Further totals.

---@class graphcost.Graph
---@field name string
---@field nodes graphcost.Node[]

---@alias graphcost.Fuse fun(producer: graphcost.Node, consumer: graphcost.Node, edge: graphcost.Edge,
---options: graphcost.Options, device: graphcost.Device): boolean|number|"gain", string?
---@alias graphcost.Groups fun(graph: graphcost.Graph, options: graphcost.Options,
---device: graphcost.Device): graphcost.Node[][]

---@class graphcost.Heuristic
---@field name string
---@field base? string
---@field description? string
---@field options? graphcost.Options
---@field compiles? boolean It also gets a compiler's generated kernels and padding: the setting `fusion.compiles`.
---@field joins? boolean Sibling linear nodes with one `join` label are one launch.
---@field shares_answers? boolean `fuse` is asked once for edges that are alike.
---@field fuse? graphcost.Fuse
---@field groups? graphcost.Groups

---@alias graphcost.Settings table<string, number|string|boolean|string[]>

---@class graphcost.Job
---@field graph string Its name.
---@field path string Of its file.
---@field dtype string The file's own.
---@field written boolean It is a graph file, and no model's.
---@field quantised boolean It is a quantised checkpoint.
---@field settings table<string, number|string|boolean> What each came to; nil if it is unset.
---@field given table<string, true> The keys that the user or the graph set.
---@field dims table<string, integer> With tp, cp and ep, on any graph.
---@field device graphcost.Device Without its weights and kernels.
---@field options graphcost.Options The stack's.
---@field summary? table<string, number> The known totals; only `launch` has them.
---@field chunks? integer[] The layers in each of a pipeline's chunks, in the model's order; only `launch` has them.

---@alias graphcost.Span [number, number] Multiples of a predicted time, that hold nine real runs in ten.
---@alias graphcost.JobKind "host"|"drafts"|"pools"|"server"|"prompt"|"batch"|"experts"|"cluster"|"train"
---| "decoder"|"infer"

---@class graphcost.Stack
---@field name string
---@field base? string
---@field description? string
---@field settings? graphcost.Settings
---@field defaults? fun(job: graphcost.Job): graphcost.Settings? More settings, for this job.
---@field options? graphcost.Options The settings `stack.NAME`.
---@field kernels? graphcost.Kernel[] A launch that one of them serves does not use the preset's.
---@field records? table<graphcost.JobKind, graphcost.Span> What whole runs erred by, beyond their kernels.
---@field refuse? false|fun(job: graphcost.Job): string? Why it cannot run the job. false lifts its base's refusals.
---@field launch? fun(job: graphcost.Job, inherited: string?): string Its command line, given its base's.

---@class graphcost.Gradient
---@field inputs? integer[] Those that get a gradient; all if left out.
---@field keeps? integer[] The inputs that are kept for it; all if left out.
---@field keeps_output? boolean Whether the first output is kept too.
---@field counts? fun(node: graphcost.Node, needed: boolean[]): table<string, number> Else twice the forward counts.

---@class graphcost.Op
---@field name string
---@field family? graphcost.Family
---@field description? string
---@field shape fun(node: graphcost.Node): ...: integer[]|{ shape: integer[], dtype: string }
---@field counts? fun(node: graphcost.Node): table<string, number>
---@field gradient? graphcost.Gradient|false false if none passes through it.

---@class graphcost.SchemeParam
---@field name string
---@field use "linear"|"last"|"conv"|"table"|"other"
---@field rank? integer Unless a node makes it.
---@field routes boolean Its product is the last before a choice, as a router's is.
---@field in_layer boolean Its product is in a repeated block.
---@field dtype? string|false Set by `choose`: a type, or several to try in turn, as in "q4_k q5_0".

---@class graphcost.SchemeDefinition
---@field name string
---@field description? string
---@field dtype string The type that most params get.
---@field shares_answers? boolean It treats all layers alike.
---@field advised? boolean `advise` tries it on a desktop or a laptop, after those defined before it.
---@field choose fun(params: graphcost.SchemeParam[], dims: table<string, integer>)

---@class graphcost.FusionModel Of n operators over d elements.
---@field cost_separate fun(self: graphcost.FusionModel, n: number, d: number): number
---@field cost_fused fun(self: graphcost.FusionModel, n: number, d: number): number
---@field fusion_benefit fun(self: graphcost.FusionModel, n: number, d: number): number The share that is saved.
---@field seconds_saved fun(self: graphcost.FusionModel, bytes: number): number

---@class graphcost.Loaded
---@field cost fun(self: graphcost.Loaded, settings?: table<string, number|string|boolean|number[]>): table

---@class graphcost
---@field version string
---@field preset fun(definition: graphcost.Preset)
---@field fusion fun(definition: graphcost.Heuristic)
---@field fusion_model fun(fields?: table<string, number>): graphcost.FusionModel
---@field scheme fun(definition: graphcost.SchemeDefinition)
---@field stack fun(definition: graphcost.Stack)
---@field op fun(definition: graphcost.Op)
---@field model fun(definition: { types: string[], description?: string, build: fun(config: table): table })
---@field decoder fun(config: table, family?: graphcost.Architecture): table A Llama with these differences.
---@field load fun(path: string): graphcost.Loaded Only in `graphcost run`.
---@field graph fun(graph: table): graphcost.Loaded Only in `graphcost run`. It has the structure of a graph file.
---@field presets fun(): string[] Only in `graphcost run`.
graphcost = {}
