#include "common/store.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "common/bytes.h"
#include "common/files.h"
#include "common/machine.h"

enum {
    LARGE_BYTES = 256 << 10, /* from here on a block is a mapping of its own, which grows without copying */
    HUGE_BYTES = 4 << 20,    /* and from here on huge pages save most of its page faults */
    FIRST_BYTES = 8 << 20,   /* any machine has these, so a small job need not look for its limit */
    TRIM_PERIOD_NS = 2000000,
};

/* The sanitizers see the bounds and the reuse of heap blocks only. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { MAP_LARGE_BLOCKS = false };
#else
enum { MAP_LARGE_BLOCKS = true };
#endif

enum backing { IN_HEAP, IN_MAPPING, IN_FILE };

struct block {
    struct block *previous, *next;
    size_t bytes; /* with this header */
    enum backing backing;
    int fd;
};

/* A quarter of the limit goes to memory and a quarter to resident pages of files. The rest is for buffers and lag. */
struct store {
    pthread_mutex_t lock;
    struct block blocks; /* the head of a ring */
    size_t quarter_bytes, memory_bytes;
    bool has_limit, failed, trimming, closing;
    pthread_t trimmer;
    struct error failure;
};

size_t store_limit(const struct store *store)
{
    return store->has_limit ? 4 * store->quarter_bytes : machine_memory_bytes() / 2;
}

struct store *store_open(size_t limit_bytes)
{
    struct store *store = calloc(1, sizeof *store);
    if (!store)
        return NULL;
    pthread_mutex_init(&store->lock, NULL);
    store->blocks.previous = store->blocks.next = &store->blocks;
    store->quarter_bytes = limit_bytes ? limit_bytes / 4 : FIRST_BYTES;
    store->has_limit = limit_bytes;
    return store;
}

/* Dropping the pages of a shared file mapping loses nothing, so it is safe while other threads use them. */
static void *trim_files(void *context)
{
    struct store *store = context;
    size_t others = resident_file_bytes();
    for (bool closing = false; !closing; nanosleep(&(struct timespec){.tv_nsec = TRIM_PERIOD_NS}, NULL)) {
        bool over = resident_file_bytes() > others + store->quarter_bytes;
        pthread_mutex_lock(&store->lock);
        for (struct block *block = store->blocks.next; over && block != &store->blocks; block = block->next)
            if (block->backing == IN_FILE)
                madvise(block, block->bytes, MADV_DONTNEED);
        closing = store->closing;
        pthread_mutex_unlock(&store->lock);
    }
    return NULL;
}

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    if (folder && *folder)
        return folder;
    /* /tmp is often in memory, which is what these files are to spare. */
    return is_folder("/var/tmp") ? "/var/tmp" : "/tmp";
}

static void *fail(struct store *store, enum backing backing)
{
    if (!store->failed && backing == IN_FILE)
        error_errno(&store->failure, "past the memory limit, cannot use a temporary file in %s (set TMPDIR)",
                    temporary_folder());
    else if (!store->failed)
        error_set(&store->failure, "out of memory (a lower --memory-limit uses temporary files instead)");
    store->failed = true;
    return NULL;
}

/* Claims the disk space at once, since a write to a mapping cannot report a full disk. */
static int extend_file(int fd, size_t bytes)
{
    errno = posix_fallocate(fd, 0, (off_t)bytes);
    return errno ? -1 : 0;
}

static struct block *map_file(struct store *store, size_t bytes)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/npuprof-XXXXXX", temporary_folder());
    int fd = mkostemp(path.text, O_CLOEXEC);
    if (fd < 0)
        return NULL;
    unlink(path.text);
    struct block *block = MAP_FAILED;
    if (!extend_file(fd, bytes))
        block = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (block == MAP_FAILED) {
        int cause = errno;
        close(fd);
        errno = cause;
        return NULL;
    }
    block->fd = fd;
    if (!store->trimming)
        store->trimming = pthread_create(&store->trimmer, NULL, trim_files, store) == 0;
    return block;
}

static struct block *create(struct store *store, size_t bytes, enum backing backing)
{
    if (backing == IN_HEAP)
        return calloc(1, bytes);
    if (backing == IN_FILE)
        return map_file(store, bytes);
    void *block = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return block == MAP_FAILED ? NULL : block;
}

static struct block *stretch(struct block *block, size_t bytes)
{
    if (block->backing == IN_HEAP)
        return realloc(block, bytes);
    if (block->backing == IN_FILE && extend_file(block->fd, bytes))
        return NULL;
    void *moved = mremap(block, block->bytes, bytes, MREMAP_MAYMOVE);
    return moved == MAP_FAILED ? NULL : moved;
}

