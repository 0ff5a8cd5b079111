#include "common/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/bytes.h"
#include "common/files.h"
#include "common/machine.h"

enum {
    /* The trimmer looks again before pages that come in so fast can have used up the room that is left. */
    FAULTED_BYTES_A_NS = 32,
    SHORTEST_PAUSE_NS = 100000,
    LONGEST_PAUSE_NS = 2000000,
    /* Reading ahead makes pages of up to 2 MiB, of which a few faults would use up less room than this. */
    READ_AHEAD_ROOM_BYTES = 16 << 20,
};

/* In the heap, so that going through them faults in no page. A mapping's first word points here. */
struct mapping {
    struct mapping *previous, *next;
    char *start;
    size_t bytes;
    int fd;
};
enum { HEADER_BYTES = 16 };

/* What is resident is a property of the process, so this is one for all stores. */
static struct {
    pthread_mutex_t lock;
    struct mapping ring;
    size_t resident_bytes;
    size_t other_bytes; /* what files that are not ours have resident */
    bool has_trimmer;
    pthread_t trimmer;
} spilled = {.lock = PTHREAD_MUTEX_INITIALIZER, .ring = {.previous = &spilled.ring, .next = &spilled.ring}};

const char *spill_folder(void)
{
    const char *folder = getenv("TMPDIR");
    if (folder && *folder)
        return folder;
    /* /tmp is often in memory, which is what these files are to spare. */
    return is_folder("/var/tmp") ? "/var/tmp" : "/tmp";
}

int spill_file(void)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/npuprof-XXXXXX", spill_folder());
    int fd = mkostemp(path.text, O_CLOEXEC);
    if (fd >= 0)
        unlink(path.text);
    return fd;
}

/*
 * Asks to be woken on time, and for short turns: from Linux 6.12 on, such a thread gets a busy core sooner. Older
 * kernels ignore that wish.
 */
static void ask_to_be_prompt(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {0};
    prctl(PR_SET_TIMERSLACK, 1UL);
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0))
        return;
    attributes.runtime_ns = SHORTEST_PAUSE_NS;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/* Returns how many more bytes may become resident. */
static size_t trim(void)
{
    size_t all_bytes = resident_file_bytes();
    spilled.other_bytes = MIN(spilled.other_bytes, all_bytes);
    size_t our_bytes = all_bytes - spilled.other_bytes;
    if (our_bytes <= spilled.resident_bytes)
        return spilled.resident_bytes - our_bytes;
    for (const struct mapping *mapping = spilled.ring.next; mapping != &spilled.ring; mapping = mapping->next)
        madvise(mapping->start, mapping->bytes, MADV_DONTNEED);
    /* If nothing went, the pages are of files that a program which has us as a library has mapped since. */
    size_t left_bytes = resident_file_bytes();
    if (left_bytes == all_bytes || left_bytes < spilled.other_bytes)
        spilled.other_bytes = left_bytes;
    return 0;
}

static void *keep_trimming(void *unused)
{
    (void)unused;
    ask_to_be_prompt();
    for (;;) {
        pthread_mutex_lock(&spilled.lock);
        bool is_wanted = spilled.has_trimmer && pthread_equal(spilled.trimmer, pthread_self());
        size_t room_bytes = is_wanted ? trim() : 0;
        pthread_mutex_unlock(&spilled.lock);
        if (!is_wanted)
            return NULL;
        size_t pause_ns = MIN(SHORTEST_PAUSE_NS + room_bytes / FAULTED_BYTES_A_NS, LONGEST_PAUSE_NS);
        nanosleep(&(struct timespec){.tv_nsec = (long)pause_ns}, NULL);
    }
}

static void lock_spilled(void)
{
    pthread_mutex_lock(&spilled.lock);
}

static void unlock_spilled(void)
{
    pthread_mutex_unlock(&spilled.lock);
}

