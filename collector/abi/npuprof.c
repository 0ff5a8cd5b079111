/* The functions of npuprof/collector.h. */
#include "npuprof/collector.h"

#include "collector/job.h"
#include "collector/marks.h"
#include "collector/queues.h"
#include "collector/recording.h"
#include "collector/session.h"

static _Atomic uint64_t step;
static atomic_bool step_is_open;
static struct error fault;

static int start(const char *text)
{
    if (session_runs(OWNER_PROGRAM)) {
        notice("npuprof_start: a capture is running already");
        return -1;
    }
    const struct options *inherited = job_options();
    struct options options = *inherited;
    options.delay_s = options.duration_s = options.steps[0] = options.dynamic = 0;
    if (text && *text && settings_read(&options, DIALECT_OURS, "npuprof_start", text, strlen(text)))
        return -1;
    struct error error = {"delay, duration, steps and dynamic work only from the environment"};
    if (options.delay_s || options.duration_s || options.steps[0] || options.dynamic ||
        output_resolve(&options, ".", &error)) {
        notice("npuprof_start: %s", error.text);
        return -1;
    }
    if (strcmp(options.output, inherited->output) != 0)
        options.launcher_pid = 0;
    return session_start(OWNER_PROGRAM, &options, ALL_DEVICES, false);
}

int npuprof_start(const char *options)
{
    if (!session_enter())
        return -1;
    notice_copy_next(&fault);
    int result = start(options);
    notice_copy_next(NULL);
    session_leave();
    return result;
}

static void end_step(void)
{
    if (atomic_exchange(&step_is_open, false))
        job_step(step, STEP_END, NULL);
}

int npuprof_stop(void)
{
    if (session_is_inert())
        return -1;
    end_step();
    struct path folder = {""};
    if (session_enter()) {
        notice_copy_next(&fault);
        session_stop(OWNER_PROGRAM, &folder);
        notice_copy_next(NULL);
        session_leave();
    }
    return *folder.text ? 0 : -1;
}

const char *npuprof_capture_path(void)
{
    return session_capture(OWNER_PROGRAM)->text;
}

const char *npuprof_last_fault(void)
{
    return fault.text;
}

const char *npuprof_finish(void)
{
    if (!session_enter())
        return "";
    job_finalize();
    session_leave();
    return session_capture(OWNER_JOB)->text;
}

void npuprof_step(void)
{
    if (session_is_inert())
        return;
    end_step();
    job_step(++step, STEP_BEGIN, NULL);
    step_is_open = true;
}

void npuprof_mark(const char *text)
{
    if (text && queues_are_open()) {
        struct mark mark = mark_now(EVENT_MARK, NULL, NULL);
        mark_report(&mark, text);
    }
}

uint64_t npuprof_range_begin(const char *text)
{
    return text && queues_are_open() ? range_begin(mark_now(EVENT_RANGE, NULL, NULL), text) : 0;
}

void npuprof_range_end(uint64_t id)
{
    if (id && !session_is_inert())
        range_end(id);
}
