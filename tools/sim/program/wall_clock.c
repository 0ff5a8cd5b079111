/* Lets the program stand for a host whose wall clock is its own. A definition of clock_gettime() in the executable
 * comes before the C library's for every library in the process, the collector included. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <time.h>

#include "tools/sim/program/job.h"

enum { NS_PER_S = 1000000000 };
static _Atomic int64_t shift_ns;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's are reserved. */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
    static int (*_Atomic next)(clockid_t, struct timespec *);
    if (!next)
        next = (int (*)(clockid_t, struct timespec *))dlsym(RTLD_NEXT, "clock_gettime");
    int result = next(clock, time);
    if (result == 0 && clock == CLOCK_REALTIME && shift_ns) {
        int64_t wall_ns = time->tv_sec * NS_PER_S + time->tv_nsec + shift_ns;
        *time = (struct timespec){wall_ns / NS_PER_S, wall_ns % NS_PER_S};
    }
    return result;
}

uint64_t wall_clock_at(uint64_t time_ns)
{
    enum { TRIES = 10 };
    uint64_t wall_ns = 0, shortest_ns = UINT64_MAX;
    for (int i = 0; i < TRIES; i++) {
        struct timespec wall;
        uint64_t before_ns = vnpu_now_ns();
        clock_gettime(CLOCK_REALTIME, &wall);
        uint64_t took_ns = vnpu_now_ns() - before_ns;
        if (took_ns < shortest_ns) {
            shortest_ns = took_ns;
            wall_ns = (uint64_t)(wall.tv_sec * NS_PER_S + wall.tv_nsec) + time_ns - (before_ns + took_ns / 2);
        }
    }
    return wall_ns;
}

void wall_clock_set(uint64_t time_ns, uint64_t wall_ns)
{
    atomic_fetch_add(&shift_ns, (int64_t)(wall_ns - wall_clock_at(time_ns)));
}
