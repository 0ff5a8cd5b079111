/* Where a device's time went: each step's split, and the longest idle gaps with what the host did in them. */
#include <inttypes.h>

#include "common/sort.h"
#include "parser/analysis/report.h"

/* A gap is a stall if it is this long, and this share of the median step or, without steps, of all the time. */
enum { STALL_NS = 1000000, STALL_PERCENT_OF_STEP = 25, STALL_PERCENT_OF_ALL = 10 };

static const struct column step_columns[] = {
    {"device", "Device", COLUMN_ID, 0},
    {"step", "Step", COLUMN_ID, 0},
    {"start_us", "Start", COLUMN_TIME, COLUMN_DETAIL},
    {"before_us", "Since last", COLUMN_TIME, 0},
    {"duration_us", "Duration", COLUMN_TIME, 0},
    {"compute_us", "Compute", COLUMN_TIME, 0},
    {"exposed_us", "Exposed comm.", COLUMN_TIME, 0},
    {"idle_us", "Idle", COLUMN_TIME, 0},
    {"communication_us", "All comm.", COLUMN_TIME, COLUMN_DETAIL},
    {"kernels", "Kernels", COLUMN_COUNT, 0},
    {"device_us", "Device time", COLUMN_TIME, 0},
};
static const struct form steps_form = {"steps", "Steps", "the input marks none", COLUMNS(step_columns), false};

static const struct column gap_columns[] = {
    {"device", "Device", COLUMN_ID, 0},
    {"step", "Step", COLUMN_ID, 0},
    {"start_us", "Start", COLUMN_TIME, 0},
    {"duration_us", "Idle", COLUMN_TIME, 0},
    {"previous", "After", COLUMN_TEXT, COLUMN_DETAIL},
    {"next", "Next operator", COLUMN_TEXT, 0},
    {"waited_for", "Waited for", COLUMN_TEXT, 0},
    {"host_call", "The host was in", COLUMN_TEXT, 0},
    {"host_percent", "For", COLUMN_PERCENT, 0},
    {"host_scope", "Within", COLUMN_TEXT, 0},
};
static const struct form gaps_form = {"gaps", "Longest idle gaps", "none are known", COLUMNS(gap_columns), false};

int ask_steps(struct report *report, const struct profile *profile, const struct activity *activities)
{
    struct step_use *uses = step_uses_make(profile, activities);
    struct answer *answer = answer_for(&report->answers, &steps_form);
    for (size_t i = 0; uses && i < profile->steps.count; i++) {
        const struct profile_step *step = uses[i].step;
        const struct split *split = &uses[i].split;
        bool follows = i && step[-1].device == step->device && !profile->is_unplaced;
        answer_row(answer, WHOLE(step->device), WHOLE(step->id),
                   WHOLE(profile->is_unplaced ? UNKNOWN : step->start_ns - profile->origin_ns),
                   WHOLE(follows ? step->start_ns - step[-1].end_ns : UNKNOWN), WHOLE(split->whole_ns),
                   WHOLE(split->compute_ns), WHOLE(split->exposed_ns), WHOLE(split->idle_ns),
                   WHOLE(split->communication_ns), WHOLE(uses[i].kernels), WHOLE(uses[i].device_ns));
    }
    return uses ? 0 : -1;
}

/* What best explains a gap: the shortest thing that covers half of it, or else what covers the most. */
struct witness {
    string_id name;
    int64_t overlap_ns, length_ns;
};

struct gap {
    int64_t start_ns, end_ns;
    const struct run *previous, *next; /* either may be NULL */
    struct witness witnesses[LAYERS];
    int64_t traced_ns, traced_until_ns; /* the part that API calls cover */
};
typedef ARRAY(struct gap) gap_array;

static int64_t gap_ns(const struct gap *gap)
{
    return gap->end_ns - gap->start_ns;
}

DEFINE_SORT(sort_by_length, struct gap, gap_ns(a) > gap_ns(b))
DEFINE_SORT(sort_by_start, struct gap, a->start_ns < b->start_ns)

