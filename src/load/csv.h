/* Tables as spreadsheets save them: any of , ; and tab, quotes, title rows, and either decimal mark. */
#ifndef LOAD_CSV_H
#define LOAD_CSV_H

#include "base/file.h"

struct csv_row {
    string_array cells;
    int line;
};

struct csv {
    struct arena *arena;
    struct fault *fault;
    const char *path;
    char separator;
    struct csv_row header;
    ARRAY(struct csv_row) rows; /* none is empty */
};

/* The header is the first row that has one of the words in `keys` and one in `times` as a column. */
struct csv_titles {
    const char *keys, *times;
    const char *wanted; /* for a message: "the columns a and b" */
};

struct csv csv_read(struct arena *arena, struct fault *fault, const char *path, struct bytes bytes,
                    struct csv_titles titles);

/* The first column with one of the words as its title, whatever its case and punctuation; -1 if none. */
int csv_column(const struct csv *csv, const char *words);

/* Empty where a row is too short, or the column is -1. */
const char *csv_text(const struct csv *csv, int row, int column);
struct place csv_place(const struct csv *csv, int row, int column);
int64_t csv_integer(const struct csv *csv, int row, int column);

#define CSV_TIME_COLUMNS \
    "latency_ms time_ms measured_ms duration_ms ms latency_us time_us measured_us duration_us us " \
    "latency_ns time_ns duration_ns ns latency_s time_s duration_s seconds"

#define CSV_TIMED_BY(keys, key) \
    ((struct csv_titles){keys, CSV_TIME_COLUMNS, \
                         "a column `" key "` and a time with its unit, such as latency_us or time_ms"})

/* Each row's time, from the column of CSV_TIME_COLUMNS, whose title gives the unit. */
double *csv_times_ms(const struct csv *csv);

/* The same of any column whose title ends in its unit. An empty cell is NaN, or is refused if the column is needed. */
double *csv_column_ms(const struct csv *csv, int column, bool is_needed);

#endif
