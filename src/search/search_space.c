/* The layouts that there are to choose from, and the settings that stand for one. */
#include "search/search_state.h"

#include "plan/rewrite.h"
#include "result/headroom.h"

#include <inttypes.h>
#include <math.h>

/* Larger splits than these lose in any job. */
enum { MOST_TP = 256, MOST_CP = 256, MOST_EP = 1024 };

/* The whole prompt, and then ever less of it at once. */
static const int64_t prompt_chunks[] = {0, 2048, 512, 128};

static const struct axis {
    const char *name;
    bool is_dim, only_trains;
    int64_t initial;
} axes[LAYOUT_COUNT] = {
    [LAYOUT_TP] = {"tp", .is_dim = true, .initial = 1},
    [LAYOUT_CP] = {"cp", .is_dim = true, .initial = 1},
    [LAYOUT_EP] = {"ep", .is_dim = true, .initial = 1},
    [LAYOUT_PP] = {"pp", .initial = 1},
    [LAYOUT_DP] = {"dp", .initial = 1},
    [LAYOUT_ZERO] = {"zero", .only_trains = true},
    [LAYOUT_SEQUENCE_PARALLEL] = {"sequence_parallel", .is_dim = true, .only_trains = true},
    [LAYOUT_VIRTUAL_STAGES] = {"virtual_stages", .only_trains = true, .initial = 1},
    [LAYOUT_RECOMPUTE] = {"recompute", .only_trains = true},
    [LAYOUT_PREFILL_CHUNK] = {.name = "prefill_chunk"},
    [LAYOUT_BATCH] = {"batch", .is_dim = true, .initial = 1},
    [LAYOUT_MICROBATCHES] = {"microbatches", .only_trains = true, .initial = 1},
    [LAYOUT_DCP] = {"dcp", .is_dim = true, .initial = 1},
    [LAYOUT_REPLICAS] = {"replicas", .initial = 1},
    [LAYOUT_CONCURRENCY] = {.name = "concurrency"},
    [LAYOUT_STEP_TOKENS] = {.name = "step_tokens"},
    [LAYOUT_PREFILL_REPLICAS] = {.name = "prefill.replicas"},
    [LAYOUT_PREFILL_TP] = {.name = "prefill.tp"},
    [LAYOUT_PREFILL_EP] = {.name = "prefill.ep"},
    [LAYOUT_PREFILL_PP] = {.name = "prefill.pp"},
    [LAYOUT_PREFILL_DP] = {.name = "prefill.dp"},
};

static const char *const recomputation_names[] = {"none", "selective", "full"};

const char *layout_axis_name(enum layout_axis axis)
{
    return axes[axis].name;
}

struct layout first_layout(const struct layout_search *search)
{
    struct layout layout = {.choice = search->spaces.count - 1};
    for (int axis = 0; axis < LAYOUT_COUNT; axis++) {
        const size_array *values = &current_space(search)->values[axis];
        layout.of[axis] = values->count ? values->at[0] : axes[axis].initial;
    }
    return layout;
}

static const char *axis_value(struct arena *arena, enum layout_axis axis, int64_t value)
{
    return axis == LAYOUT_RECOMPUTE ? recomputation_names[value] : arena_printf(arena, "%" PRId64, value);
}

setting_array layout_changes(struct arena *arena, const struct layout_space *space, const struct layout *layout)
{
    setting_array changes = settings_copy(arena, &space->chosen);
    for (enum layout_axis axis = 0; axis < LAYOUT_COUNT; axis++)
        if (space->keys[axis] && !space->is_set[axis] && (axis < LAYOUT_STEP_TOKENS || layout->of[axis]))
            settings_put(arena, &changes,
                         (struct setting){space->keys[axis], .value = axis_value(arena, axis, layout->of[axis])});
    if (lacks_asked_pool(space, layout))
        settings_put(arena, &changes, (struct setting){space->keys[LAYOUT_PREFILL_REPLICAS], .value = "0"});
    return changes;
}

