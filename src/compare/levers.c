#include "compare/levers.h"

#include "base/stop.h"
#include "compare/diff.h"
#include "output/json.h"

#include <math.h>

static void add_lever(struct lever_trials *trials, const char *key, double value, bool whole)
{
    if (value)
        PUSH(trials->arena, trials->pulls,
             (struct lever){key, .before = value, .after = whole ? round(1.1 * value) : 1.1 * value});
}

static const char *change_title(const struct costing *costing, const struct total *figure, struct arena *arena)
{
    return capitals(arena, arena_printf(arena, "+/- %s", title_in_result(costing->result, figure, arena)));
}

static void add_device_levers(struct lever_trials *trials, const struct device *device, const char *prefix)
{
    struct arena *arena = trials->arena;
    for (const struct field *field = device_fields; field->name; field++)
        /* A host cannot have a tenth of a device more. */
        if (!field->choices && !equal(field->name, "devices_per_host"))
            add_lever(trials, arena_printf(arena, "%s%s", prefix, field->name), *field_in(device, field), field->whole);
    for (enum dtype dtype = F64; dtype < DTYPE_COUNT; dtype++)
        add_lever(trials, arena_printf(arena, "%smatrix_gflops.%s", prefix, dtype_name(dtype)),
                  device->matrix_gflops[dtype], false);
}

struct lever_trials lever_trials_new(const struct costing *costing, const struct total *figure, struct arena *arena)
{
    const struct device *device = &costing->result->config.device;
    struct lever_trials trials = {costing, figure, arena, .change_title = change_title(costing, figure, arena)};
    add_device_levers(&trials, device, "");
    if (costing->result->config.hosting.cpu.name)
        add_device_levers(&trials, &costing->result->config.hosting.cpu, "host.");
    for (enum dtype dtype = F64; dtype < DTYPE_COUNT; dtype++)
        add_lever(&trials, arena_printf(arena, "mac_pj.%s", dtype_name(dtype)), device->mac_pj[dtype], false);
    for (int i = 0; i < CLASS_COUNT; i++)
        add_lever(&trials, arena_printf(arena, "weight.%s", class_names[i]), device->weights[i], false);
    return trials;
}

static double figure_now(const struct lever_trials *trials)
{
    return total_value(&trials->costing->result->summary, trials->figure);
}

static double change_by(const struct lever_trials *trials, const struct lever *lever)
{
    return total_value(&lever->summary, trials->figure) - figure_now(trials);
}

static void keep_if_it_moves(struct lever_trials *trials, struct lever *lever, const struct result *result)
{
    const double rounding = 1e-12;
    lever->summary = result->summary;
    lever->settings = settings_copy(trials->arena, &result->config.settings);
    double size = fabs(change_by(trials, lever));
    if (!(size > rounding * fabs(figure_now(trials))))
        return;
    int at = trials->found.count;
    PUSH(trials->arena, trials->found, lever);
    for (; at && fabs(change_by(trials, trials->found.at[at - 1])) < size; at--)
        trials->found.at[at] = trials->found.at[at - 1];
    trials->found.at[at] = lever;
}

static bool grows_array(const struct lever *lever)
{
    return among_words("array_rows array_cols", lever->key);
}

static void put_number(struct arena *arena, setting_array *settings, const char *key, double value)
{
    settings_put(arena, settings, (struct setting){key, .value = arena_printf(arena, "%.12g", value)});
}

/* An array's clock follows from its rates, so a larger array at the same clock has higher ones. */
static void pull(struct arena *arena, setting_array *settings, const struct result *result, const struct lever *lever)
{
    const struct device *device = &result->config.device;
    put_number(arena, settings, lever->key, lever->after);
    for (enum dtype dtype = F64; grows_array(lever) && dtype < DTYPE_COUNT; dtype++)
        if (has_matrix_rates(device) ? device->matrix_gflops[dtype] > 0 : dtype == result->dtype)
            put_number(arena, settings, arena_printf(arena, "matrix_gflops.%s", dtype_name(dtype)),
                       product_rate(device, dtype) * lever->after / lever->before);
}

