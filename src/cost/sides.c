/* Two devices in one run: which nodes run on the host's CPU, and which tensors lie in its memory. */
#include "cost/passes.h"

#include "plan/rewrite.h"

enum side { SIDE_DEVICE = 1, SIDE_HOST = 2 };

struct divider {
    struct result *result;
    const struct plan *plan;
    const enum origin *origins;
    bool *at_home; /* by node: its params and state are the host's */
    bool has_experts;
};

static bool routes_tokens(const struct plan_node *node)
{
    return node->as_written && node->op->roles.weights && node_attr(node->source, "experts");
}

static bool looks_up_table(const struct divider *divider, int index)
{
    const struct plan_node *node = &divider->plan->nodes.at[index];
    return node->op->family == FAMILY_GATHER && node->operand_count > 1 && node->output_count &&
           divider->origins[plan_operands(divider->plan, node)[0]] == FROM_PARAMS &&
           divider->origins[node->first_output] == FROM_DATA;
}

/* -1 if it has none. */
static int first_product(const struct divider *divider, const struct piece *piece)
{
    for (int i = piece->first; i < piece->end; i++)
        if (weight_operand(divider->plan, divider->origins, i) >= 0)
            return i;
    return -1;
}

/* What lies between a layer's expert products stays with them. */
static void place_experts(struct divider *divider, const struct piece *layer, bool on_host)
{
    int first = layer->end, last = -1;
    for (int i = layer->first; i < layer->end; i++) {
        if (routes_tokens(&divider->plan->nodes.at[i])) {
            first = MIN(first, i);
            last = i;
        }
    }
    divider->has_experts |= last >= 0;
    for (int i = first; on_host && i <= last; i++)
        divider->at_home[i] = true;
}

/* A file may count layers that are never loaded. They stand after the others. */
static int64_t unloaded_layers(const struct result *result)
{
    int dim = graph_find_dim(result_graph(result), "unloaded_layers");
    return dim < 0 ? 0 : MIN(MAX(result_dim(result, dim), 0), INT32_MAX);
}

/* The output counts as the last layer. Any other piece that is no layer goes with the layer after it. */
static void place_layers(struct divider *divider, struct pieces pieces)
{
    struct result *result = divider->result;
    struct split split = result->config.hosting.split;
    int64_t unloaded = unloaded_layers(result), layers = 0, number = 0;
    EACH (const struct piece, piece, pieces)
        layers += piece->is_layer ? (int64_t)node_copies(result, first_product(divider, piece)) : 0;
    int64_t all = layers + !pieces.at[pieces.count - 1].is_layer;
    int64_t kept = MIN(split.gpu_layers > 1 ? MAX(split.gpu_layers - unloaded, 1) : split.gpu_layers, all);
    EACH (const struct piece, piece, pieces) {
        for (int i = piece->first; number < all - kept && i < piece->end; i++)
            divider->at_home[i] = true;
        if (piece->is_layer)
            place_experts(divider, piece, number++ < split.host_experts);
    }
    result->summary.gpu_layers = (double)MIN(split.gpu_layers, all + unloaded);
    if (divider->has_experts)
        result->summary.host_experts = (double)MIN(split.host_experts, layers);
    else if (split.host_experts)
        result_warn(result, WARNING_SETTING, "host_experts changes nothing: the graph has no experts");
}

static bool streams_params(const struct result *result)
{
    const struct expr *items = result_graph(result)->items;
    int64_t least = result->config.hosting.stream_tokens.value;
    return least && items && frame_evaluate(result->frames, items) >= least;
}

/* A head that scores few positions is not worth copying, however long the step. */
static void choose_runners(const struct divider *divider, const struct piece *last)
{
    struct result *result = divider->result;
    const struct hosting *hosting = &result->config.hosting;
    int head = last->is_layer ? -1 : first_product(divider, last);
    bool head_stays = head >= 0 && result->nodes[head].work->gemm.m < (double)hosting->stream_tokens.value;
    result->streams_params = streams_params(result);
    for (int i = 0; i < divider->plan->nodes.count; i++) {
        bool looks_up = looks_up_table(divider, i), stays = looks_up || (head_stays && i >= last->first);
        divider->at_home[i] |= looks_up && hosting->host_lookups;
        result->nodes[i].on_cpu = divider->at_home[i] && (stays || !result->streams_params);
    }
}

