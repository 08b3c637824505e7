/* Declared params under an edit. Where it can, the node makes them instead, so that they follow its input as well as
 * its attributes. Otherwise their sizes are rewritten. */
#include "edit/editor.h"

#include <assert.h>

/* The way from an operand back to a param. */
struct lineage {
    struct declaration *param;   /* NULL if it leads to none */
    const struct node *rescaler; /* a node on the way that changes its type */
    bool is_shared, is_turned;
};

static struct lineage trace(struct draft *draft, symbol tensor)
{
    struct lineage lineage = {0};
    int slot = tensor ? map_get(&draft->slots, tensor) : -1;
    if (tensor && slot < 0 && draft != draft->editor->top) {
        lineage = trace(draft->editor->top, tensor);
        lineage.is_shared = true;
    }
    while (slot >= 0) {
        struct slot source = draft->source->slots.at[slot];
        lineage.is_shared |= draft->readers[slot] > 1;
        if (source.producer < 0) {
            struct declaration *declared =
                source.declaration < 0 ? NULL : &draft->block->declarations.at[source.declaration];
            lineage.param = declared && declared->role == ROLE_PARAM ? declared : NULL;
            break;
        }
        const struct node *node = &draft->source->nodes.at[source.producer];
        if (!node->op || !among_words("identity transpose cast quantize_linear dequantize_linear", node->op->name))
            break;
        const struct attr *perm = node_attr(node, "perm");
        if (node->op->flags & OP_TRANSPOSES)
            lineage.is_turned ^= !perm || !perm->numbers.count || perm->numbers.cells[0];
        else if (!equal(node->op->name, "identity"))
            lineage.rescaler = node;
        slot = node->operands[0];
    }
    return lineage;
}

struct declaration *param_behind(struct draft *draft, symbol tensor)
{
    return trace(draft, tensor).param;
}

static struct lineage trace_operand(struct draft *draft, const struct node *node, int index)
{
    return trace(draft, index && index < node->operand_count ? node->operands[index] : 0);
}

static struct numbers part_of(const struct numbers *numbers, int first, int count)
{
    return (struct numbers){count, false, numbers->cells + first, numbers->exprs ? numbers->exprs + first : NULL};
}

static const char *text_of(struct arena *arena, const struct numbers *numbers)
{
    if (numbers->exprs && numbers->exprs[0])
        return numbers->exprs[0]->text;
    return arena_printf(arena, "%lld", (long long)numbers->cells[0]);
}

/* The weights of a transposed convolution have one group's features. */
static struct numbers by_groups(struct draft *draft, const struct node *node, struct numbers size, char operation)
{
    const struct attr *group = node_attr(node, "group");
    if (!group || !(node->op->flags & OP_SPREADS))
        return size;
    struct datum text = {DATUM_TEXT, .place = node->place,
                         .text = arena_printf(draft->scratch, "(%s)%c(%s)", text_of(draft->scratch, &size), operation,
                                              text_of(draft->scratch, &group->numbers))};
    return read_numbers(&draft->editor->loader, draft->block, &text, WHOLE_NUMBERS, "features");
}

/* -1 if the node has no declared weights of a layout that is known. */
static int feature_axis(const struct node *node, struct lineage weights)
{
    int rank = weights.param ? weights.param->shape.count : 0;
    if (node->op->family == FAMILY_CONV && rank >= 3 && !weights.is_turned)
        return node->op->flags & OP_SPREADS ? 1 : 0;
    if (node->op->family == FAMILY_MATMUL && rank == 2 && !node->op->packed_operands)
        return node_may_set(node, "transB") == weights.is_turned;
    return -1;
}

struct numbers declared_features(struct draft *draft, const struct node *node)
{
    struct lineage weights = trace_operand(draft, node, node->op->roles.weights);
    int axis = feature_axis(node, weights);
    return axis < 0 || !weights.param ? (struct numbers){0}
                                      : by_groups(draft, node, part_of(&weights.param->shape, axis, 1), '*');
}

