/* The trees of one or two levels: a flat list, by operator, and by fused group. */
#include "report/tree.h"

#include <assert.h>
#include <inttypes.h>

struct tree tree_flat(const struct result *result, struct arena *arena, const struct selection *selection)
{
    struct tree tree = tree_new(result, arena);
    for (int i = 0; i < result->plan->nodes.count; i++)
        if (selection_has(selection, result, result->order[i]))
            tree_add(&tree, 0, NULL, result->order[i]);
    return tree;
}

struct tree tree_by_op(const struct result *result, struct arena *arena, const struct selection *selection)
{
    struct tree tree = tree_new(result, arena);
    struct symbols names = {0};
    int_array branches = {0};
    for (int i = 0; i < result->plan->nodes.count; i++) {
        int node = result->order[i];
        if (!selection_has(selection, result, node))
            continue;
        symbol id = intern(arena, &names, result->plan->nodes.at[node].op->name);
        assert(id > 0);
        if (id > branches.count)
            PUSH(arena, branches, tree_add(&tree, 0, symbol_name(&names, id), -1));
        int branch = branches.at[id - 1];
        tree.items.at[branch].copies += tree.items.at[branch].first_child != 0;
        tree_add(&tree, branch, NULL, node);
    }
    return tree;
}

static int add_note(struct tree *tree, int parent, const char *label, int node)
{
    int index = tree_add(tree, parent, label, node);
    tree->items.at[index].is_note = true;
    return index;
}

static void add_refusals(struct tree *tree, const struct selection *selection)
{
    enum { MOST_LISTED = 2000 };
    const struct result *result = tree->result;
    int *branches = NEW(tree->arena, int, result->reasons.names.count + 1);
    EACH (const struct edge, edge, result->edges) {
        if (!edge->reason ||
            !(selection_has(selection, result, edge->producer) || selection_has(selection, result, edge->consumer)))
            continue;
        int *branch = &branches[edge->reason];
        if (*branch)
            tree->items.at[*branch].copies++;
        else
            *branch = add_note(
                tree, 0, arena_printf(tree->arena, "not fused: %s", symbol_name(&result->reasons, edge->reason)), -1);
        if (tree->items.at[*branch].copies <= MOST_LISTED)
            add_note(tree, *branch,
                     arena_printf(tree->arena, "%s -> %s", plan_node_name(result->plan, tree->arena, edge->producer),
                                  plan_node_name(result->plan, tree->arena, edge->consumer)),
                     edge->consumer);
    }
}

/* Groups that do the same work, as those of a repeated layer do, share a row. */
static void add_groups(struct tree *tree, const struct selection *selection)
{
    const struct result *result = tree->result;
    struct symbols kinds = {0};
    int_array branches = {0};
    EACH (const struct launch, group, result->launches) {
        if (group->count == 1)
            continue;
        const int *members = launch_members(result, group);
        uint64_t hash = 1;
        bool wanted = false;
        for (int i = 0; i < group->count; i++) {
            const struct node_cost *cost = &result->nodes[members[i]];
            hash = hash_mix(hash_mix(hash, (uintptr_t)result->plan->nodes.at[members[i]].op),
                            (uint64_t)real_cell(cost->run.duration_ms * cost->runs));
            wanted |= selection_has(selection, result, members[i]);
        }
        if (!wanted)
            continue;
        symbol kind = intern(tree->arena, &kinds, arena_printf(tree->arena, "%d %" PRIx64, group->count, hash));
        assert(kind > 0);
        if (kind > branches.count) {
            PUSH(tree->arena, branches, tree_add(tree, 0, plan_node_name(result->plan, tree->arena, members[0]), -1));
            for (int i = 0; i < group->count; i++)
                tree_add(tree, branches.at[kind - 1], NULL, members[i]);
            continue;
        }
        tree->items.at[branches.at[kind - 1]].copies++;
        for (int i = 0; i < group->count; i++)
            tree_add_twin(tree, branches.at[kind - 1] + 1 + i, members[i]);
    }
}

struct tree tree_of_fusion(const struct result *result, struct arena *arena, const struct selection *selection)
{
    struct tree tree = tree_new(result, arena);
    add_groups(&tree, selection);
    add_refusals(&tree, selection);
    return tree;
}
