/* Limits on a job's totals: the budgets of `check`, the goals of `plan`, and the memory that there is. */
#ifndef SEARCH_BOUNDS_H
#define SEARCH_BOUNDS_H

#include "result/headroom.h"

struct total_bound {
    const struct total *figure;
    double limit;
    bool is_floor;
    double capacity;  /* of the memory whose usable part the limit is; 0 for a limit that the user gave */
    const char *name; /* by which the user gave it */
};

typedef ARRAY(struct total_bound) bound_array;

/* A limit on a total, such as 20ms, 80GB or 40%. */
bool parse_limit(const char *text, const struct total *total, double *limit);

/* For an error message, after "like". */
const char *limit_examples(const struct total *total);

/* The capacity less memory_reserve. The limit is infinite where none is stated. */
struct total_bound device_memory_bound(const struct config *config);
struct total_bound host_memory_bound(const struct config *config);
struct total_bound prompts_memory_bound(double capacity, double reserve);

static inline bool is_ceiling_on(const struct total_bound *bound, const char *key)
{
    return !bound->is_floor && equal(bound->figure->key, key);
}

/* The memory that a total is the use of. For any other total, the headroom is unknown. */
struct memory_room {
    const char *user; /* as in "the host needs" */
    double capacity;
    enum headroom headroom;
};

struct memory_room room_for(const struct result *result, const struct total *total);

/* The first of a job's memories that lacks room; the device's if none does. */
const struct total *lacking_memory(const struct result *result);

/* How far a job is past the bound: 0 or less where it keeps it, and NaN where its figure is not known. */
double bound_excess(const struct total_bound *bound, const struct summary *summary);

#endif
