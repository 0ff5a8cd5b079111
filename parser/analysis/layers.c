/* What a layer costs, and which operators that goes to. Each figure is the median over all layers of a kind. */
#include "common/sort.h"
#include "parser/analysis/report.h"
#include "parser/model/op_roles.h"

enum {
    LEAST_SHARE_PERCENT = 1,
    SLOW_PERCENT = 25, /* more busy time than its like, for a layer to stand out */
    MOST_NOTED = 3,
};

static const struct column layer_columns[] = {
    {"device", "Device", COLUMN_ID, 0},
    {"layer", "Layer", COLUMN_ID, 0},
    {"direction", "Direction", COLUMN_TEXT, 0},
    {"repeats", "In a step", COLUMN_COUNT, 0},
    {"kernels", "Kernels", COLUMN_COUNT, 0},
    {"busy_us", "Busy", COLUMN_TIME, 0},
    {"span_us", "Span", COLUMN_TIME, 0},
    {"count", "Count", COLUMN_COUNT, COLUMN_DETAIL},
    {"total_us", "Total", COLUMN_TIME, 0},
    {"share_percent", "Share", COLUMN_PERCENT, 0},
    {"first_kernel", "Begins with", COLUMN_TEXT, COLUMN_DETAIL},
    {"costliest", "Costliest", COLUMN_TEXT, 0},
};
static const struct form layers_form = {.key = "layers",
                                        .title = "Layers",
                                        .when_empty = "no stretch of kernels repeats within a step",
                                        COLUMNS(layer_columns)};

static const struct column cost_columns[] = {
    {"device", "Device", COLUMN_ID, 0},        {"layer", "Layer", COLUMN_ID, 0},
    {"type", "Type", COLUMN_TEXT, 0},          {"kernels", "Kernels", COLUMN_REAL, 0},
    {"mean_us", "In a layer", COLUMN_TIME, 0}, {"share_percent", "Share", COLUMN_PERCENT, 0},
    {"total_us", "Total", COLUMN_TIME, 0},
};
static const struct form costs_form = {
    .key = "layer_operators", .title = "A layer's operators", .when_empty = "no layers", COLUMNS(cost_columns)};

struct layer_work {
    int64_t kernels, busy_ns, busy_until_ns;
    uint32_t first_op;
};

struct cost {
    uint32_t kind;
    string_id type;
    int64_t kernels, total_ns;
    bool is_shown, is_backward;
};
DEFINE_SORT(sort_costs, struct cost, BY_FIELD(kind, a->total_ns > b->total_ns))

struct member {
    uint32_t kind, layer;
};
DEFINE_SORT(sort_members, struct member, a->kind < b->kind)

struct layer_sums {
    const struct model *model;
    const struct device *device;
    struct layer_work *work; /* by layer */
    ARRAY(struct cost) costs;
    struct member *members; /* all layers, by kind and then in order */
    int64_t *values;        /* room for a figure of each layer */
    int64_t device_ns;
};

/* Kernels that overlap count once. Without start times we must take it that none do. */
static void add_to_layer(struct layer_work *work, struct operator_run run, bool has_times)
{
    int64_t from_ns = has_times ? MAX(run.start_ns, work->busy_until_ns) : run.start_ns;
    work->busy_ns += MAX(run.end_ns - from_ns, 0);
    work->busy_until_ns = MAX(work->busy_until_ns, run.end_ns);
    work->kernels++;
}

