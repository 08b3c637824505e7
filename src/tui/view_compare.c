/* The Compare view: now against the baseline, and which lever would gain the most. */
#include "tui/app.h"

#include <math.h>

enum lever { ARITHMETIC, BANDWIDTH, LINK, HOST, LAUNCHES, LEVER_COUNT };

static const char *const lever_names[LEVER_COUNT] = {"10% more arithmetic", "10% more bandwidth", "10% more link",
                                                     "10% more host I/O", "10% cheaper launches"};

struct comparison {
    struct diff diff;
    double gains[LEVER_COUNT];
    int levers_pulled;
};

static void *build(struct app *app)
{
    struct comparison *comparison = NEW(&app->derived, struct comparison, 1);
    const struct result *before = app->history->baseline->result ? app->history->baseline->result : app_result(app);
    comparison->diff = diff_of(before, app_result(app), &app->derived);
    return comparison;
}

static void scale(struct arena *arena, setting_array *settings, const char *key, double value, double factor)
{
    if (value)
        settings_put(arena, settings, (struct setting){.key = key, .value = format_exact(value * factor).text});
}

static void pull(struct arena *arena, setting_array *settings, const struct device *device, enum lever lever)
{
    static const char *const keys[LEVER_COUNT] = {"throughput_gflops", "memory_bandwidth", "link_bandwidth",
                                                  "io_bandwidth", "launch_us"};
    double factor = lever == LAUNCHES ? 0.9 : 1.1;
    scale(arena, settings, keys[lever], *field_in(device, field_find(device_fields, keys[lever])), factor);
    for (enum dtype dtype = F64; lever == ARITHMETIC && dtype < DTYPE_COUNT; dtype++)
        scale(arena, settings, arena_printf(arena, "matrix_gflops.%s", dtype_name(dtype)), device->matrix_gflops[dtype],
              factor);
    if (lever != LAUNCHES)
        return;
    EACH (const struct kernel, kernel, device->kernels) {
        scale(arena, settings, arena_printf(arena, "kernel.%s.initialization_overhead", kernel->name),
              kernel->initialization_overhead, factor);
        scale(arena, settings, arena_printf(arena, "kernel.%s.minimum_time", kernel->name), kernel->minimum_time,
              factor);
    }
}

static bool work(struct app *app, void *data)
{
    struct comparison *comparison = data;
    const struct result *now = comparison->diff.b;
    if (comparison->levers_pulled == LEVER_COUNT)
        return false;
    setting_array settings = settings_copy(&app->derived, &app_costing(app)->settings);
    pull(&app->derived, &settings, &now->config.device, (enum lever)comparison->levers_pulled);
    struct costing *costing = costing_try(&app->fault, app->history->project, &settings);
    comparison->gains[comparison->levers_pulled++] =
        costing ? costing->result->summary.total_latency_ms - now->summary.total_latency_ms : NAN;
    costing_release(costing);
    return true;
}

static void fill_lever(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct comparison *comparison = context;
    double total = comparison->diff.b->summary.total_latency_ms, gain = comparison->gains[row];
    cells[0].text = lever_names[row];
    cells[1].text = row >= comparison->levers_pulled ? "..."
                    : isnan(gain)                    ? "?"
                    : gain                           ? describe_change(arena, total, total + gain, UNIT_MS)
                                                     : "0";
}

static void draw(struct app *app, void *data, struct canvas *canvas, struct box box)
{
    enum { LEVERS_WIDTH = 44 };
    struct comparison *comparison = data;
    struct diff *diff = &comparison->diff;
    struct table levers = {
        {{.title = "WHICH LEVER MATTERS"}, {"", "+/- TIME", true, 0}}, 2, LEVER_COUNT, fill_lever, comparison};
    struct table sums = diff_totals(diff, "BASELINE", "NOW", true), nodes = diff_nodes(diff, "BASELINE", "NOW");
    int y = box.y + 1, end = box.y + box.height;
    bool changed = sums.row_count || nodes.row_count, beside = box.width >= 60 + LEVERS_WIDTH;
    canvas_text(canvas, box.x + 1, box.y, box.x + box.width,
                changed ? arena_printf(&app->frame, "Since the baseline: %s",
                                       describe_differences(diff->a, diff->b, &app->frame))
                        : "Nothing differs from the baseline. Edit a setting, and its effect shows here.",
                STYLE_ACCENT);
    int height = changed ? MIN(sums.row_count + 1, beside ? box.height / 2 : MAX(box.height - LEVER_COUNT - 7, 3)) : 0;
    y += box.height > 20 || !changed;
    int used = changed
                   ? draw_table(app, canvas, (struct box){box.x, y, box.width - (beside ? LEVERS_WIDTH : 0), height},
                                &sums, NULL)
                   : 0;
    if (beside && changed) {
        draw_table(app, canvas, (struct box){box.x + used + 3, y, LEVERS_WIDTH, LEVER_COUNT + 1}, &levers, NULL);
        y += MAX(height, LEVER_COUNT + 1) + 1;
    } else {
        draw_table(app, canvas, (struct box){box.x, y + height, box.width, MIN(LEVER_COUNT + 1, end - y - height)},
                   &levers, NULL);
        y += height + LEVER_COUNT + 1 + (box.height > 20);
    }
    if (nodes.row_count)
        draw_table(app, canvas, (struct box){box.x, y, box.width, end - y}, &nodes, &app->cursors[VIEW_COMPARE]);
}

static int count(const void *data)
{
    return ((const struct comparison *)data)->diff.changes.count;
}

static int node_at(const void *data, int row)
{
    return ((const struct comparison *)data)->diff.changes.at[row].b;
}

const struct view compare_view = {"Compare", build, count, draw, node_at, .work = work};
