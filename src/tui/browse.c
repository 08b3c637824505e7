/* The actions that change what is looked at, and no cost. */
#include "tui/actions.h"
#include "tui/outline.h"

static bool in_outline(const struct app *app)
{
    return IN_OUTLINES >> app->view & 1;
}

void do_switch_view(struct app *app, const char *argument)
{
    for (enum view_id id = VIEW_NODES; id < VIEW_COUNT; id++) {
        if ((argument[0] == '1' + (int)id && !argument[1]) || loosely_equal(argument, views[id]->title)) {
            app->view = id;
            app->in_settings = !app_result(app);
            return;
        }
    }
    fail(&app->fault, NOWHERE, "the views are numbered 1 to %d", VIEW_COUNT);
}

void do_toggle_settings(struct app *app, const char *unused)
{
    (void)unused;
    app->in_settings = !app->in_settings;
}

static void set_filter(struct app *app, const char *text)
{
    app->filter = arena_strdup(&app->arena, text);
    app_refresh(app);
}

void do_cancel(struct app *app, const char *unused)
{
    (void)unused;
    if (app->in_settings)
        app->in_settings = false;
    else if (app->shows_details)
        app->shows_details = false;
    else if (*app->filter)
        set_filter(app, "");
}

void do_details(struct app *app, const char *unused)
{
    (void)unused;
    app->shows_details = !app->shows_details;
    app->details_top = 0;
}

void do_open(struct app *app, const char *toggles)
{
    if (!(in_outline(app) && outline_open(app, *toggles)) && selected_node(app) >= 0 &&
        (*toggles || !app->shows_details))
        do_details(app, "");
}

void do_close(struct app *app, const char *unused)
{
    (void)unused;
    outline_close(app);
}

void do_open_all(struct app *app, const char *open)
{
    outline_open_all(app, *open);
}

void do_scroll_details(struct app *app, const char *direction)
{
    app->details_top = MAX(app->details_top + (*direction == '+' ? 3 : -3), 0);
}

void do_toggle(struct app *app, const char *what)
{
    bool in_order = app->sort < 0;
    const struct {
        const char *name;
        bool *flag;
        const char *off, *on;
    } toggles[] = {
        {"flat", &app->flat, "A tree by block.", "A flat list."},
        {"folded", &app->shows_folded, "Folded nodes are hidden.", "Folded nodes are shown."},
        {"repeats", &app->unfolds_repeats, "Identical repeats share a row.", "Each repeat has its own row."},
        {"reverse", &app->reversed, "Largest first.", "Smallest first."},
        {"order", &in_order, "Largest first.", "In running order."},
        {"zoom", &app->zooms_memory, "All that is resident.", "Activations alone."},
    };
    int node = selected_node(app);
    for (size_t i = 0; i < LENGTH(toggles); i++)
        if (equal(what, toggles[i].name))
            app_say(app, false, "%s", (*toggles[i].flag = !*toggles[i].flag) ? toggles[i].on : toggles[i].off);
    app->sort = in_order ? -1 : app->sort < 0 ? COLUMN_LATENCY : app->sort;
    app_refresh(app);
    if (node >= 0 && in_outline(app) && app->cursors[app->view].at)
        outline_go_to(app, node);
}

static void go_to(struct app *app, int node)
{
    app->details_top = 0;
    if (in_outline(app) && outline_go_to(app, node))
        return;
    app->view = VIEW_NODES;
    if (outline_go_to(app, node))
        return;
    set_filter(app, "");
    outline_go_to(app, node);
}

static void choose_node(struct app *app, const struct pick *pick)
{
    int64_t node;
    if (parse_integer(pick->value, &node))
        go_to(app, (int)node);
}

static void offer_node(struct app *app, int node)
{
    enum { MOST_OFFERED = 200 };
    const struct plan *plan = app_result(app)->plan;
    struct label number = format_exact(node);
    for (int i = 0; i < app->picker.picks.count; i++)
        node = equal(app->picker.picks.at[i].value, number.text) ? -1 : node;
    if (node >= 0 && app->picker.picks.count < MOST_OFFERED)
        picker_add(app, plan_node_name(plan, &app->frame, node), plan->nodes.at[node].op->name, number.text, false);
}

