/* The command line, once it is parsed, and the commands. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include "output/report.h"

enum { EXIT_DONE, EXIT_OVER_BUDGET, EXIT_BAD_INPUT };

struct invocation {
    struct arena arena;
    struct fault fault;
    string_array operands; /* after the command's name */
    struct request request;
    struct report_options report;
    const char *output, *format, *baseline, *largest, *figure, *pareto, *name;
    setting_array versus;
    string_array over;
    string_array ceilings, floors; /* of --max and --min */
    string_array bare_settings;    /* the arguments that were taken as KEY=VALUE */
    bool wants_report;             /* an option that only a report honours was given */
    bool keep_rates, levers, wants_help, wants_version;
    int devices, global_batch; /* 0 if not given */
    int status;

    /* Released when the command ends, however it ends. */
    ARRAY(struct project *) projects;
    ARRAY(struct costing *) costings;
    double next_progress;
    bool shows_progress;
};

struct command {
    const char *name, *operands, *description, *example;
    int least, most;
    const char *options;     /* those that it takes beside the common ones */
    enum format last_format; /* --format takes this one, and those before it */
    const char *writes;      /* extensions of its output, unless it takes --format; NULL if only its script knows */
    void (*run)(struct invocation *);
};

/* Ends with a row that has no name. The first is what a bare file gets. */
extern const struct command commands[];

/* options.c. Returns NULL if the options have been answered already, as --help is. */
const struct command *parse_arguments(struct invocation *invocation, int argc, char **argv);

/* output.c: takes the format from the output's name, and refuses a name that promises another kind of file. */
void fit_to_output(struct invocation *invocation, const struct command *command);

/* common.c */
struct project *open_project(struct invocation *invocation, const char *path);
struct costing *keep_costing(struct invocation *invocation, struct costing *costing);
const struct result *cost_project(struct invocation *invocation, struct project *project,
                                  const setting_array *settings);

/* As total_find, of the totals of the project's preset too, and of the presets that --over lists. */
const struct total *find_total(struct invocation *invocation, struct project *project, const char *name);
void write_output(struct invocation *invocation, void (*writer)(FILE *, void *), void *context);
bool output_is_terminal(const struct invocation *invocation);

/* That of --name, or else of the output file. `word` stands in for none, and sets it apart from a shipped name. */
const char *new_preset_name(struct invocation *invocation, const struct catalog *catalog, const char *word);

/* Shows progress on a terminal, and lets Ctrl-C stop the work between steps. */
struct progress begin_progress(struct invocation *invocation);
void end_progress(struct invocation *invocation);

/* report.c: writes the stack's command line, and sends the warnings to standard error. */
void output_launch(struct invocation *invocation, const struct result *result);

void run_explore(struct invocation *invocation);
void run_report(struct invocation *invocation);
void run_explain(struct invocation *invocation);
void run_diff(struct invocation *invocation);
void run_sweep(struct invocation *invocation);
void run_check(struct invocation *invocation);
void run_plan(struct invocation *invocation);
void run_advise(struct invocation *invocation);
void run_convert(struct invocation *invocation);
void run_fit(struct invocation *invocation);
void run_probe(struct invocation *invocation);
void run_list(struct invocation *invocation);
void run_script(struct invocation *invocation);

#endif
