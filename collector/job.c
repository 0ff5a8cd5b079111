#include "collector/job.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "channels/threads.h"
#include "collector/control.h"
#include "collector/launcher.h"
#include "collector/marks.h"
#include "collector/recording.h"
#include "collector/session.h"

/* MindSpore's own default. */
#define DEFAULT_OUTPUT "data"
/* The tags with which a framework marks its steps. */
enum { FRAMEWORK_STEP_BEGIN = 60000, FRAMEWORK_STEP_END = 60001 };

static struct {
    /* Read once, so that a fault in it is named once. */
    bool has_environment;
    struct options environment;
    enum job_claim environment_claim;

    bool is_armed; /* a capture has been asked for; it runs, or waits for its window */
    bool is_finalized;
    uint64_t arming; /* counts armings and commanded windows, so that the timer of an earlier one does nothing */
    enum job_claim claim;
    struct options options;
    _Atomic uint64_t first_step, last_step; /* 0 without a window of steps */
} job;

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

static void resolve_output(struct options *options, const char *fallback)
{
    struct error error;
    if (output_resolve(options, fallback, &error)) {
        notice("%s; the program runs without profiling", error.text);
        options->start = false;
        options->dynamic = false;
    }
}

/* A launcher exports by itself, and under the vendor's a framework's own profiler is refused. */
static void read_launchers_settings(const char *text)
{
    struct options *options = &job.environment;
    options->start = settings_read(options, DIALECT_LAUNCHER, LAUNCHER_VARIABLE, text, strlen(text)) >= 0;
    options->export = false;
    if (options->start)
        job.environment_claim = JOB_EXCLUDES;
}

static void read_environment(void)
{
    if (job.has_environment)
        return;
    job.has_environment = true;
    struct options *options = &job.environment;
    const char *launcher = variable(LAUNCHER_VARIABLE);
    const char *ours = variable(OPTIONS_VARIABLE);
    const char *mode = variable(MODE_VARIABLE);
    bool is_ours = *ours && !*launcher;
    options_init(options);
    if (*launcher)
        read_launchers_settings(launcher);
    else if (is_ours)
        settings_read(options, DIALECT_OURS, OPTIONS_VARIABLE, ours, strlen(ours));

    bool is_dynamic = strcmp(mode, MODE_DYNAMIC) == 0;
    if (is_dynamic)
        options->dynamic = true;
    /* The vendor's variable alone means the vendor's rules: whoever sends the commands exports. */
    if (is_dynamic && !is_ours) {
        options->export = false;
        job.environment_claim = JOB_IS_DYNAMIC;
    }
    /* In these modes the runtime itself tells the scheduler when to begin. */
    options->device.wait_for_start = is_dynamic || strcmp(mode, MODE_TIMED) == 0;
    resolve_output(options, is_ours ? DEFAULT_OUTPUT : ".");
}

const struct options *job_options(void)
{
    read_environment();
    return &job.environment;
}

enum job_claim job_claim(void)
{
    read_environment();
    return job.is_armed ? job.claim : job.environment_claim;
}

static void start(const struct options *options)
{
    if (!session_runs(OWNER_JOB))
        session_start(OWNER_JOB, options, ALL_DEVICES, false);
}

struct timer {
    uint64_t arming, delay_s, duration_s;
};

static void *run_timer(void *argument)
{
    struct timer *timer = argument;
    sleep_ns(timer->delay_s * SECOND_NS);
    if (timer->delay_s && session_enter()) {
        if (job.is_armed && job.arming == timer->arming)
            start(&job.options);
        session_leave();
    }
    sleep_ns(timer->duration_s * SECOND_NS);
    if (timer->duration_s && session_enter()) {
        if (job.arming == timer->arming)
            session_stop(OWNER_JOB, NULL);
        session_leave();
    }
    munmap(timer, sizeof *timer);
    return NULL;
}

