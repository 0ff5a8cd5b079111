/* The decoders of periodic samples, and what they share: how chips differ, and the clocks that samplers use. */
#ifndef PARSER_DECODE_SAMPLING_H
#define PARSER_DECODE_SAMPLING_H

#include <math.h>

#include "parser/decode/device.h"
#include "parser/decode/samples.h"

/* Starts as {0}. */
struct last_sample {
    int64_t ns;
    uint64_t losses;
};

/* Where a folder's samples go. */
struct sampling {
    struct store *store;
    struct folder *folder;
    struct samples *samples;
    const struct sampler_traits *traits;
    struct last_sample sio[MOST_UNITS];
};

struct sampling sampling_of(struct folder *folder, struct samples *samples);

/* Whether info.json announces the second generation of sampler records. */
bool sampling_is_version2(const struct folder *folder);

int sample_add(const struct sampling *sampling, enum sampler sampler, int64_t ns, uint32_t unit, const double *values,
               size_t count);
#define sample_of(sampling, sampler, ns, unit, ...)                        \
    sample_add(sampling, sampler, ns, unit, (const double[]){__VA_ARGS__}, \
               sizeof((const double[]){__VA_ARGS__}) / sizeof(double))

static inline double per_second(double amount, int64_t ns)
{
    return amount * NS_PER_SECOND / (double)ns;
}

/* NAN if the whole is 0, or not known. */
static inline double percent_or_nan(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : NAN;
}

/* For telling a record from a shifted one: a device has been up for between a second and two years. */
static inline bool looks_like_uptime(uint64_t ns)
{
    return !fits_bits(ns, 30) && fits_bits(ns, 56);
}

enum sample_clock {
    SAMPLE_US,           /* since the device's samplers started */
    DEVICE_MONOTONIC_US, /* the clock of dev_start.log, as is the next */
    DEVICE_MONOTONIC_NS,
    HOST_MONOTONIC_NS,
    WALL_NS,
    DEVICE_TICKS,
    HOST_TICKS,
};

/*
 * The wall-clock time of the present record. Otherwise NO_TIME, and the record is settled: rejected if its time is
 * absurd, skipped if it is from before the collection.
 */
int64_t sample_time(struct reader *reader, enum sample_clock clock, uint64_t time);

/* As read_records. Samples look much like shifted ones, so looks count only in a stream that is known to be cut. */
int read_sample_records(struct source *source, struct record_format format,
                        int (*decode)(void *context, struct reader *reader, const uint8_t *record), void *context);

/* Widens a 32-bit sample time, which wraps every 71 minutes. `*last_us` starts at 0. */
uint64_t sample_unwrap(uint64_t *last_us, uint32_t us);

/* The time since a unit's last sample; 0 if it had none, or if records have gone missing since. */
static inline int64_t sample_interval(struct last_sample *last, const struct reader *reader, int64_t ns)
{
    int64_t interval_ns = last->ns && last->losses == reader->losses ? MAX(ns - last->ns, 0) : 0;
    *last = (struct last_sample){.ns = ns, .losses = reader->losses};
    return interval_ns;
}

/* Moves past blanks, then reads a whole number, or one with decimals. */
bool next_u64(const char **cursor, uint64_t *value);
bool next_fixed(const char **cursor, int decimals, uint64_t *value);
/* The nanoseconds that open a line of HCCS, NIC or RoCE. A colon may follow them, or stand between seconds and rest. */
bool next_link_time(const char **cursor, uint64_t *ns);
/* Moves past so many words. False if the line has fewer. */
bool skip_words(const char **cursor, unsigned count);

/* What info.json says that a CPU is for; CPU_ROLES if it says nothing. */
enum cpu_role cpu_role_of(const struct folder *folder, uint64_t cpu);

/* The 64-byte task log holds this one kind of the SoC's samples too. */
enum { SOC_ACCELERATOR = 26 };
static inline bool is_accelerator_sample(const uint8_t *record)
{
    return (record[0] & STARS_KIND_MASK) == SOC_ACCELERATOR;
}
int decode_logged_sample(struct folder *folder, struct samples *samples, struct reader *reader, const uint8_t *record);

/* What the SoC's PMU counted during a task. */
struct soc_record {
    enum { SOC_CACHE = 1, SOC_TLB = 2, SOC_PAGE_FAULTS = 4, SOC_COUNT_KINDS } kind;
    struct task_key key;
    uint64_t counters[CACHE_COUNTERS];
};
extern const struct record_format soc_counts_format;
/* Settles the record, and returns whether it is to be used. */
bool decode_soc_counts(struct reader *reader, const uint8_t *record, struct soc_record *counts);

/* Each reads some streams of a folder, and returns -1 without memory. */
typedef int sample_decoder(struct sampling *sampling);
sample_decoder decode_hbm, decode_ddr, decode_llc, decode_pcie, decode_hccs, decode_qos, decode_soc_samples,
    decode_core_samples, decode_host_cpu, decode_host_memory, decode_host_disk, decode_host_network, decode_system_cpu,
    decode_system_memory;
sample_decoder decode_nic, decode_roce, decode_netdev, decode_processes, decode_cpu_counters, decode_media;
sample_decoder decode_ub, decode_ccu_channels;
int decode_os_calls(struct sampling *sampling, struct strings *strings);

#endif
