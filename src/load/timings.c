#include "load/timings.h"

#include "base/text.h"
#include "load/csv.h"

struct row {
    struct loader *loader;
    const struct csv *csv;
    int index;
    enum dtype dtype;
    struct node node; /* that is being made */
};

/* A negative `otherwise` makes the column necessary. */
static int64_t size_of(const struct row *row, const char *title, int64_t otherwise)
{
    int column = csv_column(row->csv, title);
    if (*csv_text(row->csv, row->index, column))
        return csv_integer(row->csv, row->index, column);
    if (otherwise < 0)
        fail(row->loader->fault, csv_place(row->csv, row->index, column),
             "a timing of %s needs a value in a column `%s`",
             csv_text(row->csv, row->index, csv_column(row->csv, "op operator")), title);
    return otherwise;
}

static const char *text_of(const struct row *row, const char *title)
{
    return csv_text(row->csv, row->index, csv_column(row->csv, title));
}

static struct place place_of(const struct row *row, const char *title)
{
    return csv_place(row->csv, row->index, csv_column(row->csv, title));
}

/* The row's own type, unless the column gives another. */
static enum dtype dtype_of(const struct row *row, const char *title)
{
    const char *text = text_of(row, title);
    return *text ? dtype_parse(row->loader->fault, place_of(row, title), text) : row->dtype;
}

static void begin_node(struct row *row, const struct op *op)
{
    row->node = (struct node){.op = op, .place = place_of(row, "op operator")};
    row->node.operands = NEW(&row->loader->graph->arena, int, 3);
}

static symbol end_node(struct row *row)
{
    struct graph *graph = row->loader->graph;
    row->node.outputs = NEW(&graph->arena, symbol, row->node.output_count = 1);
    row->node.outputs[0] = graph_intern(graph, arena_printf(row->loader->scratch, "y%d", graph->top.nodes.count));
    add_op_node(row->loader, &graph->top, row->node);
    return row->node.outputs[0];
}

static void next_node(struct row *row, const char *op)
{
    end_node(row);
    begin_node(row, op_find(row->loader->ops, op));
}

/* Returns its declaration, which lasts until the next is made. */
static struct declaration *add_operand(struct row *row, enum role role, enum dtype dtype, const int64_t *dims, int rank)
{
    struct graph *graph = row->loader->graph;
    const char *name = arena_printf(row->loader->scratch, "x%d", graph->top.declarations.count);
    row->node.operands[row->node.operand_count++] =
        graph_declare_sized(graph, &graph->top, row->node.place, name, role, dtype, dims, rank);
    return &graph->top.declarations.at[graph->top.declarations.count - 1];
}

static void add_input(struct row *row, const int64_t *dims, int rank)
{
    add_operand(row, ROLE_INPUT, row->dtype == TF32 ? F32 : row->dtype, dims, rank);
}

/* Stored as the columns `weights` and `scales` say. */
static void add_weights(struct row *row, const int64_t *dims, int rank)
{
    static const struct {
        const char *words;
        int64_t values, bits;
    } kinds[] = {{"none tensor channel", 0, 0}, {"block", 16384, 32}, {"group", 32, 16}};
    const char *scales = *text_of(row, "scales") ? text_of(row, "scales") : "none";
    size_t kind = 0;
    while (kind < LENGTH(kinds) && !among_words(kinds[kind].words, scales))
        kind++;
    if (kind == LENGTH(kinds))
        fail(row->loader->fault, place_of(row, "scales"), "scales is none, tensor, channel, block or group, not '%s'",
             scales);
    struct storage storage = {dtype_of(row, "weights"), .group_size = kinds[kind].values,
                              .group_bits = kinds[kind].bits};
    add_operand(row, ROLE_PARAM, row->dtype, dims, rank)->storage = storage;
}

/* An engine's activations are in 16 bits between its products. */
static enum dtype wide_dtype(const struct row *row)
{
    return dtype_bits(row->dtype) < 16 ? BF16 : row->dtype;
}

/* Starts an engine's product, after the launches that narrow its input. A scale for more than a block of values takes
 * a pass of its own to find. */
