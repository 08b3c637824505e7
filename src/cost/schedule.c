/* The schedule: when each launch starts on its lane, and the time by which each node lengthens the run. It is that of
 * one microbatch and then of what happens once, on each stage apart. */
#include "cost/passes.h"

/* A collective that overlaps a product finds it within this many launches. */
enum { FARTHEST_PRODUCT = 8 };

/* One stage. Times are milliseconds from its start. */
struct clocks {
    double free[LANE_COUNT]; /* when each lane is */
    int_array pending;       /* collectives that run beside the device, and that nothing has waited for yet */
    int first_pending;
    double forward_ms;
};

struct schedule {
    struct pass *pass;
    struct result *result;
    bool eager;
    double *spent; /* by launch: how much of a product's time already hides a collective */
};

static double end_of(const struct result *result, const struct launch *launch)
{
    return launch->start_ms + launch->duration_ms * node_trips(result, launch->lead);
}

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

/* The device waits for a collective, which is charged for that. Time that has `grace` to pass in is not. */
static void await(const struct result *result, struct clocks *clocks, const struct launch *launch, double grace)
{
    double wait = MAX(end_of(result, launch) - grace - clocks->free[LANE_DEVICE], 0);
    result->nodes[launch->lead].run.latency_ms += wait / node_trips(result, launch->lead);
    clocks->free[LANE_DEVICE] += wait;
}

/* Collectives end in the order in which they were sent, so those before the one that is needed are waited for too. */
static void await_operands(const struct result *result, struct clocks *clocks, int index)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    for (int i = node->first_operand;
         clocks->first_pending < clocks->pending.count && i < node->first_operand + node->operand_count; i++) {
        int source = result->read[i] == NOT_READ ? -1 : result_source(result, result->plan->operands.at[i]);
        if (source < 0 || result->nodes[source].launch < 0 || !launch_of(result, source)->beside)
            continue;
        while (clocks->first_pending < clocks->pending.count &&
               clocks->pending.at[clocks->first_pending] <= result->nodes[source].launch)
            await(result, clocks, &result->launches.at[clocks->pending.at[clocks->first_pending++]], 0);
    }
}

/* A gather feeds the next product piece by piece, and a reduction follows the last one so. All but one piece overlap,
 * but that piece still waits for the link or the network, and for the last rank. */
static double hidden_by_product(const struct schedule *schedule, const struct launch *launch)
{
    const struct result *result = schedule->result;
    int own = (int)(launch - result->launches.at);
    struct load load = launch_load(result, launch->lead);
    double transfer_ms = result->nodes[launch->lead].run.exposed_ms - collective_wait_ms(&load, &result->config.device);
    int direction = result->plan->nodes.at[launch->lead].op->collective == ALL_GATHER ? 1 : -1;
    for (int i = own + direction; i >= 0 && i < result->launches.count && (i - own) * direction <= FARTHEST_PRODUCT;
         i += direction) {
        const struct launch *product = &result->launches.at[i];
        if (!family_is_product(result->plan->nodes.at[product->lead].op->family))
            continue;
        double room =
            product->duration_ms * (1 - 1.0 / MAX(result->nodes[launch->lead].work->ranks, 1)) - schedule->spent[i];
        double hidden = MAX(MIN(transfer_ms, room), 0);
        schedule->spent[i] += hidden;
        return hidden * (1 - result->config.device.overlap_share);
    }
    return 0;
}

/* Its kernel takes cores from the computation, which is charged to it at once. */
static void run_beside(struct schedule *schedule, struct clocks *clocks, struct launch *launch)
{
    const struct result *result = schedule->result;
    double taken = launch->duration_ms * result->config.device.overlap_share;
    launch->beside = true;
    launch->start_ms = MAX(MAX(clocks->free[LANE_DEVICE], launch->issued_ms), clocks->free[launch->lane]);
    clocks->free[launch->lane] = end_of(result, launch);
    clocks->free[LANE_DEVICE] += taken * node_trips(result, launch->lead);
    result->nodes[launch->lead].run.latency_ms = taken;
    PUSH(&schedule->pass->scratch, clocks->pending, (int)(launch - result->launches.at));
}

