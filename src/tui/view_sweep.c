/* The Sweep view: one setting against one total. Its points are costed one by one, between keys. */
#include "report/plot.h"
#include "tui/actions.h"

#include <math.h>

struct sweep_state {
    const char *range; /* KEY=VALUES; NULL until the view is first shown */
    const struct total *figure;
};

static struct sweep_state *state_of(struct app *app)
{
    struct sweep_state *state = view_state(app);
    state->figure = state->figure ? state->figure : totals;
    return state;
}

struct sweeping {
    struct sweep sweep;
    const char *error;
    const struct total *figure;
    struct app *app;
};

/* Powers of two around the setting's value. */
static const char *range_around(struct app *app, const struct knob *knob)
{
    double now = knob->number;
    if (knob->kind != KNOB_COUNT && now > 0)
        return arena_printf(&app->arena, "%s=%g..%g:x2", knob->key, now / 8, now * 8);
    if (now <= 0)
        return arena_printf(&app->arena, knob->kind == KNOB_COUNT ? "%s=256..131072:x2" : "%s=0..10", knob->key);
    for (int halvings = 0; halvings < 3 && fmod(now, 2) == 0; halvings++)
        now /= 2;
    return arena_printf(&app->arena, "%s=%.0f..%.0f:x2", knob->key, now, fmax(now * 256, knob->number * 8));
}

static const struct knob *first_choice(struct app *app)
{
    const struct knobs *knobs = app_knobs(app);
    for (const char *const *key = (const char *const[]){"dim.seq", "dim.batch", NULL}; *key; key++)
        if (find_knob(app, *key))
            return find_knob(app, *key);
    return knobs->list.at[1].kind == KNOB_COUNT ? &knobs->list.at[1] : find_knob(app, "memory_bandwidth");
}

static void read_range(void *context)
{
    struct sweeping *sweeping = context;
    struct app *app = sweeping->app;
    sweep_add_axis(&sweeping->sweep, &app->derived, &app->fault, app->history->project, state_of(app)->range);
}

static void *build(struct app *app)
{
    struct sweeping *sweeping = NEW(&app->derived, struct sweeping, 1);
    sweeping->app = app;
    sweeping->figure = state_of(app)->figure;
    if (!state_of(app)->range)
        state_of(app)->range = range_around(app, first_choice(app));
    if (!attempt(&app->fault, read_range, sweeping))
        sweeping->error = arena_strdup(&app->derived, app->fault.message);
    return sweeping;
}

static bool work(struct app *app, void *data)
{
    struct sweeping *sweeping = data;
    if (sweeping->error || sweeping->sweep.points.count == sweep_size(&sweeping->sweep))
        return false;
    if (!sweep_step(&sweeping->sweep, &app->derived, &app->fault, app->history->project, &app_costing(app)->settings) &&
        !fault_is_of_sizes(&app->fault))
        sweeping->error = arena_strdup(&app->derived, app->fault.message);
    return true;
}

static void fill_point(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct sweeping *sweeping = context;
    const struct sweep *sweep = &sweeping->sweep;
    const struct point *point = row < sweep->points.count ? &sweep->points.at[row] : NULL;
    double value;
    cells[0].text = sweep->axes.at->values.at[row];
    if (parse_real(cells[0].text, &value) && value >= 1e7)
        cells[0] = number_cell(arena, value, UNIT_COUNT);
    cells[4].text = !point                 ? "..."
                    : point->error         ? "invalid"
                    : point->over_capacity ? "out of memory"
                    : point->summary.unknown_nodes
                        ? arena_printf(arena, "lacks %.0f nodes", point->summary.unknown_nodes)
                        : "";
    if (!point || point->error)
        return;
    cells[1] = number_cell(arena, total_value(&point->summary, sweeping->figure), sweeping->figure->unit);
    cells[2] = sweeping->figure == totals ? number_cell(arena, point->summary.total_flops, UNIT_COUNT)
                                          : number_cell(arena, point->summary.total_latency_ms, UNIT_MS);
    cells[3] = number_cell(arena, point->summary.total_memory_bytes, UNIT_BYTES);
}

static int count(const void *data)
{
    const struct sweeping *sweeping = data;
    return sweeping->error ? 0 : sweep_size(&sweeping->sweep);
}