static int sum_operators(struct layer_sums *sums)
{
    const struct model *model = sums->model;
    const struct device *device = sums->device;
    struct map places = {0};
    struct layer_work all = {0};
    for (size_t row = 0; row < device->operators.count; row++) {
        struct operator_run run = operator_at(device, row);
        uint32_t layer = operator_layer(device, row);
        if (operator_visibility(device, row) == ROW_REPEATED)
            continue;
        add_to_layer(&all, run, !model_lacks(model, PART_TIMES));
        if (layer == NO_INDEX)
            continue;
        const struct op *op = run_op(model, run);
        if (!sums->work[layer].kernels)
            sums->work[layer].first_op = run_op_index(model, run);
        add_to_layer(&sums->work[layer], run, !model_lacks(model, PART_TIMES));
        uint32_t kind = device->layers.at[layer].kind;
        uint32_t place =
            map_intern(model->store, &places, (uint64_t)kind << 32 | op_type(op), &sums->costs,
                       (struct cost){.kind = kind, .type = op_type(op), .is_backward = op_is_backward(model, op)});
        if (place == NO_INDEX)
            return -1;
        sums->costs.at[place].kernels++;
        sums->costs.at[place].total_ns += run_ns(run);
        sums->costs.at[place].is_shown |= !operator_is_hidden(device, row);
    }
    sums->device_ns = all.busy_ns;
    map_free(model->store, &places);
    return sort_costs(model->store, sums->costs.at, sums->costs.count);
}

/* The layers of one kind, and what they cost. */
struct kind {
    const struct member *members;
    size_t count;
    const struct cost *costs;
    size_t cost_count;
    int64_t total_ns;
};

enum measure { KERNELS, BUSY, SPAN };

static int64_t median_figure(const struct layer_sums *sums, const struct kind *kind, enum measure figure)
{
    for (size_t i = 0; i < kind->count; i++) {
        const struct layer *layer = &sums->device->layers.at[kind->members[i].layer];
        const struct layer_work *work = &sums->work[kind->members[i].layer];
        const int64_t figures[] = {
            [KERNELS] = work->kernels, [BUSY] = work->busy_ns, [SPAN] = layer->end_ns - layer->start_ns};
        sums->values[i] = figures[figure];
    }
    return median_of(sums->values, kind->count);
}

/* Over the steps that have this kind at all: a prefill's layers are not a decoding step's. */
static int64_t median_repeats(const struct layer_sums *sums, const struct kind *kind)
{
    size_t steps = 0;
    for (size_t i = 0; i < kind->count; i++) {
        uint32_t number = sums->device->layers.at[kind->members[i].layer].number;
        steps += number == 0;
        sums->values[steps - 1] = number + 1;
    }
    return select_value(sums->values, steps, steps / 2);
}

/* A place in the stack stands out if its layer is slower than the others of its step in most steps. */
static int note_slow_layers(struct answer *answer, const struct layer_sums *sums, const struct kind *kind)
{
    struct place {
        int64_t count, slow, excess_ns;
    } *places = store_alloc(sums->model->store, kind->count, sizeof *places);
    if (!places)
        return -1;
    for (size_t first = 0, end; first < kind->count; first = end) {
        for (end = first + 1; end < kind->count && sums->device->layers.at[kind->members[end].layer].number;)
            end++;
        struct kind of_step = {.members = kind->members + first, .count = end - first};
        int64_t usual_ns = median_figure(sums, &of_step, BUSY);
        for (size_t i = 0; i < of_step.count; i++) {
            int64_t excess_ns = sums->work[of_step.members[i].layer].busy_ns - usual_ns;
            places[i].count++;
            places[i].slow += of_step.count > 2 && excess_ns > usual_ns / 100 * SLOW_PERCENT;
            places[i].excess_ns += excess_ns;
        }
    }
    for (size_t i = 0, noted = 0; i < kind->count && noted < MOST_NOTED; i++) {
        if (2 * places[i].slow <= places[i].count)
            continue;
        answer_note(answer, "On device %u, repeat %zu of layer %u is busy for %s longer than the others.",
                    sums->device->id, i, kind->members->kind, TIME_TEXT(places[i].excess_ns / places[i].count));
        noted++;
    }
    store_free(sums->model->store, places);
    return 0;
}

static const char *direction_of(const struct layer_sums *sums, const struct kind *kind)
{
    for (size_t i = 0; i < kind->cost_count; i++)
        if (kind->costs[i].is_backward)
            return "backward";
    /* In inference there is no other direction, and in a model of unknown kernels we cannot tell. */
    array_each(cost, &sums->costs)
        if (cost->is_backward)
            return "forward";
    return NULL;
}