/* What need not be said of an axis. A pool for prompts is laid out as the other, unless it says otherwise. */
static const char *usual_value(const struct costed_layout *costed, enum layout_axis axis, struct arena *arena)
{
    const char *key = axes[axis].is_dim ? arena_printf(arena, "dim.%s", axes[axis].name) : axes[axis].name;
    const struct setting *of_stack = settings_find(&costed->defaults, key);
    if (of_stack)
        return of_stack->value;
    if (axis >= LAYOUT_PREFILL_TP)
        return axis_value(arena, axis, costed->layout.of[answers_axis(axis)]);
    return axis == LAYOUT_BATCH ? "" : axis_value(arena, axis, axes[axis].initial);
}

const char *describe_layout(const struct costed_layout *costed, struct arena *arena)
{
    struct text text = {.arena = arena};
    EACH (const struct setting, change, costed->changes) {
        const char *name = after_prefix(change->key, "dim.") ? after_prefix(change->key, "dim.") : change->key;
        bool is_default = false;
        for (enum layout_axis axis = 0; axis < LAYOUT_COUNT; axis++)
            is_default |= equal(name, axes[axis].name) && equal(change->value, usual_value(costed, axis, arena));
        if (!is_default)
            text_add_item(&text, " ", arena_printf(arena, "%s=%s", name, change->value));
    }
    return text_string(&text);
}

const char *describe_held_axes(const struct layout_search *search, struct arena *arena)
{
    const struct layout_space *space = search->spaces.at;
    struct text text = {.arena = arena};
    for (enum layout_axis axis = 0; search->spaces.count && axis < LAYOUT_COUNT; axis++) {
        const struct setting *set =
            space->is_set[axis] ? settings_find(&space->config.settings, space->keys[axis]) : NULL;
        if (set && !settings_find(&space->chosen, set->key))
            text_add_item(&text, " ", arena_printf(arena, "%s=%s", axes[axis].name, set->value));
    }
    return text_string(&text);
}

/* Exporters call the batch by either name. */
static const char *axis_key(struct arena *arena, const struct graph *graph, enum layout_axis axis)
{
    if (axis == LAYOUT_BATCH && graph_find_dim(graph, "batch") < 0 && graph_find_dim(graph, "batch_size") >= 0)
        return "dim.batch_size";
    if ((axis == LAYOUT_PREFILL_TP && !axis_key(arena, graph, LAYOUT_TP)) ||
        (axis == LAYOUT_PREFILL_EP && !axis_key(arena, graph, LAYOUT_EP)))
        return NULL;
    if (!axes[axis].is_dim)
        return axes[axis].name;
    bool is_idle = axis == LAYOUT_EP && graph_find_dim(graph, "experts") < 0;
    return graph_find_dim(graph, axes[axis].name) < 0 || is_idle ? NULL
                                                                 : arena_printf(arena, "dim.%s", axes[axis].name);
}

/* The length of a prompt that, read in chunks, may make room for a larger batch; else 0. */
static int64_t long_prompt(const struct layout_search *search, const struct frame *top)
{
    int seq = project_dim(search->project, "seq");
    const struct layout_space *space = current_space(search);
    int64_t length = space->config.mode == MODE_SERVE && !space->is_server && seq >= 0 ? frame_dim(top, seq) : 0;
    return length > prompt_chunks[LENGTH(prompt_chunks) - 1] ? length : 0;
}

static bool axis_applies(const struct layout_space *space, enum layout_axis axis)
{
    if (axis == LAYOUT_PREFILL_CHUNK)
        return space->prompt > 0;
    if (axis == LAYOUT_CONCURRENCY)
        return space->is_server && !space->config.server.request_rate && !space->config.server.requests;
    if (axis == LAYOUT_BATCH || axis == LAYOUT_CP)
        return !space->is_server;
    return axis >= LAYOUT_DCP ? space->is_server : !axes[axis].only_trains || space_trains(space);
}

/* What the user has set may make no layout on its own, as ep=8 does without devices, so nothing is costed to read it.
 */
