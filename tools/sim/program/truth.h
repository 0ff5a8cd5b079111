/* The ground truth: what the job did, by meaning, one JSON object a line. Nothing is written for other processes'
 * workers, or before truth_open(). */
#ifndef TOOLS_SIM_PROGRAM_TRUTH_H
#define TOOLS_SIM_PROGRAM_TRUTH_H

#include <jansson.h>

#include "tools/sim/program/job.h"

enum task_state { TASK_DONE, TASK_HUNG, TASK_NEVER_STARTED, TASK_FOREIGN };

int truth_open(const char *path, struct error *error);
int truth_finish(struct error *error);

void truth_job(const struct job *job);
void truth_task(const struct job *job, const struct worker *worker, const struct action *action,
                struct numbered numbered, enum task_state state, const struct vnpu_outcome *outcome);
void truth_collective(const struct job *job, const struct worker *worker, const struct action *last,
                      const struct vnpu_outcome *outcome);
void truth_allocation(const struct worker *worker, const struct rt_allocation *allocation);
void truth_planned_memory(const struct worker *worker, const struct rt_planned_memory *memory);
void truth_fusion(const struct worker *worker, const struct rt_fusion *fusion);
void truth_user_mark(const struct worker *worker, const struct rt_user_mark *mark);
void truth_stall(const struct job *job, const struct worker *worker, const char *name, uint64_t duration_ns);
/* What the framework itself recorded. Takes over `fields`. */
void truth_framework(const struct worker *worker, const char *kind, json_t *fields);

#endif