static int answer_kind(struct report *report, const struct layer_sums *sums, const struct kind *kind)
{
    const struct model *model = sums->model;
    const struct layer_work *first = &sums->work[kind->members->layer];
    struct answer *answer = answer_for(&report->answers, &layers_form);
    int64_t span_ns = model_lacks(model, PART_TIMES) ? UNKNOWN : median_figure(sums, kind, SPAN);
    int64_t repeats = median_repeats(sums, kind), kernels = median_figure(sums, kind, KERNELS);
    int64_t busy_ns = median_figure(sums, kind, BUSY), kernel_ns = 0;
    answer_row(answer, WHOLE(sums->device->id), WHOLE(kind->members->kind), TEXT(direction_of(sums, kind)),
               WHOLE(repeats), WHOLE(kernels), WHOLE(busy_ns), WHOLE(span_ns), WHOLE(kind->count),
               WHOLE(kind->total_ns), REAL(percent_of(kind->total_ns, sums->device_ns)),
               TEXT(model_text(model, model->ops.at[first->first_op].name)),
               TEXT(model_text(model, kind->costs->type)));
    for (size_t i = 0; i < kind->cost_count; i++)
        kernel_ns += kind->costs[i].total_ns;
    for (const struct cost *cost = kind->costs; cost < kind->costs + kind->cost_count; cost++)
        if (cost->is_shown)
            answer_row(answer_for(&report->answers, &costs_form), WHOLE(sums->device->id), WHOLE(cost->kind),
                       TEXT(model_text(model, cost->type)), REAL((double)cost->kernels / (double)kind->count),
                       WHOLE(mean_of(cost->total_ns, (int64_t)kind->count)),
                       REAL(percent_of(cost->total_ns, kernel_ns)), WHOLE(cost->total_ns));
    return note_slow_layers(answer, sums, kind);
}

static int answer_kinds(struct report *report, const struct layer_sums *sums)
{
    const struct member *members_end = sums->members + sums->device->layers.count;
    const struct cost *costs_end = sums->costs.at + sums->costs.count;
    struct kind kind = {.members = sums->members, .costs = sums->costs.at};
    while (kind.members < members_end) {
        for (; kind.members + kind.count < members_end && kind.members[kind.count].kind == kind.members->kind;
             kind.count++)
            kind.total_ns += sums->work[kind.members[kind.count].layer].busy_ns;
        while (kind.costs + kind.cost_count < costs_end && kind.costs[kind.cost_count].kind == kind.members->kind)
            kind.cost_count++;
        bool matters = kind.cost_count && kind.total_ns >= sums->device_ns / 100 * LEAST_SHARE_PERCENT;
        if (matters && answer_kind(report, sums, &kind))
            return -1;
        kind = (struct kind){.members = kind.members + kind.count, .costs = kind.costs + kind.cost_count};
    }
    return 0;
}

static int answer_device(struct report *report, const struct device *device)
{
    struct store *store = report->model->store;
    struct layer_sums sums = {
        .model = report->model,
        .device = device,
        .work = store_alloc(store, device->layers.count, sizeof *sums.work),
        .members = store_alloc(store, device->layers.count, sizeof *sums.members),
        .values = store_alloc(store, device->layers.count, sizeof *sums.values),
    };
    if (!sums.work || !sums.members || !sums.values || sum_operators(&sums))
        return -1;
    for (uint32_t i = 0; i < device->layers.count; i++)
        sums.members[i] = (struct member){.kind = device->layers.at[i].kind, .layer = i};
    if (sort_members(store, sums.members, device->layers.count) || answer_kinds(report, &sums))
        return -1;
    store_free(store, sums.work);
    store_free(store, sums.members);
    store_free(store, sums.values);
    array_free(store, &sums.costs);
    return 0;
}

int ask_layers(struct report *report)
{
    if (!report_wants(report, SECTION_LAYERS) && !report_wants(report, SECTION_LAYER_OPERATORS))
        return 0;
    struct answer *layers = answer_for(&report->answers, &layers_form);
    struct answer *costs = answer_for(&report->answers, &costs_form);
    array_each(device, &report->model->devices)
        if (device->layers.count && answer_device(report, device))
            return -1;
    answer_sort(layers, "total_us");
    answer_sort(costs, "total_us");
    return 0;
}
