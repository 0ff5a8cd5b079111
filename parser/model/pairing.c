/*
 * Pairs the starts and ends of a device's task log. Until finish_tasks, times are ticks. Until the join, the tasks
 * include the halves that found no partner, since counter records and launches still belong to those.
 *
 * A start and its end may lie far apart in the log, and a graph repeats its ids in every iteration. A start without an
 * end is no proof of loss: in a real 910 capture five tasks have that in every iteration, with an unbroken counter.
 */
#include <inttypes.h>

#include "common/sort.h"
#include "parser/model/load.h"
#include "parser/model/task_index.h"

enum { STREAMS = 1 << 16 };

struct pairing {
    struct load *load;
    struct device *device;
    const struct log_family *family;
    struct task_index last_run;
    struct stream_state {
        uint64_t tick, tick_before; /* of its last two records */
        uint32_t last_task;         /* the last to start, subtasks aside, plus 1 */
        uint32_t task_before;       /* the same for the one before it */
    } * streams;
    uint64_t losses, last_tick;
    /* One record, or more, was lost since the tasks below the first index started; two or more since the second. */
    size_t lost_one_below, lost_two_below;
    bool any_loss;
    struct task_key first_startless;
    uint64_t startless;
};

DEFINE_SORT(sort_tasks, struct task, a->start_ns < b->start_ns)

static bool is_open(const struct task *task)
{
    return task->end_ns == NO_TIME && !(task->flags & TASK_BROKEN);
}

static int follow_losses(struct pairing *pairing, const struct reader *reader)
{
    if (reader->losses == pairing->losses)
        return 0;
    size_t count = pairing->device->tasks.count;
    pairing->lost_two_below = reader->losses - pairing->losses >= 2 ? count : pairing->lost_one_below;
    pairing->lost_one_below = count;
    pairing->losses = reader->losses;
    pairing->any_loss = true;
    return array_add(pairing->load->store, &pairing->load->devices[pairing->device->id].loss_ticks,
                     (int64_t)pairing->last_tick);
}

/* Rejects the sound half, or halves, of a task whose other records are gone. */
static void break_task(struct reader *reader, struct task *task, unsigned records, const char *lost)
{
    task->flags |= TASK_BROKEN;
    account_reject_used(reader->account, records);
    reader_report(
        reader, (struct finding){.kind = FINDING_TASK_RECORD_LOST, .file = reader->next ? NULL : reader->account->name},
        "task %u of stream %u is left out: %s", task->id, task->stream, lost);
}

static bool repeats_start(const struct task *earlier, const struct task_event *event)
{
    return event->tick == (uint64_t)earlier->start_ns && !(earlier->flags & TASK_BROKEN);
}

static int add_start(struct pairing *pairing, struct reader *reader, const struct task_event *event, uint32_t *last_run)
{
    task_array *tasks = &pairing->device->tasks;
    struct stream_state *stream = &pairing->streams[event->key.stream];
    if (*last_run != NO_INDEX && repeats_start(&tasks->at[*last_run], event)) {
        reader->account->used--;
        reader_reject(reader, FINDING_BAD_TIME, "tick", event->tick, "a later one: this record is there twice");
        return 0;
    }
    if (*last_run < pairing->lost_one_below && is_open(&tasks->at[*last_run]))
        break_task(reader, &tasks->at[*last_run], 1, "its end is among the lost records");
    *last_run = (uint32_t)tasks->count;
    if (event->key.context == NO_CONTEXT) {
        stream->task_before = stream->last_task;
        stream->last_task = (uint32_t)tasks->count + 1;
    } else if (stream->last_task && tasks->at[stream->last_task - 1].id == event->key.id) {
        /* A MIX kernel logs a task, and within it a subtask that is the operator (seen in real 910B captures). */
        tasks->at[stream->last_task - 1].flags |= TASK_WRAPPER;
    }
    return array_add(pairing->load->store, tasks, new_task(event->key, event->tick, event->device_type));
}

static int add_lone_end(struct pairing *pairing, struct reader *reader, const struct task_event *event)
{
    struct task task = new_task(event->key, event->tick, event->device_type);
    task.end_ns = task.start_ns;
    task.flags = TASK_BROKEN;
    if (pairing->any_loss) {
        break_task(reader, &task, 1, "its start is among the lost records");
    } else {
        account_skip_used(reader->account, 1);
        if (!pairing->startless++)
            pairing->first_startless = event->key;
    }
    return array_add(pairing->load->store, &pairing->device->tasks, task);
}

static void reject_overlap(struct reader *reader, struct task *task)
{
    task->flags |= TASK_BROKEN;
    account_reject_used(reader->account, 2);
    reader_report(reader, (struct finding){.kind = FINDING_BAD_TIME, .field = "tick"},
                  "task %u of stream %u is left out: it overlaps its neighbour, and a stream runs one task at a time",
                  task->id, task->stream);
}

