/* Kernels that are known by their buffers and sizes alone, as a trace records those of torch.compile. */
#include "ops/gradient.h"

static void emit_stated(struct call *call)
{
    struct ints sizes = required_ints(call, "shape", -1);
    struct shape shape = {0};
    append_dims(call, &shape, sizes.at, sizes.count);
    emit(call, 0, attr_dtype(call, "dtype", DTYPE_DEFAULT), &shape);
}

static double stated_size(const struct call *call, const char *name, int64_t otherwise)
{
    return (double)positive(call, attr_int(call, name, otherwise), name);
}

static void count_steps(struct call *call, double elements)
{
    for (enum class class = ADD_SUB; class < REDUCTION; class ++)
        if (node_attr(call->node, class_names[class]))
            COUNT(call, class, "steps x elements", stated_size(call, class_names[class], 1), elements);
}

static void pointwise(struct call *call)
{
    emit_stated(call);
    count_steps(call, stated_size(call, "rows", 1));
}

static void reduction(struct call *call)
{
    double rows = stated_size(call, "rows", 1), width = stated_size(call, "width", 1);
    emit_stated(call);
    call->work->gemm = (struct gemm){1, rows, 1, width};
    count_steps(call, rows * width);
    COUNT(call, REDUCTION, "rows", rows);
}

static void product(struct call *call)
{
    struct gemm gemm = {stated_size(call, "matrices", 1), stated_size(call, "m", 1), stated_size(call, "n", 1),
                        stated_size(call, "k", 1)};
    emit_stated(call);
    count_gemm(call, gemm, operand(call, 0), operand(call, 1));
    count_steps(call, gemm.batch * gemm.m * gemm.n);
}

#define STATED(sizes) \
    "shape:ints dtype:dtype add_sub mul div pow exp log sqrt abs cmp " sizes, .flags = OP_NEVER_FOLDED, UNKNOWN_GRADIENT

/* clang-format off */
const struct op compiled_ops[] = {
    {"inductor.pointwise", FAMILY_ELEMENTWISE, pointwise, 0, ANY, "a generated kernel; a class's key counts steps for each of `rows`",
     STATED("rows"), .is_generated = true},
    {"inductor.reduction", FAMILY_REDUCTION, reduction, 0, ANY, "a generated kernel that reduces `rows` of `width`",
     STATED("rows width"), .is_generated = true},
    {"inductor.product", FAMILY_MATMUL, product, 2, ANY, "a generated product and its epilogue: [a, b, other buffers...]",
     STATED("matrices m n k"), .roles.weights = 1, .is_generated = true},
    {"aten.block_scaled_mm", FAMILY_MATMUL, product, 2, ANY, "a product with a scale for each block of values: [a, b, scales...]",
     STATED("m n k"), .roles.weights = 1},
    {0},
};
/* clang-format on */