static int start_timer(uint64_t delay_s, uint64_t duration_s, struct error *error)
{
    /* Not from the heap: the application's leak checker would miss it if the process ended before the thread ran. */
    struct timer *timer = mmap(NULL, sizeof *timer, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (timer == MAP_FAILED)
        return error_no_memory(error);
    *timer = (struct timer){.arming = job.arming, .delay_s = delay_s, .duration_s = duration_s};
    if (thread_start("npuprof-timer", run_timer, timer, error) == 0)
        return 0;
    munmap(timer, sizeof *timer);
    return -1;
}

/* Starts the capture, or whatever opens its window. */
static int await_window(const struct options *options, struct error *error)
{
    if (options->dynamic)
        return control_listen(error);
    if (options->steps[0]) {
        job.last_step = options->steps[1];
        job.first_step = options->steps[0];
        return 0;
    }
    if (!options->delay_s)
        start(options);
    if (options->delay_s || options->duration_s)
        return start_timer(options->delay_s, options->duration_s, error);
    return 0;
}

static void arm(const struct options *options, enum job_claim claim)
{
    struct error error;
    job.is_armed = true;
    job.arming++;
    job.claim = claim;
    job.options = *options;
    if (await_window(options, &error)) {
        notice("%s", error.text);
        launcher_send_fault(options, &error);
    }
}

void job_init(enum settings_dialect dialect, const char *source, const char *text, size_t length)
{
    read_environment();
    if (job.is_armed)
        return;
    if (job.environment.start || job.environment.dynamic) {
        arm(&job.environment, job.environment_claim);
    } else if (text && !session_runs(OWNER_FRAMEWORK)) {
        struct options options;
        options_init(&options);
        if (settings_read(&options, dialect, source, text, length) < 0)
            return;
        resolve_output(&options, ".");
        if (options.start)
            arm(&options, JOB_EXCLUDES);
    }
}

void job_wake(void)
{
    if (!job.is_finalized)
        job_init(DIALECT_OURS, NULL, NULL, 0);
}

void job_finalize(void)
{
    job.is_finalized = true;
    job.is_armed = false;
    job.first_step = 0;
    session_stop(OWNER_JOB, NULL);
    session_finalize_components();
}

bool job_is_controlled(void)
{
    return job.is_armed && job.options.dynamic;
}

int job_start_window(const char *settings, size_t length)
{
    struct options options = job.options;
    struct error error;
    /* The command has come, and may say how long its window lasts. */
    options.dynamic = false;
    options.duration_s = 0;
    if (settings_read(&options, DIALECT_LAUNCHER, "the start command", settings, length) < 0 ||
        output_resolve(&options, ".", &error))
        return -1;
    /* Whoever waits for the list of captures looks in the job's own output folder. */
    if (options.launcher_pid == job.options.launcher_pid && strcmp(options.output, job.options.output) != 0)
        options.launcher_pid = 0;
    job.arming++;
    if (options.duration_s && start_timer(0, options.duration_s, &error)) {
        notice("%s", error.text);
        return -1;
    }
    return session_start(OWNER_JOB, &options, ALL_DEVICES, false);
}

/* The device runs behind the host, so a window holds whole steps only if the device has caught up at both ends. */
static void pass_window_edge(bool opening)
{
    device_synchronize();
    if (!session_enter())
        return;
    if (opening && job.first_step) {
        start(&job.options);
    } else if (job.first_step) {
        job.first_step = 0;
        session_stop(OWNER_JOB, NULL);
    }
    session_leave();
}

int job_step(uint64_t index, uint16_t tag, void *stream)
{
    bool begins = tag == STEP_BEGIN || tag == FRAMEWORK_STEP_BEGIN;
    bool ends = tag == STEP_END || tag == FRAMEWORK_STEP_END;
    uint64_t first = job.first_step, last = job.last_step;
    /* A program that marks only beginnings closes the window with the first step after it. */
    if (first && begins && (index == first || index > last))
        pass_window_edge(index == first);
    int status = step_mark(index, tag, stream);
    if (first && ends && index >= last)
        pass_window_edge(false);
    return status;
}
