/* What would matter: the time that a little more of each resource, or each fusion heuristic, would save. */
#ifndef REPORT_LEVERS_H
#define REPORT_LEVERS_H

#include "report/table.h"
#include "workspace/project.h"

enum lever { LEVER_ARITHMETIC, LEVER_BANDWIDTH, LEVER_LINK, LEVER_HOST, LEVER_LAUNCHES, LEVER_COUNT };
extern const char *const lever_names[LEVER_COUNT];

/* Costs the graph again with the lever pulled, and gives the change in its time; NaN if that fails. */
double lever_change_ms(const struct costing *costing, enum lever lever);

/* The totals under each heuristic. They are costed one at a time, so that no key need wait for them all. */
struct heuristic_trials {
    const struct costing *costing;
    struct trial {
        const char *name;
        struct summary summary;
        bool failed;
    } * at;
    int count, done;
};

struct heuristic_trials heuristic_trials_new(const struct costing *costing, struct arena *arena);

/* False if all are done. One that gives way to a key is left for the next call. */
bool heuristic_trials_step(struct heuristic_trials *trials);
struct table heuristic_trials_table(const struct heuristic_trials *trials);

#endif
