/* Merging nodes into groups as a heuristic asks, and the running order that results. */
#include "fuse/grouping.h"

#include "base/heap.h"

/* An edge whose priority keeps falling is put back this often, and then merges as it stands. */
enum { MOST_REQUEUES = 4 };

/* A network has several hundred distinct unions. */
enum { MOST_SLOTS = 4096 };

static const char *const merge_reasons[] = {
    [MERGE_CYCLE] = "the group would form a cycle: another path runs between them",
    [MERGE_TOO_FAR] = "too much of the graph lies between them to rule out a cycle",
};

static void refuse(struct result *result, struct edge *edge, const char *reason)
{
    edge->reason = intern(&result->arena, &result->reasons, reason);
}

static const char *why_never(const struct result *result, int index)
{
    const struct op *op = result->plan->nodes.at[index].op;
    const struct node_cost *cost = &result->nodes[index];
    if (cost->status == STATUS_UNKNOWN)
        return "one of them cannot be costed";
    if (cost->status != STATUS_RUNS)
        return "one of them only passes tensors on";
    if (cost->stated || op->flags & OP_NO_TRAFFIC || op->family == FAMILY_VIEW)
        return "one of them has a stated cost";
    if (result->plan->nodes.at[index].phase == PHASE_UPDATE)
        return "the update is one pass already";
    if (op->flags & OP_KEEPS_PLACE)
        return "one of them comes from another device";
    if (op->flags & OP_APPENDS)
        return "a cache is appended to in place";
    if (op->family == FAMILY_GATHER && cost->work->updated)
        return "a buffer is updated in place";
    return op->family == FAMILY_COLLECTIVE ? "a collective runs alone" : NULL;
}

static bool run_alike(const struct result *result, int a, int b)
{
    const struct plan_node *nodes = result->plan->nodes.at;
    return nodes[a].region == nodes[b].region && nodes[a].chunk == nodes[b].chunk &&
           result->nodes[a].runs == result->nodes[b].runs && result->nodes[a].on_cpu == result->nodes[b].on_cpu;
}

static enum merge merge(struct grouping *grouping, int a, int b)
{
    int kept = grouping_size(grouping, a) >= grouping_size(grouping, b) ? a : b, gone = kept == a ? b : a;
    const struct tally *joined = grouping_union(grouping, a, b);
    enum merge outcome = dag_merge(&grouping->dag, a, b, kept);
    if (outcome != MERGE_DONE)
        return outcome;
    if (grouping->tallies[gone])
        PUSH(&grouping->arena, grouping->spare, grouping->tallies[gone]);
    if (!grouping->tallies[kept])
        grouping->tallies[kept] = grouping->spare.count ? grouping->spare.at[--grouping->spare.count]
                                                        : NEW(&grouping->arena, struct tally, 1);
    *grouping->tallies[kept] = *joined;
    grouping->likeness[kept] = hash_mix(union_key(grouping, a, b), kept == a);
    int after_kept = grouping->next_member[kept];
    grouping->next_member[kept] = grouping->next_member[gone];
    grouping->next_member[gone] = after_kept;
    return MERGE_DONE;
}

static void refuse_proposal(struct grouping *grouping, const int *nodes, int count, const char *why)
{
    if (grouping->refused_proposals++ == 0)
        result_warn(grouping->result, WARNING_FUSION,
                    "%s proposed a group of %d nodes with '%s', which was refused: %s",
                    grouping->result->config.heuristic.name, count,
                    plan_node_name(grouping->result->plan, &grouping->arena, nodes[0]), why);
}

void grouping_propose(struct grouping *grouping, int *nodes, int count)
{
    const struct result *result = grouping->result;
    const struct plan_node *planned = result->plan->nodes.at;
    int kept = 0;
    grouping->visit++;
    for (int i = 0; i < count; i++) {
        if (why_never(result, nodes[i]) || grouping->proposed[nodes[i]] == grouping->visit)
            continue;
        grouping->proposed[nodes[i]] = grouping->visit;
        nodes[kept++] = nodes[i];
    }
    for (int i = 0; kept > 1 && i < kept; i++) {
        bool taken = grouping->next_member[nodes[i]] != nodes[i];
        if (taken || !run_alike(result, nodes[i], nodes[0]) || planned[nodes[i]].phase != planned[nodes[0]].phase) {
            refuse_proposal(grouping, nodes, kept,
                            taken ? "one of them is in an earlier group" : "they are not in one loop, branch or phase");
            return;
        }
    }
    enum merge outcome = kept > 1 ? dag_test(&grouping->dag, nodes, kept) : MERGE_DONE;
    for (int i = 1; i < kept && outcome == MERGE_DONE; i++)
        outcome = merge(grouping, dag_find(&grouping->dag, nodes[0]), nodes[i]);
    if (outcome != MERGE_DONE)
        refuse_proposal(grouping, nodes, kept, merge_reasons[outcome]);
}

