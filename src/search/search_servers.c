/* The search for a server. Each shape of engine is sized: to the fewest replicas that carry a given load, or else to
 * the most clients that the devices can take. The best are then tried with other steps, and with separate pools.
 * Every step of the search starts from the top, and finds again the layouts that it has costed. */
#include "search/search_state.h"

#include <assert.h>
#include <math.h>

enum {
    MOST_SHAPES = 64,
    WIDEST_TP = 16,
    WIDEST_EP = 64,
    DEEPEST_PP = 16,
    REFINED_SHAPES = 3,
    POOLED_SHAPES = 2,
};

/* More replicas must cut the miss of a bound by the first share, and twice the clients raise throughput by the second.
 */
static const double least_gain = 0.01, gain_of_twice_the_clients = 0.05;

/* Clients are found to within this ratio. A layout of more than so many times the best one's devices is of no interest.
 */
static const double client_ratio = 1.06, farthest_behind = 3;

/* A cache that is fuller than this holds a server back. */
static const double full_cache = 0.9;

struct sizer {
    struct layout_search *search;
    const struct layout_space *space;
    const struct trial *sized[MOST_SHAPES]; /* the best of each shape that was sized, best first */
    int count;
};

static bool is_free(const struct sizer *sizer, enum layout_axis axis)
{
    return sizer->space->keys[axis] && !sizer->space->is_set[axis];
}

static const struct trial *better_of(const struct trial *a, const struct trial *b)
{
    return is_better(a, b) ? a : b;
}

static const struct trial *try_with(const struct sizer *sizer, struct layout layout, enum layout_axis axis,
                                    int64_t value)
{
    layout.of[axis] = value;
    return try_layout(sizer->search, layout);
}

static bool keeps_bounds(const struct trial *trial)
{
    return trial && !trial->excess;
}

static const struct summary *summary_of(const struct trial *trial)
{
    return &trial->shown.point.summary;
}

/* How many replicas the devices have room for, beside a pool for prompts. */
static int64_t room_for_replicas(const struct sizer *sizer, struct layout layout)
{
    double devices = usable_devices(sizer->search);
    if (sizer->count && keeps_bounds(sizer->sized[0]) && !is_free(sizer, LAYOUT_CONCURRENCY))
        devices = fmin(devices, farthest_behind * summary_of(sizer->sized[0])->devices);
    layout.of[LAYOUT_REPLICAS] = 0;
    double others = devices_of_server(&layout);
    layout.of[LAYOUT_REPLICAS] = 1;
    return (int64_t)fmax(floor((devices - others) / (devices_of_server(&layout) - others)), 0);
}

/* Narrows the gap between a count that misses the bounds and one that keeps them. Far too few are slow to play. */
static const struct trial *fewest_between(const struct sizer *sizer, const struct trial *kept, enum layout_axis axis,
                                          int64_t missed)
{
    while (is_free(sizer, axis) && kept->shown.layout.of[axis] - missed > 1 && !sizer->search->cut_short) {
        int64_t count = kept->shown.layout.of[axis], middle = MAX((count + missed) / 2, count * 2 / 3);
        const struct trial *trial = try_with(sizer, kept->shown.layout, axis, middle);
        if (keeps_bounds(trial))
            kept = trial;
        else
            missed = middle;
    }
    return kept;
}

/* An overloaded server shows how many replicas it would take at least. */
static const struct trial *add_replicas(const struct sizer *sizer, struct layout layout)
{
    int64_t most = room_for_replicas(sizer, layout), missed = 0;
    const struct trial *trial = try_layout(sizer->search, layout), *best = trial;
    while (trial && trial->excess && !trial->memory_excess && is_free(sizer, LAYOUT_REPLICAS)) {
        double replicas = (double)layout.of[LAYOUT_REPLICAS], excess = trial->excess;
        double needed = is_overloaded(summary_of(trial))
                            ? replicas * sizer->space->config.server.request_rate / summary_of(trial)->requests_per_s
                            : 0;
        missed = MAX(layout.of[LAYOUT_REPLICAS], (int64_t)fmin(floor(0.9 * needed), (double)most - 1));
        if (missed >= most)
            return best;
        layout.of[LAYOUT_REPLICAS] = (int64_t)fmin(ceil(fmax(needed * 1.25, replicas * 1.5)), (double)most);
        trial = try_layout(sizer->search, layout);
        best = better_of(trial, best);
        if (trial && !needed && trial->excess > excess * (1 - least_gain))
            break;
    }
    return keeps_bounds(best) ? fewest_between(sizer, best, LAYOUT_REPLICAS, missed) : best;
}

/* Whether twice the clients are worth their longer waits. */
static bool pays_for_clients(const struct trial *more, const struct trial *fewer)
{
    return more->cost < fewer->cost * (1 - gain_of_twice_the_clients) || more->excess < fewer->excess;
}

