/* The application of the collector's benchmarks: `SCENARIO FOLDER SECONDS`. It prints "name value" lines. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/bytes.h"
#include "common/files.h"
#include "tools/sim/hal.h"
#include "tools/sim/profapi.h"
#include "tools/sim/runtime.h"

#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define MUST(call) must_succeed(call, #call)

static void must_succeed(int64_t status, const char *call)
{
    if (!status)
        return;
    fprintf(stderr, "%s failed\n", call);
    exit(1);
}

enum { ACL_LEVEL = 20000, NODE_LEVEL = 10000, RUNTIME_LEVEL = 5000, TASK_TRACK = 802, HOST = 64, HWTS_LOG = 45 };

/* Task time level 1, ACL calls and PipeUtilization. */
static struct {
    uint32_t count, devices[65], metrics;
    uint64_t switches;
} config = {.metrics = 1, .switches = UINT64_C(0x4000000000000847)};

static void pause_ns(uint64_t ns)
{
    vnpu_sleep_until(vnpu_now_ns() + ns);
}

static void start(void)
{
    MUST(ProfAclStart(0, &config));
}

static void stop(void)
{
    MUST(ProfAclStop(0, &config));
}

/* The number after `key` in a file of /proc. */
static uint64_t proc_number(const char *folder, const char *name, const char *key)
{
    struct path path;
    struct text text = {0};
    struct error error;
    const char *found = NULL;
    if (!path_format(&path, &error, "%s/%s", folder, name) && !file_read(path.text, 1 << 16, &text, &error))
        found = strstr(text.bytes, key);
    uint64_t value = found ? strtoull(found + strlen(key), NULL, 10) : 0;
    text_free(&text);
    return value;
}

static double mebibytes(const char *key)
{
    return (double)proc_number("/proc/self", "status", key) / 1024;
}

struct usage {
    uint64_t threads, wakeups, cpu_ns;
};

static bool is_virtual_device(const char *thread)
{
    struct path file;
    struct text name = {0};
    struct error error;
    MUST(path_format(&file, &error, "/proc/self/task/%s/comm", thread));
    file_read(file.text, 64, &name, &error);
    bool is_device = starts_with(text_string(&name), "npuprof-virtual");
    text_free(&name);
    return is_device;
}

/* Of every thread but the application's and the virtual device's. */
static struct usage collector_usage(void)
{
    struct usage usage = {0};
    struct listing threads;
    struct error error;
    MUST(folder_list("/proc/self/task", &threads, &error));
    for (size_t i = 0; i < threads.count; i++) {
        if (is_virtual_device(threads.names[i]) || strtol(threads.names[i], NULL, 10) == getpid())
            continue;
        struct path folder;
        MUST(path_format(&folder, &error, "/proc/self/task/%s", threads.names[i]));
        usage.threads++;
        usage.wakeups += proc_number(folder.text, "status", "\nvoluntary_ctxt_switches:");
        usage.cpu_ns += proc_number(folder.text, "schedstat", "");
    }
    listing_free(&threads);
    return usage;
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static double median(uint64_t *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_numbers);
    size_t middle = count / 2;
    return (double)values[middle];
}

static char *record_of(char *record, uint16_t level, uint32_t type)
{
    put_u16(record, 0, 0x5A5A);
    put_u16(record, 2, level);
    put_u32(record, 4, type);
    put_u64(record, 16, MsprofSysCycleTime());
    put_u64(record, 24, MsprofSysCycleTime());
    return record;
}

static uint64_t report_calls(uint64_t count)
{
    char *record = record_of((char[40]){0}, ACL_LEVEL, 1);
    uint64_t began = vnpu_now_ns();
    for (uint64_t i = 0; i < count; i++)
        MsprofReportApi(1, record);
    return vnpu_now_ns() - began;
}

/* The first rounds warm the buffers: they are enough to go once round the vendor's ring. */
static void bench_report(uint64_t seconds)
{
    enum { CALLS = 10000, WARMING = 15, ROUNDS = 21 };
    uint64_t times[WARMING + ROUNDS];
    (void)seconds;
    start();
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        times[i] = report_calls(CALLS);
        pause_ns(60 * MILLISECOND);
    }
    stop();
    printf("call_ns %f\n", median(times + WARMING, ROUNDS) / CALLS);
}

static void bench_burst(uint64_t seconds)
{
    enum { CALLS = 2000000 };
    (void)seconds;
    start();
    pause_ns(200 * MILLISECOND);
    double before = mebibytes("VmRSS:");
    report_calls(CALLS);
    pause_ns(2 * SECOND);
    printf("reported %d\npeak_mib %f\nkept_mib %f\n", CALLS, mebibytes("VmHWM:") - before,
           mebibytes("VmRSS:") - before);
    stop();
}

static void bench_idle(uint64_t seconds)
{
    start();
    pause_ns(SECOND);
    struct usage before = collector_usage();
    pause_ns(seconds * SECOND);
    struct usage after = collector_usage();
    printf("resident_mib %f\nthreads %" PRIu64 "\nwakeups_per_s %f\n", mebibytes("VmRSS:"), after.threads,
           (double)(after.wakeups - before.wakeups) / (double)seconds);
    stop();
}

static void bench_cycle(uint64_t seconds)
{
    enum { CYCLES = 7, KERNELS = 100 };
    uint64_t starts[CYCLES], stops[CYCLES];
    (void)seconds;
    for (size_t i = 0; i < CYCLES; i++) {
        uint64_t began = vnpu_now_ns();
        start();
        starts[i] = vnpu_now_ns() - began;
        pause_ns(100 * MILLISECOND);
        for (int k = 0; k < KERNELS; k++)
            MUST(rt_run_kernel("Add", NULL));
        began = vnpu_now_ns();
        stop();
        stops[i] = vnpu_now_ns() - began;
    }
    printf("start_ms %f\nstop_ms %f\n", median(starts, CYCLES) / MILLISECOND, median(stops, CYCLES) / MILLISECOND);
}

