/* One evaluation, from settings to totals. */
#include "cost/passes.h"

#include <math.h>

struct evaluation {
    struct pass pass;
    const struct catalog *catalog;
    const struct graph *graph;
    struct plan **plans;
    const setting_array *settings;
    const struct measurer *measurer;
    bool configured; /* the settings were understood, so a failure is one of sizes */
};

void result_warn(struct result *result, enum warning_kind kind, const char *format, ...)
{
    struct text text = {.arena = &result->arena};
    va_list args;
    va_start(args, format);
    text_vprintf(&text, format, args);
    va_end(args);
    PUSH(&result->arena, result->warnings, text_string(&text));
    PUSH(&result->arena, result->warning_kinds, kind);
}

int64_t result_dim(const struct result *result, int dim)
{
    return result->frames[0].bindings[dim].value;
}

static void bind_frames(struct result *result)
{
    const struct plan *plan = result->plan;
    result->frames = NEW(&result->arena, struct frame, plan->scopes.count);
    for (int i = 0; i < plan->scopes.count; i++) {
        const struct scope *scope = &plan->scopes.at[i];
        const struct use *use = scope->node ? scope->node->use : NULL;
        struct binding *bindings = NEW(&result->arena, struct binding, frame_binding_count(scope->block, use));
        result->frames[i] = (struct frame){
            &result->dims, use ? &result->frames[scope->parent] : NULL, scope->block, use, scope->index, bindings};
        frame_bind(&result->frames[i]);
    }
}

static void warn_of_assumptions(struct result *result)
{
    const struct graph *graph = result_graph(result);
    struct text assumed = {.arena = &result->arena};
    for (int i = 0; i < graph->warnings.count; i++)
        result_warn(result, WARNING_FILE, "%s", graph->warnings.at[i]);
    for (int i = 0; i < graph->top.dims.list.count && assumed.count < 400; i++) {
        const struct dim *dim = &graph->top.dims.list.at[i];
        if (dim->assumed && !result->config.dims[i].value)
            text_printf(&assumed, "%s%s=%" PRId64, assumed.count ? " " : "", graph_name(graph, dim->name),
                        result_dim(result, i));
    }
    if (assumed.count)
        result_warn(result, WARNING_ASSUMED, "assumed %s, which the file leaves open (-D NAME=SIZE sets a dim)",
                    text_string(&assumed));
}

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

static void scale_by_runs(struct node_cost *cost)
{
    double *const figures[] = {
        &cost->flops,     &cost->weighted_cost, &cost->traffic_bytes, &cost->io_bytes, &cost->compute_ms,
        &cost->memory_ms, &cost->latency_ms,    &cost->alone_bytes,   &cost->alone_ms, &cost->work.communication_bytes,
    };
    for (size_t i = 0; i < LENGTH(figures); i++)
        *figures[i] *= cost->runs;
    for (int i = 0; i < CLASS_COUNT; i++)
        cost->work.counts[i] *= cost->runs;
}

static void add_up(struct result *result)
{
    const struct device *device = &result->config.device;
    struct summary *summary = &result->summary;
    unsigned product_dtypes = 0;
    summary->node_count = result->plan->nodes.count;
    result->slowest = -1;
    for (int i = 0; i < result->plan->nodes.count; i++) {
        struct node_cost *cost = &result->nodes[i];
        summary->unknown_nodes += cost->status == STATUS_UNKNOWN;
        if (cost->status != STATUS_RUNS)
            continue;
        if (cost->runs != 1)
            scale_by_runs(cost);
        if (result->slowest < 0 || cost->latency_ms > result->nodes[result->slowest].latency_ms)
            result->slowest = i;
        summary->total_flops += cost->flops;
        summary->total_macs += cost->work.counts[MAC];
        summary->total_weighted_cost += cost->weighted_cost;
        summary->total_traffic_bytes += cost->traffic_bytes;
        summary->total_communication_bytes += cost->work.communication_bytes;
        summary->total_io_bytes += cost->io_bytes;
        summary->total_latency_ms += cost->latency_ms;
        if (cost->group < 0 || result->members[result->groups.at[cost->group].first] == i)
            summary->launches += cost->runs;
        product_dtypes |= cost->work.counts[MAC] ? 1U << cost->work.dtype : 0;
    }
    for (enum dtype dtype = F64; dtype < DTYPE_COUNT && has_matrix_rates(device); dtype++)
        if (product_dtypes >> dtype & 1 && !matrix_rate(device, dtype))
            result_warn(result, WARNING_DEVICE,
                        "%s has no matrix rate for %s, so those products run at throughput_gflops; set "
                        "matrix_gflops.%s, or choose another dtype",
                        device->name, dtype_name(dtype), dtype_name(dtype));
}

static void run_passes(void *context)
{
    struct evaluation *evaluation = context;
    struct pass *pass = &evaluation->pass;
    struct result *result = pass->result;
    struct summary *summary = &result->summary;
    const struct graph *graph = evaluation->graph;
    config_build(&result->config, &result->arena, pass->fault, evaluation->catalog, graph, evaluation->settings);
    pass->fault->progress = 0;
    evaluation->configured = true;
    result->dims = (struct dim_context){graph, pass->fault, .edits = result->config.dims};
    result->dtype = result->config.dtype ? result->config.dtype : graph->dtype;
    result->plan = plan_for(evaluation->plans, &result->dims);
    result->plan->references++;
    bind_frames(result);
    warn_of_assumptions(result);
    declare_tensors(pass);
    infer_shapes(pass);
    require_globs_matched(pass);
    index_readers(pass);
    fuse_nodes(pass);
    measure_memory(pass);
    price_launches(pass);
    add_up(result);
    warn_of_folded_outputs(result);
    if (!isfinite(summary->total_latency_ms + summary->total_weighted_cost + summary->total_flops +
                  summary->total_traffic_bytes))
        fail(pass->fault, graph->top.place,
             "the costs are too large to hold; use smaller dims, trip counts or weights");
    double items = graph->items ? (double)frame_evaluate(result->frames, graph->items) : NAN;
    summary->items_per_s =
        summary->total_latency_ms > 0 && !summary->unknown_nodes ? items / summary->total_latency_ms * 1e3 : NAN;
    summary->total_measured_ms = summary->unmatched_measured_ms = NAN;
    result->complete = true;
    if (evaluation->measurer)
        evaluation->measurer->join(evaluation->measurer->context, pass->fault, result);
}

struct result *evaluate(struct fault *fault, const struct catalog *catalog, const struct graph *graph,
                        struct plan **plans, const setting_array *settings, const struct measurer *measurer)
{
    struct result *result = arena_owner_new(sizeof *result);
    struct evaluation evaluation = {
        {.result = result, .fault = fault}, catalog, graph, plans, settings, .measurer = measurer};
    bool done = attempt(fault, run_passes, &evaluation);
    arena_free(&evaluation.pass.scratch);
    if (!done) {
        result_free(result);
        if (fault->kind == FAULT_INPUT)
            fault->kind = evaluation.configured ? FAULT_SIZES : FAULT_SETTING;
        fail_again(fault);
    }
    return result;
}

void result_free(struct result *result)
{
    if (result)
        plan_release(result->plan);
    arena_owner_free(result);
}
