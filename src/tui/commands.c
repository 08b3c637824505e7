/* The command line, and the actions that change or save the settings. */
#include "tui/actions.h"

#include "compare/diff.h"

#include <stdlib.h>

static const char *required(struct app *app, const char *argument, const char *usage)
{
    if (!*argument)
        fail(&app->fault, NOWHERE, "usage: :%s", usage);
    return argument;
}

const char *with_home(struct app *app, const char *path)
{
    const char *home = getenv("HOME");
    return home && after_prefix(path, "~/") ? arena_printf(&app->frame, "%s%s", home, path + 1) : path;
}

/* At the prompt, `exp` will do for weight.exp, as `seq` does everywhere for dim.seq. */
static const char *full_key(struct app *app, const char *key)
{
    enum class class;
    key = setting_key(&app->frame, app->history->project->graph, key);
    return class_find(key, &class) ? arena_printf(&app->frame, "weight.%s", class_names[class]) : key;
}

void do_set(struct app *app, const char *argument)
{
    string_array pairs = split_pairs(&app->frame, required(app, argument, "set KEY=VALUE ..."));
    setting_array edits = {0};
    EACH (const char *const, pair, pairs) {
        struct setting edit = setting_parse(&app->frame, &app->fault, "", *pair);
        settings_put(&app->frame, &edits,
                     (struct setting){.key = full_key(app, edit.key), .value = with_home(app, edit.value)});
    }
    app_edit_all(app, &edits);
}

void do_unset(struct app *app, const char *argument)
{
    const setting_array *settings = &app->history->current->settings;
    string_array keys = {&argument, 1, 1};
    setting_array edits = {0};
    /* A tensor's name may hold a space. */
    if (!settings_find(settings, required(app, argument, "unset KEY ...")))
        keys = split_list(&app->frame, argument, " ");
    EACH (const char *const, given, keys) {
        const char *key = full_key(app, *given);
        if (*key && !settings_find(settings, key))
            fail(&app->fault, NOWHERE, "'%s' is not among your edits; Tab after :unset lists them", key);
        if (*key && !settings_find(&edits, key))
            PUSH(&app->frame, edits, (struct setting){.key = key});
    }
    app_edit_all(app, &edits);
}

void do_write_anyway(struct app *app, const char *argument)
{
    history_save(app->history, &app->fault, *argument ? with_home(app, argument) : NULL);
    app->wrote = true;
    app_say(app, false, "Wrote the scenario %s", app->history->saved_path);
}

static void answer_write(struct app *app, const char *answer)
{
    if (among_words("y", answer))
        do_write_anyway(app, app->prompt.key);
    else
        app_say(app, false, "Nothing was written.");
}

static void answer_write_and_quit(struct app *app, const char *answer)
{
    answer_write(app, answer);
    app->quit = among_words("y", answer);
}

/* `question` is put to the user if the file is another graph's scenario, and otherwise answered with yes. */
static void write_asking(struct app *app, const char *argument, const struct prompt_kind *question)
{
    const char *path = *argument ? with_home(app, argument) : app->history->saved_path;
    bool asks = path && is_scenario_of_another(app->history->project, path);
    if (asks)
        prompt_open(app, question,
                    arena_printf(&app->frame, "%s is another graph's scenario.   y: replace it   Esc: keep it",
                                 shortened(&app->frame, path, 20)),
                    "");
    app->prompt.key = arena_strdup(&app->modal, argument);
    if (!asks)
        question->accept(app, "y");
}

void do_write(struct app *app, const char *argument)
{
    static const struct prompt_kind question = {answer_write, .one_key = true};
    write_asking(app, argument, &question);
}

void do_write_and_quit(struct app *app, const char *argument)
{
    static const struct prompt_kind question = {answer_write_and_quit, .one_key = true};
    write_asking(app, argument, &question);
}

struct exporting {
    struct app *app;
    struct report_options options;
    const char *path;
    const char *command; /* if it is the stack's command line that is wanted */
};

