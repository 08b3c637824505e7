/* `graphcost report`, in each of its formats. */
#include "output/report.h"

#include "base/quote.h"
#include "output/html.h"
#include "view/phases.h"
#include "view/timeline.h"

#include <inttypes.h>
#include <math.h>

/* The rows that a report lists, in its order: nodes, or the roll-up. */
struct listing {
    const struct result *result;
    row_array rows;              /* of a roll-up */
    struct repeat_index repeats; /* of nodes, if they are folded: a row for each set */
    int *order;
    int count, hidden;
};

static struct row unsorted_row(const struct result *result, const void *context, int position)
{
    const struct listing *listing = context;
    if (listing->rows.at)
        return listing->rows.at[position];
    return listing->repeats.set_of ? repeat_row(&listing->repeats, position)
                                   : node_row(result, result->order[position]);
}

int usual_sort(const struct result *result)
{
    return result && is_traced(result) ? COLUMN_EXCESS : COLUMN_LATENCY;
}

/* For people, a fused group goes by its operators. */
static void label_groups(const struct result *result, struct arena *arena, row_array *rows)
{
    EACH (struct row, row, *rows) {
        if (!is_fused(result, row->node))
            continue;
        const struct launch *launch = launch_of(result, row->node);
        const char *label = group_label(result, arena, launch);
        int copies = row->count / launch->count;
        row->name = copies > 1 ? arena_printf(arena, "%s x%d", label, copies) : label;
    }
}

static struct listing list_rows(const struct result *result, struct arena *arena, const struct report_options *options,
                                enum rollup by)
{
    struct listing listing = {result, .count = result->plan->nodes.count};
    bool folds = is_for_people(options) && !options->unfold &&
                 (by == BY_NODE ? options->top >= 0 : by == BY_BLOCK || by == BY_GROUP);
    if (folds) {
        listing.repeats = find_repeats(result, arena, false);
        listing.count = listing.repeats.sets.count;
    }
    if (by != BY_NODE) {
        listing.rows = roll_up(result, arena, by, options->depth);
        listing.rows = folds ? fold_rows(&listing.repeats, arena, &listing.rows) : listing.rows;
        listing.count = listing.rows.count;
    }
    if (folds && by == BY_GROUP)
        label_groups(result, arena, &listing.rows);
    bool by_saving = by == BY_GROUP && heuristic_fuses(&result->config.heuristic);
    if (options->sort >= 0 || options->top >= 0 || by != BY_NODE)
        listing.order = sort_rows(result, arena, listing.count, unsorted_row, &listing,
                                  options->sort >= 0 ? (enum column_id)options->sort
                                  : by_saving        ? COLUMN_SAVED_MS
                                                     : (enum column_id)usual_sort(result));
    listing.hidden = options->top < 0 ? 0 : MAX(listing.count - options->top, 0);
    listing.count -= listing.hidden;
    return listing;
}

static struct row listed_row(const struct listing *listing, int i)
{
    return unsorted_row(listing->result, listing, listing->order ? listing->order[i] : i);
}

static void write_json(FILE *out, const struct result *result, struct arena *arena,
                       const struct report_options *options)
{
    json_t *head = json_report_head(result), *value;
    const char *key, *opening = "{";
    json_object_foreach (head, key, value) {
        fprintf(out, "%s\"%s\": ", opening, key);
        json_write(out, json_incref(value));
        opening = ",\n";
    }
    json_decref(head);
    for (int part = options->by == BY_NODE; part < 2; part++) {
        struct listing listing = list_rows(result, arena, options, part ? BY_NODE : options->by);
        fprintf(out, ",\n\"%s\": ", part ? "nodes" : "rows");
        for (int i = 0; i < listing.count && !ferror(out); i++) {
            struct row row = listed_row(&listing, i);
            json_write_item(out, i, part ? json_node(result, row.node) : json_row(result, &row, options->by));
        }
        json_end_list(out, listing.count);
    }
    fputs("}\n", out);
}

