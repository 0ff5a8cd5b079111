/*
 * A profile: what one process ran, in the one shape that every question is asked of, whether it came from a capture,
 * a framework's folder or exported tables.
 */
#ifndef PARSER_ANALYSIS_PROFILE_H
#define PARSER_ANALYSIS_PROFILE_H

#include "parser/model/model.h"
#include "parser/table/answer.h"

/* What runs of one operator have in common. */
struct kernel {
    string_id name, type; /* an unknown type is replaced by the name */
    string_id shapes, formats, data_types, output_shapes, output_formats;
    uint32_t communicates;
};

enum pipe { PIPE_CUBE, PIPE_VECTOR, PIPE_SCALAR, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_FIXPIPE, PIPES };
enum { FULLY_BUSY = 1000 };

/* The host is seen at two levels: CANN's API, and the framework's operators above it. */
enum layer { LAYER_API, LAYER_FRAMEWORK, LAYERS };

#define FRAMEWORK_LEVEL "framework"

#define UNKNOWN_STREAM UINT32_MAX

/* A row of op_summary. */
struct run {
    int64_t start_ns, end_ns;
    uint32_t kernel, stream;
    uint32_t calls[LAYERS]; /* the innermost that launched it, or NO_INDEX */
    uint32_t step;          /* indexes the profile's steps, or NO_INDEX */
    uint16_t device;
    uint16_t busy[PIPES]; /* the share of its cycles, up to FULLY_BUSY; all 0 without counters */
    bool hidden;          /* by a filter on operators, which leaves the device as busy as it was */
};

struct site {
    string_id name, level;
    uint64_t thread;
};

struct host_calls {
    ARRAY(struct call) calls; /* by start; their `site` indexes the array below */
    ARRAY(struct site) sites;
};

struct profile_step {
    int64_t start_ns, end_ns, id;
    uint16_t device;
};

/* A range that the user marked on a thread of the host, or on a stream. */
struct marked_range {
    int64_t start_ns, end_ns;
    string_id name;
    uint64_t thread;
    int64_t device_start_ns, device_end_ns; /* UNKNOWN unless a stream ran through it */
    uint16_t device;
};

/* One device's part in a collective. */
struct meeting {
    int64_t start_ns, end_ns;
    string_id group, type;
    uint16_t device;
};

struct profile_link {
    string_id group, transport;
    uint32_t source, destination; /* ranks within the group */
    int64_t bytes, ns;
    uint16_t device;
};

/* `order` tells apart what happened in one instant, where the input knows; otherwise it is the time. */
struct memory_point {
    int64_t ns, order, bytes;
};

struct memory_block {
    int64_t first_order, last_order; /* the last is INT64_MAX if it was never freed */
    int64_t bytes;
    string_id owner;
};

extern const char *const measure_names[PEAK_KINDS];

/* One measure of one device's memory over time, and the blocks that make it up. */
struct memory_curve {
    uint16_t device;
    enum peak_kind kind;
    ARRAY(struct memory_point) points;
    ARRAY(struct memory_block) blocks;
    struct map latest; /* by owner, for blocks that are sampled */
};

struct profile_device {
    uint16_t id;
    int64_t rank, rank_count; /* in its largest group of collectives; UNKNOWN if the input does not say */
    /* Set by profile_finish. */
    struct run *runs;
    size_t run_count;
    struct profile_step *steps;
    size_t step_count;
};

enum wholeness { WHOLENESS_UNKNOWN, CAPTURE_WHOLE, CAPTURE_DAMAGED };
extern const char *const wholeness_names[3];

/* Arrays of things in time are by device, then start. */
struct profile {
    struct store *store;
    struct strings *strings;
    const struct model *model; /* NULL for tables */
    struct model *owned_model;
    const char *path, *chip, *host_name;
    int64_t rank; /* or UNKNOWN */
    unsigned jobs;
    unsigned pipes; /* a bit for each that is counted */
    enum wholeness wholeness;
    bool is_unplaced;       /* start times are absent or rounded, so only durations can be trusted */
    bool is_filtered;       /* by device or step */
    bool communicates;      /* set by profile_finish */
    struct text notes;      /* sentences on what the input lacks, each after a space */
    int64_t origin_ns;      /* times in answers count from here: the first operator's start */
    int64_t from_ns, to_ns; /* of the host, as far as steps were chosen */

