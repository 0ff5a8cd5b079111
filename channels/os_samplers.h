/*
 * The samplers of a device's own operating system: its CPUs, its memory and its processes. They are a process on the
 * device, which the device's daemon starts when CANN's libtsdclient.so asks. That process registers channel 145, says
 * so to an event group of ours, and ends when the channel is stopped. It sends files, cut into packets.
 */
#ifndef CHANNELS_OS_SAMPLERS_H
#define CHANNELS_OS_SAMPLERS_H

#include "channels/driver.h"
#include "channels/writer.h"

/* Arm's numbers for instructions and cycles, which each of a device's CPUs is asked to count. */
#define DEVICE_CPU_EVENTS "0x8,0x11"

enum { OS_PACKET_BYTES = 1216 };

/* A period is 0 for a sampler that is off. */
struct os_sampler_settings {
    uint32_t counters_period_ms, totals_period_ms, processes_period_ms;
    uint32_t counts_bus; /* the AI CPU's bus, beside the CPUs' counters */
};

enum launch_result { LAUNCH_DONE, LAUNCH_UNSUPPORTED, LAUNCH_FAILED };

/* These two wait for the device. The channel is listed some time after the launch. */
enum launch_result os_samplers_launch(uint32_t device, const struct os_sampler_settings *settings, int32_t *pid,
                                      struct error *error);
void os_samplers_close(uint32_t device, int32_t pid);

/* Appends each packet's piece to its file's stream. What is no such packet goes to `rest` as it is, with a fault. */
void os_samplers_unpack(struct stream *rest, uint32_t device, const char *packets, size_t length);

#endif