struct grid {
    struct table table;
    struct listing listing;
    int shown[MOST_TABLE_COLUMNS]; /* a column, or COLUMN_COUNT plus a phase */
    bool for_people;
};

static void add_column(struct grid *grid, enum column_id id, int priority)
{
    for (int i = 0; i < grid->table.column_count; i++) {
        if (grid->shown[i] == (int)id) {
            grid->table.headings[i].priority = MIN(grid->table.headings[i].priority, priority);
            return;
        }
    }
    grid->shown[grid->table.column_count] = (int)id;
    table_add_heading(&grid->table, (struct heading){columns[id].key, columns[id].title, !columns[id].text, priority});
}

static void fill_cells(const void *context, int i, struct cell *cells, struct arena *arena)
{
    const struct grid *grid = context;
    const struct result *result = grid->listing.result;
    const struct repeat_index *repeats = &grid->listing.repeats;
    struct row row = listed_row(&grid->listing, i);
    for (int j = 0; j < grid->table.column_count; j++) {
        if (grid->shown[j] >= COLUMN_COUNT) {
            cells[j].text = phase_text(arena, &row, (enum phase)(grid->shown[j] - COLUMN_COUNT));
            continue;
        }
        enum column_id id = (enum column_id)grid->shown[j];
        cells[j].value = columns[id].text ? NAN : column_value(result, &row, id);
        if (columns[id].text || grid->for_people)
            cells[j].text = (grid->for_people ? column_for_people : column_text)(result, &row, id, arena);
        if (id == COLUMN_NAME && !row.name && repeats->set_of)
            cells[j].text = repeat_label(result->plan, arena, &repeats->sets.at[repeats->set_of[row.node]]);
    }
    if (grid->for_people && row.name && row.unknown)
        cells[0].text = arena_printf(arena, "%s (%d unknown)", cells[0].text, row.unknown);
}

static void add_phases(struct grid *grid, const struct result *result, struct arena *arena)
{
    struct row total = total_row(result);
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        if (!(phases_to_show(&total) >> phase & 1))
            continue;
        grid->shown[grid->table.column_count] = COLUMN_COUNT + phase;
        table_add_heading(&grid->table,
                          (struct heading){phase_names[phase], phase_title(arena, (enum phase)phase), true, 0});
    }
}

