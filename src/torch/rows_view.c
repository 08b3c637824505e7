/* ATen's views, and the calls that are views or copies as the strides decide. */
#include "torch/strides.h"

/* Makes result `index` a view of `self` with `rank` axes, and returns its strides, which are yet to be filled in. */
static struct aten_size *begin_view(struct aten_call *call, int index, int rank)
{
    struct aten_tensor *self = aten_tensor(call, "self"), *result = call->results[index];
    struct aten_size *strides = NEW(ATEN_SCRATCH(call), struct aten_size, rank);
    if (!self->strides)
        lay_out(ATEN_SCRATCH(call), self, row_major_order(self->rank));
    if (result->rank >= 0 && result->rank != rank)
        aten_refuse(call);
    result->strides = result->rank < 0 ? NULL : strides;
    share_memory(result, self);
    return strides;
}

/* A view with the strides of `self`, less the axis `dropped` unless that is -1. */
static struct aten_size *keep_strides(struct aten_call *call, int index, int dropped)
{
    const struct aten_tensor *self = aten_tensor(call, "self");
    struct aten_size *strides = begin_view(call, index, self->rank - (dropped >= 0));
    for (int axis = 0, kept = 0; axis < self->rank; axis++)
        if (axis != dropped)
            strides[kept++] = self->strides[axis];
    return strides;
}

static void permute(struct aten_call *call, struct axis_order order)
{
    const struct aten_tensor *self = aten_tensor(call, "self");
    struct aten_size *strides = begin_view(call, 0, self->rank), perm[MAX_RANK];
    for (int i = 0; i < self->rank; i++) {
        strides[i] = self->strides[order.axes[i]];
        perm[i] = aten_fixed(order.axes[i]);
    }
    aten_bind_ints(call, "perm", perm, self->rank);
    aten_follow(call, "transpose self perm=perm view");
}

static void lower_permute(struct aten_call *call)
{
    const struct aten_arg *dims = aten_arg(call, "dims") ? aten_list(call, "dims", ATEN_INTS) : NULL;
    int rank = aten_tensor(call, "self")->rank;
    struct axis_order order = {0};
    if (dims && dims->count != rank)
        aten_refuse(call);
    for (int i = 0; i < rank; i++)
        order.axes[i] = (uint8_t)(dims ? aten_wrap_axis(call, dims->ints[i].at[0], rank) : rank - 1 - i);
    permute(call, order);
}

static void lower_transpose(struct aten_call *call)
{
    int rank = aten_tensor(call, "self")->rank;
    struct axis_order order = row_major_order(rank);
    if (rank > 1) {
        int a = aten_axis(call, aten_arg(call, "axis0") ? "axis0" : "dim0", -2, rank);
        int b = aten_axis(call, aten_arg(call, "axis1") ? "axis1" : "dim1", -1, rank);
        order.axes[a] = (uint8_t)b;
        order.axes[b] = (uint8_t)a;
    }
    permute(call, order);
}

static void lower_movedim(struct aten_call *call)
{
    const struct aten_arg *from = aten_list(call, "source", ATEN_INTS), *to = aten_list(call, "destination", ATEN_INTS);
    int rank = aten_tensor(call, "self")->rank;
    bool moved[MAX_RANK + 1] = {0}, filled[MAX_RANK] = {0};
    struct axis_order order = {0};
    for (int i = 0; i < MIN(from->count, to->count); i++) {
        int place = aten_wrap_axis(call, to->ints[i].at[0], rank);
        order.axes[place] = (uint8_t)aten_wrap_axis(call, from->ints[i].at[0], rank);
        filled[place] = moved[order.axes[place]] = true;
    }
    for (int place = 0, next = 0; place < rank; place++) {
        while (next < rank && moved[next])
            next++;
        if (!filled[place])
            order.axes[place] = (uint8_t)aten_wrap_axis(call, next++, rank);
    }
    permute(call, order);
}

#define TO_THE_END "9223372036854775807"

static void lower_slice(struct aten_call *call)
{
    int axis = aten_axis(call, "dim", 0, aten_tensor(call, "self")->rank);
    struct aten_size *stride = keep_strides(call, 0, -1) + axis;
    for (int point = 0; point < ATEN_POINTS; point++)
        stride->at[point] = wrapped_product(stride->at[point], aten_int(call, "step", 1));
    aten_follow(call, "slice self starts=start|0 ends=end|" TO_THE_END " axes=%d steps=step view", axis);
}

