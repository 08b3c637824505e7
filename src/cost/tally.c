/* What a group would cost, worked out from the smaller of the two that form it. */
#include "cost/grouping.h"

struct tally tally_of(const struct result *result, int node)
{
    struct load load = node_load(result, node);
    const struct node_cost *cost = &result->nodes[node];
    struct tally tally = {
        .size = 1,
        .operands = result->plan->nodes.at[node].operand_count + result->plan->nodes.at[node].output_count,
        .lead = node,
        .flops = load.flops,
        .mac_cost = load.mac_cost,
        .vector_cost = load.vector_cost,
        .traffic_bytes = load.traffic_bytes,
        .io_bytes = load.io_bytes,
        .communication_bytes = load.communication_bytes,
        .working_set_bytes = load.traffic_bytes,
        .alone_bytes = cost->alone_bytes,
        .alone_ms = cost->alone_ms,
        .ms = cost->alone_ms,
    };
    tally.count[load.family] = 1;
    return tally;
}

/* The last product leads, else the slowest reduction, else the slowest node. */
static int leader(const struct result *result, int a, int b)
{
    int ranks[2], nodes[2] = {MIN(a, b), MAX(a, b)};
    for (int i = 0; i < 2; i++) {
        enum family family = result->plan->nodes.at[nodes[i]].op->family;
        ranks[i] = family_is_product(family) ? 2 : family == FAMILY_REDUCTION;
    }
    if (ranks[0] != ranks[1] || ranks[0] == 2)
        return nodes[ranks[1] >= ranks[0]];
    return nodes[result->nodes[nodes[1]].alone_ms > result->nodes[nodes[0]].alone_ms];
}

struct tally tally_sum(const struct result *result, const struct tally *a, const struct tally *b)
{
    struct tally sum = {
        a->size + b->size,
        a->operands + b->operands,
        leader(result, a->lead, b->lead),
        .flops = a->flops + b->flops,
        .mac_cost = a->mac_cost + b->mac_cost,
        .vector_cost = a->vector_cost + b->vector_cost,
        .traffic_bytes = a->traffic_bytes + b->traffic_bytes,
        .io_bytes = a->io_bytes + b->io_bytes,
        .communication_bytes = a->communication_bytes + b->communication_bytes,
        .working_set_bytes = a->working_set_bytes + b->working_set_bytes,
        .alone_bytes = a->alone_bytes + b->alone_bytes,
        .alone_ms = a->alone_ms + b->alone_ms,
        .ms = -1,
    };
    for (int i = 0; i < FAMILY_COUNT; i++)
        sum.count[i] = a->count[i] + b->count[i];
    return sum;
}

struct load tally_load(const struct result *result, const struct tally *tally)
{
    struct load load = node_load(result, tally->lead);
    if (tally->count[FAMILY_MATMUL] == 2 && tally->count[FAMILY_REDUCTION]) {
        load.family = FAMILY_ATTENTION;
        load.op = NULL;
    }
    load.flops = tally->flops;
    load.mac_cost = tally->mac_cost;
    load.vector_cost = tally->vector_cost;
    load.traffic_bytes = tally->traffic_bytes;
    load.io_bytes = tally->io_bytes;
    load.communication_bytes = tally->communication_bytes;
    return load;
}

double tally_ms(const struct result *result, struct tally *tally)
{
    if (tally->ms < 0) {
        struct load load = tally_load(result, tally);
        tally->ms = price(&load, &result->config.device).latency_ms;
    }
    return tally->ms;
}

static struct tally grouping_tally(const struct grouping *grouping, int root)
{
    return grouping->tallies[root] ? *grouping->tallies[root] : tally_of(grouping->result, root);
}

double grouping_ms(struct grouping *grouping, int root)
{
    return grouping->tallies[root] ? tally_ms(grouping->result, grouping->tallies[root])
                                   : grouping->result->nodes[root].alone_ms;
}

struct side {
    int root;
    const struct tally *tally;
};

