/* The rows of the settings pane: folding, searching, moving and drawing. */
#include "tui/form.h"

typedef ARRAY(const struct knob *) knob_rows;

/* Under it, a search lists what the job has no use for. */
static const struct knob idle_heading = {KNOB_HEADING, "", "not used by this job", "", "", "", .starts_open = true};

static uint64_t knob_id(const struct knob *knob)
{
    const char *name = knob->kind == KNOB_HEADING ? knob->label : knob->key;
    return hash_text(knob->kind == KNOB_HEADING ? 2 : 1, name, strlen(name));
}

static bool is_searching(const struct app *app)
{
    return app->pane.sought.count;
}

static bool is_open(const struct app *app, const struct knob *heading)
{
    EACH (const struct fold, fold, app->pane.folds)
        if (fold->heading == knob_id(heading))
            return fold->is_open;
    return heading->starts_open;
}

static void set_open(struct app *app, const struct knob *heading, bool opens)
{
    EACH (struct fold, fold, app->pane.folds) {
        if (fold->heading == knob_id(heading)) {
            fold->is_open = opens;
            return;
        }
    }
    PUSH(&app->arena, app->pane.folds, (struct fold){knob_id(heading), opens});
}

static bool has_words(const string_array *words, const char *text)
{
    EACH (const char *const, word, *words)
        if (!text_matches(text, *word))
            return false;
    return true;
}

/* Each match comes with its headings. `own_heading`, if given, stands for those of the groups. */
static void add_matches(struct app *app, knob_rows *rows, const struct knobs *knobs, const struct knob *own_heading,
                        bool reads_descriptions)
{
    string_array words = split_list(&app->frame, text_string(&app->pane.sought), " ");
    const struct knob *waiting[] = {own_heading, NULL};
    const char *group = "";
    EACH (const struct knob, knob, knobs->list) {
        if (knob->kind == KNOB_HEADING) {
            group = knob->depth ? group : knob->label;
            waiting[1] = NULL;
            if (knob->depth || !own_heading)
                waiting[knob->depth] = knob;
            continue;
        }
        if (!has_words(&words, arena_printf(&app->frame, "%s %s %s %s", group, knob->key, knob->label,
                                            reads_descriptions ? knob->description : "")))
            continue;
        for (int depth = 0; depth < MIN(knob->depth, (int)LENGTH(waiting)); waiting[depth++] = NULL)
            if (waiting[depth])
                PUSH(&app->frame, *rows, waiting[depth]);
        PUSH(&app->frame, *rows, knob);
    }
}

/* Descriptions are read only if no name matches. */
static knob_rows found_rows(struct app *app)
{
    knob_rows rows = {0};
    for (int pass = 0; pass < 2 && !rows.count; pass++) {
        add_matches(app, &rows, app_knobs(app), NULL, pass);
        add_matches(app, &rows, idle_knobs(app), &idle_heading, pass);
    }
    return rows;
}

static const struct knobs *listed_knobs(struct app *app)
{
    return form_knobs(app) ? form_knobs(app) : app_knobs(app);
}

static knob_rows unfolded_rows(struct app *app)
{
    const struct knobs *knobs = listed_knobs(app);
    const struct knob *folded = NULL;
    knob_rows rows = {0};
    EACH (const struct knob, knob, knobs->list) {
        if (folded && knob->depth > folded->depth)
            continue;
        folded = knob->kind == KNOB_HEADING && !is_open(app, knob) ? knob : NULL;
        PUSH(&app->frame, rows, knob);
    }
    return rows;
}

static void move_to(struct app *app, const knob_rows *rows, int row)
{
    struct cursor *cursor = &app->pane.cursor;
    cursor->at = row;
    cursor_move(cursor, rows->count, 0);
    cursor->key = rows->count ? knob_id(rows->at[cursor->at]) : 0;
}

/* The cursor starts on the first setting, and stays with its row when an edit or a fold changes the list. */
static knob_rows pane_rows(struct app *app)
{
    knob_rows rows = is_searching(app) ? found_rows(app) : unfolded_rows(app);
    int row = app->pane.cursor.key ? app->pane.cursor.at : 1;
    for (int i = 0; i < rows.count; i++)
        row = knob_id(rows.at[i]) == app->pane.cursor.key ? i : row;
    move_to(app, &rows, row);
    return rows;
}

