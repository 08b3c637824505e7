/* The schedule: when each launch starts on its lane, and the time by which each node lengthens the run. */
#include "cost/passes.h"

void schedule_launches(struct pass *pass)
{
    const struct result *result = pass->result;
    double now = 0;
    EACH (struct launch, launch, result->launches) {
        launch->start_ms = now;
        now += launch->duration_ms * result->nodes[launch->lead].runs;
        for (int i = 0; i < launch->count; i++) {
            struct figures *run = &result->nodes[launch_members(result, launch)[i]].run;
            run->latency_ms = run->duration_ms;
        }
    }
}
