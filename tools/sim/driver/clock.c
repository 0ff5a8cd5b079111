/* The clocks. A device's is a pure function of the host's, so every process sees the same one. */
#include <time.h>

#include "tools/sim/driver/driver.h"

typedef unsigned __int128 wide;
enum { MILLION = 1000000, NS_PER_S = 1000000000 };

uint64_t vnpu_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

void vnpu_sleep_until(uint64_t time_ns)
{
    for (uint64_t now_ns = vnpu_now_ns(); now_ns < time_ns; now_ns = vnpu_now_ns()) {
        uint64_t left_ns = time_ns - now_ns;
        nanosleep(&(struct timespec){.tv_sec = left_ns / NS_PER_S, .tv_nsec = left_ns % NS_PER_S}, NULL);
    }
}

static uint64_t read_cycles(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t cycles;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(cycles));
    return cycles;
#else
    return vnpu_now_ns();
#endif
}

struct reading {
    uint64_t time_ns, cycles;
};

/* The thread may be interrupted between the two clocks, so the quickest of several tries counts. */
static struct reading read_both(void)
{
    enum { TRIES = 20 };
    struct reading best = {0};
    uint64_t shortest_ns = NEVER;
    for (int i = 0; i < TRIES; i++) {
        uint64_t before_ns = vnpu_now_ns();
        uint64_t cycles = read_cycles();
        uint64_t took_ns = vnpu_now_ns() - before_ns;
        if (took_ns < shortest_ns) {
            shortest_ns = took_ns;
            best = (struct reading){.time_ns = before_ns + took_ns / 2, .cycles = cycles};
        }
    }
    return best;
}

static struct reading origin;
static uint64_t cycle_khz;

__attribute__((constructor)) static void take_origin(void)
{
    origin = read_both();
}

/* The real driver measures this rate too. */
static void measure_cycles(void)
{
    vnpu_sleep_until(origin.time_ns + 4 * NS_PER_MS);
    struct reading now = read_both();
    uint64_t span_ns = now.time_ns - origin.time_ns;
    cycle_khz = (uint64_t)(((wide)(now.cycles - origin.cycles) * MILLION + span_ns / 2) / span_ns);
    origin = now;
}

uint64_t host_cycle_khz(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, measure_cycles);
    return cycle_khz;
}

uint64_t vnpu_cycles_at(uint64_t time_ns)
{
    int64_t khz = (int64_t)host_cycle_khz(), since_ns = (int64_t)(time_ns - origin.time_ns);
    return origin.cycles + (uint64_t)(since_ns / MILLION * khz + since_ns % MILLION * khz / MILLION);
}

/* No two devices agree, so a time converted with the wrong device's pair is far off. */
static uint64_t head_start_ns(uint32_t device)
{
    const uint64_t hour_ns = UINT64_C(3600) * NS_PER_S, between_devices_ns = 1370000013;
    return hour_ns + device * between_devices_ns + (uint64_t)settings()->clock_offset_ns;
}

uint64_t device_uptime_ns(uint32_t device, uint64_t time_ns)
{
    return head_start_ns(device) + (uint64_t)((wide)time_ns * (uint64_t)(MILLION + settings()->drift_ppm) / MILLION);
}

uint64_t vnpu_tick_at(uint32_t device, uint64_t time_ns)
{
    return (uint64_t)((wide)device_uptime_ns(device, time_ns) * vnpu_chip()->tick_khz / MILLION);
}

uint64_t time_of_tick(uint32_t device, uint64_t tick)
{
    uint64_t uptime_ns = (uint64_t)((wide)tick * MILLION / vnpu_chip()->tick_khz);
    return (uint64_t)((wide)(uptime_ns - head_start_ns(device)) * MILLION /
                      (uint64_t)(MILLION + settings()->drift_ppm));
}
