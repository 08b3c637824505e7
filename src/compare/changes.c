/* Finding what differs between two results: nodes and rows are paired by name. */
#include "compare/diff.h"

#include "base/heap.h"
#include "ops/call.h"

#include <math.h>

const char *change_name(const struct diff *diff, const struct change *change, struct arena *arena)
{
    if (change->name)
        return change->name;
    return change->nodes[1] >= 0 ? plan_node_name(diff->b->plan, arena, change->nodes[1])
                                 : plan_node_name(diff->a->plan, arena, change->nodes[0]);
}

struct row change_row(const struct diff *diff, const struct change *change, int side)
{
    if (change->rows[side])
        return *change->rows[side];
    return change->nodes[side] < 0 ? (struct row){0} : node_row(side ? diff->b : diff->a, change->nodes[side]);
}

static bool figures_differ(const struct diff *diff, const struct change *change)
{
    static const enum column_id compared[] = {COLUMN_NODES,   COLUMN_FLOPS,         COLUMN_WEIGHTED,
                                              COLUMN_TRAFFIC, COLUMN_COMMUNICATION, COLUMN_IO,
                                              COLUMN_LATENCY, COLUMN_DRAM,          COLUMN_ENERGY};
    struct row before = change_row(diff, change, 0), after = change_row(diff, change, 1);
    for (size_t i = 0; i < LENGTH(compared); i++) {
        double a = column_value(diff->a, &before, compared[i]), b = column_value(diff->b, &after, compared[i]);
        if (a != b && !(isnan(a) && isnan(b)) && column_is_telling(diff->b, compared[i]))
            return true;
    }
    return false;
}

static bool nodes_differ(const struct diff *diff, const struct change *change)
{
    int i = change->nodes[0], j = change->nodes[1];
    const struct plan_node *first = &diff->a->plan->nodes.at[i], *second = &diff->b->plan->nodes.at[j];
    const struct tensor *x = &diff->a->tensors[first->first_output], *y = &diff->b->tensors[second->first_output];
    return diff->a->nodes[i].status != diff->b->nodes[j].status || !equal(first->op->name, second->op->name) ||
           !same_dims(x, y->dims, y->rank) || figures_differ(diff, change);
}

/* Against a single pass, a request's prefill is that pass, so its nodes lose the name of their part. */
static const char *pairing_name(const char *name, const struct result *own, const struct result *other)
{
    const char *rest = own->parts.count && !other->parts.count ? after_prefix(name, "prefill/") : NULL;
    return rest ? rest : name;
}

/* For each node of b, the node of a with its name; results of one plan need no names. */
static int *match_by_name(const struct result *a, const struct result *b, struct arena *arena)
{
    int *partners = NEW(arena, int, b->plan->nodes.count),
        *by_name = NEW(arena, int, a->plan == b->plan ? 1 : a->plan->nodes.count + 1);
    struct symbols names = {0};
    by_name[0] = -1;
    for (int i = 0; a->plan != b->plan && i < a->plan->nodes.count; i++)
        by_name[intern(arena, &names, pairing_name(plan_node_name(a->plan, arena, i), a, b))] = i;
    for (int j = 0; j < b->plan->nodes.count; j++)
        partners[j] = a->plan == b->plan
                          ? j
                          : by_name[symbol_find(&names, pairing_name(plan_node_name(b->plan, arena, j), b, a))];
    return partners;
}

static change_array changed_nodes(const struct diff *diff, struct arena *scratch)
{
    change_array found = {0};
    const int *partners = match_by_name(diff->a, diff->b, scratch);
    bool *matched = NEW(scratch, bool, diff->a->plan->nodes.count);
    for (int j = 0; j < diff->b->plan->nodes.count; j++) {
        struct change change = {.nodes = {partners[j], j}};
        if (partners[j] >= 0)
            matched[partners[j]] = true;
        if (partners[j] < 0 || nodes_differ(diff, &change))
            PUSH(scratch, found, change);
    }
    for (int i = 0; i < diff->a->plan->nodes.count; i++)
        if (!matched[i])
            PUSH(scratch, found, (struct change){.nodes = {i, -1}});
    return found;
}

