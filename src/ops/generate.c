/* Operators that make a tensor from attributes, shapes or chance. */
#include "ops/gradient.h"

#include <math.h>

static void shape_from(struct call *call, struct ints sizes, struct shape *shape)
{
    shape->rank = 0;
    append_dims(call, shape, sizes.at, sizes.count);
}

static enum dtype value_dtype(const struct call *call, const struct attr *value)
{
    return attr_dtype(call, "dtype", value && !value->numbers.is_real ? I64 : DTYPE_DEFAULT);
}

/* The `value` key's cells, as the output's type holds them. */
static const int64_t *value_cells(struct call *call, const struct attr *value, enum dtype dtype)
{
    if (value->numbers.is_real == dtype_is_float(dtype))
        return frame_cells(call->frame, call->arena, &value->numbers);
    int64_t *cells = NEW(call->arena, int64_t, value->numbers.count);
    for (int i = 0; i < value->numbers.count; i++) {
        double real = frame_real(call->frame, &value->numbers, i);
        cells[i] = dtype_is_float(dtype) ? real_cell(real) : whole_number(call, real);
    }
    return cells;
}

/* With an operand it stands for that param, which is how a file's large constants arrive. */
static void constant(struct call *call)
{
    if (call->in_count) {
        emit_same(call, operand(call, 0));
        return;
    }
    const struct attr *value = node_attr(call->node, "value");
    struct ints sizes = given_ints(call, "shape", -1);
    if (!value && sizes.count < 0)
        reject(call, "it needs the key `value`");
    struct shape shape;
    shape_from(call,
               sizes.count >= 0
                   ? sizes
                   : (struct ints){value && value->is_list, (const int64_t[]){value ? value->numbers.count : 0}},
               &shape);
    enum dtype dtype = value_dtype(call, value);
    if (emit(call, 0, dtype, &shape) != (value ? value->numbers.count : 0) && value)
        reject(call, "its shape is %s, but it has %d values", SHAPE(&shape), value->numbers.count);
    call->out->values = value && value->numbers.count ? value_cells(call, value, dtype) : NULL;
}

static void constant_of_shape(struct call *call)
{
    const struct attr *value = node_attr(call->node, "value");
    enum dtype dtype = call->out->dtype = (uint8_t)value_dtype(call, value);
    struct shape shape;
    shape_from(call, required_ints(call, "shape", 0), &shape);
    emit(call, 0, dtype, &shape);
    int64_t *values = value_room(call, 0),
            fill = value && value->numbers.count ? value_cells(call, value, dtype)[0] : 0;
    for (int64_t i = 0; values && i < call->out->elements; i++)
        values[i] = fill;
}

static void shape_of(struct call *call)
{
    const struct tensor *x = operand(call, 0);
    int64_t bounds[] = {attr_int(call, "start", 0), attr_int(call, "end", x->rank)};
    for (int i = 0; i < 2; i++)
        bounds[i] = bounds[i] < 0 ? MAX(bounds[i] + x->rank, 0) : MIN(bounds[i], x->rank);
    if (emit(call, 0, I64, SHAPE_OF(MAX(bounds[1] - bounds[0], 0))) > 0)
        call->out->values = x->dims + bounds[0];
}

static void size_of(struct call *call)
{
    emit(call, 0, I64, &(struct shape){0});
    *value_room(call, 0) = operand(call, 0)->elements;
}

static void range(struct call *call)
{
    static const char *const names[] = {"start", "limit", "delta"};
    double terms[] = {0, 0, 1};
    enum dtype dtype = optional(call, 0) ? call->in[0]->dtype : attr_dtype(call, "dtype", I64);
    call->out->dtype = (uint8_t)dtype;
    for (int i = 0; i < 3; i++) {
        const struct tensor *term = optional(call, i);
        if (term && !term->values)
            lacks_value(call, i, "its bounds are not known before it runs");
        terms[i] = term ? value_real(term, 0) : attr_real(call, names[i], terms[i]);
    }
    if (terms[2] == 0)
        reject(call, "delta cannot be 0");
    double steps = (terms[1] - terms[0]) / terms[2];
    int64_t length = whole_number(call, fmax(ceil(steps), 0));
    count_each(call, call->op->each, "output elements", emit(call, 0, dtype, SHAPE_OF(length)));
    int64_t *values = value_room(call, 0);
    for (int64_t i = 0; values && i < length; i++) {
        double value = terms[0] + (double)i * terms[2];
        values[i] = dtype_is_float(dtype) ? real_cell(value) : whole_number(call, value);
    }
}