static void hear(struct witness *witness, const struct gap *gap, string_id name, int64_t start_ns, int64_t end_ns)
{
    struct witness other = {name, MIN(end_ns, gap->end_ns) - MAX(start_ns, gap->start_ns), end_ns - start_ns};
    bool both_cover = 2 * MIN(other.overlap_ns, witness->overlap_ns) >= gap_ns(gap);
    if (both_cover ? other.length_ns < witness->length_ns : other.overlap_ns > witness->overlap_ns)
        *witness = other;
}

/* Only the thread that launched the next operator can have held it up. */
static void question_calls(const struct profile *profile, enum layer layer, const gap_array *gaps)
{
    size_t first = 0;
    array_each(call, &profile->host[layer].calls) {
        while (first < gaps->count && gaps->at[first].end_ns <= call->start_ns)
            first++;
        for (size_t i = first; i < gaps->count && gaps->at[i].start_ns < call->end_ns; i++) {
            struct gap *gap = &gaps->at[i];
            const struct site *site = call_site(profile, layer, call);
            const struct call *launch = gap->next ? run_call(profile, gap->next, layer) : NULL;
            if (launch && call_site(profile, layer, launch)->thread != site->thread)
                continue;
            hear(&gap->witnesses[layer], gap, site->name, call->start_ns, call->end_ns);
            int64_t from_ns = MAX(call->start_ns, gap->traced_until_ns), to_ns = MIN(call->end_ns, gap->end_ns);
            if (layer == LAYER_API && to_ns > from_ns) {
                gap->traced_ns += to_ns - from_ns;
                gap->traced_until_ns = to_ns;
            }
        }
    }
}

static void find_neighbours(const struct profile_device *device, const gap_array *gaps)
{
    const struct run *latest = NULL;
    size_t next = 0;
    array_each(gap, gaps) {
        for (; next < device->run_count && device->runs[next].start_ns < gap->end_ns; next++)
            if (!latest || device->runs[next].end_ns >= latest->end_ns)
                latest = &device->runs[next];
        gap->previous = latest && latest->end_ns == gap->start_ns ? latest : NULL;
        gap->next = next < device->run_count && device->runs[next].start_ns == gap->end_ns ? &device->runs[next] : NULL;
    }
}

/* Keeps the longest, by throwing out the shorter half whenever twice as many have gathered. */
static int find_gaps(struct store *store, const stretch_array *busy, size_t most, gap_array *gaps)
{
    int64_t shortest_ns = 0;
    for (size_t i = 1; i < busy->count; i++) {
        int64_t start_ns = busy->at[i - 1].end_ns, end_ns = busy->at[i].start_ns;
        if (end_ns - start_ns > shortest_ns &&
            array_add(store, gaps, (struct gap){start_ns, end_ns, .traced_until_ns = start_ns}))
            return -1;
        if (gaps->count > most && (gaps->count / 2 >= most || i + 1 == busy->count)) {
            if (sort_by_length(store, gaps->at, gaps->count))
                return -1;
            gaps->count = most;
            shortest_ns = gap_ns(array_last(gaps));
        }
    }
    return sort_by_start(store, gaps->at, gaps->count);
}

struct explanation {
    int64_t step;
    const char *waited_for, *call, *scope;
    double percent;
};

static const char no_call[] = "(no CANN call)";

static struct explanation explain(const struct profile *profile, const struct gap *gap)
{
    struct explanation explanation = {UNKNOWN, .percent = NAN};
    if (gap->next && gap->next->step != NO_INDEX)
        explanation.step = profile->steps.at[gap->next->step].id;
    const struct call *launch = gap->next ? run_call(profile, gap->next, LAYER_API) : NULL;
    if (launch)
        explanation.waited_for = 2 * (launch->end_ns - gap->start_ns) > gap_ns(gap) ? "host" : "device";
    const struct witness *call = &gap->witnesses[LAYER_API], *scope = &gap->witnesses[LAYER_FRAMEWORK];
    if (profile->host[LAYER_API].calls.count) {
        int64_t untraced_ns = gap_ns(gap) - gap->traced_ns;
        explanation.call = call->overlap_ns >= untraced_ns ? profile_text(profile, call->name) : no_call;
        explanation.percent = percent_of(MAX(call->overlap_ns, untraced_ns), gap_ns(gap));
    }
    if (2 * scope->overlap_ns >= gap_ns(gap))
        explanation.scope = profile_text(profile, scope->name);
    return explanation;
}

