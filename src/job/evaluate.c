#include "job/evaluate.h"

#include "base/stop.h"
#include "fuse/grouping.h"
#include "job/pipeline.h"
#include "job/serve.h"
#include "rewrite/rewrites.h"
#include "train/train.h"

struct evaluation {
    struct pass pass;
    const struct catalog *catalog;
    const struct graph *graph;
    struct plan **plans;
    const setting_array *settings;
    const struct measurer *measurer;
    const struct step_size *step; /* if it is one step of a request */
    bool configured;              /* the settings were understood, so a failure is one of sizes */
};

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
    if (graph->assumes_dtype && !result->config.dtype)
        result_warn(result, WARNING_FILE, "the file names no dtype, so %s is taken; --dtype sets another",
                    dtype_name(graph->dtype));
    EACH (const struct dim_check, check, graph->checks)
        if (check->only_warns && !frame_evaluate(result->frames, check->holds))
            result_warn(result, WARNING_SIZE, "%s %s", graph_name(graph, check->dim), check->otherwise);
    for (int i = 0; i < result->plan->warnings.count; i++)
        result_warn(result, WARNING_NODE, "%s", result->plan->warnings.at[i]);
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

/* They are not refused, so that the mode can be switched with everything else left set. */
static void warn_of_idle_settings(struct result *result, enum mode mode, enum setting_group group, const char *job)
{
    struct text idle = {.arena = &result->arena};
    EACH (const struct setting, setting, result->config.settings) {
        const struct setting_kind *kind = result->config.mode == mode ? NULL : setting_kind_of(setting->key);
        if (kind && kind->group == group && !among_words("lora lora_rank", setting->key))
            text_add_item(&idle, ", ", setting->key);
    }
    if (idle.count)
        result_warn(result, WARNING_SETTING, "only %s uses %s; set mode=%s", job, text_string(&idle),
                    mode == MODE_TRAIN ? "train" : "serve");
}

static void make_plan(struct evaluation *evaluation)
{
    struct result *result = evaluation->pass.result;
    struct fault *fault = evaluation->pass.fault;
    const struct graph *graph = evaluation->graph;
    config_build(&result->config, &result->arena, fault, evaluation->catalog, graph, evaluation->settings);
    if (evaluation->step)
        configure_step(&result->config, &result->arena, graph, *evaluation->step);
    result->config.device.memo = price_memo_new(&result->arena, &result->config.device);
    evaluation->configured = true;
    fault->progress = 0;
    result->dims = (struct dim_context){graph, fault, .edits = result->config.dims};
    result->dtype = result->config.dtype ? result->config.dtype : graph->dtype;
    result->summary = summary_new();
    require_checks(&result->dims, &evaluation->pass.scratch);
    result->plan = plan_for(evaluation->plans, &result->dims);
    result->plan->references++;
    bind_frames(result);
    config_bind(&result->config, result->frames);
    result->stages.count = (int)result->config.cluster.pp.value;
    result->stages.at = NEW(&result->arena, struct stage, result->stages.count);
    struct plan *rewritten =
        apply_rewrites(result->plan, fault, (struct rewriting){&result->config, &evaluation->catalog->ops});
    rewritten->references++;
    plan_release(result->plan);
    result->plan = rewritten;
    warn_of_assumptions(result);
    warn_of_idle_settings(result, MODE_TRAIN, GROUP_TRAINING, "training");
    warn_of_idle_settings(result, MODE_SERVE, GROUP_SERVING, "serving");
}

static void run_passes(struct evaluation *evaluation)
{
    struct pass *pass = &evaluation->pass;
    declare_tensors(pass);
    infer_shapes(pass);
    stop_point(pass->fault);
    for (int i = 0; pass->result->config.cluster.zero.value == 3 && i < pass->result->plan->nodes.count; i++)
        if (pass->result->plan->nodes.at[i].op == &op_gather_params)
            shape_again(pass, i);
    require_matched(pass->fault, &pass->result->config.dtypes, "declared tensor");
    require_matched(pass->fault, &pass->result->config.offloads, "param");
    struct step *step =
        pass->result->config.mode == MODE_TRAIN ? add_training_step(pass, &evaluation->catalog->ops) : NULL;
    bool is_pipeline = pass->result->stages.count > 1;
    if (is_pipeline)
        add_bubble(pass);
    place_tensors(pass);
    stop_point(pass->fault);
    if (step)
        settle_what_is_kept(step);
    index_readers(pass);
    find_edges(pass->result);
    stop_point(pass->fault);
    order_as_planned(pass);
    build_launches(pass);
    price_unfused(pass);
    stop_point(pass->fault);
    if (heuristic_fuses(&pass->result->config.heuristic) && !evaluation->graph->unconnected) {
        drop_launches(pass->result);
        fuse_nodes(pass);
        stop_point(pass->fault);
        build_launches(pass);
        if (step)
            remake_fused_tensors(step);
        price_fused(pass);
    }
    measure_memory(pass);
    stop_point(pass->fault);
    limit_power(pass);
    ask_preset(pass);
    schedule_launches(pass);
    if (is_pipeline)
        time_pipeline(pass);
    add_up(pass);
    if (is_pipeline)
        keep_listed_stage(pass);
    if (evaluation->measurer)
        evaluation->measurer->join(evaluation->measurer->context, pass->fault, pass->result);
}

static struct result *cost_step(void *context, struct step_size size);

static void run_job(void *context)
{
    struct evaluation *evaluation = context;
    struct result *result = evaluation->pass.result;
    make_plan(evaluation);
    if (result->config.mode != MODE_SERVE || evaluation->step) {
        run_passes(evaluation);
        return;
    }
    serve_request(&evaluation->pass, &(struct stepper){cost_step, evaluation});
    if (evaluation->measurer)
        result_warn(result, WARNING_MEASURED, "a profile times one step, so only mode=infer shows its times");
}

static struct result *finish(struct fault *fault, struct evaluation evaluation)
{
    struct result *result = arena_owner_new(sizeof *result);
    evaluation.pass = (struct pass){.result = result, .fault = fault};
    bool done = attempt(fault, run_job, &evaluation);
    arena_free(&evaluation.pass.scratch);
    if (!done) {
        result_free(result);
        if (fault->kind == FAULT_INPUT)
            fault->kind = evaluation.configured ? FAULT_SIZES : FAULT_SETTING;
        fail_again(fault);
    }
    return result;
}

static struct result *cost_step(void *context, struct step_size size)
{
    struct evaluation step = *(const struct evaluation *)context;
    step.step = &size;
    step.measurer = NULL;
    return finish(step.pass.fault, step);
}

struct result *evaluate(struct fault *fault, const struct catalog *catalog, const struct graph *graph,
                        struct plan **plans, const setting_array *settings, const struct measurer *measurer)
{
    return finish(fault, (struct evaluation){.catalog = catalog, graph, plans, settings, measurer});
}
