#include "output/advice.h"

#include "advice/losses.h"
#include "output/json.h"
#include "search/bounds.h"

#include <math.h>

const char *edits_text(const setting_array *edits, struct arena *arena)
{
    struct text text = {.arena = arena};
    EACH (const struct setting, edit, *edits)
        text_add_item(&text, " ", arena_printf(arena, "%s=%s", edit->key, edit->value));
    return text_string(&text);
}

const char *advice_why(const struct advice *advice, struct arena *arena)
{
    return arena_printf(arena, "%s%s", advice->proposal.why,
                        advice->proposal.changes_numerics ? " This changes the model's numerics." : "");
}

static double measured_run_ms(const struct adviser *adviser)
{
    return traced_run_ms(adviser->costing->result, &adviser->costing->project->profile->run);
}

static const char *describe_close_edits(const struct adviser *adviser, struct arena *arena)
{
    const struct advice *found = adviser->found.at;
    int close = 0;
    while (close < adviser->found.count && fabs((1 - found[close].saving) / (1 - found->saving) - 1) <
                                               least_telling_gap(&found->summary, &found[close].summary))
        close++;
    return too_close_text(arena, close);
}

static const char *describe_lack(const struct result *result, struct arena *arena)
{
    const struct total *memory = lacking_memory(result);
    struct memory_room room = room_for(result, memory);
    return arena_printf(arena, "The %s needs %s of %s%s.", room.user,
                        format_unit(total_value(&result->summary, memory), UNIT_BYTES).text,
                        format_unit(room.capacity, UNIT_BYTES).text,
                        room.headroom == HEADROOM_TIGHT ? ", which is tight" : "");
}

static const char *time_with_range(const struct summary *summary, struct arena *arena)
{
    const char *likely = likely_text(arena, summary, ranged_total(summary));
    struct label time = format_unit(total_value(summary, ranged_total(summary)), UNIT_MS);
    return likely ? arena_printf(arena, "%s (likely %s)", time.text, likely) : arena_strdup(arena, time.text);
}

const char *advice_heading(const struct adviser *adviser, struct arena *arena)
{
    const struct result *result = adviser->costing->result;
    const char *time = time_with_range(&result->summary, arena);
    bool found_none = !adviser->found.count && adviser->tried == adviser->proposals.count;
    if (!adviser->fits)
        return arena_printf(arena, "%s %s", describe_lack(result, arena),
                            found_none ? "No edit that was tried helps." : "Edits that make it fit come first.");
    if (is_traced(result))
        return arena_printf(
            arena, "The run took %s, and its %s %s. %s", format_unit(measured_run_ms(adviser), UNIT_MS).text,
            adviser->costing->project->profile->run.on_host ? "calls" : "kernels",
            format_unit(result->summary.total_measured_ms, UNIT_MS).text,
            found_none ? "No setting shortens it; `report` lists its calls by their EXCESS over peak rates."
                       : "Each edit scales a call's measured time as it does the predicted.");
    if (found_none && result->summary.unknown_nodes && !result->summary.total_latency_ms)
        return "No node could be costed, so there is nothing to advise.";
    if (is_overloaded(&result->summary))
        return arena_printf(arena, "The server cannot keep up with its requests. %s",
                            found_none ? "No edit that was tried helps." : "Edits that let it come first.");
    if (is_server(&result->summary))
        return arena_printf(
            arena, "A request takes %s%s%s%s", format_unit(result->summary.request_ms, UNIT_MS).text,
            result->summary.per_token_ms > 0 ? arena_printf(arena, ", at a time per token of %s", time) : "",
            found_none ? ". No edit that was tried shortens it by 0.5%." : ". Each edit was costed on its own.",
            describe_close_edits(adviser, arena));
    if (found_none)
        return arena_printf(arena, "A run takes %s, and no edit that was tried saves 0.5%% of that.", time);
    return arena_printf(arena, "A run takes %s. Each edit was costed on its own.%s", time,
                        describe_close_edits(adviser, arena));
}

static const char *note(const struct adviser *adviser, const struct advice *advice, struct arena *arena)
{
    struct text text = {.arena = arena};
    if (!adviser->fits)
        text_add(&text, advice->fits ? "fits" : "too large");
    if (is_overloaded(&advice->summary))
        text_add_item(&text, ", ", "overloaded");
    if (adds_devices(adviser, advice))
        text_add_item(&text, ", ", arena_printf(arena, "%.0f devices", advice->summary.devices));
    if (advice->proposal.changes_numerics)
        text_add_item(&text, ", ", "numerics");
    return text_string(&text);
}

