/* Sets of instants, as intervals that are in order and apart. */
#ifndef PARSER_MODEL_INTERVALS_H
#define PARSER_MODEL_INTERVALS_H

#include "common/map.h"

/* The start belongs to it, and the end does not. */
struct interval {
    int64_t start_ns, end_ns;
};
typedef ARRAY(struct interval) interval_array;

#define ALL_TIME ((struct interval){.start_ns = INT64_MIN, .end_ns = INT64_MAX})
/* Widening this by an interval gives that interval. */
#define NO_INTERVAL ((struct interval){.start_ns = INT64_MAX, .end_ns = INT64_MIN})

static inline bool interval_holds(struct interval interval, int64_t ns)
{
    return interval.start_ns <= ns && ns < interval.end_ns;
}

static inline void interval_widen(struct interval *interval, int64_t start_ns, int64_t end_ns)
{
    interval->start_ns = MIN(interval->start_ns, start_ns);
    interval->end_ns = MAX(interval->end_ns, end_ns);
}

/* Adds to a set of intervals, which must come in order of start. Those that touch merge, and empty ones vanish. */
static inline int intervals_unite(struct store *store, interval_array *set, int64_t start_ns, int64_t end_ns)
{
    if (set->count && start_ns <= array_last(set)->end_ns) {
        array_last(set)->end_ns = MAX(array_last(set)->end_ns, end_ns);
        return 0;
    }
    if (start_ns >= end_ns)
        return 0;
    return array_add(store, set, (struct interval){.start_ns = start_ns, .end_ns = end_ns});
}

/* Makes a set of intervals that are in any order. -1 without memory, as for the next. */
int intervals_normalize(struct store *store, interval_array *intervals);
/* Adds to the empty `result` what is in either set. */
int intervals_join(struct store *store, const interval_array *a, const interval_array *b, interval_array *result);
/* Adds to `result` what `holes` leave of `set`. */
int intervals_subtract(struct store *store, const interval_array *set, const interval_array *holes,
                       interval_array *result);

bool intervals_hold(const interval_array *set, int64_t ns);
/* Whether any instant from `start_ns` up to and including `end_ns` is in the set. */
bool intervals_touch(const interval_array *set, int64_t start_ns, int64_t end_ns);
/* From the first start to the last end; NO_INTERVAL for an empty set. */
struct interval intervals_hull(const interval_array *set);

#endif
