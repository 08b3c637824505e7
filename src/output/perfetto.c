/* A timeline in the Trace Event Format, which Perfetto and chrome://tracing open: a thread for each track. */
#include "output/json.h"
#include "output/report.h"
#include "view/repeats.h"
#include "view/timeline.h"

#include <math.h>

enum { MOST_LAUNCHES = 50000, SPANS_PER_ARENA = 256 };

static json_t *metadata(const char *name, int thread, const char *key, json_t *value)
{
    return json_pack("{s:s, s:s, s:i, s:i, s:{s:o}}", "name", name, "ph", "M", "pid", 1, "tid", thread, "args", key,
                     value);
}

/* Viewers count nanoseconds, and would nest two spans whose rounded times overlap. */
static double nanoseconds(double ms)
{
    return round(ms * 1e6);
}

static json_t *launch_arguments(const struct result *result, struct arena *arena, const struct timed_span *span)
{
    const struct launch *launch = launch_of(result, span->node);
    struct row row = node_row(result, span->node);
    json_t *arguments = json_pack("{s:o, s:o}", "op", json_text(column_text(result, &row, COLUMN_OP, arena)), "shape",
                                  json_text(column_text(result, &row, COLUMN_SHAPE, arena)));
    if (!launch || span->kind == SPAN_MEASURED)
        return arguments;
    struct figures run = {0};
    for (int i = 0; i < launch->count; i++)
        figures_add(&run, result->nodes[launch_members(result, launch)[i]].run, 1);
    json_object_set_new(arguments, "flops", json_figure(run.flops));
    json_object_set_new(arguments, "traffic_bytes", json_figure(run.traffic_bytes));
    if (run.communication_bytes)
        json_object_set_new(arguments, "communication_bytes", json_figure(run.communication_bytes));
    if (result->nodes[span->node].kernel >= 0)
        json_object_set_new(arguments, "kernel", json_text(column_text(result, &row, COLUMN_KERNEL, arena)));
    if (launch->count > 1)
        json_object_set_new(arguments, "fused", json_text(group_label(result, arena, launch)));
    return arguments;
}

static json_t *span_arguments(const struct result *result, struct arena *arena, const struct timed_span *span)
{
    if (span->node >= 0 && span->kind != SPAN_BLOCK && span->kind != SPAN_CALL)
        return launch_arguments(result, arena, span);
    json_t *arguments = json_object();
    for (int kind = 0; span->like && kind < SPAN_KIND_COUNT; kind++)
        if (span->like->kind_ms[kind] > 0)
            json_object_set_new(arguments, arena_printf(arena, "%s ms", span_kind_names[kind]),
                                json_figure(span->duration_ms * span->like->kind_ms[kind] / span->like->length_ms));
    return arguments;
}

static json_t *span_event(const struct result *result, struct arena *arena, const struct track *track,
                          const struct timed_span *span)
{
    double start = nanoseconds(span->start_ms), end = nanoseconds(span_end(span));
    const char *category = span->like ? "summed" : track->id == TRACK_PHASE ? "phase" : span_kind_names[span->kind];
    return json_pack("{s:o, s:s, s:s, s:o, s:o, s:i, s:i, s:o}", "name", json_text(span_name(result, arena, span)),
                     "cat", category, "ph", "X", "ts", json_figure(start / 1e3), "dur",
                     json_figure((end - start) / 1e3), "pid", 1, "tid", track->id + 1, "args",
                     span_arguments(result, arena, span));
}

void write_trace(FILE *out, const struct result *result, struct arena *arena)
{
    struct timeline timeline = timeline_of(result, arena, MOST_LAUNCHES);
    struct arena scratch = {0};
    int written = 0;
    fputs("{\"traceEvents\": ", out);
    json_write_item(out, written++, metadata("process_name", 0, "name", json_text(describe_setup(result, arena))));
    EACH (const struct track, track, timeline.tracks) {
        json_write_item(out, written++, metadata("thread_name", track->id + 1, "name", json_text(track->name)));
        json_write_item(out, written++,
                        metadata("thread_sort_index", track->id + 1, "sort_index", json_integer(track->id)));
        for (int i = 0; i < track->spans.count && !ferror(out); i++) {
            if (i % SPANS_PER_ARENA == 0)
                arena_free(&scratch);
            json_write_item(out, written++, span_event(result, &scratch, track, &track->spans.at[i]));
        }
    }
    json_end_list(out, written);
    /* Last, so that a viewer that stops at a key it does not know has the events already. */
    fputs(",\n\"graphcost\": ", out);
    json_write(out, json_report_head(result));
    fputs("}\n", out);
    arena_free(&scratch);
}
