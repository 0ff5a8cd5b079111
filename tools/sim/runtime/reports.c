#include "tools/sim/reports.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "common/bytes.h"
#include "tools/sim/hal.h"
#include "tools/sim/profapi.h"
#include "tools/sim/runtime/graphs.h"

enum { MAGIC = 0x5A5A, API_BYTES = 40, HEADER_BYTES = 24, COMPACT_BYTES = 64, ADDITIONAL_BYTES = 256 };
enum { RUNTIME = 5000, HCCL = 5500, NODE = 10000, MODEL = 15000, ACL = 20000, TX = 20500 };
enum { TENSOR_BYTES = 44, HCCL_FP16 = 3 };

/* A type of record, and who reports it when. The profiler itself must name those that have no name here. */
struct kind {
    uint16_t level;
    uint32_t type;
    const char *name;
    enum rt_module module;
    uint64_t needs;
};

static const struct kind calls[CALL_COUNT] = {
    [CALL_OPERATOR] = {ACL, 0x10001, "aclopCompileAndExecute", MODULE_ACL, SWITCH_ACL_API},
    [CALL_SYNCHRONIZE] = {ACL, 0x30001, "aclrtSynchronizeDevice", MODULE_ACL, SWITCH_ACL_API},
    [CALL_RECORD_EVENT] = {ACL, 0x30002, "aclrtRecordEvent", MODULE_ACL, SWITCH_ACL_API},
    [CALL_WAIT_EVENT] = {ACL, 0x30003, "aclrtStreamWaitEvent", MODULE_ACL, SWITCH_ACL_API},
    [CALL_COPY] = {ACL, 0x30004, "aclrtMemcpyAsync", MODULE_ACL, SWITCH_ACL_API},
    [CALL_REPLAY] = {ACL, 0x30005, "aclmdlRIExecuteAsync", MODULE_ACL, SWITCH_ACL_API},
    [CALL_ALL_REDUCE] = {ACL, 0x70001, "HcclAllReduce", MODULE_HCCL, SWITCH_ACL_API},
    [CALL_KERNEL_LAUNCH] = {RUNTIME, 1001, "KernelLaunch", MODULE_RUNTIME, SWITCH_RUNTIME_API},
    [CALL_NODE] = {NODE, 5, NULL, MODULE_GE, SWITCH_LEVEL_0},
    [CALL_STEP] = {NODE, 0x10006, "step_info", MODULE_GE, SWITCH_LEVEL_0},
    [CALL_MASTER_TASK] = {HCCL, 0x10001, NULL, MODULE_HCCL, SWITCH_LEVEL_0},
    [CALL_MODEL_LOAD] = {MODEL, 2, "ModelLoad", MODULE_GE, SWITCH_LEVEL_0},
    [CALL_MODEL_EXECUTE] = {MODEL, 1, "ModelExecute", MODULE_GE, SWITCH_LEVEL_0},
};

enum record {
    TASK_TRACK,
    COPY_INFO,
    CAPTURED_STREAM,
    STREAM_ENCODING,
    CAPTURED_OPERATOR,
    NODE_BASICS,
    TENSORS,
    FUSION,
    CONTEXTS,
    ALLOCATION,
    PLANNED_MEMORY,
    MODEL_NAME,
    COLLECTIVE,
    TRANSFER,
    USER_MARK,
    CCU_WAIT,
    CCU_LOOP,
};

