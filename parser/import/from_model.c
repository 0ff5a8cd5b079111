/* A capture's model as a profile. */
#include <inttypes.h>

#include "common/machine.h"
#include "parser/import/input.h"
#include "parser/model/pmu.h"
#include "parser/model/traffic.h"

enum { CHUNK_RUNS = 1 << 14 };

struct conversion {
    struct profile *profile;
    const struct model *model;
    uint32_t *op_kernels;
    enum pipe pipes[PMU_COLUMNS];
    const struct device *device;
    struct run *runs;
};

static int convert_kernels(struct conversion *conversion)
{
    struct profile *profile = conversion->profile;
    const struct model *model = conversion->model;
    conversion->op_kernels = store_indexes(profile->store, model->ops.count + 1);
    if (!conversion->op_kernels)
        return -1;
    for (size_t i = 0; i < model->ops.count; i++) {
        const struct op *op = &model->ops.at[i];
        const struct tensor_texts *in = &op->tensors[INPUTS], *out = &op->tensors[OUTPUTS];
        struct kernel kernel = {op->name,       op->type,    in->shapes,   in->formats,
                                in->data_types, out->shapes, out->formats, !(op->flags & OP_COMPUTES)};
        if (op->flags & OP_LISTED && (conversion->op_kernels[i] = profile_kernel(profile, kernel)) == NO_INDEX)
            return -1;
    }
    return 0;
}

static void convert_task(const struct conversion *conversion, const struct task *task, struct run *run)
{
    const struct model *model = conversion->model;
    run->kernel = conversion->op_kernels[task->op];
    run->stream = task->stream;
    run->calls[LAYER_API] = task_op(model, task)->flags & OP_IN_GRAPH ? NO_INDEX : task->call;
    struct pmu_values values;
    if (conversion->profile->pipes && pmu_evaluate(model, conversion->device, task, false, &values))
        for (size_t i = 0; i < model->pmu->count; i++)
            if (conversion->pipes[i] != PIPES)
                run_note_ratio(run, conversion->pipes[i], values.at[i]);
}

static int convert_chunk(void *context, size_t chunk)
{
    const struct conversion *conversion = context;
    const struct device *device = conversion->device;
    for (size_t row = chunk * CHUNK_RUNS; row < MIN((chunk + 1) * CHUNK_RUNS, device->operators.count); row++) {
        struct operator_run source = operator_at(device, row);
        conversion->runs[row] = run_between(source.start_ns, source.end_ns, (uint16_t)device->id);
        if (source.task)
            convert_task(conversion, source.task, &conversion->runs[row]);
    }
    return 0;
}

static string_id group_name(struct profile *profile, const struct collective *collective)
{
    const struct collective_launch *launch = &profile->model->collective_launches.at[collective->launch];
    return collective->group != UNKNOWN_TEXT ? collective->group
                                             : intern_printf(profile->strings, "%" PRIu64, launch->group_hash);
}

static int convert_traffic(void *context, const struct traffic *traffic)
{
    const struct conversion *conversion = context;
    struct profile *profile = conversion->profile;
    array_each(link, &traffic->links) {
        const char *transport = transport_name(link->transport);
        profile_add_link(profile, (struct profile_link){group_name(profile, traffic->collective),
                                                        transport ? intern(profile->strings, transport) : UNKNOWN_TEXT,
                                                        link->source, link->destination, (int64_t)link->volume.bytes,
                                                        link->volume.ns, (uint16_t)conversion->device->id});
    }
    return 0;
}

