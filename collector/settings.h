/* Options from JSON, in each dialect that reaches the collector. Bad settings are named, and the rest still count. */
#ifndef COLLECTOR_SETTINGS_H
#define COLLECTOR_SETTINGS_H

#include "collector/options.h"

#define OPTIONS_VARIABLE "PROFILER_OPTIONS"
#define LAUNCHER_VARIABLE "PROFILER_SAMPLECONFIG"
#define MODE_VARIABLE "PROFILING_MODE"
#define MODE_DYNAMIC "dynamic"
#define MODE_TIMED "delay_or_duration"

/*
 * In the launcher's object: our flags and their texts, the pid that names the list of captures, its socket, and what it
 * was asked for in vain.
 */
#define LAUNCHER_FLAGS_KEY "npuprof"
#define LAUNCHER_PID_KEY "msprofBinPid"
#define LAUNCHER_SOCKET_KEY "npuprofSocket"
#define LAUNCHER_UNCOLLECTED_KEY "npuprofUncollected"
#define CAPTURE_LIST_FORMAT "%s/%lu_profiling_output_record"

enum settings_dialect {
    DIALECT_OURS,     /* PROFILER_OPTIONS and npuprof_start: our keys and MindSpore's */
    DIALECT_ACL_JSON, /* the "profiler" object of acl.json */
    DIALECT_GE,       /* PROFILING_OPTIONS */
    DIALECT_LAUNCHER, /* PROFILER_SAMPLECONFIG, from npuprof record or from either msprof */
};

/*
 * Changes `options` as the text says, with the dialect's own defaults. Each fault is one line on stderr that begins
 * with `source`. Returns their number, or -1 if the text is no JSON object.
 */
int settings_read(struct options *options, enum settings_dialect dialect, const char *source, const char *text,
                  size_t length);

#endif
