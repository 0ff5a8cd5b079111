/*
 * The capture that the job's surroundings ask for: the environment, acl.json or the graph engine's options, and the
 * window of time, steps or commands in which it runs. All but job_step need the session's turn.
 */
#ifndef COLLECTOR_JOB_H
#define COLLECTOR_JOB_H

#include "collector/settings.h"

/* Arms the job if the environment asks for it, or else if `text` does, which may be NULL. The first to ask wins. */
void job_init(enum settings_dialect dialect, const char *source, const char *text, size_t length);
/* The same for the environment alone, but not again after job_finalize. */
void job_wake(void);
void job_finalize(void);

enum job_claim {
    JOB_SHARES,   /* there is none, or it is from PROFILER_OPTIONS: the aclprof calls work beside it */
    JOB_EXCLUDES, /* they are refused, as the vendor does */
    JOB_IS_DYNAMIC,
};
enum job_claim job_claim(void);

/* The options that the environment gives, for a capture that the program starts itself. */
const struct options *job_options(void);
/* For the control socket. The settings, in the launcher's dialect, change the job's for this window. */
bool job_is_controlled(void);
int job_start_window(const char *settings, size_t length);

/* Marks the beginning or the end of a step, and opens or closes a window of steps. Returns the runtime's status. */
int job_step(uint64_t index, uint16_t tag, void *stream);

#endif
