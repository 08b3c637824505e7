/* A rule's view of its operands and attributes. */
#include "ops/call.h"

#include <math.h>

const char *const makes_weight_and_bias[] = {"weight", "bias", NULL};

void reject(const struct call *call, const char *format, ...)
{
    char message[sizeof call->fault->message];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    fail(call->fault, NOWHERE, "%s", message);
}

void undetermined(struct call *call, const char *why)
{
    call->undetermined = why;
    fail_again(call->fault);
}

void lacks_value(struct call *call, int operand_index, const char *why)
{
    call->wants_value_of = 1 + operand_index;
    undetermined(call, why);
}

bool sizes_differ(const struct call *call, int64_t a, int64_t b)
{
    if (a != b) {
        call->fault->mismatch[0] = a;
        call->fault->mismatch[1] = b;
    }
    return a != b;
}

_Noreturn static void reject_size(const struct call *call)
{
    reject(call, "a size does not fit in 63 bits; use smaller dims");
}

int64_t checked_add(const struct call *call, int64_t a, int64_t b)
{
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum))
        reject_size(call);
    return sum;
}

int64_t checked_sub(const struct call *call, int64_t a, int64_t b)
{
    int64_t difference;
    if (__builtin_sub_overflow(a, b, &difference))
        reject_size(call);
    return difference;
}

int64_t checked_mul(const struct call *call, int64_t a, int64_t b)
{
    int64_t product;
    if (__builtin_mul_overflow(a, b, &product))
        reject_size(call);
    return product;
}

int64_t positive(const struct call *call, int64_t value, const char *what)
{
    if (value < 1)
        reject(call, "%s must be at least 1, not %" PRId64, what, value);
    return value;
}

int64_t exact_div(const struct call *call, int64_t a, int64_t b, const char *what)
{
    if (a % positive(call, b, what) != 0)
        reject(call, "%s is %" PRId64 ", which does not divide %" PRId64, what, b, a);
    return a / b;
}

int64_t whole_number(const struct call *call, double real)
{
    if (!(fabs(real) < 0x1p63))
        reject_size(call);
    return (int64_t)real;
}

const struct tensor *operand(const struct call *call, int i)
{
    const struct tensor *tensor = optional(call, i);
    if (!tensor)
        reject(call, "operand %d is missing; name it in `in`", i + 1);
    return tensor;
}

const struct tensor *ranked(const struct call *call, int i, int min_rank, int max_rank)
{
    const struct tensor *tensor = operand(call, i);
    if (tensor->rank < min_rank || tensor->rank > max_rank) {
        const char *bound = min_rank == max_rank ? "" : tensor->rank < min_rank ? "at least " : "at most ";
        reject(call, "operand %d must have %s%d axes, but is %s", i + 1, bound,
               tensor->rank < min_rank ? min_rank : max_rank, SHAPE(tensor));
    }
    return tensor;
}

void read_elements(struct call *call, int i, double elements)
{
    const struct tensor *tensor = optional(call, i);
    if (tensor && elements < (double)tensor->elements)
        call->read[i] = ceil(tensor->bytes / (double)tensor->elements * elements * (1 - 0x1p-50));
}

void ignore_operand(struct call *call, int i)
{
    if (i < call->in_count)
        call->read[i] = NOT_READ;
}

int64_t values_per_element(const struct call *call, const struct tensor *tensor, const char *bits_attr)
{
    return tensor->dtype == U8 ? exact_div(call, 8, attr_int(call, bits_attr, 4), bits_attr) : 1;
}

double value_real(const struct tensor *tensor, int64_t i)
{
    return dtype_is_float(tensor->dtype) ? cell_real(tensor->values[i]) : (double)tensor->values[i];
}

int64_t dims_product(const struct tensor *tensor, int from, int to)
{
    int64_t product = 1;
    for (int i = from; i < to; i++)
        product *= tensor->dims[i];
    return product;
}

int64_t attr_int(const struct call *call, const char *name, int64_t otherwise)
{
    const struct attr *attr = node_attr(call->node, name);
    return attr ? frame_cell(call->frame, &attr->numbers, 0) : otherwise;
}

