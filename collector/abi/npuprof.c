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

static bool has_window(const struct options *options)
{
    return options->delay_s || options->duration_s || options->steps[0] || options->dynamic;
}

static int start(const char *text)
{
    if (session_runs(OWNER_PROGRAM)) {
        notice("npuprof_start: a capture is running already");
        return -1;
    }
    /* The program makes its own window, so it takes everything from the environment but that. */
    const struct options *inherited = job_options();
    struct options options = *inherited;
    options.delay_s = options.duration_s = options.steps[0] = options.dynamic = 0;
    if (text && *text && settings_read(&options, DIALECT_OURS, "npuprof_start", text, strlen(text)))
        return -1;
    if (has_window(&options)) {
        notice("npuprof_start: delay, duration, steps and dynamic work only from the environment");
        return -1;
    }
    struct error error;
    if (output_resolve(&options, ".", &error)) {
        notice("npuprof_start: %s", error.text);
        return -1;
    }
    /* A launcher looks for captures only in its own output folder. */
    if (strcmp(options.output, inherited->output) != 0)
        options.launcher_pid = 0;
    return session_start(OWNER_PROGRAM, &options, ALL_DEVICES, false);
}

/* Takes the session's turn, and keeps the first fault that is told from here on. A refusal is such a fault. */
static bool enter(void)
{
    notice_copy_next(&fault);
    if (session_enter())
        return true;
    if (session_is_inert())
        notice_recall(&(struct error){"cannot profile in a forked child"});
    else if (session_has_exited())
        notice_recall(&(struct error){"the process is exiting, and its captures are finished"});
    else if (!*fault.text)
        notice("cannot start or stop a capture from inside a callback of CANN's");
    return false;
}

static void leave(void)
{
    notice_copy_next(NULL);
    session_leave();
}

int npuprof_start(const char *options)
{
    if (!enter())
        return -1;
    int result = start(options);
    leave();
    return result;
}

static void end_step(void)
{
    if (atomic_exchange(&step_is_open, false))
        job_step(step, STEP_END, NULL);
}

static int stop(void)
{
    if (!session_runs(OWNER_PROGRAM)) {
        notice_recall(&(struct error){"no capture of npuprof_start is running"});
        return -1;
    }
    return session_stop(OWNER_PROGRAM, NULL);
}

int npuprof_stop(void)
{
    if (!session_is_inert())
        end_step();
    if (!enter())
        return -1;
    int result = stop();
    leave();
    return result;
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
    if (!text || !queues_are_open())
        return 0;
    return range_begin(mark_now(EVENT_RANGE, NULL, NULL), text);
}

void npuprof_range_end(uint64_t id)
{
    if (id && !session_is_inert())
        range_end(id);
}
