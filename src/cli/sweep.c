#include "cli/cli.h"

struct swept {
    struct sweep sweep;
    const struct total *figure;
    const struct report_options *options;
};

static void show_sweep(FILE *out, void *context)
{
    const struct swept *swept = context;
    write_sweep(out, &swept->sweep, swept->figure, swept->options);
}

void run_sweep(struct invocation *invocation)
{
    struct swept swept = {.options = &invocation->report};
    if (!invocation->over.count)
        fail(&invocation->fault, NOWHERE, "sweep needs a setting to vary, such as --over dim.seq=128..8192:x2");
    if (invocation->figure || output_is_terminal(invocation))
        swept.figure = total_find(&invocation->fault, invocation->figure ? invocation->figure : "total_latency_ms");
    struct project *project = open_project(invocation, invocation->operands.at[0]);
    for (int i = 0; i < invocation->over.count; i++)
        sweep_add_axis(&swept.sweep, &invocation->arena, &invocation->fault, project, invocation->over.at[i]);
    struct progress progress = begin_progress(invocation);
    sweep_run(&swept.sweep, &invocation->arena, &invocation->fault, project, &project->settings, &progress);
    write_output(invocation, show_sweep, &swept);
}
