#include "result/figures.h"

#include "base/text.h"

#include <math.h>

#define FIGURE(name) offsetof(struct figures, name)

/* How each figure combines over nodes and runs. Its title and unit are those of its column in view/columns.c. */
static const struct {
    size_t offset;
    enum { ADDS_UP, PEAKS } combines;
} figures[] = {
    {FIGURE(flops), ADDS_UP},         {FIGURE(macs), ADDS_UP},
    {FIGURE(weighted_cost), ADDS_UP}, {FIGURE(useful_flops), ADDS_UP},
    {FIGURE(cached_bytes), ADDS_UP},  {FIGURE(dram_bytes), ADDS_UP},
    {FIGURE(array_ms), ADDS_UP},      {FIGURE(energy_j), ADDS_UP},
    {FIGURE(traffic_bytes), ADDS_UP}, {FIGURE(communication_bytes), ADDS_UP},
    {FIGURE(io_bytes), ADDS_UP},      {FIGURE(resident_bytes), PEAKS},
    {FIGURE(compute_ms), ADDS_UP},    {FIGURE(memory_ms), ADDS_UP},
    {FIGURE(duration_ms), ADDS_UP},   {FIGURE(latency_ms), ADDS_UP},
    {FIGURE(exposed_ms), ADDS_UP},    {FIGURE(launches), ADDS_UP},
    {FIGURE(alone_bytes), ADDS_UP},   {FIGURE(alone_ms), ADDS_UP},
};

_Static_assert(LENGTH(figures) == sizeof(struct figures) / sizeof(double), "each figure needs a row");

static double *number_at(const void *holder, size_t offset)
{
    return (double *)((char *)holder + offset);
}

void figures_add(struct figures *sum, const struct figures *part, double runs)
{
#pragma GCC unroll 32
    for (size_t i = 0; i < LENGTH(figures); i++) {
        double *whole = number_at(sum, figures[i].offset), value = *number_at(part, figures[i].offset);
        *whole = figures[i].combines == PEAKS ? MAX(*whole, value) : *whole + value * runs;
    }
}

struct figures figures_per_run(const struct figures *sum, double runs)
{
    struct figures mean = *sum;
#pragma GCC unroll 32
    for (size_t i = 0; i < LENGTH(figures); i++)
        *number_at(&mean, figures[i].offset) /= figures[i].combines == PEAKS ? 1 : runs;
    return mean;
}

#define KEY(name) #name, offsetof(struct summary, name)
#define OF_NODES(name, more) .flags = TOTAL_OF_NODES | (more), .figure = FIGURE(name)
#define WHOLE(name) .whole = offsetof(struct summary, name)

#define SERVED (TOTAL_OPTIONAL | TOTAL_OF_SERVER)
#define PERCENTILE(name, title, alias, at, p) \
    { \
#name "_p" #p "_ms", offsetof(struct summary, name##_percentiles) + (at) * sizeof(double), title " p" #p, \
            UNIT_MS, .flags = SERVED | TOTAL_PERCENTILE, .aliases = #name "_p" #p " " alias "_p" #p \
    }
#define PERCENTILES(name, title, alias) \
    PERCENTILE(name, title, alias, 0, 50), PERCENTILE(name, title, alias, 1, 90), PERCENTILE(name, title, alias, 2, 99)

