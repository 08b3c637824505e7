#include "cli/cli.h"

#include <locale.h>
#include <signal.h>

/* clang-format off */
const struct command commands[] = {
    {"explore", "FILE", "the explorer on a terminal, else a report; the default", 1, 1,
     "format by depth sort top columns measured", run_explore},
    {"report", "FILE", "each node's costs, and the totals", 1, 1, "format by depth sort top columns measured", run_report},
    {"explain", "FILE NODE", "a node's formulas, kernel and fusion decisions", 2, 2, "measured", run_explain},
    {"diff", "FILE [FILE]", "two graphs, or one under two settings", 1, 2, "format top vs", run_diff},
    {"sweep", "FILE", "the totals over ranges of settings", 1, 1, "format over figure", run_sweep},
    {"check", "FILE", "budgets for CI, and the largest size within them", 1, 1, "format max baseline largest measured",
     run_check},
    {"convert", "FILE", "any input as graph YAML", 1, 1, "", run_convert},
    {"fit", "MEASUREMENTS...", "a preset fitted to timings", 1, ANY, "name keep-rates", run_fit},
    {"list", "TOPIC", "presets, fusion, ops, settings or columns", 1, 1, "format", run_list},
    {"run", "SCRIPT [ARGS]", "a Lua script", 1, ANY, "", run_script},
    {0},
};
/* clang-format on */

struct arguments {
    struct invocation *invocation;
    int count;
    char **words;
};

static void run(void *context)
{
    struct arguments *arguments = context;
    const struct command *command = parse_arguments(arguments->invocation, arguments->count, arguments->words);
    if (command)
        command->run(arguments->invocation);
}

int main(int argc, char **argv)
{
    struct invocation invocation = {.report = DEFAULT_REPORT_OPTIONS};
    /* Only characters follow the locale; numbers are read and written one way everywhere. */
    setlocale(LC_CTYPE, "");
    signal(SIGXFSZ, SIG_IGN);
    bool done = attempt(&invocation.fault, run, &(struct arguments){&invocation, argc, argv});
    end_progress(&invocation);
    if (!done)
        fprintf(stderr, "%s%s\n",
                invocation.fault.reason ? "" : "graphcost: ", printable(&invocation.arena, invocation.fault.message));
    for (int i = 0; i < invocation.costings.count; i++)
        costing_release(invocation.costings.at[i]);
    while (invocation.projects.count)
        project_release(invocation.projects.at[--invocation.projects.count]);
    arena_free(&invocation.arena);
    return done ? invocation.status : EXIT_BAD_INPUT;
}
