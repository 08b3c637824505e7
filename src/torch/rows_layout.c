/* ATen's calls that move elements: joining, padding, indexing and resampling. */
#include "torch/strides.h"

#include <math.h>

static void lower_copy(struct aten_call *call)
{
    if (aten_optional(call, "src"))
        aten_follow(call, "aten.copy src self %s", call->in_place && call->aten->adds_hidden_work ? "in_place=1" : "");
    else
        aten_follow(call, "aten.fill self");
}

/* A tensor of the shape [0] may stand among others of any rank, and is left out. */
static void lower_cat(struct aten_call *call)
{
    const struct aten_arg *given = aten_list(call, "self", ATEN_TENSORS);
    struct aten_tensor **parts = NEW(ATEN_SCRATCH(call), struct aten_tensor *, given->count),
                       *result = call->results[0];
    int count = 0;
    bool channels_last = true;
    for (int i = 0; i < given->count; i++) {
        struct aten_tensor *part = given->tensors[i];
        bool is_only_part = !count && i + 1 == given->count;
        if (!part || (part->rank == 1 && !part->sizes[0].at[0] && !is_only_part))
            continue;
        parts[count++] = part;
        channels_last &= suggests_channels_last(part);
    }
    aten_bind_tensors(call, "parts", parts, count);
    lay_out(ATEN_SCRATCH(call), result, (channels_last ? channels_last_order : row_major_order)(result->rank));
    aten_follow(call, "concat parts axis=dim|0");
}

static void lower_stack(struct aten_call *call)
{
    struct aten_arg given = *aten_list(call, "self", ATEN_TENSORS);
    struct aten_tensor **parts = NEW(ATEN_SCRATCH(call), struct aten_tensor *, given.count);
    int64_t axis = aten_int(call, "dim", 0);
    for (int i = 0; i < given.count; i++) {
        const char *label = arena_printf(ATEN_SCRATCH(call), "part%d", i);
        aten_bind_tensors(call, "part", given.tensors + i, 1);
        aten_follow(call, "%s: unsqueeze part axes=%lld", label, (long long)axis);
        parts[i] = aten_optional(call, label);
    }
    aten_bind_tensors(call, "parts", parts, given.count);
    aten_follow(call, "concat parts axis=%lld", (long long)axis);
}

/* Each of these joins along a fixed axis, which its operands may lack. */
static void lower_fixed_stack(struct aten_call *call)
{
    int axis = call->op[0] == 'h' ? aten_tensor(call, "self")->rank > 1 : call->op[0] == 'd' ? 2 : call->op[0] == 'c';
    aten_bind_ints(call, "dim", (struct aten_size[]){aten_fixed(axis)}, 1);
    int added = aten_tensor(call, "result")->rank - aten_tensor(call, "self")->rank;
    const struct aten_arg *parts = aten_arg(call, "self");
    for (int i = 0; i < parts->count; i++)
        if (added > 1 || !parts->tensors[i] || parts->tensors[i]->rank != parts->tensors[0]->rank)
            aten_refuse(call);
    (added ? lower_stack : lower_cat)(call);
}

static void lower_repeat(struct aten_call *call)
{
    const struct aten_arg *given = aten_list(call, aten_arg(call, "dims") ? "dims" : "repeats", ATEN_INTS);
    int rank = aten_tensor(call, "self")->rank, added = given->count - rank;
    struct aten_size repeats[MAX_RANK], axes[MAX_RANK];
    if (given->count > MAX_RANK)
        aten_refuse(call);
    for (int i = 0, count = MAX(rank, given->count); i < count; i++) {
        int from = i - (count - given->count);
        repeats[i] = from < 0 ? aten_fixed(1) : given->ints[from];
        axes[i] = aten_fixed(i);
    }
    aten_bind_ints(call, "times", repeats, MAX(rank, given->count));
    aten_bind_ints(call, "axes", axes, MAX(added, 0));
    aten_follow(call, "%s",
                added > 0 ? "ranked: unsqueeze self axes=axes; tile ranked repeats=times!"
                          : "tile self repeats=times!");
}

