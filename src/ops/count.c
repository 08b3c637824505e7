/* Counting rules that several operators share. */
#include "ops/call.h"

#include "base/units.h"

void count_product(struct call *call, enum class class, const char *formula, const double *factors, int count)
{
    double product = 1;
    for (int i = 0; i < count; i++)
        product *= factors[i];
    call->work->counts[class] += product;
    if (!call->notes || product == 0)
        return;
    text_printf(call->notes, "%s: %s =", class_names[class], formula);
    for (int i = 0; count > 1 && i < count; i++)
        text_printf(call->notes, " %s %s", format_grouped(factors[i]).text, i + 1 < count ? "x" : "=");
    text_printf(call->notes, " %s\n", format_grouped(product).text);
}

void count_each(struct call *call, const uint8_t each[CLASS_COUNT], const char *what, double elements)
{
    for (enum class class = MAC; class < CLASS_COUNT; class ++) {
        if (each[class] == 1)
            COUNT(call, class, what, elements);
        else if (each[class])
            COUNT(call, class, call->notes ? arena_printf(call->arena, "%d x %s", each[class], what) : "", each[class],
                  elements);
    }
}

enum class combining_class(enum arithmetic arithmetic) {
    return arithmetic == PRODUCT                           ? MUL
           : arithmetic == LEAST || arithmetic == GREATEST ? CMP
                                                           : ADD_SUB;
}

void count_reduction(struct call *call, enum class class, double outputs, double inputs, int axes)
{
    COUNT(call, class, "results x (elements in each - 1)", outputs, MAX(inputs - 1, 0));
    COUNT(call, REDUCTION, "results x reduced axes", outputs, axes);
}

void count_gemm(struct call *call, struct gemm gemm, const struct tensor *a, const struct tensor *b)
{
    call->work->gemm = gemm;
    /* A runtime drops the dequantising around a product of two 8-bit operands, and multiplies integers. */
    bool quantised = a->quantised && b->quantised && dtype_bits(a->quantised) <= 8 && dtype_bits(b->quantised) <= 8;
    call->work->dtype = quantised ? a->quantised : a->dtype;
    COUNT(call, MAC, "batch x m x n x k", gemm.batch, gemm.m, gemm.n, gemm.k);
}

/* A kernel tiles rows as it would a product with one column. */
static void note_rows(struct call *call, double rows, double width)
{
    call->work->gemm = (struct gemm){1, rows, 1, width};
}

void count_softmax(struct call *call, double rows, double width)
{
    note_rows(call, rows, width);
    count_reduction(call, CMP, rows, width, 1);
    count_each(call, (const uint8_t[CLASS_COUNT]){[ADD_SUB] = 1, [EXP] = 1, [DIV] = 1}, "softmax elements",
               rows * width);
    count_reduction(call, ADD_SUB, rows, width, 1);
}

void count_layer_norm(struct call *call, double rows, double width, int axes, bool centred)
{
    note_rows(call, rows, width);
    if (centred) {
        count_reduction(call, ADD_SUB, rows, width, axes);
        COUNT(call, DIV, "means", rows);
        COUNT(call, ADD_SUB, "rows x width, centring", rows, width);
    }
    COUNT(call, MUL, "rows x width, squaring", rows, width);
    count_reduction(call, ADD_SUB, rows, width, axes);
    count_each(call, (const uint8_t[CLASS_COUNT]){[ADD_SUB] = 1, [DIV] = 2, [SQRT] = 1}, "rows", rows);
    COUNT(call, MUL, "rows x width, normalising", rows, width);
}

void count_activation(struct call *call, const char *name, double elements)
{
    if (!*name || loosely_equal(name, "none"))
        return;
    for (const struct op *op = elementwise_ops; op->name; op++) {
        if (loosely_equal(name, op->name)) {
            count_each(call, op->each, "activated elements", elements);
            return;
        }
    }
    undetermined(call, "its activation is not one that graphcost knows");
}
