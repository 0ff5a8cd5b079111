/* What the L2 cache and the TLB counted during each task, from l2_cache.data and socpmu.data. */
#include <math.h>

#include "parser/model/load.h"
#include "parser/model/pmu.h"
#include "parser/model/task_index.h"

/*
 * The events that sum to a count, from the vendor's published parser; the rates are unconfirmed. Its table has no hit
 * rate on STARS chips.
 */
static const struct cache_events {
    const char *requests, *hits, *victims;
} cache_events[PMU_FAMILY_COUNT] = {
    [PMU_910] = {"0x59", "0x5b", "0x5c"},   [PMU_310P] = {"0x78,0x79", "0x6a", "0x71"},
    [PMU_910B] = {"0xfb,0xfc", "", "0x9c"}, [PMU_310B] = {"0xfb,0xfc", "", "0x9c"},
    [PMU_950] = {"0x0", "", "0x74,0x75"},
};

static const struct cache_events tlb_events = {.requests = "0x8a", .hits = "0x8c,0x8d", .victims = "0x2"};

/* The same as counters: a bit for each, and 0 if an event was not collected. */
struct cache_counters {
    unsigned requests, hits, victims;
};

struct cache_reading {
    const struct model *model;
    struct device *device;
    struct cache_counters cache, tlb;
    struct run_order {
        struct task_index next_task;
        uint32_t *later_task; /* NULL until a record needs it */
    } orders[SOC_COUNT_KINDS];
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

static double sum_of(const uint64_t *counters, unsigned bits)
{
    double sum = 0;
    for (size_t i = 0; i < CACHE_COUNTERS; i++)
        if (bits >> i & 1)
            sum += (double)counters[i];
    return sum;
}

static double rate_of(const uint64_t *counters, unsigned above, unsigned below)
{
    if (!above || !below)
        return NAN;
    double requests = sum_of(counters, below);
    return requests > 0 ? sum_of(counters, above) / requests : 0;
}

static struct cache_counters find_counters(const char *setting, const struct cache_events *events)
{
    struct event_list collected;
    parse_events(setting, &collected);
    return (struct cache_counters){.requests = counters_of(&collected, events->requests),
                                   .hits = counters_of(&collected, events->hits),
                                   .victims = counters_of(&collected, events->victims)};
}

/* Records have 16 bits of an id, except those of socpmu.data on a chip with wide ids, where the id alone decides. */
static struct task_key order_key(bool by_id, uint32_t id, uint16_t stream)
{
    if (by_id)
        return whole_task_key(id, NO_STREAM);
    return whole_task_key(id & UINT16_MAX, stream);
}

static int order_runs(const struct cache_reading *reading, struct run_order *order, bool by_id)
{
    const task_array *tasks = &reading->device->tasks;
    order->next_task.store = reading->model->store;
    order->later_task = store_alloc(reading->model->store, tasks->count, sizeof *order->later_task);
    if (!order->later_task)
        return -1;
    for (size_t i = tasks->count; i-- > 0;)
        if (task_op(reading->model, &tasks->at[i])->flags & OP_DESCRIBED &&
            task_index_prepend(&order->next_task, order_key(by_id, tasks->at[i].id, tasks->at[i].stream), 0,
                               (uint32_t)i, order->later_task))
            return -1;
    return 0;
}

/* The records have no time, so each takes the next run with its ids, and the last run serves for any more. */
static int add_counts(struct cache_reading *reading, struct run_order *order, const struct soc_record *record,
                      bool by_id)
{
    struct store *store = reading->model->store;
    struct device *device = reading->device;
    const struct cache_counters *bits = record->kind == SOC_TLB ? &reading->tlb : &reading->cache;
    struct soc_counts counts = {.tlb_hit_rate = rate_of(record->counters, bits->hits, bits->requests),
                                .tlb_miss_rate = rate_of(record->counters, bits->victims, bits->requests),
                                .page_faults = record->counters[0],
                                .task = record->key.id,
                                .stream = record->key.stream,
                                .op_name = UNKNOWN_TEXT,
                                .start_ns = NO_TIME};
    if (!order->later_task && order_runs(reading, order, by_id))
        return -1;
    uint32_t *run = task_index_find(&order->next_task, order_key(by_id, record->key.id, record->key.stream), 0);
    if (run && *run != NO_INDEX) {
        const struct task *task = &device->tasks.at[*run];
        counts.op_name = task_op(reading->model, task)->name;
        counts.start_ns = task->start_ns;
        counts.stream = task->stream;
        if (order->later_task[*run] != NO_INDEX)
            *run = order->later_task[*run];
    }
    if (record->kind == SOC_TLB)
        return array_add(store, &device->samples.tlb, counts);
    if (record->kind == SOC_PAGE_FAULTS)
        return array_add(store, &device->samples.page_faults, counts);
    return array_add(store, &device->cache_rates,
                     (struct cache_rates){.hit = counts.tlb_hit_rate,
                                          .victim = counts.tlb_miss_rate,
                                          .task = counts.task,
                                          .stream = counts.stream,
                                          .op_name = counts.op_name,
                                          .start_ns = counts.start_ns});
}

static int add_cache_record(void *context, struct reader *reader, const uint8_t *record)
{
    struct cache_reading *reading = context;
    struct soc_record counts = {.kind = SOC_CACHE};
    counts.key = decode_cache(reader, record, counts.counters);
    return add_counts(reading, &reading->orders[0], &counts, false);
}

static int add_soc_record(void *context, struct reader *reader, const uint8_t *record)
{
    struct cache_reading *reading = context;
    struct soc_record counts;
    if (!decode_soc_counts(reader, record, &counts))
        return 0;
    return add_counts(reading, &reading->orders[counts.kind], &counts, reading->model->capture.chip->has_wide_task_ids);
}

int read_cache_rates(struct load *load, struct device *device)
{
    /* Such as HA:0x00,0x81;SMMU:0x2,0x8a. */
    const char *tlb = strcasestr(folder_setting(device->folder, "npuEvents"), "SMMU:");
    struct cache_reading reading = {.model = load->model,
                                    .device = device,
                                    .cache = find_counters(folder_setting(device->folder, "l2CacheTaskProfilingEvents"),
                                                           &cache_events[load->model->capture.chip->pmu]),
                                    .tlb = find_counters(tlb ? tlb + strlen("SMMU:") : "", &tlb_events)};
    int failed =
        read_records(folder_source(device->folder, "l2_cache.data"), &cache_format, add_cache_record, &reading) ||
        read_records(folder_source(device->folder, "socpmu.data"), &soc_counts_format, add_soc_record, &reading);
    for (struct run_order *order = reading.orders; order < reading.orders + SOC_COUNT_KINDS; order++) {
        if (order->later_task)
            task_index_free(&order->next_task);
        store_free(load->store, order->later_task);
    }
    return -failed;
}