/* By storage: the sides whose nodes read it, directly or through what is folded. */
static const uint8_t *find_wanting_sides(const struct divider *divider, struct arena *arena)
{
    const struct result *result = divider->result;
    uint8_t *wanted = NEW(arena, uint8_t, divider->plan->tensors.count);
    for (int i = divider->plan->nodes.count - 1; i >= 0; i--) {
        const struct plan_node *node = &divider->plan->nodes.at[i];
        uint8_t sides = 0;
        if (result->nodes[i].ordered)
            sides = divider->at_home[i] ? SIDE_HOST : SIDE_DEVICE;
        for (int id = node->first_output; !result->nodes[i].ordered && id < node->first_output + node->output_count;
             id++)
            sides |= wanted[result->tensors[id].storage];
        for (int at = node->first_operand; at < node->first_operand + node->operand_count; at++)
            if (divider->plan->operands.at[at] >= 0 && result->read[at] != NOT_READ)
                wanted[result->tensors[divider->plan->operands.at[at]].storage] |= sides;
    }
    return wanted;
}

/* Data lies where it is made. Params and state lie where they are wanted: tied ones may have a copy on each side. */
static uint8_t sides_of(const struct divider *divider, const uint8_t *wanted, int storage)
{
    const struct result *result = divider->result;
    int producer = divider->plan->tensors.at[storage].producer;
    if (result->tensors[storage].on_host)
        return SIDE_HOST;
    if (result->config.device.unified_memory)
        return SIDE_DEVICE | SIDE_HOST;
    if (producer >= 0 && result->nodes[producer].ordered) {
        bool is_state = result->tensors[storage].is_state;
        return (is_state ? divider->at_home[producer] : result->nodes[producer].on_cpu) ? SIDE_HOST : SIDE_DEVICE;
    }
    if (!wanted[storage])
        return result->config.hosting.split.gpu_layers ? SIDE_DEVICE : SIDE_HOST;
    return wanted[storage];
}

void choose_sides(struct pass *pass)
{
    struct result *result = pass->result;
    const struct plan *plan = result->plan;
    if (!result->config.hosting.has_sides || !graph_has_dataflow(result_graph(result)))
        return;
    struct divider divider = {result, plan, plan_origins(plan, &pass->scratch),
                              .at_home = NEW(&pass->scratch, bool, plan->nodes.count)};
    struct pieces pieces = plan_staged_pieces(plan, &pass->scratch, false);
    place_layers(&divider, pieces);
    choose_runners(&divider, &pieces.at[pieces.count - 1]);
    const uint8_t *wanted = find_wanting_sides(&divider, &pass->scratch);
    /* Other results may have the same shapes. */
    struct tensor *tensors = COPY(&result->arena, struct tensor, result->tensors, plan->tensors.count);
    for (int id = 0; id < plan->tensors.count; id++) {
        uint8_t sides = sides_of(&divider, wanted, tensors[id].storage);
        tensors[id].on_host = sides == SIDE_HOST;
        tensors[id].on_both = sides == (SIDE_DEVICE | SIDE_HOST);
    }
    result->tensors = tensors;
    pass->tensor_room = (struct room){plan->tensors.count, plan->tensors.count};
}

void add_up_host_memory(struct pass *pass)
{
    struct result *result = pass->result;
    if (!result->host_allocations.count && !result->config.hosting.cpu.name)
        return;
    const double *copies = copies_on_stage(result, &pass->scratch, result->fullest_stage);
    double *changes = NEW(&pass->scratch, double, result->step_count + 1), resident = 0;
    EACH (const struct allocation, held, result->host_allocations) {
        bool lasts = !held->first && held->last == result->step_count - 1;
        double bytes = held->bytes * (lasts ? copies[held->section] : MIN(copies[held->section], 1));
        changes[held->first] += bytes;
        changes[held->last + 1] -= bytes;
        result->host_state_bytes += held->kind == MEMORY_CACHE ? bytes : 0;
        result->host_param_bytes += held->kind == MEMORY_PARAMS ? bytes : 0;
    }
    result->summary.state_bytes += result->host_state_bytes;
    result->summary.host_memory_bytes = 0;
    for (int step = 0; step < result->step_count; step++) {
        resident += changes[step];
        result->summary.host_memory_bytes = MAX(result->summary.host_memory_bytes, resident);
    }
}