static const struct kind records[] = {
    [TASK_TRACK] = {RUNTIME, 802, "task_track", MODULE_RUNTIME, SWITCH_TASK_TRACK},
    [COPY_INFO] = {RUNTIME, 801, "memcpy_info", MODULE_RUNTIME, SWITCH_LEVEL_1},
    [CAPTURED_STREAM] = {RUNTIME, 803, "capture_stream_info", MODULE_RUNTIME, SWITCH_TASK_TRACK},
    [STREAM_ENCODING] = {RUNTIME, 804, "expand_stream_spec", MODULE_RUNTIME, 0},
    [CAPTURED_OPERATOR] = {RUNTIME, 805, "capture_op_info", MODULE_RUNTIME, SWITCH_TASK_TRACK},
    [NODE_BASICS] = {NODE, 0, NULL, MODULE_GE, SWITCH_LEVEL_1},
    [TENSORS] = {NODE, 1, NULL, MODULE_GE, SWITCH_LEVEL_1},
    [FUSION] = {NODE, 2, NULL, MODULE_GE, SWITCH_LEVEL_0},
    [CONTEXTS] = {NODE, 4, NULL, MODULE_GE, SWITCH_LEVEL_0},
    [ALLOCATION] = {NODE, 6, NULL, MODULE_GE, SWITCH_MEMORY},
    [PLANNED_MEMORY] = {NODE, 11, NULL, MODULE_GE, SWITCH_MEMORY},
    [MODEL_NAME] = {MODEL, 0, NULL, MODULE_GE, SWITCH_LEVEL_0},
    [COLLECTIVE] = {NODE, 10, "hccl_op_info", MODULE_HCCL, SWITCH_LEVEL_0},
    [TRANSFER] = {HCCL, 2, "hccl_info", MODULE_HCCL, SWITCH_LEVEL_1},
    [USER_MARK] = {TX, 0, NULL, MODULE_RUNTIME, SWITCH_MARKS},
    [CCU_WAIT] = {HCCL, 15, "ccu_wait_signal_info", MODULE_HCCL, SWITCH_LEVEL_1},
    [CCU_LOOP] = {HCCL, 16, "ccu_group_info", MODULE_HCCL, SWITCH_LEVEL_1},
};

static const struct {
    uint32_t task_type, core_type;
    const char *name;
} engines[] = {
    [ENGINE_CUBE] = {0, 0, "KERNEL_AICORE"},       [ENGINE_VECTOR] = {66, 2, "KERNEL_AIVEC"},
    [ENGINE_MIX] = {108, 4, "KERNEL_MIX_AIC"},     [ENGINE_AICPU] = {1, 1, "KERNEL_AICPU"},
    [ENGINE_COPY] = {5, 9, "MEMCPY_ASYNC"},        [ENGINE_EVENT_RECORD] = {2, 0, "EVENT_RECORD"},
    [ENGINE_EVENT_WAIT] = {3, 0, "EVENT_WAIT"},    [ENGINE_NOTIFY_RECORD] = {15, 0, "NOTIFY_RECORD"},
    [ENGINE_NOTIFY_WAIT] = {14, 0, "NOTIFY_WAIT"}, [ENGINE_MODEL] = {13, 0, "MODEL_EXECUTE"},
    [ENGINE_MARK] = {26, 0, "PROFILER_TRACE_EX"},  [ENGINE_FLIP] = {98, 0, "FLIP_TASK"},
};

/* Without separate vector cores, vector kernels are AI Core kernels like any other. */
static enum vnpu_engine as_reported(enum vnpu_engine engine)
{
    return engine == ENGINE_VECTOR && !vnpu_chip()->splits_cores ? ENGINE_CUBE : engine;
}

static uint64_t hash(const char *text)
{
    return text ? MsprofGetHashId(text, strlen(text)) : 0;
}

/* Of the record that this thread began last. */
static _Thread_local const struct kind *begun;

/* Fills the head that all records share. False if the record is wanted neither now nor by a later start. */
static bool begin(void *record, const struct rt_thread *thread, const struct kind *kind, uint32_t fourth_field)
{
    if (!thread->unaging && (rt_switches(kind->module, thread->device) & kind->needs) != kind->needs)
        return false;
    begun = kind;
    put_u16(record, 0, MAGIC);
    put_u16(record, 2, kind->level);
    put_u32(record, 4, kind->type);
    put_u32(record, 8, thread->id);
    put_u32(record, 12, fourth_field);
    put_u64(record, 16, rt_timestamp(thread->now_ns));
    return true;
}

static int32_t report_api_record(uint32_t aging, const void *record, uint32_t length)
{
    (void)length;
    return load_u64(record, 24) == UINT64_MAX ? MsprofReportEvent(aging, record) : MsprofReportApi(aging, record);
}

