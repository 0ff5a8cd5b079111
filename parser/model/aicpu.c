/* Reads what a device's AI CPU reports, and names its kernels after the tasks that they ran in. */
#include "common/sort.h"
#include "parser/model/task_index.h"
#include "parser/model/usage.h"

DEFINE_SORT(sort_runs, struct aicpu_run, a->start_ns < b->start_ns)
DEFINE_SORT(sort_runs_by_end, struct aicpu_run, a->end_ns < b->end_ns)
DEFINE_SORT(sort_phases, struct device_range, a->start_ns < b->start_ns)

int read_aicpu(struct load *load, struct device *device)
{
    struct device_load *state = &load->devices[device->id];
    struct aicpu_records records = {.store = load->store, .strings = &load->model->strings, .aicpu = &device->aicpu};
    if (decode_aicpu(device->folder, &records))
        return -1;
    array_each(mark, &records.step_marks)
        if (array_add(load->store, &state->step_marks,
                      (struct device_mark){
                          .ns = mark->ns, .index = mark->index, .model_id = mark->model_id, .tag = mark->tag}))
            return -1;
    array_free(load->store, &records.step_marks);
    state->aicpu_collectives = records.collectives;
    state->has_aicpu_transfers = records.collectives.transfers.count > 0;
    return sort_phases(load->store, device->aicpu.phases.at, device->aicpu.phases.count);
}

/* A record has 16 bits of the task's id; and no stream, where ids are wider. */
static struct task_key narrow_key(const struct model *model, uint32_t id, uint32_t stream)
{
    return whole_task_key(id & UINT16_MAX, model->capture.chip->has_wide_task_ids ? NO_STREAM : (uint16_t)stream);
}

/* A run belongs to the task of its ids within which it ends. */
int name_aicpu_runs(struct load *load, struct device *device)
{
    const struct model *model = load->model;
    struct aicpu *aicpu = &device->aicpu;
    struct task_index latest = {.store = load->store};
    size_t next = 0;
    if (sort_runs_by_end(load->store, aicpu->runs.at, aicpu->runs.count))
        return -1;
    array_each(run, &aicpu->runs) {
        for (; next < device->tasks.count && device->tasks.at[next].start_ns <= run->end_ns; next++) {
            const struct task *task = &device->tasks.at[next];
            if (!(task_op(model, task)->flags & OP_DESCRIBED))
                continue;
            uint32_t *slot = task_index_slot(&latest, narrow_key(model, task->id, task->stream), 0);
            if (!slot)
                return -1;
            *slot = (uint32_t)next;
        }
        if (run->task == NO_INDEX)
            continue;
        const uint32_t *found = task_index_find(&latest, narrow_key(model, run->task, run->stream), 0);
        if (!found || *found == NO_INDEX || device->tasks.at[*found].end_ns < run->end_ns)
            continue;
        const struct task *task = &device->tasks.at[*found];
        run->name = task_op(model, task)->name;
        run->stream = task->stream;
        run->task = task->id;
    }
    task_index_free(&latest);
    return sort_runs(load->store, aicpu->runs.at, aicpu->runs.count);
}
