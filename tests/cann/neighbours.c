/* Two other users of CANN's profiling calls, which find them in their own ways: HCCL and mspti. */
#include <dlfcn.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/cann/job.h"

enum { PATIENCE_MS = 30000 };

static void *find(void *library, const char *name)
{
    void *function = dlsym(library, name);
    must(!function, name);
    return function;
}

/* HCCL's profiling layer is C++. Its calls turn any result but 0 into the error that a collective returns. */
static struct {
    int (*report_call)(uint32_t aging, const void *record);
    int (*name_type)(uint16_t level, uint32_t type, const char *name);
    uint64_t (*now)(void);
    atomic_bool is_started;
} hccl;

static int32_t obey(uint32_t kind, const void *command, uint32_t bytes)
{
    enum { SWITCH = 1, ORDER_AT = 280, START = 1, STOP = 2 };
    uint32_t order = 0;
    if (kind == SWITCH && bytes >= ORDER_AT + sizeof order)
        memcpy(&order, (const char *)command + ORDER_AT, sizeof order);
    if (order == START || order == STOP)
        hccl.is_started = order == START;
    return 0;
}

/* As a communicator does: it binds its own handle on libprofapi.so, and registers through the runtime. */
void hccl_load(const char *path)
{
    enum { HCCL_MODULE = 3 };
    void *library = dlopen(path, RTLD_NOW);
    must(!library, library ? path : dlerror());
    void *(*instance)(void) = find(library, "_ZN4hccl14DlProfFunction11GetInstanceEv");
    int (*bind)(void *) = find(library, "_ZN4hccl14DlProfFunction18DlProfFunctionInitEv");
    int (*enlist)(uint32_t, int32_t(*)(uint32_t, const void *, uint32_t)) =
        find(RTLD_DEFAULT, "rtProfRegisterCtrlCallback");
    hccl.report_call = find(library, "_Z18hrtMsprofReportApijPK9MsprofApi");
    hccl.name_type = find(library, "_Z20hrtMsprofRegTypeInfotjPKc");
    hccl.now = find(library, "_Z21hrtMsprofSysCycleTimev");
    MUST(bind(instance()));
    MUST(enlist(HCCL_MODULE, obey));
}

/* Reports so many calls of HcclAllReduce. One that registers late is started from another thread, so this waits. */
void hccl_report(const char *count)
{
    enum { MAGIC = 0x5A5A, PUBLIC_CALL = 20000, ALL_REDUCE = 0x070001 };
    for (int waited_ms = 0; !hccl.is_started && waited_ms < PATIENCE_MS; waited_ms++)
        usleep(1000);
    MUST(!hccl.is_started);
    MUST(hccl.name_type(PUBLIC_CALL, ALL_REDUCE, "HcclAllReduce"));
    for (unsigned long left = strtoul(count, NULL, 10); left; left--) {
        struct {
            uint16_t magic, level;
            uint32_t type, thread, unused;
            uint64_t begin, end, item;
        } call = {.magic = MAGIC, .level = PUBLIC_CALL, .type = ALL_REDUCE, .thread = (uint32_t)syscall(SYS_gettid)};
        call.begin = hccl.now();
        call.end = hccl.now();
        MUST(hccl.report_call(true, &call));
    }
}

/* mspti is preloaded, as its manual asks. */
enum { KERNELS = 2 };

struct __attribute__((packed)) mspti_kernel {
    uint32_t kind;
    uint64_t start_ns, end_ns;
    uint32_t device, stream;
    uint64_t correlation;
    const char *type, *name;
};

static void *subscriber;
static atomic_ulong kernels_seen;

static void lend_buffer(uint8_t **buffer, size_t *bytes, size_t *most_records)
{
    *bytes = 1 << 20;
    *buffer = calloc(1, *bytes);
    *most_records = 0;
}

static void print_kernels(uint8_t *buffer, size_t bytes, size_t filled)
{
    (void)bytes;
    int (*next)(uint8_t *, size_t, const struct mspti_kernel **) = find(RTLD_DEFAULT, "msptiActivityGetNextRecord");
    for (const struct mspti_kernel *kernel = NULL; next(buffer, filled, &kernel) == 0;)
        if (kernel->kind == KERNELS) {
            printf("mspti %s %" PRIu64 "\n", kernel->name, kernel->end_ns - kernel->start_ns);
            kernels_seen++;
        }
    free(buffer);
}

void mspti_start(const char *unused)
{
    (void)unused;
    int (*give_callbacks)(void *, void *) = find(RTLD_DEFAULT, "msptiActivityRegisterCallbacks");
    int (*enable)(int) = find(RTLD_DEFAULT, "msptiActivityEnable");
    int (*subscribe)(void **, void *, void *) = find(RTLD_DEFAULT, "msptiSubscribe");
    MUST(subscribe(&subscriber, NULL, NULL));
    MUST(give_callbacks(lend_buffer, print_kernels));
    printf("enabled %d\n", enable(KERNELS));
}

/* The mspti of 8.5 does not flush the device when it stops, so this first waits for so many kernels. */
void mspti_stop(const char *count)
{
    int (*disable)(int) = find(RTLD_DEFAULT, "msptiActivityDisable");
    int (*flush)(uint32_t) = find(RTLD_DEFAULT, "msptiActivityFlushAll");
    int (*unsubscribe)(void *) = find(RTLD_DEFAULT, "msptiUnsubscribe");
    for (int waited_ms = 0; kernels_seen < strtoul(count, NULL, 10) && waited_ms < PATIENCE_MS; waited_ms += 10) {
        usleep(10000);
        MUST(flush(1));
    }
    MUST(disable(KERNELS));
    MUST(flush(1));
    MUST(unsubscribe(subscriber));
}
