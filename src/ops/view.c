/* Operators that give the same bytes another shape or name. */
#include "ops/gradient.h"

static void emit_view(struct call *call, const struct shape *shape)
{
    const struct tensor *x = operand(call, 0);
    emit(call, 0, x->dtype, shape);
    if (call->out->elements != x->elements)
        reject(call, "%s has %" PRId64 " elements, so it cannot become %s, which has %" PRId64, SHAPE(x), x->elements,
               SHAPE(shape), call->out->elements);
    call->out->values = x->values;
}

static void identity(struct call *call)
{
    emit_same(call, operand(call, 0));
    call->out->values = call->in[0]->values;
}

static void dropout(struct call *call)
{
    identity(call);
    emit_like(call, 1, BOOL, call->in[0]);
    const struct tensor *training = optional(call, 2);
    if (training && (!training->values || training->values[0]))
        call->warning = "is costed as in inference, where it does nothing, though it may be set to train";
}

/* Between types of different widths, the last axis takes up the difference. */
static void bit_cast(struct call *call)
{
    const struct tensor *x = operand(call, 0);
    enum dtype to = attr_dtype(call, "to", (enum dtype)x->dtype);
    struct shape shape;
    copy_shape(&shape, x);
    if (dtype_bits(to) != dtype_bits(x->dtype)) {
        int64_t bits = x->rank ? checked_mul(call, dim(x, -1), dtype_bits(x->dtype)) : 1;
        if (bits % dtype_bits(to) != 0)
            reject(call, "the last axis of %s in %s does not fill whole elements of %s; use cast", SHAPE(x),
                   dtype_name(x->dtype), dtype_name(to));
        shape.dims[x->rank - 1] = bits / dtype_bits(to);
    }
    emit(call, 0, to, &shape);
}

/* A target that states every size needs nothing of the operand but its type. */
static void reshape_unknown(struct call *call)
{
    if (optional(call, 1) && !call->in[1]->values)
        return;
    struct ints wanted = required_ints(call, "shape", 1);
    struct shape shape = {0};
    append_dims(call, &shape, wanted.at, wanted.count);
    for (int i = 0; i < shape.rank; i++)
        if (shape.dims[i] < 1)
            return;
    emit(call, 0, call->in[0]->dtype ? call->in[0]->dtype : call->default_dtype, &shape);
}

static void reshape_known(struct call *call)
{
    const struct tensor *x = call->in[0];
    struct ints wanted = required_ints(call, "shape", 1);
    struct shape shape;
    shape.rank = 0;
    append_dims(call, &shape, wanted.at, wanted.count);
    const struct attr *key = node_attr(call->node, "shape");
    bool keeps_zero = attr_int(call, "allowzero", 0);
    int open = -1;
    int64_t known = 1;
    for (int i = 0; i < shape.rank; i++) {
        /* A dim that happens to be 0 is a size; only a written 0 copies the input's. */
        bool computed = key && key->numbers.exprs && key->numbers.exprs[i];
        if (shape.dims[i] == 0 && !keeps_zero && !computed && i < x->rank)
            shape.dims[i] = x->dims[i];
        if (shape.dims[i] == -1 && open >= 0)
            reject(call, "only one size in %s may be -1", SHAPE(&shape));
        if (shape.dims[i] == -1)
            open = i;
        else
            known = checked_mul(call, known, shape.dims[i]);
    }
    if (open >= 0 && known == 0 && x->elements == 0) {
        /* Sizes of 0 cancel, as long as both shapes have them. */
        int64_t from = 1, to = 1;
        for (int i = 0; i < x->rank; i++)
            from *= MAX(x->dims[i], 1);
        for (int i = 0; i < shape.rank; i++)
            to = checked_mul(call, to, MAX(shape.dims[i], 1));
        shape.dims[open] = from / to;
    } else if (open >= 0) {
        if (known <= 0 || x->elements % known != 0)
            reject(call, "%s has %" PRId64 " elements, which do not fill %s evenly", SHAPE(x), x->elements,
                   SHAPE(&shape));
        shape.dims[open] = x->elements / known;
    }
    emit_view(call, &shape);
}

void reshape_elements(struct call *call)
{
    if (operand(call, 0)->known && (!optional(call, 1) || call->in[1]->known))
        reshape_known(call);
    else
        reshape_unknown(call);
}

static void flatten(struct call *call)
{
    const struct tensor *x = operand(call, 0);
    int64_t given = attr_int(call, "axis", 1);
    int axis = given == x->rank ? x->rank : checked_axis(call, given, x->rank);
    emit_view(call, SHAPE_OF(dims_product(x, 0, axis), dims_product(x, axis, x->rank)));
}

static void squeeze(struct call *call)
{
    const struct tensor *x = operand(call, 0);
    struct ints given = given_ints(call, "axes", 1);
    int axes[MAX_RANK], count = given.count > 0 ? checked_axes(call, given, x->rank, axes) : 0;
    bool dropped[MAX_RANK] = {0};
    for (int i = 0; i < count; i++) {
        if (x->dims[axes[i]] != 1)
            reject(call, "axis %d of %s is not 1, so it cannot be squeezed", axes[i], SHAPE(x));
        dropped[axes[i]] = true;
    }
    struct shape shape;
    shape.rank = 0;
    for (int i = 0; i < x->rank; i++)
        if (count ? !dropped[i] : x->dims[i] != 1)
            append_dim(call, &shape, x->dims[i]);
    emit_view(call, &shape);
}

static void unsqueeze(struct call *call)
{
    const struct tensor *x = operand(call, 0);
    struct ints given = required_ints(call, "axes", 1);
    struct shape shape;
    shape.rank = 0;
    for (int i = 0; i < x->rank + given.count; i++)
        append_dim(call, &shape, -1);
    int axes[MAX_RANK], count = checked_axes(call, given, shape.rank, axes);
    for (int i = 0; i < count; i++)
        shape.dims[axes[i]] = 1;
    for (int i = 0, next = 0; i < shape.rank; i++)
        if (shape.dims[i] < 0)
            shape.dims[i] = x->dims[next++];
    emit_view(call, &shape);
}

#define V FAMILY_VIEW
#define KEEPS .flags = OP_KEEPS_VALUES

/* clang-format off */
const struct op view_ops[] = {
    {"identity", V, identity, 1, 1, "the same tensor", KEEPS},
    {"dropout", V, dropout, 1, 3, "does nothing in inference", "ratio:real seed is_test training_mode", .max_out = 2,
     .shape_operands = OPERAND(1) | OPERAND(2), .in_training = "training_dropout"},
    {"bit_cast", V, bit_cast, 1, 1, "the same bits as another dtype", .attrs = "to:dtype", NO_GRADIENT},
    {"reshape", V, reshape_elements, 1, 2, "another shape; -1 takes what is left", "shape:ints allowzero",
     .shape_operands = OPERAND(1), .flags = OP_KEEPS_VALUES | OP_TAKES_UNKNOWN},
    {"flatten", V, flatten, 1, 1, "two axes, split at `axis`", "axis", KEEPS},
    {"squeeze", V, squeeze, 1, 2, "drops axes of size 1", "axes:ints", .shape_operands = OPERAND(1), KEEPS},
    {"unsqueeze", V, unsqueeze, 1, 2, "inserts axes of size 1", "axes:ints", .shape_operands = OPERAND(1), KEEPS},
    {0},
};
/* clang-format on */
