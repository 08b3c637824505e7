/* `graphcost fit`: gathers samples, fits, and reports the error on rows that the fit did not see. */
#include "cli/cli.h"

#include "device/fit.h"

#include <math.h>

enum { ONE_HELD_OUT_IN = 5 };

struct source {
    const char *path;
    int first, count;
    double before, held_out, after; /* median errors */
};

struct fitter {
    struct invocation *invocation;
    struct project *scripts;
    ARRAY(struct sample) samples;
    ARRAY(struct source) sources;
    struct device device;
    const struct device *base;
    const char *preset;

    /* Of the table that is being read. */
    struct graph *graph;
    struct plan *plan;
    struct result *result;
};

static void add_evidence(struct fitter *fitter, const struct load *load)
{
    struct evidence evidence = {evidence_name(load->op), load->dtype};
    for (int i = 0; i < fitter->device.measured.count; i++)
        if (fitter->device.measured.at[i].dtype == evidence.dtype &&
            equal(fitter->device.measured.at[i].op, evidence.op))
            return;
    PUSH(&fitter->invocation->arena, fitter->device.measured, evidence);
}

/* A table's rows count alike. A profile's count by their time, because its total is what must come out right. */
static void add_samples(struct fitter *fitter, const char *path, const struct result *result, const double *times,
                        bool by_time)
{
    struct arena *arena = &fitter->invocation->arena;
    struct source source = {.path = path, .first = fitter->samples.count};
    double total = 0;
    for (int i = 0; i < result->plan->nodes.count; i++) {
        const struct node_cost *cost = &result->nodes[i];
        if (cost->status != STATUS_RUNS || cost->stated || !(times[i] > 0))
            continue;
        struct sample sample = {node_load(result, i), times[i] / cost->runs, 1,
                                hash_mix(hash_mix(1, (uint64_t)++source.count), 1) % ONE_HELD_OUT_IN == 0};
        PUSH(arena, fitter->samples, sample);
        add_evidence(fitter, &sample.load);
        total += sample.ms;
    }
    if (!source.count)
        fail(&fitter->invocation->fault, IN_FILE(path), "it holds no time above 0 for anything that does work");
    for (struct sample *sample = fitter->samples.at + source.first;
         by_time && sample < fitter->samples.at + fitter->samples.count; sample++)
        sample->weight = 0.1 + 100 * sample->ms / total;
    PUSH(arena, fitter->sources, source);
}

/* Only the preset's settings apply to a table, whose rows have their own sizes and types. */
static setting_array device_settings(struct invocation *invocation)
{
    setting_array kept = {0};
    EACH (const struct setting, each, invocation->request.settings)
        if (equal(each->key, "preset") || setting_belongs_to(each->key, "preset") ||
            field_find(device_fields, each->key) || after_prefix(each->key, "weight.") ||
            after_prefix(each->key, "matrix_gflops."))
            PUSH(&invocation->arena, kept, *each);
    return kept;
}

static void read_table(struct bytes bytes, void *context)
{
    struct fitter *fitter = context;
    struct invocation *invocation = fitter->invocation;
    const struct catalog *catalog = script_catalog(fitter->scripts->script);
    struct loader loader = {&invocation->fault, &catalog->ops, fitter->graph, .scratch = &invocation->arena};
    const double *times = read_timings(&loader, bytes);
    setting_array settings = device_settings(invocation);
    script_begin(fitter->scripts->script);
    fitter->result = evaluate(&invocation->fault, catalog, fitter->graph, &fitter->plan, &settings, NULL);
    add_samples(fitter, arena_strdup(&invocation->arena, fitter->graph->path), fitter->result, times, false);
}

static void read_table_file(void *context)
{
    struct fitter *fitter = context;
    file_read(&fitter->invocation->fault, fitter->graph->path, read_table, fitter);
}

static void add_table(struct fitter *fitter, const char *path)
{
    fitter->graph = graph_new(path);
    fitter->plan = NULL;
    fitter->result = NULL;
    bool done = attempt(&fitter->invocation->fault, read_table_file, fitter);
    result_free(fitter->result);
    plan_release(fitter->plan);
    graph_free(fitter->graph);
    if (!done)
        fail_again(&fitter->invocation->fault);
}

static void gather(struct fitter *fitter)
{
    struct invocation *invocation = fitter->invocation;
    const string_array *paths = &invocation->operands;
    for (int i = 0; i < paths->count; i++) {
        const char *path = paths->at[i];
        if (invocation->output && same_file(path, invocation->output))
            fail(&invocation->fault, IN_FILE(path), "this file is being read, and would be lost; write to another");
        bool is_graph = is_folder(path) || has_suffix(path, ".onnx") || has_suffix(path, ".json") ||
                        has_suffix(path, ".yaml") || has_suffix(path, ".yml");
        if (!is_graph) {
            add_table(fitter, path);
            continue;
        }
        if (++i == paths->count)
            fail(&invocation->fault, IN_FILE(path),
                 "fit takes CSV timings, or a graph followed by its profile; this has no partner");
        invocation->request.profile = paths->at[i];
        struct project *project = open_project(invocation, path);
        settings_put(&invocation->arena, &project->settings, (struct setting){.key = "fusion", .value = "none"});
        settings_put(&invocation->arena, &project->settings,
                     (struct setting){.key = "preset", .value = fitter->preset});
        const struct result *result = cost_project(invocation, project, &project->settings);
        add_samples(fitter, paths->at[i], result, result->measured_ms, true);
    }
}