void do_jump(struct app *app, const char *direction)
{
    int index = selected_node(app);
    bool back = equal(direction, "producer");
    if (index < 0)
        fail(&app->fault, NOWHERE, "select a node first");
    const struct result *result = app_result(app);
    const struct plan_node *node = &result->plan->nodes.at[index];
    struct picker *picker = picker_open(app, back ? "Go to which producer?" : "Go to which consumer?", choose_node);
    for (int i = 0; back && i < node->operand_count; i++)
        offer_node(app, plan_operands(result->plan, node)[i] < 0
                            ? -1
                            : result_source(result, plan_operands(result->plan, node)[i]));
    for (int i = 0; !back && i < node->output_count; i++) {
        int storage = result->tensors[node->first_output + i].storage;
        for (int j = result->first_reader[storage]; j < result->first_reader[storage + 1]; j++)
            offer_node(app, result->readers[j].node);
    }
    if (picker->picks.count == 1) {
        picker_key(app, KEY_CODE_ENTER);
    } else if (!picker->picks.count) {
        close_modals(app);
        app_say(app, false, back ? "It reads only inputs, params and what is folded." : "No node reads it.");
    }
}

static void sort_by(struct app *app, const char *column)
{
    app->sort = (int)column_find(&app->fault, column);
    app->reversed = false;
    app->cursors[app->view].at = 0;
    app->outlines[app->view].cursor_key = 0;
    app_refresh(app);
}

static void choose_sort(struct app *app, const struct pick *pick)
{
    sort_by(app, pick->value);
}

void do_sort(struct app *app, const char *column)
{
    if (*column) {
        sort_by(app, column);
        return;
    }
    picker_open(app, "Sort by", choose_sort);
    for (int i = 0; i < COLUMN_COUNT; i++)
        picker_add(app, columns[i].title, columns[i].description, columns[i].key, i == app->sort);
}

static void choose_column(struct app *app, const struct pick *pick)
{
    enum column_id id = column_find(&app->fault, pick->value);
    app->columns[id] = app->pinned_columns[id] = pick->marked;
}

void do_columns(struct app *app, const char *unused)
{
    (void)unused;
    picker_open(app, "Columns", choose_column)->stays_open = true;
    for (int i = COLUMN_NAME + 1; i < COLUMN_COUNT; i++)
        picker_add(app, columns[i].title, columns[i].description, columns[i].key, app->columns[i]);
}

static bool find_in_list(struct app *app, const char *text, int direction)
{
    struct cursor *cursor = &app->cursors[app->view];
    const struct plan *plan = app_result(app)->plan;
    for (int count = view_rows(app), step = direction != 0; step <= count; step++) {
        int row = (cursor->at + (direction < 0 ? count - step : step)) % count,
            node = views[app->view]->node_at(view_data(app), row);
        if (node >= 0 && (text_matches(plan_node_name(plan, &app->frame, node), text) ||
                          text_matches(plan->nodes.at[node].op->name, text))) {
            cursor->at = row;
            return true;
        }
    }
    return false;
}

static void find(struct app *app, const char *text, int direction)
{
    if (*text && !(view_rows(app) &&
                   (in_outline(app) ? outline_find(app, text, direction) : find_in_list(app, text, direction))))
        app_say(app, true, "Nothing matches '%s'.", text);
}

static void search_typed(struct app *app, const char *text)
{
    find(app, text, 0);
}

static void search_accepted(struct app *app, const char *text)
{
    app->search = *text ? arena_strdup(&app->arena, text) : app->search;
    find(app, app->search, !*text);
}

static void search_cancelled(struct app *app)
{
    app->cursors[app->view].at = app->search_origin;
    app->outlines[app->view].cursor_key = app->search_origin_key;
    app->data[app->view] = NULL;
}

void do_search(struct app *app, const char *text)
{
    static const struct prompt_kind kind = {search_accepted, search_typed, .cancel = search_cancelled};
    app->search_origin = app->cursors[app->view].at;
    app->search_origin_key = app->outlines[app->view].cursor_key;
    if (*text)
        search_accepted(app, text);
    else
        prompt_open(app, &kind, "/", "");
}

void do_search_again(struct app *app, const char *direction)
{
    find(app, app->search, *direction == '+' ? 1 : -1);
}

static void clear_filter(struct app *app)
{
    set_filter(app, "");
}

void do_filter(struct app *app, const char *text)
{
    static const struct prompt_kind kind = {set_filter, set_filter, .cancel = clear_filter};
    if (*text)
        set_filter(app, text);
    else
        prompt_open(app, &kind, "filter: ", app->filter);
}
