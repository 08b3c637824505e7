/* Where tensors live: which share memory, who reads each storage, and the edges that this makes between nodes. */
#include "cost/passes.h"

#include "shape/folding.h"

/* A `borrowed` output that is its own storage has no bytes, but keeps the operands that it is made of alive. */
static void place_output(struct result *result, int index, int id)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    const struct node_cost *cost = &result->nodes[index];
    struct tensor *out = &result->tensors[id];
    if (out->borrowed || cost->aliased >= 0) {
        int source = out->borrowed ? out->storage : plan_operands(result->plan, node)[cost->aliased];
        out->storage = result->tensors[source].storage;
        out->borrowed = true;
        return;
    }
    out->storage = id;
    out->persistent |= out->origin == FROM_PARAMS || out->is_state;
    out->borrowed = out->updates || (cost->is_view && out->origin == FROM_DATA);
}

void place_tensors(struct pass *pass)
{
    struct result *result = pass->result;
    const struct plan *plan = result->plan;
    for (int id = 0; id < plan->tensors.count; id++)
        if (plan->tensors.at[id].producer < 0 && !result->tensors[id].borrowed)
            result->tensors[id].storage = id;
    for (int i = 0; i < plan->nodes.count; i++)
        for (int j = 0; j < plan->nodes.at[i].output_count; j++)
            place_output(result, i, plan->nodes.at[i].first_output + j);
    result->leaves = NEW(&result->arena, bool, plan->tensors.count);
    for (int id = 0; id < plan->tensors.count; id++) {
        /* A shard that no node makes names the tensor that it is a part of, which is placed by now. */
        result->tensors[id].storage = result->tensors[result->tensors[id].storage].storage;
        result->leaves[result->tensors[id].storage] |= plan->tensors.at[id].is_output;
    }
    if (pass->folds_products)
        warn_of_folded_products(result);
}

/* With `readers` NULL, counts each storage's reads two places ahead; with them, files each read one place ahead.
 * Between the two, the counts become starts: a counting sort that leaves first[s] at the start of storage s. */
static void file_reads(const struct result *result, int *first, struct reader *readers)
{
    const struct plan *plan = result->plan;
    EACH (const int, index, result->unfolded) {
        const struct plan_node *node = &plan->nodes.at[*index];
        int end = result->nodes[*index].ordered ? node->first_operand + node->operand_count : 0;
        for (int i = node->first_operand; i < end; i++) {
            if (result->read[i] == NOT_READ)
                continue;
            int storage = result->tensors[plan->operands.at[i]].storage;
            if (readers)
                readers[first[storage + 1]++] = (struct reader){*index, i};
            else
                first[storage + 2]++;
        }
    }
}

void find_edges(struct result *result)
{
    const struct plan *plan = result->plan;
    const struct reader *readers = result->readers;
    RESERVE(&result->arena, result->edges, result->first_reader[plan->tensors.count]);
    for (int storage = 0; storage < plan->tensors.count; storage++) {
        int first = result->first_reader[storage], end = result->first_reader[storage + 1];
        int producer = first < end ? result_source(result, storage) : -1;
        for (int i = first; producer >= 0 && i < end; i++)
            if (i == first || readers[i].node != readers[i - 1].node)
                PUSH(&result->arena, result->edges,
                     (struct edge){producer, readers[i].node, plan->operands.at[readers[i].operand], 0});
    }
}

static void list_unfolded(struct result *result)
{
    int count = 0, *nodes = NEW(&result->arena, int, result->plan->nodes.count);
    for (int i = 0; i < result->plan->nodes.count; i++) {
        nodes[count] = i;
        count += result->nodes[i].status != STATUS_FOLDED;
    }
    result->unfolded = (int_array){nodes, count, count};
}

void index_readers(struct pass *pass)
{
    struct result *result = pass->result;
    int count = result->plan->tensors.count;
    int *first = result->first_reader = NEW(&result->arena, int, count + 2);
    if (!result->unfolded.at)
        list_unfolded(result);
    file_reads(result, first, NULL);
    for (int i = 2; i < count + 2; i++)
        first[i] += first[i - 1];
    result->readers = NEW(&result->arena, struct reader, first[count + 1]);
    file_reads(result, first, result->readers);
    int *sources = result->sources ? result->sources : NEW(&result->arena, int, count);
    for (int id = 0; id < count; id++)
        sources[id] = trace_source(result, id);
    result->sources = sources;
}
