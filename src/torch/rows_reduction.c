/* ATen's reductions, norms, pools and losses over classes. */
#include "torch/strides.h"

/* The row's recipe is the operator, with any attributes of its own. In a trace, the overload that reduces all axes has
 * at most a dtype after its operand. */
static void reduce_with(struct aten_call *call, const char *op)
{
    bool whole = !call->args[0].name && call->arg_count <= 2;
    if (whole || !aten_tensor(call, "self")->rank)
        aten_follow(call, "%s self keepdims=0", op);
    else
        aten_follow(call, "%s self axes=dim keepdims=keepdim|0", op);
}

static void lower_reduce(struct aten_call *call)
{
    aten_tensor(call, "self");
    reduce_with(call, call->row->recipe);
}

static void lower_var_mean(struct aten_call *call)
{
    aten_tensor(call, "self");
    reduce_with(call, call->op[0] == 's' ? "aten.std >0 >1" : "aten.var >0 >1");
}

static void lower_vector_norm(struct aten_call *call)
{
    aten_tensor(call, "self");
    const char *order = aten_arg(call, "p") ? "p" : "ord";
    double p = *aten_text(call, order, "") ? 2 : aten_real(call, order, 2);
    reduce_with(call, p == 2 ? "reduce_l2" : p == 1 ? "reduce_l1" : p > 1e300 ? "reduce_max" : "aten.p_norm");
}

/* With a dim, max and min give the indices too; with a tensor, they are elementwise. */
static void lower_extreme(struct aten_call *call)
{
    if (aten_optional(call, "other") || aten_optional(call, "dim"))
        aten_follow(call, "%s self %s", call->op, aten_optional(call, "other") ? "other" : "dim");
    else if (!aten_arg(call, "dim") || !aten_tensor(call, "self")->rank)
        aten_follow(call, "reduce_%s self keepdims=0", call->op);
    else
        aten_follow(call, "aten.%s_at self axes=dim keepdims=keepdim|0 >0 >1", call->op);
}

/* Without a dim, median gives no index. */
static void lower_ranked(struct aten_call *call)
{
    bool whole = call->result_count == 1 && !aten_arg(call, "dim") && !equal(call->op, "kthvalue");
    aten_follow(call, "aten.kth_at self %s >0 >1",
                whole || !aten_tensor(call, "self")->rank ? "keepdims=0" : "axes=dim|-1 keepdims=keepdim|0");
}

static void lower_trace(struct aten_call *call)
{
    const struct aten_tensor *self = aten_tensor(call, "self");
    if (self->rank != 2)
        aten_refuse(call);
    aten_bind_ints(call, "length", self->sizes + (self->sizes[1].at[0] < self->sizes[0].at[0]), 1);
    aten_follow(call, "diagonal: aten.restride self from=self shape=length view; reduce_sum diagonal keepdims=0");
}

static void lower_arg_extreme(struct aten_call *call)
{
    if (aten_arg(call, "dim"))
        aten_follow(call, "%s self axis=dim keepdims=keepdim|0", call->op);
    else
        aten_follow(call, "flat: reshape self shape=-1; %s flat keepdims=keepdim|0", call->op);
}

/* The operator always has both outputs; the row's recipe says which the call wants. */
static void lower_sort(struct aten_call *call)
{
    const struct aten_tensor *self = aten_tensor(call, "self");
    int axis = aten_axis(call, "dim", -1, self->rank);
    if (!aten_arg(call, "k"))
        aten_bind_ints(call, "k", self->sizes + axis, 1);
    aten_follow(call, "top_k self k=k axis=%d %s", axis, call->result_count > 1 ? ">0 >1" : call->row->recipe);
}

static void lower_multinomial(struct aten_call *call)
{
    aten_follow_batched(call, "self", 0, "multinomial self sample_size=num_samples dtype=i64", false);
}

static void lower_layer_norm(struct aten_call *call)
{
    require_order_inside(call, "input", row_major_order(aten_tensor(call, "input")->rank));
    lay_out(ATEN_SCRATCH(call), call->results[0], row_major_order(call->results[0]->rank));
    aten_follow(call, "%s axis=%d", call->row->recipe, -aten_list(call, "normalized_shape", ATEN_INTS)->count);
}