/* The bytes of a storage that a group reads, or -1 if it has no reader there. Walks the shorter list. */
static double bytes_read(struct grouping *grouping, struct side side, int storage)
{
    const struct result *result = grouping->result;
    const struct plan *plan = result->plan;
    int first = result->first_reader[storage], end = result->first_reader[storage + 1], member = side.root;
    double whole = result->tensors[storage].bytes, bytes = 0;
    bool any = false;
    if (end - first <= side.tally->operands) {
        for (int i = first; i < end && !(any && bytes >= whole); i++) {
            if (dag_find(&grouping->dag, result->readers[i].node) == side.root) {
                bytes += result->read[result->readers[i].operand];
                any = true;
            }
        }
        return any ? MIN(bytes, whole) : -1;
    }
    do {
        const struct plan_node *node = &plan->nodes.at[member];
        for (int i = node->first_operand; i < node->first_operand + node->operand_count; i++) {
            if (result->read[i] != NOT_READ && result->tensors[plan->operands.at[i]].storage == storage) {
                bytes += result->read[i];
                any = true;
            }
        }
        member = grouping->next_member[member];
    } while (member != side.root && !(any && bytes >= whole));
    return any ? MIN(bytes, whole) : -1;
}

/* Starts at the reader that was outside last time, which usually still is. */
static bool stays_inside(struct grouping *grouping, int storage, int a, int b)
{
    const struct result *result = grouping->result;
    int first = result->first_reader[storage], count = result->first_reader[storage + 1] - first;
    int *cursor = &grouping->cursors[storage];
    for (int i = 0; i < count && !result->leaves[storage]; i++, *cursor = (*cursor + 1) % count) {
        int root = dag_find(&grouping->dag, result->readers[first + *cursor].node);
        if (root != a && root != b)
            return false;
    }
    return !result->leaves[storage];
}

static void share_storage(struct grouping *grouping, struct side small, struct side large, int storage)
{
    const struct result *result = grouping->result;
    struct tally *joined = &grouping->union_tally;
    if (grouping->seen[storage] == grouping->visit)
        return;
    grouping->seen[storage] = grouping->visit;
    int source = result_source(result, storage), owner = source < 0 ? -1 : dag_find(&grouping->dag, source);
    double whole = result->tensors[storage].bytes, saved;
    if (owner == small.root || owner == large.root) {
        if ((saved = bytes_read(grouping, owner == small.root ? large : small, storage)) < 0)
            return;
        if (stays_inside(grouping, storage, small.root, large.root))
            joined->traffic_bytes -= whole;
    } else {
        if ((saved = bytes_read(grouping, large, storage)) < 0)
            return;
        saved += bytes_read(grouping, small, storage);
        saved = MAX(saved - whole, 0);
    }
    *(result->tensors[storage].on_host ? &joined->io_bytes : &joined->traffic_bytes) -= saved;
    joined->working_set_bytes -= result->tensors[storage].on_host ? 0 : saved;
}

struct tally *grouping_union(struct grouping *grouping, int a, int b)
{
    const struct result *result = grouping->result;
    if (grouping->joined[0] == a && grouping->joined[1] == b)
        return &grouping->union_tally;
    struct tally first = grouping_tally(grouping, a), second = grouping_tally(grouping, b);
    struct side sides[] = {{a, &first}, {b, &second}};
    struct side small = sides[first.operands > second.operands], large = sides[first.operands <= second.operands];
    grouping->union_tally = tally_sum(result, &first, &second);
    grouping->joined[0] = a;
    grouping->joined[1] = b;
    grouping->visit++;
    int member = small.root;
    do {
        const struct plan_node *node = &result->plan->nodes.at[member];
        for (int i = node->first_operand; i < node->first_operand + node->operand_count; i++)
            if (result->read[i] != NOT_READ)
                share_storage(grouping, small, large, result->tensors[result->plan->operands.at[i]].storage);
        for (int i = 0; i < node->output_count; i++)
            share_storage(grouping, small, large, node->first_output + i);
        member = grouping->next_member[member];
    } while (member != small.root);
    grouping->union_tally.traffic_bytes = MAX(grouping->union_tally.traffic_bytes, 0);
    return &grouping->union_tally;
}
