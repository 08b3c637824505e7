#include "load/requests.h"

#include "base/bounds.h"
#include "base/heap.h"
#include "load/csv.h"

#include <string.h>

#define ARRIVALS "arrival_s arrival_ms arrival_us arrival arrived_at"
#define PROMPTS "prompt prompt_tokens input_tokens"

struct reading {
    struct arena *arena, scratch;
    struct fault *fault;
    const char *path;
    arrival_array arrivals;
};

static int column_of(const struct csv *csv, const char *titles)
{
    int column = csv_column(csv, titles);
    if (column < 0)
        fail(csv->fault, (struct place){csv->path, csv->header.line, 1},
             "there is no column `%.*s`; a file of requests has arrival_s, prompt and answer",
             (int)strcspn(titles, " "), titles);
    return column;
}

static int64_t tokens_in(const struct csv *csv, int row, int column)
{
    const char *text = csv_text(csv, row, column);
    int64_t tokens = *text >= '0' && *text <= '9' ? csv_integer(csv, row, column) : 0;
    if (tokens < 1 || tokens > INT32_MAX)
        fail(csv->fault, csv_place(csv, row, column), "%s counts tokens, from 1 to 2^31, so it cannot be '%s'",
             csv->header.cells.at[column], text);
    return tokens;
}

static void read_table(struct bytes bytes, void *context)
{
    struct reading *reading = context;
    if (bytes.size > MAX_REQUEST_FILE_BYTES)
        fail(reading->fault, IN_FILE(reading->path), "a file of requests may have 200 MB; replay a part of it");
    struct csv csv = csv_read(&reading->scratch, reading->fault, reading->path, bytes,
                              (struct csv_titles){PROMPTS, ARRIVALS, "the columns arrival_s, prompt and answer"});
    int times = column_of(&csv, ARRIVALS), prompts = column_of(&csv, PROMPTS),
        answers = column_of(&csv, "answer answer_tokens output_tokens");
    const double *ms = csv_column_ms(&csv, times, true);
    struct heap_item *order = NEW(&reading->scratch, struct heap_item, csv.rows.count);
    struct arrival *rows = NEW(&reading->scratch, struct arrival, csv.rows.count);
    for (int row = 0; row < csv.rows.count; row++) {
        rows[row] = (struct arrival){ms[row], tokens_in(&csv, row, prompts), tokens_in(&csv, row, answers)};
        order[row] = (struct heap_item){-ms[row], row};
    }
    sort_by_priority(order, csv.rows.count);
    RESERVE(reading->arena, reading->arrivals, csv.rows.count);
    for (int i = 0; i < csv.rows.count; i++) {
        rows[order[i].id].ms -= ms[order[0].id];
        PUSH(reading->arena, reading->arrivals, rows[order[i].id]);
    }
}

static void read_file(void *context)
{
    struct reading *reading = context;
    file_read(reading->fault, reading->path, read_table, reading);
}

arrival_array requests_read(struct arena *arena, struct fault *fault, const char *path)
{
    struct reading reading = {arena, .fault = fault, .path = path};
    bool done = attempt(fault, read_file, &reading);
    arena_free(&reading.scratch);
    if (!done)
        fail_again(fault);
    return reading.arrivals;
}
