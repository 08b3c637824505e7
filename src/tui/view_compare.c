/* The Compare view: now against the baseline, and which lever would gain the most. */
#include "tui/actions.h"

#include "compare/diff.h"
#include "compare/edits.h"
#include "compare/levers.h"

struct compare_state {
    bool spends_memory; /* on a second result, even of a lean history */
    bool lists_edits;   /* of nodes, and nothing else */
};

struct comparison {
    struct diff diff;
    struct edit_trials edits;
    struct lever_trials levers;
    struct heuristic_trials trials; /* shown while nothing differs */
    bool is_brief;                  /* only the totals are compared */
    bool lists_edits;
};

/* Stands in for a baseline whose result was freed. Only its totals and its settings are the baseline's. */
static const struct result *baseline_in_brief(struct app *app)
{
    struct result *result = COPY(&app->derived, struct result, app_result(app), 1);
    const struct baseline *baseline = &app->history->baselines[result->config.mode];
    result->summary = baseline->totals;
    result->config.settings = baseline->settings;
    return result;
}

static void *build(struct app *app)
{
    struct comparison *comparison = NEW(&app->derived, struct comparison, 1);
    comparison->is_brief = history_is_lean(app->history) && !((struct compare_state *)view_state(app))->spends_memory;
    if (comparison->is_brief) {
        comparison->diff = (struct diff){baseline_in_brief(app), app_result(app), .for_people = true};
        return comparison;
    }
    const struct result *before = history_baseline(app->history, app_result(app)->config.mode);
    struct report_options options = DEFAULT_REPORT_OPTIONS;
    options.unfold = app->selection.unfolds_repeats;
    comparison->diff = diff_by(before ? before : app_result(app), app_result(app), &app->derived, &options);
    comparison->edits = edit_trials_new(app_costing(app), &app->derived);
    comparison->lists_edits = comparison->edits.edits.count && ((struct compare_state *)view_state(app))->lists_edits;
    comparison->levers = lever_trials_new(app_costing(app), judged_time(&app_result(app)->summary), &app->derived);
    comparison->trials = heuristic_trials_new(app_costing(app), &app->derived);
    return comparison;
}

static bool work(struct app *app, void *data)
{
    struct comparison *comparison = data;
    (void)app;
    return edit_trials_step(&comparison->edits) || lever_trials_step(&comparison->levers) ||
           (!comparison->diff.changes.count && heuristic_trials_step(&comparison->trials));
}

/* Returns the box that is left below them. */
static struct box draw_edits(struct app *app, const struct edit_trials *edits, struct canvas *canvas, struct box box)
{
    struct table table = edit_trials_table(edits);
    int height = MIN(table.row_count + 1, box.height / 2);
    if (!table.row_count)
        return box;
    if (height <= table.row_count)
        table.headings[0].title = arena_printf(&app->frame, "EDITS OF NODES (t lists all %d)", table.row_count);
    draw_table(app, canvas, box_top(box, height), &table, NULL);
    return box_below(box, height + 1);
}

static const char *describe_edits_since(const struct diff *diff, struct arena *arena)
{
    const char *all = describe_differences(diff->a, diff->b, arena);
    const char *others =
        describe_differences(without_node_edits(diff->a, arena), without_node_edits(diff->b, arena), arena);
    if (equal(all, others))
        return arena_printf(arena, "Since the baseline: %s", all);
    return arena_printf(arena, "Since the baseline: edits of nodes%s",
                        equal(others, "the same") ? "" : arena_printf(arena, ", and %s", others));
}

/* Returns the rows that it took. */
static int draw_levers(struct app *app, const struct lever_trials *trials, struct canvas *canvas, struct box box)
{
    struct table levers = lever_trials_table(trials);
    int hidden = levers.row_count < box.height ? 0 : levers.row_count - (box.height - 2);
    bool is_done = trials->done == trials->pulls.count;
    if (box.height < 3)
        return 0;
    levers.row_count -= hidden;
    draw_table(app, canvas, box_top(box, levers.row_count + 1), &levers, NULL);
    if (!hidden && (is_done || levers.row_count + 1 == box.height))
        return levers.row_count + 1;
    canvas_text(canvas, box.x + 1, box.y + levers.row_count + 1, box.x + box.width,
                is_done ? arena_printf(&app->frame, "and %d smaller; V lists them all", hidden) : "...", STYLE_DIM);
    return levers.row_count + 2;
}

