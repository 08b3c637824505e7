/* costs = evaluate(graph, settings). A result never changes once it is returned. */
#ifndef COST_RESULT_H
#define COST_RESULT_H

#include "cost/config.h"
#include "device/price.h"
#include "plan/plan.h"

enum status {
    STATUS_RUNS,
    STATUS_VIEW, /* takes no time: a view, or the end of a loop or branch */
    STATUS_FOLDED,
    STATUS_SKIPPED, /* in a branch that is not taken */
    STATUS_UNKNOWN,
};

/* Figures are for all of a node's runs together, once the result is complete. */
struct node_cost {
    struct work work;
    double runs;
    double flops, weighted_cost, traffic_bytes, io_bytes, resident_bytes;
    double compute_ms, memory_ms, latency_ms;
    double alone_bytes, alone_ms; /* without fusion */
    const char *why_unknown;
    int group, step; /* group is -1 for a node on its own */
    int16_t kernel;
    uint8_t status, bound;
    uint8_t stated; /* one bit for each figure that was stated */
    bool ordered;   /* it touches data, so fusion must keep it in order */
};

struct group {
    int first, count; /* in result->members */
};

/* A tensor passing between two nodes that touch data, through any views. */
struct edge {
    int producer, consumer, tensor;
    symbol reason; /* why it was not fused */
};

struct reader {
    int node, operand; /* the operand's position in the plan's operands */
};

struct lifetime {
    int first, last; /* steps; first > last if it is never resident */
};

struct summary {
    double total_flops, total_macs, total_weighted_cost, total_traffic_bytes, total_memory_bytes;
    double total_communication_bytes, total_io_bytes, total_latency_ms;
    double node_count, unknown_nodes, launches, param_count, param_bytes, state_bytes;
    double items_per_s;                              /* NaN if the graph names no items, or has unknown nodes */
    double total_measured_ms, unmatched_measured_ms; /* NaN without a profile */
};

enum warning_kind {
    WARNING_FILE,     /* from the reader */
    WARNING_ASSUMED,  /* sizes that the file leaves open */
    WARNING_NODE,     /* a node or a tensor that is unknown, or costed on an assumption */
    WARNING_FUSION,   /* a heuristic's proposal that was refused */
    WARNING_DEVICE,   /* a rate that the preset lacks */
    WARNING_CAPACITY, /* the peak is over the device's memory */
    WARNING_MEASURED, /* how a profile fits the graph */
};

enum { NOT_READ = -1 };

struct result {
    struct arena arena;
    struct plan *plan;
    struct config config;
    struct dim_context dims;
    struct frame *frames; /* by scope */
    enum dtype dtype;

    struct tensor *tensors;
    struct node_cost *nodes;
    double *read; /* bytes for each of the plan's operands, or NOT_READ */

    /* The readers of storage s are readers[first_reader[s]] up to first_reader[s + 1], in plan order. */
    int *first_reader;
    struct reader *readers;
    bool *leaves; /* by storage: it is a graph output */

    ARRAY(struct edge) edges;
    struct symbols reasons;
    ARRAY(struct group) groups;
    int *members;
    int *order; /* nodes in running order */
    int step_count, peak_step;
    int slowest; /* node; -1 if none runs */
    struct lifetime *lifetimes;
    double resident_param_bytes;

    double *measured_ms; /* by node, NaN where unmatched; NULL without a profile */
    bool complete;
    struct summary summary;
    string_array warnings;
    ARRAY(enum warning_kind) warning_kinds; /* one for each */
};

/* The last pass of an evaluation, which adds measured times to its result. */
struct measurer {
    void (*join)(void *context, struct fault *, struct result *);
    void *context;
};

/* *plans caches the plan from one call to the next. The graph and the catalog must outlive the result. */
struct result *evaluate(struct fault *fault, const struct catalog *catalog, const struct graph *graph,
                        struct plan **plans, const setting_array *settings, const struct measurer *measurer);
void result_free(struct result *result);
void result_warn(struct result *result, enum warning_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);

/* What a node's predicted time rests on. */
enum basis node_basis(const struct result *result, int node);

int64_t result_dim(const struct result *result, int dim);

/* The node that makes the data in a tensor, through any views; -1 if it is declared or folded. */
int result_source(const struct result *result, int tensor);
double written_bytes(const struct result *result, int index, int output);

/* Whether a storage is made and read only inside one fused group. */
bool is_internal(const struct result *result, int storage);

/* One run of the node on its own, and of whatever it is launched as. */
struct load node_load(const struct result *result, int index);
struct load launch_load(const struct result *result, int node);

/* Runs a node's rule again, adding its formulas to `notes`. */
void result_formulas(const struct result *result, int index, struct text *notes);

static inline const struct graph *result_graph(const struct result *result)
{
    return result->plan->graph;
}

#endif