static void export_report(FILE *out, void *context)
{
    const struct exporting *exporting = context;
    const struct view *view = views[exporting->app->view];
    if (exporting->command)
        write_launch(out, exporting->command);
    else if (view->export && exporting->options.format < FORMAT_HTML)
        view->export(exporting->app, out, &exporting->options);
    else
        write_report(out, app_result(exporting->app), &exporting->options);
}

static void export_graph(FILE *out, void *context)
{
    const struct exporting *exporting = context;
    const struct costing *costing = app_costing(exporting->app);
    struct arena *arena = &exporting->app->frame;
    const struct graph *graph = result_graph(costing->result);
    struct config config;
    config_build(&config, arena, &exporting->app->fault, script_catalog(costing->project->script), graph,
                 &costing->settings);
    write_graph(out, graph, &config, exporting->path);
}

static bool names_graph(const char *path)
{
    return has_suffix(path, ".yaml") || has_suffix(path, ".yml");
}

static void export_to(struct app *app, const char *path)
{
    struct exporting exporting = {app, DEFAULT_REPORT_OPTIONS, .path = path};
    bool is_graph = names_graph(path);
    exporting.options.quiet = true;
    if (!is_graph && !format_of_path(path, &exporting.options.format))
        fail(&app->fault, NOWHERE, "the name must end in .yaml for the graph, or for the report in %s",
             format_extensions(&app->frame, FORMAT_TRACE));
    if (!app_result(app))
        fail(&app->fault, NOWHERE, "there are no costs to export until the graph is valid");
    if (exporting.options.format == FORMAT_LAUNCH)
        exporting.command = launch_command(app_result(app), &app->frame, &app->fault);
    require_expendable(&app->fault, path, is_graph);
    file_write(&app->fault, path, is_graph ? export_graph : export_report, &exporting);
    const char *warning = is_graph ? warning_of_scripts(&app->frame, result_graph(app_result(app))) : NULL;
    app_say(app, false, "Wrote %s%s%s%s", is_graph ? "the graph, with your edits, to " : "", path, warning ? "; " : "",
            warning ? warning : "");
}

static void answer_export(struct app *app, const char *answer)
{
    if (among_words("y", answer))
        export_to(app, app->prompt.key);
    else
        app_say(app, false, "Nothing was written.");
}

/* A graph is exported to be edited by hand, so an earlier one may hold work. */
void do_export(struct app *app, const char *argument)
{
    static const struct prompt_kind question = {answer_export, .one_key = true};
    const char *path = with_home(app, required(app, argument, "export FILE"));
    if (!names_graph(path) || file_holds(path) != HOLDS_GENERATED) {
        export_to(app, path);
        return;
    }
    prompt_open(app, &question,
                arena_printf(&app->frame, "%s exists, and may have been edited.   y: replace it   Esc: keep it",
                             shortened(&app->frame, path, 14)),
                "");
    app->prompt.key = arena_strdup(&app->modal, path);
}

static void answer_quit(struct app *app, const char *answer)
{
    if (among_words("y s w", answer))
        do_write_and_quit(app, "");
    else
        app->quit = among_words("n q", answer);
}

void do_quit(struct app *app, const char *argument)
{
    static const struct prompt_kind question = {answer_quit, .one_key = true};
    app->quit = *argument == '!' || !history_unsaved(app->history);
    if (!app->quit)
        prompt_open(app, &question, "Unsaved edits. y: save as a scenario and quit   n: quit anyway   Esc: stay", "");
}

void do_step_history(struct app *app, const char *argument)
{
    struct costing *before = costing_hold(app->history->current);
    bool undoes = *argument == '-';
    app_refresh(app);
    if (!history_step(app->history, undoes ? -1 : 1))
        app_say(app, false, "There is nothing to %s.", undoes ? "undo" : "redo");
    else if (before->result && app_result(app))
        app_say(app, false, "%s: %s", undoes ? "Undone, back to" : "Redone",
                describe_differences(before->result, app_result(app), &app->frame));
    costing_release(before);
}