/* PyTorch lists a pair for each axis, from the last one backwards. */
static void lower_pad(struct aten_call *call)
{
    static const char *const modes[][2] = {{"refl", "reflect"}, {"repl", "edge"}, {"circ", "wrap"}};
    const struct aten_arg *given = aten_list(call, aten_arg(call, "padding") ? "padding" : "pad", ATEN_INTS);
    const char *mode = "constant";
    int rank = aten_tensor(call, "self")->rank;
    struct aten_size pads[2 * MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        int pair = 2 * (rank - 1 - axis);
        pads[axis] = pair + 1 < given->count ? given->ints[pair] : aten_fixed(0);
        pads[rank + axis] = pair + 1 < given->count ? given->ints[pair + 1] : aten_fixed(0);
    }
    for (size_t i = 0; i < LENGTH(modes); i++)
        if (after_prefix(aten_text(call, "mode", call->op), modes[i][0]))
            mode = modes[i][1];
    aten_bind_ints(call, "pads", pads, 2 * rank);
    aten_follow(call, "pad self pads=pads! mode=%s", mode);
}

/* A GPU rolls one axis at a time. */
static void lower_roll(struct aten_call *call)
{
    const struct aten_arg *dims = aten_arg(call, "dims");
    int passes = dims && call->aten->adds_hidden_work ? MIN(dims->count, MAX_RANK) : 1;
    for (int i = 1; i < passes; i++) {
        const char *label = arena_printf(ATEN_SCRATCH(call), "axis%d", i);
        aten_follow(call, "%s: aten.roll self", label);
        aten_bind_tensors(call, "self", aten_arg(call, label)->tensors, 1);
    }
    aten_follow(call, "aten.roll self");
}

static void lower_diff(struct aten_call *call)
{
    if (aten_int(call, "n", 1) != 1)
        aten_refuse(call);
    bool joined = aten_arg(call, "prepend") || aten_arg(call, "append");
    if (joined)
        aten_follow(call, "whole: concat %s self %s axis=dim|-1", aten_arg(call, "prepend") ? "prepend" : "",
                    aten_arg(call, "append") ? "append" : "");
    aten_follow(call,
                "later: slice %s starts=1 ends=9223372036854775807 axes=dim|-1 view;"
                "earlier: slice %s starts=0 ends=-1 axes=dim|-1 view; sub later earlier",
                joined ? "whole" : "self", joined ? "whole" : "self");
}

/* A mask picks as many elements as the data says. */
static void lower_index(struct aten_call *call)
{
    const struct aten_arg *indices = aten_list(call, "indices", ATEN_TENSORS);
    for (int i = 0; i < indices->count; i++) {
        if (indices->tensors[i] && (indices->tensors[i]->dtype == BOOL || indices->tensors[i]->dtype == U8)) {
            aten_bind_tensors(call, "mask", indices->tensors + i, 1);
            aten_follow(call, "compress self mask");
            return;
        }
    }
    aten_follow(call, "aten.index self indices");
}

/* The row's recipe names the updates. The gradients of index_add and its relatives hold those, for their shape. */
static void lower_scatter(struct aten_call *call)
{
    static const char *const reductions[][2] = {{"add", "add"},  {"sum", "add"},  {"mean", "add"}, {"prod", "mul"},
                                                {"mult", "mul"}, {"amax", "max"}, {"amin", "min"}};
    const char *reduction = strstr(call->op, "_add") || aten_int(call, "accumulate", 0) ? "add" : "none";
    for (size_t i = 0; i < LENGTH(reductions); i++)
        if (after_prefix(aten_text(call, "reduce", ""), reductions[i][0]))
            reduction = reductions[i][1];
    const struct aten_arg *indices = aten_arg(call, "indices");
    for (int i = 0; indices && indices->kind == ATEN_TENSORS && i < indices->count; i++)
        if (indices->tensors[i])
            aten_bind_tensors(call, "index", indices->tensors + i, 1);
    const char *updates = aten_arg(call, "value") ? "index" : call->row->recipe;
    aten_follow(call, "scatter_nd self index %s reduction=%s in_place=%d %s", updates, reduction, call->in_place,
                equal(updates, "source") ? "holds_updates=1" : "");
}

static void lower_index_select(struct aten_call *call)
{
    aten_follow(call, "%s",
                aten_tensor(call, "index")->rank ? "gather self index axis=dim"
                                                 : "listed: unsqueeze index axes=0; gather self listed axis=dim");
}

