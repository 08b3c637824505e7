/* The search for the largest size that keeps within some limits. */
#ifndef SEARCH_LARGEST_H
#define SEARCH_LARGEST_H

#include "search/sweep.h"

struct largest {
    struct costing *costing; /* NULL if no value keeps within the limits */
    const char *graph_bound; /* a sentence, if it is the graph and no limit that stops the value */
};

/* Finds the largest value of a whole-number setting that keeps within the limits, and that the graph does not warn of.
 * A total may grow or shrink with the setting, and the graph may refuse most values. An overloaded server is past
 * every limit. */
struct largest largest_fitting(struct fault *fault, struct arena *arena, struct project *project, const char *key,
                               const bound_array *limits, const struct progress *progress);

#endif
