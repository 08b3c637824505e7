/* The best layout of one mesh, by changing one axis at a time for as long as that helps. */
#include "search/search_state.h"

#include <math.h>

/* A mesh that misses the memory by more than this share, with every saving made, is given up. */
static const double far_from_fitting = 0.05;

/* A move must be hoped to gain this share of the time, and more the further its mesh is behind the best. A saving must
 * be hoped to free this share of the memory that is missing. */
static const double least_gain = 0.002, least_catching_up = 0.3, least_relief = 0.25;

/* The axes within a mesh, and the way along their values that saves memory. */
static const struct tuned_axis {
    enum layout_axis axis;
    int saving;
    bool only_slows; /* going that way gains no time */
} tuned_axes[] = {
    {LAYOUT_ZERO, 1, false},
    {LAYOUT_BATCH, -1, false},
    {LAYOUT_VIRTUAL_STAGES, 1, false},
    {LAYOUT_RECOMPUTE, 1, true},
    {LAYOUT_SEQUENCE_PARALLEL, 1, false},
    {LAYOUT_PREFILL_CHUNK, 1, true},
};

#define EACH_TUNED(row) \
    for (const struct tuned_axis *(row) = tuned_axes; (row) < tuned_axes + LENGTH(tuned_axes); (row)++)

struct tuner {
    struct layout_search *search;
    const struct trial *best;
    double worth;
};

static const size_array *values_of(const struct layout_search *search, enum layout_axis axis)
{
    return &current_space(search)->values[axis];
}

static const struct trial *offer(struct tuner *tuner, struct layout layout)
{
    const struct trial *trial = try_layout(tuner->search, layout);
    if (is_better(trial, tuner->best))
        tuner->best = trial;
    return trial;
}

typedef ARRAY(const struct trial *) trial_array;

/* Whether another is as fast and as small, and keeps the other bounds as well. */
static bool is_outdone(const trial_array *trials, const struct trial *trial)
{
    EACH (const struct trial *const, other, *trials)
        if ((*other)->cost < trial->cost && (*other)->excess <= trial->excess &&
            (*other)->memory_excess <= trial->memory_excess)
            return true;
    return false;
}

/* Recomputation makes room for a larger batch, which may win back more than it costs. */
static bool leads_its_kind(const trial_array *trials, const struct trial *trial)
{
    EACH (const struct trial *const, other, *trials)
        if ((*other)->shown.layout.of[LAYOUT_RECOMPUTE] == trial->shown.layout.of[LAYOUT_RECOMPUTE] &&
            is_better(*other, trial))
            return false;
    return true;
}

struct candidate {
    struct layout layout;
    double cost; /* that is hoped for */
};

/* The best layout may move in any way. One that is too large moves only to free memory. */
static void consider_moves(const struct tuner *tuner, const struct trial *from, struct candidate *chosen)
{
    double missing_bytes = memory_of(from) - memory_of(from) / (1 + from->memory_excess);
    EACH_TUNED(row)
    {
        for (int direction = -1; direction <= 1; direction += 2) {
            struct layout to = from->shown.layout;
            bool saves = direction == row->saving;
            bool may_help = missing_bytes ? saves || row->axis == LAYOUT_VIRTUAL_STAGES : !(saves && row->only_slows);
            if (!may_help || !move(tuner->search, &to, row->axis, direction) || was_tried(tuner->search, &to))
                continue;
            struct hope hope = hope_of_move(tuner->search, from, &to, row->axis);
            if (missing_bytes && memory_of(from) - hope.memory_bytes < least_relief * missing_bytes)
                continue;
            if (hope.cost < chosen->cost)
                *chosen = (struct candidate){to, hope.cost};
        }
    }
}

static double least_cost_in_space(const struct layout_search *search)
{
    double least = HUGE_VAL;
    EACH (struct trial *const, trial, search->trials)
        if (*trial && !(*trial)->excess && (*trial)->shown.layout.choice == search->spaces.count - 1)
            least = fmin(least, (*trial)->cost);
    return least;
}

static double cost_to_hope_for(const struct tuner *tuner)
{
    double own = tuner->best->excess > 0 ? tuner->worth : fmin(tuner->best->cost, tuner->worth);
    if (isinf(own))
        return own;
    return own * (1 - least_gain) - least_catching_up * fmax(own - least_cost_in_space(tuner->search), 0);
}

static bool is_worth_moving(const struct tuner *tuner, const trial_array *trials, const struct trial *trial,
                            double limit)
{
    if (trial == tuner->best)
        return true;
    if (!trial->memory_excess)
        return leads_its_kind(trials, trial);
    return trial->cost < limit && space_trains(current_space(tuner->search)) && !is_outdone(trials, trial);
}

/* Always costs the move that promises the least cost, until none promises less than the best. */
static void descend(struct tuner *tuner)
{
    struct layout_search *search = tuner->search;
    while (tuner->best && !search->cut_short) {
        trial_array trials = {0};
        EACH (struct trial *const, trial, search->trials)
            if (*trial && same_mesh(&(*trial)->shown.layout, &tuner->best->shown.layout))
                PUSH(&search->scratch, trials, *trial);
        EACH (const struct trial *const, trial, trials)
            tuner->best = is_better(*trial, tuner->best) ? *trial : tuner->best;
        double limit = cost_to_hope_for(tuner);
        struct candidate chosen = {.cost = limit};
        EACH (const struct trial *const, trial, trials)
            if (is_worth_moving(tuner, &trials, *trial, limit))
                consider_moves(tuner, *trial, &chosen);
        if (chosen.cost == limit)
            return;
        offer(tuner, chosen.layout);
    }
}