/* Binds `end`, `length` past `start`. A range that counts from the back may end at 0, which would mean the front. */
static void bind_end(struct aten_call *call, const char *start, struct aten_size length)
{
    const struct aten_arg *from = aten_list(call, start, ATEN_INTS);
    if (from->count != 1)
        aten_refuse(call);
    struct aten_size end = aten_sum(ATEN_SCRATCH(call), from->ints[0], length);
    if (from->ints[0].at[0] < 0 && !end.at[0])
        end = aten_fixed(INT64_MAX);
    aten_bind_ints(call, "end", &end, 1);
}

static void lower_narrow(struct aten_call *call)
{
    const struct aten_arg *length = aten_list(call, "length", ATEN_INTS);
    bind_end(call, "start", length->count ? length->ints[0] : aten_fixed(0));
    lower_slice(call);
}

static void lower_select(struct aten_call *call)
{
    int axis = aten_axis(call, "dim", 0, aten_tensor(call, "self")->rank);
    keep_strides(call, 0, axis);
    bind_end(call, "index", aten_fixed(1));
    aten_follow(call, "row: slice self starts=index ends=end axes=%d view; squeeze row axes=%d", axis, axis);
}

static void lower_split(struct aten_call *call)
{
    int axis = aten_axis(call, "dim", 0, aten_tensor(call, "self")->rank);
    struct aten_size *sizes = NEW(ATEN_SCRATCH(call), struct aten_size, call->result_count);
    struct text outputs = {.arena = ATEN_SCRATCH(call)};
    for (int i = 0; i < call->result_count; i++) {
        keep_strides(call, i, -1);
        if (call->results[i]->rank < 0)
            aten_refuse(call);
        sizes[i] = call->results[i]->sizes[axis];
        text_printf(&outputs, " >%d", i);
    }
    aten_bind_ints(call, "parts", sizes, call->result_count);
    aten_follow(call, "split self axis=%d split=parts view%s", axis, outputs.at);
}

static void lower_fixed_split(struct aten_call *call)
{
    int axis = call->op[0] == 'h' ? aten_tensor(call, "self")->rank > 1 : call->op[0] == 'd' ? 2 : 0;
    aten_bind_ints(call, "dim", (struct aten_size[]){aten_fixed(axis)}, 1);
    lower_split(call);
}

static void lower_unbind(struct aten_call *call)
{
    int axis = aten_axis(call, "dim", 0, aten_tensor(call, "self")->rank);
    struct text outputs = {.arena = ATEN_SCRATCH(call)};
    for (int i = 0; i < call->result_count; i++)
        text_printf(&outputs, " >row%d", i);
    aten_follow(call, "split self axis=%d num_outputs=%d view%s", axis, call->result_count, outputs.at);
    for (int i = 0; i < call->result_count; i++) {
        keep_strides(call, i, axis);
        aten_follow(call, "part%d: squeeze row%d axes=%d >%d", i, i, axis, i);
    }
}

/* Result `index` is `self`, broadcast to the sizes bound to `wanted`. */
static void expand(struct aten_call *call, int index)
{
    const struct aten_tensor *self = aten_tensor(call, "self");
    const struct aten_arg *wanted = aten_arg(call, "wanted");
    int added = wanted->count - self->rank;
    if (added < 0)
        aten_refuse(call);
    struct aten_size *strides = begin_view(call, index, wanted->count);
    for (int axis = 0; axis < self->rank; axis++)
        if (self->sizes[axis].at[0] != 1)
            strides[added + axis] = self->strides[axis];
    aten_follow(call, "%s expand self shape=wanted! view >%d",
                index ? arena_printf(ATEN_SCRATCH(call), "part%d:", index) : "", index);
}

static void lower_expand(struct aten_call *call)
{
    const struct aten_arg *size = aten_list(call, "size", ATEN_INTS);
    struct aten_size *wanted = COPY(ATEN_SCRATCH(call), struct aten_size, size->ints, size->count);
    for (int i = 0; i < size->count; i++)
        if (wanted[i].at[0] < 0)
            wanted[i] = aten_fixed(1);
    aten_bind_ints(call, "wanted", wanted, size->count);
    expand(call, 0);
}

