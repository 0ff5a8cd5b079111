/* Whether several inputs are the ranks of one job, two forms of one run, or runs that have nothing to do with each
 * other. */
#ifndef PARSER_ANALYSIS_KINSHIP_H
#define PARSER_ANALYSIS_KINSHIP_H

#include "parser/analysis/tallies.h"

/* Tables have only the last three digits of a group's hash. */
enum { GROUP_NUMBERS = 1000, GROUP_WORDS = (GROUP_NUMBERS + 63) / 64 };

struct relative {
    int64_t rank;         /* or NO_RANK */
    struct interval time; /* of its collection; NO_INTERVAL if that is unknown */
    int64_t origin_ns;
    int64_t operators, device_ns;
    bool is_raw;                  /* it is a capture, and no export */
    uint64_t groups[GROUP_WORDS]; /* a bit for each in which it has collectives */
};

/* Starts with `store` set. */
struct kinship {
    struct store *store;
    ARRAY(struct relative) all;
    struct map by_work;   /* to the latest with the same operators */
    struct map by_origin; /* to the latest with as many operators that began in the same microsecond */
};

/* The collection if the input tells it, else from the first operator to the last. */
struct interval model_collection(const struct model *model);

/* `usage` is that of all its operators. */
struct relative model_relative(const struct model *model, int64_t rank, const struct usage *usage);
void relative_add_group(struct relative *relative, const char *label);
/* Returns 1, and adds nothing, for another form of a run that is there already. -1 without memory. */
int kinship_add(struct kinship *kinship, struct relative relative);
/*
 * They are if they ran at the same time. Where each has a rank of its own, their hosts' clocks may differ by minutes,
 * and by any amount between those that share a group of collectives.
 */
bool kinship_is_one_job(const struct kinship *kinship);

#endif
