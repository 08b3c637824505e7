#include "advice/advice.h"

#include "advice/losses.h"
#include "base/stop.h"

#include <math.h>

/* Less than these shares of the time or of the memory are not worth an edit. */
static const double least_time_saved = 0.005, least_memory_saved = 0.02;

/* A topic's proposals go from the mildest on, and a later one must beat an earlier by this share of its figure. */
static const double margin = 0.05;

/* A trimmed size must take less time for each FLOP, by this share. */
static const double least_waste = 0.03;

struct adviser adviser_new(const struct costing *costing, struct arena *arena)
{
    proposal_array proposals = propose_edits(costing, arena);
    return (struct adviser){costing, arena, proposals, .singles = proposals.count,
                            .fits = result_fits(costing->result)};
}

static double saving(const struct result *now, const struct summary *after, const struct proposal *proposal)
{
    const struct summary *before = &now->summary;
    /* A server that keeps up with a given load yields no more for being faster, but its requests take less time. */
    if (before->request_ms > 0 && !now->config.server.concurrency.value)
        return 1 - after->request_ms / before->request_ms * after->devices / before->devices;
    bool counts_items = before->items_per_s > 0 && after->items_per_s > 0 && !proposal->pads;
    double time = counts_items ? before->items_per_s / after->items_per_s
                               : after->total_latency_ms / before->total_latency_ms / proposal->items;
    return 1 - time * fmax(after->devices, 1) / fmax(before->devices, 1);
}

static bool saves_memory(const struct adviser *adviser, const struct advice *advice)
{
    double before = adviser->costing->result->summary.total_memory_bytes;
    return advice->summary.total_memory_bytes < before * (1 - least_memory_saved);
}

static double ms_per_flop(const struct summary *summary)
{
    return summary->total_latency_ms / summary->total_flops;
}

static bool ends_waste(const struct summary *before, const struct summary *after)
{
    return ms_per_flop(after) < (1 - least_waste) * ms_per_flop(before);
}

/* A count of heads may grow while the model shrinks, which is no padding. */
static bool only_adds(const struct summary *before, const struct summary *after)
{
    return after->total_macs > before->total_macs && after->param_count >= before->param_count;
}

static bool does_as_meant(const struct advice *advice, const struct summary *before)
{
    if (advice->proposal.trims)
        return ends_waste(before, &advice->summary);
    return !advice->proposal.pads || only_adds(before, &advice->summary);
}

/* An edit that leaves more nodes unknown has only lost their time. */
static bool helps(const struct adviser *adviser, const struct advice *advice)
{
    const struct summary *before = &adviser->costing->result->summary;
    if (advice->summary.unknown_nodes > before->unknown_nodes || !does_as_meant(advice, before))
        return false;
    if (adviser->fits && is_overloaded(before) && !is_overloaded(&advice->summary))
        return advice->fits;
    if (adviser->fits)
        return advice->fits && advice->saving >= least_time_saved;
    bool grows = advice->summary.total_memory_bytes > before->total_memory_bytes;
    return advice->fits || saves_memory(adviser, advice) || (advice->saving >= least_time_saved && !grows);
}

/* What fits comes first, by time. Then comes what brings the job nearest to fitting, and then the rest by time. */
static bool is_better(const struct adviser *adviser, const struct advice *a, const struct advice *b, double by)
{
    if (a->fits != b->fits)
        return a->fits;
    if (runs_locally(&adviser->costing->result->config) && adds_devices(adviser, a) != adds_devices(adviser, b))
        return adds_devices(adviser, b);
    if (is_overloaded(&a->summary) != is_overloaded(&b->summary))
        return is_overloaded(&b->summary);
    if (!a->fits && (saves_memory(adviser, a) || saves_memory(adviser, b)))
        return a->summary.total_memory_bytes < b->summary.total_memory_bytes * (1 - by);
    /* Any model is faster for being smaller, so of two cuts to one size, the better wastes less. */
    if (by && a->proposal.trims && a->proposal.changes_numerics)
        return ms_per_flop(&a->summary) < ms_per_flop(&b->summary) * (1 - by);
    return 1 - a->saving < (1 - b->saving) * (1 - by);
}

static void rank(struct adviser *adviser, const struct advice *advice)
{
    int at = 0;
    while (at < adviser->found.count && !equal(adviser->found.at[at].proposal.topic, advice->proposal.topic))
        at++;
    if (at == adviser->found.count)
        PUSH(adviser->arena, adviser->found, *advice);
    else if (!is_better(adviser, advice, &adviser->found.at[at], advice->proposal.is_peer ? 0 : margin))
        return;
    for (; at > 0 && is_better(adviser, advice, &adviser->found.at[at - 1], 0); at--)
        adviser->found.at[at] = adviser->found.at[at - 1];
    adviser->found.at[at] = *advice;
}

enum trial_end { COSTED, PASSED_OVER, INTERRUPTED };

