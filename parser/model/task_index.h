/*
 * From a task's key to an index. Task ids of a stream come in sequence, so neighbours share a page: most look-ups
 * need no hashing, and memory is touched in order.
 */
#ifndef PARSER_MODEL_TASK_INDEX_H
#define PARSER_MODEL_TASK_INDEX_H

#include "common/map.h"
#include "parser/decode/device.h"

enum { PAGE_BITS = 4, PAGE_SLOTS = 1 << PAGE_BITS };

/* Starts with `store` set. */
struct task_index {
    struct store *store;
    struct map pages;
    ARRAY(uint32_t) slots;
    uint64_t last_key;
    uint32_t last_page; /* its first slot plus 1; 0 before the first look-up */
};

static inline uint64_t page_key(struct task_key key, uint32_t batch)
{
    return (uint64_t)key.stream << 48 ^ (uint64_t)key.context << 32 ^ ((uint64_t)batch << 16 ^ key.id) >> PAGE_BITS;
}

/* NULL if no key near this one was ever added. */
static inline uint32_t *task_index_find(struct task_index *index, struct task_key key, uint32_t batch)
{
    uint64_t wanted = page_key(key, batch);
    if (wanted != index->last_key || !index->last_page) {
        index->last_key = wanted;
        index->last_page = map_get(&index->pages, wanted) + 1;
    }
    return index->last_page ? &index->slots.at[index->last_page - 1 + key.id % PAGE_SLOTS] : NULL;
}

/* The key's slot, which starts as NO_INDEX. The pointer holds until the next call. NULL without memory. */
static inline uint32_t *task_index_slot(struct task_index *index, struct task_key key, uint32_t batch)
{
    uint32_t *slot = task_index_find(index, key, batch);
    size_t first = index->slots.count;
    if (slot)
        return slot;
    if (array_reserve(index->store, &index->slots, first + PAGE_SLOTS) ||
        map_put(index->store, &index->pages, index->last_key, (uint32_t)first))
        return NULL;
    memset(index->slots.at + first, 0xff, PAGE_SLOTS * sizeof *slot);
    index->slots.count += PAGE_SLOTS;
    return index->slots.at + first + key.id % PAGE_SLOTS;
}

/* Puts `item` at the head of its key's chain. Adding items from the last to the first leaves chains in order. */
static inline int task_index_prepend(struct task_index *index, struct task_key key, uint32_t batch, uint32_t item,
                                     uint32_t *next)
{
    uint32_t *slot = task_index_slot(index, key, batch);
    if (!slot)
        return -1;
    next[item] = *slot;
    *slot = item;
    return 0;
}

static inline void task_index_free(struct task_index *index)
{
    map_free(index->store, &index->pages);
    array_free(index->store, &index->slots);
    index->last_page = 0;
}

#endif
