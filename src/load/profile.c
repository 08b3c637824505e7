#include "load/profile.h"

#include "base/bounds.h"
#include "base/text.h"
#include "load/csv.h"
#include "load/json.h"

#include <math.h>
#include <stdlib.h>

struct reading {
    struct arena *arena;
    struct fault *fault;
    const char *path;
    struct profile *profile;
};

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double median(double *values, int count)
{
    if (!count)
        return NAN;
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static struct timed_node *add_sample(struct reading *reading, const char *name, size_t length, double ms)
{
    struct profile *profile = reading->profile;
    symbol id = intern_span(reading->arena, &profile->names, name, length);
    if (id > profile->nodes.count)
        PUSH(reading->arena, profile->nodes, (struct timed_node){0});
    PUSH(reading->arena, profile->nodes.at[id - 1].samples, ms);
    return &profile->nodes.at[id - 1];
}

/* From [{"float": [1, 3, 224, 224]}, ...]. */
static shape_array read_shapes(struct reading *reading, const json_t *list)
{
    shape_array shapes = {0};
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *sizes = json_object_iter_value(json_object_iter(json_array_get(list, i)));
        int rank = (int)MIN(json_array_size(sizes), MAX_RANK);
        int64_t *cells = NEW(reading->arena, int64_t, rank);
        for (int axis = 0; axis < rank; axis++)
            cells[axis] = (int64_t)fmin(fmax(json_number_value(json_array_get(sizes, (size_t)axis)), 0), 0x1p62);
        PUSH(reading->arena, shapes, (struct numbers){.count = rank, .cells = cells});
    }
    return shapes;
}

static bool same_shapes(const shape_array *a, const shape_array *b)
{
    for (int i = 0; i < MIN(a->count, b->count); i++)
        if (a->at[i].count != b->at[i].count ||
            memcmp(a->at[i].cells, b->at[i].cells, (size_t)a->at[i].count * sizeof(int64_t)) != 0)
            return false;
    return true;
}

static void read_events(const json_t *root, void *context)
{
    static const char suffix[] = "_kernel_time";
    struct reading *reading = context;
    const json_t *events = json_is_object(root) ? json_object_get(root, "traceEvents") : root;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i), *args = json_object_get(event, "args");
        const char *name = json_string_value(json_object_get(event, "name")),
                   *op = json_string_value(json_object_get(args, "op_name"));
        double us = json_number_value(json_object_get(event, "dur"));
        if (!name || !has_suffix(name, suffix) || strlen(name) < sizeof suffix)
            continue;
        if (!json_is_number(json_object_get(event, "dur")) || us < 0 || us > 1e18)
            fail(reading->fault, IN_FILE(reading->path),
                 "the event '%s' has no valid \"dur\"; record the profile again", name);
        struct timed_node *node = add_sample(reading, name, strlen(name) - strlen(suffix), us / 1e3);
        shape_array outputs = read_shapes(reading, json_object_get(args, "output_type_shape"));
        node->varies |= !same_shapes(&node->outputs, &outputs);
        if (node->samples.count > 1)
            continue;
        node->op = op ? arena_strdup(reading->arena, op) : NULL;
        node->inputs = read_shapes(reading, json_object_get(args, "input_type_shape"));
        node->outputs = outputs;
        reading->profile->has_shapes |= outputs.count > 0;
    }
    if (!reading->profile->nodes.count)
        fail(reading->fault, IN_FILE(reading->path),
             "this is no ONNX Runtime profile: it times no node; record one with SessionOptions.enable_profiling, or "
             "give a CSV of names and times");
}

static void read_table(struct reading *reading, struct bytes bytes)
{
    static const char titles[] = "name node node_name layer";
    struct csv csv = csv_read(reading->arena, reading->fault, reading->path, bytes, titles, CSV_TIME_COLUMNS);
    const double *times = csv_times_ms(&csv);
    for (int row = 0, column = csv_column(&csv, titles); row < csv.rows.count; row++) {
        const char *name = csv_text(&csv, row, column);
        name += name[0] == '\'' && name[1] && strchr("=+-@", name[1]);
        if (!*name)
            fail(reading->fault, csv_place(&csv, row, column), "this row has a time but no node's name");
        add_sample(reading, name, strlen(name), times[row]);
    }
}

struct profile *profile_parse(struct arena *arena, struct fault *fault, const char *path, struct bytes bytes)
{
    struct reading reading = {arena, fault, arena_strdup(arena, path), NEW(arena, struct profile, 1)};
    struct bytes start = without_byte_order_mark(bytes);
    while (start.size && *start.at <= ' ')
        start = (struct bytes){start.at + 1, start.size - 1};
    if (start.size && (*start.at == '[' || *start.at == '{'))
        json_read(fault, reading.path, bytes, read_events, &reading);
    else
        read_table(&reading, bytes);
    reading.profile->path = reading.path;
    EACH (struct timed_node, node, reading.profile->nodes)
        node->ms = median(node->samples.at, node->samples.count);
    return reading.profile;
}

static void parse_content(struct bytes bytes, void *context)
{
    struct reading *reading = context;
    reading->profile = profile_parse(reading->arena, reading->fault, reading->path, bytes);
}

struct profile *profile_read(struct arena *arena, struct fault *fault, const char *path)
{
    struct reading reading = {arena, fault, path, NULL};
    file_read(fault, path, parse_content, &reading);
    return reading.profile;
}
