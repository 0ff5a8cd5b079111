/*
 * A job of many ranks, as their summaries tell it. Every model passes through a summary, whether a worker stored it
 * or it is made on the spot, so a sharded run and a single process give the same answers.
 */
#ifndef PARSER_RANKS_JOB_H
#define PARSER_RANKS_JOB_H

#include "parser/analysis/collectives.h"
#include "parser/analysis/kinship.h"
#include "parser/analysis/report.h"
#include "parser/import/input.h"
#include "parser/model/links.h"
#include "parser/table/long_json.h"

#define SUMMARY_FORMAT "npuprof-summary"
enum { SUMMARY_VERSION = 1, SUMMARY_COLLECTIVES = 20000, SUMMARY_EXPERT_KERNELS = 20000 };
/* No amount in a summary is larger, so sums over many ranks cannot overflow. */
#define LARGEST_AMOUNT ((int64_t)1 << 51)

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
    int64_t period_ns; /* to the next one's start, or UNKNOWN */
    int64_t late_ns;   /* the most that it arrived after the median rank of a group; UNKNOWN if it met no other */
};

/* A grouped matrix product, which is how the experts of one layer run. */
struct expert_kernel {
    int64_t ns, rows; /* a row is a token; UNKNOWN without shapes */
};

/* A collective that a rank entered and never left. */
struct open_collective {
    string_id name, label;
    uint32_t group;
    int64_t start_ns, group_size;
    int64_t open_ns; /* until profiling was stopped; UNKNOWN if it never was */
};

/* A rank's collectives of one group, type and size. */
struct rank_tally {
    struct collective_tally tally;
    uint32_t group, row; /* in the job's groups and rows */
};

struct rank {
    int64_t id, device, peak_bytes, start_ns;
    const char *folder, *host_name;
    bool lacks_kernels;
    bool kernels_end_early; /* its task log does, so whether later collectives are exposed is unknown */
    int64_t logged_steps;   /* if `split` ends with that log: the steps that it covers. Otherwise UNKNOWN. */
    enum wholeness wholeness;
    struct split split;
    ARRAY(struct rank_step) steps;
    ARRAY(uint32_t) members;
    ARRAY(struct rank_tally) tallies;
    struct transfer_sums sums;
    int64_t unpipelined_ns;
    ARRAY(struct expert_kernel) expert_kernels;
    ARRAY(struct open_collective) open_collectives;
    const char *last_kernel; /* NULL if unknown */
    bool last_kernel_is_open;
    struct rank_clock clock;
    int64_t stage;            /* in its pipeline, or UNKNOWN */
    int64_t pipeline_wait_ns; /* exposed time in which it waited for another stage */
    int64_t extra_expert_ns;  /* by which its experts ran longer than the mean rank's, if that is a finding */
    /* Over the collectives that it shares with others. */
    int64_t collectives, times_last;
    int64_t times_compared, times_behind; /* of those within its stage */
    int64_t times_apart;                  /* that any rank came noticeably late */
    unsigned parts_behind;                /* a bit for each fifth of its collectives in which it did */
    int64_t waited_ns;                    /* for the last to arrive */
    int64_t awaited_ns;                   /* by each of the others, on average, when it came last */
    int64_t behind_ns;                    /* the group's median arrival */
    bool is_slow;
    int64_t slow_ns; /* what slow-rank counts of its time */
};

/* One rank's collectives in one group. Its k-th is the group's (k + shift)-th. */
struct group_member {
    uint32_t rank, group;
    string_id label; /* the group as that rank's input knows it */
    collective_run_array collectives;
    int64_t shift;
    bool is_matched;
};

/* A group of ranks that communicate. */
struct job_group {
    string_id name;
    string_id role;       /* as the framework has it: dp, tp, pp ... */
    ARRAY(int64_t) ranks; /* by their number within the group; empty unless the framework lists them */
    int64_t size;         /* the most that any input shows */
    bool spans_stages;
    ARRAY(uint32_t) members;
    bool is_visited;
};

struct job_link {
    struct link_total total; /* its group is a label until job_unite_groups, and then the group's name */
    uint32_t rank, group;    /* the rank is the first of the summary that has it */
};

