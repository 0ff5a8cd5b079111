#include "parser/capture/drift.h"

#include <math.h>
#include <stdlib.h>

#include "common/layout.h"
#include "common/search.h"

enum { LARGEST_PAIRS_FILE = 256 << 20 };
/* Less than this is not worth a bend, however exact the readings. */
enum { LEAST_ERROR_NS = 2000 };
/* A clock that is off by more than one part in this has jumped. The driver trusts its own rates as far. */
enum { STEEPEST_DRIFT = 20 };

/* Measured as the uncorrected clock tells the time. */
struct reading {
    struct clock_knot knot;
    int64_t uncertainty_ns;
};
typedef ARRAY(struct reading) reading_array;

/* Device times must line up with host times, so the host's side of a pair is converted as its records are. */
static bool parse_pair(const struct folder *folder, const char *line, struct reading *reading)
{
    enum { HOST_NS, HOST_CYCLES, DEVICE_TICKS, ROUND_TRIP_NS, COLUMNS };
    uint64_t values[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++, line += strspn(line, " \t"))
        if (!scan_u64(&line, &values[i]))
            return false;
    const struct clock *host =
        folder->capture->host.host_clock.hz ? &folder->capture->host.host_clock : &folder->host_clock;
    uint64_t stamp = values[folder->stamps_ns ? HOST_NS : HOST_CYCLES];
    if (!clock_plausible(host, stamp) || !clock_plausible(&folder->device_clock, values[DEVICE_TICKS]) ||
        values[ROUND_TRIP_NS] > UINT32_MAX)
        return false;
    int64_t plain_ns = clock_ns(&folder->device_clock, values[DEVICE_TICKS]);
    *reading = (struct reading){.knot = {plain_ns, clock_ns(host, stamp) - plain_ns},
                                .uncertainty_ns = (int64_t)values[ROUND_TRIP_NS] / 2};
    return true;
}

static bool can_follow(const struct reading *last, const struct reading *next)
{
    int64_t elapsed_ns = next->knot.ns - last->knot.ns;
    return elapsed_ns > 0 && llabs(next->knot.correction_ns - last->knot.correction_ns) < elapsed_ns / STEEPEST_DRIFT;
}

/* The first reading is the start pair, where there is nothing to correct. A line without its end was cut by a kill. */
static int read_pairs(struct folder *folder, const char *file, char *text, reading_array *readings)
{
    struct store *store = folder->capture->store;
    if (array_add(store, readings, (struct reading){.knot.ns = folder->device_clock.ns}))
        return -1;
    uint64_t unusable = 0;
    for (char *line = text + byte_order_mark(text), *end; (end = strchr(line, '\n')); line = end + 1) {
        struct reading reading;
        *end = '\0';
        bool sound = parse_pair(folder, line, &reading);
        if (sound && reading.knot.ns == folder->device_clock.ns)
            readings->at[0].uncertainty_ns = reading.uncertainty_ns;
        else if (!sound || (!can_follow(array_last(readings), &reading) &&
                            llabs(reading.knot.correction_ns - array_last(readings)->knot.correction_ns) >
                                reading.uncertainty_ns + array_last(readings)->uncertainty_ns + LEAST_ERROR_NS))
            unusable += line[strspn(line, " \t\r")] != '\0';
        else if (can_follow(array_last(readings), &reading) && array_add(store, readings, reading))
            return -1;
    }
    if (unusable)
        ledger_add(&folder->ledger, (struct finding){.kind = FINDING_CLOCK_PAIRS, .count = unusable, .file = file},
                   "some clock pairs are malformed, or show a jump of the device's clock: its times may be off there");
    return 0;
}

static double slope(const struct reading *from, const struct reading *to, int64_t offset_ns)
{
    return (double)(to->knot.correction_ns + offset_ns - from->knot.correction_ns) /
           (double)(to->knot.ns - from->knot.ns);
}

/* Keeps, in place, as few readings as leave every other within its uncertainty of the line, so noise bends nothing. */
static size_t simplify(struct reading *readings, size_t count)
{
    size_t kept = 1;
    double least = -INFINITY, most = INFINITY;
    for (size_t i = 1; i < count; i++) {
        double direct = slope(&readings[kept - 1], &readings[i], 0);
        if (direct < least || direct > most) {
            readings[kept++] = readings[i - 1];
            least = -INFINITY;
            most = INFINITY;
        }
        const struct reading *anchor = &readings[kept - 1];
        int64_t tolerance_ns = anchor->uncertainty_ns + readings[i].uncertainty_ns + LEAST_ERROR_NS;
        least = fmax(least, slope(anchor, &readings[i], -tolerance_ns));
        most = fmin(most, slope(anchor, &readings[i], tolerance_ns));
    }
    readings[kept] = readings[count - 1];
    return kept + 1;
}

/* A reading that was held up says little, and would be the worst place for a bend. */
static size_t drop_slow(struct reading *readings, size_t count)
{
    enum { SLOW = 4 };
    int64_t best_ns = INT64_MAX;
    size_t kept = 1;
    for (size_t i = 1; i < count; i++)
        best_ns = MIN(best_ns, readings[i].uncertainty_ns);
    for (size_t i = 1; i < count; i++)
        if (readings[i].uncertainty_ns <= SLOW * best_ns + LEAST_ERROR_NS)
            readings[kept++] = readings[i];
    return kept;
}

static int bend(struct folder *folder, struct reading *readings, size_t count)
{
    bool drifts = false;
    count = drop_slow(readings, count);
    for (size_t i = 1; i < count; i++)
        drifts |= llabs(readings[i].knot.correction_ns) >
                  readings[0].uncertainty_ns + readings[i].uncertainty_ns + LEAST_ERROR_NS;
    if (!drifts)
        return 0;
    count = simplify(readings, count);
    struct clock_knot *knots = store_alloc(folder->capture->store, count, sizeof *knots);
    if (!knots)
        return -1;
    for (size_t i = 0; i < count; i++)
        knots[i] = readings[i].knot;
    folder->device_clock.knots = knots;
    folder->device_clock.knot_count = count;
    return 0;
}

int drift_read(struct folder *folder)
{
    struct path file, path;
    struct error error;
    struct text text = {0};
    if (path_format(&file, &error, "%s/" CLOCK_PAIRS_FILE ".%u", folder->name, folder->device_id) ||
        path_format(&path, &error, "%s/%s", folder->capture->path, file.text) || !is_file(path.text))
        return 0;
    reading_array readings = {0};
    int result = 0;
    if (file_read(path.text, LARGEST_PAIRS_FILE, &text, &error))
        ledger_add(&folder->ledger, (struct finding){.kind = FINDING_CLOCK_PAIRS, .file = file.text},
                   "cannot be read, so drift is not corrected:%s", strrchr(error.text, ':') + 1);
    else
        result = read_pairs(folder, file.text, text.bytes, &readings) || bend(folder, readings.at, readings.count);
    array_free(folder->capture->store, &readings);
    text_free(&text);
    return -result;
}

int64_t clock_correction_ns(const struct clock *clock, int64_t ns)
{
    const struct clock_knot *from = clock->knots, *to = from + clock->knot_count - 1;
    if (ns <= from->ns)
        return 0;
    /* Past the last pair, as after a kill, the clock goes on drifting as it did over the whole run. */
    if (ns < to->ns) {
        to = clock->knots + FIRST_FAILING(i, 1, clock->knot_count - 1, clock->knots[i].ns <= ns);
        from = to - 1;
    }
    return from->correction_ns +
           (int64_t)((__int128)(to->correction_ns - from->correction_ns) * (ns - from->ns) / (to->ns - from->ns));
}
