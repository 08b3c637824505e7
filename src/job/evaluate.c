#include "job/evaluate.h"

#include "base/stop.h"
#include "fuse/grouping.h"
#include "job/job.h"
#include "job/pipeline.h"
#include "job/serve.h"
#include "job/server.h"
#include "job/shaped.h"
#include "job/split.h"
#include "result/headroom.h"
#include "train/train.h"

struct evaluation {
    struct pass pass;
    struct evaluator evaluator;
    const setting_array *settings; /* NULL for a server's step, which shares the configuration of its job */
    enum detail detail;
    const struct step_size *step; /* if it is one step of a request */
    const struct split *split;    /* if gpu_layers=auto is trying it, or has found it */
    bool is_part;                 /* of a job, which lists its nodes */
    bool configured;              /* the settings were understood, so a failure is one of sizes */
    struct sharing sharing;       /* its reach is 0 where every layer is costed */
    int reach_needed;
};

/* The arrays that a step changes are its own. */
static void share_config(struct result *step, struct result *job)
{
    struct config *config = &step->config;
    *config = job->config;
    config->dims = COPY(&step->arena, struct dim_edit, config->dims, result_graph(job)->top.dims.list.count);
    COPY_ARRAY(&step->arena, config->shapes, job->config.shapes);
    step->basis = job;
    job->references++;
}

static void configure(struct evaluation *evaluation)
{
    struct result *result = evaluation->pass.result;
    struct fault *fault = evaluation->pass.fault;
    const struct graph *graph = evaluation->evaluator.graph;
    if (evaluation->settings)
        config_build(&result->config, &result->arena, fault, evaluation->evaluator.catalog, graph,
                     evaluation->settings);
    else
        share_config(result, evaluation->step->request);
    if (evaluation->step)
        configure_step(&result->config, &result->arena, graph, *evaluation->step);
    evaluation->configured = true;
    fault->progress = 0;
    result->dims = (struct dim_context){graph, fault, .edits = result->config.dims};
    result->dtype = result->config.dtype ? result->config.dtype : graph->dtype;
    result->summary = summary_new();
    require_checks(&result->dims, &evaluation->pass.scratch);
    result->frames = NEW(&result->arena, struct frame, 1);
    *result->frames = (struct frame){&result->dims, .block = &graph->top,
                                     .bindings = NEW(&result->arena, struct binding, graph->top.dims.list.count)};
    frame_bind(result->frames);
    config_bind(&result->config, result->frames);
    if (evaluation->split)
        result->config.hosting.split = *evaluation->split;
    if (!evaluation->settings)
        result->config.hosting.split = evaluation->step->request->config.hosting.split;
    result->stages.count = (int)result->config.cluster.pp.value;
    result->stages.at = NEW(&result->arena, struct stage, result->stages.count);
}

/* The result is the caller's. NULL if the body failed. */
static struct result *try_result(struct fault *fault, struct evaluation *evaluation, void (*body)(void *))
{
    struct result *result = result_new();
    evaluation->pass = (struct pass){.result = result, .fault = fault};
    bool done = attempt(fault, body, evaluation);
    arena_free(&evaluation->pass.scratch);
    if (!done)
        result_free(result);
    return done ? result : NULL;
}

static void shape_here(struct evaluation *evaluation)
{
    const struct sharing *sharing = &evaluation->sharing;
    if (sharing->reach)
        take_uses(evaluation->pass.result, &sharing->uses, sharing->sections.count);
    shape_result(&evaluation->pass, evaluation->evaluator.memo, &evaluation->evaluator.catalog->ops,
                 sharing->reach ? &sharing->sections : NULL);
}

static void shape_apart(void *evaluation)
{
    configure(evaluation);
    shape_here(evaluation);
    make_room_for_memory(((struct evaluation *)evaluation)->pass.result);
}

static void release_result(void *result)
{
    result_free(result);
}

/* Keeping shapes takes a copy of them, so that is done only when the same are asked for again. */
static void find_shapes(struct evaluation *evaluation)
{
    struct pass *pass = &evaluation->pass;
    struct memo *memo = evaluation->evaluator.memo;
    uint64_t key = pass->result->config.shapes_key;
    if (evaluation->sharing.reach)
        key = sections_hash(key, &evaluation->sharing.sections);
    const struct memo_entry *met = memo_find(memo, key);
    struct result *shaped = met ? met->value : NULL;
    if (!met) {
        shape_here(evaluation);
        if (pass->result->plan->nodes.count <= MOST_KEPT_NODES / 2)
            memo_keep(memo, (struct memo_entry){.key = key}, MOST_KEPT_NODES);
        return;
    }
    if (!shaped) {
        struct evaluation apart = *evaluation;
        if (!(shaped = try_result(pass->fault, &apart, shape_apart)))
            fail_again(pass->fault);
        memo_keep(memo, (struct memo_entry){key, shaped, release_result, shaped->plan->nodes.count}, MOST_KEPT_NODES);
    }
    if (evaluation->sharing.reach)
        take_uses(pass->result, &evaluation->sharing.uses, evaluation->sharing.sections.count);
    adopt_shapes(pass, shaped);
}