/* HCCL gives a report call's error back from the collective. */
static int32_t report_as_hccl(uint32_t aging, const void *record, uint32_t length)
{
    static int32_t (*_Atomic report_api)(uint32_t, const void *);
    static report_function *_Atomic report_compact, *_Atomic report_additional;
    if (!report_additional) {
        report_api = rt_by_handle("MsprofReportApi");
        report_compact = rt_by_handle("MsprofReportCompactInfo");
        report_additional = rt_by_handle("MsprofReportAdditionalInfo");
    }
    int32_t result;
    if (length == API_BYTES)
        result = report_api(aging, record);
    else if (length == COMPACT_BYTES)
        result = report_compact(aging, record, length);
    else
        result = report_additional(aging, record, length);
    if (result != 0)
        vnpu_violation("a collective failed, because a report call did");
    return result;
}

static void deliver(const struct rt_thread *thread, report_function *report, const void *record, uint32_t length)
{
    struct graph_record graph_record = {
        .module = begun->module,
        .device = thread->device,
        .needs = begun->needs,
        .report = begun->module == MODULE_HCCL ? report_as_hccl : report,
        .length = length,
        .names_reporter = begun == &records[CAPTURED_STREAM],
    };
    if (thread->unaging && begun->needs)
        graph_report(&graph_record, record);
    else
        graph_record.report(!thread->unaging, record, length);
}

static void send_compact(const struct rt_thread *thread, const void *record)
{
    deliver(thread, MsprofReportCompactInfo, record, COMPACT_BYTES);
}

static void send_additional(const struct rt_thread *thread, const void *record)
{
    deliver(thread, MsprofReportAdditionalInfo, record, ADDITIONAL_BYTES);
}

static void name_type(uint16_t level, uint32_t type, const char *name)
{
    if (MsprofRegTypeInfo(level, type, name))
        vnpu_violation("MsprofRegTypeInfo failed");
}

static void name_kinds(enum rt_module module, const struct kind *kinds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (kinds[i].module == module && kinds[i].name)
            name_type(kinds[i].level, kinds[i].type, kinds[i].name);
}

void report_start(enum rt_module module, uint32_t device)
{
    name_kinds(module, calls, COUNT_OF(calls));
    name_kinds(module, records, vnpu_chip()->has_wide_ids ? COUNT_OF(records) : CCU_WAIT);
    if (module != MODULE_RUNTIME)
        return;
    for (size_t i = 0; i < COUNT_OF(engines); i++)
        name_type(RUNTIME, engines[i].task_type, engines[i].name);
    struct rt_thread thread = {(uint32_t)syscall(SYS_gettid), device, vnpu_now_ns(), .unaging = true};
    char record[COMPACT_BYTES] = {0};
    if (vnpu_expands_ids() && begin(record, &thread, &records[STREAM_ENCODING], 4)) {
        put_u8(record, 24, 1);
        send_compact(&thread, record);
    }
}

void report_call(const struct rt_thread *thread, enum rt_call call, uint64_t begin_ns, const char *name,
                 uint64_t number)
{
    char record[API_BYTES];
    if (!begin(record, thread, &calls[call], 0))
        return;
    put_u64(record, 24, load_u64(record, 16));
    put_u64(record, 16, rt_timestamp(begin_ns));
    put_u64(record, 32, name ? hash(name) : number);
    deliver(thread, report_api_record, record, API_BYTES);
}

void report_event(const struct rt_thread *thread, enum rt_call call, uint32_t request, uint64_t number)
{
    char record[API_BYTES];
    if (!begin(record, thread, &calls[call], request))
        return;
    put_u64(record, 24, UINT64_MAX);
    put_u64(record, 32, number);
    deliver(thread, report_api_record, record, API_BYTES);
}

void report_task(const struct rt_thread *thread, const struct vnpu_task *task, uint16_t batch, const char *kernel)
{
    enum { WITH_KERNEL_NAME = 24 };
    char record[COMPACT_BYTES] = {0};
    if (!begin(record, thread, &records[TASK_TRACK], WITH_KERNEL_NAME))
        return;
    put_u16(record, 24, (uint16_t)thread->device);
    put_u16(record, 26, task->stream);
    /* A 950's task id takes the batch's place too. */
    put_u32(record, 28, task->id | (uint32_t)batch << 16);
    put_u64(record, 32, engines[as_reported(task->engine)].task_type);
    put_u64(record, 40, hash(kernel));
    send_compact(thread, record);
}

