/* What an evaluation finds. A result never changes once it is returned. */
#ifndef RESULT_RESULT_H
#define RESULT_RESULT_H

#include "device/accelerator.h"
#include "device/evidence.h"
#include "plan/plan.h"
#include "result/range.h"
#include "server/server.h"
#include "settings/config.h"

enum status {
    STATUS_RUNS,
    STATUS_VIEW, /* takes no time: a view, or the end of a loop or branch */
    STATUS_FOLDED,
    STATUS_SKIPPED, /* in a branch that is not taken */
    STATUS_UNKNOWN,
};

/* How a node's products run on an array, and in a buffer. */
struct product_map {
    double array_padding; /* the array's cycles over those at its peak rate */
    double fed_bytes;     /* between the buffer and the array */
    struct one_pass room;
    struct product_chain chain; /* of this node alone; it has no rows without a buffer */
};

/* What one evaluation found for a node of the plan. */
struct node_cost {
    const struct work *work;           /* never NULL; nodes that do the same work share it */
    const struct product_map *mapping; /* NULL unless it is a product on a device with an array or a buffer */
    struct figures *run;               /* always those of one run; no_figures unless it runs */
    double runs;                       /* how often it runs: the trips of the loops around it, for each microbatch */
    double resident_bytes;             /* in memory at its step */
    int step;                          /* its place in the running order; the nodes of one launch share it */
    int launch;                        /* -1 unless it runs */
    int aliased;                       /* the one operand that it is a view of, or -1 */
    int16_t kernel;
    uint8_t status, bound;
    uint8_t stated;      /* one bit for each figure that was stated */
    bool once : 1;       /* in a step, not in each microbatch */
    bool is_view : 1;    /* it copies nothing, whatever its status */
    bool on_cpu : 1;     /* the host runs it */
    bool ordered : 1;    /* it touches data, so fusion must keep it in order */
    bool is_certain : 1; /* its rule ran to its end, and warned of nothing */
};

/* All zero, and never written. */
extern const struct figures no_figures;

enum lane { LANE_HOST, LANE_DEVICE, LANE_LINKS, LANE_NETWORK, LANE_COUNT };

/* One kernel or collective: a node on its own, or a fused group. Launches are in running order. */
struct launch {
    int first, count; /* in result->members */
    int lead;         /* the member whose operator and geometry pick the kernel */
    uint8_t lane;
    uint8_t distance;                       /* as its price has it */
    bool beside;                            /* the device goes on while it runs */
    double duration_ms;                     /* of one run */
    double peak_compute_ms, peak_memory_ms; /* its arithmetic and its traffic at the device's peak rates */
    double issued_ms, start_ms;             /* when the host has sent it, and when its lane takes it up */
};

/* A tensor passing between two nodes that touch data, through any views. */
struct edge {
    int producer, consumer, tensor;
    symbol reason; /* why it was not fused */
};

/* One read of a storage. */
struct reader {
    int node, operand; /* the operand's position in the plan's operands */
};

enum memory_kind {
    MEMORY_PARAMS,
    MEMORY_GRADIENTS,
    MEMORY_OPTIMIZER,
    MEMORY_SAVED, /* activations kept for the backward pass */
    MEMORY_CACHE,
    MEMORY_TEMPORARY,
    MEMORY_KIND_COUNT
};
extern const char *const memory_kind_names[MEMORY_KIND_COUNT];

/* Bytes that are resident from one step to another, both included. Those at a step add up to resident_bytes. */
struct allocation {
    double bytes;
    int tensor, first, last;
    uint16_t kind, section;
    bool in_buffer;
};

typedef ARRAY(struct allocation) allocation_array;

/* The whole model is a row of these. A section that stands for several layers has a use for each. */
struct section_use {
    uint16_t section, chunk, stage;
};

typedef ARRAY(struct section_use) section_use_array;

/* What runs of one section in one pass. The portions cover the running order. */
struct portion {
    int first_step, end_step, first_launch, end_launch;
};

/* Of one microbatch through one chunk of a pipeline. */
struct chunk_time {
    double forward_ms, backward_ms;
    double last_ms; /* what the last microbatch's backward pass takes more */
};

/* One device of a pipeline; without one, the only stage. */
struct stage {
    double forward_ms, backward_ms; /* of one microbatch, through all its chunks */
    double once_ms;                 /* reductions that it waits for, and the update */
    double end_ms;                  /* the part of that which follows its last backward pass */
    double exposed_ms;
    double peak_bytes;
    int peak_step;
};

static inline double stage_pass_ms(const struct stage *stage)
{
    return stage->forward_ms + stage->backward_ms;
}