/* Clients past those that the server can run only wait in its queue, and still add a little throughput to a play of
 * ten requests each. Halves them for as long as that loses little. */
static const struct trial *shed_clients(const struct sizer *sizer, const struct trial *trial)
{
    for (;;) {
        const struct layout *layout = &trial->shown.layout;
        int64_t half = layout->of[LAYOUT_CONCURRENCY] / layout->of[LAYOUT_REPLICAS] / 2 * layout->of[LAYOUT_REPLICAS];
        const struct trial *fewer = half ? try_with(sizer, *layout, LAYOUT_CONCURRENCY, half) : NULL;
        if (!fewer || pays_for_clients(trial, fewer))
            return trial;
        pass_over(sizer->search, trial);
        trial = fewer;
    }
}

/* Doubles or halves the clients of each replica until it passes the most that keep the ceilings, and then closes in. */
static const struct trial *add_clients(const struct sizer *sizer, struct layout layout)
{
    const struct trial *best = NULL;
    int64_t replicas = layout.of[LAYOUT_REPLICAS], clients = MAX(layout.of[LAYOUT_CONCURRENCY] / replicas, 1);
    int64_t kept = 0, missed = INT64_MAX;
    while (missed - kept > 1 && (double)missed > (double)kept * client_ratio) {
        const struct trial *trial = try_with(sizer, layout, LAYOUT_CONCURRENCY, clients * replicas);
        if (!trial)
            break;
        if (missed == INT64_MAX && best && !pays_for_clients(trial, best) && !trial->ceiling_excess) {
            pass_over(sizer->search, trial);
            return shed_clients(sizer, best);
        }
        best = better_of(trial, best);
        *(trial->ceiling_excess ? &missed : &kept) = clients;
        if (missed == INT64_MAX)
            clients = 2 * kept;
        else
            clients = kept ? (kept + missed) / 2 : MAX(missed / 4, 1);
    }
    return best;
}

static const struct trial *size_layout(const struct sizer *sizer, struct layout layout)
{
    if (!is_free(sizer, LAYOUT_CONCURRENCY))
        return add_replicas(sizer, layout);
    if (is_free(sizer, LAYOUT_REPLICAS)) {
        assert(layout.of[LAYOUT_REPLICAS] > 0);
        int64_t clients = layout.of[LAYOUT_CONCURRENCY] / layout.of[LAYOUT_REPLICAS];
        layout.of[LAYOUT_REPLICAS] = room_for_replicas(sizer, layout);
        layout.of[LAYOUT_CONCURRENCY] = clients * layout.of[LAYOUT_REPLICAS];
    }
    return layout.of[LAYOUT_REPLICAS] ? add_clients(sizer, layout) : NULL;
}

static void keep_sized(struct sizer *sizer, int at, const struct trial *trial)
{
    for (; at && is_better(trial, sizer->sized[at - 1]); at--)
        sizer->sized[at] = sizer->sized[at - 1];
    sizer->sized[at] = trial;
}

static bool lacks_memory(const struct trial *trial)
{
    return trial->memory_excess > 0 || summary_of(trial)->cache_share > full_cache;
}

/* On the devices of the best so far; 0 if there is none. */
static int64_t replicas_to_match(const struct sizer *sizer, struct layout layout)
{
    layout.of[LAYOUT_REPLICAS] = 1;
    bool has_best = sizer->count && keeps_bounds(sizer->sized[0]);
    return has_best ? (int64_t)(summary_of(sizer->sized[0])->devices / devices_of_server(&layout)) : 0;
}

/* A pipeline only makes room, so one is tried for as long as room is short. */
static void size_shape(struct sizer *sizer, struct layout layout)
{
    enum { FIRST_CLIENTS = 32 };
    if (is_free(sizer, LAYOUT_CONCURRENCY))
        layout.of[LAYOUT_CONCURRENCY] = FIRST_CLIENTS * layout.of[LAYOUT_DP] * layout.of[LAYOUT_REPLICAS];
    for (int roomy = 0; sizer->count < MOST_SHAPES && roomy < 2; layout.of[LAYOUT_PP] *= 2) {
        if (!is_free(sizer, LAYOUT_CONCURRENCY) && is_free(sizer, LAYOUT_REPLICAS))
            layout.of[LAYOUT_REPLICAS] = MAX(replicas_to_match(sizer, layout), 1);
        const struct trial *trial = size_layout(sizer, layout);
        if (!trial)
            return;
        keep_sized(sizer, sizer->count++, trial);
        roomy += !trial->memory_excess;
        if (!lacks_memory(trial) || !is_free(sizer, LAYOUT_PP) || layout.of[LAYOUT_PP] >= DEEPEST_PP)
            return;
    }
}

