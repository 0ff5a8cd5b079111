/* Hash tables in a store: a map from 64-bit keys to indexes, and a set that gives equal records one index. */
#ifndef COMMON_MAP_H
#define COMMON_MAP_H

#include "common/bytes.h"
#include "common/store.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

static inline uint64_t hash_mix(uint64_t value)
{
    __uint128_t product = (__uint128_t)(value ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

ALWAYS_INLINE uint64_t hash_bytes(const void *bytes, size_t length)
{
    uint64_t hash = length, tail = 0;
    size_t i = 0;
    for (; i + 8 <= length; i += 8)
        hash = hash_mix(hash ^ load_u64(bytes, i));
    if (i == length)
        return hash;
    memcpy(&tail, (const char *)bytes + i, length - i);
    return hash_mix(hash ^ tail);
}

/*
 * For a record whose size is known when compiling. One that was just built field by field is read in 32-bit words,
 * since a wider load must wait until the stores under it are done.
 */
ALWAYS_INLINE uint64_t hash_record(const void *record, size_t size)
{
    if (size > 64 || size % 4)
        return hash_bytes(record, size);
    uint64_t sum = 0, factor = 1;
#pragma GCC unroll 16
    for (size_t i = 0; i < size; i += 4)
        sum += load_u32(record, i) * (factor *= 0x9e3779b97f4a7c15);
    return hash_mix(sum);
}

/* Starts as {0}. */
struct map {
    struct map_entry {
        uint64_t key;
        uint32_t value, used;
    } * entries;
    size_t mask, count;
};

int map_grow(struct store *store, struct map *map);
void map_free(struct store *store, struct map *map);

static inline struct map_entry *map_probe(const struct map *map, uint64_t key)
{
    size_t i = hash_mix(key) & map->mask;
    while (map->entries[i].used && map->entries[i].key != key)
        i = (i + 1) & map->mask;
    return &map->entries[i];
}

/* NO_INDEX if the key is absent. */
static inline uint32_t map_get(const struct map *map, uint64_t key)
{
    if (!map->entries)
        return NO_INDEX;
    const struct map_entry *entry = map_probe(map, key);
    return entry->used ? entry->value : NO_INDEX;
}

/* The key's value, which starts as NO_INDEX. The pointer holds until the next call. NULL without memory. */
static inline uint32_t *map_slot(struct store *store, struct map *map, uint64_t key)
{
    if (map->count >= map->mask / 2 && map_grow(store, map))
        return NULL;
    struct map_entry *entry = map_probe(map, key);
    if (!entry->used) {
        *entry = (struct map_entry){.key = key, .value = NO_INDEX, .used = true};
        map->count++;
    }
    return &entry->value;
}

static inline int map_put(struct store *store, struct map *map, uint64_t key, uint32_t value)
{
    uint32_t *slot = map_slot(store, map, key);
    if (!slot)
        return -1;
    *slot = value;
    return 0;
}

/* The index in an ARRAY that a key maps to. For a new key the last argument is appended. NO_INDEX without memory. */
#define map_intern(store, map, key, array, ...)                                         \
    __extension__({                                                                     \
        uint32_t *interned = map_slot(store, map, key);                                 \
        if (interned && *interned == NO_INDEX && !array_add(store, array, __VA_ARGS__)) \
            *interned = (uint32_t)(array)->count - 1;                                   \
        interned ? *interned : NO_INDEX;                                                \
    })

/* The index over an array of distinct records. Starts as {0}. */
struct set {
    struct set_entry {
        uint32_t hash, number; /* the index plus 1; 0 is a free entry */
    } * entries;
    size_t mask;
};

int set_grow(struct store *store, struct set *set);
void set_free(struct store *store, struct set *set);

ALWAYS_INLINE uint32_t set_find_or_append(struct store *store, struct set *set, void *at, size_t *count,
                                          const void *record, size_t size)
{
    if (*count >= set->mask / 2 && set_grow(store, set))
        return NO_INDEX;
    uint32_t hash = (uint32_t)hash_record(record, size);
    for (size_t i = hash & set->mask;; i = (i + 1) & set->mask) {
        struct set_entry *entry = &set->entries[i];
        if (!entry->number) {
            memcpy((char *)at + *count * size, record, size);
            *entry = (struct set_entry){.hash = hash, .number = (uint32_t)++ * count};
            return entry->number - 1;
        }
        if (entry->hash == hash && memcmp((char *)at + (entry->number - 1) * size, record, size) == 0)
            return entry->number - 1;
    }
}

/*
 * The index of a record in the array, where it is appended if new; NO_INDEX without memory. It must have no padding.
 * `1 ? record : at` makes the compiler check that both have one type.
 */
#define set_intern(store, set, array, record)                                                       \
    (array_reserve(store, array, (array)->count + 1)                                                \
         ? NO_INDEX                                                                                 \
         : set_find_or_append(store, set, (array)->at, &(array)->count, 1 ? (record) : (array)->at, \
                              sizeof *(array)->at))

#endif
