/*
 * A stable sort for records that are nearly in order, as logs are: local disorder is mended in place, and only the
 * overlap of two runs is merged. It takes linear time on such input, n log n at worst, and reads memory in sequence.
 */
#ifndef COMMON_SORT_H
#define COMMON_SORT_H

#include "common/map.h"
#include "common/search.h"

typedef bool sort_before(const void *a, const void *b);

enum { SORT_REACH = 24, SORT_LARGEST_RECORD = 256 };

/* Extends the run that starts at `first` for as long as each record's place is within reach. Returns its end. */
ALWAYS_INLINE size_t sort_run(char *at, size_t first, size_t count, size_t size, sort_before *before)
{
    for (size_t i = first + 1; i < count; i++) {
        char *record = at + i * size, held[SORT_LARGEST_RECORD];
        if (!before(record, record - size))
            continue;
        if (i - first > SORT_REACH && before(record, record - (SORT_REACH + 1) * size))
            return i;
        memcpy(held, record, size);
        for (; record > at + first * size && before(held, record - size); record -= size)
            memcpy(record, record - size, size);
        memcpy(record, held, size);
    }
    return count;
}

struct sort_buffer {
    struct store *store;
    char *at;
    size_t capacity;
};

ALWAYS_INLINE int sort_merge(struct sort_buffer *buffer, char *at, size_t first, size_t middle, size_t end, size_t size,
                             sort_before *before)
{
    char *right = at + middle * size;
    first = FIRST_FAILING(i, first, middle, !before(right, at + i * size));
    if (first == middle)
        return 0;
    if (middle - first > buffer->capacity &&
        store_grow(buffer->store, &buffer->at, &buffer->capacity, middle - first, size))
        return -1;
    char *out = at + first * size, *left = buffer->at, *left_end = left + (middle - first) * size;
    memcpy(left, out, (middle - first) * size);
    for (; left < left_end && right < at + end * size; out += size) {
        /* Without a branch, since which side comes next cannot be predicted. */
        bool from_right = before(right, left);
        memcpy(out, from_right ? right : left, size);
        right += from_right * size;
        left += !from_right * size;
    }
    memcpy(out, left, (size_t)(left_end - left));
    return 0;
}

ALWAYS_INLINE int sort_records(struct store *store, void *at, size_t count, size_t size, sort_before *before)
{
    struct sort_buffer buffer = {.store = store};
    size_t starts[64], depth = 0;
    int result = 0;
    for (size_t end = 0, runs = 1; end < count && !result; runs++) {
        starts[depth++] = end;
        end = sort_run(at, end, count, size, before);
        /* Merges as a binary counter carries, and everything at the end. */
        for (size_t carry = runs; depth > 1 && (carry % 2 == 0 || end == count) && !result; carry /= 2, depth--)
            result = sort_merge(&buffer, at, starts[depth - 2], starts[depth - 1], end, size, before);
    }
    store_free(store, buffer.at);
    return result;
}

/*
 * Defines `static int NAME(struct store *, TYPE *at, size_t count)`, which returns -1 without memory. BEFORE is an
 * expression in `a` and `b`, both `const TYPE *`, that is true when a goes strictly before b.
 */
#define DEFINE_SORT(name, type, before)                                          \
    _Static_assert(sizeof(type) <= SORT_LARGEST_RECORD, "sort indexes instead"); \
    static inline bool name##_before(const void *left, const void *right)        \
    {                                                                            \
        const __typeof__(type) *a = left, *b = right;                            \
        return before;                                                           \
    }                                                                            \
    static int name(struct store *store, __typeof__(type) *at, size_t count)     \
    {                                                                            \
        return sort_records(store, at, count, sizeof(type), name##_before);      \
    }

/* For BEFORE: the lower `field` goes first, and between equals `otherwise` decides. */
#define BY_FIELD(field, otherwise) (a->field != b->field ? a->field < b->field : (otherwise))

#endif
