#include "tests/cann/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tests/cann/acl.h"
#include "tests/cann/kernels.h"

enum { DEVICE_LIMIT = 8, NAME_BYTES = 100, GRAPH_KERNELS = 3 };

static struct device {
    void *stream, *graph;
} devices[DEVICE_LIMIT];
static struct device *current;
static void *config;

void must(int result, const char *call)
{
    if (!result)
        return;
    const char *message = aclGetRecentErrMsg();
    fprintf(stderr, "job: %s gave %d\n%s\n", call, result, message ? message : "");
    _Exit(1);
}

static void init(const char *acl_json)
{
    MUST(aclInit(*acl_json ? acl_json : NULL));
}

static void finalize(const char *unused)
{
    (void)unused;
    MUST(aclFinalize());
}

static void use_device(const char *number)
{
    int32_t id = (int32_t)(strtoul(number, NULL, 10) % DEVICE_LIMIT);
    MUST(aclrtSetDevice(id));
    current = &devices[id];
    if (!current->stream)
        MUST(aclrtCreateStream(&current->stream));
}

static void reset_device(const char *unused)
{
    (void)unused;
    MUST(aclrtDestroyStream(current->stream));
    MUST(aclrtResetDevice((int32_t)(current - devices)));
    *current = (struct device){0};
}

static void launch(void *function, uint32_t blocks)
{
    static const uint64_t arguments[2];
    MUST(aclrtLaunchKernel(function, blocks, arguments, sizeof arguments, current->stream));
}

/* COUNT:NAME launches NAME_cube and NAME_vector in turn, on 1 to 48 blocks. */
static void run_kernels(const char *value)
{
    char *stem, name[NAME_BYTES];
    unsigned long count = strtoul(value, &stem, 10);
    void *functions[2];
    for (int on_vector = 0; on_vector < 2; on_vector++) {
        snprintf(name, sizeof name, "%s_%s", stem + 1, on_vector ? "vector" : "cube");
        MUST(load_kernel(name, on_vector, &functions[on_vector]));
    }
    for (unsigned long i = 0; i < count; i++)
        launch(functions[i % 2], 1 + i * 7 % 48);
    MUST(aclrtSynchronizeStream(current->stream));
}

/* Sends so many bytes to the device, across it and back. */
static void run_copies(const char *value)
{
    size_t bytes = strtoul(value, NULL, 10);
    void *sent, *first, *second, *received;
    MUST(aclrtMallocHost(&sent, bytes));
    MUST(aclrtMallocHost(&received, bytes));
    MUST(aclrtMalloc(&first, bytes, 0));
    MUST(aclrtMalloc(&second, bytes, 0));
    memset(sent, 'x', bytes);
    MUST(aclrtMemcpyAsync(first, bytes, sent, bytes, HOST_TO_DEVICE, current->stream));
    MUST(aclrtMemcpyAsync(second, bytes, first, bytes, DEVICE_TO_DEVICE, current->stream));
    MUST(aclrtMemcpyAsync(received, bytes, second, bytes, DEVICE_TO_HOST, current->stream));
    MUST(aclrtSynchronizeStream(current->stream));
    MUST(memcmp(sent, received, bytes));
    MUST(aclrtFree(first));
    MUST(aclrtFree(second));
    MUST(aclrtFreeHost(sent));
    MUST(aclrtFreeHost(received));
}

/* Makes a second stream wait for the first. */
static void run_event(const char *unused)
{
    (void)unused;
    void *event, *waiter;
    MUST(aclrtCreateEvent(&event));
    MUST(aclrtCreateStream(&waiter));
    MUST(aclrtRecordEvent(event, current->stream));
    MUST(aclrtStreamWaitEvent(waiter, event));
    MUST(aclrtSynchronizeStream(waiter));
    MUST(aclrtSynchronizeStream(current->stream));
    MUST(aclrtDestroyStream(waiter));
    MUST(aclrtDestroyEvent(event));
}

static void mark(const char *text)
{
    MUST(aclprofMarkEx(text, strlen(text), current->stream));
    MUST(aclrtSynchronizeStream(current->stream));
}

/* Tells the runtime of the kernel just captured, as an operator library does: a Scale of `blocks` rows of 2048. */
static void describe_kernel(const char *name, bool on_vector, uint32_t blocks)
{
    enum { AI_CORE = 0, AI_VECTOR_CORE = 2, FORMAT_ND = 2, FLOAT16 = 1, COLUMNS = 2048 };
    const struct {
        uint32_t core, blocks;
        uint64_t name, type, attributes, unused;
        uint32_t flags, tensor_count;
        struct {
            uint32_t is_output, format, data_type, shape[8];
        } tensors[2];
    } description = {
        .core = on_vector ? AI_VECTOR_CORE : AI_CORE,
        .blocks = blocks,
        .name = MsprofGetHashId(name, strlen(name)),
        .type = MsprofGetHashId("Scale", strlen("Scale")),
        .tensor_count = 2,
        .tensors = {{false, FORMAT_ND, FLOAT16, {blocks, COLUMNS}}, {true, FORMAT_ND, FLOAT16, {blocks, COLUMNS}}},
    };
    MUST(aclrtCacheLastTaskOpInfo(&description, sizeof description));
}

