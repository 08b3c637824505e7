/* The commands that cost one graph once, and show it. */
#include "cli/cli.h"

#include "tui/tui.h"

struct showing {
    struct invocation *invocation;
    const struct result *result;
    int node;
};

static void show_report(FILE *out, void *context)
{
    const struct showing *showing = context;
    write_report(out, showing->result, &showing->invocation->report);
}

static void show_launch(FILE *out, void *command)
{
    write_launch(out, command);
}

void output_launch(struct invocation *invocation, const struct result *result)
{
    const char *command = launch_command(result, &invocation->arena, &invocation->fault);
    write_output(invocation, show_launch, arena_strdup(&invocation->arena, command));
    write_warnings(stderr, &result->warnings, &invocation->report);
}

void run_report(struct invocation *invocation)
{
    struct project *project = open_project(invocation, invocation->operands.at[0]);
    struct showing showing = {invocation, cost_project(invocation, project, &project->settings), -1};
    if (invocation->report.format == FORMAT_LAUNCH)
        output_launch(invocation, showing.result);
    else
        write_output(invocation, show_report, &showing);
}

void run_explore(struct invocation *invocation)
{
    if (invocation->wants_report || !output_is_terminal(invocation) || !terminal_is_capable()) {
        run_report(invocation);
        return;
    }
    invocation->request.path = invocation->operands.at[0];
    explore(&invocation->fault, &invocation->request, &invocation->report);
}

static void show_explanation(FILE *out, void *context)
{
    const struct showing *showing = context;
    struct invocation *invocation = showing->invocation;
    string_array lines = {0};
    if (showing->node >= 0)
        lines = explain_node(showing->result, &invocation->arena, showing->node);
    if (showing->node < 0 || showing->result->summary.likely_high > 0)
        add_range_lines(&lines, showing->result, &invocation->arena);
    for (int i = 0; i < lines.count; i++) {
        fputs(i && lines.at[i][0] != ' ' ? "\n" : "", out);
        write_wrapped(out, lines.at[i], invocation->report.width, "      ");
    }
    invocation->report.format = FORMAT_TABLE;
    write_warnings(out, &showing->result->warnings, &invocation->report);
}

/* A node's name may hold a =, and so have been taken for a setting. */
static void take_back_node(struct invocation *invocation, struct project *project)
{
    const char *word = invocation->bare_settings.at[0], *last = path_base(word);
    if (!symbol_find(&project->graph->symbols, word) && !symbol_find(&project->graph->symbols, last))
        return;
    settings_remove(&project->settings, setting_parse(&invocation->arena, &invocation->fault, "", word).key);
    PUSH(&invocation->arena, invocation->operands, word);
}

void run_explain(struct invocation *invocation)
{
    struct project *project = open_project(invocation, invocation->operands.at[0]);
    if (invocation->operands.count == 1 && invocation->bare_settings.count)
        take_back_node(invocation, project);
    struct showing showing = {invocation, cost_project(invocation, project, &project->settings), -1};
    const struct plan *plan = showing.result->plan;
    if (invocation->operands.count == 1) {
        write_output(invocation, show_explanation, &showing);
        return;
    }
    struct nearest node = {.wanted = invocation->operands.at[1]}, output = node;
    if ((showing.node = plan_find_node(plan, &node)) < 0) {
        int tensor = plan_find_tensor(plan, &output);
        showing.node = tensor < 0 ? -1 : plan->tensors.at[tensor].producer;
    }
    if (showing.node < 0)
        showing.node = node_listed_as(showing.result, node.wanted);
    if (showing.node < 0)
        fail(&invocation->fault, IN_FILE(plan->graph->path), "there is no node '%s'%s", node.wanted,
             showing.result->stages.count == 1
                 ? nearest_advice(&node)
                 : arena_printf(&invocation->arena, " on stage %d, and stage=N lists another%s", showing.result->stage,
                                nearest_advice(&node)));
    write_output(invocation, show_explanation, &showing);
}
