#include "job/pipeline.h"

#include "base/units.h"

static void idle(struct call *call)
{
    emit(call, 0, U8, SHAPE_OF(0));
}

static const struct op op_bubble = {"bubble",
                                    FAMILY_OPAQUE,
                                    idle,
                                    0,
                                    0,
                                    "the time for which this stage waits for the others",
                                    .flags = OP_NEVER_FOLDED | OP_NO_TRAFFIC | OP_KEEPS_PLACE};
static const struct node bubble_source = {.op = &op_bubble, .kind = "bubble"};

/* It is no launch until its time is known, so that nothing prices or schedules it. */
static int add_idle_node(struct pass *pass, struct plan_node node)
{
    struct plan *plan = pass->result->plan;
    int index = plan_add_node(plan, node, NULL, 0);
    plan->tensors.at[plan->nodes.at[index].first_output].name = 0;
    infer_shapes(pass);
    skip_node(pass->result, index);
    return index;
}

void add_bubble(struct pass *pass)
{
    struct result *result = pass->result;
    if (result->plan->references > 1) {
        struct plan *shared = result->plan;
        result->plan = plan_copy(shared);
        plan_release(shared);
    }
    struct plan_node node = plan_node_beside(&(struct plan_node){.source = &bubble_source}, &op_bubble, "bubble");
    node.of = add_idle_node(pass, node);
    node.suffix = ".backward";
    node.phase = PHASE_BACKWARD;
    if (result->config.mode == MODE_TRAIN)
        add_idle_node(pass, node);
}

static double pass_ms(const struct stage *stage)
{
    return stage->forward_ms + stage->backward_ms;
}

/* The slowest stage works through every microbatch, and waits while one chunk of each other stage fills and drains the
 * pipeline. With few microbatches, the first one's way through all the stages is longer than that. */
static double pipeline_ms(const struct result *result, const struct stage *slowest)
{
    double all = 0, once = 0, count = result_microbatches(result),
           chunks = (double)result->config.cluster.virtual_stages.value;
    EACH (const struct stage, stage, result->stages) {
        all += pass_ms(stage);
        once = MAX(once, stage->once_ms);
    }
    return MAX(count * pass_ms(slowest) + (all - pass_ms(slowest)) / chunks,
               all + (count - 1) * pass_ms(slowest) / chunks) +
           once;
}

/* A stage waits for the others' forward and backward passes, in proportion to their times. */
static double backward_share(const struct result *result)
{
    double backward = 0, both = 0;
    for (int i = 0; i < result->stages.count; i++) {
        backward += i == result->stage ? 0 : result->stages.at[i].backward_ms;
        both += i == result->stage ? 0 : pass_ms(&result->stages.at[i]);
    }
    return both > 0 ? backward / both : 0;
}

static void launch_bubble(struct result *result, int index, double ms)
{
    const struct stage *listed = &result->stages.at[result->stage];
    int last = result->launches.count - 1;
    int member = last < 0 ? 0 : result->launches.at[last].first + result->launches.at[last].count;
    struct node_cost *bubble = &result->nodes[index];
    result->plan->nodes.at[index].chunk = (uint16_t)result->stage;
    bubble->run.latency_ms = ms;
    bubble->status = STATUS_RUNS;
    bubble->bound = BOUND_BUBBLE;
    bubble->runs = 1;
    bubble->once = true;
    bubble->run.resident_bytes = 0;
    bubble->launch = result->launches.count;
    result->members[member] = index;
    PUSH(&result->arena, result->launches,
         (struct launch){member, 1, index, LANE_DEVICE, .start_ms = pass_ms(listed) + listed->once_ms});
}

void time_pipeline(struct pass *pass)
{
    struct result *result = pass->result;
    const struct count *chosen = &result->config.cluster.stage;
    const struct stage *slowest = result->stages.at;
    EACH (const struct stage, stage, result->stages)
        slowest = pass_ms(stage) > pass_ms(slowest) ? stage : slowest;
    result->stage = (int)(chosen->expr ? chosen->value : slowest - result->stages.at);
    const struct stage *listed = &result->stages.at[result->stage];
    double ms = MAX(pipeline_ms(result, slowest) - result_microbatches(result) * pass_ms(listed) - listed->once_ms, 0);
    int last = result->plan->nodes.count - 1;
    result->summary.bubble_ms = ms;
    if (result->config.mode == MODE_TRAIN) {
        double backward_ms = ms * backward_share(result);
        launch_bubble(result, last - 1, ms - backward_ms);
        launch_bubble(result, last, backward_ms);
    } else {
        launch_bubble(result, last, ms);
    }
    if (result->stages.at[result->fullest_stage].peak_bytes > listed->peak_bytes && !chosen->expr)
        result_warn(result, WARNING_STAGE,
                    "the nodes are stage %d's, the slowest, which peaks at %s; the memory totals are stage %d's "
                    "(stage=%d lists it)",
                    result->stage, format_unit(listed->peak_bytes, UNIT_BYTES).text, result->fullest_stage,
                    result->fullest_stage);
}

/* For each old position, how many kept ones come before it. A kept one's is its new position. */
struct ranks {
    int *of_node, *of_step, *of_launch;
};

