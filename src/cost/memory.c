/* What is in memory at each step: the lifetime of each storage, its kind, and the peak. */
#include "cost/passes.h"

#include <math.h>

/* Steps; first > last if the storage is never resident. */
struct lifetime {
    int first, last;
};

static void extend(struct lifetime *lifetime, struct lifetime other)
{
    lifetime->first = MIN(lifetime->first, other.first);
    lifetime->last = MAX(lifetime->last, other.last);
}

/* Data is resident from its producer on, but a mask or a buffer of training only from its first reader. */
static struct lifetime own_lifetime(const struct result *result, int id)
{
    const struct plan *plan = result->plan;
    struct lifetime lifetime = {result->step_count, -1};
    int producer = plan->tensors.at[id].producer;
    if (result->tensors[id].origin == FROM_DATA && (producer >= 0 || plan->tensors.at[id].declaration)) {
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

/* A buffer updated in place lives as long as its new name does, and so does each part of a free concat. */
static void extend_to_sources(const struct result *result, struct lifetime *lifetimes, int id)
{
    const struct plan_node *node = &result->plan->nodes.at[result->plan->tensors.at[id].producer];
    int updated = result->tensors[id].updates - 1;
    for (int i = 0; i < node->operand_count; i++)
        if (updated >= 0 ? i == updated : result->read[node->first_operand + i] != NOT_READ)
            extend(&lifetimes[result->tensors[plan_operands(result->plan, node)[i]].storage], lifetimes[id]);
}

static struct lifetime *find_lifetimes(struct pass *pass)
{
    const struct result *result = pass->result;
    int count = result->plan->tensors.count;
    struct lifetime *lifetimes = NEW(&pass->scratch, struct lifetime, count);
    for (int id = 0; id < count; id++)
        if (result->tensors[id].storage == id)
            lifetimes[id] = own_lifetime(result, id);
    for (int id = count - 1; id >= 0; id--)
        if (result->tensors[id].borrowed && result->tensors[id].storage == id)
            extend_to_sources(result, lifetimes, id);
    return lifetimes;
}

static void hold(struct result *result, int id, enum memory_kind kind, double bytes, struct lifetime lifetime)
{
    if (bytes > 0 && lifetime.first <= lifetime.last)
        PUSH(&result->arena, result->allocations, (struct allocation){bytes, id, lifetime.first, lifetime.last, kind});
}

static double state_bytes(const struct result *result, int id)
{
    int producer = result->plan->tensors.at[id].producer;
    bool appended = producer >= 0 && result->plan->nodes.at[producer].op->flags & OP_APPENDS;
    return round(result->tensors[id].bytes * (appended ? 1 - result->nodes[producer].work->updated : 1));
}

/* What the forward pass made, and still holds when it ends, is saved: in a loop, once for each trip. */
static void hold_activation(struct result *result, int id, struct lifetime lifetime, int backward_step)
{
    const struct tensor *tensor = &result->tensors[id];
    int producer = result->plan->tensors.at[id].producer;
    bool saved = producer >= 0 && lifetime.first < backward_step && backward_step <= lifetime.last;
    double trips =
        saved && tensor->origin == FROM_DATA ? result->nodes[producer].runs / result_microbatches(result) : 1;
    hold(result, id,
         saved           ? MEMORY_SAVED
         : tensor->holds ? tensor->holds
                         : MEMORY_TEMPORARY,
         tensor->bytes * trips, lifetime);
}

static void hold_storage(struct result *result, int id, struct lifetime lifetime, int backward_step)
{
    const struct plan *plan = result->plan;
    const struct tensor *tensor = &result->tensors[id];
    const struct lifetime always = {0, result->step_count - 1};
    int producer = plan->tensors.at[id].producer;
    if (plan_is_param(plan, id)) {
        hold(result, id, MEMORY_PARAMS, tensor->bytes, always);
    } else if (tensor->is_state) {
        /* An append holds what it adds to its state. What falls outside a window stays only until it is read. */
        double kept = state_bytes(result, id),
               before = producer < 0 ? 0 : state_bytes(result, plan_operands(plan, &plan->nodes.at[producer])[0]);
        hold(result, id, MEMORY_CACHE, kept - before, always);
        hold(result, id, MEMORY_TEMPORARY, tensor->bytes - MAX(kept, before), lifetime);
    } else if (tensor->persistent && tensor->holds) {
        hold(result, id, tensor->holds, tensor->bytes, always);
    } else if (!tensor->persistent && plan->tensors.at[id].name && !is_internal(result, id)) {
        hold_activation(result, id, lifetime, backward_step);
    }
}

static void find_peak(struct pass *pass)
{
    struct result *result = pass->result;
    struct summary *summary = &result->summary;
    double *resident = NEW(&pass->scratch, double, result->step_count + 1), bytes = 0;
    EACH (const struct allocation, allocation, result->allocations) {
        resident[allocation->first] += allocation->bytes;
        resident[allocation->last + 1] -= allocation->bytes;
        summary->state_bytes += allocation->kind == MEMORY_CACHE ? allocation->bytes : 0;
        summary->saved_bytes += allocation->kind == MEMORY_SAVED ? allocation->bytes : 0;
    }
    for (int step = 0; step < result->step_count; step++) {
        resident[step] = bytes += resident[step];
        if (bytes > summary->total_memory_bytes) {
            summary->total_memory_bytes = bytes;
            result->peak_step = step;
        }
    }
    for (int i = 0; i < result->plan->nodes.count; i++)
        result->nodes[i].run.resident_bytes = resident[result->nodes[i].step];
}

/* Past the last step, unless this is training. */
static int first_backward_step(const struct result *result)
{
    int step = result->step_count;
    for (int i = 0; result->config.mode == MODE_TRAIN && i < result->plan->nodes.count; i++)
        if (result->plan->nodes.at[i].of >= 0 && result->nodes[i].ordered)
            step = MIN(step, result->nodes[i].step);
    return step;
}

void measure_memory(struct pass *pass)
{
    struct result *result = pass->result;
    const struct device *device = &result->config.device;
    if (result_graph(result)->unconnected) {
        result->summary.total_memory_bytes = NAN;
        for (int i = 0; i < result->plan->nodes.count; i++)
            result->nodes[i].run.resident_bytes = NAN;
        return;
    }
    const struct lifetime *lifetimes = find_lifetimes(pass);
    int backward_step = first_backward_step(result);
    for (int id = 0; id < result->plan->tensors.count; id++)
        if (!result->tensors[id].borrowed && !result->tensors[id].on_host)
            hold_storage(result, id, lifetimes[id], backward_step);
    find_peak(pass);
    if (device->memory_capacity && result->summary.total_memory_bytes > device->memory_capacity)
        result_warn(result, WARNING_CAPACITY, "peak memory, %s, is over the capacity of %s, %s",
                    format_unit(result->summary.total_memory_bytes, UNIT_BYTES).text, device->name,
                    format_unit(device->memory_capacity, UNIT_BYTES).text);
}