/* The virtual driver supplies the data. */
static void bench_stream(uint64_t seconds)
{
    start();
    pause_ns(seconds * SECOND);
    stop();
}

struct sender {
    pthread_t thread;
    uint32_t device;
    uint64_t seconds;
};

/* 25 MB/s. A device is never descheduled, but this thread is: it then catches up, by a quarter of a ring at most. */
static void *send_task_log(void *argument)
{
    enum { PIECE_BYTES = 25600, PIECE_NS = 1024000, PAUSE_NS = 4000000, MOST_PIECES = 40 };
    static const char piece[PIECE_BYTES];
    const struct sender *sender = argument;
    uint64_t began = vnpu_now_ns(), last_ns = began, total = sender->seconds * SECOND / PIECE_NS;
    for (uint64_t sent = 0; sent < total;) {
        pause_ns(PAUSE_NS);
        uint64_t now = vnpu_now_ns(), due = MIN((now - began) / PIECE_NS, total);
        uint64_t allowed = MIN(2 * (now - last_ns) / PIECE_NS, MOST_PIECES);
        last_ns = now;
        for (uint64_t end = MIN(due, sent + allowed); sent < end; sent++)
            MUST(!vnpu_send(sender->device, HWTS_LOG, piece, sizeof piece));
    }
    return NULL;
}

/* The devices begin together once all channels run, so each collector gets the same data however slowly it starts. */
static void bench_overload(uint64_t seconds)
{
    struct sender senders[HAL_DEVICES] = {0};
    uint32_t devices = config.count - 1;
    start();
    for (uint32_t device = 0; device < devices; device++) {
        while (!vnpu_send(device, HWTS_LOG, "", 0))
            pause_ns(10 * MILLISECOND);
    }
    uint64_t began = vnpu_now_ns();
    for (uint32_t device = 0; device < devices; device++) {
        senders[device] = (struct sender){.device = device, .seconds = seconds};
        MUST(pthread_create(&senders[device].thread, NULL, send_task_log, &senders[device]));
    }
    for (uint32_t device = 0; device < devices; device++)
        pthread_join(senders[device].thread, NULL);
    double sending_s = (double)(vnpu_now_ns() - began) / SECOND;
    stop();
    printf("sending_s %f\npeak_mib %f\n", sending_s, mebibytes("VmHWM:"));
}

/* An operator at level 1 with PMU: 464 bytes in five host records, and 256 bytes from the device. */
static void bench_load(uint64_t seconds)
{
    enum { OPERATORS_PER_MS = 20, TASK_LOG = 50, PMU_LOG = 53 };
    static const char device_records[OPERATORS_PER_MS * 128];
    char *call = record_of((char[40]){0}, ACL_LEVEL, 1), *launch = record_of((char[40]){0}, NODE_LEVEL, 5);
    char *task = record_of((char[64]){0}, RUNTIME_LEVEL, TASK_TRACK), *node = record_of((char[64]){0}, NODE_LEVEL, 0);
    char *tensors = record_of((char[256]){0}, NODE_LEVEL, 1);
    start();
    pause_ns(200 * MILLISECOND);
    struct usage before = collector_usage();
    uint64_t began = vnpu_now_ns(), calling_ns = 0;
    for (uint64_t ms = 1; ms <= seconds * 1000; ms++) {
        uint64_t batch_began = vnpu_now_ns();
        for (int i = 0; i < OPERATORS_PER_MS; i++) {
            MsprofReportCompactInfo(1, task, 64);
            MsprofReportCompactInfo(1, node, 64);
            MsprofReportAdditionalInfo(1, tensors, 256);
            MsprofReportApi(1, launch);
            MsprofReportApi(1, call);
        }
        calling_ns += vnpu_now_ns() - batch_began;
        MUST(!vnpu_send(0, TASK_LOG, device_records, sizeof device_records));
        MUST(!vnpu_send(0, PMU_LOG, device_records, sizeof device_records));
        vnpu_sleep_until(began + ms * MILLISECOND);
    }
    double percent = 100.0 / (double)(vnpu_now_ns() - began);
    printf("calls_percent %f\nthreads_percent %f\n", (double)calling_ns * percent,
           (double)(collector_usage().cpu_ns - before.cpu_ns) * percent);
    stop();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(uint64_t seconds);
    } scenarios[] = {
        {.name = "report", .run = bench_report}, {.name = "burst", .run = bench_burst},
        {.name = "idle", .run = bench_idle},     {.name = "cycle", .run = bench_cycle},
        {.name = "stream", .run = bench_stream}, {.name = "overload", .run = bench_overload},
        {.name = "load", .run = bench_load},
    };
    uint64_t seconds = 0;
    MUST(argc != 4 || !parse_u64(argv[3], &seconds) || aclInit(NULL) || drvGetDevNum(&config.count));
    for (uint32_t device = config.count; device-- > 0;) {
        MUST(aclrtSetDevice((int32_t)device));
        config.devices[device] = device;
    }
    config.devices[config.count++] = HOST;
    MUST(ProfAclInit(0, argv[2], (uint32_t)strlen(argv[2])));
    for (size_t i = 0; i < COUNT_OF(scenarios); i++)
        if (strcmp(argv[1], scenarios[i].name) == 0)
            scenarios[i].run(seconds);
    MUST(ProfAclFinalize(0));
    return 0;
}
