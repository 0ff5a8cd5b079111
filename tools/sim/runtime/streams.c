/* Streams, task ids, and the calls that run on the real clock. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/bytes.h"
#include "tools/sim/hal.h"
#include "tools/sim/reports.h"

enum { DEFAULT_STREAM = 1, FIRST_CREATED_STREAM = 100, CREATED_STREAMS = 1900, LAST_TASK_ID = 65534 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct rt_stream default_streams[HAL_DEVICES];
static uint32_t streams_created;
static _Thread_local uint32_t current_device;
static _Thread_local bool has_context;

void rt_use_device(uint32_t device)
{
    current_device = device;
    has_context = true;
}

bool rt_has_context(void)
{
    return has_context;
}

bool rt_number_task(struct rt_stream *stream, struct vnpu_task *task)
{
    /* A 950's tasks are numbered through the process, and never flip. They begin here so as to outgrow 16 bits soon. */
    static _Atomic uint32_t next_wide_id = 65500;
    if (vnpu_chip()->has_wide_ids) {
        task->stream = stream->id;
        task->id = next_wide_id++;
        return false;
    }
    /* On odd streams two tasks with new ids get ahead of the flip, as when threads share a stream. */
    uint16_t flip_id = stream->id % 2 * 2;
    if (stream->next_task > LAST_TASK_ID) {
        stream->next_task = 0;
        stream->batch++;
    }
    task->stream = stream->id;
    task->id = stream->next_task++;
    if (!stream->batch || task->id != flip_id)
        return false;
    *task = (struct vnpu_task){.engine = ENGINE_FLIP, .stream = stream->id, .id = flip_id, .mark.index = stream->batch};
    return true;
}

int aclrtCreateStream(void **handle)
{
    struct rt_stream *stream = *handle = calloc(1, sizeof *stream);
    if (!stream)
        return -1;
    pthread_mutex_lock(&lock);
    stream->device = current_device;
    stream->id = FIRST_CREATED_STREAM + streams_created++ % CREATED_STREAMS;
    pthread_mutex_unlock(&lock);
    return 0;
}

int aclrtDestroyStream(void *stream)
{
    free(stream);
    return 0;
}

static struct rt_stream *lock_stream(void *handle)
{
    pthread_mutex_lock(&lock);
    if (handle)
        return handle;
    default_streams[current_device].device = current_device;
    default_streams[current_device].id = DEFAULT_STREAM;
    return &default_streams[current_device];
}

static void run_now(struct rt_thread *thread, struct rt_stream *stream, const struct vnpu_task *wanted,
                    uint64_t duration_ns, const char *kernel)
{
    enum { GAP_NS = 100 };
    for (bool is_flip = true; is_flip;) {
        struct vnpu_task task = *wanted;
        is_flip = rt_number_task(stream, &task);
        thread->now_ns = MAX(thread->now_ns + GAP_NS, vnpu_now_ns());
        report_task(thread, &task, stream->batch, is_flip ? NULL : kernel);
        task.start_ns = MAX(thread->now_ns, stream->free_ns) + GAP_NS;
        task.end_ns = stream->free_ns = task.start_ns + (is_flip ? 0 : duration_ns);
        task.seed = task.id;
        struct vnpu_outcome outcome;
        vnpu_execute(stream->device, &task, &outcome);
    }
    vnpu_advance(stream->device, stream->free_ns);
}

static struct rt_thread this_thread(const struct rt_stream *stream)
{
    static _Thread_local uint32_t id;
    if (!id)
        id = (uint32_t)syscall(SYS_gettid);
    return (struct rt_thread){.id = id, .device = stream->device, .now_ns = vnpu_now_ns()};
}

int rt_run_kernel(const char *name, void *handle)
{
    enum { DURATION_NS = 2000, BLOCKS = 8, FORMAT_ND = 2, FLOAT16 = 1 };
    struct rt_operator operation = {
        .type = "Add",
        .engine = ENGINE_VECTOR,
        .blocks = BLOCKS,
        .tensor_count = 2,
        .tensors = {{false, FORMAT_ND, FLOAT16, {8, 2048}}, {true, FORMAT_ND, FLOAT16, {8, 2048}}},
    };
    snprintf(operation.name, sizeof operation.name, "%s", name);
    struct rt_stream *stream = lock_stream(handle);
    struct rt_thread thread = this_thread(stream);
    uint64_t begin_ns = thread.now_ns;
    run_now(&thread, stream, &(struct vnpu_task){.engine = ENGINE_VECTOR, .blocks = BLOCKS, .load = {600, 400}},
            DURATION_NS, operation.name);
    uint64_t end_ns = stream->free_ns;
    pthread_mutex_unlock(&lock);
    report_operator(&thread, &operation);
    report_call(&thread, CALL_NODE, begin_ns, operation.name, 0);
    while (vnpu_now_ns() < end_ns) /* far shorter than any sleep */
        continue;
    return 0;
}

void rt_run_collective(const struct rt_collective *collective, void *handle)
{
    enum { DURATION_NS = 5000, STEP_NS = 100 };
    struct rt_operator operation = {.name = "hcom_allReduce_", .type = "hcom_allReduce_", .engine = ENGINE_COPY};
    struct rt_transfer transfer = {
        .name = "Reduce_Inline",
        .remote_rank = (collective->rank + 1) % collective->ranks,
        .bytes = collective->elements * sizeof(uint16_t),
        .notify_id = UINT64_MAX,
        .estimate_ns = DURATION_NS,
    };
    struct rt_stream *stream = lock_stream(handle);
    struct rt_thread thread = this_thread(stream);
    uint64_t begin_ns = thread.now_ns;
    thread.now_ns += STEP_NS;
    run_now(&thread, stream, &(struct vnpu_task){.engine = ENGINE_COPY}, DURATION_NS, NULL);
    uint64_t end_ns = stream->free_ns;
    pthread_mutex_unlock(&lock);
    /* The task's call lies inside the operator's. */
    thread.now_ns += STEP_NS;
    report_transfer(&thread, collective, &transfer);
    report_call(&thread, CALL_MASTER_TASK, begin_ns + STEP_NS, transfer.name, 0);
    thread.now_ns += STEP_NS;
    report_operator(&thread, &operation);
    report_collective(&thread, collective);
    report_call(&thread, CALL_NODE, begin_ns, operation.name, 0);
    vnpu_sleep_until(end_ns);
}

int rtProfilerTraceEx(uint64_t index, uint64_t model, uint16_t tag, void *handle)
{
    struct rt_stream *stream = lock_stream(handle);
    struct rt_thread thread = this_thread(stream);
    run_now(&thread, stream, &(struct vnpu_task){.engine = ENGINE_MARK, .mark = {index, model, tag}}, 0, NULL);
    pthread_mutex_unlock(&lock);
    return 0;
}
