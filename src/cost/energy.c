/* Energy: each node's arithmetic and bytes at the preset's prices, and what the device draws all the while. */
#include "cost/passes.h"

#include <math.h>

#define JOULES_PER_PJ 1e-12

/* A buffer passes on all that crosses to memory, and feeds the array or the vector unit. A cache moves what it serves.
 */
static double buffer_traffic(const struct device *device, const struct node_cost *cost)
{
    if (!device->buffer_bytes)
        return MIN(cost->run->cached_bytes, cost->run->traffic_bytes);
    if (cost->mapping && cost->mapping->fed_bytes)
        return cost->run->dram_bytes + cost->mapping->fed_bytes;
    return cost->run->dram_bytes + cost->run->traffic_bytes + (cost->mapping ? cost->mapping->chain.reread_bytes : 0);
}

struct energy_use energy_use_of(const struct device *device, const struct node_cost *cost)
{
    double done = cost->kernel < 0 ? 1 : 1 - skipped_share(cost->work);
    double macs = is_stated(cost, STATED_FLOPS) ? 0 : cost->run->macs;
    double others = is_stated(cost, STATED_FLOPS) ? cost->run->flops
                                                  : MAX(cost->run->weighted_cost - macs * device->weights[MAC], 0);
    struct energy_use use = {macs * done, others * done, .buffer_bytes = buffer_traffic(device, cost)};
    use.mac_pj = mac_energy(device, cost->work->dtype);
    if (!use.mac_pj)
        use.mac_pj = device->weights[MAC] * device->op_pj;
    use.joules[ENERGY_ARITHMETIC] = (use.macs * use.mac_pj + use.other_cost * device->op_pj) * JOULES_PER_PJ;
    use.joules[ENERGY_BUFFER] = use.buffer_bytes * device->buffer_pj * JOULES_PER_PJ;
    use.joules[ENERGY_MEMORY] = cost->run->dram_bytes * device->memory_pj * JOULES_PER_PJ;
    return use;
}

static void warn_of_missing_prices(struct result *result, unsigned product_dtypes)
{
    const struct device *device = &result->config.device;
    for (enum dtype dtype = F64; dtype < DTYPE_COUNT; dtype++)
        if (product_dtypes >> dtype & 1 && !mac_energy(device, dtype))
            result_warn(result, WARNING_DEVICE, "%s has no energy for products in %s, so %s; set mac_pj.%s",
                        device->name, dtype_name(dtype),
                        device->op_pj ? "their weighted cost is priced at op_pj" : "their arithmetic is left out",
                        dtype_name(dtype));
}

/* Over limit_watts, all but the idle draw is scaled down alike. */
void add_up_energy(struct result *result, const double *listed)
{
    const struct device *device = &result->config.device;
    struct summary *summary = &result->summary;
    struct exact_sum sums[ENERGY_PART_COUNT] = {0};
    unsigned product_dtypes = 0;
    summary->total_energy_j = NAN;
    if (!has_energy(device))
        return;
    for (const int *node = result->members; node < result->members + result->running_count; node++) {
        struct node_cost *cost = &result->nodes[*node];
        if (cost->on_cpu)
            continue;
        struct energy_use use = energy_use_of(device, cost);
        product_dtypes |= use.macs ? 1U << cost->work->dtype : 0;
        cost->run->energy_j = 0;
        for (int part = 0; part < ENERGY_PART_COUNT; part++) {
            exact_add(&sums[part], use.joules[part] * cost->runs, listed[result->plan->nodes.at[*node].section]);
            cost->run->energy_j += use.joules[part];
        }
    }
    double seconds = summary->total_latency_ms / 1e3, wanted = 0;
    double allowed = device->limit_watts ? (device->limit_watts - device->idle_watts) * seconds : HUGE_VAL;
    for (int part = 0; part < ENERGY_PART_COUNT; part++)
        wanted += exact_value(sums[part]);
    double share = result->energy_share = wanted > allowed ? allowed / wanted : 1;
    summary->arithmetic_j = exact_value(sums[ENERGY_ARITHMETIC]) * share;
    summary->buffer_j = exact_value(sums[ENERGY_BUFFER]) * share;
    summary->memory_j = exact_value(sums[ENERGY_MEMORY]) * share;
    summary->idle_j = device->idle_watts * seconds;
    summary->total_energy_j = wanted * share + summary->idle_j;
    for (int i = 0; i < result->running_count; i++) {
        struct figures *run = result->nodes[result->members[i]].run;
        run->energy_j = run->energy_j * share + device->idle_watts * run->latency_ms / 1e3;
    }
    warn_of_missing_prices(result, product_dtypes);
}
