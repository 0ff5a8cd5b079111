#include "parser/analysis/profile.h"

#include "common/machine.h"
#include "common/sort.h"

const char *const wholeness_names[] = {"not checked", "whole", "damaged"};

struct profile *profile_new(const char *path, struct model *model, const struct load_options *options)
{
    struct store *store = model ? model->store : store_open(options->memory_limit);
    struct profile *profile = store ? store_alloc(store, 1, sizeof *profile) : NULL;
    struct strings *strings = model ? &model->strings : profile ? store_alloc(store, 1, sizeof *strings) : NULL;
    const char *own_path = profile && strings ? store_printf(store, "%s", path) : NULL;
    if (!own_path || (!model && strings_init(strings, store))) {
        if (!model && store)
            store_close(store);
        return NULL;
    }
    *profile = (struct profile){
        .store = store,
        .strings = strings,
        .model = model,
        .path = own_path,
        .rank = UNKNOWN,
        .jobs = options->jobs ? options->jobs : machine_cores(),
        .from_ns = INT64_MIN,
        .to_ns = INT64_MAX,
    };
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    text_free(&profile->notes);
    if (profile->owned_model)
        model_free(profile->owned_model);
    else if (!profile->model)
        store_close(profile->store);
}

uint32_t profile_kernel(struct profile *profile, struct kernel kernel)
{
    if (kernel.type == UNKNOWN_TEXT)
        kernel.type = kernel.name;
    return set_intern(profile->store, &profile->kernel_index, &profile->kernels, &kernel);
}

struct profile_device *profile_device(struct profile *profile, uint16_t id)
{
    array_each(device, &profile->devices)
        if (device->id == id)
            return device;
    struct profile_device device = {.id = id, .rank = UNKNOWN, .rank_count = UNKNOWN};
    return array_add(profile->store, &profile->devices, device) ? NULL : array_last(&profile->devices);
}

int profile_widen_step(struct profile *profile, struct map *index, int64_t id, struct run *run)
{
    uint32_t *place = map_slot(profile->store, index, (uint64_t)id << 16 | run->device);
    struct profile_step first = {run->start_ns, run->end_ns, id, run->device};
    if (!place || (*place == NO_INDEX && array_add(profile->store, &profile->steps, first)))
        return -1;
    run->step = *place = MIN(*place, (uint32_t)profile->steps.count - 1);
    struct profile_step *step = &profile->steps.at[run->step];
    step->start_ns = MIN(step->start_ns, run->start_ns);
    step->end_ns = MAX(step->end_ns, run->end_ns);
    return 0;
}

static bool is_possible(int64_t bytes)
{
    return bytes >= 0 && bytes < (int64_t)1 << 44;
}

static struct memory_curve *profile_curve(struct profile *profile, uint16_t device, enum peak_kind kind)
{
    array_each(curve, &profile->curves)
        if (curve->device == device && curve->kind == kind)
            return curve;
    struct memory_curve curve = {.device = device, .kind = kind};
    return array_add(profile->store, &profile->curves, curve) ? NULL : array_last(&profile->curves);
}

int profile_add_point(struct profile *profile, uint16_t device, enum peak_kind kind, struct memory_point point)
{
    if (!is_possible(point.bytes))
        return 0;
    struct memory_curve *curve = profile_curve(profile, device, kind);
    return curve ? array_add(profile->store, &curve->points, point) : -1;
}

int profile_add_totals(struct profile *profile, uint16_t device, struct memory_point allocated, int64_t reserved_bytes)
{
    struct memory_point reserved = {allocated.ns, allocated.order, reserved_bytes};
    return profile_add_point(profile, device, PEAK_ALLOCATED, allocated) |
           profile_add_point(profile, device, PEAK_RESERVED, reserved);
}