static void like(struct call *call)
{
    const struct tensor *x = operand(call, 0);
    count_each(call, call->op->each, "output elements", emit_like(call, 0, attr_dtype(call, "dtype", x->dtype), x));
}

static void random_of_shape(struct call *call)
{
    struct shape shape;
    shape_from(call, required_ints(call, "shape", -1), &shape);
    count_each(call, call->op->each, "output elements",
               emit(call, 0, attr_dtype(call, "dtype", DTYPE_DEFAULT), &shape));
}

static void multinomial(struct call *call)
{
    const struct tensor *x = ranked(call, 0, 2, 2);
    double samples =
        emit(call, 0, attr_dtype(call, "dtype", I32), SHAPE_OF(dim(x, 0), attr_int(call, "sample_size", 1)));
    count_each(call, call->op->each, "input elements", (double)x->elements);
    COUNT(call, CMP, "samples x search depth", samples, ceil(log2((double)MAX(dim(x, 1), 1))));
}

#define E FAMILY_ELEMENTWISE
#define RANDOM "dtype:dtype seed:real "
#define UNIFORM .flags = OP_NEVER_FOLDED, .each = {[MUL] = 1, [ADD_SUB] = 1}
#define NORMAL .flags = OP_NEVER_FOLDED, .each = {[LOG] = 1, [SQRT] = 1, [EXP] = 1, [MUL] = 4, [ADD_SUB] = 1}

/* clang-format off */
const struct op generate_ops[] = {
    {"constant", FAMILY_VIEW, constant, 0, 1, "a small tensor given by `value`", .attrs = "value:numbers shape:ints dtype:dtype"},
    {"constant_of_shape", FAMILY_LAYOUT, constant_of_shape, 0, 1, "one value throughout a shape",
     "shape:ints value:numbers dtype:dtype", .shape_operands = OPERAND(0), NO_GRADIENT},
    {"shape", FAMILY_LAYOUT, shape_of, 1, 1, "the sizes of a tensor's axes", "start end",
     .metadata_operands = OPERAND(0), NO_GRADIENT},
    {"size", FAMILY_LAYOUT, size_of, 1, 1, "the number of a tensor's elements", .metadata_operands = OPERAND(0),
     NO_GRADIENT},
    {"range", FAMILY_LAYOUT, range, 0, 3, "from start up to limit, by delta",
     "start:real limit:real delta:real dtype:dtype stash_type", .shape_operands = OPERAND(0) | OPERAND(1) | OPERAND(2),
     .each = {[ADD_SUB] = 1}, NO_GRADIENT},
    {"eye_like", FAMILY_LAYOUT, like, 1, 1, "ones on a diagonal", "dtype:dtype k", .metadata_operands = OPERAND(0),
     NO_GRADIENT},
    {"random_uniform", E, random_of_shape, 0, 0, "uniform noise", RANDOM "shape:ints low:real high:real", UNIFORM,
     NO_GRADIENT},
    {"random_normal", E, random_of_shape, 0, 0, "normal noise", RANDOM "shape:ints mean:real scale:real", NORMAL,
     NO_GRADIENT},
    {"random_uniform_like", E, like, 1, 1, "uniform noise in x's shape", RANDOM "low:real high:real",
     .metadata_operands = OPERAND(0), UNIFORM, NO_GRADIENT},
    {"random_normal_like", E, like, 1, 1, "normal noise in x's shape", RANDOM "mean:real scale:real",
     .metadata_operands = OPERAND(0), NORMAL, NO_GRADIENT},
    {"bernoulli", E, like, 1, 1, "1 with probability x", "dtype:dtype seed:real", .flags = OP_NEVER_FOLDED,
     .each = {[CMP] = 1}, NO_GRADIENT},
    {"multinomial", FAMILY_REDUCTION, multinomial, 1, 1, "samples classes from log-probabilities", RANDOM "sample_size",
     .flags = OP_NEVER_FOLDED, .each = {[EXP] = 1, [ADD_SUB] = 1}, NO_GRADIENT},
    {0},
};
/* clang-format on */
