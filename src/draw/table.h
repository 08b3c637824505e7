/* A grid of cells, as aligned text, CSV or Markdown. Cells are asked for one at a time, and never all held. */
#ifndef DRAW_TABLE_H
#define DRAW_TABLE_H

#include "base/text.h"
#include "base/units.h"

/* The later a format is, the fewer commands write it. */
enum format {
    FORMAT_TABLE,
    FORMAT_JSON,
    FORMAT_CSV,
    FORMAT_MARKDOWN,
    FORMAT_LAUNCH,
    FORMAT_HTML,
    FORMAT_TRACE,
    FORMAT_COUNT
};
extern const char *const format_names[FORMAT_COUNT];

/* By a file's extension; false if that names no format. */
bool format_of_path(const char *path, enum format *format);

/* ".txt, .json, .csv or .md", for a message: those of the formats up to `last`. */
const char *format_extensions(struct arena *arena, enum format last);

enum { MOST_TABLE_COLUMNS = 128, PLAIN_WIDTH = 80, NAME_WIDTH = 30 };

struct heading {
    const char *key, *title; /* CSV uses the key */
    bool numeric;
    int priority; /* aligned text drops the highest first when it is short of room; 0 is never dropped */
};

/* `text` is for people. CSV takes a numeric column's `value` instead, and leaves NaN empty. */
struct cell {
    const char *text;
    double value;
};

/* The key of a column of changes, whose cells' values are above 0 for the worse and below it for the better. */
extern const char change_key[];

struct table {
    struct heading headings[MOST_TABLE_COLUMNS];
    int column_count, row_count;
    void (*fill)(const void *context, int row, struct cell *cells, struct arena *arena);
    const void *context;
};

void table_add_heading(struct table *table, struct heading heading);
struct cell number_cell(struct arena *arena, double value, enum unit unit);

/* "1 launch", "1,024 launches". */
const char *counted(struct arena *arena, double count, const char *noun);
void table_write(FILE *out, const struct table *table, enum format format, int width);
bool table_drops(const struct table *table, enum format format, int width, int column);

/* Decides which columns fit in `room`, two spaces apart. Dropped ones get width 0, and the first shrinks
 * to `first_keeps` before any is dropped. */
void fit_columns(const struct heading *headings, int *widths, int count, int room, int first_keeps);

/* Splits at spaces into lines of at most `width` columns; later lines start with `indent`. */
string_array wrap_text(struct arena *arena, const char *text, int width, const char *indent);
void write_wrapped(FILE *out, const char *text, int width, const char *indent);

#endif
