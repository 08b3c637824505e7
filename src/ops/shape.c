/* Building shapes, and giving a rule's outputs their shapes and values. */
#include "ops/call.h"

struct shape_text dims_text(const int64_t *dims, int rank)
{
    struct shape_text shape = {"["};
    size_t used = 1;
    for (int i = 0; i < MIN(rank, MAX_RANK); i++)
        used += (size_t)snprintf(shape.text + used, sizeof shape.text - used, i ? ",%" PRId64 : "%" PRId64, dims[i]);
    shape.text[used] = ']';
    return shape;
}

bool count_elements(const int64_t *dims, int rank, int64_t *elements)
{
    bool empty = false;
    *elements = 1;
    for (int i = 0; i < rank; i++) {
        empty |= dims[i] == 0;
        if (dims[i] < 0 || (dims[i] && __builtin_mul_overflow(*elements, dims[i], elements)))
            return false;
    }
    if (empty)
        *elements = 0;
    return true;
}

void copy_shape(struct shape *shape, const struct tensor *tensor)
{
    shape->rank = tensor->rank;
    for (int i = 0; i < tensor->rank; i++)
        shape->dims[i] = tensor->dims[i];
}

void append_dim(const struct call *call, struct shape *shape, int64_t size)
{
    if (shape->rank == MAX_RANK)
        reject(call, "a tensor may have %d axes at most", MAX_RANK);
    shape->dims[shape->rank++] = size;
}

void append_dims(const struct call *call, struct shape *shape, const int64_t *dims, int count)
{
    for (int i = 0; i < count; i++)
        append_dim(call, shape, dims[i]);
}

bool same_dims(const struct tensor *a, const int64_t *dims, int rank)
{
    for (int i = 0; i < rank && a->rank == rank; i++)
        if (a->dims[i] != dims[i])
            return false;
    return a->rank == rank;
}

bool broadcast(struct shape *shape, const int64_t *dims, int rank)
{
    int missing = rank - shape->rank;
    if (missing > 0) {
        memmove(shape->dims + missing, shape->dims, (size_t)shape->rank * sizeof *dims);
        memcpy(shape->dims, dims, (size_t)missing * sizeof *dims);
        shape->rank = rank;
    }
    int64_t *tail = shape->dims + shape->rank - rank;
    for (int i = 0; i < rank; i++) {
        if (tail[i] == 1)
            tail[i] = dims[i];
        else if (dims[i] != 1 && dims[i] != tail[i])
            return false;
    }
    return true;
}

void require_shape(const struct call *call, const struct tensor *tensor, const struct shape *shape, const char *what)
{
    bool fits = tensor->rank == shape->rank;
    for (int i = 0; fits && i < shape->rank; i++)
        fits = !sizes_differ(call, tensor->dims[i], shape->dims[i]);
    if (!fits)
        reject(call, "%s is %s, but must be %s", what, SHAPE(tensor), SHAPE(shape));
}

void require_broadcast_to(const struct call *call, const struct tensor *tensor, const struct shape *shape,
                          const char *what)
{
    for (int i = 1; tensor && i <= tensor->rank; i++)
        if (i > shape->rank ||
            (dim(tensor, -i) != 1 && sizes_differ(call, dim(tensor, -i), shape->dims[shape->rank - i])))
            reject(call, "%s is %s, which does not broadcast to %s", what, SHAPE(tensor), SHAPE(shape));
}

double emit(struct call *call, int i, enum dtype dtype, const struct shape *shape)
{
    struct tensor model = {.dims = shape->dims, .rank = (uint8_t)shape->rank};
    if (!count_elements(shape->dims, shape->rank, &model.elements))
        reject(call, "its output would be %s, but sizes cannot be negative or multiply to more than 63 bits",
               SHAPE(shape));
    const struct tensor *first = optional(call, 0);
    if (i < call->out_count)
        model.dims = first && same_dims(first, shape->dims, shape->rank)
                         ? first->dims
                         : COPY(call->arena, int64_t, shape->dims, shape->rank);
    return emit_like(call, i, dtype, &model);
}

double emit_like(struct call *call, int i, enum dtype dtype, const struct tensor *model)
{
    if (i < call->out_count)
        call->out[i] = (struct tensor){.dims = model->dims,
                                       .elements = model->elements,
                                       .rank = model->rank,
                                       .dtype = (uint8_t)dtype,
                                       .stored = (uint8_t)dtype,
                                       .known = true};
    return (double)model->elements;
}

void emit_updated(struct call *call, int i, int operand_index, double share)
{
    const struct tensor *buffer = operand(call, operand_index);
    emit_like(call, i, buffer->dtype, buffer);
    if (i < call->out_count)
        call->out[i].updates = (uint8_t)(operand_index + 1);
    call->work->updated = share;
}

int64_t *value_room(struct call *call, int i)
{
    if (i >= call->out_count || !call->out[i].elements || call->out[i].elements > MAX_DERIVED_VALUES)
        return NULL;
    int64_t *room = NEW(call->arena, int64_t, call->out[i].elements);
    call->out[i].values = room;
    return room;
}

void row_major_strides(const struct tensor *tensor, int64_t *strides)
{
    int64_t stride = 1;
    for (int i = tensor->rank - 1; i >= 0; i--) {
        strides[i] = stride;
        stride *= tensor->dims[i];
    }
}

void pick_values(struct call *call, int i, const struct tensor *source, int64_t offset, const int64_t *strides)
{
    int64_t *values = source->values ? value_room(call, i) : NULL;
    const struct tensor *out = &call->out[i];
    for (int64_t element = 0; values && element < out->elements; element++) {
        int64_t from = offset, rest = element;
        for (int axis = out->rank - 1; rest; axis--) {
            from += rest % out->dims[axis] * strides[axis];
            rest /= out->dims[axis];
        }
        values[element] = source->values[from];
    }
}

int64_t broadcast_index(const struct tensor *source, const struct tensor *target, int64_t i)
{
    if (source->elements == 1 || source->elements == target->elements)
        return source->elements == 1 ? 0 : i;
    int64_t index = 0, stride = 1;
    for (int axis = -1; axis >= -source->rank; axis--) {
        index += i % dim(target, axis) % dim(source, axis) * stride;
        stride *= dim(source, axis);
        i /= dim(target, axis);
    }
    return index;
}