static void begin_product(struct row *row, const char *op, const int64_t *input, int rank)
{
    bool narrows = wide_dtype(row) != row->dtype;
    if (narrows && among_words("tensor channel", text_of(row, "scales"))) {
        begin_node(row, op_find(row->loader->ops, "reduce_max"));
        add_operand(row, ROLE_INPUT, wide_dtype(row), input, rank);
        add_ints_attr(row->loader->graph, &row->node, "axes", (int64_t[]){-1}, 1);
        end_node(row);
    }
    if (narrows) {
        begin_node(row, op_find(row->loader->ops, "cast"));
        add_operand(row, ROLE_INPUT, wide_dtype(row), input, rank);
        add_int_attr(row->loader->graph, &row->node, "to", ATTR_DTYPE, row->dtype);
        end_node(row);
    }
    begin_node(row, op_find(row->loader->ops, op));
    add_input(row, input, rank);
}

static void read_product(struct row *row)
{
    int64_t batch = size_of(row, "batch", 1), m = size_of(row, "m", -1), n = size_of(row, "n", -1),
            k = size_of(row, "k", -1);
    int skip = batch == 1;
    const int64_t *input = (int64_t[]){batch, m, k} + skip, *weights = (int64_t[]){batch, k, n} + skip;
    if (*text_of(row, "scales")) {
        begin_product(row, "matmul", input, 3 - skip);
        add_weights(row, weights, 3 - skip);
        return;
    }
    row->node.op = op_find(row->loader->ops, "matmul");
    add_input(row, input, 3 - skip);
    add_input(row, weights, 3 - skip);
}

/* What one rank's experts are given: `tokens` rows of `chosen` choices among its own. */
struct choices {
    int64_t tokens, chosen, own, among;
};

/* Each token chooses at random, unless the routing is balanced: then no expert has two rows while another has none. */
static struct choices read_choices(const struct row *row)
{
    enum { ROWS_THAT_USE_ALL = 4 };
    int64_t ep = MAX(size_of(row, "ep", 1), 1), all = size_of(row, "experts", -1), pairs;
    struct choices choices = {size_of(row, "tokens", -1), size_of(row, "chosen", -1), ceil_div(all, ep), all};
    if (__builtin_mul_overflow(choices.tokens, choices.chosen, &pairs) || pairs < 1 || all < choices.chosen)
        fail(row->loader->fault, row->node.place, "%s tokens cannot each choose %s of %s experts",
             text_of(row, "tokens"), text_of(row, "chosen"), text_of(row, "experts"));
    int64_t rows = ceil_div(pairs, ep);
    if (ep > 1)
        choices = (struct choices){rows, 1, choices.own, all};
    if (!loosely_equal(text_of(row, "routing"), "balanced"))
        return choices;
    if (rows / ROWS_THAT_USE_ALL < choices.own)
        choices = (struct choices){ceil_div(rows, choices.own), MIN(rows, choices.own), choices.own, all};
    choices.among = choices.own;
    return choices;
}

static void add_experts(struct row *row, struct choices choices, int64_t inputs, int64_t features)
{
    add_operand(row, ROLE_INPUT, I64, (int64_t[]){choices.tokens, choices.chosen}, 2);
    add_weights(row, (int64_t[]){choices.own, inputs, features}, 3);
    add_int_attr(row->loader->graph, &row->node, "among", ATTR_INT, choices.among);
}

/* The launches that a config's layer has on one rank, from its routed rows to their sum. */
static void read_experts(struct row *row)
{
    struct choices choices = read_choices(row);
    int64_t tokens = choices.tokens, chosen = choices.chosen, width = size_of(row, "width", -1),
            inner = ceil_div(size_of(row, "expert_width", -1), MAX(size_of(row, "tp", 1), 1));
    begin_product(row, "expert_linear", (int64_t[]){tokens, width}, 2);
    add_experts(row, choices, width, 2 * MIN(inner, INT64_MAX / 2));
    next_node(row, "mul");
    for (int i = 0; i < 2; i++)
        add_operand(row, ROLE_INPUT, wide_dtype(row), (int64_t[]){tokens, chosen, inner}, 3);
    next_node(row, "expert_linear");
    add_input(row, (int64_t[]){tokens, chosen, inner}, 3);
    add_experts(row, choices, inner, width);
    next_node(row, "reduce_sum");
    add_operand(row, ROLE_INPUT, wide_dtype(row), (int64_t[]){tokens, chosen, width}, 3);
    add_ints_attr(row->loader->graph, &row->node, "axes", (int64_t[]){1}, 1);
}

