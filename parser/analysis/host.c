/* What the host's calls and marked ranges cost on the device. */
#include "common/sort.h"
#include "parser/analysis/report.h"
#include "parser/model/host_calls.h"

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
static const struct form calls_form = {.key = "calls",
                                       .title = "Device time per call",
                                       .when_empty = "the input has no host calls",
                                       COLUMNS(cost_columns)};
static const struct form ranges_form = {.key = "ranges",
                                        .title = "Device time per marked range",
                                        .when_empty = "none were marked",
                                        .columns = cost_columns + 1,
                                        .column_count = COUNT_OF(cost_columns) - 1};

struct cost {
    string_id level, name;
    int64_t count, host_ns, kernels, device_ns;
    size_t latest_run;     /* so that calls of one name which nest count a run once */
    bool launches_kernels; /* it is one of the runtime's calls for that, such as aclrtLaunchKernel */
};

struct costs {
    const struct model *model;
    ARRAY(struct cost) all;
    struct map index;
    size_t run_count;
};

static bool costs_more(const struct cost *a, const struct cost *b)
{
    return a->device_ns != b->device_ns ? a->device_ns > b->device_ns : a->host_ns > b->host_ns;
}
DEFINE_SORT(sort_costs, struct cost, costs_more(a, b))

/* NO_INDEX without memory. */
static uint32_t cost_index(struct costs *costs, string_id level, string_id name)
{
    struct store *store = costs->model->store;
    uint32_t *place = map_slot(store, &costs->index, (uint64_t)level << 32 | name);
    if (!place)
        return NO_INDEX;
    if (*place == NO_INDEX) {
        const char *text = model_text(costs->model, name);
        struct cost cost = {.level = level,
                            .name = name,
                            .launches_kernels = strcasestr(text, "launch") && strcmp(text, "launch") != 0};
        if (!array_add(store, &costs->all, cost))
            *place = (uint32_t)costs->all.count - 1;
    }
    return *place;
}

static int answer_costs(struct answer *answer, const struct costs *costs)
{
    const struct model *model = costs->model;
    if (!answer || sort_costs(model->store, costs->all.at, costs->all.count))
        return -1;
    array_each(cost, &costs->all) {
        if (cost->name == UNKNOWN_TEXT && answer->form.columns == cost_columns)
            continue;
        union value row[] = {TEXT(model_text(model, cost->level)),
                             TEXT(model_text(model, cost->name)),
                             WHOLE(cost->count),
                             WHOLE(cost->host_ns),
                             WHOLE(cost->kernels),
                             WHOLE(cost->device_ns),
                             WHOLE(mean_of(cost->device_ns, cost->count))};
        answer_append(answer, row + COUNT_OF(row) - answer->form.column_count, answer->form.column_count);
    }
    return 0;
}

struct nested_call {
    uint32_t cost, parent;
    /* Of a call that kernels are tied to: the next of the runtime's launches within it. Of such a launch: the one
     * after. */
    uint32_t next_launch;
};

/* Counts each call, and finds the one around it on its thread. */
static int nest_calls(struct costs *costs, enum host_layer layer, struct nested_call *nested)
{
    const struct model *model = costs->model;
    struct map latest_of_thread = {0};
    for (uint32_t i = 0; i < host_call_count(model, layer); i++) {
        struct host_call call = host_call_at(model, layer, i);
        uint32_t cost = cost_index(costs, call.level, call.name);
        uint32_t *latest = map_slot(model->store, &latest_of_thread, call.thread);
        if (cost == NO_INDEX || !latest)
            return -1;
        uint32_t parent = *latest;
        while (parent != NO_INDEX && host_call_at(model, layer, parent).end_ns < call.end_ns)
            parent = nested[parent].parent;
        nested[i] = (struct nested_call){.cost = cost, .parent = parent, .next_launch = NO_INDEX};
        *latest = i;
        costs->all.at[cost].count++;
        costs->all.at[cost].host_ns += call.end_ns - call.start_ns;
    }
    map_free(model->store, &latest_of_thread);
    return 0;
}

/*
 * CANN ties a kernel to its operator's Node@launch, and the runtime's call that really launches it lies within that.
 * This chains the innermost such calls to the tied call around them, in order.
 */