enum warning_kind {
    WARNING_FILE,     /* from the reader */
    WARNING_ASSUMED,  /* sizes that the file leaves open */
    WARNING_SETTING,  /* one that has no effect here */
    WARNING_SIZE,     /* a dim is beyond what one of the graph's checks says it was made for */
    WARNING_NODE,     /* a node or a tensor that is unknown, or costed on an assumption */
    WARNING_FUSION,   /* a heuristic's proposal that was refused */
    WARNING_SCRIPT,   /* a slip in a script that Lua lets pass */
    WARNING_DEVICE,   /* a rate that the preset lacks */
    WARNING_CAPACITY, /* the peak is over the device's memory */
    WARNING_LOAD,     /* a server cannot keep up, or its cache overflows */
    WARNING_STAGE,    /* which stage of a pipeline the figures are of */
    WARNING_MEASURED, /* how a profile fits the graph */
};

/* Steps of a job that run the same nodes. In the joined result each has the mean figures of a step, and all its runs.
 */
struct job_part {
    struct result *step; /* the one with the most in memory, whose shapes the nodes show; the joined result owns it */
    int first_node;
    const int *nodes; /* from the first on: the same node in the step */
    double steps;
};

/* What one engine of a server's pool did, from the start of the time that is measured. */
struct engine_log {
    step_log steps;
    double start_ms, cache_room;
};

struct device_room {
    const char *name;
    double capacity, reserve; /* the capacity is 0 if it is not stated */
};

/* Arrays "by node" and "by tensor" follow the plan's. A storage is a tensor that others may be views of. */
struct result {
    struct arena arena;
    int references;
    struct result *basis;   /* another that this one's arrays point into; may be NULL */
    struct result *earlier; /* another whose folded nodes this one copied, with their dims and values; may be NULL */
    struct kept_memory *kept_memory; /* of shapes that are kept: what the memory pass last found for them */
    struct plan *plan;
    struct config config;
    struct dim_context dims;
    struct frame *frames; /* by scope */
    enum dtype dtype;
    bool items_unknown;
    bool streams_params; /* the device runs the layers of the host, on copies of their params */
    bool is_finished;    /* and so never to be changed */

    struct tensor *tensors;
    struct node_cost *nodes;
    int_array unfolded; /* nodes in plan order. Most of an exported model's are folded, and most passes skip those */
    double *read;       /* bytes for each of the plan's operands, or NOT_READ */

    /* The readers of storage s are readers[first_reader[s]] up to first_reader[s + 1], in plan order. */
    int *first_reader;
    struct reader *readers;
    bool *leaves; /* by storage: it is a graph output */
    bool *kept;   /* by storage: it stays in the buffer; NULL without one */
    int *sources; /* by tensor: what result_source gives; NULL until tensors are placed */

    ARRAY(struct edge) edges;
    struct symbols reasons;
    int *order; /* nodes in running order */
    ARRAY(struct launch) launches;
    int *members;
    int running_count, step_count, peak_step;

    section_use_array uses;
    double *copies;                         /* by section: its uses; NULL unless layers are shared */
    struct portion (*portions)[PASS_COUNT]; /* by section */
    uint16_t *step_sections;
    int update_step;              /* the first after the backward pass */
    struct launch *whole_updates; /* by stage, where layers are shared; without a lead if the stage has no update */
    uint64_t nodes_hash;          /* of a step of a request: which nodes run, whatever their sizes */

    double recompute_ms; /* of the listed stage */
    double slowdown;     /* the share by which the power limit lengthens the arithmetic of products */
    double energy_share; /* what limit_watts leaves of the energy that is not idle */
    allocation_array allocations, host_allocations;
    double host_param_bytes, host_state_bytes; /* the parts of the summary's that the host holds */
    ARRAY(struct stage) stages;
    struct chunk_time *chunks;
    int stage, fullest_stage;     /* the nodes are the first's, and the summary's memory is the second's */
    ARRAY(struct job_part) parts; /* none unless it joins several evaluations */

    ARRAY(struct engine_log) engine_logs; /* of a server whose nodes are listed: one for each pool */
    struct device_room prompts_room;      /* of a pool for prompts; all zero unless it differs from the other's */
    double prefill_ms;                    /* of a server: the part of its time that goes to prompts */

    double *measured_ms;              /* by node, NaN where unmatched; NULL without a profile */
    double *idle_ms;                  /* by node, as measured before it; NULL unless it is a trace of one device */
    struct time_sources time_sources; /* of a server: of the pool that decodes */
    struct span span_under_load;      /* the range of a server that has a queue; zeros for any other job */
    struct summary summary;
    string_array warnings;
    ARRAY(enum warning_kind) warning_kinds; /* one for each */
};

/* With one reference, which result_free gives up. */
struct result *result_new(void);
void result_free(struct result *result);
void result_warn(struct result *result, enum warning_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);

/* What a node's predicted time rests on, and the best that half of the run's time does. */
enum basis node_basis(const struct result *result, int node);
enum basis result_basis(const struct result *result);

/* The share of a node's arithmetic that is neither masked nor done a second time. */
static inline double useful_share(const struct result *result, int node)
{
    return result->plan->nodes.at[node].phase == PHASE_RECOMPUTE ? 0 : 1 - result->nodes[node].work->masked;
}

/* Whether the result's slowdown is part of its time. */
bool is_throttled(const struct result *result, int node);

int64_t result_dim(const struct result *result, int dim);

