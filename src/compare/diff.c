/* Showing the differences between two results. */
#include "compare/diff.h"

#include "output/json.h"

#include <math.h>

struct cell change_cell(struct arena *arena, double change, enum unit unit)
{
    return (struct cell){arena_strdup(arena, format_change(change, unit).text), isnan(change) ? 0 : change};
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
    /* An edited graph shares the very path of the one that was read. */
    if (result_graph(a)->path != result_graph(b)->path)
        text_add(&text,
                 equal(result_graph(a)->path, result_graph(b)->path) ? "the file, read again" : result_graph(b)->path);
    const char *file = text_string(&text);
    text = (struct text){.arena = arena};
    for (int i = 0; i < after->count; i++) {
        const struct setting *old = settings_find(before, after->at[i].key);
        if (!old || !equal(old->value, after->at[i].value))
            text_add_item(&text, " ", arena_printf(arena, "%s=%s", after->at[i].key, after->at[i].value));
    }
    for (int i = 0; i < before->count; i++)
        if (!settings_find(after, before->at[i].key))
            text_add_item(&text, " ", arena_printf(arena, "%s unset", before->at[i].key));
    if (*file)
        return arena_printf(arena, "%s%s%s", file, text.count ? ", with " : "", text_string(&text));
    return text.count ? text_string(&text) : "the same";
}

static const enum column_id diffed[] = {COLUMN_LATENCY,  COLUMN_FLOPS,         COLUMN_TRAFFIC,
                                        COLUMN_WEIGHTED, COLUMN_COMMUNICATION, COLUMN_IO};

static void fill_total(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct diff *diff = context;
    const struct total *total = diff->totals[row];
    cells[0].text = title_in_result(diff->b, total, arena);
    for (int side = 0; side < 2; side++) {
        const struct summary *summary = &(side ? diff->b : diff->a)->summary;
        cells[1 + side] = total_applies(summary, total) ? number_cell(arena, total_value(summary, total), total->unit)
                                                        : (struct cell){"-", NAN};
    }
    cells[3].text = describe_change(arena, cells[1].value, cells[2].value, total->unit);
    cells[3].value = (cells[2].value - cells[1].value) * (more_is_better(total) ? -1 : 1);
}

static struct cell side_cell(const struct diff *diff, const struct change *change, int side, enum column_id id,
                             struct arena *arena)
{
    if (change->nodes[side] < 0)
        return (struct cell){"absent", 0};
    struct row row = change_row(diff, change, side);
    return number_cell(arena, column_value(side ? diff->b : diff->a, &row, id), columns[id].unit);
}

enum { CHANGES_FOR_PEOPLE = 3 };

/* On an accelerator, its energy and DRAM bytes say more than the counts, which no device changes. */
static enum column_id diffed_column(const struct diff *diff, size_t i)
{
    static const enum column_id of_chip[CHANGES_FOR_PEOPLE] = {COLUMN_LATENCY, COLUMN_ENERGY, COLUMN_DRAM};
    return diff->for_people && column_is_telling(diff->b, of_chip[i]) ? of_chip[i] : diffed[i];
}

static void fill_change(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct diff *diff = context;
    const struct change *change = &diff->changes.at[row];
    (cells++)->text = change_name(diff, change, arena);
    for (size_t i = 0; i < (diff->for_people ? CHANGES_FOR_PEOPLE : LENGTH(diffed)); i++) {
        enum column_id id = diffed_column(diff, i);
        struct cell a = side_cell(diff, change, 0, id, arena), b = side_cell(diff, change, 1, id, arena);
        if (!i || !diff->for_people) {
            *cells++ = a;
            *cells++ = b;
        }
        if (diff->for_people)
            *cells++ = change_cell(arena, b.value - a.value, columns[id].unit);
    }
}

static json_t *json_side(const struct result *result, const struct change *change, int side, enum rollup by)
{
    if (change->nodes[side] < 0)
        return json_null();
    return by == BY_NODE ? json_node(result, change->nodes[side]) : json_row(result, change->rows[side], by);
}

static void write_changes(FILE *out, const struct diff *diff, struct arena *arena, enum rollup by, int top)
{
    int count = top < 0 ? diff->changes.count : MIN(diff->changes.count, top);
    fprintf(out, ",\n\"%s\": ", by == BY_NODE ? "nodes" : "rows");
    for (int i = 0; i < count && !ferror(out); i++) {
        const struct change *change = &diff->changes.at[i];
        json_write_item(out, i,
                        json_pack("{sososo}", "name", json_text(change_name(diff, change, arena)), "a",
                                  json_side(diff->a, change, 0, by), "b", json_side(diff->b, change, 1, by)));
    }
    json_end_list(out, count);
}