static void destroy(struct block *block)
{
    if (block->backing == IN_FILE)
        close(block->fd);
    if (block->backing == IN_HEAP)
        free(block);
    else
        munmap(block, block->bytes);
}

static void link_block(struct store *store, struct block *block)
{
    block->previous = &store->blocks;
    block->next = store->blocks.next;
    block->previous->next = block->next->previous = block;
    if (block->backing != IN_FILE)
        store->memory_bytes += block->bytes;
}

static void unlink_block(struct store *store, struct block *block)
{
    block->previous->next = block->next;
    block->next->previous = block->previous;
    if (block->backing != IN_FILE)
        store->memory_bytes -= block->bytes;
}

static enum backing backing_for(struct store *store, const struct block *old, size_t bytes)
{
    if (old && old->backing == IN_FILE)
        return IN_FILE;
    if (bytes < LARGE_BYTES)
        return IN_HEAP;
    if (!store->has_limit && store->memory_bytes + bytes > store->quarter_bytes) {
        store->quarter_bytes = machine_memory_bytes() / 2 / 4;
        store->has_limit = true;
    }
    if (store->memory_bytes + bytes > store->quarter_bytes)
        return IN_FILE;
    return MAP_LARGE_BLOCKS ? IN_MAPPING : IN_HEAP;
}

static struct block *place(struct store *store, struct block *old, size_t bytes)
{
    enum backing backing = backing_for(store, old, bytes);
    bool in_place = old && old->backing == backing;
    struct block *block = in_place ? stretch(old, bytes) : create(store, bytes, backing);
    if (!block)
        return fail(store, backing);
    if (backing == IN_MAPPING && bytes >= HUGE_BYTES)
        madvise(block, bytes, MADV_HUGEPAGE);
    if (old && !in_place) {
        memcpy(block + 1, old + 1, MIN(old->bytes, bytes) - sizeof *block);
        destroy(old);
    }
    block->bytes = bytes;
    block->backing = backing;
    return block;
}

void *store_resize(struct store *store, void *data, size_t count, size_t size)
{
    struct block *old = data ? (struct block *)data - 1 : NULL, *block = NULL;
    pthread_mutex_lock(&store->lock);
    if (old)
        unlink_block(store, old);
    if (count >= NO_INDEX || size >= NO_INDEX) {
        error_set(&store->failure, "the input is past the limit of %u items in one array", NO_INDEX - 1);
        store->failed = true;
    } else {
        block = place(store, old, sizeof *block + count * size);
    }
    if (block || old)
        link_block(store, block ? block : old); /* NOLINT(clang-analyzer-unix.Malloc): a failure keeps `old` */
    pthread_mutex_unlock(&store->lock);
    return block ? block + 1 : NULL;
}

void *store_alloc(struct store *store, size_t count, size_t size)
{
    return store_resize(store, NULL, count, size);
}

uint32_t *store_indexes(struct store *store, size_t count)
{
    uint32_t *indexes = store_alloc(store, count, sizeof *indexes);
    return indexes ? memset(indexes, 0xff, count * sizeof *indexes) : NULL;
}

int store_grow(struct store *store, void *at_address, size_t *capacity, size_t wanted, size_t size)
{
    size_t count = MAX(wanted, MIN(*capacity + *capacity / 2 + 16, NO_INDEX - 1));
    void *at;
    memcpy(&at, at_address, sizeof at);
    at = store_resize(store, at, count, size);
    if (!at)
        return -1;
    memcpy(at_address, &at, sizeof at);
    *capacity = count;
    return 0;
}

void store_free(struct store *store, void *data)
{
    if (!data)
        return;
    struct block *block = (struct block *)data - 1;
    pthread_mutex_lock(&store->lock);
    unlink_block(store, block);
    pthread_mutex_unlock(&store->lock);
    destroy(block);
}

char *store_printf(struct store *store, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = store_alloc(store, size, 1);
    if (!text)
        return NULL;
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

int store_failure(struct store *store, struct error *error)
{
    pthread_mutex_lock(&store->lock);
    bool failed = store->failed;
    if (failed)
        *error = store->failure;
    pthread_mutex_unlock(&store->lock);
    return failed ? -1 : 0;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    pthread_mutex_lock(&store->lock);
    store->closing = true;
    pthread_mutex_unlock(&store->lock);
    if (store->trimming)
        pthread_join(store->trimmer, NULL);
    for (struct block *block = store->blocks.next, *next; block != &store->blocks; block = next) {
        next = block->next;
        destroy(block);
    }
    pthread_mutex_destroy(&store->lock);
    free(store);
}
