/* One table row for each column, and one for each total. */
#include "report/rows.h"

#include <inttypes.h>
#include <math.h>

static bool is_node(const struct row *row)
{
    return !row->name && row->count;
}

static const char *name_of(const struct result *result, const struct row *row, struct arena *arena)
{
    return row->name ? row->name : plan_node_name(result->plan, arena, row->node);
}

static const char *op_of(const struct result *result, const struct row *row, struct arena *arena)
{
    const char *name = row->count ? result->plan->nodes.at[row->node].op->name : "";
    bool one_launch = row->count && result->nodes[row->node].group >= 0 && row->name && row->launches &&
                      row->count * result->nodes[row->node].runs ==
                          row->launches * result->groups.at[result->nodes[row->node].group].count;
    return !row->mixed ? name
           : one_launch
               ? arena_printf(arena, "%s+%d", name, result->groups.at[result->nodes[row->node].group].count - 1)
               : "";
}

const char *shape_label(const struct tensor *tensor, struct arena *arena)
{
    struct text text = {.arena = arena};
    for (int i = 0; i < tensor->rank; i++)
        text_printf(&text, i ? "x%" PRId64 : "%" PRId64, tensor->dims[i]);
    return !tensor->known ? "?" : tensor->rank ? text_string(&text) : "scalar";
}

static const struct tensor *first_output(const struct result *result, const struct row *row)
{
    return &result->tensors[result->plan->nodes.at[row->node].first_output];
}

static const char *shape_of(const struct result *result, const struct row *row, struct arena *arena)
{
    return is_node(row) && result->nodes[row->node].status != STATUS_SKIPPED
               ? shape_label(first_output(result, row), arena)
               : "";
}

static const char *dtype_of(const struct result *result, const struct row *row, struct arena *arena)
{
    (void)arena;
    return is_node(row) && first_output(result, row)->known ? dtype_name(first_output(result, row)->stored) : "";
}

static const char *bound_of(const struct result *result, const struct row *row, struct arena *arena)
{
    static const char *const statuses[] = {
        [STATUS_VIEW] = "view", [STATUS_FOLDED] = "folded", [STATUS_SKIPPED] = "skipped", [STATUS_UNKNOWN] = "unknown"};
    int largest = result->nodes[row->node].bound;
    (void)arena;
    if (!row->alone_launches)
        return !row->count                           ? ""
               : row->unknown                        ? "unknown"
               : row->idle && row->idle < row->count ? "view"
                                                     : statuses[result->nodes[row->node].status];
    for (int i = 0; i < BOUND_COUNT; i++)
        largest = row->bound_ms[i] > row->bound_ms[largest] ? i : largest;
    return bound_names[largest];
}

static const char *kernel_of(const struct result *result, const struct row *row, struct arena *arena)
{
    int kernel = row->count && *op_of(result, row, arena) ? result->nodes[row->node].kernel : -1;
    return kernel < 0 ? "" : result->config.device.kernels.at[kernel].name;
}

static const char *basis_of(const struct result *result, const struct row *row, struct arena *arena)
{
    (void)arena;
    if (!row->alone_launches || row->mixed)
        return "";
    return result->nodes[row->node].stated ? "stated" : basis_names[node_basis(result, row->node)];
}