/* What is remembered of an edge. */
struct asked {
    int size; /* of the two groups together, when the heuristic last answered */
    int requeues;
};

struct fusion {
    struct grouping grouping;
    struct heap queue;
    struct asked *asked;
    bool *may_fuse;   /* by node */
    int *queued_ends; /* by root: of the edges that are still in the queue */
};

static struct verdict ask(struct fusion *fusion, int id, int a, int b)
{
    struct result *result = fusion->grouping.result;
    bool has_fuse = result->config.heuristic.fuse;
    struct edge *edge = &result->edges.at[id];
    struct verdict verdict = has_fuse ? answer_of_heuristic(&fusion->grouping, edge, a, b) : (struct verdict){0};
    fusion->asked[id].size = grouping_size(&fusion->grouping, a) + grouping_size(&fusion->grouping, b);
    edge->reason = verdict.reason;
    if (!verdict.fuse && !verdict.reason)
        refuse(result, edge, has_fuse ? "the heuristic said no" : "the heuristic put them in no group together");
    return verdict;
}

/* The size of the group that fusing an edge would make; 0 if the edge is inside one already. */
static int joined_size(struct grouping *grouping, const struct edge *edge, int *a, int *b)
{
    *a = dag_find(&grouping->dag, edge->producer);
    *b = dag_find(&grouping->dag, edge->consumer);
    return *a == *b ? 0 : grouping_size(grouping, *a) + grouping_size(grouping, *b);
}

static bool sums_gradients(const struct plan_node *node)
{
    return node->op->flags & OP_SUMS_GRADIENTS;
}

/* How many products come up to a node of a step, and how many of them are made again. */
struct products_so_far {
    int all, recomputed;
};

static const struct products_so_far *count_products(const struct result *result, struct arena *arena)
{
    const struct plan *plan = result->plan;
    struct products_so_far *counts = NEW(arena, struct products_so_far, plan->nodes.count), count = {0};
    for (int i = 0; i < plan->nodes.count; i++) {
        bool is_product = result->nodes[i].status == STATUS_RUNS && family_is_product(plan->nodes.at[i].op->family);
        count.all += is_product;
        count.recomputed += is_product && plan->nodes.at[i].phase == PHASE_RECOMPUTE;
        counts[i] = count;
    }
    return counts;
}

/* Such as the gradient of tied weights, from few tokens: less is held if it waits for the sum that it goes into. */
static bool is_product_of_less(const struct result *result, int index)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    double held = 0;
    for (int i = node->first_operand; i < node->first_operand + node->operand_count; i++)
        held += result->read[i] == NOT_READ ? 0 : result->tensors[result->plan->operands.at[i]].bytes;
    return family_is_product(node->op->family) && held <= result->tensors[node->first_output].bytes;
}

/* A group runs at its last node, and holds all its operands until then. */
static const char *why_held_too_long(const struct result *result, const struct edge *edge,
                                     const struct products_so_far *counts)
{
    enum { GRADIENTS_OF_A_PRODUCT = 2 };
    const struct plan *plan = result->plan;
    const struct plan_node *producer = &plan->nodes.at[edge->producer], *consumer = &plan->nodes.at[edge->consumer];
    struct products_so_far from = counts[edge->producer], to = counts[edge->consumer];
    if (producer->phase == PHASE_BACKWARD && to.recomputed > from.recomputed &&
        !is_product_of_less(result, edge->producer))
        return "a block is recomputed between them";
    return to.all - from.all > GRADIENTS_OF_A_PRODUCT && sums_gradients(producer) && sums_gradients(consumer)
               ? "their sum would keep each layer's gradient until the last"
               : NULL;
}

