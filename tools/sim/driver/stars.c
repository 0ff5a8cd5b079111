/* The queue entries of the 910B's scheduler, STARS. */
#include "tools/sim/driver/scheduler.h"

/* Every entry starts alike. A placeholder is work for the firmware, and has its kind where a kernel has its blocks. */
enum { TYPE_AT = 0, TYPE_MASK = 0x3F, FLAGS_AT = 1, WANTS_COMPLETION = 0x40, BLOCKS_AT = 2, KIND_AT = 2 };
enum { STREAM_AT = 4, TASK_AT = 6, BODY_AT = 16 };
enum entry_type {
    KERNEL = 0,
    PLACEHOLDER = 3,
    EVENT_RECORD = 4,
    EVENT_WAIT = 5,
    NOTIFY_RECORD = 6,
    NOTIFY_WAIT = 7,
    SDMA_COPY = 11,
    PCIE_COPY = 17,
    CONDITION = 20,
};
enum placeholder_kind { GRAPH_UPKEEP = 12, MARK = 26, VERSION_QUERY = 97, FLIP = 98 };

static enum entry_type type_of(const uint8_t *entry)
{
    return load_u8(entry, TYPE_AT) & TYPE_MASK;
}

static bool is_placeholder(const uint8_t *entry, enum placeholder_kind kind)
{
    return type_of(entry) == PLACEHOLDER && load_u16(entry, KIND_AT) == kind;
}

static uint16_t stream_of(const uint8_t *entry)
{
    return load_u16(entry, STREAM_AT) % STREAM_LIMIT;
}

static void decode_kernel(const uint8_t *entry, struct work *work)
{
    enum { CORES_AT = 8, CORES_MASK = 7, CUBE_ONLY = 0, VECTOR_ONLY = 1, CODE_AT = 32 };
    uint8_t cores = load_u8(entry, CORES_AT) & CORES_MASK;
    if (cores != CUBE_ONLY && cores != VECTOR_ONLY)
        vnpu_violation("a kernel for both kinds of core, which the virtual scheduler cannot run");
    work->task.engine = cores == VECTOR_ONLY ? ENGINE_VECTOR : ENGINE_CUBE;
    work->task.blocks = load_u16(entry, BLOCKS_AT);
    work->code = load_address(entry, CODE_AT);
}

static struct copy decode_copy(const uint8_t *entry)
{
    enum { SDMA_BYTES_AT = 28, SOURCE_AT = 32, TARGET_AT = 40, PCIE_BYTES_AT = 48 };
    enum { DESCRIPTOR_AT = 16, PCIE_FLAGS_AT = 28, HAS_DESCRIPTOR = 1 };
    if (type_of(entry) == PCIE_COPY && load_u8(entry, PCIE_FLAGS_AT) & HAS_DESCRIPTOR)
        return *(const struct copy *)load_address(entry, DESCRIPTOR_AT);
    return (struct copy){
        .source = load_address(entry, SOURCE_AT),
        .target = load_address(entry, TARGET_AT),
        .bytes = type_of(entry) == PCIE_COPY ? load_u64(entry, PCIE_BYTES_AT) : load_u32(entry, SDMA_BYTES_AT),
    };
}

static bool starts_graph(const uint8_t *entry)
{
    enum { PURPOSE_AT = 8, RUN_GRAPH = 1 };
    return type_of(entry) == CONDITION && load_u8(entry, PURPOSE_AT) == RUN_GRAPH;
}

