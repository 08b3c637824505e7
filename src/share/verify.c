/* Whether the layers that a plan keeps can stand for the others: nothing may carry further than the sharing's reach,
 * and each section must have come out the same as its double. */
#include "share/share.h"

#include <math.h>
#include <stdlib.h>

struct verifier {
    const struct result *result;
    const struct sharing *sharing;
    bool *compared;   /* by section */
    uint64_t *hashes; /* by section: of its own nodes, and of those that run in its portions */
    bool strays;      /* a node runs, or reads, too far from its own layer */
};

static bool is_layer(const struct plan *plan, int section)
{
    return plan->sections.at[section].index >= 0;
}

static uint64_t mix_doubles(uint64_t hash, const void *doubles, size_t size)
{
    for (const double *at = doubles, *end = at + size / sizeof *at; at < end; at++)
        hash = hash_mix(hash, (uint64_t)real_cell(*at));
    return hash;
}

/* A layer's node is named by its source and its distance, and any other by its position. */
static uint64_t mix_maker(uint64_t hash, const struct plan *plan, int section, int id)
{
    const struct plan_tensor *tensor = &plan->tensors.at[id];
    if (tensor->producer < 0)
        return hash_mix(hash, (uintptr_t)tensor->declaration);
    const struct plan_node *maker = &plan->nodes.at[tensor->producer];
    if (!is_layer(plan, maker->section))
        return hash_mix(hash, (uint64_t)id);
    return hash_mix(hash_mix(hash, (uintptr_t)maker->source), (uint64_t)(maker->section - section));
}

static uint64_t mix_tensor(uint64_t hash, const struct result *result, int section, int id)
{
    const struct tensor *tensor = &result->tensors[id];
    for (int i = 0; i < tensor->rank; i++)
        hash = hash_mix(hash, (uint64_t)tensor->dims[i]);
    for (int64_t i = 0; tensor->values && i < tensor->elements; i++)
        hash = hash_mix(hash, (uint64_t)tensor->values[i]);
    const uint8_t traits[sizeof hash] = {
        tensor->dtype, tensor->stored,  tensor->quantised, tensor->origin,
        tensor->known, tensor->trained, tensor->on_host,   result->leaves[tensor->storage]};
    uint64_t packed;
    memcpy(&packed, traits, sizeof packed);
    hash = mix_doubles(hash_mix(hash, packed), &tensor->bytes, sizeof tensor->bytes);
    return mix_maker(hash, result->plan, section, id);
}

/* An update's time is a share of its whole stage's. */
static uint64_t node_hash(const struct result *result, int index)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    const struct node_cost *cost = &result->nodes[index];
    const double counts[] = {cost->runs, cost->run->traffic_bytes, cost->run->cached_bytes, cost->run->weighted_cost};
    uint64_t hash = hash_mix(hash_mix((uintptr_t)node->source, (uintptr_t)node->op), cost->status);
    hash = mix_doubles(hash, counts, sizeof counts);
    if (pass_of(node) != PASS_UPDATE)
        hash = mix_doubles(hash, cost->run, sizeof *cost->run);
    for (int i = 0; i < node->operand_count; i++) {
        hash = mix_doubles(hash, &result->read[node->first_operand + i], sizeof *result->read);
        if (plan_operands(result->plan, node)[i] >= 0)
            hash = mix_tensor(hash, result, node->section, plan_operands(result->plan, node)[i]);
    }
    for (int i = 0; i < node->output_count; i++)
        hash = mix_tensor(hash, result, node->section, node->first_output + i);
    return hash;
}

static void visit_node(struct verifier *verifier, int index, int runs_in, int step)
{
    const struct plan_node *node = &verifier->result->plan->nodes.at[index];
    int own = node->section;
    if (pass_of(node) == PASS_UPDATE) {
        runs_in = own;
        step = 0;
    }
    verifier->strays |= is_layer(verifier->result->plan, own) && abs(own - runs_in) > verifier->sharing->reach;
    if (!verifier->compared[own] && !verifier->compared[runs_in])
        return;
    uint64_t hash = hash_mix(node_hash(verifier->result, index), (uint64_t)(own - runs_in));
    verifier->hashes[own] += hash;
    verifier->hashes[runs_in] += hash_mix(hash, (uint64_t)step);
}