/* A figure that cannot rise by a tenth, such as a share near 1, is refused, and so left out. */
bool lever_trials_step(struct lever_trials *trials)
{
    if (trials->done == trials->pulls.count)
        return false;
    struct lever *lever = &trials->pulls.at[trials->done];
    struct arena scratch = {0};
    struct fault fault = {0};
    setting_array settings = settings_copy(&scratch, &trials->costing->settings);
    pull(&scratch, &settings, trials->costing->result, lever);
    stop_allow();
    struct costing *pulled = costing_try_without_range(&fault, trials->costing->project, &settings);
    bool ended = !stop_forbid();
    if (ended && pulled)
        keep_if_it_moves(trials, lever, pulled->result);
    trials->done += ended;
    costing_release(pulled);
    arena_free(&scratch);
    return true;
}

static struct cell time_change_cell(struct arena *arena, double before, double after)
{
    if (isnan(after))
        return (struct cell){"overloaded", HUGE_VAL};
    return (struct cell){before == after ? "0" : describe_change(arena, before, after, UNIT_MS), after - before};
}

static void fill_lever(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct lever_trials *trials = context;
    const struct lever *lever = trials->found.at[row];
    double change = change_by(trials, lever), now = figure_now(trials);
    cells[0].text = grows_array(lever) ? arena_printf(arena, "%s, same clock", lever->key) : lever->key;
    cells[1].text = arena_strdup(arena, format_setting(lever->key, lever->before).text);
    cells[2].text = describe_change(arena, now, now + change, trials->figure->unit);
    cells[2].value = more_is_better(trials->figure) ? -change : change;
}

struct table lever_trials_table(const struct lever_trials *trials)
{
    return (struct table){
        {{.title = "LEVER, 10% HIGHER"}, {"", "THAN", true, 1}, {change_key, trials->change_title, true, 0}},
        3,
        trials->found.count,
        fill_lever,
        trials};
}

static void fill_lever_record(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct lever_trials *trials = context;
    const struct lever *lever = trials->found.at[row];
    (void)arena;
    cells[0].text = lever->key;
    cells[1].text = settings_find(&lever->settings, lever->key)->value;
    cells[2] = (struct cell){"", total_value(&lever->summary, trials->figure)};
    cells[3] = (struct cell){"", change_by(trials, lever)};
}

void write_levers(FILE *out, const struct lever_trials *trials, const struct report_options *options)
{
    struct table table = lever_trials_table(trials);
    if (options->format == FORMAT_JSON) {
        for (int i = 0; i < trials->found.count; i++) {
            const struct lever *lever = trials->found.at[i];
            json_write_item(out, i,
                            json_pack("{sosossso}", "settings", json_settings(&lever->settings), "summary",
                                      json_summary(&lever->summary), "lever", lever->key, "change",
                                      json_figure(change_by(trials, lever))));
        }
        json_end_list(out, trials->found.count);
        fputc('\n', out);
        return;
    }
    if (options->format == FORMAT_CSV)
        table = (struct table){
            {{.key = "lever"}, {.key = "value"}, {trials->figure->key, .numeric = true}, {"change", .numeric = true}},
            4,
            trials->found.count,
            fill_lever_record,
            trials};
    if (table.row_count || options->format == FORMAT_CSV)
        table_write(out, &table, options->format, options->width);
    else
        write_paragraph(out, options, "No hardware figure or cost weight moves this total.");
    write_warnings(out, &trials->costing->result->warnings, options);
}

