/* A graph's own checks on its dims. They come before all else, so that no expression fails in their place. */
#include "graph/frame.h"

#include "base/text.h"

#include <inttypes.h>

/* How far from a refused value the nearest that pass are looked for. */
enum { FARTHEST = 4096 };

/* One run through the checks. Only the dims that they read are evaluated. */
struct trial {
    struct dim_context context;
    struct binding *bindings;
    const struct dim_check *broken;
    int64_t value; /* of the broken check's dim */
};

/* A broken check on a dim that was edited comes before others, since that edit is the likeliest to be wrong. */
static void run_checks(void *context)
{
    struct trial *trial = context;
    const struct graph *graph = trial->context.graph;
    struct frame top = {&trial->context, .block = &graph->top, .bindings = trial->bindings};
    memset(trial->bindings, 0, (size_t)graph->top.dims.list.count * sizeof *trial->bindings);
    trial->context.chain = 0;
    trial->broken = NULL;
    EACH (const struct dim_check, check, graph->checks) {
        if (check->only_warns || frame_evaluate(&top, check->holds))
            continue;
        int index = map_get(&graph->top.dims.by_name, check->dim);
        bool edited = trial->context.edits[index].value || trial->context.edits[index].factor;
        if (edited || !trial->broken) {
            trial->value = frame_dim(&top, index);
            trial->broken = check;
        }
        /* The checks that follow may divide by it. */
        if (edited || trial->value <= 0)
            return;
    }
}

/* The nearest value above 0 in one direction that breaks no check on this dim, or 0. */
static int64_t nearest_passing(struct trial trial, struct arena *scratch, int64_t from, int direction)
{
    const struct graph *graph = trial.context.graph;
    symbol dim = trial.broken->dim;
    struct dim_edit *edits = COPY(scratch, struct dim_edit, trial.context.edits, graph->top.dims.list.count);
    struct expr *literal = expr_compile(scratch, trial.context.fault, NOWHERE, "0");
    edits[map_get(&graph->top.dims.by_name, dim)] = (struct dim_edit){.value = literal};
    trial.context.edits = edits;
    for (int64_t step = 1; step <= FARTHEST && from < INT64_MAX - FARTHEST && from > -FARTHEST; step++) {
        int64_t value = literal->steps->number = from + direction * step;
        if (value > 0 && attempt(trial.context.fault, run_checks, &trial) &&
            (!trial.broken || trial.broken->dim != dim))
            return value;
    }
    return 0;
}

void require_checks(const struct dim_context *context, struct arena *scratch)
{
    const struct graph *graph = context->graph;
    if (!graph->checks.count)
        return;
    struct trial trial = {*context, .bindings = NEW(scratch, struct binding, graph->top.dims.list.count)};
    run_checks(&trial);
    if (!trial.broken)
        return;
    struct text advice = {.arena = scratch};
    for (int direction = -1; direction <= 1; direction += 2) {
        int64_t value = nearest_passing(trial, scratch, trial.value, direction);
        if (value)
            text_printf(&advice, "%s %" PRId64, advice.count ? " or" : "; try", value);
    }
    fail(context->fault, trial.broken->holds->place, "%s=%" PRId64 " %s%s", graph_name(graph, trial.broken->dim),
         trial.value, trial.broken->otherwise, text_string(&advice));
}
