#include "parser/analysis/overhead.h"

#include "common/sort.h"

enum { MOST_NAMED = 3 };

DEFINE_SORT(sort_culprits, struct culprit, a->ns > b->ns)

int overhead_add(struct store *store, struct overhead *overhead, const char *name, int64_t ns)
{
    uint32_t index =
        map_intern(store, &overhead->index, (uintptr_t)name, &overhead->culprits, (struct culprit){.name = name});
    if (index == NO_INDEX)
        return -1;
    overhead->culprits.at[index].count++;
    overhead->culprits.at[index].ns += ns;
    overhead->count++;
    overhead->ns += ns;
    return 0;
}

void overhead_describe(struct store *store, struct overhead *overhead, struct text *out)
{
    size_t count = MIN(overhead->culprits.count, MOST_NAMED);
    sort_culprits(store, overhead->culprits.at, overhead->culprits.count);
    for (size_t i = 0; i < count; i++) {
        if (i)
            text_add(out, i + 1 < count ? ", " : " and ");
        text_printf(out, "%.120s (%s)", overhead->culprits.at[i].name, TIME_TEXT(overhead->culprits.at[i].ns));
    }
}
