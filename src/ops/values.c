#include "ops/values.h"

#include <math.h>

/* long double holds every 64-bit integer exactly, so one type serves for integers and reals. */
typedef long double number;

static number number_at(const struct tensor *tensor, int64_t i)
{
    return dtype_is_float(tensor->dtype) ? (number)cell_real(tensor->values[i]) : (number)tensor->values[i];
}

static bool store(const struct tensor *out, int64_t *cell, number value)
{
    if (dtype_is_float(out->dtype))
        *cell = real_cell(out->dtype == F64 ? (double)value : (double)(float)value);
    else if (out->dtype == BOOL)
        *cell = value != 0;
    else if (value >= -0x1p63L && value < 0x1p63L)
        *cell = (int64_t)value;
    else
        return false;
    return true;
}

static number apply(const struct call *call, enum arithmetic arithmetic, number a, number b)
{
    switch (arithmetic) {
    case NEGATED: return -a;
    case ABSOLUTE: return fabsl(a);
    case SIGNUM: return (a > 0) - (a < 0);
    case FLOORED: return floorl(a);
    case CEILED: return ceill(a);
    case ROUNDED: return nearbyintl(a);
    case ROOT: return sqrtl(a);
    case LOGARITHM: return logl(a);
    case EXPONENTIAL: return expl(a);
    case RECIPROCAL: return 1 / a;
    case RECTIFIED: return MAX(a, 0);
    case INVERTED: return a == 0;
    case SUM: return a + b;
    case DIFFERENCE: return a - b;
    case PRODUCT: return a * b;
    case QUOTIENT: return a / b;
    case REMAINDER: return attr_int(call, "fmod", 0) ? fmodl(a, b) : a - b * floorl(a / b);
    case POWER: return powl(a, b);
    case LEAST: return MIN(a, b);
    case GREATEST: return MAX(a, b);
    case BOTH: return a != 0 && b != 0;
    case EITHER: return a != 0 || b != 0;
    case ONE_OF: return (a != 0) != (b != 0);
    case EQUAL: return a == b;
    case LESS: return a < b;
    case AT_MOST: return a <= b;
    case GREATER: return a > b;
    case AT_LEAST: return a >= b;
    default: return a;
    }
}

static number operand_number(const struct call *call, int operand_index, int64_t element)
{
    const struct tensor *tensor = call->in[operand_index];
    return number_at(tensor, broadcast_index(tensor, call->out, element));
}

static number element_value(const struct call *call, enum arithmetic arithmetic, int operand_count, int64_t i)
{
    number value = operand_number(call, 0, i);
    if (arithmetic == CHOICE)
        return operand_number(call, value != 0 ? 1 : 2, i);
    if (arithmetic == CLIPPED) {
        value = fmaxl(value, optional(call, 1) ? operand_number(call, 1, i) : attr_real(call, "min", -HUGE_VAL));
        return fminl(value, optional(call, 2) ? operand_number(call, 2, i) : attr_real(call, "max", HUGE_VAL));
    }
    if (arithmetic < SUM)
        return apply(call, arithmetic, value, 0);
    for (int j = 1; j < operand_count; j++)
        if (call->in[j])
            value = apply(call, arithmetic, value, operand_number(call, j, i));
    return value;
}

void elementwise_values(struct call *call, enum arithmetic arithmetic, int operand_count)
{
    for (int i = 0; i < operand_count; i++)
        if (call->in[i] && !call->in[i]->values)
            return;
    int64_t *cells = arithmetic == NO_VALUES ? NULL : value_room(call, 0);
    for (int64_t i = 0; cells && i < call->out->elements; i++)
        if (!store(call->out, &cells[i], element_value(call, arithmetic, operand_count, i)))
            call->out->values = NULL;
}

void reduced_value(struct call *call, enum arithmetic arithmetic)
{
    const struct tensor *x = call->in[0];
    if (arithmetic == NO_VALUES || !x->values || !x->elements || call->out->elements != 1)
        return;
    number value = number_at(x, 0);
    for (int64_t i = 1; i < x->elements; i++)
        value = apply(call, arithmetic, value, number_at(x, i));
    if (!store(call->out, value_room(call, 0), value))
        call->out->values = NULL;
}

bool combine_cells(const struct call *call, enum arithmetic arithmetic, int64_t *cell, const struct tensor *other,
                   int64_t i)
{
    number value = dtype_is_float(call->out->dtype) ? (number)cell_real(*cell) : (number)*cell;
    return store(call->out, cell,
                 arithmetic == KEEP ? number_at(other, i) : apply(call, arithmetic, value, number_at(other, i)));
}

void cumulative_values(struct call *call, int axis)
{
    const struct tensor *x = call->in[0];
    int64_t *cells = x->values ? value_room(call, 0) : NULL;
    int64_t length = dim(x, axis), inner = dims_product(x, axis + 1, x->rank);
    bool exclusive = attr_int(call, "exclusive", 0), reverse = attr_int(call, "reverse", 0);
    for (int64_t row = 0; cells && row < x->elements / length; row++) {
        number total = call->op->arithmetic == PRODUCT;
        for (int64_t step = 0; step < length; step++) {
            int64_t i = (row / inner * length + (reverse ? length - 1 - step : step)) * inner + row % inner;
            number next = apply(call, call->op->arithmetic, total, number_at(x, i));
            if (!store(call->out, &cells[i], exclusive ? total : next))
                call->out->values = NULL;
            total = next;
        }
    }
}