static change_array changed_rows(const struct diff *diff, struct arena *arena, const struct report_options *options)
{
    change_array pairs = {0}, found = {0};
    struct numbering names = {0};
    for (int side = 0; side < 2; side++) {
        const struct result *own = side ? diff->b : diff->a, *other = side ? diff->a : diff->b;
        row_array rows = roll_up(own, arena, options->by, options->depth);
        EACH (const struct row, row, rows) {
            const char *name = pairing_name(row->name, own, other);
            int at = number_of(arena, &names, hash_text(0, name, strlen(name)));
            if (is_new(at, pairs.count))
                PUSH(arena, pairs, (struct change){row->name, .nodes = {-1, -1}});
            pairs.at[at].nodes[side] = row->node;
            pairs.at[at].rows[side] = row;
        }
    }
    EACH (const struct change, pair, pairs)
        if (!pair->rows[0] || !pair->rows[1] || figures_differ(diff, pair))
            PUSH(arena, found, *pair);
    return found;
}

static void add_copy(const struct diff *diff, struct arena *arena, struct change *sum, const struct change *copy,
                     bool is_second)
{
    for (int side = 0; side < 2; side++) {
        struct row so_far = change_row(diff, sum, side), row = change_row(diff, copy, side);
        struct row *total = is_second ? COPY(arena, struct row, &so_far, 1) : (struct row *)sum->rows[side];
        row_add(side ? diff->b : diff->a, total, &row);
        sum->rows[side] = total;
    }
}

static change_array folded(const struct diff *diff, struct arena *arena, struct arena *scratch, change_array changes)
{
    const struct repeat_index repeats[] = {find_repeats(diff->a, scratch, false),
                                           find_repeats(diff->b, scratch, false)};
    struct repeat_set *copies = NEW(scratch, struct repeat_set, changes.count); /* of changes, not of nodes */
    struct numbering keys = {0};
    change_array sums = {0};
    for (int i = 0; i < changes.count; i++) {
        uint64_t key = 1;
        for (int side = 0; side < 2; side++) {
            struct row row = change_row(diff, &changes.at[i], side);
            key = hash_mix(key, row.count ? repeat_key(&repeats[side], &row) : 0);
        }
        int at = number_of(scratch, &keys, key);
        if (is_new(at, sums.count))
            PUSH(scratch, sums, changes.at[i]);
        else
            add_copy(diff, arena, &sums.at[at], &changes.at[i], copies[at].count == 1);
        repeat_set_add(&copies[at], i);
    }
    for (int i = 0; i < sums.count; i++) {
        struct repeat_set set = copies[i];
        if (set.count < 2)
            continue;
        const char *name = range_name(scratch, change_name(diff, &changes.at[set.first], scratch),
                                      change_name(diff, &changes.at[set.second], scratch),
                                      change_name(diff, &changes.at[set.last], scratch), set.count);
        sums.at[i].name = arena_printf(arena, "%s x%d", name, set.count);
    }
    return sums;
}

struct diff diff_by(const struct result *a, const struct result *b, struct arena *arena,
                    const struct report_options *options)
{
    struct diff diff = {a, b, .for_people = is_for_people(options)};
    struct arena scratch = {0};
    change_array found = options->by == BY_NODE ? changed_nodes(&diff, &scratch) : changed_rows(&diff, arena, options);
    if (found.count && diff.for_people && !options->unfold)
        found = folded(&diff, arena, &scratch, found);
    COPY_ARRAY(arena, diff.changes, found);
    EACH (struct change, change, diff.changes)
        change->moved_ms =
            fabs(change_row(&diff, change, 1).sum.latency_ms - change_row(&diff, change, 0).sum.latency_ms);
    SORT_LARGEST_FIRST(diff.changes, struct change, moved_ms);
    arena_free(&scratch);
    return diff;
}