static double median_error(struct fitter *fitter, const struct source *source, const struct device *device,
                           bool held_out_only)
{
    double *errors = NEW(&fitter->invocation->arena, double, source->count);
    int count = 0;
    for (const struct sample *sample = fitter->samples.at + source->first;
         sample < fitter->samples.at + source->first + source->count; sample++)
        if (sample->held_out || !held_out_only)
            errors[count++] = fabs(price(&sample->load, device).latency_ms / sample->ms - 1);
    return median(errors, count);
}

/* Fits twice from the start: without the held-out rows to learn the error, then with them. */
static void fit_twice(struct fitter *fitter)
{
    struct invocation *invocation = fitter->invocation;
    struct progress progress = begin_progress(invocation);
    struct fit_request request = {fitter->samples.at,     fitter->samples.count, &invocation->request.settings,
                                  invocation->keep_rates, progress.step,         progress.context};
    struct device trial = device_copy(&invocation->arena, &fitter->device);
    fit_device(&trial, &invocation->arena, &request);
    EACH (struct source, source, fitter->sources) {
        source->before = median_error(fitter, source, &fitter->device, false);
        source->held_out = median_error(fitter, source, &trial, true);
    }
    for (int i = 0; i < fitter->samples.count; i++)
        fitter->samples.at[i].held_out = false;
    fit_device(&fitter->device, &invocation->arena, &request);
    EACH (struct source, source, fitter->sources)
        source->after = median_error(fitter, source, &fitter->device, false);
}

static void fill_source(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct source *source = &((const struct fitter *)context)->sources.at[row];
    cells[0].text = source->path;
    cells[1] = number_cell(arena, source->count, UNIT_PLAIN);
    cells[2] = number_cell(arena, source->before, UNIT_SHARE);
    cells[3] = number_cell(arena, source->after, UNIT_SHARE);
    cells[4] = number_cell(arena, source->held_out, UNIT_SHARE);
}

static void show_errors(FILE *out, void *context)
{
    const struct fitter *fitter = context;
    struct table table = {{{.title = "MEASUREMENTS"},
                           {"", "ROWS", true, 0},
                           {"", "BASE", true, 0},
                           {"", "FITTED", true, 0},
                           {"", "HELD OUT", true, 0}},
                          5,
                          fitter->sources.count,
                          fill_source,
                          fitter};
    table_write(out, &table, FORMAT_TABLE, PLAIN_WIDTH);
    fputs("\nMedians of |predicted / measured - 1|. HELD OUT is the error on a fifth of the\nrows, from a fit to the "
          "others.\n",
          out);
}

static void show_preset(FILE *out, void *context)
{
    const struct fitter *fitter = context;
    fputs("-- Written by `graphcost fit`.\n", out);
    write_preset(out, &fitter->device, fitter->base);
}

static void name_device(struct fitter *fitter, const struct catalog *catalog)
{
    struct invocation *invocation = fitter->invocation;
    const char *name = invocation->output && *path_stem(&invocation->arena, invocation->output)
                           ? path_stem(&invocation->arena, invocation->output)
                           : "fitted";
    for (int i = 0; i < catalog->presets.count; i++)
        if (!catalog->presets.at[i]->file && loosely_equal(catalog->presets.at[i]->name, name))
            name = arena_printf(&invocation->arena, "%s-fitted", name);
    if (!invocation->keep_rates)
        fitter->device.description = arena_printf(&invocation->arena, "fitted from %s", fitter->device.name);
    fitter->device.name = invocation->name ? invocation->name : name;
}

void run_fit(struct invocation *invocation)
{
    struct fitter fitter = {invocation, .scripts = open_project(invocation, NULL)};
    const struct catalog *catalog = script_catalog(fitter.scripts->script);
    setting_array settings = device_settings(invocation);
    struct config config;
    config_build(&config, &invocation->arena, &invocation->fault, catalog, &(struct graph){0}, &settings);
    if (config.device.cost)
        fail(&invocation->fault, NOWHERE,
             "the preset %s has a cost function, which a fitted preset cannot carry; fit from its base, then add the "
             "function",
             config.device.name);
    fitter.preset = settings_find(&config.settings, "preset")->value;
    fitter.device = config.device;
    fitter.device.measured.count = 0;
    /* The file builds on a generic preset, so a later release's fit of the device cannot change it. */
    fitter.base = catalog_preset(catalog, &invocation->fault, NOWHERE,
                                 config.device.generic ? config.device.name : "gpu_optimized");
    if (fitter.base->file)
        fitter.base = catalog->presets.at[0];
    name_device(&fitter, catalog);
    gather(&fitter);
    fit_twice(&fitter);
    write_output(invocation, show_preset, &fitter);
    if (invocation->output)
        file_write(&invocation->fault, NULL, show_errors, &fitter);
    else
        show_errors(stderr, &fitter);
}
