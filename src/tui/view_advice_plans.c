#include "tui/view_advice_plans.h"

#include "chart/layout_chart.h"
#include "output/plans.h"

#include <inttypes.h>

enum { USUAL_DEVICES = 8 };

void plans_close(struct plans *plans)
{
    search_free(plans->search);
    arena_free(&plans->arena);
    *plans = (struct plans){0};
}

/* The sequences in a step as it is now; on more devices, at least one for each. 0 if the settings fix it. */
static int64_t usual_global_batch(const struct result *result, int64_t devices)
{
    const struct config *config = &result->config;
    int dim = graph_find_dim(result_graph(result), "batch");
    bool is_fixed = settings_find(&config->settings, "dim.batch") && settings_find(&config->settings, "microbatches");
    if (config->mode != MODE_TRAIN || dim < 0 || is_fixed)
        return 0;
    double now = (double)result_dim(result, dim) * result_microbatches(result) * (double)config->cluster.dp.value;
    return (now > (double)devices || (double)devices == result->summary.devices) && now < INT32_MAX ? (int64_t)now
                                                                                                    : devices;
}

static int64_t usual_devices(const struct result *result)
{
    return result->summary.devices > 1 ? (int64_t)result->summary.devices : USUAL_DEVICES;
}

static const struct result *plannable(struct app *app)
{
    if (!app_result(app))
        fail(&app->fault, NOWHERE, "there is nothing to plan until the graph is valid");
    return app_result(app);
}

const char *plans_usual_goal(const struct plans *plans, struct app *app)
{
    int64_t devices = usual_devices(plannable(app)), global_batch = usual_global_batch(app_result(app), devices);
    if (plans_apply_to(plans, app)) {
        devices = plans->goal.devices;
        global_batch = plans->goal.global_batch;
    }
    return arena_printf(&app->frame, global_batch ? "%" PRId64 " %" PRId64 : "%" PRId64, devices, global_batch);
}

/* Whole numbers are the devices and then the global batch. A word such as per_token<30ms is a bound. */
static struct search_goal read_goal(struct app *app, const char *text)
{
    string_array words = split_list(&app->frame, text, " ");
    struct search_goal goal = {0};
    EACH (const char *const, word, words) {
        const char *sign = strpbrk(*word, "<>");
        int64_t *count = !goal.devices ? &goal.devices : !goal.global_batch ? &goal.global_batch : NULL;
        bool is_read = !**word;
        if (sign) {
            const char *name = arena_string(&app->frame, *word, (size_t)(sign - *word));
            struct total_bound bound = {total_find(&app->fault, name), .is_floor = *sign == '>', .name = name};
            is_read = parse_limit(sign + 1 + (sign[1] == '='), bound.figure, &bound.limit);
            PUSH(&app->frame, goal.bounds, bound);
        } else if (count && !is_read) {
            is_read = parse_integer(*word, count) && *count >= 1 && *count <= INT32_MAX;
        }
        if (!is_read)
            fail(&app->fault, NOWHERE,
                 "write :plan DEVICES, then in training the global batch, then any bounds: :plan 64 512, or :plan 8 "
                 "per_token<30ms");
    }
    return goal;
}

void plans_start(struct plans *plans, struct app *app, const char *text)
{
    const struct costing *costing = app_costing(app);
    const struct result *result = plannable(app);
    struct search_goal goal = read_goal(app, text);
    /* A layout that was applied from the list would otherwise fix every choice of the next search. */
    bool again = plans_apply_to(plans, app);
    setting_array settings = settings_copy(&app->frame, again ? &plans->settings : &costing->settings);
    goal.devices = goal.devices ? goal.devices : usual_devices(result);
    if (!goal.global_batch)
        goal.global_batch = again ? plans->goal.global_batch : usual_global_batch(result, goal.devices);
    plans_close(plans);
    plans->project = costing->project;
    plans->settings = settings_copy(&plans->arena, &settings);
    plans->shown = settings_copy(&plans->arena, &costing->settings);
    plans->goal = goal;
    plans->goal.bounds.at = COPY(&plans->arena, struct total_bound, goal.bounds.at, goal.bounds.count);
    EACH (struct total_bound, bound, plans->goal.bounds)
        bound->name = arena_strdup(&plans->arena, bound->name);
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

static struct plan_report report_of(const struct plans *plans, const struct report_options *options)
{
    static const struct sweep no_choices;
    return (struct plan_report){plans->search, &no_choices, plans->project->graph, options};
}

struct table plans_table(const struct plans *plans, struct arena *arena)
{
    struct plan_report report = report_of(plans, NULL);
    return ranking_table(&report, plans->ranking, arena);
}

const char *plans_heading(const struct plans *plans, struct arena *arena)
{
    const struct search_goal *goal = &plans->goal;
    const struct costed_layout *nearest = search_nearest(plans->search, ANY_CHOICE);
    const char *job = arena_printf(
        arena, "%" PRId64 " devices%s", goal->devices,
        goal->global_batch ? arena_printf(arena, " and a global batch of %" PRId64, goal->global_batch) : "");
    if (!plans->done)
        return arena_printf(arena, "Searching %s: %d layouts costed.", job, search_costed(plans->search));
    if (plans->ranking.count)
        return arena_printf(arena, "The best layouts for %s.%s", job, describe_close_plans(plans->ranking, arena));
    return nearest ? describe_miss(nearest, arena) : arena_printf(arena, "No layout suits %s.", job);
}

static const char *caption_of(const struct plans *plans, int row, struct arena *arena)
{
    const char *held = describe_held_axes(plans->search, arena);
    return arena_printf(arena, "Enter sets %s%s%s%s", describe_layout(plans->ranking.at[row], arena),
                        *held ? ". Held as set: " : "", held, *held ? " (:unset frees one)" : "");
}

void plans_draw_details(const struct plans *plans, struct app *app, struct canvas *canvas, struct box box, int row)
{
    enum { LEAST_CHART_HEIGHT = 8 };
    const char *caption = caption_of(plans, row, &app->frame);
    struct box chart = box_below(box, paragraph_height(app, caption, box.width) + 1);
    trade_off_array frontier = search_trade_offs(plans->search, &app->frame);
    draw_paragraph(app, canvas, box, caption, STYLE_PLAIN);
    if (chart.height < LEAST_CHART_HEIGHT)
        return;
    if (frontier.count > 1)
        plot_trade_offs(canvas, chart, frontier, false, plans->ranking, row);
    else
        draw_layout_bars(canvas, chart, plans->ranking, row, app_result(app)->config.device.memory_capacity);
}

void plans_export(const struct plans *plans, FILE *out, const struct report_options *options)
{
    struct plan_report report = report_of(plans, options);
    write_plans(out, &report);
}
