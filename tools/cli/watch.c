#include "tools/cli/watch.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "common/bytes.h"
#include "parser/capture/clock.h"

/* A signal handler can reach only what is global. */
static struct {
    struct progress progress;
    volatile sig_atomic_t signal;
    struct sigaction earlier[2];
    pthread_mutex_t lock;
    pthread_cond_t wake;
    pthread_t painter;
    bool painting, ending, shown;
} watch = {.lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};

static const int stop_signals[] = {SIGINT, SIGTERM};

static void cancel(int signal_number)
{
    watch.signal = signal_number;
    watch.progress.cancelled = true;
}

enum { BAR_COLUMNS = 24 };

/* How much of the stage's name fits beside the bar. */
static int room_for_stage(void)
{
    enum { DECORATION_COLUMNS = 10, ROOM_IF_UNKNOWN = 40 };
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) || !size.ws_col)
        return ROOM_IF_UNKNOWN;
    return MAX(size.ws_col - BAR_COLUMNS - DECORATION_COLUMNS, 0);
}

static void paint(void)
{
    static const char filled[BAR_COLUMNS + 1] = "########################";
    const char *stage = watch.progress.stage;
    uint64_t total = watch.progress.total, done = watch.progress.done;
    if (!stage)
        return;
    int percent = total ? (int)(100 * MIN(done, total) / total) : 0;
    fprintf(stderr, "\r[%-*.*s] %3d%% %.*s\033[K", BAR_COLUMNS, percent * BAR_COLUMNS / 100, filled, percent,
            room_for_stage(), stage);
    watch.shown = true;
}

static void *keep_painting(void *unused)
{
    enum { FIRST_DELAY_NS = 500000000, PERIOD_NS = 100000000 };
    pthread_mutex_lock(&watch.lock);
    for (long delay_ns = FIRST_DELAY_NS; !watch.ending; delay_ns = PERIOD_NS) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec + delay_ns) / NS_PER_SECOND;
        until.tv_nsec = (until.tv_nsec + delay_ns) % NS_PER_SECOND;
        if (pthread_cond_timedwait(&watch.wake, &watch.lock, &until))
            paint();
    }
    pthread_mutex_unlock(&watch.lock);
    return unused;
}

struct progress *watch_begin(void)
{
    watch.progress.forget_stage = watch_clear;
    /* The handler is for one use, so that a second Ctrl-C kills at once. */
    struct sigaction action = {.sa_handler = cancel, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        if (sigaction(stop_signals[i], NULL, &watch.earlier[i]) == 0 && watch.earlier[i].sa_handler != SIG_IGN)
            sigaction(stop_signals[i], &action, NULL);
    /* A file that grows too large is then an error like any other. */
    signal(SIGXFSZ, SIG_IGN);
    watch.ending = false;
    watch.painting = isatty(STDERR_FILENO) && pthread_create(&watch.painter, NULL, keep_painting, NULL) == 0;
    return &watch.progress;
}

void watch_clear(void)
{
    pthread_mutex_lock(&watch.lock);
    if (watch.shown)
        fputs("\r\033[K", stderr);
    watch.shown = false;
    watch.progress.stage = NULL;
    pthread_mutex_unlock(&watch.lock);
}

void watch_end(void)
{
    watch_clear();
    pthread_mutex_lock(&watch.lock);
    watch.ending = true;
    pthread_cond_signal(&watch.wake);
    pthread_mutex_unlock(&watch.lock);
    if (watch.painting)
        pthread_join(watch.painter, NULL);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        sigaction(stop_signals[i], &watch.earlier[i], NULL);
    if (watch.signal) {
        fflush(stdout);
        raise(watch.signal);
    }
}
