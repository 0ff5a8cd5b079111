/* Keeping a part of a profile. Devices and steps cut it; names, streams and first runs only hide operators. */
#include <fnmatch.h>
#include <inttypes.h>

#include "parser/analysis/profile.h"

bool filter_is_set(const struct filter *filter)
{
    return filter->name || filter->has_device || filter->has_stream || filter->has_steps || filter->skipped_steps ||
           filter->skipped_runs;
}

/* Keeps the items for which the condition, an expression in `item`, holds. */
#define array_keep(array, condition)         \
    do {                                     \
        size_t held = 0;                     \
        array_each(item, array)              \
            if (condition)                   \
                (array)->at[held++] = *item; \
        (array)->count = held;               \
    } while (0)

static void keep_device(struct profile *profile, uint64_t id)
{
    array_keep(&profile->devices, item->id == id);
    array_keep(&profile->runs, item->device == id);
    array_keep(&profile->meetings, item->device == id);
    array_keep(&profile->links, item->device == id);
    array_keep(&profile->curves, item->device == id);
    array_keep(&profile->ranges, item->device_start_ns == UNKNOWN || item->device == id);
}

static bool step_is_chosen(const struct filter *filter, const struct profile_step *step, size_t place)
{
    return (!filter->has_device || step->device == filter->device) && place >= filter->skipped_steps &&
           (!filter->has_steps || (step->id >= (int64_t)filter->first_step && step->id <= (int64_t)filter->last_step));
}

/* The host runs ahead of the device, so its part begins with the first call that launched anything which is kept. */
static void keep_time_of_steps(struct profile *profile)
{
    int64_t from_ns = INT64_MAX, to_ns = INT64_MIN;
    array_each(step, &profile->steps) {
        from_ns = MIN(from_ns, step->start_ns);
        to_ns = MAX(to_ns, step->end_ns);
    }
    array_keep(&profile->meetings, item->start_ns >= from_ns && item->start_ns < to_ns);
    array_each(run, &profile->runs)
        for (enum layer layer = 0; layer < LAYERS; layer++)
            if (run_call(profile, run, layer))
                from_ns = MIN(from_ns, run_call(profile, run, layer)->start_ns);
    profile->from_ns = from_ns;
    profile->to_ns = to_ns;
    array_each(curve, &profile->curves)
        array_keep(&curve->points, item->ns >= from_ns && item->ns <= to_ns);
    array_keep(&profile->ranges, item->end_ns >= from_ns && item->start_ns <= to_ns);
}

static int keep_steps(struct profile *profile, const struct filter *filter, struct error *error)
{
    size_t count = profile->steps.count, kept = 0;
    uint32_t *places = store_indexes(profile->store, count + 1);
    if (!places)
        return error_no_memory(error);
    int64_t least = INT64_MAX, most = INT64_MIN;
    for (size_t i = 0, place = 0, device = 0; i < count; i++, place++) {
        struct profile_step step = profile->steps.at[i];
        place = step.device == device ? place : 0;
        device = step.device;
        least = MIN(least, step.id);
        most = MAX(most, step.id);
        if (step_is_chosen(filter, &step, place)) {
            places[i] = (uint32_t)kept;
            profile->steps.at[kept++] = step;
        }
    }
    profile->steps.count = kept;
    array_each(run, &profile->runs)
        run->step = run->step == NO_INDEX ? NO_INDEX : places[run->step];
    if (!filter->has_steps && !filter->skipped_steps)
        return 0;
    if (!count)
        return error_set(error, "%s has no steps to choose from; --skip-runs leaves out warm-up without them",
                         profile->path);
    if (!kept)
        return error_set(error, "%s: no step is left; its steps are %" PRId64 " to %" PRId64, profile->path, least,
                         most);
    array_keep(&profile->runs, item->step != NO_INDEX);
    if (!profile->is_unplaced)
        keep_time_of_steps(profile);
    return 0;
}

static bool name_matches(const char *pattern, const char *name)
{
    return strcasestr(name, pattern) || fnmatch(pattern, name, FNM_CASEFOLD) == 0;
}

static int hide_runs(struct profile *profile, const struct filter *filter)
{
    bool *unwanted = store_alloc(profile->store, profile->kernels.count + 1, sizeof *unwanted);
    if (!unwanted)
        return -1;
    for (size_t i = 0; filter->name && i < profile->kernels.count; i++)
        unwanted[i] = !name_matches(filter->name, profile_text(profile, profile->kernels.at[i].name)) &&
                      !name_matches(filter->name, profile_text(profile, profile->kernels.at[i].type));
    struct map seen = {0};
    array_each(run, &profile->runs) {
        run->hidden = unwanted[run->kernel] || (filter->has_stream && run->stream != filter->stream);
        if (!filter->skipped_runs)
            continue;
        uint32_t *earlier = map_slot(profile->store, &seen, (uint64_t)run->device << 32 | run->kernel);
        if (!earlier)
            return -1;
        run->hidden |= ++*earlier < filter->skipped_runs; /* NO_INDEX wraps to 0 */
    }
    map_free(profile->store, &seen);
    return 0;
}

int profile_filter(struct profile *profile, const struct filter *filter, struct error *error)
{
    if (!filter_is_set(filter))
        return 0;
    profile->is_filtered = true;
    if (filter->has_device)
        keep_device(profile, filter->device);
    if (filter->has_device && !profile->devices.count)
        profile->steps.count = 0;
    else if (keep_steps(profile, filter, error))
        return -1;
    return profile_finish(profile) || hide_runs(profile, filter) ? error_no_memory(error) : 0;
}
