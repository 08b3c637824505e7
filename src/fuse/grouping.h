/* Fusion in progress: what a heuristic may ask about the groups, and propose. */
#ifndef FUSE_GROUPING_H
#define FUSE_GROUPING_H

#include "cost/passes.h"
#include "fuse/dag.h"

/* Gives the nodes their steps and their order as the heuristic groups them. They must be priced on their own. */
void fuse_nodes(struct pass *pass);

/* What two groups would cost as one. Every pair with this key would cost the same. */
struct known_union {
    uint64_t key;
    int first; /* the first group's root, when the tally's nodes were last numbered */
    struct tally tally;
};

/* What a group, known by its root and its count of operands, last read of a storage. */
struct known_read {
    int root, operands, cursor;
    double bytes;
};

/* Each group is known by its root in the dag. */
struct grouping {
    struct result *result;
    struct fault *fault;
    struct arena arena;
    struct dag dag;
    int *next_member;       /* a ring through each group */
    struct tally **tallies; /* by root; NULL for a node on its own, and for a group that can grow no more */
    ARRAY(struct tally *) spare;
    int *seen, *cursors;      /* by storage */
    struct known_read *reads; /* by storage; NULL until one has many readers */
    int *proposed, refused_proposals;
    int visit;

    uint64_t *likeness;           /* by root: equal for groups that are alike, in themselves and in what they touch */
    struct known_union **unions;  /* by key, or NULL; a new one replaces the one in its slot */
    struct known_answer *answers; /* by key too */
    size_t slot_mask;
};

/* All take roots, as dag_find gives them. A union's tally lasts until the next is asked for. */
struct tally *grouping_union(struct grouping *grouping, int a, int b);
double grouping_gain_ms(struct grouping *grouping, int a, int b);
double tally_ms(const struct result *result, struct tally *tally);

static inline int grouping_size(const struct grouping *grouping, int root)
{
    return grouping->tallies[root] ? grouping->tallies[root]->size : 1;
}

static inline int grouping_count(const struct grouping *grouping, int root, enum family family)
{
    const struct tally *tally = grouping->tallies[root];
    return tally ? tally->count[family] : grouping->result->plan->nodes.at[root].op->family == family;
}

static inline uint64_t union_key(const struct grouping *grouping, int a, int b)
{
    return hash_mix(hash_mix(grouping->likeness[a], (uint64_t)(b - a)), grouping->likeness[b]);
}

/* Fuses the nodes that may be fused, unless they would form a cycle or one is in a group already. */
void grouping_propose(struct grouping *grouping, int *nodes, int count);

/* likeness.c */
uint64_t node_likeness(const struct result *result, int node, uint64_t of_demand);

/* joins.c */
void join_siblings(struct grouping *grouping);

/* answers.c */
struct kept_answers *kept_answers_new(struct arena *arena);
void make_room_for_answers(struct grouping *grouping);

/* About an edge between these roots. It is never `by_gain`. */
struct verdict answer_of_heuristic(struct grouping *grouping, const struct edge *edge, int a, int b);

#endif
