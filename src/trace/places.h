/* Where in the model, and in which phase of a step, each of a trace's frames ran. */
#ifndef TRACE_PLACES_H
#define TRACE_PLACES_H

#include "graph/graph.h"
#include "trace/trace.h"

struct frame_place {
    const char *block;    /* "Model/Encoder/Layer.3/Linear", or empty */
    const char *prefix;   /* of its nodes' names: the modules from the first repeated one on, "Layer.3/Linear/" */
    bool repeated;        /* one of the modules around it has a number */
    const char *gradient; /* the backward function that it is in, such as AddmmBackward0; or NULL */
    enum phase phase;
    int forward; /* in a backward function, the forward call whose gradient that is; else -1 */
};

/* One for each frame. */
const struct frame_place *place_frames(struct arena *arena, const struct trace *trace);

/* The optimiser's class if the frame is its step, such as "AdamW.step"; else NULL. */
const char *optimizer_of(const struct trace *trace, const struct host_frame *frame);

/* The text with no slashes, so that it is one part of a path. */
const char *path_part(struct arena *arena, const char *text, size_t length);

#endif
