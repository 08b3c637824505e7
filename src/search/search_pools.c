/* Servers with a separate pool for prompts, from the shapes of engine that were sized alone. */
#include "search/sizer.h"

#include "base/heap.h"

#include <math.h>

/* So many of the best shapes answer beside a pool: under a given load, and where clients are sought too. */
enum { POOLED_UNDER_LOAD = 6, POOLED_SHAPES = 2 };

static struct layout with_prompts_pool(const struct sizer *sizer, struct layout layout, const struct layout *like)
{
    for (enum layout_axis axis = LAYOUT_PREFILL_TP; axis < LAYOUT_COUNT; axis++)
        if (is_free(sizer, axis))
            layout.of[axis] = like->of[answers_axis(axis)];
    if (is_free(sizer, LAYOUT_STEP_TOKENS))
        layout.of[LAYOUT_STEP_TOKENS] = 0;
    return layout;
}

static double devices_for_prompts(struct layout layout)
{
    layout.of[LAYOUT_REPLICAS] = 0;
    return devices_of_server(&layout);
}

/* Of all its devices, for each prompt. */
static double reading_ms(const struct trial *alone)
{
    return alone->shown.prefill_ms * summary_of(alone)->devices / (double)alone->shown.layout.of[LAYOUT_REPLICAS];
}

/* That the load's prompts keep busy, even if the engine alone could not keep up. */
static double busy_devices(const struct sizer *sizer, const struct trial *alone)
{
    return reading_ms(alone) * fmax(sizer->space->config.server.request_rate, summary_of(alone)->requests_per_s) / 1e3;
}

/* The shapes that fit, by their time for a prompt. The list ends with NULL. */
static void sort_readers(const struct sizer *sizer, const struct trial *readers[static MOST_SHAPES + 1])
{
    struct heap_item order[MOST_SHAPES];
    int count = 0;
    for (int i = 0; i < sizer->count; i++)
        if (!sizer->sized[i]->memory_excess)
            order[count++] = (struct heap_item){-reading_ms(sizer->sized[i]), i};
    sort_by_priority(order, count);
    for (int i = 0; i < count; i++)
        readers[i] = sizer->sized[order[i].id];
    readers[count] = NULL;
}

/* The prompts' pool starts with their share of one pool's devices. With too few, it is slow to play. */
static struct layout pooled(const struct sizer *sizer, const struct trial *answers, const struct trial *prompts)
{
    struct layout layout = with_prompts_pool(sizer, answers->shown.layout, &prompts->shown.layout);
    if (!is_free(sizer, LAYOUT_PREFILL_REPLICAS))
        return layout;
    layout.of[LAYOUT_PREFILL_REPLICAS] = 1;
    double devices = summary_of(prompts)->devices * prompts->shown.prefill_ms / summary_of(prompts)->total_latency_ms;
    devices = is_overloaded(summary_of(prompts)) ? busy_devices(sizer, prompts) * 1.25 : devices;
    layout.of[LAYOUT_PREFILL_REPLICAS] = MAX(llround(devices / devices_for_prompts(layout)), 1);
    return layout;
}

/* Data-parallel attention is stalled by every prompt, so it may win only once it has none to read. */
static bool is_worth_a_pool(const struct sizer *sizer, int rank, int most)
{
    const int64_t *of = sizer->sized[rank]->shown.layout.of;
    return !sizer->sized[rank]->memory_excess && (rank < most || (of[LAYOUT_DP] > 1 && of[LAYOUT_PP] == 1));
}

/* Without a given load, replicas move to the prompts or from them for as long as that gains. */
static void share_devices(const struct sizer *sizer, struct layout layout)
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
}

/* Prompts that only just keep the bounds would hold the answers at too many replicas, so one more is tried for them. */
static const struct trial *size_answers(const struct sizer *sizer, struct layout layout)
{
    const struct trial *trial = try_layout(sizer->search, layout), *missed = trial;
    if (!is_free(sizer, LAYOUT_REPLICAS))
        return trial;
    if (keeps_bounds(trial)) {
        trial = fewest_between(sizer, trial, LAYOUT_REPLICAS, 0);
        int64_t fewer = trial->shown.layout.of[LAYOUT_REPLICAS] - 1;
        missed = fewer ? try_with(sizer, layout, LAYOUT_REPLICAS, fewer) : NULL;
    }
    if (!missed || is_overloaded(summary_of(missed)) || !is_free(sizer, LAYOUT_PREFILL_REPLICAS))
        return trial;
    const struct trial *eased =
        try_with(sizer, missed->shown.layout, LAYOUT_PREFILL_REPLICAS, layout.of[LAYOUT_PREFILL_REPLICAS] + 1);
    return keeps_bounds(eased) ? better_of(fewest_between(sizer, eased, LAYOUT_REPLICAS, 0), trial) : trial;
}

/* Sizes the prompts' pool beside answers that have enough, and then those. */
static const struct trial *size_with_reader(const struct sizer *sizer, struct layout layout)
{
    if (is_free(sizer, LAYOUT_REPLICAS))
        layout.of[LAYOUT_REPLICAS] = MIN(layout.of[LAYOUT_REPLICAS], room_for_replicas(sizer, layout, LAYOUT_REPLICAS));
    const struct trial *trial =
        layout.of[LAYOUT_REPLICAS] ? add_replicas(sizer, layout, LAYOUT_PREFILL_REPLICAS) : NULL;
    return keeps_bounds(trial) ? size_answers(sizer, trial->shown.layout) : trial;
}

