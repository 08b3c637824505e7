/* The Sweep view: a total against one setting, with a line for each value of a second. Its points are costed one by
 * one, between keys. */
#include "base/stop.h"
#include "chart/plot.h"
#include "tui/actions.h"

#include <math.h>

struct sweep_state {
    const char *range, *lines; /* each is KEY=VALUES; NULL until the view is first shown, and for a single line */
    const struct total *figure;
    const struct total *versus; /* the other total of a front; NULL to chart the figure against the setting */
};

struct sweeping {
    struct app *app;
    const struct sweep_state *state;
    struct sweep sweep;
    const char *error;
    const struct total *shown[5]; /* in the table, as point_cell takes them: the figure first */
    int shown_count;
    int_array front; /* for one frame */
};

static const char *doubling(struct app *app, const char *key, double first, double factor)
{
    struct label low = setting_as_typed(key, first), high = setting_as_typed(key, first * factor);
    return arena_printf(&app->arena, "%s=%s..%s:x2", key, low.text, high.text);
}

/* Powers of two around a number's value, or a setting's choices: of the presets, those of its own group. */
static const char *range_around(struct app *app, const struct knob *knob, bool is_short)
{
    double now = knob->number;
    if (knob->kind == KNOB_CHOICE) {
        struct text words = {.arena = &app->frame};
        pick_array picks = knob_choices(app, knob->key);
        const char *group = NULL;
        EACH (const struct pick, pick, picks)
            group = equal(pick->label, knob->shown) ? pick->group : group;
        EACH (const struct pick, pick, picks)
            if (pick->value && (!group || (pick->group && equal(pick->group, group))))
                text_add_item(&words, ",", pick->value);
        return arena_printf(&app->arena, "%s=%s", knob->key, text_string(&words));
    }
    /* A kernel, a stride or a count of layers goes up by ones. */
    if (after_prefix(knob->key, "node.") && now < 16)
        return arena_printf(&app->arena, "%s=%.0f..%.0f", knob->key, fmin(now, 1),
                            is_short ? now + 1 : fmax(2 * now, 7));
    if (after_prefix(knob->key, "node.") && !is_short)
        return doubling(app, knob->key, fmod(now, 4) == 0 ? now / 4 : now, 16);
    if (is_short)
        return doubling(app, knob->key, now > 0 ? now : 1, 8);
    if (knob->kind != KNOB_COUNT && now > 0)
        return doubling(app, knob->key, now / 8, 64);
    if (now <= 0)
        return arena_printf(&app->arena, knob->kind == KNOB_COUNT ? "%s=256..131072:x2" : "%s=0..10", knob->key);
    for (int halvings = 0; halvings < 3 && fmod(now, 2) == 0; halvings++)
        now /= 2;
    return arena_printf(&app->arena, "%s=%.0f..%.0f:x2", knob->key, now, fmax(now * 256, knob->number * 8));
}

static const struct knob *first_choice(struct app *app)
{
    const struct knobs *knobs = app_knobs(app);
    const struct config *config = &app_result(app)->config;
    const struct server_settings *server = &config->server;
    if (is_under_load(config))
        return find_knob(app, server->concurrency.value ? "concurrency"
                              : server->requests        ? "replicas"
                                                        : "request_rate");
    if (config->mode != MODE_INFER && find_knob(app, "dim.batch"))
        return find_knob(app, "dim.batch");
    for (const char *const *key = (const char *const[]){"dim.seq", "dim.batch", NULL}; *key; key++)
        if (find_knob(app, *key))
            return find_knob(app, *key);
    return knobs->list.at[1].kind == KNOB_COUNT ? &knobs->list.at[1] : find_knob(app, "memory_bandwidth");
}

static void add_axes(struct app *app, struct sweep *sweep, struct arena *arena, const struct sweep_state *state)
{
    sweep_add_axis(sweep, arena, &app->fault, app->history->project, state->range);
    if (state->lines)
        sweep_add_axis(sweep, arena, &app->fault, app->history->project, state->lines);
}

