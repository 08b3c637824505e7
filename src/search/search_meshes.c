/* The walk over meshes. The most promising one is always taken next: a new one is glanced at, then tuned, and then has
 * its neighbours added. The walk ends when none that is left could be listed. */
#include "search/search_state.h"

#include <math.h>

/* Tuning is taken to gain no more than this on a glance. */
static const double hope = 0.95;

/* While no layout keeps the bounds, this many meshes that are not the nearest may have their neighbours added. */
enum { DETOURS = 4 };

static const struct searched_mesh *find_mesh(const struct layout_search *search, const struct layout *layout)
{
    EACH (const struct searched_mesh, mesh, search->meshes)
        if (same_mesh(&mesh->start, layout))
            return mesh;
    return NULL;
}

/* The value that completes the layout and is nearest to `wanted`, by ratio; false if there is none. */
static bool settle_near(const struct layout_search *search, struct layout *layout, enum layout_axis axis, double wanted)
{
    struct layout nearest = *layout, tried = *layout;
    double least = HUGE_VAL;
    EACH (const int64_t, value, current_space(search)->values[axis]) {
        double distance = fabs(log((double)*value / wanted));
        tried.of[axis] = *value;
        if (distance < least && complete_layout(search, &tried)) {
            least = distance;
            nearest = tried;
        }
    }
    *layout = nearest;
    return isfinite(least);
}

/* Gives a mesh a start like its neighbour's best: as many tokens on a device, and as many layers in a chunk. */
static bool adapt(const struct layout_search *search, struct layout *layout, const struct layout *from)
{
    enum { FIRST_CHUNKS = 4 };
    const struct layout_space *space = current_space(search);
    int64_t *of = layout->of;
    double split = (double)(of[LAYOUT_TP] * of[LAYOUT_CP]) / (double)(from->of[LAYOUT_TP] * from->of[LAYOUT_CP]);
    double chunks = (double)(from->of[LAYOUT_VIRTUAL_STAGES] * from->of[LAYOUT_PP]) / (double)of[LAYOUT_PP];
    if (from->of[LAYOUT_TP] == 1)
        of[LAYOUT_SEQUENCE_PARALLEL] = last_value(space, LAYOUT_SEQUENCE_PARALLEL);
    if (from->of[LAYOUT_DP] * from->of[LAYOUT_CP] == 1)
        of[LAYOUT_ZERO] = space->values[LAYOUT_ZERO].at[space->values[LAYOUT_ZERO].count > 1];
    of[LAYOUT_VIRTUAL_STAGES] = space->values[LAYOUT_VIRTUAL_STAGES].at[0];
    return settle_near(search, layout, LAYOUT_BATCH, (double)from->of[LAYOUT_BATCH] * split) &&
           settle_near(search, layout, LAYOUT_VIRTUAL_STAGES, from->of[LAYOUT_PP] > 1 ? chunks : FIRST_CHUNKS);
}

/* Experts are spread no wider than the devices that are left for them. */
static bool adapt_with_experts(const struct layout_search *search, struct layout *layout, const struct layout *from)
{
    const size_array *spreads = &current_space(search)->values[LAYOUT_EP];
    bool is_moved = layout->of[LAYOUT_EP] != from->of[LAYOUT_EP];
    for (int i = spreads->count - 1; i >= 0; i--) {
        struct layout tried = *layout;
        tried.of[LAYOUT_EP] = spreads->at[i];
        bool is_wanted = is_moved ? spreads->at[i] == layout->of[LAYOUT_EP] : spreads->at[i] <= layout->of[LAYOUT_EP];
        if (is_wanted && adapt(search, &tried, from)) {
            *layout = tried;
            return true;
        }
    }
    return false;
}

static bool has_value(const size_array *values, int64_t wanted)
{
    return values->at[position_of(values, wanted)] == wanted;
}

/* Adds the nearest mesh along one axis, unless it is known. The replicas make up for the change, or `other` does if
 * that is not dp. A mesh that the graph refused is passed over. */
static void add_neighbour(struct layout_search *search, struct layout from, enum layout_axis axis, int direction,
                          enum layout_axis other)
{
    const size_array *values = current_space(search)->values;
    /* A pipeline gains only once it is deep enough to do without a dear saving of memory. */
    bool pays_for_memory = from.of[LAYOUT_ZERO] == 3 || from.of[LAYOUT_RECOMPUTE] == RECOMPUTE_FULL;
    bool goes_on = pays_for_memory && axis == LAYOUT_PP && direction > 0 && other == LAYOUT_DP;
    for (int i = 0; i < values[axis].count; i++) {
        struct layout layout = from;
        int64_t value = layout.of[axis] = values[axis].at[direction > 0 ? i : values[axis].count - 1 - i];
        if ((value - from.of[axis]) * direction <= 0)
            continue;
        if (other != LAYOUT_DP) {
            layout.of[other] = from.of[other] * from.of[axis] / value;
            if (layout.of[other] * value != from.of[other] * from.of[axis] ||
                !has_value(&values[other], layout.of[other]))
                continue;
        }
        if (!adapt_with_experts(search, &layout, &from))
            continue;
        const struct searched_mesh *known = find_mesh(search, &layout);
        if (!known)
            PUSH(&search->arena, search->meshes, (struct searched_mesh){.start = layout});
        if (!goes_on && (!known || known->best || known->progress == MESH_FOUND))
            return;
    }
}

