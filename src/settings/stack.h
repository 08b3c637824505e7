/* The software that runs a job: its defaults, what it refuses, and its command line. Scripts define all of them. */
#ifndef SETTINGS_STACK_H
#define SETTINGS_STACK_H

#include "device/device.h"
#include "graph/frame.h"

struct config;
struct summary;

/* What a stack's functions are shown. The configuration's counts are bound. */
struct stack_job {
    const struct config *config;
    const struct frame *top;
    const struct summary *summary; /* NULL until the job is costed */
};

/* A job may be of several kinds. The first of them that has a record counts. */
enum job_kind {
    JOB_HOST,
    JOB_DRAFTS,
    JOB_POOLS,
    JOB_SERVER,
    JOB_PROMPT,
    JOB_BATCH,
    JOB_EXPERTS,
    JOB_CLUSTER,
    JOB_TRAIN,
    JOB_DECODER,
    JOB_INFER,
    JOB_KIND_COUNT
};
extern const char *const job_kind_names[JOB_KIND_COUNT];

struct stack {
    const char *name, *description;
    const char *file; /* of the script that defined it; NULL if shipped */
    option_array options;
    ARRAY(struct kernel) kernels;        /* a launch that one of them serves does not use the preset's */
    struct span records[JOB_KIND_COUNT]; /* what whole runs erred by beyond their kernels; zeros where it has none */
    const struct stack *none;            /* in a configuration: the stack of that name, whose records are the usual */

    /* In a catalog, those that it always has. In a configuration, those for the job, under their full keys. */
    setting_array settings;

    /* Each is NULL if neither the stack nor a base of it has that function. What they return is in the arena. */
    setting_array (*settings_for)(const struct stack_job *, struct arena *, struct fault *);
    const char *(*refusal)(const struct stack_job *, struct arena *, struct fault *); /* NULL if it can run the job */
    const char *(*command)(const struct stack_job *, struct arena *, struct fault *);
    const void *script;
};

/* False for the stack `none`, which stands for no software in particular. */
static inline bool stack_is_named(const struct stack *stack)
{
    return !equal(stack->name, "none");
}

/* The setting that picks the stack: the last of the layers', or else the usual one for their job. */
struct setting stack_choice(const setting_array *layers);

/* Leaves a configuration's copy of a stack with those of `own` that suit the graph and the layers. Returns those, and
 * then the layers. */
setting_array stack_underlay(struct stack *stack, struct arena *arena, const struct graph *graph,
                             const setting_array *own, const setting_array *layers);
void stack_add_kernels(const struct stack *stack, struct arena *arena, struct fault *fault, struct device *device);

/* Asks the configuration's stack for its settings for this job. False if it has no such function, or if the job's
 * sizes are wrong, which costing then reports. */
bool stack_settings_for(struct config *config, struct arena *arena, struct fault *fault, const struct graph *graph,
                        setting_array *settings);

/* Fails, as for sizes that a graph refuses, if the stack cannot run the job. */
void stack_require_able(const struct stack_job *job, struct arena *arena, struct fault *fault);

/* Fails if the job has no stack, or one that gives no command. */
const char *stack_command(const struct stack_job *job, struct arena *arena, struct fault *fault);

#endif
