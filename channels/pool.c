#include "channels/pool.h"

#include <pthread.h>
#include <sys/mman.h>

#include "common/bytes.h"

struct spare {
    struct spare *next;
};

static struct {
    pthread_mutex_t lock;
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

static struct spare *pop_spare(void)
{
    struct spare *spare = pool.spares;
    if (spare) {
        pool.spares = spare->next;
        pool.spare_count--;
        pool.fewest_spares = MIN(pool.fewest_spares, pool.spare_count);
    }
    return spare;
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
    void *buffer = pop_spare();
    pthread_mutex_unlock(&pool.lock);
    if (buffer)
        return buffer;

    buffer = mmap(NULL, POOL_BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer != MAP_FAILED)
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

void pool_trim(bool all)
{
    pthread_mutex_lock(&pool.lock);
    struct spare **link = &pool.spares;
    size_t kept = all ? 0 : pool.spare_count - pool.fewest_spares;
    for (size_t i = 0; i < kept; i++)
        link = &(*link)->next;
    struct spare *unused = *link;
    *link = NULL;
    pool.spare_count = pool.fewest_spares = kept;
    pthread_mutex_unlock(&pool.lock);

    while (unused) {
        struct spare *next = unused->next;
        munmap(unused, POOL_BUFFER_BYTES);
        unused = next;
    }
}
