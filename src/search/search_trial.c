/* Costing one layout, and judging it by the goal's bounds. */
#include "search/search_state.h"

#include <math.h>

/* A server that cannot keep up is further from a plan than any that is merely slow. */
static const double overload_excess = 1e9;

static bool allows(const struct layout_space *space, enum layout_axis axis, int64_t value)
{
    return !space->is_set[axis] || space->values[axis].at[0] == value;
}

/* The fewest replicas among which the layout's experts can be spread. */
static int64_t least_replicas(const struct layout *layout)
{
    int64_t replicas = 1;
    while (layout->of[LAYOUT_TP] * layout->of[LAYOUT_CP] * replicas % layout->of[LAYOUT_EP])
        replicas++;
    return replicas;
}

/* A pool for prompts is laid out as the other, unless the layout says otherwise. */
double devices_of_server(const struct layout *layout)
{
    const int64_t *of = layout->of;
    double answers = (double)of[LAYOUT_CP], prompts = answers;
    for (enum layout_axis axis = LAYOUT_PREFILL_TP; axis < LAYOUT_COUNT; axis++) {
        int64_t like = axis == LAYOUT_PREFILL_EP ? 1 : of[answers_axis(axis)];
        answers *= (double)like;
        prompts *= (double)(of[axis] && axis != LAYOUT_PREFILL_EP ? of[axis] : like);
    }
    return answers * (double)of[LAYOUT_REPLICAS] + prompts * (double)of[LAYOUT_PREFILL_REPLICAS];
}

double usable_devices(const struct layout_search *search)
{
    double devices = search->goal.devices ? (double)search->goal.devices : MOST_DEVICES;
    EACH (const struct total_bound, bound, search->goal.bounds)
        if (!space_trains(current_space(search)) && is_ceiling_on(bound, "devices"))
            devices = MIN(devices, bound->limit);
    return devices;
}

/* Training uses all the devices and the whole batch. */
static bool complete_step(const struct layout_search *search, int64_t *of)
{
    const struct layout_space *space = current_space(search);
    int64_t global = search->goal.global_batch, sequences = of[LAYOUT_DP] * of[LAYOUT_BATCH];
    if (of[LAYOUT_TP] * of[LAYOUT_CP] * of[LAYOUT_PP] * of[LAYOUT_DP] != search->goal.devices || global % sequences)
        return false;
    of[LAYOUT_MICROBATCHES] = global ? global / sequences : space->values[LAYOUT_MICROBATCHES].at[0];
    return allows(space, LAYOUT_MICROBATCHES, of[LAYOUT_MICROBATCHES]);
}

bool complete_layout(const struct layout_search *search, struct layout *layout)
{
    const struct layout_space *space = current_space(search);
    if (space->is_server)
        return devices_of_server(layout) <= usable_devices(search);
    int64_t *of = layout->of, group = least_replicas(layout), chunks = of[LAYOUT_PP] * of[LAYOUT_VIRTUAL_STAGES];
    int64_t room =
        (int64_t)(usable_devices(search) / (double)of[LAYOUT_TP] / (double)of[LAYOUT_CP] / (double)of[LAYOUT_PP]);
    of[LAYOUT_DP] = space->is_set[LAYOUT_DP] ? space->values[LAYOUT_DP].at[0] : room - room % group;
    if (of[LAYOUT_DP] < 1 || of[LAYOUT_DP] > room || of[LAYOUT_DP] % group)
        return false;
    if (of[LAYOUT_VIRTUAL_STAGES] > 1 && (of[LAYOUT_PP] == 1 || chunks > space->layers))
        return false;
    /* These would change nothing, and so make one layout look like several. */
    if (!space->is_set[LAYOUT_ZERO] && of[LAYOUT_DP] * of[LAYOUT_CP] == 1)
        of[LAYOUT_ZERO] = 0;
    if (!space->is_set[LAYOUT_SEQUENCE_PARALLEL] && of[LAYOUT_TP] == 1)
        of[LAYOUT_SEQUENCE_PARALLEL] = 0;
    if (space->prompt && of[LAYOUT_PREFILL_CHUNK] >= space->prompt)
        of[LAYOUT_PREFILL_CHUNK] = 0;
    return !space_trains(space) || complete_step(search, of);
}

static double layout_cost(const struct layout *layout, const struct summary *summary)
{
    const int64_t *of = layout->of;
    /* Of servers that do the same work on as many devices, one pool wins over two, and then the quicker. */
    double tie = 1 + (of[LAYOUT_PREFILL_REPLICAS] ? 1e-7 : 0) +
                 (summary->request_ms > 0 ? 1e-9 * log1p(summary->request_ms) : 0);
    if (!isnan(summary->items_per_device_s))
        return tie * (isnan(summary->price_per_million) ? 1 / summary->items_per_device_s : summary->price_per_million);
    return summary->total_latency_ms * summary->devices /
           ((double)of[LAYOUT_BATCH] * (double)of[LAYOUT_DP] * (double)of[LAYOUT_MICROBATCHES]);
}

/* As a share of the limit. A total that is not known misses every bound. */
static double excess_of(const struct total_bound *bound, const struct summary *summary)
{
    double excess = bound_excess(bound, summary);
    if (isinf(bound->limit))
        return 0;
    return isnan(excess) ? HUGE_VAL : fmax(excess, 0) / (bound->limit ? fabs(bound->limit) : 1);
}

static void judge_by(struct trial *trial, struct total_bound bound)
{
    double excess = excess_of(&bound, &trial->shown.point.summary);
    if (!bound.is_floor && !is_ceiling_on(&bound, "price_per_million"))
        trial->ceiling_excess = fmax(trial->ceiling_excess, excess);
    if (is_ceiling_on(&bound, "total_memory_bytes") || is_ceiling_on(&bound, "prefill_memory_bytes"))
        trial->memory_excess = fmax(trial->memory_excess, excess);
    if (excess > trial->excess) {
        trial->excess = excess;
        trial->shown.missed = bound;
    }
}

