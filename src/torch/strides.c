#include "torch/strides.h"

/* Without strides, it is all zeros: no axis says anything of the order. */
static struct layout layout_at(const struct aten_tensor *tensor, int point)
{
    struct layout layout = {.rank = MAX(tensor->rank, 0)};
    for (int axis = 0; axis < tensor->rank; axis++) {
        layout.sizes[axis] = tensor->sizes[axis].at[point];
        layout.strides[axis] = tensor->strides ? tensor->strides[axis].at[point] : 0;
    }
    return layout;
}

static void take_strides(struct aten_tensor *tensor, int point, const struct layout *layout)
{
    for (int axis = 0; axis < tensor->rank; axis++)
        tensor->strides[axis].at[point] = layout->strides[axis];
}

struct axis_order order_of(const struct aten_tensor *tensor)
{
    struct layout layout = layout_at(tensor, 0);
    return layout_order(&layout);
}

bool suggests_channels_last(const struct aten_tensor *tensor)
{
    struct layout layout = layout_at(tensor, 0);
    return layout_is_channels_last(&layout);
}

static int stepped_axes(const struct aten_tensor *tensor)
{
    struct layout layout = layout_at(tensor, 0);
    return layout_stepped_axes(&layout);
}

void lay_out(struct arena *arena, struct aten_tensor *tensor, struct axis_order order)
{
    tensor->strides = tensor->rank < 0 ? NULL : NEW(arena, struct aten_size, tensor->rank);
    for (int point = 0; point < ATEN_POINTS; point++) {
        struct layout layout = layout_at(tensor, point);
        layout_pack(&layout, order);
        take_strides(tensor, point, &layout);
    }
}

unsigned points_in_order(const struct aten_tensor *tensor, struct axis_order order)
{
    unsigned points = ALL_POINTS;
    for (int point = 0; tensor->strides && point < ATEN_POINTS; point++) {
        struct layout layout = layout_at(tensor, point);
        points &= ~((unsigned)!layout_is_packed(&layout, order) << point);
    }
    return points;
}

unsigned points_merging(const struct aten_tensor *tensor, int first, int end)
{
    unsigned points = ALL_POINTS;
    for (int point = 0; tensor->strides && point < ATEN_POINTS; point++) {
        struct layout layout = layout_at(tensor, point);
        points &= ~((unsigned)!layout_merges(&layout, first, end) << point);
    }
    return points;
}

unsigned view_strides(struct arena *arena, const struct aten_tensor *source, struct aten_tensor *result)
{
    unsigned points = ALL_POINTS;
    lay_out(arena, result, row_major_order(result->rank));
    for (int point = 0; source->strides && result->strides && point < ATEN_POINTS; point++) {
        struct layout from = layout_at(source, point), view = layout_at(result, point);
        points &= ~((unsigned)!layout_view(&from, &view) << point);
        take_strides(result, point, &view);
    }
    return points;
}

void state_order(struct aten_call *call, int node, const struct aten_tensor *tensor)
{
    struct axis_order order = order_of(tensor);
    int64_t axes[MAX_RANK];
    bool is_row_major = true;
    for (int i = 0; i < tensor->rank; i++)
        is_row_major &= (axes[i] = order.axes[i]) == i;
    if (!is_row_major)
        add_ints_attr(call->aten->loader->graph, &call->block->nodes.at[node], "memory_order", axes, tensor->rank);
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
    state_order(call, call->block->nodes.count - 1, copy);
    free_at(call, fit);
}

static void require_order(struct aten_call *call, const char *name, struct axis_order order)
{
    copy_unless(call, name, points_in_order(aten_tensor(call, name), order), order);
}

void require_order_inside(struct aten_call *call, const char *name, struct axis_order order)
{
    int node = call->block->nodes.count;
    require_order(call, name, order);
    if (call->block->nodes.count > node)
        add_int_attr(call->aten->loader->graph, &call->block->nodes.at[node], "transient", ATTR_INT, 1);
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
    state_order(call, call->block->nodes.count - 1, cast);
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

bool lies_by_columns(const struct aten_tensor *tensor)
{
    int last = tensor->rank - 1;
    return tensor->strides && last > 0 && tensor->strides[last - 1].at[0] == 1 && tensor->strides[last].at[0] > 1;
}

enum access access_of(struct aten_tensor *const *operands, int count, const struct aten_tensor *result)
{
    const struct aten_tensor *model = result && result->strides ? result : NULL;
    bool is_given = model;
    for (int i = 0; !is_given && i < count; i++)
        if (operands[i]->strides && (!model || stepped_axes(operands[i]) > stepped_axes(model)))
            model = operands[i];
    enum access access = ACCESS_DENSE;
    for (int i = 0; model && i < count; i++) {
        struct layout operand = layout_at(operands[i], 0), leader = layout_at(model, 0);
        access = operands[i]->strides ? MAX(access, layout_access(&operand, &leader)) : access;
    }
    return access;
}
