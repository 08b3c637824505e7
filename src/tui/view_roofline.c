/* The Roofline view. Launches with the same work are one point. */
#include "tui/outline.h"

#include "base/heap.h"
#include "report/plot.h"

#include <math.h>

struct spot {
    int node, count;
    double intensity, rate, ms;
};

struct roofline {
    const struct result *result;
    ARRAY(struct spot) spots; /* most time first */
    enum dtype dtype;         /* of the products that take the most time */
    struct canvas chart;      /* all but the selection, drawn once for each size */
    struct plot plot;
};

static void add_launch(struct roofline *roofline, struct arena *scratch, struct symbol_map *known, int node)
{
    const struct result *result = roofline->result;
    const struct node_cost *cost = &result->nodes[node];
    struct load load = launch_load(result, node);
    double ms = launch_of(result, node)->duration_ms * cost->runs;
    if (load.flops <= 0 || load.traffic_bytes <= 0 || ms <= 0)
        return;
    double flops = load.flops * (cost->kernel < 0 ? 1 : 1 - load.masked);
    struct spot spot = {node, 1, flops / load.traffic_bytes, flops * cost->runs / ms * 1e3, ms};
    symbol key =
        (symbol)(hash_mix(hash_mix((uintptr_t)load.op, (uint64_t)real_cell(spot.intensity)), (uint64_t)real_cell(ms)) %
                 INT32_MAX) +
        1;
    int same = map_get(known, key);
    if (same >= 0 && roofline->spots.at[same].intensity == spot.intensity) {
        roofline->spots.at[same].count++;
        roofline->spots.at[same].ms += ms;
        return;
    }
    map_put(scratch, known, key, roofline->spots.count);
    PUSH(scratch, roofline->spots, spot);
}

static void *build(struct app *app)
{
    struct roofline *roofline = NEW(&app->derived, struct roofline, 1);
    const struct result *result = roofline->result = app_result(app);
    struct arena scratch = {0};
    struct symbol_map known = {0};
    double product_ms[DTYPE_COUNT] = {0};
    roofline->dtype = result->dtype;
    for (int i = 0; i < result->plan->nodes.count; i++) {
        const struct node_cost *cost = &result->nodes[i];
        if (cost->status == STATUS_RUNS && outline_wants(app, i) && cost->run.launches)
            add_launch(roofline, &scratch, &known, i);
        if (cost->run.macs &&
            (product_ms[cost->work->dtype] += cost->run.duration_ms * cost->runs) > product_ms[roofline->dtype])
            roofline->dtype = cost->work->dtype;
    }
    int count = roofline->spots.count;
    struct heap_item *order = NEW(&scratch, struct heap_item, count);
    struct spot *sorted = NEW(&app->derived, struct spot, count);
    for (int i = 0; i < count; i++)
        order[i] = (struct heap_item){roofline->spots.at[i].ms, i};
    sort_by_priority(order, count);
    for (int i = 0; i < count; i++)
        sorted[i] = roofline->spots.at[order[i].id];
    roofline->spots.at = sorted;
    arena_free(&scratch);
    return roofline;
}

static void draw_roof(const struct plot *plot, double bandwidth, double peak, const char *label, int style)
{
    double ridge = peak / bandwidth, start = fmax(plot->x.low, plot->y.low / bandwidth);
    plot_line(plot, start, start * bandwidth, ridge, peak, STYLE_MEMORY);
    plot_line(plot, ridge, peak, plot->x.high, peak, style);
    int end = plot->area.x + plot->area.width, row = plot_row(plot, peak);
    canvas_text(plot->canvas, MAX(end - display_width(label), plot->area.x), row + (style == STYLE_DIM ? 1 : -1), end,
                label, style);
}

