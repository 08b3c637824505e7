#include "ops/layouts.h"

int64_t wrapped_product(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

struct axis_order row_major_order(int rank)
{
    struct axis_order order = {0};
    for (int i = 0; i < rank; i++)
        order.axes[i] = (uint8_t)i;
    return order;
}

struct axis_order channels_last_order(int rank)
{
    struct axis_order order = {0};
    for (int i = 1; i < rank; i++)
        order.axes[i] = (uint8_t)(i == rank - 1 ? 1 : i + 1);
    return order;
}

static bool is_stepped(const struct layout *layout, int axis)
{
    return layout->sizes[axis] > 1 && layout->strides[axis];
}

int layout_stepped_axes(const struct layout *layout)
{
    int count = 0;
    for (int axis = 0; axis < layout->rank; axis++)
        count += is_stepped(layout, axis);
    return count;
}

struct axis_order layout_order(const struct layout *layout)
{
    if (layout_is_channels_last(layout))
        return channels_last_order(layout->rank);
    struct axis_order order = row_major_order(layout->rank);
    for (int i = 0; i < layout->rank; i++) {
        for (int j = i + 1; j < layout->rank && is_stepped(layout, order.axes[i]); j++) {
            uint8_t outer = order.axes[i], inner = order.axes[j];
            if (is_stepped(layout, inner) && layout->strides[inner] > layout->strides[outer]) {
                order.axes[i] = inner;
                order.axes[j] = outer;
            }
        }
    }
    return order;
}

/* The strides must rise from the channels outwards. One channel of one pixel could be either, and is row-major. */
bool layout_is_channels_last(const struct layout *layout)
{
    if ((layout->rank != 4 && layout->rank != 5) || !layout->strides[1])
        return false;
    struct axis_order order = channels_last_order(layout->rank);
    int64_t reach = 0;
    for (int i = layout->rank - 1; i >= 0; i--) {
        int axis = order.axes[i];
        if (layout->strides[axis] < reach || (!axis && reach == layout->strides[1]))
            return false;
        reach = wrapped_product(layout->strides[axis], MAX(layout->sizes[axis], 1));
    }
    return true;
}

void layout_pack(struct layout *layout, struct axis_order order)
{
    int64_t stride = 1;
    for (int i = layout->rank - 1; i >= 0; i--) {
        layout->strides[order.axes[i]] = stride;
        stride = wrapped_product(stride, MAX(layout->sizes[order.axes[i]], 1));
    }
}

/* Whether each of the axes steps over all those after it; the innermost steps by `step`, or by any if that is 0. */
static bool nests(const struct layout *layout, const uint8_t *axes, int count, int64_t step)
{
    bool bound = step;
    for (int i = count - 1; i >= 0; i--) {
        int64_t size = layout->sizes[axes[i]], stride = layout->strides[axes[i]];
        if (size <= 1)
            continue;
        if (bound && stride != step)
            return false;
        step = wrapped_product(stride, size);
        bound = true;
    }
    return true;
}

bool layout_is_packed(const struct layout *layout, struct axis_order order)
{
    return nests(layout, order.axes, layout->rank, 1);
}

bool layout_merges(const struct layout *layout, int first, int end)
{
    struct axis_order order = row_major_order(layout->rank);
    return nests(layout, order.axes + first, end - first, 0);
}

/* From the innermost axis outwards, the result's axes use up runs of the source's that can be stepped through as one.
 * There is no view if an axis of the result would straddle two runs. */
bool layout_view(const struct layout *source, struct layout *result)
{
    int next = source->rank - 1;
    int64_t left = 1, stride = 1;
    for (int axis = result->rank - 1; axis >= 0; axis--) {
        int64_t size = result->sizes[axis];
        for (; size > 1 && left % size && next >= 0; next--) {
            int64_t more = source->sizes[next], step = source->strides[next];
            if (more > 1 && left > 1 && step != wrapped_product(stride, left)) {
                layout_pack(result, row_major_order(result->rank));
                return false;
            }
            stride = more > 1 && left == 1 ? step : stride;
            left = wrapped_product(left, MAX(more, 1));
        }
        result->strides[axis] = stride;
        stride = wrapped_product(stride, MAX(size, 1));
        left /= MAX(size, 1);
    }
    return true;
}

/* Counted from the last axis, so that operands of lower rank line up; -1 if the tensor is one element. */
static int innermost_axis(const struct layout *layout)
{
    int innermost = -1;
    for (int axis = 0; axis < layout->rank; axis++)
        if (is_stepped(layout, axis) && (innermost < 0 || layout->strides[axis] <= layout->strides[innermost]))
            innermost = axis;
    return innermost < 0 ? -1 : layout->rank - 1 - innermost;
}

enum access layout_access(const struct layout *operand, const struct layout *model)
{
    if (!operand->rank)
        return ACCESS_DENSE;
    if (layout_stepped_axes(operand) != layout_stepped_axes(model))
        return ACCESS_STRIDED;
    if (innermost_axis(operand) != innermost_axis(model))
        return ACCESS_TRANSPOSED;
    for (int i = operand->rank - 1, j = model->rank - 1; i >= 0 && j >= 0; i--, j--)
        if (is_stepped(operand, i) && operand->strides[i] != model->strides[j])
            return ACCESS_STRIDED;
    return layout_is_packed(operand, layout_order(operand)) ? ACCESS_DENSE : ACCESS_STRIDED;
}
