/* The params of an optimiser's step, which the profiler does not record if they are many. Autograd hands each its
 * gradient in a call that is recorded, so they are those of the last backward pass before the step. */
#include "trace/reader.h"

#include <stdlib.h>

enum mark_kind { MARK_FORWARD, MARK_GRADIENT, MARK_STEP, MARK_SHARDING, MARK_NONE };

struct mark {
    int64_t start;
    int frame;
    enum mark_kind kind;
};

static int compare_marks(const void *left, const void *right)
{
    const struct mark *a = left, *b = right;
    return a->start != b->start ? (a->start < b->start ? -1 : 1) : a->frame - b->frame;
}

static enum mark_kind kind_of(const struct trace_reader *reader, int index)
{
    const struct host_frame *frame = &reader->trace->frames.at[index];
    if (optimizer_of(reader->trace, frame))
        return MARK_STEP;
    if (equal(frame_name(reader, index), "torch::autograd::AccumulateGrad"))
        return MARK_GRADIENT;
    if (strstr(frame_name(reader, index), "reduce_scatter"))
        return MARK_SHARDING;
    return frame->kind == FRAME_CALL && frame->sequence >= 0 && reader->places[index].phase == PHASE_FORWARD
               ? MARK_FORWARD
               : MARK_NONE;
}

/* They are taken to have the type of the largest. */
static void add_gradient(struct trace_reader *reader, struct stepped_params *params, int frame)
{
    struct aten_call call = {.aten = &reader->aten, .op = ""};
    bool sized = !read_arguments(&call, reader->trace, &reader->trace->frames.at[frame]) && call.arg_count &&
                 call.args[0].kind == ATEN_TENSORS && call.args[0].count;
    int64_t elements = sized ? elements_of(call.args[0].tensors[0]) : 0;
    params->elements = MIN(params->elements + elements, INT64_C(1) << 60);
    if (elements > params->largest) {
        params->largest = elements;
        params->dtype = call.args[0].tensors[0]->dtype;
    }
    arena_free(reader->loader->scratch);
}

void find_stepped_params(struct trace_reader *reader)
{
    ARRAY(struct mark) marks = {0};
    bool steps = false;
    for (int i = 0; i < reader->trace->frames.count; i++) {
        enum mark_kind kind = kind_of(reader, i);
        if (kind == MARK_SHARDING)
            return; /* each device steps only its part of them */
        if (kind != MARK_NONE)
            PUSH(reader->arena, marks, (struct mark){reader->trace->frames.at[i].time.start, i, kind});
        steps |= kind == MARK_STEP;
    }
    if (!steps)
        return;
    qsort(marks.at, (size_t)marks.count, sizeof *marks.at, compare_marks);
    struct stepped_params *params = NULL;
    bool passed = true;
    reader->stepped = NEW(reader->arena, struct stepped_params *, reader->trace->frames.count);
    EACH (const struct mark, mark, marks) {
        if (mark->kind == MARK_GRADIENT) {
            params = passed ? NEW(reader->arena, struct stepped_params, 1) : params;
            add_gradient(reader, params, mark->frame);
        } else if (mark->kind == MARK_STEP && params) {
            params->steps++;
            reader->stepped[mark->frame] = params;
        }
        passed = mark->kind != MARK_GRADIENT;
    }
}
