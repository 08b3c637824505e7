/* The top of the screen: what is costed, its totals against the baseline, and the tabs. */
#include "tui/app.h"

#include "compare/diff.h"
#include "compare/edits.h"
#include "search/bounds.h"

#include <math.h>

enum { GAP = 3 };

/* One total, as it is drawn. */
struct figure {
    const char *label, *value, *change, *capacity, *verdict;
    int value_style, change_style;
    bool is_zero;
    const char *range; /* NULL for none */
};

typedef ARRAY(struct figure) figure_array;

/* Whether a job fits is said of the side that decides it. */
static void add_capacity(struct app *app, const struct result *result, const struct total *total, struct figure *figure)
{
    struct memory_room room = room_for(result, total);
    if (room.headroom == HEADROOM_UNKNOWN)
        return;
    bool fits = equal(total->key, "total_memory_bytes") && result_fits(result) && !result->summary.unknown_nodes;
    figure->capacity = arena_printf(&app->frame, " of %s", format_unit(room.capacity, UNIT_BYTES).text);
    figure->value_style = lacks_room(room.headroom) ? STYLE_WARNING : STYLE_STRONG;
    if (lacks_room(room.headroom) || fits)
        figure->verdict = arena_printf(&app->frame, ", %s", headroom_verdict(room.headroom));
}

static void add_figure(struct app *app, figure_array *figures, const char *key, const char *label)
{
    const struct result *result = app_result(app);
    const struct total *total = total_find(&app->fault, key);
    const struct baseline *baseline = &app->history->baselines[result->config.mode];
    double value = total_value(&result->summary, total);
    double before = history_compares(app->history, result) ? total_value(&baseline->totals, total) : value;
    if (isnan(value))
        return;
    struct figure figure = {label ? label : title_in_result(result, total, &app->frame),
                            arena_strdup(&app->frame, format_unit(value, total->unit).text),
                            "",
                            "",
                            "",
                            STYLE_STRONG,
                            (value > before) == more_is_better(total) ? STYLE_BETTER : STYLE_WORSE,
                            .is_zero = value == 0 && before == 0};
    if (value != before && !isnan(before))
        figure.change =
            arena_printf(&app->frame, " (%s)", compact(&app->frame, format_change(value - before, total->unit).text));
    const char *likely =
        total == ranged_total(&result->summary) ? likely_text(&app->frame, &result->summary, total) : NULL;
    if (likely)
        figure.range = arena_printf(&app->frame, " (likely %s)", likely);
    add_capacity(app, result, total, &figure);
    PUSH(&app->frame, *figures, figure);
}

/* On a real device the weighted cost says nothing that the FLOPs do not, until a weight is edited. */
static bool shows_weighted_cost(const struct result *result)
{
    EACH (const struct setting, setting, result->config.settings)
        if (after_prefix(setting->key, "weight."))
            return true;
    return result->config.device.generic;
}

static void add_split(struct app *app, figure_array *figures, const struct summary *summary)
{
    if (summary->host_memory_bytes > 0)
        add_figure(app, figures, "host_memory_bytes", "host");
    add_figure(app, figures, "gpu_layers", NULL);
    if (summary->host_experts > 0)
        add_figure(app, figures, "host_experts", NULL);
}

/* A server's peak is as large as its cache may grow, so it leads only where it does not fit. */
static figure_array server_figures(struct app *app, const struct result *result)
{
    figure_array figures = {0};
    if (is_overloaded(&result->summary))
        PUSH(&app->frame, figures,
             (struct figure){"first token", "?", "", "", ", overloaded", .value_style = STYLE_WARNING});
    if (!result_fits(result)) {
        const char *key = lacking_memory(result)->key;
        add_figure(app, &figures, key, equal(key, "total_memory_bytes") ? "peak" : NULL);
    }
    add_figure(app, &figures, "first_token_ms", NULL);
    add_figure(app, &figures, "per_token_ms", NULL);
    add_figure(app, &figures, "items_per_s", NULL);
    add_figure(app, &figures, "price_per_million", "price/M generated");
    add_figure(app, &figures, "cache_share", NULL);
    if (result->summary.devices > 1)
        add_figure(app, &figures, "devices", NULL);
    add_figure(app, &figures, "first_token_p99_ms", NULL);
    add_figure(app, &figures, "requests_per_s", NULL);
    add_figure(app, &figures, "request_ms", NULL);
    add_figure(app, &figures, "total_latency_ms", "a request's device time");
    add_figure(app, &figures, "total_flops", NULL);
    if (shows_weighted_cost(result))
        add_figure(app, &figures, "total_weighted_cost", "cost");
    return figures;
}