/* A priority of -1 leaves a column out. */
static void choose_columns(struct grid *grid, const struct result *result, struct arena *arena,
                           const struct report_options *options)
{
    static const struct {
        enum column_id id;
        int priorities[ROLLUP_COUNT];
    } usual[] = {
        {COLUMN_NAME, {0, 0, 0, 0, 0}},
        {COLUMN_OP, {2, -1, -1, 9, -1}},
        {COLUMN_SHAPE, {5, -1, -1, -1, -1}},
        {COLUMN_NODES, {-1, 3, 4, 6, 3}},
        {COLUMN_FLOPS, {1, 1, 1, 5, 1}},
        {COLUMN_WEIGHTED, {3, 2, 2, 7, 4}},
        {COLUMN_TRAFFIC, {1, 1, 1, 4, 1}},
        {COLUMN_DRAM, {1, 1, 1, 4, 1}},
        {COLUMN_LATENCY, {0, 0, 0, 0, 0}},
        {COLUMN_ARRAY_USE, {2, 2, 2, 9, 2}},
        {COLUMN_ARRAY_MS, {6, 4, 4, -1, 4}},
        {COLUMN_VECTOR_MS, {6, 4, 4, -1, 4}},
        {COLUMN_ENERGY, {1, 1, 1, 7, 1}},
        {COLUMN_SHARE, {6, 1, 1, 8, 1}},
        {COLUMN_BOUND, {2, 3, 3, 8, 3}},
        {COLUMN_SAVED_BYTES, {-1, -1, -1, 0, -1}},
        {COLUMN_SAVED_LAUNCHES, {-1, -1, -1, 0, -1}},
        {COLUMN_SAVED_MS, {-1, -1, -1, 0, -1}},
        {COLUMN_RESIDENT, {-1, -1, -1, -1, 2}},
    };
    for (int i = 0; i < options->columns.count; i++)
        add_column(grid, options->columns.at[i], 0);
    if (options->columns.count)
        return;
    for (enum column_id id = COLUMN_NAME; !grid->for_people && id < COLUMN_COUNT; id++)
        if (column_applies(result, id))
            add_column(grid, id, 0);
    for (size_t i = 0; i < LENGTH(usual); i++) {
        int priority = usual[i].priorities[options->by];
        /* On a real device the time says more than the weighted cost does, and with a buffer DRAM more than traffic. */
        bool yields = usual[i].id == COLUMN_WEIGHTED && !result->config.device.generic;
        yields |= usual[i].id == COLUMN_TRAFFIC && result->config.device.buffer_bytes;
        if (priority >= 0 && column_is_telling(result, usual[i].id))
            add_column(grid, usual[i].id, yields ? MAX(priority, 7) : priority);
        if (usual[i].id == COLUMN_LATENCY && options->by == BY_BLOCK && grid->for_people && !result->parts.count)
            add_phases(grid, result, arena);
    }
    if (result->summary.total_communication_bytes)
        add_column(grid, COLUMN_COMMUNICATION, 4);
    if (result->summary.total_io_bytes)
        add_column(grid, COLUMN_IO, 4);
    if (result->config.device.kernels.count && options->by == BY_NODE)
        add_column(grid, COLUMN_KERNEL, 7);
    if (result->measured_ms) {
        add_column(grid, COLUMN_MEASURED, 0);
        add_column(grid, usual_sort(result) == COLUMN_EXCESS ? COLUMN_EXCESS : COLUMN_RATIO, 0);
    }
    if (options->sort >= 0)
        add_column(grid, (enum column_id)options->sort, 0);
}

bool is_static_batch(const struct summary *summary)
{
    return !isnan(summary->first_token_ms) && !is_server(summary);
}

void write_price_note(FILE *out, const struct summary *summary, const struct report_options *options)
{
    if (summary->price_per_million > 0 && (is_server(summary) || is_static_batch(summary)) && is_for_people(options))
        write_paragraph(out, options, "A price is for a million generated tokens, and includes their prompts.");
}

void write_batch_note(FILE *out, const struct summary *summary, const struct report_options *options)
{
    if (is_static_batch(summary) && options->format != FORMAT_CSV)
        write_paragraph(out, options, "This is one static batch: its requests start and end together.");
}

void write_range_note(FILE *out, const char *subject, const struct summary *summary,
                      const struct report_options *options)
{
    struct arena arena = {0};
    const char *likely = likely_text(&arena, summary, ranged_total(summary));
    if (likely)
        write_paragraph(out, options, "%s%s is likely %s, in nine real runs of ten.", subject,
                        is_server(summary) ? " per token" : "", likely);
    arena_free(&arena);
}

const char *describe_setup(const struct result *result, struct arena *arena)
{
    const struct config *config = &result->config;
    const char *stack = stack_is_named(&config->stack) ? arena_printf(arena, "  stack: %s", config->stack.name) : "";
    return arena_printf(arena, "%s  %s (%s)%s  fusion: %s  %s%s", result_graph(result)->name, config->device.name,
                        basis_for_people(basis_names[result_basis(result)]), stack, config->heuristic.name,
                        dtype_name(result->dtype),
                        is_static_batch(&result->summary) ? "  static batch"
                        : is_server(&result->summary)     ? "  server"
                                                          : "");
}

static bool is_initial(const struct config *config, const struct setting *setting)
{
    const struct setting_kind *kind = setting_kind_of(setting->key);
    if (settings_find(&config->stack.settings, setting->key))
        return false;
    return kind && kind->initial && equal(kind->initial, setting->value);
}

static bool is_changed(const struct dim *dim, struct dim_edit edit)
{
    return edit.factor || (edit.value && !equal(edit.value->text, dim_expr(dim, (struct dim_edit){0})->text));
}

