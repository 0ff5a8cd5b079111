/*
 * Gives each counter record of a STARS chip to the task within which it ended, both ends included (checked on real 910B
 * captures). Times are still ticks.
 */
#include "parser/model/counters.h"

#include <inttypes.h>

#include "parser/model/task_index.h"

/* The sum of a MIX kernel's records from the side that does not lead. */
struct partner {
    uint32_t task, records;
    struct pmu_counts counts;
};

struct attaching {
    struct load *load;
    struct store *store;
    struct device *device;
    const struct log_family *family;
    unsigned counter_count;
    struct task_index next_task; /* the first of a key that later records may belong to */
    uint32_t *later_task;
    ARRAY(struct partner) partners;
    struct map partner_of_task;
    uint64_t homeless, last_homeless_tick;
};

static uint32_t *save_counts(uint32_t *words, struct counters_head head, const struct pmu_counts *counts)
{
    for (size_t i = 0; i <= head.count; i++) {
        uint64_t value = i ? counts->counters[i - 1] : counts->cycles;
        *words++ = (uint32_t)value;
        if (head.is_wide)
            *words++ = (uint32_t)(value >> 32);
    }
    return words;
}

static uint64_t all_bits(const struct pmu_counts *counts)
{
    uint64_t bits = counts->cycles;
    for (size_t i = 0; i < PMU_COUNTERS; i++)
        bits |= counts->counters[i];
    return bits;
}

uint32_t counters_save(struct store *store, struct device *device, struct task_counters *counters)
{
    size_t entry = MAX(device->pmu_words.count, 1);
    if (array_reserve(store, &device->pmu_words, entry + sizeof *counters / sizeof(uint32_t)))
        return 0;
    counters->head.is_wide = all_bits(&counters->lead) > UINT32_MAX ||
                             (counters->head.has_partner && all_bits(&counters->partner) > UINT32_MAX);
    uint32_t *words = device->pmu_words.at + entry;
    memcpy(words, &counters->head, sizeof counters->head);
    words = save_counts(words + 1, counters->head, &counters->lead);
    if (counters->head.has_partner)
        words = save_counts(words, counters->head, &counters->partner);
    device->pmu_words.count = (size_t)(words - device->pmu_words.at);
    return (uint32_t)entry;
}

void skip_homeless_counters(struct source *source, uint64_t count)
{
    account_skip_used(&source->account, count);
    if (count)
        ledger_add(&source->folder->ledger,
                   (struct finding){.kind = FINDING_PMU_WITHOUT_TASK, .count = count, .file = source->account.name},
                   COUNTED("counter record") " of no task in the device's log", WITH_PLURAL(count));
}

static uint32_t find_task(struct attaching *attaching, const struct pmu_record *pmu)
{
    const struct task *tasks = attaching->device->tasks.at;
    uint32_t *next = task_index_find(&attaching->next_task, pmu->key, 0);
    if (!next || *next == NO_INDEX)
        return NO_INDEX;
    for (uint32_t later; (later = attaching->later_task[*next]) != NO_INDEX &&
                         (uint64_t)tasks[later].start_ns <= pmu->end_tick &&
                         (tasks[*next].end_ns == NO_TIME || (uint64_t)tasks[*next].end_ns < pmu->end_tick);)
        *next = later;
    const struct task *task = &tasks[*next];
    bool inside = (uint64_t)task->start_ns <= pmu->end_tick &&
                  (task->end_ns == NO_TIME || pmu->end_tick <= (uint64_t)task->end_ns);
    return inside ? *next : NO_INDEX;
}

static int add_to_partner(struct attaching *attaching, uint32_t task, const struct pmu_counts *counts)
{
    uint32_t index = map_intern(attaching->store, &attaching->partner_of_task, task, &attaching->partners,
                                (struct partner){.task = task});
    if (index == NO_INDEX)
        return -1;
    struct partner *partner = &attaching->partners.at[index];
    partner->records++;
    partner->counts.cycles += counts->cycles;
    for (size_t i = 0; i < PMU_COUNTERS; i++)
        partner->counts.counters[i] += counts->counters[i];
    return 0;
}

