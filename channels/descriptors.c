#include "channels/descriptors.h"

#include <fcntl.h>
#include <jansson.h>
#include <sched.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "channels/threads.h"
#include "common/files.h"

/* Linux 5.9 added close_range, with one number on all architectures. The headers of glibc 2.28 lack it. */
enum { CLOSE_RANGE_CALL = 436, CLOSE_RANGE_UNSHARES = 1 << 1 };

#define OWN_DESCRIPTORS_FOLDER "/proc/thread-self/fd"

/* ThreadSanitizer knows a file by its number alone, and would take the same number in two tables for a data race. */
#ifdef __SANITIZE_THREAD__
static const bool can_have_own_table = false;
#else
static const bool can_have_own_table = true;
#endif

/* Unless it is given a seed, jansson opens /dev/urandom for its first object, on whichever thread makes that. */
__attribute__((constructor)) static void seed_jansson(void)
{
    uint32_t seed = 0;
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) == sizeof seed && seed)
        json_object_seed(seed);
}

/* For older kernels. Our copies must go, or a pipe that the application closes would never reach its end. */
static bool copy_table_and_close_all(void)
{
    if (!is_folder(OWN_DESCRIPTORS_FOLDER) || unshare(CLONE_FILES))
        return false;
    close(STDIN_FILENO); /* makes room for the listing in a full table */
    struct listing copies;
    struct error ignored;
    folder_list(OWN_DESCRIPTORS_FOLDER, &copies, &ignored);
    for (size_t i = 0; i < copies.count; i++) {
        uint64_t fd;
        if (parse_u64(copies.names[i], &fd))
            close((int)fd);
    }
    listing_free(&copies);
    return true;
}

static bool take_empty_table(void)
{
    if (!can_have_own_table)
        return false;
    if (syscall(CLOSE_RANGE_CALL, 0U, ~0U, CLOSE_RANGE_UNSHARES) == 0)
        return true;
    return copy_table_and_close_all();
}

bool descriptors_leave_application(void)
{
    notices_defer();
    if (!take_empty_table())
        return false;
    /* The C library writes its last words to number 2, which must then not be a file of the capture. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        open("/", O_PATH | O_CLOEXEC);
    return true;
}

struct call {
    void (*function)(void *argument);
    void *argument;
};

static void *run_call(void *argument)
{
    const struct call *call = argument;
    descriptors_leave_application();
    call->function(call->argument);
    return NULL;
}

void run_with_own_descriptors(void (*function)(void *argument), void *argument)
{
    struct call call = {.function = function, .argument = argument};
    struct error ignored;
    pthread_t thread;
    if (thread_start_joinable("npuprof-files", run_call, &call, &thread, &ignored)) {
        function(argument);
        return;
    }
    pthread_join(thread, NULL);
}

/* An application that has closed its stdout may print all the same. */
static int move_past_standard_streams(int fd)
{
    if (fd > STDERR_FILENO)
        return fd;
    int higher = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (higher < 0)
        return fd;
    close(fd);
    return higher;
}

struct held_file file_hold(int fd)
{
    if (fd < 0)
        return NO_FILE;
    fd = move_past_standard_streams(fd);
    struct stat status;
    if (fstat(fd, &status))
        return NO_FILE;
    return (struct held_file){.fd = fd, .device = status.st_dev, .inode = status.st_ino};
}

bool file_is_held(const struct held_file *file)
{
    struct stat status;
    if (file->fd < 0 || fstat(file->fd, &status))
        return false;
    return status.st_dev == file->device && status.st_ino == file->inode;
}

int file_release(struct held_file *file)
{
    int result = 0;
    if (file_is_held(file))
        result = close(file->fd);
    *file = NO_FILE;
    return result;
}
