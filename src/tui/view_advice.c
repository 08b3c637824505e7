/* The Advice view: the edits that would save most. They are costed one by one, between keys. */
#include "report/advice.h"
#include "tui/actions.h"

enum { REASON_HEIGHT = 3 };

static void *build(struct app *app)
{
    struct adviser adviser = adviser_new(app_costing(app), &app->derived);
    return COPY(&app->derived, struct adviser, &adviser, 1);
}

static int count(const void *data)
{
    return ((const struct adviser *)data)->found.count;
}

static bool work(struct app *app, void *data)
{
    (void)app;
    return adviser_step(data);
}

/* NULL while there is none. */
static const struct advice *selected(struct app *app)
{
    const struct adviser *adviser = view_data(app);
    return view_rows(app) ? &adviser->found.at[MIN(view_cursor(app)->at, adviser->found.count - 1)] : NULL;
}

/* The cursor's edit is spelled out below the table, which may have had to shorten it. */
static void draw(struct app *app, void *data, struct canvas *canvas, struct box box)
{
    const struct adviser *adviser = data;
    const struct advice *advice = selected(app);
    struct table table = advice_table(adviser, false);
    int listed = MIN(table.row_count + 1, box.height - REASON_HEIGHT - 1);
    if (!advice) {
        draw_paragraph(app, canvas, box, advice_heading(adviser, &app->frame), STYLE_PLAIN);
        return;
    }
    draw_table(app, canvas, (struct box){box.x, box.y, box.width, listed}, &table, view_cursor(app));
    draw_paragraph(app, canvas, (struct box){box.x, box.y + listed + 1, box.width, box.height - listed - 1},
                   arena_printf(&app->frame, "%s: %s", edits_text(&advice->proposal.edits, &app->frame),
                                advice_why(advice, &app->frame)),
                   STYLE_PLAIN);
}

static const char *describe(struct app *app, void *data, int row)
{
    const struct adviser *adviser = data;
    (void)row;
    if (adviser->tried < adviser->proposals.count)
        return arena_printf(&app->frame, "Costed %d of %d edits.", adviser->tried, adviser->proposals.count);
    return adviser->trouble ? adviser->trouble : advice_heading(adviser, &app->frame);
}

static void export_advice(struct app *app, FILE *out, const struct report_options *options)
{
    while (!ferror(out) && work(app, view_data(app)))
        continue;
    write_advice(out, view_data(app), options);
}

/* The edits are copied, because making them frees the advice. */
static void apply(struct app *app, const char *unused)
{
    const struct advice *advice = selected(app);
    (void)unused;
    if (!advice)
        fail(&app->fault, NOWHERE, "there is no advice to apply");
    setting_array edits = settings_copy(&app->frame, &advice->proposal.edits);
    if (app_edit_all(app, &edits))
        view_cursor(app)->at = 0;
}

/* clang-format off */
static const struct keymap keys = {"In Advice", (const struct action[]){
    {"Enter", "", apply, "", "apply", "make this edit; u takes it back"},
    {0},
}};
/* clang-format on */

const struct view advice_view = {"Advice",
                                 0,
                                 build,
                                 count,
                                 draw,
                                 {&keys, &general_keys},
                                 .describe = describe,
                                 .work = work,
                                 .export = export_advice};
