/* The figures of a node and the totals of a run. A new one is a field here and a row in figures.c. */
#ifndef RESULT_FIGURES_H
#define RESULT_FIGURES_H

#include "base/exact.h"
#include "base/fault.h"
#include "base/units.h"

/* Of one run of a node, or of many nodes and runs added up. */
struct figures {
    double flops, macs, weighted_cost;
    double useful_flops; /* less masked scores and recomputation */
    double cached_bytes; /* the part of the traffic that the cache or the buffer serves */
    double dram_bytes;   /* what crosses to the device's memory: the rest, and re-reads */
    double array_ms;     /* for which a systolic array is busy */
    double energy_j;
    double traffic_bytes, communication_bytes, io_bytes;
    double resident_bytes;
    double compute_ms, memory_ms;
    double duration_ms; /* its share of its launch's time */
    double latency_ms;  /* the time by which it lengthens the run */
    double exposed_ms;  /* the part of that which is a wait for links or the network */
    double launches;
    double alone_bytes, alone_ms; /* traffic and duration without fusion */
};

/* Adds `runs` runs of `part`. A figure that is a peak takes the larger of the two. */
void figures_add(struct figures *sum, const struct figures *part, double runs);

/* The mean of the runs that were added up. A peak stays as it is. */
struct figures figures_per_run(const struct figures *sum, double runs);

/* The figures that have totals, added up exactly, so that it does not matter how their nodes are grouped. */
struct figure_sums {
    struct exact_sum of[sizeof(struct figures) / sizeof(double)];
};

/* Adds `copies` nodes that each run `runs` times. */
void figure_sums_add(struct figure_sums *sums, const struct figures *part, double runs, double copies);
struct figures figure_sums_value(const struct figure_sums *sums);

enum { MOST_SCRIPT_TOTALS = 32 };

/* A total that cannot be known, or does not apply, is NaN. */
struct summary {
    double total_flops, total_macs, total_weighted_cost, total_traffic_bytes, total_memory_bytes;
    double total_communication_bytes, total_io_bytes, total_latency_ms;
    double node_count, unknown_nodes, launches, param_count, param_bytes, state_bytes;
    double items_per_s, total_useful_flops, total_cached_bytes, mfu, active_params;
    double trainable_params, grad_bytes, optimizer_bytes, saved_bytes;
    double first_token_ms, per_token_ms;
    double devices, exposed_communication_ms, bubble_ms, items_per_device_s, price_per_million;
    double total_measured_ms, unmatched_measured_ms, idle_measured_ms;
    double total_dram_bytes, kept_bytes, total_array_ms, total_vector_ms;
    double total_energy_j, watts, arithmetic_j, buffer_j, memory_j, idle_j;
    double host_memory_bytes, gpu_layers, host_experts, prompt_per_s, generated_per_s;
    double first_token_percentiles[3], per_token_percentiles[3], request_ms, request_percentiles[3];
    double requests_per_s, cache_tokens, cache_share, busy_share;
    double budget_hours, budget_price;
    double likely_low, likely_high, prefill_memory_bytes;
    double of_scripts[MOST_SCRIPT_TOTALS]; /* stays last */
};

/* Whether its device has an array or a buffer. */
static inline bool is_of_accelerator(const struct summary *summary)
{
    return summary->kept_bytes >= 0 || summary->total_array_ms >= 0;
}

static inline bool is_server(const struct summary *summary)
{
    return summary->busy_share >= 0;
}

static inline bool is_overloaded(const struct summary *summary)
{
    return is_server(summary) && !(summary->request_ms >= 0);
}

enum total_flag {
    TOTAL_OPTIONAL = 1 << 0,   /* it starts as NaN, and is left out of every output while it is */
    TOTAL_QUIET = 1 << 1,      /* people are not shown it when it is 0 */
    TOTAL_PER_ITEM = 1 << 2,   /* a rate, whose title takes the graph's name for its items */
    TOTAL_OF_NODES = 1 << 3,   /* the sum, or the peak, of the nodes' figure at `figure` */
    TOTAL_PART = 1 << 4,       /* a part of the total at `whole`, which people are not shown when it is all of it */
    TOTAL_OF_DEVICE = 1 << 5,  /* people are not shown it on a generic machine */
    TOTAL_OF_CLUSTER = 1 << 6, /* or for one device */
    TOTAL_OF_BUFFER = 1 << 7,  /* or without a buffer */
    TOTAL_OF_CACHE = 1 << 8,   /* or with one */
    TOTAL_OF_RANGE = 1 << 9,   /* people are shown it as times, beside the one that it is a multiple of */
    TOTAL_OF_SERVER = 1 << 12, /* a server has it even where it is unknown */
    TOTAL_PERCENTILE = 1 << 13,
    TOTAL_OF_SCRIPT = 1 << 14, /* a preset's function `totals` gives it */
    TOTAL_IS_RATE = 1 << 15,   /* more of it is better */
};

/* One field of the summary. The key is its name in JSON, in CSV and to `check`. */
struct total {
    const char *key;
    size_t offset;
    const char *title;
    enum unit unit;
    unsigned flags;
    size_t figure, whole;
    const char *aliases; /* what screens call it */
};

/* Ends with a row that has no key. A script's total joins it when a script first gives one of that name, and stays for
 * the life of the process, since summaries outlive the scripts that made them. */
extern const struct total *const totals;
const struct total *total_of_script(struct fault *fault, const char *key);

/* total_named gives NULL where total_find fails. */
const struct total *total_named(const char *name);

/* The time by which to compare jobs. A server that keeps up with a rate is as busy at any speed, since it takes
 * smaller steps if it is faster: only its requests' time shows a gain. */
static inline const struct total *judged_time(const struct summary *summary)
{
    return total_named(summary->request_ms >= 0 ? "request_ms" : "total_latency_ms");
}
const struct total *total_find(struct fault *fault, const char *name);

/* The total that a user means by `name`, which names `total`. Of a server, "time" and "latency" are what a client
 * waits; only its full key names the device's time. */
const struct total *total_meant(const struct total *total, const char *name, bool of_server);
bool more_is_better(const struct total *total);

static inline double total_value(const struct summary *summary, const struct total *total)
{
    return *(const double *)((const char *)summary + total->offset);
}

static inline double *total_at(struct summary *summary, const struct total *total)
{
    return (double *)((char *)summary + total->offset);
}

bool total_applies(const struct summary *summary, const struct total *total);

/* Whether people should be shown it, as its flags say. */
bool total_is_telling(const struct summary *summary, const struct total *total, bool generic);

struct summary summary_new(void);

/* Adds `runs` runs of `part` to a job's summary. Work and time add up, and all else takes the larger of the two. */
void summary_join(struct summary *summary, const struct summary *part, double runs);

/* Fills in the totals that are those of the nodes. */
void summary_take(struct summary *summary, const struct figures *nodes);

#endif