/* The last ones are lost first when room runs out. What decides a job leads: its time, and whether it fits. */
static figure_array list_figures(struct app *app, const struct result *result)
{
    figure_array figures = {0};
    bool trains = result->config.mode == MODE_TRAIN, is_cluster = result->summary.devices > 1;
    bool peak_leads = result->config.mode != MODE_INFER || result->config.device.memory_capacity || is_cluster;
    if (result->summary.unknown_nodes == result->summary.node_count && result->summary.unknown_nodes)
        return figures;
    if (is_server(&result->summary))
        return server_figures(app, result);
    add_figure(app, &figures, "total_latency_ms", result->measured_ms ? "predicted" : trains ? "step" : "time");
    if (!result->summary.unknown_nodes)
        add_figure(app, &figures, "total_measured_ms", NULL);
    add_figure(app, &figures, "idle_measured_ms", NULL);
    if (peak_leads)
        add_figure(app, &figures, "total_memory_bytes", is_cluster ? "peak/device" : "peak");
    if (split_uses_host(result->config.hosting.split))
        add_split(app, &figures, &result->summary);
    add_figure(app, &figures, "prompt_per_s", NULL);
    add_figure(app, &figures, "generated_per_s", NULL);
    add_figure(app, &figures, "first_token_ms", NULL);
    add_figure(app, &figures, "per_token_ms", NULL);
    add_figure(app, &figures, "items_per_s", NULL);
    if (trains && !result->config.device.generic)
        add_figure(app, &figures, "mfu", NULL);
    if (is_cluster)
        add_figure(app, &figures, "devices", NULL);
    if (result->summary.bubble_ms > 0)
        add_figure(app, &figures, "bubble_ms", NULL);
    add_figure(app, &figures, "budget_hours", NULL);
    add_figure(app, &figures, "budget_price", NULL);
    add_figure(app, &figures, "price_per_million", NULL);
    for (const struct total *total = totals; total->key; total++)
        if (total->flags & TOTAL_OF_SCRIPT)
            add_figure(app, &figures, total->key, NULL);
    if (result->config.device.buffer_bytes)
        add_figure(app, &figures, "total_dram_bytes", NULL);
    if (is_of_accelerator(&result->summary))
        add_figure(app, &figures, "total_energy_j", NULL);
    add_figure(app, &figures, "total_array_ms", "array");
    add_figure(app, &figures, "total_vector_ms", "vector");
    add_figure(app, &figures, "total_flops", is_cluster ? "per device: FLOPs" : NULL);
    /* Masked scores and recomputation would otherwise seem to run above the device's peak. */
    if (result->summary.total_useful_flops < 0.8 * result->summary.total_flops)
        add_figure(app, &figures, "total_useful_flops", "useful");
    if (shows_weighted_cost(result))
        add_figure(app, &figures, "total_weighted_cost", "cost");
    add_figure(app, &figures, "total_traffic_bytes", "moved");
    if (!peak_leads)
        add_figure(app, &figures, "total_memory_bytes", "peak");
    add_figure(app, &figures, "total_communication_bytes", "comm");
    add_figure(app, &figures, "total_io_bytes", "I/O");
    add_figure(app, &figures, "launches", NULL);
    if (graph_has_dataflow(result_graph(result)))
        add_figure(app, &figures, "param_count", NULL);
    return figures;
}

