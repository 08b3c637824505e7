/* Convolutions, counted as the products that they become. */
#include "ops/gradient.h"

static void make_params(struct call *call, int64_t first, int64_t second)
{
    struct window window;
    struct shape shape = *SHAPE_OF(first, second);
    read_window(call, call->in[0]->rank - 2, NULL, &window);
    append_dims(call, &shape, window.kernel, window.axes);
    call->make_param(call, 1, &shape);
    if (call->node->made_count > 1)
        call->make_param(call, 2, SHAPE_OF(attr_int(call, "features", 0)));
}

/* The weights' shape as [out, in, kernel...], or [in, out, kernel...] when transposed. */
static struct shape weights_of(struct call *call, struct window *window)
{
    int index = call->op->roles.weights, rank = call->in[0]->rank;
    if (!optional(call, index))
        reject(call, "it needs `features` and `kernel_shape`, or weights as an operand");
    const struct tensor *weights = ranked(call, index, rank, rank);
    bool turned = call->op->flags & OP_TURNED_WEIGHTS;
    struct shape shape = *SHAPE_OF(dim(weights, 0), dim(weights, turned ? -1 : 1));
    append_dims(call, &shape, weights->dims + (turned ? 1 : 2), rank - 2);
    read_window(call, rank - 2, shape.dims + 2, window);
    return shape;
}

static int channel_axis(const struct call *call)
{
    return has_channels_last(call) ? call->in[0]->rank - 1 : 1;
}

static void require_channels(const struct call *call, int64_t channels)
{
    int axis = channel_axis(call);
    if (sizes_differ(call, dim(call->in[0], axis), channels))
        reject(call, "%s has %" PRId64 " channels on axis %d, but the weights %s read %" PRId64 "; the layout is %s",
               SHAPE(call->in[0]), dim(call->in[0], axis), axis, SHAPE(call->in[call->op->roles.weights]), channels,
               axis == 1 ? "[batch, channels, spatial...]" : "[batch, spatial..., channels]");
}

static void finish(struct call *call, const struct shape *shape, struct gemm gemm)
{
    const struct operand_roles *roles = &call->op->roles;
    const struct tensor *bias = in_role(call, roles->bias);
    if (bias && bias->elements != shape->dims[channel_axis(call)])
        reject(call, "its output is %s, so its bias cannot be %s", SHAPE(shape), SHAPE(bias));
    enum dtype dtype = call->op->flags & OP_INTEGER_SUMS
                           ? I32
                           : product_dtype(operand(call, roles->output_type), call->in[roles->weights]);
    double outputs = emit(call, 0, dtype, shape);
    count_gemm(call, gemm, call->in[0], call->in[roles->weights]);
    call->work->depthwise = gemm.batch > 1 && gemm.batch == (double)dim(call->in[0], channel_axis(call));
    COUNT(call, ADD_SUB, "biased outputs", bias ? outputs : 0);
    COUNT(call, ADD_SUB, "outputs with an addend", in_role(call, roles->addend) ? outputs : 0);
    COUNT(call, MUL, "rescaled outputs", call->op->flags & OP_RESCALES ? outputs : 0);
    count_activation(call, attr_text(call, "activation", ""), outputs);
}

static void conv(struct call *call)
{
    const struct tensor *x = ranked(call, 0, 3, MAX_RANK);
    int64_t groups = positive(call, attr_int(call, "group", 1), "group");
    if (call->node->made_count)
        make_params(call, attr_int(call, "features", 0), exact_div(call, dim(x, 1), groups, "group"));
    struct window window;
    struct shape weights = weights_of(call, &window), shape;
    require_channels(call, checked_mul(call, weights.dims[1], groups));
    copy_shape(&shape, x);
    shape.dims[channel_axis(call)] = weights.dims[0];
    struct gemm gemm = {(double)groups, (double)dim(x, 0), (double)exact_div(call, weights.dims[0], groups, "group"),
                        (double)weights.dims[1] * window.taps};
    int64_t *spatial = shape.dims + (has_channels_last(call) ? 1 : 2);
    for (int i = 0; i < window.axes; i++) {
        spatial[i] = window_positions(call, &window, i, spatial[i]);
        gemm.m *= (double)spatial[i];
    }
    finish(call, &shape, gemm);
    count_each(call, call->op->each, "interpolated samples", gemm.batch * gemm.m * gemm.k);
}

