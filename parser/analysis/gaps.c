/* A device's longest idle gaps, and what the host did in them. */
#include "common/sort.h"
#include "parser/analysis/report.h"
#include "parser/model/host_calls.h"

static const struct column gap_columns[] = {
    {"device", "Device", COLUMN_ID, 0},
    {"step", "Step", COLUMN_ID, 0},
    {"start_us", "Start", COLUMN_TIME, COLUMN_SINCE_ORIGIN},
    {"duration_us", "Idle", COLUMN_TIME, 0},
    {"previous", "After", COLUMN_TEXT, COLUMN_DETAIL},
    {"next", "Next operator", COLUMN_TEXT, 0},
    {"waited_for", "Waited for", COLUMN_TEXT, 0},
    {"host_call", "The host was in", COLUMN_TEXT, 0},
    {"host_percent", "For", COLUMN_PERCENT, 0},
    {"host_scope", "Within", COLUMN_TEXT, 0},
};
static const struct form gaps_form = {
    .key = "gaps", .title = "Longest idle gaps", .when_empty = "none are known", COLUMNS(gap_columns)};

/* What best explains a gap: the shortest thing that covers half of it, or else what covers the most. */
struct cause {
    string_id name;
    int64_t overlap_ns, length_ns;
};

struct gap {
    int64_t start_ns, end_ns;
    uint32_t previous, next; /* rows of the operators around it; either may be NO_INDEX */
    struct cause causes[HOST_LAYERS];
    int64_t traced_ns, traced_until_ns; /* the part that API calls cover */
};

struct gaps {
    const struct model *model;
    const struct device *device;
    ARRAY(struct gap) all;
    bool has_calls;
};

static int64_t gap_ns(const struct gap *gap)
{
    return gap->end_ns - gap->start_ns;
}

DEFINE_SORT(sort_by_length, struct gap, gap_ns(a) > gap_ns(b))
DEFINE_SORT(sort_by_start, struct gap, a->start_ns < b->start_ns)

static void offer_cause(struct gap *gap, enum host_layer layer, string_id name, int64_t start_ns, int64_t end_ns)
{
    struct cause *best = &gap->causes[layer];
    struct cause other = {.name = name,
                          .overlap_ns = MIN(end_ns, gap->end_ns) - MAX(start_ns, gap->start_ns),
                          .length_ns = end_ns - start_ns};
    bool both_cover = 2 * MIN(other.overlap_ns, best->overlap_ns) >= gap_ns(gap);
    if (both_cover ? other.length_ns < best->length_ns : other.overlap_ns > best->overlap_ns)
        *best = other;
}

static uint32_t next_launch(const struct gaps *gaps, const struct gap *gap, enum host_layer layer)
{
    return gap->next == NO_INDEX ? NO_INDEX : launching_call(gaps->model, layer, operator_at(gaps->device, gap->next));
}

/* Only the thread that launched the next operator can have held it up. */
static void offer_call(const struct gaps *gaps, struct gap *gap, enum host_layer layer, struct host_call call)
{
    uint32_t launch = next_launch(gaps, gap, layer);
    if (launch != NO_INDEX && host_call_at(gaps->model, layer, launch).thread != call.thread)
        return;
    offer_cause(gap, layer, call.name, call.start_ns, call.end_ns);
    int64_t from_ns = MAX(call.start_ns, gap->traced_until_ns), to_ns = MIN(call.end_ns, gap->end_ns);
    if (layer == LAYER_API && to_ns > from_ns) {
        gap->traced_ns += to_ns - from_ns;
        gap->traced_until_ns = to_ns;
    }
}

static void offer_calls(struct gaps *gaps, enum host_layer layer)
{
    size_t first = 0;
    for (size_t index = 0; index < host_call_count(gaps->model, layer); index++) {
        struct host_call call = host_call_at(gaps->model, layer, index);
        if (call.name == UNKNOWN_TEXT)
            continue;
        gaps->has_calls |= layer == LAYER_API;
        while (first < gaps->all.count && gaps->all.at[first].end_ns <= call.start_ns)
            first++;
        for (size_t i = first; i < gaps->all.count && gaps->all.at[i].start_ns < call.end_ns; i++)
            offer_call(gaps, &gaps->all.at[i], layer, call);
    }
}

