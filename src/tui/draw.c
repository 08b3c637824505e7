/* The whole screen: totals and tabs above, the view and the pane, and the status and keys below. */
#include "tui/knobs.h"

enum { PANE_ALWAYS_FROM = 110 };

void draw_paragraph(struct app *app, struct canvas *canvas, struct box box, const char *text, int style)
{
    string_array lines = wrap_text(&app->frame, text, box.width - 2, "");
    for (int i = 0; i < MIN(lines.count, box.height); i++)
        canvas_text(canvas, box.x + 1, box.y + i, box.x + box.width, lines.at[i], style);
}

int paragraph_height(struct app *app, const char *text, int width)
{
    return wrap_text(&app->frame, text, width - 2, "").count;
}

string_array wrap_lines(struct app *app, const string_array *lines, int width, const char *indent)
{
    string_array all = {0};
    EACH (const char *const, line, *lines) {
        string_array wrapped = wrap_text(&app->frame, *line, width - 2, indent);
        EACH (const char *const, part, wrapped)
            PUSH(&app->frame, all, *part);
    }
    return all;
}

void draw_lines(struct canvas *canvas, struct box box, const string_array *lines, int top)
{
    for (int i = MAX(top, 0); i < lines->count && i < top + box.height; i++)
        canvas_text(canvas, box.x + 1, box.y + i - top, box.x + box.width, lines->at[i],
                    lines->at[i][0] == ' ' ? STYLE_PLAIN : STYLE_ACCENT);
}

void draw_message(struct app *app, struct canvas *canvas, struct box box, const char *text)
{
    draw_paragraph(app, canvas, box_below(box, 1), text, STYLE_PLAIN);
}

int draw_words(struct app *app, struct canvas *canvas, struct box box, const char *text, int style)
{
    if (display_width(printable(&app->frame, text)) > box.width)
        text = arena_printf(&app->frame, "%s ..", wrap_text(&app->frame, text, box.width - 3, "").at[0]);
    return canvas_text(canvas, box.x, box.y, box.x + box.width, text, style);
}

static void scroll_details(struct app *app, struct click click)
{
    app->details.top += 3 * click.y;
}

static void scroll_view(struct app *app, struct click click)
{
    app->pane.focused = false;
    scroll_by_keys(app, click);
}

static void draw_details(struct app *app, struct canvas *canvas, struct box box)
{
    int node = selected_node(app);
    string_array explained = {0};
    if (node < 0)
        PUSH(&app->frame, explained, " Move to a node to see its details.");
    else
        explained = explain_node(app_result(app), &app->frame, node);
    if (node >= 0 && app_result(app)->summary.likely_high > 0)
        add_range_lines(&explained, app_result(app), &app->frame);
    string_array lines = wrap_lines(app, &explained, box.width, "      ");
    app->details.top = MAX(MIN(app->details.top, lines.count - box.height + 1), 0);
    add_wheel_spot(app, box, scroll_details, 0);
    bool more = app->details.top + box.height - 1 < lines.count;
    canvas_rule(canvas, box_top(box, 1));
    canvas_text(canvas, box.x + 1, box.y, box.x + box.width,
                more ? " J/K scroll  [ its producer  ] its consumer  Esc close "
                     : " [ its producer  ] its consumer  Esc close ",
                STYLE_DIM);
    draw_lines(canvas, box_below(box, 1), &lines, app->details.top);
}

static void draw_view(struct app *app, struct canvas *canvas, struct box box)
{
    struct box upper = box;
    if (app->details.shown && views[app->view]->node_at) {
        bool is_chart = views[app->view]->is_chart;
        upper.height = is_chart ? (box.height < 30 ? 0 : box.height / 2) : MAX(box.height * 2 / 7, 4);
        draw_details(app, canvas, box_below(box, upper.height));
    }
    add_wheel_spot(app, upper, scroll_view, 0);
    view_cursor(app)->page = upper.height - 1;
    if (upper.height)
        views[app->view]->draw(app, view_data(app), canvas, upper);
}

static void draw_body(struct app *app, struct canvas *canvas, struct box box)
{
    if (canvas->width >= PANE_ALWAYS_FROM || app->pane.focused) {
        int pane_width = canvas->width < 150 ? 31 : 35;
        box.width -= pane_width + 1;
        canvas_rule(canvas, (struct box){box.width, box.y, 1, box.height});
        pane_draw(app, canvas, (struct box){box.width + 1, box.y, pane_width, box.height});
    }
    if (!app_result(app))
        draw_paragraph(
            app, canvas, box,
            arena_printf(&app->frame, "The graph is not valid as it stands. %s", app->history->current->error),
            STYLE_WARNING);
    else if (why_view_is_empty(app, app->view))
        draw_message(app, canvas, box, why_view_is_empty(app, app->view));
    else
        draw_view(app, canvas, box);
    if (app->picker.title)
        picker_draw(app, canvas, box.width < LEAST_WIDTH ? (struct box){0, box.y, canvas->width, box.height} : box);
}

