/* The Ops view: each operator, opening onto its nodes. */
#include "tui/outline.h"

#include <assert.h>

static void *build(struct app *app)
{
    struct outline *outline = outline_new(app);
    const struct result *result = outline->result;
    struct symbols names = {0};
    int_array branches = {0};
    for (int i = 0; i < result->plan->nodes.count; i++) {
        int node = result->order[i];
        if (!outline_wants(app, node))
            continue;
        symbol id = intern(outline->arena, &names, result->plan->nodes.at[node].op->name);
        assert(id > 0);
        if (id > branches.count)
            PUSH(outline->arena, branches, outline_add(outline, 0, symbol_name(&names, id), -1));
        int branch = branches.at[id - 1];
        outline->items.at[branch].copies += outline->items.at[branch].first_child != 0;
        outline_add(outline, branch, NULL, node);
    }
    outline_finish(app, outline, app->sort, false);
    return outline;
}

const struct view ops_view = OUTLINE_VIEW("Ops", build);
