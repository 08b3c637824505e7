/* What pricing sees of a node or a group: its figures, weighted, with the geometry of the node that leads it. */
#include "cost/passes.h"

static struct load load_of(const struct result *result, int lead, const struct figures *figures)
{
    const struct plan_node *node = &result->plan->nodes.at[lead];
    const struct work *work = result->nodes[lead].work;
    bool plain = is_stated(&result->nodes[lead], STATED_FLOPS);
    double mac_cost = figures->macs * result->config.device.weights[MAC];
    return (struct load){
        .op = node->op,
        .family = node->op->family,
        .dtype = work->dtype,
        .depthwise = work->depthwise,
        .plain = plain,
        .ranks = work->ranks,
        .gemm = work->gemm,
        .masked = work->masked,
        .elements = node->output_count ? (double)result->tensors[node->first_output].elements : 0,
        .flops = figures->flops,
        .mac_cost = plain ? 0 : mac_cost,
        .vector_cost = plain ? figures->flops : MAX(figures->weighted_cost - mac_cost, 0),
        .traffic_bytes = figures->traffic_bytes,
        .io_bytes = figures->io_bytes,
        .communication_bytes = figures->communication_bytes,
    };
}

struct load node_load(const struct result *result, int index)
{
    return load_of(result, index, &result->nodes[index].run);
}

void tally_start(const struct result *result, struct tally *tally, int node)
{
    const struct plan_node *planned = &result->plan->nodes.at[node];
    const struct figures *run = &result->nodes[node].run;
    *tally = (struct tally){1,           planned->operand_count + planned->output_count, node,
                            .sum = *run, .working_set_bytes = run->traffic_bytes,        .ms = run->alone_ms};
    tally->count[planned->op->family] = 1;
}

void tally_add(const struct result *result, struct tally *tally, const struct tally *other)
{
    tally->size += other->size;
    tally->operands += other->operands;
    tally->lead = leader(result, tally->lead, other->lead);
    for (int i = 0; i < FAMILY_COUNT; i++)
        tally->count[i] += other->count[i];
    figures_add(&tally->sum, &other->sum, 1);
    tally->working_set_bytes += other->working_set_bytes;
    tally->ms = -1;
}

struct load tally_load(const struct result *result, const struct tally *tally)
{
    struct load load = load_of(result, tally->lead, &tally->sum);
    if (tally->count[FAMILY_MATMUL] == 2 && tally->count[FAMILY_REDUCTION]) {
        load.family = FAMILY_ATTENTION;
        load.op = NULL;
    }
    return load;
}

struct load launch_load(const struct result *result, int node)
{
    if (!is_fused(result, node))
        return node_load(result, node);
    const struct launch *launch = launch_of(result, node);
    struct tally total, member;
    tally_start(result, &total, launch_members(result, launch)[0]);
    for (int i = 1; i < launch->count; i++) {
        tally_start(result, &member, launch_members(result, launch)[i]);
        tally_add(result, &total, &member);
    }
    return tally_load(result, &total);
}

enum basis node_basis(const struct result *result, int node)
{
    const struct node_cost *cost = &result->nodes[node];
    enum basis basis = device_basis(&result->config.device, result->plan->nodes.at[node].op, cost->work->dtype);
    return basis >= BASIS_RELATED && cost->kernel < 0 ? BASIS_DATA_SHEET : basis;
}
