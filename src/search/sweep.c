#include "search/sweep.h"

#include "base/bounds.h"
#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_AXES = 16 };

void progress_step(const struct progress *progress, struct fault *fault, int done, int total)
{
    if (progress && !progress->step(progress->context, done, total))
        fail(fault, NOWHERE, "stopped");
}

_Noreturn static void fail_too_many(struct fault *fault)
{
    fail(fault, NOWHERE, "a sweep may have %d points at most; take larger steps, such as 1..1e6:x2", MAX_SWEEP_POINTS);
}

static double range_number(struct fault *fault, const char *range, const char *text, enum measure measure)
{
    double value;
    refuse_if_bits(fault, NOWHERE, range, text);
    if (!parse_measure(text, measure, &value))
        fail(fault, NOWHERE, "the range '%s' cannot hold '%s'; write %s", range, text, measure_examples(measure));
    return value;
}

static void add_range(struct axis_values *axis, struct arena *arena, struct fault *fault, const char *text)
{
    const char *dots = strstr(text, ".."), *colon = strchr(dots, ':');
    const char *step_text = colon ? trimmed(arena, colon + 1, strlen(colon + 1)) : "1";
    const char *last_text = trimmed(arena, dots + 2, colon ? (size_t)(colon - dots - 2) : strlen(dots + 2));
    bool multiplies = is_factor(step_text);
    double first = range_number(fault, text, trimmed(arena, text, (size_t)(dots - text)), axis->measure);
    double last = range_number(fault, text, last_text, axis->measure);
    double step = range_number(fault, text, step_text + multiplies, multiplies ? MEASURE_AMOUNT : axis->measure);
    if (last < first || step <= multiplies || (multiplies && first <= 0))
        fail(fault, NOWHERE,
             "the range '%s' never reaches its end; write LOW..HIGH, with :STEP above 0 or :xFACTOR above 1", text);
    double steps = floor((multiplies ? log(last / first) / log(step) : (last - first) / step) + 1e-9);
    if (axis->values.count + steps >= MAX_SWEEP_POINTS)
        fail_too_many(fault);
    for (int i = 0; i <= (int)steps; i++) {
        double value = multiplies ? first * pow(step, i) : first + step * i;
        if (axis->measure == MEASURE_SIZE)
            value = round(value);
        const char *written =
            value == floor(value) ? arena_strdup(arena, format_exact(value).text) : arena_printf(arena, "%.12g", value);
        if (!i || !equal(written, axis->values.at[axis->values.count - 1]))
            PUSH(arena, axis->values, written);
    }
}

void sweep_add_axis(struct sweep *sweep, struct arena *arena, struct fault *fault, const struct project *project,
                    const char *text)
{
    struct setting setting = setting_parse(arena, fault, "", text);
    struct axis_values axis = {.key = setting_key(arena, project->graph, setting.key)};
    axis.measure = setting_measure(axis.key);
    string_array pieces = split_list(arena, setting.value, ",");
    double points = 1;
    for (int i = 0; i < pieces.count; i++) {
        if (!*pieces.at[i])
            fail(fault, NOWHERE, "'%s' has an empty value; write it like %s=1,2,4 or 1..64", text, axis.key);
        if (strstr(pieces.at[i], "..") && !has_suffix(pieces.at[i], ".lua") && !strchr(pieces.at[i], '/'))
            add_range(&axis, arena, fault, pieces.at[i]);
        else
            PUSH(arena, axis.values, pieces.at[i]);
    }
    for (int i = 0; i < sweep->axes.count; i++) {
        if (i == MOST_AXES - 1)
            fail(fault, NOWHERE, "a sweep may vary %d settings at most", MOST_AXES);
        if (equal(sweep->axes.at[i].key, axis.key))
            fail(fault, NOWHERE, "%s is swept twice; list all its values once", axis.key);
        points *= sweep->axes.at[i].values.count;
    }
    if (points * axis.values.count > MAX_SWEEP_POINTS)
        fail_too_many(fault);
    sweep->graph = project->graph;
    PUSH(arena, sweep->axes, axis);
}

static void record(struct sweep *sweep, struct arena *arena, struct point *point, const struct result *result)
{
    point->settings = settings_copy(arena, &result->config.settings);
    point->summary = result->summary;
    point->headroom = result_headroom(result);
    for (int i = 0; i < result->warnings.count && sweep->warnings.count < 8; i++) {
        enum warning_kind kind = result->warning_kinds.at[i];
        bool known = kind == WARNING_LOAD || kind == WARNING_CAPACITY || kind == WARNING_STAGE;
        for (int j = 0; j < sweep->warnings.count; j++)
            known |= equal(sweep->warnings.at[j], result->warnings.at[i]);
        if (!known)
            PUSH(arena, sweep->warnings, arena_strdup(arena, result->warnings.at[i]));
    }
}

