/* Each node's figures from its work, each launch's time from its nodes', and each node's share of that time. */
#include "cost/passes.h"

#include <math.h>

void make_room_for_figures(struct result *result)
{
    EACH (const int, node, result->unfolded)
        result->running_count += result->nodes[*node].status == STATUS_RUNS;
    struct figures *next = NEW(&result->arena, struct figures, result->running_count);
    EACH (const int, node, result->unfolded)
        if (result->nodes[*node].status == STATUS_RUNS)
            result->nodes[*node].run = next++;
}

static void weigh(const struct device *device, struct node_cost *cost)
{
    const double *counts = cost->work->counts;
    double flops = 2 * cost->run->macs;
    cost->run->weighted_cost = cost->run->macs * device->weights[MAC];
    for (int i = MAC + 1; i < CLASS_COUNT; i++) {
        cost->run->weighted_cost += counts[i] * device->weights[i];
        flops += i == REDUCTION ? 0 : counts[i];
    }
    if (!is_stated(cost, STATED_FLOPS))
        cost->run->flops = flops;
}

static void apply_stated(const struct device *device, struct node_cost *cost, const struct stated_figures *figures)
{
    for (enum stated which = STATED_MACS; which < STATED_COUNT; which++)
        if (figures->mask >> which & 1)
            *stated_figure(cost->run, which) = figures->values[which];
    cost->stated |= (uint8_t)figures->mask;
    weigh(device, cost);
    cost->run->array_ms = array_ms(device, cost);
}

static void apply_written_cost(struct pass *pass, int index)
{
    const struct result *result = pass->result;
    const struct plan_node *node = &result->plan->nodes.at[index];
    const struct numbers *stated = node->source->stated;
    struct stated_figures figures = {0};
    for (int i = 0; i < STATED_COUNT; i++) {
        if (!stated[i].count)
            continue;
        figures.mask |= 1U << i;
        figures.values[i] = frame_real(&result->frames[node->scope], &stated[i], 0);
        if (figures.values[i] < 0)
            fail(pass->fault, node->source->place, "node '%s' (%s): its stated %s is %g, but cannot be negative",
                 plan_node_name(result->plan, &pass->scratch, index), node->op->name, stated_names[i],
                 figures.values[i]);
    }
    apply_stated(node_device(result, index), &result->nodes[index], &figures);
}

static void count_node(struct pass *pass, int index)
{
    const struct plan_node *node = &pass->result->plan->nodes.at[index];
    struct node_cost *cost = &pass->result->nodes[index];
    cost->run->macs = cost->work->counts[MAC];
    cost->run->communication_bytes = cost->work->communication_bytes * merged_share(pass->result, index, 1);
    if (node->source->stated && node->as_written)
        apply_written_cost(pass, index);
    else
        weigh(node_device(pass->result, index), cost);
}

/* A kernel skips masked work, and the plain formula does not. */
static double peak_compute_ms(const struct device *device, const struct node_cost *cost)
{
    double macs = cost->run->macs, ms = MAX(cost->run->flops - 2 * macs, 0) / device->throughput_gflops / 1e6;
    if (macs)
        ms += 2 * macs / product_rate(device, cost->work->dtype) / 1e6;
    return cost->kernel < 0 ? ms : ms * (1 - skipped_share(cost->work));
}

static bool is_product(const struct result *result, int node)
{
    return family_is_product(result->plan->nodes.at[node].op->family);
}

/* A node's weight when a launch's time is shared: its unfused time, or before it has one, its traffic. Never 0. */
static double claim(const struct result *result, int node)
{
    const struct figures *run = result->nodes[node].run;
    return run->alone_ms > 0 ? run->alone_ms : run->traffic_bytes + 1;
}

/* The time goes first to the products, up to their unfused times, and then to the rest in proportion to theirs.
 * Returns whether there are products that no one kernel runs together. */