/* Like a stack's other settings, its dims are not listed. */
static bool is_set_by_stack(const struct config *config, const char *dim, struct arena *arena)
{
    const char *key = arena_printf(arena, "dim.%s", dim);
    return settings_find(&config->stack.settings, key) && !settings_find(&config->settings, key);
}

const char *describe_dims(const struct result *result, struct arena *arena)
{
    enum { ALWAYS_SHOWN = 3, LONGEST = 400 };
    const struct graph *graph = result_graph(result);
    const struct config *config = &result->config;
    struct text text = {.arena = arena};
    int unused = is_under_load(config) ? graph_find_dim(graph, "batch") : -1;
    for (int i = 0; i < graph->top.dims.list.count && text.count < LONGEST; i++) {
        const struct dim *dim = &graph->top.dims.list.at[i];
        const char *name = graph_name(graph, dim->name);
        bool is_edited = is_changed(dim, config->dims[i]) && !is_set_by_stack(config, name, arena);
        if ((i < ALWAYS_SHOWN && i != unused) || dim->assumed || is_edited)
            text_printf(&text, "%s%s=%" PRId64, text.count ? " " : "", name, result_dim(result, i));
    }
    EACH (const struct setting, setting, config->settings)
        if (text.count < LONGEST && !after_prefix(setting->key, "dim.") &&
            !among_words("preset fusion stack dtype", setting->key) && !is_initial(config, setting))
            text_printf(&text, "%s%s=%s", text.count ? " " : "", setting->key, setting->value);
    return text_string(&text);
}

void write_paragraph(FILE *out, const struct report_options *options, const char *format, ...)
{
    struct arena arena = {0};
    struct text text = {.arena = &arena};
    va_list args;
    va_start(args, format);
    text_vprintf(&text, format, args);
    va_end(args);
    if (options->format == FORMAT_MARKDOWN)
        fprintf(out, "\n%s\n", markdown_quoted(&arena, text_string(&text)));
    else
        write_wrapped(out, text_string(&text), options->width, "  ");
    arena_free(&arena);
}

struct canvas chart_canvas(struct arena *arena, const struct report_options *options)
{
    enum { HEIGHT = 16 };
    return canvas_new(arena, MIN(options->width, WIDEST_CHART), HEIGHT, options->ascii);
}

void write_warnings(FILE *out, const string_array *warnings, const struct report_options *options)
{
    for (int i = 0; i < warnings->count && !(options->quiet && options->format == FORMAT_CSV); i++)
        write_paragraph(options->format == FORMAT_CSV ? stderr : out, options, "warning: %s", warnings->at[i]);
}

/* A trace does not say which tensors are params. */
bool total_is_shown(const struct result *result, const struct total *total)
{
    return !isnan(total_value(&result->summary, total)) &&
           total_is_telling(&result->summary, total, result->config.device.generic) &&
           !(graph_is_trace(result_graph(result)) && among_words("param_count param_bytes", total->key));
}

bool total_is_headline(const struct total *total)
{
    return total->flags & TOTAL_OF_SCRIPT ||
           among_words("total_latency_ms total_measured_ms total_memory_bytes items_per_s first_token_ms per_token_ms "
                       "devices price_per_million budget_hours budget_price",
                       total->key);
}

static bool is_waiting_time(const struct total *total)
{
    return total->flags & TOTAL_PERCENTILE || among_words("first_token_ms per_token_ms request_ms", total->key);
}

static void fill_waits(const void *context, int row, struct cell *cells, struct arena *arena)
{
    static const char *const titles[] = {"first token", "per token", "request"};
    const struct summary *summary = context;
    const double means[] = {summary->first_token_ms, summary->per_token_ms, summary->request_ms};
    const double *percentiles[] = {summary->first_token_percentiles, summary->per_token_percentiles,
                                   summary->request_percentiles};
    cells[0].text = titles[row];
    cells[1] = number_cell(arena, means[row], UNIT_MS);
    for (int i = 0; i < 3; i++)
        cells[2 + i] = number_cell(arena, percentiles[row][i], UNIT_MS);
}

