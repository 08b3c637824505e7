/* Serving: a batch of requests, from the prompt to the last token, costed from a few of its steps. */
#ifndef JOB_SERVE_H
#define JOB_SERVE_H

#include "cost/passes.h"
#include "job/evaluate.h"

/* One step takes `seq` new tokens of each of `batch` requests, after `past` cached ones. */
struct step_size {
    struct result *request;
    int64_t batch, seq, past;
    int stage;       /* of a pipeline, whose nodes are listed; -1 for the one that the settings choose */
    bool scores_all; /* its positions, as a step that checks drafted tokens does; else only the last */
};

/* Costs one step, or fails. The caller owns the result. */
struct stepper {
    struct result *(*cost)(void *context, struct step_size);
    void *context;
    bool lists; /* the steps have their nodes, and the request is to list them */
};

/* Sets a step's sizes in a configuration that was built from the request's settings. */
void configure_step(struct config *config, struct arena *arena, const struct graph *graph, struct step_size size);

/* Makes the pass's result, whose dims are bound, that of the whole request. */
void serve_request(struct pass *pass, const struct stepper *stepper);

/* Fails unless the graph has the dim, at that size or more. */
int64_t request_dim(const struct result *request, struct fault *fault, const char *name, int64_t least);
bool shape_reads(const struct declaration *declaration, const char *dims);

/* What the device and the host hold besides KV caches. The host has the caches of its own layers. */
struct beside_cache {
    double device_bytes, host_bytes;
    double host_share; /* of the caches */
};

struct beside_cache beside_cache_in(const struct result *step);

/* The most bytes of KV caches, on both sides together, that have room; infinite if no capacity is stated. */
double cache_room(const struct config *config, struct beside_cache held);

/* evaluate.c. A job that is configured has only that, and its top-level dims; its steps share its configuration. */
struct result *configure_job(struct fault *fault, struct evaluator evaluator, const setting_array *settings);
struct result *evaluate_step(struct fault *fault, struct evaluator evaluator, struct step_size size,
                             enum detail detail);

#endif