/* One query for each head, over a cache whose rows are a latent and a rotary key. The latent is the value too. */
static void read_latent_decode(struct row *row)
{
    struct graph *graph = row->loader->graph;
    int64_t batch = size_of(row, "batch", 1), latent = size_of(row, "latent", 512),
            size = size_of(row, "head_dim", 576);
    begin_node(row, op_find(row->loader->ops, "slice"));
    add_operand(row, ROLE_STATE, dtype_of(row, "cache"), (int64_t[]){batch, 1, size_of(row, "kv_len", -1), size}, 4);
    add_ints_attr(graph, &row->node, "starts", (int64_t[]){0}, 1);
    add_ints_attr(graph, &row->node, "ends", &latent, 1);
    add_ints_attr(graph, &row->node, "axes", (int64_t[]){3}, 1);
    row->node.is_view = true;
    int keys = row->node.operands[0], values = end_node(row);
    begin_node(row, op_find(row->loader->ops, "attention"));
    add_input(row, (int64_t[]){batch, size_of(row, "heads", -1), 1, size}, 4);
    row->node.operands[row->node.operand_count++] = keys;
    row->node.operands[row->node.operand_count++] = values;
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
    if (row->node.op->collective == ALL_GATHER)
        elements /= ranks;
    else if (row->node.op->collective == REDUCE_SCATTER)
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

/* Leaves the row's last node to be ended. */
static void read_row(struct row *row)
{
    const char *name = text_of(row, "op operator");
    const struct op *op = op_find(row->loader->ops, name);
    begin_node(row, op);
    if (loosely_equal(name, "experts"))
        read_experts(row);
    else if (loosely_equal(name, "latent_decode"))
        read_latent_decode(row);
    else if (op && readers[op->family])
        readers[op->family](row);
    else
        fail(row->loader->fault, row->node.place,
             "a table cannot time '%s'; use matmul, conv, attention, experts, latent_decode, a collective, or an "
             "operator over rows and cols",
             name);
}

timing_array timings_read(struct loader *loader, struct bytes bytes)
{
    struct graph *graph = loader->graph;
    struct csv csv = csv_read(loader->scratch, loader->fault, graph->path, bytes, CSV_TIMED_BY("op operator", "op"));
    int dtype = csv_column(&csv, "dtype");
    if (dtype < 0)
        fail(loader->fault, (struct place){graph->path, csv.header.line, 1},
             "timings need a column `dtype`; a profile of nodes goes right after its graph");
    int backward = csv_column(&csv, "with_backward_us with_backward_ms");
    const double *ms = csv_times_ms(&csv),
                 *with_backward_ms = backward < 0 ? NULL : csv_column_ms(&csv, backward, false);
    timing_array timings = {0};
    for (int i = 0; i < csv.rows.count; i++) {
        struct row row = {loader, &csv, i,
                          .dtype =
                              arithmetic_parse(loader->fault, csv_place(&csv, i, dtype), csv_text(&csv, i, dtype))};
        struct timing timing = {ms[i], row.dtype, graph->top.nodes.count,
                                .of_engine = *text_of(&row, "engine engines step")};
        read_row(&row);
        end_node(&row);
        timing.end = graph->top.nodes.count;
        PUSH(loader->scratch, timings, timing);
        if (with_backward_ms && with_backward_ms[i] > ms[i]) {
            if (timing.end > timing.first + 1)
                fail(loader->fault, row.node.place, "an engine's kernel has no gradient; leave with_backward_us empty");
            add_gradient(&row);
            PUSH(loader->scratch, timings,
                 (struct timing){with_backward_ms[i] - ms[i], row.dtype, timing.end, .end = timing.end + 1});
        }
        graph->dtype = i || !dtype_is_float(row.dtype) ? graph->dtype : row.dtype;
    }
    graph_resolve(graph, loader->fault);
    return timings;
}
