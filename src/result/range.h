/* How far a real run may be from the predicted time. The errors of one kernel go together, so they count in full for
 * all of its launches. Those of different sources are independent, and add as squares. */
#ifndef RESULT_RANGE_H
#define RESULT_RANGE_H

#include "result/figures.h"
#include "settings/config.h"

struct kernel_time {
    int16_t kernel; /* -1 for the plain formula */
    bool on_cpu;
    double ms;
    double distant_ms; /* each launch's time, by its distance from what the kernel was timed at */
};

/* A job's time, by what predicts it. The rest of all_ms is stated. */
struct time_sources {
    ARRAY(struct kernel_time) kernels;
    double scripted_ms; /* the part of theirs that a preset's cost function gave */
    double waits_ms, all_ms;
};

void time_sources_add(struct arena *arena, struct time_sources *sum, const struct time_sources *part, double runs);

enum doubt_kind {
    DOUBT_RESIDUALS, /* of a kernel */
    DOUBT_DISTANCE,  /* of a kernel's launches from its timings */
    DOUBT_NO_KERNEL,
    DOUBT_UNTIMED, /* the kernels that were not timed on the device as it is set, and what its cost function gives */
    DOUBT_WAITS,
    DOUBT_RECORD, /* of the kind of job */
};

struct doubt {
    enum doubt_kind kind;
    const struct device *device;
    int kernel;
    double share;     /* of the time */
    struct span span; /* of that share alone */
};

typedef ARRAY(struct doubt) doubt_array;

bool can_have_range(const struct device *device);

/* None if the range is unknown. */
doubt_array list_doubts(const struct result *result, struct arena *arena);

/* The range of the whole time if these were all its doubts. */
struct span doubts_span(const struct doubt *doubts, int count);

/* That of all its doubts: a job's range, before any queue. NaN if it is unknown. */
struct span span_of_steps(const struct result *result, struct arena *scratch);

/* Fills in likely_low and likely_high, once the other totals are known. */
void set_range(struct result *result, struct arena *scratch);

struct record {
    const char *stack; /* whose it is */
    enum job_kind kind;
    struct span span;
};

struct record job_record(const struct result *result);

/* The time that likely_low and likely_high are multiples of. */
const struct total *ranged_total(const struct summary *summary);

/* The range of a time, a rate or a price. Both ends are NaN for any other total, or if it is unknown. */
struct span likely_values(const struct summary *summary, const struct total *total);

/* "11.6 to 13.9 ms"; NULL where likely_values has none. */
const char *likely_text(struct arena *arena, const struct summary *summary, const struct total *total);

/* The least difference between two jobs' times, as a share, that is likely to hold in real runs; NaN if unknown. */
double least_telling_gap(const struct summary *a, const struct summary *b);

/* A sentence, with a space before it, about so many candidates from the first on; "" for fewer than two. */
const char *too_close_text(struct arena *arena, int count);

#endif
