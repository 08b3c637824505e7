/* `graphcost plan`'s output. */
#ifndef REPORT_PLANS_H
#define REPORT_PLANS_H

#include "report/report.h"
#include "workspace/search.h"

/* A search that is over. */
struct plan_report {
    const struct layout_search *search;
    const struct sweep *over;
    const struct graph *graph;
    const struct report_options *options;
};

/* The ranking, or if that is empty, the nearest layout and what it misses. */
void write_plans(FILE *out, const struct plan_report *report);

#endif
