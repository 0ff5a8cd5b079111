/*
 * A capture reads the host's clocks once for each folder, and a device's counter beside its uptime. So a wrong rate or
 * a wrong pair, which would silently stretch or shift every time, often contradicts another reading.
 */
#include <math.h>
#include <stdlib.h>

#include "parser/capture/cross_checks.h"

static bool is_near(double value, double other, double share)
{
    return fabs(value - other) <= share * other;
}

static int64_t pair_monotonic_ns(const struct folder *folder)
{
    return folder->host_clock.ns - folder->monotonic_ns;
}

/* Real captures agree within 5 us. The margin is for a thread that was interrupted between two readings. */
static void check_host_counter(struct folder *folder, const struct folder *host)
{
    enum { MARGIN_NS = 1000000, RATE_DIVISOR = 500 };
    const struct clock *clock = &folder->host_clock, *reference = &host->host_clock;
    if (folder->stamps_ns != host->stamps_ns || !is_near((double)clock->hz, (double)reference->hz, 0.005)) {
        folder_report(folder, FINDING_BAD_CLOCK, 1, "its info.json gives the host's counter %.6g MHz, and host's %.6g",
                      (double)clock->hz / 1e6, (double)reference->hz / 1e6);
        return;
    }
    double apart_ns = (double)(pair_monotonic_ns(folder) - pair_monotonic_ns(host));
    double counted_ns = (double)(int64_t)(clock->tick - reference->tick) * NS_PER_SECOND / (double)clock->hz;
    if (fabs(counted_ns - apart_ns) > MARGIN_NS + fabs(apart_ns) / RATE_DIVISOR)
        folder_report(folder, FINDING_BAD_CLOCK, 1,
                      "its host_start.log and the host's are %.6f s apart by the clock, and %.6f s by the counter: a "
                      "pair or the Frequency in info.json is wrong",
                      apart_ns / NS_PER_SECOND, counted_ns / NS_PER_SECOND);
}

/* NTP slews the wall clock by at most 500 ppm. A step of it shifts this folder's times against the host's. */
static void check_wall_clock(struct folder *folder, const struct folder *host)
{
    enum { MARGIN_NS = 100000000, SLEW_DIVISOR = 1000 };
    double shift_ns = (double)folder->monotonic_ns - (double)host->monotonic_ns;
    if (fabs(shift_ns) > MARGIN_NS + fabs((double)(folder->start_ns - host->start_ns)) / SLEW_DIVISOR)
        folder_report(folder, FINDING_BAD_CLOCK, 1,
                      "its start_info puts the wall clock %.3f s from where the host's does, so its times are off by "
                      "that much",
                      shift_ns / NS_PER_SECOND);
}

/*
 * A device's counter starts shortly before its system does: real captures have ticks over uptime within 0.7% of the
 * rate. A reset may spoil that, so it counts only where it confirms the chip's usual rate against the stated one.
 */
static void check_device_rate(struct folder *folder)
{
    double usual_hz = folder->capture->chip->usual_tick_hz, stated_hz = (double)folder->device_clock.hz;
    double uptime_s = (double)(folder->device_clock.ns - folder->device_monotonic_ns) / NS_PER_SECOND;
    if (usual_hz == 0 || uptime_s <= 0)
        return;
    double counted_hz = (double)folder->device_clock.tick / uptime_s;
    if (is_near(counted_hz, usual_hz, 0.01) && !is_near(stated_hz, usual_hz, 0.01) &&
        !is_near(stated_hz, counted_hz, 0.005))
        folder_report(folder, FINDING_BAD_CLOCK, 1,
                      "hwts_frequency in info.json is %.6g MHz, and dev_start.log shows that the device counts at "
                      "%.3g: its durations are wrong in that ratio",
                      stated_hz / 1e6, counted_hz / 1e6);
}

/* The pair is read at the start, or before it where there is a warm-up. */
static void check_start(struct folder *folder)
{
    if (folder->end_ns == NO_TIME)
        return;
    if (folder->host_clock.ns > folder->latest_ns + NS_PER_SECOND || folder->latest_ns < folder->start_ns)
        folder_report(folder, FINDING_BAD_CLOCK, 1,
                      "start_info or host_start.log has a time after the end that end_info gives");
}

void check_clocks(struct capture *capture)
{
    if (capture->is_job_layout)
        return;
    if (capture->host.info)
        check_start(&capture->host);
    array_each(folder, &capture->devices) {
        check_start(folder);
        check_device_rate(folder);
        if (!capture->host.info)
            continue;
        check_host_counter(folder, &capture->host);
        check_wall_clock(folder, &capture->host);
    }
}
