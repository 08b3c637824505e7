/* The Advice view: the edits that would save most, or after :plan the best layouts. Both fill in between keys. */
#include "output/advice.h"
#include "tui/actions.h"
#include "tui/view_advice_plans.h"

enum { REASON_HEIGHT = 3 };

struct advising {
    struct adviser adviser;
    string_array remarks;
    struct plans *plans; /* the view's state; NULL unless they are listed in the advice's place */
};

static void *build(struct app *app)
{
    struct advising advising = {adviser_new(app_costing(app), &app->derived),
                                trace_remarks(app_costing(app), &app->derived),
                                plans_apply_to(view_state(app), app) ? view_state(app) : NULL};
    return COPY(&app->derived, struct advising, &advising, 1);
}

/* A search that has failed is gone. */
static struct plans *listed_plans(const struct advising *advising)
{
    return advising->plans && advising->plans->search ? advising->plans : NULL;
}

static int count(const void *data)
{
    const struct advising *advising = data;
    return listed_plans(advising) ? advising->plans->ranking.count : advising->adviser.found.count;
}

static bool work(struct app *app, void *data)
{
    struct advising *advising = data;
    return listed_plans(advising) ? plans_step(advising->plans, &app->fault) : adviser_step(&advising->adviser);
}

static const char *describe(struct app *app, void *data, int row)
{
    const struct advising *advising = data;
    const struct adviser *adviser = &advising->adviser;
    (void)row;
    if (listed_plans(advising))
        return plans_heading(advising->plans, &app->frame);
    if (adviser->tried < adviser->proposals.count)
        return arena_printf(&app->frame, "Costed %d of %d edits.", adviser->tried, adviser->proposals.count);
    return adviser->trouble ? adviser->trouble : advice_heading(adviser, &app->frame);
}

static const setting_array *edits_at(const struct advising *advising, int row)
{
    return listed_plans(advising) ? &advising->plans->ranking.at[row]->changes
                                  : &advising->adviser.found.at[row].proposal.edits;
}

static const char *reason_at(struct app *app, const struct advising *advising, int row)
{
    return arena_printf(&app->frame, "%s: %s", edits_text(edits_at(advising, row), &app->frame),
                        advice_why(&advising->adviser.found.at[row], &app->frame));
}

/* All of them if there is room, and else the cursor's. */
static void draw_reasons(struct app *app, const struct advising *advising, struct canvas *canvas, struct box box)
{
    int heights = 0, rows = advising->adviser.found.count, chosen = selected_row(app);
    for (int row = 0; row < rows; row++)
        heights += paragraph_height(app, reason_at(app, advising, row), box.width);
    for (int row = 0; row < rows; row++) {
        if (heights > box.height && row != chosen)
            continue;
        const char *text = reason_at(app, advising, row);
        draw_paragraph(app, canvas, box, text, row == chosen ? STYLE_PLAIN : STYLE_DIM);
        box.y += paragraph_height(app, text, box.width);
    }
}

/* Edits are spelled out below the table, which may have had to shorten them. */
static void draw(struct app *app, void *data, struct canvas *canvas, struct box box)
{
    const struct advising *advising = data;
    const struct plans *plans = listed_plans(advising);
    EACH (const char *const, remark, advising->remarks) {
        int height = paragraph_height(app, *remark, box.width) + 1;
        if (box.height - height < (count(data) ? REASON_HEIGHT + 3 : 2))
            break;
        draw_paragraph(app, canvas, box, printable(&app->frame, *remark), STYLE_STRONG);
        box = box_below(box, height);
    }
    if (!count(data)) {
        draw_paragraph(app, canvas, box, describe(app, data, 0), STYLE_PLAIN);
        return;
    }
    struct table table = plans ? plans_table(plans, &app->frame) : advice_table(&advising->adviser, false);
    int listed = MIN(table.row_count + 1, box.height - REASON_HEIGHT - 1);
    struct box below = box_below(box, listed + 1);
    draw_table(app, canvas, box_top(box, listed), &table, view_cursor(app));
    if (plans)
        plans_draw_details(plans, app, canvas, below, selected_row(app));
    else
        draw_reasons(app, advising, canvas, below);
}

static void export_list(struct app *app, FILE *out, const struct report_options *options)
{
    struct advising *advising = view_data(app);
    while (!ferror(out) && work(app, advising))
        continue;
    if (listed_plans(advising))
        plans_export(advising->plans, out, options);
    else
        write_advice(out, &advising->adviser, options);
}

/* The edits are copied, because making them frees the advice. Layouts stay listed, and new advice starts at the top. */
static void apply(struct app *app, const char *unused)
{
    (void)unused;
    if (!view_rows(app))
        fail(&app->fault, NOWHERE, "there is nothing to apply");
    bool stays = listed_plans(view_data(app));
    setting_array edits = settings_copy(&app->frame, edits_at(view_data(app), selected_row(app)));
    if (app_edit_all(app, &edits) && !stays)
        view_cursor(app)->at = 0;
}

static void start_again(struct app *app)
{
    *view_cursor(app) = (struct cursor){0};
    app->pane.focused = false;
    view_refresh(app);
}

static void plan(struct app *app, const char *text)
{
    plans_start(view_state(app), app, text);
    start_again(app);
}

static void ask_for_goal(struct app *app, const char *unused)
{
    static const struct prompt_kind kind = {.accept = plan};
    const char *usual = plans_usual_goal(view_state(app), app);
    (void)unused;
    prompt_open(app, &kind, strchr(usual, ' ') ? "devices, global batch: " : "devices: ", usual);
    app_say(app, false, "Bounds may follow, such as %s.",
            app_result(app)->config.mode == MODE_SERVE ? "per_token<30ms first_token<1s" : "time<2s peak<60GB");
}

static void advise(struct app *app, const char *unused)
{
    (void)unused;
    plans_close(view_state(app));
    start_again(app);
}

static void close_state(void *state)
{
    plans_close(state);
}

/* clang-format off */
static const struct keymap keys = {"In Advice", (const struct action[]){
    {"Enter", "", apply, "", "apply", "make this edit; u takes it back"},
    {"P", "", ask_for_goal, "", "plan a cluster", "list the best layouts on some devices"},
    {"", "plan DEVICES ...", plan, "", NULL, "the same; a global batch and bounds may follow"},
    {"a", "advise", advise, "", NULL, "list the advice again"},
    {0},
}};
/* clang-format on */

const struct view advice_view = {"Advice",
                                 sizeof(struct plans),
                                 build,
                                 count,
                                 draw,
                                 {&keys, &general_keys},
                                 .describe = describe,
                                 .work = work,
                                 .export = export_list,
                                 .close = close_state};
