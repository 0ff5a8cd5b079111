/* The queue entries of the 910's scheduler, which is firmware in front of the hardware's HWTS. */
#include "tools/sim/driver/scheduler.h"

enum { STREAM_AT = 0, TASK_AT = 2, TYPE_AT = 6, FLAGS_AT = 13, WANTS_NO_COMPLETION = 1, BODY_AT = 16 };
enum entry_type {
    KERNEL = 0,
    EVENT_RECORD = 2,
    EVENT_WAIT = 3,
    COPY = 5,
    CREATE_STREAM = 7,
    NOTIFY_WAIT = 14,
    NOTIFY_RECORD = 15,
    MARK = 26,
    PROFILING_ON = 27,
    PROFILING_OFF = 28,
    OLD_PROFILING_ON = 64,
    OLD_PROFILING_OFF = 65,
    FLIP = 98,
};

static struct copy decode_copy(const uint8_t *body)
{
    enum { SOURCE_AT = 0, TARGET_AT = 8, BYTES_AT = 16, HAS_DESCRIPTOR_AT = 27 };
    if (load_u8(body, HAS_DESCRIPTOR_AT))
        return *(const struct copy *)load_address(body, SOURCE_AT);
    return (struct copy){
        .source = load_address(body, SOURCE_AT),
        .target = load_address(body, TARGET_AT),
        .bytes = load_u64(body, BYTES_AT),
    };
}

/* Returns false for an entry that the firmware handles alone: only what HWTS runs is in its log. */
static bool decode(const uint8_t *entry, struct work *work)
{
    enum { CODE_AT = 0, BLOCKS_AT = 40 };
    const uint8_t *body = entry + BODY_AT;
    struct vnpu_task *task = &work->task;
    *work = (struct work){.task = {.stream = load_u16(entry, STREAM_AT), .id = load_u16(entry, TASK_AT)},
                          .graph = NO_GRAPH};
    switch (load_u16(entry, TYPE_AT)) {
    case KERNEL:
        task->engine = ENGINE_CUBE;
        task->blocks = load_u16(body, BLOCKS_AT);
        work->code = load_address(body, CODE_AT);
        return true;
    case COPY:
        task->engine = ENGINE_COPY;
        work->copy = decode_copy(body);
        return true;
    case MARK:
        task->engine = ENGINE_MARK;
        task->mark = load_mark(body);
        return true;
    case FLIP:
        task->engine = ENGINE_FLIP;
        task->mark.index = load_u16(body, 0);
        return true;
    case EVENT_RECORD:
        task->engine = ENGINE_EVENT_RECORD;
        return true;
    case EVENT_WAIT:
        task->engine = ENGINE_EVENT_WAIT;
        return true;
    default:
        return false;
    }
}

/* The log stays silent until the runtime has sent the firmware its order. */
static void switch_profiling(const struct scheduler *scheduler, const uint8_t *entry)
{
    enum { LOGS_TASKS_AT = BODY_AT + 36 };
    enum entry_type type = load_u16(entry, TYPE_AT);
    bool is_on = type == PROFILING_ON || type == OLD_PROFILING_ON;
    bool is_off = type == PROFILING_OFF || type == OLD_PROFILING_OFF;
    if ((is_on || is_off) && load_u8(entry, LOGS_TASKS_AT))
        device_set_logging(scheduler->device, is_on);
}

enum report_kind { TASK_DONE = 0, VERSION = 4 };

static void report(struct scheduler *scheduler, const struct vnpu_task *task, enum report_kind kind, uint32_t payload)
{
    enum { FRAMING = 0, FIRST_AND_LAST_PART = 0xA, STREAM = 2, TASK = 4, KIND = 6, PAYLOAD = 12 };
    uint8_t *completion = add_completion(scheduler, task->stream);
    put_u16(completion, FRAMING, FIRST_AND_LAST_PART);
    put_u16(completion, STREAM, task->stream);
    put_u16(completion, TASK, (uint16_t)task->id);
    put_u8(completion, KIND, kind);
    put_u32(completion, PAYLOAD, payload);
}

/* The runtime reads here, without a call, how far each stream has come. */
static void show_progress(const struct scheduler *scheduler, const struct vnpu_task *task)
{
    enum { TASK = 0, VALID = 28, VALID_MAGIC = 0x5A5A5A5A };
    if (!scheduler->progress || task->stream >= STREAM_LIMIT)
        return;
    uint8_t *progress = scheduler->progress + (size_t)task->stream * COMPLETION_BYTES;
    put_u32(progress, TASK, task->id);
    put_u32(progress, VALID, VALID_MAGIC);
}

void hwts_submit(struct scheduler *scheduler, const uint8_t *entry)
{
    struct work work;
    if (decode(entry, &work))
        work_run(scheduler, &work);
    switch_profiling(scheduler, entry);
    show_progress(scheduler, &work.task);
    if (load_u16(entry, TYPE_AT) == CREATE_STREAM)
        report(scheduler, &work.task, VERSION, FIRMWARE_VERSION);
    if (!(load_u8(entry, FLAGS_AT) & WANTS_NO_COMPLETION))
        report(scheduler, &work.task, TASK_DONE, 0);
}
