/* What the host's calls and marked ranges cost on the device, and how long launches took to start. */
#include "common/sort.h"
#include "parser/analysis/report.h"
#include "parser/analysis/statistics.h"

static const struct column launch_columns[] = {
    {"device", "Device", COLUMN_ID, 0}, {"stream", "Stream", COLUMN_ID, 0},  {"count", "Launches", COLUMN_COUNT, 0},
    {"min_us", "Min", COLUMN_TIME, 0},  {"mean_us", "Mean", COLUMN_TIME, 0}, {"median_us", "Median", COLUMN_TIME, 0},
    {"p99_us", "p99", COLUMN_TIME, 0},  {"max_us", "Max", COLUMN_TIME, 0},
};
static const struct form launches_form = {"launches", "Launch-to-start delay", "the input ties no kernel to a launch",
                                          COLUMNS(launch_columns), false};

/* Ranges have no level, so theirs begin with the second. */
static const struct column cost_columns[] = {
    {"level", "Level", COLUMN_TEXT, 0},
    {"name", "Name", COLUMN_TEXT, 0},
    {"count", "Count", COLUMN_COUNT, 0},
    {"host_us", "Host time", COLUMN_TIME, 0},
    {"kernels", "Kernels", COLUMN_COUNT, 0},
    {"device_us", "Device time", COLUMN_TIME, 0},
    {"mean_device_us", "Device time each", COLUMN_TIME, 0},
};
static const struct form calls_form = {"calls", "Device time per call", "the input has no host calls",
                                       COLUMNS(cost_columns), false};
static const struct form ranges_form = {"ranges",         "Device time per marked range", "none were marked",
                                        cost_columns + 1, COUNT_OF(cost_columns) - 1,     false};

struct delays {
    uint32_t stream;
    ARRAY(int64_t) ns;
};
DEFINE_SORT(sort_delays, struct delays, a->stream < b->stream)

static int ask_device_launches(struct answer *answer, const struct profile *profile,
                               const struct profile_device *device)
{
    struct store *store = profile->store;
    ARRAY(struct delays) streams = {0};
    struct map index = {0};
    for (size_t i = 0; i < device->run_count; i++) {
        const struct run *run = &device->runs[i];
        const struct call *launch = run_call(profile, run, LAYER_API);
        if (!launch || run->hidden)
            continue;
        uint32_t *place = map_slot(store, &index, run->stream);
        if (!place)
            return -1;
        if (*place >= streams.count) {
            *place = (uint32_t)streams.count;
            if (array_add(store, &streams, (struct delays){.stream = run->stream}))
                return -1;
        }
        if (array_add(store, &streams.at[*place].ns, run->start_ns - launch->start_ns))
            return -1;
    }
    if (sort_delays(store, streams.at, streams.count))
        return -1;
    array_each(delays, &streams) {
        struct statistics delay = statistics_of(delays->ns.at, delays->ns.count);
        answer_row(answer, WHOLE(device->id), WHOLE(delays->stream == UNKNOWN_STREAM ? UNKNOWN : delays->stream),
                   WHOLE(delay.count), WHOLE(delay.least), WHOLE(delay.mean), WHOLE(delay.median), WHOLE(delay.p99),
                   WHOLE(delay.most));
        array_free(store, &delays->ns);
        if (delay.least < 0 && answer && !answer->note)
            answer_note(answer, "A negative delay means that the host's and the device's clocks differ by that much.");
    }
    return 0;
}

int ask_launches(struct report *report, const struct profile *profile)
{
    struct answer *answer = answer_for(&report->answers, &launches_form);
    array_each(device, &profile->devices)
        if (ask_device_launches(answer, profile, device))
            return -1;
    return 0;
}

struct cost {
    string_id level, name;
    int64_t count, host_ns, kernels, device_ns;
    const struct run *latest; /* so that calls of one name which nest count a run once */
};

struct costs {
    ARRAY(struct cost) all;
    struct map index;
};
DEFINE_SORT(sort_costs, struct cost,
            a->device_ns != b->device_ns ? a->device_ns > b->device_ns : a->host_ns > b->host_ns)

