/* The one table that keys, commands, the footer and the help all come from. */
#include "tui/actions.h"

#include "tui/outline.h"

static action_fn do_help;

#define NODES (1 << VIEW_NODES)
#define SWEEP (1 << VIEW_SWEEP)

/* clang-format off */
const struct action actions[] = {
    {"? F1", "help", ANYWHERE, do_help, "", "help", "this help"},
    {"q", "quit", ANYWHERE, do_quit, "", NULL, "quit; asks if there are unsaved edits"},
    {"", "quit!", ANYWHERE, do_quit, "!", NULL, "quit without asking"},
    {"1 2 3 4 5 6 7", "view N", ANYWHERE, do_switch_view, NULL, NULL, "switch to a view"},
    {"Tab", "settings", IN_VIEWS, do_toggle_settings, "", "settings", "go to the settings pane, and back"},
    {"Tab", "", IN_PANE, do_toggle_settings, "", "back", "go back to the view"},
    {"j k Down Up", "", ANYWHERE, NULL, "", NULL, "move down and up"},
    {"g G PgDn PgUp", "", ANYWHERE, NULL, "", NULL, "first, last, and by pages"},
    {"Esc", "", ANYWHERE, do_cancel, "", NULL, "cancel: close the details, the filter or the pane"},

    {"Enter e", "", IN_PANE, pane_edit, "", "edit", "type a value or an expression; the figures follow"},
    {"+ l Right =", "", IN_PANE, pane_step, "+", "more", "one more, or 10% more of a rate"},
    {"- h Left", "", IN_PANE, pane_step, "-", "less", "one less, or 10% less of a rate"},
    {"*", "", IN_PANE, pane_step, "*", "double", "double"},
    {"/", "", IN_PANE, pane_step, "/", "halve", "halve"},
    {"d Del Backspace", "", IN_PANE, pane_reset, "", "reset", "back to the file's or the preset's value"},

    {"x", "", SWEEP, sweep_pick_setting, "", "setting", "choose the setting to sweep"},
    {"y", "", SWEEP, sweep_pick_figure, "", "figure", "choose the figure to chart"},
    {"e", "sweep KEY=VALUES", SWEEP, sweep_edit_range, "", "range", "type the range: 1,2,4 or 1..64 or 128..8192:x2"},
    {"Enter", "", SWEEP, sweep_take_point, "", "apply", "set the setting to this point's value"},
    {"z", "zoom", 1 << VIEW_MEMORY, do_toggle, "zoom", "zoom", "chart the activations alone"},
    {"b", "", 1 << VIEW_COMPARE, do_pin, "", "pin baseline", "make the present costs the baseline"},

    {"Enter Space", "", AT_NODES, do_open, "toggle", "open", "open or close a block, or a node's details"},
    {"e", "edit", AT_NODES, edit_from_node, "", "edit", "edit a dim, or a shape or dtype that the node reads"},
    {"i", "details", AT_NODES, do_details, "", NULL, "show or hide the details: operands, formulas, kernels"},
    {"J", "", AT_NODES, do_scroll_details, "+", NULL, "scroll the details down"},
    {"K", "", AT_NODES, do_scroll_details, "-", NULL, "scroll the details up"},
    {"[", "producer", AT_NODES, do_jump, "producer", NULL, "jump to a node that feeds this one"},
    {"]", "consumer", AT_NODES, do_jump, "consumer", NULL, "jump to a node that reads this one"},
    {"/", "search TEXT", AT_NODES, do_search, "", "search", "search names and operators, as you type"},
    {"n", "", AT_NODES, do_search_again, "+", NULL, "next match"},
    {"N", "", AT_NODES, do_search_again, "-", NULL, "previous match"},

    {"p", "preset", ANYWHERE, edit_setting, "preset", "preset", "choose the hardware, seeing each one's total"},
    {"f", "fusion", ANYWHERE, edit_setting, "fusion", "fusion", "choose the fusion heuristic"},
    {"u", "undo", ANYWHERE, do_step_history, "-", "undo", "undo an edit"},
    {"C-r", "redo", ANYWHERE, do_step_history, "+", NULL, "redo"},
    {"b", "baseline", ANYWHERE, do_pin, "", NULL, "make the present costs the baseline"},
    {"w", "warnings", ANYWHERE, do_show_warnings, "", NULL, "list the warnings"},
    {":", "", ANYWHERE, open_command_line, "", "command", "type a command; Tab completes, Up recalls"},
    {"", "set KEY=VALUE", ANYWHERE, do_set, "", NULL, "change any setting"},
    {"", "unset KEY", ANYWHERE, do_unset, "", NULL, "remove an edit"},
    {"", "write [FILE]", ANYWHERE, do_write, "", NULL, "save the edits as a scenario"},
    {"", "wq [FILE]", ANYWHERE, do_write_and_quit, "", NULL, "save, and quit"},
    {"", "export FILE", ANYWHERE, do_export, "", NULL, "write the report: .json, .csv, .md or .txt"},
    {"C-l C-z", "", ANYWHERE, NULL, "", NULL, "redraw; suspend"},

    {"l Right", "", IN_OUTLINES, do_open, "", NULL, "open a block, or go into it"},
    {"h Left", "", IN_OUTLINES, do_close, "", NULL, "close a block, or go to the one above"},
    {"L", "expand", IN_OUTLINES, do_open_all, "open", NULL, "open every block"},
    {"H", "collapse", IN_OUTLINES, do_open_all, "", NULL, "close every block"},
    {"F", "filter TEXT", IN_OUTLINES, do_filter, "", "filter", "show only nodes whose name, operator or bound matches"},
    {"s", "sort COLUMN", IN_TABLES, do_sort, "", "sort", "choose the column to sort by"},
    {"S", "reverse", IN_TABLES, do_toggle, "reverse", NULL, "reverse the sort"},
    {"o", "order", IN_TABLES, do_toggle, "order", NULL, "running order, or largest first"},
    {"c", "columns", IN_TABLES, do_columns, "", "columns", "choose the columns"},
    {"z", "folded", IN_TABLES, do_toggle, "folded", NULL, "show or hide folded nodes"},
    {"t", "flat", NODES, do_toggle, "flat", "flat", "a flat list, or the tree"},
    {"r", "repeats", NODES, do_toggle, "repeats", NULL, "each repeated block apart, or as one row"},
    {0},
};
/* clang-format on */