static void read_ranges(void *context)
{
    struct sweeping *sweeping = context;
    add_axes(sweeping->app, &sweeping->sweep, &sweeping->app->derived, sweeping->state);
}

static void show_total(struct sweeping *sweeping, const struct total *total)
{
    bool has_range = false;
    for (int i = 0; i < sweeping->shown_count; i++) {
        if (sweeping->shown[i] == total)
            return;
        has_range |= !sweeping->shown[i];
    }
    if (!total || sweeping->shown_count - has_range == LENGTH(sweeping->shown) - 1)
        return;
    sweeping->shown[sweeping->shown_count++] = total;
    if (!has_range && !isnan(likely_values(&app_result(sweeping->app)->summary, total).low))
        sweeping->shown[sweeping->shown_count++] = NULL;
}

static void choose_columns(struct sweeping *sweeping)
{
    static const char *const usual[] = {"items_per_s",    "total_memory_bytes", "per_token_ms",
                                        "first_token_ms", "total_latency_ms",   "total_flops"};
    const struct sweep_state *state = sweeping->state;
    const struct summary *now = &app_result(sweeping->app)->summary;
    struct aim *aims = sweeping->sweep.aims;
    aims[0] = aims[1] = (struct aim){0};
    if (state->versus) {
        aims[0] = (struct aim){state->figure, .wants_more = more_is_better(state->figure)};
        aims[1] = (struct aim){state->versus, .wants_more = more_is_better(state->versus)};
    }
    sweeping->shown_count = 0;
    show_total(sweeping, state->figure);
    show_total(sweeping, state->versus);
    for (const struct total *total = totals; total->key; total++)
        if (total->flags & TOTAL_OF_SCRIPT && total_applies(now, total))
            show_total(sweeping, total);
    for (size_t i = 0; i < LENGTH(usual); i++)
        if (!isnan(total_value(now, total_named(usual[i]))))
            show_total(sweeping, total_named(usual[i]));
}

static void *build(struct app *app)
{
    struct sweep_state *state = view_state(app);
    struct sweeping *sweeping = COPY(&app->derived, struct sweeping, (&(struct sweeping){app, .state = state}), 1);
    const struct result *result = app_result(app);
    if (!state->figure) {
        bool is_judged_by_rate = result->config.mode != MODE_INFER && result->summary.items_per_s > 0;
        const char *usual = is_judged_by_rate ? "items_per_s" : "total_latency_ms";
        state->figure = total_named(is_server(&result->summary) ? "request_ms" : usual);
    }
    state->range = state->range ? state->range : range_around(app, first_choice(app), false);
    choose_columns(sweeping);
    if (!attempt(&app->fault, read_ranges, sweeping))
        sweeping->error = arena_strdup(&app->derived, app->fault.message);
    return sweeping;
}

static bool is_done(const struct sweeping *sweeping)
{
    return sweeping->error || sweeping->sweep.points.count == sweep_size(&sweeping->sweep);
}

static void cost_point(struct app *app, struct sweeping *sweeping)
{
    if (!sweep_step(&sweeping->sweep, &app->derived, &app->fault, app->history->project, &app_costing(app)->settings) &&
        !fault_is_of_sizes(&app->fault))
        sweeping->error = arena_strdup(&app->derived, app->fault.message);
}

static bool work(struct app *app, void *data)
{
    struct sweeping *sweeping = data;
    if (is_done(sweeping))
        return false;
    stop_allow();
    cost_point(app, sweeping);
    if (stop_forbid()) {
        sweeping->sweep.points.count--;
        sweeping->error = NULL;
    }
    return true;
}

static const char *row_note(const struct point *point, struct arena *arena)
{
    if (!point)
        return "...";
    if (*point_note(point))
        return point_note(point);
    return point->summary.unknown_nodes ? arena_printf(arena, "lacks %.0f nodes", point->summary.unknown_nodes) : "";
}

