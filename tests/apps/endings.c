/* Verbs that end the program in awkward ways. */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "tests/apps/scripted.h"

enum { STATUS_OF_HANDLER = 7 };

static void exit_in_handler(int signal_number)
{
    (void)signal_number;
    exit(STATUS_OF_HANDLER); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
}

/* Calls exit from a signal handler after so many microseconds. */
static void exit_on_alarm(const char *delay_us)
{
    signal(SIGALRM, exit_in_handler);
    ualarm((useconds_t)number(delay_us, 0), 0);
}

static ssize_t raise_alarm(void *cookie, const char *bytes, size_t length)
{
    (void)cookie;
    (void)bytes;
    signal(SIGALRM, exit_in_handler);
    raise(SIGALRM);
    return (ssize_t)length;
}

/* The same, at once, and under the lock of malloc's main arena: malloc_stats holds that while it prints. */
static void exit_inside_malloc(const char *unused)
{
    (void)unused;
    stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = raise_alarm});
    setvbuf(stderr, NULL, _IONBF, 0);
    malloc_stats();
}

static void end_main_thread(const char *unused)
{
    (void)unused;
    pthread_exit(NULL);
}

static pthread_t main_thread;

static void *work_after_main(void *unused)
{
    pthread_join(main_thread, NULL);
    CHECK(aclrtSetDevice(0));
    CHECK(rt_run_kernel("AfterMain", NULL));
    puts("paused");
    CHECK(read(STDIN_FILENO, &(char){0}, 1) != 1);
    CHECK(rt_run_kernel("AfterMain", NULL));
    return unused;
}

/* A thread that waits for the main one to end, runs a kernel, pauses, and runs another. */
static void start_worker(const char *unused)
{
    (void)unused;
    pthread_t worker;
    main_thread = pthread_self();
    CHECK(pthread_create(&worker, NULL, work_after_main, NULL));
    pthread_detach(worker);
}

const struct verb ending_verbs[] = {
    {"exit-on-alarm", exit_on_alarm},
    {"exit-inside-malloc", exit_inside_malloc},
    {"pthread-exit", end_main_thread},
    {"worker", start_worker},
    {0},
};
