#include "job/step_costs.h"

#include "job/serve.h"

/* Steps without their results. A counted reference, since the memo may let go of it while steps are costed. */
struct step_store {
    struct arena arena;
    int references;
    uint64_t key;
    struct numbering shapes;
    ARRAY(struct costed_step) steps;
};

enum { MOST_STORED_STEPS = 4096 };

static void release_store(void *value)
{
    struct step_store *store = value;
    if (store && !--store->references)
        arena_owner_free(store);
}

static uint64_t hash_settings(uint64_t hash, const setting_array *settings)
{
    EACH (const struct setting, setting, *settings) {
        const struct setting_kind *kind = setting_kind_of(setting->key);
        if (!kind || kind->group != GROUP_SERVER)
            hash = hash_setting(hash, setting);
    }
    return hash;
}

/* Of all that a step's cost depends on but its shape. */
static uint64_t store_key(const struct step_costs *costs)
{
    const struct config *config = &costs->model.configured->config;
    uint64_t key = hash_mix(hash_text(1, "steps", 5), (uint64_t)costs->draft_tokens);
    key = hash_mix(hash_mix(key, (uint64_t)config->hosting.split.gpu_layers),
                   (uint64_t)config->hosting.split.host_experts);
    key = hash_mix(key, (uintptr_t)costs->draft.evaluator.graph);
    return hash_settings(hash_settings(key, &config->settings), &config->stack.settings);
}

void step_costs_open(struct step_costs *costs)
{
    uint64_t key = store_key(costs);
    const struct memo_entry *kept = costs->lists ? NULL : memo_find(costs->model.evaluator.memo, key);
    costs->store = kept ? kept->value : arena_owner_new(sizeof *costs->store);
    costs->store->references++;
    costs->store->key = key;
    costs->stage = -1;
    costs->stage = cost_of_step(costs, (struct step_shape){1, costs->draft_tokens + 1, 1, true})->stage;
}

void step_costs_close(struct step_costs *costs)
{
    EACH (struct costed_step *const, step, costs->steps)
        result_free((*step)->result);
    result_free(costs->model.configured);
    result_free(costs->draft.configured);
    if (costs->store && costs->store->steps.count <= MOST_STORED_STEPS)
        memo_keep(costs->model.evaluator.memo,
                  (struct memo_entry){costs->store->key, costs->store, release_store, costs->store->steps.count},
                  MOST_KEPT_NODES);
    else
        release_store(costs->store);
}

static struct result *run_step(const struct step_costs *costs, const struct step_source *source,
                               struct step_shape shape, enum detail detail)
{
    struct step_size size = {
        source->configured,         shape.batch, shape.seq, shape.past, source == &costs->model ? costs->stage : -1,
        .scores_all = shape.decodes};
    return evaluate_step(costs->fault, source->evaluator, size, detail);
}

struct result *expand_step(const struct step_costs *costs, struct step_shape shape)
{
    return run_step(costs, &costs->model, shape, DETAIL_NODES);
}

static void part_work(const struct result *result, struct figures work[static WORK_KIND_COUNT])
{
    struct arena scratch = {0};
    const uint8_t *kinds = work_kinds(result, &scratch);
    const double *copies = copies_on_stage(result, &scratch, result->stage);
    for (int i = 0; i < result->plan->nodes.count; i++) {
        const struct node_cost *cost = &result->nodes[i];
        if (cost->status == STATUS_RUNS)
            figures_add(&work[kinds[i]], cost->run, cost->runs * copies[result->plan->nodes.at[i].section]);
    }
    arena_free(&scratch);
}

static double device_params(const struct result *step)
{
    return step->summary.param_bytes - step->host_param_bytes;
}

static double workspace_of(const struct result *step)
{
    return beside_cache_in(step).device_bytes - device_params(step);
}

