/* Questions to a timeline. */
#include "base/heap.h"
#include "view/repeats.h"
#include "view/timeline.h"

#include <math.h>

const char *const span_kind_names[SPAN_KIND_COUNT] = {
    [SPAN_COMPUTE] = "compute-bound",
    [SPAN_MEMORY] = "memory-bound",
    [SPAN_LAUNCH] = "launch-bound",
    [SPAN_IO] = "I/O-bound",
    [SPAN_LATE] = "host-bound",
    [SPAN_WAIT_HOST] = "waits for the host",
    [SPAN_WAIT_LINKS] = "waits for communication",
    [SPAN_BUBBLE] = "pipeline bubble",
    [SPAN_IDLE] = "idle",
    [SPAN_COLLECTIVE] = "communication",
    [SPAN_CALL] = "host calls",
    [SPAN_MEASURED] = "measured",
    [SPAN_PREDICTED] = "predicted",
    [SPAN_PREFILL] = "prefill",
    [SPAN_MIXED] = "prefill and decode",
    [SPAN_DECODE] = "decode",
    [SPAN_WAITING] = "waiting",
    [SPAN_CACHE] = "KV cache",
    [SPAN_FORWARD] = "forward",
    [SPAN_BACKWARD] = "backward",
    [SPAN_UPDATE] = "update",
    [SPAN_BLOCK] = "block",
};

int span_after(const struct track *track, double ms)
{
    int low = 0, high = track->spans.count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (span_end(&track->spans.at[middle]) > ms)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static double overlap(const struct timed_span *span, double from_ms, double to_ms)
{
    return MIN(span_end(span), to_ms) - MAX(span->start_ms, from_ms);
}

double track_time(const struct track *track, double from_ms, double to_ms, double kind_ms[static SPAN_KIND_COUNT])
{
    double sum = 0;
    for (int i = span_after(track, from_ms); i < track->spans.count && track->spans.at[i].start_ms < to_ms; i++) {
        const struct timed_span *span = &track->spans.at[i];
        double ms = overlap(span, from_ms, to_ms);
        for (int kind = 0; span->like && kind < SPAN_KIND_COUNT; kind++) {
            double part = ms * span->like->kind_ms[kind] / span->like->length_ms;
            kind_ms[kind] += part;
            sum += part;
        }
        kind_ms[span->kind] += span->like ? 0 : ms;
        sum += span->like ? 0 : ms;
    }
    return sum;
}

const char *timeline_block(const struct result *result, struct arena *arena, int node)
{
    const char *path = plan_block_path(result->plan, arena, node);
    if (result->parts.count)
        path = strchr(path, '/') ? strchr(path, '/') + 1 : "";
    for (const char *part = path, *slash; (slash = strchr(part, '/')); part = slash + 1)
        if (stem_length(part, (size_t)(slash - part)) >= 0)
            return arena_string(arena, path, (size_t)(slash - path));
    return path;
}

const char *span_name(const struct result *result, struct arena *arena, const struct timed_span *span)
{
    const char *phase = span->phase == WHOLE_MICROBATCH ? "microbatch" : phase_names[span->phase];
    if (span->name)
        return span->name;
    if (span->kind == SPAN_BLOCK)
        return timeline_block(result, arena, span->node);
    if (span->node >= 0 && is_joint_update(result, span->node))
        return group_label(result, arena, launch_of(result, span->node));
    if (span->node >= 0)
        return plan_node_name(result->plan, arena, span->node);
    if (!span->like && span->kind < SPAN_FORWARD)
        return span_kind_names[span->kind];
    if (span->rounds > 1)
        return arena_printf(arena, "%s %d-%d", phase, span->round, span->round + span->rounds - 1);
    return span->round ? arena_printf(arena, "%s %d", phase, span->round) : phase;
}

struct op_tally {
    const struct result *result;
    struct arena *arena;
    struct numbering numbers;
    op_time_array times;
};

static void tally_span(struct op_tally *tally, const struct timed_span *span, double ms)
{
    if (span->node < 0)
        return;
    const struct op *op = tally->result->plan->nodes.at[span->node].op;
    int index = number_of(tally->arena, &tally->numbers, hash_text(1, op->name, strlen(op->name)));
    if (index == tally->times.count)
        PUSH(tally->arena, tally->times, (struct op_time){op, 0});
    tally->times.at[index].ms += ms;
}

op_time_array op_times(const struct result *result, struct arena *arena, const struct track *track, double from_ms,
                       double to_ms)
{
    struct op_tally tally = {result, .arena = arena};
    struct numbering numbers = {0};
    ARRAY(struct timed_span) summed = {0}; /* one for each round that others are like, with all their time */
    RESERVE(arena, summed, 1);
    for (int i = span_after(track, from_ms); i < track->spans.count && track->spans.at[i].start_ms < to_ms; i++) {
        const struct timed_span *span = &track->spans.at[i];
        tally_span(&tally, span, overlap(span, from_ms, to_ms));
        if (!span->like)
            continue;
        int index = number_of(arena, &numbers, hash_mix(1, (uintptr_t)span->like));
        if (index == summed.count)
            PUSH(arena, summed, (struct timed_span){.like = span->like});
        summed.at[index].duration_ms += overlap(span, from_ms, to_ms);
    }
    EACH (const struct timed_span, sum, summed)
        EACH (const struct timed_span, span, sum->like->spans)
            tally_span(&tally, span, span->duration_ms * sum->duration_ms / sum->like->length_ms);
    SORT_LARGEST_FIRST(tally.times, struct op_time, ms);
    return tally.times;
}
