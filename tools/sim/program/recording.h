/* A capture read back for replay: its chip, its clocks and its streams of records. */
#ifndef TOOLS_SIM_PROGRAM_RECORDING_H
#define TOOLS_SIM_PROGRAM_RECORDING_H

#include "common/files.h"
#include "tools/sim/hal.h"

/* Ties a counter to the recorded host's CLOCK_MONOTONIC_RAW. A rate of 0 means that it is that clock. */
struct recorded_clock {
    uint64_t time_ns, count, rate_hz;
};

/* The slices of one stem, joined. */
struct recorded_stream {
    char stem[NAME_MAX + 1];
    struct text bytes;
};

enum { MOST_STREAMS = 64 };

struct recorded_folder {
    struct path path;
    uint32_t device;
    struct recorded_clock clock;
    char events[2][128]; /* of the cube and the vector cores */
    struct recorded_stream streams[MOST_STREAMS];
    size_t stream_count;
};

struct recording {
    struct text settings;                            /* that make the virtual NPU this chip */
    struct recorded_folder folders[1 + HAL_DEVICES]; /* the host's first */
    size_t folder_count;
};

/* `path` is a PROF_* folder under any name, or a folder above one. */
int recording_read(const char *path, struct recording *recording, struct error *error);
void recording_free(struct recording *recording);

#endif
