/* The samples that `graphcost fit` gathers from tables, profiles and traces. */
#ifndef CLI_FIT_SAMPLES_H
#define CLI_FIT_SAMPLES_H

#include "cli/cli.h"
#include "device/fit.h"

/* One file's samples, or those of its gradients. */
struct source {
    const char *name;
    int first, count;
    double before, held_out, after; /* median errors */
};

struct fitter {
    struct invocation *invocation;
    struct project *scripts;
    ARRAY(struct sample) samples;
    ARRAY(struct source) sources;
    struct device device;
    const struct device *base; /* of the preset that is written */
    const char *preset;        /* the setting that the fit starts from */
};

/* Only the preset's settings apply to a table, whose rows have their own sizes and types. */
setting_array device_settings(struct invocation *invocation);

/* Notes in the device, once, that an operator was timed in a type. */
void add_evidence(struct fitter *fitter, struct evidence evidence);

/* Reads each operand, and notes in the device what was timed. */
void gather_samples(struct fitter *fitter);

#endif
