/* Drops what a capture holds from before its collection began: rings and the runtime's caches keep older records. */
#include "parser/decode/host.h"
#include "parser/model/finish.h"
#include "parser/model/load.h"

static void trim_tasks(struct model *model, struct device *device, int64_t start_ns)
{
    size_t task_count = device->tasks.count;
    uint64_t operators = 0;
    for (size_t i = 0; i < task_count && device->tasks.at[i].start_ns < start_ns; i++)
        operators +=
            device->tasks.at[i].end_ns < start_ns && task_op(model, &device->tasks.at[i])->flags & OP_DESCRIBED;
    if (operators)
        ledger_add(&device->folder->ledger,
                   (struct finding){.kind = FINDING_BEFORE_START, .count = operators, .file = device->folder->name},
                   COUNTED("operator") " left out, having ended before the collection began", WITH_PLURAL(operators));
    if (task_count && device->tasks.at[0].start_ns < start_ns)
        KEEP_IF(&device->tasks, task, task->end_ns >= start_ns);
    model->tasks_left_out += task_count - device->tasks.count;
}

static void trim_device(struct model *model, struct device *device)
{
    int64_t start_ns = device->folder->start_ns;
    size_t step_count = device->step_trace.count;
    device->window = (struct interval){.start_ns = start_ns, .end_ns = INT64_MAX};
    trim_tasks(model, device, start_ns);
    KEEP_IF(&device->step_trace, step, step->end_ns >= start_ns);
    device->early_steps = step_count - device->step_trace.count;
    KEEP_IF(&device->marks, mark, mark->ns >= start_ns);
    KEEP_IF(&device->ranges, range, range->end_ns >= start_ns);
    KEEP_IF(&device->aicpu.phases, phase, phase->start_ns >= start_ns);
}

/* A graph is loaded before the collection starts, and the calls within its loading describe its tasks. */
static int is_in_model_load(const struct model *model, struct map *load_of_thread, uint32_t index, bool *inside)
{
    const struct call *call = &model->calls.at[index];
    const struct call_site *site = &model->sites.at[call->site];
    if (call->level == LEVEL_MODEL && strcmp(model_text(model, site->name), "ModelLoad") == 0 &&
        map_put(model->store, load_of_thread, site->thread, index))
        return -1;
    uint32_t loading = map_get(load_of_thread, site->thread);
    *inside = loading != NO_INDEX && call->end_ns <= model->calls.at[loading].end_ns;
    return 0;
}

static int trim_calls(struct model *model)
{
    if (!model->calls.count || model->calls.at[0].start_ns >= model->start_ns)
        return 0;
    uint32_t *moved = store_alloc(model->store, model->calls.count, sizeof *moved);
    struct map load_of_thread = {0};
    if (!moved)
        return -1;
    for (uint32_t i = 0; i < model->calls.count && model->calls.at[i].start_ns < model->start_ns; i++) {
        bool is_loading;
        if (is_in_model_load(model, &load_of_thread, i, &is_loading))
            return -1;
        if (!is_loading && model->calls.at[i].end_ns < model->start_ns)
            moved[i] = NO_INDEX;
    }
    keep_calls(model, moved);
    map_free(model->store, &load_of_thread);
    store_free(model->store, moved);
    return 0;
}

int trim_to_collection(struct load *load)
{
    struct model *model = load->model;
    model->window = (struct interval){.start_ns = model->start_ns, .end_ns = INT64_MAX};
    array_each(device, &model->devices)
        trim_device(model, device);
    return trim_calls(model);
}
