/* Peak memory, who held it, and whether it keeps growing. */
#include "common/sort.h"
#include "parser/analysis/report.h"
#include "parser/model/memory_curve.h"

/* Without enough steps, the time is cut into equal periods. The first period is warm-up. */
enum { LEAK_STEPS = 5, LEAK_PERIODS = 8, LEAK_RISING_PERCENT = 75 };

static const struct column peak_columns[] = {
    {"device", "Device", COLUMN_ID, 0},        {"measure", "Measure", COLUMN_TEXT, 0},
    {"peak_bytes", "Peak", COLUMN_BYTES, 0},   {"time_us", "At", COLUMN_TIME, COLUMN_SINCE_ORIGIN},
    {"first_bytes", "First", COLUMN_BYTES, 0}, {"last_bytes", "Last", COLUMN_BYTES, 0},
};
static const struct form memory_form = {
    .key = "memory", .title = "Peak memory", .when_empty = "not recorded", COLUMNS(peak_columns)};

static const struct column owner_columns[] = {
    {"device", "Device", COLUMN_ID, 0}, {"measure", "Measure", COLUMN_TEXT, 0},
    {"owner", "Owner", COLUMN_TEXT, 0}, {"blocks", "Blocks", COLUMN_COUNT, 0},
    {"bytes", "Size", COLUMN_BYTES, 0}, {"share_percent", "Share of peak", COLUMN_PERCENT, 0},
};
static const struct form owners_form = {
    .key = "owners", .title = "Owners of the peak", .when_empty = "not recorded", COLUMNS(owner_columns)};

struct extremes {
    struct memory_point first, last, peak;
};

/* False for a curve without points. */
static bool find_extremes(const struct memory_curve *curve, struct extremes *extremes)
{
    size_t cursor = 0;
    struct memory_point point;
    if (!memory_curve_next(curve, &cursor, &point))
        return false;
    *extremes = (struct extremes){.first = point, .last = point, .peak = point};
    while (memory_curve_next(curve, &cursor, &point)) {
        extremes->last = point;
        if (point.bytes > extremes->peak.bytes)
            extremes->peak = point;
    }
    return true;
}

/* What the allocator handed out says more than what the process reserved, and that more than the whole device's use. A
 * measure that stayed at 0 says nothing. */
static bool find_telling_curve(const struct model *model, uint32_t device_id, struct memory_curve *curve,
                               struct extremes *extremes)
{
    for (*curve = (struct memory_curve){.model = model, .device_id = device_id}; curve->kind < PEAK_KINDS;
         curve->kind++)
        if (find_extremes(curve, extremes) && extremes->peak.bytes)
            return true;
    return false;
}

int64_t peak_bytes(const struct model *model, uint32_t device_id)
{
    struct memory_curve curve;
    struct extremes extremes;
    return find_telling_curve(model, device_id, &curve, &extremes) ? extremes.peak.bytes : UNKNOWN;
}

struct owner {
    const char *name;
    int64_t blocks, bytes, first_order;
};

struct owners {
    ARRAY(struct owner) all;
    bool has_blocks; /* at any time */
};

static bool holds_more(const struct owner *a, const struct owner *b)
{
    return a->bytes != b->bytes ? a->bytes > b->bytes : a->first_order < b->first_order;
}
DEFINE_SORT(sort_owners, struct owner, holds_more(a, b))

static string_id owner_name(struct strings *texts, const struct memory_block *block)
{
    if (block->is_of_engine)
        return intern_printf(texts, "cann::%s", block->owner ? block->owner : "");
    return intern(texts, block->owner ? block->owner : "(unnamed)");
}

/* Of the blocks that were allocated from `since` to `order`, and not freed by then; the largest first. */
static int find_owners(struct strings *texts, const struct memory_curve *curve, int64_t since, int64_t order,
                       struct owners *owners)
{
    struct map index = {0};
    struct memory_block block;
    for (size_t cursor = 0; memory_curve_next_block(curve, &cursor, &block);) {
        owners->has_blocks = true;
        if (block.first_order < since || block.first_order > order || block.last_order <= order || !block.bytes)
            continue;
        string_id name = owner_name(texts, &block);
        uint32_t *place = map_slot(texts->store, &index, name);
        if (!place)
            return -1;
        if (*place >= owners->all.count) {
            *place = (uint32_t)owners->all.count;
            if (array_add(texts->store, &owners->all,
                          (struct owner){.name = string_of(texts, name), .first_order = INT64_MAX}))
                return -1;
        }
        struct owner *owner = &owners->all.at[*place];
        owner->blocks++;
        owner->bytes += block.bytes;
        owner->first_order = MIN(owner->first_order, block.first_order);
    }
    map_free(texts->store, &index);
    return sort_owners(texts->store, owners->all.at, owners->all.count);
}

