/* An interval belongs whole to the step in which it starts. */
#include "parser/export/step_times.h"

#include "parser/model/collective_rules.h"

static void widen(struct interval *extent, struct interval interval)
{
    if (extent->start_ns == NO_TIME || interval.start_ns < extent->start_ns)
        extent->start_ns = interval.start_ns;
    extent->end_ns = MAX(extent->end_ns, interval.end_ns);
}

static struct step_time *time_at(const struct model *model, struct step_time *times, int64_t ns)
{
    if (!model->framework.steps_have_ranges)
        return times;
    uint32_t step = framework_step_at(&model->framework, ns);
    return step == NO_INDEX ? NULL : &times[step];
}

static void add_device(const struct model *model, const struct device *device, struct step_time *times)
{
    for (size_t kind = 0; kind < OVERLAP_KINDS; kind++)
        array_each(interval, &device->overlap[kind]) {
            struct step_time *time = time_at(model, times, interval->start_ns);
            if (!time)
                continue;
            time->ns[kind] += interval->end_ns - interval->start_ns;
            widen(&time->extent, *interval);
            if (kind != OVERLAP_FREE)
                widen(&time->busy, *interval);
        }
    array_each(collective, &device->collectives) {
        struct step_time *time = time_at(model, times, collective->start_ns);
        if (time && is_receive(model_text(model, collective->name)))
            time->receive_ns += collective->end_ns - collective->start_ns;
    }
}

int torch_time_steps(const struct model *model, step_time_array *all)
{
    struct store *store = model->store;
    size_t count = torch_step_count(model);
    struct step_time *times = store_alloc(store, count, sizeof *times);
    if (!times)
        return -1;
    array_each(device, &model->devices) {
        for (uint32_t step = 0; step < count; step++)
            times[step] = (struct step_time){
                .device_id = device->id,
                .step = model->framework.steps_have_ranges ? step : NO_INDEX,
                .extent = {.start_ns = NO_TIME, .end_ns = NO_TIME},
                .busy = {.start_ns = NO_TIME, .end_ns = NO_TIME},
            };
        add_device(model, device, times);
        for (size_t step = 0; step < count; step++)
            if (times[step].extent.start_ns != NO_TIME && array_add(store, all, times[step]))
                return -1;
    }
    store_free(store, times);
    return 0;
}

int64_t torch_step_origin_ns(const struct model *model, const struct step_time *time)
{
    if (time->step != NO_INDEX)
        return model->framework.steps.at[time->step].start_ns;
    if (!model->framework.ops.count)
        return NO_TIME;
    return model->framework.ops.at[0].start_ns;
}

/*
 * As torch_npu has it, the time of receives is a pipeline's bubble, and the rest of the step is its stage. Preparing
 * lasts from the step's start on the host until the device first works.
 */
struct step_figures torch_step_figures(const struct model *model, const struct step_time *time, bool busy_only)
{
    int64_t computing_ns = time->ns[OVERLAP_COMPUTING], exposed_ns = time->ns[OVERLAP_EXPOSED];
    int64_t length_ns = time->extent.end_ns - time->extent.start_ns, free_ns = time->ns[OVERLAP_FREE];
    if (busy_only) {
        length_ns = time->busy.end_ns - time->busy.start_ns;
        free_ns = MAX(length_ns - computing_ns - exposed_ns, 0);
    }
    int64_t origin_ns = torch_step_origin_ns(model, time), preparing_ns = 0;
    if (origin_ns != NO_TIME && time->busy.start_ns != NO_TIME)
        preparing_ns = time->busy.start_ns - origin_ns;
    return (struct step_figures){.ns = {
                                     [STEP_COMPUTING] = computing_ns,
                                     [STEP_EXPOSED] = exposed_ns,
                                     [STEP_OVERLAPPED] = time->ns[OVERLAP_COMMUNICATION] - exposed_ns,
                                     [STEP_COMMUNICATION] = time->ns[OVERLAP_COMMUNICATION],
                                     [STEP_FREE] = free_ns,
                                     [STEP_STAGE] = length_ns - time->receive_ns,
                                     [STEP_BUBBLE] = time->receive_ns,
                                     [STEP_EXPOSED_WITHOUT_RECEIVE] = MAX(exposed_ns - time->receive_ns, 0),
                                     [STEP_PREPARING] = preparing_ns,
                                 }};
}

int torch_add_step_times(struct database *database, const struct model *model)
{
    struct database_table *table = database_table(
        database, "StepTraceTime", COLUMN("deviceId", ID), COLUMN("step", TEXT), NUMERIC_COLUMN("computing", REAL),
        NUMERIC_COLUMN("communication_not_overlapped", REAL), NUMERIC_COLUMN("overlapped", REAL),
        NUMERIC_COLUMN("communication", REAL), NUMERIC_COLUMN("free", REAL), NUMERIC_COLUMN("stage", REAL),
        NUMERIC_COLUMN("bubble", REAL), NUMERIC_COLUMN("communication_not_overlapped_and_exclude_receive", REAL),
        NUMERIC_COLUMN("preparing", REAL));
    step_time_array times = {0};
    if (torch_time_steps(model, &times))
        return -1;
    array_each(time, &times) {
        struct step_figures figures = torch_step_figures(model, time, true);
        struct cell cells[2 + STEP_FIGURES] = {SQL_INTEGER(time->device_id), SQL_NULL};
        if (time->step != NO_INDEX)
            cells[1] = SQL_TEXT(model_text(model, model->framework.steps.at[time->step].id));
        for (size_t figure = 0; figure < STEP_FIGURES; figure++)
            cells[2 + figure] = SQL_REAL((double)figures.ns[figure] / 1000);
        database_append(table, cells, COUNT_OF(cells));
    }
    return 0;
}
