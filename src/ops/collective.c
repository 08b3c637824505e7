/* Collectives over a ring. The figures are one device's. */
#include "ops/call.h"

#include "base/units.h"

static void collective(struct call *call)
{
    const struct tensor *x = operand(call, 0);
    enum collective kind = call->op->collective;
    int64_t ranks = positive(call, required_int(call, "ranks"), "ranks");
    struct shape shape;
    copy_shape(&shape, x);
    if (kind == ALL_GATHER || kind == REDUCE_SCATTER) {
        int64_t *size = &shape.dims[attr_axis(call, 0, x)];
        *size = kind == ALL_GATHER ? checked_mul(call, *size, ranks) : exact_div(call, *size, ranks, "ranks");
    }
    emit(call, 0, x->dtype, &shape);
    double r = (double)ranks, larger = x->bytes * (kind == ALL_GATHER ? r : 1), rounds = kind == ALL_REDUCE ? 2 : 1;
    call->work->ranks = (int)MIN(ranks, INT32_MAX);
    call->work->communication_bytes = rounds * larger * (r - 1) / r;
    if (kind == ALL_REDUCE || kind == REDUCE_SCATTER)
        COUNT(call, ADD_SUB, "elements x (ranks - 1) / ranks", (double)x->elements * (r - 1) / r);
    if (call->notes)
        text_printf(call->notes, "sent: rounds x bytes x (ranks - 1) / ranks = %g x %s x %g / %g = %s\n", rounds,
                    format_grouped(larger).text, r - 1, r, format_grouped(call->work->communication_bytes).text);
}

#define COLLECTIVE(name, description) \
    name, FAMILY_COLLECTIVE, collective, 1, 1, description, "ranks axis mesh:tp|cp|ep|dp|pp", .flags = OP_NEVER_FOLDED

const struct op collective_ops[] = {
    {COLLECTIVE("all_reduce", "every device gets the sum"), .collective = ALL_REDUCE},
    {COLLECTIVE("all_gather", "every device gets all the parts"), .collective = ALL_GATHER},
    {COLLECTIVE("reduce_scatter", "each device gets its part of the sum"), .collective = REDUCE_SCATTER},
    {COLLECTIVE("all_to_all", "each device sends a part to each other"), .collective = ALL_TO_ALL},
    {0},
};
