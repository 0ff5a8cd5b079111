/* Where each step's time went. */
#include "parser/analysis/report.h"

static const struct column step_columns[] = {
    {"device", "Device", COLUMN_ID, 0},
    {"step", "Step", COLUMN_ID, 0},
    {"start_us", "Start", COLUMN_TIME, COLUMN_DETAIL},
    {"before_us", "Since last", COLUMN_TIME, 0},
    {"duration_us", "Duration", COLUMN_TIME, 0},
    {"compute_us", "Compute", COLUMN_TIME, 0},
    {"exposed_us", "Exposed comm.", COLUMN_TIME, 0},
    {"idle_us", "Idle", COLUMN_TIME, 0},
    {"communication_us", "All comm.", COLUMN_TIME, COLUMN_DETAIL},
    {"kernels", "Kernels", COLUMN_COUNT, 0},
    {"device_us", "Device time", COLUMN_TIME, 0},
};
static const struct form steps_form = {
    .key = "steps", .title = "Steps", .when_empty = "the input marks none", COLUMNS(step_columns)};

static int answer_device(struct answer *answer, const struct activity *activity)
{
    const struct model *model = activity->model;
    const struct device *device = activity->device;
    struct step_work {
        int64_t kernels, device_ns;
    } *work = store_alloc(model->store, device->steps.count, sizeof *work);
    if (!work)
        return -1;
    for (size_t row = 0; row < device->operators.count; row++) {
        uint32_t step = operator_step(device, row);
        if (step != NO_INDEX && !operator_is_hidden(device, row)) {
            work[step].kernels++;
            work[step].device_ns += run_ns(operator_at(device, row));
        }
    }
    for (size_t i = 0; i < device->steps.count; i++) {
        const struct step *step = &device->steps.at[i];
        struct split split = activity_of_step(activity, step);
        int64_t start_ns = UNKNOWN, before_ns = UNKNOWN;
        if (!model_lacks(model, PART_TIMES | PART_KERNELS))
            start_ns = step->start_ns - model->origin_ns;
        if (start_ns != UNKNOWN && i && !intervals_touch(&device->holes, step[-1].end_ns, step->start_ns))
            before_ns = step->start_ns - step[-1].end_ns;
        if (model_lacks(model, PART_KERNELS))
            work[i] = (struct step_work){.kernels = UNKNOWN, .device_ns = UNKNOWN};
        answer_row(answer, WHOLE(device->id), WHOLE(step->id), WHOLE(start_ns), WHOLE(before_ns), WHOLE(split.whole_ns),
                   WHOLE(split.compute_ns), WHOLE(split.exposed_ns), WHOLE(split.idle_ns),
                   WHOLE(split.communication_ns), WHOLE(work[i].kernels), WHOLE(work[i].device_ns));
    }
    store_free(model->store, work);
    return 0;
}

int ask_steps(struct report *report)
{
    struct answer *answer = answer_for(&report->answers, &steps_form);
    for (size_t i = 0; i < report->model->devices.count; i++)
        if (report->model->devices.at[i].steps.count && answer_device(answer, &report->activities[i]))
            return -1;
    return 0;
}
