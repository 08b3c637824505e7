/* Sibling products that engines run as one, such as a layer's queries, keys and values. */
#include "fuse/grouping.h"

/* Siblings stand within this many nodes of each other, which keeps the search linear. */
enum { FARTHEST_SIBLING = 64 };

static bool are_siblings(const struct result *result, int a, int b)
{
    const struct plan_node *first = &result->plan->nodes.at[a], *second = &result->plan->nodes.at[b];
    struct gemm x = result->nodes[a].work->gemm, y = result->nodes[b].work->gemm;
    bool same_kind = first->op == second->op && first->phase == second->phase &&
                     equal(first->suffix ? first->suffix : "", second->suffix ? second->suffix : "");
    bool same_label = first->source->join == second->source->join && first->scope == second->scope;
    return same_kind && same_label && x.batch == y.batch && x.m == y.m && x.k == y.k;
}

static bool is_free_to_join(const struct grouping *grouping, int node)
{
    const struct plan_node *planned = &grouping->result->plan->nodes.at[node];
    bool labelled = planned->source->join && planned->op->family == FAMILY_MATMUL &&
                    (planned->op->forward ? planned->op->forward : planned->op) == planned->source->op;
    return labelled && grouping->result->nodes[node].status == STATUS_RUNS && grouping->next_member[node] == node;
}

/* The gradients of joined products' one input are one product too, which needs no sums afterwards. */
static bool sums_siblings(const struct result *result, int node, const int *siblings, int count)
{
    const struct plan_node *planned = &result->plan->nodes.at[node];
    int inside = 0;
    if (planned->phase != PHASE_BACKWARD || planned->op->forward || planned->operand_count != 2 ||
        planned->op->family != FAMILY_ELEMENTWISE)
        return false;
    for (int i = 0; i < 2 * count; i++)
        inside += result_source(result, plan_operands(result->plan, planned)[i % 2]) == siblings[i / 2];
    return inside == 2;
}

void join_siblings(struct grouping *grouping)
{
    const struct result *result = grouping->result;
    int count = result->plan->nodes.count, siblings[FARTHEST_SIBLING];
    for (int first = 0; first < count; first++) {
        if (!is_free_to_join(grouping, first))
            continue;
        int found = 0;
        for (int node = first; node < MIN(count, first + FARTHEST_SIBLING); node++)
            if (is_free_to_join(grouping, node) ? are_siblings(result, first, node)
                                                : sums_siblings(result, node, siblings, found))
                siblings[found++] = node;
        grouping_propose(grouping, siblings, found);
    }
}
