/* What was timed on a device, and so what a prediction rests on. */
#ifndef DEVICE_EVIDENCE_H
#define DEVICE_EVIDENCE_H

#include "device/price.h"

enum basis { BASIS_GENERIC, BASIS_DATA_SHEET, BASIS_RELATED, BASIS_MEASURED, BASIS_COUNT };
extern const char *const basis_names[BASIS_COUNT];

/* JSON and CSV keep the names that scripts know. */
const char *basis_for_people(const char *name);

/* The name under which an operator's timings are recorded. */
const char *evidence_name(const struct op *op);

/* What predictions for an operator rest on; for any operator if `op` is NULL. Edited rates were never timed. */
enum basis device_basis(const struct device *device, const struct op *op, enum dtype dtype);

enum extent { EXTENT_M, EXTENT_N, EXTENT_K, EXTENT_FLOPS, EXTENT_BYTES, EXTENT_COUNT };

/* What a kernel was timed at, and how well it fits. A kernel keeps its base's. */
struct timings {
    const struct device *preset;    /* on which it was timed */
    double ranges[EXTENT_COUNT][2]; /* the least and the most of each size; 0 to 0 for one that its launches lack */
    unsigned traits, dtypes;        /* of those that set a product apart, the ones that were seen; one bit each */
    struct span residuals;          /* measured over predicted */
    double unlike;                  /* if a fit carried it over: how unlike that preset the device that was timed is */
};

/* Of a kernel that was never timed. It is also taken as one row of each fit, so that two rows make no narrow range. */
#define ASSUMED_RESIDUALS ((struct span){0.8, 1.25})

/* Beyond this many doublings, a timing says no less of a launch. One of a kind that was never timed is this far. */
enum { FARTHEST = 4 };

/* A launch keeps its distance as a whole number of steps, this many to a doubling. */
enum { DISTANCE_STEPS = 32 };

static inline bool was_timed_on(const struct kernel *kernel, const struct device *device)
{
    return kernel->timings && kernel->timings->preset == device->preset && !kernel->timings->unlike;
}

/* In hundredths, from 0 for devices of one kind with the same rates, to 1 where any rate is twice or half the other's.
 */
double device_unlikeness(const struct device *a, const struct device *b);

/* Of the device and the one that the kernel was timed on; 1 if there is none. */
double kernel_unlikeness(const struct kernel *kernel, const struct device *device);

/* How far one part lies outside what its kernel was timed at, in doublings. 0 if the kernel is -1 or was never timed.
 */
double timed_distance(const struct demand *part, const struct device *device, int kernel);

/* What is that far, such as "k = 65536, timed up to 4096"; NULL if nothing is. */
const char *timed_distance_text(struct arena *arena, const struct demand *part, const struct device *device,
                                int kernel);

/* Whether each part of the demand has a kernel that was timed on the device at about this size. */
bool among_timed_sizes(const struct demand *demand, const struct device *device);

/* Widens the timings to hold the part. They start as zeros. */
void timings_add(struct timings *timings, const struct demand *part);

/* As a preset writes them: "m=1..512 n=64..4096 k=64..4096 flops=8192..1.7e10 bf16 residuals=0.9..1.15". */
const char *timings_text(struct arena *arena, const struct timings *timings);

/* The device's kernels must be its own. */
void device_set_timings(struct arena *arena, struct fault *fault, struct device *device, const char *kernel,
                        const char *text);

#endif
