/* What the files of the search share. */
#ifndef SEARCH_SEARCH_STATE_H
#define SEARCH_SEARCH_STATE_H

#include "search/search.h"

enum { MOST_DEVICES = 1 << 24 };

typedef ARRAY(int64_t) size_array;

/* The layouts at one point of the goal's grid. */
struct layout_space {
    setting_array settings; /* the given ones, then the point's */
    setting_array chosen;   /* the point's alone */
    struct config config;
    const char *keys[LAYOUT_COUNT]; /* of the axes that the graph and the mode have; else NULL */
    bool is_set[LAYOUT_COUNT];      /* by the user */
    size_array values[LAYOUT_COUNT];
    int64_t prompt;      /* its length, if the search chooses the chunks that it is read in; else 0 */
    int layers;          /* that a pipeline can share out */
    bool is_server;      /* under a load, and not a static batch */
    bool keeps_scores;   /* attention is not one kernel, so recompute=selective can save memory */
    const char *refusal; /* the first reason why the graph refused a layout */
};

/* Engines are first sized alone, even where the user has asked for a pool for prompts. Those are not listed. */
static inline bool lacks_asked_pool(const struct layout_space *space, const struct layout *layout)
{
    return space->is_server && has_prompts_pool(&space->config) && !layout->of[LAYOUT_PREFILL_REPLICAS];
}

/* A layout that was costed. An excess is the share by which a bound is missed, or 0. */
struct trial {
    struct costed_layout shown;
    double cost;           /* what is ranked by, for each item: the less, the better */
    double excess;         /* the largest, of all bounds */
    double ceiling_excess; /* of those that a smaller batch would help to keep */
    double memory_excess;
    bool is_passed_over;            /* it is not listed, whatever it costs */
    bool lacks_pool;                /* that the user asked for, so it is never shown */
    bool has_range;                 /* a server gets its own only if it is listed */
    double doublings[LAYOUT_COUNT]; /* of each axis, by which trials are near or far */
};

static inline double memory_of(const struct trial *trial)
{
    return trial->shown.point.summary.total_memory_bytes;
}

/* Two trials that are one move apart. */
struct precedent {
    const struct trial *from, *to;
};

typedef ARRAY(struct precedent) precedent_array;

/* One split of the devices, and how far the search of its other axes has come. */
struct searched_mesh {
    struct layout start;
    const struct trial *best;
    enum { MESH_FOUND, MESH_GLANCED, MESH_TUNED, MESH_DONE } progress;
};

struct layout_search {
    struct arena arena, scratch;
    struct project *project;
    setting_array settings;
    struct search_goal goal;
    ARRAY(struct layout_space) spaces; /* they are searched one at a time */
    ARRAY(struct searched_mesh) meshes;
    bool space_is_open;

    struct numbering layouts;
    ARRAY(struct trial *) trials; /* by the layout's number; NULL where the graph refused it */
    int costed;
    struct numbering moves;
    ARRAY(precedent_array) precedents; /* by the move's number */

    /* Of the step under way. Once it is cut short, no new layout is costed, and the next step does its work again. */
    struct fault *fault;
    int allowance;
    bool cut_short;
};

static inline struct layout_space *current_space(const struct layout_search *search)
{
    return &search->spaces.at[search->spaces.count - 1];
}

static inline bool space_trains(const struct layout_space *space)
{
    return space->config.mode == MODE_TRAIN;
}

static inline int64_t last_value(const struct layout_space *space, enum layout_axis axis)
{
    return space->values[axis].at[space->values[axis].count - 1];
}

static inline bool same_mesh(const struct layout *a, const struct layout *b)
{
    return a->choice == b->choice && memcmp(a->of, b->of, LAYOUT_DP * sizeof *a->of) == 0 &&
           memcmp(&a->of[LAYOUT_PREFILL_TP], &b->of[LAYOUT_PREFILL_TP],
                  (LAYOUT_COUNT - LAYOUT_PREFILL_TP) * sizeof *a->of) == 0;
}

/* The axis of the pool that decodes which one of the pool for prompts stands for. */
static inline enum layout_axis answers_axis(enum layout_axis of_prompts)
{
    static const enum layout_axis like[] = {LAYOUT_TP, LAYOUT_EP, LAYOUT_PP, LAYOUT_DP};
    return like[of_prompts - LAYOUT_PREFILL_TP];
}

/* search_space.c */

/* Adds the space of the grid's next point. */
void open_space(struct layout_search *search);

/* Every axis at its first value. */
struct layout first_layout(const struct layout_search *search);

/* The settings of the axes that the search chooses. */
setting_array layout_changes(struct arena *arena, const struct layout_space *space, const struct layout *layout);

/* search_trial.c */
double devices_of_server(const struct layout *layout);
double usable_devices(const struct layout_search *search);

/* Gives the layout the replicas and the microbatches that follow from the rest; false if there are none. */
bool complete_layout(const struct layout_search *search, struct layout *layout);

/* Costs a layout of the current space once. NULL if it cannot be completed, if the graph refuses it, or if the step is
 * cut short. Any fault but one of sizes ends the search. */
const struct trial *try_layout(struct layout_search *search, struct layout layout);

/* Of a complete layout; NULL unless it has been costed. */
struct trial *find_trial(const struct layout_search *search, const struct layout *layout);
void find_range(struct layout_search *search, struct trial *trial);
bool was_tried(const struct layout_search *search, const struct layout *layout);

void pass_over(struct layout_search *search, const struct trial *trial);

/* It misses the bounds by less, or else costs less. Either may be NULL. */
bool is_better(const struct trial *a, const struct trial *b);

/* search_moves.c */
int position_of(const size_array *values, int64_t value);

/* To the next value in this direction that makes another layout; false if there is none. */
bool move(const struct layout_search *search, struct layout *layout, enum layout_axis axis, int direction);
void note_precedents(struct layout_search *search, struct trial *trial);

/* The least that a move can be hoped to lead to; zeroes if it has no precedent. */
struct hope {
    double cost, memory_bytes;
};

struct hope hope_of_move(struct layout_search *search, const struct trial *from, const struct layout *to,
                         enum layout_axis axis);

/* search_tune.c: both return the best layout of the start's mesh that they meet, or NULL. */

/* Tries a layout or two, for a first idea. */
const struct trial *glance_at_mesh(struct layout_search *search, struct layout start);

/* Searches the other axes. A layout that does not fit is made to only if it costs less than `worth`. */
const struct trial *tune_mesh(struct layout_search *search, struct layout start, double worth);

/* search_servers.c: goes through the whole search of a server's space, as far as the step allows. */
void search_servers(struct layout_search *search);

/* search_meshes.c */

/* The neighbours of this many of the best meshes are tried, however few are listed. */
enum { LEAST_KEPT_MESHES = 5 };

/* Takes the most promising mesh of the current space one step further; false if none is worth it. */
bool advance_meshes(struct layout_search *search);

#endif