/* Whether a param that the node made would be all that this one is. */
static bool is_ordinary(const struct draft *draft, struct lineage lineage, bool is_statistic)
{
    const struct declaration *param = lineage.param;
    if (!param || lineage.rescaler || param->on_host || param->storage.dtype || param->storage.pinned)
        return false;
    return (!param->frozen || is_statistic) && (!param->dtype || param->dtype == draft->editor->base->dtype);
}

static bool scales_by(const struct node *node, const char *name)
{
    const struct attr *factor = node_attr(node, name);
    return factor && factor->numbers.cells[0] != real_cell(1);
}

/* A plain matmul or gemm with weights is a linear. */
static bool is_plain_product(const struct node *node)
{
    return among_words("matmul gemm", node->op->name) && !node_may_set(node, "transA") && !scales_by(node, "alpha") &&
           !scales_by(node, "beta");
}

static int given_operands(const struct node *node)
{
    int count = node->operand_count;
    while (count && !node->operands[count - 1])
        count--;
    return count;
}

bool can_refit(struct draft *draft, const struct node *node)
{
    const struct op *op = node->op;
    int count = given_operands(node), made = 0;
    if ((!op->makes && !is_plain_product(node)) || count < 2)
        return false;
    for (int i = 1; i < count; i++)
        if (!is_ordinary(draft, trace_operand(draft, node, i), op_has_operand(op->statistics, i)))
            return false;
    if (family_is_product(op->family))
        return op->roles.weights == 1 && !trace_operand(draft, node, 1).is_shared &&
               declared_features(draft, node).count;
    assert(op->makes);
    while (op->makes[made])
        made++;
    return made == count - 1;
}

void refit(struct draft *draft, struct node *node)
{
    struct graph *graph = draft->editor->loader.graph;
    int count = given_operands(node);
    struct lineage weights = trace_operand(draft, node, 1);
    if (family_is_product(node->op->family)) {
        struct numbers features = declared_features(draft, node);
        const struct numbers *shape = &weights.param->shape;
        bool is_conv = node->op->family == FAMILY_CONV, is_turned = !is_conv && !feature_axis(node, weights);
        if (!is_conv) {
            node->op = op_find(draft->editor->loader.ops, "linear");
            node->attr_count = 0;
        }
        if (is_turned)
            add_int_attr(graph, node, "transB", ATTR_INT, 1);
        if (is_conv && !node_attr(node, "kernel_shape"))
            add_attr(graph, node,
                     (struct attr){"kernel_shape", ATTR_INTS, true, .numbers = part_of(shape, 2, shape->count - 2)});
        add_attr(graph, node, (struct attr){"features", ATTR_INT, .numbers = features});
        if (count > 2)
            add_int_attr(graph, node, "bias", ATTR_INT, 1);
    }
    int made = 0;
    while (node->op->makes[made])
        made++;
    symbol *names = NEW(&graph->arena, symbol, made);
    for (int i = 0; i < made; i++) {
        struct lineage old = trace_operand(draft, node, i + 1);
        const char *usual = arena_printf(draft->scratch, "%s.%s", graph_name(graph, node->name), node->op->makes[i]);
        names[i] = old.param && !old.is_shared ? old.param->name : graph_intern(graph, usual);
    }
    node->made_names = names;
    node->operand_count = 1;
}

static void set_sizes(struct graph *graph, struct numbers *shape, int first, int count, const struct numbers *sizes)
{
    int64_t *cells = COPY(&graph->arena, int64_t, shape->cells, shape->count);
    const struct expr **exprs = NEW(&graph->arena, const struct expr *, shape->count);
    for (int i = 0; i < shape->count; i++) {
        bool is_new = i >= first && i < first + count;
        const struct numbers *from = is_new ? sizes : shape;
        int at = is_new ? (i - first) % sizes->count : i;
        cells[i] = from->cells[at];
        exprs[i] = from->exprs ? from->exprs[at] : NULL;
    }
    *shape = (struct numbers){shape->count, false, cells, shape->exprs || sizes->exprs ? exprs : NULL};
}

