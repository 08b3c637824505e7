/* The Fusion view: the groups by time saved, the edges that were refused, and what each heuristic would save. */
#include "compare/levers.h"
#include "tui/actions.h"
#include "tui/outline.h"

struct fusion {
    struct outline outline; /* first, so that the outline's functions take this */
    struct heuristic_trials trials;
};

static void *build(struct app *app)
{
    const struct result *result = app_result(app);
    struct fusion *fusion = NEW(&app->derived, struct fusion, 1);
    struct outline outline = {tree_of_fusion(result, &app->derived, &app->selection), .title = "GROUP",
                              .about_fusion = true};
    outline.empty_message = heuristic_fuses(&result->config.heuristic)
                                ? "No two nodes that do work are connected, so there is nothing to fuse."
                                : "Fusion is off, so every node is launched on its own. Press f to choose a heuristic.";
    fusion->outline = *outline_new(app, outline, false);
    if (!history_is_lean(app->history))
        fusion->trials = heuristic_trials_new(app_costing(app), &app->derived);
    return fusion;
}

/* The other heuristics go below, where the groups leave room for them. */
static void draw(struct app *app, void *data, struct canvas *canvas, struct box box)
{
    enum { MESSAGE_HEIGHT = 3 };
    const struct fusion *fusion = data;
    struct table table = heuristic_trials_table(&fusion->trials);
    int used = fusion->outline.visible.count ? fusion->outline.visible.count + 2 : MESSAGE_HEIGHT + 1;
    const char *gains = heuristic_gains(&fusion->trials, &app->frame);
    if (gains && box.height > MESSAGE_HEIGHT) {
        canvas_text(canvas, box.x + 1, box.y, box.x + box.width, gains, STYLE_PLAIN);
        box = box_below(box, 1);
    }
    outline_draw(app, data, canvas, box);
    if (table.row_count && used + table.row_count < box.height)
        draw_table(app, canvas, box_below(box, used), &table, NULL);
}

static bool work(struct app *app, void *data)
{
    (void)app;
    return heuristic_trials_step(&((struct fusion *)data)->trials);
}

const struct view fusion_view = {"Fusion",
                                 OUTLINE_VIEW,
                                 .build = build,
                                 .in_trace = "A trace does not say which call reads which tensor, so nothing can be "
                                             "fused. It shows the kernels as they ran.",
                                 .draw = draw,
                                 .work = work,
                                 .keys = {&node_keys, &general_keys, &outline_keys}};