/* No pool does with fewer devices than its prompts keep busy. In small steps, a prompt fills a pipeline. */
static const struct trial *choose_reader(const struct sizer *sizer, const struct trial *const *readers)
{
    const struct trial *best = NULL;
    for (const struct trial *const *reader = readers; *reader; reader++) {
        if (best && answers_fall_short(best))
            break;
        if (keeps_bounds(best) && busy_devices(sizer, *reader) >= devices_for_prompts(best->shown.layout))
            continue;
        struct layout layout = pooled(sizer, sizer->sized[0], *reader);
        if (keeps_bounds(best))
            layout.of[LAYOUT_REPLICAS] = best->shown.layout.of[LAYOUT_REPLICAS];
        best = better_of(size_with_reader(sizer, layout), best);
        layout.of[LAYOUT_STEP_TOKENS] = SMALL_STEP;
        if (is_free(sizer, LAYOUT_STEP_TOKENS) && layout.of[LAYOUT_PREFILL_PP] > 1)
            best = better_of(size_with_reader(sizer, layout), best);
    }
    return keeps_bounds(best) ? best : NULL;
}

/* The same pool for prompts with half the tp, or NULL unless it keeps the bounds on fewer devices. */
static const struct trial *with_narrower_prompts(const struct sizer *sizer, const struct trial *best, int64_t deepening)
{
    struct layout layout = best->shown.layout;
    int64_t *of = layout.of;
    if (of[LAYOUT_PREFILL_TP] % 2 || of[LAYOUT_PREFILL_DP] > 1)
        return NULL;
    of[LAYOUT_PREFILL_TP] /= 2;
    of[LAYOUT_PREFILL_PP] *= deepening;
    if (is_free(sizer, LAYOUT_PREFILL_EP))
        of[LAYOUT_PREFILL_EP] = MIN(of[LAYOUT_PREFILL_EP], of[LAYOUT_PREFILL_TP]);
    if (is_free(sizer, LAYOUT_STEP_TOKENS))
        of[LAYOUT_STEP_TOKENS] = SMALL_STEP;
    of[LAYOUT_PREFILL_REPLICAS] = replicas_within(layout, LAYOUT_PREFILL_REPLICAS, summary_of(best)->devices - 1);
    const struct trial *trial = of[LAYOUT_PREFILL_REPLICAS] ? try_layout(sizer->search, layout) : NULL;
    return keeps_bounds(trial) ? fewest_between(sizer, trial, LAYOUT_PREFILL_REPLICAS, 0) : NULL;
}

/* A pipeline reads a long prompt as soon as a wider tp does, and talks less. An engine alone has one only for room. */
static const struct trial *pipeline_prompts(const struct sizer *sizer, const struct trial *best)
{
    enum { MOST_DEEPENING = 4 };
    bool may = is_free(sizer, LAYOUT_PREFILL_TP) && is_free(sizer, LAYOUT_PREFILL_PP) &&
               is_free(sizer, LAYOUT_PREFILL_REPLICAS);
    for (const struct trial *from = NULL; may && best != from;) {
        from = best;
        for (int64_t deepening = 2; deepening <= MOST_DEEPENING; deepening *= 2)
            best = better_of(with_narrower_prompts(sizer, from, deepening), best);
    }
    return best;
}

/* A shape starts with as many devices as the best so far has for its answers, since it is of no use with more. */
static void size_pools(const struct sizer *sizer, const struct trial *const *readers)
{
    const struct trial *prompts = pipeline_prompts(sizer, choose_reader(sizer, readers)), *best = prompts;
    for (int i = 0; prompts && i < sizer->count; i++) {
        struct layout layout = sizer->sized[i]->shown.layout;
        if (!is_worth_a_pool(sizer, i, POOLED_UNDER_LOAD))
            continue;
        layout.of[LAYOUT_STEP_TOKENS] = prompts->shown.layout.of[LAYOUT_STEP_TOKENS];
        for (enum layout_axis axis = LAYOUT_PREFILL_REPLICAS; axis < LAYOUT_COUNT; axis++)
            layout.of[axis] = prompts->shown.layout.of[axis];
        if (is_free(sizer, LAYOUT_REPLICAS))
            layout.of[LAYOUT_REPLICAS] = replicas_within(layout, LAYOUT_REPLICAS, summary_of(best)->devices);
        best = layout.of[LAYOUT_REPLICAS] ? better_of(size_answers(sizer, layout), best) : best;
    }
}

static void share_devices_of_best(const struct sizer *sizer, const struct trial *const *readers)
{
    for (int i = 0; readers[0] && i < sizer->count; i++) {
        const struct trial *answers = sizer->sized[i];
        if (!is_worth_a_pool(sizer, i, POOLED_SHAPES))
            continue;
        if (i < POOLED_SHAPES)
            share_devices(sizer, pooled(sizer, answers, answers));
        share_devices(sizer, pooled(sizer, answers, readers[0]));
    }
}

/* Where no engine has the memory, or the devices are few, this says what a pool that was asked for would miss. */
static void try_least_pools(const struct sizer *sizer)
{
    for (int i = 0; i < sizer->count && !search_nearest(sizer->search, sizer->sized[i]->shown.layout.choice); i++) {
        struct layout layout = with_prompts_pool(sizer, sizer->sized[i]->shown.layout, &sizer->sized[i]->shown.layout);
        if (is_free(sizer, LAYOUT_REPLICAS))
            layout.of[LAYOUT_REPLICAS] = 1;
        try_with(sizer, layout, LAYOUT_PREFILL_REPLICAS, 1);
    }
}

void try_pools(const struct sizer *sizer)
{
    const struct trial *readers[MOST_SHAPES + 1];
    sort_readers(sizer, readers);
    (is_free(sizer, LAYOUT_CONCURRENCY) ? share_devices_of_best : size_pools)(sizer, readers);
    try_least_pools(sizer);
}
