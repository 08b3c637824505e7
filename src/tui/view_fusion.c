/* The Fusion view: the groups by time saved, and the edges that were refused, by reason. */
#include "tui/outline.h"

#include <assert.h>
#include <inttypes.h>

static int add_note(struct outline *outline, int parent, const char *label, int node)
{
    int index = outline_add(outline, parent, label, node);
    outline->items.at[index].is_note = true;
    return index;
}

static void add_refusals(struct app *app, struct outline *outline)
{
    enum { MOST_LISTED = 2000 };
    const struct result *result = outline->result;
    int *branches = NEW(outline->arena, int, result->reasons.names.count + 1);
    EACH (const struct edge, edge, result->edges) {
        if (!edge->reason || !(outline_wants(app, edge->producer) || outline_wants(app, edge->consumer)))
            continue;
        int *branch = &branches[edge->reason];
        if (*branch)
            outline->items.at[*branch].copies++;
        else
            *branch = add_note(
                outline, 0, arena_printf(outline->arena, "not fused: %s", symbol_name(&result->reasons, edge->reason)),
                -1);
        if (outline->items.at[*branch].copies <= MOST_LISTED)
            add_note(outline, *branch,
                     arena_printf(outline->arena, "%s -> %s",
                                  plan_node_name(result->plan, outline->arena, edge->producer),
                                  plan_node_name(result->plan, outline->arena, edge->consumer)),
                     edge->consumer);
    }
}

/* Groups that do the same work, as those of a repeated layer do, share a row. */
static void add_groups(struct app *app, struct outline *outline)
{
    const struct result *result = outline->result;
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
            wanted |= outline_wants(app, members[i]);
        }
        if (!wanted)
            continue;
        symbol kind = intern(outline->arena, &kinds, arena_printf(outline->arena, "%d %" PRIx64, group->count, hash));
        assert(kind > 0);
        if (kind > branches.count) {
            PUSH(outline->arena, branches,
                 outline_add(outline, 0, plan_node_name(result->plan, outline->arena, members[0]), -1));
            for (int i = 0; i < group->count; i++)
                outline_add(outline, branches.at[kind - 1], NULL, members[i]);
            continue;
        }
        outline->items.at[branches.at[kind - 1]].copies++;
        for (int i = 0; i < group->count; i++)
            outline_add_twin(outline, branches.at[kind - 1] + 1 + i, members[i]);
    }
}

static void *build(struct app *app)
{
    struct outline *outline = outline_new(app);
    const struct result *result = outline->result;
    outline->about_fusion = true;
    if (!*app->filter)
        outline->empty_message =
            heuristic_fuses(&result->config.heuristic)
                ? "No two nodes that do work are connected, so there is nothing to fuse."
                : "Fusion is off, so every node is launched on its own. Press f to see what each heuristic would save.";
    add_groups(app, outline);
    add_refusals(app, outline);
    outline_finish(app, outline, COLUMN_SAVED_MS, false);
    return outline;
}

const struct view fusion_view = OUTLINE_VIEW("Fusion", build);
