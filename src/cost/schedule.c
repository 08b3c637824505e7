/* The schedule: when each launch starts on its lane, and the time by which each node lengthens the run. It is that of
 * one microbatch and then of what happens once, on each stage apart. */
#include "cost/passes.h"

/* A collective that overlaps a product finds it within this many launches. */
enum { FARTHEST_PRODUCT = 8 };

/* What the schedule needs of a launch. Times are for all its trips. */
struct task {
    struct launch *launch;
    double work_ms;    /* on its lane */
    double host_ms;    /* for its calls, and for the views since the launch before it */
    double head_ms;    /* how long before the host has sent it all, it can start */
    double hidden_ms;  /* behind a product */
    double exposed_ms; /* at most */
    int unawaited;     /* of the latest collectives that run beside the device, it starts without this many; or -1 */
    int follows;       /* a collective beside the device starts after the one this many before it; or 0 */
    bool once, follows_product;
    bool stalls_host; /* which reads its result */
};

struct pending {
    const struct task *task;
    double end_ms;
};

/* One stage. Times are milliseconds from its start. */
struct clocks {
    double free[LANE_COUNT];       /* when each lane is */
    ARRAY(struct pending) pending; /* collectives that run beside the device */
    int first_pending;             /* that nothing has waited for yet */
    double *usual_ms, *once_ms;    /* where the device's time is charged */
    double forward_ms, exposed_ms[2];
    double last_views_ms; /* of the host, between the backward pass's last launch and the update */
};

struct schedule {
    struct result *result;
    struct arena *scratch;
    struct task *tasks; /* by launch */
    struct clocks *stages;
    const bool *eager;      /* by node */
    double hidden_dispatch; /* the share of each */
    double *spent;          /* by launch: how much of a product's time already hides a collective */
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

/* A gather feeds the next product piece by piece, and a reduction follows the last one so. All but one piece overlap,
 * but that piece still waits for the link or the network, and for the last rank. */
static double hidden_by_product(const struct schedule *schedule, const struct launch *launch)
{
    const struct result *result = schedule->result;
    const struct plan_node *nodes = result->plan->nodes.at;
    int own = (int)(launch - result->launches.at);
    struct demand demand = launch_demand(result, launch->lead);
    const struct device *device = &result->config.device;
    const struct node_cost *lead = &result->nodes[launch->lead];
    double transfer_ms =
        lead->run->exposed_ms -
        collective_wait_ms(&demand, device, lead->kernel < 0 ? NULL : &device->kernels.at[lead->kernel]);
    int direction = nodes[launch->lead].op->collective == ALL_GATHER ? 1 : -1;
    for (int i = own + direction; i >= 0 && i < result->launches.count && (i - own) * direction <= FARTHEST_PRODUCT;
         i += direction) {
        const struct launch *product = &result->launches.at[i];
        if (!family_is_product(nodes[product->lead].op->family) ||
            nodes[product->lead].chunk != nodes[launch->lead].chunk)
            continue;
        double room =
            product->duration_ms * (1 - 1.0 / MAX(result->nodes[launch->lead].work->ranks, 1)) - schedule->spent[i];
        double hidden = MAX(MIN(transfer_ms, room), 0);
        schedule->spent[i] += hidden;
        return hidden * (1 - result->config.device.overlap_share);
    }
    return 0;
}

/* Also gives the launch's nodes their latencies without any wait. The runs of a loop's node stand together: the device
 * waits for the first, and cannot end before the last is sent. */
static struct task task_of(const struct schedule *schedule, struct launch *launch)
{
    const struct result *result = schedule->result;
    const struct cluster *cluster = &result->config.cluster;
    struct node_cost *lead = &result->nodes[launch->lead];
    enum mesh mesh = launch->lane == LANE_DEVICE ? MESH_NONE : lead->work->mesh;
    double trips = node_trips(result, launch->lead);
    double call_ms = schedule->eager[launch->lead] ? host_ms(result, launch->lead) : 0;
    struct task task = {launch, launch->duration_ms * trips, call_ms * trips,
                        MIN(launch->duration_ms, call_ms) * (trips - 1), .once = lead->once};
    for (int i = 0; i < launch->count; i++) {
        struct figures *run = result->nodes[launch_members(result, launch)[i]].run;
        run->latency_ms = run->duration_ms;
        task.exposed_ms += run->exposed_ms * trips;
        task.stalls_host |= schedule->eager[launch->lead] && awaits_counts(result, launch_members(result, launch)[i]);
    }
    launch->beside = mesh == MESH_DP && cluster->dp_overlap;
    if (launch->beside)
        lead->run->latency_ms *= result->config.device.overlap_share;
    if (mesh == MESH_CP || (mesh == MESH_TP && cluster->tp_overlap)) {
        double hidden_ms = hidden_by_product(schedule, launch);
        lead->run->latency_ms -= hidden_ms;
        task.hidden_ms = hidden_ms * trips;
        task.follows_product = result->plan->nodes.at[launch->lead].op->collective != ALL_GATHER;
    }
    if (schedule->hidden_dispatch && is_dispatch(result, launch->lead)) {
        lead->run->latency_ms *= 1 - schedule->hidden_dispatch;
        task.hidden_ms = task.work_ms * schedule->hidden_dispatch;
    }
    return task;
}

/* The place of the last collective beside the device whose result the node reads, or `latest` if that is later. */
static int latest_needed(const struct result *result, const int *places, int index, int latest)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    for (int i = node->first_operand; i < node->first_operand + node->operand_count; i++) {
        int source = result->read[i] == NOT_READ ? -1 : result_source(result, result->plan->operands.at[i]);
        if (source >= 0 && result->nodes[source].launch >= 0)
            latest = MAX(latest, places[result->nodes[source].launch]);
    }
    return latest;
}

