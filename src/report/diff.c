/* Two results side by side. */
#include "report/report.h"

#include "base/heap.h"
#include "ops/call.h"
#include "report/json.h"

#include <math.h>

static bool differ(const struct result *a, int i, const struct result *b, int j)
{
    static const enum column_id compared[] = {COLUMN_FLOPS,         COLUMN_WEIGHTED, COLUMN_TRAFFIC,
                                              COLUMN_COMMUNICATION, COLUMN_IO,       COLUMN_LATENCY};
    const struct plan_node *first = &a->plan->nodes.at[i], *second = &b->plan->nodes.at[j];
    const struct tensor *x = &a->tensors[first->first_output], *y = &b->tensors[second->first_output];
    struct row before = node_row(a, i), after = node_row(b, j);
    if (a->nodes[i].status != b->nodes[j].status || !equal(first->op->name, second->op->name) ||
        !same_dims(x, y->dims, y->rank))
        return true;
    for (size_t k = 0; k < LENGTH(compared) && !before.unknown; k++)
        if (column_value(a, &before, compared[k]) != column_value(b, &after, compared[k]))
            return true;
    return false;
}

static double latency_of(const struct result *result, int node)
{
    return node < 0 ? 0 : node_figures(result, node).latency_ms;
}

/* For each node of b, the node of a with its name; results of one plan need no names. */
static int *match_by_name(const struct result *a, const struct result *b, struct arena *arena)
{
    int *partners = NEW(arena, int, b->plan->nodes.count),
        *by_name = NEW(arena, int, a->plan == b->plan ? 1 : a->plan->nodes.count + 1);
    struct symbols names = {0};
    by_name[0] = -1;
    for (int i = 0; a->plan != b->plan && i < a->plan->nodes.count; i++)
        by_name[intern(arena, &names, plan_node_name(a->plan, arena, i))] = i;
    for (int j = 0; j < b->plan->nodes.count; j++)
        partners[j] = a->plan == b->plan ? j : by_name[symbol_find(&names, plan_node_name(b->plan, arena, j))];
    return partners;
}

static change_array find_changes(const struct result *a, const struct result *b, struct arena *arena)
{
    struct arena scratch = {0};
    change_array found = {0}, sorted = {0};
    const int *partners = match_by_name(a, b, &scratch);
    bool *matched = NEW(&scratch, bool, a->plan->nodes.count);
    for (int j = 0; j < b->plan->nodes.count; j++) {
        int i = partners[j];
        if (i >= 0)
            matched[i] = true;
        if (i < 0 || differ(a, i, b, j))
            PUSH(&scratch, found, (struct change){i, j, latency_of(b, j) - latency_of(a, i)});
    }
    for (int i = 0; i < a->plan->nodes.count; i++)
        if (!matched[i])
            PUSH(&scratch, found, (struct change){i, -1, -latency_of(a, i)});
    struct heap_item *items = NEW(&scratch, struct heap_item, found.count);
    for (int i = 0; i < found.count; i++)
        items[i] = (struct heap_item){fabs(found.at[i].ms), i};
    sort_by_priority(items, found.count);
    for (int i = 0; i < found.count; i++)
        PUSH(arena, sorted, found.at[items[i].id]);
    arena_free(&scratch);
    return sorted;
}

const char *describe_change(struct arena *arena, double before, double after, enum unit unit)
{
    if (before == after || isnan(after - before))
        return "";
    const char *change = arena_strdup(arena, format_change(after - before, unit).text);
    if (before <= 0)
        return change;
    return after >= 2 * before ? arena_printf(arena, "%s (x%.3g)", change, after / before)
                               : arena_printf(arena, "%s (%+.1f%%)", change, 100 * (after / before - 1));
}

const char *describe_differences(const struct result *a, const struct result *b, struct arena *arena)
{
    struct text text = {.arena = arena};
    const setting_array *before = &a->config.settings, *after = &b->config.settings;
    if (result_graph(a) != result_graph(b))
        text_add(&text,
                 equal(result_graph(a)->path, result_graph(b)->path) ? "the file, read again" : result_graph(b)->path);
    for (int i = 0; i < after->count; i++) {
        const struct setting *old = settings_find(before, after->at[i].key);
        if (!old || !equal(old->value, after->at[i].value))
            text_add_item(&text, " ", arena_printf(arena, "%s=%s", after->at[i].key, after->at[i].value));
    }
    for (int i = 0; i < before->count; i++)
        if (!settings_find(after, before->at[i].key))
            text_add_item(&text, " ", arena_printf(arena, "%s unset", before->at[i].key));
    return text.count ? text_string(&text) : "the same";
}

struct diff diff_of(const struct result *a, const struct result *b, struct arena *arena)
{
    return (struct diff){a, b, find_changes(a, b, arena), .for_people = true};
}

static const enum column_id diffed[] = {COLUMN_LATENCY,  COLUMN_FLOPS,         COLUMN_TRAFFIC,
                                        COLUMN_WEIGHTED, COLUMN_COMMUNICATION, COLUMN_IO};

static const char *change_name(const struct diff *diff, struct change change, struct arena *arena)
{
    return change.b >= 0 ? plan_node_name(diff->b->plan, arena, change.b)
                         : plan_node_name(diff->a->plan, arena, change.a);
}