static int convert_collectives(struct conversion *conversion)
{
    struct profile *profile = conversion->profile;
    const struct device *device = conversion->device;
    if (!device->collectives.count)
        return 0;
    for (size_t row = 0; row < device->operators.count; row++) {
        const struct collective *collective = operator_at(device, row).collective;
        if (!collective)
            continue;
        const struct collective_launch *launch = &conversion->model->collective_launches.at[collective->launch];
        struct run *run = &conversion->runs[row];
        run->kernel = profile_kernel(profile, (struct kernel){launch->name, launch->type, .communicates = true});
        run->calls[LAYER_API] = launch->model_id == NO_MODEL ? launch->call : NO_INDEX;
        if (run->kernel == NO_INDEX ||
            array_add(profile->store, &profile->meetings,
                      (struct meeting){run->start_ns, run->end_ns, group_name(profile, collective),
                                       run_kernel(profile, run)->type, run->device}))
            return -1;
    }
    return traffic_visit(conversion->model, device, convert_traffic, conversion);
}

static void find_rank(const struct model *model, const struct device *device, struct profile_device *own)
{
    array_each(part, &device->collective_tasks) {
        const struct transfer *transfer =
            part->task.detail == NO_INDEX ? NULL : &model->transfers.at[part->task.detail];
        if (transfer && transfer->is_described && transfer->local_rank < transfer->rank_count &&
            transfer->rank_count > own->rank_count) {
            own->rank = transfer->local_rank;
            own->rank_count = transfer->rank_count;
        }
    }
}

/* A framework's steps enclose the iterations of its models, so where there are any they alone count. */
static int convert_steps(struct profile *profile, const struct device *device)
{
    bool has_own = false;
    array_each(step, &device->step_trace)
        has_own |= step->model_id == NO_MODEL;
    int64_t previous_ns = NO_TIME;
    array_each(step, &device->step_trace) {
        int64_t start_ns = step->start_ns != NO_TIME ? step->start_ns : step->forward_ns;
        start_ns = start_ns != NO_TIME ? start_ns : previous_ns;
        if (has_own && step->model_id != NO_MODEL)
            continue;
        if (start_ns != NO_TIME && step->end_ns >= start_ns &&
            array_add(profile->store, &profile->steps,
                      (struct profile_step){start_ns, step->end_ns, (int64_t)step->iteration, (uint16_t)device->id}))
            return -1;
        previous_ns = step->end_ns;
    }
    string_id type = intern(profile->strings, "AllReduce");
    array_each(span, &device->step_spans)
        if (!device->collectives.count && span->kind == SPAN_ALL_REDUCE && span->start_ns != NO_TIME &&
            span->end_ns >= span->start_ns &&
            array_add(profile->store, &profile->meetings,
                      (struct meeting){span->start_ns, span->end_ns, UNKNOWN_TEXT, type, (uint16_t)device->id}))
            return -1;
    return 0;
}

static int convert_samples(struct profile *profile, const struct device *device)
{
    uint16_t id = (uint16_t)device->id;
    array_each(sample, &device->memory.samples)
        if (profile_add_point(
                profile, id, sample->scope == MEMORY_OF_PROCESS ? PEAK_OF_PROCESS : PEAK_OF_DEVICE,
                (struct memory_point){sample->ns, sample->ns, (int64_t)(sample->ddr_bytes + sample->hbm_bytes)}))
            return -1;
    array_each(sample, &device->memory.modules)
        if (profile_add_component(profile, id, memory_module_name(sample->module), sample->ns, sample->reserved_bytes))
            return -1;
    return 0;
}

static int convert_allocations(struct profile *profile, const struct host_memory *memory)
{
    array_each(event, &memory->events)
        if (profile_add_totals(
                profile, (uint16_t)event->device_id,
                (struct memory_point){event->ns, event->sequence, (int64_t)event->totals.allocated_bytes},
                (int64_t)event->totals.reserved_bytes))
            return -1;
    array_each(allocation, &memory->allocations) {
        struct memory_block block = {allocation->first_event,
                                     allocation->last_event == NO_INDEX ? INT64_MAX : allocation->last_event,
                                     (int64_t)allocation->bytes, allocation->op_name};
        if (profile_add_block(profile, (uint16_t)allocation->device_id, block))
            return -1;
    }
    return 0;
}

