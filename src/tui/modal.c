/* What takes the keys for a while: the prompt, pickers and the pager. */
#include "tui/app.h"

#include "base/stop.h"
#include "result/headroom.h"
#include "tui/form.h"

#include <assert.h>

void prompt_open(struct app *app, const struct prompt_kind *kind, const char *label, const char *text)
{
    close_modals(app);
    app->prompt = (struct prompt){kind, arena_strdup(&app->modal, label), .text = {.arena = &app->modal},
                                  .recalled = app->commands.count, .fresh = *text};
    text_add(&app->prompt.text, text);
    app->prompt.cursor = app->prompt.text.count;
}

static void replace(struct prompt *prompt, int from, int to, const char *inserted)
{
    const char *rest = arena_strdup(prompt->text.arena, text_string(&prompt->text) + to);
    text_cut(&prompt->text, from);
    text_add(&prompt->text, inserted);
    prompt->cursor = prompt->text.count;
    text_add(&prompt->text, rest);
    prompt->changed = true;
}

static int step_over(const struct prompt *prompt, int direction)
{
    int at = prompt->cursor;
    do
        at += direction;
    while (at > 0 && at < prompt->text.count && (prompt->text.at[at] & 0xC0) == 0x80);
    return MAX(MIN(at, prompt->text.count), 0);
}

size_t shared_length(const string_array *texts)
{
    size_t shared = strlen(texts->at[0]);
    for (int i = 1; i < texts->count; i++)
        while (strncmp(texts->at[0], texts->at[i], shared) != 0)
            shared--;
    /* It must not end inside a character. */
    while (shared && (texts->at[0][shared] & 0xC0) == 0x80)
        shared--;
    return shared;
}

/* Tab fills in what all the choices share, and after that goes through them. */
static void complete(struct app *app)
{
    struct prompt *prompt = &app->prompt;
    if (!prompt->choices.count) {
        string_array all = {0};
        prompt->kind->complete(app, text_string(&prompt->text), &all);
        for (int i = 0; i < all.count; i++)
            if (after_prefix(all.at[i], text_string(&prompt->text)))
                PUSH(&app->modal, prompt->choices, arena_strdup(&app->modal, all.at[i]));
        prompt->choice = -1;
    }
    if (!prompt->choices.count)
        return;
    size_t shared = shared_length(&prompt->choices);
    if (prompt->choice < 0 && (int)shared > prompt->text.count) {
        replace(prompt, 0, prompt->text.count, arena_string(&app->frame, prompt->choices.at[0], shared));
    } else {
        prompt->choice = (prompt->choice + 1) % prompt->choices.count;
        replace(prompt, 0, prompt->text.count, prompt->choices.at[prompt->choice]);
    }
    prompt->choices.count = prompt->choices.count > 1 ? prompt->choices.count : 0;
}

static void recall(struct app *app, int step)
{
    struct prompt *prompt = &app->prompt;
    if (!prompt->kind->recalls)
        return;
    prompt->recalled = MAX(MIN(prompt->recalled + step, app->commands.count), 0);
    replace(prompt, 0, prompt->text.count,
            prompt->recalled < app->commands.count ? app->commands.at[prompt->recalled] : "");
}

static void edit_line(struct app *app, int key)
{
    enum { LONGEST = 4096 };
    struct prompt *prompt = &app->prompt;
    struct text typed = {.arena = &app->frame};
    int word = prompt->cursor;
    switch (key) {
    case KEY_CODE_LEFT: prompt->cursor = step_over(prompt, -1); break;
    case KEY_CODE_RIGHT: prompt->cursor = step_over(prompt, 1); break;
    case KEY_CODE_HOME:
    case CONTROL('a'): prompt->cursor = 0; break;
    case KEY_CODE_END:
    case CONTROL('e'): prompt->cursor = prompt->text.count; break;
    case KEY_CODE_UP: recall(app, -1); break;
    case KEY_CODE_DOWN: recall(app, 1); break;
    case KEY_CODE_BACKSPACE: replace(prompt, step_over(prompt, -1), prompt->cursor, ""); break;
    case KEY_CODE_DELETE: replace(prompt, prompt->cursor, step_over(prompt, 1), ""); break;
    case CONTROL('u'): replace(prompt, 0, prompt->cursor, ""); break;
    case CONTROL('k'): replace(prompt, prompt->cursor, prompt->text.count, ""); break;
    case CONTROL('w'):
        while (word && (word == prompt->cursor || !strchr(" =.,/", prompt->text.at[word - 1])))
            word--;
        replace(prompt, word, prompt->cursor, "");
        break;
    default:
        if (key >= KEY_CODE_UP || is_control((uint32_t)key) || prompt->text.count > LONGEST)
            break;
        text_add_char(&typed, (uint32_t)key);
        replace(prompt, prompt->fresh ? 0 : prompt->cursor, prompt->fresh ? prompt->text.count : prompt->cursor,
                text_string(&typed));
    }
}

