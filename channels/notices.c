#include "channels/notices.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"

struct deferred_notice {
    struct deferred_notice *next;
    struct error message;
};

/* The newest first. It has no lock, so neither a fork nor a signal handler can find it locked. */
static struct deferred_notice *_Atomic deferred;
static _Thread_local bool is_deferring;
static _Thread_local struct error *notice_copy;
static struct stat first_stderr;

__attribute__((constructor)) static void remember_stderr(void)
{
    int saved = errno;
    fstat(STDERR_FILENO, &first_stderr);
    errno = saved;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/*
 * A program that redirects its stderr does so with dup2, which clears close-on-exec, and to a terminal, a pipe, a log
 * that it appends to, or the place of its stdout. Anything else probably got the number because it was free.
 */
static bool looks_redirected(const struct stat *file)
{
    if (fcntl(STDERR_FILENO, F_GETFD) & FD_CLOEXEC)
        return false;
    if (S_ISFIFO(file->st_mode) || isatty(STDERR_FILENO) || fcntl(STDERR_FILENO, F_GETFL) & O_APPEND)
        return true;
    struct stat output;
    return fstat(STDOUT_FILENO, &output) == 0 && is_same_file(file, &output);
}

bool stderr_takes_messages(void)
{
    struct stat file;
    if (fstat(STDERR_FILENO, &file))
        return false;
    return is_same_file(&file, &first_stderr) || looks_redirected(&file);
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

static void print_message(const struct error *message)
{
    struct error line;
    error_write(&line, 0, "npuprof: %s", message->text);
    size_t length = strlen(line.text);
    line.text[length] = '\n';
    if (stderr_takes_messages())
        write_without_sigpipe(line.text, length + 1);
}

static void defer_message(const struct error *message)
{
    struct deferred_notice *added = malloc(sizeof *added);
    if (!added)
        return;
    added->message = *message;
    added->next = deferred;
    while (!atomic_compare_exchange_weak(&deferred, &added->next, added))
        continue;
}

void notices_defer(void)
{
    is_deferring = true;
}

void notices_print(void)
{
    struct deferred_notice *newest = atomic_exchange(&deferred, NULL), *oldest = NULL;
    while (newest) {
        struct deferred_notice *moved = newest;
        newest = moved->next;
        moved->next = oldest;
        oldest = moved;
    }
    while (oldest) {
        struct deferred_notice *printed = oldest;
        oldest = printed->next;
        print_message(&printed->message);
        free(printed);
    }
}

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
    struct error message;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.text, sizeof message.text, format, arguments);
    va_end(arguments);
    notice_recall(&message);
    if (is_deferring)
        defer_message(&message);
    else
        print_message(&message);
    errno = saved;
}