/* The runs of a loop's node stand together. The device waits for the first, and cannot end before the last is sent. */
static void run_in_turn(struct schedule *schedule, struct clocks *clocks, struct launch *launch, double call_ms,
                        double hidden)
{
    const struct result *result = schedule->result;
    const int *members = launch_members(result, launch);
    double trips = node_trips(result, launch->lead);
    double wait =
        MAX(launch->issued_ms - MIN(launch->duration_ms, call_ms) * (trips - 1) - clocks->free[LANE_DEVICE], 0);
    bool follows_product = result->plan->nodes.at[launch->lead].op->collective != ALL_GATHER;
    launch->start_ms = clocks->free[LANE_DEVICE] + wait - (follows_product ? hidden : 0);
    clocks->free[LANE_DEVICE] += wait + (launch->duration_ms - hidden) * trips;
    for (int i = 0; i < launch->count; i++) {
        struct node_cost *cost = &result->nodes[members[i]];
        cost->run.latency_ms = cost->run.duration_ms + (members[i] == launch->lead ? wait / trips - hidden : 0);
        cost->bound = wait > 0 ? BOUND_HOST : cost->bound;
    }
}

static void start_launch(struct schedule *schedule, struct clocks *clocks, struct launch *launch)
{
    const struct result *result = schedule->result;
    const struct cluster *cluster = &result->config.cluster;
    enum mesh mesh = result->nodes[launch->lead].work->mesh;
    double call_ms = schedule->eager ? host_ms(result, launch->lead) : 0;
    launch->issued_ms = clocks->free[LANE_HOST] += call_ms * node_trips(result, launch->lead);
    for (int i = 0; i < launch->count; i++)
        await_operands(result, clocks, launch_members(result, launch)[i]);
    if (mesh == MESH_DP && cluster->dp_overlap && launch->lane != LANE_DEVICE) {
        run_beside(schedule, clocks, launch);
        return;
    }
    bool in_pieces = launch->lane != LANE_DEVICE && (mesh == MESH_CP || (mesh == MESH_TP && cluster->tp_overlap));
    run_in_turn(schedule, clocks, launch, call_ms, in_pieces ? hidden_by_product(schedule, launch) : 0);
}

/* Updated params arrive while the next step's forward pass runs, but for the first, which that pass starts with. */
static void await_the_rest(const struct result *result, struct clocks *clocks)
{
    double grace = 0;
    while (clocks->first_pending < clocks->pending.count) {
        const struct launch *launch = &result->launches.at[clocks->pending.at[clocks->first_pending++]];
        await(result, clocks, launch, grace);
        grace = result->plan->nodes.at[launch->lead].phase == PHASE_UPDATE ? clocks->forward_ms : 0;
    }
}

static void add_up_stages(struct result *result)
{
    for (int i = 0; i < result->plan->nodes.count; i++) {
        struct node_cost *cost = &result->nodes[i];
        struct stage *stage = &result->stages.at[node_stage(result, i)];
        if (cost->status != STATUS_RUNS)
            continue;
        cost->run.exposed_ms = MIN(cost->run.exposed_ms, cost->run.latency_ms);
        *(cost->once                                         ? &stage->once_ms
          : result->plan->nodes.at[i].phase == PHASE_FORWARD ? &stage->forward_ms
                                                             : &stage->backward_ms) +=
            cost->run.latency_ms * node_trips(result, i);
    }
}

void schedule_launches(struct pass *pass)
{
    struct result *result = pass->result;
    const struct device *device = &result->config.device;
    struct schedule schedule = {pass, result, result->config.runtime == RUNTIME_EAGER,
                                NEW(&pass->scratch, double, result->launches.count)};
    struct clocks *stages = NEW(&pass->scratch, struct clocks, result->stages.count);
    if (schedule.eager && !device->host_us)
        result_warn(result, WARNING_DEVICE, "%s gives the host no time, so runtime=eager changes nothing; set host_us",
                    device->name);
    for (int i = 0; i < result->plan->nodes.count; i++) {
        int node = result->order[i];
        const struct node_cost *cost = &result->nodes[node];
        struct clocks *clocks = &stages[node_stage(result, node)];
        if (cost->run.launches)
            start_launch(&schedule, clocks, &result->launches.at[cost->launch]);
        else if (cost->status == STATUS_VIEW && cost->ordered)
            await_operands(result, clocks, node);
        if (schedule.eager && is_view_call(result, node))
            clocks->free[LANE_HOST] += host_ms(result, node) * node_trips(result, node);
        if (result->plan->nodes.at[node].phase == PHASE_FORWARD)
            clocks->forward_ms = clocks->free[LANE_DEVICE];
    }
    for (int i = 0; i < result->stages.count; i++)
        await_the_rest(result, &stages[i]);
    add_up_stages(result);
}
