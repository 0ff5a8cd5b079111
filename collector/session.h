/*
 * The collector's state in a process: which captures run, and which devices are open. It keeps the channels and
 * CANN's components in step with both, and finishes the captures at exit.
 */
#ifndef COLLECTOR_SESSION_H
#define COLLECTOR_SESSION_H

#include "collector/components.h"
#include "collector/options.h"

/* Who asked for a capture. Each can have one, side by side. */
enum owner { OWNER_JOB, OWNER_FRAMEWORK, OWNER_PROGRAM };

#define ALL_DEVICES UINT64_MAX

/* Any thread may call these, at any time. */

/* True in a child forked from a process that has begun to use CANN: there the collector does nothing. */
bool session_is_inert(void);
/* True once the process has begun to finish its captures at exit. */
bool session_has_exited(void);
void session_register(uint32_t module, component_callback *callback);
/* The change takes effect at the next session_leave. */
void session_set_device_open(uint32_t device, bool is_open);
uint64_t session_open_devices(void);
/* The newest running capture's folder, or "". */
const char *session_folder(void);
bool session_singles_out(const char *operator_type, size_t length);

/*
 * Takes the turn to start and stop captures. It is refused in an inert process, after exit, inside a component's
 * callback, and when its holder seems to be waiting for the caller. The last is told on stderr.
 */
bool session_enter(void);
void session_leave(void);

/* The rest needs the turn. */

/* Starts a capture, or ends its warm-up. The output folder must be absolute. A failure is told on stderr. */
int session_start(enum owner owner, const struct options *options, uint64_t devices, bool warm_up);
void session_set_devices(enum owner owner, uint64_t devices);
/*
 * Returns when the files are complete. `folder`, which may be NULL, gets their place, or "" if there are none. Returns
 * -1 if the capture could not be written whole; the fault has been told on stderr, and counts as this thread's notice.
 */
int session_stop(enum owner owner, struct path *folder);
/* Sends the finalize command, unless a capture or mspti still runs. */
void session_finalize_components(void);
bool session_runs(enum owner owner);
const struct path *session_capture(enum owner owner);
/* Adds what mspti starts to the components' orders, and takes away what it stops. A refusal is told on stderr. */
int session_obey_mspti(const struct component_command *command);

#endif