static void judge(const struct layout_search *search, struct trial *trial, const struct result *result)
{
    struct costed_layout *shown = &trial->shown;
    trial->cost = layout_cost(&shown->layout, &result->summary);
    EACH (const struct total_bound, given, search->goal.bounds) {
        struct total_bound bound = *given;
        bound.figure = total_meant(bound.figure, bound.name, current_space(search)->is_server);
        judge_by(trial, bound);
    }
    judge_by(trial, device_memory_bound(&result->config));
    if (host_headroom(result) != HEADROOM_UNKNOWN)
        judge_by(trial, host_memory_bound(&result->config));
    if (prompts_headroom(result) != HEADROOM_UNKNOWN)
        judge_by(trial, prompts_memory_bound(result->prompts_room.capacity, result->prompts_room.reserve));
    if (is_overloaded(&result->summary) && !trial->memory_excess) {
        shown->missed =
            (struct total_bound){total_named("requests_per_s"), result->config.server.request_rate, .is_floor = true};
        trial->excess = trial->ceiling_excess = overload_excess * (1 + excess_of(&shown->missed, &result->summary));
    }
}

static void take_findings(struct arena *arena, struct costed_layout *shown, const struct result *result)
{
    shown->point.summary = result->summary;
    shown->warnings.count = 0;
    for (int i = 0; i < result->warnings.count; i++)
        if (result->warning_kinds.at[i] != WARNING_STAGE && result->warning_kinds.at[i] != WARNING_CAPACITY)
            PUSH(arena, shown->warnings, arena_strdup(arena, result->warnings.at[i]));
}

static struct trial *record(struct layout_search *search, const struct layout *layout, const struct result *result)
{
    struct arena *arena = &search->arena;
    const struct layout_space *space = current_space(search);
    struct trial *trial = NEW(arena, struct trial, 1);
    struct costed_layout *shown = &trial->shown;
    shown->layout = *layout;
    shown->changes = layout_changes(arena, space, layout);
    shown->point.settings = settings_copy(arena, &result->config.settings);
    shown->defaults = settings_copy(arena, &result->config.stack.settings);
    shown->point.values = NEW(arena, const char *, space->chosen.count);
    for (int i = 0; i < space->chosen.count; i++)
        shown->point.values[i] = space->chosen.at[i].value;
    shown->recompute_ms = result->recompute_ms;
    shown->prefill_ms = result->prefill_ms;
    take_findings(arena, shown, result);
    trial->lacks_pool = lacks_asked_pool(space, layout);
    trial->has_range = !is_server(&result->summary);
    judge(search, trial, result);
    if (!space->is_server)
        note_precedents(search, trial);
    search->costed++;
    return trial;
}

/* The settings live in the search's scratch arena, since a bad one ends the search from within. */
static struct trial *cost_layout(struct layout_search *search, const struct layout *layout)
{
    struct layout_space *space = current_space(search);
    arena_free(&search->scratch);
    setting_array changes = layout_changes(&search->scratch, space, layout),
                  settings = settings_overlaid(&search->scratch, &space->settings, &changes);
    struct costing *costing = costing_try_without_range(search->fault, search->project, &settings);
    if (!costing && !fault_is_of_sizes(search->fault))
        fail_again(search->fault);
    if (!costing && !space->refusal)
        space->refusal = arena_strdup(&search->arena, search->fault->message + search->fault->reason);
    struct trial *trial = costing ? record(search, layout, costing->result) : NULL;
    costing_release(costing);
    return trial;
}

void find_range(struct layout_search *search, struct trial *trial)
{
    const struct layout_space *space = &search->spaces.at[trial->shown.layout.choice];
    setting_array settings = settings_overlaid(&search->scratch, &space->settings, &trial->shown.changes);
    struct costing *costing = costing_try_totals(search->fault, search->project, &settings);
    if (!costing)
        fail_again(search->fault);
    take_findings(&search->arena, &trial->shown, costing->result);
    trial->has_range = true;
    costing_release(costing);
}

static uint64_t hash_of(const struct layout *layout)
{
    uint64_t hash = (uint64_t)layout->choice + 1;
    for (int axis = 0; axis < LAYOUT_COUNT; axis++)
        hash = hash_mix(hash, (uint64_t)layout->of[axis]);
    return hash;
}

bool was_tried(const struct layout_search *search, const struct layout *layout)
{
    return known_number(&search->layouts, hash_of(layout)) >= 0;
}

struct trial *find_trial(const struct layout_search *search, const struct layout *layout)
{
    int number = known_number(&search->layouts, hash_of(layout));
    return number >= 0 && number < search->trials.count ? search->trials.at[number] : NULL;
}

const struct trial *try_layout(struct layout_search *search, struct layout layout)
{
    if (search->cut_short || !complete_layout(search, &layout))
        return NULL;
    int number = number_of(&search->arena, &search->layouts, hash_of(&layout));
    if (number == search->trials.count) {
        struct trial *trial = cost_layout(search, &layout);
        PUSH(&search->arena, search->trials, trial);
        search->cut_short = --search->allowance == 0;
    }
    return search->trials.at[number];
}

void pass_over(struct layout_search *search, const struct trial *trial)
{
    search->trials.at[known_number(&search->layouts, hash_of(&trial->shown.layout))]->is_passed_over = true;
}

bool is_better(const struct trial *a, const struct trial *b)
{
    if (!a || !b)
        return a;
    return a->excess == b->excess ? a->cost < b->cost : a->excess < b->excess;
}