static void conv_transpose(struct call *call)
{
    const struct tensor *x = ranked(call, 0, 3, MAX_RANK);
    int64_t groups = positive(call, attr_int(call, "group", 1), "group"), extra[MAX_RANK];
    if (call->node->made_count)
        make_params(call, dim(x, 1), exact_div(call, attr_int(call, "features", 0), groups, "group"));
    struct window window;
    struct shape weights = weights_of(call, &window);
    require_channels(call, weights.dims[0]);
    struct ints stated = given_ints(call, "output_shape", -1);
    if (stated.count >= 0 && stated.count != window.axes && stated.count != x->rank)
        reject(call, "output_shape needs %d sizes here, but has %d", window.axes, stated.count);
    per_axis(call, "output_padding", given_ints(call, "output_padding", -1), window.axes, 0, extra);
    struct shape shape = *SHAPE_OF(dim(x, 0), checked_mul(call, weights.dims[1], groups));
    for (int i = 0; i < window.axes; i++) {
        int64_t extent = window_extent(call, &window, i, x->dims[2 + i], extra[i]);
        append_dim(call, &shape, stated.count > 0 ? stated.at[stated.count - window.axes + i] : extent);
    }
    double positions = (double)dim(x, 0) * (double)dims_product(x, 2, x->rank);
    finish(call, &shape,
           (struct gemm){(double)groups, positions, (double)weights.dims[1] * window.taps,
                         (double)exact_div(call, dim(x, 1), groups, "group")});
}

/* The state is like x, with the positions that the taps reach back over. `state_window` keeps that many of them. */
static void causal_conv_with_state(struct call *call)
{
    const struct tensor *x = ranked(call, 0, 3, 3), *weights = ranked(call, 1, 3, 3);
    require_channels(call, dim(weights, 0));
    int along = has_channels_last(call) ? 1 : 2;
    int64_t window = attr_int(call, "state_window", 0);
    double outputs = emit_like(call, 0, x->dtype, x);
    struct shape state = {window != 0, {window}};
    append_dims(call, &state, x->dims, 3);
    state.dims[state.rank - 3 + along] = checked_mul(call, dim(weights, 2) - 1, attr_int(call, "dilation", 1));
    emit(call, 1, x->dtype, &state);
    double positions = (double)dim(x, 0) * (double)dim(x, along);
    count_gemm(call, (struct gemm){(double)dim(weights, 0), positions, 1, (double)dim(weights, 2)}, x, weights);
    call->work->depthwise = true;
    COUNT(call, ADD_SUB, "biased outputs", optional(call, 2) ? outputs : 0);
    count_activation(call, attr_text(call, "activation", ""), outputs);
}

#define C FAMILY_CONV
#define WEIGHTS_AND_BIAS .roles = {.weights = 1, .bias = 2}
#define CONV_ATTRS WINDOW_ATTRS " group"
#define FUSED CONV_ATTRS " activation:text activation_params:reals", .roles = {.weights = 1, .bias = 2, .addend = 3}

/* clang-format off */
const struct op conv_ops[] = {
    {"conv", C, conv, 1, 3, "convolution, channels first: [x, w, b]; `features` makes them", CONV_ATTRS " " MAKES_ATTRS,
     WEIGHTS_AND_BIAS, .makes = makes_weight_and_bias},
    {"conv_transpose", C, conv_transpose, 1, 3, "transposed convolution",
     CONV_ATTRS " output_padding:ints output_shape:ints " MAKES_ATTRS, .flags = OP_SPREADS, WEIGHTS_AND_BIAS,
     .makes = makes_weight_and_bias},
    {"conv_integer", C, conv, 2, 4, "convolution of integers, into i32", CONV_ATTRS,
     .flags = OP_INTEGER_SUMS, .roles.weights = 1},
    {"qlinear_conv", C, conv, 8, 9, "conv, quantised", CONV_ATTRS " channels_last", "ms.qlinear_conv",
     .flags = OP_RESCALES, .roles = {.weights = 3, .bias = 8, .output_type = 7}},
    {"deform_conv", C, conv, 3, 5, "convolution at learned offsets", CONV_ATTRS " offset_group",
     .roles = {.weights = 1, .bias = 3}, .each = {[MUL] = 4, [ADD_SUB] = 3}, TWICE_THE_WORK},
    {"causal_conv_with_state", C, causal_conv_with_state, 2, 4, "causal depthwise convolution that carries its tail",
     "activation:none|silu|swish ndim dilation channels_last state_window", "ms.causal_conv_with_state", .max_out = 2, WEIGHTS_AND_BIAS,
     GRADIENT(.fixed = OPERAND(3), .holds = OPERAND(0) | OPERAND(1), .rule = product_gradient)},
    {"ms.fused_conv", C, conv, 2, 4, "conv, an addend and an activation", FUSED},
    {"ms.nchwc.conv", C, conv, 2, 4, "ms.fused_conv on channels that are padded to whole blocks", FUSED},
    {"ms.nhwc_fused_conv", C, conv, 2, 4, "ms.fused_conv, channels last", FUSED, .flags = OP_CHANNELS_LAST},
    {"ms.nhwc_conv", C, conv, 2, 3, "conv, with channels last in the weights too", CONV_ATTRS,
     .flags = OP_CHANNELS_LAST | OP_TURNED_WEIGHTS, WEIGHTS_AND_BIAS},
    {0},
};
/* clang-format on */
