/*
 * The one allocator for everything that grows with the input. It owns its blocks, so closing it is all the cleanup
 * that an error path needs, and past a memory limit it backs large blocks with temporary files. Thread-safe.
 *
 * A function that can fail only for lack of memory returns -1 or NULL without a message: store_failure() has it.
 */
#ifndef COMMON_STORE_H
#define COMMON_STORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

/* Arrays link by 32-bit index, and this one is never valid. */
#define NO_INDEX UINT32_MAX

struct store;

/*
 * The limit is on all stores of the process together, so each is given the whole of it. 0 means half of what the
 * cgroup or the machine allows. Temporary files go to $TMPDIR or /var/tmp.
 */
struct store *store_open(size_t limit_bytes);
/* The limit in force. */
size_t store_limit(const struct store *store);
void store_close(struct store *store);

/* Zeroed. */
void *store_alloc(struct store *store, size_t count, size_t size);
/* The same for a hash table. Its pages are used in no order, so it is the last to move to a file. */
void *store_alloc_table(struct store *store, size_t count, size_t size);
/* An array of indexes, all NO_INDEX. */
uint32_t *store_indexes(struct store *store, size_t count);
/* What is added is not zeroed. On failure the block stays as it was. */
void *store_resize(struct store *store, void *data, size_t count, size_t size);
void store_free(struct store *store, void *data);
char *store_printf(struct store *store, const char *format, ...) PRINTF_LIKE(2);

/* Returns -1 and the cause if any allocation has failed, else 0. */
int store_failure(struct store *store, struct error *error);

/* A growing array in a store. It starts as {0}; the macros take its address and evaluate it more than once. */
#define ARRAY(type)             \
    struct {                    \
        type *at;               \
        size_t count, capacity; \
    }

/* Grows the array whose `at` and `capacity` are given. Returns 0 or -1. */
int store_grow(struct store *store, void *at_address, size_t *capacity, size_t wanted, size_t size);

#define array_reserve(store, array, wanted) \
    ((wanted) <= (array)->capacity ? 0      \
                                   : store_grow(store, &(array)->at, &(array)->capacity, wanted, sizeof *(array)->at))
/* Appends a value, and yields 0 or -1. */
#define array_add(store, array, ...)                 \
    (array_reserve(store, array, (array)->count + 1) \
         ? -1                                        \
         : ((array)->at[(array)->count] = (__VA_ARGS__), (array)->count++, 0))
#define array_free(store, array) \
    (store_free(store, (array)->at), (array)->at = NULL, (array)->count = (array)->capacity = 0)
#define array_last(array) (&(array)->at[(array)->count - 1])
/* The array must not grow inside the loop. */
#define array_each(item, array)                                                                                   \
    for (__typeof__(((void)0, (array)->at))(item) = (array)->at; (item) && (item) < (array)->at + (array)->count; \
         (item)++)

/* Keeps the elements of an array for which `condition`, an expression in `item`, holds. */
#define KEEP_IF(array, item, condition)        \
    do {                                       \
        size_t kept = 0;                       \
        array_each(item, array)                \
            if (condition)                     \
                (array)->at[kept++] = *(item); \
        (array)->count = kept;                 \
    } while (0)

#endif
