/* TensorLogic's EinsumGraph JSON. */
#include "load/load.h"

#include "base/text.h"
#include "base/units.h"

static const struct spelling {
    const char *kind, *names, *op;
} spellings[] = {
    {"ElemUnary", "relu sigmoid one_minus abs floor ceil round sqrt exp log sin cos tan tanh", NULL},
    {"ElemUnary", "negate neg", "neg"},
    {"ElemBinary", "add", NULL},
    {"ElemBinary", "sub subtract", "sub"},
    {"ElemBinary", "mul multiply", "mul"},
    {"ElemBinary", "div divide", "div"},
    {"ElemBinary", "power pow", "pow"},
    {"ElemBinary", "modulo mod", "mod"},
    {"ElemBinary", "min minimum", "min"},
    {"ElemBinary", "max maximum or_max", "max"},
    {"ElemBinary", "eq equal", "equal"},
    {"ElemBinary", "lt less_than", "less"},
    {"ElemBinary", "gt greater_than", "greater"},
    {"ElemBinary", "lte le less_than_equal less_than_or_equal less_equal", "less_or_equal"},
    {"ElemBinary", "gte ge greater_than_equal greater_than_or_equal greater_equal", "greater_or_equal"},
    {"ElemBinary", "or_prob_sum", "soft_or"},
    {"ElemBinary", "nand", "soft_nand"},
    {"ElemBinary", "nor", "soft_nor"},
    {"ElemBinary", "xor", "soft_xor"},
    {"Reduce", "sum", "reduce_sum"},
    {"Reduce", "max", "reduce_max"},
    {"Reduce", "min", "reduce_min"},
    {"Reduce", "mean", "reduce_mean"},
    {"Reduce", "prod product", "reduce_prod"},
};

struct program {
    struct loader *loader;
    symbol *names;
    bool *produced;
    int tensor_count;
};

static const struct op *find_spelling(const struct loader *loader, const char *kind, const char *name)
{
    for (const struct spelling *each = spellings; each < spellings + LENGTH(spellings); each++)
        if ((!kind || loosely_equal(each->kind, kind)) && among_words(each->names, name))
            return op_find(loader->ops, each->op ? each->op : name);
    return NULL;
}

static const struct datum *field(const struct loader *loader, const struct datum *map, const char *key)
{
    const struct datum *value = datum_get(map, key);
    if (!value)
        fail(loader->fault, map->place, "this part of an EinsumGraph needs \"%s\"", key);
    return value;
}

static int read_index(const struct program *program, const struct datum *datum)
{
    int64_t index;
    if (!parse_integer(datum_text(program->loader->fault, datum, "a tensor's index"), &index) || index < 0 ||
        index >= program->tensor_count)
        fail(program->loader->fault, datum->place, "'%s' is not an index into \"tensors\", which has %d", datum->text,
             program->tensor_count);
    return (int)index;
}

static symbol *read_indices(const struct program *program, const struct datum *list, int *count, bool produces)
{
    *count = datum_length(program->loader->fault, list, "indices");
    symbol *names = NEW(&program->loader->graph->arena, symbol, *count);
    for (int i = 0; i < *count; i++) {
        int index = read_index(program, datum_item(list, i));
        names[i] = program->names[index];
        program->produced[index] |= produces;
    }
    return names;
}

static void set_reduced_axes(struct graph *graph, struct node *node, struct numbers axes)
{
    add_attr(graph, node, (struct attr){"axes", ATTR_INTS, true, .numbers = axes});
    add_int_attr(graph, node, "keepdims", ATTR_INT, 0);
    if (!axes.count)
        add_int_attr(graph, node, "noop_with_empty_axes", ATTR_INT, 1);
}

/* NAME(ab->a) reduces over the letters that the right side drops; with none dropped it is elementwise. */
static void read_call_spec(struct loader *loader, const struct datum *spec, struct node *node)
{
    const char *open = strchr(spec->text, '('), *arrow = strstr(open, "->");
    const char *name = trimmed(loader->scratch, spec->text, (size_t)(open - spec->text));
    node->op = find_spelling(loader, node->operand_count > 1 ? "ElemBinary" : "Reduce", name);
    if (!node->op && !(node->op = find_spelling(loader, NULL, name)))
        fail(loader->fault, spec->place,
             "cannot read the spec '%s'; write an einsum equation, or a reduction such as mean(ab->a)", spec->text);
    if (node->op->family != FAMILY_REDUCTION)
        return;
    if (!arrow)
        fail(loader->fault, spec->place, "the spec '%s' does not say which axes stay; write it like %s(ab->a)",
             spec->text, name);
    ARRAY(int64_t) axes = {0};
    const char *kept = arrow + 2;
    for (int64_t axis = 0; ++open < arrow; axis += *open != ' ') {
        kept += strspn(kept, " ");
        if (*open == *kept)
            kept++;
        else if (*open != ' ')
            PUSH(loader->scratch, axes, axis);
    }
    if (kept[strspn(kept, " ")] != ')')
        fail(loader->fault, spec->place,
             "the spec '%s' must keep its axes in their order; reorder them in a node of their own", spec->text);
    set_reduced_axes(loader->graph, node, graph_integers(loader->graph, axes.at, axes.count));
}