int64_t required_int(const struct call *call, const char *name)
{
    if (!node_attr(call->node, name))
        reject(call, "it needs the key `%s`", name);
    return attr_int(call, name, 0);
}

double attr_real(const struct call *call, const char *name, double otherwise)
{
    const struct attr *attr = node_attr(call->node, name);
    return attr ? frame_real(call->frame, &attr->numbers, 0) : otherwise;
}

const char *attr_text(const struct call *call, const char *name, const char *otherwise)
{
    const struct attr *attr = node_attr(call->node, name);
    return attr ? attr->text : otherwise;
}

bool attr_is(const struct call *call, const char *name, const char *choice)
{
    return loosely_equal(attr_text(call, name, ""), choice);
}

enum dtype attr_dtype(const struct call *call, const char *name, enum dtype otherwise)
{
    enum dtype dtype = (enum dtype)attr_int(call, name, otherwise);
    if (dtype == DTYPE_DEFAULT)
        return call->default_dtype;
    return call->every_float && dtype_is_float(dtype) ? call->every_float : dtype;
}

struct ints given_ints(struct call *call, const char *name, int operand_index)
{
    const struct attr *attr = node_attr(call->node, name);
    const struct tensor *tensor = optional(call, operand_index);
    if (attr && tensor)
        reject(call, "`%s` is given both as a key and as operand %d; keep one", name, operand_index + 1);
    if (attr)
        return (struct ints){attr->numbers.count, frame_cells(call->frame, call->arena, &attr->numbers)};
    if (!tensor || !tensor->elements)
        return (struct ints){tensor ? 0 : -1, NULL};
    if (!tensor->values)
        lacks_value(call, operand_index,
                    arena_printf(call->arena, "the value of its `%s` operand is not known before it runs", name));
    if (!dtype_is_float(tensor->dtype))
        return (struct ints){(int)tensor->elements, tensor->values};
    int64_t *whole = NEW(call->arena, int64_t, tensor->elements);
    for (int64_t i = 0; i < tensor->elements; i++)
        whole[i] = whole_number(call, value_real(tensor, i));
    return (struct ints){(int)tensor->elements, whole};
}

struct ints required_ints(struct call *call, const char *name, int operand_index)
{
    struct ints given = given_ints(call, name, operand_index);
    if (given.count < 0)
        reject(call, "it needs the key `%s`", name);
    return given;
}

int64_t given_int(struct call *call, const char *name, int operand_index, int64_t otherwise)
{
    struct ints given = given_ints(call, name, operand_index);
    if (given.count > 1)
        reject(call, "`%s` must be one number, not %d", name, given.count);
    return given.count == 1 ? given.at[0] : otherwise;
}

void per_axis(const struct call *call, const char *name, struct ints given, int count, int64_t otherwise,
              int64_t *values)
{
    if (given.count > 1 && given.count != count)
        reject(call, "`%s` needs %d numbers here, or one for all, but has %d", name, count, given.count);
    for (int i = 0; i < count; i++)
        values[i] = given.count < 1 ? otherwise : given.at[given.count == 1 ? 0 : i];
}

int checked_axis(const struct call *call, int64_t axis, int rank)
{
    if (axis < -rank || axis >= rank)
        reject(call, "there is no axis %" PRId64 " among %d; axes count from 0, or back from -1", axis, rank);
    return (int)(axis < 0 ? axis + rank : axis);
}

int attr_axis(const struct call *call, int64_t otherwise, const struct tensor *tensor)
{
    return checked_axis(call, attr_int(call, "axis", otherwise), tensor->rank);
}

int checked_axes(const struct call *call, struct ints given, int rank, int axes[static MAX_RANK])
{
    int count = given.count < 0 ? rank : given.count;
    uint64_t seen = 0;
    for (int i = 0; i < count; i++) {
        int axis = given.count < 0 ? i : checked_axis(call, given.at[i], rank);
        if (seen >> axis & 1)
            reject(call, "axis %d is named twice", axis);
        seen |= (uint64_t)1 << axis;
        axes[i] = axis;
    }
    return count;
}
