#include "advice/losses.h"

#include "view/rows.h"

#include <math.h>
#include <stdlib.h>

static const struct op *forward_op(const struct result *result, int node)
{
    const struct op *op = result->plan->nodes.at[node].op;
    return op->forward ? op->forward : op;
}

/* Whether it reads or writes a tensor of this many elements. */
static bool touches(const struct result *result, int node, int64_t elements)
{
    const struct plan_node *planned = &result->plan->nodes.at[node];
    for (int i = 0; i < planned->operand_count; i++) {
        int tensor = plan_operands(result->plan, planned)[i];
        if (tensor >= 0 && result->tensors[tensor].elements == elements)
            return true;
    }
    return planned->output_count && result->tensors[planned->first_output].elements == elements;
}

static bool is_product(const struct result *result, int node)
{
    return family_is_product(result->plan->nodes.at[node].op->family);
}

/* The furthest batched product on the scores in one direction, before any other product; -1 if there is none. */
static int furthest_product(const struct result *result, int softmax, int step, int64_t scores)
{
    enum { REACH = 16 };
    int found = -1;
    for (int node = softmax + step; node >= 0 && node < result->plan->nodes.count && abs(node - softmax) <= REACH;
         node += step) {
        if (!is_product(result, node))
            continue;
        if (result->plan->nodes.at[node].op->family != FAMILY_MATMUL || result->nodes[node].work->gemm.batch <= 1 ||
            !touches(result, node, scores))
            break;
        found = node;
    }
    return found;
}

/* A trace has no dataflow. Attention is a softmax, or its gradient, between batched products that have a tensor of its
 * size, with the calls between them that have one too. */
static bool *find_unfused_attention(const struct result *result, struct arena *arena)
{
    bool *within = NEW(arena, bool, result->plan->nodes.count);
    for (int softmax = 0; softmax < result->plan->nodes.count; softmax++) {
        if (!launch_of(result, softmax) || !equal(forward_op(result, softmax)->name, "softmax"))
            continue;
        int64_t scores = result->tensors[result->plan->nodes.at[softmax].first_output].elements;
        int first = furthest_product(result, softmax, -1, scores), last = furthest_product(result, softmax, 1, scores);
        for (int node = first; first >= 0 && node <= last; node++)
            within[node] |= touches(result, node, scores);
    }
    return within;
}

/* An unknown node is named after its kernel, and keeps its call's name. */
static enum cause cause_of_unknown(const struct result *result, int node, struct arena *arena)
{
    const struct node *source = result->plan->nodes.at[node].source;
    const struct attr *was = node_attr(source, "was");
    const char *name = path_base(plan_node_name(result->plan, arena, node));
    if (names_collective(name) || (was && names_collective(was->text)))
        return CAUSE_COMMUNICATION;
    return names_host_copy(name) ? CAUSE_TRANSFER : CAUSE_UNKNOWN;
}

/* The first that fits. Convolutions' kernels are often called gemm too. */
const struct kernel_kind kernel_kinds[KERNEL_KIND_COUNT] = {
    {"attention", "attention attn fmha flash"},
    {"convolutions", "conv2d convol _conv fprop dgrad wgrad igemm winograd"},
    {"matrix products", "gemm gemv Cijk nvjet bmm matmul addmm aten::mm"},
    {"elementwise kernels", "elementwise triton_poi"},
    {"torch.compile's own loops", "Torch-Compiled CompiledFunction"},
};

static void add_by_name(struct loss *loss, const char *path, double ms, struct arena *arena)
{
    for (int kind = 0; kind < KERNEL_KIND_COUNT; kind++) {
        string_array marks = split_list(arena, kernel_kinds[kind].marks, " ");
        EACH (const char *const, mark, marks) {
            if (text_matches(path_base(path), *mark)) {
                loss->named_ms[kind] += ms;
                return;
            }
        }
    }
}

