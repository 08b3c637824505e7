/* Asking a heuristic about an edge, and not asking it where its answer is known. */
#include "fuse/grouping.h"

enum { KEPT_BY_LIKENESS = 4096, KEPT_BY_KIND = 1024 };

struct known_answer {
    uint64_t key;
    struct verdict verdict;
};

/* Those by kind hold at any sizes. Their reasons, like the others', are among `reasons`. */
struct kept_answers {
    struct arena *arena;
    struct symbols reasons;
    struct known_answer by_likeness[KEPT_BY_LIKENESS], by_kind[KEPT_BY_KIND];
};

struct kept_answers *kept_answers_new(struct arena *arena)
{
    struct kept_answers *kept = NEW(arena, struct kept_answers, 1);
    kept->arena = arena;
    return kept;
}

void make_room_for_answers(struct grouping *grouping)
{
    grouping->answers = NEW(&grouping->arena, struct known_answer, grouping->slot_mask + 1);
}

/* The key's slot, else a free one near it. Only a crowded table forgets an answer. */
static struct known_answer *slot_of(struct known_answer *answers, size_t mask, uint64_t key)
{
    enum { MOST_PROBES = 16 };
    for (uint64_t i = 0; i < MOST_PROBES; i++) {
        struct known_answer *known = &answers[(key + i) & mask];
        if (known->key == key || !known->key)
            return known;
    }
    return &answers[key & mask];
}

static struct verdict recalled(const struct kept_answers *kept, struct result *result, struct verdict verdict)
{
    if (verdict.reason)
        verdict.reason = intern(&result->arena, &result->reasons, symbol_name(&kept->reasons, verdict.reason));
    return verdict;
}

static struct verdict to_keep(struct kept_answers *kept, const struct result *result, struct verdict verdict)
{
    if (verdict.reason)
        verdict.reason = intern(kept->arena, &kept->reasons, symbol_name(&result->reasons, verdict.reason));
    return verdict;
}

/* Covers all that a verdict `of_kinds` may have read. */
static uint64_t kind_key(const struct grouping *grouping, const struct edge *edge, int a, int b)
{
    const struct plan_node *nodes = grouping->result->plan->nodes.at;
    uint64_t key = hash_mix(hash_mix(nodes[edge->producer].phase, (uintptr_t)nodes[edge->producer].op),
                            (uintptr_t)nodes[edge->consumer].op);
    for (enum family family = 0; family < FAMILY_COUNT; family++)
        key = hash_mix(key, (uint64_t)grouping_count(grouping, a, family) << 32 |
                                (uint64_t)grouping_count(grouping, b, family));
    return key;
}

static struct verdict ask_once_for_each_kind(struct grouping *grouping, const struct edge *edge, int a, int b)
{
    struct result *result = grouping->result;
    const struct heuristic *heuristic = &result->config.heuristic;
    struct kept_answers *kept = heuristic->kept;
    uint64_t key = kept ? kind_key(grouping, edge, a, b) : 0;
    struct known_answer *slot = kept ? slot_of(kept->by_kind, KEPT_BY_KIND - 1, key) : NULL;
    if (slot && slot->key == key)
        return recalled(kept, result, slot->verdict);
    struct verdict verdict = heuristic->fuse(heuristic->script, grouping->fault, grouping, edge);
    if (slot && verdict.of_kinds)
        *slot = (struct known_answer){key, to_keep(kept, result, verdict)};
    return verdict;
}

static struct verdict new_answer(struct grouping *grouping, const struct edge *edge, int a, int b)
{
    const double rounding_ms = 1e-12;
    struct result *result = grouping->result;
    struct verdict verdict = ask_once_for_each_kind(grouping, edge, a, b);
    if (!verdict.by_gain)
        return verdict;
    double gain_ms = grouping_gain_ms(grouping, a, b);
    if (gain_ms > -rounding_ms)
        return (struct verdict){.fuse = true, .priority = gain_ms};
    return (struct verdict){.reason =
                                intern(&result->arena, &result->reasons, "the group would be slower than its parts")};
}

/* A new answer replaces the one in its slot. */
static struct verdict kept_or_new_answer(struct grouping *grouping, const struct edge *edge, int a, int b, uint64_t key)
{
    struct kept_answers *kept = grouping->result->config.heuristic.kept;
    struct known_answer *slot = kept ? &kept->by_likeness[key % KEPT_BY_LIKENESS] : NULL;
    if (slot && slot->key == key)
        return recalled(kept, grouping->result, slot->verdict);
    struct verdict verdict = new_answer(grouping, edge, a, b);
    if (slot)
        *slot = (struct known_answer){key, to_keep(kept, grouping->result, verdict)};
    return verdict;
}

struct verdict answer_of_heuristic(struct grouping *grouping, const struct edge *edge, int a, int b)
{
    if (!grouping->result->config.heuristic.shares_answers)
        return new_answer(grouping, edge, a, b);
    uint64_t key =
        hash_mix(union_key(grouping, a, b), (uint64_t)(edge->producer - a) << 32 ^ (uint32_t)(edge->consumer - b));
    struct known_answer *known = slot_of(grouping->answers, grouping->slot_mask, key);
    if (known->key != key)
        *known = (struct known_answer){key, kept_or_new_answer(grouping, edge, a, b, key)};
    return known->verdict;
}