static void read_set_axes(struct layout_search *search, struct layout_space *space)
{
    const struct graph *graph = search->project->graph;
    struct arena *arena = &search->arena;
    struct dim_context dims = {graph, search->fault, .edits = space->config.dims};
    struct frame top = {&dims, .block = &graph->top,
                        .bindings = NEW(arena, struct binding, graph->top.dims.list.count)};
    for (enum layout_axis axis = 0; axis < LAYOUT_COUNT; axis++) {
        const char *key = axis_key(arena, graph, axis);
        const struct setting *setting = key ? settings_find(&space->config.settings, key) : NULL;
        int dim = key && axes[axis].is_dim ? project_dim(search->project, key) : -1;
        space->is_set[axis] = setting || (dim >= 0 && space->config.dims[dim].value);
        if (axis == LAYOUT_PREFILL_CHUNK && !space->is_set[axis])
            space->prompt = long_prompt(search, &top);
        if (space->is_set[axis] || axis_applies(space, axis))
            space->keys[axis] = key;
        int64_t value = axes[axis].initial;
        if (space->is_set[axis] && axis != LAYOUT_RECOMPUTE)
            value = dim >= 0 ? frame_dim(&top, dim)
                             : frame_evaluate(&top, graph_outside_expr(graph, arena, search->fault, setting->place,
                                                                       setting->value));
        if (value < axes[axis].initial || value > INT32_MAX || (axis == LAYOUT_ZERO && value > 3))
            fail(search->fault, setting ? setting->place : NOWHERE, "no layout has %s=%" PRId64, axes[axis].name,
                 value);
        if (space->is_set[axis] || !space->keys[axis] || space->is_server || axis >= LAYOUT_DCP)
            PUSH(arena, space->values[axis], value);
    }
}

static bool keeps_scores(const struct config *config, const struct plan *plan)
{
    bool has_softmax = false;
    EACH (const struct plan_node, node, plan->nodes) {
        if (node->op->family == FAMILY_ATTENTION)
            return !config->fused_attention;
        has_softmax |= (node->op->flags & OP_WEIGHS_SCORES) && node->op->family == FAMILY_REDUCTION;
    }
    return has_softmax;
}

static void count_layers(void *context)
{
    struct layout_search *search = context;
    struct layout_space *space = current_space(search);
    struct dim_context dims = {search->project->graph, search->fault, .edits = space->config.dims};
    struct plan *plan = plan_for(&search->project->memo, &dims, NULL);
    struct pieces pieces = plan_staged_pieces(plan, &search->scratch, space_trains(space));
    EACH (const struct piece, piece, pieces)
        space->layers += piece->is_layer;
    space->keeps_scores = keeps_scores(&space->config, plan);
    plan_release(plan);
}

/* In training a split must divide the devices. Serving may leave some idle, so any power of two will do as well. */
static void add_splits(struct layout_search *search, struct layout_space *space, enum layout_axis axis, int64_t most)
{
    int64_t devices = search->goal.devices;
    bool is_free = !space->values[axis].count;
    for (int64_t size = 1; is_free && size <= MIN(devices, most); size++)
        if (devices % size == 0 || (space->config.mode != MODE_TRAIN && !(size & (size - 1))))
            PUSH(&search->arena, space->values[axis], size);
}

static void add_values(struct layout_search *search, size_array *values, const int64_t *usual, size_t count)
{
    if (!values->count)
        *values = (size_array){COPY(&search->arena, int64_t, usual, count), (int)count, (int)count};
}

static void add_divisors(struct arena *arena, size_array *values, int64_t whole)
{
    for (int64_t size = 1; size * size <= whole; size++)
        if (whole % size == 0)
            PUSH(arena, *values, size);
    for (int i = values->count - 1; i >= 0; i--) {
        int64_t partner = whole / values->at[i];
        if (partner != values->at[i])
            PUSH(arena, *values, partner);
    }
}

/* Every batch up to 32, and then sixteen in each doubling. */
static void add_ladder(struct arena *arena, size_array *values)
{
    enum { RUNGS = 16, MOST_BATCH = 65536 };
    for (int64_t batch = 1, step = 1; batch <= MOST_BATCH; batch += step) {
        PUSH(arena, *values, batch);
        step *= batch == step * 2 * RUNGS ? 2 : 1;
    }
}

