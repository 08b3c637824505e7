/* Tensor lifetimes, and the bytes resident at each step. */
#include "cost/passes.h"

#include "base/units.h"

static void extend(struct lifetime *lifetime, struct lifetime other)
{
    lifetime->first = MIN(lifetime->first, other.first);
    lifetime->last = MAX(lifetime->last, other.last);
}

static struct lifetime own_lifetime(const struct result *result, int id)
{
    const struct plan *plan = result->plan;
    const struct plan_tensor *planned = &plan->tensors.at[id];
    struct lifetime lifetime = {result->step_count, -1};
    if (result->tensors[id].origin == FROM_DATA) {
        int producer = planned->producer;
        if (producer >= 0 && result->nodes[producer].status == STATUS_SKIPPED)
            return lifetime;
        lifetime.first = lifetime.last = producer < 0 ? 0 : result->nodes[producer].step;
        /* A loop fills its stacked outputs from the first trip on. */
        if (producer >= 0 && plan->nodes.at[producer].op->flags & OP_CONTROL)
            lifetime.first =
                MIN(lifetime.first, result->nodes[plan->regions.at[plan->nodes.at[producer].body].first].step);
        if (result->leaves[id])
            lifetime.last = result->step_count - 1;
    }
    for (int i = result->first_reader[id]; i < result->first_reader[id + 1]; i++) {
        int step = result->nodes[result->readers[i].node].step;
        extend(&lifetime, (struct lifetime){step, step});
    }
    return lifetime;
}

/* A view of several tensors, such as a free concat, keeps each of them alive. */
static void extend_to_sources(const struct result *result, int id)
{
    const struct plan_node *node = &result->plan->nodes.at[result->plan->tensors.at[id].producer];
    for (int i = node->first_operand; i < node->first_operand + node->operand_count; i++)
        if (result->read[i] != NOT_READ)
            extend(&result->lifetimes[result->tensors[result->plan->operands.at[i]].storage], result->lifetimes[id]);
}

static void find_lifetimes(struct result *result)
{
    int count = result->plan->tensors.count;
    const struct lifetime never = {result->step_count, -1};
    result->lifetimes = NEW(&result->arena, struct lifetime, count);
    for (int id = 0; id < count; id++)
        result->lifetimes[id] = result->tensors[id].storage == id ? own_lifetime(result, id) : never;
    for (int id = count - 1; id >= 0; id--) {
        const struct tensor *tensor = &result->tensors[id];
        if (tensor->borrowed && tensor->storage == id)
            extend_to_sources(result, id);
        if (tensor->borrowed || tensor->persistent || tensor->on_host || !result->plan->tensors.at[id].name ||
            is_internal(result, id))
            result->lifetimes[id] = never;
    }
}

void measure_memory(struct pass *pass)
{
    struct result *result = pass->result;
    struct summary *summary = &result->summary;
    double *resident = NEW(&pass->scratch, double, result->step_count + 1);
    find_lifetimes(result);
    for (int id = 0; id < result->plan->tensors.count; id++) {
        struct lifetime lifetime = result->lifetimes[id];
        if (lifetime.first > lifetime.last)
            continue;
        resident[lifetime.first] += result->tensors[id].bytes;
        resident[lifetime.last + 1] -= result->tensors[id].bytes;
    }
    double bytes = result->resident_param_bytes + summary->state_bytes;
    for (int step = 0; step < result->step_count; step++) {
        resident[step] = bytes += resident[step];
        if (bytes > summary->total_memory_bytes) {
            summary->total_memory_bytes = bytes;
            result->peak_step = step;
        }
    }
    for (int i = 0; i < result->plan->nodes.count; i++)
        result->nodes[i].resident_bytes = resident[result->nodes[i].step];
    const struct device *device = &result->config.device;
    if (device->memory_capacity && summary->total_memory_bytes > device->memory_capacity)
        result_warn(result, WARNING_CAPACITY, "peak memory, %s, is over the capacity of %s, %s",
                    format_unit(summary->total_memory_bytes, UNIT_BYTES).text, device->name,
                    format_unit(device->memory_capacity, UNIT_BYTES).text);
}
