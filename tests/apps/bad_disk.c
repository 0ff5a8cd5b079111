/* A disk that fills, breaks or stalls: this program's write() comes before the C library's, for the collector too. */
#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/apps/scripted.h"

enum condition { SOUND, FULL, BROKEN, STALLED, CRAMMED /* full for names and side files too */ };
static _Atomic enum condition disk;
static atomic_bool half_written;

static bool is_affected(int fd)
{
    char link[48], path[4096] = "";
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) <= 0)
        return false;
    return disk == CRAMMED ? strstr(path, "/PROF_") && !strstr(path, "collector.json")
                           : strstr(path, ".slice_") && !strstr(path, "_dic.");
}

ssize_t faulty_write(int fd, const void *bytes, size_t length) __asm__("write");

__attribute__((visibility("default"))) ssize_t faulty_write(int fd, const void *bytes, size_t length)
{
    if (disk == SOUND || !is_affected(fd))
        return syscall(SYS_write, fd, bytes, length);
    while (disk == STALLED)
        usleep(1000);
    /* A disk fills in the middle of a record. */
    if (disk == SOUND || (length > 7 && !atomic_exchange(&half_written, true)))
        return syscall(SYS_write, fd, bytes, disk == SOUND ? length : 7);
    errno = disk == BROKEN ? EIO : ENOSPC;
    return -1;
}

static void set_disk(const char *word)
{
    static const char *const words[] = {"sound", "full", "broken", "stalled", "crammed"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcmp(word, words[i]) == 0)
            disk = i;
}

const struct verb disk_verbs[] = {{"disk", set_disk}, {0}};