/* Flows the figures over the box from column `x`, whose last row ends at `last_end`. False if some are left over. */
static bool flow(struct canvas *canvas, struct box box, int x, int last_end, const figure_array *figures, bool zeros)
{
    int y = box.y;
    EACH (const struct figure, figure, *figures) {
        const char *range = figure->range ? figure->range : "";
        int width = display_width(figure->label) + 1 + display_width(range) + display_width(figure->value) +
                    display_width(figure->change) + display_width(figure->capacity) + display_width(figure->verdict);
        if (figure->is_zero && !zeros)
            continue;
        for (; x + width >= (y == box.y + box.height - 1 ? last_end : box.width); x = 1)
            if (++y == box.y + box.height)
                return false;
        x = canvas_text(canvas, x, y, box.width, figure->label, STYLE_DIM);
        x = canvas_text(canvas, x + 1, y, box.width, figure->value, figure->value_style);
        x = canvas_text(canvas, x, y, box.width, figure->change, figure->change_style);
        x = canvas_text(canvas, x, y, box.width, range, STYLE_DIM);
        x = canvas_text(canvas, x, y, box.width, figure->capacity, figure->value_style);
        x = canvas_text(canvas, x, y, box.width, figure->verdict,
                        figure->value_style == STYLE_WARNING ? STYLE_WARNING : STYLE_BETTER) +
            GAP;
    }
    return true;
}

/* `rest` is what the title had no room for. It takes the end of the last row, and figures that are zero give way.
 * False if others had to as well. */
static bool draw_totals(struct app *app, struct canvas *canvas, struct box box, const char *rest)
{
    const struct result *result = app_result(app);
    figure_array figures = list_figures(app, result);
    double unknown = result->summary.unknown_nodes;
    const char *lacking = !unknown ? ""
                          : figures.count
                              ? arena_printf(&app->frame, "without %s: ", counted(&app->frame, unknown, "unknown node"))
                              : "no node could be costed";
    /* What was measured includes the unknown nodes, so it comes before that warning. */
    const char *measured =
        unknown && result->measured_ms
            ? arena_printf(&app->frame, "measured %s   ", format_unit(result->summary.total_measured_ms, UNIT_MS).text)
            : "";
    int start = 1 + display_width(measured) + display_width(lacking);
    bool has_own_row = box.height > 1 && flow(canvas, box_top(box, box.height - 1), start, box.width, &figures, false);
    int rest_width = MIN(display_width(rest), has_own_row ? box.width - 2 : box.width * 2 / 3);
    int last_end = box.width - (*rest ? rest_width + GAP : 0);
    canvas_clear(canvas, box);
    bool holds_all = !*rest && flow(canvas, box, start, last_end, &figures, true);
    if (!holds_all) {
        canvas_clear(canvas, box);
        holds_all = flow(canvas, box, start, last_end, &figures, false);
    }
    canvas_text(canvas, canvas_text(canvas, 1, box.y, box.width, measured, STYLE_STRONG), box.y, box.width, lacking,
                STYLE_WARNING);
    draw_words(app, canvas, (struct box){box.width - 1 - rest_width, box.y + box.height - 1, rest_width, 1}, rest,
               STYLE_PLAIN);
    return holds_all;
}

/* Edits of nodes are only counted, since the pane and Compare list them. */
static const char *describe_settings(const struct result *result, struct arena *arena)
{
    const struct result *others = without_node_edits(result, arena);
    int edits = result->config.settings.count - others->config.settings.count;
    const char *dims = describe_dims(others, arena);
    return edits ? arena_printf(arena, "%s%snode-edits=%d", dims, *dims ? " " : "", edits) : dims;
}

/* The mode changes what every figure means, so it goes before the dims, where it is never cut. */
static const char *describe_job(const struct result *result, struct arena *arena)
{
    const char *dims = describe_settings(result, arena), *mode = strstr(dims, " mode=");
    if (!mode)
        return dims;
    int length = 1 + (int)strcspn(mode + 1, " ");
    return arena_printf(arena, "%.*s %.*s%s", length - 1, mode + 1, (int)(mode - dims), dims, mode + length);
}