/* A sweep's CSV has these as columns, so a new row goes last. */
/* clang-format off */
static const struct total own_totals[] = {
    {KEY(total_latency_ms), "time", UNIT_MS, OF_NODES(latency_ms, 0), .aliases = "time latency step predicted"},
    {KEY(total_flops), "FLOPs", UNIT_COUNT, OF_NODES(flops, 0)},
    {KEY(total_macs), "MACs", UNIT_COUNT, OF_NODES(macs, 0)},
    {KEY(total_weighted_cost), "weighted cost", UNIT_COUNT, OF_NODES(weighted_cost, 0), .aliases = "cost"},
    {KEY(total_traffic_bytes), "traffic", UNIT_BYTES, OF_NODES(traffic_bytes, 0), .aliases = "traffic moved bytes"},
    {KEY(total_memory_bytes), "peak memory", UNIT_BYTES, .flags = 0, .aliases = "memory peak peak_memory"},
    {KEY(total_communication_bytes), "communication", UNIT_BYTES, OF_NODES(communication_bytes, 0),
     .aliases = "comm communication"},
    {KEY(total_io_bytes), "host I/O", UNIT_BYTES, OF_NODES(io_bytes, 0), .aliases = "io i/o"},
    {KEY(param_count), "params", UNIT_COUNT, .flags = 0, .aliases = "params"},
    {KEY(param_bytes), "param bytes", UNIT_BYTES, .flags = 0},
    {KEY(state_bytes), "state bytes", UNIT_BYTES, .flags = TOTAL_QUIET},
    {KEY(launches), "launches", UNIT_PLAIN, OF_NODES(launches, 0)},
    {KEY(node_count), "nodes", UNIT_PLAIN, .flags = 0, .aliases = "nodes"},
    {KEY(unknown_nodes), "unknown nodes", UNIT_PLAIN, .flags = TOTAL_QUIET},
    {KEY(items_per_s), "items/s", UNIT_COUNT, .flags = TOTAL_PER_ITEM, .aliases = "rate throughput items/s"},
    {KEY(total_measured_ms), "measured", UNIT_MS, .flags = TOTAL_OPTIONAL},
    {KEY(unmatched_measured_ms), "unmatched", UNIT_MS, .flags = TOTAL_OPTIONAL},
    {KEY(total_useful_flops), "useful FLOPs", UNIT_COUNT, OF_NODES(useful_flops, TOTAL_PART), WHOLE(total_flops)},
    {KEY(total_cached_bytes), "from cache", UNIT_BYTES, OF_NODES(cached_bytes, TOTAL_QUIET | TOTAL_OF_CACHE)},
    {KEY(mfu), "MFU", UNIT_SHARE, .flags = TOTAL_OF_DEVICE | TOTAL_QUIET},
    {KEY(active_params), "active params", UNIT_COUNT, .flags = TOTAL_PART, WHOLE(param_count)},
    {KEY(trainable_params), "trainable", UNIT_COUNT, .flags = TOTAL_OPTIONAL},
    {KEY(grad_bytes), "gradients", UNIT_BYTES, .flags = TOTAL_OPTIONAL},
    {KEY(optimizer_bytes), "optimizer", UNIT_BYTES, .flags = TOTAL_OPTIONAL},
    {KEY(saved_bytes), "saved", UNIT_BYTES, .flags = TOTAL_OPTIONAL},
    {KEY(first_token_ms), "first token", UNIT_MS, .flags = SERVED, .aliases = "ttft first_token"},
    {KEY(per_token_ms), "per token", UNIT_MS, .flags = TOTAL_OPTIONAL, .aliases = "tpot per_token"},
    {KEY(devices), "devices", UNIT_PLAIN, .flags = TOTAL_OF_CLUSTER},
    {KEY(exposed_communication_ms), "exposed comm", UNIT_MS, OF_NODES(exposed_ms, TOTAL_OF_CLUSTER),
     .aliases = "exposed"},
    {KEY(bubble_ms), "bubble", UNIT_MS, .flags = TOTAL_QUIET, .aliases = "bubble"},
    {KEY(items_per_device_s), "items/s/device", UNIT_COUNT, .flags = TOTAL_OF_CLUSTER | TOTAL_PER_ITEM},
    {KEY(price_per_million), "price/million", UNIT_PRICE, .aliases = "price"},
    {KEY(idle_measured_ms), "device idle", UNIT_MS, .flags = TOTAL_OPTIONAL, .aliases = "idle"},
    {KEY(total_dram_bytes), "DRAM", UNIT_BYTES, OF_NODES(dram_bytes, TOTAL_OF_BUFFER), .aliases = "dram"},
    {KEY(kept_bytes), "kept on chip", UNIT_BYTES, .flags = TOTAL_OPTIONAL},
    {KEY(total_array_ms), "array busy", UNIT_MS, .flags = TOTAL_OPTIONAL},
    {KEY(total_vector_ms), "vector busy", UNIT_MS, .flags = TOTAL_OPTIONAL},
    {KEY(total_energy_j), "energy", UNIT_JOULES, .aliases = "energy joules"},
    {KEY(watts), "power", UNIT_WATTS, .aliases = "power"},
    {KEY(arithmetic_j), "math energy", UNIT_JOULES, .flags = TOTAL_OPTIONAL | TOTAL_OF_BUFFER},
    {KEY(buffer_j), "buffer energy", UNIT_JOULES, .flags = TOTAL_OPTIONAL | TOTAL_OF_BUFFER},
    {KEY(memory_j), "memory energy", UNIT_JOULES, .flags = TOTAL_OPTIONAL | TOTAL_OF_BUFFER},
    {KEY(idle_j), "idle energy", UNIT_JOULES, .flags = TOTAL_OPTIONAL | TOTAL_OF_BUFFER},
    {KEY(host_memory_bytes), "host memory", UNIT_BYTES, .flags = TOTAL_OPTIONAL | TOTAL_QUIET, .aliases = "host ram"},
    {KEY(gpu_layers), "GPU layers", UNIT_PLAIN, .flags = TOTAL_OPTIONAL},
    {KEY(host_experts), "host experts", UNIT_PLAIN, .flags = TOTAL_OPTIONAL | TOTAL_QUIET},
    {KEY(prompt_per_s), "prompt t/s", UNIT_COUNT, .flags = TOTAL_OPTIONAL | TOTAL_IS_RATE},
    {KEY(generated_per_s), "generation t/s", UNIT_COUNT, .flags = TOTAL_OPTIONAL | TOTAL_IS_RATE},
    PERCENTILES(first_token, "first token", "ttft"),
    PERCENTILES(per_token, "per token", "tpot"),
    {KEY(request_ms), "request", UNIT_MS, .flags = SERVED, .aliases = "request e2e e2el"},
    PERCENTILES(request, "request", "e2el"),
    {KEY(requests_per_s), "requests/s", UNIT_COUNT, .flags = SERVED | TOTAL_IS_RATE, .aliases = "rps qps"},
    {KEY(cache_tokens), "KV cache room", UNIT_COUNT, .flags = TOTAL_OPTIONAL | TOTAL_IS_RATE},
    {KEY(cache_share), "KV cache used", UNIT_SHARE, .flags = TOTAL_OPTIONAL},
    {KEY(busy_share), "busy", UNIT_SHARE, .flags = TOTAL_OPTIONAL},
    {KEY(budget_hours), "budget hours", UNIT_COUNT, .flags = TOTAL_OPTIONAL, .aliases = "hours"},
    {KEY(budget_price), "budget price", UNIT_COUNT, .flags = TOTAL_OPTIONAL, .aliases = "budget"},
    {KEY(likely_low), "likely low", UNIT_RATIO, .flags = TOTAL_OF_RANGE},
    {KEY(likely_high), "likely high", UNIT_RATIO, .flags = TOTAL_OF_RANGE},
    {KEY(prefill_memory_bytes), "prefill pool peak", UNIT_BYTES, .flags = TOTAL_OPTIONAL},
};
/* clang-format on */