static void list_values(struct layout_search *search, struct layout_space *space)
{
    static const int64_t zeros[] = {0, 1, 2, 3}, switches[] = {0, 1}, chunks[] = {1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32},
                         fused[] = {RECOMPUTE_NONE, RECOMPUTE_FULL},
                         unfused[] = {RECOMPUTE_NONE, RECOMPUTE_SELECTIVE, RECOMPUTE_FULL};
    size_array *values = space->values;
    add_splits(search, space, LAYOUT_TP, MOST_TP);
    add_splits(search, space, LAYOUT_CP, MOST_CP);
    add_splits(search, space, LAYOUT_EP, MOST_EP);
    add_splits(search, space, LAYOUT_PP, MAX(space->layers, 1));
    add_values(search, &values[LAYOUT_ZERO], zeros, LENGTH(zeros));
    add_values(search, &values[LAYOUT_SEQUENCE_PARALLEL], switches, LENGTH(switches));
    add_values(search, &values[LAYOUT_VIRTUAL_STAGES], chunks, LENGTH(chunks));
    add_values(search, &values[LAYOUT_PREFILL_CHUNK], prompt_chunks, LENGTH(prompt_chunks));
    if (space->keeps_scores)
        add_values(search, &values[LAYOUT_RECOMPUTE], unfused, LENGTH(unfused));
    add_values(search, &values[LAYOUT_RECOMPUTE], fused, LENGTH(fused));
    if (!values[LAYOUT_BATCH].count && space->config.mode == MODE_TRAIN)
        add_divisors(&search->arena, &values[LAYOUT_BATCH], search->goal.global_batch);
    if (!values[LAYOUT_BATCH].count)
        add_ladder(&search->arena, &values[LAYOUT_BATCH]);
}

static bool has_memory_bound(const struct layout_search *search, const struct layout_space *space)
{
    EACH (const struct total_bound, bound, search->goal.bounds)
        if (is_ceiling_on(bound, "total_memory_bytes"))
            return true;
    return space->config.device.memory_capacity > 0;
}

static void require_goal(const struct layout_search *search, const struct layout_space *space)
{
    bool trains = space->config.mode == MODE_TRAIN, has_batch = space->values[LAYOUT_BATCH].count;
    if (!search->goal.devices && !(space->is_server && space->config.server.request_rate))
        fail(search->fault, NOWHERE, "a plan needs --devices N, from 1 to 16 million%s",
             space->is_server ? "; or set request_rate, and it finds how many" : "");
    if (trains && !search->goal.global_batch && !(has_batch && space->is_set[LAYOUT_MICROBATCHES]))
        fail(search->fault, NOWHERE, "a training plan needs --global-batch N, the sequences in one step");
    if (search->goal.global_batch >= INT32_MAX)
        fail(search->fault, NOWHERE, "--global-batch counts sequences, not tokens, and must be under 2^31");
    if (!trains && search->goal.global_batch)
        fail(search->fault, NOWHERE, "--global-batch is the size of a training step; set mode=train, or leave it out");
    if (!trains && !space->is_server && !has_batch && !has_memory_bound(search, space))
        fail(search->fault, NOWHERE,
             "the preset %s has no memory_capacity to bound the batch; choose a device, such as -p h100",
             space->config.device.name);
}

void open_space(struct layout_search *search)
{
    struct arena *arena = &search->arena;
    const struct sweep *over = search->goal.over;
    struct layout_space opened = {0};
    for (int i = 0; over && i < over->axes.count; i++)
        PUSH(arena, opened.chosen,
             (struct setting){over->axes.at[i].key, .value = sweep_value(over, search->spaces.count, i)});
    opened.settings = settings_overlaid(arena, &search->settings, &opened.chosen);
    EACH (const struct setting, setting, opened.chosen)
        if (setting_names_script(setting))
            script_load(search->project->script, search->fault, setting->value);
    PUSH(arena, search->spaces, opened);

    struct layout_space *space = current_space(search);
    struct config *config = &space->config;
    config_build(config, arena, search->fault, script_catalog(search->project->script), search->project->graph,
                 &space->settings);
    const struct config *first = &search->spaces.at->config;
    if (!config->cluster.price_per_hour != !first->cluster.price_per_hour)
        fail(search->fault, NOWHERE, "plans are ranked by price, so every choice needs one; add price_per_hour.%s=...",
             (config->cluster.price_per_hour ? first : config)->device.name);
    bool leaves_load_open = !config->server.concurrency.expr && !settings_find(&config->settings, "dim.batch");
    space->is_server = asks_for_load(config) || (config->mode == MODE_SERVE && leaves_load_open);
    read_set_axes(search, space);
    require_goal(search, space);
    /* If the graph refuses what is set, its first layout says why. */
    attempt(search->fault, count_layers, search);
    list_values(search, space);
}