/* The collectives of one group, type and size, over all ranks. */
struct job_row {
    struct collective_tally tally;
    uint32_t group;
    int64_t bytes;            /* of the whole buffer of one, or UNKNOWN */
    int64_t shortest_most_ns; /* each rank has a run of them that took at least this long */
};

struct job_operator {
    struct group group;
    int64_t least_ns, most_ns;
};

/* A finding of one rank. */
struct job_finding {
    string_id code, subject, message, action, evidence;
    int64_t gain_ns;
    uint32_t rank;
    bool has_device; /* else it is about the whole input, and `rank` is that input's first */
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
    ARRAY(struct job_link) links;
    ARRAY(struct job_row) rows;
    ARRAY(struct group_key) operator_keys;
    ARRAY(struct job_operator) operators;
    ARRAY(struct job_finding) findings;
    ARRAY(const char *) failures; /* why an input could not be read */
    struct map group_index;       /* by the hash of a group's name */
    struct map rank_index;        /* by number; set by job_number_ranks */
    struct set operator_index;
    string_id notes;
    int64_t rank_count;   /* of the largest group */
    int64_t folder_count; /* that the workers shared, and how many of their summaries are here */
    int64_t summary_count;
    struct {
        int64_t runs, run_ns, counted_ns, link_bytes, link_ns, split_ns;
    } sums; /* of all summaries: while these fit, any part of them does */
    int64_t origin_ns;
    const double *given_rates; /* by transport, in GB/s; 0 where the user gave none. May be NULL */
    int64_t stage_count;       /* 0 without a pipeline */
    bool is_renumbered, is_cut;
};

/*
 * summary_write.c: a model's summary. NULL without memory. There may be a million steps or operators, so if `overflow`
 * is given, the tails of such lists go there, an item a line. A list then ends in {"from": N, "to": N}, their bytes.
 */
json_t *summary_make(const struct model *model, enum grouping grouping, struct long_json *overflow);
/* The same from a report that was made already. Its operators are left out. */
json_t *summary_of_report(struct report *report, struct long_json *overflow);
/* The rank that an input of one device states, or that its folder's name gives, or NO_RANK. */
int64_t rank_of_model(const struct model *model);
/* summary_read.c. NULL, and an error, unless the file is a summary that this release can read. */
json_t *summary_load(const char *path, struct error *error);
/* Another form of a run that is there already adds nothing. A stored summary's overflow is empty. */
int job_add_summary(struct job *job, size_t input, json_t *summary, const struct long_json *overflow,
                    struct error *error);

struct job_options {
    struct load_options load;
    enum grouping grouping;
};

/* gather.c. The job must stay at its address. */
int job_init(struct job *job, struct store *store, const char *path);
/* Reads every input. One that fails is remembered, unless all do. */
int job_gather(struct job *job, const struct job_options *options, struct error *error);
/* Makes a job of the devices of one reported model. */
int job_add_report(struct job *job, struct report *report, struct error *error);

/* NULL if the job has no rank of that number. */
static inline struct rank *job_rank(const struct job *job, int64_t id)
{
    uint32_t index = map_get(&job->rank_index, (uint64_t)id);
    return index == NO_INDEX ? NULL : &job->ranks.at[index];
}

static inline const char *job_text(const struct job *job, string_id id)
{
    return string_of(&job->strings, id);
}

/* answers.c. Each returns -1 without memory. The first gives a job's whole report. */
int report_job(struct report *report, struct job *job, bool has_all_devices);
/* Adds to the report of one process what job_add_report's job tells: collectives and links, and ranks if wanted. */
int report_communication(struct report *report, struct job *job, bool wants_ranks);
struct answer *collectives_answer(struct report *report);
/* The sections of a job without any rows, and a finding for each input that could not be read. */
void report_empty_job(struct report *report);
void report_failures(struct report *report, const struct job *job);
/* runs.c: for inputs that are no job, one row each. */
int report_runs(struct report *report, const struct job *job);
/* Whether a rank's data was lost or rejected, or a folder is known to be absent. */
bool job_damaged(const struct job *job);

#endif
