#include "tools/sim/program/truth.h"

#include <pthread.h>
#include <stdio.h>

#include "common/text.h"

static FILE *file;
static const char *file_path;
static bool lost_line;

static json_t *number(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static void set_number(json_t *object, const char *key, uint64_t value)
{
    json_object_set_new(object, key, number(value));
}

static void write_line(json_t *line)
{
    if (json_dumpf(line, file, JSON_COMPACT))
        lost_line = true;
    fputc('\n', file);
    json_decref(line);
}

static bool wanted(const struct worker *worker)
{
    return file && worker->is_local;
}

/* Takes over `fields`. */
static void write_for(const struct worker *worker, const char *kind, json_t *fields)
{
    json_t *line = json_pack("{ss si si}", "kind", kind, "device", worker->thread.device, "rank", worker->rank);
    if (json_object_update_new(line, fields))
        lost_line = true;
    write_line(line);
}

void truth_framework(const struct worker *worker, const char *kind, json_t *fields)
{
    if (wanted(worker))
        write_for(worker, kind, fields);
    else
        json_decref(fields);
}

/* Samples are only kept while the job runs: on a loaded machine, writing them would take longer than their period. */
static pthread_mutex_t samples_lock = PTHREAD_MUTEX_INITIALIZER;
static struct text samples;

static void keep_sample(const struct vnpu_sample *sample)
{
    pthread_mutex_lock(&samples_lock);
    text_append(&samples, sample, sizeof *sample);
    pthread_mutex_unlock(&samples_lock);
}

static void write_samples(void)
{
    vnpu_observe(NULL);
    pthread_mutex_lock(&samples_lock);
    for (size_t offset = 0; offset < samples.length; offset += sizeof(struct vnpu_sample)) {
        struct vnpu_sample sample;
        memcpy(&sample, samples.bytes + offset, sizeof sample);
        write_line(json_pack("{ss si ss si so so so}", "kind", "sample", "device", sample.device, "sampler",
                             sample.sampler, "unit", sample.unit, "metric",
                             sample.metric ? json_string(sample.metric) : json_sprintf("0x%x", sample.event), "time_ns",
                             number(sample.time_ns), "value", number(sample.value)));
    }
    lost_line |= samples.failed;
    text_free(&samples);
    pthread_mutex_unlock(&samples_lock);
}

int truth_open(const char *path, struct error *error)
{
    if (!(file = fopen(path, "we")))
        return error_errno(error, "%s", path);
    file_path = path;
    vnpu_observe(keep_sample);
    return 0;
}

int truth_finish(struct error *error)
{
    if (!file)
        return 0;
    write_samples();
    lost_line |= ferror(file) != 0;
    if (fclose(file) || lost_line)
        return error_set(error, "%s: not every line could be written", file_path);
    return 0;
}

void truth_job(const struct job *job)
{
    if (!file)
        return;
    const struct options *options = job->options;
    const struct vnpu_chip *chip = vnpu_chip();
    json_t *faults = json_array();
    for (int fault = 0; fault < FAULT_COUNT; fault++)
        if (options->faults[fault])
            json_array_append_new(faults, json_string(fault_names[fault]));
    const char *target = NULL;
    for (size_t i = 0; i < job->plan.count; i++)
        if (job->plan.actions[i].is_target)
            target = job->plan.actions[i].operation.name;
    json_t *line = json_pack("{ss ss si si si si ss so ss?}", "kind", "job", "chip", chip->name, "tick_khz",
                             chip->tick_khz, "core_mhz", chip->core_mhz, "cube_cores", chip->cube_cores, "vector_cores",
                             chip->vector_cores, "mode", mode_names[options->mode], "faults", faults, "target", target);
    set_number(line, "faulty_rank", options->faulty_rank);
    set_number(line, "ranks", job->worker_count);
    set_number(line, "steps", options->steps);
    set_number(line, "memory_bytes", chip->memory_bytes);
    set_number(line, "start_ns", job->start_ns);
    set_number(line, "start_wall_ns", wall_clock_at(job->start_ns));
    write_line(line);
}

/* A host time, and the same as it was reported. */
static json_t *host_time(uint64_t time_ns)
{
    return json_pack("{so so}", "ns", number(time_ns), "stamp", number(rt_timestamp(time_ns)));
}

static json_t *device_time(uint64_t time_ns, uint64_t tick)
{
    return json_pack("{so so}", "ns", number(time_ns), "tick", number(tick));
}

static json_t *tensors(const struct rt_operator *operation, bool outputs)
{
    static const char *const data_types[] = {"FLOAT", "FLOAT16", "INT8", "INT32", "UINT8"};
    static const char *const formats[] = {[2] = "ND", [29] = "FRACTAL_NZ"};
    json_t *list = json_array();
    for (const struct rt_tensor *tensor = operation->tensors; tensor < operation->tensors + operation->tensor_count;
         tensor++) {
        if (tensor->is_output != outputs)
            continue;
        json_t *shape = json_array();
        for (size_t i = 0; i < COUNT_OF(tensor->dimensions) && tensor->dimensions[i]; i++)
            json_array_append_new(shape, number(tensor->dimensions[i]));
        json_array_append_new(list, json_pack("{so ss ss}", "shape", shape, "data_type", data_types[tensor->data_type],
                                              "format", formats[tensor->format]));
    }
    return list;
}

static json_t *counted(const struct vnpu_pmu *pmu)
{
    if (!pmu->count)
        return NULL;
    json_t *counters = json_object();
    for (uint32_t i = 0; i < pmu->count; i++) {
        char event[16];
        snprintf(event, sizeof event, "0x%x", pmu->events[i]);
        set_number(counters, event, pmu->counters[i]);
    }
    return json_pack("{so so}", "cycles", number(pmu->cycles), "counters", counters);
}

static json_t *phases(const struct vnpu_aicpu *aicpu)
{
    if (!aicpu->run_tick)
        return NULL;
    return json_pack("{so so so so si si si}", "submit_tick", number(aicpu->submit_tick), "run_tick",
                     number(aicpu->run_tick), "done_tick", number(aicpu->done_tick), "after_tick",
                     number(aicpu->after_tick), "compute_us", aicpu->compute_us, "copy_us", aicpu->copy_us,
                     "dispatch_us", aicpu->dispatch_us);
}

static json_t *kernel(const struct rt_operator *operation, const struct vnpu_outcome *outcome)
{
    return json_pack("{ss ss si si sb so so so* so* so* so*}", "name", operation->name, "type", operation->type,
                     "blocks", operation->blocks, "mix_blocks", operation->blocks * operation->mix_ratio, "hf32",
                     operation->allows_hf32, "inputs", tensors(operation, false), "outputs", tensors(operation, true),
                     "cube", counted(&outcome->cube), "vector", counted(&outcome->vector), "l2", counted(&outcome->l2),
                     "aicpu", phases(&outcome->aicpu));
}

void truth_task(const struct job *job, const struct worker *worker, const struct action *action,
                struct numbered numbered, enum task_state state, const struct vnpu_outcome *outcome)
{
    static const char *const states[] = {"done", "hung", "never_started", "foreign"};
    if (!wanted(worker))
        return;
    json_t *task =
        json_pack("{si si si so ss ss}", "stream", numbered.stream, "task", numbered.id, "batch", numbered.batch,
                  "step", number(job->step), "engine", vnpu_engine_name(action->engine), "state", states[state]);
    json_object_set_new(task, "model", worker->model == RT_NO_MODEL ? json_null() : number(worker->model));
    if (state != TASK_FOREIGN)
        json_object_set_new(task, "launch", host_time(numbered.launch_ns));
    if (state != TASK_NEVER_STARTED)
        json_object_set_new(task, "start", device_time(outcome->start_ns, outcome->start_tick));
    if (state == TASK_DONE || state == TASK_FOREIGN)
        json_object_set_new(task, "end", device_time(outcome->end_ns, outcome->end_tick));
    if (action->bytes)
        set_number(task, "bytes", action->bytes);
    if (action->engine == ENGINE_MARK) {
        set_number(task, "tag", action->mark.tag);
        set_number(task, "index", action->mark.index);
    }
    if (action->transfer)
        json_object_update_new(task, json_pack("{ss so si}", "transfer", action->transfer, "collective",
                                               number(worker->collective_count), "remote_rank",
                                               remote_rank(job, worker, action)));
    else if (action->operation.type)
        json_object_update_new(task, kernel(&action->operation, outcome));
    write_for(worker, "task", task);
}

void truth_collective(const struct job *job, const struct worker *worker, const struct action *last,
                      const struct vnpu_outcome *outcome)
{
    if (wanted(worker))
        write_for(worker, "collective",
                  json_pack("{so so ss ss so so so}", "collective", number(worker->collective_count), "step",
                            number(job->step), "type", last->operation.type, "group", group_of(job, last).name,
                            "elements", number(last->elements), "start",
                            device_time(worker->collective_start_ns, worker->collective_start_tick), "end",
                            device_time(outcome->end_ns, outcome->end_tick)));
}

void truth_allocation(const struct worker *worker, const struct rt_allocation *allocation)
{
    if (wanted(worker))
        write_for(worker, "memory",
                  json_pack("{ss so sI so so so}", "name", allocation->owner, "address", number(allocation->address),
                            "bytes", (json_int_t)allocation->bytes, "allocated_bytes",
                            number(allocation->allocated_bytes), "reserved_bytes", number(allocation->reserved_bytes),
                            "time", host_time(worker->thread.now_ns)));
}

void truth_planned_memory(const struct worker *worker, const struct rt_planned_memory *memory)
{
    if (wanted(worker))
        write_for(worker, "planned_memory",
                  json_pack("{ss? so so so}", "name", memory->owner, "bytes", number(memory->bytes), "first_node",
                            number(memory->first_node), "last_node", number(memory->last_node)));
}

void truth_fusion(const struct worker *worker, const struct rt_fusion *fusion)
{
    if (!wanted(worker))
        return;
    json_t *originals = json_array();
    for (uint32_t i = 0; i < fusion->original_count; i++)
        json_array_append_new(originals, json_string(fusion->originals[i]));
    write_for(worker, "fusion",
              json_pack("{ss so so so so so}", "name", fusion->name, "originals", originals, "input_bytes",
                        number(fusion->input_bytes), "output_bytes", number(fusion->output_bytes), "weight_bytes",
                        number(fusion->weight_bytes), "workspace_bytes", number(fusion->workspace_bytes)));
}

void truth_user_mark(const struct worker *worker, const struct rt_user_mark *mark)
{
    if (wanted(worker))
        write_for(worker, "mark",
                  json_pack("{so ss ss si so so}", "index", number(mark->id), "text", mark->text, "domain",
                            mark->domain, "thread", worker->thread.id, "start", host_time(mark->start_ns), "end",
                            host_time(mark->end_ns)));
}

void truth_stall(const struct job *job, const struct worker *worker, const char *name, uint64_t duration_ns)
{
    if (wanted(worker))
        write_for(worker, "stall",
                  json_pack("{so ss so so}", "step", number(job->step), "name", name, "start",
                            host_time(worker->thread.now_ns), "end", host_time(worker->thread.now_ns + duration_ns)));
}
