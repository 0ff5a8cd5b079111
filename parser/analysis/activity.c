#include "parser/analysis/activity.h"

#include "parser/analysis/statistics.h"

const struct split unknown_split = {UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN};

/* Intervals must come in order of start. */
static inline int cover(struct store *store, stretch_array *stretches, int64_t start_ns, int64_t end_ns)
{
    int64_t before_ns = 0;
    if (stretches->count) {
        struct stretch *last = array_last(stretches);
        if (start_ns <= last->end_ns) {
            last->end_ns = MAX(last->end_ns, end_ns);
            return 0;
        }
        before_ns = last->before_ns + last->end_ns - last->start_ns;
    }
    return array_add(store, stretches, (struct stretch){start_ns, end_ns, before_ns});
}

/* Collectives are mostly runs too, but on a 910 only the step trace has them. */
static int cover_device(const struct profile *profile, struct activity *activity)
{
    struct store *store = profile->store;
    const struct profile_device *device = activity->device;
    size_t next_run = 0, next_meeting = 0;
    for (;;) {
        while (next_meeting < profile->meetings.count && profile->meetings.at[next_meeting].device != device->id)
            next_meeting++;
        const struct meeting *meeting =
            next_meeting < profile->meetings.count ? &profile->meetings.at[next_meeting] : NULL;
        for (; next_run < device->run_count && (!meeting || device->runs[next_run].start_ns < meeting->start_ns);
             next_run++) {
            const struct run *run = &device->runs[next_run];
            stretch_array *kind =
                run_kernel(profile, run)->communicates ? &activity->communicating : &activity->computing;
            if (cover(store, kind, run->start_ns, run->end_ns) ||
                (profile->communicates && cover(store, &activity->busy, run->start_ns, run->end_ns)))
                return -1;
        }
        if (!meeting)
            return 0;
        if (cover(store, &activity->communicating, meeting->start_ns, meeting->end_ns) ||
            cover(store, &activity->busy, meeting->start_ns, meeting->end_ns))
            return -1;
        next_meeting++;
    }
}

struct activity *activities_make(const struct profile *profile)
{
    struct activity *activities = store_alloc(profile->store, profile->devices.count + 1, sizeof *activities);
    for (size_t i = 0; activities && i < profile->devices.count; i++) {
        activities[i].device = &profile->devices.at[i];
        if (!profile->is_unplaced && cover_device(profile, &activities[i]))
            return NULL;
        if (!profile->communicates)
            activities[i].busy = activities[i].computing;
    }
    return activities;
}

static int64_t covered_until(const stretch_array *stretches, int64_t ns)
{
    size_t count = count_started(stretches->at, stretches->count, sizeof *stretches->at, ns);
    const struct stretch *last = count ? &stretches->at[count - 1] : NULL;
    return last ? last->before_ns + MIN(last->end_ns, ns) - last->start_ns : 0;
}

static int64_t covered(const stretch_array *stretches, int64_t start_ns, int64_t end_ns)
{
    return covered_until(stretches, end_ns) - covered_until(stretches, start_ns);
}

struct split activity_split(const struct activity *activity, int64_t start_ns, int64_t end_ns)
{
    int64_t compute_ns = covered(&activity->computing, start_ns, end_ns);
    int64_t busy_ns = covered(&activity->busy, start_ns, end_ns);
    return (struct split){end_ns - start_ns, compute_ns, busy_ns - compute_ns, end_ns - start_ns - busy_ns,
                          covered(&activity->communicating, start_ns, end_ns)};
}

struct split activity_total(const struct activity *activity)
{
    if (!activity->busy.count)
        return unknown_split;
    return activity_split(activity, activity->busy.at[0].start_ns, array_last(&activity->busy)->end_ns);
}

struct step_use *step_uses_make(const struct profile *profile, const struct activity *activities)
{
    struct step_use *uses = store_alloc(profile->store, profile->steps.count + 1, sizeof *uses);
    if (!uses)
        return NULL;
    for (size_t i = 0; i < profile->devices.count; i++) {
        const struct profile_device *device = activities[i].device;
        for (size_t k = 0; k < device->step_count; k++) {
            const struct profile_step *step = &device->steps[k];
            uses[step - profile->steps.at] = (struct step_use){
                step, .split = profile->is_unplaced ? unknown_split
                                                    : activity_split(&activities[i], step->start_ns, step->end_ns)};
        }
    }
    for (size_t i = 0; profile->steps.count && i < profile->runs.count; i++) {
        const struct run *run = &profile->runs.at[i];
        if (run->step != NO_INDEX && !run->hidden) {
            uses[run->step].kernels++;
            uses[run->step].device_ns += run_ns(run);
        }
    }
    return uses;
}

int64_t *step_durations(const struct profile *profile)
{
    size_t count = profile->is_unplaced ? 0 : profile->steps.count;
    int64_t *durations = count ? store_alloc(profile->store, count, sizeof *durations) : NULL;
    for (size_t i = 0; durations && i < count; i++)
        durations[i] = profile->steps.at[i].end_ns - profile->steps.at[i].start_ns;
    return durations;
}

int64_t median_step_ns(const struct profile *profile)
{
    int64_t *durations = step_durations(profile);
    int64_t median = durations ? median_of(durations, profile->steps.count) : UNKNOWN;
    store_free(profile->store, durations);
    return median;
}
