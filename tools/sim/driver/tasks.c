/* The records that a task leaves on each chip. */
#include "tools/sim/driver/driver.h"

enum { MAGIC = 0x6BD3, LOG_BYTES = 64, WIDE_LOG_BYTES = 32, PMU_BYTES = 128, TRACK_BYTES = 40 };

struct run {
    struct device *device;
    const struct vnpu_task *task;
    struct vnpu_outcome *outcome;
};

/* What a running channel was asked for, if it may tell of this task. */
static const struct request *request_of(const struct run *run, uint32_t id)
{
    const struct channel *channel = run->device->channels[id];
    bool is_log = id == CHANNEL_HWTS || id == CHANNEL_STARS;
    if (!channel || channel->request.by_sample || !(run->task->foreign ? is_log : run->device->profiled))
        return NULL;
    return &channel->request;
}

static void put_counters(void *record, size_t offset, const struct vnpu_pmu *pmu)
{
    memcpy((char *)record + offset, pmu->counters, pmu->count * sizeof *pmu->counters);
}

static void *track_record(const struct run *run, uint8_t tag, uint64_t tick)
{
    enum { FROM_DEVICE = 1 };
    void *record = schedule_record(run->device, CHANNEL_TS_TRACK, tick, TRACK_BYTES, ROLLS_NOT);
    put_u8(record, 0, FROM_DEVICE);
    put_u8(record, 1, tag);
    put_u16(record, 2, TRACK_BYTES);
    put_u64(record, 8, tick);
    return record;
}

static void track_flip(const struct run *run)
{
    enum { TAG = 14, FLIP_TASK_TYPE = 98 };
    void *record = track_record(run, TAG, run->outcome->start_tick);
    put_u16(record, 16, run->task->stream);
    put_u16(record, 18, (uint16_t)run->task->mark.index);
    put_u16(record, 20, FLIP_TASK_TYPE);
    put_u16(record, 22, (uint16_t)run->task->id);
}

static void track_mark(const struct run *run)
{
    enum { TAG = 10 };
    void *record = track_record(run, TAG, run->outcome->start_tick);
    put_u64(record, 16, run->task->mark.index);
    put_u64(record, 24, run->task->mark.model);
    if (vnpu_chip()->has_wide_ids) {
        put_u16(record, 32, run->task->mark.tag);
        put_u16(record, 34, run->task->stream);
        put_u32(record, 36, run->task->id);
        return;
    }
    put_u16(record, 32, run->task->stream);
    put_u16(record, 34, (uint16_t)run->task->id);
    put_u16(record, 36, run->task->mark.tag);
}

static void track_aicpu(const struct run *run)
{
    enum { TAG = 12, AICPU_TASK_TYPE = 1, RECEIVED = 0, ENDED = 2 };
    const uint64_t ticks[] = {run->outcome->start_tick - 1, run->outcome->start_tick, run->outcome->end_tick};
    for (int state = RECEIVED; state <= ENDED && !(state == ENDED && run->task->hangs); state++) {
        void *record = track_record(run, TAG, ticks[state]);
        put_u16(record, 16, run->task->stream);
        put_u16(record, 18, (uint16_t)run->task->id);
        put_u16(record, 20, AICPU_TASK_TYPE);
        put_u8(record, 22, (uint8_t)state);
    }
}

static void track(const struct run *run)
{
    const struct request *request = request_of(run, CHANNEL_TS_TRACK);
    enum vnpu_engine engine = run->task->engine;
    if (request && engine == ENGINE_FLIP)
        track_flip(run);
    if (request && engine == ENGINE_MARK && request->logs_marks)
        track_mark(run);
    if (request && engine == ENGINE_AICPU && request->logs_tasks && vnpu_chip()->logs_aicpu_apart)
        track_aicpu(run);
}

static void *hwts_record(const struct run *run, uint32_t channel, uint8_t type, uint64_t tick, size_t length)
{
    void *record = schedule_record(run->device, channel, tick, length, ROLLS_AS_HWTS);
    put_u8(record, 0, type);
    put_u16(record, 2, MAGIC);
    put_u16(record, 6, (uint16_t)run->task->id);
    return record;
}

