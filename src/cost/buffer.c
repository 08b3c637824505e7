/* What a buffer keeps between launches. Candidates are taken in an order that does not depend on the buffer's size, and
 * one is kept if it fits, at each step of its life, beside all that came before it and the room in which that step's
 * launch reads its operands once. So keeping never causes a re-read, and a larger buffer keeps all that a smaller does.
 */
#include "cost/passes.h"

#include "base/heap.h"

/* Params are kept all or none, and so is the rest of what outlasts a run. Any other storage is a candidate alone. */
enum { ALL_PARAMS, ALL_STATE, FIRST_STORAGE };

struct candidate {
    double bytes, read_bytes;
    int first, last; /* steps */
    bool is_met, is_kept;
};

/* The bytes that are spoken for at each step. A long life is added to whole blocks of steps at once. */
enum { BLOCK_STEPS = 128 };

struct level_block {
    double added, most;
};

struct levels {
    double *own; /* by step */
    struct level_block *blocks;
};

/* The room of one launch. */
struct need {
    struct one_pass room;
    int factors[2]; /* the candidates that its lead multiplies, or -1 */
};

/* For one stage. */
struct keeper {
    struct result *result;
    int stage;
    struct candidate *candidates;
    struct levels levels;
    struct need *needs; /* by launch */
    bool *crosses;      /* by storage: it is, or is a part of, an output of the graph */
};

/* Returns the highest level among those steps. */
static double raise_levels(const struct levels *levels, int first, int last, double bytes)
{
    double most = 0;
    for (int step = first; step <= last;) {
        struct level_block *block = &levels->blocks[step / BLOCK_STEPS];
        if (step % BLOCK_STEPS == 0 && step + BLOCK_STEPS - 1 <= last) {
            block->added += bytes;
            most = MAX(most, block->added + block->most);
            step += BLOCK_STEPS;
        } else {
            levels->own[step] += bytes;
            block->most = MAX(block->most, levels->own[step]);
            most = MAX(most, block->added + levels->own[step]);
            step++;
        }
    }
    return most;
}

static int candidate_of(const struct result *result, int storage)
{
    const struct tensor *tensor = &result->tensors[storage];
    if (!tensor->persistent)
        return FIRST_STORAGE + storage;
    return tensor->origin == FROM_PARAMS && !tensor->holds ? ALL_PARAMS : ALL_STATE;
}

static int factor_of(const struct result *result, int index, int factor)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    int operand = factor ? MAX(node->op->roles.weights, 1) : 0;
    int tensor = operand < node->operand_count ? plan_operands(result->plan, node)[operand] : -1;
    return tensor < 0 ? -1 : candidate_of(result, result->tensors[tensor].storage);
}

static struct need need_of(const struct result *result, const struct launch *launch)
{
    struct need need = {.factors = {-1, -1}};
    int products = 0;
    for (int i = 0; i < launch->count; i++) {
        const struct product_map *mapping = result->nodes[launch_members(result, launch)[i]].mapping;
        if (!mapping)
            continue;
        products++;
        need.room.bytes = MAX(need.room.bytes, mapping->room.bytes);
        for (int factor = 0; factor < 2; factor++)
            need.room.beside[factor] = MAX(need.room.beside[factor], mapping->room.beside[factor]);
    }
    double chained = products > 1 ? launch_overflow(result, launch).one_pass_bytes : 0;
    if (chained)
        need.room.bytes = chained;
    for (int factor = 0; products && !chained && factor < 2; factor++)
        need.factors[factor] = factor_of(result, launch->lead, factor);
    return need;
}

/* A launch needs no room for a factor that is held already. That never frees more than the factor takes. */
static void spare_factor(const struct keeper *keeper, int launch, int candidate)
{
    struct need *need = &keeper->needs[launch];
    for (int factor = 0; factor < 2; factor++) {
        double spared = MIN(need->room.bytes - need->room.beside[factor], keeper->candidates[candidate].bytes);
        if (need->factors[factor] != candidate || spared <= 0)
            continue;
        need->room.bytes -= spared;
        keeper->levels.own[keeper->result->nodes[keeper->result->launches.at[launch].lead].step] -= spared;
        return;
    }
}

/* Returns whether it fits. It takes its room either way. */
static bool take_room(const struct keeper *keeper, int id)
{
    const struct result *result = keeper->result;
    const struct candidate *candidate = &keeper->candidates[id];
    if (id < FIRST_STORAGE) {
        for (int launch = 0; launch < result->launches.count; launch++)
            spare_factor(keeper, launch, id);
    } else {
        for (int i = result->first_reader[id - FIRST_STORAGE]; i < result->first_reader[id - FIRST_STORAGE + 1]; i++)
            if (result->nodes[result->readers[i].node].launch >= 0)
                spare_factor(keeper, result->nodes[result->readers[i].node].launch, id);
    }
    return raise_levels(&keeper->levels, candidate->first, candidate->last, candidate->bytes) <=
           result->config.device.buffer_bytes;
}

