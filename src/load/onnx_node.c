/* An ONNX node's operator and attributes, brought to the newest opset's meaning. */
#include "load/onnx.h"

#include "base/text.h"

/* Attributes that say nothing about shapes or work. */
#define IGNORED_ATTRS "consumed_inputs"

/* Defaults that differ between a graph file and ONNX before some opset. */
static const struct older_default {
    const char *ops;
    int64_t before_opset;
    const char *attr, *text;
    int64_t value;
} older_defaults[] = {
    {"softmax log_softmax hardmax", 13, "axis", NULL, 1},
    {"softmax log_softmax hardmax", 13, "flatten", NULL, 1},
    {"concat", 4, "axis", NULL, 1},
    {"dft", 20, "axis", NULL, 1},
    {"attention", INT64_MAX, "align", "first", 0},
};

const struct onnx_attr *onnx_attr(const struct onnx_node *node, const char *name)
{
    EACH (const struct onnx_attr, attr, node->attrs)
        if (equal(attr->name, name))
            return attr;
    return NULL;
}

const struct op *onnx_find_op(const struct onnx *onnx, const struct onnx_node *node)
{
    const struct loader *loader = onnx->loader;
    const char *subdomain = after_prefix(node->domain, "com.microsoft");
    if (subdomain)
        return op_find(loader->ops, arena_printf(loader->scratch, "ms%s.%s", subdomain, node->op_type));
    if (*node->domain && !equal(node->domain, "ai.onnx"))
        return op_find(loader->ops, arena_printf(loader->scratch, "%s.%s", node->domain, node->op_type));
    if (equal(node->op_type, "Scan") && node->opset < 9)
        return NULL;
    return op_find(loader->ops, equal(node->op_type, "Resize") && node->opset < 11 ? "upsample" : node->op_type);
}

static bool add_dtype(struct onnx *onnx, struct node *node, const char *name, enum dtype dtype)
{
    add_int_attr(onnx->loader->graph, node, name, ATTR_DTYPE, onnx_written_dtype(onnx, dtype));
    return dtype != DTYPE_DEFAULT;
}

static void add_values(struct onnx *onnx, struct node *node, struct numbers values, bool is_list)
{
    if (values.count)
        add_attr(onnx->loader->graph, node, (struct attr){"value", ATTR_NUMBERS, is_list, .numbers = values});
}

/* A small constant keeps its values as a key. A large one becomes a param, which the node stands for. */
static bool translate_constant(struct onnx *onnx, struct block *block, const struct onnx_node *source,
                               struct node *node)
{
    struct graph *graph = onnx->loader->graph;
    if (source->attrs.count != 1 || node->operand_count)
        return false;
    const struct onnx_attr *attr = source->attrs.at;
    struct onnx_tensor tensor = attr->tensor;
    bool is_real = attr->type == ONNX_FLOAT || attr->type == ONNX_FLOATS,
         listed = is_real || attr->type == ONNX_INT || attr->type == ONNX_INTS;
    int64_t length = attr->cells.count;
    if (listed)
        tensor = (struct onnx_tensor){.dtype = is_real ? F32 : I64, .dims = {&length, attr->type >= ONNX_FLOATS, 1}};
    if (!tensor.dtype)
        return false;
    if (!onnx_is_constant(onnx, node->outputs[0], &tensor)) {
        node->operands = NEW(&graph->arena, int, 1);
        node->operands[node->operand_count++] =
            graph_intern(graph, arena_printf(onnx->loader->scratch, "%s.value", graph_name(graph, node->outputs[0])));
        onnx_declare_tensor(onnx, block, node->operands[0], node->outputs[0], &tensor);
        return true;
    }
    struct numbers values =
        listed ? graph_integers(graph, attr->cells.at, attr->cells.count) : onnx_tensor_values(onnx, &tensor);
    values.is_real = dtype_is_float(tensor.dtype);
    add_values(onnx, node, values, tensor.dims.count);
    if (tensor.dims.count > 1 || !values.count)
        add_attr(graph, node,
                 (struct attr){"shape", ATTR_INTS, true,
                               .numbers = graph_integers(graph, tensor.dims.at, tensor.dims.count)});
    bool implied = values.count && (tensor.dtype == I64 || tensor.dtype == graph->dtype);
    return implied || add_dtype(onnx, node, "dtype", tensor.dtype);
}