/* What views cost the host, and wait for, goes to the next launch of their chunk. The update waits for everything. */
static void make_tasks(struct schedule *schedule)
{
    struct result *result = schedule->result;
    int *places = NEW(schedule->scratch, int, result->launches.count); /* among those beside the device, from 1 */
    int besides = 0, needed = 0, chunk = 0;
    double views_ms = 0;
    for (int i = 0; i < result->plan->nodes.count; i++) {
        int node = result->order[i];
        const struct node_cost *cost = &result->nodes[node];
        if (cost->status != STATUS_RUNS && cost->status != STATUS_VIEW)
            continue;
        if (result->plan->nodes.at[node].chunk != chunk)
            views_ms = needed = 0;
        chunk = result->plan->nodes.at[node].chunk;
        if (cost->status == STATUS_VIEW && cost->ordered && besides)
            needed = latest_needed(result, places, node, needed);
        if (schedule->eager[node] && is_view_call(result, node))
            views_ms += host_ms(result, node) * node_trips(result, node);
        if (!cost->run->launches)
            continue;
        struct launch *launch = &result->launches.at[cost->launch];
        struct task *task = &schedule->tasks[cost->launch];
        *task = task_of(schedule, launch);
        task->host_ms += views_ms;
        int read = 0;
        for (int j = 0; besides && j < launch->count; j++)
            read = latest_needed(result, places, launch_members(result, launch)[j], read);
        if (launch->beside)
            task->follows = read ? besides - read + 1 : 0;
        else
            needed = MAX(needed, read);
        task->unawaited = needed ? besides - needed : -1;
        if (pass_of(&result->plan->nodes.at[node]) == PASS_UPDATE) {
            task->unawaited = 0;
            schedule->stages[chunk % result->stages.count].last_views_ms += views_ms;
        }
        views_ms = needed = 0;
        if (launch->beside)
            places[cost->launch] = ++besides;
    }
}

static void charge(struct clocks *clocks, const struct task *task, double ms)
{
    clocks->free[LANE_DEVICE] += ms;
    *(task->once ? clocks->once_ms : clocks->usual_ms) += ms;
}

/* A node that stands for several is given their mean wait. */
static void charge_wait(const struct result *result, struct clocks *clocks, const struct task *task, double ms)
{
    int lead = task->launch->lead;
    charge(clocks, task, ms);
    result->nodes[lead].run->latency_ms += ms / node_trips(result, lead) / node_copies(result, lead);
}