static uint32_t cost_index(struct store *store, struct costs *costs, string_id level, string_id name)
{
    uint32_t *place = map_slot(store, &costs->index, (uint64_t)level << 32 | name);
    if (place && *place == NO_INDEX && !array_add(store, &costs->all, (struct cost){level, .name = name}))
        *place = (uint32_t)costs->all.count - 1;
    return place ? *place : NO_INDEX;
}

static int answer_costs(struct answer *answer, const struct profile *profile, const struct costs *costs)
{
    if (!answer || sort_costs(profile->store, costs->all.at, costs->all.count))
        return -1;
    array_each(cost, &costs->all) {
        if (!cost->count)
            continue;
        union value row[] = {TEXT(profile_text(profile, cost->level)),
                             TEXT(profile_text(profile, cost->name)),
                             WHOLE(cost->count),
                             WHOLE(cost->host_ns),
                             WHOLE(cost->kernels),
                             WHOLE(cost->device_ns),
                             WHOLE(mean_of(cost->device_ns, cost->count))};
        answer_append(answer, row + COUNT_OF(row) - answer->form.column_count, answer->form.column_count);
    }
    return 0;
}

struct site_use {
    uint32_t cost, thread;
};

/* Numbers the sites' costs and threads. */
static struct site_use *use_sites(const struct profile *profile, const struct host_calls *host, struct costs *costs)
{
    struct site_use *uses = store_alloc(profile->store, host->sites.count + 1, sizeof *uses);
    struct map threads = {0};
    for (size_t i = 0; uses && i < host->sites.count; i++) {
        const struct site *site = &host->sites.at[i];
        uint32_t *thread = map_slot(profile->store, &threads, site->thread);
        uses[i].cost = cost_index(profile->store, costs, site->level, site->name);
        if (!thread || uses[i].cost == NO_INDEX)
            return NULL;
        uses[i].thread = *thread = MIN(*thread, (uint32_t)threads.count - 1);
    }
    return uses;
}

/* A run counts for the call that launched it and for each call around that one. */
static int add_call_costs(const struct profile *profile, enum layer layer, struct costs *costs)
{
    const struct host_calls *host = &profile->host[layer];
    const struct call *calls = host->calls.at;
    struct site_use *uses = use_sites(profile, host, costs);
    uint32_t *parents = store_resize(profile->store, NULL, host->calls.count + 1, sizeof *parents);
    uint32_t *latest = store_indexes(profile->store, host->sites.count + 1);
    if (!uses || !parents || !latest)
        return -1;
    for (uint32_t i = 0; i < host->calls.count; i++) {
        const struct site_use *use = &uses[calls[i].site];
        uint32_t parent = latest[use->thread];
        while (parent != NO_INDEX && calls[parent].end_ns < calls[i].end_ns)
            parent = parents[parent];
        parents[i] = parent;
        latest[use->thread] = i;
        if (calls[i].end_ns >= profile->from_ns && calls[i].start_ns <= profile->to_ns) {
            costs->all.at[use->cost].count++;
            costs->all.at[use->cost].host_ns += calls[i].end_ns - calls[i].start_ns;
        }
    }
    array_each(run, &profile->runs) {
        for (uint32_t call = run->hidden ? NO_INDEX : run->calls[layer]; call != NO_INDEX; call = parents[call]) {
            struct cost *cost = &costs->all.at[uses[calls[call].site].cost];
            cost->kernels += cost->latest != run;
            cost->device_ns += cost->latest != run ? run_ns(run) : 0;
            cost->latest = run;
        }
    }
    store_free(profile->store, parents);
    return 0;
}

static void note_unlaunched(struct answer *answer, const struct profile *profile)
{
    size_t count = 0;
    array_each(run, &profile->runs)
        count += !run->hidden && run->calls[LAYER_API] == NO_INDEX && run->calls[LAYER_FRAMEWORK] == NO_INDEX;
    if (count && answer_rows(answer))
        answer_note(answer, "%s kernels, such as those that a graph replays, are tied to no call.", COUNT_TEXT(count));
}

