/* Each stage's peak of memory, from playing the sections' allocations in the order of the whole model. Sizes are whole
 * numbers, so the order of their sums does not matter. */
#include "cost/passes.h"

#include <math.h>

struct step_bytes {
    double taken, freed; /* as the step starts, and once it is over */
    double resident;     /* while it runs; the last time, if it is played several times */
};

/* What one use of a section holds, or all of a stage. */
struct holdings {
    double at_start, at_end;
    double per_microbatch; /* what the forward pass saves of its data */
    double of_kind[MEMORY_KIND_COUNT];
};

struct playback {
    struct result *result;
    struct step_bytes *steps;
    struct holdings *sections, *stages;
    double *resident; /* by stage */
};

/* Whole gradients that are freed before the end, or by the last scatter, were on their way into a shard. */
static bool is_kept_gradient(const struct result *result, const struct allocation *held)
{
    int first = result->first_reader[held->tensor];
    bool is_scattered = first < result->first_reader[held->tensor + 1] &&
                        result->plan->nodes.at[result->readers[first].node].op->collective == REDUCE_SCATTER;
    return held->last == result->step_count - 1 && (result->tensors[held->tensor].persistent || !is_scattered);
}

static bool is_saved_data(const struct result *result, const struct allocation *held)
{
    return held->kind == MEMORY_SAVED && result->tensors[held->tensor].origin == FROM_DATA;
}

static void file_allocations(const struct playback *playback)
{
    const struct result *result = playback->result;
    EACH (const struct allocation, held, result->allocations) {
        struct holdings *section = &playback->sections[held->section];
        *(held->first ? &playback->steps[held->first].taken : &section->at_start) += held->bytes;
        *(held->last < result->step_count - 1 ? &playback->steps[held->last].freed : &section->at_end) += held->bytes;
        if (is_saved_data(result, held))
            section->per_microbatch += held->bytes;
        if (held->kind != MEMORY_GRADIENTS || is_kept_gradient(result, held))
            section->of_kind[held->kind] += held->bytes;
    }
}

/* The last chunk turns round at once, so it has no other microbatch in flight. */
static bool has_others_in_flight(const struct result *result, int chunk)
{
    return chunk + 1 < result_chunks(result);
}

static double bytes_in_flight(const struct result *result, int stage, double per_microbatch)
{
    return round(per_microbatch * (microbatches_in_flight(result, stage) - 1));
}

static void add_up_holdings(const struct playback *playback)
{
    const struct result *result = playback->result;
    EACH (const struct section_use, use, result->uses) {
        const struct holdings *section = &playback->sections[use->section];
        struct holdings *stage = &playback->stages[use->stage];
        stage->at_start += section->at_start;
        stage->per_microbatch += has_others_in_flight(result, use->chunk) ? section->per_microbatch : 0;
        for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++)
            stage->of_kind[kind] += section->of_kind[kind];
    }
}

static void play_pass(const struct playback *playback, enum model_pass pass)
{
    struct result *result = playback->result;
    for (int i = 0; i < result->uses.count; i++) {
        struct section_use use = use_in_turn(result, pass, i);
        const struct portion *portion = &result->portions[use.section][pass];
        struct stage *stage = &result->stages.at[use.stage];
        double resident = playback->resident[use.stage];
        for (int step = portion->first_step; step < portion->end_step; step++) {
            struct step_bytes *bytes = &playback->steps[step];
            bytes->resident = resident + bytes->taken;
            resident += bytes->taken - bytes->freed;
            if (bytes->resident > stage->peak_bytes) {
                stage->peak_bytes = bytes->resident;
                stage->peak_step = step;
            }
        }
        playback->resident[use.stage] = resident;
    }
}

/* Adds or frees what the other microbatches of a pipeline have saved. */
static void change_in_flight(const struct playback *playback, double sign)
{
    for (int i = 0; i < playback->result->stages.count; i++)
        playback->resident[i] += sign * bytes_in_flight(playback->result, i, playback->stages[i].per_microbatch);
}

