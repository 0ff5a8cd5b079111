/* One capture in the making: its folder, its writer, and the devices that feed it. One thread uses it at a time. */
#ifndef COLLECTOR_RECORDING_H
#define COLLECTOR_RECORDING_H

#include "collector/side_files.h"

struct recording {
    struct options options;
    unsigned slot;
    struct path folder;
    struct writer *writer; /* NULL during a warm-up, when the channels run and their data is discarded */
    struct host_sampler *sampler;
    struct instant start, end;
    /* A bit a device. */
    uint64_t joined, tapped, ever_tapped;
    _Atomic uint64_t described; /* the devices' threads set it */
};

/* Makes `options->output` absolute. An empty one becomes $ASCEND_WORK_PATH/profiling_data, or else `fallback`. */
int output_resolve(struct options *options, const char *fallback, struct error *error);

/* The output folder must be absolute. Nothing is written before recording_begin. */
struct recording *recording_create(const struct options *options, unsigned slot, struct error *error);
int recording_begin(struct recording *recording, struct error *error);
/* Starts and stops channels so that these devices are recorded. One that fails is a fault in the capture. */
void recording_set_devices(struct recording *recording, uint64_t devices);
/*
 * Finishes the capture and frees the recording. Returns true if there is a capture at `folder`, which may be NULL.
 * If a device is too slow to wait for, a thread finishes the capture once it has answered. `fault` gets "", or
 * why the capture is not whole on the disk now.
 */
bool recording_end(struct recording *recording, struct path *folder, struct error *fault);
/* Waits until those captures are finished. */
void recordings_await_pending(void);
/* For the end of the process: gives such devices PATIENCE_NS more, and then finishes their captures without them. */
void recordings_finish_pending(void);

#endif
