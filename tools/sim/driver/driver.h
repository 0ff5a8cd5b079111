/* The state of the virtual driver, shared by its files. */
#ifndef TOOLS_SIM_DRIVER_DRIVER_H
#define TOOLS_SIM_DRIVER_DRIVER_H

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "common/bytes.h"
#include "common/error.h"
#include "tools/sim/device.h"
#include "tools/sim/hal.h"

#define NEVER UINT64_MAX
#define NS_PER_MS UINT64_C(1000000)
enum { NONE = -1, HELD_BYTES = 65521 /* a prime, so that messages end inside records */ };

/* Numbers may change while the driver runs. Channels and devices are NONE when unset. */
struct settings {
    struct vnpu_chip chip;
    _Atomic int64_t devices, api_version, host_cycles, drift_ppm, clock_offset_ns, all_open;
    _Atomic int64_t expanded_ids, frequency_history, running_mhz;
    _Atomic int64_t start_delay_ms, hidden, taken, failing_start, failing_read, lost_device, lost_after_ms;
    _Atomic int64_t flush_delay_ms, stop_delay_ms, held_read, aicpu_delay_ms, aicpu_patience_ms, event_groups;
    _Atomic int64_t has_os_samplers, os_samplers_delay_ms, device_processes;
    _Atomic int64_t raw_channel, raw_mb_per_s, raw_limit_bytes;
    int log_fd, truth_fd;
};

/* What a start blob asked for. */
struct request {
    uint32_t period_ms; /* 0 unless something is sampled */
    bool by_sample, logs_tasks, logs_subtasks, logs_marks, host_cycles, writes;
    uint32_t core_masks[2];
    struct vnpu_pmu counted[2]; /* cube and vector; other channels use the first */
};

struct channel {
    struct device *device;
    uint32_t id;
    enum { STARTING, RUNNING, FLUSHING, STOPPING } state;
    struct request request;
    char *ring;
    uint64_t ring_bytes, written, read, overflowed; /* the last three count from the start */
    uint64_t started_ns, samples, next_sample_ns, release_ns;
    uint8_t rolling;
    bool is_raw, was_cut;
    size_t held_length;
    char held[HELD_BYTES]; /* still on the device */
};

enum { EVENT_GROUP_LIMIT = 8 };

struct aicpu_process {
    uint64_t opened_ns, ordered_ns; /* of the device, and of the last order to profile; 0 for never */
    bool has_greeted;
    uint32_t attachments, group_count;
    struct event_group {
        char name[HAL_GROUP_NAME_BYTES];
        uint64_t subscribed_ns; /* to the greeting; 0 for never */
        bool has_event;
    } groups[EVENT_GROUP_LIMIT];
};

/* The process that samples the device's own system. */
struct os_samplers {
    bool was_asked_for, has_greeted;
    uint64_t launched_ns; /* 0 while there is none */
    struct os_rounds {
        uint64_t period_ms, count; /* the period is 0 for a sampler that is off */
    } totals, processes;
};

/* One lock guards a device, its channels and their rings. */
struct device {
    pthread_mutex_t lock;
    sigset_t holders_signals; /* its mask before it took the lock */
    uint32_t id;
    bool open, profiled;
    struct aicpu_process aicpu;
    struct os_samplers os_samplers;
    uint64_t first_start_ns;
    struct vnpu_memory memory;
    struct channel *channels[HAL_CHANNELS];
    struct schedule {
        struct scheduled **heap;
        size_t count, capacity;
        uint64_t sequence;
    } schedule;
};

/* settings.c */
const struct settings *settings(void);
void log_line(const char *format, ...) PRINTF_LIKE(1);

/* clock.c */
uint64_t host_cycle_khz(void);
uint64_t device_uptime_ns(uint32_t device, uint64_t time_ns);
uint64_t time_of_tick(uint32_t device, uint64_t tick);

/* devices.c. device_lock() gives NULL for a device that does not exist. */
struct device *device_lock(uint32_t id);
void device_unlock(struct device *device);
/* The two halves of vnpu_set_profiled(), which CANN's own runtime orders apart. */
void device_set_logging(uint32_t id, bool logging);
void device_start_aicpu(uint32_t id);
bool device_is_lost(const struct device *device);
bool device_offers(struct device *device, uint32_t channel);

/* aicpu.c. The device is locked. */
bool aicpu_is_registered(const struct device *device);
bool aicpu_has_greeted(struct device *device);
bool os_samplers_have_greeted(struct device *device);

/* os_samplers.c: sends the rounds that are due. The device is locked. */
void os_samplers_send(struct channel *channel, uint64_t since_start_us);

/* blobs.c */
int blob_check(uint32_t channel, const struct hal_start *start, struct request *request, struct error *error);
bool channel_needs_process(uint32_t channel, const struct request *request);

/* channels.c. The device is locked. channel_deliver() reaches the host at once; channel_send() may be held. */
void channel_deliver(struct channel *channel, const void *bytes, size_t length);
void channel_send(struct channel *channel, const void *bytes, size_t length);
/* Does what is due, and returns when more will be. */
uint64_t channel_serve(struct channel *channel, uint64_t now_ns);

/* poll.c */
void poll_announce(uint32_t device, uint32_t channel);
void poll_count_running(int change);

/* timer.c: the device's thread serves every channel no later than this. */
void timer_request(uint64_t time_ns);

/* samplers.c. Each sets the channel's next_sample_ns. */
void sampler_begin(struct channel *channel);
void sampler_run(struct channel *channel, uint64_t now_ns);
void sampler_end(struct channel *channel);

/* How many events an AI core counts at a time. */
static inline uint32_t core_counters(void)
{
    return vnpu_chip()->has_wide_ids ? VNPU_COUNTERS : VNPU_USUAL_COUNTERS;
}

/* counters.c: fills the counters of the events in `pmu` for its cycles. */
void count_events(struct vnpu_pmu *pmu, bool on_cube, struct vnpu_load load, uint64_t seed);

/* dies.c. The device is locked. */
void log_ccu_step(struct device *device, const struct vnpu_task *task, const struct vnpu_outcome *outcome);
void trace_first_block(struct device *device, const struct vnpu_task *task, const struct vnpu_outcome *outcome);

/* schedule.c */
enum rolling { ROLLS_NOT, ROLLS_AS_HWTS, ROLLS_AS_STARS };
/* Returns a zeroed record to fill. Its rolling counter is set when it is sent. */
void *schedule_record(struct device *device, uint32_t channel, uint64_t tick, size_t length, enum rolling rolling);

#endif
