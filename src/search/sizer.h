/* What the two halves of the search for a server share. */
#ifndef SEARCH_SIZER_H
#define SEARCH_SIZER_H

#include "search/search_state.h"

enum { MOST_SHAPES = 64, SMALL_STEP = 2048 };

struct sizer {
    struct layout_search *search;
    const struct layout_space *space;
    const struct trial *sized[MOST_SHAPES]; /* the best of each shape that was sized, best first */
    int count;
};

static inline bool is_free(const struct sizer *sizer, enum layout_axis axis)
{
    return sizer->space->keys[axis] && !sizer->space->is_set[axis];
}

static inline const struct trial *better_of(const struct trial *a, const struct trial *b)
{
    return is_better(a, b) ? a : b;
}

static inline const struct trial *try_with(const struct sizer *sizer, struct layout layout, enum layout_axis axis,
                                           int64_t value)
{
    layout.of[axis] = value;
    return try_layout(sizer->search, layout);
}

static inline bool keeps_bounds(const struct trial *trial)
{
    return trial && !trial->excess;
}

static inline const struct summary *summary_of(const struct trial *trial)
{
    return &trial->shown.point.summary;
}

/* In these four, `axis` counts the replicas of one of the pools. How many fit so many devices, beside the other. */
int64_t replicas_within(struct layout layout, enum layout_axis axis, double devices);

/* The same, of the devices that the search may use. */
int64_t room_for_replicas(const struct sizer *sizer, struct layout layout, enum layout_axis axis);

/* The fewest that keep the bounds, from a trial that does and a count that does not. */
const struct trial *fewest_between(const struct sizer *sizer, const struct trial *kept, enum layout_axis axis,
                                   int64_t missed);

/* The fewest that carry a given load, or else the nearest miss. */
const struct trial *add_replicas(const struct sizer *sizer, struct layout layout, enum layout_axis axis);

/* Those replicas; or without a given load, all that have room, with the most clients that they can take. */
const struct trial *size_layout(const struct sizer *sizer, struct layout layout);

/* Of a server with two pools: whether it misses what no pool for prompts could mend. */
bool answers_fall_short(const struct trial *trial);

/* search_pools.c */
void try_pools(const struct sizer *sizer);

#endif
