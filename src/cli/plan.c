/* `graphcost plan`: the best layouts of a job on a cluster. */
#include "cli/check.h"

#include "output/plans.h"

struct planning {
    struct invocation *invocation;
    struct sweep over;
    struct layout_search *search;
};

static void show_plans(FILE *out, void *context)
{
    write_plans(out, context);
}

static struct search_goal read_goal(struct planning *planning, struct project *project)
{
    struct invocation *invocation = planning->invocation;
    struct check check = {invocation, .project = project};
    read_budgets(&check);
    EACH (const char *const, text, invocation->over)
        sweep_add_axis(&planning->over, &invocation->arena, &invocation->fault, project, *text);
    return (struct search_goal){invocation->devices, invocation->global_batch, invocation->report.top, check.budgets,
                                &planning->over};
}

static void output_best(const struct planning *planning, struct project *project)
{
    struct invocation *invocation = planning->invocation;
    const struct costed_layout *best = search_ranking(planning->search, &invocation->arena).at[0];
    setting_array settings = settings_overlaid(&invocation->arena, &project->settings, &best->changes);
    output_launch(invocation, cost_project(invocation, project, &settings));
}

static void plan(void *context)
{
    struct planning *planning = context;
    struct invocation *invocation = planning->invocation;
    struct project *project = open_project(invocation, invocation->operands.at[0]);
    struct search_goal goal = read_goal(planning, project);
    struct progress progress = begin_progress(invocation);
    planning->search = search_new(project, &project->settings, &goal);
    search_run(planning->search, &invocation->fault, &progress);
    invocation->status = search_ranking(planning->search, &invocation->arena).count ? EXIT_DONE : EXIT_OVER_BUDGET;
    struct plan_report report = {planning->search, &planning->over, project->graph, &invocation->report};
    if (invocation->report.format != FORMAT_LAUNCH)
        write_output(invocation, show_plans, &report);
    else if (invocation->status == EXIT_DONE)
        output_best(planning, project);
    else
        write_plans(stderr, &report);
}

void run_plan(struct invocation *invocation)
{
    struct planning planning = {.invocation = invocation};
    bool done = attempt(&invocation->fault, plan, &planning);
    search_free(planning.search);
    if (!done)
        fail_again(&invocation->fault);
}
