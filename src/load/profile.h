/* Measured times: of a graph's nodes in a profile, or of single operators in a table. */
#ifndef LOAD_PROFILE_H
#define LOAD_PROFILE_H

#include "load/load.h"

typedef ARRAY(struct numbers) shape_array;

struct timed_node {
    const char *op; /* NULL if the profile does not say */
    ARRAY(double) samples;
    double ms;   /* their median */
    bool varies; /* its shapes were not the same on every run */
    shape_array inputs, outputs;
};

struct profile {
    const char *path;
    bool has_shapes;
    struct symbols names;
    ARRAY(struct timed_node) nodes; /* by name, from 0 */
};

/* An ONNX Runtime profile, or a CSV of node names and times. */
struct profile *profile_parse(struct arena *arena, struct fault *fault, const char *path, struct bytes bytes);
struct profile *profile_read(struct arena *arena, struct fault *fault, const char *path);

/* Fills the loader's graph with a node for each row of a CSV of operator timings; returns their times. */
double *read_timings(struct loader *loader, struct bytes bytes);

/* Sorts the values. */
double median(double *values, int count);

#endif
