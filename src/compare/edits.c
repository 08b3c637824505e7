#include "compare/edits.h"

#include "base/stop.h"
#include "compare/diff.h"
#include "edit/edit.h"

struct edit_trials edit_trials_new(const struct costing *costing, struct arena *arena)
{
    struct edit_trials trials = {.costing = costing};
    EACH (const struct setting, setting, costing->settings)
        if (after_prefix(setting->key, NODE_PREFIX))
            PUSH(arena, trials.edits, *setting);
    trials.after = NEW(arena, struct edit_trial, trials.edits.count + 1);
    return trials;
}

bool edit_trials_step(struct edit_trials *trials)
{
    if (!trials->edits.count || trials->done > trials->edits.count)
        return false;
    struct arena scratch = {0};
    struct fault fault = {0};
    setting_array settings = settings_copy(&scratch, &trials->costing->settings);
    for (int i = trials->done; i < trials->edits.count; i++)
        settings_remove(&settings, trials->edits.at[i].key);
    stop_allow();
    struct costing *costing = costing_try_without_range(&fault, trials->costing->project, &settings);
    trials->after[trials->done] =
        costing ? (struct edit_trial){costing->result->summary, false} : (struct edit_trial){.failed = true};
    trials->done += !stop_forbid();
    costing_release(costing);
    arena_free(&scratch);
    return true;
}

static void fill_edit(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct edit_trials *trials = context;
    const struct setting *edit = &trials->edits.at[row];
    int before = row;
    while (before && trials->after[before].failed)
        before--;
    cells[0].text = arena_printf(arena, "%s=%s", edit->key + strlen(NODE_PREFIX), edit->value);
    if (row + 1 >= trials->done)
        cells[1].text = "...";
    else if (trials->after[row + 1].failed)
        cells[1].text = "with the next";
    else if (trials->after[before].failed)
        cells[1].text = "?";
    if (row + 1 >= trials->done || trials->after[row + 1].failed || trials->after[before].failed)
        return;
    const struct summary *a = &trials->after[before].summary, *b = &trials->after[row + 1].summary;
    cells[1] = change_cell(arena, total_value(b, judged_time(a)) - total_value(a, judged_time(a)), UNIT_MS);
    cells[2] = change_cell(arena, b->total_flops - a->total_flops, UNIT_COUNT);
    cells[3] = change_cell(arena, b->total_traffic_bytes - a->total_traffic_bytes, UNIT_BYTES);
    cells[4] = change_cell(arena, b->total_memory_bytes - a->total_memory_bytes, UNIT_BYTES);
    cells[5] = change_cell(arena, b->param_count - a->param_count, UNIT_COUNT);
}

struct table edit_trials_table(const struct edit_trials *trials)
{
    return (struct table){{{.title = "EDITS OF NODES, IN TURN"},
                           {change_key, "+/- TIME", true, 0},
                           {change_key, "+/- FLOPS", true, 1},
                           {change_key, "+/- BYTES", true, 2},
                           {change_key, "+/- PEAK", true, 3},
                           {change_key, "+/- PARAMS", true, 4}},
                          6,
                          trials->edits.count,
                          fill_edit,
                          .context = trials};
}

const struct result *without_node_edits(const struct result *result, struct arena *arena)
{
    struct result *others = COPY(arena, struct result, result, 1);
    others->config.settings = (setting_array){0};
    EACH (const struct setting, setting, result->config.settings)
        if (!after_prefix(setting->key, NODE_PREFIX))
            PUSH(arena, others->config.settings, *setting);
    return others;
}