static void queue_edges(struct fusion *fusion)
{
    struct result *result = fusion->grouping.result;
    const struct plan_node *planned = result->plan->nodes.at;
    const struct products_so_far *products =
        result->config.mode == MODE_TRAIN ? count_products(result, &fusion->grouping.arena) : NULL;
    for (int id = 0; id < result->edges.count; id++) {
        struct edge *edge = &result->edges.at[id];
        const char *never = fusion->may_fuse[edge->producer] ? NULL : why_never(result, edge->producer);
        if (!never && !fusion->may_fuse[edge->consumer])
            never = why_never(result, edge->consumer);
        if (!never && result->nodes[edge->producer].on_cpu != result->nodes[edge->consumer].on_cpu)
            never = "one of them runs on the host";
        if (!never && !run_alike(result, edge->producer, edge->consumer))
            never = "it crosses into or out of a loop or branch";
        if (!never && planned[edge->producer].phase != planned[edge->consumer].phase)
            never = "they are in different phases";
        if (!never && products)
            never = why_held_too_long(result, edge, products);
        int a, b, size = joined_size(&fusion->grouping, edge, &a, &b);
        if (never) {
            refuse(result, edge, never);
        } else if (size) {
            struct verdict verdict = ask(fusion, id, a, b);
            if (verdict.fuse)
                heap_push(&fusion->grouping.arena, &fusion->queue, verdict.priority, id);
            fusion->queued_ends[a] += verdict.fuse;
            fusion->queued_ends[b] += verdict.fuse;
        }
    }
}

/* Merges an edge's groups, unless the heuristic has changed its mind. False if the edge is back in the queue. */
static bool settle_edge(struct fusion *fusion, int id)
{
    struct grouping *grouping = &fusion->grouping;
    struct heap *queue = &fusion->queue;
    struct edge *edge = &grouping->result->edges.at[id];
    int a, b, size = joined_size(grouping, edge, &a, &b);
    if (!size)
        return true;
    if (size != fusion->asked[id].size) {
        struct verdict verdict = ask(fusion, id, a, b);
        if (!verdict.fuse)
            return true;
        if (queue->items.count && verdict.priority < queue->items.at[0].priority &&
            fusion->asked[id].requeues++ < MOST_REQUEUES) {
            heap_push(&grouping->arena, queue, verdict.priority, id);
            return false;
        }
    }
    enum merge outcome = merge(grouping, a, b);
    if (outcome == MERGE_DONE)
        fusion->queued_ends[dag_find(&grouping->dag, a)] = fusion->queued_ends[a] + fusion->queued_ends[b];
    else
        refuse(grouping->result, edge, merge_reasons[outcome]);
    return true;
}

/* A group that no queued edge touches is finished, so another may have its tally's memory. */
static void drop_end(struct fusion *fusion, int node)
{
    struct grouping *grouping = &fusion->grouping;
    int root = dag_find(&grouping->dag, node);
    if (--fusion->queued_ends[root] || !grouping->tallies[root])
        return;
    PUSH(&grouping->arena, grouping->spare, grouping->tallies[root]);
    grouping->tallies[root] = NULL;
}

static void merge_by_priority(struct fusion *fusion)
{
    while (fusion->queue.items.count) {
        int id = heap_pop(&fusion->queue);
        if (!settle_edge(fusion, id))
            continue;
        drop_end(fusion, fusion->grouping.result->edges.at[id].producer);
        drop_end(fusion, fusion->grouping.result->edges.at[id].consumer);
    }
}

static void number_steps(struct grouping *grouping)
{
    struct result *result = grouping->result;
    int steps = 0;
    for (int previous = -1, root; (root = dag_next(&grouping->dag, previous)) >= 0; previous = root) {
        steps += !shares_step(result, previous, root);
        result->nodes[root].step = steps - 1;
    }
    result->step_count = MAX(steps, 1);
    for (int i = 0; i < result->plan->nodes.count; i++)
        result->nodes[i].step =
            result->nodes[i].ordered ? result->nodes[dag_find(&grouping->dag, i)].step : result->step_count;
    EACH (struct edge, edge, result->edges)
        if (dag_find(&grouping->dag, edge->producer) == dag_find(&grouping->dag, edge->consumer))
            edge->reason = 0;
}

