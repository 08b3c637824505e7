/* Optimisers' calls, which work on lists of tensors. */
#include "trace/reader.h"

/* 0 if the list's sizes are not recorded. */
static int64_t elements_in(const struct aten_arg *list)
{
    int64_t elements = 0;
    for (int i = 0; i < list->count; i++)
        elements += elements_of(list->tensors[i]);
    return elements;
}

/* The call that it repeats over its lists, on one tensor in place of each list. */
static void lower_foreach(struct aten_call *call)
{
    const char *each = call->op + strlen("_foreach_");
    for (int i = 0; i < call->arg_count; i++) {
        struct aten_arg *arg = &call->args[i];
        if (arg->kind != ATEN_TENSORS) {
            arg->count = MIN(arg->count, 1);
        } else if (!arg->count) {
            aten_refuse(call);
        } else if (arg->count > 1) {
            bind_operand(call, "flat", arg->tensors[0]->dtype, (int64_t[]){elements_in(arg)}, 1);
            *arg = (struct aten_arg){.kind = ATEN_TENSORS, .count = 1, .tensors = aten_arg(call, "flat")->tensors};
        }
    }
    call->op = equal(each, "norm") ? "linalg_vector_norm" : each;
    call->arg_count = equal(each, "norm") ? MIN(call->arg_count, 2) : call->arg_count;
    lower_by(call, aten_find(call->aten, call->op), NULL);
}

static void add_step(struct aten_call *call, enum dtype dtype, int64_t elements, int moments)
{
    static const char *const recipes[] = {"optimizer=sgd >0", "first optimizer=momentum >0 >new_first",
                                          "first second optimizer=adamw >0 >new_first >new_second"};
    bind_operand(call, "params", dtype, &elements, 1);
    bind_like(call, "gradients", "params");
    bind_like(call, "first", "params");
    bind_like(call, "second", "params");
    aten_follow(call, "optimizer_step params gradients %s", recipes[moments]);
}

static void lower_fused(struct aten_call *call)
{
    int moments = strstr(call->op, "adam") ? 2 : aten_real(call, "momentum", 0) > 0;
    enum dtype dtype = aten_tensor(call, "self")->dtype;
    add_step(call, dtype, elements_in(aten_arg(call, "self")), moments);
}

/* A whole step is one node only if one of its calls has no sizes. SGD with momentum scales its buffers in place. */
static void lower_step(struct aten_call *call)
{
    const struct traced_call *traced = (const struct traced_call *)call;
    const struct trace_reader *reader = traced->reader;
    const struct host_frame *step = &reader->trace->frames.at[traced->frame];
    const struct stepped_params *params = reader->stepped ? reader->stepped[traced->frame] : NULL;
    const char *optimizer = optimizer_of(reader->trace, step);
    bool lacks_sizes = false, has_momentum = false;
    for (int frame = traced->frame + 1; frame < step->end; frame++) {
        struct aten_call inner = {.aten = call->aten, .op = ""};
        if (!frame_launches(reader->trace, frame) ||
            read_arguments(&inner, reader->trace, &reader->trace->frames.at[frame]))
            continue;
        lacks_sizes |= inner.arg_count && inner.args[0].kind == ATEN_TENSORS && !inner.args[0].count;
        has_momentum |= equal(frame_name(reader, frame), "aten::_foreach_mul_");
        if (equal(frame_name(reader, frame), "aten::_fused_sgd_") && inner.arg_count > 4)
            has_momentum |= inner.args[4].kind == ATEN_REALS && inner.args[4].count && inner.args[4].reals[0] > 0;
    }
    if (!optimizer || !among_words("Adam.step AdamW.step SGD.step", optimizer) || !lacks_sizes)
        aten_refuse(call);
    if (!params || params->steps > 1 || !params->elements)
        aten_refuse(call);
    add_step(call, params->dtype, params->elements, optimizer[0] == 'A' ? 2 : has_momentum);
}

/* clang-format off */
const struct aten_row traced_update_rows[] = {
    {"_foreach_add _foreach_sub _foreach_mul _foreach_div _foreach_addcmul _foreach_addcdiv _foreach_lerp _foreach_sqrt "
     "_foreach_rsqrt _foreach_neg _foreach_abs _foreach_sign _foreach_exp _foreach_pow _foreach_reciprocal _foreach_maximum "
     "_foreach_minimum _foreach_clamp_min _foreach_clamp_max _foreach_zero _foreach_copy _foreach_norm", "self", .lower = lower_foreach},
    {"_fused_adam _fused_adamw", "self", .lower = lower_fused},
    {"_fused_sgd", "self grads momentum_buffer_list weight_decay momentum", .lower = lower_fused},
    {"Optimizer.step", "", .lower = lower_step},
    {0},
};
/* clang-format on */