static const char *group_of(const struct result *result, const struct row *row, struct arena *arena)
{
    return is_node(row) && result->nodes[row->node].group >= 0
               ? group_name(result, arena, result->nodes[row->node].group)
               : "";
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

#define DERIVED(name, value) \
    static double name(const struct result *result, const struct row *row) \
    { \
        (void)result; \
        return value; \
    }

DERIVED(node_count, row->count)
DERIVED(intensity, ratio(row->flops, row->traffic_bytes))
DERIVED(share, ratio(row->latency_ms, result->summary.total_latency_ms))
DERIVED(peak_compute, ratio(row->peak_ms, row->latency_ms))
DERIVED(peak_bandwidth, ratio(row->traffic_bytes / result->config.device.memory_bandwidth * 1e3, row->latency_ms))
DERIVED(saved_bytes, row->alone_bytes - row->traffic_bytes)
DERIVED(saved_launches, row->alone_launches - row->launches)
DERIVED(saved_ms, row->alone_ms - row->latency_ms)
DERIVED(measured, row->measured ? row->measured_ms : NAN)
DERIVED(error, row->measured ? row->compared_ms - row->measured_ms : NAN)
DERIVED(measured_ratio, row->measured ? ratio(row->measured_ms, row->compared_ms) : NAN)

#define FIGURE(name, title, aliases, unit) #name, title, aliases, unit, offsetof(struct row, name), NULL, NULL
#define DERIVE(key, title, aliases, unit, function) key, title, aliases, unit, 0, function, NULL
#define TEXT(key, title, function) key, title, "", UNIT_PLAIN, 0, NULL, function

/* clang-format off */
const struct column columns[COLUMN_COUNT] = {
    {TEXT("name", "NODE", name_of), "the node, block or group"},
    {TEXT("op", "OP", op_of), "the operator"},
    {TEXT("shape", "SHAPE", shape_of), "the first output's shape"},
    {TEXT("dtype", "DTYPE", dtype_of), "the first output's type"},
    {DERIVE("node_count", "NODES", "count", UNIT_PLAIN, node_count), "how many nodes the row holds"},
    {FIGURE(flops, "FLOPS", "", UNIT_COUNT), "2 x mac, and every other class but reduction"},
    {FIGURE(macs, "MACS", "mac", UNIT_COUNT), "multiply-accumulates of products"},
    {FIGURE(weighted_cost, "COST", "weighted", UNIT_COUNT), "each count times its weight"},
    {FIGURE(traffic_bytes, "BYTES", "traffic", UNIT_BYTES), "read from and written to device memory"},
    {FIGURE(resident_bytes, "RESIDENT", "memory", UNIT_BYTES), "in memory while it runs"},
    {FIGURE(communication_bytes, "COMM", "communication", UNIT_BYTES), "sent to other devices"},
    {FIGURE(io_bytes, "I/O", "io", UNIT_BYTES), "read from the host"},
    {DERIVE("intensity", "FLOP/B", "", UNIT_RATIO, intensity), "FLOPs for each byte of traffic"},
    {FIGURE(compute_ms, "COMPUTE", "", UNIT_MS), "the arithmetic's time"},
    {FIGURE(memory_ms, "TRAFFIC", "", UNIT_MS), "the traffic's time"},
    {FIGURE(latency_ms, "TIME", "latency", UNIT_MS), "predicted time"},
    {DERIVE("share", "SHARE", "", UNIT_SHARE, share), "of the total time"},
    {TEXT("bound", "BOUND", bound_of), "the largest term of its time, or why it is free"},
    {TEXT("kernel", "KERNEL", kernel_of), "the kernel predicted fastest"},
    {TEXT("basis", "BASIS", basis_of), "what the prediction rests on"},
    {TEXT("group", "GROUP", group_of), "the first node of its fused group"},
    {DERIVE("peak_compute_share", "%FLOPS", "", UNIT_SHARE, peak_compute), "share of peak arithmetic reached"},
    {DERIVE("peak_bandwidth_share", "%BW", "", UNIT_SHARE, peak_bandwidth), "share of peak bandwidth reached"},
    {FIGURE(launches, "LAUNCHES", "", UNIT_PLAIN), "kernels started"},
    {DERIVE("saved_bytes", "-BYTES", "", UNIT_BYTES, saved_bytes), "traffic that fusion saves"},
    {DERIVE("saved_launches", "-LAUNCHES", "", UNIT_PLAIN, saved_launches), "launches that fusion saves"},
    {DERIVE("saved_ms", "-TIME", "saved", UNIT_MS, saved_ms), "time that fusion saves"},
    {DERIVE("measured_ms", "MEASURED", "", UNIT_MS, measured), "time in the profile"},
    {DERIVE("error_ms", "ERROR", "", UNIT_MS, error), "predicted less measured time"},
    {DERIVE("measured_ratio", "RATIO", "", UNIT_RATIO, measured_ratio), "measured over predicted time"},
};

#define TOTAL(name, title, unit) {#name, title, unit, offsetof(struct summary, name)}

const struct total totals[] = {
    TOTAL(total_latency_ms, "time", UNIT_MS),
    TOTAL(total_flops, "FLOPs", UNIT_COUNT),
    TOTAL(total_macs, "MACs", UNIT_COUNT),
    TOTAL(total_weighted_cost, "weighted cost", UNIT_COUNT),
    TOTAL(total_traffic_bytes, "traffic", UNIT_BYTES),
    TOTAL(total_memory_bytes, "peak memory", UNIT_BYTES),
    TOTAL(total_communication_bytes, "communication", UNIT_BYTES),
    TOTAL(total_io_bytes, "host I/O", UNIT_BYTES),
    TOTAL(param_count, "params", UNIT_COUNT),
    TOTAL(param_bytes, "param bytes", UNIT_BYTES),
    TOTAL(state_bytes, "state bytes", UNIT_BYTES),
    TOTAL(launches, "launches", UNIT_PLAIN),
    TOTAL(node_count, "nodes", UNIT_PLAIN),
    TOTAL(unknown_nodes, "unknown nodes", UNIT_PLAIN),
    TOTAL(items_per_s, "items/s", UNIT_COUNT),
    TOTAL(total_measured_ms, "measured", UNIT_MS),
    TOTAL(unmatched_measured_ms, "unmatched", UNIT_MS),
    {0},
};
/* clang-format on */

enum column_id column_find(struct fault *fault, const char *name)
{
    struct nearest nearest = {.wanted = name};
    for (int pass = 0; pass < 2; pass++) {
        for (enum column_id id = COLUMN_NAME; id < COLUMN_COUNT; id++) {
            if (pass ? loosely_equal(name, columns[id].title)
                     : loosely_equal(name, columns[id].key) || among_words(columns[id].aliases, name))
                return id;
            nearest_offer(&nearest, columns[id].key);
        }
    }
    fail(fault, NOWHERE, "unknown column '%s'%s (`graphcost list columns` names them)", name, nearest_advice(&nearest));
}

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

double column_value(const struct result *result, const struct row *row, enum column_id id)
{
    const struct column *column = &columns[id];
    bool of_any_node = id == COLUMN_NODES || id == COLUMN_RESIDENT || id == COLUMN_MEASURED;
    if (row->unknown && !row->alone_launches && !of_any_node)
        return NAN;
    return column->derive ? column->derive(result, row) : *(const double *)((const char *)row + column->offset);
}

const char *column_text(const struct result *result, const struct row *row, enum column_id id, struct arena *arena)
{
    if (columns[id].text)
        return columns[id].text(result, row, arena);
    double value = column_value(result, row, id);
    if (isnan(value) && !row->unknown)
        return "-";
    struct label label = id == COLUMN_ERROR ? format_change(value, UNIT_MS) : format_unit(value, columns[id].unit);
    return arena_strdup(arena, label.text);
}