static void forget_trimmer(void)
{
    spilled.has_trimmer = false;
    unlock_spilled();
}

/* A program that has us as a library may fork while the trimmer holds the lock. */
static void prepare_for_forks(void)
{
    pthread_atfork(lock_spilled, unlock_spilled, forget_trimmer);
}

static void add_mapping(struct mapping *mapping, size_t resident_bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_forks);
    lock_spilled();
    if (spilled.ring.next == &spilled.ring) {
        spilled.other_bytes = resident_file_bytes();
        spilled.resident_bytes = resident_bytes;
    }
    spilled.resident_bytes = MIN(spilled.resident_bytes, resident_bytes);
    mapping->previous = &spilled.ring;
    mapping->next = spilled.ring.next;
    mapping->previous->next = mapping->next->previous = mapping;
    if (!spilled.has_trimmer)
        spilled.has_trimmer = pthread_create(&spilled.trimmer, NULL, keep_trimming, NULL) == 0;
    unlock_spilled();
}

static void remove_mapping(struct mapping *mapping)
{
    lock_spilled();
    mapping->previous->next = mapping->next;
    mapping->next->previous = mapping->previous;
    pthread_t trimmer = spilled.trimmer;
    bool ends_trimmer = spilled.has_trimmer && spilled.ring.next == &spilled.ring;
    if (ends_trimmer)
        spilled.has_trimmer = false;
    unlock_spilled();
    if (ends_trimmer)
        pthread_join(trimmer, NULL);
}

static struct mapping **header_of(void *data)
{
    return (struct mapping **)((char *)data - HEADER_BYTES);
}

/* Claims the disk space at once, since a write to a mapping cannot report a full disk. */
static int extend_file(int fd, size_t bytes)
{
    errno = posix_fallocate(fd, 0, (off_t)bytes);
    return errno ? -1 : 0;
}

void *spill_alloc(size_t bytes, size_t resident_bytes)
{
    struct mapping *mapping = malloc(sizeof *mapping);
    if (!mapping)
        return NULL;
    *mapping = (struct mapping){.start = MAP_FAILED, .bytes = HEADER_BYTES + bytes, .fd = spill_file()};
    if (mapping->fd >= 0 && !extend_file(mapping->fd, mapping->bytes))
        mapping->start = mmap(NULL, mapping->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, mapping->fd, 0);
    if (mapping->start == MAP_FAILED) {
        int cause = errno;
        if (mapping->fd >= 0)
            close(mapping->fd);
        free(mapping);
        errno = cause;
        return NULL;
    }
    if (resident_bytes < READ_AHEAD_ROOM_BYTES)
        madvise(mapping->start, mapping->bytes, MADV_RANDOM);
    void *data = mapping->start + HEADER_BYTES;
    add_mapping(mapping, resident_bytes);
    *header_of(data) = mapping;
    return data;
}

void *spill_resize(void *data, size_t bytes)
{
    struct mapping *mapping = *header_of(data);
    if (extend_file(mapping->fd, HEADER_BYTES + bytes))
        return NULL;
    /* Under the lock, or the trimmer might drop whatever comes to lie at the old address. */
    lock_spilled();
    char *start = mremap(mapping->start, mapping->bytes, HEADER_BYTES + bytes, MREMAP_MAYMOVE);
    if (start != MAP_FAILED) {
        mapping->start = start;
        mapping->bytes = HEADER_BYTES + bytes;
    }
    unlock_spilled();
    return start == MAP_FAILED ? NULL : start + HEADER_BYTES;
}

void spill_fix_size(void *data)
{
    struct mapping *mapping = *header_of(data);
    close(mapping->fd);
    mapping->fd = -1;
}

void spill_free(void *data)
{
    struct mapping *mapping = *header_of(data);
    remove_mapping(mapping);
    munmap(mapping->start, mapping->bytes);
    if (mapping->fd >= 0)
        close(mapping->fd);
    free(mapping);
}
