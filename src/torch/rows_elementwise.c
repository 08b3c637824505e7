/* ATen's elementwise calls, casts, and the calls that make a tensor from nothing. */
#include "torch/strides.h"

/* add and sub may scale their second operand. */
static void lower_sum(struct aten_call *call)
{
    aten_follow(call, "%s", aten_real(call, "alpha", 1) == 1 ? call->row->recipe : "aten.addcmul self other alpha");
}

static void lower_div(struct aten_call *call)
{
    aten_follow(call, "%s self other", aten_arg(call, "rounding_mode") ? "aten.floor_divide" : "div");
}

/* With only a condition, it finds the indices at which that holds. */
static void lower_where(struct aten_call *call)
{
    aten_follow(call, "%s", call->arg_count == 1 ? "non_zero condition" : call->row->recipe);
}

static void lower_dropout(struct aten_call *call)
{
    struct aten_tensor *input = aten_tensor(call, "input"), *result = call->results[0];
    bool has_ratio = aten_real(call, "p", 1) > 0, drops = has_ratio && aten_int(call, "train", 1);
    if (!drops) {
        result->strides = result->rank == input->rank ? input->strides : NULL;
        share_memory(result, input);
    }
    if (!drops || !after_prefix(call->op, "feature")) {
        aten_follow(call, "%s",
                    drops       ? "training_dropout input ratio=p >0 >1"
                    : has_ratio ? "dropout input ratio=p training_mode=0"
                                : "identity input");
        return;
    }
    /* Whole channels are dropped, by one factor each. */
    struct aten_size channels[MAX_RANK];
    for (int axis = 0; axis < input->rank; axis++)
        channels[axis] = axis < 2 ? input->sizes[axis] : aten_fixed(1);
    aten_bind_ints(call, "channels", channels, input->rank);
    aten_follow(call, "noise: random_uniform shape=channels! dtype=input; mul input noise");
}

/* The mean may be a number, or be broadcast with the deviation. */
static void lower_normal(struct aten_call *call)
{
    bool is_like = aten_optional(call, "self") && !aten_optional(call, "std");
    aten_follow(call, "%s", is_like ? call->row->recipe : "random_normal shape=result! dtype=result");
}

/* The row's recipe is the step that gives each element's loss. */
static void lower_loss(struct aten_call *call)
{
    enum { NO_REDUCTION, MEAN };
    int64_t reduction = aten_int(call, "reduction", MEAN);
    if (reduction == NO_REDUCTION)
        aten_follow(call, "%s", call->row->recipe);
    else
        aten_follow(call, "%s >each; total: reduce_%s each keepdims=0 >0", call->row->recipe,
                    reduction == MEAN ? "mean" : "sum");
}

#define UNARY(names, op) \
    { \
        names, "self", op " self", LAYOUT_KEPT, NULL \
    }
#define BINARY(names, op) \
    { \
        names, "self other", op " self other", LAYOUT_KEPT, NULL \
    }
#define ROW(names, signature, recipe) \
    { \
        names, signature, recipe, LAYOUT_KEPT, NULL \
    }
#define MADE(names, signature, recipe) \
    { \
        names, signature, recipe, LAYOUT_OWN, NULL \
    }
#define FILLED(value) "constant_of_shape shape=result|size! value=" value " dtype=result"
#define FILLED_LIKE(value) "sizes: shape self; constant_of_shape sizes value=" value " dtype=result|self"