void prompt_key(struct app *app, int key)
{
    struct prompt *prompt = &app->prompt;
    const struct prompt_kind *kind = prompt->kind;
    if (key == KEY_CODE_ESCAPE || (key == KEY_CODE_BACKSPACE && !prompt->text.count && !prompt->key)) {
        close_modals(app);
        if (kind->cancel)
            kind->cancel(app);
    } else if (key == KEY_CODE_ENTER || kind->one_key) {
        const char *text = kind->one_key ? arena_printf(&app->frame, "%c", key < 0x80 ? key : '?')
                                         : trimmed(&app->frame, text_string(&prompt->text), (size_t)prompt->text.count);
        const char *setting = prompt->key;
        close_modals(app);
        prompt->key = setting;
        kind->accept(app, text);
    } else if (key == KEY_CODE_TAB && kind->complete) {
        if (prompt->fresh)
            replace(prompt, 0, prompt->text.count, "");
        prompt->fresh = false;
        complete(app);
    } else {
        edit_line(app, key);
        prompt->fresh = false;
        prompt->choices.count = 0;
    }
}

struct picker *picker_open(struct app *app, const char *title, void (*choose)(struct app *, const struct pick *))
{
    close_modals(app);
    app->picker = (struct picker){arena_strdup(&app->modal, title), .choose = choose, .previewed = -1};
    return &app->picker;
}

void picker_add(struct app *app, const char *label, const char *note, const char *value, bool marked)
{
    struct picker *picker = &app->picker;
    if (marked && !picker->stays_open)
        picker->cursor.at = picker->picks.count;
    PUSH(&app->modal, picker->picks,
         (struct pick){arena_strdup(&app->modal, label), arena_strdup(&app->modal, note),
                       value ? arena_strdup(&app->modal, value) : NULL, "", "", .marked = marked});
}

static bool has_groups(const struct picker *picker)
{
    return picker->picks.count && picker->picks.at->group;
}

/* Text that nothing matches leaves the list as it was. */
static void narrow(struct app *app, const char *text)
{
    struct picker *picker = &app->picker;
    int count = 0;
    if (!picker->all.count)
        COPY_ARRAY(&app->modal, picker->all, picker->picks);
    EACH (const struct pick, pick, picker->all)
        if (text_matches(pick->label, text) || (pick->group && text_matches(pick->group, text)) ||
            text_matches(pick->note, text))
            picker->picks.at[count++] = *pick;
    if (!count)
        return;
    picker->picks.count = count;
    picker->cursor = (struct cursor){0};
    picker->previewed = -1;
}

/* Goes to the label that is the text, or else the first that starts with it, or else the first that holds it. */
static void seek(struct app *app, const char *text)
{
    struct picker *picker = &app->picker;
    if (has_groups(picker) && picker->sought)
        narrow(app, text);
    picker->sought = text;
    for (int i = 0, best = 0; *text && i < picker->picks.count; i++) {
        const char *label = picker->picks.at[i].label;
        int match = equal(label, text) + (after_prefix(label, text) != NULL) + text_matches(label, text);
        picker->cursor.at = match > best ? i : picker->cursor.at;
        best = MAX(best, match);
    }
}

/* False if the key is not part of a search. */
static bool seek_by_key(struct app *app, int key)
{
    const char *sought = app->picker.sought;
    if (!sought && key == '/')
        seek(app, "");
    else if (sought && key == KEY_CODE_BACKSPACE)
        seek(app, arena_string(&app->modal, sought, strlen(sought) - (*sought != '\0')));
    else if (sought && key > ' ' && key < KEY_CODE_BACKSPACE)
        seek(app, arena_printf(&app->modal, "%s%c", sought, key));
    else
        return false;
    return true;
}

void picker_key(struct app *app, int key)
{
    struct picker picker = app->picker;
    if (seek_by_key(app, key) || move_by_key(&app->picker.cursor, picker.picks.count, key))
        return;
    bool chooses = (key == KEY_CODE_ENTER || key == ' ') && picker.picks.count;
    if (key == KEY_CODE_ESCAPE || key == 'q' || (chooses && !picker.stays_open))
        close_modals(app);
    if (!chooses)
        return;
    struct pick *pick = &picker.picks.at[picker.cursor.at];
    pick->marked = !pick->marked;
    app->picker.sought = NULL;
    if (picker.key && !pick->is_typed)
        app_edit(app, picker.key, pick->value);
    else
        picker.choose(app, pick);
}

/* The first click previews a choice, and the second makes it. */
void click_pick(struct app *app, struct click click)
{
    bool chooses = app->picker.cursor.at == click.value + click.y || !app->picker.key;
    app->picker.cursor.at = click.value + click.y;
    if (chooses)
        picker_key(app, KEY_CODE_ENTER);
}

static void scroll_picker(struct app *app, struct click click)
{
    cursor_move(&app->picker.cursor, app->picker.picks.count, click.y);
}

