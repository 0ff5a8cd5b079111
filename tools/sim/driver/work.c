/* Runs what the schedulers decode, and writes the ground truth of it. */
#include <ctype.h>
#include <inttypes.h>
#include <unistd.h>

#include "common/text.h"
#include "tools/sim/driver/scheduler.h"

enum { NAME_LIMIT = 200 };

static uint64_t duration_ns(const struct work *work)
{
    enum { LEAST_NS = 400, KERNEL_NS = 5000, BLOCK_NS = 300, COPIED_BYTES_PER_NS = 20, JITTER_PERMILLE = 200 };
    uint64_t mean_ns = LEAST_NS + work->copy.bytes / COPIED_BYTES_PER_NS;
    if (work->code)
        mean_ns = KERNEL_NS + (uint64_t)work->task.blocks * BLOCK_NS;
    return vnpu_jitter(mean_ns, JITTER_PERMILLE, work->task.seed);
}

/* The cores run no instructions. A test tells its kernels apart by giving each its name as its code. */
static int name_length(const char *code)
{
    int length = 0, limit = (int)MIN(device_bytes_at(code), NAME_LIMIT);
    while (length < limit && (isalnum((unsigned char)code[length]) || code[length] == '_'))
        length++;
    return length;
}

static void describe_counters(struct text *line, const char *side, const struct vnpu_pmu *pmu)
{
    if (!pmu->count)
        return;
    text_printf(line, ",\"%s\":{\"cycles\":%" PRIu64 ",\"counters\":{", side, pmu->cycles);
    for (uint32_t i = 0; i < pmu->count; i++)
        text_printf(line, "%s\"0x%x\":%" PRIu64, i ? "," : "", pmu->events[i], pmu->counters[i]);
    text_printf(line, "}}");
}

static void describe_chip(struct text *line)
{
    const struct vnpu_chip *chip = vnpu_chip();
    text_printf(line, "{\"kind\":\"job\",\"chip\":\"%s\",\"tick_khz\":%u,\"core_mhz\":%u", chip->name, chip->tick_khz,
                chip->core_mhz);
    text_printf(line, ",\"cube_cores\":%u,\"vector_cores\":%u}\n", chip->cube_cores, chip->vector_cores);
}

static void describe_task(struct text *line, uint32_t device, const struct work *work,
                          const struct vnpu_outcome *outcome)
{
    const struct vnpu_task *task = &work->task;
    text_printf(line, "{\"kind\":\"task\",\"state\":\"done\",\"device\":%u,\"stream\":%u,\"task\":%u,\"engine\":\"%s\"",
                device, task->stream, task->id, vnpu_engine_name(task->engine));
    text_printf(line, ",\"start\":{\"ns\":%" PRIu64 ",\"tick\":%" PRIu64 "}", outcome->start_ns, outcome->start_tick);
    text_printf(line, ",\"end\":{\"ns\":%" PRIu64 ",\"tick\":%" PRIu64 "}", outcome->end_ns, outcome->end_tick);
    if (work->graph != NO_GRAPH)
        text_printf(line, ",\"model\":%d", work->graph);
    if (work->code)
        text_printf(line, ",\"name\":\"%.*s\",\"blocks\":%u,\"mix_blocks\":0", name_length(work->code), work->code,
                    task->blocks);
    if (task->engine == ENGINE_COPY)
        text_printf(line, ",\"bytes\":%" PRIu64, work->copy.bytes);
    if (task->engine == ENGINE_MARK)
        text_printf(line, ",\"tag\":%u,\"index\":%" PRIu64, task->mark.tag, task->mark.index);
    describe_counters(line, "cube", &outcome->cube);
    describe_counters(line, "vector", &outcome->vector);
    text_printf(line, "}\n");
}

/* Each line is written at once, so the truth is whole however the process ends. */
static void write_truth(uint32_t device, const struct work *work, const struct vnpu_outcome *outcome)
{
    static atomic_flag chip_is_described = ATOMIC_FLAG_INIT;
    if (settings()->truth_fd < 0)
        return;
    struct text line = {0};
    if (!atomic_flag_test_and_set(&chip_is_described))
        describe_chip(&line);
    describe_task(&line, device, work, outcome);
    if (line.failed || write(settings()->truth_fd, line.bytes, line.length) != (ssize_t)line.length)
        vnpu_violation("the ground truth could not be written");
    text_free(&line);
}

uint64_t work_run(struct scheduler *scheduler, struct work *work)
{
    struct vnpu_task *task = &work->task;
    task->seed = vnpu_hash(scheduler->device, scheduler->tasks_run++);
    task->load = (struct vnpu_load){.compute = 600, .memory = 400};
    task->start_ns = vnpu_now_ns();
    task->end_ns = task->start_ns + duration_ns(work);
    if (work->copy.bytes)
        memmove(work->copy.target, work->copy.source, work->copy.bytes);

    struct vnpu_outcome outcome;
    vnpu_execute(scheduler->device, task, &outcome);
    write_truth(scheduler->device, work, &outcome);
    while (vnpu_now_ns() < task->end_ns) /* far shorter than any sleep */
        continue;
    vnpu_advance(scheduler->device, task->end_ns);
    return outcome.end_tick;
}
