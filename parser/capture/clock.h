/* A counter's ticks as wall-clock nanoseconds, in integers and rounded once. */
#ifndef PARSER_CAPTURE_CLOCK_H
#define PARSER_CAPTURE_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

#define NS_PER_SECOND 1000000000
#define NO_TIME INT64_MIN
/* Rates are refused beyond these, so that conversions cannot overflow. */
#define SLOWEST_CLOCK_HZ 1000000
#define FASTEST_CLOCK_HZ 10000000000
/* A tick this far from the reading, some 30 years, is no time at all. */
#define LONGEST_SECONDS 900000000

/* At this time, as the plain rate gives it, so much is to be added; between knots it changes evenly. */
struct clock_knot {
    int64_t ns, correction_ns;
};

struct clock {
    uint64_t hz;
    uint64_t tick;          /* one reading of the counter */
    int64_t ns;             /* and the wall clock at that instant */
    uint64_t horizon_ticks; /* how far past the reading a tick can lie; 0 if the end of the collection is not known */
    const struct clock_knot *knots; /* none, or two or more: see drift.h */
    uint64_t knot_count;
};

int64_t clock_correction_ns(const struct clock *clock, int64_t ns);

/* How fast a clock with knots ran over the whole run, in millionths. */
static inline double clock_drift_ppm(const struct clock *clock)
{
    const struct clock_knot *last = &clock->knots[clock->knot_count - 1];
    return -1e6 * (double)last->correction_ns / (double)(last->ns + last->correction_ns - clock->knots->ns);
}

/* Every tick must pass this before clock_ns. */
static inline bool clock_plausible(const struct clock *clock, uint64_t tick)
{
    uint64_t distance = tick < clock->tick ? clock->tick - tick : tick - clock->tick;
    bool bounded = clock->horizon_ticks && tick > clock->tick;
    return tick && distance < (bounded ? clock->horizon_ticks : clock->hz * LONGEST_SECONDS);
}

static inline int64_t ticks_ns(uint64_t hz, uint64_t ticks)
{
    /* Most hosts and devices count at one of these rates, which need no division. */
    if (hz == 100000000 || hz == 50000000)
        return (int64_t)(ticks * (hz == 100000000 ? 10 : 20));
    return (int64_t)(ticks / hz * NS_PER_SECOND + (ticks % hz * NS_PER_SECOND + hz / 2) / hz);
}

static inline int64_t clock_ns(const struct clock *clock, uint64_t tick)
{
    int64_t ns = tick < clock->tick ? clock->ns - ticks_ns(clock->hz, clock->tick - tick)
                                    : clock->ns + ticks_ns(clock->hz, tick - clock->tick);
    return clock->knot_count ? ns + clock_correction_ns(clock, ns) : ns;
}

#endif