/* What nothing needs stays beside the node before it, in its own pass, and after what it reads. */
static int step_of_unneeded(const struct result *result, int index)
{
    const struct plan *plan = result->plan;
    const struct plan_node *node = &plan->nodes.at[index];
    int step = index ? result->nodes[index - 1].step + (pass_of(node) != pass_of(node - 1)) : 0;
    for (const int *tensor = plan_operands(plan, node), *end = tensor + node->operand_count; tensor < end; tensor++)
        if (*tensor >= 0 && plan->tensors.at[*tensor].producer >= 0)
            step = MAX(step, result->nodes[plan->tensors.at[*tensor].producer].step);
    return MIN(step, result->step_count - 1);
}

/* Views and folded nodes are listed with the first step that needs them. */
static void order_by_step(struct grouping *grouping)
{
    struct result *result = grouping->result;
    const struct plan *plan = result->plan;
    int *starts = NEW(&grouping->arena, int, result->step_count + 1);
    for (int i = plan->nodes.count - 1; i >= 0; i--) {
        const struct plan_node *node = &plan->nodes.at[i];
        for (const int *tensor = plan_operands(plan, node), *end = tensor + node->operand_count; tensor < end;
             tensor++) {
            int producer = *tensor < 0 ? -1 : plan->tensors.at[*tensor].producer;
            if (producer >= 0 && !result->nodes[producer].ordered)
                result->nodes[producer].step = MIN(result->nodes[producer].step, result->nodes[i].step);
        }
    }
    for (int i = 0; i < plan->nodes.count; i++) {
        if (result->nodes[i].step == result->step_count)
            result->nodes[i].step = step_of_unneeded(result, i);
        starts[result->nodes[i].step + 1]++;
    }
    for (int step = 0; step < result->step_count; step++)
        starts[step + 1] += starts[step];
    for (int i = 0; i < plan->nodes.count; i++)
        result->order[starts[result->nodes[i].step]++] = i;
}

static void start_apart(struct fusion *fusion)
{
    struct grouping *grouping = &fusion->grouping;
    struct arena *arena = &grouping->arena;
    struct result *result = grouping->result;
    int nodes = result->plan->nodes.count, tensors = result->plan->tensors.count;
    size_t slots = 16;
    while (slots < MOST_SLOTS && slots < (size_t)result->edges.count)
        slots *= 2;
    dag_init(&grouping->dag, arena, result);
    grouping->next_member = NEW(arena, int, nodes);
    grouping->proposed = NEW(arena, int, nodes);
    grouping->tallies = NEW(arena, struct tally *, nodes);
    grouping->seen = NEW(arena, int, tensors);
    grouping->cursors = NEW(arena, int, tensors);
    grouping->unions = NEW(arena, struct known_union *, slots);
    grouping->slot_mask = slots - 1;
    make_room_for_answers(grouping);
    fusion->asked = NEW(arena, struct asked, result->edges.count);
    fusion->may_fuse = NEW(arena, bool, nodes);
    fusion->queued_ends = NEW(arena, int, nodes);
    EACH (const int, node, result->unfolded) {
        grouping->next_member[*node] = *node;
        fusion->may_fuse[*node] = !why_never(result, *node);
        if (fusion->may_fuse[*node])
            grouping->likeness[*node] = node_likeness(result, *node, grouping->likeness[*node]);
    }
}

static void fuse_all(void *context)
{
    struct fusion *fusion = context;
    struct grouping *grouping = &fusion->grouping;
    const struct heuristic *heuristic = &grouping->result->config.heuristic;
    start_apart(fusion);
    if (heuristic->groups)
        heuristic->groups(heuristic->script, grouping->fault, grouping);
    if (heuristic->joins)
        join_siblings(grouping);
    queue_edges(fusion);
    merge_by_priority(fusion);
    number_steps(grouping);
    order_by_step(grouping);
}

void fuse_nodes(struct pass *pass)
{
    struct result *result = pass->result;
    struct fusion fusion = {.grouping = {result, pass->fault, .likeness = pass->demand_hashes}};
    bool done = attempt(pass->fault, fuse_all, &fusion);
    arena_free(&fusion.grouping.arena);
    arena_release(&pass->scratch, pass->demand_hashes, (size_t)result->plan->nodes.count * sizeof *pass->demand_hashes);
    pass->demand_hashes = NULL;
    if (!done)
        fail_again(pass->fault);
}
