/* The passes of one evaluation, in the order in which they run. */
#ifndef COST_PASSES_H
#define COST_PASSES_H

#include "cost/result.h"
#include "ops/call.h"

enum { MOST_NODE_WARNINGS = 8 };

struct pass {
    struct result *result;
    struct fault *fault;
    struct arena scratch;
    struct symbol_map shape_edits; /* from a tensor's id plus one */
    bool *globs_matched;
    double *charged_tensor, *charged_storage; /* all zero between groups */
};

/* tensors.c */
void declare_tensors(struct pass *pass);
void declare_made_param(struct pass *pass, int node, int tensor, const struct shape *shape);
void require_globs_matched(const struct pass *pass);
double tensor_bytes(const struct result *result, double elements, enum dtype stored);

/* Gives an output the shape that a setting, or else the file, states for it. False if neither does. */
bool assume_output(struct pass *pass, int tensor);

/* shapes.c */
void infer_shapes(struct pass *pass);

/* traffic.c */
void charge_traffic(struct pass *pass, const int *members, int count);
void index_readers(struct pass *pass);

/* fuse.c */
void fuse_nodes(struct pass *pass);

/* memory.c */
void measure_memory(struct pass *pass);

/* latency.c */
void price_alone(struct pass *pass, int index);
void price_launches(struct pass *pass);

#endif
