/* Operators that only a training step has: they move gradients between the nodes that work them out. */
#include "train/train.h"

static void add_gradients_rule(struct call *call)
{
    emit_same(call, operand(call, 0));
    COUNT(call, ADD_SUB, "elements", (double)call->out->elements);
}

static void accumulate(struct call *call)
{
    emit_updated(call, 0, 0, 1);
    COUNT(call, ADD_SUB, "elements", (double)call->out->elements);
}

static void store_gradient(struct call *call)
{
    emit_like(call, 0, call->argument.dtype, operand(call, 0));
}

static void copy(struct call *call)
{
    emit_same(call, operand(call, 0));
}

static void reshape_gradient(struct call *call)
{
    emit_like(call, 0, operand(call, 0)->dtype, operand(call, 1));
}

/* The operands are the forward node's that need a gradient, and then the gradients of its outputs. */
static void shape_only(struct call *call)
{
    for (int i = 0; i < call->out_count; i++)
        emit_like(call, i, operand(call, i)->dtype, operand(call, i));
    bool costed = call->argument.forward_is_costed;
    if (costed && call->node->stated)
        undetermined(call, "its forward node has a stated cost, which says nothing of a gradient");
    undetermined(call, costed ? arena_printf(call->arena, "graphcost has no gradient for %s", call->node->kind)
                              : "its forward node cannot be costed");
}

#define SECOND_IS_MODEL .metadata_operands = OPERAND(1)

/* clang-format off */
const struct op op_add_gradients = {
    "add", FAMILY_ELEMENTWISE, add_gradients_rule, 2, 2, "sums the gradients from two readers", .flags = OP_SUMS_GRADIENTS};
const struct op op_accumulate = {
    "accumulate", FAMILY_ELEMENTWISE, accumulate, 2, 2, .description = "adds a gradient to a buffer, in place"};
const struct op op_store_gradient = {
    "cast", FAMILY_ELEMENTWISE, store_gradient, 1, 1, "copies a gradient into the type that it is kept in",
    .flags = OP_ONLY_COPIES};
const struct op op_straighten = {
    "copy", FAMILY_LAYOUT, copy, 1, 1, .description = "copies a tensor into the order that a gradient needs"};
const struct op op_trip_gradient = {
    "trip_grad", FAMILY_VIEW, reshape_gradient, 2, 2, "one trip's part of a gradient", SECOND_IS_MODEL};
const struct op op_stack_gradient = {
    "stack_grad", FAMILY_OPAQUE, reshape_gradient, 2, 2, "the gradients of all trips together", SECOND_IS_MODEL,
    .flags = OP_FILLED_BY_BODY | OP_NO_TRAFFIC};
const struct op op_unknown_gradient = {
    "unknown", FAMILY_OPAQUE, shape_only, 1, ANY, "a gradient that cannot be costed",
    .flags = OP_NEVER_FOLDED | OP_NO_TRAFFIC};
/* clang-format on */
