/* `graphcost sweep`'s output. */
#include "output/report.h"

#include "chart/plot.h"
#include "output/json.h"

#include <math.h>

struct grid {
    const struct sweep *sweep;
    int_array rows;                                /* points */
    const struct total *shown[MOST_TABLE_COLUMNS]; /* NULL for the likely range of the one before */
    int total_count;
    bool for_people;
};

static void fill_point(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct grid *grid = context;
    const struct point *point = &grid->sweep->points.at[grid->rows.at[row]];
    for (int i = 0; i < grid->sweep->axes.count; i++)
        (cells++)->text = grid->for_people ? sweep_label(grid->sweep, grid->rows.at[row], i, arena) : point->values[i];
    for (int i = 0; i < grid->total_count && !point->error; i++)
        cells[i] = point_cell(point, grid->shown, i, arena);
    cells[grid->total_count].text = point_note(point);
}

static int_array listed_points(const struct sweep *sweep, struct arena *arena)
{
    int_array all = {0};
    if (sweep->aims->total)
        return sweep_front(sweep, arena);
    for (int i = 0; i < sweep->points.count; i++)
        PUSH(arena, all, i);
    return all;
}

static void write_front(FILE *out, const struct sweep *sweep, struct arena *arena, const struct report_options *options)
{
    struct canvas canvas = chart_canvas(arena, options);
    plot_front(&canvas, arena, canvas_box(&canvas), sweep, -1);
    canvas_write(out, &canvas, arena);
    fputc('\n', out);
}

const char *describe_front(const struct sweep *sweep, int count, struct arena *arena)
{
    const struct aim *aims = sweep->aims;
    return arena_printf(arena, "The front of %s %s and %s %s has %d of %s.", aims[0].wants_more ? "most" : "least",
                        title_in_sweep(sweep, aims[0].total, arena), aims[1].wants_more ? "most" : "least",
                        title_in_sweep(sweep, aims[1].total, arena), count,
                        counted(arena, sweep->points.count, "point"));
}

static void write_bars(FILE *out, const struct sweep *sweep, const struct total *figure, struct arena *arena,
                       const struct report_options *options)
{
    enum { MOST_BARS = 60, FIGURE_WIDTH = 10 };
    const char *title = title_in_sweep(sweep, figure, arena);
    int width = MIN(options->width, WIDEST_CHART), labels = display_width(title);
    if (sweep->points.count > MOST_BARS)
        return;
    struct canvas canvas = canvas_new(arena, width, sweep->points.count, options->ascii);
    for (int y = 0; y < canvas.height; y++) {
        struct text label = {.arena = arena};
        for (int i = 0; i < sweep->axes.count; i++)
            text_add_item(&label, " ", sweep_label(sweep, y, i, arena));
        int end = canvas_text(&canvas, 0, y, width / 3, shortened(arena, text_string(&label), width / 3), STYLE_PLAIN);
        labels = MAX(labels, end);
    }
    fprintf(out, "%*s%s\n", labels + 2, "", title);
    for (int y = 0, room = width - labels - FIGURE_WIDTH - 2; y < canvas.height; y++) {
        const struct point *point = &sweep->points.at[y];
        double share = sweep_share(sweep, figure, y);
        canvas_bar(&canvas, labels + 2, y, room, share, STYLE_PLAIN);
        canvas_text(&canvas, labels + 4 + (int)(share * room), y, width,
                    point->error ? "invalid" : format_unit(total_value(&point->summary, figure), figure->unit).text,
                    STYLE_PLAIN);
    }
    canvas_write(out, &canvas, arena);
    fputc('\n', out);
}

static void write_chart(FILE *out, const struct sweep *sweep, const struct total *figure, struct arena *arena,
                        const struct report_options *options)
{
    enum { MOST_LINES = 26 };
    int lines = sweep->points.count / sweep->axes.at->values.count;
    if (sweep->axes.at->values.count < 2 || lines > MOST_LINES)
        return;
    struct canvas canvas = chart_canvas(arena, options);
    plot_sweep(&canvas, arena, canvas_box(&canvas), sweep, figure, -1);
    canvas_write(out, &canvas, arena);
    for (int line = 0; lines > 1 && line < lines; line++) {
        struct text legend = {.arena = arena};
        for (int i = 1; i < sweep->axes.count; i++)
            text_printf(&legend, " %s=%s", sweep->axes.at[i].key, sweep_label(sweep, line, i, arena));
        fprintf(out, " %c:%s\n", 'A' + line, printable(arena, text_string(&legend)));
    }
    fputc('\n', out);
}

static bool sweep_has(const struct sweep *sweep, const struct total *total)
{
    for (int i = 0; i < sweep->points.count; i++)
        if (!sweep->points.at[i].error && total_applies(&sweep->points.at[i].summary, total))
            return true;
    return false;
}

static bool is_ranged(const struct sweep *sweep, const struct total *total)
{
    EACH (const struct point, point, sweep->points)
        if (!point->error && point->summary.likely_high > 0 && total == ranged_total(&point->summary))
            return true;
    return false;
}

static int priority_in_server(const struct total *total)
{
    static const char *const by_priority[] = {"unknown_nodes first_token_ms per_token_ms items_per_s",
                                              "price_per_million first_token_p99_ms", "cache_share request_ms",
                                              "requests_per_s"};
    for (size_t i = 0; i < LENGTH(by_priority); i++)
        if (among_words(by_priority[i], total->key))
            return (int)i;
    return -1;
}