/* A bucket that fills over several layers is state that none of their own nodes shows, so its send counts for each. */
static void visit_edge(struct verifier *verifier, const struct edge *edge)
{
    const struct result *result = verifier->result;
    const struct plan_node *maker = &result->plan->nodes.at[edge->producer],
                           *reader = &result->plan->nodes.at[edge->consumer];
    int distance = reader->section - maker->section;
    if (!distance || !is_layer(result->plan, maker->section) || pass_of(reader) == PASS_UPDATE)
        return;
    verifier->strays |= abs(distance) > verifier->sharing->reach;
    if (reader->op->collective && verifier->compared[maker->section])
        verifier->hashes[maker->section] +=
            mix_doubles(hash_mix((uintptr_t)reader->source, (uint64_t)distance),
                        &result->nodes[edge->consumer].work->communication_bytes, sizeof(double));
}

static void visit_nodes(struct verifier *verifier, struct arena *scratch)
{
    const struct result *result = verifier->result;
    struct placed {
        int section, step; /* the step counts from the start of the portion */
    } *steps = NEW(scratch, struct placed, result->step_count);
    for (int section = 0; section < result->plan->sections.count; section++)
        for (const struct portion *portion = result->portions[section];
             portion < result->portions[section] + PASS_COUNT; portion++)
            for (int step = portion->first_step; step < portion->end_step; step++)
                steps[step] = (struct placed){section, step - portion->first_step};
    for (int i = 0; i < result->plan->nodes.count; i++)
        visit_node(verifier, i, steps[result->nodes[i].step].section, steps[result->nodes[i].step].step);
    EACH (const struct edge, edge, result->edges)
        visit_edge(verifier, edge);
}

/* The cache must have lost a tensor by the time that this many layers have passed through it. */
static double reach_of_cache(const struct result *result)
{
    double least_bytes = HUGE_VAL;
    for (int section = 0; result->config.device.cache_bytes && section < result->plan->sections.count; section++) {
        for (enum model_pass pass = PASS_FORWARD; is_layer(result->plan, section) && pass <= PASS_BACKWARD; pass++) {
            const struct portion *portion = &result->portions[section][pass];
            double bytes = 0;
            for (int i = portion->first_launch; i < portion->end_launch; i++)
                for (int j = 0; j < result->launches.at[i].count; j++)
                    bytes += result->nodes[launch_members(result, &result->launches.at[i])[j]].run->traffic_bytes;
            if (bytes > 0)
                least_bytes = fmin(least_bytes, bytes);
        }
    }
    return floor(result->config.device.cache_bytes / least_bytes) + 1;
}

/* The whole model must be one that the expanded plan would not refuse, and each stage's update one launch. */
static bool can_be_added_up(const struct result *result)
{
    const struct op *update = NULL;
    double nodes = 0, tensors = 0;
    for (int i = 0; i < result->plan->nodes.count; i++) {
        const struct plan_node *node = &result->plan->nodes.at[i];
        nodes += node_copies(result, i);
        tensors += node_copies(result, i) * (node->output_count + node->source->made_count);
        if (pass_of(node) != PASS_UPDATE)
            continue;
        if ((update && node->op != update) || result->nodes[i].status != STATUS_RUNS)
            return false;
        update = node->op;
    }
    return nodes <= MAX_NODES && tensors <= MAX_TENSORS / 2.0;
}

int reach_needed(struct pass *pass, const struct sharing *sharing)
{
    enum { GROWTH = 3 };
    const struct result *result = pass->result;
    int sections = sharing->sections.count;
    struct verifier verifier = {result, sharing, NEW(&pass->scratch, bool, sections),
                                .hashes = NEW(&pass->scratch, uint64_t, sections)};
    if (!can_be_added_up(result))
        return 0;
    double of_cache = reach_of_cache(result);
    if (of_cache > sharing->reach)
        return (int)fmin(of_cache, MOST_SECTIONS);
    for (int i = 0; i < sections; i++)
        if (sharing->doubles.at[i] != i)
            verifier.compared[i] = verifier.compared[sharing->doubles.at[i]] = true;
    visit_nodes(&verifier, &pass->scratch);
    bool holds = !verifier.strays;
    for (int i = 0; i < sections; i++)
        holds &= verifier.hashes[i] == verifier.hashes[sharing->doubles.at[i]];
    return holds ? sharing->reach : GROWTH * sharing->reach;
}
