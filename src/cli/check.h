/* What the two halves of `graphcost check` share. */
#ifndef CLI_CHECK_H
#define CLI_CHECK_H

#include "cli/cli.h"
#include "output/json.h"
#include "search/bounds.h"

struct check {
    struct invocation *invocation;
    struct project *project;
    bool of_server;                /* a plan finds that out later, for itself */
    bound_array budgets;           /* those of --max and --min, and the memory's */
    json_t *baseline;              /* the whole report; NULL without --baseline */
    const struct result *result;   /* at the largest value, if one was found */
    const struct setting *largest; /* NULL if none was sought, or none fits */
    const char *graph_bound;       /* why the graph takes nothing larger; NULL if a budget is what stops it */
    string_array differences;      /* from the baseline's settings, such as "preset: a100 there, h100 here" */
};

/* check.c: those of --max and --min. */
void read_budgets(struct check *check);

/* baseline.c */
void read_baseline(struct check *check);
double baseline_figure(const struct check *check, const struct total *figure);
void compare_settings(struct check *check);

/* A sentence on the nodes that a missed budget owes most to: those that grew most since the baseline, or else the
 * largest. NULL if nodes do not add up to the figure. */
const char *blame_nodes(const struct check *check, const struct total_bound *budget);

#endif