struct resizing {
    struct numbers old, features;
    const char *owner;
};

/* A bias, or scales by channel: a list as long as the features were. Exporters share lists that are equal, and such a
 * one is copied. Returns the tensor to read. */
static symbol resize_list(struct draft *draft, symbol tensor, const struct resizing *resizing)
{
    struct graph *graph = draft->editor->loader.graph;
    struct lineage list = trace(draft, tensor);
    bool must_stay = list.is_shared && (list.rescaler || !resizing->owner);
    if (!list.param || list.param->shape.count != 1 || must_stay ||
        !equal(text_of(draft->scratch, &list.param->shape), text_of(draft->scratch, &resizing->old)))
        return tensor;
    if (list.is_shared) {
        struct declaration copy = *list.param;
        tensor = copy.name = graph_intern(graph, arena_printf(draft->scratch, "%s.bias", resizing->owner));
        graph_declare(graph, draft->block, copy);
        map_put(draft->scratch, &draft->fixed, tensor, 1);
        list.param = &draft->block->declarations.at[draft->block->declarations.count - 1];
    }
    set_sizes(graph, &list.param->shape, 0, 1, &resizing->features);
    return tensor;
}

static void resize_lists_of(struct draft *draft, const struct node *source, const struct resizing *resizing)
{
    for (int i = 0; source && i < source->operand_count; i++) {
        symbol tensor = source->operands[i] < 0 ? 0 : draft->source->slots.at[source->operands[i]].name;
        symbol resized = resize_list(draft, tensor, resizing);
        if (resized != tensor)
            map_put(draft->scratch, &draft->biases, source->name, resized);
    }
}

/* Exporters write a matmul's bias as an add after it. */
static const struct node *bias_adder(const struct draft *draft, const struct node *node)
{
    int output = map_get(&draft->slots, output_name(draft->editor->loader.graph, node, 0));
    EACH (const struct node, reader, draft->source->nodes)
        if (output >= 0 && reader->op && equal(reader->op->name, "add") &&
            (reader->operands[0] == output || reader->operands[1] == output))
            return reader;
    return NULL;
}

void resize_weights(struct draft *draft, struct node *node)
{
    struct loader *loader = &draft->editor->loader;
    struct lineage weights = trace_operand(draft, node, node->op->roles.weights);
    const struct attr *features = node_attr(node, "features"), *kernel = node_attr(node, "kernel_shape");
    struct numbers old = declared_features(draft, node);
    assert(weights.param && old.cells);
    struct numbers *shape = &weights.param->shape;
    const char *name = graph_name(loader->graph, weights.param->name);
    if (weights.is_shared)
        fail(loader->fault, NOWHERE, "other nodes read the weights '%s' too; to resize them for all, set shape.%s",
             name, name);
    if (kernel && kernel->numbers.count)
        set_sizes(loader->graph, shape, node->op->flags & OP_TURNED_WEIGHTS ? 1 : 2, shape->count - 2,
                  &kernel->numbers);
    if (!features)
        return;
    struct numbers size = by_groups(draft, node, features->numbers, '/');
    set_sizes(loader->graph, shape, feature_axis(node, weights), 1, &size);
    struct resizing own = {old, features->numbers, graph_name(loader->graph, node->name)};
    for (int i = 1; i < node->operand_count; i++) {
        resize_lists_of(draft, trace_operand(draft, node, i).rescaler,
                        &(struct resizing){old, features->numbers, NULL});
        node->operands[i] = resize_list(draft, node->operands[i], &own);
    }
    resize_lists_of(draft, bias_adder(draft, node), &own);
    remove_attr(node, "features");
}
