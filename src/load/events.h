/* Chrome's trace events, which PyTorch's and ONNX Runtime's profilers both write: plain or gzipped, and read one at a
 * time, so that no more of a file is in memory than its reader keeps. */
#ifndef LOAD_EVENTS_H
#define LOAD_EVENTS_H

#include "base/file.h"
#include "load/span.h"

/* The stated limits; graphcost-measured(5) lists them. */
enum { MAX_EVENTS = 30000000, MAX_EVENT_MIB = 64, MAX_INFLATED_GIB = 8 };

/* Its spans last until the callback returns. */
struct event {
    struct span phase, category, name, process, thread, start, duration, args;
    struct event_stream *stream;
};

struct event_reader {
    void (*event)(void *context, const struct event *event);
    void (*member)(void *context, struct span key, struct span value); /* what stands beside the events; may be NULL */
    void *context;
};

void read_events(struct fault *fault, const char *path, struct bytes bytes, struct event_reader reader);

bool is_gzipped(struct bytes bytes);

/* The bracket that the text starts with, after any comments; 0 if it starts otherwise. */
char opening_bracket(struct bytes bytes);

/* In nanoseconds. */
struct interval {
    int64_t start, end;
};

/* Each fails on an event that is damaged. An event without a start begins at 0. */
struct interval event_interval(const struct event *event);
void event_args(const struct event *event, const char *const *keys, struct span *values);
_Noreturn void event_fail(const struct event *event, const char *trouble);

/* A number that is the same for all events of one thread. */
uint64_t event_thread(const struct event *event);

#endif
