/* The bytes that each node of a launch moves. */
#include "cost/passes.h"

#include <math.h>

double written_bytes(const struct result *result, int index, int output)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    const struct tensor *out = &result->tensors[node->first_output + output];
    if (out->updates)
        return round(result->nodes[index].work->updated * out->bytes);
    if (out->borrowed || !result->plan->tensors.at[node->first_output + output].name)
        return 0;
    return node->op->flags & OP_APPENDS ? out->bytes - result->tensors[plan_operands(result->plan, node)[0]].bytes
                                        : out->bytes;
}

bool is_internal(const struct result *result, int storage)
{
    int producer = result->plan->tensors.at[storage].producer;
    int first = result->first_reader[storage], end = result->first_reader[storage + 1];
    if (producer < 0 || !result->nodes[producer].ordered || first == end)
        return false;
    for (int i = first; i < end; i++)
        if (result->nodes[result->readers[i].node].step != result->nodes[producer].step)
            return false;
    return !result->leaves[storage] && !result->tensors[storage].updates;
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

double charge_read(struct pass *pass, int index, int operand)
{
    const struct result *result = pass->result;
    const struct plan_node *node = &result->plan->nodes.at[index];
    int tensor = plan_operands(result->plan, node)[operand];
    double wanted = result->read[node->first_operand + operand];
    if (wanted <= 0)
        return 0;
    int source = is_fused(result, index) ? result_source(result, tensor) : -1;
    return source < 0 || result->nodes[source].launch != result->nodes[index].launch ? charge(pass, tensor, wanted) : 0;
}

void forget_charges(struct pass *pass, const struct launch *launch)
{
    const struct plan *plan = pass->result->plan;
    for (int i = 0; i < launch->count; i++) {
        const struct plan_node *node = &plan->nodes.at[launch_members(pass->result, launch)[i]];
        for (const int *tensor = plan_operands(plan, node), *end = tensor + node->operand_count; tensor < end; tensor++)
            if (*tensor >= 0)
                pass->charged_tensor[*tensor] = pass->charged_storage[pass->result->tensors[*tensor].storage] = 0;
    }
}

static void charge_node(struct pass *pass, int index, bool fused)
{
    const struct result *result = pass->result;
    const struct plan_node *node = &result->plan->nodes.at[index];
    const int *operands = plan_operands(result->plan, node);
    struct figures *run = result->nodes[index].run;
    run->traffic_bytes = run->io_bytes = 0;
    if (node->op->flags & OP_NO_TRAFFIC || node->op->family == FAMILY_VIEW)
        return;
    for (int i = 0; i < node->operand_count; i++)
        if (operands[i] >= 0)
            *(lies_across(result, index, operands[i]) ? &run->io_bytes : &run->traffic_bytes) +=
                charge_read(pass, index, i);
    for (int i = 0; i < node->output_count; i++) {
        bool goes_back = (result->streams_params || pass_of(node) == PASS_UPDATE) &&
                         lies_across(result, index, node->first_output + i);
        if (!fused || !is_internal(result, node->first_output + i))
            *(goes_back ? &run->io_bytes : &run->traffic_bytes) += written_bytes(result, index, i);
    }
}

void open_charges(struct pass *pass)
{
    pass->charged_tensor = NEW(&pass->scratch, double, pass->result->plan->tensors.count);
    pass->charged_storage = NEW(&pass->scratch, double, pass->result->plan->tensors.count);
}

void close_charges(struct pass *pass)
{
    size_t bytes = (size_t)pass->result->plan->tensors.count * sizeof *pass->charged_tensor;
    arena_release(&pass->scratch, pass->charged_tensor, bytes);
    arena_release(&pass->scratch, pass->charged_storage, bytes);
    pass->charged_tensor = pass->charged_storage = NULL;
}

void charge_traffic(struct pass *pass, const struct launch *launch)
{
    for (int i = 0; i < launch->count; i++)
        charge_node(pass, launch_members(pass->result, launch)[i], launch->count > 1);
    forget_charges(pass, launch);
}
