/* What would matter: the time that a little more of each resource, or each fusion heuristic, would save. */
#ifndef COMPARE_LEVERS_H
#define COMPARE_LEVERS_H

#include "output/report.h"

/* A hardware figure or a cost weight, 10% higher. */
struct lever {
    const char *key;
    double before, after;
    setting_array settings; /* all that applied */
    struct summary summary;
};

/* They are costed one at a time, as the heuristics below are. */
struct lever_trials {
    const struct costing *costing;
    const struct total *figure;
    struct arena *arena;
    const char *change_title;
    ARRAY(struct lever) pulls;
    ARRAY(const struct lever *) found; /* those so far that move the figure, the furthest first */
    int done;
};

struct lever_trials lever_trials_new(const struct costing *costing, const struct total *figure, struct arena *arena);
bool lever_trials_step(struct lever_trials *trials);
struct table lever_trials_table(const struct lever_trials *trials);
void write_levers(FILE *out, const struct lever_trials *trials, const struct report_options *options);

/* The totals under each heuristic. They are costed one at a time, so that no key need wait for them all. */
struct heuristic_trials {
    const struct costing *costing;
    const struct total *time; /* by which they are compared */
    const char *change_title;
    struct trial {
        const char *name;
        struct summary summary;
        bool failed;
    } * at;
    int count, done;
    /* The time with nothing fused, without and with the compiler's kernels. Tried only if the heuristic compiles. */
    double unfused_ms[2];
    int unfused_left;
};

struct heuristic_trials heuristic_trials_new(const struct costing *costing, struct arena *arena);

/* False if all are done. One that gives way to a key is left for the next call. */
bool heuristic_trials_step(struct heuristic_trials *trials);
struct table heuristic_trials_table(const struct heuristic_trials *trials);

/* What fusing gains and what the compiler's kernels do, apart. NULL unless the heuristic compiles. */
const char *heuristic_gains(const struct heuristic_trials *trials, struct arena *arena);

#endif
