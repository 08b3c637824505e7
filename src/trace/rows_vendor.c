/* Forward calls that only traces hold: libraries' kernels called directly, serving engines' own, and collectives. A row
 * named traced.NAME takes the place of the shared row NAME. */
#include "trace/reader.h"

#include <math.h>

/* A conv2d whose padding is a word has none recorded; the convolution inside it has the numbers. */
static void lower_padded_conv(struct aten_call *call)
{
    aten_list(call, "padding", ATEN_INTS);
    lower_as(call);
}

/* The calls inside it are kernels of their own, with the whole of a large tensor between them. */
static void lower_inside(struct aten_call *call)
{
    aten_refuse(call);
}

static void lower_batch_norm(struct aten_call *call)
{
    aten_follow(call, "%sbatch_norm input weight bias running_mean running_var",
                aten_int(call, "training", 0) ? "training_" : "");
}

static void lower_arange(struct aten_call *call)
{
    double count = ceil((aten_real(call, "end", NAN) - aten_real(call, "start", NAN)) / aten_real(call, "step", NAN));
    if (!(count >= 0 && count < 0x1p48))
        aten_refuse(call);
    bind_operand(call, "filled", aten_tensor(call, "out")->dtype, (int64_t[]){(int64_t)count}, 1);
    aten_follow(call, "aten.fill filled");
}

void bind_heads_first(struct aten_call *call, const char *name)
{
    const struct aten_tensor *given = aten_tensor(call, name);
    const struct aten_size *sizes = given->sizes;
    if (given->rank != 4 || aten_arg(call, "cum_seq_q"))
        aten_refuse(call);
    bind_operand(call, name, given->dtype, (int64_t[]){sizes[0].at[0], sizes[2].at[0], sizes[1].at[0], sizes[3].at[0]},
                 4);
}

/* FlashAttention has positions before heads. With a window, or sequences of several lengths, its work is not recorded.
 */
void bind_flash_operands(struct aten_call *call)
{
    if (aten_int(call, "window_size_left", -1) >= 0)
        aten_refuse(call);
    bind_heads_first(call, "query");
    bind_heads_first(call, "key");
    bind_heads_first(call, "value");
}

static void lower_flash(struct aten_call *call)
{
    bind_flash_operands(call);
    aten_follow(call, "attention query key value is_causal=is_causal|0 %s",
                aten_real(call, "dropout_p", 0) > 0 ? "dropout=dropout_p" : "");
}

/* It writes the sum and its norm, but not the statistics that stand between those among the operator's outputs. */
static void lower_added_norm(struct aten_call *call)
{
    aten_follow(call, "ms.skip_rms_norm input residual weight >0 >mean >spread >sum");
    symbol *outputs = call->block->nodes.at[call->own_node].outputs;
    outputs[1] = outputs[2] = 0;
}

/* The input is the two halves side by side, each of the output's size. */
static void lower_gate(struct aten_call *call)
{
    bind_like(call, "gate", "out");
    aten_follow(call, "aten.glu out gate");
}

/* The row's recipe reads `first` and `second` as one tensor, `both`. */
static void lower_pair(struct aten_call *call)
{
    const struct aten_tensor *first = aten_tensor(call, "first"), *second = aten_optional(call, "second");
    bind_operand(call, "both", first->dtype, (int64_t[]){elements_of(first) + (second ? elements_of(second) : 0)}, 1);
    aten_follow(call, "%s", call->row->recipe);
}

/* A trace records no indices. But the call views its operand in the shape of what they pick, and one that adds expands
 * its values to that shape. The row's recipe reads that as `picked`, and leaves the indices out of its traffic. */
static void lower_indexing(struct aten_call *call)
{
    const struct traced_call *traced = (const struct traced_call *)call;
    const struct trace *trace = traced->reader->trace;
    bool adds = aten_int(call, "accumulate", 0);
    struct aten_call inner = {call->aten, .op = ""};
    for (int child = traced->frame + 1; child < trace->frames.at[traced->frame].end;
         child = trace->frames.at[child].end)
        if (equal(frame_name(traced->reader, child), adds ? "aten::expand" : "aten::as_strided") &&
            read_arguments(&inner, trace, &trace->frames.at[child]))
            aten_refuse(call);
    if (inner.arg_count < 2 || inner.args[1].kind != ATEN_INTS)
        aten_refuse(call);
    bind_sized(call, "picked", aten_tensor(call, "self")->dtype, &inner.args[1]);
    bind_operand(call, "start", I64, NULL, 0);
    aten_follow(call, "%s %s", call->row->recipe, adds ? "reduction=add" : "");
}

static struct span recorded(const struct traced_call *traced, enum recorded which)
{
    const struct trace *trace = traced->reader->trace;
    const char *text = trace_text(trace, trace->frames.at[traced->frame].recorded[which]);
    return (struct span){text, strlen(text)};
}

