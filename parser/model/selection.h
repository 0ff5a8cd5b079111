/* What a user chose of a run. Every command and every kind of input goes through this one filter. */
#ifndef PARSER_MODEL_SELECTION_H
#define PARSER_MODEL_SELECTION_H

#include "common/store.h"

enum { MOST_CHOICES = 64 };

/* A set of whole numbers, as ranges that are in order and apart. Without a range, it stands for all numbers. */
struct numbers {
    size_t count;
    struct number_range {
        uint64_t first, last;
    } at[MOST_CHOICES];
};

/* False if the set has no room for another range. */
bool numbers_add(struct numbers *numbers, uint64_t first, uint64_t last);
/* The index of the range that has the number, or NO_INDEX. A set without ranges gives 0. */
uint32_t numbers_find(const struct numbers *numbers, uint64_t number);

static inline bool numbers_have(const struct numbers *numbers, uint64_t number)
{
    return numbers_find(numbers, number) != NO_INDEX;
}

/* Whether a name has that part, or matches that shell pattern, in any case. */
bool name_matches(const char *pattern, const char *name);

enum step_numbering {
    STEPS_BY_ID,       /* the numbers that a report shows */
    STEPS_BY_POSITION, /* the rows of a device's step trace, from 1, as an export counts */
    STEPS_OF_MODEL,    /* the iterations of `model_id` in the step trace, as the vendor counts */
};

/* All that is zero keeps everything. */
struct selection {
    /* These cut the model: what they leave out is gone. */
    struct numbers devices, steps;
    enum step_numbering step_numbering;
    uint64_t model_id;
    uint64_t skipped_steps; /* of each device */
    int64_t from_ns, to_ns; /* after the start of the collection; to_ns 0 is the end */

    /* These only hide operators, and leave the device as busy as it was. */
    struct numbers streams;
    const char *names[MOST_CHOICES]; /* each a shell pattern, or else a part, of a name or a type, in any case */
    size_t name_count;
    uint64_t skipped_runs; /* of each operator on each device */
};

static inline bool selection_has_steps(const struct selection *selection)
{
    return selection->steps.count || selection->skipped_steps || selection->step_numbering == STEPS_OF_MODEL;
}

static inline bool selection_cuts_time(const struct selection *selection)
{
    return selection_has_steps(selection) || selection->from_ns || selection->to_ns;
}

static inline bool selection_hides(const struct selection *selection)
{
    return selection->streams.count || selection->name_count || selection->skipped_runs;
}

static inline bool selection_is_set(const struct selection *selection)
{
    return selection->devices.count || selection_cuts_time(selection) || selection_hides(selection);
}

#endif
