/* Whether a job fits its device. All commands and views ask here, so that they agree. */
#ifndef RESULT_HEADROOM_H
#define RESULT_HEADROOM_H

#include "result/result.h"

enum headroom {
    HEADROOM_UNKNOWN, /* the device states no capacity, or the peak is not known */
    HEADROOM_ENOUGH,
    HEADROOM_TIGHT, /* within the capacity, but in its reserve */
    HEADROOM_NONE,
};

/* A capacity less its reserve; infinite if none is stated. The host's is infinite unless layers are left to it. */
double usable_part(double capacity, double reserve);
double usable_memory(const struct config *config);
double usable_host_memory(const struct config *config);

enum headroom headroom_at(const struct config *config, double bytes);

/* Unknown unless layers are left to the host. */
enum headroom host_headroom(const struct result *result);

/* Unknown unless a server's pool for prompts has another room than its other pool. */
enum headroom prompts_headroom(const struct result *result);

/* The worst of them all. */
static inline enum headroom result_headroom(const struct result *result)
{
    enum headroom others = MAX(host_headroom(result), prompts_headroom(result));
    return MAX(headroom_at(&result->config, result->summary.total_memory_bytes), others);
}

/* A tight job does not count as fitting. */
static inline bool lacks_room(enum headroom headroom)
{
    return headroom >= HEADROOM_TIGHT;
}

static inline bool result_fits(const struct result *result)
{
    return !lacks_room(result_headroom(result));
}

/* "fits", "tight" or "does not fit"; empty if it is unknown. */
const char *headroom_verdict(enum headroom headroom);

/* What a list of points notes: "tight", "out of memory", or nothing. */
const char *headroom_note(enum headroom headroom);

void warn_of_headroom(struct result *result);

#endif
