/* The one binary search. It is a macro, so that its condition is typed and inlined like a hand-written loop's. */
#ifndef COMMON_SEARCH_H
#define COMMON_SEARCH_H

#include <stddef.h>

/*
 * The first `index` in [first, end) for which `condition`, an expression in `index`, is false; `end` if there is none.
 * The condition must hold up to some index and fail from there on.
 */
#define FIRST_FAILING(index, first, end, condition)                     \
    __extension__({                                                     \
        size_t search_low = (first), search_high = (end);               \
        while (search_low < search_high) {                              \
            size_t index = search_low + (search_high - search_low) / 2; \
            if (condition)                                              \
                search_low = (index) + 1;                               \
            else                                                        \
                search_high = (index);                                  \
        }                                                               \
        search_low;                                                     \
    })

/*
 * How many leading elements of a sorted ARRAY satisfy `condition`, an expression in the pointer `item`:
 *
 *     size_t started = COUNT_LEADING(task, &device->tasks, task->start_ns <= ns);
 */
#define COUNT_LEADING(item, array, condition)                                              \
    FIRST_FAILING(search_index, 0, (array)->count, __extension__({                         \
                      const __typeof__(*(array)->at) *(item) = &(array)->at[search_index]; \
                      (condition);                                                         \
                  }))

#endif