static void log_on_hwts(const struct run *run)
{
    bool on_aicpu = run->task->engine == ENGINE_AICPU;
    if (!request_of(run, CHANNEL_HWTS) || (on_aicpu && vnpu_chip()->logs_aicpu_apart))
        return;
    for (int is_end = 0; is_end < 2 - run->task->hangs; is_end++) {
        uint64_t tick = is_end ? run->outcome->end_tick : run->outcome->start_tick;
        void *record = hwts_record(run, CHANNEL_HWTS, (uint8_t)is_end, tick, LOG_BYTES);
        put_u8(record, 1, on_aicpu);
        put_u64(record, 8, tick);
        put_u32(record, 16, run->task->stream);
    }
}

/* MIX kernels have their two id words exchanged, in a way that depends on the encoding. */
static void put_stars_ids(void *record, size_t offset, const struct vnpu_task *task)
{
    enum { EXPANDED_SWAP = 0x8000, CLASSIC_SWAP = 0x2000, CLASSIC_HIGH = 0xF000 };
    uint16_t stream_word = task->stream, task_word = (uint16_t)task->id;
    if (task->engine == ENGINE_MIX && vnpu_expands_ids()) {
        stream_word = EXPANDED_SWAP | task->id;
        task_word = (task->id & EXPANDED_SWAP) | task->stream;
    } else if (task->engine == ENGINE_MIX) {
        stream_word = CLASSIC_SWAP | (task->id & ~CLASSIC_HIGH);
        task_word = (task->id & CLASSIC_HIGH) | task->stream;
    }
    put_u16(record, offset, stream_word);
    put_u16(record, offset + 2, task_word);
}

static void *stars_record(const struct run *run, uint32_t channel, uint16_t head, uint64_t tick)
{
    bool is_wide = vnpu_chip()->has_wide_ids;
    size_t log_bytes = is_wide ? WIDE_LOG_BYTES : LOG_BYTES;
    size_t length = channel == CHANNEL_STARS ? log_bytes : PMU_BYTES;
    void *record = schedule_record(run->device, channel, tick, length, ROLLS_AS_STARS);
    put_u16(record, 0, head);
    put_u16(record, 2, MAGIC);
    if (is_wide)
        put_u32(record, 4, run->task->id);
    else
        put_stars_ids(record, 4, run->task);
    if (channel == CHANNEL_STARS)
        put_u64(record, 8, tick);
    return record;
}

enum { SUBTASK_MIX_CUBE = 6, FFTS_CUBE = 0, FFTS_VECTOR = 1, FFTS_PLUS = 4, FFTS_ONE_SIDE = 5 };

/* A 950 has no events: its runtime makes them of notifications. */
static uint8_t sqe_type_of(const struct vnpu_task *task)
{
    static const uint8_t types[ENGINE_OTHER + 1] = {
        [ENGINE_AICPU] = 1,      [ENGINE_MODEL] = 3,         [ENGINE_MARK] = 3,        [ENGINE_EVENT_RECORD] = 4,
        [ENGINE_EVENT_WAIT] = 5, [ENGINE_NOTIFY_RECORD] = 6, [ENGINE_NOTIFY_WAIT] = 7, [ENGINE_COPY] = 11,
    };
    static const uint8_t wide_types[ENGINE_OTHER + 1] = {
        [ENGINE_VECTOR] = 1,        [ENGINE_AICPU] = 5,        [ENGINE_MODEL] = 3,
        [ENGINE_MARK] = 3,          [ENGINE_EVENT_RECORD] = 6, [ENGINE_EVENT_WAIT] = 7,
        [ENGINE_NOTIFY_RECORD] = 6, [ENGINE_NOTIFY_WAIT] = 7,  [ENGINE_COPY] = 11,
    };
    if (task->entry_type)
        return task->entry_type;
    return vnpu_chip()->has_wide_ids ? wide_types[task->engine] : types[task->engine];
}

/* Before the 950, a MIX kernel is a subtask inside a task that wraps it. */
static bool has_wrapper(const struct vnpu_task *task)
{
    return task->engine == ENGINE_MIX && !vnpu_chip()->has_wide_ids;
}

