#include "view/repeats.h"

#include "base/file.h"
#include "view/blocks.h"

#include <ctype.h>
#include <stdlib.h>

int stem_length(const char *part, size_t length)
{
    size_t stem = length;
    while (stem && part[stem - 1] >= '0' && part[stem - 1] <= '9')
        stem--;
    return stem < length && (!stem || part[stem - 1] == '.') ? (int)stem : -1;
}

uint64_t node_signature(const struct result *result, int node)
{
    const struct plan_node *planned = &result->plan->nodes.at[node];
    const struct tensor *out = &result->tensors[planned->first_output];
    uint64_t hash =
        hash_mix(hash_mix((uintptr_t)planned->op, result->nodes[node].status | (unsigned)planned->phase << 8),
                 (uint64_t)real_cell(result->nodes[node].run->flops * result->nodes[node].runs));
    for (int i = 0; planned->output_count && i < out->rank; i++)
        hash = hash_mix(hash, (uint64_t)out->dims[i]);
    /* An edit may change only types, and its layers must still stand apart. */
    for (int i = 0; planned->source->edited && i < planned->operand_count; i++) {
        int tensor = plan_operands(result->plan, planned)[i];
        hash =
            hash_mix(hash_mix(hash, planned->source->product_dtype), tensor < 0 ? 0 : result->tensors[tensor].stored);
    }
    return hash;
}

/* A trace numbers the calls of one name, and its unknown kernels differ in nothing else. */
static uint64_t call_signature(const struct result *result, int node)
{
    const char *name = path_base(graph_name(result_graph(result), result->plan->nodes.at[node].source->name));
    size_t length = strlen(name), stem = length;
    while (stem && name[stem - 1] >= '0' && name[stem - 1] <= '9')
        stem--;
    uint64_t hash = hash_mix(node_signature(result, node), (uint64_t)real_cell(result->nodes[node].run->traffic_bytes));
    return hash_text(hash, name, stem && stem < length && name[stem - 1] == '_' ? stem - 1 : length);
}

/* A block's path, hashed as it is and without its numbers. */
struct block_key {
    uint64_t own, shared;
    bool numbered;
};

static struct block_key key_of_block(const char *path)
{
    struct block_key key = {.own = hash_text(0, path, strlen(path))};
    for (size_t length; *path; path += length + (path[length] == '/')) {
        int stem = stem_length(path, length = strcspn(path, "/"));
        key.shared = hash_text(key.shared, path, stem < 0 ? length : (size_t)stem);
        key.numbered |= stem >= 0;
    }
    return key;
}

void repeat_set_add(struct repeat_set *set, int node)
{
    if (set->count < 2)
        set->second = set->count ? node : -1;
    set->first = set->count++ ? set->first : node;
    set->last = node;
}

/* Exporters number nodes through the whole graph, so names cannot pair them up. A node's place is its rank among
 * those of its block that do the same work. */
struct repeat_index find_repeats(const struct result *result, struct arena *arena, bool apart)
{
    enum { PATHS_PER_ARENA = 256 };
    const struct plan *plan = result->plan;
    struct repeat_index repeats = {result, .set_of = NEW(arena, int, plan->nodes.count)};
    repeats.next = NEW(arena, int, plan->nodes.count);
    struct arena scratch = {0}, paths = {0};
    struct numbering kinds = {0}, places = {0};
    struct block_key block = {0};
    bool are_calls = graph_is_trace(plan->graph) && !apart;
    int_array met = {0}, set_at_place = {0}; /* by kind, and by place */
    for (int node = 0; node < plan->nodes.count; node++) {
        if (node % PATHS_PER_ARENA == 0)
            arena_free(&paths);
        if (!apart && (!node || !surely_share_block(plan, node - 1, node)))
            block = key_of_block(plan_block_path(plan, &paths, node));
        int set = repeats.sets.count;
        if (block.numbered || are_calls) {
            uint64_t signature = are_calls ? call_signature(result, node) : node_signature(result, node);
            int kind = number_of(&scratch, &kinds, hash_mix(block.own, signature));
            if (is_new(kind, met.count))
                PUSH(&scratch, met, 0);
            int place =
                number_of(&scratch, &places,
                          hash_mix(hash_mix(block.shared, signature), are_calls ? 0 : (uint64_t)met.at[kind]++));
            if (is_new(place, set_at_place.count))
                PUSH(&scratch, set_at_place, set);
            set = set_at_place.at[place];
        }
        if (is_new(set, repeats.sets.count))
            PUSH(arena, repeats.sets, (struct repeat_set){0});
        else
            repeats.next[repeats.sets.at[set].last] = node;
        repeats.next[node] = -1;
        repeat_set_add(&repeats.sets.at[set], node);
        repeats.set_of[node] = set;
    }
    arena_free(&paths);
    arena_free(&scratch);
    return repeats;
}

