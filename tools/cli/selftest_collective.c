#include "tools/cli/selftest_collective.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include "common/bytes.h"

enum { RANKS = 2, ELEMENTS = 1024, PATIENCE_S = 120 };
/* Values of CANN's public enums. */
enum { HOST_TO_DEVICE = 1, DEVICE_TO_HOST = 2, HUGE_PAGES_FIRST = 0, TYPE_INT32 = 2, REDUCE_SUM = 0 };

/* npuprof is built without CANN. HCCL depends on ACL, so its handle leads to both. */
static struct cann_calls {
    int (*aclInit)(const char *config);
    int (*aclFinalize)(void);
    int (*aclrtSetDevice)(int32_t device);
    int (*aclrtResetDevice)(int32_t device);
    int (*aclrtCreateStream)(void **stream);
    int (*aclrtDestroyStream)(void *stream);
    int (*aclrtSynchronizeStream)(void *stream);
    int (*aclrtMalloc)(void **memory, size_t bytes, int policy);
    int (*aclrtFree)(void *memory);
    int (*aclrtMemcpy)(void *to, size_t room, const void *from, size_t bytes, int direction);
    int (*HcclCommInitAll)(uint32_t count, int32_t *devices, void **communicators);
    int (*HcclCommDestroy)(void *communicator);
    int (*HcclAllReduce)(void *input, void *output, uint64_t count, int type, int operation, void *communicator,
                         void *stream);
} cann;

static int find_function(void *library, const char *name, void *place, struct error *error)
{
    void *function = dlsym(library, name);
    if (!function)
        return error_set(error, "HCCL has no function %s", name);
    memcpy(place, &function, sizeof function);
    return 0;
}

#define FIND(name) find_function(library, #name, &cann.name, error)

static int load_cann(const char *name, struct error *error)
{
    void *library = dlopen(name, RTLD_LAZY | RTLD_GLOBAL);
    if (!library)
        return error_set(error, "%s; run CANN's set_env.sh first", dlerror());
    if (FIND(aclInit) || FIND(aclFinalize) || FIND(aclrtSetDevice) || FIND(aclrtResetDevice) ||
        FIND(aclrtCreateStream) || FIND(aclrtDestroyStream) || FIND(aclrtSynchronizeStream) || FIND(aclrtMalloc) ||
        FIND(aclrtFree) || FIND(aclrtMemcpy) || FIND(HcclCommInitAll) || FIND(HcclCommDestroy) || FIND(HcclAllReduce))
        return -1;
    return 0;
}

static int check(int result, const char *name, struct error *error)
{
    if (result != 0)
        return error_set(error, "%s gave error %d", name, result);
    return 0;
}

#define CALL(name, ...) check(cann.name(__VA_ARGS__), #name, error)

struct rank {
    int32_t device;
    void *communicator;
    pthread_t thread;
    int result;
    struct error error;
};

/* Element i is i on rank 0 and 2i on rank 1. */
static int reduce(const struct rank *rank, struct error *error)
{
    int32_t values[ELEMENTS];
    for (int32_t i = 0; i < ELEMENTS; i++)
        values[i] = i * (rank->device + 1);
    void *stream, *input, *output;
    if (CALL(aclrtSetDevice, rank->device) || CALL(aclrtCreateStream, &stream) ||
        CALL(aclrtMalloc, &input, sizeof values, HUGE_PAGES_FIRST) ||
        CALL(aclrtMalloc, &output, sizeof values, HUGE_PAGES_FIRST) ||
        CALL(aclrtMemcpy, input, sizeof values, values, sizeof values, HOST_TO_DEVICE) ||
        CALL(HcclAllReduce, input, output, ELEMENTS, TYPE_INT32, REDUCE_SUM, rank->communicator, stream) ||
        CALL(aclrtSynchronizeStream, stream) ||
        CALL(aclrtMemcpy, values, sizeof values, output, sizeof values, DEVICE_TO_HOST) || CALL(aclrtFree, input) ||
        CALL(aclrtFree, output) || CALL(aclrtDestroyStream, stream))
        return -1;
    for (int32_t i = 0; i < ELEMENTS; i++)
        if (values[i] != 3 * i)
            return error_set(error, "element %d of the sum is %d, expected %d", i, values[i], 3 * i);
    return 0;
}

static void *run_rank(void *argument)
{
    struct rank *rank = argument;
    rank->result = reduce(rank, &rank->error);
    return NULL;
}

/* In one process, HCCL needs a thread for each rank. After a failure the other may wait for ever, and is left. */
static int run_ranks(struct rank ranks[RANKS], struct error *error)
{
    for (struct rank *rank = ranks; rank < ranks + RANKS; rank++)
        if (pthread_create(&rank->thread, NULL, run_rank, rank))
            return error_set(error, "cannot start a thread");
    for (struct rank *rank = ranks; rank < ranks + RANKS; rank++) {
        pthread_join(rank->thread, NULL);
        if (rank->result)
            return error_set(error, "device %d: %s", rank->device, rank->error.text);
    }
    return 0;
}

int run_collective(const char *library, struct error *error)
{
    static struct rank ranks[RANKS];
    int32_t devices[RANKS] = {0, 1};
    void *communicators[RANKS];
    /* HCCL itself waits half an hour for a rank that does not answer. */
    alarm(PATIENCE_S);
    if (load_cann(library, error) || CALL(aclInit, NULL) || CALL(aclrtSetDevice, devices[0]) ||
        CALL(aclrtSetDevice, devices[1]) || CALL(HcclCommInitAll, RANKS, devices, communicators))
        return -1;
    for (int i = 0; i < RANKS; i++)
        ranks[i] = (struct rank){.device = devices[i], .communicator = communicators[i]};
    if (run_ranks(ranks, error))
        return -1;
    for (int i = 0; i < RANKS; i++)
        if (CALL(HcclCommDestroy, communicators[i]) || CALL(aclrtResetDevice, devices[i]))
            return -1;
    return check(cann.aclFinalize(), "aclFinalize", error);
}
