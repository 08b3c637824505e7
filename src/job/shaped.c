#include "job/shaped.h"

#include "base/stop.h"
#include "rewrite/rewrites.h"
#include "settings/glob_advice.h"
#include "train/train.h"

/* They are not refused, so that the mode can be switched with everything else left set. */
static void warn_of_idle_settings(struct result *result, enum setting_group group, const char *job, const char *remedy)
{
    struct text idle = {.arena = &result->arena};
    EACH (const struct setting, setting, result->config.settings) {
        const struct setting_kind *kind = setting_kind_of(setting->key);
        bool is_off = group == GROUP_SERVER && equal(setting->value, "0");
        if (kind && kind->group == group && !is_off && !among_words("lora lora_rank", setting->key))
            text_add_item(&idle, ", ", setting->key);
    }
    if (idle.count)
        result_warn(result, WARNING_SETTING, "only %s uses %s; set %s", job, text_string(&idle), remedy);
}

void warn_of_assumptions(struct result *result)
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
    for (int i = 0; i < graph->top.dims.list.count && assumed.count < 400; i++) {
        const struct dim *dim = &graph->top.dims.list.at[i];
        if (dim->assumed && !result->config.dims[i].value)
            text_printf(&assumed, "%s%s=%" PRId64, assumed.count ? " " : "", graph_name(graph, dim->name),
                        result_dim(result, i));
    }
    if (assumed.count)
        result_warn(result, WARNING_ASSUMED, "assumed %s, which the file leaves open (-D NAME=SIZE sets a dim)",
                    text_string(&assumed));
    if (result->config.mode != MODE_TRAIN)
        warn_of_idle_settings(result, GROUP_TRAINING, "training", "mode=train");
    if (result->config.mode != MODE_SERVE)
        warn_of_idle_settings(result, GROUP_SERVING, "serving", "mode=serve");
    if (!is_under_load(&result->config))
        warn_of_idle_settings(result, GROUP_SERVER, "a server under load",
                              result->config.mode == MODE_SERVE ? "concurrency, request_rate or requests"
                                                                : "mode=serve");
    else if (settings_find(&result->config.settings, "dim.batch"))
        result_warn(result, WARNING_SETTING, "a server's load decides its batches, so batch changes nothing");
}

/* The top level's is bound already. */
static void bind_frames(struct result *result)
{
    const struct plan *plan = result->plan;
    result->frames =
        memcpy(NEW(&result->arena, struct frame, plan->scopes.count), result->frames, sizeof(struct frame));
    for (int i = 1; i < plan->scopes.count; i++) {
        const struct scope *scope = &plan->scopes.at[i];
        const struct use *use = scope->node->use;
        struct binding *bindings = NEW(&result->arena, struct binding, frame_binding_count(scope->block, use));
        result->frames[i] =
            (struct frame){&result->dims, &result->frames[scope->parent], scope->block, use, scope->index, bindings};
        frame_bind(&result->frames[i]);
    }
}

static void make_plan(struct pass *pass, struct memo *memo, const struct op_registry *ops,
                      const section_array *sections)
{
    struct result *result = pass->result;
    result->plan = plan_for(memo, &result->dims, sections);
    bind_frames(result);
    apply_rewrites(memo, &result->plan, pass->fault, &result->config, ops);
    EACH (const char *const, warning, result->plan->warnings)
        result_warn(result, WARNING_NODE, "%s", *warning);
}

static void run_passes(struct pass *pass, struct memo *memo, const struct op_registry *ops)
{
    struct result *result = pass->result;
    declare_tensors(pass);
    recall_folded_nodes(pass, memo);
    infer_shapes(pass);
    keep_folded_nodes(pass, memo);
    stop_point(pass->fault);
    for (int i = 0; result->config.cluster.zero.value == 3 && i < result->plan->nodes.count; i++)
        if (result->plan->nodes.at[i].op == &op_gather_params)
            shape_again(pass, i);
    require_matched_in(pass->fault, result->plan, OF_DECLARED_TENSORS, &result->config.dtypes, "declared tensor");
    require_matched_in(pass->fault, result->plan, OF_DECLARED_TENSORS, &result->config.offloads, "param");
    struct step *step = result->config.mode == MODE_TRAIN ? add_training_step(pass, ops) : NULL;
    place_tensors(pass);
    stop_point(pass->fault);
    if (step)
        settle_what_is_kept(step);
    index_readers(pass);
    find_edges(result);
    int unnamed = pass->node_warnings - MIN(pass->named_warnings, MOST_NODE_WARNINGS);
    if (unnamed)
        result_warn(result, WARNING_NODE, "%d more nodes have warnings like these", unnamed);
}