/* A model's own predictor shares the params of the top level, which are its embedding and its head. */
static void count_draft_params(struct costed_step *step, const struct result *draft, bool shares_top)
{
    const struct plan *plan = draft->plan;
    step->draft_bytes = draft->summary.param_bytes;
    step->draft_params = draft->summary.param_count;
    for (int id = 0; shares_top && id < plan->tensors.count; id++) {
        if (plan_is_param(plan, id) && !plan->tensors.at[id].scope) {
            step->draft_bytes -= draft->tensors[id].bytes;
            step->draft_params -= (double)draft->tensors[id].elements;
        }
    }
}

/* It reads a prompt as the model does, and takes a step of its own for each token that it drafts. */
static void add_draft(const struct step_costs *costs, struct costed_step *step)
{
    struct step_shape shape = step->shape;
    struct figures work[WORK_KIND_COUNT] = {0};
    shape.seq = shape.decodes ? 1 : shape.seq;
    struct result *draft = run_step(costs, &costs->draft, shape, DETAIL_TOTALS);
    part_work(draft, work);
    for (int kind = 0; kind < WORK_DRAFTS; kind++)
        figures_add(&step->work[WORK_DRAFTS], &work[kind], shape.decodes ? (double)costs->draft_tokens : 1);
    count_draft_params(step, draft, costs->draft.evaluator.graph == costs->model.evaluator.graph);
    step->known.cache_bytes += draft->summary.state_bytes / (double)shape.batch;
    step->workspace_bytes = MAX(step->workspace_bytes, workspace_of(draft));
    step->summary.unknown_nodes += draft->summary.unknown_nodes;
    result_free(draft);
}

static void take_result(struct costed_step *step, const struct result *result, struct arena *arena)
{
    const struct summary *summary = &result->summary;
    double busy_ms = summary->total_latency_ms - summary->bubble_ms;
    step->summary = *summary;
    time_sources_add(arena, &step->time_sources, &result->time_sources, 1);
    step->nodes_hash = result->nodes_hash;
    step->stage = result->stage;
    step->fullest_stage = result->fullest_stage;
    step->device_param_bytes = device_params(result);
    step->workspace_bytes = workspace_of(result);
    step->host_bytes = beside_cache_in(result).host_bytes;
    step->known.all_stages = busy_ms > 0 ? summary->total_latency_ms / busy_ms : 1;
    step->known.cache_bytes = summary->state_bytes / (double)step->shape.batch;
    step->warning_kinds = COPY(arena, enum warning_kind, result->warning_kinds.at, result->warnings.count);
    EACH (const char *const, warning, result->warnings)
        PUSH(arena, step->warnings, arena_strdup(arena, *warning));
    part_work(result, step->work);
}

struct costed_step *cost_of_step(struct step_costs *costs, struct step_shape shape)
{
    struct step_store *store = costs->store;
    uint64_t hash = hash_mix(hash_mix(hash_mix(shape.decodes + 1U, (uint64_t)shape.batch), (uint64_t)shape.seq),
                             (uint64_t)shape.past);
    int number = number_of(costs->arena, &costs->shapes, hash), stored = known_number(&store->shapes, hash);
    if (number < costs->steps.count)
        return costs->steps.at[number];
    struct costed_step *step = NEW(costs->arena, struct costed_step, 1);
    PUSH(costs->arena, costs->steps, step);
    if (stored >= 0) {
        *step = store->steps.at[stored];
        return step;
    }
    step->shape = shape;
    step->result = run_step(costs, &costs->model, shape, DETAIL_TOTALS);
    take_result(step, step->result, &store->arena);
    if (costs->draft.configured)
        add_draft(costs, step);
    if (step->result->host_state_bytes)
        step->host_share = step->result->host_state_bytes / (double)shape.batch / step->known.cache_bytes;
    for (int kind = 0; kind < WORK_KIND_COUNT; kind++)
        step->known.ms[kind] = step->work[kind].latency_ms;
    number_of(&store->arena, &store->shapes, hash);
    PUSH(&store->arena, store->steps, *step);
    store->steps.at[store->steps.count - 1].result = NULL;
    if (!costs->lists) {
        result_free(step->result);
        step->result = NULL;
    }
    return step;
}
