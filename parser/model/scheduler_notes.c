/* Sorts out a device's ts_track and training trace: flips, marks, block counts, and tasks that only they time. */
#include "parser/decode/ts_track.h"
#include "parser/model/load.h"
#include "parser/model/steps.h"

enum { TYPE_AI_CPU = 1 };

struct reading {
    struct load *load;
    struct device *device;
    struct device_load *state;
    struct map open_tasks; /* to an index of state->noted_tasks */
    ARRAY(struct scheduler_note) block_counts;
};

/* Model maintenance and execution, host callbacks, and two kinds of task update. */
static bool is_model_task(uint32_t type)
{
    return type == 12 || type == 13 || type == 72 || type == 101 || type == 116;
}

/* The state with which a task that the task log may lack begins; STATE_ENDED if the note is of no such task. */
static enum task_state opening_state(const struct chip *chip, const struct scheduler_note *note)
{
    if (note->tag == TRACK_COPY)
        return chip->scheduler == SCHEDULER_HWTS ? STATE_STARTED : STATE_ENDED;
    if (chip->times_aicpu_in_ts_track && note->value == TYPE_AI_CPU)
        return STATE_STARTED;
    return chip->times_model_tasks_in_ts_track && is_model_task(note->value) ? STATE_RECEIVED : STATE_ENDED;
}

static int add_task_state(struct reading *reading, struct reader *reader, const struct scheduler_note *note)
{
    struct device_load *state = reading->state;
    enum task_state opening = opening_state(reading->load->model->capture.chip, note);
    uint32_t *open = map_slot(reading->load->store, &reading->open_tasks, run_key(note->key.stream, note->key.id, 0));
    if (!open)
        return -1;
    if (opening != STATE_ENDED && note->state == opening) {
        *open = (uint32_t)state->noted_tasks.count;
        bool on_cpu = note->tag == TRACK_TASK_STATE && note->value == TYPE_AI_CPU;
        struct task task = new_task(note->key, note->tick, on_cpu ? DEVICE_TYPE_AI_CPU : DEVICE_TYPE_UNKNOWN);
        task.pmu = (uint32_t)reader->losses; /* until it ends */
        return array_add(reading->load->store, &state->noted_tasks, task);
    }
    struct task *task = *open == NO_INDEX ? NULL : &state->noted_tasks.at[*open];
    if (opening == STATE_ENDED || note->state != STATE_ENDED || !task) {
        account_skip_used(reader->account, 1);
        return 0;
    }
    *open = NO_INDEX;
    if (note->tick < (uint64_t)task->start_ns) {
        reader->account->used--;
        reader_reject(reader, FINDING_BAD_TIME, "tick", note->tick, "no less than that of the task's start");
        task->flags |= TASK_BROKEN;
        return 0;
    }
    task->end_ns = (int64_t)note->tick;
    task->flags |= (uint32_t)reader->losses - task->pmu >= 2 ? TASK_SPANS_LOSS : 0;
    return 0;
}

static struct device_mark mark_of(const struct reading *reading, const struct scheduler_note *note)
{
    return (struct device_mark){clock_ns(&reading->device->folder->device_clock, note->tick),
                                note->index,
                                note->model_id,
                                note->key.id,
                                note->key.stream,
                                (uint16_t)note->value};
}

static int add_note(void *context, struct reader *reader, const uint8_t *record)
{
    struct reading *reading = context;
    struct store *store = reading->load->store;
    struct scheduler_note note;
    if (!decode_scheduler_note(reader, record, &note))
        return 0;
    if (note.tag == TRACK_FLIP && !flips_are_logged(&reading->load->model->capture))
        return 0;
    if (note.tag == TRACK_FLIP)
        return array_add(store, &reading->state->device_flips.all,
                         (struct flip){note.tick, note.key.stream, (uint16_t)note.key.id, (uint16_t)note.value});
    if (note.tag == TRACK_BLOCKS)
        return array_add(store, &reading->block_counts, note);
    if (note.tag != TRACK_MARK)
        return add_task_state(reading, reader, &note);
    if (note.value == MARK_USER || note.value == MARK_USER_RANGE)
        return array_add(store, &reading->device->marks, mark_of(reading, &note));
    return array_add(store, &reading->state->step_marks, mark_of(reading, &note));
}

static int add_trace(void *context, struct reader *reader, const uint8_t *record)
{
    struct reading *reading = context;
    struct scheduler_note note;
    return decode_training_trace(reader, record, &note)
               ? array_add(reading->load->store, &reading->state->trace_marks, mark_of(reading, &note))
               : 0;
}

int read_scheduler_notes(struct load *load, struct device *device)
{
    struct device_load *state = &load->devices[device->id];
    struct reading reading = {load, device, state};
    if (read_records(folder_source(device->folder, "ts_track.data"), &ts_track_format, add_note, &reading) ||
        read_records(folder_source(device->folder, "training_trace.data"), &training_trace_format, add_trace,
                     &reading) ||
        flips_index(load->store, &state->device_flips))
        return -1;
    array_each(note, &reading.block_counts)
        if (map_put(load->store, &state->block_counts,
                    run_key(note->key.stream, note->key.id,
                            flips_before(&state->device_flips, note->key.stream, note->tick)),
                    note->value))
            return -1;
    array_free(load->store, &reading.block_counts);
    map_free(load->store, &reading.open_tasks);
    return 0;
}