static bool price_launch(const struct pass *pass, struct launch *launch)
{
    const struct result *result = pass->result;
    const struct device *device = node_device(result, launch->lead);
    const int *members = launch_members(result, launch);
    struct demand demand = launch_demand(result, launch->lead);
    uint64_t hash = device->memo || pass->demand_hashes ? demand_hash(&demand) : 0;
    struct price whole = price_of_hashed(&demand, hash, device);
    if (pass->demand_hashes)
        pass->demand_hashes[launch->lead] = hash;
    double alone_ms[2] = {0}; /* of the rest, and of the products */
    double macs = 0;
    for (int i = 0; i < launch->count; i++) {
        alone_ms[is_product(result, members[i])] += claim(result, members[i]);
        macs += result->nodes[members[i]].run->macs;
    }
    double to_products = alone_ms[0] && whole.latency_ms > 0 ? MIN(alone_ms[1] / whole.latency_ms, 1) : alone_ms[1] > 0;
    bool any_stated = false;
    launch->duration_ms = launch->peak_compute_ms = 0;
    launch->distance = whole.distance;
    for (int i = 0; i < launch->count; i++) {
        struct node_cost *cost = &result->nodes[members[i]];
        bool product = is_product(result, members[i]);
        double share = (product ? to_products : 1 - to_products) * claim(result, members[i]) / alone_ms[product];
        cost->run->compute_ms = whole.terms[BOUND_COMPUTE] * share;
        cost->run->memory_ms = whole.terms[BOUND_MEMORY] * share;
        cost->run->exposed_ms = whole.terms[BOUND_COMMUNICATION] * share;
        cost->run->dram_bytes = MAX(cost->run->traffic_bytes - cost->run->cached_bytes, 0);
        if (demand.reread_bytes && macs)
            cost->run->dram_bytes += demand.reread_bytes * (cost->run->macs / macs);
        cost->bound = (uint8_t)price_bound(&whole);
        cost->kernel = (int16_t)whole.kernel;
        if (!is_stated(cost, STATED_LATENCY))
            cost->run->duration_ms = whole.latency_ms * share;
        launch->duration_ms += cost->run->duration_ms;
        launch->peak_compute_ms += peak_compute_ms(device, cost);
        any_stated |= is_stated(cost, STATED_LATENCY);
    }
    /* The shares add up to it only to within rounding. */
    if (!any_stated)
        launch->duration_ms = whole.latency_ms;
    launch->peak_memory_ms =
        least_memory_ms(&demand, device, whole.kernel < 0 ? NULL : &device->kernels.at[whole.kernel]);
    return demand.other_products_ms > 0;
}

/* A launch that fusion did not make is its own measure of what fusion saves. */
static void price_alone(const struct pass *pass, struct launch *launch)
{
    const struct result *result = pass->result;
    price_launch(pass, launch);
    for (int i = 0; i < launch->count; i++) {
        struct figures *run = result->nodes[launch_members(result, launch)[i]].run;
        run->alone_ms = run->duration_ms;
        run->alone_bytes = run->traffic_bytes;
    }
}

void price_unfused(struct pass *pass)
{
    const struct result *result = pass->result;
    open_charges(pass);
    EACH (struct launch, launch, result->launches) {
        charge_traffic(pass, launch);
        for (int i = 0; i < launch->count; i++)
            count_node(pass, launch_members(result, launch)[i]);
    }
    map_products(pass);
    find_cached(pass);
    close_charges(pass);
    EACH (struct launch, launch, result->launches)
        price_alone(pass, launch);
}

static bool price_again(const struct pass *pass, struct launch *launch)
{
    if (launch->count > 1)
        return price_launch(pass, launch);
    price_alone(pass, launch);
    return false;
}

/* One product's tiles are spread over the cores, so the next could start only once they had all ended. */
static void warn_of_chained_products(struct pass *pass, const struct launch *first, int count)
{
    struct result *result = pass->result;
    int products = 0;
    for (int i = 0; i < first->count; i++)
        products += is_product(result, launch_members(result, first)[i]);
    result_warn(result, WARNING_FUSION,
                "%s fuses %d products into one launch at '%s'%s, but the %g cores of %s have no kernel for that; the "
                "traffic and launches that it saves are an upper bound, so keep edge.count of matmul and conv at 1",
                result->config.heuristic.name, products,
                plan_node_name(result->plan, &pass->scratch, launch_members(result, first)[0]),
                count > 1 ? ", among others" : "", result->config.device.cores, result->config.device.name);
}

/* Fusion changes what the cache holds, so even a node that is still alone may have another price. */
void price_fused(struct pass *pass)
{
    open_charges(pass);
    EACH (struct launch, launch, pass->result->launches)
        if (launch->count > 1)
            charge_traffic(pass, launch);
    find_cached(pass);
    close_charges(pass);
    const struct launch *first = NULL;
    int chains = 0;
    EACH (struct launch, launch, pass->result->launches)
        if (price_again(pass, launch) && !chains++)
            first = launch;
    if (first && pass->result->config.device.cores > 1)
        warn_of_chained_products(pass, first, chains);
}

void ask_preset(struct pass *pass)
{
    struct result *result = pass->result;
    const struct device *device = &result->config.device;
    if (!device->cost)
        return;
    EACH (struct launch, launch, result->launches) {
        const int *members = launch_members(result, launch);
        unsigned changed = 0;
        for (int i = 0; i < launch->count && !result->nodes[launch->lead].on_cpu; i++) {
            struct stated_figures figures = {0};
            device->cost(device->script, pass->fault, result, members[i], &figures);
            apply_stated(device, &result->nodes[members[i]], &figures);
            changed |= figures.mask;
        }
        if (!changed)
            continue;
        price_again(pass, launch);
        throttle_launch(result, launch);
    }
}
