/* Verbs for those who open libprofapi.so themselves, as HCCL and mspti do, and for components with other habits. */
#include <stdatomic.h>

#include "tests/apps/scripted.h"
#include "tools/sim/reports.h"

enum { MAGIC = 0x5A5A, ACL_LEVEL = 20000, NODE_LEVEL = 10000, RUNTIME_LEVEL = 5000, TENSORS = 1, TASK_TRACK = 802 };

static void *library;
#define BY_HANDLE(result, name, parameters) \
    ((result(*) parameters)dlsym(library, name)) /* NOLINT(bugprone-macro-parentheses) */

static void begin_record(char *record, uint16_t level, uint32_t type, uint64_t time)
{
    put_u16(record, 0, MAGIC);
    put_u16(record, 2, level);
    put_u32(record, 4, type);
    put_u32(record, 8, 1);
    put_u64(record, 16, time);
}

/* A name or a path. */
static void open_library(const char *name)
{
    library = dlopen(name, RTLD_NOW);
    CHECK(library == NULL);
}

/* Makes each kind of report call, aging and not. The one aging call is named CalledByHandle. */
static void report_by_handle(const char *unused)
{
    (void)unused;
    enum { CALL_TYPE = 0x70777, OTHER_TYPE = 0x70778 };
    char call[40] = {0}, record[256] = {0};
    CHECK(BY_HANDLE(int32_t, "MsprofRegTypeInfo", (uint16_t, uint32_t, const char *))(ACL_LEVEL, CALL_TYPE,
                                                                                      "CalledByHandle"));
    begin_record(call, ACL_LEVEL, CALL_TYPE, BY_HANDLE(uint64_t, "MsprofSysCycleTime", (void))());
    put_u64(call, 24, load_u64(call, 16) + 1000);
    begin_record(record, NODE_LEVEL, OTHER_TYPE, load_u64(call, 16));
    CHECK(BY_HANDLE(int32_t, "MsprofReportApi", (uint32_t, const void *))(1, call));
    for (uint32_t aging = 0; aging <= 1; aging++) {
        CHECK(BY_HANDLE(int32_t, "MsprofReportCompactInfo", (uint32_t, const void *, uint32_t))(aging, record, 64));
        CHECK(BY_HANDLE(int32_t, "MsprofReportAdditionalInfo", (uint32_t, const void *, uint32_t))(aging, record, 256));
        CHECK(BY_HANDLE(int32_t, "MsprofReportBatchAdditionalInfo", (uint32_t, const void *, uint32_t))(aging, record,
                                                                                                        256));
    }
}

/* What the stand-in for mspti has been given. */
static struct {
    uint64_t switches, kernel_id;
    int32_t start_result;
    atomic_uint calls, kernels, task_types, marks;
} mspti;

static int32_t send_mspti_command(uint32_t type)
{
    char command[5424] = {0};
    put_u64(command, 0, mspti.switches);
    put_u32(command, 16, 1);
    put_u32(command, 280, type);
    return BY_HANDLE(int32_t, "profSetProfCommand", (void *, uint32_t))(command, sizeof command);
}

static int32_t on_device(const char *state, uint32_t length)
{
    enum { START = 1 };
    if (length == 12 && load_u32(state, 4) == 0 && load_u8(state, 8))
        mspti.start_result = send_mspti_command(START);
    return 0;
}

static int32_t on_call(uint32_t aging, const void *record)
{
    mspti.calls += aging && load_u16(record, 2) == NODE_LEVEL;
    return 0;
}

static int32_t on_compact(uint32_t aging, const void *record, uint32_t length)
{
    bool is_task = aging && length == 64 && load_u16(record, 2) == RUNTIME_LEVEL && load_u32(record, 4) == TASK_TRACK;
    mspti.kernels += is_task && mspti.kernel_id && load_u64(record, 40) == mspti.kernel_id;
    return 0;
}

