/* Works out which times of each device and of the host a selection keeps. */
#include <inttypes.h>

#include "parser/model/finish.h"

/* One interval for each range of steps, which includes the time between its steps. */
struct spans {
    struct interval of_range[MOST_CHOICES];
};

static struct spans no_spans(void)
{
    struct spans spans;
    for (size_t i = 0; i < MOST_CHOICES; i++)
        spans.of_range[i] = NO_INTERVAL;
    return spans;
}

static void widen_span(struct spans *spans, uint32_t range, int64_t start_ns, int64_t end_ns)
{
    if (range != NO_INDEX)
        interval_widen(&spans->of_range[range], start_ns, end_ns);
}

uint32_t range_of_traced_step(const struct selection *selection, const struct device *device, size_t index)
{
    const struct traced_step *step = &device->step_trace.at[index];
    if (selection->step_numbering == STEPS_BY_POSITION)
        return numbers_find(&selection->steps, device->early_steps + index + 1);
    return step->model_id == selection->model_id ? numbers_find(&selection->steps, step->iteration) : NO_INDEX;
}

uint32_t range_of_step(const struct selection *selection, const struct device *device, uint32_t index)
{
    if (index == NO_INDEX || index < selection->skipped_steps)
        return NO_INDEX;
    return numbers_find(&selection->steps, (uint64_t)device->steps.at[index].id);
}

/* The host runs ahead of the device, so its part of a step begins with the step's first launch. */
static void add_launches(const struct model *model, const struct cut *cut, const struct device *device,
                         struct spans *host)
{
    for (size_t row = 0; row < device->operators.count; row++) {
        const struct call *launch = run_launch(model, operator_at(device, row));
        uint32_t range = range_of_step(cut->selection, device, operator_step(device, row));
        if (launch)
            widen_span(host, range, launch->start_ns, launch->start_ns);
    }
}

/* Returns how many steps were chosen. */
static size_t add_steps(const struct cut *cut, const struct device *device, struct spans *spans)
{
    size_t count = 0;
    for (uint32_t i = 0; cut->follows_steps && i < device->steps.count; i++) {
        uint32_t range = range_of_step(cut->selection, device, i);
        widen_span(spans, range, device->steps.at[i].start_ns, device->steps.at[i].end_ns);
        count += range != NO_INDEX;
    }
    for (size_t i = 0; !cut->follows_steps && i < device->step_trace.count; i++) {
        uint32_t range = range_of_traced_step(cut->selection, device, i);
        widen_span(spans, range, device->step_trace.at[i].start_ns, device->step_trace.at[i].end_ns);
        count += range != NO_INDEX;
    }
    return count;
}

/* A framework records when each step ran on the host. Returns how many were chosen. */
static size_t add_framework_steps(const struct model *model, const struct cut *cut, struct spans *spans)
{
    size_t count = 0;
    for (size_t i = cut->selection->skipped_steps; cut->follows_steps && i < model->framework.steps.count; i++) {
        const struct framework_step *step = &model->framework.steps.at[i];
        uint32_t range = numbers_find(&cut->selection->steps, step->number);
        widen_span(spans, range, step->start_ns, step->end_ns);
        count += range != NO_INDEX;
    }
    return count;
}

/* Without the start of the collection, times count from the first operator. */
static struct interval chosen_time(const struct model *model, const struct selection *selection)
{
    int64_t zero_ns = model->start_ns == NO_TIME ? model->origin_ns : model->start_ns;
    struct interval time = ALL_TIME;
    if (selection->from_ns)
        time.start_ns = zero_ns + selection->from_ns;
    if (selection->to_ns)
        time.end_ns = zero_ns + selection->to_ns;
    return time;
}

