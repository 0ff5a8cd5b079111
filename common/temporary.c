#include "common/temporary.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/bytes.h"

#define SCRATCH_PREFIX "npuprof-scratch-"

/* A signal handler can reach only what is global. */
static atomic_int holds, pending_signal;

/* The handler is for one use, so the signal now has its default action, and a second Ctrl-C kills at once. */
static void defer_signal(int number)
{
    pending_signal = number;
    if (!holds)
        raise(number);
}

void temporary_catch_signals(void)
{
    static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = defer_signal, .sa_flags = SA_RESETHAND | SA_RESTART}, earlier;
    /* A signal that is ignored, as under nohup, stays so. */
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        if (sigaction(stop_signals[i], NULL, &earlier) == 0 && earlier.sa_handler != SIG_IGN)
            sigaction(stop_signals[i], &action, NULL);
}

void temporary_hold(void)
{
    holds++;
}

void temporary_release(void)
{
    if (--holds == 0 && pending_signal)
        raise(pending_signal);
}

bool temporary_interrupted(void)
{
    return pending_signal;
}

/* Calls `visit` with the rest of each name in the folder that begins with the prefix. */
static void visit_names(const char *folder, const char *prefix, void (*visit)(const char *path, const char *rest))
{
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    struct path path;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (starts_with(entry->d_name, prefix) &&
            !path_format(&path, &(struct error){0}, "%s/%s", folder, entry->d_name))
            visit(path.text, entry->d_name + strlen(prefix));
    closedir(entries);
}

static void remove_if_writer_is_dead(const char *path, const char *writer)
{
    uint64_t thread;
    if (parse_u64(writer, &thread) && thread && thread <= INT_MAX && kill((pid_t)thread, 0) && errno == ESRCH)
        unlink(path);
}

void temporary_sweep_beside(const char *path)
{
    struct path partial, folder;
    struct error ignored;
    if (file_partial_path(path, &partial, &ignored) ||
        path_format(&folder, &ignored, "%.*s.", (int)(path_name(path) - path), path))
        return;
    strrchr(partial.text, '-')[1] = '\0';
    visit_names(folder.text, path_name(partial.text), remove_if_writer_is_dead);
}

int temporary_replace(const char *path, const void *bytes, size_t length, struct error *error)
{
    temporary_sweep_beside(path);
    temporary_hold();
    int result = file_replace(path, bytes, length, error);
    temporary_release();
    return result;
}

static int open_folder(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void remove_if_unlocked(const char *path, const char *suffix)
{
    struct stat status;
    int fd = strlen(suffix) == strlen("XXXXXX") ? open_folder(path) : -1;
    if (fd < 0)
        return;
    if (fstat(fd, &status) == 0 && status.st_uid == geteuid() && flock(fd, LOCK_EX | LOCK_NB) == 0)
        folder_remove(path, &(struct error){0});
    close(fd);
}

/* Until it is locked, another process may take a new folder for a dead one's. Returns 1 if that happened. */
static int make_locked_folder(struct scratch *scratch, const char *place)
{
    if (path_format(&scratch->path, &(struct error){0}, "%s/" SCRATCH_PREFIX "XXXXXX", place)) {
        errno = ENAMETOOLONG;
        return -1;
    }
    if (!mkdtemp(scratch->path.text))
        return -1;
    scratch->lock = open_folder(scratch->path.text);
    if (scratch->lock >= 0)
        flock(scratch->lock, LOCK_EX); /* where there are no locks, nobody removes it either */
    if (is_folder(scratch->path.text))
        return 0;
    if (scratch->lock >= 0)
        close(scratch->lock);
    return 1;
}

int scratch_make(struct scratch *scratch)
{
    const char *place = getenv("TMPDIR");
    if (!place || !*place)
        place = "/var/tmp";
    visit_names(place, SCRATCH_PREFIX, remove_if_unlocked);
    temporary_hold();
    int result;
    do
        result = make_locked_folder(scratch, place);
    while (result > 0);
    if (result) {
        *scratch->path.text = '\0';
        temporary_release();
    }
    return result;
}

void scratch_remove(struct scratch *scratch)
{
    if (!*scratch->path.text)
        return;
    folder_remove(scratch->path.text, &(struct error){0});
    if (scratch->lock >= 0)
        close(scratch->lock);
    *scratch->path.text = '\0';
    temporary_release();
}