static void write_json(FILE *out, const struct diff *diff, struct arena *arena, const struct report_options *options)
{
    struct report_options by_node = *options;
    fputs("{\"a\": ", out);
    json_write(out, json_summary(&diff->a->summary));
    fputs(",\n\"b\": ", out);
    json_write(out, json_summary(&diff->b->summary));
    write_changes(out, diff, arena, options->by, options->top);
    if (options->by != BY_NODE) {
        by_node.by = BY_NODE;
        struct diff nodes = diff_by(diff->a, diff->b, arena, &by_node);
        write_changes(out, &nodes, arena, BY_NODE, options->top);
    }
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

static bool is_worth_showing(const struct result *result, const struct total *total)
{
    return (total_value(&result->summary, total) > 0 || total->flags & TOTAL_OF_SCRIPT) &&
           total_is_shown(result, total);
}

/* Where room is short, the totals that decide a job come first, and those that follow from others are left out. */
static int rank_in_brief(const struct diff *diff, const struct total *total)
{
    if (among_words("total_macs total_useful_flops active_params node_count", total->key))
        return -1;
    if (total_is_headline(total))
        return 0;
    return equal(total->key, "total_weighted_cost") && !diff->b->config.device.generic ? 2 : 1;
}

/* What a server's clients wait comes before its share of a device's time, which says little of that. */
static int rank_of(const struct diff *diff, const struct total *total, bool in_brief)
{
    if (is_server(&diff->b->summary) && among_words("first_token_ms per_token_ms request_ms", total->key))
        return 0;
    if (in_brief && is_server(&diff->b->summary) && equal(total->key, "total_latency_ms"))
        return -1;
    int rank = in_brief ? rank_in_brief(diff, total) : 0;
    return rank < 0 ? rank : rank + 1;
}

struct table diff_totals(struct diff *diff, const char *a, const char *b, bool in_brief)
{
    enum { LAST_RANK = 3 };
    struct table table = {
        {{.title = "TOTAL"}, {"", a, true, 1}, {"", b, true, 0}, {change_key, "+/-", true, 0}}, 4, 0, fill_total, diff};
    for (int rank = 0; rank <= LAST_RANK; rank++) {
        for (const struct total *total = totals; total->key; total++) {
            double before = total_value(&diff->a->summary, total), after = total_value(&diff->b->summary, total);
            bool usual = is_worth_showing(diff->a, total) || is_worth_showing(diff->b, total) ||
                         among_words("total_communication_bytes total_io_bytes", total->key);
            if (usual && (!in_brief || before != after) && rank_of(diff, total, in_brief) == rank)
                diff->totals[table.row_count++] = total;
        }
    }
    return table;
}

struct table diff_nodes(const struct diff *diff, const char *a, const char *b)
{
    return (struct table){{{.title = "NODE"},
                           {"", a, true, 1},
                           {"", b, true, 1},
                           {change_key, "+/- TIME", true, 0},
                           {change_key, diffed_column(diff, 1) == COLUMN_ENERGY ? "+/- ENERGY" : "+/- FLOPS", true, 2},
                           {change_key, diffed_column(diff, 2) == COLUMN_DRAM ? "+/- DRAM" : "+/- BYTES", true, 2}},
                          6,
                          diff->changes.count,
                          fill_change,
                          diff};
}

static void write_for_people(FILE *out, struct diff *diff, struct arena *arena, const struct report_options *options)
{
    struct table sums = diff_totals(diff, "A", "B", false), nodes = diff_nodes(diff, "TIME A", "TIME B");
    nodes.headings[0].title = capitals(arena, rollup_names[options->by]);
    write_paragraph(out, options, "A: %s  %s", describe_setup(diff->a, arena), describe_dims(diff->a, arena));
    write_paragraph(out, options, "B: %s", describe_differences(diff->a, diff->b, arena));
    fputc('\n', out);
    table_write(out, &sums, options->format, options->width);
    write_range_note(out, "A's time", &diff->a->summary, options);
    write_range_note(out, "B's time", &diff->b->summary, options);
    if (is_server(&diff->b->summary))
        write_paragraph(out, options, SHARE_OF_A_REQUEST);
    fputc('\n', out);
    if (nodes.row_count)
        table_write(out, &nodes, options->format, options->width);
}

void write_diff(FILE *out, const struct result *a, const struct result *b, const struct report_options *options)
{
    enum { USUAL_ROWS = 20 };
    struct arena arena = {0};
    struct diff diff = diff_by(a, b, &arena, options);
    int changed = diff.changes.count, top = options->top >= 0 ? options->top : diff.for_people ? USUAL_ROWS : changed;
    diff.changes.count = MIN(changed, top);
    if (options->format == FORMAT_JSON) {
        write_json(out, &diff, &arena, options);
    } else if (options->format == FORMAT_CSV) {
        write_csv(out, &diff, &arena);
    } else {
        write_for_people(out, &diff, &arena, options);
        if (!changed)
            write_paragraph(out, options, "No node differs.");
        else if (changed > top)
            write_paragraph(out, options, "and %d more; --top N shows them", changed - top);
    }
    if (options->format != FORMAT_JSON)
        write_warnings(out, &b->warnings, options);
    arena_free(&arena);
}