void do_step_stage(struct app *app, const char *direction)
{
    const struct result *result = app_result(app);
    if (!result || result->stages.count < 2)
        fail(&app->fault, NOWHERE, "there is one stage; :set pp=4 makes a pipeline of four");
    int by = *direction == '}' ? 1 : result->stages.count - 1;
    app_edit(app, "stage", format_exact((result->stage + by) % result->stages.count).text);
}

void do_pin(struct app *app, const char *unused)
{
    (void)unused;
    history_pin(app->history);
    app_refresh(app);
    app_say(app, false, "These costs are now the baseline; changes are shown against them.");
}

void do_show_warnings(struct app *app, const char *unused)
{
    const struct result *result = app_result(app);
    (void)unused;
    pager_open(app, "Warnings");
    if (app->broken[0])
        PUSH(&app->modal, app->pager.lines, arena_printf(&app->modal, " %s", app->broken));
    for (int i = 0; result && i < result->warnings.count; i++)
        PUSH(&app->modal, app->pager.lines, arena_printf(&app->modal, " %s", result->warnings.at[i]));
    if (!app->pager.lines.count)
        PUSH(&app->modal, app->pager.lines, " There are none.");
}

static void add_log(struct app *app, const char *title, const struct print_log *log)
{
    if (!log->count)
        return;
    PUSH(&app->modal, app->pager.lines, title);
    EACH (const char *const, line, log->lines)
        PUSH(&app->modal, app->pager.lines, arena_printf(&app->modal, " %s", *line));
    if (log->count > log->lines.count)
        PUSH(&app->modal, app->pager.lines,
             arena_printf(&app->modal, " ... and %.0f more; `graphcost report` prints them all",
                          log->count - log->lines.count));
}

void do_show_log(struct app *app, const char *unused)
{
    (void)unused;
    pager_open(app, "What the scripts printed");
    add_log(app, "While loading", &app->history->record.loading);
    add_log(app, "Before the last failure", &app->history->record.costing);
    add_log(app, "While making these costs", &app_costing(app)->printed);
    if (!app->pager.lines.count)
        PUSH(&app->modal, app->pager.lines, " Nothing. A script's print() writes here.");
}

static const struct action *find_command(struct app *app, const char *name, const struct keymap **keymap)
{
    static const char *const short_forms[][2] = {
        {"q", "quit"}, {"q!", "quit!"}, {"w", "write"}, {"w!", "write!"}, {"x", "wq"}};
    struct nearest nearest = {.wanted = name};
    keymap_array keymaps = all_keymaps(&app->frame);
    for (size_t i = 0; i < LENGTH(short_forms); i++)
        name = equal(name, short_forms[i][0]) ? short_forms[i][1] : name;
    for (int i = 0; i < keymaps.count; i++) {
        *keymap = keymaps.at[i];
        for (const struct action *action = (*keymap)->actions; action->description; action++) {
            const char *own = arena_string(&app->frame, action->command, strcspn(action->command, " "));
            if (equal(own, name))
                return action;
            nearest_offer(&nearest, own);
        }
    }
    fail(&app->fault, NOWHERE, "unknown command '%s'%s", name, nearest_advice(&nearest));
}

static void run_command(struct app *app, const char *line)
{
    size_t length = strcspn(line, " ");
    if (!length)
        return;
    if (!app->commands.count || !equal(app->commands.at[app->commands.count - 1], line))
        PUSH(&app->arena, app->commands, arena_strdup(&app->arena, line));
    const struct keymap *keymap;
    const struct action *action = find_command(app, arena_string(&app->frame, line, length), &keymap);
    const char *argument = line + length + strspn(line + length, " ");
    if (*argument && action->run == edit_setting) {
        app_edit(app, action->argument, with_home(app, argument));
        return;
    }
    if (*argument && !strchr(action->command, ' '))
        fail(&app->fault, NOWHERE, ":%s takes no argument", action->command);
    show_view_with(app, keymap);
    action->run(app, *argument || !action->argument ? argument : action->argument);
}

void open_command_line(struct app *app, const char *unused)
{
    static const struct prompt_kind kind = {run_command, .complete = complete_command, .recalls = true};
    (void)unused;
    prompt_open(app, &kind, ":", "");
}
