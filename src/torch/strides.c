#include "torch/strides.h"

int64_t wrapped_product(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

struct axis_order row_major_order(int rank)
{
    struct axis_order order = {0};
    for (int i = 0; i < rank; i++)
        order.axes[i] = i;
    return order;
}

struct axis_order channels_last_order(int rank)
{
    struct axis_order order = {0};
    for (int i = 1; i < rank; i++)
        order.axes[i] = i == rank - 1 ? 1 : i + 1;
    return order;
}

/* An axis of one element, or one that is broadcast, says nothing of the order. */
static bool is_stepped(const struct aten_tensor *tensor, int axis)
{
    return tensor->sizes[axis].at[0] > 1 && tensor->strides[axis].at[0];
}

struct axis_order order_of(const struct aten_tensor *tensor)
{
    if (suggests_channels_last(tensor))
        return channels_last_order(tensor->rank);
    struct axis_order order = row_major_order(tensor->rank);
    for (int i = 0; tensor->strides && i < tensor->rank; i++) {
        for (int j = i + 1; j < tensor->rank && is_stepped(tensor, order.axes[i]); j++) {
            int outer = order.axes[i], inner = order.axes[j];
            if (is_stepped(tensor, inner) && tensor->strides[inner].at[0] > tensor->strides[outer].at[0]) {
                order.axes[i] = inner;
                order.axes[j] = outer;
            }
        }
    }
    return order;
}

/* The strides must rise from the channels outwards. One channel and one pixel could be either, and count as row-major.
 */
bool suggests_channels_last(const struct aten_tensor *tensor)
{
    if (!tensor->strides || (tensor->rank != 4 && tensor->rank != 5) || !tensor->strides[1].at[0])
        return false;
    struct axis_order order = channels_last_order(tensor->rank);
    int64_t reach = 0;
    for (int i = tensor->rank - 1; i >= 0; i--) {
        int axis = order.axes[i];
        if (tensor->strides[axis].at[0] < reach || (!axis && reach == tensor->strides[1].at[0]))
            return false;
        reach = wrapped_product(tensor->strides[axis].at[0], MAX(tensor->sizes[axis].at[0], 1));
    }
    return true;
}

static void lay_out_at(struct aten_tensor *tensor, struct axis_order order, int point)
{
    int64_t stride = 1;
    for (int i = tensor->rank - 1; i >= 0; i--) {
        tensor->strides[order.axes[i]].at[point] = stride;
        stride = wrapped_product(stride, MAX(tensor->sizes[order.axes[i]].at[point], 1));
    }
}

void lay_out(struct arena *arena, struct aten_tensor *tensor, struct axis_order order)
{
    tensor->strides = tensor->rank < 0 ? NULL : NEW(arena, struct aten_size, tensor->rank);
    for (int point = 0; point < ATEN_POINTS; point++)
        lay_out_at(tensor, order, point);
}

/* The points at which each of the axes steps over all those after it; the innermost steps by `step`, or by any if 0. */
static unsigned points_nesting(const struct aten_tensor *tensor, const int *axes, int count, int64_t step)
{
    unsigned points = ALL_POINTS;
    for (int point = 0; tensor->strides && point < ATEN_POINTS; point++) {
        int64_t wanted = step;
        bool bound = step;
        for (int i = count - 1; i >= 0; i--) {
            int64_t size = tensor->sizes[axes[i]].at[point], stride = tensor->strides[axes[i]].at[point];
            if (size <= 1)
                continue;
            if (bound && stride != wanted)
                points &= ~(1U << point);
            wanted = wrapped_product(stride, size);
            bound = true;
        }
    }
    return points;
}

unsigned points_in_order(const struct aten_tensor *tensor, struct axis_order order)
{
    return points_nesting(tensor, order.axes, tensor->rank, 1);
}

unsigned points_merging(const struct aten_tensor *tensor, int first, int end)
{
    struct axis_order order = row_major_order(tensor->rank);
    return points_nesting(tensor, order.axes + first, end - first, 0);
}

/* From the innermost axis outwards, the result's axes use up runs of the source's that can be stepped through as one.
 * There is no view if an axis of the result would straddle two runs. */
static bool view_at(const struct aten_tensor *source, struct aten_tensor *result, int point)
{
    int next = source->rank - 1;
    int64_t left = 1, stride = 1;
    for (int axis = result->rank - 1; axis >= 0; axis--) {
        int64_t size = result->sizes[axis].at[point];
        for (; size > 1 && left % size && next >= 0; next--) {
            int64_t more = source->sizes[next].at[point], step = source->strides[next].at[point];
            if (more > 1 && left > 1 && step != wrapped_product(stride, left))
                return false;
            stride = more > 1 && left == 1 ? step : stride;
            left = wrapped_product(left, MAX(more, 1));
        }
        result->strides[axis].at[point] = stride;
        stride = wrapped_product(stride, MAX(size, 1));
        left /= MAX(size, 1);
    }
    return true;
}

unsigned view_strides(struct arena *arena, const struct aten_tensor *source, struct aten_tensor *result)
{
    unsigned points = ALL_POINTS;
    lay_out(arena, result, row_major_order(result->rank));
    for (int point = 0; source->strides && result->strides && point < ATEN_POINTS; point++) {
        if (view_at(source, result, point))
            continue;
        lay_out_at(result, row_major_order(result->rank), point);
        points &= ~(1U << point);
    }
    return points;
}

void share_memory(struct aten_tensor *view, struct aten_tensor *source)
{
    view->base = source->base ? source->base : source;
}

void free_at(struct aten_call *call, unsigned points)
{
    struct loader *loader = call->aten->loader;
    struct text condition = {.arena = loader->scratch};
    for (int point = 1; point < ATEN_POINTS; point++)
        if (points & 1U << point && call->aten->dims[point])
            text_add_item(&condition, " + ", arena_printf(loader->scratch, "(%s == 1)", call->aten->dims[point]));
    if (condition.count)
        call->block->nodes.at[call->block->nodes.count - 1].view_when =
            graph_expr(loader->graph, loader->fault, call->block, call->place, condition.at);
}

/* Gives the output of the step `label` the sizes of `source`, and puts it in the argument's place. */
static struct aten_tensor *stand_in(struct aten_call *call, const char *name, const char *label)
{
    struct aten_tensor *made = aten_optional(call, label);
    const struct aten_tensor *source = aten_tensor(call, name);
    *made = (struct aten_tensor){made->name, source->dtype, source->rank, source->sizes, .made = true};
    aten_bind_tensors(call, name, &made, 1);
    return made;
}

void copy_unless(struct aten_call *call, const char *name, unsigned fit, struct axis_order order)
{
    if (!call->aten->adds_hidden_work || fit & 1)
        return;
    struct aten_tensor *source = aten_tensor(call, name);
    const char *label = arena_printf(ATEN_SCRATCH(call), "%s_copy", name);
    aten_follow(call, "%s: aten.copy %s", label, name);
    struct aten_tensor *copy = stand_in(call, name, label);
    lay_out(ATEN_SCRATCH(call), copy, order);
    call->block->nodes.at[call->block->nodes.count - 1].access = (uint8_t)access_of(&source, 1, copy);
    free_at(call, fit);
}

void require_order(struct aten_call *call, const char *name, struct axis_order order)
{
    copy_unless(call, name, points_in_order(aten_tensor(call, name), order), order);
}

void require_result_dtype(struct aten_call *call, const char *name)
{
    const struct aten_tensor *source = aten_optional(call, name);
    enum dtype dtype = call->results[0]->dtype;
    if (!call->aten->adds_hidden_work || !source || source->dtype == dtype)
        return;
    if (!dtype_is_float(dtype) || !dtype_is_float(source->dtype))
        return;
    const char *label = arena_printf(ATEN_SCRATCH(call), "%s_cast", name);
    aten_follow(call, "%s: cast %s to=result", label, name);
    struct aten_tensor *cast = stand_in(call, name, label);
    cast->dtype = dtype;
    lay_out(ATEN_SCRATCH(call), cast, order_of(source));
}

/* How many of the tensor's axes say something of the order. */
static int stepped_axes(const struct aten_tensor *tensor)
{
    int count = 0;
    for (int axis = 0; tensor->strides && axis < tensor->rank; axis++)
        count += is_stepped(tensor, axis);
    return count;
}

static const struct aten_tensor *leading_operand(const struct aten_call *call, int rank)
{
    const struct aten_tensor *leader = NULL;
    for (const struct aten_arg *arg = call->args; arg < call->args + call->arg_count; arg++) {
        const struct aten_tensor *tensor = arg->kind == ATEN_TENSORS && arg->count ? arg->tensors[0] : NULL;
        if (tensor && tensor->rank == rank && (!leader || stepped_axes(tensor) > stepped_axes(leader)))
            leader = tensor;
    }
    return leader;
}

void lay_out_result(struct aten_call *call)
{
    struct arena *scratch = ATEN_SCRATCH(call);
    struct aten_tensor *result = call->results[0];
    const char *first = arena_string(scratch, call->row->signature, strcspn(call->row->signature, " "));
    if (result->rank < 0)
        return;
    if (call->row->layout == LAYOUT_RESHAPED) {
        struct aten_tensor *source = aten_tensor(call, first);
        view_strides(scratch, source, result);
        share_memory(result, source);
    } else if (call->row->layout == LAYOUT_ROW_MAJOR) {
        require_order(call, first, row_major_order(aten_tensor(call, first)->rank));
        lay_out(scratch, result, row_major_order(result->rank));
    } else if (call->row->layout == LAYOUT_KEPT) {
        const struct aten_tensor *leader = leading_operand(call, result->rank);
        lay_out(scratch, result, leader ? order_of(leader) : row_major_order(result->rank));
    }
}

/* Counted from the last axis, so that operands of lower rank line up; -1 if the tensor is one element. */
static int innermost_axis(const struct aten_tensor *tensor)
{
    int innermost = -1;
    for (int axis = 0; axis < tensor->rank; axis++)
        if (is_stepped(tensor, axis) &&
            (innermost < 0 || tensor->strides[axis].at[0] <= tensor->strides[innermost].at[0]))
            innermost = axis;
    return innermost < 0 ? -1 : tensor->rank - 1 - innermost;
}

static bool lie_alike(const struct aten_tensor *a, const struct aten_tensor *b)
{
    if (stepped_axes(a) != stepped_axes(b))
        return false;
    for (int i = a->rank - 1, j = b->rank - 1; i >= 0 && j >= 0; i--, j--)
        if (is_stepped(a, i) && a->strides[i].at[0] != b->strides[j].at[0])
            return false;
    return true;
}

enum access access_of(struct aten_tensor *const *operands, int count, const struct aten_tensor *result)
{
    const struct aten_tensor *model = result && result->strides ? result : NULL;
    for (int i = 0; model != result && i < count; i++)
        if (operands[i]->strides && (!model || stepped_axes(operands[i]) > stepped_axes(model)))
            model = operands[i];
    enum access access = ACCESS_DENSE;
    for (int i = 0; model && i < count; i++) {
        const struct aten_tensor *operand = operands[i];
        if (!operand->strides || !operand->rank)
            continue;
        if (stepped_axes(operand) == stepped_axes(model) && innermost_axis(operand) != innermost_axis(model))
            return ACCESS_TRANSPOSED;
        if (!(points_in_order(operand, order_of(operand)) & 1) || !lie_alike(operand, model))
            access = ACCESS_STRIDED;
    }
    return access;
}