/* Returns the dims and settings that did not fit. */
static const char *draw_title(struct app *app, struct canvas *canvas)
{
    const struct result *result = app_result(app);
    const struct graph *graph = app->history->project->graph;
    const char *state = app->preview ? "preview" : history_unsaved(app->history) ? "edited" : "";
    int end = canvas->width - 1 - (*state ? display_width(state) + 1 : 0);
    int x = canvas_text(canvas, 1, 0, end, shortened(&app->frame, graph->name, canvas->width / 4), STYLE_STRONG);
    canvas_text(canvas, end + 1, 0, canvas->width, state, STYLE_EDITED);
    if (!result)
        return "";
    if (!app->setup)
        app->setup = printable(&app->derived, arena_printf(&app->derived, "%s  %s",
                                                           describe_setup(result, &app->frame) + strlen(graph->name),
                                                           describe_job(result, &app->frame)));
    const char *text = app->setup;
    const char *first = wrap_text(&app->frame, text, end - x, "").at[0];
    /* A label such as "fusion:" stays with its value. */
    if (has_suffix(first, ":"))
        first = wrap_text(&app->frame, text, display_width(first) - 1, "").at[0];
    const char *rest = text + strlen(first);
    canvas_text(canvas, x, 0, end, first, STYLE_PLAIN);
    return rest + strspn(rest, " ");
}

static int tabs_width(const char *const *titles, int gap)
{
    int width = 2 - gap;
    for (enum view_id id = VIEW_NODES; id < VIEW_COUNT; id++)
        width += 2 + (int)strlen(titles[id]) + gap;
    return width;
}

/* A narrow screen parts the tabs with a line in place of two spaces, and shortens as few titles as it can. */
static void draw_tabs(struct app *app, struct canvas *canvas, int y)
{
    static const struct {
        enum view_id id;
        const char *title;
    } short_titles[] = {{VIEW_ROOFLINE, "Roof"},
                        {VIEW_TIMELINE, "Time"},
                        {VIEW_MEMORY, "Mem"},
                        {VIEW_COMPARE, "Cmp"},
                        {VIEW_FUSION, "Fuse"}};
    const char *titles[VIEW_COUNT];
    for (enum view_id id = VIEW_NODES; id < VIEW_COUNT; id++)
        titles[id] = views[id]->title;
    int gap = tabs_width(titles, 2) <= canvas->width ? 2 : 1;
    for (size_t i = 0; i < LENGTH(short_titles) && tabs_width(titles, gap) > canvas->width; i++)
        if (short_titles[i].id != app->view)
            titles[short_titles[i].id] = short_titles[i].title;
    struct box current = {0};
    canvas_rule(canvas, (struct box){0, y, canvas->width, 1});
    for (int id = VIEW_NODES, x = 0; id < VIEW_COUNT; id++) {
        int digit = '0' + (id + 1) % 10, style = why_view_is_empty(app, (enum view_id)id) ? STYLE_DIM : STYLE_PLAIN;
        struct box tab = {x, y, 4 + (int)strlen(titles[id]), 1};
        canvas_text(canvas, x, y, canvas->width, arena_printf(&app->frame, " %c", digit), STYLE_ACCENT);
        canvas_text(canvas, x + 2, y, canvas->width, arena_printf(&app->frame, " %s ", titles[id]),
                    id == (int)app->view ? STYLE_ACCENT : style);
        if (gap == 1 && id)
            canvas_mark(canvas, x, y, 0x2502, '|', STYLE_DIM);
        add_key_spot(app, tab, digit);
        current = id == (int)app->view ? tab : current;
        x += tab.width - 2 + gap;
    }
    canvas_text(canvas, current.x, y, canvas->width, "[", STYLE_ACCENT);
    canvas_text(canvas, current.x + current.width - 1, y, canvas->width, "]", STYLE_ACCENT);
    canvas_select(canvas, current.x, y, current.width);
}

/* The totals keep a row once they have needed it, so that edits do not shift the view up and down. */
int draw_header(struct app *app, struct canvas *canvas)
{
    bool has_many_figures = app_result(app) && is_server(&app_result(app)->summary);
    int least = canvas->width < (has_many_figures ? 160 : 100) ? 2 : 1;
    struct box box = {0, 1, canvas->width, least + app->has_tall_header};
    const char *rest = draw_title(app, canvas);
    if (app_result(app) && !draw_totals(app, canvas, box, rest) && !app->has_tall_header) {
        app->has_tall_header = true;
        box.height++;
        draw_totals(app, canvas, box, rest);
    }
    draw_tabs(app, canvas, box.y + box.height);
    return box.y + box.height + 1;
}
