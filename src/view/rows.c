/* Making rows, rolling them up and sorting them. */
#include "view/rows.h"

#include "base/heap.h"
#include "view/blocks.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

const char *const rollup_names[ROLLUP_COUNT] = {"node", "op", "block", "group", "phase"};

/* An unknown node has no figures, so nothing accounts for any of its time. */
static double time_at_peak_rates(const struct device *device, const struct row *row)
{
    return fmax(row->peak_compute_ms, row->peak_memory_ms) +
           1e3 * (row->sum.communication_bytes / device->link_bandwidth + row->sum.io_bytes / device->io_bandwidth);
}

struct row node_row(const struct result *result, int node)
{
    const struct node_cost *cost = &result->nodes[node];
    const struct launch *launch = launch_of(result, node);
    struct row row = {
        .node = node,
        .count = 1,
        .unknown = cost->status == STATUS_UNKNOWN,
        .idle = node_is_idle(result, node),
        .phases = 1U << result->plan->nodes.at[node].phase,
        .sum = node_figures(result, node),
        .alone_launches = launch ? cost->runs : 0,
    };
    if (launch && launch->duration_ms > 0) {
        row.peak_compute_ms = launch->peak_compute_ms * row.sum.duration_ms / launch->duration_ms;
        row.peak_memory_ms = launch->peak_memory_ms * row.sum.duration_ms / launch->duration_ms;
    }
    if (launch && result->config.device.array_rows) {
        row.peak_array_ms = row.sum.array_ms / (cost->mapping && row.sum.array_ms ? cost->mapping->array_padding : 1);
        row.vector_ms = vector_ms(result, node) * cost->runs;
    }
    row.bound_ms[cost->bound] = row.phase_ms[result->plan->nodes.at[node].phase] = row.sum.latency_ms;
    if (result->measured_ms && !isnan(result->measured_ms[node])) {
        row.measured = 1;
        row.measured_ms = result->measured_ms[node];
        row.compared_ms = row.unknown ? NAN : row.sum.duration_ms;
        row.ideal_ms = time_at_peak_rates(&result->config.device, &row);
    }
    return row;
}

void row_add(const struct result *result, struct row *sum, const struct row *part)
{
    if (!part->count)
        return;
    const struct plan_node *nodes = result->plan->nodes.at;
    sum->mixed |= part->mixed || (sum->count && nodes[sum->node].op != nodes[part->node].op);
    if (!sum->count || node_ms(result, part->node) > node_ms(result, sum->node))
        sum->node = part->node;
    sum->count += part->count;
    sum->unknown += part->unknown;
    sum->phases |= part->phases;
    sum->idle += part->idle;
    sum->measured += part->measured;
    figures_add(&sum->sum, &part->sum, 1);
    sum->alone_launches += part->alone_launches;
    sum->peak_compute_ms += part->peak_compute_ms;
    sum->peak_memory_ms += part->peak_memory_ms;
    sum->peak_array_ms += part->peak_array_ms;
    sum->vector_ms += part->vector_ms;
    sum->measured_ms += part->measured_ms;
    sum->compared_ms += part->compared_ms;
    sum->ideal_ms += part->ideal_ms;
    for (int i = 0; i < BOUND_COUNT; i++)
        sum->bound_ms[i] += part->bound_ms[i];
    for (int i = 0; i < PHASE_COUNT; i++)
        sum->phase_ms[i] += part->phase_ms[i];
}

struct row total_row(const struct result *result)
{
    struct row total = {.name = "total"};
    for (int i = 0; i < result->plan->nodes.count; i++) {
        struct row row = node_row(result, i);
        row_add(result, &total, &row);
    }
    return total;
}

const char *launch_name(const struct result *result, struct arena *arena, const struct launch *launch)
{
    return plan_node_name(result->plan, arena, launch_members(result, launch)[0]);
}

