/* Costing a graph under a grid of settings. */
#ifndef SEARCH_SWEEP_H
#define SEARCH_SWEEP_H

#include "base/stop.h"
#include "project/project.h"
#include "search/bounds.h"
#include "settings/setting_units.h"

/* A setting, and the values that it takes in turn. */
struct axis_values {
    const char *key;
    enum measure measure;
    string_array values;
};

/* The totals at one value of each axis. */
struct point {
    setting_array settings; /* all that applied */
    const char **values;    /* one for each axis */
    struct summary summary;
    enum headroom headroom;
    const char *error; /* the graph is invalid here, and there is no summary */
};

/* Fails if the work is to stop. `progress` may be NULL. */
void progress_step(const struct progress *progress, struct fault *fault, int done, int total);

/* A total, and which way it is better. */
struct aim {
    const struct total *total;
    bool wants_more;
    const char *name; /* by which the user gave it, if any */
};

struct sweep {
    const struct graph *graph;
    ARRAY(struct axis_values) axes;
    ARRAY(struct point) points;
    string_array warnings;
    struct aim aims[2]; /* if they are set, only the front of these two is shown */
};

/* KEY=VALUES, where VALUES is like 1,2,4 or 1..64 or 0..4096:512 or 128..8192:x2. */
void sweep_add_axis(struct sweep *sweep, struct arena *arena, struct fault *fault, const struct project *project,
                    const char *text);

/* What keeps a point from running, such as "out of memory"; empty if nothing does. */
const char *point_note(const struct point *point);
bool sweep_is_of_servers(const struct sweep *sweep);

int sweep_size(const struct sweep *sweep);

/* What an axis is set to at a point, costed or not. */
const char *sweep_value(const struct sweep *sweep, int point, int axis);

/* Costs the next point of the grid, whose last axis varies fastest. False if the point is invalid. */
bool sweep_step(struct sweep *sweep, struct arena *arena, struct fault *fault, struct project *project,
                const setting_array *settings);

/* The points that no other beats in both aims, best first by the first. A point that does not fit its device beats no
 * point that does. Invalid points, and those that lack a total, are on no front. */
int_array sweep_front(const struct sweep *sweep, struct arena *arena);

/* Costs them all. Fails on a bad setting, or if no point is valid. */
void sweep_run(struct sweep *sweep, struct arena *arena, struct fault *fault, struct project *project,
               const setting_array *settings, const struct progress *progress);

#endif
