/* Joining measured times to a result, as the last pass of its evaluation. */
#include "measured/measured.h"

#include <inttypes.h>
#include <math.h>

void join_time(struct join *join, int node, int timed, double ms)
{
    double *measured = &join->result->measured_ms[node];
    *measured = isnan(*measured) ? ms : *measured + ms;
    join->matched[timed] = true;
    if (join->result->idle_ms)
        join->result->idle_ms[node] += join->profile->nodes.at[timed].idle_ms;
}

double predicted_share(const struct result *result, const int *nodes, int count, int which)
{
    double total = 0;
    for (int i = 0; i < count; i++)
        total += result->nodes[nodes[i]].run->latency_ms;
    return total > 0 ? result->nodes[nodes[which]].run->latency_ms / total : 1.0 / count;
}

/* Most products see only batch x seq, so a batch that fits them may stand for another length. */
static void tell_inferred_batch(struct join *join)
{
    struct result *result = join->result;
    int batch = graph_find_dim(result_graph(result), "batch"), seq = graph_find_dim(result_graph(result), "seq");
    if (!join->profile->inferred_batch || result_dim(result, batch) != join->profile->inferred_batch)
        return;
    result_warn(result, WARNING_MEASURED,
                "batch=%" PRId64 " is inferred from the trace's products, taking %s; -D NAME=SIZE sets a dim",
                join->profile->inferred_batch,
                seq < 0 ? "the other sizes as they are"
                        : arena_printf(&result->arena, "seq=%" PRId64, result_dim(result, seq)));
}

/* Only forward calls count, as the mode may leave the others out. A graph may spell a norm in other steps than the run
 * did, but it has the same products. */
static void doubt_the_fit(struct join *join)
{
    const double much_of_all = 0.5, much_of_products = 0.05;
    const struct signature *calls = join->profile->calls;
    double all = 0, unmatched = 0, products = 0, unmatched_products = 0;
    for (int i = 0; i < join->profile->nodes.count; i++) {
        double ms = calls && calls[i].phase != PHASE_FORWARD ? 0 : join->profile->nodes.at[i].ms;
        double product_ms = calls && calls[i].macs > 0 ? ms : 0;
        all += ms;
        products += product_ms;
        unmatched += join->matched[i] ? 0 : ms;
        unmatched_products += join->matched[i] ? 0 : product_ms;
    }
    if (join->result->stages.count > 1)
        result_warn(join->result, WARNING_MEASURED, "only stage %d's nodes are matched; without pp, all are",
                    join->result->stage);
    else if (unmatched > much_of_all * all || unmatched_products > much_of_products * products)
        result_warn(join->result, WARNING_MEASURED,
                    "%.0f%% of the forward pass's measured time is unmatched, so the run may be of other sizes or of "
                    "another model; -D NAME=SIZE sets a dim, and --shape an input",
                    100 * unmatched / all);
}

static void add_up_unmatched(struct join *join)
{
    struct summary *summary = &join->result->summary;
    const struct timed_node *longest = NULL;
    int count = 0;
    summary->unmatched_measured_ms = 0;
    for (int i = 0; i < join->profile->nodes.count; i++) {
        const struct timed_node *timed = &join->profile->nodes.at[i];
        if (join->matched[i])
            continue;
        summary->unmatched_measured_ms += timed->ms / MAX(join->runs, 1);
        longest = longest && longest->ms >= timed->ms ? longest : timed;
        count++;
    }
    if (longest)
        result_warn(join->result, WARNING_MEASURED, "%.3g ms of the profile match no node: %d name%s, such as '%s'",
                    summary->unmatched_measured_ms, count, count == 1 ? "" : "s", longest->name);
}

static void add_up(struct join *join)
{
    struct result *result = join->result;
    double total = 0, idle = 0, folded = 0, skipped = 0;
    bool has_backward = false;
    for (int i = 0; i < result->plan->nodes.count; i++) {
        has_backward |= result->plan->nodes.at[i].phase == PHASE_BACKWARD && !isnan(result->measured_ms[i]);
        double ms = isnan(result->measured_ms[i]) ? 0 : result->measured_ms[i];
        total += ms;
        idle += result->idle_ms ? result->idle_ms[i] : 0;
        folded += result->nodes[i].status == STATUS_FOLDED ? ms : 0;
        skipped += result->nodes[i].status == STATUS_SKIPPED ? ms : 0;
    }
    EACH (const char *const, warning, join->profile->warnings)
        result_warn(result, WARNING_MEASURED, "%s", *warning);
    if (join->profile->preset_doubt && equal(result->config.device.name, join->profile->preset))
        result_warn(result, WARNING_MEASURED, "%s", join->profile->preset_doubt);
    if (result->config.mode == MODE_TRAIN && !has_backward)
        result_warn(result, WARNING_MEASURED,
                    "no backward node has a measured time, so the measured total is not a step's");
    if (folded > 0.02 * total)
        result_warn(result, WARNING_MEASURED, "the run spent %.3g ms in nodes that are folded here%s", folded,
                    result->config.fold ? "; fold=false costs those that depend on params" : "");
    if (skipped > 0.02 * total)
        result_warn(
            result, WARNING_MEASURED,
            "a run spent %.3g ms, on average, in branches that are not costed here; value.TENSOR sets a condition",
            skipped);
    tell_inferred_batch(join);
    add_up_unmatched(join);
    doubt_the_fit(join);
    result->summary.idle_measured_ms = result->idle_ms ? idle : NAN;
    result->summary.total_measured_ms = total + result->summary.unmatched_measured_ms;
}

void join_profile(void *context, struct fault *fault, struct result *result)
{
    const struct project *project = context;
    struct join join = {project, project->profile, result,
                        .matched = NEW(&result->arena, bool, project->profile->nodes.count)};
    result->measured_ms = NEW(&result->arena, double, result->plan->nodes.count);
    for (int i = 0; i < result->plan->nodes.count; i++)
        result->measured_ms[i] = NAN;
    if (project->profile->has_idle_times)
        result->idle_ms = NEW(&result->arena, double, result->plan->nodes.count);
    (project->profile->calls ? match_by_order : match_by_name)(&join);
    arena_free(&join.scratch);
    if (!join.trouble) {
        add_up(&join);
    } else if (project->tolerates_profile) {
        result->measured_ms = NULL;
        result_warn(result, WARNING_MEASURED, "the measured times are hidden: %s", join.trouble);
    } else {
        fail(fault, IN_FILE(join.profile->path), "this profile does not fit the graph: %s", join.trouble);
    }
}