static bool has_value(const struct knob *knob, enum measure measure, const char *text)
{
    double value;
    if (knob->kind != KNOB_CHOICE && knob->kind != KNOB_TEXT && parse_measure(text, measure, &value))
        return fabs(value - knob->number) <= 1e-9 * value;
    return equal(knob->shown, text) || equal(knob->typed, text);
}

static bool is_now(const struct sweeping *sweeping, int row)
{
    const struct sweep *sweep = &sweeping->sweep;
    for (int i = 0; i < sweep->axes.count; i++) {
        const struct knob *knob = find_knob(sweeping->app, sweep->axes.at[i].key);
        if (!knob || !has_value(knob, sweep->axes.at[i].measure, sweep_value(sweep, row, i)))
            return false;
    }
    return true;
}

static void fill_point(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct sweeping *sweeping = context;
    const struct sweep *sweep = &sweeping->sweep;
    const struct point *point = row < sweep->points.count ? &sweep->points.at[row] : NULL;
    for (int i = 0; i < sweep->axes.count; i++, cells++) {
        cells->text = sweep_label(sweep, row, i, arena);
        /* The letter is the line's in the chart. */
        if (i && !sweep_is_of_names(sweep) && !sweep->aims->total)
            cells->text = arena_printf(arena, "%c %s", 'A' + row % sweep->axes.at[i].values.count % 26, cells->text);
    }
    for (int i = 0; point && !point->error && i < sweeping->shown_count; i++)
        cells[i] = point_cell(point, sweeping->shown, i, arena);
    const char *note = row_note(point, arena);
    note = !*note && is_now(sweeping, row) ? "now" : note;
    EACH (const int, index, sweeping->front)
        if (*index == row)
            note = arena_printf(arena, "on the front%s%s", *note ? ", " : "", note);
    cells[sweeping->shown_count].text = note;
}

static int count(const void *data)
{
    const struct sweeping *sweeping = data;
    return sweeping->error ? 0 : sweep_size(&sweeping->sweep);
}

static struct table table_of(struct app *app, const struct sweeping *sweeping)
{
    struct table table = {.row_count = count(sweeping), .fill = fill_point, .context = sweeping};
    EACH (const struct axis_values, axis, sweeping->sweep.axes)
        table_add_heading(&table, (struct heading){.title = axis->key});
    for (int i = 0; i < sweeping->shown_count; i++)
        table_add_heading(&table,
                          (struct heading){"", title_in_sweep(&sweeping->sweep, sweeping->shown[i], &app->frame), true,
                                           sweeping->shown[i] ? i : sweeping->shown_count});
    table_add_heading(&table, (struct heading){.title = ""});
    return table;
}

static void draw_bars(struct app *app, const struct sweeping *sweeping, struct canvas *canvas, struct box box)
{
    struct table table = table_of(app, sweeping);
    struct box list = {box.x, box.y, box.width * 4 / 5, box.height};
    int x = box.x + draw_table(app, canvas, list, &table, view_cursor(app));
    for (int y = 1, i = view_cursor(app)->top; y < box.height && i < sweeping->sweep.points.count; y++, i++) {
        struct box bar = {x, box.y + y, box.x + box.width - x - 1, 1};
        canvas_clear(canvas, bar);
        canvas_bar(canvas, bar.x, bar.y, bar.width, sweep_share(&sweeping->sweep, sweeping->shown[0], i),
                   lacks_room(sweeping->sweep.points.at[i].headroom) ? STYLE_WORSE : STYLE_ACCENT);
    }
}

