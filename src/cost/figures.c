#include "cost/figures.h"

#include "base/text.h"

#include <math.h>

#define FIGURE(name) offsetof(struct figures, name)

/* How each figure combines over nodes and runs. Its title and unit are those of its column in report/columns.c. */
static const struct {
    size_t offset;
    enum { ADDS_UP, PEAKS } combines;
} figures[] = {
    {FIGURE(flops), ADDS_UP},
    {FIGURE(macs), ADDS_UP},
    {FIGURE(weighted_cost), ADDS_UP},
    {FIGURE(traffic_bytes), ADDS_UP},
    {FIGURE(communication_bytes), ADDS_UP},
    {FIGURE(io_bytes), ADDS_UP},
    {FIGURE(resident_bytes), PEAKS},
    {FIGURE(compute_ms), ADDS_UP},
    {FIGURE(memory_ms), ADDS_UP},
    {FIGURE(duration_ms), ADDS_UP},
    {FIGURE(latency_ms), ADDS_UP},
    {FIGURE(launches), ADDS_UP},
    {FIGURE(alone_bytes), ADDS_UP},
    {FIGURE(alone_ms), ADDS_UP},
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

#define TOTAL(name, title, unit, flags) \
    { \
#name, title, unit, offsetof(struct summary, name), flags, 0 \
    }
#define OF_NODES(name, figure, title, unit, flags) \
    { \
#name, title, unit, offsetof(struct summary, name), TOTAL_OF_NODES | (flags), FIGURE(figure) \
    }

/* A sweep's CSV has these as columns, so a new row goes last. */
/* clang-format off */
const struct total totals[] = {
    OF_NODES(total_latency_ms, latency_ms, "time", UNIT_MS, 0),
    OF_NODES(total_flops, flops, "FLOPs", UNIT_COUNT, 0),
    OF_NODES(total_macs, macs, "MACs", UNIT_COUNT, 0),
    OF_NODES(total_weighted_cost, weighted_cost, "weighted cost", UNIT_COUNT, 0),
    OF_NODES(total_traffic_bytes, traffic_bytes, "traffic", UNIT_BYTES, 0),
    TOTAL(total_memory_bytes, "peak memory", UNIT_BYTES, 0),
    OF_NODES(total_communication_bytes, communication_bytes, "communication", UNIT_BYTES, 0),
    OF_NODES(total_io_bytes, io_bytes, "host I/O", UNIT_BYTES, 0),
    TOTAL(param_count, "params", UNIT_COUNT, 0),
    TOTAL(param_bytes, "param bytes", UNIT_BYTES, 0),
    TOTAL(state_bytes, "state bytes", UNIT_BYTES, TOTAL_QUIET),
    OF_NODES(launches, launches, "launches", UNIT_PLAIN, 0),
    TOTAL(node_count, "nodes", UNIT_PLAIN, 0),
    TOTAL(unknown_nodes, "unknown nodes", UNIT_PLAIN, TOTAL_QUIET),
    TOTAL(items_per_s, "items/s", UNIT_COUNT, TOTAL_PER_ITEM),
    TOTAL(total_measured_ms, "measured", UNIT_MS, TOTAL_OPTIONAL),
    TOTAL(unmatched_measured_ms, "unmatched", UNIT_MS, TOTAL_OPTIONAL),
    {0},
};
/* clang-format on */

_Static_assert(LENGTH(totals) - 1 == sizeof(struct summary) / sizeof(double), "each total needs a row");

const struct total *total_find(struct fault *fault, const char *name)
{
    struct nearest nearest = {.wanted = name};
    for (const struct total *total = totals; total->key; total++) {
        const char *bare = after_prefix(total->key, "total_");
        if (loosely_equal(name, total->key) || (bare && loosely_equal(name, bare)))
            return total;
        nearest_offer(&nearest, total->key);
    }
    fail(fault, NOWHERE, "unknown figure '%s'%s (the figures are the keys of a JSON report's summary)", name,
         nearest_advice(&nearest));
}

bool total_applies(const struct summary *summary, const struct total *total)
{
    return !(total->flags & TOTAL_OPTIONAL) || !isnan(total_value(summary, total));
}

struct summary summary_new(void)
{
    struct summary summary = {0};
    for (const struct total *total = totals; total->key; total++)
        if (total->flags & TOTAL_OPTIONAL)
            *number_at(&summary, total->offset) = NAN;
    return summary;
}

void summary_take(struct summary *summary, const struct figures *nodes)
{
    for (const struct total *total = totals; total->key; total++)
        if (total->flags & TOTAL_OF_NODES)
            *number_at(summary, total->offset) = *number_at(nodes, total->figure);
}
