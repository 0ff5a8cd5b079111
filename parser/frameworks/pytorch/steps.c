/* What each device did during each step. An interval belongs whole to the step in which it starts. */
#include "parser/frameworks/pytorch/profile.h"

static uint32_t step_at(const struct torch_profile *profile, int64_t ns)
{
    size_t low = 0, high = profile->steps.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (profile->steps.at[middle].to_ns <= ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low < profile->steps.count && profile->steps.at[low].from_ns <= ns ? (uint32_t)low : NO_INDEX;
}

uint32_t torch_step_of(const struct torch_profile *profile, struct operator_run run)
{
    const struct torch_launch *launch = torch_launch_of_run(profile, run);
    return launch && launch->step != NO_INDEX ? launch->step : step_at(profile, run.start_ns);
}

static void widen(struct interval *extent, struct interval interval)
{
    extent->start_ns = extent->start_ns == NO_TIME ? interval.start_ns : MIN(extent->start_ns, interval.start_ns);
    extent->end_ns = MAX(extent->end_ns, interval.end_ns);
}

static struct step_time *time_at(const struct torch_profile *profile, struct step_time *times, int64_t ns)
{
    uint32_t step = profile->steps_have_ranges ? step_at(profile, ns) : 0;
    return step == NO_INDEX ? NULL : &times[step];
}

static void add_device(const struct torch_profile *profile, const struct device *device, struct step_time *times)
{
    for (size_t kind = 0; kind < OVERLAP_KINDS; kind++)
        array_each(interval, &device->overlap[kind]) {
            struct step_time *time = time_at(profile, times, interval->start_ns);
            if (!time)
                continue;
            time->ns[kind] += interval->end_ns - interval->start_ns;
            widen(&time->extent, *interval);
            if (kind != OVERLAP_FREE)
                widen(&time->busy, *interval);
        }
    array_each(collective, &device->collectives) {
        struct step_time *time = time_at(profile, times, collective->start_ns);
        if (time && starts_with(torch_text(profile, collective->name), "hcom_receive"))
            time->receive_ns += collective->end_ns - collective->start_ns;
    }
}

int torch_time_steps(struct torch_profile *profile)
{
    struct store *store = profile->model->store;
    size_t count = profile->steps_have_ranges ? profile->steps.count : 1;
    struct step_time *times = store_alloc(store, count, sizeof *times);
    if (!times)
        return -1;
    array_each(device, &profile->model->devices) {
        for (uint32_t step = 0; step < count; step++)
            times[step] = (struct step_time){
                .device_id = device->id,
                .step = profile->steps_have_ranges ? step : NO_INDEX,
                .extent = {NO_TIME, NO_TIME},
                .busy = {NO_TIME, NO_TIME},
            };
        add_device(profile, device, times);
        for (size_t step = 0; step < count; step++)
            if (times[step].extent.start_ns != NO_TIME && array_add(store, &profile->step_times, times[step]))
                return -1;
    }
    store_free(store, times);
    return 0;
}

int64_t torch_step_origin_ns(const struct torch_profile *profile, const struct step_time *time)
{
    if (time->step != NO_INDEX)
        return profile->ops.at[profile->steps.at[time->step].op].start_ns;
    return profile->ops.count ? profile->ops.at[0].start_ns : NO_TIME;
}

struct step_figures torch_step_figures(const struct torch_profile *profile, const struct step_time *time,
                                       bool busy_only)
{
    struct interval extent = busy_only ? time->busy : time->extent;
    int64_t length_ns = extent.end_ns - extent.start_ns, origin_ns = torch_step_origin_ns(profile, time);
    int64_t computing_ns = time->ns[OVERLAP_COMPUTING], exposed_ns = time->ns[OVERLAP_EXPOSED];
    return (struct step_figures){{
        [STEP_COMPUTING] = computing_ns,
        [STEP_EXPOSED] = exposed_ns,
        [STEP_OVERLAPPED] = time->ns[OVERLAP_COMMUNICATION] - exposed_ns,
        [STEP_COMMUNICATION] = time->ns[OVERLAP_COMMUNICATION],
        [STEP_FREE] = busy_only ? MAX(length_ns - computing_ns - exposed_ns, 0) : time->ns[OVERLAP_FREE],
        [STEP_STAGE] = length_ns - time->receive_ns,
        [STEP_BUBBLE] = time->receive_ns,
        [STEP_EXPOSED_WITHOUT_RECEIVE] = MAX(exposed_ns - time->receive_ns, 0),
        [STEP_PREPARING] = origin_ns == NO_TIME || time->busy.start_ns == NO_TIME ? 0 : time->busy.start_ns - origin_ns,
    }};
}
