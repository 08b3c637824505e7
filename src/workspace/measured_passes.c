/* Sharing out a trace's time once its forward calls are matched. The other calls follow them: a copy goes with the call
 * that made it, and a backward call with the gradients of its forward call's node. */
#include "workspace/measured.h"

#include <math.h>

struct timing {
    struct matcher *matcher;
    const struct result *result;
    int_array *gradients; /* by forward node */
    int_array updates;
    double *ms; /* by node, in this pass; NaN where no call has matched */

    /* Nodes after the forward pass that are alike are chained in order, so that each call takes the next. */
    struct symbol_map first_alike;
    int *next_alike;
};

static symbol key_of(const struct signature *signature)
{
    uint64_t hash = hash_mix(hash_mix((uintptr_t)signature->op, signature->phase), (uint64_t)signature->elements);
    return hash_key(hash_mix(hash, (uint64_t)signature->weights));
}

static void start_pass(struct timing *timing)
{
    struct arena *scratch = &timing->matcher->join->scratch;
    for (uint32_t i = 0; timing->first_alike.count && i <= timing->first_alike.mask; i++)
        timing->first_alike.slots[i].value = -1;
    for (int i = timing->result->plan->nodes.count - 1; i >= 0; i--) {
        const struct signature *node = &timing->matcher->nodes[i];
        timing->ms[i] = NAN;
        if (!node->op || node->phase == PHASE_FORWARD)
            continue;
        timing->next_alike[i] = map_get(&timing->first_alike, key_of(node));
        map_put(scratch, &timing->first_alike, key_of(node), i);
    }
}

/* Shares the call's time among the nodes, by their predicted times. */
static bool give(struct timing *timing, int call, const int *nodes, int count)
{
    struct join *join = timing->matcher->join;
    for (int i = 0; i < count; i++) {
        double *ms = &timing->ms[nodes[i]];
        *ms = (isnan(*ms) ? 0 : *ms) +
              join->profile->nodes.at[call].ms * predicted_share(timing->result, nodes, count, i);
        timing->matcher->node_of[call] = nodes[i];
        join->matched[call] = true;
    }
    return count;
}

/* Those of the nodes that are products if the call is one, or else that have its operator; all, if `any` is set. */
static bool give_among(struct timing *timing, int call, const int_array *nodes, bool any)
{
    enum { MOST_GRADIENTS = 32 };
    const struct signature *wanted = &timing->matcher->calls[call];
    int chosen[MOST_GRADIENTS], count = 0;
    EACH (const int, node, *nodes) {
        const struct signature *each = &timing->matcher->nodes[*node];
        if (count < MOST_GRADIENTS &&
            (any || (wanted->macs ? each->macs > 0 : each->op == wanted->op && likeness(each, wanted))))
            chosen[count++] = *node;
    }
    return give(timing, call, chosen, count);
}

static bool give_next_alike(struct timing *timing, int call)
{
    symbol key = key_of(&timing->matcher->calls[call]);
    int node = map_get(&timing->first_alike, key);
    while (node >= 0 && !isnan(timing->ms[node]))
        node = timing->next_alike[node];
    if (node >= 0)
        map_put(&timing->matcher->join->scratch, &timing->first_alike, key, node);
    return give(timing, call, &node, node >= 0);
}

static void give_call(struct timing *timing, int call)
{
    const struct matcher *matcher = timing->matcher;
    int forward_call = matcher->join->profile->nodes.at[call].forward;
    int forward = forward_call < 0 ? -1 : matcher->node_of[forward_call];
    const int_array *gradients = forward < 0 ? &(int_array){0} : &timing->gradients[forward];
    if (matcher->calls[call].phase == PHASE_UPDATE)
        give(timing, call, timing->updates.at, timing->updates.count);
    else if (matcher->calls[call].phase == PHASE_FORWARD)
        give(timing, call, &matcher->node_of[call], matcher->node_of[call] >= 0);
    else if (!give_among(timing, call, gradients, false) && !give_next_alike(timing, call))
        give_among(timing, call, gradients, true);
}

/* To the node of the nearest call that the same call of the model's made. */
static void give_to_sibling(struct timing *timing, int call)
{
    enum { FURTHEST = 8 };
    const struct join *join = timing->matcher->join;
    int caller = join->profile->nodes.at[call].caller;
    for (int step = 1; step <= 2 * FURTHEST && caller >= 0 && !join->matched[call]; step++) {
        int other = call + (step % 2 ? (step + 1) / 2 : -step / 2);
        if (other >= 0 && other < join->profile->nodes.count && join->matched[other] &&
            join->profile->nodes.at[other].caller == caller)
            give(timing, call, &timing->matcher->node_of[other], 1);
    }
}

static void list_later_nodes(struct timing *timing)
{
    const struct plan *plan = timing->result->plan;
    struct arena *scratch = &timing->matcher->join->scratch;
    for (int i = 0; i < plan->nodes.count; i++) {
        const struct plan_node *node = &plan->nodes.at[i];
        if (timing->matcher->nodes[i].op && node->phase == PHASE_UPDATE)
            PUSH(scratch, timing->updates, i);
        else if (timing->matcher->nodes[i].op && node->phase == PHASE_BACKWARD && node->of >= 0)
            PUSH(scratch, timing->gradients[node->of], i);
    }
}

static void warn_of_training(struct matcher *matcher)
{
    struct join *join = matcher->join;
    bool traced = false, costed = false;
    for (int i = 0; i < join->profile->nodes.count; i++)
        traced |= matcher->calls[i].phase == PHASE_BACKWARD;
    for (int i = 0; i < join->result->plan->nodes.count; i++)
        costed |= matcher->nodes[i].phase == PHASE_BACKWARD;
    if (traced && !costed)
        result_warn(join->result, WARNING_MEASURED, "the trace has a backward pass; mode=train costs one");
}

void time_passes(struct matcher *matcher)
{
    struct join *join = matcher->join;
    struct arena *scratch = &join->scratch;
    int count = join->result->plan->nodes.count;
    struct timing timing = {matcher, join->result, NEW(scratch, int_array, count), .ms = NEW(scratch, double, count),
                            .next_alike = NEW(scratch, int, count)};
    sample_array *samples = NEW(scratch, sample_array, count);
    list_later_nodes(&timing);
    join->runs = matcher->pass_starts.count;
    for (int pass = 0; pass < join->runs; pass++) {
        int first = matcher->pass_starts.at[pass],
            end = pass + 1 < join->runs ? matcher->pass_starts.at[pass + 1] : join->profile->nodes.count;
        start_pass(&timing);
        for (int call = first; call < end; call++)
            give_call(&timing, call);
        for (int call = pass ? first : 0; call < end; call++)
            give_to_sibling(&timing, call);
        for (int i = 0; i < count; i++)
            if (!isnan(timing.ms[i]))
                PUSH(scratch, samples[i], timing.ms[i]);
    }
    for (int i = 0; i < count; i++)
        join->result->measured_ms[i] = median(samples[i].at, samples[i].count) * MAX(join->result->nodes[i].runs, 1);
    warn_of_training(matcher);
}