/* One kernel, which does an RMS norm's work and keeps what that does. */
static void lower_weight_norm(struct aten_call *call)
{
    aten_follow(call, "rms_norm self g axis=%d", aten_tensor(call, "self")->rank > 1);
}

static void lower_instance_norm(struct aten_call *call)
{
    aten_follow(call, "%s",
                aten_int(call, "use_input_stats", 1) ? "instance_norm input weight bias"
                                                     : "batch_norm input weight bias running_mean running_var");
}

/* The number of spatial axes, which ends the name's stem: max_pool2d_with_indices. */
static int spatial_axes(const struct aten_call *call)
{
    const char *digit = strpbrk(call->op, "123");
    return digit ? *digit - '0' : 0;
}

void aten_follow_batched(struct aten_call *call, const char *operand, int axes, const char *step, bool has_indices)
{
    if (aten_tensor(call, operand)->rank == axes + 2) {
        aten_follow(call, "%s >0 %s", step, has_indices ? ">1" : "");
        return;
    }
    aten_follow(call, "batched: unsqueeze %s axes=0", operand);
    aten_bind_tensors(call, operand, aten_arg(call, "batched")->tensors, 1);
    aten_follow(call, "%s >whole; unbatched: squeeze whole axes=0 >0", step);
}

void aten_bind_pads(struct aten_call *call)
{
    const struct aten_arg *padding = aten_arg(call, "padding");
    struct aten_size pads[2 * MAX_RANK];
    int count = padding && padding->kind == ATEN_INTS ? MIN(padding->count, MAX_RANK) : 0;
    bool any = false;
    for (int i = 0; i < count; i++) {
        pads[i] = pads[count + i] = padding->ints[i];
        any |= pads[i].at[0] || pads[i].expr;
    }
    aten_bind_ints(call, "pads", pads, !any ? 0 : count == 1 ? 1 : 2 * count);
}

static void lower_pool(struct aten_call *call)
{
    aten_bind_pads(call);
    const char *step = arena_printf(
        ATEN_SCRATCH(call), "%s kernel_shape=kernel_size! strides=stride|kernel_size pads=pads ceil_mode=ceil_mode",
        call->row->recipe);
    aten_follow_batched(call, "self", spatial_axes(call), step, strstr(call->op, "max"));
}

/* PyTorch takes a plain mean when the output is one pixel. */
static void lower_adaptive_pool(struct aten_call *call)
{
    const struct aten_arg *sizes = aten_list(call, "output_size", ATEN_INTS);
    bool is_max = strstr(call->op, "max"), global = !is_max;
    for (int i = 0; i < sizes->count; i++)
        global &= sizes->ints[i].at[0] == 1 && !sizes->ints[i].expr;
    aten_follow_batched(call, "self", spatial_axes(call), global ? "global_average_pool self" : call->row->recipe,
                        is_max);
}

static void lower_class_loss(struct aten_call *call)
{
    static const char *const reductions[] = {"none", "mean", "sum"};
    const char *reduction = reductions[aten_wrap_axis(call, aten_int(call, "reduction", 1), LENGTH(reductions))];
    const struct aten_tensor *scores = aten_tensor(call, "self");
    if (aten_tensor(call, "target")->rank == scores->rank)
        aten_follow(
            call,
            "log_softmax self axis=%d >logs; weighted: mul logs target; total: reduce_sum weighted %s keepdims=0 >0",
            scores->rank > 1, equal(reduction, "none") && scores->rank > 1 ? "axes=1" : "");
    else if (scores->rank == 1)
        aten_follow(call, "row: unsqueeze self axes=0; label: unsqueeze target axes=0; %s row label weight",
                    call->row->recipe);
    else
        aten_follow(call, "%s self target weight reduction=%s", call->row->recipe, reduction);
}

static void lower_fft(struct aten_call *call)
{
    const struct aten_tensor *self = aten_tensor(call, "self");
    struct aten_size axes[MAX_RANK];
    int count = has_suffix(call->op, "n") ? self->rank : has_suffix(call->op, "2") ? 2 : 1;
    if (aten_arg(call, "s"))
        count = MIN(aten_arg(call, "s")->count, MAX_RANK);
    for (int i = 0; i < count; i++)
        axes[i] = aten_fixed(i - count);
    aten_bind_ints(call, "last", axes, count);
    aten_follow(call, "aten.fft self axes=dim|last from=self shape=result! dtype=result");
}

