#include "cli/cli.h"

#include "compare/levers.h"

#include <math.h>

struct swept {
    struct sweep sweep;
    struct lever_trials levers;
    const struct total *figure;
    const struct report_options *options;
};

static void show_sweep(FILE *out, void *context)
{
    const struct swept *swept = context;
    write_sweep(out, &swept->sweep, swept->figure, swept->options);
}

/* A,B, where max:A or min:A says which way one is better. */
static void read_aims(struct invocation *invocation, struct project *project, struct aim aims[2])
{
    string_array names = split_list(&invocation->arena, invocation->pareto, ",");
    if (names.count != 2)
        fail(&invocation->fault, NOWHERE, "--pareto takes two totals, such as time,memory, not '%s'",
             invocation->pareto);
    for (int i = 0; i < 2; i++) {
        const char *most = after_prefix(names.at[i], "max:"), *least = after_prefix(names.at[i], "min:");
        const char *name = most ? most : least;
        aims[i].name = name ? name : names.at[i];
        aims[i].total = find_total(invocation, project, aims[i].name);
        aims[i].wants_more = name ? most != NULL : more_is_better(aims[i].total);
    }
}

static void require_known(const struct sweep *sweep, struct fault *fault, const struct total *total)
{
    EACH (const struct point, point, sweep->points)
        if (!point->error && !isnan(total_value(&point->summary, total)))
            return;
    fail(fault, NOWHERE, "no point has the total %s, so there is no front; `graphcost report` shows those it has",
         total->key);
}

static void show_levers(FILE *out, void *context)
{
    const struct swept *swept = context;
    write_levers(out, &swept->levers, swept->options);
}

static void sweep_levers(struct invocation *invocation, struct project *project, struct swept *swept)
{
    struct costing *costing = keep_costing(invocation, costing_new(&invocation->fault, project, &project->settings));
    const struct summary *summary = &costing->result->summary;
    const struct total *figure =
        swept->figure ? total_meant(swept->figure, invocation->figure, is_server(summary)) : judged_time(summary);
    if (isnan(total_value(summary, figure)))
        fail(&invocation->fault, NOWHERE, "%s is not known for this job, so no lever can move it", figure->key);
    struct progress progress = begin_progress(invocation);
    swept->levers = lever_trials_new(costing, figure, &invocation->arena);
    while (lever_trials_step(&swept->levers))
        progress_step(&progress, &invocation->fault, swept->levers.done, swept->levers.pulls.count);
    write_output(invocation, show_levers, swept);
}

void run_sweep(struct invocation *invocation)
{
    struct swept swept = {.options = &invocation->report};
    if (invocation->levers && (invocation->over.count || invocation->pareto))
        fail(&invocation->fault, NOWHERE, "--levers chooses its own points, so it takes no --over or --pareto");
    if (!invocation->levers && !invocation->over.count)
        fail(&invocation->fault, NOWHERE,
             "sweep needs a setting to vary, such as --over dim.seq=128..8192:x2, or else --levers");
    struct project *project = open_project(invocation, invocation->operands.at[0]);
    if (invocation->figure)
        swept.figure = find_total(invocation, project, invocation->figure);
    if (invocation->levers) {
        sweep_levers(invocation, project, &swept);
        return;
    }
    for (int i = 0; i < invocation->over.count; i++)
        sweep_add_axis(&swept.sweep, &invocation->arena, &invocation->fault, project, invocation->over.at[i]);
    if (invocation->pareto)
        read_aims(invocation, project, swept.sweep.aims);
    struct progress progress = begin_progress(invocation);
    sweep_run(&swept.sweep, &invocation->arena, &invocation->fault, project, &project->settings, &progress);
    bool of_servers = sweep_is_of_servers(&swept.sweep);
    const char *charted = invocation->figure ? invocation->figure : "time";
    if (invocation->figure || output_is_terminal(invocation))
        swept.figure = total_meant(total_named(charted), charted, of_servers);
    for (struct aim *aim = swept.sweep.aims; invocation->pareto && aim < swept.sweep.aims + 2; aim++) {
        aim->total = total_meant(aim->total, aim->name, of_servers);
        require_known(&swept.sweep, &invocation->fault, aim->total);
    }
    write_output(invocation, show_sweep, &swept);
}
