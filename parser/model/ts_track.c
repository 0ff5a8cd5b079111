/* Sorts out a device's ts_track and training trace: flips, marks, block counts, and tasks that only they time. */
#include "parser/decode/ts_track.h"
#include "parser/model/load.h"
#include "parser/model/steps.h"

enum { TYPE_AI_CPU = 1 };

struct reading {
    struct load *load;
    struct device *device;
    struct device_load *state;
    struct map open_tasks; /* to an index of state->tracked_tasks */
    ARRAY(struct ts_record) block_counts;
};

static bool is_model_task(uint32_t type)
{
    enum { MODEL_MAINTENANCE = 12, MODEL_EXECUTE = 13, HOST_CALLBACK = 72, MODEL_TASK_UPDATE = 101, TASK_UPDATE = 116 };
    return type == MODEL_MAINTENANCE || type == MODEL_EXECUTE || type == HOST_CALLBACK || type == MODEL_TASK_UPDATE ||
           type == TASK_UPDATE;
}

/*
 * The state with which a task that the task log may lack begins; STATE_ENDED if the record is of no such task. As in
 * the vendor's published parser, these are copies on HWTS chips, the AI CPU's tasks on the 910, and a model's own on
 * the 310P.
 */
static enum task_state opening_state(const struct chip *chip, const struct ts_record *entry)
{
    if (entry->tag == TRACK_COPY)
        return chip->scheduler == SCHEDULER_HWTS ? STATE_STARTED : STATE_ENDED;
    if (chip->times_aicpu_in_ts_track && entry->value == TYPE_AI_CPU)
        return STATE_STARTED;
    if (chip->times_model_tasks_in_ts_track && is_model_task(entry->value))
        return STATE_RECEIVED;
    return STATE_ENDED;
}

static int add_task_state(struct reading *reading, struct reader *reader, const struct ts_record *entry)
{
    struct device_load *state = reading->state;
    enum task_state opening = opening_state(reading->load->model->capture.chip, entry);
    uint32_t *open = map_slot(reading->load->store, &reading->open_tasks, run_key(entry->key.stream, entry->key.id, 0));
    if (!open)
        return -1;
    if (opening != STATE_ENDED && entry->state == opening) {
        *open = (uint32_t)state->tracked_tasks.count;
        bool on_cpu = entry->tag == TRACK_TASK_STATE && entry->value == TYPE_AI_CPU;
        struct task task = new_task(entry->key, entry->tick, on_cpu ? DEVICE_TYPE_AI_CPU : DEVICE_TYPE_UNKNOWN);
        task.pmu = (uint32_t)reader->losses; /* until it ends */
        return array_add(reading->load->store, &state->tracked_tasks, task);
    }
    if (opening == STATE_ENDED || entry->state != STATE_ENDED || *open == NO_INDEX) {
        account_skip_used(reader->account, 1);
        return 0;
    }
    struct task *task = &state->tracked_tasks.at[*open];
    *open = NO_INDEX;
    if (entry->tick < (uint64_t)task->start_ns) {
        reader->account->used--;
        reader_reject(reader, FINDING_BAD_TIME, "tick", entry->tick, "no less than that of the task's start");
        task->flags |= TASK_BROKEN;
        return 0;
    }
    task->end_ns = (int64_t)entry->tick;
    if ((uint32_t)reader->losses - task->pmu >= 2)
        task->flags |= TASK_SPANS_LOSS;
    return 0;
}

static struct device_mark mark_of(const struct reading *reading, const struct ts_record *entry)
{
    return (struct device_mark){.ns = clock_ns(&reading->device->folder->device_clock, entry->tick),
                                .index = entry->index,
                                .model_id = entry->model_id,
                                .task = entry->key.id,
                                .stream = entry->key.stream,
                                .tag = (uint16_t)entry->value};
}

static int add_ts_record(void *context, struct reader *reader, const uint8_t *record)
{
    struct reading *reading = context;
    struct store *store = reading->load->store;
    struct ts_record entry;
    if (!decode_ts_record(reader, record, &entry))
        return 0;
    if (entry.tag == TRACK_FLIP && !flips_are_logged(&reading->load->model->capture))
        return 0;
    if (entry.tag == TRACK_FLIP)
        return array_add(store, &reading->state->device_flips.all,
                         (struct flip){.tick = entry.tick,
                                       .stream = entry.key.stream,
                                       .task = (uint16_t)entry.key.id,
                                       .number = (uint16_t)entry.value});
    if (entry.tag == TRACK_BLOCKS)
        return array_add(store, &reading->block_counts, entry);
    if (entry.tag != TRACK_MARK)
        return add_task_state(reading, reader, &entry);
    if (entry.value == MARK_USER || entry.value == MARK_USER_RANGE)
        return array_add(store, &reading->device->marks, mark_of(reading, &entry));
    return array_add(store, &reading->state->step_marks, mark_of(reading, &entry));
}

static int add_trace(void *context, struct reader *reader, const uint8_t *record)
{
    struct reading *reading = context;
    struct ts_record entry;
    if (!decode_training_trace(reader, record, &entry))
        return 0;
    return array_add(reading->load->store, &reading->state->trace_marks, mark_of(reading, &entry));
}

int read_ts_track(struct load *load, struct device *device)
{
    struct device_load *state = &load->devices[device->id];
    struct reading reading = {.load = load, .device = device, .state = state};
    if (read_records(folder_source(device->folder, "ts_track.data"), &ts_track_format, add_ts_record, &reading) ||
        read_records(folder_source(device->folder, "training_trace.data"), &training_trace_format, add_trace,
                     &reading) ||
        flips_index(load->store, &state->device_flips))
        return -1;
    array_each(entry, &reading.block_counts)
        if (map_put(load->store, &state->block_counts,
                    run_key(entry->key.stream, entry->key.id,
                            flips_before(&state->device_flips, entry->key.stream, entry->tick)),
                    entry->value))
            return -1;
    array_free(load->store, &reading.block_counts);
    map_free(load->store, &reading.open_tasks);
    return 0;
}