static void draw(struct app *app, void *data, struct canvas *canvas, struct box box)
{
    enum { LEVERS_WIDTH = 64 };
    struct comparison *comparison = data;
    struct diff *diff = &comparison->diff;
    struct table sums = diff_totals(diff, "BASELINE", "NOW", true), nodes = diff_nodes(diff, "BASELINE", "NOW");
    struct table trials = heuristic_trials_table(&comparison->trials);
    if (comparison->lists_edits) {
        struct table edits = edit_trials_table(&comparison->edits);
        draw_table(app, canvas, box, &edits, view_cursor(app));
        return;
    }
    box = draw_edits(app, &comparison->edits, canvas, box);
    int y = box.y + 1, end = box.y + box.height;
    bool changed = sums.row_count || nodes.row_count, beside = box.width >= 60 + LEVERS_WIDTH;
    draw_words(app, canvas, (struct box){box.x + 1, box.y, box.width - 1, 1},
               changed ? describe_edits_since(diff, &app->frame)
                       : "Nothing differs from the baseline. Edit a setting, and its effect shows here.",
               STYLE_ACCENT);
    int most_levers = changed ? MAX(box.height / (beside ? 2 : 4), 5) : MAX(box.height - trials.row_count - 4, 5);
    int height = changed ? MIN(sums.row_count + 1, beside ? box.height / 2 : MAX(box.height - most_levers - 6, 3)) : 0;
    y += box.height > 20 || !changed;
    int used = changed
                   ? draw_table(app, canvas, (struct box){box.x, y, box.width - (beside ? LEVERS_WIDTH : 0), height},
                                &sums, NULL)
                   : 0;
    if (comparison->is_brief) {
        draw_message(app, canvas, (struct box){box.x, y + height, box.width, end - y - height},
                     "Press a to compare the nodes and try the levers. For a graph this large, that may double the "
                     "memory in use.");
        return;
    }
    if (beside && changed) {
        struct box right = {box.x + used + 3, y, LEVERS_WIDTH - 3, most_levers};
        int taken = draw_levers(app, &comparison->levers, canvas, right);
        y += MAX(height, taken) + 1;
    } else {
        struct box below = {box.x, y + height, box.width, MIN(most_levers, end - y - height)};
        y += height + draw_levers(app, &comparison->levers, canvas, below) + (box.height > 20);
    }
    if (nodes.row_count)
        draw_table(app, canvas, (struct box){box.x, y, box.width, end - y}, &nodes, view_cursor(app));
    else if (trials.row_count)
        draw_table(app, canvas, (struct box){box.x, y + (box.height <= 20), box.width, end - y - 1}, &trials, NULL);
}

static int count(const void *data)
{
    const struct comparison *comparison = data;
    return comparison->lists_edits ? comparison->edits.edits.count : comparison->diff.changes.count;
}

static int node_at(const void *data, int row)
{
    const struct comparison *comparison = data;
    return comparison->lists_edits ? -1 : comparison->diff.changes.at[row].nodes[1];
}

static void compare_all(struct app *app, const char *unused)
{
    (void)unused;
    ((struct compare_state *)view_state(app))->spends_memory = true;
    view_refresh(app);
}

static void toggle_edits(struct app *app, const char *unused)
{
    const struct comparison *comparison = view_data(app);
    (void)unused;
    if (!comparison || !comparison->edits.edits.count)
        fail(&app->fault, NOWHERE, "no edits of nodes are listed; e edits the node under the cursor");
    ((struct compare_state *)view_state(app))->lists_edits = !comparison->lists_edits;
    view_cursor(app)->at = 0;
    app_say(app, false, comparison->lists_edits ? "Everything that changed." : "d drops an edit, and t goes back.");
    view_refresh(app);
}

static void drop_edit(struct app *app, const char *unused)
{
    const struct comparison *comparison = view_data(app);
    (void)unused;
    if (!comparison || !comparison->lists_edits)
        fail(&app->fault, NOWHERE, "t lists the edits of nodes, and d then drops one");
    app_edit(app, comparison->edits.edits.at[selected_row(app)].key, NULL);
}

static void list_levers(struct app *app, const char *unused)
{
    struct comparison *comparison = view_data(app);
    (void)unused;
    if (!comparison || comparison->is_brief)
        fail(&app->fault, NOWHERE, "no levers have been tried; press a first");
    struct table table = lever_trials_table(&comparison->levers);
    pager_open(app, comparison->levers.done < comparison->levers.pulls.count ? "Levers so far, each 10% higher"
                                                                             : "Levers, each 10% higher");
    for (int row = 0; row < table.row_count; row++) {
        struct cell cells[3];
        table.fill(table.context, row, cells, &app->frame);
        PUSH(&app->modal, app->pager.lines,
             arena_printf(&app->modal, " %-24s %14s %22s", cells[0].text, cells[1].text, cells[2].text));
    }
}

static const struct keymap keys = {
    "In Compare",
    (const struct action[]){
        {"b", "", do_pin, "", "pin baseline", "make the present costs the baseline"},
        {"t", "", toggle_edits, "", NULL, "list the edits of nodes alone"},
        {"d", "", drop_edit, "", NULL, "or drop the one under the cursor"},
        {"V", "", list_levers, "", NULL, "list every lever that moves the time"},
        {"a", "", compare_all, "", NULL, "compare the nodes too, of a very large graph"},
        {"r", "", toggle_repeats, "", NULL, "each repeat apart, or as one row"},
        {0},
    },
};

const struct view compare_view = {
    "Compare",        sizeof(struct compare_state), build,       count, draw, {&keys, &node_keys, &general_keys},
    .is_chart = true, .node_at = node_at,           .work = work};
