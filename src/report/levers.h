/* Which resource matters: the time that a little more of each would save. */
#ifndef REPORT_LEVERS_H
#define REPORT_LEVERS_H

#include "workspace/project.h"

enum lever { LEVER_ARITHMETIC, LEVER_BANDWIDTH, LEVER_LINK, LEVER_HOST, LEVER_LAUNCHES, LEVER_COUNT };
extern const char *const lever_names[LEVER_COUNT];

/* Costs the graph again with the lever pulled, and gives the change in its time; NaN if that fails. */
double lever_change_ms(const struct costing *costing, enum lever lever);

#endif