/* Each frame is windowed and transformed, and the frames come last. */
static void lower_stft(struct aten_call *call)
{
    const struct aten_tensor *result = aten_tensor(call, "result");
    int rank = aten_tensor(call, "self")->rank;
    if (rank < 1 || rank > 2 || result->rank <= rank)
        aten_refuse(call);
    struct aten_size frames[] = {result->sizes[0], result->sizes[rank], aten_fixed(aten_int(call, "n_fft", 1))};
    aten_bind_ints(call, "framed", frames + 2 - rank, rank + 1);
    aten_follow(call,
                "frames: aten.restride self from=self shape=framed view; windowed: mul frames %s;"
                "aten.fft windowed axes=-1 shape=result! dtype=result",
                aten_arg(call, "window") ? "window" : "1.0");
}

#define REDUCE(names, op) \
    { \
        names, "self dim keepdim", op, .lower = lower_reduce \
    }
#define BATCH_NORM "batch_norm input weight bias running_mean running_var training_mode=training|0"
#define BATCH_NORM_ARGS "input weight bias running_mean running_var"

/* clang-format off */
const struct aten_row aten_reduction_rows[] = {
    REDUCE("sum nansum count_nonzero", "reduce_sum"),
    REDUCE("mean nanmean", "reduce_mean"),
    REDUCE("prod", "reduce_prod"),
    REDUCE("amax any", "reduce_max"),
    REDUCE("amin all", "reduce_min"),
    REDUCE("logsumexp special_logsumexp", "reduce_log_sum_exp"),
    REDUCE("frobenius_norm", "reduce_l2"),
    {"var std var_mean std_mean", "self dim correction keepdim", .lower = lower_var_mean},
    {"linalg_vector_norm linalg_norm norm", "self ord dim keepdim", .lower = lower_vector_norm},
    {"max min", "self dim keepdim", .lower = lower_extreme},
    {"aminmax", "self dim keepdim",
     .recipe = "reduce_min self axes=dim keepdims=keepdim|0; most: reduce_max self axes=dim keepdims=keepdim|0 >1"},
    {"argmax argmin", "self dim keepdim", .lower = lower_arg_extreme},
    {"median nanmedian", "self dim keepdim", .lower = lower_ranked},
    {"kthvalue", "self k dim keepdim", .lower = lower_ranked},
    {"trace", "self", .lower = lower_trace},
    {"sum_to_size", "self size", .recipe = "like: constant_of_shape shape=result! dtype=result; sum_to self like"},
    {"linalg_vecdot", "self y dim", .recipe = "terms: mul self y; reduce_sum terms axes=dim|-1 keepdims=0"},
    {"dist", "self other", .recipe = "gap: sub self other; reduce_l2 gap keepdims=0"},
    {"isin", "elements test_elements",
     .recipe = "column: unsqueeze elements axes=-1; row: reshape test_elements shape=-1; same: equal column row;"
               "reduce_max same axes=-1 keepdims=0"},
    {"cross linalg_cross", "self other", .recipe = "ahead: mul self other; aten.addcmul ahead self other"},
    {"cummax cummin", "self dim", .recipe = "aten.cum_extreme self axis=dim! >0 >1"},
    {"topk", "self k dim", ">0 >indices", .lower = lower_sort},
    {"sort msort", "self dim", ">0 >indices", .lower = lower_sort},
    {"argsort", "self dim", ">values >0", .lower = lower_sort},
    {"cumsum", "self dim", .recipe = "cum_sum self axis=dim!"},
    {"logcumsumexp", "self dim", .recipe = "terms: exp self; cum_sum terms axis=dim! >sums; logs: log sums >0"},
    {"cumprod", "self dim", .recipe = "cum_prod self axis=dim!"},
    {"softmax _safe_softmax special_softmax", "self dim out_dtype", "softmax self axis=dim", .layout = LAYOUT_ROW_MAJOR},
    {"log_softmax special_log_softmax", "self dim out_dtype", "log_softmax self axis=dim", .layout = LAYOUT_ROW_MAJOR},
    {"_softmax", "self dim half_to_float", "softmax self axis=dim", .layout = LAYOUT_ROW_MAJOR},
    {"_log_softmax", "self dim half_to_float", "log_softmax self axis=dim", .layout = LAYOUT_ROW_MAJOR},
    {"multinomial", "self num_samples", .lower = lower_multinomial},
    {"histc bincount", "self", .recipe = "aten.histogram self shape=result! dtype=result"},
    {"bucketize", "self boundaries", .recipe = "aten.search boundaries self"},
    {"searchsorted", "sorted_sequence self", .recipe = "aten.search sorted_sequence self"},
    {"cdist _cdist_forward", "self x2", .recipe = "aten.distances self x2"},
    {"pdist _pdist_forward", "self", .recipe = "aten.distances self"},
    {"cosine_similarity", "self x2 dim",
     .recipe = "first: lp_norm self axis=dim|1; second: lp_norm x2 axis=dim|1; terms: mul first second;"
               "reduce_sum terms axes=dim|1 keepdims=0"},
    {"pairwise_distance", "self x2 p eps keepdim",
     .recipe = "gap: sub self x2; reduce_l2 gap axes=-1 keepdims=keepdim|0"},
    {"linalg_det _linalg_det det", "self", .recipe = "det self"},
    {"stft", "self n_fft hop_length win_length window", .lower = lower_stft},
    {"_fft_r2c _fft_c2c _fft_c2r", "self dim", .lower = lower_fft},
    {"fft_fft fft_ifft fft_rfft fft_irfft fft_fft2 fft_ifft2 fft_rfft2 fft_irfft2 fft_fftn fft_ifftn fft_rfftn "
     "fft_irfftn", "self s dim", .lower = lower_fft},

    {"layer_norm native_layer_norm", "input normalized_shape weight bias", "layer_norm input weight bias >0 >1 >2",
     .lower = lower_layer_norm},
    {"rms_norm _fused_rms_norm", "input normalized_shape weight", "rms_norm input weight >0 >1", .lower = lower_layer_norm},
    {"batch_norm native_batch_norm cudnn_batch_norm miopen_batch_norm _batch_norm_impl_index _native_batch_norm_legit "
     "_native_batch_norm_legit_functional", BATCH_NORM_ARGS " training", BATCH_NORM, .layout = LAYOUT_KEPT},
    {"_native_batch_norm_legit_no_training _batch_norm_no_update", BATCH_NORM_ARGS, BATCH_NORM, .layout = LAYOUT_KEPT},
    {"_batch_norm_with_update _batch_norm_with_update_functional", BATCH_NORM_ARGS,
     "batch_norm " BATCH_NORM_ARGS " training_mode=1", .layout = LAYOUT_KEPT},
    {"instance_norm", BATCH_NORM_ARGS " use_input_stats", NULL, LAYOUT_ROW_MAJOR, lower_instance_norm},
    {"group_norm", "input num_groups weight bias", "group_norm input weight bias num_groups=num_groups!",
     .layout = LAYOUT_ROW_MAJOR},
    {"native_group_norm", "input weight bias N C HxW group", "group_norm input weight bias num_groups=group!",
     .layout = LAYOUT_ROW_MAJOR},
    {"_weight_norm _weight_norm_interface", "self g", .lower = lower_weight_norm},

    {"max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices",
     "self kernel_size stride padding dilation ceil_mode", "max_pool self dilations=dilation", LAYOUT_KEPT, lower_pool},
    {"avg_pool1d avg_pool2d avg_pool3d", "self kernel_size stride padding ceil_mode", "average_pool self", LAYOUT_KEPT,
     lower_pool},
    {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d",
     "self output_size", "aten.adaptive_avg_pool self sizes=output_size", LAYOUT_KEPT, lower_adaptive_pool},
    {"adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d", "self output_size",
     "aten.adaptive_max_pool self sizes=output_size", LAYOUT_KEPT, lower_adaptive_pool},

    {"cross_entropy_loss", "self target weight reduction", "softmax_cross_entropy_loss", .lower = lower_class_loss},
    {"nll_loss nll_loss_nd nll_loss2d nll_loss_forward nll_loss2d_forward", "self target weight reduction",
     "negative_log_likelihood_loss", .lower = lower_class_loss},
    {0},
};
/* clang-format on */
