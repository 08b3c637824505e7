/* The Fusion view: the groups by time saved, and the edges that were refused, by reason. */
#include "tui/actions.h"
#include "tui/outline.h"

static void *build(struct app *app)
{
    const struct result *result = app_result(app);
    struct outline outline = {tree_of_fusion(result, &app->derived, &app->selection), .about_fusion = true};
    outline.empty_message =
        heuristic_fuses(&result->config.heuristic)
            ? "No two nodes that do work are connected, so there is nothing to fuse."
            : "Fusion is off, so every node is launched on its own. Press f to see what each heuristic would save.";
    return outline_new(app, outline, false);
}

const struct view fusion_view = {"Fusion", OUTLINE_VIEW, .build = build,
                                 .keys = {&node_keys, &general_keys, &outline_keys}};