/* -1 leaves a total out of the table for people. */
static int priority_of(const struct sweep *sweep, const struct total *total, const struct total *figure)
{
    static const struct {
        const char *key;
        int priority, on_accelerator;
    } usual[] = {
        {"total_latency_ms", 0, 0},    {"unknown_nodes", 0, 0},
        {"total_memory_bytes", 1, 3},  {"host_memory_bytes", 1, 1},
        {"total_flops", 3, 4},         {"items_per_s", 2, 3},
        {"total_traffic_bytes", 3, 4}, {"total_communication_bytes", 3, 3},
        {"total_io_bytes", 3, 3},      {"total_weighted_cost", 4, 5},
        {"per_token_ms", 1, 1},        {"first_token_ms", 2, 2},
        {"price_per_million", 1, 1},   {"total_dram_bytes", -1, 2},
        {"budget_hours", 0, 0},        {"budget_price", 0, 0},
        {"total_energy_j", -1, 2},
    };
    bool any = false, on_accelerator = false;
    if (total == sweep->aims[0].total || total == sweep->aims[1].total)
        return 0;
    if (total->flags & TOTAL_OF_SCRIPT)
        return total != figure;
    EACH (const struct point, point, sweep->points) {
        any |= total_value(&point->summary, total) > 0;
        on_accelerator |= !point->error && is_of_accelerator(&point->summary);
    }
    if (any && total != figure && sweep_is_of_servers(sweep))
        return priority_in_server(total);
    for (size_t i = 0; any && total != figure && i < LENGTH(usual); i++)
        if (equal(total->key, usual[i].key))
            return on_accelerator ? usual[i].on_accelerator : usual[i].priority;
    return total == figure ? 0 : -1;
}

static void write_widest_range(FILE *out, const struct grid *grid, const struct report_options *options)
{
    struct span widest = {1, 1};
    EACH (const int, row, grid->rows) {
        const struct point *point = &grid->sweep->points.at[*row];
        if (!point->error)
            widest = (struct span){fmin(widest.low, point->summary.likely_low),
                                   fmax(widest.high, point->summary.likely_high)};
    }
    write_paragraph(out, options, "Each time%s is likely within -%.0f%% to +%.0f%%, in nine real runs of ten.",
                    sweep_is_of_servers(grid->sweep) ? " per token" : "", 100 * (1 - widest.low),
                    100 * (widest.high - 1));
}

static void write_table(FILE *out, const struct sweep *sweep, const struct total *figure, struct arena *arena,
                        const struct report_options *options)
{
    struct grid grid = {sweep, listed_points(sweep, arena), .for_people = options->format != FORMAT_CSV};
    struct table table = {.row_count = grid.rows.count, .fill = fill_point, .context = &grid};
    bool any_note = false;
    int range_column = 0;
    for (int i = 0; i < sweep->axes.count; i++)
        table_add_heading(&table, (struct heading){.key = sweep->axes.at[i].key, .title = sweep->axes.at[i].key});
    for (const struct total *total = totals; total->key; total++) {
        int priority = grid.for_people ? priority_of(sweep, total, figure) : 0;
        if (priority < 0 || !sweep_has(sweep, total))
            continue;
        grid.shown[grid.total_count++] = total;
        table_add_heading(&table, (struct heading){total->key, title_in_sweep(sweep, total, arena), true, priority});
        if (grid.for_people && is_ranged(sweep, total)) {
            grid.shown[grid.total_count++] = NULL;
            range_column = table.column_count;
            table_add_heading(&table, (struct heading){"likely", "likely", true, MAX(priority, 3)});
        }
    }
    EACH (const int, row, grid.rows)
        any_note |= *point_note(&sweep->points.at[*row]) != 0;
    if (any_note || !grid.for_people)
        table_add_heading(&table, (struct heading){.key = "note", .title = "note"});
    table_write(out, &table, options->format, options->width);
    if (range_column && table_drops(&table, options->format, options->width, range_column))
        write_widest_range(out, &grid, options);
    if (sweep->aims->total && grid.for_people) {
        fputc('\n', out);
        write_paragraph(out, options, "%s", describe_front(sweep, grid.rows.count, arena));
    }
}

static void write_json(FILE *out, const struct sweep *sweep, struct arena *arena)
{
    int_array listed = listed_points(sweep, arena);
    for (int i = 0; i < listed.count; i++) {
        const struct point *point = &sweep->points.at[listed.at[i]];
        json_write_item(out, i,
                        json_pack("{sososo*}", "settings", json_settings(&point->settings), "summary",
                                  point->error ? json_null() : json_summary(&point->summary), "error",
                                  point->error ? json_text(point->error) : NULL));
    }
    json_end_list(out, listed.count);
    fputc('\n', out);
}

static void write_text(FILE *out, const struct sweep *sweep, const struct total *figure, struct arena *arena,
                       const struct report_options *options)
{
    string_array warnings = {0};
    if (figure && options->format == FORMAT_TABLE && sweep->aims->total)
        write_front(out, sweep, arena, options);
    else if (figure && options->format == FORMAT_TABLE)
        (sweep_is_of_names(sweep) ? write_bars : write_chart)(out, sweep, figure, arena, options);
    write_table(out, sweep, figure, arena, options);
    EACH (const struct point, point, sweep->points) {
        if (!point->error && is_static_batch(&point->summary)) {
            write_batch_note(out, &point->summary, options);
            break;
        }
    }
    for (int i = 0; i < sweep->points.count && !warnings.count; i++)
        if (sweep->points.at[i].error)
            PUSH(arena, warnings, arena_printf(arena, "the first invalid point: %s", sweep->points.at[i].error));
    write_warnings(out, &warnings, options);
    write_warnings(out, &sweep->warnings, options);
}

void write_sweep(FILE *out, const struct sweep *sweep, const struct total *figure, const struct report_options *options)
{
    struct arena arena = {0};
    if (options->format == FORMAT_JSON)
        write_json(out, sweep, &arena);
    else
        write_text(out, sweep, figure, &arena, options);
    arena_free(&arena);
}