/* The device waits for the oldest collective, which is charged for that. Time that has `grace` to pass in is not. */
static void await_next(const struct result *result, struct clocks *clocks, double grace_ms)
{
    struct pending next = clocks->pending.at[clocks->first_pending++];
    double wait_ms = MAX(next.end_ms - grace_ms - clocks->free[LANE_DEVICE], 0);
    double taken_ms = next.task->work_ms * result->config.device.overlap_share;
    if (wait_ms > 0)
        charge_wait(result, clocks, next.task, wait_ms);
    clocks->exposed_ms[next.task->once] += MIN(next.task->exposed_ms, taken_ms + wait_ms);
}

/* Its kernel takes cores from the computation, which is charged to it at once. */
static void run_beside(const struct schedule *schedule, struct clocks *clocks, const struct task *task)
{
    struct launch *launch = task->launch;
    launch->start_ms = MAX(MAX(clocks->free[LANE_DEVICE], launch->issued_ms), clocks->free[launch->lane]);
    if (task->follows && task->follows <= clocks->pending.count)
        launch->start_ms = MAX(launch->start_ms, clocks->pending.at[clocks->pending.count - task->follows].end_ms);
    clocks->free[launch->lane] = launch->start_ms + task->work_ms;
    charge(clocks, task, task->work_ms * schedule->result->config.device.overlap_share);
    PUSH(schedule->scratch, clocks->pending, (struct pending){task, clocks->free[launch->lane]});
}

static void run_in_turn(const struct result *result, struct clocks *clocks, const struct task *task)
{
    struct launch *launch = task->launch;
    double wait_ms = MAX(launch->issued_ms - task->head_ms - clocks->free[LANE_DEVICE], 0);
    if (wait_ms > 0) {
        charge_wait(result, clocks, task, wait_ms);
        for (int i = 0; i < launch->count; i++)
            result->nodes[launch_members(result, launch)[i]].bound = BOUND_HOST;
    }
    launch->start_ms = clocks->free[LANE_DEVICE] - (task->follows_product ? task->hidden_ms : 0);
    charge(clocks, task, task->work_ms - task->hidden_ms);
    if (task->exposed_ms)
        clocks->exposed_ms[task->once] += MIN(task->exposed_ms, wait_ms + task->work_ms - task->hidden_ms);
}

/* Collectives end in the order in which they were sent, so those before the one that is needed are waited for too. */
static void run_task(const struct schedule *schedule, struct clocks *clocks, const struct task *task)
{
    task->launch->issued_ms = clocks->free[LANE_HOST] += task->host_ms;
    while (task->unawaited >= 0 && clocks->first_pending < clocks->pending.count - task->unawaited)
        await_next(schedule->result, clocks, 0);
    if (task->launch->beside)
        run_beside(schedule, clocks, task);
    else
        run_in_turn(schedule->result, clocks, task);
    if (task->stalls_host)
        clocks->free[LANE_HOST] = clocks->free[LANE_DEVICE];
}

/* After its last chunk, a stage still waits for what that sent, in every microbatch. So that is the chunk's time. */
static void charge_to_the_end(const struct schedule *schedule, double *trailing_ms)
{
    for (int i = 0; i < schedule->result->stages.count; i++) {
        schedule->stages[i].usual_ms = &trailing_ms[i];
        schedule->stages[i].once_ms = &schedule->result->stages.at[i].end_ms;
    }
}

static void run_pass(const struct schedule *schedule, enum model_pass pass)
{
    const struct result *result = schedule->result;
    for (int i = 0; i < result->uses.count; i++) {
        struct section_use use = use_in_turn(result, pass, i);
        struct clocks *clocks = &schedule->stages[use.stage];
        struct chunk_time *time = &result->chunks[use.chunk];
        const struct portion *portion = &result->portions[use.section][pass];
        if (pass <= PASS_BACKWARD) {
            clocks->usual_ms = pass == PASS_FORWARD ? &time->forward_ms : &time->backward_ms;
            clocks->once_ms = &time->last_ms;
        }
        for (int launch = portion->first_launch; launch < portion->end_launch; launch++)
            run_task(schedule, clocks, &schedule->tasks[launch]);
        if (pass == PASS_FORWARD)
            clocks->forward_ms = clocks->free[LANE_DEVICE];
    }
}