/* The device and the heuristic are out of sight meanwhile, so that nothing which is kept can depend on them. */
void shape_result(struct pass *pass, struct memo *memo, const struct op_registry *ops, const section_array *sections)
{
    struct config *config = &pass->result->config;
    struct device device = config->device;
    struct heuristic heuristic = config->heuristic;
    config->device = (struct device){0};
    config->heuristic = (struct heuristic){0};
    warn_of_assumptions(pass->result);
    make_plan(pass, memo, ops, sections);
    run_passes(pass, memo, ops);
    config->device = device;
    config->heuristic = heuristic;
}

/* Later passes write to the nodes, the edges and the warnings, so those are copied. */
void adopt_shapes(struct pass *pass, struct result *shaped)
{
    struct result *result = pass->result;
    struct arena *arena = &result->arena;
    const struct plan *plan = shaped->plan;
    shaped->references++;
    shaped->plan->references++;
    shaped->dims.fault = pass->fault;
    result->basis = shaped;
    result->plan = shaped->plan;
    result->frames = shaped->frames;
    result->tensors = shaped->tensors;
    result->read = shaped->read;
    result->unfolded = shaped->unfolded;
    result->first_reader = shaped->first_reader;
    result->readers = shaped->readers;
    result->leaves = shaped->leaves;
    result->sources = shaped->sources;
    result->items_unknown = shaped->items_unknown;
    result->summary = shaped->summary;
    result->nodes = COPY(arena, struct node_cost, shaped->nodes, plan->nodes.count);
    COPY_ARRAY(arena, result->edges, shaped->edges);
    COPY_ARRAY(arena, result->warnings, shaped->warnings);
    COPY_ARRAY(arena, result->warning_kinds, shaped->warning_kinds);
    pass->node_room = (struct room){plan->nodes.count, plan->nodes.count};
    pass->tensor_room = (struct room){plan->tensors.count, plan->tensors.count};
    pass->operand_room = (struct room){plan->operands.count, plan->operands.count};
}

struct kept_memory {
    uint64_t order; /* 0 until there is any */
    struct summary summary;
    struct stage *stages;
    int fullest_stage;
};

void make_room_for_memory(struct result *shaped)
{
    shaped->kept_memory = NEW(&shaped->arena, struct kept_memory, 1);
    shaped->kept_memory->stages = NEW(&shaped->arena, struct stage, shaped->stages.count);
}

/* The nodes of one launch share a step, so this covers the fused groups too. */
static uint64_t order_hash(const struct result *result)
{
    uint64_t hash = (uint64_t)result->launches.count + 1;
    for (int i = 0; i < result->plan->nodes.count; i++)
        hash += scrambled(scrambled((uint64_t)i << 32 | (uint32_t)result->nodes[i].step));
    return hash | 1;
}

/* A host and a buffer make memory depend on the device, and a preset's script may read each node's. */
static bool has_plain_memory(const struct config *config)
{
    const struct hosting *hosting = &config->hosting;
    bool uses_host = hosting->cpu.name || hosting->output_buffer.value || hosting->host_buffer.value;
    return !uses_host && !hosting->cache_multiple.value && !config->device.buffer_bytes && !config->device.cost;
}

void measure_memory_totals(struct pass *pass)
{
    struct result *result = pass->result;
    struct kept_memory *kept = result->basis && has_plain_memory(&result->config) ? result->basis->kept_memory : NULL;
    uint64_t order = kept ? order_hash(result) : 0;
    size_t stages_size = (size_t)result->stages.count * sizeof *result->stages.at;
    int warnings = result->warnings.count;
    if (kept && kept->order == order) {
        result->summary = kept->summary;
        result->fullest_stage = kept->fullest_stage;
        memcpy(result->stages.at, kept->stages, stages_size);
        return;
    }
    measure_memory(pass);
    if (kept && result->warnings.count == warnings)
        *kept = (struct kept_memory){order, result->summary, memcpy(kept->stages, result->stages.at, stages_size),
                                     result->fullest_stage};
}