static enum cause cause_of(const struct result *result, int node, bool in_attention, struct arena *arena)
{
    static const enum cause by_family[FAMILY_COUNT] = {
        [FAMILY_ELEMENTWISE] = CAUSE_POINTWISE,
        [FAMILY_REDUCTION] = CAUSE_REDUCTION,
        [FAMILY_LAYOUT] = CAUSE_COPY,
        [FAMILY_VIEW] = CAUSE_COPY,
        [FAMILY_GATHER] = CAUSE_OTHER,
        [FAMILY_MATMUL] = CAUSE_MATMUL,
        [FAMILY_CONV] = CAUSE_CONV,
        [FAMILY_ATTENTION] = CAUSE_FUSED_ATTENTION,
        [FAMILY_COLLECTIVE] = CAUSE_COMMUNICATION,
        [FAMILY_OPAQUE] = CAUSE_OTHER,
    };
    const struct plan_node *planned = &result->plan->nodes.at[node];
    enum cause cause = launch_of(result, node) ? by_family[planned->op->family] : cause_of_unknown(result, node, arena);
    if (cause == CAUSE_COMMUNICATION || cause == CAUSE_TRANSFER)
        return cause;
    if (result->nodes[node].run->io_bytes > 0)
        return CAUSE_TRANSFER;
    if (planned->phase == PHASE_UPDATE || planned->phase == PHASE_RECOMPUTE)
        return planned->phase == PHASE_UPDATE ? CAUSE_UPDATE : CAUSE_RECOMPUTE;
    if (cause == CAUSE_UNKNOWN)
        return cause;
    if (in_attention)
        return CAUSE_ATTENTION;
    if (cause == CAUSE_MATMUL)
        return launch_demand(result, node).traits & TRAIT(UNALIGNED) ? CAUSE_UNALIGNED : cause;
    if (planned->op->is_generated)
        return CAUSE_GENERATED;
    return planned->op->flags & OP_ONLY_COPIES ? CAUSE_COPY : cause;
}

/* A generic machine's peak rates say nothing of the device that was traced. */
static double least_ms(const struct result *result, int node, enum cause cause)
{
    const struct device *device = &result->config.device;
    if (!launch_of(result, node) || device->generic)
        return 0;
    struct row row = node_row(result, node);
    struct demand demand = launch_demand(result, node);
    switch (cause) {
    case CAUSE_COMMUNICATION: return row.sum.duration_ms;
    case CAUSE_UNALIGNED: return aligned_ms(&demand, device) * result->nodes[node].runs;
    case CAUSE_ATTENTION: return is_product(result, node) ? row.peak_compute_ms : 0;
    default: return cause < CAUSE_MATMUL ? 0 : row.ideal_ms;
    }
}

void find_losses(const struct result *result, const struct run_times *run, struct arena *arena,
                 struct loss losses[CAUSE_COUNT])
{
    const bool *in_attention = find_unfused_attention(result, arena);
    double worst_ms[CAUSE_COUNT] = {0};
    memset(losses, 0, CAUSE_COUNT * sizeof *losses);
    for (int node = 0; node < result->plan->nodes.count; node++) {
        double measured = result->measured_ms[node];
        if (!(measured > 0))
            continue;
        enum cause cause = cause_of(result, node, in_attention[node], arena);
        struct loss *loss = &losses[cause];
        double least = fmin(least_ms(result, node, cause), measured);
        if (!loss->measured_ms || measured - least > worst_ms[cause]) {
            worst_ms[cause] = measured - least;
            loss->worst = node;
        }
        loss->measured_ms += measured;
        loss->least_ms += least;
        loss->lost_ms += measured - least;
        loss->unknown |= !launch_of(result, node);
        if (cause == CAUSE_UNKNOWN)
            add_by_name(loss, plan_node_name(result->plan, arena, node), measured, arena);
    }
    losses[CAUSE_COMMUNICATION].lost_ms = run->whole_ms ? fmin(run->exposed_ms, losses[CAUSE_COMMUNICATION].measured_ms)
                                                        : losses[CAUSE_COMMUNICATION].measured_ms;
}

double traced_run_ms(const struct result *result, const struct run_times *run)
{
    return run->whole_ms > 0 ? run->whole_ms : result->summary.total_measured_ms;
}

double traced_saving(const struct result *before, const struct result *after, const struct run_times *run)
{
    double saved = 0;
    for (int node = 0; before->plan->nodes.count == after->plan->nodes.count && node < before->plan->nodes.count;
         node++) {
        double was = before->nodes[node].run->duration_ms, is = after->nodes[node].run->duration_ms;
        if (launch_of(before, node) && launch_of(after, node) && was > 0 && before->measured_ms[node] > 0)
            saved += before->measured_ms[node] * (1 - is / was);
    }
    return saved ? fmin(saved / traced_run_ms(before, run), 1) : 0;
}