/* The first `depth` blocks of the node's path; with fewer, its blocks, or at the top level its own name. */
static const char *block_key(const struct result *result, struct arena *arena, int node, int depth)
{
    const char *path = plan_block_path(result->plan, arena, node), *end = path;
    if (!*path)
        return plan_node_name(result->plan, arena, origin_of(result->plan, node));
    if (result->parts.count && !strchr(path, '/'))
        return plan_node_name(result->plan, arena, node);
    /* Each part of a joined job is one more block around its nodes. */
    depth += result->parts.count > 0;
    for (int i = 0; i < depth && *end; i++)
        end += (i > 0) + strcspn(end + (i > 0), "/");
    return arena_string(arena, path, (size_t)(end - path));
}

static const char *row_name(const struct result *result, struct arena *arena, int node, enum rollup by, int depth)
{
    switch (by) {
    case BY_OP: return result->plan->nodes.at[node].op->name;
    case BY_PHASE: return phase_names[result->plan->nodes.at[node].phase];
    case BY_BLOCK: return block_key(result, arena, node, depth);
    default:
        return is_fused(result, node) ? launch_name(result, arena, launch_of(result, node))
                                      : plan_node_name(result->plan, arena, node);
    }
}

static row_array roll_up_at(const struct result *result, struct arena *arena, enum rollup by, int depth)
{
    row_array rows = {0};
    struct symbols names = {0};
    for (int i = 0; i < result->plan->nodes.count; i++) {
        int node = result->order[i];
        struct row row = node_row(result, node);
        if (by == BY_GROUP && result->nodes[node].status != STATUS_RUNS && !row.unknown && !row.measured)
            continue;
        symbol id = intern(arena, &names, row_name(result, arena, node, by, depth));
        assert(id > 0);
        if (id > rows.count)
            PUSH(arena, rows, (struct row){.name = symbol_name(&names, id)});
        row_add(result, &rows.at[id - 1], &row);
    }
    return rows;
}

row_array roll_up(const struct result *result, struct arena *arena, enum rollup by, int depth)
{
    enum { DEEPEST_CHOSEN = 8 };
    row_array rows = roll_up_at(result, arena, by, MAX(depth, 1));
    for (int deeper = 2; by == BY_BLOCK && !depth && deeper <= DEEPEST_CHOSEN; deeper++) {
        int largest = 0;
        for (int i = 0; i < rows.count; i++)
            largest = MAX(largest, rows.at[i].count);
        if (2 * largest <= result->plan->nodes.count)
            break;
        rows = roll_up_at(result, arena, by, deeper);
    }
    return rows;
}

struct labelled {
    const char *text;
    int position;
};

/* Runs of digits compare as numbers, so that layer.2 comes before layer.10. */
static int compare_labels(const void *left, const void *right)
{
    const struct labelled *a = left, *b = right;
    for (const char *x = a->text, *y = b->text; *x || *y; x++, y++) {
        size_t x_digits = strspn(x, "0123456789"), y_digits = strspn(y, "0123456789");
        if (x_digits && y_digits && x_digits != y_digits)
            return x_digits < y_digits ? -1 : 1;
        if (*x != *y)
            return (unsigned char)*x - (unsigned char)*y;
    }
    return a->position - b->position;
}

int *sort_rows(const struct result *result, struct arena *arena, int count, row_getter *row_at, const void *context,
               enum column_id column)
{
    struct arena scratch = {0};
    int *order = NEW(arena, int, count);
    bool by_text = columns[column].text;
    struct heap_item *items = NEW(&scratch, struct heap_item, by_text ? 0 : count);
    struct labelled *labels = NEW(&scratch, struct labelled, by_text ? count : 0);
    for (int i = 0; i < count; i++) {
        struct row row = row_at(result, context, i);
        double value = by_text ? 0 : column_value(result, &row, column);
        /* Unknown nodes come first, where they are seen; a figure that does not apply comes last. */
        if (by_text)
            labels[i] = (struct labelled){column_text(result, &row, column, &scratch), i};
        else
            items[i] = (struct heap_item){!isnan(value) ? value : row.unknown ? HUGE_VAL : -HUGE_VAL, i};
    }
    if (by_text)
        qsort(labels, (size_t)count, sizeof *labels, compare_labels);
    else
        sort_by_priority(items, count);
    for (int i = 0; i < count; i++)
        order[i] = by_text ? labels[i].position : items[i].id;
    arena_free(&scratch);
    return order;
}