static void draw(struct app *app, void *data, struct canvas *canvas, struct box box)
{
    struct sweeping *sweeping = data;
    struct cursor *cursor = view_cursor(app);
    if (sweeping->error) {
        draw_paragraph(
            app, canvas, box,
            arena_printf(&app->frame, "%s. Press e to change the range, or x to choose a setting.", sweeping->error),
            STYLE_WARNING);
        return;
    }
    int listed = MIN(count(data) + 1, MAX(box.height / 3, 6));
    struct table table = {{{.title = sweeping->sweep.axes.at->key},
                           {"", sweeping->figure->title, true, 0},
                           {"", sweeping->figure == totals ? "FLOPs" : "time", true, 2},
                           {"", "peak memory", true, 1},
                           {.title = ""}},
                          5,
                          count(data),
                          fill_point,
                          sweeping};
    draw_table(app, canvas, (struct box){box.x, box.y + box.height - listed, box.width, listed}, &table, cursor);
    plot_sweep(canvas, &app->frame, (struct box){box.x, box.y, box.width, box.height - listed}, &sweeping->sweep,
               sweeping->figure, cursor->at);
}

static const char *describe(struct app *app, void *data, int row)
{
    const struct sweep *sweep = &((const struct sweeping *)data)->sweep;
    if (row < sweep->points.count && sweep->points.at[row].error)
        return sweep->points.at[row].error;
    for (int i = 1; i < sweep->points.count; i++)
        if (sweep->points.at[i].over_capacity && !sweep->points.at[i - 1].over_capacity &&
            !sweep->points.at[i - 1].error)
            return arena_printf(&app->frame, "Memory runs out between %s=%s and %s.", sweep->axes.at->key,
                                sweep->points.at[i - 1].values[0], sweep->points.at[i].values[0]);
    return state_of(app)->range;
}

static void take_range(struct app *app, const char *text)
{
    sweep_add_axis(&(struct sweep){0}, &app->frame, &app->fault, app->history->project, text);
    state_of(app)->range = arena_strdup(&app->arena, text);
    view_refresh(app);
}

static void edit_range(struct app *app, const char *text)
{
    static const struct prompt_kind kind = {.accept = take_range};
    if (*text) {
        take_range(app, text);
        return;
    }
    prompt_open(app, &kind, "sweep over: ", state_of(app)->range ? state_of(app)->range : "");
    app->prompt.fresh = false;
}

static void choose_setting(struct app *app, const struct pick *pick)
{
    take_range(app, range_around(app, find_knob(app, pick->value)));
}

static void pick_setting(struct app *app, const char *unused)
{
    const struct knobs *knobs = app_knobs(app);
    (void)unused;
    picker_open(app, "Sweep which setting?", choose_setting);
    EACH (const struct knob, knob, knobs->list)
        if (knob->kind == KNOB_COUNT || knob->kind == KNOB_WEIGHT || knob->kind == KNOB_RATE)
            picker_add(app, knob->key, knob->shown, knob->key,
                       state_of(app)->range &&
                           after_prefix(state_of(app)->range, arena_printf(&app->frame, "%s=", knob->key)));
}

static void choose_figure(struct app *app, const struct pick *pick)
{
    state_of(app)->figure = total_find(&app->fault, pick->value);
    if (view_data(app))
        ((struct sweeping *)view_data(app))->figure = state_of(app)->figure;
}

static void pick_figure(struct app *app, const char *unused)
{
    (void)unused;
    picker_open(app, "Chart which figure?", choose_figure);
    for (const struct total *total = totals; total->key && !(total->flags & TOTAL_OPTIONAL); total++)
        picker_add(app, total->title, total->key, total->key, total == state_of(app)->figure);
}

static void take_point(struct app *app, const char *unused)
{
    const struct sweeping *sweeping = view_data(app);
    (void)unused;
    if (view_rows(app))
        app_edit(app, arena_strdup(&app->frame, sweeping->sweep.axes.at->key),
                 arena_strdup(&app->frame,
                              sweeping->sweep.axes.at->values.at[MIN(view_cursor(app)->at, view_rows(app) - 1)]));
}

/* clang-format off */
static const struct keymap keys = {"In Sweep", (const struct action[]){
    {"x", "", pick_setting, "", "setting", "choose the setting to sweep"},
    {"y", "", pick_figure, "", "figure", "choose the figure to chart"},
    {"e", "sweep KEY=VALUES", edit_range, "", "range", "type the range: 1,2,4 or 1..64 or 128..8192:x2"},
    {"Enter", "", take_point, "", "apply", "set the setting to this point's value"},
    {0},
}};
/* clang-format on */

const struct view sweep_view = {
    "Sweep",     sizeof(struct sweep_state), build, count, draw, {&keys, &general_keys}, .describe = describe,
    .work = work};
