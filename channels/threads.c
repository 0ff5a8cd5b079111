#include "channels/threads.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/bytes.h"

static struct timespec to_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = ns / SECOND_NS, .tv_nsec = ns % SECOND_NS};
}

uint64_t read_clock_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND_NS + time.tv_nsec;
}

void sleep_ns(uint64_t duration_ns)
{
    struct timespec duration = to_timespec(duration_ns);
    while (nanosleep(&duration, &duration) && errno == EINTR)
        continue;
}

/*
 * This is not from malloc. The new thread would reuse that chunk, and so come to need its creator's arena, which an
 * application that exits from a signal handler may hold locked.
 */
struct launch {
    const char *name;
    void *(*run)(void *);
    void *argument;
};

/* A thread names itself: naming another would open a file of /proc among the application's descriptors. */
static void *run_named(void *argument)
{
    struct launch launch = *(struct launch *)argument;
    munmap(argument, sizeof launch);
    prctl(PR_SET_NAME, launch.name);
    return launch.run(launch.argument);
}

/* A thread inherits its signal mask. The signals of its own faults cannot be blocked. Returns an errno value. */
static int create_without_signals(pthread_t *thread, struct launch *launch)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int result = pthread_create(thread, NULL, run_named, launch);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

int thread_start_joinable(const char *name, void *(*run)(void *), void *argument, pthread_t *thread,
                          struct error *error)
{
    struct launch *launch = mmap(NULL, sizeof *launch, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (launch == MAP_FAILED)
        return error_no_memory(error);
    *launch = (struct launch){.name = name, .run = run, .argument = argument};
    int cause = create_without_signals(thread, launch);
    if (!cause)
        return 0;
    munmap(launch, sizeof *launch);
    errno = cause;
    return error_errno(error, "cannot start thread %s", name);
}

int thread_start(const char *name, void *(*run)(void *), void *argument, struct error *error)
{
    pthread_t thread;
    if (thread_start_joinable(name, run, argument, &thread, error))
        return -1;
    pthread_detach(thread);
    return 0;
}

uint32_t thread_id(void)
{
    return (uint32_t)syscall(SYS_gettid);
}

void condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns)
{
    if (deadline_ns == NEVER_NS)
        return pthread_cond_wait(condition, lock) == 0;
    struct timespec deadline = to_timespec(deadline_ns);
    return pthread_cond_timedwait(condition, lock, &deadline) == 0;
}

void bell_init(struct bell *bell)
{
    pthread_mutex_init(&bell->lock, NULL);
    condition_init(&bell->condition);
    bell->rung = false;
}

void bell_ring(struct bell *bell)
{
    pthread_mutex_lock(&bell->lock);
    bell->rung = true;
    pthread_mutex_unlock(&bell->lock);
    pthread_cond_signal(&bell->condition);
}

void bell_wait(struct bell *bell, uint64_t deadline_ns)
{
    pthread_mutex_lock(&bell->lock);
    while (!bell->rung && condition_wait(&bell->condition, &bell->lock, deadline_ns))
        continue;
    bell->rung = false;
    pthread_mutex_unlock(&bell->lock);
}