/* The ticks are those of the whole task, which for a MIX kernel is the wrapper. */
static void log_on_stars(const struct run *run, uint64_t start_tick, uint64_t end_tick)
{
    enum { TASK_START, SUBTASK_START = 34, SQE_SHIFT = 10, FFTS_SHIFT = 13 };
    uint8_t sqe_type = sqe_type_of(run->task);
    const struct request *request = request_of(run, CHANNEL_STARS);
    for (int is_end = 0; request && is_end < 2 - run->task->hangs; is_end++) {
        if (request->logs_tasks)
            stars_record(run, CHANNEL_STARS, sqe_type << SQE_SHIFT | (TASK_START + is_end),
                         is_end ? end_tick : start_tick);
        if (request->logs_subtasks && has_wrapper(run->task)) {
            void *record = stars_record(run, CHANNEL_STARS, SUBTASK_START + is_end,
                                        is_end ? run->outcome->end_tick : run->outcome->start_tick);
            put_u8(record, 16, SUBTASK_MIX_CUBE);
            put_u16(record, 20, FFTS_PLUS << FFTS_SHIFT);
        }
    }
}

/* The blocks run in waves over the cores, and the cycles of all blocks are summed. */
static void count_kernel(const struct run *run, struct vnpu_pmu *pmu, uint32_t blocks, uint32_t cores, bool on_cube)
{
    const struct vnpu_task *task = run->task;
    uint64_t waves = (blocks + cores - 1) / cores, seed = vnpu_hash(task->seed, on_cube);
    uint64_t span_cycles = (task->end_ns - task->start_ns) * vnpu_chip()->core_mhz / 1000;
    pmu->cycles = vnpu_jitter(span_cycles * 9 / 10, 40, seed) * blocks / MAX(waves, 1);
    count_events(pmu, on_cube, task->load, seed);
}

static void *ffts_record(const struct run *run, uint16_t kind, const struct vnpu_pmu *pmu)
{
    enum { FFTS_SHIFT = 5 };
    enum vnpu_engine engine = run->task->engine;
    uint8_t type = !vnpu_chip()->splits_cores ? FFTS_ONE_SIDE
                   : engine == ENGINE_MIX     ? FFTS_PLUS
                   : engine == ENGINE_CUBE    ? FFTS_CUBE
                                              : FFTS_VECTOR;
    uint64_t start_tick = run->outcome->start_tick, end_tick = run->outcome->end_tick;
    uint64_t margin = (end_tick - start_tick) / 50;
    void *record = stars_record(run, CHANNEL_FFTS_BY_TASK, kind, end_tick - margin);
    put_u8(record, 16, engine == ENGINE_MIX ? SUBTASK_MIX_CUBE : 0);
    put_u8(record, 21, type << FFTS_SHIFT);
    put_u64(record, 32, pmu->cycles);
    put_counters(record, 48, pmu);
    put_u64(record, 112, start_tick + margin);
    put_u64(record, 120, end_tick - margin);
    return record;
}

/* The vector side of a MIX kernel is reported block by block. */
static void count_blocks(const struct run *run, struct vnpu_pmu *total)
{
    enum { BLOCK_PMU = 41, ON_VECTOR_CORE = 1 };
    uint32_t blocks = run->task->mix_blocks, cores = vnpu_chip()->vector_cores;
    struct vnpu_pmu block = *total;
    count_kernel(run, &block, blocks, cores, false);
    uint64_t mean_cycles = block.cycles / MAX(blocks, 1);
    for (uint32_t i = 0; i < blocks; i++) {
        uint64_t seed = vnpu_hash(run->task->seed, 2 + i);
        block.cycles = vnpu_jitter(mean_cycles, 20, seed);
        count_events(&block, false, run->task->load, seed);
        void *record = ffts_record(run, BLOCK_PMU, &block);
        put_u8(record, 20, (uint8_t)(i % cores << 1 | ON_VECTOR_CORE));
        put_u16(record, 28, i % 2);
        put_u16(record, 30, (uint16_t)(i / 2));
        total->cycles += block.cycles;
        for (uint32_t k = 0; k < block.count; k++)
            total->counters[k] += block.counters[k];
    }
}

static void count_on_stars(const struct run *run, const struct request *request)
{
    enum { TASK_PMU = 40 };
    const struct vnpu_chip *chip = vnpu_chip();
    const struct vnpu_task *task = run->task;
    bool side = chip->splits_cores && task->engine == ENGINE_VECTOR;
    struct vnpu_pmu *pmu = side ? &run->outcome->vector : &run->outcome->cube;
    if (!request->counted[side].count)
        return;
    if (task->engine == ENGINE_MIX && request->counted[1].count) {
        run->outcome->vector = request->counted[1];
        count_blocks(run, &run->outcome->vector);
    }
    *pmu = request->counted[side];
    count_kernel(run, pmu, task->blocks, side ? chip->vector_cores : chip->cube_cores, task->engine != ENGINE_VECTOR);
    ffts_record(run, TASK_PMU, pmu);
}