static int convert_device(struct conversion *conversion, const struct device *device)
{
    struct profile *profile = conversion->profile;
    struct profile_device *own = profile_device(profile, (uint16_t)device->id);
    size_t count = device->operators.count;
    if (!own)
        return -1;
    find_rank(conversion->model, device, own);
    conversion->device = device;
    conversion->runs = profile->runs.at + profile->runs.count;
    profile->runs.count += count;
    parallel_for(profile->jobs, (count + CHUNK_RUNS - 1) / CHUNK_RUNS, convert_chunk, conversion);
    return convert_collectives(conversion) || convert_steps(profile, device) ? -1 : convert_samples(profile, device);
}

/* A range that a graph replays counts once for each passage, and its time on the host only once. */
static int add_passage(struct profile *profile, uint32_t index, uint32_t device, const struct device_range *passage)
{
    struct marked_range range = profile->ranges.at[index];
    bool is_first = range.device_start_ns == UNKNOWN;
    range.device_start_ns = passage->start_ns;
    range.device_end_ns = passage->end_ns;
    range.device = (uint16_t)device;
    if (is_first) {
        profile->ranges.at[index] = range;
        return 0;
    }
    range.end_ns = range.start_ns;
    return array_add(profile->store, &profile->ranges, range);
}

static int convert_ranges(struct profile *profile, const struct model *model)
{
    struct map by_id = {0};
    array_each(mark, &model->user_marks) {
        if (mark->end_ns <= mark->start_ns)
            continue;
        if ((mark->is_extended && map_put(profile->store, &by_id, mark->id, (uint32_t)profile->ranges.count)) ||
            array_add(profile->store, &profile->ranges,
                      (struct marked_range){mark->start_ns, mark->end_ns, mark->message, mark->thread,
                                            .device_start_ns = UNKNOWN}))
            return -1;
    }
    array_each(device, &model->devices) {
        array_each(passage, &device->ranges) {
            uint32_t index = map_get(&by_id, passage->id);
            if (index != NO_INDEX && passage->end_ns > passage->start_ns &&
                add_passage(profile, index, device->id, passage))
                return -1;
        }
    }
    return 0;
}

static int convert_calls(struct profile *profile, const struct model *model)
{
    struct host_calls *host = &profile->host[LAYER_API];
    host->calls.at = model->calls.at;
    host->calls.count = model->calls.count;
    array_each(site, &model->sites)
        if (array_add(profile->store, &host->sites, (struct site){site->name, site->level_name, site->thread}))
            return -1;
    return 0;
}

struct profile *profile_of_model(const char *path, struct model *model)
{
    struct profile *profile = profile_new(path, model, &(struct load_options){.jobs = model->jobs});
    if (!profile)
        return NULL;
    profile->chip = model->capture.chip ? model->capture.chip->name : NULL;
    profile->host_name = model->capture.host_name;
    profile->rank = model->capture.rank >= 0 ? model->capture.rank : UNKNOWN;
    profile->wholeness = ledger_damaged(&model->ledger) ? CAPTURE_DAMAGED : CAPTURE_WHOLE;
    struct conversion conversion = {profile, .model = model};
    for (size_t i = 0; model->pmu && i < model->pmu->count; i++) {
        const struct pmu_column *column = &model->pmu->columns[i];
        conversion.pipes[i] = column->shown && column->formula == PMU_RATIO ? pipe_of_column(column->name) : PIPES;
        profile->pipes |= conversion.pipes[i] == PIPES ? 0 : 1u << conversion.pipes[i];
    }
    size_t count = 1;
    array_each(device, &model->devices)
        count += device->operators.count;
    if (array_reserve(profile->store, &profile->runs, count) || convert_kernels(&conversion))
        return NULL;
    array_each(device, &model->devices)
        if (convert_device(&conversion, device))
            return NULL;
    if (convert_calls(profile, model) || convert_ranges(profile, model) || convert_allocations(profile, &model->memory))
        return NULL;
    return profile;
}
