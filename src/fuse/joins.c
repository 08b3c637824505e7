/* Sibling products that engines run as one, such as a layer's queries, keys and values. */
#include "fuse/grouping.h"

/* Siblings stand within this many nodes of each other, which keeps the search linear. */
enum { FARTHEST_SIBLING = 64 };

static bool is_labelled_product(const struct plan_node *planned)
{
    return planned->op->family == FAMILY_MATMUL && planned->source->join &&
           (planned->op->forward ? planned->op->forward : planned->op) == planned->source->op;
}

static bool may_be_gradient_sum(const struct plan_node *planned)
{
    return planned->phase == PHASE_BACKWARD && !planned->op->forward && planned->operand_count == 2 &&
           planned->op->family == FAMILY_ELEMENTWISE;
}

/* The gradients of joined products' one input are one product too, which needs no sums afterwards. */
static bool sums_siblings(const struct result *result, int node, const int *siblings, int count)
{
    const struct plan_node *planned = &result->plan->nodes.at[node];
    int inside = 0, sources[2];
    for (int i = 0; i < 2; i++)
        sources[i] = result_source(result, plan_operands(result->plan, planned)[i]);
    for (int i = 0; i < 2 * count; i++)
        inside += sources[i % 2] == siblings[i / 2];
    return inside == 2;
}

void join_siblings(struct grouping *grouping)
{
    const struct result *result = grouping->result;
    const struct plan_node *planned = result->plan->nodes.at;
    int_array candidates = {0};
    EACH (const int, node, result->unfolded)
        if (result->nodes[*node].status == STATUS_RUNS &&
            (is_labelled_product(&planned[*node]) || may_be_gradient_sum(&planned[*node])))
            PUSH(&grouping->arena, candidates, *node);
    EACH (const int, first, candidates) {
        int siblings[FARTHEST_SIBLING], found = 0;
        if (!is_labelled_product(&planned[*first]) || grouping->next_member[*first] != *first)
            continue;
        for (const int *node = first; node < candidates.at + candidates.count && *node < *first + FARTHEST_SIBLING;
             node++)
            if (grouping->next_member[*node] == *node &&
                (is_labelled_product(&planned[*node]) ? are_siblings(result, *first, *node)
                                                      : sums_siblings(result, *node, siblings, found)))
                siblings[found++] = *node;
        grouping_propose(grouping, siblings, found);
    }
}