/* What a server's clients see. */
static void write_waits(FILE *out, const struct summary *summary, const struct report_options *options)
{
    static const char *const titles[] = {"MEAN", "P50", "P90", "P99"};
    struct table table = {.row_count = 3, .fill = fill_waits, .context = summary};
    table_add_heading(&table, (struct heading){.title = "CLIENTS WAIT"});
    for (size_t i = 0; i < LENGTH(titles); i++)
        table_add_heading(&table, (struct heading){"", titles[i], true, 0});
    fputc('\n', out);
    table_write(out, &table, options->format, options->width);
    write_paragraph(out, options, SHARE_OF_A_REQUEST);
}

void write_totals(FILE *out, const struct result *result, const struct report_options *options)
{
    enum { CELL_WIDTH = 26 };
    const struct summary *summary = &result->summary;
    struct arena arena = {0};
    int shown = 0, across = MAX(MIN(options->width / CELL_WIDTH, 4), 1);
    bool markdown = options->format == FORMAT_MARKDOWN;
    fputs(markdown ? "| TOTAL | VALUE |\n| --- | ---: |\n" : "", out);
    for (const struct total *total = totals; total->key; total++) {
        double value = total_value(summary, total);
        if (!total_is_shown(result, total) || (is_server(summary) && is_waiting_time(total)))
            continue;
        const char *title = title_in_result(result, total, &arena);
        if (markdown)
            fprintf(out, "| %s | %s |\n", markdown_quoted(&arena, title), format_unit(value, total->unit).text);
        else
            fprintf(out, "%s%-14s%9s",
                    !shown           ? ""
                    : shown % across ? "    "
                                     : "\n",
                    title, format_unit(value, total->unit).text);
        shown++;
    }
    fputs(markdown ? "" : "\n", out);
    if (is_server(summary))
        write_waits(out, summary, options);
    write_price_note(out, summary, options);
    write_range_note(out, "The time", summary, options);
    if (!result->config.device.generic && !can_have_range(&result->config.device))
        write_paragraph(out, options, "Nothing like this device was timed, so the time has no likely range.");
    if (summary->devices > 1)
        write_paragraph(out, options, "Rates and prices are the whole cluster's. All other figures are per device.");
    if (summary->unknown_nodes)
        write_paragraph(out, options, "These totals lack %s.", counted(&arena, summary->unknown_nodes, "unknown node"));
    arena_free(&arena);
}

static void write_grid(FILE *out, const struct result *result, struct arena *arena,
                       const struct report_options *options)
{
    struct grid grid = {.listing = list_rows(result, arena, options, options->by),
                        .for_people = options->format != FORMAT_CSV};
    grid.table = (struct table){.row_count = grid.listing.count, .fill = fill_cells, .context = &grid};
    choose_columns(&grid, result, arena, options);
    if (options->by != BY_NODE && grid.shown[0] == COLUMN_NAME)
        grid.table.headings[0].title = capitals(arena, rollup_names[options->by]);
    if (grid.for_people) {
        write_paragraph(out, options, "%s  %s", describe_setup(result, arena), describe_dims(result, arena));
        fputc('\n', out);
    }
    table_write(out, &grid.table, options->format, options->width);
    if (grid.for_people) {
        if (grid.listing.hidden)
            write_paragraph(out, options, "and %d more", grid.listing.hidden);
        fputc('\n', out);
        write_totals(out, result, options);
    }
    write_warnings(out, &result->warnings, options);
}

void write_report(FILE *out, const struct result *result, const struct report_options *options)
{
    struct arena arena = {0};
    if (options->format == FORMAT_TRACE)
        write_trace(out, result, &arena);
    else if (options->format == FORMAT_HTML)
        write_page(out, result, &arena, options);
    else
        (options->format == FORMAT_JSON ? write_json : write_grid)(out, result, &arena, options);
    arena_free(&arena);
}