static void find_neighbours(struct gaps *gaps)
{
    const struct device *device = gaps->device;
    uint32_t next = 0, latest = NO_INDEX;
    int64_t latest_end_ns = INT64_MIN;
    array_each(gap, &gaps->all) {
        for (; next < device->operators.count && operator_at(device, next).start_ns < gap->end_ns; next++) {
            int64_t end_ns = operator_at(device, next).end_ns;
            if (end_ns >= latest_end_ns && end_ns <= gap->start_ns) {
                latest_end_ns = end_ns;
                latest = next;
            }
        }
        if (latest_end_ns == gap->start_ns)
            gap->previous = latest;
        if (next < device->operators.count && operator_at(device, next).start_ns == gap->end_ns)
            gap->next = next;
    }
}

static int keep_longest(struct gaps *gaps, size_t most)
{
    if (gaps->all.count <= most)
        return 0;
    if (sort_by_length(gaps->model->store, gaps->all.at, gaps->all.count))
        return -1;
    gaps->all.count = most;
    return 0;
}

/* Keeps the longest, by throwing out the shorter half whenever twice as many have gathered. */
static int find_gaps(struct gaps *gaps, const interval_array *busy, size_t most)
{
    struct store *store = gaps->model->store;
    int64_t shortest_ns = 0;
    for (size_t i = 1; i < busy->count; i++) {
        int64_t start_ns = busy->at[i - 1].end_ns, end_ns = busy->at[i].start_ns;
        if (end_ns - start_ns <= shortest_ns || intervals_touch(&gaps->device->holes, start_ns, end_ns - 1))
            continue;
        struct gap gap = {.start_ns = start_ns,
                          .end_ns = end_ns,
                          .previous = NO_INDEX,
                          .next = NO_INDEX,
                          .traced_until_ns = start_ns};
        if (array_add(store, &gaps->all, gap))
            return -1;
        if (gaps->all.count / 2 < most)
            continue;
        if (keep_longest(gaps, most))
            return -1;
        shortest_ns = gap_ns(array_last(&gaps->all));
    }
    return keep_longest(gaps, most) ? -1 : sort_by_start(store, gaps->all.at, gaps->all.count);
}

struct explanation {
    int64_t step;
    const char *waited_for, *call, *scope;
    double percent;
};

static const char no_call[] = "(no CANN call)";

static struct explanation explain(const struct gaps *gaps, const struct gap *gap)
{
    const struct model *model = gaps->model;
    struct explanation why = {.step = UNKNOWN, .percent = NAN};
    if (gap->next != NO_INDEX && operator_step(gaps->device, gap->next) != NO_INDEX)
        why.step = gaps->device->steps.at[operator_step(gaps->device, gap->next)].id;
    uint32_t launch = next_launch(gaps, gap, LAYER_API);
    if (launch != NO_INDEX)
        why.waited_for = 2 * (model->calls.at[launch].end_ns - gap->start_ns) > gap_ns(gap) ? "host" : "device";
    const struct cause *call = &gap->causes[LAYER_API], *scope = &gap->causes[LAYER_FRAMEWORK];
    if (gaps->has_calls) {
        int64_t untraced_ns = gap_ns(gap) - gap->traced_ns;
        why.call = call->overlap_ns >= untraced_ns ? model_text(model, call->name) : no_call;
        why.percent = percent_of(MAX(call->overlap_ns, untraced_ns), gap_ns(gap));
    }
    if (2 * scope->overlap_ns >= gap_ns(gap))
        why.scope = model_text(model, scope->name);
    return why;
}

static const char *row_name(const struct gaps *gaps, uint32_t row)
{
    return row == NO_INDEX ? NULL : model_text(gaps->model, run_op(gaps->model, operator_at(gaps->device, row))->name);
}