static void lower_broadcast(struct aten_call *call)
{
    struct aten_arg sources = *aten_list(call, "self", ATEN_TENSORS);
    const struct aten_tensor *result = aten_tensor(call, "result");
    aten_bind_ints(call, "wanted", result->sizes, result->rank);
    for (int i = 0; i < MIN(sources.count, call->result_count); i++) {
        aten_bind_tensors(call, "self", sources.tensors + i, 1);
        expand(call, i);
    }
}

static void lower_meshgrid(struct aten_call *call)
{
    struct aten_arg sources = *aten_list(call, "self", ATEN_TENSORS);
    for (int i = 0; i < MIN(sources.count, call->result_count); i++) {
        aten_bind_tensors(call, "self", sources.tensors + i, 1);
        aten_follow(call, "%s aten.restride self from=self shape=result! view >%d",
                    i ? arena_printf(ATEN_SCRATCH(call), "part%d:", i) : "", i);
    }
}

static void lower_squeeze(struct aten_call *call)
{
    const struct aten_tensor *self = aten_tensor(call, "self");
    const struct aten_arg *dims = aten_arg(call, "dim") ? aten_list(call, "dim", ATEN_INTS) : NULL;
    struct aten_size axes[MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < self->rank; axis++) {
        bool named = !dims;
        for (int i = 0; dims && i < dims->count; i++)
            named |= aten_wrap_axis(call, dims->ints[i].at[0], self->rank) == axis;
        if (named && self->sizes[axis].at[0] == 1 && !self->sizes[axis].expr)
            axes[count++] = aten_fixed(axis);
    }
    aten_bind_ints(call, "axes", axes, count);
    aten_follow(call, "%s", count ? "squeeze self axes=axes" : "identity self");
}

/* Binds `wanted` to the new shape. The recorded one is exact, and makes an edit that it cannot follow an error. But a
 * size that the call leaves open stays open where an edited batch is sure to land on the right axis. */
static void bind_new_shape(struct aten_call *call)
{
    const struct aten_tensor *self = aten_tensor(call, "self"), *result = call->results[0];
    const struct aten_arg *given = aten_arg(call, aten_arg(call, "shape") ? "shape" : "size");
    bool has_sizes = given && given->kind == ATEN_INTS && given->count;
    if (result->rank < 0 && !has_sizes)
        aten_refuse(call);
    if (result->rank < 0) {
        aten_bind_ints(call, "wanted", given->ints, given->count);
        return;
    }
    struct aten_size *wanted = COPY(ATEN_SCRATCH(call), struct aten_size, result->sizes, result->rank);
    bool flattens = after_prefix(call->op, "flatten") || equal(call->op, "ravel"), empty = false;
    int kept = flattens && self->rank         ? aten_axis(call, "start_dim", 0, self->rank)
               : equal(call->op, "unflatten") ? aten_axis(call, "dim", 0, self->rank)
                                              : 0;
    for (int i = 0; i < result->rank; i++)
        empty |= !wanted[i].at[0];
    for (int i = 0; i < result->rank && !empty; i++) {
        bool open = flattens ? i == kept : has_sizes && !i && given->ints[0].at[0] == -1;
        if (!wanted[i].expr && (i < kept || (open && (!i || i == result->rank - 1))))
            wanted[i] = aten_fixed(i < kept ? 0 : -1);
    }
    aten_bind_ints(call, "wanted", wanted, result->rank);
    aten_bind_ints(call, "has_zero", (struct aten_size[]){aten_fixed(1)}, empty);
}

static void lower_view(struct aten_call *call)
{
    if (aten_arg(call, "dtype")) {
        aten_follow(call, "aten.restride self from=self shape=result! dtype=result view");
        return;
    }
    bind_new_shape(call);
    aten_follow(call, "reshape self shape=wanted! allowzero=has_zero");
}

static void lower_reshape(struct aten_call *call)
{
    struct aten_tensor *self = aten_tensor(call, "self"), *result = call->results[0];
    unsigned free = result->rank < 0 ? ALL_POINTS : view_strides(ATEN_SCRATCH(call), self, result);
    if (free & 1) {
        share_memory(result, self);
        lower_view(call);
        return;
    }
    bind_new_shape(call);
    aten_follow(call, "aten.copy self shape=wanted! allowzero=has_zero");
    struct aten_tensor whole = *self;
    lay_out(ATEN_SCRATCH(call), &whole, row_major_order(whole.rank));
    call->block->nodes.at[call->own_node].access = (uint8_t)access_of(&self, 1, &whole);
    free_at(call, free);
}

