/* `graphcost fit`: fits, and reports the error on rows that the fit did not see. */
#include "cli/fit_samples.h"

#include <math.h>

static double median_error(struct fitter *fitter, const struct source *source, const struct device *device,
                           bool held_out_only)
{
    double *errors = NEW(&fitter->invocation->arena, double, source->count);
    int count = 0;
    for (const struct sample *sample = fitter->samples.at + source->first;
         sample < fitter->samples.at + source->first + source->count; sample++)
        if (sample->held_out || !held_out_only)
            errors[count++] = fabs(sample_ms(sample, device) / sample->ms - 1);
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
    record_timings(&fitter->device, fitter->base, &invocation->arena, fitter->samples.at, fitter->samples.count);
    EACH (struct source, source, fitter->sources)
        source->after = median_error(fitter, source, &fitter->device, false);
}

static void fill_source(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct source *source = &((const struct fitter *)context)->sources.at[row];
    cells[0].text = source->name;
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
    if (!invocation->keep_rates)
        fitter->device.description = arena_printf(&invocation->arena, "fitted from %s", fitter->device.name);
    fitter->device.name = new_preset_name(invocation, catalog, "fitted");
}

/* A user's file builds on a generic preset, so that a later release's fit of the device cannot change it. A preset
 * that is fitted again under its own name keeps its base. */
static const struct device *choose_base(struct invocation *invocation, const struct catalog *catalog,
                                        const struct device *start)
{
    if (invocation->name && equal(invocation->name, start->name) && start->base && !start->base->file)
        return start->base;
    const struct device *base =
        catalog_preset(catalog, &invocation->fault, NOWHERE, start->generic ? start->name : "gpu_optimized");
    return base->file ? catalog_presets(catalog).at[0] : base;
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
    fitter.base = choose_base(invocation, catalog, &config.device);
    name_device(&fitter, catalog);
    gather_samples(&fitter);
    fit_twice(&fitter);
    if (!device_unlikeness(&fitter.device, config.device.preset))
        EACH (const struct evidence, earlier, config.device.preset->measured)
            add_evidence(&fitter, *earlier);
    write_output(invocation, show_preset, &fitter);
    if (invocation->output)
        file_write(&invocation->fault, NULL, show_errors, &fitter);
    else
        show_errors(stderr, &fitter);
}
