#include "output/plans.h"

#include "chart/layout_chart.h"
#include "output/json.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

/* A column of figures. Its value is NaN, or 0, where it has nothing to say. */
struct measure_column {
    const char *key, *title; /* a total's key, or one of this file's own */
    int priority;
    enum { IN_ANY, IN_TRAINING, IN_SERVING, IN_SERVER } job;
    const char *loss; /* if it is shown as a share of the time: what that is lost to */
};

/* The name of the graph's items goes before a title that starts with a slash. */
static const struct measure_column measure_columns[] = {
    {"devices", "DEVICES", 0, IN_SERVER, NULL},
    {"total_latency_ms", "TIME", 0, IN_TRAINING, NULL},
    {"mfu", "MFU", 0, IN_TRAINING, NULL},
    {"first_token_ms", "FIRST TOKEN", 0, IN_SERVING, NULL},
    {"first_token_p99_ms", "P99", 1, IN_SERVER, NULL},
    {"per_token_ms", "PER TOKEN", 0, IN_SERVING, NULL},
    {"items_per_device_s", "/s/device", 0, IN_SERVING, NULL},
    {"items_per_s", "/s", 4, IN_ANY, NULL},
    {"price_per_million", "PRICE/M", 0, IN_ANY, NULL},
    {"budget_hours", "HOURS", 0, IN_TRAINING, NULL},
    {"budget_price", "PRICE", 0, IN_TRAINING, NULL},
    {"total_memory_bytes", "MEMORY", 1, IN_ANY, NULL},
    {"cache_share", "CACHE", 2, IN_SERVER, NULL},
    {"bubble_ms", "BUBBLE", 2, IN_ANY, "the pipeline's bubble"},
    {"exposed_communication_ms", "COMM", 2, IN_ANY, "communication"},
    {"recompute_ms", "REDO", 2, IN_TRAINING, "recomputation"},
};

/* The microbatches follow from the rest, so they are the first to go from a narrow table. */
static const struct {
    const char *title;
    int priority;
} axis_columns[LAYOUT_COUNT] = {
    {"TP", 0},  {"CP", 0},       {"EP", 0},      {"PP", 0},    {"DP", 0},      {"ZERO", 0},
    {"SP", 0},  {"VS", 0},       {"RECOMP", 0},  {"CHUNK", 0}, {"BATCH", 0},   {"MICRO", 3},
    {"DCP", 0}, {"REPLICAS", 0}, {"CLIENTS", 0}, {"STEP", 0},  {"PREFILL", 0},
};

struct plan_table {
    struct plan_report report;
    layout_array ranking;
    bool shows_axis[LAYOUT_COUNT], shows_measure[LENGTH(measure_columns)];
    ARRAY(const struct total *) of_scripts;
};

static double measure_of(const struct costed_layout *costed, const struct measure_column *column)
{
    const struct summary *summary = &costed->point.summary;
    const struct total *total = total_named(column->key);
    double value = total ? total_value(summary, total) : costed->recompute_ms;
    return column->loss ? value / summary->total_latency_ms : value;
}

/* "3 x tp2": how many replicas read the prompts, and their splits. */
static const char *prompts_pool_text(const struct layout *layout, struct arena *arena)
{
    struct text text = {.arena = arena};
    text_printf(&text, "%" PRId64, layout->of[LAYOUT_PREFILL_REPLICAS]);
    for (int axis = LAYOUT_PREFILL_TP, said = 0; axis < LAYOUT_COUNT; axis++)
        if (layout->of[axis] > 1)
            text_printf(&text, "%s%s%" PRId64, said++ ? " " : " x ",
                        after_prefix(layout_axis_name((enum layout_axis)axis), "prefill."), layout->of[axis]);
    return text_string(&text);
}

static const char *axis_text(const struct costed_layout *costed, enum layout_axis axis, struct arena *arena)
{
    const struct setting *recompute = settings_find(&costed->point.settings, "recompute");
    int64_t value = costed->layout.of[axis];
    if (axis == LAYOUT_RECOMPUTE)
        return recompute ? recompute->value : "none";
    if (axis >= LAYOUT_STEP_TOKENS && !value)
        return "-";
    if (axis == LAYOUT_PREFILL_REPLICAS)
        return prompts_pool_text(&costed->layout, arena);
    return axis == LAYOUT_SEQUENCE_PARALLEL ? value ? "yes" : "no" : arena_printf(arena, "%" PRId64, value);
}

static bool is_telling(const struct costed_layout *costed, enum layout_axis axis, struct arena *arena)
{
    bool starts_at_0 = axis == LAYOUT_ZERO || axis == LAYOUT_PREFILL_CHUNK || axis >= LAYOUT_CONCURRENCY;
    return axis_columns[axis].title && !among_words(starts_at_0 ? "0 -" : "1 no none", axis_text(costed, axis, arena));
}

