/* A model's shown runs, gathered by operator type, name or shape. */
#ifndef PARSER_ANALYSIS_GROUPS_H
#define PARSER_ANALYSIS_GROUPS_H

#include "parser/analysis/tallies.h"

/* Each refines the type. */
enum grouping { BY_TYPE, BY_NAME, BY_SHAPE, BY_KERNEL = BY_NAME | BY_SHAPE };
/* False if the word is none of type, name and shape. */
bool grouping_by_word(const char *word, enum grouping *grouping);

struct group_key {
    string_id type, name, shapes; /* UNKNOWN_TEXT where the grouping does not go by it */
    uint32_t is_on_aicpu; /* such a task is another kernel than the one of its name on the AI cores; wide for hashing */
};

struct group {
    struct group_key key;
    uint32_t op; /* the first of the group */
    struct usage usage;
    int64_t *durations_ns; /* only after groups_gather_durations */
};

struct groups {
    const struct model *model;
    ARRAY(struct group) all; /* the largest total first */
    uint32_t *of_op;
    int64_t *durations_ns; /* of all */
    struct usage usage;    /* of all */
};

/* Of one device, or of all if that is NULL. Both allocate in the model's store, and return -1 without memory. */
int groups_make(struct groups *groups, const struct tallies *tallies, const struct device *device,
                enum grouping grouping);
/* Only for the groups of all devices. */
int groups_gather_durations(struct groups *groups);
void groups_free(struct groups *groups);

#endif