const struct knob *pane_row(struct app *app)
{
    knob_rows rows = pane_rows(app);
    return rows.count ? rows.at[app->pane.cursor.at] : NULL;
}

bool pane_move(struct app *app, int key)
{
    knob_rows rows = pane_rows(app);
    bool moved = move_by_key(&app->pane.cursor, rows.count, key);
    move_to(app, &rows, app->pane.cursor.at);
    return moved;
}

void pane_fold(struct app *app, const char *how)
{
    const struct knob *heading = pane_row(app);
    if (heading && !is_searching(app))
        set_open(app, heading, *how ? *how == '+' : !is_open(app, heading));
}

/* The heading that holds the row at a place in the list; -1 for one at the top. */
static int heading_over(const struct knobs *knobs, int place)
{
    int over = place;
    while (over >= 0 && knobs->list.at[over].depth >= knobs->list.at[place].depth)
        over--;
    return over;
}

/* Of the cursor's row; -1 if it is not among those that apply. */
static int cursor_place(struct app *app)
{
    const struct knobs *knobs = listed_knobs(app);
    int place = knobs->list.count - 1;
    while (place >= 0 && knob_id(&knobs->list.at[place]) != app->pane.cursor.key)
        place--;
    return place;
}

/* Unfolds whatever hides the cursor's row. */
static void reveal(struct app *app)
{
    const struct knobs *knobs = listed_knobs(app);
    for (int place = cursor_place(app); place >= 0 && (place = heading_over(knobs, place)) >= 0;)
        set_open(app, &knobs->list.at[place], true);
}

bool pane_end_search(struct app *app)
{
    if (!is_searching(app))
        return false;
    text_cut(&app->pane.sought, 0);
    reveal(app);
    return true;
}

void pane_fold_all(struct app *app, const char *how)
{
    const struct knobs *knobs = listed_knobs(app);
    pane_rows(app);
    pane_end_search(app);
    for (int place = cursor_place(app); *how == '-' && place >= 0; place = heading_over(knobs, place))
        app->pane.cursor.key = knob_id(&knobs->list.at[place]);
    EACH (const struct knob, knob, knobs->list)
        if (knob->kind == KNOB_HEADING)
            set_open(app, knob, *how == '+');
}

void pane_go_to_weights(struct app *app, const char *unused)
{
    const struct knobs *knobs = app_knobs(app);
    const struct knob *first = knobs->list.at, *end = first + knobs->list.count;
    (void)unused;
    while (first < end && !after_prefix(first->key, "weight."))
        first++;
    if (first == end)
        fail(&app->fault, NOWHERE, "no arithmetic is costed here, so no weight applies");
    form_close(app);
    pane_end_search(app);
    app->pane.focused = true;
    app->pane.cursor.key = knob_id(first);
    reveal(app);
    pane_rows(app);
    app->pane.cursor.top = app->pane.cursor.at - 1;
}

/* The cursor goes to the setting that has the text for its name, or else to the first. */
static void search_typed(struct app *app, const char *text)
{
    app->pane.sought.arena = &app->arena;
    text_cut(&app->pane.sought, 0);
    text_add(&app->pane.sought, text);
    if (!*text)
        return;
    knob_rows rows = found_rows(app);
    int best = 0, best_score = 0;
    for (int i = 0; i < rows.count; i++) {
        bool is_named = loosely_equal(rows.at[i]->label, text) || loosely_equal(rows.at[i]->key, text);
        int score = rows.at[i]->kind == KNOB_HEADING ? 0 : 1 + is_named;
        best = score > best_score ? i : best;
        best_score = MAX(best_score, score);
    }
    app->pane.cursor.top = 0;
    move_to(app, &rows, best);
}

static void search_accepted(struct app *app, const char *text)
{
    search_typed(app, text);
    if (pane_row(app))
        return;
    pane_end_search(app);
    app_say(app, true, "No setting matches '%s'.", text);
}

static void search_cancelled(struct app *app)
{
    text_cut(&app->pane.sought, 0);
    app->pane.cursor = app->search.origin;
}

void pane_search(struct app *app, const char *unused)
{
    static const struct prompt_kind kind = {search_accepted, search_typed, .cancel = search_cancelled};
    (void)unused;
    form_close(app);
    pane_end_search(app);
    pane_rows(app);
    app->search.origin = app->pane.cursor;
    prompt_open(app, &kind, "find a setting: ", "");
}

