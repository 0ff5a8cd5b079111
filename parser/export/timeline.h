/*
 * A timeline is declared once: processes, their lanes, and series of events. Chrome JSON is formatted as a series
 * gives its events, since that is the hot path; any other format receives them as `struct event`.
 */
#ifndef PARSER_EXPORT_TIMELINE_H
#define PARSER_EXPORT_TIMELINE_H

#include <jansson.h>

#include "parser/table/outputs.h"

struct process {
    uint64_t pid;
    uint32_t sort_index;
    const char *name, *label; /* in JSON, either may be NULL */
};

struct lane {
    uint32_t process; /* indexes the timeline's processes */
    uint64_t tid;
    const char *name;
};

struct events;

/* `count` items of one process, each of which gives any number of events. Several threads may call `write` at once. */
struct series {
    uint32_t process;
    size_t count;
    void (*write)(const struct series *series, size_t index, struct events *events);
    const void *context, *item;
};

/* Starts with `store` and `strings` set. */
struct timeline {
    struct store *store;
    const struct strings *strings;
    ARRAY(struct process) processes;
    ARRAY(struct lane) lanes;
    ARRAY(struct series) series;
    struct map known_lanes;
};

/* The index of the process with this pid, which is added if new; NO_INDEX without memory. The texts must last. */
uint32_t timeline_process(struct timeline *timeline, struct process process);
/* Names a lane, unless it has a name. */
int timeline_lane(struct timeline *timeline, uint32_t process, uint64_t tid, const char *format, ...) PRINTF_LIKE(4);
int timeline_add(struct timeline *timeline, struct series series);
/* Drops the series for which `keep` is false, and the processes that are left without any. */
int timeline_keep(struct timeline *timeline,
                  bool (*keep)(const void *context, const struct process *process, const struct series *series),
                  const void *context);

/* Chrome's trace event format, as the vendor writes it. */
int timeline_write_json(struct outputs *outputs, const char *file_name, const struct timeline *timeline);

/*
 * The same format as other tools write it. Times are numbers, and each event names its own lane: its first arguments
 * are "pid", "tid" and whatever else stands beside its name, and only the rest go under "args".
 */
struct json_dialect {
    const struct strings *strings;
    int64_t origin_ns; /* is time 0 */
    enum decimals decimals;
    size_t lane_arguments;
    bool lane_before_times;
    const json_t *metadata; /* an array of events that lead the file; may be NULL */
    uint64_t limit_bytes;   /* 0 is none */
    uint64_t most_bytes;    /* that the series can take; below the limit, it need not be measured */
};

/* Writes a file of one series, whose count it lowers to the items that fit the dialect's limit. */
int series_write_json(struct outputs *outputs, const char *file_name, struct series *series,
                      const struct json_dialect *dialect);

/* An interned string, or any other text if `text` is set. */
struct phrase {
    string_id id;
    const char *text;
};
#define INTERNED(string_id) ((struct phrase){.id = (string_id)})
#define PHRASE(string) ((struct phrase){.text = (string)})

enum event_kind {
    EVENT_SLICE,
    EVENT_OPEN_SLICE, /* it never ended */
    EVENT_INSTANT,
    EVENT_COUNTER, /* its arguments are its values */
};

enum { EVENT_ARGUMENTS = 24, EVENT_FLOWS = 4, FLOW_LABEL_BYTES = 24 };

struct event {
    enum event_kind kind;
    uint32_t process;
    uint64_t tid;
    struct phrase name;
    const char *category; /* may be NULL */
    int64_t start_ns, end_ns;
    size_t argument_count, flow_count;
    struct event_argument {
        const char *key;
        enum { ARGUMENT_UINT, ARGUMENT_INT, ARGUMENT_REAL, ARGUMENT_TEXT } kind;
        bool is_key_literal;
        union {
            uint64_t uint_value;
            int64_t int_value;
            double real_value;
            struct phrase text;
        };
    } arguments[EVENT_ARGUMENTS];
    /* One arrow leads from the event that starts an id to each that ends it. An end may have no start. */
    struct flow {
        const struct flow_kind *kind;
        uint64_t id;
        bool ends;
    } flows[EVENT_FLOWS];
};

/* In JSON a flow is called `name`, followed by its id if `numbered`. Both texts are short and need no escaping. */
struct flow_kind {
    char category[FLOW_LABEL_BYTES], name[FLOW_LABEL_BYTES];
    bool numbered;
};

#endif
