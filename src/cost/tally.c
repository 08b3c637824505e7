/* What pricing sees of a fused group. One product leads it, and the others bring the time of their own tiles. */
#include "cost/passes.h"

#include <math.h>

bool are_siblings(const struct result *result, int a, int b)
{
    const struct plan_node *first = &result->plan->nodes.at[a], *second = &result->plan->nodes.at[b];
    struct gemm x = result->nodes[a].work->gemm, y = result->nodes[b].work->gemm;
    if (!first->source->join || first->source->join != second->source->join || first->scope != second->scope)
        return false;
    bool same_kind = first->op == second->op && first->phase == second->phase &&
                     equal(first->suffix ? first->suffix : "", second->suffix ? second->suffix : "");
    return same_kind && x.batch == y.batch && x.m == y.m && x.k == y.k;
}

static bool multiplies_activations(const struct result *result, int index)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    int factor = MAX(node->op->roles.weights, 1);
    int tensor = factor < node->operand_count ? plan_operands(result->plan, node)[factor] : -1;
    return node->op->family == FAMILY_MATMUL && tensor >= 0 && result->tensors[tensor].origin != FROM_PARAMS;
}

/* The second sums over the columns of the first. Keys or values may be learned, but not both: that is an MLP. */
static bool are_scores_and_mix(const struct result *result, int first, int second)
{
    struct gemm scores = result->nodes[first].work->gemm, mix = result->nodes[second].work->gemm;
    return scores.n == mix.k && scores.batch * scores.m == mix.batch * mix.m &&
           (multiplies_activations(result, first) || multiplies_activations(result, second));
}

/* Sibling products of one input are one product, as wide as all of them. */
static void widen(const struct result *result, const struct tally *tally, struct demand *demand)
{
    double lead_macs = result->nodes[tally->lead].run->macs, times = tally->led.macs / lead_macs;
    if (!lead_macs || times == 1)
        return;
    demand->gemm.n = round(demand->gemm.n * times);
    if (demand->traits & TRAIT(UNALIGNED))
        demand->traits = (demand->traits & ~(TRAIT(UNALIGNED) | TRAIT(UNALIGNED_RESULT))) |
                         alignment_traits(demand->dtype, demand->gemm);
    demand->elements *= times;
    demand->factors.weight_bytes *= times;
    demand->factors.result_bytes *= times;
    demand->factors.packed *= times;
}

/* The arithmetic of the lead and its siblings, in the kernel that they would have on their own. */
static double led_ms(const struct result *result, const struct tally *tally)
{
    const struct figures *lead = result->nodes[tally->lead].run;
    double times = lead->macs ? tally->led.macs / lead->macs : 1;
    struct amounts alone = {.flops = lead->flops * times,
                            .macs = tally->led.macs,
                            .weighted_cost = tally->led.weighted_cost,
                            .array_ms = tally->led.array_ms,
                            .traffic_bytes = lead->alone_bytes * times};
    struct demand demand = demand_of(result, tally->lead, &alone);
    widen(result, tally, &demand);
    return price(&demand, node_device(result, tally->lead)).terms[BOUND_COMPUTE];
}

void tally_start(const struct result *result, struct tally *tally, int node)
{
    const struct plan_node *planned = &result->plan->nodes.at[node];
    const struct figures *run = result->nodes[node].run;
    *tally = (struct tally){1,
                            planned->operand_count + planned->output_count,
                            node,
                            .sum = amounts_of(run),
                            run->alone_bytes,
                            run->alone_ms,
                            .working_set_bytes = run->traffic_bytes,
                            .ms = run->alone_ms};
    tally->count[planned->op->family] = 1;
    if (family_is_product(planned->op->family))
        tally->led = (struct products){1, run->macs, run->weighted_cost, run->array_ms};
    if (result->nodes[node].mapping)
        tally->chain = result->nodes[node].mapping->chain;
}

static void add_products(struct products *sum, struct products more)
{
    *sum = (struct products){sum->count + more.count, sum->macs + more.macs, sum->weighted_cost + more.weighted_cost,
                             sum->array_ms + more.array_ms};
}

/* The larger product leads, so that the rest of the work does not run at the occupancy of a small one. Of attention's
 * two the last does, because it has the geometry of the whole. */
static void choose_among_products(const struct result *result, struct tally *tally, const struct tally *other)
{
    int first = MIN(tally->lead, other->lead), last = MAX(tally->lead, other->lead);
    tally->scores_then_mix = are_scores_and_mix(result, first, last) && !tally->others.count;
    bool by_size = !tally->scores_then_mix && tally->led.macs != other->led.macs;
    bool stays = by_size ? tally->led.macs > other->led.macs : tally->lead == last;
    tally->others_ms += led_ms(result, stays ? other : tally);
    add_products(&tally->others, stays ? other->led : tally->led);
    if (!stays) {
        tally->lead = other->lead;
        tally->led = other->led;
    }
}

