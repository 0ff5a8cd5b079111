#include "parser/analysis/side.h"

#include "parser/analysis/report.h"
#include "parser/analysis/waits.h"
#include "parser/model/memory_curve.h"

enum { MOST_PLACED_KERNELS = 1 << 16, OVERLONG_PERCENT = 20 };

struct adding {
    struct side *side;
    const struct model *model;
    const struct device *device;
    uint32_t *type_of_op;
    int64_t longest_period_ns; /* of the device; 0 if no step has one */
    size_t usable_steps;       /* those that the task log covers; all if it covers none, for their times */
};

void side_init(struct side *side, struct strings *strings, const char *path, enum grouping grouping)
{
    *side = (struct side){0};
    pool_init(&side->pool, strings, path, grouping);
}

const struct type_use *side_type(const struct side *side, string_id type)
{
    uint32_t index = type < side->type_index.count ? side->type_index.at[type] : NO_INDEX;
    return index == NO_INDEX ? NULL : &side->types.at[index];
}

/* Adds the type if it is new. NO_INDEX without memory. */
static uint32_t index_of_type(struct side *side, const struct type_use *first)
{
    while (side->type_index.count <= first->type)
        if (array_add(side->pool.store, &side->type_index, NO_INDEX))
            return NO_INDEX;
    uint32_t *index = &side->type_index.at[first->type];
    if (*index == NO_INDEX && !array_add(side->pool.store, &side->types, *first))
        *index = (uint32_t)side->types.count - 1;
    return *index;
}

/* NULL without memory. */
static struct type_use *use_of(struct adding *adding, struct operator_run run)
{
    const struct model *model = adding->model;
    struct side *side = adding->side;
    uint32_t *index = &adding->type_of_op[run_op_index(model, run)];
    if (*index == NO_INDEX) {
        const struct framework_op *caller = calling_op(model, run);
        struct type_use first = {
            .type = intern(side->pool.strings, model_text(model, op_type(run_op(model, run)))),
            .caller = caller ? intern(side->pool.strings, model_text(model, caller->name)) : UNKNOWN_TEXT,
            .communicates = !(run_op(model, run)->flags & OP_COMPUTES),
        };
        *index = index_of_type(side, &first);
    }
    return *index == NO_INDEX ? NULL : &side->types.at[*index];
}

/* The last step has no period, and beside steps that have one it would seem short, unless it is overlong even so. */
static bool is_measured(const struct adding *adding, uint32_t index)
{
    if (index >= adding->usable_steps)
        return false;
    const struct step *step = &adding->device->steps.at[index];
    int64_t longest_ns = adding->longest_period_ns;
    return step->period_ns || !longest_ns ||
           step_ns(adding->model, step) > longest_ns + longest_ns / 100 * OVERLONG_PERCENT;
}

static int add_duration(const struct adding *adding, struct step step)
{
    step.period_ns = 0;
    int64_t ns = step_ns(adding->model, &step);
    return ns == UNKNOWN ? 0 : array_add(adding->side->pool.store, &adding->side->step_durations_ns, ns);
}

static void add_amount(struct amount *amount, int64_t ns)
{
    amount->count++;
    amount->ns += ns;
}

/* Sums the kernels' time of each step, of each layer and of the device. */
static int add_rows(struct adding *adding, int64_t *steps_ns, int64_t *layers_ns, int64_t *device_ns)
{
    const struct device *device = adding->device;
    struct side *side = adding->side;
    bool takes_order = !side->order.count;
    uint32_t middle_step = device->steps.count ? (uint32_t)device->steps.count / 2 : NO_INDEX;
    for (size_t row = 0; row < device->operators.count; row++) {
        if (operator_is_hidden(device, row))
            continue;
        struct operator_run run = operator_at(device, row);
        uint32_t step = operator_step(device, row), layer = operator_layer(device, row);
        struct type_use *use = use_of(adding, run);
        if (!use)
            return -1;
        add_amount(&use->in[PER_RUN], run_ns(run));
        if (is_measured(adding, step))
            add_amount(&use->in[PER_STEP], run_ns(run));
        *device_ns += run_ns(run);
        if (step != NO_INDEX)
            steps_ns[step] += run_ns(run);
        if (layer != NO_INDEX)
            layers_ns[layer] += run_ns(run);
        if (takes_order && step == middle_step && side->order.count < MOST_PLACED_KERNELS &&
            array_add(side->pool.store, &side->order, (struct placed_kernel){.type = use->type, .ns = run_ns(run)}))
            return -1;
    }
    return 0;
}

