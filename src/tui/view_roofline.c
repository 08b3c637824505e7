/* The Roofline view. Launches with the same work are one point. */
#include "tui/actions.h"

#include "chart/roofline.h"

#include <math.h>

/* So few are all labelled, however small. */
enum { FEW_SPOTS = 8 };

struct chart {
    struct roofline roofline;
    struct canvas canvas; /* all but the selection, drawn once for each size */
    struct plot plot;
};

static void *build(struct app *app)
{
    struct chart *chart = NEW(&app->derived, struct chart, 1);
    chart->roofline = roofline_of(app_result(app), &app->derived, &app->selection);
    return chart;
}

static void draw_roof(const struct plot *plot, double bandwidth, double peak, int style)
{
    double ridge = peak / bandwidth, start = fmax(plot->x.low, plot->y.low / bandwidth);
    plot_line(plot, start, start * bandwidth, ridge, peak, STYLE_MEMORY);
    plot_line(plot, ridge, peak, plot->x.high, peak, style);
}

static void label_roof(const struct plot *plot, int row, const char *label, int style)
{
    int end = plot->area.x + plot->area.width;
    canvas_text(plot->canvas, MAX(end - display_width(label), plot->area.x), row, end, label, style);
}

static bool is_free(const struct plot *plot, int x, int y, int width)
{
    struct box area = plot->area;
    if (x < area.x || x + width > area.x + area.width || y < area.y || y >= area.y + area.height)
        return false;
    for (int i = 0; i < width; i++)
        if (canvas_at(plot->canvas, x + i, y)->code != ' ')
            return false;
    return true;
}

/* Beside the spot where there is room, and otherwise as near below or above it as can be. */
static void label_spot(struct app *app, const struct plot *plot, const struct spot *spot)
{
    enum { WIDEST = 14 };
    static const int rows[] = {0, 1, -1, 2};
    const char *name = shortened(&app->frame, spot_tag(app_result(app)->plan, &app->frame, spot), WIDEST);
    int x = plot_column(plot, spot->intensity), y = plot_row(plot, spot->rate), width = display_width(name) + 2;
    for (size_t i = 0; i < LENGTH(rows); i++) {
        const int starts[] = {rows[i] ? x - width / 2 : x + 1, rows[i] ? x - 1 : x - width, x - width + 2};
        for (size_t j = 0; j < LENGTH(starts); j++) {
            if (is_free(plot, starts[j], y + rows[i], width)) {
                canvas_text(plot->canvas, starts[j] + 1, y + rows[i], starts[j] + width, name, STYLE_PLAIN);
                return;
            }
        }
    }
}

static void draw_chart(struct app *app, struct chart *chart, struct box box)
{
    const struct roofline *roofline = &chart->roofline;
    const struct result *result = roofline->result;
    double peak = roofline->product_peak, vector = roofline->other_peak, bandwidth = roofline->bandwidth;
    struct scale x = roofline->x, y = roofline->y;
    /* A row is left above the roof for its label. */
    y.high *= pow(y.high / y.low, 1.0 / MAX(box.height - 5, 2));
    chart->canvas = canvas_new(&app->derived, box.width, box.height, app->ascii);
    struct plot *plot = &chart->plot;
    *plot = plot_axes(&chart->canvas, (struct box){0, 0, box.width, box.height}, x, y);
    draw_roof(plot, bandwidth, peak, STYLE_COMPUTE);
    if (peak > 1.5 * vector) {
        draw_roof(plot, bandwidth, vector, STYLE_DIM);
        label_roof(plot, plot_row(plot, vector) + 1,
                   arena_printf(&app->frame, "other work %s", format_scaled(vector, "FLOP/s").text), STYLE_DIM);
    }
    label_roof(
        plot, plot_row(plot, peak) - 1,
        arena_printf(&app->frame, "%s products %s", dtype_name(roofline->dtype), format_scaled(peak, "FLOP/s").text),
        STYLE_COMPUTE);
    int at = canvas_text(&chart->canvas, 11, 0, box.width,
                         arena_printf(&app->frame, "slope %s   ", format_scaled(bandwidth, "B/s").text), STYLE_MEMORY);
    canvas_text(&chart->canvas, at, 0, box.width,
                app->ascii ? "O over 5% of the time, o less" : "\u25cf over 5% of the time, \u2022 less", STYLE_DIM);
    for (int i = roofline->spots.count - 1; i >= 0; i--) {
        const struct spot *spot = &roofline->spots.at[i];
        bool large = spot->ms > 0.05 * leading_ms(result);
        if (!roofline_holds(roofline, spot))
            continue;
        plot_mark(plot, spot->intensity, spot->rate, large ? 0x25CF : 0x2022, large ? 'O' : 'o',
                  bound_style(bound_names[result->nodes[spot->nodes.first].bound]));
    }
    for (int i = 0; i < MIN(roofline->spots.count, box.height / 2); i++)
        if (roofline_holds(roofline, &roofline->spots.at[i]) &&
            (roofline->spots.count <= FEW_SPOTS || roofline->spots.at[i].ms > 0.02 * leading_ms(result)))
            label_spot(app, plot, &roofline->spots.at[i]);
}

