#include "cli/cli.h"

#include <locale.h>
#include <signal.h>

/* clang-format off */
const struct command commands[] = {
    {"explore", "FILE", "the explorer on a terminal, else a report; the default", "config.json -p h100 seq=8k",
     1, 1, "format by depth sort top unfold columns measured", FORMAT_TRACE, "", run_explore},
    {"report", "FILE", "each node's costs, and the totals", "model.onnx -p a100 --by op",
     1, 1, "format by depth sort top unfold columns measured", FORMAT_TRACE, "", run_report},
    {"explain", "FILE [NODE]", "a node's formulas and kernel, and what widens the range", "gpt2.yaml layer.0/qkv -p h100",
     1, 2, "measured", FORMAT_TABLE, "txt md markdown", run_explain},
    {"diff", "FILE [FILE]", "two graphs, or one under two settings", "config.json -p h100 --vs fusion=flash --by op",
     1, 2, "format by depth top unfold vs", FORMAT_MARKDOWN, "", run_diff},
    {"sweep", "FILE", "the totals over ranges of settings", "config.json -p h100 --over seq=128..8k:x2",
     1, 1, "format over figure pareto levers", FORMAT_MARKDOWN, "", run_sweep},
    {"check", "FILE", "budgets for CI, and the largest size within them",
     "config.json -p h100 --max time=50ms --largest batch",
     1, 1, "format max min baseline largest measured", FORMAT_MARKDOWN, "", run_check},
    {"plan", "FILE", "the best layouts of a job on a cluster, ranked",
     "config.json -p h100 mode=train --devices 64 --global-batch 256",
     1, 1, "format top devices global-batch max min over", FORMAT_LAUNCH, "", run_plan},
    {"advise", "FILE", "the edits that would save most, ranked", "config.json -p h100 mode=train seq=8k",
     1, 1, "format top", FORMAT_MARKDOWN, "", run_advise},
    {"convert", "FILE", "any input as graph YAML", "model.onnx -o model.yaml",
     1, 1, "", FORMAT_TABLE, "yaml yml", run_convert},
    {"fit", "MEASUREMENTS...", "a preset fitted to timings", "-p h100 -o mine.lua timings.csv",
     1, ANY, "name keep-rates", FORMAT_TABLE, "lua", run_fit},
    {"probe", "", "a preset for this machine, timed in a few seconds", "-o here.lua",
     0, 0, "name", FORMAT_TABLE, "lua", run_probe},
    {"list", "TOPIC [OF]", "presets, fusion, stacks, ops, settings, dims and more", "dims config.json",
     1, 2, "format", FORMAT_MARKDOWN, "", run_list},
    {"run", "SCRIPT [ARGS]", "a Lua script", "rank-presets.lua config.json",
     1, ANY, "", FORMAT_TABLE, NULL, run_script},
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
    arena_keep_pages();
    bool done = attempt(&invocation.fault, run, &(struct arguments){&invocation, argc, argv});
    end_progress(&invocation);
    if (!done)
        fprintf(stderr, "%s%s\n%s",
                invocation.fault.reason ? "" : "graphcost: ", printable(&invocation.arena, invocation.fault.message),
                invocation.fault.example ? invocation.fault.example : "");
    for (int i = 0; i < invocation.costings.count; i++)
        costing_release(invocation.costings.at[i]);
    while (invocation.projects.count)
        project_release(invocation.projects.at[--invocation.projects.count]);
    arena_free(&invocation.arena);
    return done ? invocation.status : EXIT_BAD_INPUT;
}