/* For views: each saved tensor's part of what is in flight, rounded so that the parts add up. */
static void list_in_flight(struct result *result, struct arena *scratch)
{
    double *so_far = NEW(scratch, double, result->stages.count);
    int backward_end = 0;
    for (int i = 0; i < result->plan->sections.count; i++)
        backward_end = MAX(backward_end, result->portions[i][PASS_BACKWARD].end_step);
    for (int i = 0, count = result->allocations.count; i < count; i++) {
        struct allocation held = result->allocations.at[i];
        int chunk = result->plan->sections.at[held.section].chunk, stage = chunk % result->stages.count;
        if (!is_saved_data(result, &held) || !has_others_in_flight(result, chunk))
            continue;
        double before = bytes_in_flight(result, stage, so_far[stage]);
        held.bytes = bytes_in_flight(result, stage, so_far[stage] += held.bytes) - before;
        held.first = 0;
        held.last = backward_end - 1;
        if (held.bytes > 0)
            PUSH(&result->arena, result->allocations, held);
    }
}

static void sum_up_fullest_stage(const struct playback *playback)
{
    struct result *result = playback->result;
    struct summary *summary = &result->summary;
    for (int i = 0; i < result->stages.count; i++)
        if (result->stages.at[i].peak_bytes > result->stages.at[result->fullest_stage].peak_bytes)
            result->fullest_stage = i;
    const struct holdings *held = &playback->stages[result->fullest_stage];
    summary->total_memory_bytes = result->stages.at[result->fullest_stage].peak_bytes;
    result->peak_step = result->stages.at[result->fullest_stage].peak_step;
    summary->state_bytes = held->of_kind[MEMORY_CACHE];
    if (result->config.mode != MODE_TRAIN)
        return;
    summary->grad_bytes = held->of_kind[MEMORY_GRADIENTS];
    summary->optimizer_bytes = held->of_kind[MEMORY_OPTIMIZER];
    summary->saved_bytes =
        held->of_kind[MEMORY_SAVED] + bytes_in_flight(result, result->fullest_stage, held->per_microbatch);
}

/* Shared layers must free between them just what they take, and the update, which is played only in part, take nothing.
 */
static void require_balance(const struct playback *playback, struct pass *pass)
{
    const struct result *result = playback->result;
    double *left = COPY(&pass->scratch, double, playback->resident, result->stages.count);
    bool balances = true;
    EACH (const struct allocation, held, result->allocations) {
        bool is_late = held->last >= result->update_step && held->last < result->step_count - 1;
        balances &= held->first < result->update_step;
        playback->sections[held->section].at_end += is_late ? held->bytes : 0;
    }
    EACH (const struct section_use, use, result->uses)
        left[use->stage] -= playback->sections[use->section].at_end;
    for (int i = 0; i < result->stages.count; i++)
        balances &= left[i] == 0;
    if (!balances)
        fail(pass->fault, NOWHERE, "the shared layers' memory does not balance");
}

void find_peaks(struct pass *pass)
{
    struct result *result = pass->result;
    struct playback playback = {result, NEW(&pass->scratch, struct step_bytes, result->step_count),
                                NEW(&pass->scratch, struct holdings, result->plan->sections.count),
                                NEW(&pass->scratch, struct holdings, result->stages.count),
                                NEW(&pass->scratch, double, result->stages.count)};
    file_allocations(&playback);
    add_up_holdings(&playback);
    for (int i = 0; i < result->stages.count; i++)
        playback.resident[i] = playback.stages[i].at_start;
    change_in_flight(&playback, 1);
    play_pass(&playback, PASS_FORWARD);
    play_pass(&playback, PASS_BACKWARD);
    change_in_flight(&playback, -1);
    if (shares_layers(result)) {
        require_balance(&playback, pass);
    } else {
        play_pass(&playback, PASS_UPDATE);
        play_pass(&playback, PASS_GATHER);
        if (result->stages.count > 1)
            list_in_flight(result, &pass->scratch);
        for (int i = 0; i < result->plan->nodes.count; i++)
            result->nodes[i].resident_bytes = playback.steps[result->nodes[i].step].resident;
    }
    sum_up_fullest_stage(&playback);
    arena_release(&pass->scratch, playback.steps, (size_t)result->step_count * sizeof *playback.steps);
}
