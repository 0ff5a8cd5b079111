/*
 * What only a 950's dies tell of a task: the steps of their collective units (CCU), and the cores' instruction trace.
 * The layouts are those that the vendor's parser reads. Which steps and pipes a real task uses is not published.
 */
#include "tools/sim/driver/driver.h"

static bool is_listening(const struct device *device, uint32_t channel)
{
    return device->profiled && device->channels[channel];
}

/* The record lists sixteen ranks from the highest down, each with the time until its signal, in units of four ticks. */
static void put_wait(void *record, const struct vnpu_task *task, const struct vnpu_outcome *outcome)
{
    enum { RANKS = 16, TICKS_A_UNIT = 4, START_AT = 32, INSTRUCTION_AT = 40 };
    uint64_t units = (outcome->end_tick - outcome->start_tick) / TICKS_A_UNIT;
    put_u16(record, sizeof(uint16_t) * (RANKS - 1 - task->ccu_peer % RANKS), (uint16_t)MIN(units, UINT16_MAX));
    put_u64(record, START_AT, outcome->start_tick);
    put_u16(record, INSTRUCTION_AT, CCU_WAIT_INSTRUCTION);
}

static void put_loop(void *record, const struct vnpu_outcome *outcome)
{
    enum { END_AT = 42, START_AT = 50, INSTRUCTION_AT = 58 };
    put_u64(record, END_AT, outcome->end_tick);
    put_u64(record, START_AT, outcome->start_tick);
    put_u16(record, INSTRUCTION_AT, CCU_LOOP_INSTRUCTION);
}

/* Of the unit's 128 channels, only the one to the peer has carried anything. It is among the first twelve. */
static void log_delays(struct device *device, uint32_t channel, const struct vnpu_task *task, uint64_t tick)
{
    enum { RECORD_BYTES = 2816, ENTRY_BYTES = 20, TICK_AT = 0, MEAN_AT = 8, LEAST_AT = 12, MOST_AT = 16 };
    char *entry = schedule_record(device, channel, tick, RECORD_BYTES, ROLLS_NOT);
    entry += (size_t)ENTRY_BYTES * vnpu_ccu_channel(task->ccu_peer);
    put_u64(entry, TICK_AT, tick);
    put_u32(entry, MEAN_AT, 900);
    put_u32(entry, LEAST_AT, 700);
    put_u32(entry, MOST_AT, 1500);
}

void log_ccu_step(struct device *device, const struct vnpu_task *task, const struct vnpu_outcome *outcome)
{
    enum { STEP_BYTES = 64, TASK_AT = 60 };
    static const struct {
        uint32_t steps, delays;
    } channels[] = {{.steps = 147, .delays = 148}, {.steps = 149, .delays = 151}};
    uint32_t die = vnpu_ccu_die(task->id);
    bool is_wait = task->engine == ENGINE_NOTIFY_WAIT;
    if (is_wait && is_listening(device, channels[die].delays))
        log_delays(device, channels[die].delays, task, outcome->start_tick);
    if (!is_listening(device, channels[die].steps))
        return;
    void *record = schedule_record(device, channels[die].steps, outcome->end_tick, STEP_BYTES, ROLLS_NOT);
    put_u32(record, TASK_AT, task->id);
    if (is_wait)
        put_wait(record, task, outcome);
    else
        put_loop(record, outcome);
}

/*
 * The first block runs on the first group of cores, and keeps one pipe busy. Four words give the time of its start.
 * Each later word gives the busy pipes, and the cycles since the word before.
 */
void trace_first_block(struct device *device, const struct vnpu_task *task, const struct vnpu_outcome *outcome)
{
    enum { CUBE_CHANNEL = 11, VECTOR_CHANNEL = 12, STAMP_WORDS = 4, VECTOR_PIPE = 1 << 17, CUBE_PIPE = 1 << 18 };
    const uint32_t stamp = 0xE0000000, state = 0xF0000000;
    bool on_vector = task->engine == ENGINE_VECTOR;
    uint32_t channel = on_vector ? VECTOR_CHANNEL : CUBE_CHANNEL;
    if (!is_listening(device, channel))
        return;
    uint64_t cycles = (task->end_ns - task->start_ns) * vnpu_chip()->core_mhz / 1000;
    uint32_t words[STAMP_WORDS + 2];
    for (int i = 0; i < STAMP_WORDS; i++)
        words[i] = stamp | (uint16_t)(outcome->start_tick >> 16 * i);
    words[STAMP_WORDS] = state | (on_vector ? VECTOR_PIPE : CUBE_PIPE);
    words[STAMP_WORDS + 1] = state | (uint16_t)MIN(cycles, UINT16_MAX);
    memcpy(schedule_record(device, channel, outcome->end_tick, sizeof words, ROLLS_NOT), words, sizeof words);
}