struct heuristic_trials heuristic_trials_new(const struct costing *costing, struct arena *arena)
{
    const struct catalog *catalog = script_catalog(costing->project->script);
    const struct total *time = judged_time(&costing->result->summary);
    struct heuristic_trials trials = {costing, time, change_title(costing, time, arena),
                                      .at = NEW(arena, struct trial, catalog->heuristics.count)};
    for (int i = 0; i < catalog->heuristics.count && graph_has_dataflow(costing->project->graph); i++)
        if (!equal(catalog->heuristics.at[i]->name, costing->result->config.heuristic.name))
            trials.at[trials.count++].name = catalog->heuristics.at[i]->name;
    if (trials.count && heuristic_compiles(&costing->result->config.heuristic))
        trials.unfused_left = 2;
    return trials;
}

/* Leaves `compiles` as it is if that is NULL. False if it gave way to a key. */
static bool try_heuristic(const struct costing *now, struct trial *trial, const char *compiles)
{
    struct arena scratch = {0};
    struct fault fault = {0};
    struct setting choices[] = {{.key = "fusion", .value = trial->name}, {.key = "fusion.compiles", .value = compiles}};
    setting_array choice = {choices, compiles ? 2 : 1, 2};
    setting_array settings = settings_overlaid(&scratch, &now->settings, &choice);
    stop_allow();
    struct costing *costing = costing_try_without_range(&fault, now->project, &settings);
    bool ended = !stop_forbid();
    trial->failed = !costing;
    if (costing)
        trial->summary = costing->result->summary;
    costing_release(costing);
    arena_free(&scratch);
    return ended;
}

static double time_of(const struct heuristic_trials *trials, const struct summary *summary)
{
    return total_value(summary, trials->time);
}

bool heuristic_trials_step(struct heuristic_trials *trials)
{
    if (trials->unfused_left) {
        struct trial unfused = {.name = "none"};
        if (try_heuristic(trials->costing, &unfused, trials->unfused_left == 2 ? "true" : "false"))
            trials->unfused_ms[--trials->unfused_left] = unfused.failed ? NAN : time_of(trials, &unfused.summary);
        return true;
    }
    if (trials->done == trials->count)
        return false;
    trials->done += try_heuristic(trials->costing, &trials->at[trials->done], NULL);
    return true;
}

const char *heuristic_gains(const struct heuristic_trials *trials, struct arena *arena)
{
    if (!trials->costing || !heuristic_compiles(&trials->costing->result->config.heuristic))
        return NULL;
    if (trials->unfused_left)
        return "Fusing saves ...";
    return arena_printf(
        arena, "Fusing saves %s%s, and the compiler's own kernels and padding %s.",
        is_server(&trials->costing->result->summary) ? "a request " : "",
        format_unit(trials->unfused_ms[1] - time_of(trials, &trials->costing->result->summary), UNIT_MS).text,
        format_unit(trials->unfused_ms[0] - trials->unfused_ms[1], UNIT_MS).text);
}

static void fill_trial(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct heuristic_trials *trials = context;
    const struct trial *trial = &trials->at[row];
    const struct summary *now = &trials->costing->result->summary, *then = &trial->summary;
    cells[0].text = trial->name;
    cells[1].text = row >= trials->done ? "..." : "fails";
    if (row >= trials->done || trial->failed)
        return;
    cells[1] = time_change_cell(arena, time_of(trials, now), time_of(trials, then));
    cells[2] = change_cell(arena, then->total_traffic_bytes - now->total_traffic_bytes, UNIT_BYTES);
    cells[3] = change_cell(arena, then->total_memory_bytes - now->total_memory_bytes, UNIT_BYTES);
    cells[4] = change_cell(arena, then->launches - now->launches, UNIT_PLAIN);
}

struct table heuristic_trials_table(const struct heuristic_trials *trials)
{
    return (struct table){{{.title = "WITH FUSION"},
                           {change_key, trials->change_title, true, 0},
                           {change_key, "+/- BYTES", true, 1},
                           {change_key, "+/- PEAK", true, 3},
                           {change_key, "+/- LAUNCHES", true, 2}},
                          5,
                          trials->count,
                          fill_trial,
                          .context = trials};
}
