/* The backward calls of Core ATen, which a program holds if it was exported with its gradients. An archive names their
 * arguments and records their results, which a trace does not, so a trace has rows of its own. */
#include "torch/program.h"

/* Follows the step for those of the first `operands` gradients that `output_mask` asks for. Returns how many. */
static int follow_masked(struct aten_call *call, const char *step, int operands)
{
    const struct aten_arg *mask = aten_list(call, "output_mask", ATEN_INTS);
    struct text outputs = {.arena = ATEN_SCRATCH(call)};
    struct aten_size wanted[3];
    int count = 0;
    for (int i = 0; i < MIN(mask->count, operands); i++) {
        if (!mask->ints[i].at[0])
            continue;
        text_printf(&outputs, " >%d", count);
        wanted[count++] = aten_fixed(i);
    }
    aten_bind_ints(call, "wanted", wanted, count);
    if (count)
        aten_follow(call, "%s wrt=wanted%s", step, outputs.at);
    return count;
}

/* The call is not given the bias, whose gradient is a sum over all but the channels. */
static void lower_conv(struct aten_call *call)
{
    int rank = aten_tensor(call, "grad_output")->rank;
    aten_bind_pads(call);
    const char *step = arena_printf(
        ATEN_SCRATCH(call), "%s input weight grad_output strides=stride dilations=dilation pads=pads group=groups",
        aten_int(call, "transposed", 0) ? "conv_transpose_grad output_padding=output_padding" : "conv_grad");
    int made = follow_masked(call, step, 2);
    struct aten_size axes[MAX_RANK];
    for (int i = 0; i + 1 < rank; i++)
        axes[i] = aten_fixed(i ? i + 1 : 0);
    aten_bind_ints(call, "others", axes, MAX(rank - 1, 0));
    if (made < call->result_count)
        aten_follow(call, "%s reduce_sum grad_output axes=others keepdims=0 >%d", made ? "bias:" : "", made);
}

static void lower_layer_norm(struct aten_call *call)
{
    int axes = aten_list(call, "normalized_shape", ATEN_INTS)->count;
    follow_masked(call, arena_printf(ATEN_SCRATCH(call), "layer_norm_grad input weight bias grad_out axis=%d", -axes),
                  3);
}

/* The scale stands in for the shift, which has its shape. */
static void lower_group_norm(struct aten_call *call)
{
    follow_masked(call, "group_norm_grad input weight weight grad_out num_groups=group!", 3);
}

static void lower_pool(struct aten_call *call)
{
    aten_bind_pads(call);
    aten_follow(call,
                "%s self grad_output kernel_shape=kernel_size! strides=stride|kernel_size pads=pads "
                "ceil_mode=ceil_mode",
                call->row->recipe);
}

static void lower_adaptive_pool(struct aten_call *call)
{
    const struct aten_tensor *gradient = aten_tensor(call, "grad_output");
    if (gradient->rank != 4)
        aten_refuse(call);
    aten_bind_ints(call, "sizes", gradient->sizes + 2, 2);
    aten_follow(call, "aten.adaptive_avg_pool_grad self grad_output sizes=sizes");
}

/* clang-format off */
const struct aten_row aten_backward_rows[] = {
    {"convolution_backward", "", .lower = lower_conv},
    {"native_layer_norm_backward", "", .lower = lower_layer_norm},
    {"native_group_norm_backward", "", .lower = lower_group_norm},
    {"max_pool2d_with_indices_backward", "", "max_pool_grad dilations=dilation", .lower = lower_pool},
    {"avg_pool2d_backward", "", "average_pool_grad", .lower = lower_pool},
    {"_adaptive_avg_pool2d_backward", "", .lower = lower_adaptive_pool},
    {"embedding_dense_backward", "",
     .recipe = "table: constant_of_shape shape=result! dtype=result; gather_grad table indices grad_output"},
    {0},
};
/* clang-format on */
