/* Quantising, and the elementwise operators that run on quantised data. */
#include "ops/gradient.h"

static void count_outputs(struct call *call, double elements)
{
    count_each(call, call->op->each, "output elements", elements);
}

static void quantize_linear(struct call *call)
{
    const struct tensor *zero = optional(call, 2);
    count_outputs(call,
                  emit_like(call, 0, zero ? zero->dtype : attr_dtype(call, "output_dtype", U8), operand(call, 0)));
}

static void dequantize_linear(struct call *call)
{
    const struct tensor *x = operand(call, 0), *scale = operand(call, 1);
    count_outputs(call, emit_like(call, 0, attr_dtype(call, "output_dtype", scale->dtype), x));
    call->out->quantised = x->dtype;
}

static void dynamic_quantize_linear(struct call *call)
{
    const struct tensor *x = operand(call, 0);
    count_outputs(call, emit_like(call, 0, U8, x));
    for (int bound = 0; bound < 2; bound++)
        count_reduction(call, CMP, 1, (double)x->elements, x->rank);
    emit(call, 1, x->dtype, &(struct shape){0});
    emit(call, 2, U8, &(struct shape){0});
}

static void quantised_map(struct call *call)
{
    struct shape shape = {0};
    enum dtype dtype = U8;
    for (int i = 0; i < call->op->max_in; i++) {
        if (!op_has_operand(call->op->data_operands, i))
            continue;
        const struct tensor *data = operand(call, i);
        if (!broadcast(&shape, data->dims, data->rank))
            reject(call, "%s and %s do not broadcast", SHAPE(&shape), SHAPE(data));
        dtype = data->dtype;
    }
    count_outputs(call, emit(call, 0, dtype, &shape));
}

#define E FAMILY_ELEMENTWISE
#define QUANTISE_STEPS .each = {[DIV] = 1, [ABS] = 1, [ADD_SUB] = 1, [CMP] = 2}

/* clang-format off */
const struct op quantise_ops[] = {
    {"quantize_linear", E, quantize_linear, 2, 3, "clip(round(x / scale) + zero)",
     "axis block_size output_dtype:dtype precision saturate", "ms.quantize_linear", .flags = OP_QUANTISES_INPUT,
     QUANTISE_STEPS, UNKNOWN_GRADIENT},
    {"dequantize_linear", E, dequantize_linear, 2, 3, "(x - zero) * scale", "axis block_size output_dtype:dtype",
     "ms.dequantize_linear", .each = {[ADD_SUB] = 1, [MUL] = 1}, NO_GRADIENT},
    {"dynamic_quantize_linear", E, dynamic_quantize_linear, 1, 1, "finds x's range, then quantises to u8",
     .min_out = 3, .max_out = 3, .flags = OP_QUANTISES_INPUT, QUANTISE_STEPS, UNKNOWN_GRADIENT},
    {"ms.qlinear_add", E, quantised_map, 7, 8, "a + b, quantised", .data_operands = OPERAND(0) | OPERAND(3),
     .each = {[ADD_SUB] = 4, [MUL] = 2, [ABS] = 1, [CMP] = 2}, UNKNOWN_GRADIENT},
    {"ms.qlinear_mul", E, quantised_map, 7, 8, "a * b, quantised", .data_operands = OPERAND(0) | OPERAND(3),
     .each = {[ADD_SUB] = 3, [MUL] = 2, [ABS] = 1, [CMP] = 2}, UNKNOWN_GRADIENT},
    {"ms.qlinear_sigmoid", E, quantised_map, 4, 5, "sigmoid, quantised", .data_operands = OPERAND(0),
     .each = {[ADD_SUB] = 3, [MUL] = 1, [EXP] = 1, [DIV] = 2, [ABS] = 2, [CMP] = 2}, UNKNOWN_GRADIENT},
    {"ms.qlinear_leaky_relu", E, quantised_map, 4, 5, "leaky_relu, quantised", "alpha:real", .data_operands = OPERAND(0),
     .each = {[ADD_SUB] = 2, [MUL] = 2, [ABS] = 1, [CMP] = 3}, UNKNOWN_GRADIENT},
    {"ms.qlinear_where", E, quantised_map, 9, 9, "where, quantised", .data_operands = OPERAND(0) | OPERAND(1) | OPERAND(4),
     .each = {[ADD_SUB] = 2, [MUL] = 1, [ABS] = 1, [CMP] = 3}, UNKNOWN_GRADIENT},
    {0},
};
/* clang-format on */
