/* libascend_hal.so, bound at run time, and what it tells of the host and its devices. */
#ifndef CHANNELS_DRIVER_H
#define CHANNELS_DRIVER_H

#include <stdbool.h>
#include <stdint.h>

#include "channels/chips.h"
#include "channels/collector_stats.h"
#include "common/files.h"

enum {
    CHANNEL_LIMIT = 160,
    AICPU_CHANNEL = 143,
    CUSTOM_AICPU_CHANNEL = 144, /* of the process that runs users' own AI CPU operators */
    OS_SAMPLERS_CHANNEL = 145,
    BLOB_LIMIT_BYTES = 128,
    /* The driver allocates 4 and 8 MiB, of which its header takes 4 KiB. */
    RING_BYTES = 4190208,
    AICPU_RING_BYTES = 8384512,
    QOS_STREAM_LIMIT = 8,
};

/* The first device of a set from `id` on, or DEVICE_LIMIT. A set has a bit a device. */
static inline uint32_t device_from(uint64_t devices, uint32_t id)
{
    if (id >= DEVICE_LIMIT || devices >> id == 0)
        return DEVICE_LIMIT;
    return id + __builtin_ctzll(devices >> id);
}

#define each_device(id, devices) \
    for (uint32_t(id) = device_from(devices, 0); (id) < DEVICE_LIMIT; (id) = device_from(devices, (id) + 1))

/* Failures come with both signs. */
enum driver_status {
    DRIVER_NO_CHANNEL_LEFT = -11,
    DRIVER_TAKEN = -10,
    DRIVER_NOT_RUNNING = -4,
    DRIVER_NO_DEVICE = 1,
    DRIVER_BAD_DEVICE = 2,
    DRIVER_BAD_ARGUMENT = 3,
    DRIVER_SAMPLER_REFUSED = 4,
    DRIVER_TIMED_OUT = 16,
    DRIVER_WRONG_STATE = 30,
    DRIVER_NO_MEMORY = 40,
    DRIVER_COPY_FAILED = 58,
    DRIVER_NOT_OPENED = 115,
    DRIVER_DATA_LOST = 0x916,
    DRIVER_UNSUPPORTED = 0xFFFE,
};

/* From these versions of the driver's API on, a start says more. */
enum {
    FIRST_VERSION_WITH_FAST_AICPU = 0x072419,
    FIRST_VERSION_WITH_DFX = 0x07241A,
    FIRST_VERSION_WITH_LOSS = 0x07241A
};

/* How long the driver waits for a device to stop a channel. For a start it is 10 s, and for a flush 20 s. */
enum { DRIVER_STOP_LIMIT_S = 60 };

struct start_parameters {
    uint32_t channel_type, period_ms, real_time;
    const void *blob;
    uint32_t blob_bytes;
};

struct poll_event {
    uint32_t device, channel;
};

/* Asks for a process that works on a device for a process of the host. */
struct device_process_query {
    int32_t host_pid;
    uint32_t device, virtual_function, process_type;
    char reserved[8];
};

struct channel_list;
struct event_group;
struct sized_buffer;

struct driver {
    int32_t (*device_count)(uint32_t *count);
    int32_t (*device_ids)(uint32_t *ids, uint32_t length);
    int32_t (*device_info)(uint32_t device, int32_t module, int32_t info, int64_t *value);
    int32_t (*channels)(uint32_t device, struct channel_list *list);
    int32_t (*start)(uint32_t device, uint32_t channel, struct start_parameters *parameters);
    int32_t (*poll)(struct poll_event *events, int32_t count, int32_t timeout_s);
    int32_t (*read)(uint32_t device, uint32_t channel, char *buffer, uint32_t size);
    int32_t (*stop)(uint32_t device, uint32_t channel);
    /* The rest may be NULL. */
    int32_t (*flush)(uint32_t device, uint32_t channel, uint32_t *pending_bytes);
    int32_t (*api_version)(int32_t *version);
    int32_t (*platform_side)(uint32_t *side);
    int32_t (*device_status)(uint32_t device, int32_t *state);
    int32_t (*device_info_buffer)(uint32_t device, int32_t module, int32_t info, void *buffer, int32_t *size);
    int32_t (*split_mode)(uint32_t device, uint32_t *mode);
    int32_t (*physical_id)(uint32_t device, uint32_t *id);
    int32_t (*soc_version)(uint32_t device, char *name, uint32_t size);
    int32_t (*device_process)(struct device_process_query query, int32_t *pid);
    int32_t (*attach_events)(uint32_t device);
    int32_t (*detach_events)(uint32_t device);
    int32_t (*query_events)(uint32_t device, int32_t type, struct sized_buffer *in, struct sized_buffer *out);
    int32_t (*create_event_group)(uint32_t device, struct event_group *group, uint32_t *id);
    int32_t (*subscribe_events)(uint32_t device, uint32_t group, uint32_t thread, uint64_t events);

    struct path folder; /* of the library; "" if unknown */
    int32_t version;
    bool on_device;    /* the process runs on the chip itself */
    int chip_id;       /* of the first device; -1 if there is none */
    uint32_t host_khz; /* the rate of the host's cycle counter; 0 if host timestamps are nanoseconds */
};

/* Binds on the first call and never changes afterwards. NULL if there is no driver; `error` may be NULL. */
const struct driver *driver_get(struct error *error);
/* Reads the version of the driver's package, such as 25.2.0, from its files. "" if they do not say. */
void driver_read_package_version(char *version, size_t size);
const char *driver_status_text(int status);

/* The devices that this process can see, as a bit each. */
int driver_devices(uint64_t *mask, struct error *error);
int driver_list_channels(uint32_t device, bool offered[CHANNEL_LIMIT], struct error *error);
/* Fails if the driver says that the device is faulty or out of reach. */
int driver_check_device(uint32_t device, struct error *error);

uint64_t host_cycles(void);
/* The timestamp of host records: cycles, or CLOCK_MONOTONIC_RAW where the driver gives no rate for them. */
uint64_t host_timestamp(void);

/* The host's clocks at the instant of a reading of the device's, to within half the round trip. */
struct clock_pair {
    uint64_t host_ns, host_cycles, device_ticks, round_trip_ns;
};
int driver_clock_pair(uint32_t device, int tries, struct clock_pair *pair, struct error *error);

struct device_facts {
    const struct npu_model *chip;
    struct device_identity identity;
    bool has_aicpu_over_hdc; /* the AI CPU sends its records over a link of its own, and has no channel */
    int64_t environment, tick_khz, ai_core_mhz;
    int64_t ai_cores, first_ai_core, vector_cores, ts_cpus;
    int64_t ai_cpus, first_ai_cpu, ai_cpu_bitmap;
    int64_t control_cpus, control_cpu_part, control_cpu_little_endian;
    struct clock_pair clock;
    uint64_t device_ns; /* the device's CLOCK_MONOTONIC_RAW at `clock` */
    bool offered[CHANNEL_LIMIT];
    uint8_t qos_streams[QOS_STREAM_LIMIT];
    uint16_t qos_stream_count;
    char qos_names[512]; /* joined by commas */
};
/* Takes several round trips to the device, and blocks if it does not answer. */
int driver_probe(uint32_t device, bool with_qos, struct device_facts *facts, struct error *error);

#endif
