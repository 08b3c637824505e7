#include "tui/view_advice_plans.h"

#include "report/plans.h"

#include <inttypes.h>

enum { USUAL_DEVICES = 8 };

void plans_close(struct plans *plans)
{
    search_free(plans->search);
    arena_free(&plans->arena);
    *plans = (struct plans){0};
}

/* The sequences in a step as it is now, or one for each device if that is more. 0 if the settings fix it. */
static int64_t usual_global_batch(const struct result *result, int64_t devices)
{
    const struct config *config = &result->config;
    int dim = graph_find_dim(result_graph(result), "batch");
    bool is_fixed = settings_find(&config->settings, "dim.batch") && settings_find(&config->settings, "microbatches");
    if (config->mode != MODE_TRAIN || dim < 0 || is_fixed)
        return 0;
    double now = (double)result_dim(result, dim) * result_microbatches(result) * (double)config->cluster.dp.value;
    return now > (double)devices && now < INT32_MAX ? (int64_t)now : devices;
}

void plans_start(struct plans *plans, struct app *app, const char *text)
{
    const struct costing *costing = app_costing(app);
    if (!costing->result)
        fail(&app->fault, NOWHERE, "there is nothing to plan until the graph is valid");
    double devices = costing->result->summary.devices;
    int64_t given[] = {devices > 1 ? (int64_t)devices : USUAL_DEVICES, 0};
    string_array words = split_list(&app->frame, text, " ");
    for (int i = 0; *text && i < words.count; i++)
        if (i >= (int)LENGTH(given) || !parse_integer(words.at[i], &given[i]) || given[i] < 1 || given[i] > INT32_MAX)
            fail(&app->fault, NOWHERE,
                 "write :plan DEVICES, or in training :plan DEVICES GLOBAL_BATCH, such as :plan 64 512");
    /* A layout that was applied from the list would otherwise fix every choice of the next search. */
    bool again = plans_apply_to(plans, app);
    setting_array settings = settings_copy(&app->frame, again ? &plans->settings : &costing->settings);
    if (!given[1])
        given[1] = again ? plans->goal.global_batch : usual_global_batch(costing->result, given[0]);
    plans_close(plans);
    plans->project = costing->project;
    plans->settings = settings_copy(&plans->arena, &settings);
    plans->shown = settings_copy(&plans->arena, &costing->settings);
    plans->goal = (struct search_goal){.devices = given[0], .global_batch = given[1]};
    plans->search = search_new(costing->project, &plans->settings, &plans->goal);
}

bool plans_apply_to(const struct plans *plans, struct app *app)
{
    const struct costing *costing = app_costing(app);
    if (!plans->search || costing->project != plans->project)
        return false;
    EACH (const struct costed_layout *const, costed, plans->ranking) {
        setting_array applied = settings_overlaid(&app->frame, &plans->settings, &(*costed)->changes);
        if (settings_equal(&applied, &costing->settings))
            return true;
    }
    return settings_equal(&plans->settings, &costing->settings) || settings_equal(&plans->shown, &costing->settings);
}

struct stepping {
    struct plans *plans;
    struct fault *fault;
};

static void step(void *context)
{
    struct plans *plans = ((struct stepping *)context)->plans;
    int costed = search_costed(plans->search);
    plans->done = !search_step(plans->search, ((struct stepping *)context)->fault);
    if (plans->done || search_costed(plans->search) != costed)
        plans->ranking = search_ranking(plans->search, &plans->arena);
}

bool plans_step(struct plans *plans, struct fault *fault)
{
    if (plans->done)
        return false;
    if (!attempt(fault, step, &(struct stepping){plans, fault})) {
        plans_close(plans);
        fail_again(fault);
    }
    return true;
}

static void fill_layout(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct costed_layout *costed = ((const struct plans *)context)->ranking.at[row];
    const struct summary *summary = &costed->point.summary;
    cells[0].text = describe_layout(costed, arena);
    cells[1] = number_cell(arena, summary->items_per_device_s, UNIT_COUNT);
    cells[2] = number_cell(arena, summary->total_latency_ms, UNIT_MS);
    cells[3] = number_cell(arena, summary->total_memory_bytes, UNIT_BYTES);
}

struct table plans_table(const struct plans *plans)
{
    struct table table = {.row_count = plans->ranking.count, .fill = fill_layout, .context = plans};
    table_add_heading(&table, (struct heading){.title = "layout"});
    table_add_heading(&table, (struct heading){"", "items/device/s", true, 0});
    table_add_heading(&table, (struct heading){"", "time", true, 2});
    table_add_heading(&table, (struct heading){"", "memory", true, 1});
    return table;
}

const char *plans_heading(const struct plans *plans, struct arena *arena)
{
    const struct search_goal *goal = &plans->goal;
    const struct costed_layout *nearest = search_nearest(plans->search);
    const char *job = arena_printf(
        arena, "%" PRId64 " devices%s", goal->devices,
        goal->global_batch ? arena_printf(arena, " and a global batch of %" PRId64, goal->global_batch) : "");
    if (!plans->done)
        return arena_printf(arena, "Searching %s: %d layouts costed.", job, search_costed(plans->search));
    if (plans->ranking.count)
        return arena_printf(arena, "The best layouts for %s.", job);
    if (!nearest)
        return arena_printf(arena, "No layout suits %s.", job);
    return arena_printf(arena, "No layout fits %s. The nearest, %s, needs %s.", job, describe_layout(nearest, arena),
                        format_unit(nearest->point.summary.total_memory_bytes, UNIT_BYTES).text);
}

void plans_export(const struct plans *plans, FILE *out, const struct report_options *options)
{
    static const struct sweep no_choices;
    write_plans(out, &(struct plan_report){plans->search, &no_choices, plans->project->graph, options});
}