/* False if the operator has no such attribute, or none of this type. */
static bool translate_attr(struct onnx *onnx, const struct onnx_attr *given, struct node *node)
{
    struct graph *graph = onnx->loader->graph;
    bool is_real = given->type == ONNX_FLOAT || given->type == ONNX_FLOATS,
         is_text = given->type == ONNX_STRING || given->type == ONNX_STRINGS;
    bool is_numbers = is_real || given->type == ONNX_INT || given->type == ONNX_INTS;
    struct attr_schema schema = {.type = is_text ? ATTR_TEXT : ATTR_NUMBERS};
    bool any = node->op->flags & OP_ANY_ATTRS;
    if (!any && !op_find_attr(node->op, given->name, &schema))
        return among_words(IGNORED_ATTRS, given->name);
    const char *name = any ? given->name : schema.name;
    enum dtype dtype;
    if (schema.type == ATTR_BLOCK)
        return given->graph;
    if (schema.type == ATTR_TEXT) {
        add_text_attr(graph, node, name, given->text);
        return is_text && (!schema.choices[0] || among_words(schema.choices, given->text));
    }
    if (schema.type == ATTR_DTYPE)
        return given->type == ONNX_INT && (!given->cells.at[0] || (dtype_from_onnx(given->cells.at[0], &dtype) &&
                                                                   add_dtype(onnx, node, name, dtype)));
    if (given->type == ONNX_TENSOR && schema.type == ATTR_NUMBERS && !any) {
        add_values(onnx, node, onnx_tensor_values(onnx, &given->tensor), false);
        return add_dtype(onnx, node, "dtype", given->tensor.dtype);
    }
    bool wants_real = schema.type == ATTR_REAL || schema.type == ATTR_REALS,
         wants_one = schema.type == ATTR_INT || schema.type == ATTR_REAL;
    bool loses_fraction = is_real && (schema.type == ATTR_INT || schema.type == ATTR_INTS);
    if (!is_numbers || (wants_one && given->cells.count != 1) || loses_fraction)
        return any;
    struct attr attr = {name, schema.type, given->type >= ONNX_FLOATS,
                        .numbers = graph_integers(graph, given->cells.at, given->cells.count)};
    for (int i = 0; wants_real && !is_real && i < attr.numbers.count; i++)
        ((int64_t *)attr.numbers.cells)[i] = real_cell((double)given->cells.at[i]);
    attr.numbers.is_real = is_real || wants_real;
    add_attr(graph, node, attr);
    return true;
}

static void add_older_defaults(struct graph *graph, int64_t opset, struct node *node)
{
    for (const struct older_default *each = older_defaults; each < older_defaults + LENGTH(older_defaults); each++) {
        if (opset >= each->before_opset || !among_words(each->ops, node->op->name) || node_attr(node, each->attr))
            continue;
        if (each->text)
            add_text_attr(graph, node, each->attr, each->text);
        else
            add_int_attr(graph, node, each->attr, ATTR_INT, each->value);
    }
}

/* NULL if the node is understood, else what is not, to follow the operator's name. */
static const char *translate(struct onnx *onnx, struct block *block, const struct onnx_node *source, struct node *node)
{
    const struct op *op = node->op = onnx_find_op(onnx, source);
    if (!op)
        return "";
    if (node->operand_count < op->min_in || node->operand_count > op->max_in ||
        node->output_count > MAX(op->max_out, 1))
        return " with this many inputs and outputs";
    if (equal(op->name, "constant"))
        return translate_constant(onnx, block, source, node) ? NULL : " of this type";
    for (int i = 0; i < source->attrs.count; i++)
        if (!translate_attr(onnx, &source->attrs.at[i], node))
            return arena_printf(onnx->loader->scratch, " with this attribute %s", source->attrs.at[i].name);
    add_older_defaults(onnx->loader->graph, source->opset, node);
    int64_t channels = onnx_use(onnx, node->outputs[0])->channels;
    if (channels > 0 && equal(op->name, "ms.nchwc.reorder_input") && !node_attr(node, "channels"))
        add_int_attr(onnx->loader->graph, node, "channels", ATTR_INT, channels);
    return NULL;
}

bool onnx_translate(struct onnx *onnx, struct block *block, const struct onnx_node *source, struct node *node)
{
    const char *trouble = translate(onnx, block, source, node);
    if (!trouble)
        return true;
    node->op = op_find(onnx->loader->ops, "unknown");
    node->attr_count = 0;
    add_text_attr(onnx->loader->graph, node, "was",
                  arena_printf(onnx->loader->scratch, "%s%s%s%s", source->domain, *source->domain ? "." : "",
                               source->op_type, trouble));
    return false;
}
