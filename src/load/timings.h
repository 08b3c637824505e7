/* A table of operator timings, as a graph with a node for each row, and another for its gradient if that was timed. */
#ifndef LOAD_TIMINGS_H
#define LOAD_TIMINGS_H

#include "load/load.h"

struct timing {
    double ms;
    enum dtype dtype; /* of the arithmetic, which for tf32 is not that of the tensors */
};

typedef ARRAY(struct timing) timing_array;

/* Fills the loader's graph, and returns a timing for each of its nodes. */
timing_array timings_read(struct loader *loader, struct bytes bytes);

#endif
