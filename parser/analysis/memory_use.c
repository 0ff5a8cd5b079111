/* Peak memory, who held it, and whether it keeps growing. */
#include "common/sort.h"
#include "parser/analysis/report.h"

/* Without enough steps, the time is cut into equal periods. The first period is warm-up. */
enum { LEAK_STEPS = 5, LEAK_PERIODS = 8, LEAK_RISING_PERCENT = 75 };

static const struct column peak_columns[] = {
    {"device", "Device", COLUMN_ID, 0},        {"measure", "Measure", COLUMN_TEXT, 0},
    {"peak_bytes", "Peak", COLUMN_BYTES, 0},   {"time_us", "At", COLUMN_TIME, 0},
    {"first_bytes", "First", COLUMN_BYTES, 0}, {"last_bytes", "Last", COLUMN_BYTES, 0},
};
static const struct form memory_form = {"memory", "Peak memory", "not recorded", COLUMNS(peak_columns), false};

static const struct column owner_columns[] = {
    {"device", "Device", COLUMN_ID, 0}, {"measure", "Measure", COLUMN_TEXT, 0},
    {"owner", "Owner", COLUMN_TEXT, 0}, {"blocks", "Blocks", COLUMN_COUNT, 0},
    {"bytes", "Size", COLUMN_BYTES, 0}, {"share_percent", "Share of peak", COLUMN_PERCENT, 0},
};
static const struct form owners_form = {"owners", "Owners of the peak", "not recorded", COLUMNS(owner_columns), false};

const char *const measure_names[PEAK_KINDS] = {"allocated", "reserved", "process", "device"};

static const struct memory_point *find_peak(const struct memory_curve *curve)
{
    const struct memory_point *peak = NULL;
    array_each(point, &curve->points)
        peak = !peak || point->bytes > peak->bytes ? point : peak;
    return peak;
}

/* What the allocator handed out says more than what the process reserved, and that more than the whole device's use. */
static const struct memory_curve *telling_curve(const struct profile *profile, uint16_t device)
{
    array_each(curve, &profile->curves)
        if (curve->device == device && curve->points.count)
            return curve;
    return NULL;
}

int64_t peak_bytes(const struct profile *profile, uint16_t device)
{
    const struct memory_curve *curve = telling_curve(profile, device);
    const struct memory_point *peak = curve ? find_peak(curve) : NULL;
    return peak ? peak->bytes : UNKNOWN;
}

struct owner {
    string_id name;
    int64_t blocks, bytes, first_order;
};
typedef ARRAY(struct owner) owner_array;
DEFINE_SORT(sort_owners, struct owner, a->bytes != b->bytes ? a->bytes > b->bytes : a->first_order < b->first_order)

/* Of the blocks that were allocated from `since` to `order`, and not freed by then; the largest first. */
static int find_owners(struct store *store, const struct memory_curve *curve, int64_t since, int64_t order,
                       owner_array *owners)
{
    struct map index = {0};
    array_each(block, &curve->blocks) {
        if (block->first_order < since || block->first_order > order || block->last_order <= order || !block->bytes)
            continue;
        uint32_t *place = map_slot(store, &index, block->owner);
        if (!place || (*place == NO_INDEX && array_add(store, owners, (struct owner){block->owner, 0, 0, INT64_MAX})))
            return -1;
        *place = MIN(*place, (uint32_t)owners->count - 1);
        struct owner *owner = &owners->at[*place];
        owner->blocks++;
        owner->bytes += block->bytes;
        owner->first_order = MIN(owner->first_order, block->first_order);
    }
    map_free(store, &index);
    return sort_owners(store, owners->at, owners->count);
}

static const char *owner_name(const struct profile *profile, const struct owner *owner)
{
    const char *name = profile_text(profile, owner->name);
    return *name && owner->name != UNKNOWN_TEXT ? name : "(unnamed)";
}

