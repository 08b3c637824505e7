/* One table row for each column. */
#include "view/rows.h"

#include "view/repeats.h"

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
    if (!row->mixed)
        return name;
    int size = is_fused(result, row->node) ? launch_of(result, row->node)->count : 0;
    bool whole_launches = size && row->count * result->nodes[row->node].runs == row->sum.launches * size;
    return whole_launches ? group_ops(result, arena, launch_of(result, row->node)) : "";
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
    int largest = result->nodes[row->node].bound, status = result->nodes[row->node].status;
    (void)arena;
    if (!row->count)
        return "";
    if (!row->alone_launches && row->unknown)
        return "unknown";
    /* A server's node may run in none of its steps, and still has its bound. */
    if (!row->alone_launches && status != STATUS_RUNS)
        return row->idle && row->idle < row->count ? "view" : statuses[status];
    for (int i = 0; i < BOUND_COUNT; i++)
        largest = row->bound_ms[i] > row->bound_ms[largest] ? i : largest;
    return bound_names[largest];
}

static const char *kernel_of(const struct result *result, const struct row *row, struct arena *arena)
{
    int kernel = row->count && *op_of(result, row, arena) ? result->nodes[row->node].kernel : -1;
    return kernel < 0 ? "" : node_device(result, row->node)->kernels.at[kernel].name;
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
    return is_node(row) && is_fused(result, row->node) ? launch_name(result, arena, launch_of(result, row->node)) : "";
}

static const char *phase_of(const struct result *result, const struct row *row, struct arena *arena)
{
    enum phase phase = row->count ? result->plan->nodes.at[row->node].phase : PHASE_FORWARD;
    (void)arena;
    return row->phases == 1U << phase ? phase_names[phase] : "";
}

