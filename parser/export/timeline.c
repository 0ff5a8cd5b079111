#include "parser/export/timeline.h"

#include <stdarg.h>

uint32_t timeline_process(struct timeline *timeline, struct process process)
{
    array_each(known, &timeline->processes)
        if (known->pid == process.pid)
            return (uint32_t)(known - timeline->processes.at);
    if (array_add(timeline->store, &timeline->processes, process))
        return NO_INDEX;
    return (uint32_t)timeline->processes.count - 1;
}

int timeline_lane(struct timeline *timeline, uint32_t process, uint64_t tid, const char *format, ...)
{
    if (process == NO_INDEX)
        return -1;
    uint32_t *known = map_slot(timeline->store, &timeline->known_lanes, hash_mix(process) ^ tid);
    if (!known)
        return -1;
    if (*known != NO_INDEX)
        return 0;
    *known = (uint32_t)timeline->lanes.count;
    char name[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    struct lane lane = {.process = process, .tid = tid, .name = store_printf(timeline->store, "%s", name)};
    if (!lane.name)
        return -1;
    return array_add(timeline->store, &timeline->lanes, lane);
}

int timeline_add(struct timeline *timeline, struct series series)
{
    if (series.process == NO_INDEX)
        return -1;
    return array_add(timeline->store, &timeline->series, series);
}

int timeline_keep(struct timeline *timeline,
                  bool (*keep)(const void *context, const struct process *process, const struct series *series),
                  const void *context)
{
    struct timeline kept = {.store = timeline->store, .strings = timeline->strings};
    uint32_t *moved = store_indexes(timeline->store, timeline->processes.count);
    if (!moved)
        return -1;
    array_each(series, &timeline->series) {
        struct series copy = *series;
        const struct process *process = &timeline->processes.at[series->process];
        if (!keep(context, process, series))
            continue;
        copy.process = moved[series->process] = timeline_process(&kept, *process);
        if (timeline_add(&kept, copy))
            return -1;
    }
    array_each(lane, &timeline->lanes)
        if (moved[lane->process] != NO_INDEX && timeline_lane(&kept, moved[lane->process], lane->tid, "%s", lane->name))
            return -1;
    *timeline = kept;
    return 0;
}