static void make_launches(struct pass *pass)
{
    if (pass->result->stages.count > 1)
        order_by_chunk(pass);
    build_launches(pass);
}

/* What earlier evaluations on one device have found of launches and of edges. */
struct kept_prices {
    struct arena arena;
    struct price_memo *prices;
    struct kept_answers *answers;
};

static void release_prices(void *kept)
{
    arena_owner_free(kept);
}

/* They are only lent, until the memo is next used. A user's heuristic may read more than an edge's likeness has. */
static void borrow_prices(struct config *config, struct memo *memo)
{
    const struct memo_entry *met = memo_find(memo, config->prices_key);
    struct kept_prices *kept = met ? met->value : arena_owner_new(sizeof *kept);
    if (!met) {
        kept->prices = price_memo_new(&kept->arena, &config->device);
        if (config->heuristic.shares_answers && !config->heuristic.file)
            kept->answers = kept_answers_new(&kept->arena);
        memo_keep(memo, (struct memo_entry){config->prices_key, kept, .release = release_prices}, MOST_KEPT_NODES);
    }
    config->device.memo = kept->prices;
    config->heuristic.kept = kept->answers;
}

static void price_launches(struct pass *pass)
{
    struct result *result = pass->result;
    result->config.hosting.cpu.memo = price_memo_new(&result->arena, &result->config.hosting.cpu);
    make_room_for_figures(result);
    choose_sides(pass);
    order_as_planned(pass);
    make_launches(pass);
    bool fuses = heuristic_fuses(&result->config.heuristic) && graph_has_dataflow(result_graph(result));
    if (fuses)
        pass->demand_hashes = NEW(&pass->scratch, uint64_t, result->plan->nodes.count);
    price_unfused(pass);
    stop_point(pass->fault);
    if (fuses) {
        drop_launches(result);
        fuse_nodes(pass);
        stop_point(pass->fault);
        make_launches(pass);
        if (result->config.mode == MODE_TRAIN)
            remake_fused_tensors(pass);
        price_fused(pass);
    }
    find_portions(pass);
}

/* With more than half of the layers kept, a further try would cost more than it could save. */
static void choose_layers(struct evaluation *evaluation)
{
    struct pass *pass = &evaluation->pass;
    struct sharing *sharing = &evaluation->sharing;
    if (!sharing->reach)
        return;
    /* Sharded params are gathered a layer ahead. */
    if (pass->result->config.cluster.zero.value == 3)
        evaluation->reach_needed = sharing->reach = MAX(sharing->reach, 2);
    repeat_array repeats = survey_repeats(&pass->result->config, pass->result->frames, &pass->scratch);
    if (!choose_sections(sharing, &repeats, &pass->result->config, &pass->scratch) ||
        (sharing->reach > 1 && 2 * sharing->sections.count > sharing->uses.count))
        evaluation->reach_needed = sharing->reach = 0;
}

/* One run of the graph, on all of its stages. It is left unfinished if its layers need another reach. */
static void cost_run(struct evaluation *evaluation)
{
    struct pass *pass = &evaluation->pass;
    struct result *result = pass->result;
    choose_layers(evaluation);
    /* A server has too many steps for their shapes to be kept. */
    (evaluation->settings ? find_shapes : shape_here)(evaluation);
    stop_point(pass->fault);
    if (!evaluation->sharing.reach)
        use_each_section(result);
    borrow_prices(&result->config, evaluation->evaluator.memo);
    price_launches(pass);
    if (evaluation->sharing.reach) {
        if ((evaluation->reach_needed = reach_needed(pass, &evaluation->sharing)) != evaluation->sharing.reach)
            return;
        price_whole_updates(pass);
    }
    (evaluation->detail == DETAIL_NODES ? measure_memory : measure_memory_totals)(pass);
    warn_of_headroom(result);
    stop_point(pass->fault);
    limit_power(pass);
    ask_preset(pass);
    schedule_launches(pass);
    time_stages(result, &pass->scratch, pass->fault);
    add_up(pass);
}

static struct result *finish(struct fault *fault, struct evaluation evaluation);