static void name_stall(struct report *report, const struct gaps *gaps, const struct gap *gap, size_t count,
                       int64_t total_ns)
{
    struct explanation why = explain(gaps, gap);
    struct text message = {0};
    text_printf(&message, "Device %u sat idle for %s", gaps->device->id, TIME_TEXT(gap_ns(gap)));
    if (why.step != UNKNOWN)
        text_printf(&message, " in step %" PRId64, why.step);
    text_printf(&message, ", before %.200s", row_name(gaps, gap->next));
    if (why.call == no_call)
        text_add(&message, "; the host was outside CANN");
    else if (why.call)
        text_printf(&message, "; the host was in %.200s", why.call);
    if (why.scope)
        text_printf(&message, ", within %.200s", why.scope);
    if (count > 1)
        text_printf(&message, ". It is the longest of %zu such gaps", count);
    struct report_finding finding = {
        .code = why.waited_for ? "host-stall" : "idle-gap",
        .rank = UNKNOWN,
        .device = gaps->device->id,
        .subject = why.scope && why.call == no_call ? why.scope : why.call,
        .action = "If this is warm-up or a pause between phases, leave it out with --skip-steps or --from. Otherwise "
                  "move that work of the host's off the launching thread; --show idle,gaps has more.",
        .gain_ns = total_ns,
        .evidence = {TIME_EVIDENCE("longest_us", gap_ns(gap)), COUNT_EVIDENCE("gaps", count),
                     TIME_EVIDENCE("start_us", gap->start_ns - gaps->model->origin_ns),
                     COUNT_EVIDENCE("step", why.step)},
    };
    report_finding(report, finding, "%s.", text_string(&message));
    text_free(&message);
}

static void find_stall(struct report *report, const struct gaps *gaps, int64_t least_ns)
{
    const struct gap *longest = NULL;
    size_t count = 0;
    int64_t total_ns = 0;
    array_each(gap, &gaps->all) {
        const char *waited_for = explain(gaps, gap).waited_for;
        if (gap_ns(gap) < least_ns || gap->next == NO_INDEX || (waited_for && strcmp(waited_for, "host") != 0))
            continue;
        count++;
        total_ns += gap_ns(gap);
        if (!longest || gap_ns(gap) > gap_ns(longest))
            longest = gap;
    }
    if (longest)
        name_stall(report, gaps, longest, count, total_ns);
}

static void answer_gap(struct answer *answer, const struct gaps *gaps, struct gap *gap)
{
    array_each(mark, &gaps->model->user_marks)
        offer_cause(gap, LAYER_FRAMEWORK, mark->message, mark->start_ns, MAX(mark->end_ns, mark->start_ns));
    struct explanation why = explain(gaps, gap);
    answer_row(answer, WHOLE(gaps->device->id), WHOLE(why.step), WHOLE(gap->start_ns - gaps->model->origin_ns),
               WHOLE(gap_ns(gap)), TEXT(row_name(gaps, gap->previous)), TEXT(row_name(gaps, gap->next)),
               TEXT(why.waited_for), TEXT(why.call), REAL(why.percent), TEXT(why.scope));
}

int ask_gaps(struct report *report)
{
    const struct model *model = report->model;
    struct answer *answer = answer_for(&report->answers, &gaps_form);
    for (size_t i = 0; i < model->devices.count; i++) {
        const struct activity *activity = &report->activities[i];
        struct gaps gaps = {.model = model, .device = activity->device};
        if (find_gaps(&gaps, &activity->busy.set, report->most_gaps))
            return -1;
        if (!gaps.all.count)
            continue;
        find_neighbours(&gaps);
        for (enum host_layer layer = 0; layer < HOST_LAYERS; layer++)
            offer_calls(&gaps, layer);
        array_each(gap, &gaps.all)
            answer_gap(answer, &gaps, gap);
        find_stall(report, &gaps, report->stall_ns[i]);
    }
    answer_sort(answer, "duration_us");
    return 0;
}