const char *point_note(const struct point *point)
{
    if (point->error)
        return "invalid";
    return is_overloaded(&point->summary) && !lacks_room(point->headroom) ? "overloaded"
                                                                          : headroom_note(point->headroom);
}

bool sweep_is_of_servers(const struct sweep *sweep)
{
    EACH (const struct point, point, sweep->points)
        if (!point->error && is_server(&point->summary))
            return true;
    return false;
}

int sweep_size(const struct sweep *sweep)
{
    int total = 1;
    for (int i = 0; i < sweep->axes.count; i++)
        total *= sweep->axes.at[i].values.count;
    return total;
}

const char *sweep_value(const struct sweep *sweep, int point, int axis)
{
    for (int i = sweep->axes.count - 1; i > axis; i--)
        point /= sweep->axes.at[i].values.count;
    return sweep->axes.at[axis].values.at[point % sweep->axes.at[axis].values.count];
}

bool sweep_step(struct sweep *sweep, struct arena *arena, struct fault *fault, struct project *project,
                const setting_array *settings)
{
    struct arena scratch = {0};
    setting_array varied = {0};
    struct point point = {.values = NEW(arena, const char *, sweep->axes.count)};
    for (int i = 0; i < sweep->axes.count; i++) {
        point.values[i] = sweep_value(sweep, sweep->points.count, i);
        PUSH(&scratch, varied, (struct setting){.key = sweep->axes.at[i].key, .value = point.values[i]});
    }
    varied = settings_overlaid(&scratch, settings, &varied);
    struct costing *costing = costing_try_totals(fault, project, &varied);
    if (costing) {
        record(sweep, arena, &point, costing->result);
    } else {
        point.settings = settings_copy(arena, &varied);
        point.error = arena_strdup(arena, fault->message);
    }
    PUSH(arena, sweep->points, point);
    costing_release(costing);
    arena_free(&scratch);
    return !point.error;
}

/* Less is better in both. */
struct standing {
    double first, second;
    int point;
};

static double standing_in(struct aim aim, const struct point *point)
{
    double value = point->error ? NAN : total_value(&point->summary, aim.total);
    return aim.wants_more ? -value : value;
}

static int compare_standings(const void *left, const void *right)
{
    const struct standing *a = left, *b = right;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    if (a->second != b->second)
        return a->second < b->second ? -1 : 1;
    return a->point - b->point;
}

/* `best` comes no later in their order. */
static bool beats(const struct standing *best, const struct standing *other)
{
    return best && (best->second < other->second || (best->second == other->second && best->first < other->first));
}

int_array sweep_front(const struct sweep *sweep, struct arena *arena)
{
    struct standing *standings = NEW(arena, struct standing, sweep->points.count + 1), *end = standings;
    for (int i = 0; i < sweep->points.count; i++) {
        const struct point *point = &sweep->points.at[i];
        *end = (struct standing){standing_in(sweep->aims[0], point), standing_in(sweep->aims[1], point), i};
        end += !isnan(end->first) && !isnan(end->second);
    }
    qsort(standings, (size_t)(end - standings), sizeof *standings, compare_standings);
    int_array front = {0};
    const struct standing *best = NULL, *best_fitting = NULL;
    for (const struct standing *each = standings; each < end; each++) {
        bool fits = !lacks_room(sweep->points.at[each->point].headroom);
        if (beats(fits ? best_fitting : best, each))
            continue;
        PUSH(arena, front, each->point);
        best = beats(best, each) ? best : each;
        best_fitting = fits ? each : best_fitting;
    }
    return front;
}

void sweep_run(struct sweep *sweep, struct arena *arena, struct fault *fault, struct project *project,
               const setting_array *settings, const struct progress *progress)
{
    bool any_valid = false;
    while (sweep->points.count < sweep_size(sweep)) {
        progress_step(progress, fault, sweep->points.count, sweep_size(sweep));
        if (sweep_step(sweep, arena, fault, project, settings))
            any_valid = true;
        else if (!fault_is_of_sizes(fault))
            fail_again(fault);
    }
    if (!any_valid)
        fail_again(fault);
}
