/* The search doubles the size until the limits are clearly left behind, then bisects. A size that fails is too large
 * if what it fails has not got better since a smaller size, and otherwise too small: so one device of eight may be
 * too few while a batch of eight is too many. */
#include "search/largest.h"

#include <inttypes.h>
#include <math.h>

enum {
    NEIGHBOURS = 256, /* sizes tried in a row, and then multiples, for one that the graph accepts */
    PATIENCE = 3,     /* doublings that may bring nothing before the search turns back */
};

static const int64_t unbounded = (int64_t)1 << 40;

/* A size that the graph accepts. */
struct sample {
    int64_t size;   /* -1 if none was found */
    double *excess; /* by limit; one more counts the graph's warnings of its sizes */
    bool fits;
};

/* A size that would not do. */
struct obstacle {
    int64_t size;
    bool is_refused;
    const char *reason; /* the graph's; NULL if the size is past a limit */
};

struct search {
    struct fault *fault;
    struct project *project;
    struct arena arena;
    setting_array settings;
    const char *key;
    const bound_array *limits;
    const struct progress *progress;
    int tries;
    int64_t stride; /* divides every size accepted so far */
    struct costing *best;
    int64_t best_size;
    int least_doubts; /* a warning that the smallest size has too is no fault of the size */
    ARRAY(struct obstacle) obstacles;
};

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

/* How many of the graph's checks warn, and the last that does. */
static int count_doubts(const struct result *result, const char **last)
{
    int count = 0;
    for (int i = 0; i < result->warnings.count; i++) {
        count += result->warning_kinds.at[i] == WARNING_SIZE;
        *last = result->warning_kinds.at[i] == WARNING_SIZE ? result->warnings.at[i] : *last;
    }
    return count;
}

static void note_obstacle(struct search *search, int64_t size, bool is_refused, const char *reason)
{
    PUSH(&search->arena, search->obstacles,
         (struct obstacle){size, is_refused, reason ? arena_strdup(&search->arena, reason) : NULL});
}

static struct sample try_size(struct search *search, int64_t size)
{
    progress_step(search->progress, search->fault, search->tries++, 0);
    settings_put(&search->arena, &search->settings,
                 (struct setting){.key = search->key, .value = arena_printf(&search->arena, "%" PRId64, size)});
    struct costing *costing = costing_try_totals(search->fault, search->project, &search->settings);
    if (!costing && !fault_is_of_sizes(search->fault))
        fail_again(search->fault);
    if (!costing) {
        note_obstacle(search, size, true, search->fault->message + search->fault->reason);
        return (struct sample){.size = -1};
    }
    const bound_array *limits = search->limits;
    const struct summary *summary = &costing->result->summary;
    struct sample sample = {size, NEW(&search->arena, double, limits->count + 1), true};
    for (int i = 0; i < limits->count; i++) {
        sample.excess[i] = is_overloaded(summary) ? HUGE_VAL : bound_excess(&limits->at[i], summary);
        sample.fits &= sample.excess[i] <= 0;
    }
    const char *doubt = NULL;
    int doubts = count_doubts(costing->result, &doubt);
    search->least_doubts = MIN(search->least_doubts, doubts);
    sample.excess[limits->count] = doubts - search->least_doubts;
    if (!sample.fits || doubts > search->least_doubts)
        note_obstacle(search, size, false, sample.fits ? doubt : NULL);
    sample.fits &= doubts == search->least_doubts;
    search->stride = common_divisor(search->stride, size);
    if (sample.fits && (!search->best || size > search->best_size)) {
        costing_release(search->best);
        search->best = costing_hold(costing);
        search->best_size = size;
    }
    costing_release(costing);
    return sample;
}

/* The largest size in (low, high] that the graph accepts, as far as it can be found. */
static struct sample accepted_below(struct search *search, int64_t low, int64_t high)
{
    struct sample sample = {.size = -1};
    for (int i = 0; sample.size < 0 && high > low && i < NEIGHBOURS; i++)
        sample = try_size(search, high--);
    int64_t stride = MAX(search->stride, 1);
    high -= high % stride;
    for (int i = 0; sample.size < 0 && stride > 1 && high > low && i < NEIGHBOURS; i++, high -= stride)
        sample = try_size(search, high);
    return sample;
}

