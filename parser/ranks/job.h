/*
 * A job of many ranks, as their summaries tell it. Every model passes through a summary, whether a worker stored it
 * or it is made on the spot, so a sharded run and a single process give the same answers.
 */
#ifndef PARSER_RANKS_JOB_H
#define PARSER_RANKS_JOB_H

#include "parser/analysis/kinship.h"
#include "parser/analysis/report.h"
#include "parser/import/input.h"
#include "parser/model/links.h"

#define SUMMARY_FORMAT "npuprof-summary"
enum { SUMMARY_VERSION = 1, SUMMARY_COLLECTIVES = 20000 };

/* A rank's time minus the job's is offset_ns at anchor_ns, and grows by `drift` in each nanosecond. */
struct rank_clock {
    int64_t anchor_ns, offset_ns;
    double drift;
    bool is_aligned, has_drift;
    bool is_ambiguous; /* its collectives repeat so evenly that another matching fits as well */
    int64_t reference; /* the rank that it was set by */
    int64_t matched, shift, residual_ns, worst_ns;
};

static inline int64_t job_time_ns(const struct rank_clock *clock, int64_t ns)
{
    return ns - clock->offset_ns - llround(clock->drift * (double)(ns - clock->anchor_ns));
}

struct rank_step {
    int64_t start_ns, id; /* the start is UNKNOWN for a rank that has only the totals of its steps */
    struct split split;
};

struct rank {
    int64_t id, device, peak_bytes, start_ns;
    const char *folder, *host_name;
    bool lacks_kernels;
    enum wholeness wholeness;
    struct split split;
    ARRAY(struct rank_step) steps;
    ARRAY(uint32_t) members;
    struct rank_clock clock;
    /* Over the collectives that it shares with others. */
    int64_t collectives, times_last, times_behind;
    int64_t times_apart;   /* that any rank came noticeably late */
    unsigned parts_behind; /* a bit for each fifth of its collectives in which it did */
    int64_t waited_ns;     /* for the last to arrive */
    int64_t awaited_ns;    /* by each of the others, on average, when it came last */
    int64_t behind_ns;     /* the group's median arrival */
    bool is_slow;
};

/* One rank's collectives in one group. Its k-th is the group's (k + shift)-th. */
struct group_member {
    uint32_t rank, group;
    collective_run_array collectives;
    int64_t shift;
    bool is_matched;
};

struct job_group {
    ARRAY(uint32_t) members;
    bool is_visited;
};

struct link_key {
    string_id group, transport;
    uint32_t source, destination;
};

struct link_volume {
    int64_t bytes, ns;
};

struct job_operator {
    struct group group;
    int64_t least_ns, most_ns;
};

struct job_finding {
    string_id code, subject, message, action, evidence;
    int64_t gain_ns;
    uint32_t rank;  /* the one that has the most to gain, or else the first */
    int64_t others; /* how many more do */
};

/* One input, which has a rank for each of its devices. */
struct job_input {
    size_t input, first_rank, rank_count;
};

struct job {
    struct store *store;
    struct strings strings;
    const char *path, *chip;
    input_array inputs;
    ARRAY(struct job_input) taken; /* those that were read, in the order of the kinship's relatives */
    struct kinship kinship;
    ARRAY(struct rank) ranks;
    ARRAY(struct group_member) members;
    ARRAY(struct job_group) groups;
    ARRAY(struct link_key) link_keys;
    ARRAY(struct link_volume) links;
    ARRAY(struct group_key) operator_keys;
    ARRAY(struct job_operator) operators;
    ARRAY(struct job_finding) findings;
    ARRAY(const char *) failures; /* why an input could not be read */
    struct map group_index, finding_index;
    struct set link_index, operator_index;
    string_id notes;
    int64_t rank_count;   /* of the largest group */
    int64_t folder_count; /* that the workers shared, and how many of their summaries are here */
    int64_t summary_count;
    struct {
        int64_t runs, run_ns, counted_ns, link_bytes, link_ns, split_ns;
    } sums; /* of all summaries: while these fit, any part of them does */
    int64_t origin_ns;
    bool is_renumbered, is_cut;
};

/* summary_write.c: a model's summary. NULL without memory. */
json_t *summary_make(const struct model *model, enum grouping grouping);
/* The rank that an input of one device states, or that its folder's name gives, or NO_RANK. */
int64_t rank_of_model(const struct model *model);
/* summary_read.c. NULL, and an error, unless the file is a summary that this release can read. */
json_t *summary_load(const char *path, struct error *error);
/* Another form of a run that is there already adds nothing. */
int job_add_summary(struct job *job, size_t input, json_t *summary, struct error *error);

struct job_options {
    struct load_options load;
    enum grouping grouping;
};

/* gather.c. The job must stay at its address. */
int job_init(struct job *job, struct store *store, const char *path);
/* Reads every input. One that fails is remembered, unless all do. */
int job_gather(struct job *job, const struct job_options *options, struct error *error);
int job_add_model(struct job *job, const struct model *model, struct error *error);

/* clocks.c: numbers the ranks, matches their collectives and sets their clocks. waits.c: who waited for whom. */
int job_align(struct job *job);
int job_measure_waits(struct job *job);

/* UNKNOWN without steps. */
int64_t median_of_steps(const struct job *job, const struct rank *ranks, size_t count);

/* answers.c. Each includes the one before; the last adds an overview and operators, for want of one model. */
int report_links(struct report *report, const struct job *job);
int report_ranks(struct report *report, struct job *job);
int report_job(struct report *report, struct job *job, bool has_all_devices);
/* The sections of a job without any rows, and a finding for each input that could not be read. */
void report_empty_job(struct report *report);
void report_failures(struct report *report, const struct job *job);
/* runs.c: for inputs that are no job, one row each. */
int report_runs(struct report *report, const struct job *job);
/* Whether a rank's data was lost or rejected, or a folder is known to be absent. */
bool job_damaged(const struct job *job);

#endif
