/* The models behind the page's tree and charts, as JSON. Each is bounded, so that any graph's page opens at once. */
#include "base/heap.h"
#include "chart/roofline.h"
#include "explain/explain.h"
#include "output/html.h"
#include "view/memory.h"
#include "view/timeline.h"

#include <math.h>

enum {
    MOST_ROWS = 10000,   /* of a tree; later branches are left closed */
    MOST_CHILDREN = 500, /* of a branch; the rest share a row */
    MOST_SPOTS = 500,
    MOST_SLICES = 400,
    MOST_LAUNCHES = 12000,
    MOST_EXPLAINED = 1000,
    MOST_EXPLAINED_BYTES = 500000,
};

static json_t *text_of(struct arena *arena, const char *text)
{
    return json_string_nocheck(printable(arena, text));
}

struct listing_by_tree {
    const struct tree *tree;
    struct arena *arena;
    ARRAY(enum column_id) columns;
    json_t *rows;
    struct heap leaves; /* the nodes that rows stand for, by time */
};

static void show_column(struct listing_by_tree *listing, enum column_id id, bool wanted)
{
    for (int i = 0; i < listing->columns.count; i++)
        wanted &= listing->columns.at[i] != id;
    if (wanted)
        PUSH(listing->arena, listing->columns, id);
}

/* A trace's rows are as large as they were measured to be, since some have no prediction. */
static enum column_id weighing_column(const struct result *result)
{
    return is_traced(result) ? COLUMN_MEASURED : COLUMN_LATENCY;
}

/* The script needs the time, its share and the bound, whatever else is asked for. */
static void choose_columns(struct listing_by_tree *listing, const struct result *result,
                           const struct report_options *options)
{
    const struct {
        enum column_id id;
        bool always, usually;
    } choices[] = {
        {COLUMN_NAME, true, true},
        {COLUMN_LATENCY, true, true},
        {COLUMN_SHARE, true, true},
        {COLUMN_MEASURED, is_traced(result), result->measured_ms},
        {COLUMN_EXCESS, is_traced(result), false},
        {COLUMN_RATIO, false, result->measured_ms},
        {COLUMN_OP, false, true},
        {COLUMN_SHAPE, false, true},
        {COLUMN_FLOPS, false, true},
        {COLUMN_WEIGHTED, false, result->config.device.generic},
        {COLUMN_TRAFFIC, false, true},
        {COLUMN_DRAM, false, column_is_telling(result, COLUMN_DRAM)},
        {COLUMN_ARRAY_USE, false, column_is_telling(result, COLUMN_ARRAY_USE)},
        {COLUMN_ENERGY, false, column_is_telling(result, COLUMN_ENERGY)},
        {COLUMN_COMMUNICATION, false, result->summary.total_communication_bytes > 0},
        {COLUMN_IO, false, result->summary.total_io_bytes > 0},
        {COLUMN_BOUND, true, true},
        {COLUMN_KERNEL, false, result->config.device.kernels.count > 0},
    };
    for (size_t i = 0; i < LENGTH(choices); i++)
        show_column(listing, choices[i].id, choices[i].always || (choices[i].usually && !options->columns.count));
    for (int i = 0; i < options->columns.count; i++)
        show_column(listing, options->columns.at[i], true);
    if (options->sort >= 0)
        show_column(listing, (enum column_id)options->sort, true);
}

static void add_row(struct listing_by_tree *listing, int depth, const char *label, const struct row *row)
{
    const struct result *result = listing->tree->result;
    json_t *texts = json_array(), *values = json_array();
    struct arena scratch = {0};
    for (int i = 0; i < listing->columns.count; i++) {
        enum column_id id = listing->columns.at[i];
        json_array_append_new(
            texts, text_of(&scratch, id == COLUMN_NAME ? label : column_for_people(result, row, id, &scratch)));
        json_array_append_new(values, json_figure(columns[id].text ? NAN : column_value(result, row, id)));
    }
    json_array_append_new(listing->rows, json_pack("[i, o, o]", depth, texts, values));
    arena_free(&scratch);
}

/* One row for an item and those after it in its branch. Returns the last of them. */
static int add_the_rest(struct listing_by_tree *listing, int index)
{
    const struct tree *tree = listing->tree;
    struct row sum = {.name = ""};
    int count = 0, last = index;
    for (int item = index; item; item = tree->items.at[item].next, count++) {
        struct row row = item_row(tree, last = item);
        row_add(tree->result, &sum, &row);
    }
    add_row(listing, tree->items.at[index].depth + 1, arena_printf(listing->arena, "and %d more", count), &sum);
    return last;
}