static bool is_kept(const struct ranks *ranks, int node)
{
    return node >= 0 && ranks->of_node[node + 1] > ranks->of_node[node];
}

static struct ranks rank_kept(struct pass *pass)
{
    const struct result *result = pass->result;
    struct ranks ranks = {NEW(&pass->scratch, int, result->plan->nodes.count + 1),
                          NEW(&pass->scratch, int, result->step_count + 1),
                          NEW(&pass->scratch, int, result->launches.count + 1)};
    for (int i = 0; i < result->plan->nodes.count; i++) {
        bool kept = node_stage(result, i) == result->stage;
        ranks.of_node[i + 1] = ranks.of_node[i] + kept;
        ranks.of_step[result->nodes[i].step + 1] |= kept;
    }
    for (int i = 0; i < result->step_count; i++)
        ranks.of_step[i + 1] += ranks.of_step[i];
    for (int i = 0; i < result->launches.count; i++)
        ranks.of_launch[i + 1] = ranks.of_launch[i] + is_kept(&ranks, result->launches.at[i].lead);
    return ranks;
}

/* What another stage made stays as a tensor that no node makes, under the name that it had. */
static void orphan_tensors(struct result *result, const struct ranks *ranks)
{
    struct plan *plan = result->plan;
    for (int i = 0; i < plan->nodes.count; i++) {
        const struct plan_node *node = &plan->nodes.at[i];
        for (int j = 0; is_kept(ranks, i) && j < node->operand_count; j++) {
            int id = plan_operands(plan, node)[j];
            if (id >= 0 && plan->tensors.at[id].name < 0 && plan->tensors.at[id].producer >= 0 &&
                !is_kept(ranks, plan->tensors.at[id].producer)) {
                plan->tensors.at[id].name = plan_derived_name(plan, -1, plan_tensor_name(plan, &plan->arena, id));
                plan->tensors.at[id].producer = -1;
            }
        }
    }
    EACH (struct plan_tensor, tensor, plan->tensors) {
        if (tensor->producer >= 0 && !is_kept(ranks, tensor->producer) && tensor->name < 0)
            tensor->name = 0;
        tensor->producer = is_kept(ranks, tensor->producer) ? ranks->of_node[tensor->producer] : -1;
    }
}

static void keep_launches(struct result *result, const struct ranks *ranks)
{
    int count = 0, members = 0;
    EACH (const struct launch, old, result->launches) {
        struct launch launch = *old;
        if (!is_kept(ranks, launch.lead))
            continue;
        for (int i = 0; i < launch.count; i++)
            result->members[members + i] = ranks->of_node[result->members[launch.first + i]];
        launch.first = members;
        launch.lead = ranks->of_node[launch.lead];
        members += launch.count;
        result->launches.at[count++] = launch;
    }
    result->launches.count = count;
}

static void keep_edges_and_allocations(struct result *result, const struct ranks *ranks)
{
    int edges = 0, allocations = 0;
    EACH (const struct edge, edge, result->edges)
        if (is_kept(ranks, edge->producer) && is_kept(ranks, edge->consumer))
            result->edges.at[edges++] = (struct edge){ranks->of_node[edge->producer], ranks->of_node[edge->consumer],
                                                      edge->tensor, edge->reason};
    result->edges.count = edges;
    EACH (const struct allocation, old, result->allocations) {
        struct allocation held = *old;
        held.first = ranks->of_step[held.first];
        held.last = ranks->of_step[held.last + 1] - 1;
        if (held.stage == result->stage && held.first <= held.last)
            result->allocations.at[allocations++] = held;
    }
    result->allocations.count = allocations;
    result->peak_step = ranks->of_step[result->stages.at[result->stage].peak_step];
    result->step_count = ranks->of_step[result->step_count];
}

static void keep_nodes(struct result *result, const struct ranks *ranks)
{
    struct plan *plan = result->plan;
    int listed = 0;
    for (int i = 0; i < plan->nodes.count; i++)
        if (is_kept(ranks, result->order[i]))
            result->order[listed++] = ranks->of_node[result->order[i]];
    for (int i = 0; i < plan->nodes.count; i++) {
        if (!is_kept(ranks, i))
            continue;
        struct plan_node *node = &plan->nodes.at[ranks->of_node[i]];
        struct node_cost *cost = &result->nodes[ranks->of_node[i]];
        *node = plan->nodes.at[i];
        *cost = result->nodes[i];
        node->of = node->of < 0 ? -1 : ranks->of_node[node->of];
        cost->step = ranks->of_step[cost->step];
        cost->launch = cost->launch < 0 ? -1 : ranks->of_launch[cost->launch];
    }
    EACH (struct region, region, plan->regions) {
        region->first = ranks->of_node[region->first];
        region->end = ranks->of_node[region->end];
    }
    plan->nodes.count = listed;
    plan->segments = NULL;
}

void keep_listed_stage(struct pass *pass)
{
    struct ranks ranks = rank_kept(pass);
    orphan_tensors(pass->result, &ranks);
    keep_launches(pass->result, &ranks);
    keep_edges_and_allocations(pass->result, &ranks);
    keep_nodes(pass->result, &ranks);
    index_readers(pass);
}