static void fill_spot(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct roofline *roofline = context;
    const struct result *result = roofline->result;
    const struct spot *spot = &roofline->spots.at[row];
    cells[0].text = spot_name(result, arena, spot);
    cells[1].text = result->plan->nodes.at[spot->nodes.first].op->name;
    cells[2] = number_cell(arena, spot->intensity, UNIT_RATIO);
    cells[3] = number_cell(arena, spot->rate, UNIT_COUNT);
    cells[4] = number_cell(arena, spot->ms, UNIT_MS);
    cells[5] = number_cell(arena, spot->ms / leading_ms(result), UNIT_SHARE);
    cells[6].text = bound_names[result->nodes[spot->nodes.first].bound];
}

static void draw(struct app *app, void *data, struct canvas *canvas, struct box box)
{
    struct chart *chart = data;
    const struct roofline *roofline = &chart->roofline;
    struct cursor *cursor = view_cursor(app);
    int listed = MIN(roofline->spots.count + 1, MAX(box.height / 4, 4));
    struct box above = box_top(box, MAX(box.height - listed, 5));
    if (chart->canvas.width != above.width || chart->canvas.height != above.height)
        draw_chart(app, chart, above);
    canvas_paste(canvas, box.x, box.y, &chart->canvas);
    if (!roofline->spots.count) {
        canvas_text(canvas, box.x + 1, box.y + above.height, box.x + box.width,
                    "No node does arithmetic, so there is nothing to plot.", STYLE_PLAIN);
        return;
    }
    struct table table = {{{.title = "NODE"},
                           {"", "OP", false, 2},
                           {"", "FLOP/B", true, 0},
                           {"", "FLOP/S", true, 0},
                           {"", is_traced(roofline->result) ? "MEASURED" : "TIME", true, 0},
                           {"", "SHARE", true, 1},
                           {"", "BOUND", false, 1}},
                          7,
                          roofline->spots.count,
                          fill_spot,
                          roofline};
    draw_table(app, canvas, box_below(box, above.height), &table, cursor);
    const struct spot *spot = &roofline->spots.at[cursor->at];
    canvas_mark(canvas, box.x + plot_column(&chart->plot, spot->intensity), box.y + plot_row(&chart->plot, spot->rate),
                '@', '@', STYLE_STRONG | STYLE_SELECTED);
}

static int count(const void *data)
{
    return ((const struct chart *)data)->roofline.spots.count;
}

static int node_at(const void *data, int row)
{
    return ((const struct chart *)data)->roofline.spots.at[row].lead;
}

const struct view roofline_view = {
    "Roofline", 0, build, count, draw, {&node_keys, &general_keys}, .is_chart = true, .node_at = node_at};
