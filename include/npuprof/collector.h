/*
 * Profiling from inside a program: windows, steps, marks and ranges.
 *
 * The collector must come before CANN's libprofapi.so: preload it (`npuprof record`, `npuprof env`), or link
 * -lnpuprof_collector before CANN's libraries. Any thread may call these. In a child forked from a process that uses
 * CANN they do nothing. Faults are named on stderr.
 */
#ifndef NPUPROF_COLLECTOR_H
#define NPUPROF_COLLECTOR_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/*
 * Starts a capture, also beside one that the environment has started. `options` is NULL, or a JSON object with the
 * keys of PROFILER_OPTIONS; they apply on top of the environment's. Returns 0, or -1 if an option is wrong, such a
 * capture runs already, or another start or stop does not end. npuprof_last_fault then says which.
 */
int npuprof_start(const char *options);

/*
 * Finishes that capture; its files are complete on return. Work that is still queued on a device is left out, so
 * synchronise first. Returns 0, or -1 if none was running or it could not be written whole, as on a full disk.
 * npuprof_last_fault then says why.
 */
int npuprof_stop(void);

/* The folder of the capture that npuprof_start began last, or "". It is valid until the next npuprof_start. */
const char *npuprof_capture_path(void);

/* The first fault that the latest npuprof_start or npuprof_stop named, or "". */
const char *npuprof_last_fault(void);

/*
 * Finishes the capture that the environment started, as exit would, so that the program can read it. Returns its
 * folder, or "" if there was none.
 */
const char *npuprof_finish(void);

/* Ends the present step and begins the next, on the default stream. The first call begins step 1. */
void npuprof_step(void);

/* These are recorded while any capture runs, and cost next to nothing otherwise. The text is copied. */
void npuprof_mark(const char *text);
/* Returns the id for npuprof_range_end, which any thread may call; 0, which it ignores, if nothing is recorded. */
uint64_t npuprof_range_begin(const char *text);
void npuprof_range_end(uint64_t id);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
