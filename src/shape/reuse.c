/* An exported model works out its sizes in thousands of small nodes, which are folded. Most come out the same after a
 * dim's edit, so they are copied from an earlier evaluation if their operands are what they were then. */
#include "cost/passes.h"

struct folded_node {
    int aliased;
    bool is_view, is_reusable;
};

/* The arrays are as the shape pass left them. All of it lies in the arena of `result`. */
struct folded_nodes {
    struct result *result;
    struct folded_node *nodes;
    const struct tensor *tensors;
    const double *read;
    int count;
};

static uint64_t key_of(const struct result *result)
{
    return hash_mix(result->config.rules_key, result->plan->key);
}

static void release_folded(void *folded)
{
    result_free(((struct folded_nodes *)folded)->result);
}

static bool reads_dims(const struct node *node)
{
    for (int i = 0; i < node->attr_count; i++)
        if (node->attrs[i].numbers.exprs)
            return true;
    return node->view_when;
}

/* Whether all that the shape pass did for it follows from its operands, and is in its own entries. */
static bool is_reusable(const struct result *result, int index)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    const struct node_cost *cost = &result->nodes[index];
    if (cost->status != STATUS_FOLDED || !cost->is_certain || cost->work != &no_work)
        return false;
    return !node->region && !node->op->control && !node->op->script && !reads_dims(node->source);
}

void keep_folded_nodes(struct pass *pass, struct memo *memo)
{
    enum { NODES_PER_REUSABLE = 4 };
    struct result *result = pass->result;
    const struct plan *plan = result->plan;
    int reusable = 0;
    if (pass->folded || plan->nodes.count > MOST_KEPT_NODES / 4)
        return;
    for (int i = 0; i < plan->nodes.count; i++)
        reusable += is_reusable(result, i);
    if (reusable * NODES_PER_REUSABLE <= plan->nodes.count)
        return;
    struct arena *arena = &result->arena;
    struct folded_nodes *folded = NEW(arena, struct folded_nodes, 1);
    *folded = (struct folded_nodes){result, NEW(arena, struct folded_node, plan->nodes.count),
                                    COPY(arena, struct tensor, result->tensors, plan->tensors.count),
                                    COPY(arena, double, result->read, plan->operands.count), plan->nodes.count};
    for (int i = 0; i < plan->nodes.count; i++)
        folded->nodes[i] =
            (struct folded_node){result->nodes[i].aliased, result->nodes[i].is_view, is_reusable(result, i)};
    result->references++;
    memo_keep(memo, (struct memo_entry){key_of(result), folded, release_folded, plan->nodes.count}, MOST_KEPT_NODES);
}

void recall_folded_nodes(struct pass *pass, struct memo *memo)
{
    const struct memo_entry *kept = memo_find(memo, key_of(pass->result));
    if (!kept)
        return;
    pass->folded = kept->value;
    pass->result->earlier = pass->folded->result;
    pass->result->earlier->references++;
}

static bool same_cells(const int64_t *a, const int64_t *b, int64_t count)
{
    if (a == b || !a || !b)
        return a == b;
    for (int64_t i = 0; i < count; i++)
        if (a[i] != b[i])
            return false;
    return true;
}

static bool same_tensor(const struct tensor *a, const struct tensor *b)
{
    const size_t plain = offsetof(struct tensor, elements); /* no pointer follows it */
    return memcmp((const char *)a + plain, (const char *)b + plain, sizeof *a - plain) == 0 &&
           same_cells(a->dims, b->dims, a->rank) && same_cells(a->values, b->values, a->elements);
}

static bool reuse_node(struct result *result, const struct folded_nodes *folded, int index)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    const int *operands = plan_operands(result->plan, node);
    for (int i = 0; i < node->operand_count; i++) {
        if (operands[i] >= 0 && !same_tensor(&result->tensors[operands[i]], &folded->tensors[operands[i]]))
            return false;
        result->read[node->first_operand + i] = folded->read[node->first_operand + i];
    }
    for (int id = node->first_output; id < node->first_output + node->output_count; id++)
        memcpy(&result->tensors[id], &folded->tensors[id], sizeof(struct tensor));
    struct node_cost *cost = &result->nodes[index];
    start_node(cost, STATUS_FOLDED);
    cost->aliased = folded->nodes[index].aliased;
    cost->is_view = folded->nodes[index].is_view;
    return true;
}

int reuse_folded_nodes(struct pass *pass, int index)
{
    const struct folded_nodes *folded = pass->folded;
    while (folded && index < folded->count && folded->nodes[index].is_reusable &&
           reuse_node(pass->result, folded, index))
        index++;
    return index;
}
