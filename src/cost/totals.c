/* The summary, and the warnings that only the whole run shows. */
#include "cost/passes.h"

#include <math.h>

static void warn_of_folded_outputs(struct result *result)
{
    const struct plan *plan = result->plan;
    int count = 0, first = -1;
    for (int i = plan->tensors.count - 1; i >= 0; i--) {
        int producer = plan->tensors.at[i].producer;
        if (plan->tensors.at[i].is_output && producer >= 0 && result->nodes[producer].status == STATUS_FOLDED) {
            first = i;
            count++;
        }
    }
    if (count)
        result_warn(result, WARNING_NODE,
                    "the output '%s'%s depends on no input, so it is folded and costs nothing; declare what varies "
                    "under `inputs`, or set fold=false",
                    plan_tensor_name(plan, &result->arena, first), count > 1 ? ", among others," : "");
}

static void warn_of_missing_rates(struct result *result, unsigned product_dtypes)
{
    const struct device *device = &result->config.device;
    for (enum dtype dtype = F64; dtype < DTYPE_COUNT && has_matrix_rates(device); dtype++)
        if (product_dtypes >> dtype & 1 && !matrix_rate(device, dtype))
            result_warn(result, WARNING_DEVICE,
                        "%s has no matrix rate for %s, so those products run at throughput_gflops; set "
                        "matrix_gflops.%s, or choose another dtype",
                        device->name, dtype_name(dtype), dtype_name(dtype));
}

static void add_up_nodes(struct result *result)
{
    struct figures sum = {0};
    unsigned product_dtypes = 0;
    double longest = -1, useful_macs = 0;
    result->slowest = -1;
    for (int i = 0; i < result->plan->nodes.count; i++) {
        struct node_cost *cost = &result->nodes[i];
        result->summary.unknown_nodes += cost->status == STATUS_UNKNOWN;
        if (cost->status != STATUS_RUNS)
            continue;
        double useful = result->plan->nodes.at[i].phase == PHASE_RECOMPUTE ? 0 : 1 - cost->work->masked;
        cost->run.useful_flops = cost->run.flops * useful;
        figures_add(&sum, &cost->run, cost->runs);
        useful_macs += cost->run.macs * useful * cost->runs;
        product_dtypes |= cost->run.macs ? 1U << cost->work->dtype : 0;
        if (cost->run.latency_ms * cost->runs > longest) {
            longest = cost->run.latency_ms * cost->runs;
            result->slowest = i;
        }
    }
    summary_take(&result->summary, &sum);
    result->summary.node_count = result->plan->nodes.count;
    enum dtype dtype = result->dtype == F32 && result->config.product_dtype == TF32 ? TF32 : result->dtype;
    double possible_flops = product_rate(&result->config.device, dtype) * 1e6 * sum.latency_ms;
    result->summary.mfu = possible_flops > 0 && !result->summary.unknown_nodes ? 2 * useful_macs / possible_flops : NAN;
    warn_of_missing_rates(result, product_dtypes);
}

/* For each tensor, the share of it that one item uses: all, but for experts and what does not run. */
static const double *used_shares(struct pass *pass)
{
    const struct result *result = pass->result;
    const struct plan *plan = result->plan;
    double *used = NEW(&pass->scratch, double, plan->tensors.count);
    for (int i = plan->nodes.count - 1; i >= 0; i--) {
        const struct plan_node *node = &plan->nodes.at[i];
        const struct node_cost *cost = &result->nodes[i];
        if (cost->status == STATUS_SKIPPED || node->phase != PHASE_FORWARD)
            continue;
        double share = cost->ordered ? 1 - cost->work->idle : 0;
        for (int id = node->first_output; !cost->ordered && id < node->first_output + node->output_count; id++)
            share = plan->tensors.at[id].is_output ? 1 : MAX(share, used[id]);
        for (const int *id = plan_operands(plan, node), *end = id + node->operand_count; id < end; id++)
            if (*id >= 0)
                used[*id] = MAX(used[*id], share);
    }
    return used;
}

static void count_params(struct pass *pass)
{
    struct result *result = pass->result;
    const double *used = used_shares(pass);
    for (int i = 0; i < result->plan->tensors.count; i++) {
        if (!plan_is_param(result->plan, i))
            continue;
        result->summary.param_count += (double)result->tensors[i].elements;
        result->summary.active_params += round(used[i] * (double)result->tensors[i].elements);
        result->summary.param_bytes += result->tensors[i].bytes;
    }
}

void add_up(struct pass *pass)
{
    struct result *result = pass->result;
    struct summary *summary = &result->summary;
    const struct graph *graph = result_graph(result);
    if (pass->node_warnings > MOST_NODE_WARNINGS)
        result_warn(result, WARNING_NODE, "%d more nodes have warnings like these",
                    pass->node_warnings - MOST_NODE_WARNINGS);
    add_up_nodes(result);
    count_params(pass);
    warn_of_folded_outputs(result);
    if (!isfinite(summary->total_latency_ms + summary->total_weighted_cost + summary->total_flops +
                  summary->total_traffic_bytes))
        fail(pass->fault, graph->top.place,
             "the costs are too large to hold; use smaller dims, trip counts or weights");
    double items = graph->items && !pass->items_unknown
                       ? (double)frame_evaluate(result->frames, graph->items) * result_microbatches(result)
                       : NAN;
    summary->items_per_s =
        summary->total_latency_ms > 0 && !summary->unknown_nodes ? items / summary->total_latency_ms * 1e3 : NAN;
}
