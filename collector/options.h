/* What to collect, when and where. One table feeds the variables, the flags, --help, sample.json and the manual. */
#ifndef COLLECTOR_OPTIONS_H
#define COLLECTOR_OPTIONS_H

#include "channels/catalogue.h"
#include "common/files.h"

enum when_full { FULL_DROP, FULL_WAIT };
enum ge_level { GE_OFF, GE_L0, GE_L1 };
enum host_samplers { SAMPLE_CPU = 1, SAMPLE_MEMORY = 2, SAMPLE_NETWORK = 4 };
enum { LIST_TEXT_BYTES = 1024, LAUNCHER_SOCKET_BYTES = 16, UNCOLLECTED_BYTES = 2048 };

struct options {
    char output[PATH_MAX];
    uint64_t export, storage_limit_mb, compress, buffer_mb, when_full;
    uint64_t delay_s, duration_s, steps[2], dynamic;
    uint64_t ascendcl, runtime_api, ge_level, hccl, task_memory, aicore_shape, msproftx;
    char included_domains[LIST_TEXT_BYTES], excluded_domains[LIST_TEXT_BYTES], operator_types[LIST_TEXT_BYTES];
    uint64_t process_samplers, sampled_pid, system_samplers, sampler_hz;
    struct device_settings device;

    /* No flag sets these. */
    bool start, export_database, host_only;
    uint64_t api_switches;                       /* as given to aclprofStart, which are passed on as they are */
    uint64_t launcher_pid;                       /* of the program that waits to export, or 0 */
    char launcher_socket[LAUNCHER_SOCKET_BYTES]; /* on which that program hears of faults, or "" */
    char uncollected[UNCOLLECTED_BYTES];         /* what msprof was asked for and cannot collect, a line each */
};

enum option_type {
    OPTION_SWITCH,
    OPTION_CHOICE, /* the index of one of `values` */
    OPTION_SET,    /* a bit for each of `values` */
    OPTION_NUMBER,
    OPTION_RATE, /* in Hz; sample.json has it as a period */
    OPTION_MEGABYTES,
    OPTION_TEXT,
    OPTION_METRICS,
    OPTION_RANGE,
};

/* Where an option makes sense. */
enum option_scope { IN_PROGRAM = 1, IN_SYSTEM = 2, IN_BOTH = IN_PROGRAM | IN_SYSTEM };

struct option {
    const char *name; /* the flag; a JSON key has _ for - */
    enum option_scope scope;
    enum option_type type;
    size_t offset;
    const char *values; /* joined by |, or what --help calls the value */
    const char *initial;
    const char *help;
    uint64_t least, most;
    const char *sample_key; /* in sample.json and the vendor's PROFILER_SAMPLECONFIG */
    uint64_t switch_bit;    /* in the start command to CANN's components */
};

/* Ends with a row without a name. */
extern const struct option option_table[];

/* Flags of the vendor's that we know and do not serve. npuprof refuses them, and msprof goes on without. */
struct refusal {
    const char *name, *reason;
    enum {
        REFUSED_SWITCH,   /* asks for data if it is on */
        REFUSED_CHOICE,   /* asks for data, whatever its value */
        REFUSED_DETAIL,   /* such as a rate: it asks for nothing by itself */
        REFUSED_OBSOLETE, /* a switch that the vendor ignores too */
    } kind;
};
extern const struct refusal refused_options[];

void options_init(struct options *options);
/* Finds a flag or a key. If there is none, `error` is empty, or says why that option is refused. */
const struct option *option_find(const char *name, struct error *error);
/* Whether a text is MindSpore's name for collecting no counters. */
bool is_no_metric_group(const char *text);
/* The error says what was expected; the caller adds the name as the user spelled it. */
int option_set(struct options *options, const struct option *option, const char *text, struct error *error);
/* For a name and a value that are known to be good. */
void options_put(struct options *options, const char *name, const char *text);
/* Finds options that contradict each other. */
int options_check(const struct options *options, struct error *error);

static inline uint64_t *option_field(const struct options *options, const struct option *option)
{
    return (uint64_t *)((char *)options + option->offset);
}

/* Whether a comma-separated list of names has the item. */
bool list_has(const char *list, const char *item, size_t length);
/* The same for the words that an option takes, which match in any letter case. */
bool list_has_word(const char *list, const char *word, size_t length);

/* The bits of the start command, and the options that a set of such bits stands for. */
uint64_t options_switches(const struct options *options);
void options_from_switches(struct options *options, uint64_t switches);

#endif