static const char *status_text(struct app *app)
{
    const struct view *view = views[app->view];
    const struct prompt *prompt = &app->prompt;
    if (app->picker.sought)
        return arena_printf(&app->frame, "/%s", app->picker.sought);
    if (app->picker.title || app->pager.title)
        return "";
    if (prompt->kind && (prompt->hint || prompt->kind->hint))
        return prompt->hint ? prompt->hint : prompt->kind->hint;
    if (app->pane.focused)
        return pane_describe(app);
    if (view_rows(app) && view->describe)
        return view->describe(app, view_data(app), selected_row(app));
    if (selected_node(app) < 0)
        return "";
    struct row row = node_row(app_result(app), selected_node(app));
    return explain_briefly(app_result(app), &app->frame, &row);
}

/* The header's "tight" needs its reason more than most warnings need reading, but for those of unknown nodes. */
static const char *leading_warning(const struct result *result)
{
    for (int i = 0; i < result->warnings.count && !result->summary.unknown_nodes; i++)
        if (result->warning_kinds.at[i] == WARNING_CAPACITY)
            return result->warnings.at[i];
    return result->warnings.at[0];
}

/* Draws above the row, and returns the first row that is then taken. */
static int draw_log_notice(struct app *app, struct canvas *canvas, int y)
{
    const struct script_record *record = &app->history->record;
    double printed = record->loading.count + record->costing.count + app_costing(app)->printed.count;
    if (!printed || app->pager.title)
        return y;
    struct box line = {1, y - 1, canvas->width - 2, 1};
    draw_words(app, canvas, line,
               arena_printf(&app->frame, "Scripts printed %s; O shows the log.", counted(&app->frame, printed, "line")),
               STYLE_DIM);
    add_key_spot(app, line, 'O');
    return line.y;
}

/* Draws upwards from the row above the footer, and returns the first row that it took. */
static int draw_notices(struct app *app, struct canvas *canvas)
{
    const struct result *result = app_result(app);
    int y = canvas->height - 2, warnings = result ? result->warnings.count : 0;
    const char *offer = offer_text(app);
    if (offer) {
        struct box line = {1, --y, canvas->width - 2, 1};
        draw_words(app, canvas, line, offer, STYLE_EDITED);
        add_key_spot(app, line, *offer);
    }
    if (is_filtered(&app->selection) && !app->prompt.kind) {
        const char *filter = shortened(&app->frame, app->selection.filter, canvas->width / 2);
        draw_words(app, canvas, (struct box){1, --y, canvas->width - 2, 1},
                   arena_printf(&app->frame, "Filtered by %s; Esc shows all nodes.", filter), STYLE_EDITED);
    }
    y = draw_log_notice(app, canvas, y);
    if (app->broken[0]) {
        const char *text = arena_printf(&app->frame, "Showing the last good costs. %s", app->broken);
        int height = MIN(paragraph_height(app, text, canvas->width), 3);
        draw_paragraph(app, canvas, (struct box){0, y -= height, canvas->width, height}, text, STYLE_WARNING);
    } else if (warnings) {
        const char *warning = leading_warning(result);
        const char *more = arena_printf(&app->frame, warnings > 1 ? "  w shows all %d" : "  w shows it", warnings);
        int x = draw_words(app, canvas, (struct box){1, --y, canvas->width - 2 - display_width(more), 1},
                           arena_printf(&app->frame, "! %s", warning),
                           result->summary.unknown_nodes ? STYLE_WARNING : STYLE_OVERHEAD);
        if (warnings > 1 || display_width(warning) + 3 != x)
            canvas_text(canvas, x, y, canvas->width, more, STYLE_DIM);
        add_key_spot(app, (struct box){0, y, canvas->width, 1}, 'w');
    }
    return y;
}

/* What Tab will go through. Each is shown from the last mark in what they all share, as a shell shows files. */
static const char *completions_text(struct app *app)
{
    enum { LONGEST = 800 };
    const string_array *choices = &app->prompt.choices;
    struct text text = {.arena = &app->frame};
    size_t start = shared_length(choices);
    while (start && !strchr(" =,./|", choices->at[0][start - 1]))
        start--;
    for (int i = MAX(app->prompt.choice, 0); i < choices->count && text.count < LONGEST; i++)
        text_add_item(&text, "  ", choices->at[i] + start);
    return text_string(&text);
}

