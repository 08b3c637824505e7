/* Optimisers' calls, which work on lists of tensors. */
#include "trace/reader.h"

/* The call that it repeats over its lists, on one tensor in place of each list. */
static void lower_foreach(struct aten_call *call)
{
    const char *each = call->op + strlen("_foreach_");
    for (int i = 0; i < call->arg_count; i++) {
        struct aten_arg *arg = &call->args[i];
        int64_t elements = 0;
        if (arg->kind != ATEN_TENSORS) {
            arg->count = MIN(arg->count, 1);
            continue;
        }
        if (!arg->count)
            aten_refuse(call);
        for (int j = 0; j < arg->count; j++)
            elements += elements_of(arg->tensors[j]);
        if (i && arg->count == 1 && !arg->tensors[0]->rank)
            continue;
        bind_operand(call, "flat", arg->tensors[0]->dtype, &elements, 1);
        *arg = (struct aten_arg){.kind = ATEN_TENSORS, .count = 1, .tensors = aten_arg(call, "flat")->tensors};
    }
    call->op = equal(each, "norm") ? "linalg_vector_norm" : each;
    call->arg_count = equal(each, "norm") ? MIN(call->arg_count, 2) : call->arg_count;
    lower_by(call, aten_find(call->aten, call->op), NULL);
}

/* clang-format off */
const struct aten_row traced_update_rows[] = {
    {"_foreach_add _foreach_sub _foreach_mul _foreach_div _foreach_addcmul _foreach_addcdiv _foreach_lerp _foreach_sqrt "
     "_foreach_rsqrt _foreach_neg _foreach_abs _foreach_sign _foreach_exp _foreach_pow _foreach_reciprocal _foreach_maximum "
     "_foreach_minimum _foreach_clamp_min _foreach_clamp_max _foreach_zero _foreach_copy _foreach_norm", "self", .lower = lower_foreach},
    {0},
};
/* clang-format on */
