/* What is in memory: the lifetime of each storage, and its kind. */
#include "cost/passes.h"

#include "rewrite/rewrites.h"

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
        int reader = result->readers[i].node, step = result->nodes[reader].step;
        if (plan->nodes.at[reader].op != &op_receive)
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

/* What holds for all of a run's allocations. */
struct holder {
    struct pass *pass;
    allocation_array *memory; /* the device's or the host's */
    int backward_step;        /* its first; past the run's last step unless this is training */
};

static bool runs_in_chunk(const struct result *result, int step, int section)
{
    const struct section *sections = result->plan->sections.at;
    return sections[result->step_sections[step]].chunk == sections[section].chunk;
}

/* What another chunk of a pipeline reads last, its own never frees. */
static void hold(const struct holder *holder, int id, enum memory_kind kind, double bytes, struct lifetime lifetime)
{
    struct result *result = holder->pass->result;
    uint16_t section = holder->pass->tensor_sections ? holder->pass->tensor_sections[id] : 0;
    if (!(bytes > 0) || lifetime.first > lifetime.last)
        return;
    if (result->stages.count > 1 && !runs_in_chunk(result, lifetime.first, section))
        lifetime.first = 0;
    if (result->stages.count > 1 && !runs_in_chunk(result, lifetime.last, section))
        lifetime.last = result->step_count - 1;
    PUSH(&result->arena, *holder->memory,
         (struct allocation){bytes, id, lifetime.first, lifetime.last, (uint16_t)kind, .section = section});
}

static int64_t dim_or_zero(const struct result *result, const char *name)
{
    int dim = graph_find_dim(result_graph(result), name);
    return dim < 0 ? 0 : result_dim(result, dim);
}

static int64_t attr_or_zero(const struct result *result, const struct plan_node *node, const char *name)
{
    const struct attr *attr = node_attr(node->source, name);
    return attr ? frame_cell(&result->frames[node->scope], &attr->numbers, 0) : 0;
}

/* The tokens that cache_multiple gives a cache room for, over those in it. */
static double reserved_share(const struct result *result, const struct plan_node *append)
{
    const struct tensor *grown = &result->tensors[append->first_output];
    int64_t axis = attr_or_zero(result, append, "axis"), window = attr_or_zero(result, append, "window");
    double length = (double)grown->dims[axis < 0 ? axis + grown->rank : axis], room = length;
    double multiple = (double)result->config.hosting.cache_multiple.value;
    if (window > 0) {
        double seq = (double)dim_or_zero(result, "seq"), chunk = (double)result->config.serving.prefill_chunk.value;
        room = MIN(MAX((double)dim_or_zero(result, "past") + seq, length), (double)window + (chunk ? chunk : seq));
    }
    return length ? ceil(room / multiple) * multiple / length : 1;
}

static double state_bytes(const struct result *result, int id)
{
    int producer = result->plan->tensors.at[id].producer;
    if (producer < 0 || !(result->plan->nodes.at[producer].op->flags & OP_APPENDS))
        return result->tensors[id].bytes;
    bool reserves = result->config.hosting.cache_multiple.value && result->tensors[id].rank;
    return round(result->tensors[id].bytes * (reserves ? reserved_share(result, &result->plan->nodes.at[producer])
                                                       : 1 - result->nodes[producer].work->updated));
}

/* What the forward pass made, and still holds when it ends, is saved: in a loop for each trip, but only one chunk. */
static void hold_activation(const struct holder *holder, int id, struct lifetime lifetime)
{
    const struct result *result = holder->pass->result;
    const struct tensor *tensor = &result->tensors[id];
    int producer = result->plan->tensors.at[id].producer;
    if (producer < 0 || lifetime.first >= holder->backward_step || lifetime.last < holder->backward_step) {
        hold(holder, id, tensor->holds ? tensor->holds : MEMORY_TEMPORARY, tensor->bytes, lifetime);
        return;
    }
    bool each_trip = tensor->origin == FROM_DATA && result->plan->nodes.at[producer].region;
    double trips = each_trip ? result->nodes[producer].runs / result_microbatches(result) : 1;
    hold(holder, id, MEMORY_SAVED, tensor->bytes * trips, lifetime);
}

