/* Threads and waits that leave the host application undisturbed. */
#ifndef CHANNELS_THREADS_H
#define CHANNELS_THREADS_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "channels/notices.h"
#include "common/error.h"

#define MICROSECOND_NS UINT64_C(1000)
#define MILLISECOND_NS UINT64_C(1000000)
#define SECOND_NS UINT64_C(1000000000)
#define NEVER_NS UINT64_MAX
/* How long an application's thread waits for a disk or a device that makes no progress. */
#define PATIENCE_NS (3 * SECOND_NS)

uint64_t read_clock_ns(clockid_t clock);
/* The clock of every deadline. */
static inline uint64_t now_ns(void)
{
    return read_clock_ns(CLOCK_MONOTONIC);
}
/* The next multiple of a period. Threads that keep such beats wake together, and the processor wakes once. */
static inline uint64_t next_beat_ns(uint64_t now, uint64_t period_ns)
{
    return now - now % period_ns + period_ns;
}
void sleep_ns(uint64_t duration_ns);

/* Starts a detached thread that takes none of the application's signals. The name must last, and begin with "npuprof-".
 */
int thread_start(const char *name, void *(*run)(void *), void *argument, struct error *error);
int thread_start_joinable(const char *name, void *(*run)(void *), void *argument, pthread_t *thread,
                          struct error *error);
uint32_t thread_id(void);

void condition_init(pthread_cond_t *condition);
/* False once the deadline has passed. */
bool condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns);

/* Wakes one thread. A ring that comes while it is awake ends its next wait. */
struct bell {
    pthread_mutex_t lock;
    pthread_cond_t condition;
    bool rung;
};
void bell_init(struct bell *bell);
void bell_ring(struct bell *bell);
void bell_wait(struct bell *bell, uint64_t deadline_ns);

#endif
