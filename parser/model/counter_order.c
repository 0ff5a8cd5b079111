/*
 * Gives the counter records of an HWTS chip to their tasks. The records have no time, but on each stream they come in
 * the order of the runs. So they are laid over the runs twice, as early and as late as that order allows. Without loss
 * both agree. With loss, the early match holds up to the first loss and the late match from the last, and a record in
 * between on which they differ goes to no task rather than to the wrong one.
 */
#include <inttypes.h>

#include "parser/model/counters.h"
#include "parser/model/task_index.h"

enum { STREAMS = 1 << 11, COUNTERS = 8 };

struct ordered_record {
    struct task_key key;
    uint32_t entry;
    uint32_t task[2]; /* the early and the late match, or NO_INDEX */
};

struct ordering {
    struct load *load;
    struct device *device;
    const struct log_family *family;
    ARRAY(struct ordered_record) records;
    uint64_t losses;
    size_t first_loss, last_loss; /* the records that follow them; SIZE_MAX and 0 without loss */
};

static void follow_losses(struct ordering *ordering, const struct reader *reader)
{
    if (reader->losses == ordering->losses)
        return;
    ordering->losses = reader->losses;
    ordering->first_loss = MIN(ordering->first_loss, ordering->records.count);
    ordering->last_loss = ordering->records.count;
}

static int read_all(struct ordering *ordering, struct source *source)
{
    struct store *store = ordering->load->store;
    struct reader reader;
    if (reader_open(&reader, source, &ordering->family->pmu_format))
        return -1;
    int result = 0;
    for (const uint8_t *record; !result && (record = reader_next(&reader));) {
        struct pmu_record pmu;
        if (!ordering->family->decode_pmu(&reader, record, &pmu))
            continue;
        follow_losses(ordering, &reader);
        struct task_counters counters;
        counters.head =
            (struct counters_head){.on_vector_cores = ordering->family == &hwts_vector_logs, .count = COUNTERS};
        counters.lead = pmu.counts;
        uint32_t entry = counters_save(store, ordering->device, &counters);
        result =
            !entry || array_add(store, &ordering->records,
                                (struct ordered_record){.key = pmu.key, .entry = entry, .task = {NO_INDEX, NO_INDEX}});
    }
    /* A run that was killed may lack the last records of either stream. */
    reader.losses += source->folder->end_ns == NO_TIME || source->lacks_tail;
    follow_losses(ordering, &reader);
    if (reader_close(&reader) || result)
        return -1;
    return 0;
}

/* The index of a walk's step among `count` things. */
static size_t walked(size_t step, size_t count, bool from_back)
{
    return from_back ? count - 1 - step : step;
}

/* Walks records and tasks from the front, or if `late` from the back. */
static int match(struct ordering *ordering, bool late)
{
    const task_array *tasks = &ordering->device->tasks;
    struct store *store = ordering->load->store;
    struct task_index next_run = {.store = store};
    uint32_t *following = store_alloc(store, tasks->count, sizeof *following);
    size_t reached[STREAMS] = {0}; /* in steps of this walk */
    if (!following)
        return -1;
    for (size_t step = tasks->count; step-- > 0;) {
        const struct task *task = &tasks->at[walked(step, tasks->count, late)];
        bool can_count =
            task->device_type != DEVICE_TYPE_AI_CPU && (task->end_ns != NO_TIME || task->flags & TASK_BROKEN);
        if (can_count && task_index_prepend(&next_run, key_of_task(task), 0, (uint32_t)step, following))
            return -1;
    }
    for (size_t i = 0; i < ordering->records.count; i++) {
        struct ordered_record *record = &ordering->records.at[walked(i, ordering->records.count, late)];
        uint32_t *run = task_index_find(&next_run, record->key, 0);
        while (run && *run != NO_INDEX && *run < reached[record->key.stream] && following[*run] != NO_INDEX)
            *run = following[*run];
        if (!run || *run == NO_INDEX)
            continue;
        record->task[late] = (uint32_t)walked(*run, tasks->count, late);
        reached[record->key.stream] = MAX(reached[record->key.stream], *run + 1);
        *run = following[*run];
    }
    task_index_free(&next_run);
    store_free(store, following);
    return 0;
}

static uint32_t choose(const struct ordering *ordering, size_t index)
{
    const struct device_load *state = &ordering->load->devices[ordering->device->id];
    const struct task *tasks = ordering->device->tasks.at;
    uint32_t early = ordering->records.at[index].task[0], late = ordering->records.at[index].task[1];
    bool log_lost = state->loss_ticks.count;
    if (early == late)
        return early;
    if (!log_lost && !ordering->losses)
        return NO_INDEX;
    if (early != NO_INDEX && index < ordering->first_loss &&
        (!log_lost || tasks[early].start_ns <= state->loss_ticks.at[0]))
        return early;
    if (late != NO_INDEX && index >= ordering->last_loss &&
        (!log_lost || tasks[late].start_ns > *array_last(&state->loss_ticks)))
        return late;
    return NO_INDEX;
}

int attach_counters_in_order(struct load *load, struct device *device, struct source *source,
                             const struct log_family *family)
{
    struct ordering ordering = {.load = load, .device = device, .family = family, .first_loss = SIZE_MAX};
    if (read_all(&ordering, source) || match(&ordering, false) || match(&ordering, true))
        return -1;
    uint64_t homeless = 0, unplaced = 0;
    for (size_t i = 0; i < ordering.records.count; i++) {
        const struct ordered_record *record = &ordering.records.at[i];
        uint32_t task = choose(&ordering, i);
        if (task != NO_INDEX && !device->tasks.at[task].pmu)
            device->tasks.at[task].pmu = record->entry;
        else if (record->task[0] == NO_INDEX && record->task[1] == NO_INDEX)
            homeless++;
        else
            unplaced++;
    }
    skip_homeless_counters(source, homeless);
    if (unplaced) {
        account_reject_used(&source->account, unplaced);
        ledger_add(&device->folder->ledger,
                   (struct finding){.kind = FINDING_PMU_UNPLACED, .count = unplaced, .file = source->account.name},
                   "records are missing, so %" PRIu64
                   " others could belong to more than one run; those runs have no counters",
                   unplaced);
    }
    array_free(load->store, &ordering.records);
    return 0;
}
