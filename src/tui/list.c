/* Scrolling, matching and drawing, for every list. */
#include "tui/app.h"

void cursor_move(struct cursor *cursor, int count, int by)
{
    cursor->at = (int)MAX(MIN((int64_t)cursor->at + by, count - 1), 0);
}

void cursor_fit(struct cursor *cursor, int count, int height)
{
    cursor->page = MAX(height, 1);
    cursor_move(cursor, count, 0);
    cursor->top = MAX(MIN(MIN(cursor->top, cursor->at), count - cursor->page), MAX(cursor->at - cursor->page + 1, 0));
}

bool move_by_key(struct cursor *cursor, int count, int key)
{
    const struct {
        int keys[2], by;
    } moves[] = {
        {{'j', KEY_CODE_DOWN}, 1},
        {{'k', KEY_CODE_UP}, -1},
        {{CONTROL('f'), KEY_CODE_PAGE_DOWN}, MAX(cursor->page, 1)},
        {{CONTROL('b'), KEY_CODE_PAGE_UP}, -MAX(cursor->page, 1)},
        {{'G', KEY_CODE_END}, count},
        {{'g', KEY_CODE_HOME}, -cursor->at},
    };
    for (size_t i = 0; i < LENGTH(moves); i++) {
        if (key == moves[i].keys[0] || key == moves[i].keys[1]) {
            cursor_move(cursor, count, moves[i].by);
            return true;
        }
    }
    return false;
}

const char *compact(struct arena *arena, const char *figure)
{
    const char *space = strchr(figure, ' ');
    return space ? arena_printf(arena, "%.*s%s", (int)(space - figure), figure, space + 1) : figure;
}

int bound_style(const char *bound)
{
    for (int i = 0; i < BOUND_COUNT; i++)
        if (equal(bound, bound_names[i]))
            return i == BOUND_COMPUTE ? STYLE_COMPUTE : i == BOUND_MEMORY ? STYLE_MEMORY : STYLE_OVERHEAD;
    return equal(bound, "unknown") ? STYLE_WORSE : STYLE_DIM;
}

static int change_style(const struct heading *heading, struct cell cell)
{
    if (heading->key != change_key || cell.value == 0)
        return STYLE_PLAIN;
    return cell.value > 0 ? STYLE_WORSE : STYLE_BETTER;
}

int draw_table(struct app *app, struct canvas *canvas, struct box box, const struct table *table, struct cursor *cursor)
{
    struct cursor still = {0};
    int widths[MOST_TABLE_COLUMNS] = {0}, columns_shown = table->column_count, used = 0;
    cursor_fit(cursor ? cursor : &still, table->row_count, box.height - 1);
    int top = cursor ? cursor->top : 0, rows = MAX(MIN(box.height - 1, table->row_count - top), 0);
    struct cell *cells = NEW(&app->frame, struct cell, (rows + 1) * MOST_TABLE_COLUMNS), *row = cells;
    for (int y = 0; y <= rows; y++, row += MOST_TABLE_COLUMNS) {
        for (int i = 0; i < columns_shown; i++)
            row[i].text = y ? "" : table->headings[i].title;
        if (y)
            table->fill(table->context, top + y - 1, row, &app->frame);
        for (int i = 0; i < columns_shown; i++)
            widths[i] = MAX(widths[i], display_width(printable(&app->frame, row[i].text)));
    }
    fit_columns(table->headings, widths, columns_shown, box.width - 2, 32);
    if (cursor)
        add_spot(app, (struct box){box.x, box.y + 1, box.width, rows},
                 cursor == &app->picker.cursor ? click_pick : click_row, top);
    row = cells;
    for (int y = 0; y <= rows && box.height > 0; y++, row += MOST_TABLE_COLUMNS) {
        used = 1;
        for (int i = 0; i < columns_shown; used += widths[i] ? widths[i] + 2 : 0, i++) {
            bool is_prose = i == columns_shown - 1 && !table->headings[i].numeric && widths[i];
            const char *text = is_prose ? row[i].text : shortened(&app->frame, row[i].text, widths[i]);
            int x = box.x + used + (table->headings[i].numeric ? widths[i] - display_width(text) : 0);
            canvas_text(canvas, x, box.y + y, box.x + box.width, text,
                        y ? change_style(&table->headings[i], row[i]) : STYLE_STRONG);
        }
    }
    bool has_keys = cursor && (cursor == &app->picker.cursor || view_has_focus(app));
    if (has_keys && cursor->at < top + rows)
        canvas_select(canvas, box.x, box.y + 1 + cursor->at - top, box.width);
    return used;
}