static void put_tensors(char *place, const struct rt_tensor *tensors, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++, place += TENSOR_BYTES) {
        put_u32(place, 0, tensors[i].is_output);
        put_u32(place, 4, tensors[i].format);
        put_u32(place, 8, tensors[i].data_type);
        memcpy(place + 12, tensors[i].dimensions, sizeof tensors[i].dimensions);
    }
}

static void report_tensors(const struct rt_thread *thread, const struct rt_operator *operation)
{
    enum { PER_RECORD = 5 };
    for (uint32_t done = 0; done < operation->tensor_count; done += PER_RECORD) {
        uint32_t count = MIN(PER_RECORD, operation->tensor_count - done);
        char record[ADDITIONAL_BYTES] = {0};
        if (!begin(record, thread, &records[TENSORS], 12 + count * TENSOR_BYTES))
            return;
        put_u64(record, 24, hash(operation->name));
        put_u32(record, 32, count);
        put_tensors(record + 36, operation->tensors + done, count);
        send_additional(thread, record);
    }
}

/* The data lengths are as unreliable as real ones. */
void report_operator(const struct rt_thread *thread, const struct rt_operator *operation)
{
    char basics[COMPACT_BYTES] = {0}, contexts[ADDITIONAL_BYTES] = {0};
    if (begin(basics, thread, &records[NODE_BASICS], 0)) {
        put_u64(basics, 24, hash(operation->name));
        put_u32(basics, 32, engines[as_reported(operation->engine)].core_type);
        put_u64(basics, 36, hash(operation->type));
        put_u32(basics, 44, operation->mix_ratio << 16 | operation->blocks);
        put_u32(basics, 48, operation->allows_hf32);
        send_compact(thread, basics);
    }
    report_tensors(thread, operation);
    bool has_context = operation->engine == ENGINE_MIX && !vnpu_chip()->has_wide_ids;
    if (has_context && begin(contexts, thread, &records[CONTEXTS], UINT16_MAX)) {
        put_u64(contexts, 24, hash(operation->name));
        put_u32(contexts, 32, 1);
        send_additional(thread, contexts);
    }
}

void report_copy(const struct rt_thread *thread, uint64_t bytes)
{
    enum { MOST_BYTES_A_TASK = 64 << 20, HOST_TO_DEVICE = 1 };
    char record[COMPACT_BYTES] = {0};
    if (!begin(record, thread, &records[COPY_INFO], 18))
        return;
    put_u64(record, 24, bytes);
    put_u64(record, 32, MOST_BYTES_A_TASK);
    put_u16(record, 40, HOST_TO_DEVICE);
    send_compact(thread, record);
}

void report_collective(const struct rt_thread *thread, const struct rt_collective *collective)
{
    char record[COMPACT_BYTES] = {0};
    if (!begin(record, thread, &records[COLLECTIVE], 26))
        return;
    put_u8(record, 25, HCCL_FP16);
    put_u64(record, 26, hash(collective->algorithm));
    put_u64(record, 34, collective->elements);
    put_u64(record, 42, hash(collective->group));
    send_compact(thread, record);
}

