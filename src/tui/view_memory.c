/* The Memory view: resident bytes over the run, and what is live at the peak. */
#include "tui/actions.h"

#include "base/heap.h"
#include "report/plot.h"

#include <math.h>

enum { PARAMS = -1, STATE = -2 };

struct memory {
    const struct result *result;
    ARRAY(struct heap_item) live; /* bytes, and an allocation or PARAMS or STATE */
    double param_bytes;
    int peak_node;
    struct canvas chart; /* drawn once for each size */
};

static void *build(struct app *app)
{
    struct memory *memory = NEW(&app->derived, struct memory, 1);
    const struct result *result = memory->result = app_result(app);
    for (int i = 0; i < result->allocations.count; i++) {
        const struct allocation *held = &result->allocations.at[i];
        if (held->kind == MEMORY_PARAMS)
            memory->param_bytes += held->bytes;
        else if (held->kind != MEMORY_CACHE && held->first <= result->peak_step && result->peak_step <= held->last)
            PUSH(&app->derived, memory->live, (struct heap_item){held->bytes, i});
    }
    if (memory->param_bytes)
        PUSH(&app->derived, memory->live, (struct heap_item){memory->param_bytes, PARAMS});
    if (result->summary.state_bytes)
        PUSH(&app->derived, memory->live, (struct heap_item){result->summary.state_bytes, STATE});
    sort_by_priority(memory->live.at, memory->live.count);
    memory->peak_node = -1;
    for (int i = result->plan->nodes.count - 1; i >= 0; i--)
        if (result->nodes[i].step == result->peak_step &&
            (memory->peak_node < 0 || result->nodes[i].status == STATUS_RUNS))
            memory->peak_node = i;
    return memory;
}

static const struct layer {
    const char *name;
    uint32_t fancy;
    char plain;
    int style;
} layers[] = {{"params", 0x2588, ':', STYLE_MEMORY},
              {"state", 0x2593, '=', STYLE_OVERHEAD},
              {"activations", 0x2592, '#', STYLE_COMPUTE}};

/* The most that is resident in each column's part of the run. */
static double *column_peaks(const struct result *result, struct arena *arena, int width)
{
    double *peaks = NEW(arena, double, width);
    for (int i = 0; i < result->plan->nodes.count; i++) {
        int64_t step = result->nodes[i].step, first = step * width / result->step_count;
        for (int64_t column = first; column < MAX((step + 1) * width / result->step_count, first + 1); column++)
            peaks[column] = fmax(peaks[column], result->nodes[i].run.resident_bytes);
    }
    return peaks;
}

/* Each cell shows the layer at its middle, and the top one is drawn in eighths. */
static void draw_column(const struct plot *plot, int x, const double tops[3])
{
    struct box area = plot->area;
    double cell = plot->y.high / area.height;
    for (int row = 0; row < area.height && row * cell < tops[2]; row++) {
        double top = fmin(tops[2], (row + 1) * cell), middle = (row * cell + top) / 2;
        int layer = (middle > tops[0]) + (middle > tops[1]), eighths = (int)ceil(fmin(tops[2] / cell - row, 1) * 8);
        uint32_t partial = (uint32_t)(0x2580 + eighths);
        canvas_mark(plot->canvas, x, area.y + area.height - 1 - row, eighths < 8 ? partial : layers[layer].fancy,
                    (char)(eighths < 4 ? '_' : layers[layer].plain), layers[layer].style);
    }
}

static void draw_chart(struct app *app, struct memory *memory, struct box box)
{
    const struct result *result = memory->result;
    double params = memory->param_bytes, fixed = params + result->summary.state_bytes,
           peak = result->summary.total_memory_bytes;
    double capacity = result->config.device.memory_capacity, hidden = *(bool *)view_state(app) ? fixed : 0,
           sizes[] = {params, fixed - params, peak - fixed};
    bool shows_capacity = capacity > hidden && capacity - hidden < 8 * (peak - hidden);
    struct scale y = {"", UNIT_BYTES, 0, fmax(fmax(peak, shows_capacity ? capacity : 0) - hidden, 1) * 1.04, false};
    memory->chart = canvas_new(&app->derived, box.width, box.height, app->ascii);
    struct plot plot = plot_axes(&memory->chart, (struct box){0, 0, box.width, box.height},
                                 (struct scale){"step", UNIT_PLAIN, 0, MAX(result->step_count, 4), false}, y);
    const double *peaks = column_peaks(result, &app->frame, plot.area.width);
    for (int x = 0; x < plot.area.width; x++)
        draw_column(&plot, plot.area.x + x, (double[]){hidden ? 0 : params, fixed - hidden, peaks[x] - hidden});
    for (int i = *(bool *)view_state(app) ? 2 : 0, x = 1; i < 3; i++) {
        canvas_mark(&memory->chart, x, 0, layers[i].fancy, layers[i].plain, layers[i].style);
        x = canvas_text(&memory->chart, x + 2, 0, box.width,
                        arena_printf(&app->frame, "%s %s   ", layers[i].name, format_unit(sizes[i], UNIT_BYTES).text),
                        STYLE_PLAIN);
    }
    if (!shows_capacity)
        return;
    int row = plot_row(&plot, capacity - hidden), end = plot.area.x + plot.area.width,
        style = peak > capacity ? STYLE_WORSE : STYLE_BETTER;
    const char *label = arena_printf(&app->frame, " capacity %s%s", format_unit(capacity, UNIT_BYTES).text,
                                     peak > capacity ? ", exceeded" : "");
    for (int x = plot.area.x; x < end; x++)
        canvas_mark(&memory->chart, x, row, 0x2500, '-', style);
    canvas_text(&memory->chart, end - display_width(label), row, end, label, style);
}