/* Captures a graph of the kernels NAME_0 to NAME_2. */
static void capture_graph(const char *stem)
{
    enum { KEEPS_DESCRIPTIONS = 4, GLOBAL_MODE = 0 };
    char names[GRAPH_KERNELS][NAME_BYTES];
    void *functions[GRAPH_KERNELS];
    for (uint32_t i = 0; i < GRAPH_KERNELS; i++) {
        snprintf(names[i], sizeof names[i], "%s_%u", stem, i);
        MUST(load_kernel(names[i], i % 2, &functions[i]));
    }
    const uint32_t on[4] = {1};
    MUST(aclmdlRICaptureBegin(current->stream, GLOBAL_MODE));
    MUST(aclrtSetStreamAttribute(current->stream, KEEPS_DESCRIPTIONS, on));
    for (uint32_t i = 0; i < GRAPH_KERNELS; i++) {
        launch(functions[i], 4 + i);
        describe_kernel(names[i], i % 2, 4 + i);
    }
    MUST(aclmdlRICaptureEnd(current->stream, &current->graph));
}

static void replay_graph(const char *count)
{
    for (unsigned long left = strtoul(count, NULL, 10); left; left--)
        MUST(aclmdlRIExecuteAsync(current->graph, current->stream));
    MUST(aclrtSynchronizeStream(current->stream));
}

static void destroy_graph(const char *unused)
{
    (void)unused;
    MUST(aclmdlRIDestroy(current->graph));
}

static void prof_init(const char *folder)
{
    MUST(aclprofInit(folder, strlen(folder)));
}

/* SWITCHES:METRICS, for the devices in use. */
static void prof_config(const char *value)
{
    uint32_t ids[DEVICE_LIMIT], count = 0;
    for (uint32_t id = 0; id < DEVICE_LIMIT; id++)
        if (devices[id].stream)
            ids[count++] = id;
    char *metrics;
    uint64_t switches = strtoull(value, &metrics, 16);
    config = aclprofCreateConfig(ids, count, (int)strtol(metrics + 1, NULL, 0), NULL, switches);
    MUST(!config);
}

static void prof_call(const char *name)
{
    if (strcmp(name, "warmup") == 0)
        MUST(aclprofWarmup(config));
    else if (strcmp(name, "start") == 0)
        MUST(aclprofStart(config));
    else if (strcmp(name, "stop") == 0)
        MUST(aclprofStop(config));
    else
        MUST(aclprofFinalize());
}

/* These two are there only if the collector is linked or preloaded. */
int npuprof_start(const char *options) __attribute__((weak));
int npuprof_stop(void) __attribute__((weak));

static void start(const char *options)
{
    MUST(!npuprof_start || npuprof_start(options));
}

static void stop(const char *unused)
{
    (void)unused;
    MUST(!npuprof_stop || npuprof_stop());
}

/* Names this instant, on the clock of the ground truth. */
static void print_time(const char *label)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    printf("time %s %" PRId64 "\n", label, now.tv_sec * INT64_C(1000000000) + now.tv_nsec);
}

static void pause_for_a_line(const char *unused)
{
    (void)unused;
    puts("paused");
    fflush(stdout);
    (void)getchar();
}

static const struct verb {
    const char *name;
    void (*act)(const char *value);
} verbs[] = {
    {"init", init},
    {"finalize", finalize},
    {"device", use_device},
    {"reset", reset_device},
    {"kernels", run_kernels},
    {"copies", run_copies},
    {"event", run_event},
    {"mark", mark},
    {"capture", capture_graph},
    {"replay", replay_graph},
    {"destroy", destroy_graph},
    {"prof-init", prof_init},
    {"prof-config", prof_config},
    {"prof", prof_call},
    {"start", start},
    {"stop", stop},
    {"time", print_time},
    {"pause", pause_for_a_line},
    {"hccl-load", hccl_load},
    {"hccl", hccl_report},
    {"mspti-start", mspti_start},
    {"mspti-stop", mspti_stop},
};

void job_do(const char *action)
{
    size_t length = strcspn(action, "=");
    for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++)
        if (strlen(verbs[i].name) == length && strncmp(verbs[i].name, action, length) == 0) {
            verbs[i].act(action + length + (action[length] == '='));
            fflush(stdout);
            return;
        }
    fprintf(stderr, "job: no such action: %s\n", action);
    _Exit(2);
}

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++)
        job_do(arguments[i]);
    return 0;
}
