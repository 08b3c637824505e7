#include "draw/table.h"

#include "base/quote.h"

#include <math.h>

const char change_key[] = "change";
const char *const format_names[FORMAT_COUNT] = {"table", "json", "csv", "markdown", "launch", "html", "trace"};

static const struct {
    const char *suffix;
    enum format format;
} suffixes[] = {
    {".txt", FORMAT_TABLE},   {".json", FORMAT_JSON},         {".csv", FORMAT_CSV},
    {".md", FORMAT_MARKDOWN}, {".markdown", FORMAT_MARKDOWN}, {".sh", FORMAT_LAUNCH},
    {".html", FORMAT_HTML},   {".htm", FORMAT_HTML},          {".perfetto.json", FORMAT_TRACE},
};

const char *format_extensions(struct arena *arena, enum format last)
{
    struct text list = {.arena = arena};
    for (size_t i = 0; i < LENGTH(suffixes) && suffixes[i].format <= last; i++)
        if (!i || suffixes[i].format != suffixes[i - 1].format)
            text_add_item(&list, suffixes[i].format == last ? " or " : ", ", suffixes[i].suffix);
    return text_string(&list);
}

bool format_of_path(const char *path, enum format *format)
{
    for (size_t i = LENGTH(suffixes); i--;) {
        if (has_suffix(path, suffixes[i].suffix)) {
            *format = suffixes[i].format;
            return true;
        }
    }
    return false;
}

void table_add_heading(struct table *table, struct heading heading)
{
    if (table->column_count < MOST_TABLE_COLUMNS)
        table->headings[table->column_count++] = heading;
}

struct cell number_cell(struct arena *arena, double value, enum unit unit)
{
    return (struct cell){arena_strdup(arena, format_unit(value, unit).text), value};
}

const char *counted(struct arena *arena, double count, const char *noun)
{
    return arena_printf(arena, "%s %s%s", format_grouped(round(count)).text, noun,
                        round(count) == 1        ? ""
                        : has_suffix(noun, "ch") ? "es"
                                                 : "s");
}

void fit_columns(const struct heading *headings, int *widths, int count, int room, int first_keeps)
{
    enum { GAP = 2, LEAST_FIRST = 8, WIDEST_OTHER = 24 };
    int used = 0, last = count - 1, last_wants = widths[last];
    for (int i = 1; i < count; i++) {
        widths[i] = MIN(widths[i], WIDEST_OTHER);
        used += widths[i] ? widths[i] + GAP : 0;
    }
    while (used + MIN(widths[0], MAX(first_keeps, room / 4)) > room) {
        int dropped = 0;
        for (int i = 1; i < count; i++)
            if (widths[i] && headings[i].priority && (!dropped || headings[i].priority >= headings[dropped].priority))
                dropped = i;
        if (!dropped)
            break;
        used -= widths[dropped] + GAP;
        widths[dropped] = 0;
    }
    widths[0] = MIN(widths[0], MAX(room - used, LEAST_FIRST));
    if (last && widths[last])
        widths[last] = MIN(last_wants, widths[last] + MAX(room - used - widths[0], 0));
}

static void fill_row(const struct table *table, int row, struct cell *cells, struct arena *arena, enum format format)
{
    for (int i = 0; i < table->column_count; i++)
        cells[i] = (struct cell){row >= 0               ? ""
                                 : format == FORMAT_CSV ? table->headings[i].key
                                                        : table->headings[i].title,
                                 NAN};
    if (row >= 0)
        table->fill(table->context, row, cells, arena);
}

static void measure(const struct table *table, int *widths, int room)
{
    for (int row = -1; row < table->row_count; row++) {
        struct arena arena = {0};
        struct cell cells[MOST_TABLE_COLUMNS];
        fill_row(table, row, cells, &arena, FORMAT_TABLE);
        for (int i = 0; i < table->column_count; i++) {
            int width = display_width(printable(&arena, cells[i].text));
            widths[i] = MAX(widths[i], width);
        }
        arena_free(&arena);
    }
    fit_columns(table->headings, widths, table->column_count, room, NAME_WIDTH);
}

static void add_aligned(struct text *line, const char *cell, int width, bool numeric)
{
    if (!width)
        return;
    cell = shortened(line->arena, cell, width);
    int slack = MAX(width - display_width(cell), 0);
    text_printf(line, "%*s%s%*s  ", numeric ? slack : 0, "", cell, numeric ? 0 : slack, "");
}

static void add_cell(struct text *line, const struct table *table, int column, struct cell cell, bool is_title,
                     enum format format)
{
    if (format == FORMAT_MARKDOWN) {
        text_printf(line, "| %s %s", markdown_quoted(line->arena, cell.text),
                    column == table->column_count - 1 ? "|" : "");
        return;
    }
    text_add(line, column ? "," : "");
    if (!table->headings[column].numeric || is_title)
        text_add(line, csv_quoted(line->arena, cell.text));
    else if (!isnan(cell.value))
        text_add(line, format_exact(cell.value).text);
}

bool table_drops(const struct table *table, enum format format, int width, int column)
{
    int widths[MOST_TABLE_COLUMNS] = {0};
    if (format == FORMAT_TABLE)
        measure(table, widths, width);
    return format == FORMAT_TABLE && !widths[column];
}

void table_write(FILE *out, const struct table *table, enum format format, int width)
{
    int widths[MOST_TABLE_COLUMNS] = {0};
    if (format == FORMAT_TABLE)
        measure(table, widths, width);
    for (int row = -1; row < table->row_count && !ferror(out); row++) {
        struct arena arena = {0};
        struct text line = {.arena = &arena};
        struct cell cells[MOST_TABLE_COLUMNS];
        fill_row(table, row, cells, &arena, format);
        for (int i = 0; i < table->column_count; i++) {
            if (format == FORMAT_TABLE)
                add_aligned(&line, cells[i].text, widths[i], table->headings[i].numeric);
            else
                add_cell(&line, table, i, cells[i], row < 0, format);
        }
        while (format == FORMAT_TABLE && line.count && line.at[line.count - 1] == ' ')
            text_cut(&line, line.count - 1);
        for (int i = 0; format == FORMAT_MARKDOWN && row < 0 && i < table->column_count; i++)
            text_printf(&line, "%s %s |", i ? "" : "\n|", table->headings[i].numeric ? "---:" : "---");
        fprintf(out, "%s\n", text_string(&line));
        arena_free(&arena);
    }
}

string_array wrap_text(struct arena *arena, const char *text, int width, const char *indent)
{
    string_array lines = {0};
    text = printable(arena, text);
    do {
        const char *prefix = lines.count ? indent : "", *at = text, *end = text, *space = NULL;
        int room = MAX(width - (int)strlen(prefix), 2);
        for (bool in_words = false; *at && room >= 0; end = room >= 0 ? at : end) {
            space = *at == ' ' && in_words && at[-1] != ' ' ? at : space;
            in_words |= *at != ' ';
            room -= char_width(next_char(&at));
        }
        end = room < 0 && space ? space : end;
        PUSH(arena, lines, arena_printf(arena, "%s%.*s", prefix, (int)(end - text), text));
        text = end + strspn(end, " ");
    } while (*text);
    return lines;
}

void write_wrapped(FILE *out, const char *text, int width, const char *indent)
{
    struct arena arena = {0};
    string_array lines = wrap_text(&arena, text, width, indent);
    for (int i = 0; i < lines.count; i++)
        fprintf(out, "%s\n", lines.at[i]);
    arena_free(&arena);
}
