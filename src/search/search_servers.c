/* The search for a server. Each shape of engine is sized: to the fewest replicas that carry a given load, or else to
 * the most clients that the devices can take. The best are then tried with other steps, and with separate pools.
 * Every step of the search starts from the top, and finds again the layouts that it has costed. */
#include "search/sizer.h"

#include <assert.h>
#include <math.h>

enum {
    WIDEST_TP = 16,
    WIDEST_EP = 64,
    DEEPEST_PP = 16,
    REFINED_SHAPES = 5,
};

/* More replicas must cut the miss of a bound by the first share, and twice the clients raise throughput by the second.
 */
static const double least_gain = 0.01, gain_of_twice_the_clients = 0.05;

/* Clients are found to within this ratio. A layout of more than so many times the best one's devices is of no interest.
 */
static const double client_ratio = 1.06, farthest_behind = 3;

/* A cache that is fuller than this holds a server back. */
static const double full_cache = 0.9;

int64_t replicas_within(struct layout layout, enum layout_axis axis, double devices)
{
    layout.of[axis] = 0;
    double others = devices_of_server(&layout);
    layout.of[axis] = 1;
    return (int64_t)fmax(floor((devices - others) / (devices_of_server(&layout) - others)), 0);
}

int64_t room_for_replicas(const struct sizer *sizer, struct layout layout, enum layout_axis axis)
{
    double devices = usable_devices(sizer->search);
    if (sizer->count && keeps_bounds(sizer->sized[0]) && !is_free(sizer, LAYOUT_CONCURRENCY))
        devices = fmin(devices, farthest_behind * summary_of(sizer->sized[0])->devices);
    return replicas_within(layout, axis, devices);
}

/* Far too few are slow to play, so it comes down by a third at most. */
const struct trial *fewest_between(const struct sizer *sizer, const struct trial *kept, enum layout_axis axis,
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

/* More replicas do not help where the other pool is what is short. */
static bool has_gained(const struct trial *more, const struct trial *fewer)
{
    if (is_overloaded(summary_of(more)))
        return summary_of(more)->requests_per_s > summary_of(fewer)->requests_per_s * (1 + least_gain);
    return more->excess < fewer->excess * (1 - least_gain);
}

bool answers_fall_short(const struct trial *trial)
{
    const struct summary *summary = summary_of(trial);
    double busy_replicas = trial->shown.prefill_ms * summary->requests_per_s / 1e3;
    if (is_overloaded(summary))
        return busy_replicas < (double)trial->shown.layout.of[LAYOUT_PREFILL_REPLICAS] / 2;
    return trial->excess && after_prefix(trial->shown.missed.figure->key, "per_token");
}

/* Replicas do not help a pool that is mostly idle. */
static bool could_use_more(const struct trial *trial, enum layout_axis axis)
{
    enum { REPLICAS_FOR_A_REQUEST = 10 };
    const struct summary *summary = summary_of(trial);
    double stay_ms = axis == LAYOUT_REPLICAS ? summary->request_ms : summary->first_token_ms;
    double most = REPLICAS_FOR_A_REQUEST * ceil(stay_ms * summary->requests_per_s / 1e3);
    if (axis == LAYOUT_PREFILL_REPLICAS && answers_fall_short(trial))
        return false;
    return is_overloaded(summary) || (double)trial->shown.layout.of[axis] < most;
}

/* An overloaded server shows how many replicas it would take at least. */
const struct trial *add_replicas(const struct sizer *sizer, struct layout layout, enum layout_axis axis)
{
    int64_t most = room_for_replicas(sizer, layout, axis), missed = 0;
    const struct trial *trial = try_layout(sizer->search, layout), *best = trial;
    while (trial && trial->excess && !trial->memory_excess && is_free(sizer, axis) && could_use_more(trial, axis)) {
        const struct trial *fewer = trial;
        double replicas = (double)layout.of[axis];
        double needed = is_overloaded(summary_of(trial))
                            ? replicas * sizer->space->config.server.request_rate / summary_of(trial)->requests_per_s
                            : 0;
        missed = MAX(layout.of[axis], (int64_t)fmin(floor(0.9 * needed), (double)most - 1));
        if (missed >= most)
            return best;
        layout.of[axis] = (int64_t)fmin(ceil(fmax(needed * 1.25, replicas * 1.5)), (double)most);
        trial = try_layout(sizer->search, layout);
        best = better_of(trial, best);
        if (trial && !has_gained(trial, fewer))
            break;
    }
    return keeps_bounds(best) ? fewest_between(sizer, best, axis, missed) : best;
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

const struct trial *size_layout(const struct sizer *sizer, struct layout layout)
{
    if (!is_free(sizer, LAYOUT_CONCURRENCY))
        return add_replicas(sizer, layout, LAYOUT_REPLICAS);
    if (is_free(sizer, LAYOUT_REPLICAS)) {
        assert(layout.of[LAYOUT_REPLICAS] > 0);
        int64_t clients = layout.of[LAYOUT_CONCURRENCY] / layout.of[LAYOUT_REPLICAS];
        layout.of[LAYOUT_REPLICAS] = room_for_replicas(sizer, layout, LAYOUT_REPLICAS);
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
    static const int64_t step_sizes[] = {SMALL_STEP, 16384};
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

void search_servers(struct layout_search *search)
{
    struct sizer sizer = {search, .space = current_space(search)};
    size_shapes(&sizer);
    refine(&sizer);
    if (is_free(&sizer, LAYOUT_PREFILL_REPLICAS) || first_layout(search).of[LAYOUT_PREFILL_REPLICAS])
        try_pools(&sizer);
}
