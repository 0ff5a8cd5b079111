/* Cuts the model to its window: from the start of the collection on, and to the steps or times that were asked for. */
#include <inttypes.h>

#include "parser/decode/host.h"
#include "parser/model/load.h"

static bool is_chosen(const struct selection *selection, const struct device *device, const struct traced_step *step)
{
    uint64_t number = selection->has_model ? step->iteration : (uint64_t)(step - device->step_trace.at) + 1;
    return (!selection->has_model || step->model_id == selection->model_id) && number >= selection->first_step &&
           (!selection->last_step || number <= selection->last_step);
}

static struct interval window_of(const struct model *model, const struct selection *selection,
                                 const struct device *device)
{
    struct interval window = {INT64_MIN, INT64_MAX};
    if (selection->first_step || selection->has_model) {
        window = (struct interval){INT64_MAX, INT64_MIN};
        for (size_t i = 0; device && i < device->step_trace.count; i++) {
            const struct traced_step *step = &device->step_trace.at[i];
            if (is_chosen(selection, device, step))
                window = (struct interval){MIN(window.start_ns, step->start_ns), MAX(window.end_ns, step->end_ns)};
        }
    }
    if (selection->from_ns)
        window.start_ns = MAX(window.start_ns, model->start_ns + selection->from_ns);
    if (selection->to_ns)
        window.end_ns = MIN(window.end_ns, model->start_ns + selection->to_ns);
    return window;
}

/* Something belongs to a cut in which it starts, so that cuts side by side share nothing. */
static bool is_kept(const struct device *device, struct interval cut, int64_t start_ns, int64_t end_ns)
{
    return interval_holds(cut, start_ns) && (end_ns >= device->folder->start_ns || end_ns == NO_TIME);
}

static int cut_collectives(struct store *store, struct device *device, struct interval cut)
{
    uint32_t *moved = store_indexes(store, device->collectives.count), count = 0;
    if (!moved)
        return -1;
    for (size_t i = 0; i < device->collectives.count; i++)
        if (interval_holds(cut, device->collectives.at[i].start_ns))
            device->collectives.at[moved[i] = count++] = device->collectives.at[i];
    device->collectives.count = count;
    KEEP_IF(&device->collective_tasks, task, (task->collective = moved[task->collective]) != NO_INDEX);
    store_free(store, moved);
    return 0;
}

static void report_early_operators(const struct model *model, const struct device *device)
{
    int64_t start_ns = device->folder->start_ns;
    uint64_t count = 0;
    for (size_t i = 0; i < device->tasks.count && device->tasks.at[i].start_ns < start_ns; i++)
        count += device->tasks.at[i].end_ns < start_ns && task_op(model, &device->tasks.at[i])->flags & OP_DESCRIBED;
    if (count)
        ledger_add(&device->folder->ledger, (struct finding){FINDING_BEFORE_START, count, .file = device->folder->name},
                   COUNTED("operator") " left out, having ended before the collection began", WITH_PLURAL(count));
}

static int cut_device(struct load *load, struct device *device, struct interval cut, bool whole)
{
    const struct selection *selection = &load->options->selection;
    size_t tasks = device->tasks.count;
    device->window = (struct interval){MAX(cut.start_ns, device->folder->start_ns), cut.end_ns};
    report_early_operators(load->model, device);
    if (!whole || (tasks && device->tasks.at[0].start_ns < device->folder->start_ns))
        KEEP_IF(&device->tasks, task, is_kept(device, cut, task->start_ns, task->end_ns));
    load->model->tasks_left_out += tasks - device->tasks.count;
    KEEP_IF(&device->open_tasks, task, interval_holds(cut, task->start_ns));
    KEEP_IF(&device->step_trace, step,
            is_chosen(selection, device, step) && is_kept(device, cut, step->start_ns, step->end_ns));
    if (whole)
        return 0;
    device->unrun_tasks.count = 0;
    KEEP_IF(&device->cache_rates, rates, interval_holds(cut, rates->start_ns));
    KEEP_IF(&device->frequencies, entry, entry == device->frequencies.at || entry->ns < cut.end_ns);
    KEEP_IF(&device->frequencies, entry, entry == array_last(&device->frequencies) || entry[1].ns > cut.start_ns);
    if (device->frequencies.count && cut.start_ns < cut.end_ns)
        device->frequencies.at[0].ns = MAX(device->frequencies.at[0].ns, cut.start_ns);
    return cut_collectives(load->store, device, cut);
}