/* In real captures a task never starts before the one before it has ended. If it does, one of those times is wrong. */
static void check_overlap(struct pairing *pairing, struct reader *reader, struct task *task)
{
    enum { TOLERANCE_DIVISOR = 5000 }; /* of a second */
    uint32_t before = pairing->streams[task->stream].task_before;
    if (!before)
        return;
    struct task *previous = &pairing->device->tasks.at[before - 1];
    int64_t tolerance = (int64_t)pairing->device->folder->device_clock.hz / TOLERANCE_DIVISOR;
    if (previous->end_ns <= task->start_ns + tolerance || task->end_ns <= previous->start_ns ||
        previous->flags & TASK_BROKEN)
        return;
    bool start_is_wrong = task->start_ns<previous->start_ns, end_is_wrong = previous->end_ns> task->end_ns;
    if (!start_is_wrong)
        reject_overlap(reader, previous);
    if (start_is_wrong || !end_is_wrong)
        reject_overlap(reader, task);
}

static void add_end(struct pairing *pairing, struct reader *reader, const struct task_event *event, uint32_t index)
{
    struct task *task = &pairing->device->tasks.at[index];
    if (event->tick < (uint64_t)task->start_ns) {
        reader->account->used--;
        reader_reject(reader, FINDING_BAD_TIME, "tick", event->tick, "no less than %" PRId64 ", the task's start",
                      task->start_ns);
        break_task(reader, task, 1, "it ends before it starts");
        return;
    }
    task->end_ns = (int64_t)event->tick;
    if (task->stream != NO_STREAM && pairing->streams[task->stream].last_task == index + 1)
        check_overlap(pairing, reader, task);
    if (index >= pairing->lost_two_below || task->flags & TASK_BROKEN)
        return;
    /* Its own end and the start of a later run may both be gone. A stream runs one task at a time. */
    task->flags |= TASK_SPANS_LOSS;
    if (task->stream != NO_STREAM && task->context == NO_CONTEXT &&
        pairing->streams[task->stream].last_task != index + 1)
        break_task(reader, task, 2, "records were lost, and this start and end are of two different runs");
}

static int add_event(struct pairing *pairing, struct reader *reader, const struct task_event *event)
{
    struct stream_state *stream = &pairing->streams[event->key.stream];
    uint64_t previous = stream->tick;
    stream->tick = event->tick;
    /* A stream's records are in order, so the start of a task cannot lie a second before the last of them. */
    if (!event->is_end && event->tick + pairing->device->folder->device_clock.hz < previous &&
        event->tick + pairing->device->folder->device_clock.hz < stream->tick_before) {
        stream->tick = previous;
        reader->account->used--;
        reader_reject(reader, FINDING_BAD_TIME, "tick", event->tick, "no less than %" PRIu64 ", the last of its stream",
                      previous);
        return 0;
    }
    stream->tick_before = previous;
    pairing->last_tick = event->tick;
    uint32_t *last_run = task_index_slot(&pairing->last_run, event->key, 0);
    if (!last_run)
        return -1;
    if (!event->is_end)
        return add_start(pairing, reader, event, last_run);
    if (*last_run == NO_INDEX || !is_open(&pairing->device->tasks.at[*last_run]))
        return add_lone_end(pairing, reader, event);
    add_end(pairing, reader, event, *last_run);
    return 0;
}

/* A start whose end never came is a hung or cut-off task: keep it, open-ended, unless its end was evidently lost. */
static void close_open_tasks(struct pairing *pairing, struct reader *reader, size_t first)
{
    task_array *tasks = &pairing->device->tasks;
    for (size_t i = first; i < tasks->count; i++) {
        struct task *task = &tasks->at[i];
        if (!is_open(task))
            continue;
        const struct stream_state *stream = &pairing->streams[task->stream];
        if (task->stream == NO_STREAM || stream->last_task <= i + 1)
            task->flags |= TASK_LAST;
        else if (i < pairing->lost_one_below)
            break_task(reader, task, 1, "its end is among the lost records");
    }
    if (pairing->startless)
        ledger_add(
            &pairing->device->folder->ledger,
            (struct finding){
                .kind = FINDING_TASK_NEVER_STARTED, .count = pairing->startless, .file = reader->account->name},
            COUNTED("task") " began before the collection and cannot be timed, the first being task %u of stream %u",
            WITH_PLURAL(pairing->startless), pairing->first_startless.id, pairing->first_startless.stream);
}