enum { OWN_TOTALS = LENGTH(own_totals) };

_Static_assert(OWN_TOTALS == offsetof(struct summary, of_scripts) / sizeof(double), "each total needs a row");

static struct total rows[OWN_TOTALS + MOST_SCRIPT_TOTALS + 1];
const struct total *const totals = rows;

/* The table itself stays constant, so that the compiler can fold it into figure_sums_add. */
__attribute__((constructor)) static void copy_own_totals(void)
{
    memcpy(rows, own_totals, sizeof own_totals);
}

/* The end of its name gives its unit, and tells a rate, such as tokens_per_joule, from a cost. */
static struct total script_row(const char *key, size_t index)
{
    const char *last = strrchr(key, '_'), *per = strstr(key, "_per_");
    struct total row = {key, offsetof(struct summary, of_scripts) + index * sizeof(double), key, UNIT_COUNT,
                        .flags = TOTAL_OF_SCRIPT | TOTAL_OPTIONAL};
    if (per && among_words("s second ms j joule w watt mm2 area dollar usd", per + strlen("_per_")))
        row.flags |= TOTAL_IS_RATE;
    else if (last && among_words("ms bytes", last + 1))
        row.unit = equal(last, "_ms") ? UNIT_MS : UNIT_BYTES;
    return row;
}

