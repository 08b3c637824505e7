/* The schedule: when each launch starts on its lane, and the time by which each node lengthens the run. */
#include "cost/passes.h"

/* When each lane is next free, in milliseconds from the start of the run. */
struct clocks {
    double host, device;
    double call_ms; /* what the host spends on one operator call; 0 if launches are replayed */
};

/* A view is a call too, unless it lies inside a fused group. A loop's bookkeeping is none. */
static bool is_view_call(const struct result *result, int index)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    const struct node_cost *cost = &result->nodes[index];
    if (cost->status != STATUS_VIEW || !cost->is_view || node->op == &op_body_input)
        return false;
    int source = cost->aliased >= 0 ? result_source(result, node->first_output) : -1;
    return source < 0 || result->nodes[source].step != cost->step;
}

/* The runs of a loop's node stand together. The device waits for the first, and cannot end before the last is sent. */
static void start_launch(const struct result *result, struct clocks *clocks, struct launch *launch)
{
    const int *members = launch_members(result, launch);
    double runs = result->nodes[launch->lead].runs;
    launch->issued_ms = clocks->host += clocks->call_ms * runs;
    launch->start_ms = MAX(clocks->device, launch->issued_ms - MIN(launch->duration_ms, clocks->call_ms) * (runs - 1));
    double wait = launch->start_ms - clocks->device;
    clocks->device = launch->start_ms + launch->duration_ms * runs;
    for (int i = 0; i < launch->count; i++) {
        struct node_cost *cost = &result->nodes[members[i]];
        cost->run.latency_ms = cost->run.duration_ms + (members[i] == launch->lead ? wait / runs : 0);
        cost->bound = wait > 0 ? BOUND_HOST : cost->bound;
    }
}

void schedule_launches(struct pass *pass)
{
    struct result *result = pass->result;
    const struct device *device = &result->config.device;
    bool eager = result->config.runtime == RUNTIME_EAGER;
    struct clocks clocks = {.call_ms = eager ? device->host_us / 1e3 : 0};
    if (eager && !device->host_us)
        result_warn(result, WARNING_DEVICE, "%s gives the host no time, so runtime=eager changes nothing; set host_us",
                    device->name);
    for (int i = 0; i < result->plan->nodes.count; i++) {
        const struct node_cost *cost = &result->nodes[result->order[i]];
        if (cost->run.launches)
            start_launch(result, &clocks, &result->launches.at[cost->launch]);
        else if (eager && is_view_call(result, result->order[i]))
            clocks.host += clocks.call_ms * cost->runs;
    }
}
