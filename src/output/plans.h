/* `graphcost plan`'s output. */
#ifndef OUTPUT_PLANS_H
#define OUTPUT_PLANS_H

#include "output/report.h"
#include "search/search.h"

/* A search, and what it is of. */
struct plan_report {
    const struct layout_search *search;
    const struct sweep *over;
    const struct graph *graph;
    const struct report_options *options;
};

/* The ranking must not be empty. */
struct table ranking_table(const struct plan_report *report, layout_array ranking, struct arena *arena);

/* A sentence with a space before it, or "" if the first plan is clearly the best. There must be a plan. */
const char *describe_close_plans(layout_array ranking, struct arena *arena);

/* Which bound the nearest layout misses, and by how much. */
const char *describe_miss(const struct costed_layout *nearest, struct arena *arena);

/* The ranking, or if that is empty, the nearest layout and what it misses. */
void write_plans(FILE *out, const struct plan_report *report);

#endif
