/* One result made of several: the steps of a job, each standing for some number of steps like it. */
#ifndef JOB_JOIN_H
#define JOB_JOIN_H

#include "cost/passes.h"

struct sample {
    struct result *result;
    enum phase phase;
    double steps;
};

typedef ARRAY(struct sample) sample_array;

/* Whether the same nodes run in both, so that their figures can be averaged node by node. */
bool runs_alike(const struct result *a, const struct result *b);

/* Gives the pass's result, which has only its configuration and its top frame, all else but its rates. Neighbours of
 * one phase that run alike become one part. The result takes over each part's fullest sample, and leaves NULL there. */
void join_samples(struct pass *pass, sample_array *samples);

/* join_plans.c */

/* Where a part's things start in the joined arrays. Region 0 is shared. */
struct offsets {
    int scope, region, node, tensor, operand, derived_name;
};

/* With only the unlabelled top level, which holds no nodes. */
struct plan *joined_plan_new(const struct graph *graph);
struct offsets joined_plan_add(struct plan *plan, const struct plan *part, const char *label, enum phase phase);

/* An index, or -1 for none, in the joined array. */
static inline int shifted(int index, int offset)
{
    return index < 0 ? index : index + offset;
}

#endif