static struct result *cost_part(const struct evaluation *job, const struct step_size *step)
{
    struct evaluation part = *job;
    part.step = step;
    part.is_part = true;
    part.evaluator.measurer = NULL;
    return finish(job->pass.fault, part);
}

static struct result *cost_step(void *job, struct step_size size)
{
    return cost_part(job, &size);
}

static void run_job(void *context)
{
    struct evaluation *evaluation = context;
    struct result *result = evaluation->pass.result;
    const struct measurer *measurer = evaluation->evaluator.measurer;
    bool lists = evaluation->detail == DETAIL_NODES;
    configure(evaluation);
    if (!evaluation->is_part)
        stack_require_able(&(struct stack_job){&result->config, .top = result->frames}, &evaluation->pass.scratch,
                           evaluation->pass.fault);
    if (result->config.mode == MODE_SERVE && !evaluation->is_part) {
        evaluation->reach_needed = evaluation->sharing.reach = 0;
        warn_of_assumptions(result);
        if (is_under_load(&result->config)) {
            serve_traffic(&evaluation->pass, evaluation->evaluator, evaluation->settings, evaluation->detail);
        } else {
            serve_request(&evaluation->pass, &(struct stepper){cost_step, evaluation, lists});
            set_local_speeds(result);
        }
        if (measurer)
            result_warn(result, WARNING_MEASURED, "a profile times one step, so only mode=infer shows its times");
        return;
    }
    if (result->stages.count > 1 && lists && !evaluation->is_part)
        list_stage(&evaluation->pass, cost_part(evaluation, NULL));
    else
        cost_run(evaluation);
    if (measurer)
        measurer->join(measurer->context, evaluation->pass.fault, result);
}

static void run_and_add_totals(void *context)
{
    struct evaluation *evaluation = context;
    struct result *result = evaluation->pass.result;
    run_job(evaluation);
    if (evaluation->is_part || evaluation->reach_needed != evaluation->sharing.reach)
        return;
    set_range(result, &evaluation->pass.scratch);
    if (result->config.device.totals)
        result->config.device.totals(evaluation->pass.fault, result);
}

/* A failure among shared layers is met again with all of them, so that its message is of the right one. */
static struct result *finish(struct fault *fault, struct evaluation evaluation)
{
    evaluation.reach_needed = evaluation.detail != DETAIL_NODES;
    for (;;) {
        evaluation.sharing = (struct sharing){.reach = evaluation.reach_needed};
        struct result *result = try_result(fault, &evaluation, run_and_add_totals);
        if (result && evaluation.reach_needed == evaluation.sharing.reach) {
            result->config.device.memo = NULL;
            result->config.heuristic.kept = NULL;
            result->is_finished = true;
            return result;
        }
        result_free(result);
        if (!result && !(evaluation.sharing.reach && evaluation.sharing.sections.count))
            break;
        if (!result)
            evaluation.reach_needed = 0;
    }
    if (fault->kind == FAULT_INPUT)
        fault->kind = evaluation.configured ? FAULT_SIZES : FAULT_SETTING;
    fail_again(fault);
}

static double device_bytes_under(void *job, struct split split)
{
    struct evaluation trial = *(const struct evaluation *)job;
    trial.split = &split;
    trial.detail = DETAIL_TOTALS;
    trial.evaluator.measurer = NULL;
    struct result *result = finish(trial.pass.fault, trial);
    double bytes = result->summary.total_memory_bytes;
    result_free(result);
    return bytes;
}

static void configure_only(void *evaluation)
{
    configure(evaluation);
}

struct result *configure_job(struct fault *fault, struct evaluator evaluator, const setting_array *settings)
{
    struct evaluation job = {.evaluator = evaluator, settings};
    struct result *result = try_result(fault, &job, configure_only);
    if (!result && fault->kind == FAULT_INPUT && !job.configured)
        fault->kind = FAULT_SETTING;
    if (!result)
        fail_again(fault);
    return result;
}

struct result *evaluate_step(struct fault *fault, struct evaluator evaluator, struct step_size size, enum detail detail)
{
    evaluator.measurer = NULL;
    return finish(fault, (struct evaluation){.evaluator = evaluator, .detail = detail, &size, .is_part = true});
}

struct result *evaluate(struct fault *fault, struct evaluator evaluator, const setting_array *settings,
                        enum detail detail)
{
    struct evaluation job = {
        {.fault = fault}, evaluator, settings, .detail = evaluator.measurer ? DETAIL_NODES : detail};
    struct split_search search;
    struct result *result = finish(fault, job);
    if (!split_is_wanted(result, &search))
        return result;
    result_free(result);
    struct split split = find_split(&search, device_bytes_under, &job);
    job.split = &split;
    return finish(fault, job);
}
