#include "report/levers.h"

#include "base/stop.h"
#include "report/diff.h"

#include <math.h>

const char *const lever_names[LEVER_COUNT] = {"10% more arithmetic", "10% more bandwidth", "10% more link",
                                              "10% more host I/O", "10% cheaper launches"};

static void scale(struct arena *arena, setting_array *settings, const char *key, double value, double factor)
{
    if (value)
        settings_put(arena, settings, (struct setting){.key = key, .value = format_exact(value * factor).text});
}

static void pull(struct arena *arena, setting_array *settings, const struct device *device, enum lever lever)
{
    static const char *const keys[LEVER_COUNT] = {"throughput_gflops", "memory_bandwidth", "link_bandwidth",
                                                  "io_bandwidth", "launch_us"};
    double factor = lever == LEVER_LAUNCHES ? 0.9 : 1.1;
    scale(arena, settings, keys[lever], *field_in(device, field_find(device_fields, keys[lever])), factor);
    for (enum dtype dtype = F64; lever == LEVER_ARITHMETIC && dtype < DTYPE_COUNT; dtype++)
        scale(arena, settings, arena_printf(arena, "matrix_gflops.%s", dtype_name(dtype)), device->matrix_gflops[dtype],
              factor);
    if (lever != LEVER_LAUNCHES)
        return;
    EACH (const struct kernel, kernel, device->kernels) {
        scale(arena, settings, arena_printf(arena, "kernel.%s.initialization_overhead", kernel->name),
              kernel->initialization_overhead, factor);
        scale(arena, settings, arena_printf(arena, "kernel.%s.minimum_time", kernel->name), kernel->minimum_time,
              factor);
    }
}

double lever_change_ms(const struct costing *costing, enum lever lever)
{
    struct arena scratch = {0};
    struct fault fault = {0};
    const struct result *now = costing->result;
    setting_array settings = settings_copy(&scratch, &costing->settings);
    pull(&scratch, &settings, &now->config.device, lever);
    struct costing *pulled = costing_try(&fault, costing->project, &settings);
    double change = pulled ? pulled->result->summary.total_latency_ms - now->summary.total_latency_ms : NAN;
    costing_release(pulled);
    arena_free(&scratch);
    return change;
}

struct heuristic_trials heuristic_trials_new(const struct costing *costing, struct arena *arena)
{
    const struct catalog *catalog = script_catalog(costing->project->script);
    struct heuristic_trials trials = {costing, .at = NEW(arena, struct trial, catalog->heuristics.count)};
    for (int i = 0; i < catalog->heuristics.count && !costing->project->graph->unconnected; i++)
        if (!equal(catalog->heuristics.at[i]->name, costing->result->config.heuristic.name))
            trials.at[trials.count++].name = catalog->heuristics.at[i]->name;
    return trials;
}

bool heuristic_trials_step(struct heuristic_trials *trials)
{
    if (trials->done == trials->count)
        return false;
    struct trial *trial = &trials->at[trials->done];
    struct arena scratch = {0};
    struct fault fault = {0};
    setting_array choice = {&(struct setting){.key = "fusion", .value = trial->name}, 1, 1};
    setting_array settings = settings_overlaid(&scratch, &trials->costing->settings, &choice);
    stop_allow();
    struct costing *costing = costing_try(&fault, trials->costing->project, &settings);
    trials->done += !stop_forbid();
    trial->failed = !costing;
    if (costing)
        trial->summary = costing->result->summary;
    costing_release(costing);
    arena_free(&scratch);
    return true;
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
    cells[1].text = then->total_latency_ms == now->total_latency_ms
                        ? "0"
                        : describe_change(arena, now->total_latency_ms, then->total_latency_ms, UNIT_MS);
    cells[1].value = then->total_latency_ms - now->total_latency_ms;
    cells[2] = change_cell(arena, then->total_traffic_bytes - now->total_traffic_bytes, UNIT_BYTES);
    cells[3] = change_cell(arena, then->total_memory_bytes - now->total_memory_bytes, UNIT_BYTES);
    cells[4] = change_cell(arena, then->launches - now->launches, UNIT_PLAIN);
}

struct table heuristic_trials_table(const struct heuristic_trials *trials)
{
    return (struct table){{{.title = "WITH FUSION"},
                           {change_key, "+/- TIME", true, 0},
                           {change_key, "+/- BYTES", true, 1},
                           {change_key, "+/- PEAK", true, 3},
                           {change_key, "+/- LAUNCHES", true, 2}},
                          5,
                          trials->count,
                          fill_trial,
                          .context = trials};
}