/* One chunk on each stage holds the fewest microbatches. */
static struct layout smallest(const struct layout_search *search, struct layout layout)
{
    EACH_TUNED(row)
    while (move(search, &layout, row->axis, row->axis == LAYOUT_VIRTUAL_STAGES ? -1 : row->saving))
        continue;
    return layout;
}

/* Doubles its stride from the layout's own batch until it has passed the largest that keeps the ceilings, and then
 * halves it. Returns whether the memory is what stops the batch. */
static bool find_largest_batch(struct tuner *tuner, struct layout layout)
{
    const size_array *batches = values_of(tuner->search, LAYOUT_BATCH);
    int kept = -1, missed = batches->count, stride = 4;
    bool is_full = false;
    for (int at = position_of(batches, layout.of[LAYOUT_BATCH]); kept + 1 < missed; stride *= 2) {
        layout.of[LAYOUT_BATCH] = batches->at[at];
        const struct trial *trial = offer(tuner, layout);
        if (trial && trial->ceiling_excess == 0) {
            kept = at;
            at = MIN(at + stride, (kept + missed + 1) / 2);
        } else {
            missed = at;
            is_full = trial && trial->memory_excess > 0;
            at = MAX(at - stride, (kept + missed) / 2);
        }
        stride = MIN(stride, batches->count);
    }
    return is_full;
}

/* A batch that fills its tiles may beat a larger one, and a prompt that is read in smaller chunks makes room for more.
 */
static void tune_serving(struct tuner *tuner, struct layout layout)
{
    enum { SMALLEST_TILE = 16, LARGEST_TILE = 256 };
    layout.of[LAYOUT_PREFILL_CHUNK] = values_of(tuner->search, LAYOUT_PREFILL_CHUNK)->at[0];
    tuner->best = NULL;
    while (find_largest_batch(tuner, layout) && tuner->best) {
        bool has_helped = tuner->best->excess > 0 ||
                          tuner->best->shown.layout.of[LAYOUT_PREFILL_CHUNK] == layout.of[LAYOUT_PREFILL_CHUNK];
        layout.of[LAYOUT_BATCH] = tuner->best->shown.layout.of[LAYOUT_BATCH];
        if (!has_helped || !move(tuner->search, &layout, LAYOUT_PREFILL_CHUNK, 1))
            break;
    }
    if (!tuner->best || current_space(tuner->search)->is_set[LAYOUT_BATCH])
        return;
    layout = tuner->best->shown.layout;
    for (int64_t tile = SMALLEST_TILE; tile <= MIN(layout.of[LAYOUT_BATCH], LARGEST_TILE); tile *= 2) {
        layout.of[LAYOUT_BATCH] -= layout.of[LAYOUT_BATCH] % tile;
        offer(tuner, layout);
    }
}

const struct trial *tune_mesh(struct layout_search *search, struct layout start, double worth)
{
    struct tuner tuner = {search, .worth = worth};
    const struct trial *first = offer(&tuner, start);
    if (!first || (first->memory_excess > 0 && (isinf(worth) || !space_trains(current_space(search))))) {
        const struct trial *least = offer(&tuner, smallest(search, start));
        if (least && least->memory_excess > far_from_fitting)
            return tuner.best;
    }
    if (!space_trains(current_space(search)))
        tune_serving(&tuner, start);
    descend(&tuner);
    return tuner.best;
}

/* Without a pipeline, fewer and larger microbatches can save far more than tuning is hoped to. */
static const struct trial *with_largest_batch(struct layout_search *search, const struct trial *trial)
{
    struct layout layout = trial->shown.layout, larger = layout;
    double room = usable_memory(&current_space(search)->config) - memory_of(trial);
    double most = (double)layout.of[LAYOUT_BATCH] * (1 + room / trial->shown.point.summary.saved_bytes);
    while (move(search, &larger, LAYOUT_BATCH, 1) && (double)larger.of[LAYOUT_BATCH] <= most)
        layout = larger;
    const struct trial *other = try_layout(search, layout);
    return other && other->cost < trial->cost ? other : trial;
}

/* The layout that is likely to be fastest, whatever its memory. The graph may refuse sequence_parallel here, and the
 * stack the lower stages of zero. Chunks suit only whole groups of microbatches, and each microbatch of a pipeline pays
 * for sharded gradients. */
const struct trial *glance_at_mesh(struct layout_search *search, struct layout start)
{
    int64_t *of = start.of;
    if (space_trains(current_space(search))) {
        of[LAYOUT_RECOMPUTE] = values_of(search, LAYOUT_RECOMPUTE)->at[0];
        while (of[LAYOUT_PP] > 1 && of[LAYOUT_ZERO] > 1 && move(search, &start, LAYOUT_ZERO, -1))
            continue;
        while (of[LAYOUT_MICROBATCHES] % of[LAYOUT_PP] && move(search, &start, LAYOUT_BATCH, -1))
            continue;
        while (of[LAYOUT_MICROBATCHES] % of[LAYOUT_PP] && move(search, &start, LAYOUT_VIRTUAL_STAGES, -1))
            continue;
    }
    const struct trial *first = try_layout(search, start);
    struct layout unsplit = start;
    if (!first && move(search, &unsplit, LAYOUT_SEQUENCE_PARALLEL, -1))
        first = try_layout(search, unsplit);
    while (!first && move(search, &start, LAYOUT_ZERO, 1))
        first = try_layout(search, start);
    return first && space_trains(current_space(search)) && of[LAYOUT_PP] == 1 ? with_largest_batch(search, first)
                                                                              : first;
}