static void draw(struct app *app, void *data, struct canvas *canvas, struct box box)
{
    struct sweeping *sweeping = data;
    if (sweeping->error) {
        draw_paragraph(
            app, canvas, box,
            arena_printf(&app->frame, "%s. Press e to change the range, or x to choose a setting.", sweeping->error),
            STYLE_WARNING);
        return;
    }
    bool has_front = sweeping->sweep.aims->total;
    sweeping->front = has_front ? sweep_front(&sweeping->sweep, &app->frame) : (int_array){0};
    if (sweep_is_of_names(&sweeping->sweep) && !has_front) {
        draw_bars(app, sweeping, canvas, box);
        return;
    }
    int listed = MIN(count(data) + 1, MAX(box.height / 3, 6));
    struct table table = table_of(app, sweeping);
    draw_table(app, canvas, (struct box){box.x, box.y + box.height - listed, box.width, listed}, &table,
               view_cursor(app));
    box.height -= listed;
    if (has_front)
        plot_front(canvas, &app->frame, box, &sweeping->sweep, view_cursor(app)->at);
    else
        plot_sweep(canvas, &app->frame, box, &sweeping->sweep, sweeping->shown[0], view_cursor(app)->at);
}

static const char *ranges_text(struct app *app)
{
    const struct sweep_state *state = view_state(app);
    return state->lines   ? arena_printf(&app->frame, "%s %s", state->range, state->lines)
           : state->range ? state->range
                          : "";
}

/* Where memory runs out is told for the cursor's own line. */
static const char *describe(struct app *app, void *data, int row)
{
    const struct sweep *sweep = &((const struct sweeping *)data)->sweep;
    int lines = sweep_size(sweep) / sweep->axes.at->values.count;
    if (row < sweep->points.count && sweep->points.at[row].error)
        return sweep->points.at[row].error;
    if (sweep->aims->total)
        return describe_front(sweep, sweep_front(sweep, &app->frame).count, &app->frame);
    for (int i = row % lines + lines; i < sweep->points.count && !sweep_is_of_names(sweep); i += lines) {
        const struct point *before = &sweep->points.at[i - lines], *point = &sweep->points.at[i];
        if (point->headroom == HEADROOM_NONE && before->headroom != HEADROOM_NONE && !before->error)
            return arena_printf(&app->frame, "Memory runs out between %s=%s and %s.", sweep->axes.at->key,
                                sweep_label(sweep, i - lines, 0, &app->frame), sweep_label(sweep, i, 0, &app->frame));
    }
    return ranges_text(app);
}

static void export_sweep(struct app *app, FILE *out, const struct report_options *options)
{
    struct sweeping *sweeping = view_data(app);
    while (!ferror(out) && !is_done(sweeping))
        cost_point(app, sweeping);
    if (sweeping->error)
        fail(&app->fault, NOWHERE, "%s", sweeping->error);
    write_sweep(out, &sweeping->sweep, sweeping->shown[0], options);
}

/* Fails, leaving the sweep as it was, if the ranges make no grid. */
static void take_ranges(struct app *app, const char *range, const char *lines)
{
    struct sweep_state *state = view_state(app);
    add_axes(app, &(struct sweep){0}, &app->frame, &(struct sweep_state){range, .lines = lines});
    state->range = arena_strdup(&app->arena, range);
    state->lines = lines ? arena_strdup(&app->arena, lines) : NULL;
    view_refresh(app);
    /* An Enter too many then changes nothing. */
    for (int row = 0; row < view_rows(app); row++)
        if (is_now(view_data(app), row))
            view_cursor(app)->at = row;
}

static void take_typed(struct app *app, const char *text)
{
    string_array ranges = split_pairs(&app->frame, text);
    if (ranges.count > 2)
        fail(&app->fault, NOWHERE, "a chart takes two settings at most; `graphcost sweep` takes more");
    take_ranges(app, ranges.at[0], ranges.count > 1 ? ranges.at[1] : NULL);
}

static void edit_range(struct app *app, const char *text)
{
    static const struct prompt_kind kind = {take_typed, .complete = complete_settings};
    if (*text) {
        take_typed(app, text);
        return;
    }
    prompt_open(app, &kind, "sweep over: ", ranges_text(app));
    app->prompt.fresh = false;
}

static bool is_axis(struct app *app, int axis, const char *key)
{
    const struct sweeping *sweeping = view_data(app);
    return sweeping && axis < sweeping->sweep.axes.count && equal(sweeping->sweep.axes.at[axis].key, key);
}