static bool suits_job(const struct measure_column *column, const struct summary *summary)
{
    bool serves = is_server(summary) || is_static_batch(summary);
    if (column->job == IN_SERVER || equal(column->key, "total_memory_bytes"))
        return (column->job == IN_SERVER) == is_server(summary);
    return column->job != (serves ? IN_TRAINING : IN_SERVING);
}

static void fill_plan(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct plan_table *table = context;
    const struct costed_layout *costed = table->ranking.at[row];
    (cells++)->text = arena_printf(arena, "%d", row + 1);
    for (int i = 0; i < table->report.over->axes.count; i++)
        (cells++)->text = costed->point.values[i];
    for (enum layout_axis axis = 0; axis < LAYOUT_COUNT; axis++)
        if (table->shows_axis[axis])
            (cells++)->text = axis_text(costed, axis, arena);
    for (size_t i = 0; i < LENGTH(measure_columns); i++) {
        const struct measure_column *column = &measure_columns[i];
        if (table->shows_measure[i])
            *cells++ = number_cell(arena, measure_of(costed, column),
                                   column->loss ? UNIT_SHARE : total_named(column->key)->unit);
    }
    EACH (const struct total *const, total, table->of_scripts)
        *cells++ = number_cell(arena, total_value(&costed->point.summary, *total), (*total)->unit);
}

static bool is_swept(const struct sweep *over, enum layout_axis axis)
{
    EACH (const struct axis_values, swept, over->axes)
        if (equal(after_prefix(swept->key, "dim.") ? swept->key + strlen("dim.") : swept->key, layout_axis_name(axis)))
            return true;
    return false;
}

/* An axis is left out while every plan has its default, and a figure while none has it. */
struct table ranking_table(const struct plan_report *report, layout_array ranking, struct arena *arena)
{
    struct plan_table shown = {*report, .ranking = ranking};
    struct table table = {.row_count = ranking.count, .fill = fill_plan};
    const char *items = report->graph->item_name ? report->graph->item_name : "items";
    table_add_heading(&table, (struct heading){.title = "#"});
    EACH (const struct axis_values, swept, report->over->axes)
        table_add_heading(&table, (struct heading){.title = swept->key});
    for (enum layout_axis axis = 0; axis < LAYOUT_COUNT; axis++) {
        EACH (const struct costed_layout *const, costed, ranking)
            shown.shows_axis[axis] |= is_telling(*costed, axis, arena);
        shown.shows_axis[axis] &= !is_swept(report->over, axis);
        if (shown.shows_axis[axis])
            table_add_heading(&table,
                              (struct heading){"", axis_columns[axis].title, true, axis_columns[axis].priority});
    }
    for (size_t i = 0; i < LENGTH(measure_columns); i++) {
        const struct measure_column *column = &measure_columns[i];
        EACH (const struct costed_layout *const, costed, ranking)
            shown.shows_measure[i] |= suits_job(column, &(*costed)->point.summary) && measure_of(*costed, column) > 0;
        const char *title = column->title[0] == '/' ? arena_printf(arena, "%s%s", items, column->title) : column->title;
        if (shown.shows_measure[i])
            table_add_heading(&table, (struct heading){column->key, title, true, column->priority});
    }
    for (const struct total *total = totals; total->key; total++) {
        if (total->flags & TOTAL_OF_SCRIPT && total_applies(&ranking.at[0]->point.summary, total)) {
            PUSH(arena, shown.of_scripts, total);
            table_add_heading(&table, (struct heading){total->key, total->title, true, 1});
        }
    }
    table.context = COPY(arena, struct plan_table, &shown, 1);
    return table;
}

static const char *choice_name(const struct sweep *over, int choice, struct arena *arena)
{
    struct text name = {.arena = arena};
    for (int i = 0; i < over->axes.count; i++)
        text_add_item(&name, " ", arena_printf(arena, "%s=%s", over->axes.at[i].key, sweep_value(over, choice, i)));
    return printable(arena, text_string(&name));
}

/* A line for each choice through what is possible, and the plans by their numbers. */
static void write_chart(FILE *out, const struct plan_report *report, layout_array ranking, struct arena *arena)
{
    enum { MOST_LINES = 26 };
    trade_off_array frontier = search_trade_offs(report->search, arena);
    int choices = sweep_size(report->over);
    if (frontier.count < 2 || choices > MOST_LINES)
        return;
    struct canvas canvas = chart_canvas(arena, report->options);
    plot_trade_offs(&canvas, canvas_box(&canvas), frontier, choices > 1, ranking, -1);
    fputc('\n', out);
    canvas_write(out, &canvas, arena);
    struct text legend = {.arena = arena};
    for (int i = 0; choices > 1 && i < choices; i++)
        text_printf(&legend, "%s %c is %s", i ? "," : ":", 'a' + i, choice_name(report->over, i, arena));
    write_paragraph(out, report->options, "Numbers are plans. %s are the best trade-offs that fit%s.",
                    choices > 1 ? "Letters" : "Dots", text_string(&legend));
}

