#include "tui/app.h"

#include "base/stop.h"
#include "tui/form.h"

const struct view *const views[VIEW_COUNT] = {&nodes_view, &ops_view,     &roofline_view, &memory_view,   &fusion_view,
                                              &sweep_view, &compare_view, &graph_view,    &timeline_view, &advice_view};

int key_named(const char *name, size_t length)
{
    static const struct {
        const char *name;
        int key;
    } names[] = {
        {"Tab", KEY_CODE_TAB},
        {"Enter", KEY_CODE_ENTER},
        {"Esc", KEY_CODE_ESCAPE},
        {"Backspace", KEY_CODE_BACKSPACE},
        {"Space", ' '},
        {"Up", KEY_CODE_UP},
        {"Down", KEY_CODE_DOWN},
        {"Left", KEY_CODE_LEFT},
        {"Right", KEY_CODE_RIGHT},
        {"PgUp", KEY_CODE_PAGE_UP},
        {"PgDn", KEY_CODE_PAGE_DOWN},
        {"Home", KEY_CODE_HOME},
        {"End", KEY_CODE_END},
        {"Del", KEY_CODE_DELETE},
        {"F1", KEY_CODE_F1},
        {"F10", KEY_CODE_F10},
    };
    if (length == 1 || (length == 3 && after_prefix(name, "C-")))
        return length == 1 ? name[0] : CONTROL(name[2]);
    for (size_t i = 0; i < LENGTH(names); i++)
        if (loosely_equal_span(names[i].name, name, length))
            return names[i].key;
    return 0;
}

static void choose_columns(struct app *app, const struct report_options *options)
{
    static const enum column_id usual[] = {COLUMN_OP,       COLUMN_SHAPE,    COLUMN_FLOPS,         COLUMN_WEIGHTED,
                                           COLUMN_TRAFFIC,  COLUMN_LATENCY,  COLUMN_SHARE,         COLUMN_BOUND,
                                           COLUMN_KERNEL,   COLUMN_BASIS,    COLUMN_COMMUNICATION, COLUMN_IO,
                                           COLUMN_MEASURED, COLUMN_RATIO,    COLUMN_EXCESS,        COLUMN_DRAM,
                                           COLUMN_ENERGY,   COLUMN_ARRAY_MS, COLUMN_VECTOR_MS,     COLUMN_ARRAY_USE};
    for (size_t i = 0; !options->columns.count && i < LENGTH(usual); i++)
        app->tables.shown[usual[i]] = true;
    for (int i = 0; i < options->columns.count; i++)
        app->tables.shown[options->columns.at[i]] = app->tables.pinned[options->columns.at[i]] = true;
    app->tables.sort = options->sort >= 0 ? options->sort : usual_sort(app_result(app));
}

struct app *app_open(struct fault *fault, const struct request *request, const struct report_options *options)
{
    struct history *history = history_open(fault, request);
    struct app *app = arena_owner_new(sizeof *app);
    /* Otherwise the first key that lists the presets would wait for them. */
    catalog_presets(script_catalog(history->project->script));
    app->history = history;
    app->ascii = options->ascii;
    app->selection.filter = app->search.text = "";
    for (enum view_id id = VIEW_NODES; id < VIEW_COUNT; id++)
        app->slots[id].state = arena_alloc(&app->arena, 1, views[id]->state_size);
    app->pane.focused = !history->current->result;
    choose_columns(app, options);
    find_kept_edits(app);
    return app;
}

void app_close(struct app *app)
{
    for (enum view_id id = VIEW_NODES; id < VIEW_COUNT; id++)
        if (views[id]->close)
            views[id]->close(app->slots[id].state);
    costing_release(app->preview);
    history_close(app->history);
    arena_free(&app->derived);
    arena_free(&app->modal);
    arena_free(&app->frame);
    arena_owner_free(app);
}

const struct costing *app_costing(const struct app *app)
{
    return app->preview ? app->preview : app->history->current;
}