const struct total *total_of_script(struct fault *fault, const char *key)
{
    static char keys[MOST_SCRIPT_TOTALS][40];
    size_t at = 0, length = strspn(key, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    while (rows[at].key && !equal(rows[at].key, key))
        at++;
    if (at < OWN_TOTALS)
        fail(fault, NOWHERE, "%s is one of graphcost's own totals; choose another name", key);
    if (rows[at].key)
        return &rows[at];
    if (!length || key[length] || length >= sizeof keys[0])
        fail(fault, NOWHERE, "'%s' cannot name a total; use up to %zu letters, digits and underscores", key,
             sizeof keys[0] - 1);
    if (at == LENGTH(rows) - 1)
        fail(fault, NOWHERE, "scripts may name %d totals between them", MOST_SCRIPT_TOTALS);
    rows[at] = script_row(memcpy(keys[at - OWN_TOTALS], key, length + 1), at - OWN_TOTALS);
    return &rows[at];
}

bool more_is_better(const struct total *total)
{
    return total->flags & (TOTAL_PER_ITEM | TOTAL_IS_RATE) || total->unit == UNIT_SHARE;
}

void figure_sums_add(struct figure_sums *sums, const struct figures *part, double runs, double copies)
{
    _Static_assert(OWN_TOTALS <= 128, "unrolled whole, this loop keeps only the totals of nodes");
#pragma GCC unroll 128
    for (size_t i = 0; i < OWN_TOTALS; i++) {
        double value = *number_at(part, own_totals[i].figure);
        if (own_totals[i].flags & TOTAL_OF_NODES && value != 0 && copies != 0)
            exact_add(&sums->of[own_totals[i].figure / sizeof value], value * runs, copies);
    }
}

struct figures figure_sums_value(const struct figure_sums *sums)
{
    struct figures sum = {0};
    for (size_t i = 0; i < LENGTH(sums->of); i++)
        *number_at(&sum, i * sizeof(double)) = exact_value(sums->of[i]);
    return sum;
}

/* A rate goes by its graph's items, as in tokens/s, and a title's spaces may be underscores. */
static bool goes_by(const struct total *total, const char *name)
{
    char words[64];
    const char *bare = after_prefix(total->key, "total_");
    snprintf(words, sizeof words, "%s", name);
    for (char *at = words; (at = strchr(at, '_'));)
        *at = ' ';
    return loosely_equal(name, total->key) || (bare && loosely_equal(name, bare)) ||
           loosely_equal(words, total->title) || among_words(total->aliases ? total->aliases : "", name) ||
           (total->offset == offsetof(struct summary, items_per_s) && has_suffix(name, "/s") &&
            !strstr(name, "device") && !strstr(name, "request")) ||
           (total->offset == offsetof(struct summary, items_per_device_s) && has_suffix(name, "/s/device"));
}

const struct total *total_named(const char *name)
{
    for (const struct total *total = rows + OWN_TOTALS; total->key; total++)
        if (equal(total->key, name))
            return total;
    for (const struct total *total = totals; total->key; total++)
        if (goes_by(total, name))
            return total;
    return NULL;
}

const struct total *total_find(struct fault *fault, const char *name)
{
    struct nearest nearest = {.wanted = name};
    if (total_named(name))
        return total_named(name);
    for (const struct total *total = totals; total->key; total++) {
        nearest_offer(&nearest, total->key);
        nearest_offer_aliases(&nearest, total->aliases ? total->aliases : "");
    }
    fail(fault, NOWHERE, "unknown figure '%s'%s (`graphcost list figures` names them)", name, nearest_advice(&nearest));
}

const struct total *total_meant(const struct total *total, const char *name, bool of_server)
{
    bool means_wait = of_server && equal(total->key, "total_latency_ms") && !loosely_equal(name, total->key);
    return means_wait ? total_named("request_ms") : total;
}

bool total_applies(const struct summary *summary, const struct total *total)
{
    return !(total->flags & TOTAL_OPTIONAL) || !isnan(total_value(summary, total)) ||
           (total->flags & TOTAL_OF_SERVER && is_server(summary));
}

bool total_is_telling(const struct summary *summary, const struct total *total, bool generic)
{
    double value = total_value(summary, total);
    if (total->flags & TOTAL_OF_RANGE || (total->flags & TOTAL_OF_CLUSTER && summary->devices == 1))
        return false;
    if (total->flags & (isnan(summary->kept_bytes) ? TOTAL_OF_BUFFER : TOTAL_OF_CACHE))
        return false;
    if (total->flags & TOTAL_PART && value == *number_at(summary, total->whole))
        return false;
    return total_applies(summary, total) && !(total->flags & TOTAL_QUIET && !value) &&
           !(total->flags & TOTAL_OF_DEVICE && generic);
}

struct summary summary_new(void)
{
    struct summary summary = {0};
    for (const struct total *total = totals; total->key; total++)
        if (total->flags & TOTAL_OPTIONAL)
            *total_at(&summary, total) = NAN;
    for (int i = 0; i < MOST_SCRIPT_TOTALS; i++)
        summary.of_scripts[i] = NAN;
    return summary;
}

void summary_join(struct summary *summary, const struct summary *part, double runs)
{
    for (const struct total *total = totals; total->key; total++) {
        double *whole = total_at(summary, total), value = total_value(part, total);
        if (total->flags & TOTAL_OF_NODES || total->unit == UNIT_MS || total->unit == UNIT_JOULES)
            *whole = (isnan(*whole) ? 0 : *whole) + value * runs;
        else
            *whole = isnan(value) ? NAN : fmax(*whole, value);
    }
}

void summary_take(struct summary *summary, const struct figures *nodes)
{
    for (const struct total *total = totals; total->key; total++)
        if (total->flags & TOTAL_OF_NODES)
            *total_at(summary, total) = *number_at(nodes, total->figure);
}