struct row repeat_row(const struct repeat_index *repeats, int set)
{
    int first = repeats->sets.at[set].first;
    struct row sum = node_row(repeats->result, first);
    for (int node = repeats->next[first]; node >= 0; node = repeats->next[node]) {
        struct row row = node_row(repeats->result, node);
        row_add(repeats->result, &sum, &row);
    }
    return sum;
}

uint64_t repeat_key(const struct repeat_index *repeats, const struct row *row)
{
    uint64_t key = hash_mix((uint64_t)repeats->set_of[row->node] + 1, (uint64_t)real_cell(row->sum.flops));
    return hash_mix(key, (uint64_t)row->count);
}

row_array fold_rows(const struct repeat_index *repeats, struct arena *arena, const row_array *rows)
{
    row_array folded = {0};
    struct numbering keys = {0};
    ARRAY(struct repeat_set) copies = {0}; /* of rows, not of nodes */
    for (int i = 0; i < rows->count; i++) {
        int at = number_of(arena, &keys, repeat_key(repeats, &rows->at[i]));
        if (is_new(at, folded.count)) {
            PUSH(arena, folded, (struct row){.name = rows->at[i].name});
            PUSH(arena, copies, (struct repeat_set){0});
        }
        row_add(repeats->result, &folded.at[at], &rows->at[i]);
        repeat_set_add(&copies.at[at], i);
    }
    for (int i = 0; i < folded.count; i++) {
        struct repeat_set set = copies.at[i];
        if (set.count > 1)
            folded.at[i].name = arena_printf(arena, "%s x%d",
                                             range_name(arena, rows->at[set.first].name, rows->at[set.second].name,
                                                        rows->at[set.last].name, set.count),
                                             set.count);
    }
    return folded;
}

/* What follows the path's last numbered block. */
static const char *within_repeat(const char *path)
{
    const char *within = path;
    for (const char *slash; (slash = strchr(path, '/')); path = slash + 1)
        within = stem_length(path, (size_t)(slash - path)) >= 0 ? slash + 1 : within;
    return within;
}

const char *group_ops(const struct result *result, struct arena *arena, const struct launch *launch)
{
    enum { MOST_NAMED = 3 };
    const int *members = launch_members(result, launch);
    struct text label = {.arena = arena};
    const struct op *named[MOST_NAMED];
    int count = 0;
    for (int i = 0; i < launch->count && count < MOST_NAMED; i++) {
        const struct op *op = result->plan->nodes.at[members[i]].op;
        int at = 0;
        while (at < count && named[at] != op)
            at++;
        if (at == count || launch->count <= MOST_NAMED)
            text_add_item(&label, "+", (named[count++] = op)->name);
    }
    if (launch->count > count)
        text_printf(&label, " and %d more", launch->count - count);
    return text_string(&label);
}

const char *group_label(const struct result *result, struct arena *arena, const struct launch *launch)
{
    if (is_joint_update(result, launch->lead))
        return arena_printf(arena, "update of %d tensors", launch->count);
    return arena_printf(arena, "%s at %s", group_ops(result, arena, launch),
                        within_repeat(plan_node_name(result->plan, arena, launch_members(result, launch)[0])));
}