void tally_add_figures(struct tally *tally, const struct tally *other, double copies)
{
    double sum[sizeof tally->sum / sizeof(double)], more[LENGTH(sum)];
    memcpy(sum, &tally->sum, sizeof sum);
    memcpy(more, &other->sum, sizeof more);
    for (size_t i = 0; i < LENGTH(sum); i++)
        sum[i] += more[i] * copies;
    memcpy(&tally->sum, sum, sizeof sum);
    tally->alone_bytes += other->alone_bytes * copies;
    tally->alone_ms += other->alone_ms * copies;
}

void tally_add(const struct result *result, struct tally *tally, const struct tally *other)
{
    add_products(&tally->others, other->others);
    tally->others_ms += other->others_ms;
    if (tally->led.count && other->led.count && !are_siblings(result, tally->lead, other->lead)) {
        choose_among_products(result, tally, other);
    } else {
        tally->lead = leader(result, tally->lead, other->lead);
        tally->scores_then_mix |= other->scores_then_mix;
        add_products(&tally->led, other->led);
        tally->led.count = MIN(tally->led.count, 1);
    }
    tally->size += other->size;
    tally->operands += other->operands;
    for (int i = 0; i < FAMILY_COUNT; i++)
        tally->count[i] += other->count[i];
    tally_add_figures(tally, other, 1);
    tally->working_set_bytes += other->working_set_bytes;
    chain_add(&tally->chain, &other->chain);
    tally->ms = -1;
}

/* The tail reads the product's result, and moves all that the launch does but for the product's own operands. */
static void add_tail(const struct result *result, const struct tally *tally, struct demand *demand)
{
    const struct factors *factors = &demand->factors;
    double handed = factors->result_bytes, own = factors->input_bytes + factors->weight_bytes;
    if (demand->gradient) {
        handed = result->tensors[result->plan->nodes.at[tally->lead].first_output].bytes;
        own = result->nodes[tally->lead].run->alone_bytes - handed;
    }
    double bytes = MAX(demand->traffic_bytes - own, 0) + handed;
    /* A library's matrix product takes a bias and one cheap step, if they read nothing as large as its result. */
    double cheap = demand->elements * node_device(result, tally->lead)->weights[ADD_SUB] * (1 + demand->biased);
    bool absorbed = demand->family == FAMILY_MATMUL && demand->vector_cost <= cheap && bytes < 2.5 * handed;
    demand->tail_bytes = absorbed ? 0 : bytes;
    demand->handed_bytes = absorbed ? 0 : handed;
}

/* False if the device has no kernel that runs them as one. */
static bool take_as_attention(const struct device *device, struct demand *demand)
{
    struct demand attention = *demand;
    attention.family = FAMILY_ATTENTION;
    attention.op = NULL;
    attention.traits =
        (demand->traits & (TRAIT(COMPILED) | TRAIT(GRADIENT))) | decode_trait(demand->gemm.m, demand->gemm.k);
    if (price(&attention, device).kernel < 0)
        return false;
    *demand = attention;
    return true;
}

struct demand tally_demand(const struct result *result, const struct tally *tally)
{
    const struct device *device = node_device(result, tally->lead);
    struct demand demand = demand_of(result, tally->lead, &tally->sum);
    if (tally->chain.rows)
        demand.reread_bytes = tally_overflow(result, tally).bytes;
    if (!tally->led.count || (tally_is_attention(tally) && take_as_attention(device, &demand)))
        return demand;
    widen(result, tally, &demand);
    if (tally->others.count) {
        double mac_cost = tally->others.macs * device->weights[MAC];
        demand.mac_cost = MAX(demand.mac_cost - mac_cost, 0);
        demand.vector_cost = MAX(demand.vector_cost - (tally->others.weighted_cost - mac_cost), 0);
        demand.array_ms = tally->led.array_ms;
        demand.other_products_ms = tally->others_ms;
    } else if (demand.family != FAMILY_ATTENTION && tally->size > tally->count[demand.family]) {
        add_tail(result, tally, &demand);
    }
    return demand;
}

static void tally_launch(const struct result *result, const struct launch *launch, struct tally *total)
{
    struct tally member;
    tally_start(result, total, launch_members(result, launch)[0]);
    for (int i = 1; i < launch->count; i++) {
        tally_start(result, &member, launch_members(result, launch)[i]);
        tally_add(result, total, &member);
    }
}

struct demand launch_demand(const struct result *result, int node)
{
    if (!is_fused(result, node))
        return node_demand(result, node);
    struct tally total;
    tally_launch(result, launch_of(result, node), &total);
    return tally_demand(result, &total);
}

struct overflow launch_overflow(const struct result *result, const struct launch *launch)
{
    struct tally total;
    tally_launch(result, launch, &total);
    return tally_overflow(result, &total);
}
