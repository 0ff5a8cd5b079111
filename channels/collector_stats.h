/* The collector's own account of a capture: what came in, what reached the disk, and what went wrong. */
#ifndef CHANNELS_COLLECTOR_STATS_H
#define CHANNELS_COLLECTOR_STATS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum { DEVICE_LIMIT = 64 };

enum host_kind { KIND_API, KIND_EVENT, KIND_COMPACT, KIND_ADDITIONAL, KIND_VARIABLE, KIND_COUNT };

/* Once a capture is finished, received = written + dropped. */
struct balance {
    uint64_t received, written, dropped;
};

struct ring_health {
    uint32_t channel, ring_bytes; /* ring_bytes is 0 for a stream that no ring feeds */
    uint64_t highest_backlog_bytes, longest_gap_ns, probable_overflows;
    uint64_t since_wall_ns; /* from when its channel fed this capture; 0 if it never did */
};

/* What the capture was made with. A text is "" and a number is 0 where that is unknown. */
struct software_versions {
    char cann[64], driver[64];
    int32_t driver_api;
};

struct device_identity {
    char sku[32];       /* such as Ascend910B4 */
    uint32_t hbm_maker; /* the vendor's number; it decides the memory's peak bandwidth */
};

enum { RESTART_LIMIT = 1024 };

struct stream_stats {
    char name[160]; /* such as device_0/hwts.data */
    struct balance bytes;
    uint64_t aged_slices, aged_bytes;
    struct ring_health ring;
    uint32_t restart_count, restart_slices[RESTART_LIMIT]; /* the slices that begin where the channel began anew */
    struct stream_stats *next;
};

/* The codes are stored in captures. LOSS says that data is missing because of the fault. */
#define FAULTS(X)                                            \
    X(DISK_FULL, "disk-full", LOSS)                          \
    X(WRITE_FAILED, "write-failed", LOSS)                    \
    X(DISK_STALLED, "disk-stalled", NO_LOSS)                 \
    X(OVER_LIMIT, "over-storage-limit", NO_LOSS)             \
    X(NO_DRIVER, "no-driver", NO_LOSS)                       \
    X(DEVICE_FAILED, "device-failed", LOSS)                  \
    X(DEVICE_SLOW, "device-slow", NO_LOSS)                   \
    X(DEVICE_LOST, "device-lost", LOSS)                      \
    X(CHANNEL_FAILED, "channel-failed", LOSS)                \
    X(CHANNEL_LENT, "channel-lent", NO_LOSS)                 \
    X(AICPU_HANDSHAKE, "aicpu-handshake-failed", NO_LOSS)    \
    X(NOT_OFFERED, "not-offered", NO_LOSS)                   \
    X(NOT_COLLECTED, "not-collected", NO_LOSS)               \
    X(COMPONENT_REFUSED, "component-refused", LOSS)          \
    X(DESCRIPTIONS_DROPPED, "descriptions-dropped", NO_LOSS) \
    X(SAMPLER_FAILED, "host-sampler-failed", NO_LOSS)

#define X(name, code, loss) FAULT_##name,
enum fault_kind { FAULTS(X) };
#undef X

enum { FAULT_LIMIT = 64 };

struct collector_stats {
    struct software_versions versions;
    struct device_stats {
        bool is_recorded;
        struct device_identity identity;
        uint64_t late_until_wall_ns; /* when its channels ran, if the application had gone on by then; else 0 */
    } devices[DEVICE_LIMIT];
    struct balance host[KIND_COUNT];
    struct stream_stats *streams;
    struct fault {
        enum fault_kind kind;
        uint64_t count, first_wall_ns;
        char message[384];
    } faults[FAULT_LIMIT];
    size_t fault_count;
    bool finished;
};

/* Returns true if this is the first such fault. */
bool collector_stats_add_fault(struct collector_stats *stats, enum fault_kind kind, const char *message);
/*
 * After a quiet spell, one burst can lap a ring and leave the reader no sign. It shows at the end, when the host has
 * launched far more tasks than the devices have logged. Returns the task log that went unread for longest, or NULL.
 */
struct stream_stats *collector_stats_find_short_log(const struct collector_stats *stats);
/* The text of collector.json, to be freed; NULL without memory. */
char *collector_stats_render(const struct collector_stats *stats);

/* A JSON string of text that may not be UTF-8, as paths and process names need not be. */
json_t *json_lenient_string(const char *text);

#endif