static enum trial_end try_proposal(struct adviser *adviser, const struct proposal *proposal, struct advice *advice)
{
    const struct costing *now = adviser->costing;
    struct fault fault = {0};
    setting_array settings = settings_overlaid(adviser->arena, &now->settings, &proposal->edits);
    stop_allow();
    struct costing *costing = costing_try_totals(&fault, now->project, &settings);
    if (stop_forbid()) {
        costing_release(costing);
        return INTERRUPTED;
    }
    if (!costing) {
        if (fault.kind == FAULT_SCRIPT && !adviser->trouble)
            adviser->trouble = arena_strdup(adviser->arena, fault.message);
        return PASSED_OVER;
    }
    const struct summary *after = &costing->result->summary;
    *advice = (struct advice){*proposal, *after, saving(now->result, after, proposal), result_fits(costing->result)};
    if (is_traced(now->result))
        advice->saving = traced_saving(now->result, costing->result, &now->project->profile->run);
    if (adds_devices(adviser, advice))
        advice->proposal.sacrifice = SACRIFICE_DEVICES;
    costing_release(costing);
    return COSTED;
}

bool adds_devices(const struct adviser *adviser, const struct advice *advice)
{
    return advice->summary.devices > fmax(adviser->costing->result->summary.devices, 1);
}

/* Whether some edit fits, among those that give up one of these. */
static bool any_fits(const struct adviser *adviser, enum sacrifice least, enum sacrifice most)
{
    EACH (const struct advice, advice, adviser->found)
        if (advice->fits && advice->proposal.sacrifice >= least && advice->proposal.sacrifice <= most)
            return true;
    return false;
}

static bool is_settled(const struct adviser *adviser, const char *topic)
{
    EACH (const struct advice, advice, adviser->found)
        if (advice->fits && advice->proposal.suffices && equal(advice->proposal.topic, topic))
            return true;
    return false;
}

/* An edit may save nothing at the present peak, and much at the one that other edits leave. */
static bool may_join(const struct adviser *adviser, const struct advice *advice)
{
    const struct proposal *proposal = &advice->proposal;
    if (proposal->pads || proposal->trims || advice->fits ||
        advice->summary.unknown_nodes > adviser->costing->result->summary.unknown_nodes)
        return false;
    return saves_memory(adviser, advice) || (proposal->for_memory && proposal->sacrifice == SACRIFICE_TIME);
}

/* More devices are joined with other edits only if nothing else fits. */
static void begin_joining(struct adviser *adviser, enum sacrifice sacrifice)
{
    struct proposal first;
    for (; sacrifice < SACRIFICE_COUNT; sacrifice++) {
        if (!any_fits(adviser, sacrifice == SACRIFICE_DEVICES ? SACRIFICE_TIME : sacrifice, sacrifice) &&
            joining_begin(&adviser->joining, adviser->arena, sacrifice, &first)) {
            PUSH(adviser->arena, adviser->proposals, first);
            return;
        }
    }
}

static void take_single(struct adviser *adviser, const struct advice *advice)
{
    if (advice && helps(adviser, advice))
        rank(adviser, advice);
    if (advice && !adviser->fits && may_join(adviser, advice))
        joining_offer(&adviser->joining, adviser->arena, advice);
    if (adviser->tried == adviser->singles && !adviser->fits)
        begin_joining(adviser, SACRIFICE_TIME);
}

static void take_joined(struct adviser *adviser, const struct advice *advice)
{
    struct joining *joining = &adviser->joining;
    struct proposal next;
    if (joining_continue(joining, adviser->arena, advice, &next)) {
        PUSH(adviser->arena, adviser->proposals, next);
        return;
    }
    if (joining->kept)
        rank(adviser, &joining->least);
    begin_joining(adviser, joining->sacrifice + 1);
}

/* Whether a shorter edit already gives the very same job. */
static bool adds_nothing(const struct adviser *adviser, const struct advice *advice)
{
    EACH (const struct advice, other, adviser->found)
        if (other->proposal.edits.count < advice->proposal.edits.count &&
            other->summary.total_latency_ms == advice->summary.total_latency_ms &&
            other->summary.total_memory_bytes == advice->summary.total_memory_bytes)
            return true;
    return false;
}

/* More devices that are still too few were only of use as a part of joined edits. */
static void drop_idle_edits(struct adviser *adviser)
{
    bool has_a_fit = adviser->fits || any_fits(adviser, SACRIFICE_TIME, SACRIFICE_DEVICES);
    int kept = 0;
    EACH (const struct advice, advice, adviser->found)
        if ((!has_a_fit || advice->fits || !adds_devices(adviser, advice)) && !adds_nothing(adviser, advice))
            adviser->found.at[kept++] = *advice;
    adviser->found.count = kept;
}

bool adviser_step(struct adviser *adviser)
{
    if (adviser->tried == adviser->proposals.count)
        return false;
    const struct proposal *proposal = &adviser->proposals.at[adviser->tried];
    struct advice advice;
    bool is_needed = (!proposal->for_memory || !adviser->fits) && !is_settled(adviser, proposal->topic);
    enum trial_end end = is_needed ? try_proposal(adviser, proposal, &advice) : PASSED_OVER;
    if (end == INTERRUPTED)
        return true;
    const struct advice *outcome = end == COSTED ? &advice : NULL;
    if (adviser->tried++ < adviser->singles)
        take_single(adviser, outcome);
    else
        take_joined(adviser, outcome);
    if (adviser->tried == adviser->proposals.count)
        drop_idle_edits(adviser);
    return true;
}
