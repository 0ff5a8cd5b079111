/* The steps by which answers.c compares a job's ranks, in their order. Those that return an int give -1 without memory.
 */
#ifndef PARSER_RANKS_COMPARISON_H
#define PARSER_RANKS_COMPARISON_H

#include <inttypes.h>

#include "parser/ranks/job.h"

/* groups.c. The group with this full name or hash, which is added if new, and lasts until the next call; or NULL. */
struct job_group *job_group_named(struct job *job, string_id label);
int job_number_ranks(struct job *job);
/* Finds the group behind each label that the ranks use. */
int job_unite_groups(struct job *job);
/* For a sentence: "the dp group group_name_5". */
struct group_title {
    char text[256];
};
struct group_title group_title(const struct job *job, const struct job_group *group);
/* Whether the group's role has this word, as dp_cp has dp. */
bool group_has_role(const struct job *job, const struct job_group *group, const char *word);
/* Whether the framework lists that rank in the group. */
bool group_lists(const struct job_group *group, int64_t id);
/* collectives.c: adds up the ranks' tallies. */
int job_sum_collectives(struct job *job);
/* pipeline.c: gives ranks their stages. */
int job_find_stages(struct job *job);
/* clocks.c: matches the ranks' collectives and sets their clocks. waits.c: who waited for whom. */
int job_align(struct job *job);
int job_measure_waits(struct job *job);
enum { PARTS_OF_RUN = 5 };

/* The sections. */
int answer_ranks(struct report *report, const struct job *job);
void answer_no_ranks(struct report *report);
void answer_collectives(struct report *report, const struct job *job);
struct answer *links_answer(struct report *report);

/*
 * The findings. Causes come before their symptoms, and take their share of the exposed time.
 *
 * If communication cost nothing, a job would go at the pace of its busiest rank. So all that communication can win is
 * the exposed time of the rank that has the least; what the others have beyond that is their waiting for it.
 */
struct diagnosis {
    struct report *report;
    struct job *job;
    const struct rank *least_exposed; /* NULL if no rank's time is known */
    int64_t exposed_ns;               /* of that rank, without its waiting for other stages */
    int64_t unclaimed_ns;             /* what no finding has taken of that yet */
};

int find_hang(struct diagnosis *diagnosis);
int find_pipeline_faults(struct diagnosis *diagnosis);
int find_unequal_experts(struct diagnosis *diagnosis);
int find_slow_ranks(struct diagnosis *diagnosis);
/* It also gives the section of links. */
int find_slow_links(struct diagnosis *diagnosis);
void find_transfer_faults(struct diagnosis *diagnosis);
void find_exposed_communication(struct diagnosis *diagnosis);
int find_clock_offsets(struct diagnosis *diagnosis);
int find_missing_ranks(struct diagnosis *diagnosis, bool has_all_devices);
/* The findings of single ranks, one for each code. */
int merge_rank_findings(struct diagnosis *diagnosis);

/* Takes up to `ns` of the exposed time for a finding. Returns how much, or 0 if that is too little to speak of. */
static inline int64_t claim_exposed(struct diagnosis *diagnosis, int64_t ns)
{
    int64_t gain_ns = MIN(ns, diagnosis->unclaimed_ns);
    if (!gain_matters(diagnosis->report, gain_ns))
        return 0;
    diagnosis->unclaimed_ns -= gain_ns;
    return gain_ns;
}

/* What the sections and findings share. */

typedef const struct rank *rank_pointer;
/* By number. NULL without memory. */
const rank_pointer *ranks_in_order(const struct job *job);
/* UNKNOWN without steps. */
int64_t median_of_steps(const struct job *job, const struct rank *ranks, size_t count);
/* How many of the folders that workers shared have no summary. */
int64_t absent_folders(const struct job *job);
/* The gigabytes a second that are assumed of one link in one direction; NAN if none is known. */
double link_rate(const struct job *job, enum transport transport);
/* For how long a rank's collectives of one kind moved data, as far as its input tells. */
int64_t moving_ns(const struct job *job, const struct rank_tally *own);

/* Writes numbers that come in rising order as "1-3, 5". Starts as {0}. */
struct number_list {
    char text[200];
    size_t last_start; /* where the last range's text begins */
    int64_t first, range_first, last, count;
    bool is_full;
};
void number_list_add(struct number_list *list, int64_t first, int64_t last);
/* Adds the numbers below `count` that none of the ranks has. They are in order. */
void list_missing_ranks(const struct job *job, const rank_pointer *ranks, int64_t count, struct number_list *missing);

/* "Rank" or "Ranks", say. */
static inline const char *by_count(int64_t count, const char *for_one, const char *for_more)
{
    return count == 1 ? for_one : for_more;
}

/* A real as a whole number from 0 to what a summary can hold. */
static inline int64_t amount_of(double value)
{
    return value > 0 ? llround(MIN(value, (double)LARGEST_AMOUNT)) : 0;
}

static inline bool rank_has_split(const struct rank *rank)
{
    return rank->split.whole_ns > 0;
}

/* The step in which something starts, or NULL. A rank that has only totals has no times of steps. */
static inline struct rank_step *rank_step_at(const struct rank *rank, int64_t ns)
{
    if (rank->lacks_kernels && rank->steps.count == 1)
        return rank->steps.at;
    size_t count = COUNT_LEADING(step, &rank->steps, step->start_ns <= ns);
    if (!count || rank->lacks_kernels)
        return NULL;
    return &rank->steps.at[count - 1];
}

/* Ranks may have been profiled for different stretches. This makes another rank's times comparable with `rank`'s. */
static inline double stretch_ratio(const struct rank *rank, const struct rank *other)
{
    if (rank->steps.count == other->steps.count && rank->steps.count)
        return 1;
    double ratio = (double)rank->split.whole_ns / (double)other->split.whole_ns;
    if (ratio > 0.9 && ratio < 1.1)
        return 1;
    return ratio;
}

#endif
