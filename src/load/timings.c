#include "load/timings.h"

#include "base/text.h"
#include "load/csv.h"

struct row {
    struct loader *loader;
    const struct csv *csv;
    int index;
    enum dtype dtype;
    struct node node;
};

/* A negative `otherwise` makes the column necessary. */
static int64_t size_of(const struct row *row, const char *title, int64_t otherwise)
{
    int column = csv_column(row->csv, title);
    if (*csv_text(row->csv, row->index, column))
        return csv_integer(row->csv, row->index, column);
    if (otherwise < 0)
        fail(row->loader->fault, csv_place(row->csv, row->index, column),
             "a timing of %s needs a value in a column `%s`", row->node.op->name, title);
    return otherwise;
}

static void add_input(struct row *row, const int64_t *dims, int rank)
{
    struct graph *graph = row->loader->graph;
    const char *name = arena_printf(row->loader->scratch, "x%d_%d", row->index, row->node.operand_count);
    row->node.operands[row->node.operand_count++] = graph_declare_sized(
        graph, &graph->top, row->node.place, name, ROLE_INPUT, row->dtype == TF32 ? F32 : row->dtype, dims, rank);
}

static void read_product(struct row *row)
{
    int64_t batch = size_of(row, "batch", 1), m = size_of(row, "m", -1), n = size_of(row, "n", -1),
            k = size_of(row, "k", -1);
    int skip = batch == 1;
    row->node.op = op_find(row->loader->ops, "matmul");
    add_input(row, (int64_t[]){batch, m, k} + skip, 3 - skip);
    add_input(row, (int64_t[]){batch, k, n} + skip, 3 - skip);
}

/* Square windows, padded by half of one on each side. */
static void read_conv(struct row *row)
{
    struct graph *graph = row->loader->graph;
    int64_t channels = size_of(row, "channels", -1), groups = size_of(row, "groups", 1),
            height = size_of(row, "height", -1), side = size_of(row, "kernel", -1), stride = size_of(row, "stride", 1);
    add_input(row, (int64_t[]){size_of(row, "batch", 1), channels, height, size_of(row, "width", height)}, 4);
    add_input(row, (int64_t[]){size_of(row, "features", -1), channels / MAX(groups, 1), side, side}, 4);
    add_int_attr(graph, &row->node, "group", ATTR_INT, groups);
    add_ints_attr(graph, &row->node, "strides", (int64_t[]){stride, stride}, 2);
    add_ints_attr(graph, &row->node, "pads", (int64_t[]){side / 2, side / 2, side / 2, side / 2}, 4);
}

static void read_attention(struct row *row)
{
    int64_t batch = size_of(row, "batch", 1), heads = size_of(row, "heads", -1), size = size_of(row, "head_dim", -1);
    int64_t cache[] = {batch, size_of(row, "kv_heads", heads), size_of(row, "kv_len", -1), size};
    add_input(row, (int64_t[]){batch, heads, size_of(row, "q_len", -1), size}, 4);
    add_input(row, cache, 4);
    add_input(row, cache, 4);
    add_int_attr(row->loader->graph, &row->node, "is_causal", ATTR_INT, size_of(row, "causal", 0));
}

/* `bytes` is the larger of the input and the output. */
static void read_collective(struct row *row)
{
    int64_t given = size_of(row, "ranks", -1), ranks = MAX(given, 1),
            elements = size_of(row, "bytes", -1) * 8 / dtype_bits(row->dtype);
    if (equal(row->node.op->name, "all_gather"))
        elements /= ranks;
    else if (equal(row->node.op->name, "reduce_scatter"))
        elements -= elements % ranks;
    add_input(row, &elements, 1);
    add_int_attr(row->loader->graph, &row->node, "ranks", ATTR_INT, given);
}

static void read_rowwise(struct row *row)
{
    int64_t dims[] = {size_of(row, "rows", -1), size_of(row, "cols", -1)};
    for (int i = 0; i < MIN(row->node.op->min_in, 3); i++)
        add_input(row, dims, 2);
    /* A norm's scale and shift are named, so that they get gradients too. */
    for (int i = 0; row->node.op->makes && !row->node.op->statistics && i < 2 && row->node.op->makes[i]; i++)
        add_input(row, dims + 1, 1);
}

