/* The durations of the operators of all inputs at one path. Only one model is in memory at a time. */
#ifndef PARSER_ANALYSIS_POOL_H
#define PARSER_ANALYSIS_POOL_H

#include "parser/analysis/activity.h"
#include "parser/analysis/groups.h"
#include "parser/analysis/kinship.h"

struct pooled_group {
    struct group_key key; /* in the pool's strings */
    size_t count;
    int64_t total_ns;
    int64_t *durations_ns; /* set by pool_finish */
};

struct pool {
    struct store *store;
    struct strings *strings;
    const char *path;
    enum grouping grouping;
    ARRAY(struct pooled_group) groups; /* once finished, the largest total first */
    int64_t total_ns, *all_durations_ns;
    enum wholeness wholeness;
    const char *notes;      /* may be NULL */
    const char *unfinished; /* as unfinished_name gives it, of the first input that has one */
    struct kinship kinship;

    /* Until it is finished. */
    ARRAY(struct group_key) keys;
    struct set index;
    duration_array durations_ns;
    ARRAY(struct pooled_part {
        uint32_t group;
        size_t count;
    })
    parts;
};

/* The name of a kernel or a collective that never ended, or NULL. */
const char *unfinished_name(const struct model *model);

void pool_init(struct pool *pool, struct strings *strings, const char *path, enum grouping grouping);
/* `rank` is that of the input, or NO_RANK. Another form of a run that is there already adds nothing. */
int pool_add(struct pool *pool, const struct model *model, int64_t rank);
/* Whether any of its groups has input shapes. */
bool pool_has_shapes(const struct pool *pool);
/* Joins the groups that differ only in their shapes, before the pool is finished. */
int pool_drop_shapes(struct pool *pool);
/* It, pool_add and pool_drop_shapes return -1 without memory. */
int pool_finish(struct pool *pool);
/* Gives back what a finished pool takes most of. */
void pool_free(struct pool *pool);

#endif
