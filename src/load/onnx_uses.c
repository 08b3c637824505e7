/* What an ONNX graph does with each tensor, which decides how the tensor is declared. */
#include "load/onnx.h"

#include "base/text.h"

/* One walk over a model, for its uses. */
struct finder {
    struct onnx *onnx;
    const struct onnx_tensor **initializers; /* by symbol */
};

const struct onnx_use *onnx_use(const struct onnx *onnx, symbol name)
{
    static const struct onnx_use none;
    return name && name < onnx->use_count ? &onnx->uses[name] : &none;
}

static int64_t int_attr(const struct onnx_node *node, const char *name, int64_t otherwise)
{
    const struct onnx_attr *attr = onnx_attr(node, name);
    return attr && attr->type == ONNX_INT && attr->cells.count ? attr->cells.at[0] : otherwise;
}

static bool are_outputs_needed(const struct onnx *onnx, const struct onnx_node *node)
{
    for (int i = 0; i < node->outputs.count; i++)
        if (onnx_use(onnx, node->outputs.at[i])->value_needed)
            return true;
    return false;
}

static void mark_values(struct onnx *onnx, const struct onnx_node *node, const struct op *op, bool outputs_needed)
{
    for (int i = 0; i < node->inputs.count; i++) {
        bool passed_on = outputs_needed && op_carries_values(op) && !op_has_operand(op->metadata_operands, i);
        onnx->uses[node->inputs.at[i]].value_needed |= passed_on || op_has_operand(op->shape_operands, i);
    }
}

/* A view of packed bytes makes its source packed too. */
static void mark_packed(struct onnx *onnx, const struct onnx_node *node, const struct op *op)
{
    int64_t bits = int_attr(node, "bits", int_attr(node, "expert_weight_bits", 4));
    for (int i = 0; i < node->inputs.count && (bits == 2 || bits == 4); i++)
        if (op_has_operand(op->packed_operands, i))
            onnx->uses[node->inputs.at[i]].packed_bits = (uint8_t)bits;
    bool is_view = op->family == FAMILY_VIEW && node->inputs.count && node->outputs.count;
    if (is_view && onnx_use(onnx, node->outputs.at[0])->packed_bits)
        onnx->uses[node->inputs.at[0]].packed_bits = onnx->uses[node->outputs.at[0]].packed_bits;
}

/* A file does not say how large its blocks of channels are, but its weights are padded to them. */
static void mark_channels(struct finder *finder, const struct onnx_node *conv)
{
    const struct onnx_tensor *weights = conv->inputs.count > 1 ? finder->initializers[conv->inputs.at[1]] : NULL;
    int64_t channels;
    if (weights && weights->dims.count > 1 &&
        !__builtin_mul_overflow(weights->dims.at[1], int_attr(conv, "group", 1), &channels))
        finder->onnx->uses[conv->inputs.at[0]].channels = channels;
}

static void mark_caches(struct onnx *onnx, const struct onnx_node *node, int past)
{
    for (int i = past; i < MIN(past + 2, node->inputs.count); i++)
        onnx->uses[node->inputs.at[i]].window = int_attr(node, "local_window_size", 0);
}

static void find_uses(struct finder *finder, const struct onnx_graph *graph);

/* The value of a carried tensor is needed from before the loop, and from the trip before. Only the body's own nodes
 * are gone over again, so that nested loops take no more than linear time. */
static void follow_carried_values(struct finder *finder, const struct onnx_node *loop, const struct onnx_graph *body)
{
    struct onnx *onnx = finder->onnx;
    for (int i = 2; i < MIN(MIN(body->inputs.count, loop->inputs.count), body->outputs.count + 1); i++) {
        bool needed = onnx->uses[body->inputs.at[i].name].value_needed;
        onnx->uses[loop->inputs.at[i]].value_needed |= needed;
        onnx->uses[body->outputs.at[i - 1].name].value_needed |= needed;
    }
    for (int index = body->nodes.count - 1; index >= 0; index--) {
        const struct onnx_node *node = &body->nodes.at[index];
        const struct op *op = onnx_find_op(onnx, node);
        if (op)
            mark_values(onnx, node, op, are_outputs_needed(onnx, node));
    }
}

static void find_uses_in_bodies(struct finder *finder, const struct onnx_node *node, bool outputs_needed)
{
    struct onnx_use *uses = finder->onnx->uses;
    bool is_loop = equal(node->op_type, "Loop");
    EACH (const struct onnx_attr, attr, node->attrs) {
        const struct onnx_graph *body = attr->graph;
        if (!body)
            continue;
        for (int i = 0; i < body->outputs.count; i++)
            uses[body->outputs.at[i].name].value_needed |= outputs_needed || (is_loop && i == 0);
        find_uses(finder, body);
        if (is_loop)
            follow_carried_values(finder, node, body);
    }
}

/* Works backwards, so that what is known of a node's outputs can be passed to its inputs. */
static void find_uses(struct finder *finder, const struct onnx_graph *graph)
{
    struct onnx *onnx = finder->onnx;
    EACH (const struct onnx_tensor, tensor, graph->initializers)
        finder->initializers[tensor->name] = tensor;
    for (int index = graph->nodes.count - 1; index >= 0; index--) {
        const struct onnx_node *node = &graph->nodes.at[index];
        const struct op *op = onnx_find_op(onnx, node);
        bool needed = are_outputs_needed(onnx, node);
        find_uses_in_bodies(finder, node, needed);
        if (!op)
            continue;
        mark_values(onnx, node, op, needed);
        mark_packed(onnx, node, op);
        if (op->roles.past)
            mark_caches(onnx, node, op->roles.past);
        if (equal(op->name, "ms.nchwc.conv"))
            mark_channels(finder, node);
    }
}

void onnx_find_uses(struct onnx *onnx)
{
    struct arena *scratch = onnx->loader->scratch;
    onnx->use_count = onnx->loader->graph->symbols.names.count + 1;
    onnx->uses = NEW(scratch, struct onnx_use, onnx->use_count);
    struct finder finder = {onnx, NEW(scratch, const struct onnx_tensor *, onnx->use_count)};
    find_uses(&finder, &onnx->main);
}