/* "per_token_ms = 46 ms, over 40 ms" */
static const char *missed_figure(const struct costed_layout *costed, struct arena *arena)
{
    const struct total_bound *bound = &costed->missed;
    enum unit unit = bound->figure->unit;
    double value = total_value(&costed->point.summary, bound->figure);
    if (isnan(value))
        return arena_printf(arena, "no known %s", bound->figure->key);
    const char *side = is_ceiling_on(bound, "host_memory_bytes") ? "host" : "device";
    return arena_printf(arena, "%s = %s, %s %s%s", bound->figure->key, format_unit(value, unit).text,
                        bound->is_floor ? "short of" : "over", format_unit(bound->limit, unit).text,
                        bound->capacity ? arena_printf(arena, ", the %s's memory less memory_reserve", side) : "");
}

const char *describe_miss(const struct costed_layout *nearest, struct arena *arena)
{
    const char *layout = describe_layout(nearest, arena);
    return arena_printf(arena, "No plan keeps every bound. The nearest%s%s%s has %s.", *layout ? ", " : "", layout,
                        *layout ? "," : "", missed_figure(nearest, arena));
}

/* Of the shares of the time that do no useful work, the one in which the second has most beyond the first. */
static const char *larger_loss(const struct costed_layout *first, const struct costed_layout *second,
                               struct arena *arena)
{
    static const double least_difference = 0.005;
    const struct measure_column *largest = NULL;
    double most = least_difference;
    for (const struct measure_column *column = measure_columns; column < measure_columns + LENGTH(measure_columns);
         column++) {
        if (column->loss && measure_of(second, column) - measure_of(first, column) > most) {
            most = measure_of(second, column) - measure_of(first, column);
            largest = column;
        }
    }
    return !largest ? ""
                    : arena_printf(arena, " It loses %s of its time to %s, against %s.",
                                   format_unit(measure_of(second, largest), UNIT_SHARE).text, largest->loss,
                                   format_unit(measure_of(first, largest), UNIT_SHARE).text);
}

static const char *margin_of(const struct summary *first, const struct summary *second, struct arena *arena)
{
    bool is_same_work = fabs(second->items_per_s / first->items_per_s - 1) < 1e-9;
    if (second->price_per_million > first->price_per_million * (1 + 1e-6))
        return arena_printf(arena, "costs %s more",
                            format_unit(second->price_per_million / first->price_per_million - 1, UNIT_SHARE).text);
    if (is_same_work && second->devices > first->devices)
        return arena_printf(arena, "needs %s, against %s", counted(arena, second->devices, "device"),
                            format_grouped(first->devices).text);
    if (is_same_work && is_server(first) && second->request_ms < first->request_ms)
        return "needs as many devices, in two pools";
    if (is_same_work && is_server(first))
        return arena_printf(arena, "needs as many devices, but takes %s for a request, against %s",
                            format_unit(second->request_ms, UNIT_MS).text,
                            format_unit(first->request_ms, UNIT_MS).text);
    double ratio = second->items_per_device_s / first->items_per_device_s;
    return isnan(ratio)
               ? "is slower"
               : arena_printf(arena, "yields %s less from each device", format_unit(1 - ratio, UNIT_SHARE).text);
}

static const char *describe_win(const struct layout_search *search, layout_array ranking, struct arena *arena)
{
    if (ranking.count < 2)
        return "";
    const struct costed_layout *first = ranking.at[0], *second = ranking.at[1];
    bool is_behind = second->point.summary.items_per_device_s < first->point.summary.items_per_device_s * (1 - 1e-6);
    const struct costed_layout *challenger = is_behind ? search_challenger(search, first, second) : NULL;
    const char *why = larger_loss(first, second, arena);
    if (challenger)
        why = arena_printf(arena, "%s It would keep up with the first at %s, but that has %s.", why,
                           describe_layout(challenger, arena), missed_figure(challenger, arena));
    return printable(arena, arena_printf(arena, "The second %s.%s",
                                         margin_of(&first->point.summary, &second->point.summary, arena), why));
}

/* What a plan costs for its work, in money if that is known and else in devices. */
static double outlay(const struct summary *summary, const struct summary *first)
{
    if (summary->price_per_million > 0 && first->price_per_million > 0)
        return summary->price_per_million / first->price_per_million;
    return first->items_per_device_s / summary->items_per_device_s;
}