static void draw_chart(struct app *app, struct roofline *roofline, struct box box)
{
    const struct result *result = roofline->result;
    const struct device *device = &result->config.device;
    double matrix = matrix_rate(device, roofline->dtype), vector = device->throughput_gflops * 1e9,
           bandwidth = device->memory_bandwidth;
    double peak = (matrix ? matrix * 1e9 : vector) * (device->weights[MAC] ? 2 / device->weights[MAC] : 1);
    struct scale x = {"FLOP/byte", UNIT_COUNT, fmin(peak, vector) / bandwidth / 4, peak / bandwidth * 4, true},
                 y = {"FLOP/s", UNIT_COUNT, peak / 30, peak, true};
    EACH (const struct spot, spot, roofline->spots) {
        x.low = fmin(x.low, spot->intensity / 1.5);
        x.high = fmax(x.high, spot->intensity * 1.5);
        y.low = fmin(y.low, spot->rate / 1.5);
        y.high = fmax(y.high, spot->rate);
    }
    y.low = fmax(y.low, y.high / 1e5);
    y.high *= pow(y.high / y.low, 1.0 / MAX(box.height - 5, 2));
    roofline->chart = canvas_new(&app->derived, box.width, box.height, app->ascii);
    struct plot *plot = &roofline->plot;
    *plot = plot_axes(&roofline->chart, (struct box){0, 0, box.width, box.height}, x, y);
    if (peak > 1.5 * vector)
        draw_roof(plot, bandwidth, vector,
                  arena_printf(&app->frame, "other work %s", format_scaled(vector, "FLOP/s").text), STYLE_DIM);
    draw_roof(
        plot, bandwidth, peak,
        arena_printf(&app->frame, "%s products %s", dtype_name(roofline->dtype), format_scaled(peak, "FLOP/s").text),
        STYLE_COMPUTE);
    int at = canvas_text(&roofline->chart, 11, 0, box.width,
                         arena_printf(&app->frame, "slope %s   ", format_scaled(bandwidth, "B/s").text), STYLE_MEMORY);
    canvas_text(&roofline->chart, at, 0, box.width,
                app->ascii ? "O over 5% of the time, o less" : "\u25cf over 5% of the time, \u2022 less", STYLE_DIM);
    for (int i = roofline->spots.count - 1; i >= 0; i--) {
        const struct spot *spot = &roofline->spots.at[i];
        bool large = spot->ms > 0.05 * result->summary.total_latency_ms;
        plot_mark(plot, spot->intensity, spot->rate, large ? 0x25CF : 0x2022, large ? 'O' : 'o',
                  bound_style(bound_names[result->nodes[spot->node].bound]));
    }
}

static void fill_spot(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct roofline *roofline = context;
    const struct result *result = roofline->result;
    const struct spot *spot = &roofline->spots.at[row];
    const char *name = plan_node_name(result->plan, arena, spot->node);
    cells[0].text = spot->count > 1 ? arena_printf(arena, "%s +%d alike", name, spot->count - 1) : name;
    cells[1].text = result->plan->nodes.at[spot->node].op->name;
    cells[2] = number_cell(arena, spot->intensity, UNIT_RATIO);
    cells[3] = number_cell(arena, spot->rate, UNIT_COUNT);
    cells[4] = number_cell(arena, spot->ms, UNIT_MS);
    cells[5] = number_cell(arena, spot->ms / result->summary.total_latency_ms, UNIT_SHARE);
    cells[6].text = bound_names[result->nodes[spot->node].bound];
}

static void draw(struct app *app, void *data, struct canvas *canvas, struct box box)
{
    struct roofline *roofline = data;
    struct cursor *cursor = &app->cursors[VIEW_ROOFLINE];
    int listed = MIN(roofline->spots.count + 1, MAX(box.height / 4, 4));
    struct box above = {box.x, box.y, box.width, MAX(box.height - listed, 5)};
    if (roofline->chart.width != above.width || roofline->chart.height != above.height)
        draw_chart(app, roofline, above);
    canvas_paste(canvas, box.x, box.y, &roofline->chart);
    if (!roofline->spots.count) {
        canvas_text(canvas, box.x + 1, box.y + above.height, box.x + box.width,
                    "No node does arithmetic, so there is nothing to plot.", STYLE_PLAIN);
        return;
    }
    struct table table = {{{.title = "NODE"},
                           {"", "OP", false, 2},
                           {"", "FLOP/B", true, 0},
                           {"", "FLOP/S", true, 0},
                           {"", "TIME", true, 0},
                           {"", "SHARE", true, 1},
                           {"", "BOUND", false, 1}},
                          7,
                          roofline->spots.count,
                          fill_spot,
                          roofline};
    draw_table(app, canvas, (struct box){box.x, box.y + above.height, box.width, box.height - above.height}, &table,
               cursor);
    const struct spot *spot = &roofline->spots.at[cursor->at];
    canvas_mark(canvas, box.x + plot_column(&roofline->plot, spot->intensity),
                box.y + plot_row(&roofline->plot, spot->rate), '@', '@', STYLE_STRONG | STYLE_SELECTED);
}

static int count(const void *data)
{
    return ((const struct roofline *)data)->spots.count;
}

static int node_at(const void *data, int row)
{
    return ((const struct roofline *)data)->spots.at[row].node;
}

const struct view roofline_view = {"Roofline", build, count, draw, .node_at = node_at};
