/* Memory over the run, stacked by kind. */
#include "chart/memory_chart.h"

#include "result/headroom.h"

#include <math.h>

/* Neighbours in the stack differ in pattern too, for a screen without colour. */
static const struct mark looks[MEMORY_KIND_COUNT] = {
    [MEMORY_PARAMS] = {0x2588, ':', STYLE_MEMORY},  [MEMORY_OPTIMIZER] = {0x2591, 'o', STYLE_PLAIN},
    [MEMORY_CACHE] = {0x2593, '=', STYLE_OVERHEAD}, [MEMORY_GRADIENTS] = {0x2593, 'g', STYLE_OVERHEAD},
    [MEMORY_SAVED] = {0x259A, 's', STYLE_BETTER},   [MEMORY_TEMPORARY] = {0x2592, '#', STYLE_COMPUTE},
};

void mark_memory_kind(struct canvas *canvas, int x, int y, enum memory_kind kind)
{
    canvas_put(canvas, x, y, looks[kind]);
}

/* Each cell shows the kind that has most of it, and the top one is drawn in eighths. */
static void draw_column(const struct plot *plot, int x, const struct memory_column *column)
{
    struct box area = plot->area;
    double cell = plot->y.high / area.height, heights[MEMORY_KIND_COUNT];
    for (int layer = 0; layer < MEMORY_KIND_COUNT; layer++)
        heights[layer] = column->bytes[memory_layers[layer]];
    for (int row = 0; row < area.height && row * cell < column->total; row++) {
        int eighths = (int)ceil(fmin(column->total / cell - row, 1) * 8);
        struct mark look =
            looks[memory_layers[fullest_layer(heights, MEMORY_KIND_COUNT, row * cell, (row + 1) * cell)]];
        canvas_put(plot->canvas, x, area.y + area.height - 1 - row, eighths < 8 ? partial_mark(look, eighths) : look);
    }
}

/* Takes away what each kind holds all through the run, and returns how much that is. */
static double hide_constant(struct memory_column *series, int count)
{
    double hidden = 0;
    for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
        double least = HUGE_VAL;
        for (int i = 0; i < count; i++)
            least = fmin(least, series[i].bytes[kind]);
        for (int i = 0; kind != MEMORY_TEMPORARY && i < count; i++) {
            series[i].bytes[kind] -= least;
            series[i].total -= least;
        }
        hidden += kind == MEMORY_TEMPORARY ? 0 : least;
    }
    return hidden;
}

bool is_mostly_constant(const struct result *result, struct arena *arena)
{
    enum { SAMPLES = 64 };
    double constant = hide_constant(memory_series(result, arena, SAMPLES), SAMPLES);
    return result_fits(result) && constant > 0.85 * result->summary.total_memory_bytes;
}

static void draw_legend(struct canvas *canvas, struct arena *arena, const struct memory_column *series, int count,
                        double hidden)
{
    int x = 1;
    for (int layer = 0; layer < MEMORY_KIND_COUNT; layer++) {
        enum memory_kind kind = memory_layers[layer];
        bool any = false;
        for (int i = 0; i < count; i++)
            any |= series[i].bytes[kind] >= 1;
        if (!any)
            continue;
        mark_memory_kind(canvas, x, 0, kind);
        x = canvas_text(canvas, x + 2, 0, canvas->width, memory_kind_names[kind], STYLE_PLAIN) + 2;
    }
    if (hidden > 0)
        canvas_text(canvas, x, 0, canvas->width,
                    arena_printf(arena, "above %s that is always there", format_unit(hidden, UNIT_BYTES).text),
                    STYLE_STRONG);
}

static void draw_capacity(const struct plot *plot, struct arena *arena, const struct result *result, double hidden)
{
    double capacity = result->config.device.memory_capacity;
    static const char *const marks[] = {"", "", [HEADROOM_TIGHT] = ", tight", [HEADROOM_NONE] = ", exceeded"};
    int row = plot_row(plot, capacity - hidden), end = plot->area.x + plot->area.width;
    enum headroom headroom = headroom_at(&result->config, result->summary.total_memory_bytes);
    int style = lacks_room(headroom) ? STYLE_WORSE : STYLE_BETTER;
    const char *label = arena_printf(arena, " capacity %s%s", format_unit(capacity, UNIT_BYTES).text, marks[headroom]);
    for (int x = plot->area.x; x < end; x++)
        canvas_mark(plot->canvas, x, row, 0x2500, '-', style);
    canvas_text(plot->canvas, end - display_width(label), row, end, label, style);
}

/* A job's axis names its phases, in place of the numbers of its steps. */
static void draw_phases(const struct plot *plot, const struct memory_column *series)
{
    struct box area = plot->area;
    int bottom = area.y + area.height, written = 0;
    canvas_rule(plot->canvas, (struct box){area.x, bottom, area.width, 1});
    canvas_clear(plot->canvas, (struct box){0, bottom + 1, plot->canvas->width, 1});
    for (int x = 0, phase = -1; x < area.width; x++) {
        if ((int)series[x].phase <= phase)
            continue;
        const char *name = phase_names[phase = (int)series[x].phase];
        int start = MIN(area.x + x, plot->canvas->width - 1 - display_width(name));
        canvas_mark(plot->canvas, area.x + x, bottom, 0x252C, '+', STYLE_DIM);
        if (start > written)
            written = canvas_text(plot->canvas, start, bottom + 1, plot->canvas->width, name, STYLE_PLAIN);
    }
}

struct memory_chart draw_memory_chart(struct canvas *canvas, struct arena *arena, const struct result *result,
                                      bool zooms)
{
    struct box box = canvas_box(canvas), area = plot_area(box);
    struct memory_column *series = memory_series(result, arena, area.width);
    double hidden = zooms ? hide_constant(series, area.width) : 0;
    double peak = result->summary.total_memory_bytes - hidden, room = result->config.device.memory_capacity - hidden;
    bool shows_capacity = room > 0 && room < 3 * peak;
    struct scale y = {"", UNIT_BYTES, 0, fmax(fmax(peak, shows_capacity ? room : 0), 1) * 1.04, .logarithmic = false};
    struct plot plot = plot_axes(
        canvas, box, (struct scale){"step", UNIT_PLAIN, 0, MAX(result->step_count, 4), .logarithmic = false}, y);
    for (int x = 0; x < area.width; x++)
        draw_column(&plot, area.x + x, &series[x]);
    draw_legend(canvas, arena, series, area.width, hidden);
    if (result->config.mode != MODE_INFER)
        draw_phases(&plot, series);
    if (shows_capacity)
        draw_capacity(&plot, arena, result, hidden);
    return (struct memory_chart){area, series};
}
