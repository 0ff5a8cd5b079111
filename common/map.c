#include "common/map.h"

enum { FIRST_SIZE = 64 };

int map_grow(struct store *store, struct map *map)
{
    size_t size = MAX(2 * (map->mask + 1), FIRST_SIZE);
    struct map grown = {
        .entries = store_alloc_table(store, size, sizeof *grown.entries), .mask = size - 1, .count = map->count};
    if (!grown.entries)
        return -1;
    for (size_t i = 0; map->entries && i <= map->mask; i++)
        if (map->entries[i].used)
            *map_probe(&grown, map->entries[i].key) = map->entries[i];
    store_free(store, map->entries);
    *map = grown;
    return 0;
}

void map_free(struct store *store, struct map *map)
{
    store_free(store, map->entries);
    *map = (struct map){0};
}

int set_grow(struct store *store, struct set *set)
{
    size_t size = MAX(2 * (set->mask + 1), FIRST_SIZE);
    struct set grown = {.entries = store_alloc_table(store, size, sizeof *grown.entries), .mask = size - 1};
    if (!grown.entries)
        return -1;
    for (size_t i = 0; set->entries && i <= set->mask; i++) {
        if (!set->entries[i].number)
            continue;
        size_t j = set->entries[i].hash & grown.mask;
        while (grown.entries[j].number)
            j = (j + 1) & grown.mask;
        grown.entries[j] = set->entries[i];
    }
    store_free(store, set->entries);
    *set = grown;
    return 0;
}

void set_free(struct store *store, struct set *set)
{
    store_free(store, set->entries);
    *set = (struct set){0};
}
