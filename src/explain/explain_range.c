/* What widens a run's range, and what to time to narrow it. */
#include "explain/explanation.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_DOUBTS = 4 };

static const char *const job_descriptions[JOB_KIND_COUNT] = {
    [JOB_HOST] = "runs on a CPU",
    [JOB_DRAFTS] = "servers with speculative decoding",
    [JOB_POOLS] = "servers with a pool for prompts",
    [JOB_SERVER] = "servers",
    [JOB_PROMPT] = "prompts",
    [JOB_BATCH] = "static batches",
    [JOB_EXPERTS] = "training steps with experts",
    [JOB_CLUSTER] = "training steps on a cluster",
    [JOB_TRAIN] = "training steps",
    [JOB_DECODER] = "decoders' steps",
    [JOB_INFER] = "runs of whole networks",
};

static double width_of(const struct doubt *doubt)
{
    struct span span = doubts_span(doubt, 1);
    return span.high / span.low;
}

static int widest_first(const void *a, const void *b)
{
    const struct doubt *first = a, *second = b;
    int order = (width_of(first) < width_of(second)) - (width_of(first) > width_of(second));
    return order ? order : first->kernel - second->kernel;
}

static bool is_subject(const struct result *result, const struct launch *launch, const struct doubt *doubt)
{
    int kernel = result->nodes[launch->lead].kernel;
    if (node_device(result, launch->lead) != doubt->device || !result->plan->nodes.at[launch->lead].op->rule)
        return false;
    if (doubt->kind == DOUBT_UNTIMED)
        return kernel >= 0 && kernel_unlikeness(&doubt->device->kernels.at[kernel], doubt->device) > 0;
    return kernel == doubt->kernel && (doubt->kind != DOUBT_DISTANCE || launch->distance);
}

/* The node that has most of a doubt's time; -1 if none of those that are listed has any. */
static int longest_subject(const struct result *result, const struct doubt *doubt)
{
    int longest = -1;
    double most = 0;
    EACH (const struct launch, launch, result->launches) {
        double ms = launch->duration_ms * result->nodes[launch->lead].runs;
        if (ms > most && is_subject(result, launch, doubt)) {
            longest = launch->lead;
            most = ms;
        }
    }
    return longest;
}

static const char *kernel_cause(const struct doubt *doubt, struct arena *arena)
{
    const struct kernel *kernel = &doubt->device->kernels.at[doubt->kernel];
    if (doubt->kind == DOUBT_DISTANCE)
        return arena_printf(arena, "the kernel %s runs launches unlike those that were timed", kernel->name);
    if (!kernel->timings)
        return arena_printf(arena, "the kernel %s was never timed", kernel->name);
    return arena_printf(arena, "the kernel %s likely takes %.2f to %.2f times its fit", kernel->name, doubt->span.low,
                        doubt->span.high);
}

static const char *cause(const struct result *result, const struct doubt *doubt, struct arena *arena)
{
    struct record record = job_record(result);
    bool is_edited = device_basis(doubt->device, NULL, DTYPE_DEFAULT) == BASIS_RELATED;
    switch (doubt->kind) {
    case DOUBT_RECORD:
        return arena_printf(arena, "the error seen in real %s%s%s", job_descriptions[record.kind],
                            equal(record.stack, "none") ? "" : " under ",
                            equal(record.stack, "none") ? "" : record.stack);
    case DOUBT_WAITS:
        return result->config.runtime == RUNTIME_EAGER ? "waits for the host, or for collectives"
                                                       : "waits for collectives";
    case DOUBT_UNTIMED:
        return arena_printf(arena, "%skernels that were not timed on %s%s",
                            result->time_sources.scripted_ms ? "times from a cost function, and " : "",
                            doubt->device->name, is_edited ? " as it is set" : "");
    case DOUBT_NO_KERNEL: return "launches that no kernel serves, which are taken at peak rates";
    default: return kernel_cause(doubt, arena);
    }
}

static void say_remedy(struct explanation *explanation, const struct doubt *doubt)
{
    const struct result *result = explanation->result;
    if (doubt->kind == DOUBT_WAITS) {
        say(explanation, "  to narrow it, profile a step, and set %s from the trace",
            result->config.runtime == RUNTIME_EAGER ? "host_us" : "network_bandwidth");
        return;
    }
    int node = longest_subject(result, doubt);
    if (node >= 0)
        say(explanation, "  to narrow it, time %s (%s) and its like on your device",
            plan_node_name(result->plan, explanation->arena, node), result->plan->nodes.at[node].op->name);
    say(explanation, "  `graphcost fit -p %s` takes a profiler trace of the run, or a table",
        doubt->device->file ? doubt->device->file : doubt->device->name);
}

static const char *why_unknown(const struct result *result)
{
    if (result->summary.unknown_nodes)
        return "the run has unknown nodes";
    if (!(result->summary.total_latency_ms > 0))
        return "the run takes no time";
    return "neither this preset nor its base was timed; give `graphcost fit` timings, or choose a GPU's preset";
}

static void say_range(struct explanation *explanation)
{
    const struct result *result = explanation->result;
    struct arena *arena = explanation->arena;
    const struct total *time = ranged_total(&result->summary);
    doubt_array doubts = list_doubts(result, arena);
    const char *likely = likely_text(arena, &result->summary, time);
    say(explanation, "Range of the whole run");
    if (!likely) {
        say(explanation, "  it is unknown, since %s", doubts.count ? "each answer has one token" : why_unknown(result));
        return;
    }
    say(explanation, "  %s: %s, likely %s in nine real runs of ten", time->title,
        TIME(total_value(&result->summary, time)), likely);
    say(explanation, "  what widens it most, each as if it were alone:");
    qsort(doubts.at, (size_t)doubts.count, sizeof *doubts.at, widest_first);
    for (int i = 0; i < MIN(doubts.count, MOST_DOUBTS) && (!i || width_of(&doubts.at[i]) > 1.01); i++) {
        const struct doubt *doubt = &doubts.at[i];
        struct span span = doubts_span(doubt, 1);
        say(explanation, "    -%.0f%% to +%.0f%%: %s%s", 100 * (1 - span.low), 100 * (span.high - 1),
            cause(result, doubt, arena),
            doubt->kind == DOUBT_RECORD ? "" : arena_printf(arena, " (%.0f%% of the time)", 100 * doubt->share));
    }
    if (result->span_under_load.low) {
        struct span steps = doubts_span(doubts.at, doubts.count), range = result->span_under_load;
        say(explanation,
            "  together they make -%.0f%% to +%.0f%% of a step, and the queue makes that -%.0f%% to +%.0f%%",
            100 * (1 - steps.low), 100 * (steps.high - 1), 100 * (1 - range.low), 100 * (range.high - 1));
    }
    if (doubts.at->kind == DOUBT_RECORD)
        say(explanation, "  only timing whole runs narrows the first; give their error as a stack's `records`");
    const struct doubt *mendable = doubts.at + (doubts.at->kind == DOUBT_RECORD);
    if (mendable < doubts.at + doubts.count && width_of(mendable) > 1.01)
        say_remedy(explanation, mendable);
}

void add_range_lines(string_array *lines, const struct result *result, struct arena *arena)
{
    struct explanation explanation = {result, arena, .lines = *lines};
    say_range(&explanation);
    *lines = explanation.lines;
}