/* contiguous, clone and to. The row's recipe is for a call that has nothing to change. */
static void lower_format(struct aten_call *call)
{
    struct aten_tensor *self = aten_tensor(call, "self"), *result = call->results[0];
    int64_t format =
        aten_int(call, "memory_format", equal(call->op, "contiguous") ? CONTIGUOUS_FORMAT : PRESERVE_FORMAT);
    struct axis_order order = format == PRESERVE_FORMAT     ? order_of(self)
                              : format == CONTIGUOUS_FORMAT ? row_major_order(self->rank)
                                                            : channels_last_order(self->rank);
    bool always = !call->row->recipe || aten_int(call, "copy", 0);
    unsigned free = always ? 0 : format == PRESERVE_FORMAT ? ALL_POINTS : points_in_order(self, order);
    if (result->rank >= 0 && result->rank != self->rank)
        aten_refuse(call);
    lay_out(ATEN_SCRATCH(call), result, order);
    if (result->dtype && result->dtype != self->dtype) {
        aten_follow(call, "cast self to=result");
    } else if (free & 1) {
        keep_strides(call, 0, -1);
        aten_follow(call, "%s", call->row->recipe);
    } else {
        aten_follow(call, "aten.copy self");
        free_at(call, free);
    }
}

static void lower_restride(struct aten_call *call)
{
    share_memory(call->results[0], aten_tensor(call, "self"));
    aten_follow(call, "aten.restride self from=self shape=result! dtype=result view");
}

/* clang-format off */
const struct aten_row aten_view_rows[] = {
    {"permute permute_copy numpy_T", "self dims", .lower = lower_permute},
    {"transpose transpose_copy t t_copy swapaxes swapdims mT mH matrix_H adjoint", "self dim0 dim1", .lower = lower_transpose},
    {"movedim moveaxis", "self source destination", .lower = lower_movedim},
    {"slice slice_copy", "self dim start end step", .lower = lower_slice},
    {"narrow", "self dim start length", .lower = lower_narrow},
    {"select select_copy", "self dim index", .lower = lower_select},
    {"split split_with_sizes chunk tensor_split unsafe_split unsafe_chunk unsafe_split_with_sizes split_copy "
     "split_with_sizes_copy", "self parts dim", .lower = lower_split},
    {"hsplit vsplit dsplit", "self", .lower = lower_fixed_split},
    {"unbind unbind_copy", "self dim", .lower = lower_unbind},
    {"expand expand_copy broadcast_to", "self size", .lower = lower_expand},
    {"expand_as broadcast_tensors", "self", .lower = lower_broadcast},
    {"meshgrid", "self", .lower = lower_meshgrid},
    {"squeeze squeeze_copy", "self dim", NULL, LAYOUT_RESHAPED, lower_squeeze},
    {"unsqueeze unsqueeze_copy", "self dim", "unsqueeze self axes=dim!", .layout = LAYOUT_RESHAPED},
    {"view _unsafe_view view_copy view_as _reshape_alias atleast_1d atleast_2d atleast_3d", "self size", NULL,
     LAYOUT_RESHAPED, lower_view},
    {"unflatten", "self dim sizes", NULL, LAYOUT_RESHAPED, lower_view},
    {"reshape reshape_as", "self shape", .lower = lower_reshape},
    {"flatten ravel", "self start_dim end_dim", .lower = lower_reshape},
    {"alias alias_copy lift_fresh positive resolve_conj resolve_neg conj _conj _c10d_functional.wait_tensor", "self",
     "identity self", .layout = LAYOUT_RESHAPED},
    {"detach detach_copy", "self", "aten.detach self", .layout = LAYOUT_RESHAPED},
    {"contiguous", "self memory_format", "identity self", .lower = lower_format},
    {"to type_as prims.convert_element_type", "self", "identity self", .lower = lower_format},
    {"clone _to_copy lift_fresh_copy", "self", .lower = lower_format},
    {"as_strided as_strided_copy diagonal diagonal_copy linalg_diagonal unfold unfold_copy view_as_real view_as_complex real imag "
     "resize resize_as", "self", .lower = lower_restride},
    {0},
};
/* clang-format on */
