#include "parser/model/intervals.h"

#include "common/search.h"
#include "common/sort.h"

DEFINE_SORT(sort_intervals, struct interval, a->start_ns < b->start_ns)

int intervals_normalize(struct store *store, interval_array *intervals)
{
    size_t count = intervals->count;
    if (sort_intervals(store, intervals->at, count))
        return -1;
    intervals->count = 0;
    for (size_t i = 0; i < count; i++)
        if (intervals_unite(store, intervals, intervals->at[i].start_ns, intervals->at[i].end_ns))
            return -1;
    return 0;
}

int intervals_join(struct store *store, const interval_array *a, const interval_array *b, interval_array *result)
{
    for (size_t i = 0, k = 0; i < a->count || k < b->count;) {
        bool from_a = k == b->count || (i < a->count && a->at[i].start_ns <= b->at[k].start_ns);
        const struct interval *next = from_a ? &a->at[i++] : &b->at[k++];
        if (intervals_unite(store, result, next->start_ns, next->end_ns))
            return -1;
    }
    return 0;
}

int intervals_subtract(struct store *store, const interval_array *set, const interval_array *holes,
                       interval_array *result)
{
    size_t first_hole = 0;
    array_each(interval, set) {
        int64_t start_ns = interval->start_ns;
        while (first_hole < holes->count && holes->at[first_hole].end_ns <= start_ns)
            first_hole++;
        for (size_t i = first_hole; i < holes->count && holes->at[i].start_ns < interval->end_ns; i++) {
            if (intervals_unite(store, result, start_ns, holes->at[i].start_ns))
                return -1;
            start_ns = holes->at[i].end_ns;
        }
        if (start_ns < interval->end_ns && intervals_unite(store, result, start_ns, interval->end_ns))
            return -1;
    }
    return 0;
}

bool intervals_hold(const interval_array *set, int64_t ns)
{
    return intervals_touch(set, ns, ns);
}

bool intervals_touch(const interval_array *set, int64_t start_ns, int64_t end_ns)
{
    size_t ended = COUNT_LEADING(interval, set, interval->end_ns <= start_ns);
    return ended < set->count && set->at[ended].start_ns <= end_ns;
}

struct interval intervals_hull(const interval_array *set)
{
    if (!set->count)
        return NO_INTERVAL;
    return (struct interval){.start_ns = set->at[0].start_ns, .end_ns = array_last(set)->end_ns};
}
