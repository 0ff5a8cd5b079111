/*
 * Periodic samples of a device or of the host, all in one shape: a time, the unit that was sampled, and a few values.
 * A rate is that of the interval which ends at the sample's time. NAN is unknown. A megabyte is 2^20 bytes.
 */
#ifndef PARSER_DECODE_SAMPLES_H
#define PARSER_DECODE_SAMPLES_H

#include "common/strings.h"

#define MEGABYTE 1048576.0

/* Stacks, caches and SIO links are numbered below the first, and the host's CPUs below the second. */
enum { MOST_UNITS = 64, MOST_CPUS = 8192 };

/* Each with its unit, then its values in order. */
enum sampler {
    SAMPLER_HBM_READ,      /* stack: MB/s */
    SAMPLER_HBM_WRITE,     /* stack: MB/s */
    SAMPLER_DDR,           /* 0: read MB/s, written MB/s */
    SAMPLER_LLC_READ,      /* cache: hit rate in percent, MB/s */
    SAMPLER_LLC_WRITE,     /* cache: the same */
    SAMPLER_PCIE,          /* 0: for each pcie_measure its minimum, maximum and average */
    SAMPLER_HCCS,          /* 0: sent MB/s, received MB/s */
    SAMPLER_NIC,           /* port: its speed, then see PORT_VALUE */
    SAMPLER_ROCE,          /* port: the same */
    SAMPLER_NETDEV,        /* 0: each netdev_value */
    SAMPLER_UB,            /* port: received MB/s, sent MB/s */
    SAMPLER_CCU_CHANNEL,   /* die times CCU_CHANNELS plus channel: see CCU_DELAYS */
    SAMPLER_QOS,           /* die, or NO_INDEX: MB/s of each of qos_names */
    SAMPLER_SIO,           /* link, see sio_link_name: MB/s of request, response, snoop, data received; then sent */
    SAMPLER_ACCELERATOR,   /* accelerator: levels of read bandwidth, write bandwidth, reads and writes outstanding */
    SAMPLER_SOC_BANDWIDTH, /* 0: levels of the L2 buffer and of MATA */
    SAMPLER_PA_LINK,       /* link: received, sent, as recorded */
    SAMPLER_PCIE_LINK,     /* link: read, written, as recorded */
    SAMPLER_PCIE_DIE,      /* die: the same */
    SAMPLER_DIE_FREQUENCY, /* die: MHz of its AI cores */
    SAMPLER_CUBE_CORE,     /* core: cycles, percent of the interval that they fill, then the PMU's counters */
    SAMPLER_VECTOR_CORE,   /* core: the same */
    /* The next two are of the whole system, be that the host or a device. */
    SAMPLER_SYSTEM_CPU, /* cpu_role: jiffies as user, system, I/O wait, interrupts, soft interrupts, idle; their total
                         */
    SAMPLER_SYSTEM_MEMORY, /* 0: the columns of sys_mem */
    /* The next two are of each process of such a system. Their unit is an index in `processes`. */
    SAMPLER_PROCESS_CPU,    /* its jiffies since the sample before, and those of all CPUs */
    SAMPLER_PROCESS_MEMORY, /* its pages: all, resident, shared */
    /* The host's samples are of the profiled process. Its rates stand at the start of their interval. */
    SAMPLER_HOST_CPU,     /* CPU, or NO_INDEX for the mean of all: percent */
    SAMPLER_HOST_MEMORY,  /* 0: percent of the machine's memory that is resident, the same in KB */
    SAMPLER_HOST_DISK,    /* 0: percent of the time spent waiting for I/O, read KB/s, written KB/s */
    SAMPLER_HOST_NETWORK, /* 0: percent of the network cards' speed, KB/s; both of the whole machine */
    SAMPLERS,
};

/* The latency is in nanoseconds, and the others are in bytes per microsecond. */
enum pcie_measure {
    PCIE_SENT_POSTED,
    PCIE_SENT_NONPOSTED,
    PCIE_SENT_COMPLETION,
    PCIE_SENT_LATENCY,
    PCIE_RECEIVED_POSTED,
    PCIE_RECEIVED_NONPOSTED,
    PCIE_RECEIVED_COMPLETION,
    PCIE_MEASURES,
};
enum { PCIE_MINIMUM, PCIE_MAXIMUM, PCIE_AVERAGE, PCIE_STATISTICS };
#define PCIE_TO_US 1e-3
#define PCIE_TO_MEGABYTES (1e6 / MEGABYTE)

/* What a network port has counted since it was reset. */
enum port_total { TOTAL_PACKETS, TOTAL_BYTES, TOTAL_ERRORS, TOTAL_DROPPED, PORT_TOTALS };
/* A port's sample has these values for each way. Shares are fractions. */
enum way_value {
    WAY_PACKET_RATE, /* a second, as the driver worked it out */
    WAY_BYTE_RATE,
    WAY_SPEED_SHARE,
    WAY_ERROR_SHARE, /* of all packets since the reset, as is the next */
    WAY_DROPPED_SHARE,
    WAY_TOTALS,                            /* each port_total */
    WAY_GROWTH = WAY_TOTALS + PORT_TOTALS, /* of each since the sample before; 0 if that is not known */
    WAY_VALUES = WAY_GROWTH + PORT_TOTALS,
};
enum { PORT_RECEIVED, PORT_SENT, PORT_WAYS };
enum { PORT_SPEED /* in megabits a second */, PORT_FIRST_WAY, PORT_VALUES = PORT_FIRST_WAY + PORT_WAYS * WAY_VALUES };
#define PORT_VALUE(way, value) (PORT_FIRST_WAY + (way)*WAY_VALUES + (value))

