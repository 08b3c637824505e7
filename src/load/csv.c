#include "load/csv.h"

#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <wchar.h>

enum { MOST_TITLE_ROWS = 20 };

struct scanner {
    const char *at;
    int line;
};

static const char *read_quoted(const struct csv *csv, struct scanner *scanner)
{
    struct text text = {.arena = csv->arena};
    for (scanner->at++; *scanner->at && (*scanner->at != '"' || *++scanner->at == '"'); scanner->at++) {
        scanner->line += *scanner->at == '\n';
        text_add_span(&text, scanner->at, 1);
    }
    return trimmed(csv->arena, text_string(&text), (size_t)text.count);
}

static struct csv_row read_row(const struct csv *csv, struct scanner *scanner)
{
    const char ends[] = {csv->separator, '\r', '\n', '\0'};
    struct csv_row row = {.line = scanner->line};
    for (bool more = true; more; scanner->at += more) {
        scanner->at += strspn(scanner->at, " ");
        const char *quoted = *scanner->at == '"' ? read_quoted(csv, scanner) : NULL;
        size_t length = strcspn(scanner->at, ends);
        PUSH(csv->arena, row.cells, quoted ? quoted : trimmed(csv->arena, scanner->at, length));
        scanner->at += length;
        more = *scanner->at == csv->separator;
    }
    scanner->at += *scanner->at == '\r';
    scanner->at += *scanner->at == '\n';
    scanner->line++;
    return row;
}

struct title {
    char text[64];
};

/* In ASCII, without punctuation. */
static struct title plain_title(const struct csv *csv, int column)
{
    struct title title = {""};
    size_t used = 0;
    for (const char *at = csv->header.cells.at[column]; *at && used + 1 < sizeof title.text;) {
        uint32_t code = next_char(&at);
        if (code == 0xB5 || code == 0x3BC)
            title.text[used++] = 'u';
        else if (code < 0x80 && !strchr(" ()[]-./_", (int)code))
            title.text[used++] = (char)code;
    }
    return title;
}

int csv_column(const struct csv *csv, const char *words)
{
    for (int i = 0; i < csv->header.cells.count; i++) {
        struct title title = plain_title(csv, i);
        if (*title.text && among_words(words, title.text))
            return i;
    }
    return -1;
}

static bool find_header(struct csv *csv, struct scanner *scanner, const char *keys, const char *times)
{
    for (int i = 0; i < MOST_TITLE_ROWS && *scanner->at; i++) {
        csv->header = read_row(csv, scanner);
        if (csv_column(csv, keys) >= 0 && csv_column(csv, times) >= 0)
            return true;
    }
    return false;
}

static void keep_row(struct csv *csv, struct csv_row row)
{
    int used = row.cells.count;
    while (used && !*row.cells.at[used - 1])
        used--;
    if (used > csv->header.cells.count)
        fail(csv->fault, (struct place){csv->path, row.line, used},
             "this row has %d cells under %d titles; quote a number or a name that holds '%c'", used,
             csv->header.cells.count, csv->separator);
    bool is_remark = row.cells.at[0][0] == '#' || after_prefix(row.cells.at[0], "```");
    if (used && (!is_remark || used == csv->header.cells.count))
        PUSH(csv->arena, csv->rows, row);
}

struct csv csv_read(struct arena *arena, struct fault *fault, const char *path, struct bytes bytes,
                    struct csv_titles titles)
{
    struct csv csv = {.arena = arena, .fault = fault, .path = path};
    bytes = without_byte_order_mark(bytes);
    if (bytes.size && memchr(bytes.at, 0, bytes.size))
        fail(fault, IN_FILE(path), "this is not UTF-8 text (a workbook, or UTF-16); save it as \"CSV UTF-8\"");
    const char *text = arena_string(arena, (const char *)bytes.at, bytes.size);
    for (const char *separator = ",;\t|"; *separator; separator++) {
        struct scanner scanner = {text, 1};
        csv.separator = *separator;
        if (!find_header(&csv, &scanner, titles.keys, titles.times))
            continue;
        while (*scanner.at)
            keep_row(&csv, read_row(&csv, &scanner));
        if (!csv.rows.count)
            fail(fault, (struct place){path, csv.header.line, 1}, "there are no rows under these titles");
        return csv;
    }
    fail(fault, (struct place){path, 1, 1}, "no row of titles was found; it needs %s", titles.wanted);
}

const char *csv_text(const struct csv *csv, int row, int column)
{
    const string_array *cells = &csv->rows.at[row].cells;
    return column >= 0 && column < cells->count ? cells->at[column] : "";
}

struct place csv_place(const struct csv *csv, int row, int column)
{
    return (struct place){csv->path, csv->rows.at[row].line, MAX(column, 0) + 1};
}