static int attach(void *context, struct reader *reader, const uint8_t *record)
{
    struct attaching *attaching = context;
    struct pmu_record pmu;
    if (attaching->family == &wide_stars_logs && is_block_run(record))
        return add_block_run(attaching->load, attaching->device, reader, record);
    if (!attaching->family->decode_pmu(reader, record, &pmu))
        return 0;
    uint32_t index = find_task(attaching, &pmu);
    struct task *task = index == NO_INDEX ? NULL : &attaching->device->tasks.at[index];
    if (!task || (task->pmu && !pmu.is_partner)) {
        attaching->homeless++;
        attaching->last_homeless_tick = MAX(attaching->last_homeless_tick, pmu.end_tick);
        return 0;
    }
    if (pmu.is_partner)
        return add_to_partner(attaching, index, &pmu.counts);
    struct task_counters counters;
    counters.head = (struct counters_head){
        .side = pmu.side, .is_mix = pmu.is_mix, .overflowed = pmu.overflowed, .count = attaching->counter_count};
    counters.lead = pmu.counts;
    task->pmu = counters_save(attaching->store, attaching->device, &counters);
    return task->pmu ? 0 : -1;
}

static int join_partners(struct attaching *attaching)
{
    array_each(partner, &attaching->partners) {
        struct task *task = &attaching->device->tasks.at[partner->task];
        if (!task->pmu) {
            attaching->homeless += partner->records;
            continue;
        }
        struct task_counters counters;
        counters_load(attaching->device, task->pmu, &counters);
        counters.head.has_partner = true;
        counters.head.partner_records = MIN(partner->records, (1u << 22) - 1);
        counters.partner = partner->counts;
        task->pmu = counters_save(attaching->store, attaching->device, &counters);
        if (!task->pmu)
            return -1;
    }
    return 0;
}

static int attach_by_time(struct load *load, struct device *device, struct source *source,
                          const struct log_family *family)
{
    struct attaching attaching = {.load = load,
                                  .store = load->store,
                                  .device = device,
                                  .family = family,
                                  .counter_count = load->model->capture.chip->has_wide_task_ids ? PMU_COUNTERS : 8,
                                  .next_task = {.store = load->store},
                                  .later_task = store_alloc(load->store, device->tasks.count, sizeof(uint32_t))};
    if (!attaching.later_task)
        return -1;
    for (size_t i = device->tasks.count; i-- > 0;)
        if (task_index_prepend(&attaching.next_task, key_of_task(&device->tasks.at[i]), 0, (uint32_t)i,
                               attaching.later_task))
            return -1;
    if (read_records(source, &family->pmu_format, attach, &attaching) || join_partners(&attaching))
        return -1;
    skip_homeless_counters(source, attaching.homeless);
    load->devices[device->id].last_homeless_tick = attaching.last_homeless_tick;
    task_index_free(&attaching.next_task);
    store_free(load->store, attaching.later_task);
    array_free(load->store, &attaching.partners);
    map_free(load->store, &attaching.partner_of_task);
    return 0;
}

int attach_counters(struct load *load, struct device *device)
{
    const struct chip *chip = load->model->capture.chip;
    for (const struct log_family *const *family = log_families(chip); *family; family++) {
        struct source *source = folder_source(device->folder, (*family)->pmu_stem);
        const char *key = *family == &hwts_vector_logs ? "aiv_profiling_mode" : "ai_core_profiling_mode";
        if (!source || strcmp(folder_setting(device->folder, key), "sample-based") == 0)
            continue;
        if (chip->scheduler == SCHEDULER_HWTS && attach_counters_in_order(load, device, source, *family))
            return -1;
        if (chip->scheduler == SCHEDULER_STARS && attach_by_time(load, device, source, *family))
            return -1;
    }
    return 0;
}