int profile_add_block(struct profile *profile, uint16_t device, struct memory_block block)
{
    if (!is_possible(block.bytes))
        return 0;
    struct memory_curve *curve = profile_curve(profile, device, PEAK_ALLOCATED);
    return curve ? array_add(profile->store, &curve->blocks, block) : -1;
}

int profile_add_component(struct profile *profile, uint16_t device, const char *component, int64_t ns, int64_t bytes)
{
    if (!is_possible(bytes))
        return 0;
    string_id name = component ? intern(profile->strings, component) : UNKNOWN_TEXT;
    struct memory_curve *curve = profile_curve(profile, device, PEAK_OF_PROCESS);
    uint32_t *latest = curve ? map_slot(profile->store, &curve->latest, name) : NULL;
    if (!latest)
        return -1;
    /* The two samplers do not start together, so the first sample stands for all earlier time. */
    struct memory_block block = {*latest == NO_INDEX ? INT64_MIN : ns, INT64_MAX, bytes, name};
    if (*latest != NO_INDEX && curve->blocks.at[*latest].bytes == bytes)
        return 0;
    if (*latest != NO_INDEX)
        curve->blocks.at[*latest].last_order = ns;
    *latest = (uint32_t)curve->blocks.count;
    return array_add(profile->store, &curve->blocks, block);
}

void profile_add_link(struct profile *profile, struct profile_link link)
{
    if (link.source == link.destination || link.destination >= INT32_MAX || link.ns <= 0)
        return;
    for (size_t i = profile->links.count; i-- > 0;) {
        struct profile_link *known = &profile->links.at[i];
        if (known->source == link.source && known->destination == link.destination && known->group == link.group &&
            known->transport == link.transport && known->device == link.device) {
            known->bytes += link.bytes;
            known->ns += link.ns;
            return;
        }
    }
    (void)array_add(profile->store, &profile->links, link);
}

enum pipe pipe_of_column(const char *title)
{
    static const char *const stems[PIPES] = {"mac", "vec", "scalar", "mte1", "mte2", "mte3", "fixpipe"};
    title += starts_with(title, "aic_") || starts_with(title, "aiv_") ? strlen("aic_") : 0;
    for (enum pipe pipe = 0; pipe < PIPES; pipe++) {
        const char *rest = starts_with(title, stems[pipe]) ? title + strlen(stems[pipe]) : "";
        if (strcmp(rest, "_ratio") == 0 || strcmp(rest, "_exe_ratio") == 0)
            return pipe;
    }
    return PIPES;
}

size_t count_started(const void *records, size_t count, size_t size, int64_t ns)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (load_i64(records, middle * size) <= ns)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

#define BY_DEVICE_AND_START (a->device != b->device ? a->device < b->device : a->start_ns < b->start_ns)
DEFINE_SORT(sort_runs, struct run, BY_DEVICE_AND_START)
DEFINE_SORT(sort_meetings, struct meeting, BY_DEVICE_AND_START)
DEFINE_SORT(sort_steps, struct profile_step, BY_DEVICE_AND_START)
DEFINE_SORT(sort_devices, struct profile_device, a->id < b->id)
DEFINE_SORT(sort_points, struct memory_point, a->ns < b->ns)
DEFINE_SORT(sort_curves, struct memory_curve, a->device != b->device ? a->device < b->device : a->kind < b->kind)

/* Runs refer to steps by index, so those that have a step follow it to its new place. */
static int order_steps(struct profile *profile)
{
    size_t count = profile->steps.count;
    int64_t *ids = store_alloc(profile->store, count + 1, sizeof *ids);
    uint32_t *places = store_indexes(profile->store, count + 1);
    if (!ids || !places)
        return -1;
    for (size_t i = 0; i < count; i++) {
        ids[i] = profile->steps.at[i].id;
        profile->steps.at[i].id = (int64_t)i;
    }
    if (sort_steps(profile->store, profile->steps.at, count))
        return -1;
    for (size_t i = 0; i < count; i++) {
        places[profile->steps.at[i].id] = (uint32_t)i;
        profile->steps.at[i].id = ids[profile->steps.at[i].id];
    }
    for (size_t i = 0; count && i < profile->runs.count; i++)
        if (profile->runs.at[i].step != NO_INDEX)
            profile->runs.at[i].step = places[profile->runs.at[i].step];
    store_free(profile->store, ids);
    store_free(profile->store, places);
    return 0;
}