/* What no launch makes crosses once, and so does an output. Keeping either pays only if it is used again. */
static bool is_used_again(const struct result *result, int storage)
{
    int first = result->first_reader[storage], end = result->first_reader[storage + 1];
    if (result_source(result, storage) >= 0)
        return first < end || !result->leaves[storage];
    for (int i = first; i < end; i++)
        if (result->read[result->readers[i].operand] < result->tensors[storage].bytes)
            return false;
    return first < end &&
           result->nodes[result->readers[first].node].step != result->nodes[result->readers[end - 1].node].step;
}

static bool is_on_stage(const struct result *result, const struct allocation *held, int stage)
{
    return result->stages.count == 1 || result->plan->sections.at[held->section].chunk % result->stages.count == stage;
}

static double bytes_read_of(const struct result *result, int storage)
{
    double bytes = 0;
    for (int i = result->first_reader[storage]; i < result->first_reader[storage + 1]; i++)
        bytes += result->read[result->readers[i].operand] * result->nodes[result->readers[i].node].runs;
    return bytes;
}

/* Those that take fewest bytes for fewest steps come first, and params and state last. Returns how many there are. */
static int list_candidates(const struct keeper *keeper, struct heap_item *order)
{
    const struct result *result = keeper->result;
    double in_flight = microbatches_in_flight(result, keeper->stage);
    int count = 0;
    EACH (const struct allocation, held, result->allocations) {
        int id = candidate_of(result, result->tensors[held->tensor].storage);
        if (!is_on_stage(result, held, keeper->stage) || (id >= FIRST_STORAGE && !is_used_again(result, held->tensor)))
            continue;
        struct candidate *candidate = &keeper->candidates[id];
        if (!candidate->is_met) {
            *candidate = (struct candidate){.first = held->first, held->last, .is_met = true};
            order[count++].id = id;
        }
        candidate->bytes += held->bytes * (held->kind == MEMORY_SAVED ? in_flight : 1);
        candidate->read_bytes += id < FIRST_STORAGE ? bytes_read_of(result, held->tensor) : 0;
        candidate->first = MIN(candidate->first, held->first);
        candidate->last = MAX(candidate->last, held->last);
    }
    for (int i = 0; i < count; i++) {
        const struct candidate *candidate = &keeper->candidates[order[i].id];
        double byte_steps = candidate->bytes * (candidate->last - candidate->first + 1);
        order[i].priority = order[i].id < FIRST_STORAGE ? -byte_steps : 1 / byte_steps;
    }
    sort_by_priority(order, count);
    return count;
}

/* A storage that has no memory of its own lies in an operand that it updates, or in the parts of a free concat. */
static int_array parts_of(const struct result *result, struct arena *arena, int id)
{
    const struct tensor *tensor = &result->tensors[id];
    int producer = result->plan->tensors.at[id].producer;
    int_array parts = {0};
    if (!tensor->borrowed || tensor->storage != id || producer < 0)
        return parts;
    const struct plan_node *node = &result->plan->nodes.at[producer];
    for (int i = 0; i < node->operand_count; i++)
        if (tensor->updates ? i == tensor->updates - 1 : result->read[node->first_operand + i] != NOT_READ)
            PUSH(arena, parts, result->tensors[plan_operands(result->plan, node)[i]].storage);
    return parts;
}

static void mark_kept(const struct keeper *keeper, struct arena *scratch)
{
    const struct result *result = keeper->result;
    for (int id = 0; id < result->plan->tensors.count; id++) {
        int_array parts = parts_of(result, scratch, id);
        bool is_kept = parts.count || keeper->candidates[candidate_of(result, id)].is_kept;
        EACH (const int, part, parts)
            is_kept &= result->kept[*part];
        result->kept[id] = is_kept && !result->tensors[id].on_host;
    }
}

/* What no launch makes, and no run leaves behind, is there only after the first launch that reads it. */
static double kept_reads(struct pass *pass, int index, int *first_read)
{
    const struct result *result = pass->result;
    const struct plan_node *node = &result->plan->nodes.at[index];
    int launch = result->nodes[index].launch;
    double bytes = 0;
    for (int i = 0; i < node->operand_count; i++) {
        double read = charge_read(pass, index, i);
        int storage = read ? result->tensors[plan_operands(result->plan, node)[i]].storage : -1;
        if (storage < 0 || !result->kept[storage])
            continue;
        if (!first_read[storage])
            first_read[storage] = launch + 1;
        if (first_read[storage] <= launch || result->tensors[storage].persistent || result_source(result, storage) >= 0)
            bytes += read;
    }
    return bytes;
}

static double kept_writes(const struct keeper *keeper, int index)
{
    const struct result *result = keeper->result;
    const struct plan_node *node = &result->plan->nodes.at[index];
    double bytes = 0;
    for (int i = 0; i < node->output_count; i++) {
        int storage = result->tensors[node->first_output + i].storage;
        if (result->kept[storage] && (!keeper->crosses[storage] || result->tensors[storage].persistent))
            bytes += written_bytes(result, index, i);
    }
    return bytes;
}