static int pair_log(struct load *load, struct device *device, const struct log_family *family)
{
    struct source *source = folder_source(device->folder, family->task_stem);
    if (!source)
        return 0;
    struct pairing pairing = {.load = load,
                              .device = device,
                              .family = family,
                              .last_run = {.store = load->store},
                              .streams = store_alloc(load->store, STREAMS, sizeof *pairing.streams)};
    struct reader reader;
    size_t first = device->tasks.count;
    if (!pairing.streams ||
        array_reserve(load->store, &device->tasks, first + source->account.bytes / family->task_format.size / 2 + 1) ||
        reader_open(&reader, source, &family->task_format))
        return -1;
    if (!load->devices[device->id].log)
        load->devices[device->id].log = &source->account;
    int result = 0;
    for (const uint8_t *record; !result && (record = reader_next(&reader));) {
        struct task_event event;
        if (family == &stars_logs && is_accelerator_sample(record))
            result = decode_logged_sample(device->folder, &device->samples, &reader, record);
        else if (family == &wide_stars_logs && is_fusion_event(record))
            result = add_fusion_event(load, device, &reader, record);
        else if (family->decode_task(&reader, record, &event))
            result = follow_losses(&pairing, &reader) || add_event(&pairing, &reader, &event);
    }
    result = result || follow_losses(&pairing, &reader);
    reader.next = NULL; /* findings from here on have no place in a file */
    close_open_tasks(&pairing, &reader, first);
    task_index_free(&pairing.last_run);
    store_free(load->store, pairing.streams);
    if (reader_close(&reader) || result)
        return -1;
    return 0;
}

static uint64_t run_key_of(const struct device_load *state, const struct task *task)
{
    return run_key(task->stream, task->id, flips_before(&state->device_flips, task->stream, (uint64_t)task->start_ns));
}

/* Adds the tasks that ts_track times. If the task log has one too, that counts, except for a task of the AI CPU. */
static int add_tracked_tasks(struct load *load, struct device *device)
{
    enum { LOG_COUNTS, TRACK_COUNTS, TRACK_COUNTS_IF_UNLOGGED };
    struct device_load *state = &load->devices[device->id];
    struct map verdicts = {0}, runs = {0};
    array_each(task, &state->tracked_tasks)
        if (map_put(load->store, &verdicts, run_key_of(state, task),
                    task->device_type == DEVICE_TYPE_AI_CPU ? TRACK_COUNTS : TRACK_COUNTS_IF_UNLOGGED))
            return -1;
    for (size_t i = 0; verdicts.count && i < device->tasks.count; i++) {
        struct task *task = &device->tasks.at[i];
        struct map_entry *verdict = map_probe(&verdicts, run_key_of(state, task));
        if (verdict->used && (verdict->value == TRACK_COUNTS || task->end_ns == NO_TIME))
            task->flags |= TASK_BROKEN;
        else if (verdict->used)
            verdict->value = LOG_COUNTS;
    }
    array_each(task, &state->tracked_tasks) {
        task->pmu = 0;
        uint32_t *seen = map_slot(load->store, &runs, hash_mix(run_key_of(state, task)) ^ (uint64_t)task->start_ns);
        if (!seen)
            return -1;
        if (*seen != NO_INDEX) {
            folder_report(device->folder, FINDING_BAD_TIME, 1, "task %u of stream %u is twice in ts_track", task->id,
                          task->stream);
            continue;
        }
        *seen = 0;
        if (map_get(&verdicts, run_key_of(state, task)) != LOG_COUNTS && array_add(load->store, &device->tasks, *task))
            return -1;
    }
    map_free(load->store, &verdicts);
    map_free(load->store, &runs);
    array_free(load->store, &state->tracked_tasks);
    return 0;
}

const struct log_family *const *log_families(const struct chip *chip)
{
    static const struct log_family *const hwts[] = {&hwts_logs, &hwts_vector_logs, NULL},
                                          *const stars[] = {&stars_logs, NULL},
                                          *const wide[] = {&wide_stars_logs, NULL};
    if (chip->scheduler == SCHEDULER_HWTS)
        return hwts;
    return chip->has_wide_task_ids ? wide : stars;
}

int pair_tasks(struct load *load, struct device *device)
{
    for (const struct log_family *const *family = log_families(load->model->capture.chip); *family; family++)
        if (pair_log(load, device, *family))
            return -1;
    if (add_tracked_tasks(load, device) || sort_tasks(load->store, device->tasks.at, device->tasks.count))
        return -1;
    return 0;
}

int finish_tasks(struct load *load, struct device *device)
{
    const struct clock *clock = &device->folder->device_clock;
    struct flips *flips = &load->devices[device->id].device_flips;
    for (size_t i = device->tasks.count; i-- > 0;) {
        struct task *task = &device->tasks.at[i];
        task->batch = flips_batch(flips, task->stream, task->id, (uint64_t)task->start_ns);
        task->start_ns = clock_ns(clock, (uint64_t)task->start_ns);
        if (task->end_ns != NO_TIME)
            task->end_ns = clock_ns(clock, (uint64_t)task->end_ns);
    }
    return 0;
}