/* Experts are split as all else is, spread over the same devices, or spread over ranks with requests of their own. */
static void size_shapes_with(struct sizer *sizer, struct layout layout)
{
    int64_t tp = layout.of[LAYOUT_TP], set_dp = layout.of[LAYOUT_DP];
    bool is_given = !is_free(sizer, LAYOUT_EP);
    for (int64_t ep = layout.of[LAYOUT_EP]; ep <= MAX(WIDEST_EP, layout.of[LAYOUT_EP]); ep *= 2) {
        layout.of[LAYOUT_EP] = ep;
        layout.of[LAYOUT_DP] = is_free(sizer, LAYOUT_DP) ? MAX(ep / tp, 1) : set_dp;
        bool attends_apart = ep > tp && (tp == 1 || sizer->space->is_set[LAYOUT_TP]);
        if (is_given || ep == 1 || ep == tp || attends_apart)
            size_shape(sizer, layout);
        if (is_given)
            return;
    }
}

/* The widest come first, since they are the likeliest to keep the bounds and so to cut the others short. */
static void size_shapes(struct sizer *sizer)
{
    struct layout layout = first_layout(sizer->search);
    if (!is_free(sizer, LAYOUT_TP)) {
        size_shapes_with(sizer, layout);
        return;
    }
    for (layout.of[LAYOUT_TP] = WIDEST_TP / 2; layout.of[LAYOUT_TP]; layout.of[LAYOUT_TP] /= 2)
        size_shapes_with(sizer, layout);
    layout.of[LAYOUT_TP] = WIDEST_TP;
    if (!sizer->count || !keeps_bounds(sizer->sized[0]) || sizer->sized[0]->shown.layout.of[LAYOUT_TP] * 2 == WIDEST_TP)
        size_shapes_with(sizer, layout);
}

/* Under a given load, a variant is of use only if it does with fewer replicas. */
static const struct trial *size_variant(const struct sizer *sizer, const struct trial *best, enum layout_axis axis,
                                        int64_t value)
{
    struct layout layout = best->shown.layout;
    layout.of[axis] = value;
    if (is_free(sizer, LAYOUT_CONCURRENCY) || !keeps_bounds(best))
        return size_layout(sizer, layout);
    if (!is_free(sizer, LAYOUT_REPLICAS) || layout.of[LAYOUT_REPLICAS] == 1)
        return NULL;
    const struct trial *trial = try_with(sizer, layout, LAYOUT_REPLICAS, layout.of[LAYOUT_REPLICAS] - 1);
    return keeps_bounds(trial) ? fewest_between(sizer, trial, LAYOUT_REPLICAS, layout.of[LAYOUT_REPLICAS] / 2) : trial;
}

/* Small steps stall the decodes less, and large ones bring first tokens sooner. */
static void refine(struct sizer *sizer)
{
    static const int64_t step_sizes[] = {2048, 16384};
    for (int i = 0; i < MIN(sizer->count, REFINED_SHAPES); i++) {
        const struct trial *best = sizer->sized[i];
        int64_t tp = best->shown.layout.of[LAYOUT_TP];
        if (is_free(sizer, LAYOUT_DCP) && tp > 1 && summary_of(best)->cache_share > full_cache)
            best = better_of(size_variant(sizer, best, LAYOUT_DCP, tp), best);
        for (size_t j = 0; is_free(sizer, LAYOUT_STEP_TOKENS) && !best->memory_excess && j < LENGTH(step_sizes); j++)
            best = better_of(size_variant(sizer, best, LAYOUT_STEP_TOKENS, step_sizes[j]), best);
        keep_sized(sizer, i, best);
    }
}

static struct layout with_prompts_pool(const struct sizer *sizer, struct layout layout, const struct layout *like)
{
    for (enum layout_axis axis = LAYOUT_PREFILL_TP; axis < LAYOUT_COUNT; axis++)
        if (is_free(sizer, axis))
            layout.of[axis] = like->of[answers_axis(axis)];
    if (is_free(sizer, LAYOUT_STEP_TOKENS))
        layout.of[LAYOUT_STEP_TOKENS] = 0;
    return layout;
}

/* Each pool starts with the devices that one alone had, and gives up what it can. The prompts need much the same
 * whichever pool answers them, so what another search found for them is tried first. */
static const struct trial *shrink_pools(const struct sizer *sizer, struct layout layout, const struct trial *earlier)
{
    const struct trial *trial = NULL;
    if (keeps_bounds(earlier))
        trial = try_with(sizer, layout, LAYOUT_PREFILL_REPLICAS, earlier->shown.layout.of[LAYOUT_PREFILL_REPLICAS]);
    else if (keeps_bounds(trial = try_layout(sizer->search, layout)))
        trial = fewest_between(sizer, trial, LAYOUT_PREFILL_REPLICAS, 0);
    return keeps_bounds(trial) ? fewest_between(sizer, trial, LAYOUT_REPLICAS, 0) : trial;
}

