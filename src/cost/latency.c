/* Pricing each launch, and sharing a group's time among its nodes. */
#include "cost/grouping.h"

static bool is_stated(const struct node_cost *cost, enum stated figure)
{
    return cost->stated >> figure & 1;
}

static void weigh(const struct device *device, struct node_cost *cost)
{
    cost->weighted_cost = 0;
    for (int i = 0; i < CLASS_COUNT; i++)
        cost->weighted_cost += cost->work.counts[i] * device->weights[i];
    if (!is_stated(cost, STATED_FLOPS))
        cost->flops = flops_of(cost->work.counts);
}

static void apply_stated(const struct device *device, struct node_cost *cost, const struct stated_figures *figures)
{
    double *const targets[STATED_COUNT] = {
        &cost->work.counts[MAC],         &cost->flops,    &cost->traffic_bytes,
        &cost->work.communication_bytes, &cost->io_bytes, &cost->latency_ms,
    };
    for (int i = 0; i < STATED_COUNT; i++)
        if (figures->mask >> i & 1)
            *targets[i] = figures->values[i];
    cost->stated |= (uint8_t)figures->mask;
    weigh(device, cost);
}

struct load node_load(const struct result *result, int index)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    const struct node_cost *cost = &result->nodes[index];
    const struct work *work = &cost->work;
    const double *weights = result->config.device.weights;
    /* Until the result is complete, a node's figures are those of one run. */
    double runs = result->complete && cost->runs ? cost->runs : 1, vector_cost = 0;
    for (int i = MAC + 1; i < CLASS_COUNT; i++)
        vector_cost += work->counts[i] * weights[i];
    bool plain = is_stated(cost, STATED_FLOPS);
    return (struct load){
        node->op,
        node->op->family,
        work->dtype,
        work->depthwise,
        plain,
        work->ranks,
        work->gemm,
        work->masked,
        .elements = node->output_count ? (double)result->tensors[node->first_output].elements : 0,
        .flops = cost->flops / runs,
        .mac_cost = plain ? 0 : work->counts[MAC] * weights[MAC] / runs,
        .vector_cost = (plain ? cost->flops : vector_cost) / runs,
        .traffic_bytes = cost->traffic_bytes / runs,
        .io_bytes = cost->io_bytes / runs,
        .communication_bytes = work->communication_bytes / runs,
    };
}

static struct tally group_tally(const struct result *result, const struct group *group)
{
    struct tally total = tally_of(result, result->members[group->first]);
    for (int i = 1; i < group->count; i++) {
        struct tally member = tally_of(result, result->members[group->first + i]);
        total = tally_sum(result, &total, &member);
    }
    return total;
}

struct load launch_load(const struct result *result, int node)
{
    if (result->nodes[node].group < 0)
        return node_load(result, node);
    struct tally total = group_tally(result, &result->groups.at[result->nodes[node].group]);
    return tally_load(result, &total);
}

enum basis node_basis(const struct result *result, int node)
{
    const struct node_cost *cost = &result->nodes[node];
    enum basis basis = device_basis(&result->config.device, result->plan->nodes.at[node].op, cost->work.dtype);
    return basis >= BASIS_RELATED && cost->kernel < 0 ? BASIS_DATA_SHEET : basis;
}

static void take_share(struct node_cost *cost, const struct price *price, double share)
{
    cost->compute_ms = price->terms[BOUND_COMPUTE] * share;
    cost->memory_ms = price->terms[BOUND_MEMORY] * share;
    cost->bound = (uint8_t)price_bound(price);
    cost->kernel = (int16_t)price->kernel;
    if (!is_stated(cost, STATED_LATENCY))
        cost->latency_ms = price->latency_ms * share;
}

static void price_node(const struct result *result, int index)
{
    struct load load = node_load(result, index);
    struct price alone = price(&load, &result->config.device);
    struct node_cost *cost = &result->nodes[index];
    take_share(cost, &alone, 1);
    cost->alone_ms = cost->latency_ms;
    cost->alone_bytes = cost->traffic_bytes;
}

void price_alone(struct pass *pass, int index)
{
    const struct result *result = pass->result;
    const struct plan_node *node = &result->plan->nodes.at[index];
    struct node_cost *cost = &result->nodes[index];
    const struct numbers *stated = node->source->stated;
    struct stated_figures figures = {0};
    for (int i = 0; stated && i < STATED_COUNT; i++) {
        if (!stated[i].count)
            continue;
        figures.mask |= 1U << i;
        figures.values[i] = frame_real(&result->frames[node->scope], &stated[i], 0);
        if (figures.values[i] < 0)
            fail(pass->fault, NOWHERE, "its stated %s is %g, but cannot be negative", stated_names[i],
                 figures.values[i]);
    }
    charge_traffic(pass, &index, 1);
    if (stated)
        apply_stated(&result->config.device, cost, &figures);
    else
        weigh(&result->config.device, cost);
    price_node(result, index);
}

static void price_group(const struct result *result, const struct group *group)
{
    const int *members = result->members + group->first;
    struct tally total = group_tally(result, group);
    struct load load = tally_load(result, &total);
    struct price whole = price(&load, &result->config.device);
    for (int i = 0; i < group->count; i++) {
        struct node_cost *cost = &result->nodes[members[i]];
        take_share(cost, &whole, total.alone_ms > 0 ? cost->alone_ms / total.alone_ms : 1.0 / group->count);
    }
}

/* Returns whether the preset's function replaced anything. */
static bool ask_preset(struct pass *pass, int index)
{
    const struct result *result = pass->result;
    const struct device *device = &result->config.device;
    struct stated_figures figures = {0};
    if (device->cost)
        device->cost(device->script, pass->fault, result, index, &figures);
    if (figures.mask)
        apply_stated(device, &result->nodes[index], &figures);
    return figures.mask;
}

void price_launches(struct pass *pass)
{
    const struct result *result = pass->result;
    for (int i = 0; i < result->groups.count; i++) {
        const struct group *group = &result->groups.at[i];
        bool changed = false;
        charge_traffic(pass, result->members + group->first, group->count);
        price_group(result, group);
        for (int j = 0; j < group->count; j++)
            changed |= ask_preset(pass, result->members[group->first + j]);
        if (changed)
            price_group(result, group);
    }
    for (int i = 0; result->config.device.cost && i < result->plan->nodes.count; i++) {
        const struct node_cost *cost = &result->nodes[i];
        if (cost->status == STATUS_RUNS && cost->group < 0 && ask_preset(pass, i))
            price_node(result, i);
    }
}
