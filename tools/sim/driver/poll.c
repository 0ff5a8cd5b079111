/* The one queue of poll events that a process has. */
#include <semaphore.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "tools/sim/driver/driver.h"

/* Every arrival posts, but a poll waits once however many entries it takes: hence the early empty returns. */
static sem_t arrivals;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct hal_ready queue[HAL_DEVICES * HAL_CHANNELS];
static bool queued[HAL_DEVICES][HAL_CHANNELS];
static size_t length;
static atomic_int running;

__attribute__((constructor)) static void prepare(void)
{
    sem_init(&arrivals, 0, 0);
}

void poll_announce(uint32_t device, uint32_t channel)
{
    pthread_mutex_lock(&lock);
    bool is_new = !queued[device][channel];
    if (is_new) {
        queued[device][channel] = true;
        queue[length++] = (struct hal_ready){.device = device, .channel = channel};
    }
    pthread_mutex_unlock(&lock);
    if (is_new)
        sem_post(&arrivals);
}

void poll_count_running(int change)
{
    if (atomic_fetch_add(&running, change) + change == 0)
        sem_post(&arrivals);
}

int prof_channel_poll(struct hal_ready *ready, int room, int seconds)
{
    enum { LONGEST_S = 5 };
    device_lock(HAL_DEVICES); /* locks nothing, but catches a forked child */
    if (!ready || room < 1 || room > HAL_CHANNELS)
        return HAL_FAILED;
    if (!running)
        return HAL_NOT_RUNNING;
    struct timespec deadline;
    /* glibc 2.28 waits by the wall clock only, and a simulated rank replaces clock_gettime. */
    syscall(SYS_clock_gettime, CLOCK_REALTIME, &deadline);
    if (seconds < 1 || seconds > LONGEST_S)
        seconds = LONGEST_S;
    deadline.tv_sec += seconds;
    if (sem_timedwait(&arrivals, &deadline))
        return 0;

    pthread_mutex_lock(&lock);
    size_t count = MIN(length, (size_t)room);
    for (size_t i = 0; i < count; i++) {
        ready[i] = queue[i];
        queued[ready[i].device][ready[i].channel] = false;
    }
    length -= count;
    memmove(queue, queue + count, length * sizeof *queue);
    pthread_mutex_unlock(&lock);
    return (int)count;
}