/* c10d records each collective beside its arguments. Its time includes the wait for the slowest rank. */
static void lower_collective(struct aten_call *call)
{
    static const char *const kinds[][2] = {{"allreduce", "all_reduce"},    {"allgather", "all_gather"},
                                           {"all_gather", "all_gather"},   {"reduce_scatter", "reduce_scatter"},
                                           {"alltoall", "all_to_all"},     {"all_to_all", "all_to_all"},
                                           {"broadcast", "c10d.broadcast"}};
    const struct traced_call *traced = (const struct traced_call *)call;
    const char *type = span_text(ATEN_SCRATCH(call), recorded(traced, RECORDED_ELEMENT_TYPE));
    int64_t ranks, elements;
    enum dtype dtype = U8;
    size_t kind = 0;
    while (kind < LENGTH(kinds) && !strstr(recorded(traced, RECORDED_COLLECTIVE).at, kinds[kind][0]))
        kind++;
    bool typed = type && (equal(type, "Byte") || dtype_find(type, &dtype));
    if (kind == LENGTH(kinds) || !typed || !span_integer(recorded(traced, RECORDED_RANKS), 1, &ranks) ||
        !span_integer(recorded(traced, RECORDED_ELEMENTS), 1, &elements))
        aten_refuse(call);
    bind_operand(call, "sent", dtype, &elements, 1);
    aten_follow(call, "%s sent ranks=%" PRId64, kinds[kind][1], ranks);
}

#define AS(names, signature, shared) \
    { \
        names, signature, shared, .lower = lower_as \
    }
#define ROW(names, signature, steps) \
    { \
        names, signature, .recipe = (steps) \
    }

/* clang-format off */
const struct aten_row traced_vendor_rows[] = {
    {"traced.conv1d traced.conv2d traced.conv3d", "input weight bias stride padding dilation groups", "conv2d", .lower = lower_padded_conv},
    {"traced.batch_norm traced.native_batch_norm traced.cudnn_batch_norm traced.miopen_batch_norm",
     "input weight bias running_mean running_var training", .lower = lower_batch_norm},
    {"traced.arange", "start end step out", .lower = lower_arange},
    {"traced.cross_entropy_loss", "", .lower = lower_inside},
    {"traced.index", "self", "aten.index picked", .lower = lower_indexing},
    {"traced._index_put_impl_", "self indices values accumulate", "scatter_nd self start picked in_place=1", .lower = lower_indexing},
    ROW("traced.mse_loss", "self target", "aten.squared_error self target"),
    ROW("_local_scalar_dense", "self", "cast self to=self"),

    AS("cudnn_convolution", "input weight padding stride dilation groups", "convolution"),
    AS("miopen_convolution miopen_depthwise_convolution", "input weight bias padding stride dilation groups", "convolution"),
    AS("cudnn_convolution_transpose", "input weight padding output_padding stride dilation groups", "convolution"),
    AS("miopen_convolution_transpose", "input weight bias padding output_padding stride dilation groups", "convolution"),
    AS("cudnn_convolution_relu miopen_convolution_relu", "input weight bias stride padding dilation groups", "convolution"),
    AS("cudnn_convolution_add_relu miopen_convolution_add_relu", "input weight z alpha bias stride padding dilation groups", "convolution"),

    {"_flash_attention_forward", "query key value cum_seq_q cum_seq_k max_q max_k dropout_p is_causal return_debug_mask scale window_size_left",
     .lower = lower_flash},
    {"flash_attn::_flash_attn_forward", "query key value dropout_p softmax_scale is_causal window_size_left", .lower = lower_flash},

    ROW("_C::rms_norm sgl_kernel::rmsnorm sgl_kernel::gemma_rmsnorm", "out input weight", "rms_norm input weight"),
    {"_C::fused_add_rms_norm sgl_kernel::fused_add_rmsnorm sgl_kernel::gemma_fused_add_rmsnorm", "input residual weight",
     .lower = lower_added_norm},
    {"_C::silu_and_mul _C::mul_and_silu _C::gelu_and_mul _C::gelu_tanh_and_mul sgl_kernel::silu_and_mul "
     "sgl_kernel::gelu_and_mul sgl_kernel::gelu_tanh_and_mul aiter::silu_and_mul", "out input", .lower = lower_gate},
    ROW("_C::gelu_new _C::gelu_fast _C::gelu_quick", "out input", "gelu input approximate=tanh"),
    ROW("_C::static_scaled_fp8_quant _C::dynamic_per_token_scaled_fp8_quant _C::static_scaled_int8_quant "
        "_C::dynamic_scaled_int8_quant", "out input", "cast input to=out"),
    ROW("_C::cutlass_scaled_mm", "out_dtype a b a_scales b_scales bias", "linear a b bias"),
    ROW("sgl_kernel::fp8_scaled_mm sgl_kernel::int8_scaled_mm", "a b a_scales b_scales out_dtype bias", "linear a b bias"),
    {"_C::rotary_embedding sgl_kernel::rotary_embedding", "positions first second", "aten.addcmul both 1.0 1.0", .lower = lower_pair},
    {"_C_cache_ops::reshape_and_cache _C_cache_ops::reshape_and_cache_flash", "first second", "cast both to=both", .lower = lower_pair},

    {"record_param_comms", "self", .lower = lower_collective},
    {0},
};
/* clang-format on */
