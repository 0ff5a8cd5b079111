/* The frequency of a device's AI cores over time, and the L2 cache rates of its tasks. */
#include <math.h>

#include "common/sort.h"
#include "parser/model/load.h"
#include "parser/model/pmu.h"
#include "parser/model/task_index.h"

DEFINE_SORT(sort_frequencies, struct frequency, a->ns < b->ns)

static int add_frequencies(void *context, struct reader *reader, const uint8_t *record)
{
    struct device *device = context;
    struct frequency_entry entries[FREQUENCY_ENTRIES];
    size_t count = decode_frequencies(reader, record, entries);
    for (size_t i = 0; i < count; i++)
        if (array_add(device->folder->capture->store, &device->frequencies,
                      (struct frequency){clock_ns(&device->folder->device_clock, entries[i].tick), entries[i].mhz}))
            return -1;
    return 0;
}

int read_frequencies(struct load *load, struct device *device)
{
    const struct folder *folder = device->folder;
    if (!load->model->capture.chip->has_frequency_log)
        return 0;
    if (array_add(load->store, &device->frequencies, (struct frequency){INT64_MIN, (uint32_t)folder->core_mhz}) ||
        read_records(folder_source(device->folder, "lpmFreqConv.data"), &frequency_format, add_frequencies, device) ||
        read_records(folder_source(device->folder, "lpmInfoConv.data"), &frequency_format, add_frequencies, device) ||
        sort_frequencies(load->store, device->frequencies.at, device->frequencies.count))
        return -1;
    /* The driver sends its history too, which only decides the first value. */
    struct frequency *kept = device->frequencies.at;
    array_each(entry, &device->frequencies) {
        if (entry->ns <= MAX(folder->start_ns, folder->device_clock.ns))
            *kept = (struct frequency){folder->start_ns, entry->mhz};
        else if (entry->mhz != kept->mhz)
            *++kept = *entry;
    }
    device->frequencies.count = (size_t)(kept - device->frequencies.at) + 1;
    return 0;
}

/* The events that sum to a count. The vendor's table has no hit rate on STARS chips. */
static const struct cache_events {
    const char *requests, *hits, *victims;
} cache_events[PMU_FAMILY_COUNT] = {
    [PMU_910] = {"0x59", "0x5b", "0x5c"},   [PMU_310P] = {"0x78,0x79", "0x6a", "0x71"},
    [PMU_910B] = {"0xfb,0xfc", "", "0x9c"}, [PMU_310B] = {"0xfb,0xfc", "", "0x9c"},
    [PMU_950] = {"0x0", "", "0x74,0x75"},
};

struct cache_reading {
    const struct model *model;
    struct device *device;
    unsigned requests, hits, victims; /* a bit for each counter; 0 if an event was not collected */
    struct task_index next_task;
    uint32_t *later_task;
};

static unsigned counters_of(const struct event_list *collected, const char *events)
{
    struct event_list wanted;
    unsigned bits = 0;
    parse_events(events, &wanted);
    for (size_t i = 0; i < wanted.count; i++) {
        size_t position = event_position(collected, wanted.events[i]);
        if (position >= MIN(collected->count, CACHE_COUNTERS))
            return 0;
        bits |= 1u << position;
    }
    return bits;
}

static double rate_of(const uint64_t *counters, unsigned above, unsigned below)
{
    double sums[2] = {0, 0};
    for (size_t i = 0; i < CACHE_COUNTERS; i++) {
        sums[0] += above >> i & 1 ? (double)counters[i] : 0;
        sums[1] += below >> i & 1 ? (double)counters[i] : 0;
    }
    return !above || !below ? NAN : sums[1] == 0 ? 0 : sums[0] / sums[1];
}

/* The records have no time, so each takes the next run with its ids, and the last run serves for any more. */
static int add_cache_rates(void *context, struct reader *reader, const uint8_t *record)
{
    struct cache_reading *reading = context;
    uint64_t counters[CACHE_COUNTERS];
    struct task_key key = decode_cache(reader, record, counters);
    struct cache_rates rates = {rate_of(counters, reading->hits, reading->requests),
                                rate_of(counters, reading->victims, reading->requests),
                                key.id,
                                key.stream,
                                UNKNOWN_TEXT,
                                NO_TIME};
    uint32_t *run = task_index_find(&reading->next_task, key, 0);
    if (run && *run != NO_INDEX) {
        const struct task *task = &reading->device->tasks.at[*run];
        rates.op_name = task_op(reading->model, task)->name;
        rates.start_ns = task->start_ns;
        *run = reading->later_task[*run] == NO_INDEX ? *run : reading->later_task[*run];
    }
    return array_add(reading->model->store, &reading->device->cache_rates, rates);
}

int read_cache_rates(struct load *load, struct device *device)
{
    struct source *source = folder_source(device->folder, "l2_cache.data");
    if (!source)
        return 0;
    const struct cache_events *events = &cache_events[load->model->capture.chip->pmu];
    struct event_list collected;
    parse_events(folder_setting(device->folder, "l2CacheTaskProfilingEvents"), &collected);
    struct cache_reading reading = {load->model,
                                    device,
                                    counters_of(&collected, events->requests),
                                    counters_of(&collected, events->hits),
                                    counters_of(&collected, events->victims),
                                    .next_task = {.store = load->store},
                                    store_alloc(load->store, device->tasks.count, sizeof(uint32_t))};
    if (!reading.later_task)
        return -1;
    for (size_t i = device->tasks.count; i-- > 0;) {
        const struct task *task = &device->tasks.at[i];
        if (task_op(load->model, task)->flags & OP_DESCRIBED &&
            task_index_prepend(&reading.next_task, (struct task_key){task->id & UINT16_MAX, task->stream, NO_CONTEXT},
                               0, (uint32_t)i, reading.later_task))
            return -1;
    }
    int result = read_records(source, &cache_format, add_cache_rates, &reading);
    task_index_free(&reading.next_task);
    store_free(load->store, reading.later_task);
    return result;
}
