/* Where a node is shown. Its block path is text that must be made, and most nodes share that of the one before. */
#ifndef VIEW_BLOCKS_H
#define VIEW_BLOCKS_H

#include "plan/plan.h"

/* The node of the file that a gradient, a repeat or an update was made for, or else the node itself. */
static inline int origin_of(const struct plan *plan, int node)
{
    while (plan->nodes.at[node].of >= 0)
        node = plan->nodes.at[node].of;
    return node;
}

/* Whether its path comes from its scopes alone, and no part of it from a name. */
static inline bool has_plain_name(const struct plan *plan, const struct plan_node *node)
{
    return node->op != &op_body_input && !strchr(graph_name(plan->graph, node->source->name), '/');
}

/* True only if the two have one block path; false may also mean that the paths must be compared. */
static inline bool surely_share_block(const struct plan *plan, int a, int b)
{
    const struct plan_node *one = &plan->nodes.at[a], *other = &plan->nodes.at[b];
    bool share_scopes = one->scope == other->scope && one->source->scope == other->source->scope;
    return share_scopes && has_plain_name(plan, one) && has_plain_name(plan, other);
}

#endif