static void visit_call_links(struct model *model, void (*visit)(uint32_t *call, void *context), void *context)
{
    array_each(device, &model->devices) {
        task_array *arrays[] = {&device->tasks, &device->open_tasks, &device->unrun_tasks};
        for (size_t i = 0; i < COUNT_OF(arrays); i++)
            array_each(task, arrays[i])
                visit(&task->call, context);
        array_each(task, &device->collective_tasks)
            visit(&task->task.call, context);
    }
}

static void mark_link(uint32_t *call, void *moved)
{
    if (*call != NO_INDEX)
        ((uint32_t *)moved)[*call] = 0;
}

static void move_link(uint32_t *call, void *moved)
{
    if (*call != NO_INDEX)
        *call = ((uint32_t *)moved)[*call];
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

/* A cut also keeps the calls that launched its tasks, however early. */
static int cut_calls(struct model *model, struct interval cut, bool whole)
{
    if (whole && (!model->calls.count || model->calls.at[0].start_ns >= model->start_ns))
        return 0;
    uint32_t *moved = store_indexes(model->store, model->calls.count), count = 0;
    struct map load_of_thread = {0};
    if (!moved)
        return -1;
    if (!whole)
        visit_call_links(model, mark_link, moved);
    for (uint32_t i = 0; i < model->calls.count; i++) {
        const struct call *call = &model->calls.at[i];
        bool in_time = call->end_ns >= model->start_ns, loading = false;
        if (call->start_ns < model->start_ns && is_in_model_load(model, &load_of_thread, i, &loading))
            return -1;
        moved[i] =
            (in_time || loading) && (moved[i] != NO_INDEX || interval_holds(cut, call->start_ns)) ? count++ : NO_INDEX;
    }
    model->calls_left_out = model->calls.count - count;
    KEEP_IF(&model->calls, call, moved[call - model->calls.at] != NO_INDEX);
    visit_call_links(model, move_link, moved);
    array_each(launch, &model->collective_launches)
        move_link(&launch->call, moved);
    map_free(model->store, &load_of_thread);
    store_free(model->store, moved);
    return 0;
}

static int nothing_chosen(struct load *load)
{
    const struct selection *selection = &load->options->selection;
    const char *path = load->model->capture.path;
    size_t steps = 0;
    array_each(device, &load->model->devices)
        steps = MAX(steps, device->step_trace.count);
    if (selection->has_model)
        return error_set(load->error,
                         "%s: no such iteration of model %" PRIu64 "; step_trace of a whole export lists them", path,
                         selection->model_id);
    return error_set(load->error, "%s: no step %" PRIu64 "%s: the capture has %zu steps", path, selection->first_step,
                     selection->from_ns || selection->to_ns ? " in that time" : "", steps);
}

int select_window(struct load *load)
{
    struct model *model = load->model;
    const struct selection *selection = &load->options->selection;
    struct interval host = window_of(model, selection, NULL);
    bool whole = host.start_ns == INT64_MIN && host.end_ns == INT64_MAX;
    array_each(device, &model->devices) {
        struct interval cut = window_of(model, selection, device);
        if (cut.start_ns < cut.end_ns)
            host = (struct interval){MIN(host.start_ns, cut.start_ns), MAX(host.end_ns, cut.end_ns)};
    }
    if (host.start_ns >= host.end_ns)
        return nothing_chosen(load);
    array_each(device, &model->devices)
        if (cut_device(load, device, window_of(model, selection, device), whole))
            return -1;
    model->window = (struct interval){MAX(host.start_ns, model->start_ns), host.end_ns};
    return cut_calls(model, host, whole);
}
