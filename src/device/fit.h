/* Fitting a device's constants to measured times. Deterministic. */
#ifndef DEVICE_FIT_H
#define DEVICE_FIT_H

#include "device/price.h"
#include "graph/settings.h"

/* One measured time, of demands that each run as one kernel. */
struct sample {
    struct part *parts;
    int part_count;
    double ms, weight;
    bool held_out;
    double others_ms; /* of the small launches around its parts, whose kernels it says too little of to fit them */
};

struct fit_request {
    const struct sample *samples;
    int count;
    const setting_array *pinned;                      /* rates that these settings give are left alone */
    bool keep_rates;                                  /* all are */
    bool (*step)(void *context, int done, int total); /* false stops the fit where it is */
    void *context;
};

double sample_ms(const struct sample *sample, const struct device *device);

/* Changes the device, whose arrays must be its own. Constants stay near their start where data is thin. */
void fit_device(struct device *device, struct arena *arena, const struct fit_request *request);

/* residuals.c: gives each kernel the timings of the samples that it is chosen for. One without samples keeps what it
 * had, as the device's own unless `base` has them too. */
void record_timings(struct device *device, const struct device *base, struct arena *arena, const struct sample *samples,
                    int count);

#endif
