/* Fusion in progress: what a heuristic may ask about the groups, and propose. */
#ifndef FUSE_GROUPING_H
#define FUSE_GROUPING_H

#include "cost/passes.h"
#include "fuse/dag.h"

/* Gives the nodes their steps and their order as the heuristic groups them. They must be priced on their own. */
void fuse_nodes(struct pass *pass);

/* Each group is known by its root in the dag. */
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

/* joins.c */
void join_siblings(struct grouping *grouping);

#endif
