/* What keys and commands do. actions.c has the table; these are the functions behind its rows. */
#ifndef TUI_ACTIONS_H
#define TUI_ACTIONS_H

#include "tui/knobs.h"

/* Where an action's keys apply: one bit for each view, and one for the settings pane. */
enum {
    IN_PANE = 1 << VIEW_COUNT,
    IN_VIEWS = IN_PANE - 1,
    ANYWHERE = IN_VIEWS | IN_PANE,
    IN_TABLES = 1 << VIEW_NODES | 1 << VIEW_OPS,
    IN_OUTLINES = IN_TABLES | 1 << VIEW_FUSION,
    AT_NODES = IN_VIEWS & ~(1 << VIEW_SWEEP),
};

/* `argument` is the command's, or the row's own for a key; never NULL. */
typedef void action_fn(struct app *app, const char *argument);

struct action {
    const char *keys;    /* separated by spaces */
    const char *command; /* its name, then any argument for the help */
    unsigned where;
    action_fn *run; /* NULL for a row that only documents */
    const char *argument;
    const char *hint; /* for the footer, in the order of the table */
    const char *description;
};

/* Ends with a row that has no description. */
extern const struct action actions[];

/* commands.c */
action_fn do_set, do_unset, do_write, do_export, do_quit, do_write_and_quit, do_step_history, do_pin, do_show_warnings;

/* browse.c */
action_fn do_switch_view, do_toggle_settings, do_cancel, do_open, do_close, do_open_all, do_toggle, do_details,
    do_scroll_details, do_jump, do_sort, do_columns, do_search, do_search_again, do_filter;

#endif
