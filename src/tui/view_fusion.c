/* The Fusion view: the edges that were refused, by reason, and the groups by time saved. */
#include "tui/outline.h"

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
    for (const struct edge *edge = result->edges.at; edge < result->edges.at + result->edges.count; edge++) {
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

static void *build(struct app *app)
{
    struct outline *outline = outline_new(app);
    const struct result *result = outline->result;
    outline->about_fusion = true;
    if (!*app->filter)
        outline->empty_message =
            result->members
                ? "No two nodes that do work are connected, so there is nothing to fuse."
                : "Fusion is off, so every node is launched on its own. Press f to see what each heuristic would save.";
    add_refusals(app, outline);
    for (int i = 0; i < result->groups.count; i++) {
        const int *members = result->members + result->groups.at[i].first;
        bool wanted = false;
        for (int j = 0; j < result->groups.at[i].count; j++)
            wanted |= outline_wants(app, members[j]);
        int branch = wanted ? outline_add(outline, 0, group_name(result, outline->arena, i), -1) : 0;
        for (int j = 0; wanted && j < result->groups.at[i].count; j++)
            outline_add(outline, branch, NULL, members[j]);
    }
    outline_finish(app, outline, COLUMN_SAVED_MS, false);
    return outline;
}

const struct view fusion_view = OUTLINE_VIEW("Fusion", build);
