/* Fusion in progress: what a heuristic may ask about the groups, and propose. */
#ifndef COST_GROUPING_H
#define COST_GROUPING_H

#include "cost/dag.h"
#include "cost/passes.h"

/* A group's figures, in a form that adds up without visiting its nodes. */
struct tally {
    int size, operands, lead; /* the lead node picks the kernel */
    int count[FAMILY_COUNT];
    double flops, mac_cost, vector_cost, traffic_bytes, io_bytes, communication_bytes;
    double working_set_bytes, alone_bytes, alone_ms;
    double ms; /* negative until it is priced */
};

struct tally tally_of(const struct result *result, int node);

/* Traffic is simply added; grouping_union takes off what the two share. */
struct tally tally_sum(const struct result *result, const struct tally *a, const struct tally *b);
struct load tally_load(const struct result *result, const struct tally *tally);

struct grouping {
    struct result *result;
    struct arena arena;
    struct dag dag;
    int *next_member;       /* a ring through each group */
    struct tally **tallies; /* by root; NULL for a node on its own */
    ARRAY(struct tally *) spare;
    int *seen, *cursors; /* by storage */
    int *proposed, refused_proposals;
    int visit;

    /* The last union that was worked out, which is usually the next to merge. */
    int joined[2];
    struct tally union_tally;
};

/* All take roots, as dag_find gives them. */
struct tally *grouping_union(struct grouping *grouping, int a, int b);
double grouping_ms(struct grouping *grouping, int root);
double tally_ms(const struct result *result, struct tally *tally);

static inline int grouping_size(const struct grouping *grouping, int root)
{
    return grouping->tallies[root] ? grouping->tallies[root]->size : 1;
}

/* Fuses the nodes that may be fused, unless they would form a cycle or one is in a group already. */
void grouping_propose(struct grouping *grouping, int *nodes, int count);

#endif