static void lower_embedding_bag(struct aten_call *call)
{
    static const char *const modes[] = {"sum", "mean", "max"};
    aten_follow(call,
                "aten.embedding_bag self indices offsets per_sample_weights mode=%s "
                "include_last_offset=include_last_offset sparse=sparse",
                modes[aten_wrap_axis(call, aten_int(call, "mode", 0), LENGTH(modes))]);
}

static void lower_pixel_shuffle(struct aten_call *call)
{
    aten_follow(call, "%s",
                aten_tensor(call, "self")->rank == 4 ? call->row->recipe
                                                     : "aten.restride self from=self shape=result!");
}

/* Whole factors stay factors, so that they follow an edited image. */
static void lower_upsample(struct aten_call *call)
{
    const struct aten_tensor *self = aten_tensor(call, "self"), *result = call->results[0];
    const struct aten_arg *factors = aten_arg(call, "scale_factors");
    struct aten_size axes[MAX_RANK];
    bool whole = factors && factors->kind == ATEN_REALS;
    for (int i = 0; whole && i < factors->count; i++)
        whole = factors->reals[i] == floor(factors->reals[i]);
    for (int axis = 2; axis < self->rank; axis++)
        axes[axis - 2] = aten_fixed(axis);
    aten_bind_ints(call, "axes", axes, MAX(self->rank - 2, 0));
    if (result->rank > 2)
        aten_bind_ints(call, "output_size", result->sizes + 2, result->rank - 2);
    aten_follow(call, "resize self axes=axes %s mode=%s", whole ? "scales=scale_factors" : "sizes=output_size!",
                call->row->recipe);
}

static void lower_grid_sample(struct aten_call *call)
{
    int64_t mode = aten_int(call, "interpolation_mode", 0);
    aten_follow(call, "grid_sample input grid mode=%s", mode == 1 ? "nearest" : mode == 2 ? "cubic" : "linear");
}

/* The call names its group, but not how large that is. */
static void lower_all_reduce(struct aten_call *call)
{
    struct aten_size ranks = aten_fixed(2);
    if (!call->aten->adds_hidden_work)
        aten_refuse(call);
    ranks.expr = "ranks";
    call->aten->assumes_ranks = true;
    aten_bind_ints(call, "ranks", &ranks, 1);
    aten_follow(call, "all_reduce input ranks=ranks!");
}

/* It lists one part for each rank. */
static void lower_all_to_all(struct aten_call *call)
{
    aten_follow(call, "all_to_all input ranks=%d", MAX(aten_list(call, "output_split_sizes", ATEN_INTS)->count, 1));
}

#define RESTRIDE "aten.restride self from=self shape=result!"
#define UPSAMPLE(names, mode) \
    { \
        names, "self output_size", mode, LAYOUT_KEPT, lower_upsample \
    }
#define SCATTER(names, signature, updates) \
    { \
        names, signature, updates, LAYOUT_KEPT, lower_scatter \
    }