/* clang-format off */
const struct aten_row aten_elementwise_rows[] = {
    {"add __iadd__", "self other alpha", "add self other", LAYOUT_KEPT, lower_sum},
    {"sub subtract", "self other alpha", "sub self other", LAYOUT_KEPT, lower_sum},
    {"rsub", "self other alpha", "sub other self", LAYOUT_KEPT, lower_sum},
    {"div divide true_divide", "self other rounding_mode", NULL, LAYOUT_KEPT, lower_div},
    {"where", "condition self other", "where condition self other", LAYOUT_KEPT, lower_where},
    BINARY("mul multiply", "mul"),
    BINARY("floor_divide", "aten.floor_divide"),
    BINARY("remainder", "mod"),
    ROW("fmod", "self other", "mod self other fmod=1"),
    ROW("pow float_power", "self exponent", "pow self exponent"),
    ROW("square", "self", "pow self 2"),
    BINARY("maximum fmax", "max"),
    BINARY("minimum fmin", "min"),
    BINARY("atan2 arctan2", "aten.atan2"),
    BINARY("copysign", "aten.copysign"),
    BINARY("nextafter", "aten.copysign"),
    ROW("ldexp", "self other", "factor: exp other; mul self factor"),
    ROW("heaviside", "self values", "zero: equal self 0; where zero values self"),
    ROW("angle", "self", "aten.atan2 self self"),
    BINARY("hypot", "aten.hypot"),
    BINARY("logaddexp logaddexp2", "aten.logaddexp"),
    BINARY("xlogy special_xlogy", "aten.xlogy"),
    ROW("lerp", "self end weight", "aten.lerp self end weight"),
    ROW("addcmul", "self tensor1 tensor2", "aten.addcmul self tensor1 tensor2"),
    ROW("addcdiv", "self tensor1 tensor2", "aten.addcdiv self tensor1 tensor2"),
    ROW("masked_fill", "self mask value", "where mask value self"),
    ROW("clamp clip", "self min max", "clip self min max"),
    ROW("clamp_min", "self min", "clip self min"),
    ROW("clamp_max", "self max", "clip self ~ max"),
    ROW("nan_to_num", "self", "aten.nan_to_num self"),

    UNARY("neg negative conj_physical _conj_physical", "neg"),
    UNARY("abs absolute", "abs"),
    UNARY("sign sgn", "sign"),
    UNARY("floor", "floor"),
    UNARY("ceil", "ceil"),
    UNARY("round trunc fix", "round"),
    UNARY("frac", "aten.frac"),
    UNARY("reciprocal", "reciprocal"),
    UNARY("sqrt", "sqrt"),
    UNARY("rsqrt", "rsqrt"),
    UNARY("exp exp2 special_exp2", "exp"),
    UNARY("expm1 special_expm1", "aten.expm1"),
    UNARY("log log2 log10", "log"),
    UNARY("log1p special_log1p", "aten.log1p"),
    UNARY("logit special_logit", "aten.logit"),
    UNARY("erf erfc erfinv special_erf special_erfc", "erf"),
    UNARY("lgamma digamma sinc i0 mvlgamma special_gammaln special_digamma special_ndtr special_sinc", "aten.special"),
    UNARY("sin", "sin"),
    UNARY("cos", "cos"),
    UNARY("tan", "tan"),
    UNARY("asin arcsin", "asin"),
    UNARY("acos arccos", "acos"),
    UNARY("atan arctan", "atan"),
    UNARY("sinh", "sinh"),
    UNARY("cosh", "cosh"),
    UNARY("tanh", "tanh"),
    UNARY("asinh arcsinh", "asinh"),
    UNARY("acosh arccosh", "acosh"),
    UNARY("atanh arctanh", "atanh"),
    ROW("deg2rad rad2deg", "self", "mul self 1.0"),

    UNARY("relu", "relu"),
    ROW("relu6", "self", "clip self min=0 max=6"),
    ROW("hardtanh", "self min_val max_val", "clip self min=min_val|-1 max=max_val|1"),
    ROW("threshold", "self threshold", "thresholded_relu self alpha=threshold"),
    ROW("leaky_relu", "self negative_slope", "leaky_relu self alpha=negative_slope"),
    UNARY("rrelu rrelu_with_noise rrelu_with_noise_functional", "leaky_relu"),
    ROW("prelu _prelu_kernel", "self weight", "prelu self weight"),
    UNARY("sigmoid special_expit", "sigmoid"),
    UNARY("silu", "silu"),
    UNARY("hardsigmoid", "hard_sigmoid"),
    UNARY("hardswish", "hard_swish"),
    UNARY("hardshrink softshrink", "shrink"),
    UNARY("elu", "elu"),
    UNARY("selu", "selu"),
    UNARY("celu", "celu"),
    UNARY("softplus", "softplus"),
    UNARY("mish", "mish"),
    UNARY("log_sigmoid log_sigmoid_forward", "aten.log_sigmoid"),
    ROW("gelu", "self approximate", "gelu self approximate=approximate"),
    ROW("glu", "self dim", "halves: split self axis=dim|-1 view >value >gate; aten.glu value gate"),
    {"dropout native_dropout feature_dropout alpha_dropout feature_alpha_dropout", "input p train", NULL, LAYOUT_KEPT,
     lower_dropout},

    BINARY("eq", "equal"),
    BINARY("ne not_equal", "aten.not_equal"),
    BINARY("lt less", "less"),
    BINARY("gt greater", "greater"),
    BINARY("le less_equal", "less_or_equal"),
    BINARY("ge greater_equal", "greater_or_equal"),
    UNARY("isnan", "is_nan"),
    UNARY("isinf isposinf isneginf isfinite", "is_inf"),
    ROW("isclose", "self other", "gap: aten.absolute_error self other; less_or_equal gap 1.0"),
    ROW("signbit", "self", "less self 0"),
    UNARY("logical_not", "not"),
    BINARY("logical_and", "and"),
    BINARY("logical_or", "or"),
    BINARY("logical_xor", "xor"),
    UNARY("bitwise_not", "bitwise_not"),
    BINARY("bitwise_and __and__ __iand__", "bitwise_and"),
    BINARY("bitwise_or __or__ __ior__", "bitwise_or"),
    BINARY("bitwise_xor __xor__ __ixor__", "bitwise_xor"),
    ROW("bitwise_left_shift __lshift__ __ilshift__", "self other", "bit_shift self other direction=LEFT"),
    ROW("bitwise_right_shift __rshift__ __irshift__", "self other", "bit_shift self other direction=RIGHT"),

    {"mse_loss", "self target reduction", "aten.squared_error self target", LAYOUT_KEPT, lower_loss},
    {"l1_loss", "self target reduction", "gap: sub self target; abs gap", LAYOUT_KEPT, lower_loss},
    {"smooth_l1_loss huber_loss", "self target reduction", "aten.huber self target", LAYOUT_KEPT, lower_loss},
    {"binary_cross_entropy", "self target weight reduction", "aten.binary_cross_entropy self target", LAYOUT_KEPT,
     lower_loss},
    {"binary_cross_entropy_with_logits", "self target weight pos_weight reduction",
     "aten.logit_cross_entropy self target", LAYOUT_KEPT, lower_loss},
    {"kl_div", "self target reduction", "own: aten.xlogy target target; aten.addcmul own target self", LAYOUT_KEPT,
     lower_loss},
    {"soft_margin_loss", "self target reduction", "signed: mul self target; softplus signed", LAYOUT_KEPT, lower_loss},
    {"poisson_nll_loss", "self target log_input full eps reduction", "rate: exp self; aten.addcmul rate target self",
     LAYOUT_KEPT, lower_loss},
    {"margin_ranking_loss", "self input2 target margin reduction",
     "gap: sub self input2; short: aten.addcmul 1.0 gap target; relu short", LAYOUT_KEPT, lower_loss},
    {"hinge_embedding_loss", "self target margin reduction",
     "gap: sub 1.0 self; short: relu gap; near: equal target 1; where near self short", LAYOUT_KEPT, lower_loss},
    {"cosine_embedding_loss", "self input2 target margin reduction",
     "first: lp_norm self; second: lp_norm input2; terms: mul first second; cosine: reduce_sum terms axes=-1 keepdims=0;"
     "short: aten.addcmul 1.0 cosine target; relu short", .lower = lower_loss},
    {"triplet_margin_loss", "self positive negative margin p eps swap reduction",
     "to_near: sub self positive; near: reduce_l2 to_near axes=-1 keepdims=0; to_far: sub self negative;"
     "far: reduce_l2 to_far axes=-1 keepdims=0; gap: sub near far; short: add gap 1.0; relu short", .lower = lower_loss},

    ROW("quantized_decomposed.quantize_per_tensor quantized_decomposed.quantize_per_channel "
        "quantized_decomposed.quantize_per_token", "self scale", "quantize_linear self 1.0 output_dtype=result"),
    ROW("quantized_decomposed.dequantize_per_tensor quantized_decomposed.dequantize_per_channel "
        "quantized_decomposed.dequantize_per_token", "self scale", "dequantize_linear self 1.0 output_dtype=result"),

    MADE("zeros empty empty_strided empty_permuted eye linspace logspace tril_indices triu_indices", "size", FILLED("0")),
    MADE("ones hann_window hamming_window blackman_window bartlett_window kaiser_window", "size", FILLED("1")),
    MADE("full", "size fill_value", FILLED("fill_value|1")),
    MADE("scalar_tensor", "s", FILLED("s|1")),
    MADE("new_zeros new_empty new_empty_strided", "self size", FILLED("0")),
    MADE("new_ones", "self size", FILLED("1")),
    MADE("new_full", "self size fill_value", FILLED("fill_value|1")),
    ROW("zeros_like empty_like", "self", FILLED_LIKE("0")),
    ROW("ones_like", "self", FILLED_LIKE("1")),
    ROW("full_like", "self fill_value", FILLED_LIKE("fill_value|1")),
    MADE("arange", "start end step", "range start=start limit=end! delta=step dtype=result"),
    ROW("fill zero", "self value", "aten.fill self"),
    MADE("rand randint randperm", "size", "random_uniform shape=result|size! dtype=result"),
    MADE("randn", "size", "random_normal shape=result|size! dtype=result"),
    ROW("rand_like randint_like uniform random exponential cauchy geometric log_normal", "self", "random_uniform_like self dtype=result"),
    {"randn_like normal normal_functional", "self", "random_normal_like self dtype=result", LAYOUT_KEPT, lower_normal},
    UNARY("bernoulli", "bernoulli"),
    {0},
};
/* clang-format on */