/* A click folds a heading at once. It chooses a setting, and a second click edits that. */
static void click_setting(struct app *app, struct click click)
{
    bool is_again = app->pane.focused && app->pane.cursor.at == click.value + click.y;
    knob_rows rows = pane_rows(app);
    app->pane.focused = true;
    move_to(app, &rows, click.value + click.y);
    if (is_again || rows.at[app->pane.cursor.at]->kind == KNOB_HEADING)
        run_key(app, KEY_CODE_ENTER);
}

/* The wheel leaves the keys where they are. */
static void scroll_pane(struct app *app, struct click click)
{
    struct cursor *cursor = &app->pane.cursor;
    knob_rows rows = pane_rows(app);
    cursor->top = MAX(MIN(cursor->top + 3 * click.y, rows.count - cursor->page), 0);
    move_to(app, &rows, MAX(MIN(cursor->at, cursor->top + cursor->page - 1), cursor->top));
}

static void draw_heading(struct app *app, struct canvas *canvas, struct box line, const struct knob *heading)
{
    bool is_folded = !is_searching(app) && !is_open(app, heading);
    const char *text = arena_printf(&app->frame, "%c %s", is_folded ? '+' : '-', heading->label);
    int end = line.x + line.width;
    canvas_text(canvas, line.x + 1 + 2 * heading->depth, line.y, end - 2, text, STYLE_ACCENT);
    if (is_folded && heading->edited)
        canvas_text(canvas, end - 2, line.y, end, "*", STYLE_EDITED);
}

static void draw_setting(struct app *app, struct canvas *canvas, struct box line, const struct knob *knob, bool is_idle)
{
    const char *label = is_idle && knob->depth == 1 ? knob->key : knob->label;
    int x = line.x + 1 + 2 * knob->depth, end = line.x + line.width - 2;
    const char *value =
        shortened(&app->frame, knob->shown, MAX(end - x - 1 - display_width(label), line.width / 2 - 2));
    int start = end - display_width(value), style = knob->edited ? STYLE_EDITED : STYLE_PLAIN;
    style = is_idle ? STYLE_DIM : style;
    canvas_text(canvas, x, line.y, end, shortened(&app->frame, label, start - x - 1), style);
    canvas_text(canvas, start, line.y, end + 1, arena_printf(&app->frame, "%s%s", value, knob->edited ? "*" : ""),
                style);
}

void pane_draw(struct app *app, struct canvas *canvas, struct box box)
{
    knob_rows rows = pane_rows(app);
    struct cursor *cursor = &app->pane.cursor;
    bool is_idle = false;
    cursor_fit(cursor, rows.count, box.height);
    add_wheel_spot(app, box, scroll_pane, 0);
    add_spot(app, box_top(box, MIN(box.height, rows.count - cursor->top)), click_setting, cursor->top);
    if (!rows.count)
        draw_paragraph(app, canvas, box, "No setting matches.", STYLE_DIM);
    for (int i = 0; i < MIN(rows.count, cursor->top + box.height); i++) {
        struct box line = {box.x, box.y + i - cursor->top, box.width, 1};
        is_idle |= rows.at[i] == &idle_heading;
        if (i < cursor->top)
            continue;
        if (rows.at[i]->kind == KNOB_HEADING)
            draw_heading(app, canvas, line, rows.at[i]);
        else
            draw_setting(app, canvas, line, rows.at[i], is_idle);
        if (i == cursor->at && app->pane.focused)
            canvas_select(canvas, box.x, line.y, box.width);
    }
    if (cursor->top + box.height < rows.count)
        canvas_mark(canvas, box.x - 1, box.y + box.height - 1, 0x25BC, 'v', STYLE_DIM);
    if (cursor->top)
        canvas_mark(canvas, box.x - 1, box.y, 0x25B2, '^', STYLE_DIM);
}

const char *pane_describe(struct app *app)
{
    const struct knob *knob = pane_row(app);
    if (!knob)
        return "";
    if (knob->kind != KNOB_HEADING)
        return arena_printf(&app->frame, "%s = %s: %s", shortened(&app->frame, knob->key, 40),
                            *knob->typed ? knob->typed : "unset", knob->description);
    if (is_searching(app))
        return "Esc ends the search.";
    return arena_printf(&app->frame, "Enter %s this group. H folds all, and L unfolds all.",
                        is_open(app, knob) ? "folds" : "unfolds");
}