static void place_in_steps(const struct profile *profile, const struct profile_device *device)
{
    size_t step = 0;
    for (size_t i = 0; i < device->run_count && step < device->step_count; i++) {
        struct run *run = &device->runs[i];
        while (step < device->step_count && device->steps[step].end_ns <= run->start_ns)
            step++;
        if (run->step == NO_INDEX && step < device->step_count && device->steps[step].start_ns <= run->start_ns)
            run->step = (uint32_t)(device->steps + step - profile->steps.at);
    }
}

int profile_finish(struct profile *profile)
{
    struct store *store = profile->store;
    if (sort_runs(store, profile->runs.at, profile->runs.count) || order_steps(profile) ||
        sort_meetings(store, profile->meetings.at, profile->meetings.count) ||
        sort_devices(store, profile->devices.at, profile->devices.count) ||
        sort_curves(store, profile->curves.at, profile->curves.count))
        return -1;
    array_each(curve, &profile->curves)
        if (sort_points(store, curve->points.at, curve->points.count))
            return -1;
    profile->communicates = profile->meetings.count;
    array_each(kernel, &profile->kernels)
        profile->communicates |= kernel->communicates;
    size_t run = 0, step = 0;
    int64_t origin_ns = INT64_MAX;
    array_each(device, &profile->devices) {
        device->runs = profile->runs.count ? profile->runs.at + run : NULL;
        device->steps = profile->steps.count ? profile->steps.at + step : NULL;
        for (device->run_count = 0; run < profile->runs.count && profile->runs.at[run].device == device->id; run++)
            device->run_count++;
        for (device->step_count = 0; step < profile->steps.count && profile->steps.at[step].device == device->id;
             step++)
            device->step_count++;
        if (!profile->is_unplaced)
            place_in_steps(profile, device);
        if (device->run_count)
            origin_ns = MIN(origin_ns, device->runs[0].start_ns);
        if (device->step_count)
            origin_ns = MIN(origin_ns, device->steps[0].start_ns);
    }
    if (!profile->is_filtered)
        profile->origin_ns = origin_ns != INT64_MAX ? origin_ns : profile->model ? profile->model->start_ns : 0;
    return 0;
}

int profile_pool(struct profile *pool, const struct profile *other)
{
    uint32_t *kernels = store_indexes(other->store, other->kernels.count + 1);
    if (!kernels || array_reserve(pool->store, &pool->runs, pool->runs.count + other->runs.count))
        return -1;
    array_each(run, &other->runs) {
        if (run->hidden)
            continue;
        if (kernels[run->kernel] == NO_INDEX) {
            const struct kernel *kernel = run_kernel(other, run);
            kernels[run->kernel] = profile_kernel(
                pool, (struct kernel){.name = intern(pool->strings, profile_text(other, kernel->name)),
                                      .type = intern(pool->strings, profile_text(other, kernel->type)),
                                      .shapes = intern(pool->strings, profile_text(other, kernel->shapes))});
        }
        if (kernels[run->kernel] == NO_INDEX)
            return -1;
        pool->runs.at[pool->runs.count] = *run;
        pool->runs.at[pool->runs.count++].kernel = kernels[run->kernel];
    }
    for (size_t i = 0; i < other->steps.count && !other->is_unplaced; i++)
        if (array_add(pool->store, &pool->steps, other->steps.at[i]))
            return -1;
    if (!pool->notes.length && profile_notes(other))
        text_add(&pool->notes, other->notes.bytes);
    pool->wholeness = MAX(pool->wholeness, other->wholeness);
    return 0;
}