static int answer_owners(struct report *report, const struct memory_curve *curve, struct memory_point peak)
{
    struct store *store = report->answers.store;
    struct owners owners = {0};
    if (find_owners(&report->answers.texts, curve, INT64_MIN, peak.order, &owners))
        return -1;
    struct owner rest = {.name = "(no component)", .blocks = UNKNOWN, .bytes = peak.bytes, .first_order = INT64_MIN};
    if (curve->kind == PEAK_ALLOCATED)
        rest.name = "(allocated before the capture)";
    array_each(owner, &owners.all)
        rest.bytes -= owner->bytes;
    if (owners.has_blocks && rest.bytes > 0 &&
        (array_add(store, &owners.all, rest) || sort_owners(store, owners.all.at, owners.all.count)))
        return -1;
    array_each(owner, &owners.all)
        answer_row(answer_for(&report->answers, &owners_form), WHOLE(curve->device_id),
                   TEXT(measure_names[curve->kind]), TEXT(owner->name), WHOLE(owner->blocks), WHOLE(owner->bytes),
                   REAL(percent_of(owner->bytes, peak.bytes)));
    return 0;
}

/* How the lowest use of each period follows that of the one before. */
struct trend {
    struct memory_point first, last;
    size_t periods, rises, falls;
};

static void follow(struct trend *trend, struct memory_point floor)
{
    if (trend->periods++) {
        trend->rises += floor.bytes > trend->last.bytes;
        trend->falls += floor.bytes < trend->last.bytes;
    } else {
        trend->first = floor;
    }
    trend->last = floor;
}

/* Over the device's steps, or over equal periods if `device` is NULL. */
static struct trend find_trend(const struct memory_curve *curve, const struct extremes *extremes,
                               const struct device *device)
{
    int64_t period_ns = (extremes->last.ns - extremes->first.ns) / LEAK_PERIODS + 1;
    struct trend trend = {0};
    struct memory_point point;
    size_t cursor = 0;
    bool has_point = memory_curve_next(curve, &cursor, &point);
    for (size_t period = 0; period < (device ? device->steps.count : LEAK_PERIODS); period++) {
        int64_t end_ns =
            device ? device->steps.at[period].end_ns : extremes->first.ns + (int64_t)(period + 1) * period_ns;
        struct memory_point floor = {.bytes = INT64_MAX};
        for (; has_point && point.ns < end_ns; has_point = memory_curve_next(curve, &cursor, &point))
            if (point.bytes < floor.bytes)
                floor = point;
        if (floor.bytes != INT64_MAX && period)
            follow(&trend, floor);
    }
    return trend;
}

static bool keeps_rising(const struct trend *trend, bool by_step)
{
    if (!by_step)
        return trend->rises >= LEAK_PERIODS - 2;
    return trend->rises >= LEAK_STEPS - 2 && !trend->falls &&
           trend->rises * 100 >= (trend->periods - 1) * LEAK_RISING_PERCENT;
}

static int find_leak(struct report *report, const struct device *device)
{
    struct memory_curve curve;
    struct extremes extremes;
    if (!find_telling_curve(report->model, device->id, &curve, &extremes) || curve.kind == PEAK_OF_DEVICE)
        return 0;
    bool by_step = device->steps.count >= LEAK_STEPS && !model_lacks(report->model, PART_TIMES);
    struct trend trend = find_trend(&curve, &extremes, by_step ? device : NULL);
    if (!keeps_rising(&trend, by_step))
        return 0;
    struct owners owners = {0};
    if (curve.kind == PEAK_ALLOCATED &&
        find_owners(&report->answers.texts, &curve, trend.first.order, extremes.last.order, &owners))
        return -1;
    const struct owner *owner = owners.all.at;
    struct text blame = {0};
    if (owner)
        text_printf(&blame, " %.200s never freed %s in %s blocks.", owner->name, BYTES_TEXT(owner->bytes),
                    COUNT_TEXT(owner->blocks));
    struct report_finding finding = {
        .code = "leak",
        .rank = UNKNOWN,
        .device = device->id,
        .subject = owner ? owner->name : NULL,
        .action = "Look for tensors that outlive their step, such as losses that are summed or listed without .item() "
                  "or .detach(). A cache that fills on purpose looks the same.",
        .evidence = {COUNT_EVIDENCE("first_bytes", trend.first.bytes), COUNT_EVIDENCE("last_bytes", trend.last.bytes),
                     COUNT_EVIDENCE("periods", trend.periods)},
    };
    report_finding(report, finding,
                   "Memory on device %u keeps growing: its lowest use rose from %s to %s over %zu %s.%s", device->id,
                   BYTES_TEXT(trend.first.bytes), BYTES_TEXT(trend.last.bytes), trend.periods,
                   by_step ? "steps" : "equal periods", text_string(&blame));
    text_free(&blame);
    return 0;
}

int ask_memory(struct report *report)
{
    const struct model *model = report->model;
    struct answer *peaks = answer_for(&report->answers, &memory_form);
    memory_curve_array curves = {0};
    answer_for(&report->answers, &owners_form);
    if (memory_curves_list(model, &curves))
        return -1;
    array_each(curve, &curves) {
        struct extremes extremes;
        if (!find_extremes(curve, &extremes))
            continue;
        answer_row(peaks, WHOLE(curve->device_id), TEXT(measure_names[curve->kind]), WHOLE(extremes.peak.bytes),
                   WHOLE(model_lacks(model, PART_TIMES) ? UNKNOWN : extremes.peak.ns - model->origin_ns),
                   WHOLE(extremes.first.bytes), WHOLE(extremes.last.bytes));
        if (report_wants(report, SECTION_OWNERS) && answer_owners(report, curve, extremes.peak))
            return -1;
    }
    array_each(device, &model->devices)
        if (curves.count && find_leak(report, device))
            return -1;
    return 0;
}
