/* The start blobs: what each channel is told when it starts. Their layouts are those of the vendor's collector. */
#ifndef CHANNELS_BLOBS_H
#define CHANNELS_BLOBS_H

#include "channels/catalogue.h"

struct blob_inputs {
    const struct device_settings *settings;
    const struct device_facts *facts;
    struct plan *plan;       /* with the channels before this one */
    struct request *request; /* gets the blob; its period is set already */
    unsigned index;          /* of an instruction channel, among all of them */
};

/* An instruction trace has a channel for each core of a group: one cube core and its two vector cores. */
enum { CORES_OF_GROUP = 3 };

/* Returns false if the channel is to be left out after all. */
typedef bool blob_builder(const struct blob_inputs *inputs);

/* Of tasks. */
blob_builder track_blob, hwts_blob, training_blob, stars_blob;
/* Of counters. */
blob_builder ai_core_blob, ffts_blob, l2_blob, soc_pmu_blob, ts_cpu_blob;
/* Of the instruction trace: the 910B's, and the 950's. */
blob_builder instruction_blob, bus_trace_blob;
/* Of samplers. */
blob_builder soc_blob, bandwidth_blob, llc_blob, frequency_blob, qos_blob;
blob_builder process_memory_blob, device_memory_blob, module_memory_blob, os_samplers_blob;

#endif
