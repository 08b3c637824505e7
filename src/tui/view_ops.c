/* The Ops view: each operator, opening onto its nodes. */
#include "tui/actions.h"
#include "tui/outline.h"

static void *build(struct app *app)
{
    struct tree tree = tree_by_op(app_result(app), &app->derived, &app->selection);
    return outline_new(app, (struct outline){tree, .title = "OPERATOR", .hides_op = true}, false);
}

const struct view ops_view = {"Ops", OUTLINE_VIEW, .build = build, .draw = outline_draw,
                              .keys = {&node_keys, &general_keys, &outline_keys, &table_keys}};
