/* A job that dies before its first operator, because another process has filled the card and keeps it working. */
#include "tools/sim/program/truth.h"

enum { RUN_NS = 70000000, FIRST_STREAM = 513, STREAMS = 6, FIRST_TASK = 30000, TASKS_A_STREAM = 60, OWN_TASKS = 12 };

static void play_other_process(struct job *job, struct worker *worker)
{
    struct action action = {.engine = ENGINE_CUBE};
    uint64_t now_ns = job->start_ns;
    for (uint32_t i = 0; now_ns < job->start_ns + RUN_NS; i++) {
        uint32_t position = i % (STREAMS * TASKS_A_STREAM);
        struct vnpu_task task = {
            .stream = FIRST_STREAM + position / TASKS_A_STREAM,
            .id = FIRST_TASK + position,
            .start_ns = now_ns + 500,
            .end_ns = now_ns + vnpu_jitter(30000, 900, draw(job, worker)),
            .foreign = true,
        };
        struct vnpu_outcome outcome;
        vnpu_execute(worker->thread.device, &task, &outcome);
        truth_task(job, worker, &action, (struct numbered){.stream = task.stream, .id = task.id}, TASK_FOREIGN,
                   &outcome);
        now_ns = task.end_ns;
    }
}

void play_busy_card(struct job *job, struct worker *worker)
{
    play_other_process(job, worker);
    /* The runtime's own start-up tasks, which no API call owns. */
    for (int i = 0; i < OWN_TASKS; i++) {
        struct action action = {.engine = ENGINE_EVENT_RECORD, .duration_ns = 100};
        struct vnpu_task task = {.engine = action.engine};
        rt_number_task(&worker->streams[STREAM_COMPUTE], &task);
        uint64_t launch_ns = spend(job, worker, 50000);
        report_task(&worker->thread, &task, 0, NULL);
        execute(job, worker, &action, (struct numbered){task.stream, task.id, 0, launch_ns});
    }
    worker->thread.now_ns = job->start_ns + RUN_NS + RUN_NS / 100;
}
