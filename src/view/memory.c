#include "view/memory.h"

#include "base/file.h"
#include "base/heap.h"
#include "view/repeats.h"

const enum memory_kind memory_layers[MEMORY_KIND_COUNT] = {MEMORY_PARAMS,    MEMORY_OPTIMIZER, MEMORY_CACHE,
                                                           MEMORY_GRADIENTS, MEMORY_SAVED,     MEMORY_TEMPORARY};

/* The first column whose step is not before this one. */
static int column_from(const struct memory_column *series, int count, int step)
{
    int low = 0;
    while (low < count) {
        int middle = low + (count - low) / 2;
        if (series[middle].step < step)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

struct memory_column *memory_series(const struct result *result, struct arena *arena, int count)
{
    struct memory_column *series = NEW(arena, struct memory_column, count + 1);
    for (int i = 0; i < count; i++)
        series[i].step = (int)((int64_t)i * result->step_count / count);
    for (int i = 0; i < result->plan->nodes.count; i++) {
        const struct node_cost *cost = &result->nodes[i];
        enum phase phase = result->plan->nodes.at[i].phase;
        int64_t step = cost->step, first = step * count / result->step_count;
        for (int64_t at = first; at < MAX((step + 1) * count / result->step_count, first + 1); at++)
            if (cost->resident_bytes > series[at].total)
                series[at] = (struct memory_column){cost->step, phase == PHASE_RECOMPUTE ? PHASE_BACKWARD : phase,
                                                    .total = cost->resident_bytes};
    }
    /* Each allocation is added where it starts and taken away where it ends, and the columns then add those up. */
    EACH (const struct allocation, held, result->allocations) {
        series[column_from(series, count, held->first)].bytes[held->kind] += held->bytes;
        series[column_from(series, count, held->last + 1)].bytes[held->kind] -= held->bytes;
    }
    for (int i = 1; i < count; i++)
        for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++)
            series[i].bytes[kind] += series[i - 1].bytes[kind];
    return series;
}

/* A copy of the result in which these allocations are all that the device holds. */
static struct result *with_memory(const struct result *result, struct arena *arena, allocation_array allocations,
                                  double capacity)
{
    struct result *other = COPY(arena, struct result, result, 1);
    double *levels = NEW(arena, double, result->step_count + 1);
    other->allocations = allocations;
    EACH (const struct allocation, held, allocations) {
        levels[held->first] += held->bytes;
        levels[held->last + 1] -= held->bytes;
    }
    other->peak_step = 0;
    for (int step = 1; step < result->step_count; step++) {
        levels[step] += levels[step - 1];
        if (levels[step] > levels[other->peak_step])
            other->peak_step = step;
    }
    other->nodes = COPY(arena, struct node_cost, result->nodes, result->plan->nodes.count);
    for (int i = 0; i < result->plan->nodes.count; i++)
        other->nodes[i].resident_bytes = levels[other->nodes[i].step];
    other->summary.total_memory_bytes = levels[other->peak_step];
    other->config.device.memory_capacity = capacity;
    other->config.hosting.cpu.memory_capacity = 0;
    other->stages.count = 1;
    return other;
}

const struct result *buffer_as_memory(const struct result *result, struct arena *arena)
{
    allocation_array kept = {0};
    EACH (const struct allocation, held, result->allocations)
        if (held->in_buffer)
            PUSH(arena, kept, *held);
    struct result *buffer = with_memory(result, arena, kept, result->config.device.buffer_bytes);
    buffer->config.memory_reserve = 0;
    return buffer;
}

const struct result *host_as_memory(const struct result *result, struct arena *arena)
{
    return with_memory(result, arena, result->host_allocations, result->config.hosting.cpu.memory_capacity);
}

int node_at_step(const struct result *result, int step)
{
    int node = -1;
    for (int i = result->plan->nodes.count - 1; i >= 0; i--)
        if (result->nodes[i].step == step && (node < 0 || result->nodes[i].status == STATUS_RUNS))
            node = i;
    return node;
}

struct gatherer {
    const struct result *result;
    struct arena *arena, scratch;
    struct memory_place place;
    int *users; /* by tensor: its producer, or else its first reader; -1 for neither */
    struct numbering rows, copies;
    holding_array found;
};

static int *find_users(const struct plan *plan, struct arena *arena)
{
    int *users = NEW(arena, int, plan->tensors.count);
    for (int id = 0; id < plan->tensors.count; id++)
        users[id] = plan->tensors.at[id].producer;
    for (int node = 0; node < plan->nodes.count; node++) {
        const int *operands = plan_operands(plan, &plan->nodes.at[node]);
        for (int i = 0; i < plan->nodes.at[node].operand_count; i++)
            if (operands[i] >= 0 && users[operands[i]] < 0)
                users[operands[i]] = node;
    }
    return users;
}

/* An exported tensor's name does not say where it belongs, so it goes in the block of the node that uses it. */
static const char *tensor_path(const struct gatherer *gatherer, struct arena *arena, int tensor)
{
    const struct plan *plan = gatherer->result->plan;
    const char *name = plan_tensor_name(plan, arena, tensor);
    if (!graph_has_exported_names(plan->graph) || gatherer->users[tensor] < 0)
        return name;
    const char *block = plan_block_path(plan, arena, gatherer->users[tensor]);
    return arena_printf(arena, "%s%s%s", block, *block ? "/" : "", path_base(name));
}

/* A block's name without its number. */
static size_t stem_or_all(const char *part, size_t length)
{
    int stem = stem_length(part, length);
    return stem < 0 ? length : (size_t)stem;
}

/* What follows the place's blocks in a tensor's path; NULL if it lies elsewhere. */
static const char *beyond(const char *place, const char *path)
{
    while (*place) {
        size_t wanted = strcspn(place, "/"), length = strcspn(path, "/");
        if (!path[length] || stem_or_all(path, length) != wanted || strncmp(place, path, wanted) != 0)
            return NULL;
        place += wanted + 1;
        path += length + 1;
    }
    return path;
}

/* `row` is used if this is the first of its key. `copy` tells which repeat the allocation belongs to. */
static void add_to_row(struct gatherer *gatherer, uint64_t key, uint64_t copy, struct holding row)
{
    int at = number_of(&gatherer->scratch, &gatherer->rows, key), copies = gatherer->copies.count;
    if (is_new(at, gatherer->found.count)) {
        row.label = arena_strdup(gatherer->arena, row.label);
        row.inside.path = row.inside.path ? arena_strdup(gatherer->arena, row.inside.path) : NULL;
        PUSH(gatherer->arena, gatherer->found, row);
    }
    struct holding *sum = &gatherer->found.at[at];
    sum->bytes += row.first->bytes;
    sum->tensors++;
    sum->copies += number_of(&gatherer->scratch, &gatherer->copies, hash_mix(key, copy)) == copies;
}

/* Exporters number tensors through the whole graph, so inside a repeat their digits are ignored. */
static uint64_t tensor_key(const struct tensor *tensor, const char *name, bool in_repeat)
{
    uint64_t key = hash_mix(1, tensor->stored);
    for (int i = 0; i < tensor->rank; i++)
        key = hash_mix(key, (uint64_t)tensor->dims[i]);
    for (; *name; name++)
        if (!in_repeat || *name < '0' || *name > '9')
            key = hash_mix(key, (unsigned char)*name);
    return key;
}

static void gather(struct gatherer *gatherer, struct arena *names, const struct allocation *held)
{
    const char *place = gatherer->place.path, *path = tensor_path(gatherer, names, held->tensor);
    const char *rest = beyond(place, path);
    if (!rest)
        return;
    size_t length = strcspn(rest, "/"), stem = stem_or_all(rest, length);
    struct holding row = {rest, .inside = {(int)held->kind, NULL}, .first = held};
    if (!rest[length]) {
        bool in_repeat =
            graph_has_exported_names(gatherer->result->plan->graph) && (size_t)(rest - path) > strlen(place);
        add_to_row(gatherer, tensor_key(&gatherer->result->tensors[held->tensor], rest, in_repeat),
                   (uint64_t)held->tensor, row);
        return;
    }
    row.label = stem == length || stem < 2 ? arena_printf(names, "%.*s%s", (int)stem, rest, stem < length ? "*" : "")
                                           : arena_string(names, rest, stem - 1);
    row.inside.path = arena_printf(names, "%s%.*s/", place, (int)stem, rest);
    add_to_row(gatherer, hash_text(2, rest, stem), stem < length ? hash_text(0, rest, length) : 0, row);
}

holding_array holdings_at(const struct result *result, struct arena *arena, int step, struct memory_place place)
{
    enum { NAMES_PER_ARENA = 256 };
    struct gatherer gatherer = {result, arena, .place = place};
    struct arena names = {0};
    if (place.kind != ALL_KINDS && graph_has_exported_names(result->plan->graph))
        gatherer.users = find_users(result->plan, &gatherer.scratch);
    for (int i = 0; i < result->allocations.count; i++) {
        const struct allocation *held = &result->allocations.at[i];
        if (i % NAMES_PER_ARENA == 0)
            arena_free(&names);
        if (step < held->first || step > held->last)
            continue;
        if (place.kind == ALL_KINDS)
            add_to_row(&gatherer, held->kind, 0,
                       (struct holding){memory_kind_names[held->kind], {(int)held->kind, ""}, .first = held});
        else if ((int)held->kind == place.kind)
            gather(&gatherer, &names, held);
    }
    SORT_LARGEST_FIRST(gatherer.found, struct holding, bytes);
    arena_free(&names);
    arena_free(&gatherer.scratch);
    return gatherer.found;
}
