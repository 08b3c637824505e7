/* What a group would cost, worked out from the smaller of the two that form it. */
#include "fuse/grouping.h"

double tally_ms(const struct result *result, struct tally *tally)
{
    if (tally->ms < 0) {
        struct demand demand = tally_demand(result, tally);
        tally->ms = price(&demand, node_device(result, tally->lead)).latency_ms;
    }
    return tally->ms;
}

/* A node on its own has no tally until it is given `spare`. */
static const struct tally *grouping_tally(const struct grouping *grouping, int root, struct tally *spare)
{
    if (grouping->tallies[root])
        return grouping->tallies[root];
    tally_start(grouping->result, spare, root);
    return spare;
}

static double grouping_ms(struct grouping *grouping, int root)
{
    return grouping->tallies[root] ? tally_ms(grouping->result, grouping->tallies[root])
                                   : grouping->result->nodes[root].run->alone_ms;
}

struct side {
    int root;
    const struct tally *tally;
};

/* Starts at the reader that was inside last time, which usually still is. */
static double walk_readers(struct grouping *grouping, int root, int storage, int *cursor)
{
    const struct result *result = grouping->result;
    int first = result->first_reader[storage], count = result->first_reader[storage + 1] - first;
    double whole = result->tensors[storage].bytes, bytes = -1;
    for (int i = 0, at = *cursor; i < count && bytes < whole; i++, at = at + 1 < count ? at + 1 : 0) {
        if (dag_find(&grouping->dag, result->readers[first + at].node) == root) {
            bytes = MAX(bytes, 0) + result->read[result->readers[first + at].operand];
            *cursor = at;
        }
    }
    return MIN(bytes, whole);
}

/* A wide node is asked about once for each operand, so the walk over many readers is kept until its group grows. */
static double bytes_by_readers(struct grouping *grouping, struct side side, int storage)
{
    enum { FEW_READERS = 8 };
    if (grouping->result->first_reader[storage + 1] - grouping->result->first_reader[storage] <= FEW_READERS)
        return walk_readers(grouping, side.root, storage, &(int){0});
    if (!grouping->reads)
        grouping->reads = NEW(&grouping->arena, struct known_read, grouping->result->plan->tensors.count);
    struct known_read *known = &grouping->reads[storage];
    if (known->root != side.root || known->operands != side.tally->operands) {
        known->bytes = walk_readers(grouping, side.root, storage, &known->cursor);
        known->root = side.root;
        known->operands = side.tally->operands;
    }
    return known->bytes;
}

/* The bytes of a storage that a group reads, or -1 if it has no reader there. Walks the shorter list. */
static double bytes_read(struct grouping *grouping, struct side side, int storage)
{
    const struct result *result = grouping->result;
    const struct plan *plan = result->plan;
    int first = result->first_reader[storage], end = result->first_reader[storage + 1], member = side.root;
    double whole = result->tensors[storage].bytes, bytes = 0;
    bool any = false;
    if (end - first <= side.tally->operands)
        return bytes_by_readers(grouping, side, storage);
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

/* Takes off the union's traffic what the two sides save on one storage. */
static void share_storage(struct grouping *grouping, struct tally *joined, struct side small, struct side large,
                          int storage)
{
    const struct result *result = grouping->result;
    if (grouping->seen[storage] == grouping->visit)
        return;
    grouping->seen[storage] = grouping->visit;
    int source = result_source(result, storage), owner = source < 0 ? -1 : dag_find(&grouping->dag, source);
    double whole = result->tensors[storage].bytes, saved, unwritten = 0;
    if (owner == small.root || owner == large.root) {
        if ((saved = bytes_read(grouping, owner == small.root ? large : small, storage)) < 0)
            return;
        if (stays_inside(grouping, storage, small.root, large.root))
            joined->sum.traffic_bytes -= unwritten = whole;
    } else {
        if ((saved = bytes_read(grouping, large, storage)) < 0)
            return;
        saved += bytes_read(grouping, small, storage);
        saved = MAX(saved - whole, 0);
    }
    bool is_across = lies_across(result, small.root, storage);
    *(is_across ? &joined->sum.io_bytes : &joined->sum.traffic_bytes) -= saved;
    /* A cache serves only reads, and may have served any. */
    if (!result->kept || result->kept[storage])
        joined->sum.cached_bytes = MAX(joined->sum.cached_bytes - saved - (result->kept ? unwritten : 0), 0);
    joined->working_set_bytes -= is_across ? 0 : saved;
}

static void work_out_union(struct grouping *grouping, int a, int b, struct tally *joined)
{
    const struct result *result = grouping->result;
    struct tally spares[2];
    struct side sides[] = {{a, grouping_tally(grouping, a, &spares[0])}, {b, grouping_tally(grouping, b, &spares[1])}};
    bool swapped = sides[0].tally->operands > sides[1].tally->operands;
    struct side small = sides[swapped], large = sides[!swapped];
    *joined = *sides[0].tally;
    tally_add(result, joined, sides[1].tally);
    grouping->visit++;
    int member = small.root;
    do {
        const struct plan_node *node = &result->plan->nodes.at[member];
        for (int i = node->first_operand; i < node->first_operand + node->operand_count; i++)
            if (result->read[i] != NOT_READ)
                share_storage(grouping, joined, small, large, result->tensors[result->plan->operands.at[i]].storage);
        for (int i = 0; i < node->output_count; i++)
            share_storage(grouping, joined, small, large, node->first_output + i);
        member = grouping->next_member[member];
    } while (member != small.root);
    joined->sum.traffic_bytes = MAX(joined->sum.traffic_bytes, 0);
}

struct tally *grouping_union(struct grouping *grouping, int a, int b)
{
    uint64_t key = union_key(grouping, a, b);
    struct known_union **slot = &grouping->unions[key & grouping->slot_mask];
    struct known_union *known = *slot = *slot ? *slot : NEW(&grouping->arena, struct known_union, 1);
    if (known->key != key) {
        work_out_union(grouping, a, b, &known->tally);
        known->key = key;
        known->first = a;
    }
    known->tally.lead += a - known->first;
    known->tally.chain.last += a - known->first;
    known->first = a;
    return &known->tally;
}

double grouping_gain_ms(struct grouping *grouping, int a, int b)
{
    return grouping_ms(grouping, a) + grouping_ms(grouping, b) -
           tally_ms(grouping->result, grouping_union(grouping, a, b));
}
