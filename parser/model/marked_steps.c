/* The steps that answers go by, from the best marks that the input has, and the step of each operator. */
#include "parser/model/marked_steps.h"

#include "common/sort.h"
#include "parser/model/finish.h"

DEFINE_SORT(sort_steps, struct step, a->start_ns < b->start_ns)

int step_maker_open(struct step_maker *maker, struct store *store, struct device *device)
{
    *maker = (struct step_maker){.store = store, .device = device};
    device->operator_steps = store_indexes(store, device->operators.count + 1);
    return device->operator_steps ? 0 : -1;
}

int step_maker_add(struct step_maker *maker, size_t row, int64_t id)
{
    struct device *device = maker->device;
    uint32_t *index = map_slot(maker->store, &maker->indexes, (uint64_t)id);
    if (!index)
        return -1;
    struct operator_run run = operator_at(device, row);
    if (*index == NO_INDEX) {
        *index = (uint32_t)device->steps.count;
        if (array_add(maker->store, &device->steps, (struct step){.start_ns = run.start_ns, .id = id}))
            return -1;
    }
    struct step *step = &device->steps.at[*index];
    step->end_ns = MAX(step->end_ns, run.end_ns);
    device->operator_steps[row] = *index;
    return 0;
}

void step_maker_close(struct step_maker *maker)
{
    map_free(maker->store, &maker->indexes);
}

static int take_framework_steps(struct model *model, struct device *device)
{
    struct step_maker maker;
    if (step_maker_open(&maker, model->store, device))
        return -1;
    for (size_t row = 0; row < device->operators.count; row++) {
        struct operator_run run = operator_at(device, row);
        uint32_t step = framework_step_of(model, &run);
        if (step != NO_INDEX && step_maker_add(&maker, row, model->framework.steps.at[step].number))
            return -1;
    }
    step_maker_close(&maker);
    return 0;
}

/* A framework's steps enclose the iterations of its models, so where the trace has any, they alone count. */
static int take_traced_steps(struct store *store, struct device *device)
{
    bool has_framework_steps = false;
    array_each(traced, &device->step_trace)
        has_framework_steps |= traced->model_id == NO_MODEL;
    int64_t previous_end_ns = NO_TIME;
    array_each(traced, &device->step_trace) {
        if (has_framework_steps && traced->model_id != NO_MODEL)
            continue;
        struct step step = {.start_ns = traced->start_ns, .end_ns = traced->end_ns, .id = (int64_t)traced->iteration};
        if (step.start_ns == NO_TIME)
            step.start_ns = traced->forward_ns;
        if (step.start_ns == NO_TIME)
            step.start_ns = previous_end_ns;
        if (step.start_ns != NO_TIME && step.end_ns >= step.start_ns && array_add(store, &device->steps, step))
            return -1;
        previous_end_ns = traced->end_ns;
    }
    return sort_steps(store, device->steps.at, device->steps.count);
}

/* An operator that the input gave no step belongs to the one in which it starts. */
static void place_in_steps(struct device *device)
{
    const struct step *steps = device->steps.at;
    uint32_t step = 0;
    for (size_t row = 0; row < device->operators.count; row++) {
        int64_t start_ns = operator_at(device, row).start_ns;
        while (step < device->steps.count && steps[step].end_ns <= start_ns)
            step++;
        if (device->operator_steps[row] == NO_INDEX && step < device->steps.count && steps[step].start_ns <= start_ns)
            device->operator_steps[row] = step;
    }
}

int find_marked_steps(struct model *model, struct device *device)
{
    if (!device->steps.count && model->framework.steps_have_ranges && take_framework_steps(model, device))
        return -1;
    if (!device->steps.count && !model->framework.steps_have_ranges && take_traced_steps(model->store, device))
        return -1;
    if (!device->steps.count)
        return 0;
    if (!device->operator_steps)
        device->operator_steps = store_indexes(model->store, device->operators.count + 1);
    if (!device->operator_steps)
        return -1;
    if (!model_lacks(model, PART_TIMES))
        place_in_steps(device);
    return 0;
}