void report_transfer(const struct rt_thread *thread, const struct rt_collective *collective,
                     const struct rt_transfer *transfer)
{
    enum { OPERATOR_BASED = 1, SUM = 0, ON_CHIP = 0, HCCS = 1, SDMA = 0, LOCAL = 2 };
    char record[ADDITIONAL_BYTES] = {0};
    if (!begin(record, thread, &records[TRANSFER], 120))
        return;
    put_u64(record, 24, hash(transfer->name));
    put_u64(record, 32, hash("AllReduce"));
    put_u64(record, 40, hash(collective->group));
    put_u32(record, 48, collective->rank);
    put_u32(record, 52, transfer->remote_rank);
    put_u32(record, 56, collective->ranks);
    put_u32(record, 60, OPERATOR_BASED);
    put_u32(record, 68, UINT32_MAX);
    put_u64(record, 72, transfer->notify_id);
    put_u32(record, 84, transfer->bytes != 0);
    put_f64(record, 88, (double)transfer->estimate_ns / 1000);
    put_u64(record, 112, transfer->bytes);
    put_u32(record, 120, transfer->bytes ? SUM : UINT32_MAX);
    put_u32(record, 124, transfer->bytes ? HCCL_FP16 : UINT32_MAX);
    put_u32(record, 128, !transfer->bytes ? UINT32_MAX : transfer->remote_rank == collective->rank ? ON_CHIP : HCCS);
    put_u32(record, 132, transfer->bytes ? SDMA : LOCAL);
    put_u32(record, 136, UINT32_MAX);
    send_additional(thread, record);
}

void report_ccu_step(const struct rt_thread *thread, const struct rt_collective *collective,
                     const struct rt_transfer *transfer, const struct vnpu_task *task)
{
    enum { DATA_BYTES = 152, CHANNELS_AT = 80, PEERS_AT = 112, LISTS_BYTES = 96, SUM = 0, RANKS = 16 };
    bool is_wait = !transfer->bytes;
    char record[ADDITIONAL_BYTES] = {0};
    if (!begin(record, thread, &records[is_wait ? CCU_WAIT : CCU_LOOP], DATA_BYTES))
        return;
    put_u64(record, 32, hash(transfer->name));
    put_u64(record, 40, hash(collective->group));
    put_u32(record, 48, collective->rank);
    put_u32(record, 52, collective->ranks);
    put_u16(record, 58, task->stream);
    put_u32(record, 60, task->id);
    put_u8(record, 64, (uint8_t)vnpu_ccu_die(task->id));
    put_u16(record, 66, is_wait ? CCU_WAIT_INSTRUCTION : CCU_LOOP_INSTRUCTION);
    if (is_wait) {
        put_u32(record, 76, 1U << transfer->remote_rank % RANKS);
    } else {
        put_u8(record, 69, SUM);
        put_u8(record, 70, HCCL_FP16);
        put_u8(record, 71, HCCL_FP16);
        put_u64(record, 72, transfer->bytes);
    }
    /* Of sixteen channels and their peers, the unused have all ones. */
    memset(record + CHANNELS_AT, UINT8_MAX, LISTS_BYTES);
    put_u16(record, CHANNELS_AT, (uint16_t)vnpu_ccu_channel(transfer->remote_rank));
    put_u32(record, PEERS_AT, transfer->remote_rank);
    send_additional(thread, record);
}

void report_allocation(const struct rt_thread *thread, const struct rt_allocation *allocation)
{
    char record[ADDITIONAL_BYTES] = {0};
    if (!begin(record, thread, &records[ALLOCATION], 48))
        return;
    put_u64(record, 24, allocation->address);
    put_i64(record, 32, allocation->bytes);
    put_u64(record, 40, hash(allocation->owner));
    put_u64(record, 48, allocation->allocated_bytes);
    put_u64(record, 56, allocation->reserved_bytes);
    put_u32(record, 64, thread->device);
    send_additional(thread, record);
}

void report_planned_memory(const struct rt_thread *thread, uint32_t graph, const struct rt_planned_memory *memory)
{
    char record[ADDITIONAL_BYTES] = {0};
    if (!begin(record, thread, &records[PLANNED_MEMORY], 52))
        return;
    put_u64(record, 24, memory->bytes);
    put_u64(record, 32, hash(memory->owner));
    put_u64(record, 40, memory->first_node);
    put_u64(record, 48, memory->last_node);
    put_u32(record, 72, graph);
    send_additional(thread, record);
}

