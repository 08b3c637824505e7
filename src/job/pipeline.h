/* A pipeline is costed as one model whose nodes know their stages, and is then cut down to the stage that is listed. */
#ifndef JOB_PIPELINE_H
#define JOB_PIPELINE_H

#include "cost/passes.h"

/* Before placement. The result gets a plan of its own, with a last node for the time that a stage is idle. */
void add_bubble(struct pass *pass);

/* After the schedule: chooses the stage, and gives the bubble what that stage's own nodes leave of the run. */
void time_pipeline(struct pass *pass);

/* Last of all. */
void keep_listed_stage(struct pass *pass);

#endif