static void read_operator(struct loader *loader, const struct datum *op, struct node *node)
{
    if (op->kind != DATUM_MAP || op->count != 1)
        fail(loader->fault, op->place, "\"op\" must hold one of Einsum, ElemUnary, ElemBinary and Reduce");
    datum_check_keys(loader->fault, op, "Einsum ElemUnary ElemBinary Reduce", "\"op\"");
    const char *kind = datum_key(op, 0)->text;
    const struct datum *body = datum_value(op, 0),
                       *name = field(loader, body, loosely_equal(kind, "Einsum") ? "spec" : "op");
    datum_text(loader->fault, name, "an operator");
    if (loosely_equal(kind, "Einsum") && strchr(name->text, '(')) {
        read_call_spec(loader, name, node);
    } else if (loosely_equal(kind, "Einsum")) {
        node->op = op_find(loader->ops, "einsum");
        add_text_attr(loader->graph, node, "equation", name->text);
    } else if (!(node->op = find_spelling(loader, kind, name->text))) {
        struct nearest nearest = {.wanted = name->text};
        for (const struct spelling *each = spellings; each < spellings + LENGTH(spellings); each++)
            nearest_offer_words(&nearest, loosely_equal(each->kind, kind) ? each->names : "");
        fail(loader->fault, name->place, "%s has no operator '%s'%s", kind, name->text, nearest_advice(&nearest));
    } else if (node->op->family == FAMILY_REDUCTION) {
        set_reduced_axes(loader->graph, node,
                         read_numbers(loader, &loader->graph->top, field(loader, body, "axes"), WHOLE_NUMBERS, "axes"));
    }
    struct attr_schema schema;
    if (op_find_attr(node->op, "dtype", &schema))
        add_int_attr(loader->graph, node, "dtype", ATTR_DTYPE, DTYPE_DEFAULT);
}

/* Indices tell tensors apart, so two may share a name; the later ones take their index as a suffix. */
static void name_tensors(struct program *program, const struct datum *tensors)
{
    struct loader *loader = program->loader;
    struct symbol_map taken = {0};
    for (int i = 0; i < program->tensor_count; i++) {
        const char *text = datum_text(loader->fault, datum_item(tensors, i), "a tensor's name");
        while (!*text || map_get(&taken, graph_intern(loader->graph, text)) >= 0)
            text = arena_printf(loader->scratch, "%s#%d", text, i);
        map_put(loader->scratch, &taken, program->names[i] = graph_intern(loader->graph, text), i);
    }
}

void read_einsum_graph(struct loader *loader, const struct datum *root)
{
    struct graph *graph = loader->graph;
    const struct datum *tensors = field(loader, root, "tensors"), *nodes = field(loader, root, "nodes");
    int count = datum_length(loader->fault, tensors, "\"tensors\"");
    struct program program = {loader, NEW(loader->scratch, symbol, count), NEW(loader->scratch, bool, count), count};
    struct symbol_map used = {0};
    graph->dtype = F64;
    name_tensors(&program, tensors);
    for (int i = 0, node_count = datum_length(loader->fault, nodes, "\"nodes\""); i < node_count; i++) {
        const struct datum *entry = datum_item(nodes, i);
        struct node node = {.place = entry->place};
        node.operands = read_indices(&program, field(loader, entry, "inputs"), &node.operand_count, false);
        node.outputs = read_indices(&program, field(loader, entry, "outputs"), &node.output_count, true);
        node.name = node.output_count ? node.outputs[0] : 0;
        for (int j = 0; j < node.operand_count; j++)
            map_put(loader->scratch, &used, node.operands[j], 1);
        read_operator(loader, field(loader, entry, "op"), &node);
        add_op_node(loader, &graph->top, node);
    }
    int output_count;
    const symbol *outputs = read_indices(&program, datum_get(root, "outputs"), &output_count, false);
    if (output_count)
        graph_set_outputs(graph, &graph->top, root->place, outputs, output_count);
    for (int i = 0; i < output_count; i++)
        map_put(loader->scratch, &used, outputs[i], 1);
    for (int i = 0; i < count; i++)
        if (!program.produced[i] && map_get(&used, program.names[i]) >= 0)
            graph_declare(graph, &graph->top,
                          (struct declaration){program.names[i], ROLE_INPUT, .shapeless = true,
                                               .place = datum_item(tensors, i)->place});
}