/* On a 950 each side that ran leaves one whole record. Of a MIX kernel's two, the cube's leads. */
static void count_wide_side(const struct run *run, const struct request *request, bool on_vector)
{
    enum { TASK_PMU = 42, LEADS = 1, MIX = 2 };
    const struct vnpu_task *task = run->task;
    struct vnpu_pmu *pmu = on_vector ? &run->outcome->vector : &run->outcome->cube;
    bool is_mix = task->engine == ENGINE_MIX, follows = is_mix && on_vector;
    if (!request->counted[on_vector].count)
        return;
    *pmu = request->counted[on_vector];
    count_kernel(run, pmu, follows ? task->mix_blocks : task->blocks,
                 on_vector ? vnpu_chip()->vector_cores : vnpu_chip()->cube_cores, !on_vector);
    void *record = stars_record(run, CHANNEL_FFTS_BY_TASK, TASK_PMU, run->outcome->end_tick);
    put_u64(record, 8, pmu->cycles);
    uint8_t flags = follows ? 0 : LEADS;
    if (is_mix)
        flags |= MIX;
    put_u8(record, 17, flags);
    put_u8(record, 20, on_vector);
    put_counters(record, 32, pmu);
    put_u64(record, 112, run->outcome->start_tick);
    put_u64(record, 120, run->outcome->end_tick);
}

static void count_on_wide_stars(const struct run *run, const struct request *request)
{
    if (run->task->engine != ENGINE_VECTOR)
        count_wide_side(run, request, false);
    if (run->task->engine != ENGINE_CUBE)
        count_wide_side(run, request, true);
}

static void count_on_hwts(const struct run *run, const struct request *request)
{
    enum { TASK_PMU = 5 };
    struct vnpu_pmu *pmu = &run->outcome->cube;
    *pmu = request->counted[0];
    count_kernel(run, pmu, run->task->blocks, vnpu_chip()->cube_cores, run->task->engine != ENGINE_VECTOR);
    void *record = hwts_record(run, CHANNEL_CORE_PMU, TASK_PMU, run->outcome->end_tick, PMU_BYTES);
    put_u64(record, 16, pmu->cycles);
    put_counters(record, 32, pmu);
    put_u32(record, 96, run->task->stream);
}

/* The SoC PMU's record is the L2 channel's behind eight more bytes, with a word that says what was counted. */
static void count_cache(const struct run *run, uint32_t channel)
{
    enum { L2_BYTES = 72, SOC_PREFIX = 8, L2_COUNTERS = 1 };
    const struct request *request = request_of(run, channel);
    if (!request || !request->counted[0].count)
        return;
    struct vnpu_pmu *pmu = &run->outcome->l2;
    *pmu = request->counted[0];
    count_kernel(run, pmu, 1, 1, true);
    size_t prefix = channel == CHANNEL_SOC_PMU ? SOC_PREFIX : 0;
    char *record = schedule_record(run->device, channel, run->outcome->end_tick, prefix + L2_BYTES, ROLLS_NOT);
    if (prefix && vnpu_chip()->has_wide_ids) {
        /* That word has moved to the front, to make room for the task id. */
        put_u16(record, 6, L2_COUNTERS);
        put_u32(record, prefix + 4, run->task->id);
    } else {
        put_u16(record, prefix + 4, (uint16_t)run->task->id);
        put_u16(record, prefix + 6, prefix ? L2_COUNTERS : 0);
    }
    record += prefix;
    put_u16(record, 2, run->task->stream);
    put_counters(record, 8, pmu);
}

static void count(const struct run *run)
{
    const struct request *request = request_of(run, CHANNEL_FFTS_BY_TASK);
    if (request && vnpu_chip()->has_wide_ids)
        count_on_wide_stars(run, request);
    else if (request)
        count_on_stars(run, request);
    if ((request = request_of(run, CHANNEL_CORE_PMU)))
        count_on_hwts(run, request);
    count_cache(run, CHANNEL_L2);
    count_cache(run, CHANNEL_SOC_PMU);
}