int ask_calls(struct report *report, const struct profile *profile)
{
    struct costs costs = {0};
    struct answer *answer = answer_for(&report->answers, &calls_form);
    if (add_call_costs(profile, LAYER_FRAMEWORK, &costs) || add_call_costs(profile, LAYER_API, &costs) ||
        answer_costs(answer, profile, &costs))
        return -1;
    note_unlaunched(answer, profile);
    return 0;
}

/* A run on one of three kinds of lane: its launch on its thread, that on any thread, or its start on its device. */
struct entry {
    uint64_t lane;
    int64_t ns, before_ns; /* until they are summed, the run's duration */
};
typedef ARRAY(struct entry) entry_array;
DEFINE_SORT(sort_entries, struct entry, a->lane != b->lane ? a->lane < b->lane : a->ns < b->ns)

#define ANY_THREAD (1ull << 62)
#define FIRST_DEVICE (ANY_THREAD + 1)

static int list_entries(const struct profile *profile, entry_array *entries)
{
    struct store *store = profile->store;
    for (unsigned kind = 0; kind < 3; kind++) {
        array_each(run, &profile->runs) {
            enum layer layer = run->calls[LAYER_FRAMEWORK] != NO_INDEX ? LAYER_FRAMEWORK : LAYER_API;
            const struct call *call = run_call(profile, run, layer);
            struct entry entry = {FIRST_DEVICE + run->device, run->start_ns, run_ns(run)};
            if (call)
                entry = (struct entry){kind ? ANY_THREAD : call_site(profile, layer, call)->thread, call->start_ns,
                                       run_ns(run)};
            /* A run that a graph replays has no launch, and only where it starts tells whose it is. */
            if (!run->hidden && (kind == 2) == !call && array_add(store, entries, entry))
                return -1;
        }
    }
    if (array_add(store, entries, (struct entry){UINT64_MAX, 0, 0}) || sort_entries(store, entries->at, entries->count))
        return -1;
    int64_t total_ns = 0;
    array_each(entry, entries) {
        total_ns += entry->before_ns;
        entry->before_ns = total_ns - entry->before_ns;
    }
    return 0;
}

static const struct entry *first_entry(const entry_array *entries, uint64_t lane, int64_t ns)
{
    size_t low = 0, high = entries->count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (sort_entries_before(&entries->at[middle], &(struct entry){lane, ns, 0}))
            low = middle + 1;
        else
            high = middle;
    }
    return &entries->at[low];
}

static void add_entries(struct cost *cost, const entry_array *entries, uint64_t lane, int64_t from_ns, int64_t to_ns)
{
    const struct entry *first = first_entry(entries, lane, from_ns), *end = first_entry(entries, lane, to_ns);
    cost->kernels += end - first;
    cost->device_ns += end->before_ns - first->before_ns;
}

int ask_ranges(struct report *report, const struct profile *profile)
{
    struct costs costs = {0};
    entry_array entries = {0};
    if (profile->ranges.count && list_entries(profile, &entries))
        return -1;
    for (size_t i = 0; entries.count && i < profile->ranges.count; i++) {
        const struct marked_range *range = &profile->ranges.at[i];
        uint32_t index = cost_index(profile->store, &costs, UNKNOWN_TEXT, range->name);
        if (index == NO_INDEX)
            return -1;
        struct cost *cost = &costs.all.at[index];
        cost->count++;
        cost->host_ns += range->end_ns - range->start_ns;
        /* A thread that never launches hands its work to one that does. */
        bool launches = first_entry(&entries, range->thread, INT64_MIN)->lane == range->thread;
        add_entries(cost, &entries, launches ? range->thread : ANY_THREAD, range->start_ns, range->end_ns);
        if (range->device_start_ns != UNKNOWN)
            add_entries(cost, &entries, FIRST_DEVICE + range->device, range->device_start_ns, range->device_end_ns);
    }
    array_free(profile->store, &entries);
    return answer_costs(answer_for(&report->answers, &ranges_form), profile, &costs);
}