static json_t *tree_rows(struct listing_by_tree *listing, struct tree tree)
{
    int *listed = NEW(listing->arena, int, tree.items.count); /* by item: its children so far */
    tree_finish(&tree, (int)weighing_column(tree.result), false);
    listing->tree = &tree;
    listing->rows = json_array();
    add_row(listing, 0, result_graph(tree.result)->name, tree.items.at->sum);
    for (int index = tree.items.at->first_child; index;) {
        const struct item *item = &tree.items.at[index];
        bool has_room = json_array_size(listing->rows) < MOST_ROWS;
        if (listed[item->parent]++ >= (has_room || !item->depth ? MOST_CHILDREN : 1) && item->next) {
            index = tree_next(&tree, add_the_rest(listing, index), false);
            continue;
        }
        struct row row = item_row(&tree, index);
        const char *label = item_label(&tree, listing->arena, index);
        add_row(listing, item->depth + 1,
                item->copies > 1 ? arena_printf(listing->arena, "%s x%d", label, item->copies) : label, &row);
        if (item->node >= 0) {
            double ms = column_value(tree.result, &row, weighing_column(tree.result));
            json_array_append_new(json_array_get(listing->rows, json_array_size(listing->rows) - 1),
                                  json_integer(row.node));
            heap_push(listing->arena, &listing->leaves, isnan(ms) ? HUGE_VAL : ms, row.node);
        }
        index = tree_next(&tree, index, has_room);
    }
    listing->tree = NULL;
    return listing->rows;
}

/* Of the slowest nodes, by their numbers. Most lines recur, so each is kept once. */
static json_t *explanations(const struct result *result, struct arena *arena, struct heap *leaves)
{
    json_t *nodes = json_object(), *texts = json_array();
    struct symbols lines = {0};
    for (size_t bytes = 0;
         leaves->items.count && json_object_size(nodes) < MOST_EXPLAINED && bytes < MOST_EXPLAINED_BYTES;) {
        int node = heap_pop(leaves);
        struct label key = format_exact(node);
        if (json_object_get(nodes, key.text))
            continue;
        struct arena scratch = {0};
        string_array said = explain_node(result, &scratch, node);
        json_t *numbers = json_array();
        EACH (const char *const, line, said) {
            size_t known = (size_t)lines.names.count;
            json_array_append_new(numbers, json_integer(intern(arena, &lines, *line)));
            bytes += strlen("1234,") + ((size_t)lines.names.count > known ? strlen(*line) : 0);
        }
        json_object_set_new(nodes, key.text, numbers);
        arena_free(&scratch);
    }
    for (symbol line = 0; line <= lines.names.count; line++)
        json_array_append_new(texts, text_of(arena, symbol_name(&lines, line)));
    return json_pack("{s:o, s:o}", "nodes", nodes, "lines", texts);
}

static json_t *roofline_data(const struct result *result, struct arena *arena, const struct selection *selection)
{
    struct roofline roofline = roofline_of(result, arena, selection);
    if (!roofline.spots.count)
        return json_null();
    json_t *spots = json_array(), *roofs = json_array();
    for (int i = 0; i < MIN(roofline.spots.count, MOST_SPOTS); i++) {
        const struct spot *spot = &roofline.spots.at[i];
        if (!roofline_holds(&roofline, spot))
            continue;
        json_array_append_new(
            spots, json_pack("{s:o, s:o, s:o, s:o, s:o, s:s}", "name", text_of(arena, spot_name(result, arena, spot)),
                             "short", text_of(arena, shortened(arena, spot_tag(result->plan, arena, spot), 20)),
                             "intensity", json_figure(spot->intensity), "rate", json_figure(spot->rate), "ms",
                             json_figure(spot->ms), "bound", bound_names[result->nodes[spot->nodes.first].bound]));
    }
    json_array_append_new(
        roofs, json_pack("[s+, o]", dtype_name(roofline.dtype), " products", json_figure(roofline.product_peak)));
    if (roofline.other_peak != roofline.product_peak)
        json_array_append_new(roofs, json_pack("[s, o]", "other work", json_figure(roofline.other_peak)));
    return json_pack("{s:o, s:o, s:o, s:[o, o], s:[o, o]}", "spots", spots, "roofs", roofs, "bandwidth",
                     json_figure(roofline.bandwidth), "across", json_figure(roofline.x.low),
                     json_figure(roofline.x.high), "up", json_figure(roofline.y.low), json_figure(roofline.y.high));
}

/* The kinds in `shown`, one bit each, from the bottom of the chart up. */
static json_t *layer_bytes(const struct memory_column *column, unsigned shown)
{
    json_t *bytes = json_array();
    for (int layer = 0; layer < MEMORY_KIND_COUNT; layer++)
        if (shown >> memory_layers[layer] & 1)
            json_array_append_new(bytes, json_figure(fmax(round(column->bytes[memory_layers[layer]]), 0)));
    return bytes;
}