static void hold_storage(const struct holder *holder, int id, struct lifetime lifetime)
{
    const struct result *result = holder->pass->result;
    const struct plan *plan = result->plan;
    const struct tensor *tensor = &result->tensors[id];
    const struct lifetime always = {0, result->step_count - 1};
    int producer = plan->tensors.at[id].producer;
    if (plan_is_param(plan, id)) {
        hold(holder, id, MEMORY_PARAMS, param_bytes(holder->pass, id), always);
    } else if (tensor->is_state) {
        /* An append holds what it adds to its state. What falls outside a window stays only until it is read. */
        double kept = state_bytes(result, id),
               before = producer < 0 ? 0 : state_bytes(result, plan_operands(plan, &plan->nodes.at[producer])[0]);
        hold(holder, id, MEMORY_CACHE, kept - before, always);
        hold(holder, id, MEMORY_TEMPORARY, tensor->bytes - MAX(kept, before), lifetime);
    } else if (tensor->persistent && tensor->holds) {
        hold(holder, id, tensor->holds, tensor->bytes, always);
    } else if (lifetime.first <= lifetime.last && !tensor->persistent && plan->tensors.at[id].name &&
               !is_internal(result, id)) {
        hold_activation(holder, id, lifetime);
    }
}

/* Scopes are numbered in the order in which they start. */
static int first_node_from_scope(const struct plan *plan, int scope)
{
    int node = 0;
    while (node + 1 < plan->nodes.count && plan->nodes.at[node].scope < scope)
        node++;
    return node;
}

/* A shared layer has what it declares once for each use, though none of its own nodes may read it. */
static uint16_t declaring_layer_or(const struct pass *pass, int id, uint16_t found)
{
    const struct plan *plan = pass->result->plan;
    int own = plan->scopes.at[plan->tensors.at[id].scope].section;
    const struct section *layer = &plan->sections.at[own];
    if (own == found || layer->index < 0)
        return found;
    if (pass->result->stages.count > 1 && (layer->is_staged || layer->chunk != plan->sections.at[found].chunk))
        fail(pass->fault, NOWHERE, "a shared layer's tensor may be on another stage");
    return (uint16_t)own;
}

/* A tensor is of the section that makes it, else of the first that reads it, else of the first node after it. */
static const uint16_t *find_sections(struct pass *pass)
{
    const struct plan *plan = pass->result->plan;
    uint16_t *sections = NEW(&pass->scratch, uint16_t, plan->tensors.count);
    memset(sections, 0xFF, (size_t)plan->tensors.count * sizeof *sections);
    for (int i = plan->nodes.count - 1; i >= 0; i--) {
        const struct plan_node *node = &plan->nodes.at[i];
        for (const int *id = plan_operands(plan, node), *end = id + node->operand_count; id < end; id++)
            if (*id >= 0)
                sections[*id] = node->section;
        for (int id = node->first_output; id < node->first_output + node->output_count; id++)
            sections[id] = node->section;
    }
    for (int id = 0; id < plan->tensors.count; id++) {
        if (sections[id] == UINT16_MAX)
            sections[id] = plan->nodes.at[first_node_from_scope(plan, plan->tensors.at[id].scope)].section;
        if (plan->shares_layers && plan->tensors.at[id].declaration)
            sections[id] = declaring_layer_or(pass, id, sections[id]);
    }
    return sections;
}

static int first_backward_step(const struct result *result)
{
    int step = result->step_count;
    for (int i = 0; result->config.mode == MODE_TRAIN && i < result->plan->nodes.count; i++)
        if (result->plan->nodes.at[i].of >= 0 && result->nodes[i].ordered)
            step = MIN(step, result->nodes[i].step);
    return step;
}