static void (*const readers[FAMILY_COUNT])(struct row *) = {
    [FAMILY_MATMUL] = read_product,      [FAMILY_ATTENTION] = read_attention, [FAMILY_COLLECTIVE] = read_collective,
    [FAMILY_ELEMENTWISE] = read_rowwise, [FAMILY_REDUCTION] = read_rowwise,   [FAMILY_LAYOUT] = read_rowwise,
    [FAMILY_CONV] = read_conv,
};

/* The forward node's output stands for its gradient, which has the same shape. */
static void add_gradient(struct row *row)
{
    struct graph *graph = row->loader->graph;
    struct node node = row->node;
    int count = node.operand_count;
    node.op = node.op->backward;
    if (!node.op)
        fail(row->loader->fault, node.place, "%s has no gradient, so leave its with_backward_us empty",
             row->node.op->name);
    node.operands = NEW(&graph->arena, int, count + 1);
    memcpy(node.operands, row->node.operands, sizeof *node.operands * (size_t)count);
    node.operands[node.operand_count++] = row->node.outputs[0];
    node.outputs = NEW(&graph->arena, symbol, node.output_count = count);
    for (int i = 0; i < count; i++)
        node.outputs[i] = graph_intern(graph, arena_printf(row->loader->scratch, "dx%d_%d", row->index, i));
    node.attrs = NULL;
    node.attr_count = 0;
    for (int i = 0; i < row->node.attr_count; i++)
        add_attr(graph, &node, row->node.attrs[i]);
    add_ints_attr(graph, &node, "wrt", (int64_t[]){0, 1, 2}, count);
    add_op_node(row->loader, &graph->top, node);
}

timing_array timings_read(struct loader *loader, struct bytes bytes)
{
    struct graph *graph = loader->graph;
    struct csv csv = csv_read(loader->scratch, loader->fault, graph->path, bytes, "op operator", CSV_TIME_COLUMNS);
    int op = csv_column(&csv, "op operator"), dtype = csv_column(&csv, "dtype");
    if (dtype < 0)
        fail(loader->fault, (struct place){graph->path, csv.header.line, 1},
             "timings need a column `dtype`; a profile of nodes goes right after its graph");
    int backward = csv_column(&csv, "with_backward_us with_backward_ms");
    const double *ms = csv_times_ms(&csv), *with_backward_ms = backward < 0 ? NULL : csv_column_ms(&csv, backward);
    timing_array timings = {0};
    for (int i = 0; i < csv.rows.count; i++) {
        struct row row = {loader, &csv, i,
                          arithmetic_parse(loader->fault, csv_place(&csv, i, dtype), csv_text(&csv, i, dtype)),
                          .node = {.place = csv_place(&csv, i, op)}};
        row.node.op = op_find(loader->ops, csv_text(&csv, i, op));
        row.node.operands = NEW(&graph->arena, int, 3);
        if (!row.node.op || !readers[row.node.op->family])
            fail(loader->fault, row.node.place,
                 "a table cannot time '%s'; use matmul, conv, attention, a collective, or an operator over rows and "
                 "cols",
                 csv_text(&csv, i, op));
        readers[row.node.op->family](&row);
        row.node.outputs = NEW(&graph->arena, symbol, row.node.output_count = 1);
        row.node.outputs[0] = graph_intern(graph, arena_printf(loader->scratch, "y%d", i));
        add_op_node(loader, &graph->top, row.node);
        PUSH(loader->scratch, timings, (struct timing){ms[i], row.dtype});
        if (with_backward_ms && with_backward_ms[i] > ms[i]) {
            add_gradient(&row);
            PUSH(loader->scratch, timings, (struct timing){with_backward_ms[i] - ms[i], row.dtype});
        }
        graph->dtype = i || !dtype_is_float(row.dtype) ? graph->dtype : row.dtype;
    }
    graph_resolve(graph, loader->fault);
    return timings;
}