/* A long message covers the rows above the status line. */
static void draw_status(struct app *app, struct canvas *canvas)
{
    int y = canvas->height - 2;
    const char *message = app->prompt.choices.count ? completions_text(app) : app->message;
    if (!*message) {
        draw_words(app, canvas, (struct box){1, y, canvas->width - 1, 1}, status_text(app), STYLE_PLAIN);
        return;
    }
    int height = MIN(paragraph_height(app, message, canvas->width), 4);
    struct box box = {0, y + 1 - height, canvas->width, height};
    canvas_clear(canvas, box);
    draw_paragraph(app, canvas, box, message, app->message[0] && app->message_is_error ? STYLE_WARNING : STYLE_ACCENT);
}

static void draw_hints(struct app *app, struct canvas *canvas, int x, const char *hints)
{
    string_array each = split_list(&app->frame, hints, "\t");
    for (int i = 0; i < each.count; i++) {
        size_t key = strcspn(each.at[i], " ");
        if (key_named(each.at[i], key))
            add_key_spot(app, (struct box){x, canvas->height - 1, display_width(each.at[i]), 1},
                         key_named(each.at[i], key));
        x = canvas_text(canvas, x, canvas->height - 1, canvas->width, arena_string(&app->frame, each.at[i], key),
                        STYLE_ACCENT);
        x = canvas_text(canvas, x, canvas->height - 1, canvas->width, each.at[i] + key, STYLE_PLAIN) + 2;
    }
}

static void draw_prompt(struct app *app, struct canvas *canvas)
{
    const struct prompt *prompt = &app->prompt;
    const char *hints = prompt->kind->complete ? "Tab complete\tEsc cancel\tF10 quit" : "Esc cancel\tF10 quit";
    /* A long line needs the room more. */
    if (display_width(prompt->label) + prompt->text.count > canvas->width / 2)
        hints = "F10 quit";
    int y = canvas->height - 1, end = canvas->width - (int)strlen(hints) - 4;
    app->spots.count = 0;
    int x = canvas_text(
        canvas, 1, y, canvas->width,
        shortened(&app->frame, prompt->label, prompt->kind->one_key ? canvas->width : canvas->width / 3), STYLE_ACCENT);
    if (prompt->kind->one_key)
        return;
    const char *before = arena_string(&app->frame, text_string(&prompt->text), (size_t)prompt->cursor);
    while (*before && x + display_width(before) >= end)
        next_char(&before);
    x = canvas_text(canvas, x, y, end, before, prompt->fresh ? STYLE_SELECTED : STYLE_PLAIN);
    canvas_text(canvas, x, y, end, text_string(&prompt->text) + prompt->cursor, STYLE_PLAIN);
    canvas_select(canvas, x, y, 1);
    draw_hints(app, canvas, end + 1, hints);
}

static const char *present_hints(struct app *app, int width)
{
    if (app->picker.title && app->picker.stays_open)
        return "j/k move\t/ find\tSpace show or hide\tEsc done\tF10 quit";
    if (app->picker.title)
        return "j/k move\t/ find\tEnter choose\tEsc cancel\tF10 quit";
    if (app->pager.more)
        return "j/k scroll\tSpace next page\t? every key and column\tEsc close\tF10 quit";
    return app->pager.title ? "j/k scroll\tSpace next page\tEsc close\tF10 quit" : footer_hints(app, width);
}

static void draw_footer(struct app *app, struct canvas *canvas)
{
    if (app->prompt.kind)
        draw_prompt(app, canvas);
    else
        draw_hints(app, canvas, 1, present_hints(app, canvas->width));
}

struct drawing {
    struct app *app;
    struct canvas *canvas;
};

static void draw_screen(void *context)
{
    struct app *app = ((struct drawing *)context)->app;
    struct canvas *canvas = ((struct drawing *)context)->canvas;
    app->spots.count = 0;
    settle_prompt(app, false);
    if (canvas->width < LEAST_WIDTH || canvas->height < LEAST_HEIGHT) {
        const char *notice = arena_printf(
            &app->frame, "graphcost needs %dx%d, but this terminal is %dx%d. Enlarge it, or press q to quit.",
            LEAST_WIDTH, LEAST_HEIGHT, canvas->width, canvas->height);
        draw_paragraph(app, canvas, canvas_box(canvas),
                       app->prompt.kind && app->prompt.kind->one_key ? app->prompt.label : notice, STYLE_PLAIN);
        return;
    }
    int top = draw_header(app, canvas), bottom = draw_notices(app, canvas);
    draw_body(app, canvas, (struct box){0, top, canvas->width, bottom - top});
    draw_status(app, canvas);
    if (app->pager.title)
        pager_draw(app, canvas, (struct box){0, 1, canvas->width, canvas->height - 2});
    draw_footer(app, canvas);
}

/* Drawing builds views and previews what is typed, and either may fail. The way out must still show. */
void app_draw(struct app *app, struct canvas *canvas)
{
    if (!attempt(&app->fault, draw_screen, &(struct drawing){app, canvas})) {
        app_say(app, true, "%s", app->fault.message);
        draw_status(app, canvas);
        draw_footer(app, canvas);
    }
    arena_free(&app->frame);
}