/* The devices are first shared as one pool's time was, and then replicas move to the prompts or from them. */
static const struct trial *share_devices(const struct sizer *sizer, struct layout layout)
{
    const struct trial *best = size_layout(sizer, layout);
    for (int direction = -1; best && is_free(sizer, LAYOUT_PREFILL_REPLICAS) && direction <= 1; direction += 2) {
        for (const struct trial *moved = best; moved == best;) {
            layout = best->shown.layout;
            layout.of[LAYOUT_PREFILL_REPLICAS] += direction * MAX(layout.of[LAYOUT_PREFILL_REPLICAS] / 5, 1);
            moved = layout.of[LAYOUT_PREFILL_REPLICAS] ? size_layout(sizer, layout) : NULL;
            best = better_of(moved, best);
        }
    }
    return best;
}

static const struct trial *size_pools(const struct sizer *sizer, const struct trial *answers,
                                      const struct trial *prompts, const struct trial *earlier)
{
    struct layout layout = with_prompts_pool(sizer, answers->shown.layout, &prompts->shown.layout);
    const struct summary *alone = summary_of(prompts);
    double share = prompts->shown.prefill_ms / alone->total_latency_ms;
    bool has_own_load = !is_free(sizer, LAYOUT_CONCURRENCY);
    if (is_free(sizer, LAYOUT_PREFILL_REPLICAS))
        layout.of[LAYOUT_PREFILL_REPLICAS] = MAX(llround((double)prompts->shown.layout.of[LAYOUT_REPLICAS] *
                                                         (has_own_load && !sizer->search->goal.devices ? 1 : share)),
                                                 1);
    if (!has_own_load)
        return share_devices(sizer, layout);
    if (sizer->search->goal.devices && is_free(sizer, LAYOUT_REPLICAS))
        layout.of[LAYOUT_REPLICAS] = MIN(layout.of[LAYOUT_REPLICAS], room_for_replicas(sizer, layout));
    return layout.of[LAYOUT_REPLICAS] ? shrink_pools(sizer, layout, earlier) : NULL;
}

/* Prompts are read best by the engine that spends the least of its devices' time on one. */
static const struct trial *best_reader(const struct sizer *sizer)
{
    const struct trial *best = NULL;
    double least = HUGE_VAL;
    for (int i = 0; i < sizer->count; i++) {
        const struct trial *trial = sizer->sized[i];
        double ms =
            trial->shown.prefill_ms * summary_of(trial)->devices / (double)trial->shown.layout.of[LAYOUT_REPLICAS];
        if (!trial->memory_excess && ms < least) {
            least = ms;
            best = trial;
        }
    }
    return best;
}

/* Data-parallel attention is stalled by every prompt, so it may win only once it has none to read. */
static void try_pools_of_wide_experts(const struct sizer *sizer, const struct trial *reader, const struct trial *pooled)
{
    for (int i = POOLED_SHAPES; i < sizer->count; i++) {
        struct trial answers = *sizer->sized[i];
        struct layout *layout = &answers.shown.layout;
        if (answers.memory_excess || layout->of[LAYOUT_DP] == 1 || layout->of[LAYOUT_PP] > 1)
            continue;
        if (!is_free(sizer, LAYOUT_CONCURRENCY) && is_free(sizer, LAYOUT_REPLICAS) && replicas_to_match(sizer, *layout))
            layout->of[LAYOUT_REPLICAS] = replicas_to_match(sizer, *layout);
        pooled = better_of(size_pools(sizer, &answers, reader, pooled), pooled);
    }
}

static void try_pools(const struct sizer *sizer)
{
    const struct trial *reader = best_reader(sizer), *pooled = NULL;
    for (int i = 0; reader && i < MIN(sizer->count, POOLED_SHAPES); i++) {
        const struct trial *answers = sizer->sized[i];
        if (answers->memory_excess || (keeps_bounds(answers) && answers->shown.layout.of[LAYOUT_REPLICAS] == 1 && i))
            continue;
        size_pools(sizer, answers, answers, NULL);
        if (reader != answers)
            pooled = better_of(size_pools(sizer, answers, reader, pooled), pooled);
    }
    if (reader)
        try_pools_of_wide_experts(sizer, reader, pooled);
}

void search_servers(struct layout_search *search)
{
    struct sizer sizer = {search, .space = current_space(search)};
    size_shapes(&sizer);
    refine(&sizer);
    if (is_free(&sizer, LAYOUT_PREFILL_REPLICAS) || first_layout(search).of[LAYOUT_PREFILL_REPLICAS])
        try_pools(&sizer);
}