    ARRAY(struct kernel) kernels;
    struct set kernel_index;
    ARRAY(struct run) runs;
    ARRAY(struct profile_device) devices;
    ARRAY(struct profile_step) steps;
    struct host_calls host[LAYERS];
    ARRAY(struct marked_range) ranges;
    ARRAY(struct meeting) meetings;
    ARRAY(struct profile_link) links;
    ARRAY(struct memory_curve) curves;
};

/* All that is zero keeps everything. */
struct filter {
    const char *name; /* a shell pattern, or else a part, of an operator's name or type, in any case */
    bool has_device, has_stream, has_steps;
    uint64_t device, stream, first_step, last_step;
    uint64_t skipped_steps; /* of each device */
    uint64_t skipped_runs;  /* of each operator on each device */
};

bool filter_is_set(const struct filter *filter);

/* An empty profile; with a model it shares that one's store and strings. NULL without memory. */
struct profile *profile_new(const char *path, struct model *model, const struct load_options *options);
void profile_free(struct profile *profile);

/* For loaders. Without memory they give NO_INDEX, NULL or -1. */
uint32_t profile_kernel(struct profile *profile, struct kernel kernel);
struct profile_device *profile_device(struct profile *profile, uint16_t id);
/* For steps that are known only by their runs. `index` starts as {0}. */
int profile_widen_step(struct profile *profile, struct map *index, int64_t id, struct run *run);
/* These leave out a size that is unknown or impossible. */
int profile_add_point(struct profile *profile, uint16_t device, enum peak_kind kind, struct memory_point point);
int profile_add_totals(struct profile *profile, uint16_t device, struct memory_point allocated, int64_t reserved_bytes);
int profile_add_block(struct profile *profile, uint16_t device, struct memory_block block);
/* What one component of the process has reserved, which holds until its next sample. The name may be NULL. */
int profile_add_component(struct profile *profile, uint16_t device, const char *component, int64_t ns, int64_t bytes);
void profile_add_link(struct profile *profile, struct profile_link link);
/* PIPES if a column of op_summary, such as aic_mac_ratio, is not the ratio of a pipe. */
enum pipe pipe_of_column(const char *title);
/* A pipe that both sides of a core have counts as busy as the busier. */
static inline void run_note_ratio(struct run *run, enum pipe pipe, double ratio)
{
    if (ratio > 0) /* NOLINTNEXTLINE(bugprone-incorrect-roundings): positive and small, and lround is a call */
        run->busy[pipe] = MAX(run->busy[pipe], (uint16_t)(MIN(ratio, 1) * FULLY_BUSY + 0.5));
}

/* Orders everything, and gives each run without a step the one in which it starts. Returns -1 without memory. */
int profile_finish(struct profile *profile);
/* Returns -1 with the cause if the filter names what the profile lacks. */
int profile_filter(struct profile *profile, const struct filter *filter, struct error *error);
/* Adds the other's shown runs and its steps, for statistics over several profiles. */
int profile_pool(struct profile *pool, const struct profile *other);

/* How many records have started by an instant. They are in order of start, which is their first column. */
size_t count_started(const void *records, size_t count, size_t size, int64_t ns);

static inline const char *profile_text(const struct profile *profile, string_id id)
{
    return string_of(profile->strings, id);
}

/* NULL if there are none. */
static inline const char *profile_notes(const struct profile *profile)
{
    return profile->notes.length ? profile->notes.bytes + 1 : NULL;
}

static inline const struct kernel *run_kernel(const struct profile *profile, const struct run *run)
{
    return &profile->kernels.at[run->kernel];
}

static inline struct run run_between(int64_t start_ns, int64_t end_ns, uint16_t device)
{
    return (struct run){start_ns, end_ns, NO_INDEX, UNKNOWN_STREAM, {NO_INDEX, NO_INDEX}, NO_INDEX, .device = device};
}

static inline int64_t run_ns(const struct run *run)
{
    return run->end_ns - run->start_ns;
}

/* NULL if the host's side of the run is not known. */
static inline const struct call *run_call(const struct profile *profile, const struct run *run, enum layer layer)
{
    return run->calls[layer] == NO_INDEX ? NULL : &profile->host[layer].calls.at[run->calls[layer]];
}

static inline const struct site *call_site(const struct profile *profile, enum layer layer, const struct call *call)
{
    return &profile->host[layer].sites.at[call->site];
}

#endif
