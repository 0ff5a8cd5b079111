/* Tasks other than the runtime's plain kernel, in any number, and waiting for what the collector does by itself. */
#include <unistd.h>

#include "tests/apps/scripted.h"
#include "tools/sim/hal.h"
#include "tools/sim/reports.h"

enum { OWN_STREAM = 9, TASK_NS = 1000 };

static uint16_t next_id;

static struct vnpu_task launch(enum vnpu_engine engine)
{
    struct rt_thread thread = {.id = 1, .now_ns = vnpu_now_ns()};
    struct vnpu_task task = {
        .engine = engine,
        .stream = OWN_STREAM,
        .id = next_id++,
        .blocks = 1,
        .start_ns = thread.now_ns + TASK_NS,
        .end_ns = thread.now_ns + 2 * (uint64_t)TASK_NS,
    };
    report_task(&thread, &task, 0, "Own");
    return task;
}

static void run_aicpu_kernels(const char *count)
{
    for (uint64_t i = 0; i < number(count, 0); i++) {
        struct vnpu_task task = launch(ENGINE_AICPU);
        struct vnpu_outcome outcome;
        vnpu_execute(0, &task, &outcome);
        vnpu_advance(0, task.end_ns);
        while (vnpu_now_ns() < task.end_ns)
            continue;
    }
}

/* They are still in their queue when the capture stops, behind one more that is still running. */
static void queue_kernels(const char *count)
{
    struct vnpu_task running = launch(ENGINE_VECTOR);
    struct vnpu_outcome outcome;
    running.hangs = true;
    vnpu_execute(0, &running, &outcome);
    vnpu_advance(0, running.end_ns);
    for (uint64_t i = 0; i < number(count, 0); i++)
        launch(ENGINE_VECTOR);
}

static void run_marks(const char *count)
{
    enum { STEP_BEGIN = 60000 };
    for (uint64_t i = 0; i < number(count, 0); i++)
        CHECK(rtProfilerTraceEx(i / 2 + 1, UINT32_MAX, STEP_BEGIN + i % 2, NULL));
}

static void await_channel(const char *channel)
{
    while (!vnpu_send(0, (uint32_t)number(channel, 0), "", 0))
        usleep(1000);
}

/* Afterwards the device holds nothing back. */
static void flush_channel(const char *channel)
{
    uint32_t pending_bytes;
    while (halProfDataFlush(0, (uint32_t)number(channel, 0), &pending_bytes))
        usleep(1000);
}

static void await_reader(const char *unused)
{
    (void)unused;
    while (!vnpu_await_reader(0))
        continue;
}

const struct verb device_task_verbs[] = {
    {"aicpu-kernels", run_aicpu_kernels},
    {"queued-kernels", queue_kernels},
    {"step-marks", run_marks},
    {"await-channel", await_channel},
    {"await-reader", await_reader},
    {"flush", flush_channel},
    {0},
};