static void serve_launches(const struct keeper *keeper, struct pass *pass)
{
    const struct result *result = keeper->result;
    int *first_read = NEW(&pass->scratch, int, result->plan->tensors.count); /* by storage: a launch, from 1 */
    EACH (const struct launch, launch, result->launches) {
        if (node_stage(result, launch->lead) != keeper->stage)
            continue;
        for (int i = 0; i < launch->count; i++) {
            int index = launch_members(result, launch)[i];
            struct figures *run = result->nodes[index].run;
            double bytes = kept_reads(pass, index, first_read) + kept_writes(keeper, index);
            run->cached_bytes = MIN(bytes, run->traffic_bytes);
        }
        forget_charges(pass, launch);
    }
}

/* Only the launches' own room is spoken for. */
static void empty_buffer(struct keeper *keeper, const struct need *needs, struct arena *scratch)
{
    const struct result *result = keeper->result;
    keeper->needs = COPY(scratch, struct need, needs, result->launches.count);
    keeper->levels = (struct levels){NEW(scratch, double, result->step_count),
                                     NEW(scratch, struct level_block, result->step_count / BLOCK_STEPS + 1)};
    for (int i = 0; i < result->launches.count; i++) {
        int lead = result->launches.at[i].lead, step = result->nodes[lead].step;
        if (node_stage(result, lead) == keeper->stage)
            raise_levels(&keeper->levels, step, step, needs[i].room.bytes);
    }
}

/* Params and state may have the room of a tensor that did not fit, if that is larger than all their reads: a buffer
 * that is just large enough to keep it then saves more than they lose. */
static void choose_kept(struct keeper *keeper, const struct need *needs, struct arena *scratch)
{
    struct heap_item *order = NEW(scratch, struct heap_item, keeper->result->allocations.count);
    int count = list_candidates(keeper, order);
    double lasting_reads = keeper->candidates[ALL_PARAMS].read_bytes + keeper->candidates[ALL_STATE].read_bytes;
    bool frees_room = false;
    empty_buffer(keeper, needs, scratch);
    for (int i = 0; i < count; i++) {
        struct candidate *candidate = &keeper->candidates[order[i].id];
        candidate->is_kept = take_room(keeper, order[i].id);
        frees_room |= !candidate->is_kept && lasting_reads && candidate->bytes > lasting_reads;
    }
    if (!frees_room)
        return;
    empty_buffer(keeper, needs, scratch);
    for (int i = 0; i < count; i++) {
        struct candidate *candidate = &keeper->candidates[order[i].id];
        if (order[i].id < FIRST_STORAGE)
            candidate->is_kept = take_room(keeper, order[i].id);
        else if (candidate->is_kept || candidate->bytes <= lasting_reads)
            take_room(keeper, order[i].id);
    }
}

static void keep_on_stage(struct keeper *keeper, const struct need *needs, struct pass *pass)
{
    const struct result *result = keeper->result;
    keeper->candidates = NEW(&pass->scratch, struct candidate, FIRST_STORAGE + result->plan->tensors.count);
    choose_kept(keeper, needs, &pass->scratch);
    mark_kept(keeper, &pass->scratch);
    serve_launches(keeper, pass);
    EACH (struct allocation, held, result->allocations)
        if (is_on_stage(result, held, keeper->stage))
            held->in_buffer = result->kept[result->tensors[held->tensor].storage];
}

void keep_in_buffer(struct pass *pass)
{
    struct result *result = pass->result;
    int count = result->plan->tensors.count;
    struct keeper keeper = {result, .crosses = COPY(&pass->scratch, bool, result->leaves, count)};
    if (result->stages.count > 1)
        find_portions(pass);
    list_allocations(pass);
    result->kept = NEW(&result->arena, bool, count);
    for (int id = count - 1; id >= 0; id--) {
        int_array parts = keeper.crosses[id] ? parts_of(result, &pass->scratch, id) : (int_array){0};
        EACH (const int, part, parts)
            keeper.crosses[*part] = true;
    }
    struct need *needs = NEW(&pass->scratch, struct need, result->launches.count);
    for (int i = 0; i < result->launches.count; i++)
        needs[i] = need_of(result, &result->launches.at[i]);
    for (; keeper.stage < result->stages.count; keeper.stage++)
        keep_on_stage(&keeper, needs, pass);
    EACH (const struct allocation, held, result->allocations)
        result->kept[result->tensors[held->tensor].storage] |= held->in_buffer;
}

double most_kept(struct pass *pass)
{
    const struct result *result = pass->result;
    double *changes = NEW(&pass->scratch, double, result->step_count + 1), level = 0, most = 0;
    double in_flight = microbatches_in_flight(result, result->stage);
    EACH (const struct allocation, held, result->allocations) {
        if (!held->in_buffer || !is_on_stage(result, held, result->stage))
            continue;
        double bytes = held->bytes * (held->kind == MEMORY_SAVED ? in_flight : 1);
        changes[held->first] += bytes;
        changes[held->last + 1] -= bytes;
    }
    for (int step = 0; step < result->step_count; step++) {
        level += changes[step];
        most = MAX(most, level);
    }
    return most;
}