static const char *forward_node_of(const struct result *result, const struct row *row, struct arena *arena)
{
    int of = is_node(row) ? result->plan->nodes.at[row->node].of : -1;
    return of < 0 ? "" : plan_node_name(result->plan, arena, of);
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

/* A share of a peak is that of whole launches, even for a node that has none of its launch's time. */
static double peak_compute(const struct result *result, const struct row *row)
{
    const struct launch *launch = row->count && !row->sum.duration_ms ? launch_of(result, row->node) : NULL;
    return launch ? ratio(launch->peak_compute_ms, launch->duration_ms)
                  : ratio(row->peak_compute_ms, row->sum.duration_ms);
}

static double peak_bandwidth(const struct result *result, const struct row *row)
{
    const struct launch *launch = row->count && !row->sum.duration_ms ? launch_of(result, row->node) : NULL;
    return launch ? ratio(launch->peak_memory_ms, launch->duration_ms)
                  : ratio(row->peak_memory_ms, row->sum.duration_ms);
}

#define DERIVED(name, value) \
    static double name(const struct result *result, const struct row *row) \
    { \
        (void)result; \
        return value; \
    }

DERIVED(node_count, row->count)
DERIVED(intensity, ratio(row->sum.flops, row->sum.traffic_bytes))
DERIVED(share, ratio(is_traced(result) ? row->measured_ms : row->sum.latency_ms, leading_ms(result)))
DERIVED(saved_bytes, row->sum.alone_bytes - row->sum.traffic_bytes)
DERIVED(saved_launches, round(row->alone_launches - row->sum.launches))
DERIVED(saved_ms, row->sum.alone_ms - row->sum.duration_ms)
DERIVED(energy, isnan(result->summary.total_energy_j) ? NAN : row->sum.energy_j)
DERIVED(vector_time, row->vector_ms)
DERIVED(array_use, ratio(row->peak_array_ms, row->sum.array_ms))
DERIVED(measured, row->measured ? row->measured_ms : NAN)
DERIVED(error, row->measured ? row->compared_ms - row->measured_ms : NAN)
DERIVED(excess, row->measured ? row->measured_ms - row->ideal_ms : NAN)
DERIVED(measured_ratio, row->measured ? ratio(row->measured_ms, row->compared_ms) : NAN)

#define FIGURE(name, title, aliases, unit) #name, title, aliases, unit, offsetof(struct row, sum.name), NULL, NULL
#define DERIVE(key, title, aliases, unit, function) key, title, aliases, unit, 0, function, NULL
#define TEXT(key, title, function) key, title, "", UNIT_PLAIN, 0, NULL, function

#define IN_BOTH (IN_NODES | IN_ROWS)

/* clang-format off */
const struct column columns[COLUMN_COUNT] = {
    {TEXT("name", "NODE", name_of), IN_BOTH, "the node, block or group"},
    {TEXT("op", "OP", op_of), IN_BOTH, "the operator"},
    {TEXT("shape", "SHAPE", shape_of), 0, "the first output's shape"},
    {TEXT("dtype", "DTYPE", dtype_of), 0, "the first output's type"},
    {DERIVE("node_count", "NODES", "count", UNIT_PLAIN, node_count), IN_ROWS | EVEN_UNKNOWN,
     "how many nodes the row holds"},
    {FIGURE(flops, "FLOPS", "", UNIT_COUNT), IN_BOTH, "2 x mac, and every other class but reduction"},
    {FIGURE(macs, "MACS", "mac", UNIT_COUNT), IN_BOTH, "multiply-accumulates of products"},
    {FIGURE(weighted_cost, "COST", "cost weighted", UNIT_COUNT), IN_BOTH, "each count times its weight"},
    {FIGURE(traffic_bytes, "BYTES", "bytes traffic moved", UNIT_BYTES), IN_BOTH, "read from and written to device memory"},
    {FIGURE(resident_bytes, "RESIDENT", "resident memory peak", UNIT_BYTES), IN_BOTH | EVEN_UNKNOWN, "in memory while it runs"},
    {FIGURE(communication_bytes, "COMM", "communication", UNIT_BYTES), IN_BOTH, "sent to other devices"},
    {FIGURE(io_bytes, "I/O", "io", UNIT_BYTES), IN_BOTH, "read from the host"},
    {DERIVE("intensity", "FLOP/B", "", UNIT_RATIO, intensity), IN_ROWS, "FLOPs for each byte of traffic"},
    {FIGURE(compute_ms, "COMPUTE", "", UNIT_MS), IN_BOTH, "the arithmetic's time"},
    {FIGURE(memory_ms, "TRAFFIC", "", UNIT_MS), IN_BOTH, "the traffic's time"},
    {FIGURE(latency_ms, "TIME", "time latency", UNIT_MS), IN_BOTH, "predicted time"},
    {DERIVE("share", "SHARE", "", UNIT_SHARE, share), IN_ROWS, "of the total time; in a trace, of the measured time"},
    {TEXT("bound", "BOUND", bound_of), IN_BOTH, "the largest term of its time, or why it is free"},
    {TEXT("kernel", "KERNEL", kernel_of), IN_NODES, "the kernel predicted fastest"},
    {TEXT("basis", "BASIS", basis_of), IN_NODES, "what the prediction rests on"},
    {TEXT("group", "GROUP", group_of), IN_NODES, "the first node of its fused group"},
    {DERIVE("peak_compute_share", "%FLOPS", "", UNIT_SHARE, peak_compute), IN_BOTH,
     "share of peak arithmetic reached"},
    {DERIVE("peak_bandwidth_share", "%BW", "", UNIT_SHARE, peak_bandwidth), IN_BOTH,
     "share of peak bandwidth reached"},
    {FIGURE(launches, "LAUNCHES", "", UNIT_PLAIN), IN_ROWS, "kernels started"},
    {DERIVE("saved_bytes", "-BYTES", "", UNIT_BYTES, saved_bytes), IN_ROWS, "traffic that fusion saves"},
    {DERIVE("saved_launches", "-LAUNCHES", "", UNIT_PLAIN, saved_launches), IN_ROWS, "launches that fusion saves"},
    {DERIVE("saved_ms", "-TIME", "saved", UNIT_MS, saved_ms), IN_ROWS, "time that fusion saves"},
    {DERIVE("measured_ms", "MEASURED", "", UNIT_MS, measured), IN_BOTH | IF_MEASURED | EVEN_UNKNOWN,
     "time in the profile"},
    {DERIVE("error_ms", "ERROR", "", UNIT_MS, error), IN_BOTH | IF_MEASURED, "predicted less measured time"},
    {DERIVE("measured_ratio", "RATIO", "", UNIT_RATIO, measured_ratio), IN_BOTH | IF_MEASURED,
     "measured over predicted time"},
    {DERIVE("excess_ms", "EXCESS", "", UNIT_MS, excess), IN_BOTH | IF_MEASURED | EVEN_UNKNOWN,
     "measured time, less the time at the device's peak rates"},
    {FIGURE(useful_flops, "USEFUL", "", UNIT_COUNT), IN_BOTH, "FLOPs less masked scores and recomputation"},
    {FIGURE(cached_bytes, "CACHED", "", UNIT_BYTES), IN_BOTH, "the traffic that the cache or the buffer serves"},
    {FIGURE(duration_ms, "BUSY", "", UNIT_MS), IN_BOTH, "its own time, without any wait for the host"},
    {TEXT("phase", "PHASE", phase_of), IN_BOTH, "the part of the job that it belongs to"},
    {TEXT("of", "OF", forward_node_of), IN_NODES, "the forward node that it was made for"},
    {FIGURE(dram_bytes, "DRAM", "dram", UNIT_BYTES), IN_BOTH, "what crosses to device memory, with re-reads"},
    {DERIVE("energy_j", "ENERGY", "energy joules", UNIT_JOULES, energy), IN_BOTH, "joules, with the idle draw"},
    {FIGURE(array_ms, "ARRAY", "", UNIT_MS), IN_BOTH | IF_ARRAY, "the time for which the array is busy"},
    {DERIVE("vector_ms", "VECTOR", "", UNIT_MS, vector_time), IN_BOTH | IF_ARRAY, "the same for the vector unit"},
    {DERIVE("array_use", "%ARRAY", "", UNIT_SHARE, array_use), IN_BOTH | IF_ARRAY,
     "share of the array's cells that work while it is busy"},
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
        }
    }
    for (enum column_id id = COLUMN_NAME; id < COLUMN_COUNT; id++) {
        nearest_offer(&nearest, columns[id].key);
        nearest_offer_aliases(&nearest, columns[id].aliases);
    }
    fail(fault, NOWHERE, "unknown column '%s'%s (`graphcost list columns` names them)", name, nearest_advice(&nearest));
}

double column_value(const struct result *result, const struct row *row, enum column_id id)
{
    const struct column *column = &columns[id];
    bool is_measured = id == COLUMN_SHARE && is_traced(result);
    if (row->unknown && !row->alone_launches && !(column->flags & EVEN_UNKNOWN) && !is_measured)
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

const char *total_title(const struct graph *graph, bool of_server, const struct total *total, struct arena *arena)
{
    if (of_server && equal(total->key, "total_latency_ms"))
        return "device time";
    const char *rest = total->flags & TOTAL_PER_ITEM ? after_prefix(total->title, "items") : NULL;
    return rest ? arena_printf(arena, "%s%s", shortened(arena, graph->item_name, 11), rest) : total->title;
}

const char *title_in_result(const struct result *result, const struct total *total, struct arena *arena)
{
    return total_title(result_graph(result), is_server(&result->summary), total, arena);
}