const struct result *app_result(const struct app *app)
{
    return app_costing(app)->result;
}

const char *why_view_is_empty(const struct app *app, enum view_id id)
{
    return graph_is_trace(app->history->project->graph) ? views[id]->in_trace : NULL;
}

void *view_data(struct app *app)
{
    struct view_slot *slot = &app->slots[app->view];
    if (slot->data || !app_result(app) || why_view_is_empty(app, app->view))
        return slot->data;
    if (!app->selection.matches)
        app->selection.matches = filter_nodes(app, &app->derived);
    slot->data = views[app->view]->build(app);
    return slot->data;
}

void *view_state(struct app *app)
{
    return app->slots[app->view].state;
}

struct cursor *view_cursor(struct app *app)
{
    return &app->slots[app->view].cursor;
}

bool view_has_focus(const struct app *app)
{
    return !app->pane.focused && !app->picker.title;
}

void view_refresh(struct app *app)
{
    app->slots[app->view].data = NULL;
}

int view_rows(struct app *app)
{
    return view_data(app) ? views[app->view]->count(view_data(app)) : 0;
}

int selected_row(struct app *app)
{
    int rows = view_rows(app);
    return MIN(view_cursor(app)->at, rows - 1);
}

int selected_node(struct app *app)
{
    int row = selected_row(app);
    return row >= 0 && views[app->view]->node_at ? views[app->view]->node_at(view_data(app), row) : -1;
}

void view_move_to(struct app *app, int row)
{
    struct cursor *cursor = view_cursor(app);
    const struct view *view = views[app->view];
    cursor->at = row;
    cursor_move(cursor, view_rows(app), 0);
    cursor->key = cursor->at && view->key_at ? view->key_at(view_data(app), cursor->at) : 0;
    app->details.top = 0;
}

void app_refresh(struct app *app)
{
    arena_free(&app->derived);
    for (enum view_id id = VIEW_NODES; id < VIEW_COUNT; id++)
        app->slots[id].data = NULL;
    app->pane.knobs = app->pane.idle_knobs = app->form.knobs = NULL;
    app->setup = NULL;
    app->selection.matches = NULL;
}

void app_set_preview(struct app *app, struct costing *preview)
{
    if (!preview && !app->preview)
        return;
    costing_release(app->preview);
    app->preview = preview;
    app_refresh(app);
}

void app_say(struct app *app, bool is_error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(app->message, sizeof app->message, format, args);
    va_end(args);
    app->message_is_error = is_error;
}

const char *describe_edits(struct arena *arena, const setting_array *edits)
{
    struct text said = {.arena = arena};
    EACH (const struct setting, edit, *edits)
        text_printf(&said, "%s%s%s%s", said.count ? ", " : "", edit->key, edit->value ? " = " : " is unset",
                    edit->value ? edit->value : "");
    return text_string(&said);
}

/* The graph's path alone tells nothing here, and may take a whole line. */
const char *app_reason(const struct app *app)
{
    const struct fault *fault = &app->fault;
    bool is_of_graph = !fault->line && after_prefix(fault->message, app->history->project->graph->path);
    return fault->message + (is_of_graph ? fault->reason : 0);
}

bool app_edit_all(struct app *app, const setting_array *edits)
{
    const setting_array *before = &app->history->current->settings;
    struct text said = {.arena = &app->frame};
    int expected = before->count;
    text_add(&said, describe_edits(&app->frame, edits));
    EACH (const struct setting, edit, *edits)
        expected += (edit->value != NULL) - (settings_find(before, edit->key) != NULL);
    /* The edits may lie in what the views made of the result, which goes when the result does. */
    setting_array own = {0};
    EACH (const struct setting, edit, *edits)
        PUSH(&app->frame, own,
             (struct setting){.key = arena_strdup(&app->frame, edit->key),
                              .value = edit->value ? arena_strdup(&app->frame, edit->value) : NULL});
    if (history_is_lean(app->history))
        app_refresh(app);
    bool was_generic = app_result(app) && app_result(app)->config.device.generic;
    if (!history_edit(app->history, &app->fault, &own)) {
        app_say(app, true, "refused: %s", app_reason(app));
        return false;
    }
    if (app->history->current->settings.count < expected)
        text_add(&said, "; your edits of the last one's options are dropped (u brings them back)");
    const struct result *now = app->history->current->result;
    if (was_generic && now && !now->config.device.generic && !app->history->baselines[now->config.mode].is_pinned)
        text_add(&said, "; changes are now shown against these costs");
    app_say(app, false, "%s", text_string(&said));
    app_refresh(app);
    return true;
}