static int make_times(const struct model *model, const struct selection *selection, const struct spans *spans,
                      interval_array *times)
{
    struct interval time = chosen_time(model, selection);
    if (!selection_has_steps(selection) || model_lacks(model, PART_TIMES))
        return array_add(model->store, times, time);
    for (const struct interval *span = spans->of_range; span < spans->of_range + MOST_CHOICES; span++) {
        struct interval part = {.start_ns = MAX(span->start_ns, time.start_ns),
                                .end_ns = MIN(span->end_ns, time.end_ns)};
        if (part.start_ns < part.end_ns && array_add(model->store, times, part))
            return -1;
    }
    return intervals_normalize(model->store, times);
}

static int refuse_step_ids(const struct model *model, const char *when, struct error *error)
{
    int64_t least = INT64_MAX, most = INT64_MIN;
    array_each(device, &model->devices) {
        array_each(step, &device->steps) {
            least = MIN(least, step->id);
            most = MAX(most, step->id);
        }
    }
    array_each(step, &model->framework.steps) {
        least = MIN(least, (int64_t)step->number);
        most = MAX(most, (int64_t)step->number);
    }
    if (least > most)
        return error_set(error, "%s has no steps to choose from; --skip-runs leaves out warm-up without them",
                         model->path);
    return error_set(error, "%s: no step is left%s; its steps are %" PRId64 " to %" PRId64, model->path, when, least,
                     most);
}

static int refuse_steps(const struct model *model, const struct selection *selection, struct error *error)
{
    const char *when = selection->from_ns || selection->to_ns ? " in that time" : "";
    if (selection->step_numbering == STEPS_BY_ID)
        return refuse_step_ids(model, when, error);
    if (selection->step_numbering == STEPS_OF_MODEL)
        return error_set(error, "%s: no such iteration of model %" PRIu64 "; step_trace of a whole export lists them",
                         model->path, selection->model_id);
    size_t count = 0;
    array_each(device, &model->devices)
        count = MAX(count, device->early_steps + device->step_trace.count);
    return error_set(error, "%s: no step %" PRIu64 "%s: the capture has %zu steps", model->path,
                     selection->steps.at[0].first, when, count);
}

static int plan_cut(const struct model *model, struct cut *cut, struct error *error)
{
    const struct selection *selection = cut->selection;
    struct spans host = no_spans(), framework = no_spans();
    size_t framework_steps = add_framework_steps(model, cut, &framework);
    size_t chosen_steps = add_framework_steps(model, cut, &host);
    for (size_t i = 0; i < model->devices.count; i++) {
        const struct device *device = &model->devices.at[i];
        struct spans own = no_spans();
        chosen_steps += add_steps(cut, device, &own);
        add_steps(cut, device, &host);
        if (cut->follows_steps)
            add_launches(model, cut, device, &host);
        if (make_times(model, selection, &own, &cut->device_times[i]))
            return -1;
    }
    if (make_times(model, selection, &host, &cut->host_times) ||
        make_times(model, selection, framework_steps ? &framework : &host, &cut->framework_times))
        return -1;
    if (selection_has_steps(selection) && (!chosen_steps || !cut->host_times.count))
        return refuse_steps(model, selection, error);
    return 0;
}

int model_select(struct model *model, const struct selection *selection, struct error *error)
{
    if (!selection->devices.count && !selection_cuts_time(selection))
        return 0;
    if (model_lacks(model, PART_TIMES) && (selection->from_ns || selection->to_ns))
        return error_set(error, "%s has no exact start times, which --from and --to need", model->path);
    KEEP_IF(&model->devices, device, numbers_have(&selection->devices, device->id));
    /* Of a job's ranks, most lack any one device. That is no fault, even where steps were chosen too. */
    struct selection without_times = {.devices = selection->devices};
    if (selection->devices.count && !model->devices.count)
        selection = &without_times;
    struct cut cut = {
        .selection = selection,
        .device_times = store_alloc(model->store, model->devices.count + 1, sizeof *cut.device_times),
        .follows_steps = selection_has_steps(selection) && selection->step_numbering == STEPS_BY_ID,
    };
    if (!cut.device_times || plan_cut(model, &cut, error))
        return -1;
    model->is_cut = true;
    return model_cut(model, &cut);
}
