/* A table of operator timings, as a graph with one node a row. */
#ifndef LOAD_TIMINGS_H
#define LOAD_TIMINGS_H

#include "load/load.h"

/* By row. */
struct timings {
    double *ms;
    enum dtype *dtypes; /* of the arithmetic, which for tf32 is not that of the tensors */
};

/* Fills the loader's graph, whose node i is row i. */
struct timings timings_read(struct loader *loader, struct bytes bytes);

#endif
