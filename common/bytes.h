/* Little-endian fields at any alignment, and the smallest helpers that everything uses. */
#ifndef COMMON_BYTES_H
#define COMMON_BYTES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == 8, "64-bit little-endian only");

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

#define DEFINE_FIELD_ACCESS(name, type)                                    \
    static inline type load_##name(const void *record, size_t offset)      \
    {                                                                      \
        type value;                                                        \
        memcpy(&value, (const char *)record + offset, sizeof value);       \
        return value;                                                      \
    }                                                                      \
    static inline void put_##name(void *record, size_t offset, type value) \
    {                                                                      \
        memcpy((char *)record + offset, &value, sizeof value);             \
    }

DEFINE_FIELD_ACCESS(u8, uint8_t)
DEFINE_FIELD_ACCESS(u16, uint16_t)
DEFINE_FIELD_ACCESS(u32, uint32_t)
DEFINE_FIELD_ACCESS(u64, uint64_t)
DEFINE_FIELD_ACCESS(i64, int64_t)
DEFINE_FIELD_ACCESS(f64, double)

/* Whether a value is below 2 to the power of `bits`. */
static inline bool fits_bits(uint64_t value, unsigned bits)
{
    return value >> bits == 0;
}

/* For sums of durations, which a damaged input can make as large as it likes. */
static inline int64_t add_saturating(int64_t a, int64_t b)
{
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

#endif