/* A streamed step has room on the device for each of the host's tensors, while it is read. A lookup stays there. */
static void hold_copies(const struct holder *device)
{
    const struct result *result = device->pass->result;
    for (int i = 0; i < result->plan->nodes.count; i++) {
        const struct plan_node *node = &result->plan->nodes.at[i];
        int step = result->nodes[i].step;
        if (result->nodes[i].status != STATUS_RUNS || node->op->family == FAMILY_GATHER)
            continue;
        for (int at = node->first_operand; at < node->first_operand + node->operand_count; at++) {
            int id = result->plan->operands.at[at];
            if (result->read[at] > 0 && result->tensors[id].on_host &&
                result->tensors[result->tensors[id].storage].persistent)
                hold(device, id, MEMORY_TEMPORARY, result->tensors[id].bytes, (struct lifetime){step, step});
        }
    }
}

/* They are listed under the first input and the last output. */
static void hold_buffers(const struct holder *device, const struct holder *host)
{
    const struct result *result = device->pass->result;
    const struct plan *plan = result->plan;
    const struct hosting *hosting = &result->config.hosting;
    int input = -1, output = -1, last = result->step_count - 1;
    for (int id = 0; id < plan->tensors.count; id++) {
        const struct declaration *declaration = plan->tensors.at[id].declaration;
        input = input < 0 && declaration && declaration->role == ROLE_INPUT ? id : input;
        output = plan->tensors.at[id].is_output ? id : output;
    }
    if (input >= 0)
        hold(hosting->has_sides && !result->config.device.unified_memory ? host : device, input, MEMORY_TEMPORARY,
             (double)hosting->host_buffer.value, (struct lifetime){0, last});
    if (output < 0)
        return;
    int maker = result_source(result, output);
    double held = result->tensors[output].on_host ? 0 : result->tensors[output].bytes;
    hold(device, output, MEMORY_TEMPORARY, (double)hosting->output_buffer.value - held,
         (struct lifetime){maker < 0 ? last : result->nodes[maker].step, last});
}

void list_allocations(struct pass *pass)
{
    struct result *result = pass->result;
    const struct hosting *hosting = &result->config.hosting;
    struct lifetime *lifetimes = find_lifetimes(pass);
    struct holder device = {pass, &result->allocations, first_backward_step(result)}, host = device;
    host.memory = &result->host_allocations;
    if (result->plan->sections.count > 1)
        pass->tensor_sections = find_sections(pass);
    result->allocations.count = result->host_allocations.count = 0;
    for (int id = 0; id < result->plan->tensors.count; id++) {
        const struct tensor *tensor = &result->tensors[id];
        if (!tensor->borrowed && !tensor->on_host)
            hold_storage(&device, id, lifetimes[id]);
        if (!tensor->borrowed && (tensor->on_host || (tensor->on_both && !result->config.device.unified_memory)))
            hold_storage(&host, id, lifetimes[id]);
    }
    if (result->streams_params)
        hold_copies(&device);
    if (hosting->output_buffer.value || hosting->host_buffer.value)
        hold_buffers(&device, &host);
    arena_release(&pass->scratch, lifetimes, (size_t)result->plan->tensors.count * sizeof *lifetimes);
}

void measure_memory(struct pass *pass)
{
    struct result *result = pass->result;
    if (!graph_has_dataflow(result_graph(result))) {
        result->summary.total_memory_bytes = NAN;
        for (int i = 0; i < result->plan->nodes.count; i++)
            result->nodes[i].resident_bytes = NAN;
        count_params(pass, NULL);
        return;
    }
    /* A buffer needs them sooner, to choose what it keeps. */
    if (!result->kept)
        list_allocations(pass);
    find_peaks(pass);
    add_up_host_memory(pass);
    count_params(pass, pass->tensor_sections);
}
