/* Who reads what, and the bytes that it moves. */
#include "cost/passes.h"

int result_source(const struct result *result, int tensor)
{
    int producer = result->plan->tensors.at[result->tensors[tensor].storage].producer;
    return producer >= 0 && result->nodes[producer].ordered ? producer : -1;
}

double written_bytes(const struct result *result, int index, int output)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    const struct tensor *out = &result->tensors[node->first_output + output];
    if (out->borrowed || !result->plan->tensors.at[node->first_output + output].name)
        return 0;
    return node->op->flags & OP_APPENDS ? out->bytes - result->tensors[plan_operands(result->plan, node)[0]].bytes
                                        : out->bytes;
}

bool is_internal(const struct result *result, int storage)
{
    int producer = result->plan->tensors.at[storage].producer,
        group = producer < 0 ? -1 : result->nodes[producer].group;
    if (group < 0 || result->leaves[storage] || result->first_reader[storage] == result->first_reader[storage + 1])
        return false;
    for (int i = result->first_reader[storage]; i < result->first_reader[storage + 1]; i++)
        if (result->nodes[result->readers[i].node].group != group)
            return false;
    return true;
}

/* A launch reads no byte twice, however many of its operands are views of it. */
static double charge(struct pass *pass, int tensor, double wanted)
{
    const struct tensor *tensors = pass->result->tensors;
    int storage = tensors[tensor].storage;
    double bytes = MIN(wanted, tensors[tensor].bytes - pass->charged_tensor[tensor]);
    bytes = MIN(bytes, tensors[storage].bytes - pass->charged_storage[storage]);
    pass->charged_tensor[tensor] += bytes;
    pass->charged_storage[storage] += bytes;
    return bytes;
}

static void charge_node(struct pass *pass, int index)
{
    const struct result *result = pass->result;
    const struct plan_node *node = &result->plan->nodes.at[index];
    const int *operands = plan_operands(result->plan, node);
    struct node_cost *cost = &result->nodes[index];
    cost->traffic_bytes = cost->io_bytes = 0;
    if (node->op->flags & OP_NO_TRAFFIC || node->op->family == FAMILY_VIEW)
        return;
    for (int i = 0; i < node->operand_count; i++) {
        double wanted = result->read[node->first_operand + i];
        if (wanted <= 0)
            continue;
        int source = cost->group < 0 ? -1 : result_source(result, operands[i]);
        if (source < 0 || result->nodes[source].group != cost->group)
            *(result->tensors[operands[i]].on_host ? &cost->io_bytes : &cost->traffic_bytes) +=
                charge(pass, operands[i], wanted);
    }
    for (int i = 0; i < node->output_count; i++)
        if (cost->group < 0 || !is_internal(result, node->first_output + i))
            cost->traffic_bytes += written_bytes(result, index, i);
}

void charge_traffic(struct pass *pass, const int *members, int count)
{
    const struct plan *plan = pass->result->plan;
    for (int i = 0; i < count; i++)
        charge_node(pass, members[i]);
    for (int i = 0; i < count; i++) {
        const struct plan_node *node = &plan->nodes.at[members[i]];
        for (const int *tensor = plan_operands(plan, node), *end = tensor + node->operand_count; tensor < end; tensor++)
            if (*tensor >= 0)
                pass->charged_tensor[*tensor] = pass->charged_storage[pass->result->tensors[*tensor].storage] = 0;
    }
}

void index_readers(struct pass *pass)
{
    struct result *result = pass->result;
    const struct plan *plan = result->plan;
    int *first = NEW(&result->arena, int, plan->tensors.count + 2);
    /* A counting sort: the first round counts two places ahead, and the second fills one place ahead. */
    for (int round = 0; round < 2; round++) {
        for (int index = 0; index < plan->nodes.count; index++) {
            const struct plan_node *node = &plan->nodes.at[index];
            for (int i = node->first_operand;
                 result->nodes[index].ordered && i < node->first_operand + node->operand_count; i++) {
                if (result->read[i] == NOT_READ)
                    continue;
                int storage = result->tensors[plan->operands.at[i]].storage;
                if (round)
                    result->readers[first[storage + 1]++] = (struct reader){index, i};
                else
                    first[storage + 2]++;
            }
        }
        for (int i = 2; !round && i < plan->tensors.count + 2; i++)
            first[i] += first[i - 1];
        if (!round)
            result->readers = NEW(&result->arena, struct reader, first[plan->tensors.count + 1]);
    }
    result->first_reader = first;
    result->leaves = NEW(&result->arena, bool, plan->tensors.count);
    for (int i = 0; i < plan->tensors.count; i++)
        result->leaves[result->tensors[i].storage] |= plan->tensors.at[i].is_output;
}
