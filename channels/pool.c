#include "channels/pool.h"

#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

#include "common/bytes.h"

enum { REGION_BUFFERS = 64, REGION_BYTES = REGION_BUFFERS * POOL_BUFFER_BYTES };

/* A buffer that was given back, and still has its memory. */
struct spare {
    struct spare *next;
};

/*
 * Mapping and unmapping take a lock of the whole process. On overloaded cores the readers would queue for it behind
 * threads that are not running, until their rings overflow. So address space is taken in regions and kept, and only
 * the memory behind it goes back to the system.
 */
struct region {
    struct region *next;
    char *bytes;
    uint64_t vacant; /* a bit for each buffer that is neither taken nor spare */
};

static struct {
    pthread_mutex_t lock;
    struct region *regions;
    struct spare *spares;             /* the most recently used first, since it is still in the cache */
    size_t limit, taken, spare_count; /* in buffers */
    size_t fewest_spares;             /* since the last trim: so many were not needed */
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

void pool_set_limit(size_t bytes)
{
    if (!bytes)
        return;
    pthread_mutex_lock(&pool.lock);
    pool.limit = bytes / POOL_BUFFER_BYTES;
    pthread_mutex_unlock(&pool.lock);
}

size_t pool_limit(void)
{
    pthread_mutex_lock(&pool.lock);
    size_t bytes = pool.limit * POOL_BUFFER_BYTES;
    pthread_mutex_unlock(&pool.lock);
    return bytes;
}

static void *take_spare(void)
{
    struct spare *spare = pool.spares;
    if (spare) {
        pool.spares = spare->next;
        pool.spare_count--;
        pool.fewest_spares = MIN(pool.fewest_spares, pool.spare_count);
    }
    return spare;
}

static void *take_vacant(void)
{
    for (struct region *region = pool.regions; region; region = region->next) {
        if (!region->vacant)
            continue;
        size_t index = __builtin_ctzll(region->vacant);
        region->vacant &= ~(UINT64_C(1) << index);
        return region->bytes + index * POOL_BUFFER_BYTES;
    }
    return NULL;
}

/* Without the lock. Returns the first buffer of a new region, or NULL. */
static void *take_from_new_region(void)
{
    /* Its description lies behind its buffers. A report call comes here too, and must not call malloc. */
    size_t size = REGION_BYTES + sizeof(struct region);
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return NULL;
    /* One huge page would make an idle capture cost 2 MiB. */
    madvise(bytes, size, MADV_NOHUGEPAGE);
    struct region *region = (struct region *)(bytes + REGION_BYTES);
    *region = (struct region){.bytes = bytes, .vacant = ~UINT64_C(1)};
    pthread_mutex_lock(&pool.lock);
    region->next = pool.regions;
    pool.regions = region;
    pthread_mutex_unlock(&pool.lock);
    return bytes;
}

static bool has_room(enum pool_share share)
{
    static const size_t sixteenths[] = {[SHARE_HOST] = 12, [SHARE_DEVICE] = 15};
    return share == SHARE_ALWAYS || pool.taken < pool.limit * sixteenths[share] / 16;
}

void *pool_take(enum pool_share share)
{
    pthread_mutex_lock(&pool.lock);
    if (!has_room(share)) {
        pthread_mutex_unlock(&pool.lock);
        return NULL;
    }
    pool.taken++;
    void *buffer = take_spare();
    if (!buffer)
        buffer = take_vacant();
    pthread_mutex_unlock(&pool.lock);
    if (!buffer)
        buffer = take_from_new_region();
    if (buffer)
        return buffer;
    pthread_mutex_lock(&pool.lock);
    pool.taken--;
    pthread_mutex_unlock(&pool.lock);
    return NULL;
}

void pool_give(void *buffer)
{
    struct spare *spare = buffer;
    pthread_mutex_lock(&pool.lock);
    spare->next = pool.spares;
    pool.spares = spare;
    pool.spare_count++;
    pool.taken--;
    pthread_mutex_unlock(&pool.lock);
}

static void vacate(char *buffer)
{
    madvise(buffer, POOL_BUFFER_BYTES, MADV_DONTNEED);
    pthread_mutex_lock(&pool.lock);
    for (struct region *region = pool.regions; region; region = region->next) {
        uintptr_t offset = (uintptr_t)buffer - (uintptr_t)region->bytes;
        if (offset < REGION_BYTES)
            region->vacant |= UINT64_C(1) << offset / POOL_BUFFER_BYTES;
    }
    pthread_mutex_unlock(&pool.lock);
}

void pool_trim(bool all)
{
    pthread_mutex_lock(&pool.lock);
    size_t kept = all ? 0 : pool.spare_count - pool.fewest_spares;
    struct spare **link = &pool.spares;
    for (size_t i = 0; i < kept; i++)
        link = &(*link)->next;
    struct spare *unused = *link;
    *link = NULL;
    pool.spare_count = kept;
    pool.fewest_spares = kept;
    pthread_mutex_unlock(&pool.lock);

    while (unused) {
        struct spare *next = unused->next;
        vacate((char *)unused);
        unused = next;
    }
}