static struct work decode(const uint8_t *entry, int32_t graph)
{
    static const enum vnpu_engine synchronisations[] = {
        [EVENT_RECORD] = ENGINE_EVENT_RECORD,
        [EVENT_WAIT] = ENGINE_EVENT_WAIT,
        [NOTIFY_RECORD] = ENGINE_NOTIFY_RECORD,
        [NOTIFY_WAIT] = ENGINE_NOTIFY_WAIT,
    };
    enum entry_type type = type_of(entry);
    struct work work = {
        .task = {.engine = ENGINE_OTHER,
                 .entry_type = type,
                 .stream = stream_of(entry),
                 .id = load_u16(entry, TASK_AT)},
        .graph = graph,
    };
    if (type == KERNEL) {
        decode_kernel(entry, &work);
    } else if (type >= EVENT_RECORD && type <= NOTIFY_WAIT) {
        work.task.engine = synchronisations[type];
    } else if (type == SDMA_COPY || type == PCIE_COPY) {
        work.task.engine = ENGINE_COPY;
        work.copy = decode_copy(entry);
    } else if (starts_graph(entry)) {
        work.task.engine = ENGINE_MODEL;
    } else if (is_placeholder(entry, MARK)) {
        work.task.engine = ENGINE_MARK;
        work.task.mark = load_mark(entry + BODY_AT);
    } else if (is_placeholder(entry, FLIP)) {
        work.task.engine = ENGINE_FLIP;
        work.task.mark.index = load_u16(entry, BODY_AT);
    }
    return work;
}

/* The firmware learns from these entries which streams a graph has. */
static void keep_up_graph(struct scheduler *scheduler, const uint8_t *entry)
{
    enum { GRAPH_AT = BODY_AT, MEMBER_AT = 18, OPERATION_AT = 20, ADD_STREAM = 0, REMOVE_STREAM = 1 };
    struct stream *stream = &scheduler->streams[load_u16(entry, MEMBER_AT) % STREAM_LIMIT];
    uint16_t operation = load_u16(entry, OPERATION_AT);
    if (operation != ADD_STREAM && operation != REMOVE_STREAM)
        return;
    stream->in_graph = operation == ADD_STREAM;
    stream->graph = load_u16(entry, GRAPH_AT);
}

/* A graph's streams run one after another, each from the start of its queue. */
static void run_graph(struct scheduler *scheduler, uint16_t graph)
{
    for (const struct stream *stream = scheduler->streams; stream < scheduler->streams + scheduler->stream_end;
         stream++) {
        if (!stream->in_graph || stream->graph != graph)
            continue;
        const struct queue *queue = &scheduler->queues[stream->queue];
        for (size_t i = 0; i < queue->tail; i++) {
            struct work work = decode(queue->entries + i * ENTRY_BYTES, graph);
            work_run(scheduler, &work);
        }
    }
}

static void complete(struct scheduler *scheduler, uint32_t queue, const uint8_t *entry, uint64_t tick)
{
    enum { STREAM = 0, TASK = 2, RESULT = 4, TYPE = 9, QUEUE = 10, HEAD = 12, TICK = 16 };
    uint8_t *completion = add_completion(scheduler, stream_of(entry));
    put_u16(completion, STREAM, stream_of(entry));
    put_u16(completion, TASK, load_u16(entry, TASK_AT));
    put_u32(completion, RESULT, is_placeholder(entry, VERSION_QUERY) ? FIRMWARE_VERSION : 0);
    put_u8(completion, TYPE, type_of(entry));
    put_u16(completion, QUEUE, (uint16_t)queue);
    put_u16(completion, HEAD, (uint16_t)((entry - scheduler->queues[queue].entries) / ENTRY_BYTES));
    put_u64(completion, TICK, tick);
}

void stars_submit(struct scheduler *scheduler, uint32_t queue, const uint8_t *entry)
{
    enum { STARTED_GRAPH_AT = 12 };
    struct stream *stream = &scheduler->streams[stream_of(entry)];
    stream->queue = (uint16_t)queue;
    if (stream->in_graph)
        return;
    struct work work = decode(entry, NO_GRAPH);
    uint64_t tick = work_run(scheduler, &work);
    if (is_placeholder(entry, GRAPH_UPKEEP))
        keep_up_graph(scheduler, entry);
    if (starts_graph(entry))
        run_graph(scheduler, load_u16(entry, STARTED_GRAPH_AT));
    if (load_u8(entry, FLAGS_AT) & WANTS_COMPLETION)
        complete(scheduler, queue, entry, tick);
}