static const char *run_name(const struct profile *profile, const struct run *run)
{
    return run ? profile_text(profile, run_kernel(profile, run)->name) : NULL;
}

static void name_stall(struct report *report, const struct profile *profile, uint16_t device, const struct gap *gap,
                       size_t count)
{
    struct explanation why = explain(profile, gap);
    struct text message = {0};
    text_printf(&message, "Device %u sat idle for %s", device, TIME_TEXT(gap_ns(gap)));
    if (why.step != UNKNOWN)
        text_printf(&message, " in step %" PRId64, why.step);
    if (gap->next)
        text_printf(&message, ", before %.200s", run_name(profile, gap->next));
    if (why.call)
        text_printf(&message, "; the host was %s%.200s", why.call == no_call ? "outside CANN" : "in ",
                    why.call == no_call ? "" : why.call);
    if (why.scope)
        text_printf(&message, ", within %.200s", why.scope);
    if (count > 1)
        text_printf(&message, ". It is the longest of %zu such gaps", count);
    const char *subject = why.scope && why.call == no_call ? why.scope : why.call;
    report_finding(report,
                   (struct report_finding){why.waited_for ? "host-stall" : "idle-gap", UNKNOWN, device, subject}, "%s.",
                   text_string(&message));
    text_free(&message);
}

static void find_stall(struct report *report, const struct profile *profile, const struct activity *activity,
                       const gap_array *gaps, int64_t step_ns)
{
    int64_t least_ns = step_ns != UNKNOWN ? step_ns / 100 * STALL_PERCENT_OF_STEP
                                          : activity_total(activity).whole_ns / 100 * STALL_PERCENT_OF_ALL;
    const struct gap *longest = NULL;
    size_t count = 0;
    array_each(gap, gaps) {
        const char *waited_for = explain(profile, gap).waited_for;
        if (gap_ns(gap) < MAX(least_ns, STALL_NS) || !gap->next || (waited_for && strcmp(waited_for, "host") != 0))
            continue;
        count++;
        longest = !longest || gap_ns(gap) > gap_ns(longest) ? gap : longest;
    }
    if (longest)
        name_stall(report, profile, activity->device->id, longest, count);
}

int ask_gaps(struct report *report, const struct profile *profile, const struct activity *activities)
{
    struct answer *answer = answer_for(&report->answers, &gaps_form);
    int64_t step_ns = median_step_ns(profile);
    for (const struct activity *activity = activities; activity < activities + profile->devices.count; activity++) {
        gap_array gaps = {0};
        if (find_gaps(profile->store, &activity->busy, report->most_gaps, &gaps))
            return -1;
        find_neighbours(activity->device, &gaps);
        for (enum layer layer = 0; layer < LAYERS; layer++)
            question_calls(profile, layer, &gaps);
        array_each(gap, &gaps) {
            array_each(range, &profile->ranges)
                hear(&gap->witnesses[LAYER_FRAMEWORK], gap, range->name, range->start_ns, range->end_ns);
            struct explanation why = explain(profile, gap);
            answer_row(answer, WHOLE(activity->device->id), WHOLE(why.step), WHOLE(gap->start_ns - profile->origin_ns),
                       WHOLE(gap_ns(gap)), TEXT(run_name(profile, gap->previous)), TEXT(run_name(profile, gap->next)),
                       TEXT(why.waited_for), TEXT(why.call), REAL(why.percent), TEXT(why.scope));
        }
        find_stall(report, profile, activity, &gaps, step_ns);
    }
    answer_sort(answer, "duration_us");
    return 0;
}