static void note_totals(struct app *app, struct pick *pick, const struct costing *costing)
{
    if (!costing) {
        pick->time = "refused";
        pick->note = arena_strdup(&app->modal, app->fault.message + app->fault.reason);
        return;
    }
    const struct summary *summary = &costing->result->summary;
    static const char *const marks[] = {"", "", [HEADROOM_TIGHT] = "tight: ", [HEADROOM_NONE] = "no room: "};
    struct label time = format_unit(total_value(summary, judged_time(summary)), UNIT_MS);
    pick->time = is_overloaded(summary) ? "overloaded" : arena_strdup(&app->modal, time.text);
    pick->peak = arena_printf(&app->modal, "%s%s", marks[result_headroom(costing->result)],
                              format_unit(summary->total_memory_bytes, UNIT_BYTES).text);
}

/* The choice under the cursor until it has been previewed, then those on the screen, then the rest; -1 when all is
 * done. */
static int next_to_cost(const struct picker *picker)
{
    if (picker->previewed != picker->cursor.at)
        return picker->cursor.at;
    for (int i = 0; i < picker->picks.count; i++) {
        int index = (picker->cursor.top + i) % picker->picks.count;
        if (!*picker->picks.at[index].time && !picker->picks.at[index].is_typed)
            return index;
    }
    return -1;
}

bool picker_work(struct app *app)
{
    struct picker *picker = &app->picker;
    int index = picker->key && !history_is_lean(app->history) ? next_to_cost(picker) : -1;
    if (index < 0)
        return false;
    struct pick *pick = &picker->picks.at[index];
    stop_allow();
    struct costing *costing = pick->is_typed ? NULL : preview_edit(app, picker->key, pick->value);
    if (stop_forbid()) {
        costing_release(costing);
        return true;
    }
    if (!pick->is_typed)
        note_totals(app, pick, costing);
    if (picker->previewed == picker->cursor.at) {
        costing_release(costing);
        return true;
    }
    picker->previewed = index;
    app_set_preview(app, costing);
    if (!costing && !pick->is_typed)
        app_say(app, true, "%s", app->fault.message);
    return true;
}

bool settle_prompt(struct app *app, bool previews)
{
    struct prompt *prompt = &app->prompt;
    if (!prompt->kind || !prompt->kind->change || !prompt->changed || prompt->kind->previews != previews)
        return false;
    prompt->changed = false;
    prompt->kind->change(app, text_string(&prompt->text));
    return true;
}

static void fill_pick(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct picker *picker = context;
    const struct pick *pick = &picker->picks.at[row];
    cells[0].text = arena_printf(arena, "%c %s", pick->marked ? '*' : ' ', pick->label);
    cells[1].text = pick->time;
    cells[2].text = pick->peak;
    cells[3].text = pick->note;
    if (!has_groups(picker))
        return;
    bool is_top = row == 0 || row == picker->cursor.top;
    bool opens_group = pick->group && (is_top || !pick[-1].group || !equal(pick->group, pick[-1].group));
    cells[3].text = arena_printf(arena, "%-15s %s", opens_group ? pick->group : "", pick->note);
}

void picker_draw(struct app *app, struct canvas *canvas, struct box box)
{
    struct picker *picker = &app->picker;
    struct table table = {{{.title = picker->title},
                           {"", picker->key ? "    TIME" : "", true, 0},
                           {"", picker->key ? "    PEAK" : "", true, 0},
                           {.title = ""}},
                          4,
                          picker->picks.count,
                          fill_pick,
                          picker};
    struct box screen = canvas_box(canvas);
    add_key_spot(app, screen, KEY_CODE_ESCAPE);
    add_wheel_spot(app, screen, scroll_picker, 0);
    box.height = MIN(box.height, picker->picks.count + 2);
    canvas_clear(canvas, box);
    canvas_rule(canvas, (struct box){box.x, box.y + --box.height, box.width, 1});
    draw_table(app, canvas, box, &table, &picker->cursor);
}

void pager_open(struct app *app, const char *title)
{
    close_modals(app);
    app->pager.title = title;
}

void pager_key(struct app *app, int key)
{
    struct pager *pager = &app->pager;
    if (pager->more && (key == '?' || key == KEY_CODE_F1))
        pager->more(app, "");
    else if (!move_by_key(&pager->cursor, pager->rows, key == ' ' ? KEY_CODE_PAGE_DOWN : key))
        close_modals(app);
}

void pager_draw(struct app *app, struct canvas *canvas, struct box box)
{
    struct pager *pager = &app->pager;
    string_array lines = wrap_lines(app, &pager->lines, box.width, "    ");
    pager->rows = MAX(lines.count - box.height + 2, 1);
    pager->cursor.page = box.height - 2;
    cursor_move(&pager->cursor, pager->rows, 0);
    app->spots.count = 0;
    add_wheel_spot(app, box, scroll_by_keys, 0);
    canvas_clear(canvas, box);
    canvas_rule(canvas, box_top(box, 1));
    canvas_text(
        canvas, box.x + 1, box.y, box.x + box.width,
        arena_printf(&app->frame, " %s%s ", pager->title, pager->cursor.at + 1 < pager->rows ? " (more below)" : ""),
        STYLE_STRONG);
    draw_lines(canvas, box_below(box, 1), &lines, pager->cursor.at);
}
