/* A traced call's arguments, in the terms of ATen's table. */
#ifndef TRACE_ARGUMENTS_H
#define TRACE_ARGUMENTS_H

#include "torch/aten.h"
#include "trace/trace.h"

/* What a trace lacks for a kernel to be costed. */
enum lack { LACKS_NOTHING, LACKS_CALL, LACKS_EAGER, LACKS_SHAPES, LACKS_VALUES, LACKS_LIST, LACKS_RULE, LACK_COUNT };

/* Sets the call's arguments, which live in the loader's scratch arena. Their tensors have no names yet. */
enum lack read_arguments(struct aten_call *call, const struct trace *trace, const struct host_frame *frame);

/* A tensor without strides or a name; NULL if no device could hold it. */
struct aten_tensor *sized_tensor(struct arena *arena, enum dtype dtype, const int64_t *sizes, int rank);

int64_t elements_of(const struct aten_tensor *tensor);

#endif