static bool is_too_large(const struct search *search, struct sample sample, struct sample smaller)
{
    for (int i = 0; smaller.size >= 0 && i <= search->limits->count; i++)
        if (!(sample.excess[i] <= 0) && !(sample.excess[i] < smaller.excess[i]))
            return true;
    return false;
}

/* `high` is too large, or nothing is accepted there. */
static void bisect(struct search *search, struct sample low, int64_t high)
{
    for (int64_t cleared = low.size; high - cleared > 1;) {
        int64_t middle = cleared + (high - cleared) / 2;
        struct sample sample = accepted_below(search, cleared, middle);
        if (sample.size < 0 && middle - cleared > NEIGHBOURS) {
            high = middle;
        } else if (sample.size >= 0 && is_too_large(search, sample, low)) {
            high = sample.size;
        } else {
            low = sample.size >= 0 ? sample : low;
            cleared = middle;
        }
    }
}

/* The setting's value as things stand, which tells what kind of sizes the graph takes; -1 if it is not known. */
static int64_t present_size(struct search *search)
{
    struct costing *costing = costing_try_totals(search->fault, search->project, &search->settings);
    int dim = project_dim(search->project, search->key);
    int64_t size = costing && dim >= 0 ? result_dim(costing->result, dim) : -1;
    costing_release(costing);
    return size;
}

static void search_largest(void *context)
{
    struct search *search = context;
    int64_t present = present_size(search), above = 0;
    struct sample last = {.size = -1}, low = last;
    search->stride = MAX(present, 0);
    /* A batch of 0 always fits, and is no answer. */
    if (present == 0)
        low = last = try_size(search, 0);
    for (int64_t size = 1, idle = 0; idle < PATIENCE; size *= 2) {
        if (size > unbounded && last.fits)
            fail(search->fault, NOWHERE, "%s keeps within the limits however large it is; give a limit that it raises",
                 search->key);
        if (size > unbounded)
            return;
        struct sample sample = accepted_below(search, size / 2, size);
        bool promising = sample.size >= 0 && !is_too_large(search, sample, last);
        if (promising && (sample.fits || !low.fits)) {
            low = sample;
            above = 0;
        } else if (!above) {
            above = sample.size >= 0 ? sample.size : size;
        }
        bool is_early_gap = sample.size < 0 && size <= MAX(present, NEIGHBOURS);
        idle = promising ? 0 : idle + !is_early_gap;
        last = sample.size >= 0 ? sample : last;
    }
    if (last.size < 0)
        fail_again(search->fault);
    bisect(search, low, above);
}

/* Sizes that are refused between two that are accepted are only not multiples of something. */
static const char *graph_bound(const struct search *search, struct arena *arena)
{
    const struct obstacle *next = NULL;
    EACH (const struct obstacle, obstacle, search->obstacles)
        if (obstacle->size > search->best_size &&
            (!next || (obstacle->is_refused == next->is_refused ? obstacle->size < next->size : next->is_refused)))
            next = obstacle;
    return next && next->reason ? arena_printf(arena, "At %" PRId64 ", %s.", next->size, next->reason) : NULL;
}

struct largest largest_fitting(struct fault *fault, struct arena *arena, struct project *project, const char *key,
                               const bound_array *limits, const struct progress *progress)
{
    struct search search = {
        fault, project, .key = key, .limits = limits, .progress = progress, .least_doubts = INT32_MAX};
    search.settings = settings_copy(&search.arena, &project->settings);
    bool done = attempt(fault, search_largest, &search);
    struct largest found = {search.best, search.best ? graph_bound(&search, arena) : NULL};
    arena_free(&search.arena);
    if (!done) {
        costing_release(search.best);
        fail_again(fault);
    }
    return found;
}