/* clang-format off */
const struct aten_row aten_layout_rows[] = {
    {"copy", "self src", NULL, LAYOUT_KEPT, lower_copy},
    {"cat concat concatenate", "self dim", .lower = lower_cat},
    {"stack", "self dim", .lower = lower_stack},
    {"hstack vstack row_stack dstack column_stack", "self", .lower = lower_fixed_stack},
    {"repeat tile", "self repeats", .lower = lower_repeat},
    {"pad", "self pad mode", NULL, LAYOUT_KEPT, lower_pad},
    {"constant_pad_nd reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d "
     "replication_pad3d", "self pad", NULL, LAYOUT_KEPT, lower_pad},
    {"roll", "self shifts dims", NULL, LAYOUT_ROW_MAJOR, lower_roll},
    {"fft_fftshift fft_ifftshift", "self dims", NULL, LAYOUT_ROW_MAJOR, lower_roll},
    {"flip fliplr flipud", "self", "aten.flip self", .layout = LAYOUT_KEPT},
    {"triu", "self", .recipe = "trilu self upper=1"},
    {"tril", "self", .recipe = "trilu self upper=0"},
    {"diff", "self n dim prepend append", .lower = lower_diff},
    {"repeat_interleave im2col diag diag_embed diagflat channel_shuffle native_channel_shuffle rot90 narrow_copy",
     "self", .recipe = RESTRIDE},
    {"pixel_shuffle", "self upscale_factor", "depth_to_space self blocksize=upscale_factor! mode=CRD", LAYOUT_KEPT,
     lower_pixel_shuffle},
    {"pixel_unshuffle", "self downscale_factor", "space_to_depth self blocksize=downscale_factor!", LAYOUT_KEPT,
     lower_pixel_shuffle},
    {"col2im", "self output_size kernel_size",
     .recipe = "col2im self image_shape=output_size! block_shape=kernel_size!"},
    {"max_unpool2d max_unpool3d", "self indices",
     .recipe = "max_unpool self indices kernel_shape=1 output_shape=result!"},
    {"complex", "self imag", .recipe = "aten.complex self imag dtype=result"},
    {"polar", "self angle", .recipe = "cosine: cos angle; sine: sin angle; aten.complex cosine sine self dtype=result"},

    {"embedding", "weight indices padding_idx scale_grad_by_freq sparse", .recipe = "gather weight indices sparse=sparse"},
    {"embedding_bag _embedding_bag _embedding_bag_forward_only",
     "self indices offsets scale_grad_by_freq mode sparse per_sample_weights include_last_offset",
     .lower = lower_embedding_bag},
    {"index_select", "self dim index", .lower = lower_index_select},
    {"gather", "self dim index", .recipe = "gather_elements self index axis=dim"},
    {"take_along_dim", "self indices dim",
     .recipe = "spread: expand indices shape=result! view; gather_elements self spread axis=dim!"},
    {"take", "self index", .recipe = "flat: reshape self shape=-1; gather flat index"},
    {"index _unsafe_index", "self indices", .lower = lower_index},
    {"masked_select", "self mask", .recipe = "compress self mask"},
    {"nonzero nonzero_numpy argwhere", "self", .recipe = "non_zero self"},
    {"unique_consecutive _unique _unique2 unique_dim", "self", .recipe = "unique self >0 >1 >2"},
    {"one_hot", "self num_classes", .recipe = "one_hot self ~ 1 depth=num_classes!"},
    SCATTER("index_put _index_put_impl _unsafe_index_put", "self indices values accumulate", "values"),
    SCATTER("scatter scatter_add scatter_reduce", "self dim index src reduce", "src"),
    SCATTER("index_add index_copy index_fill index_reduce", "self dim index source", "source"),
    {"masked_scatter", "self mask source",
     "spread: expand self shape=result! view; scatter_nd spread mask source", .layout = LAYOUT_KEPT},
    {"slice_scatter select_scatter diagonal_scatter as_strided_scatter", "self src", "scatter_nd self 0 src",
     .layout = LAYOUT_KEPT},

    UPSAMPLE("upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d "
             "_upsample_nearest_exact2d _upsample_nearest_exact3d", "nearest"),
    UPSAMPLE("upsample_linear1d upsample_bilinear2d upsample_trilinear3d _upsample_bilinear2d_aa", "linear"),
    UPSAMPLE("upsample_bicubic2d _upsample_bicubic2d_aa", "cubic"),
    {"grid_sampler grid_sampler_2d grid_sampler_3d cudnn_grid_sampler", "input grid interpolation_mode",
     .lower = lower_grid_sample},
    {"affine_grid_generator", "self size", .recipe = "affine_grid self size=size!"},
    {"torchvision.roi_align", "input rois spatial_scale pooled_height pooled_width sampling_ratio",
     .recipe = "roi_align input rois rois output_height=pooled_height output_width=pooled_width sampling_ratio=sampling_ratio"},
    {"_c10d_functional.all_reduce", "input", .lower = lower_all_reduce},
    {"_c10d_functional.all_gather_into_tensor", "input group_size", .recipe = "all_gather input ranks=group_size!"},
    {"_c10d_functional.reduce_scatter_tensor", "input reduce_op group_size",
     .recipe = "reduce_scatter input ranks=group_size!"},
    {"_c10d_functional.all_to_all_single", "input output_split_sizes", .lower = lower_all_to_all},
    {"torchvision.nms", "self scores", .recipe = "non_max_suppression scores self"},
    {0},
};
/* clang-format on */