static json_t *memory_data(const struct result *result, struct arena *arena)
{
    if (isnan(result->summary.total_memory_bytes))
        return json_null();
    int count = MIN(MAX(result->step_count, 1), MOST_SLICES);
    const struct memory_column *series = memory_series(result, arena, count), *peak = series;
    json_t *kinds = json_array(), *slices = json_array();
    unsigned shown = 0;
    EACH (const struct allocation, held, result->allocations)
        shown |= held->bytes > 0 ? 1U << held->kind : 0;
    for (int layer = 0; layer < MEMORY_KIND_COUNT; layer++)
        if (shown >> memory_layers[layer] & 1)
            json_array_append_new(kinds, json_string(memory_kind_names[memory_layers[layer]]));
    for (const struct memory_column *column = series; column < series + count; column++) {
        int node = node_at_step(result, column->step);
        json_array_append_new(
            slices,
            json_pack("{s:o, s:s, s:o}", "bytes", layer_bytes(column, shown), "phase", phase_names[column->phase],
                      "node", node < 0 ? json_null() : text_of(arena, plan_node_name(result->plan, arena, node))));
        peak = column->total > peak->total ? column : peak;
    }
    const char *title =
        result->stages.count > 1 ? arena_printf(arena, "resident on stage %d", result->stage) : "resident";
    return json_pack("{s:s, s:o, s:o, s:o, s:i, s:o, s:o}", "title", title, "kinds", kinds, "slices", slices, "held",
                     layer_bytes(peak, shown), "steps", MAX(result->step_count, 1), "peak", json_figure(peak->total),
                     "capacity", json_figure(result->config.device.memory_capacity));
}

static json_t *span_kinds(const struct timed_span *span)
{
    if (!span->like)
        return json_integer(span->kind);
    json_t *shares = json_array();
    for (int kind = 0; kind < SPAN_KIND_COUNT; kind++)
        if (span->like->kind_ms[kind] > 0)
            json_array_append_new(
                shares, json_pack("[i, o]", kind, json_figure(span->like->kind_ms[kind] / span->like->length_ms)));
    return shares;
}

static json_t *timeline_data(const struct result *result, struct arena *arena)
{
    struct timeline timeline = timeline_of(result, arena, MOST_LAUNCHES);
    if (!timeline.tracks.count)
        return json_null();
    json_t *tracks = json_array(), *kinds = json_array(), *texts = json_array();
    struct symbols names = {0};
    EACH (const struct track, track, timeline.tracks) {
        json_t *spans = json_array();
        EACH (const struct timed_span, span, track->spans)
            json_array_append_new(spans,
                                  json_pack("[o, o, o, i]", json_figure(span->start_ms), json_figure(span->duration_ms),
                                            span_kinds(span), intern(arena, &names, span_name(result, arena, span))));
        json_array_append_new(tracks, json_pack("{s:s, s:b, s:b, s:o}", "name", track->name, "is_heading",
                                                is_heading(track), "is_device", is_of_device(track), "spans", spans));
    }
    for (symbol name = 0; name <= names.names.count; name++)
        json_array_append_new(texts, text_of(arena, symbol_name(&names, name)));
    for (int kind = 0; kind < SPAN_KIND_COUNT; kind++)
        json_array_append_new(kinds, json_string(span_kind_names[kind]));
    return json_pack("{s:o, s:o, s:o, s:o}", "length_ms", json_figure(timeline.length_ms), "kinds", kinds, "names",
                     texts, "tracks", tracks);
}

json_t *page_data(const struct result *result, struct arena *arena, const struct report_options *options)
{
    struct selection selection = {.unfolds_repeats = options->unfold, .parts_phases = options->by == BY_PHASE};
    struct listing_by_tree listing = {.arena = arena};
    json_t *headings = json_array(), *data = json_object(), *trees = json_object();
    choose_columns(&listing, result, options);
    EACH (const enum column_id, id, listing.columns)
        json_array_append_new(headings,
                              json_pack("{s:s, s:s, s:s, s:b}", "key", columns[*id].key, "title", columns[*id].title,
                                        "description", columns[*id].description, "numeric", !columns[*id].text));
    json_object_set_new(trees, "block", tree_rows(&listing, tree_by_block(result, arena, &selection)));
    json_object_set_new(trees, "op", tree_rows(&listing, tree_by_op(result, arena, &selection)));
    json_object_set_new(data, "columns", headings);
    json_object_set_new(data, "sort",
                        json_string(columns[options->sort >= 0 ? options->sort : usual_sort(result)].key));
    json_object_set_new(data, "weighed_by", json_string(columns[weighing_column(result)].key));
    json_object_set_new(data, "by", json_string(options->by == BY_OP ? "op" : "block"));
    json_object_set_new(data, "trees", trees);
    json_object_set_new(data, "explained", explanations(result, arena, &listing.leaves));
    json_object_set_new(data, "roofline", roofline_data(result, arena, &selection));
    json_object_set_new(data, "memory", memory_data(result, arena));
    json_object_set_new(data, "timeline", timeline_data(result, arena));
    return data;
}