static void choose_range(struct app *app, const struct pick *pick)
{
    const struct sweep_state *state = view_state(app);
    take_ranges(app, range_around(app, find_knob(app, pick->value), false),
                is_axis(app, 1, pick->value) ? NULL : state->lines);
}

static void choose_lines(struct app *app, const struct pick *pick)
{
    const struct sweep_state *state = view_state(app);
    take_ranges(app, state->range, pick->value ? range_around(app, find_knob(app, pick->value), true) : NULL);
}

static void pick_setting(struct app *app, const char *of_lines)
{
    if (!view_data(app))
        fail(&app->fault, NOWHERE, "there is nothing to sweep until the graph is valid");
    const struct knobs *knobs = app_knobs(app);
    int axis = *of_lines != '\0';
    picker_open(app, axis ? "A line for each value of which?" : "Sweep which setting?",
                axis ? choose_lines : choose_range);
    if (axis)
        picker_add(app, "-", "a single line", NULL, false);
    EACH (const struct knob, knob, knobs->list)
        if (knob->kind != KNOB_HEADING && knob->kind != KNOB_TEXT && !(axis && is_axis(app, 0, knob->key)))
            picker_add(app, knob->key, knob->shown, knob->key, is_axis(app, axis, knob->key));
}

static void choose_figure(struct app *app, const struct pick *pick)
{
    ((struct sweep_state *)view_state(app))->figure = total_find(&app->fault, pick->value);
    if (view_data(app))
        choose_columns(view_data(app));
}

static void choose_versus(struct app *app, const struct pick *pick)
{
    ((struct sweep_state *)view_state(app))->versus = pick->value ? total_find(&app->fault, pick->value) : NULL;
    if (view_data(app))
        choose_columns(view_data(app));
}

static void pick_figure(struct app *app, const char *of_front)
{
    const struct sweep_state *state = view_state(app);
    const struct result *result = app_result(app);
    const struct total *now = *of_front ? state->versus : state->figure;
    picker_open(app, *of_front ? "Trade the figure against which? (a Pareto front)" : "Chart which figure?",
                *of_front ? choose_versus : choose_figure);
    if (*of_front)
        picker_add(app, "-", "chart it against the setting", NULL, !now);
    for (const struct total *total = totals; total->key && result; total++)
        if (!isnan(total_value(&result->summary, total)) && !(*of_front && total == state->figure))
            picker_add(app, title_in_result(result, total, &app->frame), total->key, total->key, total == now);
}

static void take_point(struct app *app, const char *unused)
{
    const struct sweeping *sweeping = view_data(app);
    setting_array edits = {0};
    (void)unused;
    for (int i = 0; view_rows(app) && i < sweeping->sweep.axes.count; i++)
        settings_put(&app->frame, &edits,
                     (struct setting){.key = sweeping->sweep.axes.at[i].key,
                                      .value = sweep_value(&sweeping->sweep, selected_row(app), i)});
    if (edits.count)
        app_edit_all(app, &edits);
}

/* clang-format off */
static const struct keymap keys = {"In Sweep", (const struct action[]){
    {"x", "", pick_setting, "", "setting", "choose the setting to sweep"},
    {"X", "", pick_setting, "lines", "lines", "choose a second, to draw a line for each value"},
    {"y", "", pick_figure, "", "figure", "choose the figure to chart"},
    {"Y", "", pick_figure, "front", "front", "choose a second, to draw the Pareto front of the two"},
    {"e", "sweep KEY=VALUES", edit_range, "", "range", "type one or two ranges: 1,2,4 or 1..64 or 128..8k:x2"},
    {"Enter", "", take_point, "", "apply", "take this point's settings"},
    {0},
}};
/* clang-format on */

const struct view sweep_view = {
    "Sweep",      sizeof(struct sweep_state), build, count, draw, {&keys, &general_keys}, .describe = describe,
    .work = work, .export = export_sweep};
