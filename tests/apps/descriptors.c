/* A program that takes any descriptor for itself, as daemons do, and checks that its files then stay its own. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/apps/scripted.h"

enum { FILES = 32, CLOSE_RANGE_CALL = 436, CANNOT_RUN_HERE = 77 };
static const char own_text[] = "mine\n";

static int first_taken;
static ino_t inodes[FILES];
static pthread_t churner;
static atomic_bool churns;

static int create_own(int index)
{
    char name[16];
    snprintf(name, sizeof name, "mine%d", index);
    return open(name, O_RDWR | O_CREAT, 0600);
}

/* The file has its text, and stands at its start: a stranger's read would move it, and a write would show. */
static void prepare_own(int index)
{
    struct stat status = {0};
    int fd = first_taken + index;
    CHECK(pwrite(fd, own_text, strlen(own_text), 0) != (ssize_t)strlen(own_text) || fstat(fd, &status));
    inodes[index] = status.st_ino;
}

static void take_by_closing(bool by_range)
{
    if (!by_range || syscall(CLOSE_RANGE_CALL, first_taken, ~0U, 0)) {
        for (int fd = first_taken; fd < first_taken + 2 * FILES; fd++)
            close(fd);
    }
    for (int i = 0; i < FILES; i++) {
        CHECK(create_own(i) != first_taken + i);
        prepare_own(i);
    }
}

static void take_by_dup2(void)
{
    for (int i = 0; i < FILES; i++) {
        int fd = create_own(i);
        if (fd != first_taken + i) {
            CHECK(dup2(fd, first_taken + i) < 0);
            close(fd);
        }
        prepare_own(i);
    }
}

static void check_own(const char *unused)
{
    (void)unused;
    for (int i = 0; i < FILES; i++) {
        struct stat status = {0};
        int fd = first_taken + i;
        CHECK(fstat(fd, &status) || status.st_ino != inodes[i]);
        CHECK(status.st_size != (off_t)strlen(own_text) || lseek(fd, 0, SEEK_CUR) != 0);
    }
}

/* Closes every descriptor from this one on, and opens files of its own under those numbers. */
static void take_descriptors(const char *first)
{
    first_taken = (int)number(first, 0);
    for (int fd = first_taken; fd < first_taken + 2 * FILES; fd++)
        close(fd);
    take_by_dup2();
}

/* Half of the time the numbers are free, for the collector to get them and be robbed in mid-use. */
static void *churn(void *unused)
{
    (void)unused;
    for (unsigned round = 0; churns; round++) {
        if (round % 3 == 2)
            take_by_dup2();
        else
            take_by_closing(round % 3 == 1);
        usleep(200);
        check_own("");
        for (int i = 0; i < FILES; i++)
            CHECK(close(first_taken + i));
        usleep(200);
    }
    return NULL;
}

static void start_churning(const char *unused)
{
    (void)unused;
    first_taken = STDERR_FILENO + 1;
    churns = true;
    CHECK(pthread_create(&churner, NULL, churn, NULL));
}

static void stop_churning(const char *unused)
{
    (void)unused;
    churns = false;
    CHECK(pthread_join(churner, NULL));
}

static void close_descriptor(const char *fd)
{
    CHECK(close((int)number(fd, 0)));
}

static void redirect_stderr(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    CHECK(dup2(fd, STDERR_FILENO) < 0 || close(fd));
}

/* Makes this process lack close_range, as on an old kernel, or unshare, as in a container. */
static void lack_call(const char *name)
{
    uint32_t call = strcmp(name, "unshare") == 0 ? SYS_unshare : CLOSE_RANGE_CALL;
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {.len = COUNT_OF(steps), .filter = steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        exit(CANNOT_RUN_HERE);
}

const struct verb descriptor_verbs[] = {
    {"take-descriptors", take_descriptors},
    {"check-descriptors", check_own},
    {"churn", start_churning},
    {"stop-churn", stop_churning},
    {"close", close_descriptor},
    {"stderr", redirect_stderr},
    {"lack", lack_call},
    {0},
};
