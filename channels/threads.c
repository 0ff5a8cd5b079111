#include "channels/threads.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/bytes.h"
#include "common/files.h"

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

int thread_start(const char *name, void *(*run)(void *), void *argument, struct error *error)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_t thread;
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    errno = pthread_create(&thread, NULL, run, argument);
    int result = errno ? error_errno(error, "cannot start thread %s", name) : 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (result == 0) {
        pthread_setname_np(thread, name);
        pthread_detach(thread);
    }
    return result;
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

/* A closed pipe on stderr must not kill the application. */
static void write_without_sigpipe(const char *line, size_t length)
{
    sigset_t pipe_only, before;
    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_only, &before);
    if (write_all(STDERR_FILENO, line, length) && errno == EPIPE)
        sigtimedwait(&pipe_only, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static _Thread_local struct error *notice_copy;

void notice_copy_next(struct error *copy)
{
    if (copy)
        *copy->text = '\0';
    notice_copy = copy;
}

void notice_recall(const struct error *message)
{
    if (notice_copy)
        *notice_copy = *message;
    notice_copy = NULL;
}

void notice(const char *format, ...)
{
    int saved = errno;
    struct error message, clean;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.text, sizeof message.text, format, arguments);
    va_end(arguments);
    notice_recall(&message);
    error_write(&clean, 0, "npuprof: %s", message.text);
    size_t length = strlen(clean.text);
    clean.text[length] = '\n';
    write_without_sigpipe(clean.text, length + 1);
    errno = saved;
}