static int32_t on_type(uint16_t level, uint32_t type, const char *name, size_t length)
{
    mspti.task_types |= level == RUNTIME_LEVEL && type == TASK_TRACK && strncmp(name, "task_track", length) == 0;
    return 0;
}

/* It knows the kernel Add only if it has been told of that name. */
static uint64_t on_string(const char *text, size_t length)
{
    const uint64_t id_of_add = 247669290252505;
    if (length == 3 && memcmp(text, "Add", length) == 0)
        mspti.kernel_id = id_of_add;
    return id_of_add;
}

/* Sets mspti's hooks, and so starts the components with these switches once device 0 is open. */
static void start_mspti(const char *switches)
{
    const struct {
        int32_t kind;
        void *function;
    } hooks[] = {{9, on_call}, {4, on_compact}, {11, on_type}, {12, on_string}, {16, on_device}};
    mspti.switches = number(switches, 0);
    for (size_t i = 0; i < COUNT_OF(hooks); i++)
        CHECK(BY_HANDLE(int32_t, "MsprofRegisterProfileCallback", (int32_t, void *, uint32_t))(hooks[i].kind,
                                                                                               hooks[i].function, 8));
}

static void stop_mspti(const char *unused)
{
    (void)unused;
    enum { STOP = 2 };
    CHECK(send_mspti_command(STOP));
}

static void print_mspti(const char *unused)
{
    (void)unused;
    printf("result=%d calls=%u kernels=%u types=%u marks=%u\n", mspti.start_result, mspti.calls, mspti.kernels,
           mspti.task_types, mspti.marks);
}

/* Stands for all of mstx's calls, and gives a handle or an id where one is due. */
static uint64_t on_mstx_call(void)
{
    return ++mspti.marks;
}

static int fill_mstx_slots(int (*getter)(int module, void ****slots, unsigned *count))
{
    for (int module = 1; module <= 2; module++) {
        void ***slots;
        unsigned count;
        CHECK(getter(module, &slots, &count));
        for (unsigned i = 1; i <= count && i <= (module == 1 ? 3 : 5); i++)
            *slots[i] = on_mstx_call;
    }
    return 0;
}

/* 2 gives the marks to mspti, and 1 gives them back. */
static void choose_mstx_tool(const char *tool)
{
    enum { MSPTI = 2 };
    BY_HANDLE(void, "ProfRegisterMstxFunc", (void *, int))(fill_mstx_slots, MSPTI);
    BY_HANDLE(void, "ProfEnableMstxFunc", (int))((int)number(tool, 0));
}

static void use_older_commands(const char *unused)
{
    (void)unused;
    rt_use_older_commands();
}

static void refuse_starts(const char *unused)
{
    (void)unused;
    rt_refuse_starts(MODULE_GE);
}

/* Loads an operator with ten equal inputs, which takes two equal records, and a captured stream. */
static void load_equal_records(const char *unused)
{
    (void)unused;
    struct rt_thread thread = {.id = 1, .now_ns = vnpu_now_ns(), .unaging = true};
    report_operator(&thread, &(struct rt_operator){.name = "Concat", .type = "Concat", .tensor_count = 10});
    report_captured_stream(&thread, 1, 7, 2);
}

/* So many distinct records of a graph, which are never reported again. */
static void describe(const char *count)
{
    char record[256] = {0};
    for (uint64_t i = 0; i < number(count, 0); i++) {
        begin_record(record, NODE_LEVEL, TENSORS, i + 1);
        CHECK(MsprofReportAdditionalInfo(0, record, sizeof record));
    }
}

const struct verb other_caller_verbs[] = {
    {"open", open_library},
    {"by-handle", report_by_handle},
    {"mspti", start_mspti},
    {"mspti-stop", stop_mspti},
    {"mspti-counts", print_mspti},
    {"mstx-tool", choose_mstx_tool},
    {"older-commands", use_older_commands},
    {"refuse-starts", refuse_starts},
    {"equal-records", load_equal_records},
    {"describe", describe},
    {0},
};