void report_fusion(const struct rt_thread *thread, const struct rt_fusion *fusion)
{
    char record[ADDITIONAL_BYTES] = {0};
    if (!begin(record, thread, &records[FUSION], 116))
        return;
    const uint64_t sizes[] = {fusion->input_bytes, fusion->output_bytes, fusion->weight_bytes, fusion->workspace_bytes};
    put_u64(record, 24, hash(fusion->name));
    put_u32(record, 32, fusion->original_count);
    memcpy(record + 36, sizes, sizeof sizes);
    put_u64(record, 68, sizes[0] + sizes[1] + sizes[2] + sizes[3]);
    for (uint32_t i = 0; i < fusion->original_count; i++)
        put_u64(record, 76 + 8 * i, hash(fusion->originals[i]));
    send_additional(thread, record);
}

void report_model(const struct rt_thread *thread, uint32_t model, const char *name)
{
    if (thread->device < HAL_DEVICES && MsprofSetDeviceIdByGeModelIdx(model, thread->device))
        vnpu_violation("MsprofSetDeviceIdByGeModelIdx failed");
    char record[ADDITIONAL_BYTES] = {0};
    if (!begin(record, thread, &records[MODEL_NAME], 16))
        return;
    put_u64(record, 24, hash(name));
    put_u32(record, 32, model);
    put_u32(record, 36, model);
    send_additional(thread, record);
}

void report_captured_stream(const struct rt_thread *thread, uint32_t model, uint16_t stream, uint16_t original)
{
    char record[COMPACT_BYTES] = {0};
    if (!begin(record, thread, &records[CAPTURED_STREAM], 10))
        return;
    put_u16(record, 26, stream);
    put_u16(record, 28, original);
    put_u16(record, 30, (uint16_t)model);
    put_u16(record, 32, (uint16_t)thread->device);
    send_compact(thread, record);
}

/* With more than three tensors this is a long record. */
void report_captured_operator(const struct rt_thread *thread, uint32_t model, const struct vnpu_task *task,
                              const struct rt_operator *operation)
{
    enum { FIXED_BYTES = 64 };
    char record[HEADER_BYTES + FIXED_BYTES + COUNT_OF(operation->tensors) * TENSOR_BYTES] = {0};
    uint32_t data_bytes = FIXED_BYTES + operation->tensor_count * TENSOR_BYTES;
    if (!begin(record, thread, &records[CAPTURED_OPERATOR], data_bytes))
        return;
    put_u32(record, 24, model);
    put_u32(record, 28, thread->device);
    put_u32(record, 32, task->stream);
    put_u32(record, 36, task->id);
    put_u32(record, 40, engines[as_reported(operation->engine)].core_type);
    put_u32(record, 44, operation->mix_ratio << 16 | operation->blocks);
    put_u64(record, 48, hash(operation->name));
    put_u64(record, 56, hash(operation->type));
    put_u32(record, 80, operation->allows_hf32);
    put_u32(record, 84, operation->tensor_count);
    put_tensors(record + HEADER_BYTES + FIXED_BYTES, operation->tensors, operation->tensor_count);
    deliver(thread, MsprofReportAdditionalInfo, record, HEADER_BYTES + data_bytes);
}

void report_user_mark(const struct rt_thread *thread, const struct rt_user_mark *mark)
{
    enum { EXTENDED = 1, INSTANT = 0, RANGE = 2, PIECE_BYTES = 155 };
    size_t length = strlen(mark->text);
    for (size_t done = 0; done < length; done += PIECE_BYTES) {
        char record[ADDITIONAL_BYTES] = {0};
        if (!begin(record, thread, &records[USER_MARK], ADDITIONAL_BYTES - HEADER_BYTES))
            return;
        put_u16(record, 24, EXTENDED);
        put_u16(record, 26, (uint16_t)(done / PIECE_BYTES));
        put_u32(record, 36, (uint32_t)getpid());
        put_u32(record, 40, thread->id);
        put_u32(record, 48, mark->start_ns == mark->end_ns ? INSTANT : RANGE);
        put_u64(record, 64, rt_timestamp(mark->start_ns));
        put_u64(record, 72, rt_timestamp(mark->end_ns));
        put_u64(record, 80, mark->id);
        put_u64(record, 88, hash(mark->domain));
        memcpy(record + 100, mark->text + done, MIN(PIECE_BYTES, length - done));
        send_additional(thread, record);
    }
}