static int chain_launches(const struct costs *costs, struct nested_call *nested)
{
    enum { IS_TIED = 1, HAS_INNER_LAUNCH = 2 };
    const struct model *model = costs->model;
    uint8_t *marks = store_alloc(model->store, model->calls.count + 1, sizeof *marks);
    if (!marks)
        return -1;
    array_each(device, &model->devices) {
        for (size_t row = 0; row < device->operators.count; row++) {
            struct operator_run run = operator_at(device, row);
            uint32_t call = launching_call(model, LAYER_API, run);
            if (call != NO_INDEX)
                marks[call] = IS_TIED;
        }
    }
    for (uint32_t i = (uint32_t)model->calls.count; i-- > 0;) {
        if (marks[i] || !costs->all.at[nested[i].cost].launches_kernels)
            continue;
        uint32_t outer = nested[i].parent;
        for (; outer != NO_INDEX && !marks[outer]; outer = nested[outer].parent)
            marks[outer] = HAS_INNER_LAUNCH;
        if (outer == NO_INDEX || marks[outer] != IS_TIED)
            continue;
        nested[i].next_launch = nested[outer].next_launch;
        nested[outer].next_launch = i;
    }
    store_free(model->store, marks);
    return 0;
}

/* Kernels take the launches within their call in turn, and the last launch stands for any further ones. */
static uint32_t take_innermost(struct nested_call *nested, uint32_t call)
{
    uint32_t launch = nested[call].next_launch;
    if (launch == NO_INDEX)
        return call;
    if (nested[launch].next_launch != NO_INDEX)
        nested[call].next_launch = nested[launch].next_launch;
    return launch;
}

/* A run counts for the call that launched it and for each call around that one. */
static void charge_run(struct costs *costs, const struct nested_call *nested, uint32_t call, int64_t ns)
{
    costs->run_count++;
    for (; call != NO_INDEX; call = nested[call].parent) {
        struct cost *cost = &costs->all.at[nested[call].cost];
        if (cost->latest_run == costs->run_count)
            continue;
        cost->latest_run = costs->run_count;
        cost->kernels++;
        cost->device_ns += ns;
    }
}

static int add_call_costs(struct costs *costs, enum host_layer layer)
{
    const struct model *model = costs->model;
    struct nested_call *nested = store_resize(model->store, NULL, host_call_count(model, layer) + 1, sizeof *nested);
    if (!nested || nest_calls(costs, layer, nested) || (layer == LAYER_API && chain_launches(costs, nested)))
        return -1;
    array_each(device, &model->devices) {
        for (size_t row = 0; row < device->operators.count; row++) {
            struct operator_run run = operator_at(device, row);
            uint32_t call = launching_call(model, layer, run);
            if (call != NO_INDEX)
                call = take_innermost(nested, call);
            if (!operator_is_hidden(device, row))
                charge_run(costs, nested, call, run_ns(run));
        }
    }
    store_free(model->store, nested);
    return 0;
}

/* The outermost layer that knows who launched a run. False if none does. */
static bool find_launch(const struct model *model, struct operator_run run, struct host_call *launch)
{
    for (enum host_layer layer = HOST_LAYERS; layer-- > 0;) {
        uint32_t index = launching_call(model, layer, run);
        if (index != NO_INDEX) {
            *launch = host_call_at(model, layer, index);
            return true;
        }
    }
    return false;
}

int ask_calls(struct report *report)
{
    const struct model *model = report->model;
    struct costs costs = {.model = model};
    struct answer *answer = answer_for(&report->answers, &calls_form);
    if (add_call_costs(&costs, LAYER_FRAMEWORK) || add_call_costs(&costs, LAYER_API) || answer_costs(answer, &costs))
        return -1;
    size_t untied = 0;
    array_each(device, &model->devices)
        for (size_t row = 0; row < device->operators.count; row++)
            untied += !operator_is_hidden(device, row) &&
                      !find_launch(model, operator_at(device, row), &(struct host_call){0});
    if (untied && answer_rows(answer))
        answer_note(answer, "%s kernels, such as those that a graph replays, are tied to no call.", COUNT_TEXT(untied));
    return 0;
}

/* A run on one of three kinds of lane: its launch on its thread, that on any thread, or its start on its device. */
struct entry {
    uint64_t lane;
    int64_t ns, before_ns; /* until they are summed, the run's duration */
};
typedef ARRAY(struct entry) entry_array;