static int add_unit(struct store *store, struct unit_sums *sums, struct split split)
{
    sums->count++;
    if (split.whole_ns == UNKNOWN)
        return 0;
    split_add(&sums->split, split);
    return array_add(store, &sums->times_ns, split.whole_ns);
}

static int add_steps(const struct adding *adding, const struct activity *activity, const int64_t *steps_ns)
{
    struct store *store = adding->side->pool.store;
    struct unit_sums *sums = &adding->side->sums[PER_STEP];
    struct activity_walk walk = {.activity = activity};
    for (uint32_t i = 0; i < adding->device->steps.count; i++) {
        struct step period = adding->device->steps.at[i];
        /* A task log may end before the step trace does, and the steps after it did not get faster. */
        if (steps_ns[i] && array_add(store, &sums->device_times_ns, steps_ns[i]))
            return -1;
        if (add_duration(adding, period))
            return -1;
        if (!is_measured(adding, i))
            continue;
        if (period.period_ns)
            period.end_ns = period.start_ns + period.period_ns;
        struct split split = activity_of_step(&walk, &period);
        if (split.whole_ns != UNKNOWN && split.compute_ns == UNKNOWN)
            split = (struct split){0};
        if (split.whole_ns != UNKNOWN) {
            split.whole_ns = step_ns(adding->model, &period);
            split.idle_ns = split.whole_ns - split.compute_ns - split.exposed_ns;
        }
        if (add_unit(store, sums, split))
            return -1;
    }
    return 0;
}

static int add_layers(struct side *side, const struct device *device, const int64_t *layers_ns)
{
    for (size_t i = 0; i < device->layers.count; i++) {
        const struct layer *layer = &device->layers.at[i];
        uint32_t index = map_intern(side->pool.store, &side->layer_index, (uint64_t)layer->kind << 32 | layer->number,
                                    &side->layers, (struct layer_times){.kind = layer->kind, .number = layer->number});
        if (index == NO_INDEX || array_add(side->pool.store, &side->layers.at[index].ns, layers_ns[i]))
            return -1;
    }
    return 0;
}

static void add_peaks(struct side *side, const struct model *model, uint32_t device_id)
{
    for (struct memory_curve curve = {.model = model, .device_id = device_id}; curve.kind < PEAK_KINDS; curve.kind++) {
        struct memory_point point;
        for (size_t cursor = 0; memory_curve_next(&curve, &cursor, &point);)
            side->peak_bytes[curve.kind] = MAX(side->peak_bytes[curve.kind], point.bytes);
    }
}

static int add_device(struct adding *adding, const struct activity *activity)
{
    const struct model *model = adding->model;
    const struct device *device = activity->device;
    struct side *side = adding->side;
    int64_t *steps_ns = store_alloc(model->store, device->steps.count + 1, sizeof *steps_ns);
    int64_t *layers_ns = store_alloc(model->store, device->layers.count + 1, sizeof *layers_ns);
    int64_t device_ns = 0;
    adding->device = device;
    adding->usable_steps = activity->logged_steps ? activity->logged_steps : device->steps.count;
    adding->longest_period_ns = 0;
    array_each(step, &device->steps)
        adding->longest_period_ns = MAX(adding->longest_period_ns, step->period_ns);
    side->has_periods |= adding->longest_period_ns > 0;
    side->has_inferred_steps |= device->steps_are_inferred;
    add_peaks(side, model, device->id);
    if (!steps_ns || !layers_ns || add_rows(adding, steps_ns, layers_ns, &device_ns) ||
        add_steps(adding, activity, steps_ns) || add_layers(side, device, layers_ns))
        return -1;
    store_free(model->store, steps_ns);
    store_free(model->store, layers_ns);
    if (!device->operators.count)
        return 0;
    if (array_add(side->pool.store, &side->sums[PER_RUN].device_times_ns, device_ns))
        return -1;
    return add_unit(side->pool.store, &side->sums[PER_RUN], activity_total(activity));
}

int side_add(struct side *side, const struct model *model, int64_t rank)
{
    size_t known = side->pool.kinship.all.count;
    if (pool_add(&side->pool, model, rank))
        return -1;
    if (side->pool.kinship.all.count == known)
        return 0;
    struct adding adding = {.side = side, .model = model, .type_of_op = store_indexes(model->store, model->ops.count)};
    const struct activity *activities = activities_make(model);
    if (!adding.type_of_op || !activities)
        return -1;
    for (size_t i = 0; i < model->devices.count; i++)
        if (add_device(&adding, &activities[i]))
            return -1;
    return 0;
}