static unsigned context_of(const struct app *app)
{
    return app->in_settings ? IN_PANE : 1U << app->view;
}

static bool has_key(const struct action *action, int key)
{
    const char *names = action->keys;
    for (size_t length; *names; names += length + (names[length] != '\0'))
        if (key_named(names, length = strcspn(names, " ")) == key)
            return true;
    return false;
}

bool run_key(struct app *app, int key)
{
    if (app->in_settings ? pane_move(app, key) : move_by_key(&app->cursors[app->view], view_rows(app), key)) {
        app->details_top = 0;
        outline_note_cursor(app);
        return true;
    }
    for (const struct action *action = actions; action->description; action++) {
        if (action->run && action->where & context_of(app) && has_key(action, key)) {
            action->run(app, action->argument ? action->argument : arena_printf(&app->frame, "%c", key));
            return true;
        }
    }
    return false;
}

const char *footer_hints(struct app *app, int width)
{
    static const char quit[] = "q quit";
    struct text hints = {.arena = &app->frame};
    width -= (int)sizeof quit;
    for (const struct action *action = actions; action->description; action++) {
        if (!action->hint || !(action->where & context_of(app)))
            continue;
        const char *hint =
            arena_printf(&app->frame, "%.*s %s\t", (int)strcspn(action->keys, " "), action->keys, action->hint);
        if ((width -= (int)strlen(hint) + 1) >= 0)
            text_add(&hints, hint);
    }
    text_add(&hints, quit);
    return text_string(&hints);
}

static void do_help(struct app *app, const char *unused)
{
    static const struct {
        const char *title;
        unsigned where[3];
    } sections[] = {
        {"Everywhere", {ANYWHERE, IN_VIEWS}},
        {"In the settings pane", {IN_PANE}},
        {"On a node", {AT_NODES}},
        {"In Nodes, Ops and Fusion", {IN_OUTLINES, IN_TABLES, NODES}},
        {"In Sweep", {SWEEP}},
        {"In Memory", {1 << VIEW_MEMORY}},
    };
    struct arena *arena = &app->modal;
    (void)unused;
    pager_open(app, "Help");
    for (size_t i = 0; i < LENGTH(sections); i++) {
        PUSH(arena, app->pager.lines, sections[i].title);
        for (const struct action *action = actions; action->description; action++) {
            if (action->where != sections[i].where[0] && action->where != sections[i].where[1] &&
                action->where != sections[i].where[2])
                continue;
            const char *command = *action->command ? arena_printf(arena, ":%s", action->command) : "";
            const char *how = *action->keys && strlen(action->keys) + strlen(command) > 19
                                  ? action->keys
                                  : arena_printf(arena, "%s%s%s", action->keys, *action->keys ? "  " : "", command);
            PUSH(arena, app->pager.lines, arena_printf(arena, "  %-22s%s", how, action->description));
        }
    }
    PUSH(arena, app->pager.lines, "Columns");
    for (int i = 0; i < COLUMN_COUNT; i++)
        PUSH(arena, app->pager.lines, arena_printf(arena, "  %-22s%s", columns[i].title, columns[i].description));
    PUSH(arena, app->pager.lines, "Units");
    PUSH(arena, app->pager.lines, "  k, M, G and T are powers of 1000. ? is a figure that cannot be known.");
}