static bool is_before(const struct entry *entry, uint64_t lane, int64_t ns)
{
    return entry->lane != lane ? entry->lane < lane : entry->ns < ns;
}
DEFINE_SORT(sort_entries, struct entry, is_before(a, b->lane, b->ns))

enum lane_kind { ON_OWN_THREAD, ON_ANY_THREAD, ON_DEVICE, LANE_KINDS };

static uint64_t lane_of_kind(enum lane_kind kind, uint32_t id)
{
    return (uint64_t)kind << 32 | id;
}

/* A run that a graph replays has no launch, and only where it starts tells whose it is. */
static int add_entries(const struct model *model, const struct device *device, enum lane_kind kind,
                       entry_array *entries)
{
    for (size_t row = 0; row < device->operators.count; row++) {
        struct operator_run run = operator_at(device, row);
        struct host_call launch = {.start_ns = run.start_ns, .thread = device->id};
        if (operator_is_hidden(device, row) || find_launch(model, run, &launch) == (kind == ON_DEVICE))
            continue;
        struct entry entry = {.lane = lane_of_kind(kind, kind == ON_ANY_THREAD ? 0 : launch.thread),
                              .ns = launch.start_ns,
                              .before_ns = run_ns(run)};
        if (array_add(model->store, entries, entry))
            return -1;
    }
    return 0;
}

static int list_entries(const struct model *model, entry_array *entries)
{
    for (enum lane_kind kind = 0; kind < LANE_KINDS; kind++)
        array_each(device, &model->devices)
            if (add_entries(model, device, kind, entries))
                return -1;
    if (array_add(model->store, entries, (struct entry){.lane = UINT64_MAX}) ||
        sort_entries(model->store, entries->at, entries->count))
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
    return &entries->at[COUNT_LEADING(entry, entries, is_before(entry, lane, ns))];
}

static void charge_range(struct cost *cost, const entry_array *entries, uint64_t lane, int64_t from_ns, int64_t to_ns)
{
    const struct entry *first = first_entry(entries, lane, from_ns), *end = first_entry(entries, lane, to_ns);
    cost->kernels += end - first;
    cost->device_ns += end->before_ns - first->before_ns;
}

static int add_host_ranges(struct costs *costs, const entry_array *entries, struct map *costs_by_id)
{
    array_each(mark, &costs->model->user_marks) {
        if (mark->end_ns <= mark->start_ns)
            continue;
        uint32_t index = cost_index(costs, UNKNOWN_TEXT, mark->message);
        if (index == NO_INDEX || (mark->is_extended && map_put(costs->model->store, costs_by_id, mark->id, index)))
            return -1;
        struct cost *cost = &costs->all.at[index];
        cost->count++;
        cost->host_ns += mark->end_ns - mark->start_ns;
        /* A thread that never launches hands its work to one that does. */
        uint64_t lane = lane_of_kind(ON_OWN_THREAD, mark->thread);
        if (first_entry(entries, lane, INT64_MIN)->lane != lane)
            lane = lane_of_kind(ON_ANY_THREAD, 0);
        charge_range(cost, entries, lane, mark->start_ns, mark->end_ns);
    }
    return 0;
}

/* A range that a graph replays counts once for each passage of a stream, and its time on the host only once. */
static int add_passages(struct costs *costs, const entry_array *entries, const struct map *costs_by_id)
{
    struct map passed = {0};
    array_each(device, &costs->model->devices) {
        array_each(passage, &device->ranges) {
            uint32_t index = map_get(costs_by_id, passage->id);
            if (index == NO_INDEX || passage->end_ns <= passage->start_ns)
                continue;
            struct cost *cost = &costs->all.at[index];
            cost->count += map_get(&passed, passage->id) != NO_INDEX;
            charge_range(cost, entries, lane_of_kind(ON_DEVICE, device->id), passage->start_ns, passage->end_ns);
            if (map_put(costs->model->store, &passed, passage->id, 0))
                return -1;
        }
    }
    return 0;
}

int ask_ranges(struct report *report)
{
    const struct model *model = report->model;
    struct costs costs = {.model = model};
    entry_array entries = {0};
    struct map costs_by_id = {0};
    if (model->user_marks.count && (list_entries(model, &entries) || add_host_ranges(&costs, &entries, &costs_by_id) ||
                                    add_passages(&costs, &entries, &costs_by_id)))
        return -1;
    array_free(model->store, &entries);
    return answer_costs(answer_for(&report->answers, &ranges_form), &costs);
}