static void fill_total(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct diff *diff = context;
    const struct total *total = diff->totals[row];
    cells[0].text = total->title;
    cells[1] = number_cell(arena, total_value(&diff->a->summary, total), total->unit);
    cells[2] = number_cell(arena, total_value(&diff->b->summary, total), total->unit);
    cells[3].text = describe_change(arena, cells[1].value, cells[2].value, total->unit);
}

static struct cell side_cell(const struct result *result, int node, enum column_id id, struct arena *arena)
{
    if (node < 0)
        return (struct cell){"absent", 0};
    struct row row = node_row(result, node);
    return number_cell(arena, column_value(result, &row, id), columns[id].unit);
}

static void fill_change(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct diff *diff = context;
    struct change change = diff->changes.at[row];
    (cells++)->text = change_name(diff, change, arena);
    for (size_t i = 0; i < (diff->for_people ? 3 : LENGTH(diffed)); i++) {
        struct cell a = side_cell(diff->a, change.a, diffed[i], arena),
                    b = side_cell(diff->b, change.b, diffed[i], arena);
        if (!i || !diff->for_people) {
            *cells++ = a;
            *cells++ = b;
        }
        if (diff->for_people)
            (cells++)->text = arena_strdup(arena, format_change(b.value - a.value, columns[diffed[i]].unit).text);
    }
}

static void write_json(FILE *out, const struct diff *diff, struct arena *arena)
{
    fputs("{\"a\": ", out);
    json_write(out, json_summary(&diff->a->summary));
    fputs(",\n\"b\": ", out);
    json_write(out, json_summary(&diff->b->summary));
    fputs(",\n\"nodes\": ", out);
    for (int i = 0; i < diff->changes.count; i++) {
        struct change change = diff->changes.at[i];
        json_write_item(out, i,
                        json_pack("{sososo}", "name", json_text(change_name(diff, change, arena)), "a",
                                  change.a < 0 ? json_null() : json_node(diff->a, change.a), "b",
                                  change.b < 0 ? json_null() : json_node(diff->b, change.b)));
    }
    json_end_list(out, diff->changes.count);
    fputs("}\n", out);
}

static void write_csv(FILE *out, const struct diff *diff, struct arena *arena)
{
    struct table table = {{{.key = "name"}}, 1, diff->changes.count, fill_change, diff};
    for (size_t i = 0; i < 2 * LENGTH(diffed); i++)
        table_add_heading(
            &table, (struct heading){.key = arena_printf(arena, "%c_%s", i % 2 ? 'b' : 'a', columns[diffed[i / 2]].key),
                                     .numeric = true});
    table_write(out, &table, FORMAT_CSV, 0);
}

struct table diff_totals(struct diff *diff, const char *a, const char *b, bool only_changed)
{
    struct table table = {
        {{.title = "TOTAL"}, {"", a, true, 1}, {"", b, true, 0}, {"", "+/-", true, 0}}, 4, 0, fill_total, diff};
    for (const struct total *total = totals; total->key; total++) {
        double before = total_value(&diff->a->summary, total), after = total_value(&diff->b->summary, total);
        bool usual = before > 0 || after > 0 || among_words("total_communication_bytes total_io_bytes", total->key);
        if (usual && (!only_changed || (before != after && !equal(total->key, "total_macs"))))
            diff->totals[table.row_count++] = total;
    }
    return table;
}

struct table diff_nodes(const struct diff *diff, const char *a, const char *b)
{
    return (struct table){{{.title = "NODE"},
                           {"", a, true, 1},
                           {"", b, true, 1},
                           {"", "+/- TIME", true, 0},
                           {"", "+/- FLOPS", true, 2},
                           {"", "+/- BYTES", true, 2}},
                          6,
                          diff->changes.count,
                          fill_change,
                          diff};
}

static void write_for_people(FILE *out, struct diff *diff, struct arena *arena, const struct report_options *options)
{
    struct table sums = diff_totals(diff, "A", "B", false), nodes = diff_nodes(diff, "TIME A", "TIME B");
    write_paragraph(out,
                    "A: ", arena_printf(arena, "%s  %s", describe_setup(diff->a, arena), describe_dims(diff->a, arena)),
                    options);
    write_paragraph(out, "B: ", describe_differences(diff->a, diff->b, arena), options);
    fputc('\n', out);
    table_write(out, &sums, options->format, options->width);
    fputc('\n', out);
    if (nodes.row_count)
        table_write(out, &nodes, options->format, options->width);
}

void write_diff(FILE *out, const struct result *a, const struct result *b, const struct report_options *options)
{
    enum { USUAL_ROWS = 20 };
    struct arena arena = {0};
    struct diff diff = diff_of(a, b, &arena);
    diff.for_people = options->format == FORMAT_TABLE || options->format == FORMAT_MARKDOWN;
    int changed = diff.changes.count, top = options->top >= 0 ? options->top : diff.for_people ? USUAL_ROWS : changed;
    diff.changes.count = MIN(changed, top);
    if (options->format == FORMAT_JSON) {
        write_json(out, &diff, &arena);
    } else if (options->format == FORMAT_CSV) {
        write_csv(out, &diff, &arena);
    } else {
        write_for_people(out, &diff, &arena, options);
        if (!changed || changed > top)
            write_paragraph(out, "",
                            changed ? arena_printf(&arena, "and %d more; --top N shows them", changed - top)
                                    : "No node differs.",
                            options);
    }
    if (options->format != FORMAT_JSON)
        write_warnings(out, &b->warnings, options);
    arena_free(&arena);
}
