/* What the commands share: opening, writing, and progress. */
#include "cli/cli.h"

#include "base/clock.h"

#include <signal.h>
#include <unistd.h>

static volatile sig_atomic_t interrupted;

struct project *open_project(struct invocation *invocation, const char *path)
{
    struct request request = invocation->request;
    request.path = path;
    struct project *project = project_open(&invocation->fault, &request);
    PUSH(&invocation->arena, invocation->projects, project);
    return project;
}

struct costing *keep_costing(struct invocation *invocation, struct costing *costing)
{
    PUSH(&invocation->arena, invocation->costings, costing);
    return costing;
}

#define PATIENCE_S 0.3

static bool show_progress(void *context, int done, int total);

const struct result *cost_project(struct invocation *invocation, struct project *project, const setting_array *settings)
{
    invocation->next_progress = seconds_now() + PATIENCE_S;
    stop_watch((struct progress){show_progress, invocation});
    const struct result *result = keep_costing(invocation, costing_new(&invocation->fault, project, settings))->result;
    end_progress(invocation);
    return result;
}

/* A script's totals are known once it has given them. */
static void meet_totals(struct invocation *invocation, struct project *project, const setting_array *choice)
{
    setting_array settings = settings_overlaid(&invocation->arena, &project->settings, choice);
    struct costing *costing = costing_try_totals(&invocation->fault, project, &settings);
    if (!costing && invocation->fault.kind == FAULT_SCRIPT)
        fail_again(&invocation->fault);
    costing_release(costing);
}

const struct total *find_total(struct invocation *invocation, struct project *project, const char *name)
{
    if (!total_named(name))
        meet_totals(invocation, project, &(setting_array){0});
    EACH (const char *const, text, invocation->over) {
        const char *listed = after_prefix(*text, "preset=");
        string_array presets = split_list(&invocation->arena, listed ? listed : "", ",");
        for (int i = 0; listed && i < presets.count && !total_named(name); i++)
            meet_totals(invocation, project,
                        &(setting_array){&(struct setting){.key = "preset", .value = presets.at[i]}, 1, 1});
    }
    return total_find(&invocation->fault, name);
}

void write_output(struct invocation *invocation, void (*writer)(FILE *, void *), void *context)
{
    end_progress(invocation);
    file_write(&invocation->fault, invocation->output, writer, context);
}

bool output_is_terminal(const struct invocation *invocation)
{
    return !invocation->output && isatty(STDOUT_FILENO);
}

static void note_interrupt(int number)
{
    interrupted = number;
}

static bool show_progress(void *context, int done, int total)
{
    struct invocation *invocation = context;
    double now = seconds_now();
    if (now >= invocation->next_progress && isatty(STDERR_FILENO)) {
        if (total)
            fprintf(stderr, "\r%d of %d (Ctrl-C stops)", done, total);
        else
            fprintf(stderr, "\r%d tried (Ctrl-C stops)", done);
        invocation->next_progress = now + 0.1;
        invocation->shows_progress = true;
    }
    return !interrupted;
}

static bool is_not_interrupted(void *context, int done, int total)
{
    (void)context, (void)done, (void)total;
    return !interrupted;
}

struct progress begin_progress(struct invocation *invocation)
{
    invocation->next_progress = seconds_now() + PATIENCE_S;
    stop_watch((struct progress){.step = is_not_interrupted});
    sigaction(SIGINT, &(struct sigaction){.sa_handler = note_interrupt, .sa_flags = (int)SA_RESETHAND}, NULL);
    return (struct progress){show_progress, invocation};
}

void end_progress(struct invocation *invocation)
{
    if (invocation->shows_progress)
        fprintf(stderr, "\r%40s\r", "");
    if (invocation->next_progress)
        signal(SIGINT, SIG_DFL);
    stop_watch((struct progress){0});
    invocation->shows_progress = false;
    invocation->next_progress = 0;
    /* Dying by the signal tells a calling shell to stop too. */
    if (interrupted)
        raise(SIGINT);
}

const char *new_preset_name(struct invocation *invocation, const struct catalog *catalog, const char *word)
{
    const char *stem = invocation->output ? path_stem(&invocation->arena, invocation->output) : "";
    const char *name = invocation->name ? invocation->name : *stem ? stem : word;
    preset_array presets = catalog_presets(catalog);
    EACH (const struct device *const, preset, presets) {
        if ((*preset)->file || !loosely_equal((*preset)->name, name))
            continue;
        if (!invocation->name)
            return arena_printf(&invocation->arena, "%s-%s", name, word);
        fprintf(stderr, "warning: %s is a shipped preset's name, so -p will refuse the file; choose another --name\n",
                (*preset)->name);
    }
    return name;
}
