/* The steps that a server's table asks for, each costed by the real model and parted by its kinds of work. */
#ifndef JOB_STEP_COSTS_H
#define JOB_STEP_COSTS_H

#include "job/evaluate.h"
#include "server/steps.h"

struct costed_step {
    struct known_step known;
    struct step_shape shape;
    struct figures work[WORK_KIND_COUNT];
    struct summary summary; /* without the draft's */
    struct time_sources time_sources;
    double draft_bytes; /* of its params */
    double draft_params;
    double device_param_bytes, workspace_bytes; /* on the device, beside its caches */
    double host_bytes;                          /* on the host, beside its caches; NaN without one */
    double host_share;                          /* of the caches */
    uint64_t nodes_hash;
    int stage, fullest_stage;
    string_array warnings;
    enum warning_kind *warning_kinds;
    struct result *result; /* NULL unless the steps are to be listed */
};

/* A graph under settings, as each of its steps is configured. */
struct step_source {
    struct evaluator evaluator;
    struct result *configured; /* NULL for a draft that there is not */
};

struct step_costs {
    struct arena *arena;
    struct fault *fault;
    struct step_source model, draft;
    int64_t draft_tokens;
    bool lists;
    int stage; /* whose nodes count; -1 until a step is costed */
    struct numbering shapes;
    ARRAY(struct costed_step *) steps; /* in the order in which they were first asked for */
    struct step_store *store;
};

/* The sources and all before them are filled in. Steps that an evaluation under other loads has costed are found again.
 */
void step_costs_open(struct step_costs *costs);

/* Frees the sources' results too. It may follow a failure, or come without step_costs_open. */
void step_costs_close(struct step_costs *costs);

struct costed_step *cost_of_step(struct step_costs *costs, struct step_shape shape);

/* The step with all its layers. The caller owns the result. */
struct result *expand_step(const struct step_costs *costs, struct step_shape shape);

/* By node of a step: its enum work_kind. */
uint8_t *work_kinds(const struct result *step, struct arena *arena);

#endif