/* The number that ends the path's next part, or -1; moves past the part. */
static long next_number(const char **path)
{
    size_t length = strcspn(*path, "/");
    int stem = stem_length(*path, length);
    long number = stem < 0 ? -1 : strtol(*path + stem, NULL, 10);
    *path += length + ((*path)[length] == '/');
    return number;
}

const char *range_name(struct arena *arena, const char *first, const char *second, const char *last, int count)
{
    struct text name = {.arena = arena};
    double named = 1;
    while (*first) {
        const char *part = first;
        size_t length = strcspn(part, "/");
        long from = next_number(&first), then = next_number(&second), to = next_number(&last);
        long step = labs(then - from), low = MIN(from, to), high = MAX(from, to);
        long indices = low < 0 ? 1 : (high - low) / MAX(step, 1) + 1;
        named *= (double)indices;
        if (low < 0 || low == high)
            text_add_span(&name, part, length);
        else if (step <= 1)
            text_printf(&name, "%.*s%ld-%ld", stem_length(part, length), part, low, high);
        else if (low + step >= high)
            text_printf(&name, "%.*s%ld,%ld", stem_length(part, length), part, low, high);
        else
            text_printf(&name, "%.*s%ld,%ld..%ld", stem_length(part, length), part, low, low + step, high);
        text_add(&name, part[length] ? "/" : "");
    }
    text_add(&name, count < named ? " (some)" : "");
    return text_string(&name);
}

/* An archive's names are only numbered operators, so the module goes in front. */
static const char *placed_name(const struct plan *plan, struct arena *arena, int node)
{
    const char *name = plan_node_name(plan, arena, node);
    const char *block = plan->nodes.at[node].source->scope ? plan_block_path(plan, arena, node) : "";
    return *block ? arena_printf(arena, "%s/%s", block, path_base(name)) : name;
}

const char *repeat_name(const struct plan *plan, struct arena *arena, const struct repeat_set *set)
{
    const char *first = placed_name(plan, arena, set->first);
    if (set->count < 2)
        return first;
    return range_name(arena, first, placed_name(plan, arena, set->second), placed_name(plan, arena, set->last),
                      set->count);
}

/* "layer.0-31/up x32" becomes "layer.0/up". */
static const char *first_of_range(struct arena *arena, const char *name)
{
    struct text first = {.arena = arena};
    const char *times = strrchr(name, ' ');
    bool is_counted = times && times[1] == 'x' && times[2] && !times[2 + strspn(times + 2, "0123456789")];
    for (const char *at = name; *at && !(is_counted && at == times); at++) {
        text_add_span(&first, at, 1);
        if (isdigit((unsigned char)at[0]) && at[1] && strchr("-,", at[1]))
            at += strspn(at + 1, "0123456789-,.");
    }
    return text_string(&first);
}

static bool ends_with_parts(const char *path, const char *parts)
{
    size_t start = strlen(path) - strlen(parts);
    return has_suffix(path, parts) && (!start || path[start - 1] == '/');
}

int node_listed_as(const struct result *result, const char *name)
{
    struct arena arena = {0};
    const char *wanted = first_of_range(&arena, name);
    int found = -1;
    double found_ms = -1;
    for (int node = 0; *wanted && node < result->plan->nodes.count; node++) {
        struct arena scratch = {0};
        double ms = node_ms(result, node);
        bool is_in_module = result->plan->nodes.at[node].source->scope;
        if (ms > found_ms && (ends_with_parts(placed_name(result->plan, &scratch, node), wanted) ||
                              (is_in_module && equal(plan_block_path(result->plan, &scratch, node), wanted)))) {
            found = node;
            found_ms = ms;
        }
        arena_free(&scratch);
    }
    arena_free(&arena);
    return found;
}

const char *repeat_label(const struct plan *plan, struct arena *arena, const struct repeat_set *set)
{
    const char *name = repeat_name(plan, arena, set);
    return set->count > 1 ? arena_printf(arena, "%s x%d", name, set->count) : name;
}
