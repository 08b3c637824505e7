/* costs = evaluate(graph, settings): one evaluation, from settings to totals. */
#ifndef JOB_EVALUATE_H
#define JOB_EVALUATE_H

#include "result/result.h"

/* The last pass of an evaluation, which adds measured times to its result. */
struct measurer {
    void (*join)(void *context, struct fault *, struct result *);
    void *context;
};

/* What the caller will read of a result. All give the same summary, to the last bit, but as stated. */
enum detail {
    DETAIL_NODES,
    DETAIL_TOTALS,   /* only the configuration, the summary, the stages and the warnings; repeats are not expanded */
    DETAIL_NO_RANGE, /* the same, but a server's range leaves out its queue, which takes two more plays */
};

/* Opens the files that a server's settings name. What it returns outlives the results. */
struct companions {
    const arrival_array *(*requests)(void *context, struct fault *, const char *path);
    struct evaluator (*draft)(void *context, struct fault *, const char *path);
    void *context;
};

/* A graph, with what is kept from one of its evaluations to the next. The graph and the catalog must outlive results.
 */
struct evaluator {
    const struct catalog *catalog;
    const struct graph *graph;
    struct memo *memo;               /* of this graph alone */
    const struct measurer *measurer; /* may be NULL */
    const struct companions *companions;
};

struct result *evaluate(struct fault *fault, struct evaluator evaluator, const setting_array *settings,
                        enum detail detail);

#endif
