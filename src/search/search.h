/* The search for a job's best layouts on a cluster. It walks from good layouts to their neighbours, and costs each one
 * that it meets with the real model. */
#ifndef SEARCH_SEARCH_H
#define SEARCH_SEARCH_H

#include "search/sweep.h"

/* What the search chooses, unless the user has. */
enum layout_axis {
    LAYOUT_TP,
    LAYOUT_CP,
    LAYOUT_EP,
    LAYOUT_PP,
    LAYOUT_DP, /* those up to here are the mesh */
    LAYOUT_ZERO,
    LAYOUT_SEQUENCE_PARALLEL,
    LAYOUT_VIRTUAL_STAGES,
    LAYOUT_RECOMPUTE, /* an enum recomputation */
    LAYOUT_PREFILL_CHUNK,
    LAYOUT_BATCH,
    LAYOUT_MICROBATCHES,
    LAYOUT_DCP, /* those from here on are a server's */
    LAYOUT_REPLICAS,
    LAYOUT_CONCURRENCY,
    LAYOUT_STEP_TOKENS, /* this and those after it are left to the stack and the user while they are 0 */
    LAYOUT_PREFILL_REPLICAS,
    LAYOUT_PREFILL_TP,
    LAYOUT_PREFILL_EP,
    LAYOUT_PREFILL_PP,
    LAYOUT_PREFILL_DP,
    LAYOUT_COUNT
};

enum recomputation { RECOMPUTE_NONE, RECOMPUTE_SELECTIVE, RECOMPUTE_FULL };

struct layout {
    int choice; /* the point of the goal's grid */
    int64_t of[LAYOUT_COUNT];
};

/* What it points to must outlive the search. */
struct search_goal {
    int64_t devices;      /* 0 for as many as a rate of requests needs */
    int64_t global_batch; /* sequences in a training step; 0 if batch and microbatches are set */
    int most;             /* layouts to list; 0 for the usual number */
    bound_array bounds;
    const struct sweep *over; /* more choices, from its axes; may be NULL */
};

/* A layout that was costed. */
struct costed_layout {
    struct layout layout;
    struct point point;
    setting_array changes;  /* what the search and the grid added to the given settings */
    setting_array defaults; /* the stack's */
    double recompute_ms, prefill_ms;
    string_array warnings;
    struct total_bound missed; /* the bound that it misses by most; no figure if it keeps them all */
};

typedef ARRAY(const struct costed_layout *) layout_array;

/* A point of the chart of a serving search. */
struct trade_off {
    int choice;
    double user_rate, device_rate; /* tokens a second for one request, and for one device */
};

typedef ARRAY(struct trade_off) trade_off_array;

struct layout_search;

/* Costs nothing yet, and cannot fail. It holds the project until it is freed. */
struct layout_search *search_new(struct project *project, const setting_array *settings,
                                 const struct search_goal *goal);
void search_free(struct layout_search *search);

/* Does a few milliseconds of work; false once there is none left. Fails on a bad setting or goal, or if the graph takes
 * no layout at all. */
bool search_step(struct layout_search *search, struct fault *fault);
void search_run(struct layout_search *search, struct fault *fault, const struct progress *progress);

/* The best so far of each mesh that keep every bound, best first. They live as long as the search. */
layout_array search_ranking(const struct layout_search *search, struct arena *arena);

enum { ANY_CHOICE = -1 };

/* The best layout of a choice, or else the one that misses the bounds by the least; NULL if it has none. */
const struct costed_layout *search_nearest(const struct layout_search *search, int choice);

/* Of the layouts of the rival's mesh that would beat or match the winner, the one that misses the bounds by the least;
 * NULL if none would. */
const struct costed_layout *search_challenger(const struct layout_search *search, const struct costed_layout *winner,
                                              const struct costed_layout *rival);

/* Why the graph refused a layout of this choice; NULL if it refused none. */
const char *search_refusal(const struct layout_search *search, int choice);

/* "tp=8 pp=4 batch=2": the changes that are not defaults. */
const char *describe_layout(const struct costed_layout *costed, struct arena *arena);

/* "tp=8 pp=4": the axes that the user has set, and the search leaves as they are. */
const char *describe_held_axes(const struct layout_search *search, struct arena *arena);

/* For each choice, the layouts that fit and that none beats in both rates, the fastest for a user first. */
trade_off_array search_trade_offs(const struct layout_search *search, struct arena *arena);

int search_costed(const struct layout_search *search);

/* An axis's key as a user would type it. */
const char *layout_axis_name(enum layout_axis axis);

#endif
