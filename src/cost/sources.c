/* The listed stage's time by kernel, from which its range follows. */
#include "cost/passes.h"

struct kernel_sums {
    struct exact_sum ms, distant_ms;
};

struct sorting {
    const struct result *result;
    struct kernel_sums *sums[2]; /* of the device and of the host, by kernel from -1 */
    struct exact_sum all, scripted;
};

/* A collective beside the device lengthens the run by the cores that it takes, and by any wait for it. */
static void add_launch(struct sorting *sorting, const struct launch *launch, double runs, double copies)
{
    const struct node_cost *lead = &sorting->result->nodes[launch->lead];
    double ms = launch->duration_ms * runs * (launch->beside ? sorting->result->config.device.overlap_share : 1);
    exact_add(&sorting->all, ms, copies);
    if (is_stated(lead, STATED_LATENCY)) {
        const struct numbers *in_graph = sorting->result->plan->nodes.at[launch->lead].source->stated;
        if (in_graph && in_graph[STATED_LATENCY].count)
            return;
        exact_add(&sorting->scripted, ms, copies);
    }
    struct kernel_sums *sums = &sorting->sums[lead->on_cpu][lead->kernel + 1];
    exact_add(&sums->ms, ms, copies);
    if (launch->distance)
        exact_add(&sums->distant_ms, ms * launch->distance / DISTANCE_STEPS, copies);
}

void sort_time_by_kernel(struct pass *pass, const double *listed)
{
    struct result *result = pass->result;
    struct time_sources *sources = &result->time_sources;
    const int counts[] = {result->config.device.kernels.count + 1, result->config.hosting.cpu.kernels.count + 1};
    if (result->config.device.generic)
        return;
    struct sorting sorting = {result, .sums = {NEW(&pass->scratch, struct kernel_sums, counts[0]),
                                               NEW(&pass->scratch, struct kernel_sums, counts[1])}};
    EACH (const struct launch, launch, result->launches)
        if (!is_part_of_update(result, launch->lead))
            add_launch(&sorting, launch, result->nodes[launch->lead].runs,
                       listed[result->plan->nodes.at[launch->lead].section]);
    if (result->whole_updates && result->whole_updates[result->stage].lead >= 0)
        add_launch(&sorting, &result->whole_updates[result->stage], 1, 1);
    for (int on_cpu = 0; on_cpu < 2; on_cpu++) {
        for (int i = 0; i < counts[on_cpu]; i++) {
            const struct kernel_sums *sums = &sorting.sums[on_cpu][i];
            if (sums->ms.high > 0)
                PUSH(&result->arena, sources->kernels,
                     (struct kernel_time){(int16_t)(i - 1), on_cpu, exact_value(sums->ms),
                                          exact_value(sums->distant_ms)});
        }
    }
    /* A pipeline's bubble is the time of other stages, which are much like this one. */
    double busy_ms = result->summary.total_latency_ms - result->summary.bubble_ms, rounding = 1e-9 * busy_ms;
    double waits_ms = busy_ms - exact_value(sorting.all);
    sources->scripted_ms = exact_value(sorting.scripted);
    sources->waits_ms = waits_ms > rounding ? waits_ms : 0;
    sources->all_ms = exact_value(sorting.all) + sources->waits_ms;
}