const char *describe_close_plans(layout_array ranking, struct arena *arena)
{
    const struct summary *first = &ranking.at[0]->point.summary;
    int close = 1;
    while (close < ranking.count && outlay(&ranking.at[close]->point.summary, first) - 1 <
                                        least_telling_gap(first, &ranking.at[close]->point.summary))
        close++;
    return too_close_text(arena, close);
}

/* Why a point of --over has no plan; NULL if it has one. */
static const char *why_no_plan(const struct plan_report *report, int choice, struct arena *arena)
{
    const struct costed_layout *nearest = search_nearest(report->search, choice);
    const char *refusal = search_refusal(report->search, choice), *name = choice_name(report->over, choice, arena);
    if (nearest)
        return nearest->missed.figure ? arena_printf(arena, "%s: %s", name, describe_miss(nearest, arena)) : NULL;
    return arena_printf(arena, "%s: No layout suits it%s%s.", name, refusal ? ": " : "", refusal ? refusal : "");
}

static void write_choices_without_plans(FILE *out, const struct plan_report *report, struct arena *arena)
{
    for (int choice = 0; report->over->axes.count && choice < sweep_size(report->over); choice++) {
        const char *why = why_no_plan(report, choice, arena);
        if (why && is_for_people(report->options))
            write_paragraph(out, report->options, "%s", why);
        else if (why)
            fprintf(stderr, "graphcost: %s\n", printable(arena, why));
    }
}

/* What `sweep` prints. CSV has a column for each setting that the search chose. */
static void write_for_programs(FILE *out, const struct plan_report *report, layout_array ranking, struct arena *arena)
{
    const struct costed_layout *any = ranking.count ? ranking.at[0] : search_nearest(report->search, ANY_CHOICE);
    struct sweep sweep = {report->graph, .warnings = any->warnings};
    setting_array changes = any->changes;
    EACH (const struct costed_layout *const, costed, ranking)
        changes = settings_overlaid(arena, &changes, &(*costed)->changes);
    EACH (const struct setting, change, changes)
        PUSH(arena, sweep.axes, (struct axis_values){.key = change->key});
    EACH (const struct costed_layout *const, costed, ranking) {
        struct point point = (*costed)->point;
        point.values = NEW(arena, const char *, sweep.axes.count);
        for (int i = 0; i < sweep.axes.count; i++) {
            const struct setting *setting = settings_find(&point.settings, sweep.axes.at[i].key);
            point.values[i] = setting ? setting->value : "";
        }
        PUSH(arena, sweep.points, point);
    }
    write_sweep(out, &sweep, NULL, report->options);
    write_choices_without_plans(out, report, arena);
    if (!ranking.count && !report->over->axes.count)
        fprintf(stderr, "graphcost: %s\n", printable(arena, describe_miss(any, arena)));
}

static void write_ranking(FILE *out, const struct plan_report *report, layout_array ranking, struct arena *arena)
{
    const struct costed_layout *best = ranking.at[0];
    const struct report_options *options = report->options;
    struct table table = ranking_table(report, ranking, arena);
    /* Only a terminal loses columns for want of room. */
    table_write(out, &table, options->format, isatty(fileno(out)) ? options->width : INT16_MAX);
    if (options->format == FORMAT_TABLE)
        write_chart(out, report, ranking, arena);
    write_batch_note(out, &best->point.summary, options);
    write_price_note(out, &best->point.summary, options);
    if (ranking.count > 1)
        write_paragraph(out, options, "%s%s", describe_win(report->search, ranking, arena),
                        describe_close_plans(ranking, arena));
    const char *settings = describe_layout(best, arena);
    write_range_note(out, "The first's time", &best->point.summary, options);
    write_choices_without_plans(out, report, arena);
    write_paragraph(out, options, "Layouts costed: %s", format_grouped(search_costed(report->search)).text);
    const char *held = describe_held_axes(report->search, arena);
    if (*held)
        write_paragraph(out, options, "Not searched, since they are set: %s", held);
    if (*settings)
        fprintf(out, "%sTo open the first, set: %s\n", options->format == FORMAT_MARKDOWN ? "\n" : "",
                printable(arena, settings));
    write_warnings(out, &best->warnings, options);
}

void write_plans(FILE *out, const struct plan_report *report)
{
    struct arena arena = {0};
    layout_array ranking = search_ranking(report->search, &arena);
    if (report->options->top == 0)
        ranking.count = MIN(ranking.count, 1);
    if (!is_for_people(report->options))
        write_for_programs(out, report, ranking, &arena);
    else if (ranking.count)
        write_ranking(out, report, ranking, &arena);
    else if (report->over->axes.count)
        write_choices_without_plans(out, report, &arena);
    else
        write_paragraph(out, report->options, "%s", describe_miss(search_nearest(report->search, ANY_CHOICE), &arena));
    arena_free(&arena);
}
