/* The device's own thread. It sleeps until a sampler or held data is due, and for ever when nothing is. */
#include <signal.h>
#include <time.h>

#include "tools/sim/driver/driver.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t moved;
static uint64_t due_ns = NEVER;

static uint64_t serve_devices(void)
{
    uint64_t next_ns = NEVER;
    struct device *device;
    for (uint32_t id = 0; (device = device_lock(id)); id++) {
        for (uint32_t i = 0; i < HAL_CHANNELS; i++) {
            if (!device->channels[i])
                continue;
            uint64_t channel_ns = channel_serve(device->channels[i], vnpu_now_ns());
            next_ns = MIN(next_ns, channel_ns);
        }
        device_unlock(device);
    }
    return next_ns;
}

static void wait_for(uint64_t span_ns)
{
    enum { NS_PER_S = 1000000000 };
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    span_ns += (uint64_t)deadline.tv_nsec;
    deadline.tv_sec += (time_t)(span_ns / NS_PER_S);
    deadline.tv_nsec = (long)(span_ns % NS_PER_S);
    pthread_cond_timedwait(&moved, &lock, &deadline);
}

static void *serve(void *unused)
{
    (void)unused;
    /* Naming it from outside would open a file among the application's descriptors. */
    pthread_setname_np(pthread_self(), "npuprof-virtual");
    pthread_mutex_lock(&lock);
    for (;;) {
        uint64_t now_ns = vnpu_now_ns();
        if (due_ns == NEVER) {
            pthread_cond_wait(&moved, &lock);
        } else if (due_ns > now_ns) {
            wait_for(due_ns - now_ns);
        } else {
            due_ns = NEVER;
            pthread_mutex_unlock(&lock);
            uint64_t next_ns = serve_devices();
            pthread_mutex_lock(&lock);
            due_ns = MIN(due_ns, next_ns);
        }
    }
    return NULL;
}

static void launch(void)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&moved, &attributes);
    /* The thread blocks every signal, which is the application's to receive. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, serve, NULL))
        vnpu_violation("cannot start the device's thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    /* It stands for hardware. By this name the collector does not take it for a thread of the application. */
    pthread_detach(thread);
}

void timer_request(uint64_t time_ns)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (time_ns == NEVER)
        return;
    pthread_once(&once, launch);
    pthread_mutex_lock(&lock);
    if (time_ns < due_ns) {
        due_ns = time_ns;
        pthread_cond_signal(&moved);
    }
    pthread_mutex_unlock(&lock);
}