/* The network device's counts since the sample before, in the order of their line; then bytes a second. */
enum netdev_value {
    NETDEV_MAC_SENT_PAUSES, /* frames of priority flow control */
    NETDEV_MAC_RECEIVED_PAUSES,
    NETDEV_MAC_SENT_BYTES,
    NETDEV_MAC_RECEIVED_BYTES,
    NETDEV_MAC_SENT_BAD_BYTES,
    NETDEV_MAC_RECEIVED_BAD_BYTES,
    NETDEV_ROCE_SENT_PACKETS,
    NETDEV_ROCE_RECEIVED_PACKETS,
    NETDEV_ROCE_SENT_ERRORS,
    NETDEV_ROCE_RECEIVED_ERRORS,
    NETDEV_ROCE_SENT_CONGESTION_NOTICES,
    NETDEV_ROCE_RECEIVED_CONGESTION_NOTICES,
    NETDEV_ROCE_RETRIES,
    NETDEV_NIC_SENT_BYTES,
    NETDEV_NIC_RECEIVED_BYTES,
    NETDEV_COUNTERS,
    NETDEV_MAC_SENT_RATE = NETDEV_COUNTERS,
    NETDEV_MAC_RECEIVED_RATE,
    NETDEV_NIC_SENT_RATE,
    NETDEV_NIC_RECEIVED_RATE,
    NETDEV_VALUES,
};

enum { CORE_SAMPLE_CYCLES, CORE_SAMPLE_PERCENT, CORE_SAMPLE_COUNTERS };

enum cpu_role { CPU_OF_HOST, CPU_CONTROL, CPU_AI, CPU_SCHEDULER, CPU_ROLES };

enum { JIFFIES_OF_PROCESS, JIFFIES_OF_SYSTEM, PROCESS_CPU_VALUES };
enum { PROCESS_MEMORY_VALUES = 3 };

enum { QOS_STREAMS = 10, SYSTEM_CPU_TOTAL = 6, SYSTEM_MEMORY_VALUES = 9 };

struct sample {
    int64_t ns;
    uint32_t unit;
    uint32_t first_value; /* see sample_values */
};
typedef ARRAY(struct sample) sample_array;

/* A metric of sample-based PMU collection, over all samples of one core. */
struct core_metric {
    const char *name, *title; /* as the database has it, and with its unit, as the table has it */
    double value;
    uint32_t core;
    enum sampler sampler; /* SAMPLER_CUBE_CORE or SAMPLER_VECTOR_CORE */
};

/* What the SoC's own PMU counted during one task. */
struct soc_counts {
    double tlb_hit_rate, tlb_miss_rate; /* in tlb */
    uint64_t page_faults;               /* in page_faults */
    uint32_t task;
    uint16_t stream;
    string_id op_name;
    int64_t start_ns; /* of the task, or NO_TIME */
};

/* A system call or pthread call of the profiled process. */
struct os_call {
    int64_t start_ns, end_ns;
    string_id name;
    uint32_t thread;
};

/* The process that a stream is of. */
struct sampled_process {
    uint32_t pid;
    const char *name; /* NULL if it is not known */
};

/* What the PMUs of one kind of a device's CPUs counted. */
struct cpu_event {
    enum cpu_role role;
    uint32_t event; /* Arm's number */
    int64_t count;
};

/* The cycles that such CPUs spent in one function, without those that it called. */
struct cpu_function {
    enum cpu_role role;
    const char *name, *module;
    int64_t cycles;
};

/* What a media engine did between its first sample and its last. */
struct media_engine {
    uint32_t group, kind, number;
    double busy_us, frames;
    double percent; /* its utilization, as the driver last gave it */
};

struct samples {
    sample_array of[SAMPLERS]; /* each by time */
    ARRAY(double) values;
    ARRAY(struct sampled_process) processes;

    /* Of a device. */
    const char *qos_names[QOS_STREAMS];
    size_t qos_count;
    ARRAY(struct core_metric) core_metrics;    /* by sampler and core; the cores of a sampler have the same metrics */
    ARRAY(struct soc_counts) tlb, page_faults; /* in file order */
    /* Of a device too. These are sums over the whole collection, whose samples have no known times. */
    ARRAY(struct cpu_event) cpu_events;
    ARRAY(struct cpu_function) cpu_functions;
    ARRAY(struct media_engine) media_engines;

    /* Of the host. What info.json does not give is 0. */
    ARRAY(struct os_call) os_calls; /* by start */
    uint64_t cpu_count, memory_kilobytes;
    double network_kilobytes_per_second;
};

static inline const double *sample_values(const struct samples *samples, const struct sample *sample)
{
    return samples->values.at + sample->first_value;
}

/* How the samplers of chips differ. */
struct sampler_traits {
    unsigned ddr_access_bytes, llc_caches, core_counters;
    unsigned last_cube_core; /* where both kinds of core share a stream */
    bool pcie_accumulates;   /* each PCIe sample covers the whole run so far */
    bool has_dies;           /* the SoC's samples name a die, and have layouts of their own */
};

struct chip;
const struct sampler_traits *sampler_traits(const struct chip *chip);

/* Such as "die 0" or "U-DIE1". NULL for a link that has no name. */
const char *sio_link_name(const struct chip *chip, uint32_t link);

#endif