static void fill_live(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct memory *memory = context;
    const struct result *result = memory->result;
    struct heap_item live = memory->live.at[row];
    cells[0].text = live.id == PARAMS  ? "all params"
                    : live.id == STATE ? "all state"
                                       : plan_tensor_name(result->plan, arena, result->allocations.at[live.id].tensor);
    cells[3] = number_cell(arena, live.priority, UNIT_BYTES);
    cells[4] = number_cell(arena, live.priority / result->summary.total_memory_bytes, UNIT_SHARE);
    cells[5].text = "always";
    if (live.id < 0)
        return;
    const struct allocation *held = &result->allocations.at[live.id];
    cells[1].text = shape_label(&result->tensors[held->tensor], arena);
    cells[2].text = dtype_name(result->tensors[held->tensor].stored);
    cells[5].text = arena_printf(arena, "%d-%d", held->first, held->last);
}

static void draw(struct app *app, void *data, struct canvas *canvas, struct box box)
{
    struct memory *memory = data;
    int listed = MIN(memory->live.count + 1, MAX(box.height / 3, 5));
    struct box above = {box.x, box.y, box.width, MAX(box.height - listed, 5)};
    if (memory->chart.width != above.width || memory->chart.height != above.height)
        draw_chart(app, memory, above);
    canvas_paste(canvas, box.x, box.y, &memory->chart);
    struct table table = {{{.title = "LIVE AT THE PEAK"},
                           {"", "SHAPE", false, 1},
                           {"", "DTYPE", false, 3},
                           {"", "BYTES", true, 0},
                           {"", "SHARE", true, 0},
                           {"", "STEPS", false, 2}},
                          6,
                          memory->live.count,
                          fill_live,
                          memory};
    draw_table(app, canvas, (struct box){box.x, box.y + above.height, box.width, box.height - above.height}, &table,
               view_cursor(app));
}

static int count(const void *data)
{
    return ((const struct memory *)data)->live.count;
}

static int node_at(const void *data, int row)
{
    const struct memory *memory = data;
    int tensor = memory->live.at[row].id;
    return tensor < 0 ? -1 : memory->result->plan->tensors.at[tensor].producer;
}

static const char *describe(struct app *app, void *data, int row)
{
    const struct memory *memory = data;
    const struct result *result = memory->result;
    double capacity = result->config.device.memory_capacity, spare = capacity - result->summary.total_memory_bytes;
    const char *verdict = capacity ? arena_printf(&app->frame, "%s %s", format_unit(fabs(spare), UNIT_BYTES).text,
                                                  spare < 0 ? "too much" : "to spare")
                                   : "this preset has no memory_capacity";
    (void)row;
    return arena_printf(
        &app->frame, "Peak at step %d, %s; %s", result->peak_step,
        memory->peak_node < 0 ? "the start" : plan_node_name(result->plan, &app->frame, memory->peak_node), verdict);
}

static void toggle_zoom(struct app *app, const char *unused)
{
    (void)unused;
    toggle(app, view_state(app), "All that is resident.", "Activations alone.");
}

static const struct keymap keys = {
    "In Memory",
    (const struct action[]){
        {"z", "zoom", toggle_zoom, "", "zoom", "chart the activations alone"},
        {0},
    },
};

const struct view memory_view = {
    "Memory",           sizeof(bool),        build, count, draw, {&keys, &node_keys, &general_keys}, .is_chart = true,
    .node_at = node_at, .describe = describe};
