#include "cli/cli.h"

struct conversion {
    const struct graph *graph;
    struct config config;
    const char *path;
};

static void show_graph(FILE *out, void *context)
{
    const struct conversion *conversion = context;
    write_graph(out, conversion->graph, &conversion->config, conversion->path);
}

void run_convert(struct invocation *invocation)
{
    struct project *project = open_project(invocation, invocation->operands.at[0]);
    struct conversion conversion = {project->graph, .path = invocation->output ? invocation->output : "graph.yaml"};
    config_build(&conversion.config, &invocation->arena, &invocation->fault, script_catalog(project->script),
                 project->graph, &project->settings);
    write_output(invocation, show_graph, &conversion);
}