static void run_whole_updates(const struct schedule *schedule)
{
    for (int i = 0; i < schedule->result->stages.count; i++) {
        struct launch *update = &schedule->result->whole_updates[i];
        if (update->lead < 0)
            continue;
        struct task task = task_of(schedule, update);
        task.host_ms += schedule->stages[i].last_views_ms;
        run_task(schedule, &schedule->stages[i], &task);
    }
}

/* Updated params arrive while the next step's forward pass runs, but for the first, which that pass starts with. */
static void await_the_rest(const struct result *result, struct clocks *clocks)
{
    double grace_ms = 0;
    while (clocks->first_pending < clocks->pending.count) {
        int lead = clocks->pending.at[clocks->first_pending].task->launch->lead;
        await_next(result, clocks, grace_ms);
        grace_ms = result->plan->nodes.at[lead].phase == PHASE_UPDATE ? clocks->forward_ms : 0;
    }
}

static void add_up_stage(struct result *result, int index, const struct clocks *clocks, double trailing_ms)
{
    struct stage *stage = &result->stages.at[index];
    struct chunk_time *first = &result->chunks[index];
    if (result->config.mode == MODE_TRAIN) {
        first->backward_ms += trailing_ms;
        first->last_ms -= trailing_ms;
    }
    stage->once_ms = stage->end_ms += trailing_ms;
    for (int chunk = index; chunk < result_chunks(result); chunk += result->stages.count) {
        stage->forward_ms += result->chunks[chunk].forward_ms;
        stage->backward_ms += result->chunks[chunk].backward_ms;
        stage->once_ms += result->chunks[chunk].last_ms;
    }
    stage->exposed_ms = result_microbatches(result) * clocks->exposed_ms[false] + clocks->exposed_ms[true];
}

void schedule_launches(struct pass *pass)
{
    struct result *result = pass->result;
    const struct device *device = &result->config.device;
    struct schedule schedule = {result,
                                &pass->scratch,
                                NEW(&pass->scratch, struct task, result->launches.count),
                                NEW(&pass->scratch, struct clocks, result->stages.count),
                                find_eager_nodes(result, &pass->scratch),
                                hidden_dispatch_share(result),
                                NEW(&pass->scratch, double, result->launches.count)};
    double *trailing_ms = NEW(&pass->scratch, double, result->stages.count);
    if (result->config.runtime != RUNTIME_GRAPH && !device->host_us)
        result_warn(result, WARNING_DEVICE, "%s gives the host no time, so runtime=%s changes nothing; set host_us",
                    device->name, result->config.runtime == RUNTIME_EAGER ? "eager" : "partial");
    warn_of_idle_routing(result);
    result->chunks = NEW(&result->arena, struct chunk_time, result_chunks(result));
    make_tasks(&schedule);
    run_pass(&schedule, PASS_FORWARD);
    run_pass(&schedule, PASS_BACKWARD);
    charge_to_the_end(&schedule, trailing_ms);
    if (result->whole_updates)
        run_whole_updates(&schedule);
    else
        run_pass(&schedule, PASS_UPDATE);
    run_pass(&schedule, PASS_GATHER);
    for (int i = 0; i < result->stages.count; i++) {
        await_the_rest(result, &schedule.stages[i]);
        add_up_stage(result, i, &schedule.stages[i], trailing_ms[i]);
    }
    for (int i = 0; i < result->launches.count; i++) {
        for (int j = 0; schedule.tasks[i].exposed_ms && j < result->launches.at[i].count; j++) {
            struct figures *run = result->nodes[launch_members(result, &result->launches.at[i])[j]].run;
            run->exposed_ms = MIN(run->exposed_ms, run->latency_ms);
        }
    }
}