/* Reads a number with the given decimal mark. The other mark, a space or an apostrophe may group thousands. */
static bool parse_marked(const char *text, char mark, double *value)
{
    char plain[64] = "";
    size_t used = 0;
    bool in_fraction = false;
    while (*text && used + 1 < sizeof plain) {
        uint32_t code = next_char(&text);
        bool groups = code == (mark == '.' ? ',' : '.') || wcschr(L" '\u00A0\u202F\u2019", (wchar_t)code);
        bool has_lead = !in_fraction && used && plain[0] != '0';
        if (groups && (!has_lead || strspn(text, "0123456789") != 3))
            return false;
        bool lead_is_long = groups && code < 0x80 && used > 3 && isdigit((unsigned char)text[-5]);
        if (lead_is_long)
            return false;
        in_fraction |= code == (uint32_t)mark;
        if (!groups)
            plain[used++] = (char)(code == (uint32_t)mark ? '.' : code < 0x80 ? (char)code : '?');
    }
    return !*text && parse_real(plain, value);
}

int64_t csv_integer(const struct csv *csv, int row, int column)
{
    const char *text = csv_text(csv, row, column);
    double values[2];
    bool whole[2], yes;
    for (int i = 0; i < 2; i++)
        whole[i] = parse_marked(text, i ? ',' : '.', &values[i]) && values[i] >= 0 && values[i] < 0x1p53 &&
                   values[i] == (double)(int64_t)values[i];
    if (whole[0] && whole[1] && values[0] != values[1])
        return (int64_t)values[csv->separator == ';'];
    if (whole[0] || whole[1])
        return (int64_t)values[!whole[0]];
    if (parse_switch(text, &yes))
        return yes;
    fail(csv->fault, csv_place(csv, row, column), "%s must be a whole number, not '%s'", csv->header.cells.at[column],
         text);
}

/* The mark under which the whole column reads. Where both do and differ, only a comma-separated file's point is safe.
 */
static char decimal_mark(const struct csv *csv, int column)
{
    int first_failure[2] = {-1, -1}, differing = -1;
    for (int row = csv->rows.count - 1; row >= 0; row--) {
        double values[2] = {0};
        for (int i = 0; i < 2 && *csv_text(csv, row, column); i++)
            if (!parse_marked(csv_text(csv, row, column), i ? ',' : '.', &values[i]))
                first_failure[i] = row;
        differing = values[0] != values[1] ? row : differing;
    }
    if (first_failure[0] >= 0 && first_failure[1] >= 0) {
        int row = MAX(first_failure[0], first_failure[1]);
        fail(csv->fault, csv_place(csv, row, column),
             "%s must be a number written like the others in its column, not '%s'", csv->header.cells.at[column],
             csv_text(csv, row, column));
    }
    if (first_failure[0] >= 0 || first_failure[1] >= 0 || differing < 0)
        return first_failure[0] < 0 ? '.' : ',';
    const char *text = csv_text(csv, differing, column);
    char mark = csv->separator == ';' ? ',' : '.';
    if (!strchr(text, mark))
        fail(csv->fault, csv_place(csv, differing, column),
             "'%s' could hold a decimal mark or a thousands separator; save the times without separators, or with "
             "other than three decimals",
             text);
    return mark;
}

/* A title that ends in none of these is of seconds. */
static double unit_ms(const struct csv *csv, int column)
{
    static const struct {
        const char *ending;
        double ms;
    } units[] = {{"ms", 1}, {"us", 1e-3}, {"ns", 1e-6}};
    struct title title = plain_title(csv, column);
    size_t length = strlen(title.text);
    if (among_words("duration_s", title.text))
        return 1e3; /* its letters end as nanoseconds' do */
    for (size_t i = 0; i < LENGTH(units) && length >= 2; i++)
        if (loosely_equal(title.text + length - 2, units[i].ending))
            return units[i].ms;
    return 1e3;
}

double *csv_column_ms(const struct csv *csv, int column, bool is_needed)
{
    double *times = NEW(csv->arena, double, csv->rows.count), scale = unit_ms(csv, column);
    char mark = decimal_mark(csv, column);
    for (int row = 0; row < csv->rows.count; row++) {
        if (!parse_marked(csv_text(csv, row, column), mark, &times[row]))
            times[row] = NAN;
        if (is_needed && isnan(times[row]))
            fail(csv->fault, csv_place(csv, row, column),
                 "%s must be a number, but is empty; fill it in, or remove the row", csv->header.cells.at[column]);
        if ((times[row] *= scale) < 0 || times[row] > 1e15)
            fail(csv->fault, csv_place(csv, row, column), "a time cannot be '%s'", csv_text(csv, row, column));
    }
    return times;
}

double *csv_times_ms(const struct csv *csv)
{
    int measured = csv_column(csv, "measured_ms");
    return csv_column_ms(csv, measured >= 0 ? measured : csv_column(csv, CSV_TIME_COLUMNS), true);
}
