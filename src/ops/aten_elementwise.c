/* PyTorch's elementwise operators that ONNX lacks. Each is one kernel there, so it is one node here. */
#include "ops/gradient.h"

static void fill(struct call *call)
{
    emit_same(call, operand(call, 0));
}

/* Of a + b c or a + b / c, whose gradients need no a. */
static void scaled_sum_gradient(struct backward *backward)
{
    if (wants(backward, 1) || (wants(backward, 2) && backward->op->each[DIV]))
        keep_operand(backward, 2);
    if (wants(backward, 2))
        keep_operand(backward, 1);
}

/* Each end needs only the weight, and the weight both ends. */
static void lerp_gradient(struct backward *backward)
{
    for (int i = 0; i < 3; i++)
        if (i == 2 ? wants(backward, 0) || wants(backward, 1) : wants(backward, 2))
            keep_operand(backward, i);
}

#define E FAMILY_ELEMENTWISE
#define SIGMOIDS(count) [ABS] = (count), [DIV] = (count)

/* clang-format off */
const struct op aten_elementwise_ops[] = {
    {"aten.fill", E, fill, 1, 1, "overwrites x with one value", .metadata_operands = OPERAND(0), .flags = OP_NEVER_FOLDED,
     NO_GRADIENT},
    {"aten.not_equal", E, test_elements, 2, 2, "a != b", "dtype:dtype", .each = {[CMP] = 1}, NO_GRADIENT},
    {"aten.floor_divide", E, map_elements, 2, 2, "a / b, rounded", .each = {[DIV] = 1, [ABS] = 1}, NO_GRADIENT},
    {"aten.frac", E, map_elements, 1, 1, "x less its whole part", .each = {[ABS] = 1, [ADD_SUB] = 1}, FROM_NOTHING(0)},
    {"aten.expm1", E, map_elements, 1, 1, "exp(x) - 1", .each = {[EXP] = 1, [ADD_SUB] = 1},
     FROM_OUTPUT([ADD_SUB] = 1, [MUL] = 1)},
    {"aten.log1p", E, map_elements, 1, 1, "log(1 + x)", .each = {[LOG] = 1, [ADD_SUB] = 1}},
    {"aten.logit", E, map_elements, 1, 1, "log(x / (1 - x))", .each = {[LOG] = 1, [DIV] = 1, [ADD_SUB] = 1}},
    {"aten.log_sigmoid", E, map_elements, 1, 1, "-log(1 + exp(-x))",
     .each = {[ABS] = 2, [EXP] = 1, [ADD_SUB] = 1, [LOG] = 1}},
    {"aten.special", E, map_elements, 1, 1, "a special function, such as lgamma, counted as erf is", .each = {[EXP] = 1}},
    {"aten.copysign", E, map_elements, 2, 2, "a with the sign of b", .each = {[ABS] = 1}},
    {"aten.nan_to_num", E, map_elements, 1, 1, "replaces NaN and both infinities", .each = {[CMP] = 3}},
    {"aten.atan2", E, map_elements, 2, 2, "the angle of the point (b, a)", .each = {[DIV] = 1, [EXP] = 1}},
    {"aten.hypot", E, map_elements, 2, 2, "sqrt(a a + b b)", .each = {[MUL] = 2, [ADD_SUB] = 1, [SQRT] = 1}},
    {"aten.logaddexp", E, map_elements, 2, 2, "log(exp(a) + exp(b))", .each = {[EXP] = 2, [ADD_SUB] = 1, [LOG] = 1}},
    {"aten.xlogy", E, map_elements, 2, 2, "a log(b)", .each = {[LOG] = 1, [MUL] = 1}},
    {"aten.lerp", E, map_elements, 3, 3, "a + c (b - a)", .each = {[ADD_SUB] = 2, [MUL] = 1},
     GRADIENT(.rule = lerp_gradient, .each = {[ADD_SUB] = 1, [MUL] = 1})},
    {"aten.addcmul", E, map_elements, 3, 3, "a + b c", .each = {[ADD_SUB] = 1, [MUL] = 1},
     GRADIENT(.summed = OPERAND(0), .rule = scaled_sum_gradient, .each = {[MUL] = 1})},
    {"aten.addcdiv", E, map_elements, 3, 3, "a + b / c", .each = {[ADD_SUB] = 1, [DIV] = 1},
     GRADIENT(.summed = OPERAND(0), .rule = scaled_sum_gradient, .each = {[MUL] = 1, [DIV] = 1})},
    {"aten.glu", E, map_elements, 2, 2, "a sigmoid(b)", .each = {SIGMOIDS(1), [EXP] = 1, [ADD_SUB] = 1}},
    {"aten.gru_gates", E, map_elements, 4, 4, "a GRU's next state: [reset, update, new, state]",
     .each = {SIGMOIDS(2), [EXP] = 3, [ADD_SUB] = 4, [MUL] = 3}, TWICE_THE_WORK},
    {"aten.lstm_gates", E, map_elements, 4, 4, "an LSTM's next cell: [input, forget, new, cell]",
     .each = {SIGMOIDS(2), [EXP] = 3, [ADD_SUB] = 3, [MUL] = 2}, TWICE_THE_WORK},
    {"aten.squared_error", E, map_elements, 2, 2, "(a - b) squared", .each = {[ADD_SUB] = 1, [MUL] = 1}},
    {"aten.absolute_error", E, map_elements, 2, 2, "|a - b|", .each = {[ADD_SUB] = 1, [ABS] = 1}},
    {"aten.huber", E, map_elements, 2, 2, "squared error near 0, and absolute error beyond",
     .each = {[ADD_SUB] = 1, [ABS] = 1, [CMP] = 1, [MUL] = 2}},
    {"aten.binary_cross_entropy", E, map_elements, 2, 2, "-b log(a) - (1 - b) log(1 - a)",
     .each = {[LOG] = 2, [MUL] = 2, [ADD_SUB] = 3}},
    {"aten.logit_cross_entropy", E, map_elements, 2, 2, "(1 - b) a + log(1 + exp(-a))",
     .each = {[ABS] = 1, [EXP] = 1, [LOG] = 1, [MUL] = 1, [ADD_SUB] = 3},
     FROM_INPUT(SIGMOIDS(1), [EXP] = 1, [ADD_SUB] = 2, [MUL] = 1)},
    {0},
};
/* clang-format on */