static void trace_aicpu(const struct run *run)
{
    enum { BYTES = 256, HEADER_BYTES = 24, REPORT_MAGIC = 0x5A5A, LEVEL = 6000, WORKER_THREAD = 7 };
    const struct vnpu_outcome *outcome = run->outcome;
    struct vnpu_aicpu *phases = &run->outcome->aicpu;
    uint64_t tenth = (outcome->end_tick - outcome->start_tick) / 10, khz = vnpu_chip()->tick_khz;
    uint32_t tenth_us = (uint32_t)(tenth * 1000 / khz);
    *phases = (struct vnpu_aicpu){
        .submit_tick = outcome->start_tick + tenth / 4,
        .run_tick = outcome->start_tick + tenth,
        .done_tick = outcome->end_tick - tenth,
        .after_tick = outcome->end_tick - tenth / 2,
        .compute_us = 6 * tenth_us,
        .copy_us = tenth_us,
        .dispatch_us = tenth_us / 2,
    };
    uint64_t run_us = device_uptime_ns(run->device->id, outcome->start_ns) / 1000 + tenth_us;
    void *record = schedule_record(run->device, CHANNEL_AICPU, phases->after_tick, BYTES, ROLLS_NOT);
    put_u16(record, 0, REPORT_MAGIC);
    put_u16(record, 2, LEVEL);
    put_u32(record, 8, WORKER_THREAD);
    put_u32(record, 12, BYTES - HEADER_BYTES);
    put_u64(record, 16, phases->after_tick);
    put_stars_ids(record, 24, run->task);
    put_u64(record, 32, run_us);
    put_u64(record, 40, phases->run_tick);
    put_u64(record, 48, run_us);
    put_u64(record, 56, run_us + phases->compute_us);
    put_u64(record, 64, run_us + phases->compute_us + phases->copy_us);
    put_u64(record, 72, run_us + 8 * (uint64_t)tenth_us);
    put_u64(record, 80, phases->done_tick);
    put_u32(record, 88, WORKER_THREAD);
    put_u32(record, 92, run->device->id);
    put_u64(record, 96, phases->submit_tick);
    put_u64(record, 104, phases->submit_tick + tenth / 4);
    put_u64(record, 112, phases->submit_tick + tenth / 2);
    put_u64(record, 120, phases->after_tick);
    put_u32(record, 132, phases->dispatch_us);
    put_u32(record, 136, 9 * tenth_us);
}

void vnpu_execute(uint32_t id, const struct vnpu_task *task, struct vnpu_outcome *outcome)
{
    enum { WRAPPER_TICKS = 12 };
    struct run run = {device_lock(id), task, outcome};
    if (!run.device)
        vnpu_violation("a task for a device that does not exist");
    uint64_t start_tick = vnpu_tick_at(id, task->start_ns), end_tick = vnpu_tick_at(id, task->end_ns);
    uint64_t inset = has_wrapper(task) ? MIN(WRAPPER_TICKS, (end_tick - start_tick) / 4) : 0;
    *outcome = (struct vnpu_outcome){.start_tick = start_tick + inset, .end_tick = end_tick - inset};
    outcome->start_ns = time_of_tick(id, outcome->start_tick);
    outcome->end_ns = time_of_tick(id, outcome->end_tick);

    track(&run);
    if (task->engine != ENGINE_FLIP) {
        log_on_hwts(&run);
        log_on_stars(&run, start_tick, end_tick);
    }
    if (task->engine <= ENGINE_MIX && !task->hangs)
        count(&run);
    if (task->engine == ENGINE_AICPU && !task->hangs && request_of(&run, CHANNEL_AICPU))
        trace_aicpu(&run);
    if (task->on_ccu && !task->hangs)
        log_ccu_step(run.device, task, outcome);
    if (task->engine <= ENGINE_MIX && !task->hangs && !task->foreign && vnpu_chip()->has_wide_ids)
        trace_first_block(run.device, task, outcome);
    device_unlock(run.device);
}

void vnpu_counted_events(uint32_t id, struct vnpu_outcome *outcome)
{
    *outcome = (struct vnpu_outcome){0};
    struct device *device = device_lock(id);
    if (!device)
        return;
    const struct channel *channel = device->channels[vnpu_chip()->has_stars ? CHANNEL_FFTS_BY_TASK : CHANNEL_CORE_PMU];
    if (channel && !channel->request.by_sample) {
        outcome->cube = channel->request.counted[0];
        outcome->vector = channel->request.counted[1];
    }
    device_unlock(device);
}