static int ask_owners(struct answer *answer, const struct profile *profile, const struct memory_curve *curve,
                      const struct memory_point *peak)
{
    owner_array owners = {0};
    if (find_owners(profile->store, curve, INT64_MIN, peak->order, &owners))
        return -1;
    int64_t rest = peak->bytes;
    array_each(owner, &owners)
        rest -= owner->bytes;
    const char *nobody = curve->kind == PEAK_ALLOCATED ? "(allocated before the capture)" : "(no component)";
    if (curve->blocks.count && rest > 0 &&
        (array_add(profile->store, &owners,
                   (struct owner){intern(profile->strings, nobody), UNKNOWN, rest, INT64_MIN}) ||
         sort_owners(profile->store, owners.at, owners.count)))
        return -1;
    array_each(owner, &owners)
        answer_row(answer, WHOLE(curve->device), TEXT(measure_names[curve->kind]), TEXT(owner_name(profile, owner)),
                   WHOLE(owner->blocks), WHOLE(owner->bytes), REAL(percent_of(owner->bytes, peak->bytes)));
    return 0;
}

/* How the lowest use of each period follows that of the one before. */
struct trend {
    const struct memory_point *first, *last;
    size_t rises, falls, changes;
};

static void follow(struct trend *trend, const struct memory_point *floor)
{
    if (trend->last) {
        trend->changes++;
        trend->rises += floor->bytes > trend->last->bytes;
        trend->falls += floor->bytes < trend->last->bytes;
    }
    trend->first = trend->first ? trend->first : floor;
    trend->last = floor;
}

static struct trend find_trend(const struct memory_curve *curve, const struct profile_device *device, bool by_step)
{
    const struct memory_point *point = curve->points.at, *end = point + curve->points.count;
    int64_t start_ns = point->ns, period_ns = (end[-1].ns - start_ns) / LEAK_PERIODS + 1;
    struct trend trend = {0};
    for (size_t period = 0; period < (by_step ? device->step_count : LEAK_PERIODS); period++) {
        int64_t end_ns = by_step ? device->steps[period].end_ns : start_ns + (int64_t)(period + 1) * period_ns;
        const struct memory_point *floor = NULL;
        for (; point < end && point->ns < end_ns; point++)
            floor = !floor || point->bytes < floor->bytes ? point : floor;
        if (floor && period)
            follow(&trend, floor);
    }
    return trend;
}

static int find_leak(struct report *report, const struct profile *profile, const struct profile_device *device)
{
    const struct memory_curve *curve = telling_curve(profile, device->id);
    if (!curve || curve->kind == PEAK_OF_DEVICE)
        return 0;
    bool by_step = device->step_count >= LEAK_STEPS && !profile->is_unplaced;
    struct trend trend = find_trend(curve, device, by_step);
    if (by_step ? trend.rises < LEAK_STEPS - 2 || trend.falls || trend.rises * 100 < trend.changes * LEAK_RISING_PERCENT
                : trend.rises < LEAK_PERIODS - 2)
        return 0;
    owner_array owners = {0};
    if (curve->kind == PEAK_ALLOCATED &&
        find_owners(profile->store, curve, trend.first->order, array_last(&curve->points)->order, &owners))
        return -1;
    const char *owner = owners.count ? owner_name(profile, &owners.at[0]) : NULL;
    struct text blame = {0};
    if (owner)
        text_printf(&blame, " %.200s never freed %s in %s blocks.", owner, BYTES_TEXT(owners.at[0].bytes),
                    COUNT_TEXT(owners.at[0].blocks));
    report_finding(report, (struct report_finding){"leak", UNKNOWN, device->id, owner},
                   "Memory on device %u keeps growing: its lowest use rose from %s to %s over %zu %s.%s", device->id,
                   BYTES_TEXT(trend.first->bytes), BYTES_TEXT(trend.last->bytes), trend.changes + 1,
                   by_step ? "steps" : "equal periods", text_string(&blame));
    text_free(&blame);
    return 0;
}

int ask_memory(struct report *report, const struct profile *profile)
{
    struct answer *peaks = answer_for(&report->answers, &memory_form);
    struct answer *owners = answer_for(&report->answers, &owners_form);
    array_each(curve, &profile->curves) {
        const struct memory_point *peak = find_peak(curve);
        if (!peak)
            continue;
        answer_row(peaks, WHOLE(curve->device), TEXT(measure_names[curve->kind]), WHOLE(peak->bytes),
                   WHOLE(profile->is_unplaced ? UNKNOWN : peak->ns - profile->origin_ns),
                   WHOLE(curve->points.at[0].bytes), WHOLE(array_last(&curve->points)->bytes));
        if (report_wants(report, SECTION_OWNERS) && ask_owners(owners, profile, curve, peak))
            return -1;
    }
    array_each(device, &profile->devices)
        if (find_leak(report, profile, device))
            return -1;
    return 0;
}