/* The node that makes the data in a tensor, through any views; -1 if it is declared or folded. */
int trace_source(const struct result *result, int tensor);

static inline int result_source(const struct result *result, int tensor)
{
    return result->sources ? result->sources[tensor] : trace_source(result, tensor);
}

static inline const struct device *node_device(const struct result *result, int node)
{
    return result->nodes[node].on_cpu ? &result->config.hosting.cpu : &result->config.device;
}

/* Whether the tensor lies across the host's link from where the node runs. */
static inline bool lies_across(const struct result *result, int node, int tensor)
{
    return !result->tensors[tensor].on_both && result->tensors[tensor].on_host != result->nodes[node].on_cpu;
}

double written_bytes(const struct result *result, int index, int output);

/* Whether a storage is made and read only inside one fused group. */
bool is_internal(const struct result *result, int storage);

static inline bool is_in_buffer(const struct result *result, int storage)
{
    return result->kept && result->kept[storage];
}

static inline double result_microbatches(const struct result *result)
{
    return result->config.mode == MODE_TRAIN ? (double)result->config.training.microbatches.value : 1;
}

static inline int node_stage(const struct result *result, int node)
{
    return result->stages.count > 1 ? result->plan->nodes.at[node].chunk % result->stages.count : 0;
}

static inline int result_chunks(const struct result *result)
{
    return result->stages.count * (int)result->config.cluster.virtual_stages.value;
}

static inline bool shares_layers(const struct result *result)
{
    return result->copies;
}

/* How many nodes of the whole model this one stands for. */
static inline double node_copies(const struct result *result, int node)
{
    return result->copies ? result->copies[result->plan->nodes.at[node].section] : 1;
}

static inline double tensor_copies(const struct result *result, int tensor)
{
    const struct plan *plan = result->plan;
    return result->copies ? result->copies[plan->scopes.at[plan->tensors.at[tensor].scope].section] : 1;
}

/* The same on one stage, by section. */
const double *copies_on_stage(const struct result *result, struct arena *arena, int stage);

/* The activations of this many microbatches are held at once. */
double microbatches_in_flight(const struct result *result, int stage);

/* Fills in the summary's rates from its time, for this many items of one replica; NaN if they are not known. */
void set_rates(struct result *result, double items);

/* The figures of all of a node's runs. */
struct figures node_figures(const struct result *result, int node);

/* NULL unless the node runs. */
static inline const struct launch *launch_of(const struct result *result, int node)
{
    return result->nodes[node].launch < 0 ? NULL : &result->launches.at[result->nodes[node].launch];
}

static inline const int *launch_members(const struct result *result, const struct launch *launch)
{
    return result->members + launch->first;
}

/* Whether it shares its launch. */
static inline bool is_fused(const struct result *result, int node)
{
    return result->launches.count && launch_of(result, node) && launch_of(result, node)->count > 1;
}

static inline bool is_stated(const struct node_cost *cost, enum stated figure)
{
    return cost->stated >> figure & 1;
}

/* Where the figure that `cost:` states is kept. */
double *stated_figure(const struct figures *figures, enum stated which);

/* The node's count of one class in one run. */
static inline double node_count_of(const struct node_cost *cost, enum class class)
{
    return class == MAC ? cost->run->macs : cost->work->counts[class];
}

/* Whether a node computed its first operand. Not so for a row of a table or a trace's call, which are timed alone. */
bool follows_work(const struct result *result, int index);

/* What pricing sees of one run: of the node on its own, and of whatever it is launched as. */
struct demand node_demand(const struct result *result, int index);
struct demand launch_demand(const struct result *result, int node);

/* What a node multiplies, as an array and a buffer see it. Returns how many products there are. */
enum { MOST_PRODUCTS = 2 };
int node_products(const struct result *result, int index, struct product products[MOST_PRODUCTS]);
struct overflow launch_overflow(const struct result *result, const struct launch *launch);

/* One run's work that is left to the vector unit, at its peak rate. */
double vector_ms(const struct result *result, int index);

enum energy_part { ENERGY_ARITHMETIC, ENERGY_BUFFER, ENERGY_MEMORY, ENERGY_PART_COUNT };

/* Of one run of a node, without the idle draw, and before limit_watts. */
struct energy_use {
    double macs, other_cost, mac_pj, buffer_bytes;
    double joules[ENERGY_PART_COUNT];
};

struct energy_use energy_use_of(const struct device *device, const struct node_cost *cost);

/* Runs a node's rule again, adding its formulas to `notes`. */
void result_formulas(const struct result *result, int index, struct text *notes);

static inline const struct graph *result_graph(const struct result *result)
{
    return result->dims.graph;
}

/* Whether it is of a trace's own calls, whose measured times then count for more than the predicted. */
static inline bool is_traced(const struct result *result)
{
    return result->measured_ms && graph_is_trace(result_graph(result));
}

/* The total that shares of the time are taken of. */
static inline double leading_ms(const struct result *result)
{
    return is_traced(result) ? result->summary.total_measured_ms : result->summary.total_latency_ms;
}

#endif
