/* A job: results that each run some number of times. They stay as they are, and its totals follow from theirs. */
#ifndef JOB_JOB_H
#define JOB_JOB_H

#include "cost/passes.h"

/* One step that was costed, standing for `steps` steps like it. */
struct sample {
    struct result *result;
    enum phase phase; /* of a request */
    double steps;

    /* Of a server's: how often each kind of its work counts, and by node of its series, the one that stands for it. */
    const double *steps_by_kind;
    const int *own_nodes;
};

/* What a server's device does and holds beside the model's own step. */
struct served {
    bool has_draft;
    struct figures draft;
    double draft_bytes, state_bytes, host_state_bytes, peak_bytes; /* the device's, unless they say otherwise */
};

typedef ARRAY(struct sample) sample_array;

/* Neighbouring samples of one phase in which the same nodes run, so that their figures average node by node. */
struct series {
    struct sample *first, *end;
    struct sample *fullest;  /* which gives all that cannot be averaged */
    double steps, bubble_ms; /* the second is of a mean step */
    const uint8_t *kinds;    /* by node, of a server's; its fullest sample is then not one of the others */
    const struct served *served;
};

typedef ARRAY(struct series) series_array;

bool runs_alike(const struct result *a, const struct result *b);
series_array find_series(struct arena *arena, const sample_array *samples);

/* The one whose fullest sample has the most in memory. */
const struct series *fullest_series(const series_array *all);

/* Gives a request's result, which has only its configuration, its totals but for the rates, and its warnings. */
void add_up_job(struct result *result, const series_array *all);

/* Each is said once, and the job itself speaks of the sizes that it assumes. */
void pass_on_warning(struct result *job, enum warning_kind kind, const char *warning);

/* By node of a step with all its layers: the one that stands for it in a like step, which may share its layers. */
const int *nodes_standing_for(const struct result *step, const struct result *whole, struct arena *arena);

/* listing.c: the nodes that people see, for a job that is not one result on one device. */

/* Gives the pass's result the listed stage's nodes of each series, under the name of its phase. The result takes over
 * each fullest sample, and leaves NULL there. */
void list_request(struct pass *pass, const series_array *all);

/* Makes the pass's result, which has only its configuration, the listed stage of a pipeline. It takes over `whole`. */
void list_stage(struct pass *pass, struct result *whole);

#endif
