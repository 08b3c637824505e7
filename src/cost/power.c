/* A run that is mostly products meets the device's power limit, and its clock falls. Kernels are timed in bursts,
 * which do not. */
#include "cost/passes.h"

#include "base/exact.h"

/* A product that follows no work is a burst. */
static bool is_sustained(const struct result *result, const struct launch *launch)
{
    const struct plan_node *node = &result->plan->nodes.at[launch->lead];
    const struct node_cost *cost = &result->nodes[launch->lead];
    if (!family_is_product(node->op->family) || cost->bound != BOUND_COMPUTE || is_stated(cost, STATED_LATENCY))
        return false;
    /* The limit was measured on the matrix units. */
    if (cost->on_cpu ||
        product_rate(&result->config.device, cost->work->dtype) <= result->config.device.throughput_gflops)
        return false;
    return follows_work(result, launch->lead);
}

static double products_share(const struct result *result)
{
    struct exact_sum products = {0}, all = {0};
    EACH (const struct launch, launch, result->launches) {
        double runs = result->nodes[launch->lead].runs, copies = node_copies(result, launch->lead);
        if (!is_part_of_update(result, launch->lead))
            exact_add(&all, launch->duration_ms * runs, copies);
        for (int i = 0, count = is_sustained(result, launch) ? launch->count : 0; i < count; i++)
            exact_add(&products, result->nodes[launch_members(result, launch)[i]].run->compute_ms * runs, copies);
    }
    for (int i = 0; result->whole_updates && i < result->stages.count; i++)
        exact_add(&all, result->whole_updates[i].duration_ms, 1);
    return exact_value(products) > 0 ? MIN(exact_value(products) / exact_value(all), 1) : 0;
}

/* Devices that wait for each other go at the pace of the slowest, and the slowest of n lags by about the square root
 * of 2 ln n deviations. Replicas, and a pipeline's stages, wait for each other only in training. */
static double lag_of_slowest(const struct config *config)
{
    const struct cluster *cluster = &config->cluster;
    double in_step = config->mode == MODE_TRAIN ? cluster->devices : (double)(cluster->tp * cluster->cp);
    return config->device.clock_spread * sqrt(2 * log(in_step));
}

void throttle_launch(const struct result *result, struct launch *launch)
{
    for (int i = 0, count = is_sustained(result, launch) ? launch->count : 0; i < count; i++) {
        struct node_cost *cost = &result->nodes[launch_members(result, launch)[i]];
        double lost = is_stated(cost, STATED_LATENCY) ? 0 : cost->run->compute_ms * result->slowdown;
        cost->run->compute_ms += lost;
        cost->run->alone_ms += lost;
        cost->run->duration_ms += lost;
        launch->duration_ms += lost;
    }
}

void limit_power(struct pass *pass)
{
    struct result *result = pass->result;
    double kept = result->config.device.sustained_share;
    result->slowdown = lag_of_slowest(&result->config) + (kept < 1 ? (1 / kept - 1) * products_share(result) : 0);
    for (int i = 0; result->slowdown && i < result->launches.count; i++)
        throttle_launch(result, &result->launches.at[i]);
}

bool is_throttled(const struct result *result, int node)
{
    return result->slowdown && launch_of(result, node) && is_sustained(result, launch_of(result, node));
}