/* A served user feels the time between tokens. */
static const struct total *telling_time(const struct adviser *adviser)
{
    return total_named(adviser->costing->result->summary.per_token_ms > 0 ? "per_token_ms" : "total_latency_ms");
}

static void fill_advice(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct adviser *adviser = context;
    const struct advice *advice = &adviser->found.at[row];
    double change = -100 * advice->saving;
    cells[0].text = edits_text(&advice->proposal.edits, arena);
    cells[1] =
        (struct cell){arena_printf(arena, "%+.*f%%", fabs(change) < 10 || change < -99, change), -advice->saving};
    cells[2] = number_cell(arena, total_value(&advice->summary, telling_time(adviser)), UNIT_MS);
    if (is_traced(adviser->costing->result))
        cells[2] = number_cell(arena, measured_run_ms(adviser) * (1 - advice->saving), UNIT_MS);
    cells[3] = number_cell(arena, advice->summary.total_memory_bytes, UNIT_BYTES);
    cells[4].text = note(adviser, advice, arena);
    cells[5].text = advice_why(advice, arena);
}

struct table advice_table(const struct adviser *adviser, bool with_reasons)
{
    struct table table = {.row_count = adviser->found.count, .fill = fill_advice, .context = adviser};
    table_add_heading(&table, (struct heading){.key = "settings", .title = "edit"});
    table_add_heading(&table, (struct heading){change_key, "per item", true, 0});
    table_add_heading(&table, (struct heading){telling_time(adviser)->key, telling_time(adviser)->title, true, 3});
    table_add_heading(&table, (struct heading){"total_memory_bytes", "memory", true, adviser->fits ? 4 : 1});
    table_add_heading(&table, (struct heading){"note", "note", false, 2});
    if (with_reasons)
        table_add_heading(&table, (struct heading){"why", "why", false, 5});
    return table;
}

static void write_json(FILE *out, const struct adviser *adviser, int count, struct arena *arena)
{
    for (int i = 0; i < count; i++) {
        const struct advice *advice = &adviser->found.at[i];
        json_write_item(out, i,
                        json_pack("{sosososbsbso}", "settings", json_settings(&advice->proposal.edits), "why",
                                  json_text(advice_why(advice, arena)), "saving", json_figure(advice->saving), "fits",
                                  advice->fits, "changes_numerics", advice->proposal.changes_numerics, "summary",
                                  json_summary(&advice->summary)));
    }
    json_end_list(out, count);
    fputc('\n', out);
}

/* Reasons are sentences, which an aligned table has no room for, so they follow it. */
static void write_text(FILE *out, const struct adviser *adviser, int count, const struct report_options *options,
                       struct arena *arena)
{
    struct table table = advice_table(adviser, options->format != FORMAT_TABLE);
    table.row_count = count;
    if (is_for_people(options)) {
        string_array remarks = trace_remarks(adviser->costing, arena);
        EACH (const char *const, remark, remarks) {
            write_paragraph(out, options, "%s", *remark);
            fputc('\n', out);
        }
        write_wrapped(out, advice_heading(adviser, arena), options->width, "");
        write_batch_note(out, &adviser->costing->result->summary, options);
        if (!count)
            return;
        fputc('\n', out);
    }
    table_write(out, &table, options->format, options->width);
    for (int i = 0; options->format == FORMAT_TABLE && i < count; i++) {
        const struct advice *advice = &adviser->found.at[i];
        fputs(i ? "" : "\n", out);
        write_paragraph(out, options, "%s: %s", edits_text(&advice->proposal.edits, arena), advice_why(advice, arena));
    }
}

void write_advice(FILE *out, const struct adviser *adviser, const struct report_options *options)
{
    struct arena arena = {0};
    const string_array *own = &adviser->costing->result->warnings;
    string_array warnings = {0};
    int count = options->top < 0 ? adviser->found.count : MIN(options->top, adviser->found.count);
    for (int i = 0; i < own->count; i++)
        if (adviser->costing->result->warning_kinds.at[i] != WARNING_CAPACITY)
            PUSH(&arena, warnings, own->at[i]);
    if (adviser->trouble)
        PUSH(&arena, warnings, arena_printf(&arena, "an edit could not be costed: %s", adviser->trouble));
    if (options->format == FORMAT_JSON) {
        write_json(out, adviser, count, &arena);
    } else {
        write_text(out, adviser, count, options, &arena);
        write_warnings(out, &warnings, options);
    }
    arena_free(&arena);
}