bool app_edit(struct app *app, const char *key, const char *value)
{
    if (after_prefix(key, NODE_PREFIX))
        return edit_node(app, arena_strdup(&app->frame, key), value ? arena_strdup(&app->frame, value) : NULL);
    return app_edit_all(app, &(setting_array){&(struct setting){.key = key, .value = value}, 1, 1});
}

static bool has_modal(const struct app *app)
{
    return app->prompt.kind || app->picker.title || app->pager.title;
}

void close_modals(struct app *app)
{
    app->prompt = (struct prompt){0};
    app->picker = (struct picker){0};
    app->pager = (struct pager){0};
    app_set_preview(app, NULL);
}

struct keystroke {
    struct app *app;
    int key;
};

void press_key(struct app *app, int key)
{
    if (key == KEY_CODE_F10) {
        close_modals(app);
        key = 'q';
    }
    if (key == CONTROL('l'))
        app->redraw_all = true;
    else if (app->prompt.kind)
        prompt_key(app, key);
    else if (app->picker.title)
        picker_key(app, key);
    else if (app->pager.title)
        pager_key(app, key);
    else if (!run_key(app, key))
        app_say(app, false, "That key does nothing here; ? lists the keys.");
}

void app_respond(struct app *app, void (*answer)(void *), void *context)
{
    app->message[0] = '\0';
    if (!attempt(&app->fault, answer, context))
        app_say(app, true, "%s", app->fault.message);
    if (!app->pane.focused)
        form_close(app);
    if (!has_modal(app))
        arena_free(&app->modal);
    arena_free(&app->frame);
}

static void answer_key(void *context)
{
    const struct keystroke *keystroke = context;
    press_key(keystroke->app, keystroke->key);
}

void app_key(struct app *app, int key)
{
    app_respond(app, answer_key, &(struct keystroke){app, key});
}

void app_interrupt(struct app *app)
{
    bool asking = app->prompt.kind && app->prompt.kind->one_key;
    if (asking)
        app_key(app, 'n');
    else
        app_key(app, has_modal(app) ? KEY_CODE_ESCAPE : 'q');
}

struct working {
    struct app *app;
    bool had_any;
};

static void work(void *context)
{
    struct working *working = context;
    struct app *app = working->app;
    const struct view *view = views[app->view];
    if (app->picker.title)
        working->had_any = picker_work(app);
    else
        working->had_any =
            settle_prompt(app, true) || (view->work && view_data(app) && view->work(app, view_data(app)));
}

bool app_work(struct app *app)
{
    struct working working = {app, false};
    if (!attempt(&app->fault, work, &working))
        app_say(app, true, "%s", app->fault.message);
    stop_forbid();
    return working.had_any;
}

bool app_watch(struct app *app)
{
    /* A list of choices refers to the graph as it was, so a reload waits for it to close. */
    if (app->picker.title || !history_stale(app->history))
        return false;
    app_set_preview(app, NULL);
    app->prompt.changed = app->prompt.kind && !app->prompt.fresh;
    if (history_is_lean(app->history))
        app_refresh(app);
    if (history_reload(app->history, &app->fault)) {
        app->broken[0] = '\0';
        app_say(app, false, "Reloaded, with your edits.");
        app_refresh(app);
    } else {
        app->message[0] = '\0';
        snprintf(app->broken, sizeof app->broken, "%.1000s", app->fault.message);
    }
    return true;
}