/* Returns whether there was any to add. */
static bool add_neighbours(struct layout_search *search, struct layout from)
{
    int before = search->meshes.count;
    for (enum layout_axis axis = 0; axis < LAYOUT_DP; axis++) {
        add_neighbour(search, from, axis, 1, LAYOUT_DP);
        add_neighbour(search, from, axis, -1, LAYOUT_DP);
        for (enum layout_axis other = 0; other < LAYOUT_DP; other++)
            if (other != axis && other != LAYOUT_EP && axis != LAYOUT_EP)
                add_neighbour(search, from, axis, 1, other);
    }
    return search->meshes.count > before;
}

/* Counts through the meshes as an odometer does; false after the last. */
static bool next_mesh(const struct layout_space *space, struct layout *layout, int *positions)
{
    for (enum layout_axis axis = 0; axis < LAYOUT_DP; axis++) {
        positions[axis] = (positions[axis] + 1) % space->values[axis].count;
        layout->of[axis] = space->values[axis].at[positions[axis]];
        if (positions[axis])
            return true;
    }
    return false;
}

/* The first mesh that has not been refused; false if there is none. */
static bool add_first_mesh(struct layout_search *search)
{
    int positions[LAYOUT_DP] = {0};
    const struct layout first = first_layout(search);
    struct layout layout = first;
    do {
        struct layout start = layout;
        if (!find_mesh(search, &start) && adapt(search, &start, &first)) {
            PUSH(&search->arena, search->meshes, (struct searched_mesh){.start = start});
            return true;
        }
    } while (next_mesh(current_space(search), &layout, positions));
    return false;
}

static bool is_current(const struct layout_search *search, const struct searched_mesh *mesh)
{
    return mesh->start.choice == search->spaces.count - 1;
}

static bool keeps_bounds(const struct searched_mesh *mesh)
{
    return mesh->progress >= MESH_TUNED && mesh->best && mesh->best->excess == 0;
}

/* What a layout of the current space may cost, and be listed. Each space gets a row, however dear. */
static double cost_to_beat(const struct layout_search *search)
{
    double own = HUGE_VAL, last = HUGE_VAL;
    EACH (const struct searched_mesh, mesh, search->meshes) {
        if (!keeps_bounds(mesh))
            continue;
        int as_cheap = 0;
        EACH (const struct searched_mesh, other, search->meshes)
            as_cheap += keeps_bounds(other) && other->best->cost <= mesh->best->cost;
        if (as_cheap >= MAX(search->goal.most, LEAST_KEPT_MESHES))
            last = fmin(last, mesh->best->cost);
        if (is_current(search, mesh))
            own = fmin(own, mesh->best->cost);
    }
    return fmax(own / hope, last);
}

/* The least that taking it further is hoped to lead to; infinite if there is nothing to hope for. A glance at one batch
 * says little of a served mesh. */
static double promise_of(const struct layout_search *search, const struct searched_mesh *mesh)
{
    if (mesh->progress == MESH_FOUND || (mesh->progress == MESH_GLANCED && !space_trains(current_space(search))))
        return 0;
    if (mesh->progress == MESH_GLANCED)
        return hope * mesh->best->cost;
    return mesh->progress == MESH_TUNED && keeps_bounds(mesh) ? mesh->best->cost : HUGE_VAL;
}

/* Of the current space's meshes that miss the bounds, the nearest whose neighbours have not been added. */
static struct searched_mesh *nearest_miss(const struct layout_search *search)
{
    struct searched_mesh *nearest = NULL;
    int nearer = 0;
    EACH (struct searched_mesh, mesh, search->meshes)
        if (is_current(search, mesh) && mesh->progress == MESH_TUNED && !keeps_bounds(mesh) &&
            is_better(mesh->best, nearest ? nearest->best : NULL))
            nearest = mesh;
    EACH (const struct searched_mesh, mesh, search->meshes)
        nearer += nearest && is_current(search, mesh) && is_better(mesh->best, nearest->best);
    return nearer <= DETOURS ? nearest : NULL;
}

static struct searched_mesh *most_promising(const struct layout_search *search, double worth)
{
    struct searched_mesh *chosen = NULL;
    EACH (struct searched_mesh, mesh, search->meshes)
        if (is_current(search, mesh) && (!chosen || promise_of(search, mesh) < promise_of(search, chosen)))
            chosen = mesh;
    if (chosen && isfinite(promise_of(search, chosen)) && promise_of(search, chosen) <= worth)
        return chosen;
    return isinf(worth) ? nearest_miss(search) : NULL;
}

static bool has_any_layout(const struct layout_search *search)
{
    EACH (const struct searched_mesh, mesh, search->meshes)
        if (is_current(search, mesh) && mesh->best)
            return true;
    return false;
}

bool advance_meshes(struct layout_search *search)
{
    double worth = cost_to_beat(search);
    struct searched_mesh *mesh = most_promising(search, worth);
    if (!mesh)
        return !has_any_layout(search) && add_first_mesh(search);
    if (mesh->progress == MESH_TUNED) {
        ptrdiff_t position = mesh - search->meshes.at;
        if (!add_neighbours(search, mesh->best->shown.layout))
            search->meshes.at[position].progress = MESH_DONE;
        return true;
    }
    bool is_new = mesh->progress == MESH_FOUND;
    const struct trial *best =
        is_new ? glance_at_mesh(search, mesh->start) : tune_mesh(search, mesh->best->shown.layout, worth / sqrt(hope));
    if (search->cut_short)
        return true;
    mesh->best = best;
    mesh->progress = best ? mesh->progress + 1 : MESH_DONE;
    return true;
}
