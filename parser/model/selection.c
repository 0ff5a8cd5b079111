#include "parser/model/selection.h"

#include <fnmatch.h>
#include <string.h>

#include "common/bytes.h"

static bool ends_well_before(uint64_t last, uint64_t first)
{
    return last < first && first - last > 1;
}

bool numbers_add(struct numbers *numbers, uint64_t first, uint64_t last)
{
    size_t place = 0;
    while (place < numbers->count && ends_well_before(numbers->at[place].last, first))
        place++;
    size_t end = place;
    for (; end < numbers->count && !ends_well_before(last, numbers->at[end].first); end++) {
        first = MIN(first, numbers->at[end].first);
        last = MAX(last, numbers->at[end].last);
    }
    size_t count = numbers->count - (end - place) + 1;
    if (count > MOST_CHOICES)
        return false;
    memmove(numbers->at + place + 1, numbers->at + end, (numbers->count - end) * sizeof *numbers->at);
    numbers->at[place] = (struct number_range){.first = first, .last = last};
    numbers->count = count;
    return true;
}

uint32_t numbers_find(const struct numbers *numbers, uint64_t number)
{
    if (!numbers->count)
        return 0;
    for (uint32_t i = 0; i < numbers->count; i++)
        if (numbers->at[i].first <= number && number <= numbers->at[i].last)
            return i;
    return NO_INDEX;
}

bool name_matches(const char *pattern, const char *name)
{
    return strcasestr(name, pattern) || fnmatch(pattern, name, FNM_CASEFOLD) == 0;
}
