/*
 * Gives a run's kernels the counters of another pass of the same program. Only a stream runs its kernels in the same
 * order each time, so they are paired stream by stream, up to the first that differs.
 */
#include <math.h>

#include "common/sort.h"
#include "parser/model/pmu.h"

struct kernel {
    uint32_t task;
    uint16_t stream;
};
typedef ARRAY(struct kernel) kernel_array;
DEFINE_SORT(sort_kernels, struct kernel, BY_FIELD(stream, a->task < b->task))

/* Some kernels of one device in one pass, by stream and then by start. */
struct kernels {
    const struct model *model;
    const struct device *device;
    const struct kernel *at;
    size_t count;
};

struct joining {
    struct model *model;
    const struct model *other;
    struct model before;         /* shares all with the model, but keeps its former plan */
    size_t sources[PMU_COLUMNS]; /* for each added column, its index in the other's plan */
    size_t kept_columns;
    bool is_damaged;
    uint64_t kernel_count, joined_count;
    char parting[640]; /* where the passes first differ, or "" */
    int64_t parting_ns;
};

static const struct task *task_at(struct kernels kernels, size_t index)
{
    return &kernels.device->tasks.at[kernels.at[index].task];
}

static int list_kernels(struct store *store, struct kernels *kernels, kernel_array *list)
{
    for (uint32_t i = 0; kernels->device && i < kernels->device->tasks.count; i++) {
        const struct task *task = &kernels->device->tasks.at[i];
        bool computes = task_op(kernels->model, task)->flags & OP_COMPUTES && !(task->flags & TASK_WRAPPER);
        if (computes && array_add(store, list, (struct kernel){.task = i, .stream = task->stream}))
            return -1;
    }
    kernels->at = list->at;
    kernels->count = list->count;
    return sort_kernels(store, list->at, list->count);
}

static size_t count_streams(struct kernels kernels)
{
    size_t count = 0;
    for (size_t i = 0; i < kernels.count; i++)
        count += !i || kernels.at[i].stream != kernels.at[i - 1].stream;
    return count;
}

/* Past every id if none is left. */
static uint32_t next_stream(struct kernels kernels)
{
    return kernels.count ? kernels.at[0].stream : UINT32_MAX;
}

/* Takes that stream's kernels off the front. */
static struct kernels take_stream(struct kernels *rest, uint32_t stream)
{
    struct kernels taken = *rest;
    for (taken.count = 0; rest->count && rest->at->stream == stream; taken.count++) {
        rest->at++;
        rest->count--;
    }
    return taken;
}

static bool are_alike(struct kernels ours, struct kernels theirs, size_t index)
{
    const struct op *a = task_op(ours.model, task_at(ours, index)), *b = task_op(theirs.model, task_at(theirs, index));
    const string_id texts[][2] = {
        {a->name, b->name},
        {a->type, b->type},
        {a->core_type, b->core_type},
        {a->tensors[INPUTS].shapes, b->tensors[INPUTS].shapes},
        {a->tensors[INPUTS].data_types, b->tensors[INPUTS].data_types},
        {a->tensors[OUTPUTS].shapes, b->tensors[OUTPUTS].shapes},
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (strcmp(model_text(ours.model, texts[i][0]), model_text(theirs.model, texts[i][1])) != 0)
            return false;
    return a->blocks == b->blocks;
}

static const char *name_at(struct kernels kernels, size_t index)
{
    return index < kernels.count ? model_text(kernels.model, task_name(kernels.model, task_at(kernels, index)))
                                 : "nothing";
}

/* Keeps the earliest. */
static void record_parting(struct joining *joining, struct kernels ours, struct kernels theirs, size_t index)
{
    int64_t ns = index < ours.count ? task_at(ours, index)->start_ns : INT64_MAX;
    if (*joining->parting && ns >= joining->parting_ns)
        return;
    const char *our_name = name_at(ours, index), *their_name = name_at(theirs, index);
    joining->parting_ns = ns;
    snprintf(joining->parting, sizeof joining->parting,
             "kernel %zu of stream %u on device %u, where it ran %.200s%s and the first ran %.200s", index + 1,
             next_stream(ours.count ? ours : theirs), ours.device->id, their_name,
             strcmp(our_name, their_name) == 0 ? " with other tensors or blocks" : "", our_name);
}

static void pair_stream(struct joining *joining, struct kernels ours, struct kernels theirs, uint32_t *partners)
{
    size_t alike = 0;
    while (alike < MIN(ours.count, theirs.count) && are_alike(ours, theirs, alike))
        alike++;
    if (alike < MAX(ours.count, theirs.count)) {
        record_parting(joining, ours, theirs, alike);
        /* Lost kernels may have come before that place, and then like kernels are not the same ones. */
        if (joining->is_damaged)
            alike = 0;
    }
    for (size_t i = 0; i < alike; i++)
        partners[ours.at[i].task] = theirs.at[i].task;
    joining->kernel_count += ours.count;
    joining->joined_count += alike;
}

/* The driver may give a process other stream ids, so equally many streams are paired in order, and others by id. */
static void pair_streams(struct joining *joining, struct kernels ours, struct kernels theirs, uint32_t *partners)
{
    bool by_id = count_streams(ours) != count_streams(theirs);
    while (ours.count || theirs.count) {
        uint32_t our_stream = next_stream(ours), their_stream = next_stream(theirs);
        if (by_id)
            our_stream = their_stream = MIN(our_stream, their_stream);
        pair_stream(joining, take_stream(&ours, our_stream), take_stream(&theirs, their_stream), partners);
    }
}

/* Writes the device's counters anew, under the wider plan. */
static int record_counters(struct joining *joining, struct device *device, const struct device *other_device,
                           const uint32_t *partners)
{
    struct model *model = joining->model;
    struct device before = *device;
    memset(&device->pmu_words, 0, sizeof device->pmu_words);
    for (size_t i = 0; i < device->tasks.count; i++) {
        struct task *task = &device->tasks.at[i];
        const struct task *partner = partners[i] == NO_INDEX ? NULL : &other_device->tasks.at[partners[i]];
        struct pmu_values values, added;
        if (!task->pmu && !partner)
            continue;
        for (size_t column = 0; column < model->pmu->count; column++)
            values.at[column] = NAN;
        pmu_evaluate(&joining->before, &before, task, false, &values);
        if (partner && !pmu_is_implausible(partner) &&
            pmu_evaluate(joining->other, other_device, partner, false, &added))
            for (size_t column = joining->kept_columns; column < model->pmu->count; column++)
                values.at[column] = added.at[joining->sources[column]];
        if (pmu_record(model, device, values.at, &task->pmu))
            return -1;
    }
    array_free(model->store, &before.pmu_words);
    return 0;
}

static int join_device(struct joining *joining, struct device *device)
{
    struct store *store = joining->model->store;
    struct kernels ours = {.model = joining->model, .device = device};
    struct kernels theirs = {.model = joining->other, .device = model_device(joining->other, device->id)};
    kernel_array our_list = {0}, their_list = {0};
    uint32_t *partners = store_indexes(store, device->tasks.count + 1);
    if (!partners || list_kernels(store, &ours, &our_list) || list_kernels(store, &theirs, &their_list))
        return -1;
    pair_streams(joining, ours, theirs, partners);
    array_free(store, &our_list);
    array_free(store, &their_list);
    int result = record_counters(joining, device, theirs.device, partners);
    store_free(store, partners);
    return result;
}

static bool shows_column(const struct pmu_plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->count; i++)
        if (plan->columns[i].shown && strcmp(plan->columns[i].name, name) == 0)
            return true;
    return false;
}

/* A column that several passes have, such as the cycles, stays the earliest one's. False if some find no room. */
static bool add_columns(struct joining *joining, struct pmu_plan *plan, unsigned pass)
{
    for (size_t i = 0; i < joining->other->pmu->count; i++) {
        const struct pmu_column *column = &joining->other->pmu->columns[i];
        if (!column->shown || column->formula == PMU_UNAVAILABLE || shows_column(plan, column->name))
            continue;
        if (plan->count == PMU_COLUMNS)
            return false;
        joining->sources[plan->count] = i;
        plan->columns[plan->count] = *column;
        plan->columns[plan->count++].pass = pass;
    }
    return true;
}

int pmu_join_pass(struct model *model, const struct model *other, unsigned pass, const char *group)
{
    if (!other->pmu) {
        model_note(model, "Pass %u (%s) has no counters.", pass + 1, group);
        return 0;
    }
    struct pmu_plan *plan = store_alloc(model->store, 1, sizeof *plan);
    if (!plan)
        return -1;
    if (model->pmu)
        *plan = *model->pmu;
    struct joining joining = {
        .model = model,
        .other = other,
        .before = *model,
        .kept_columns = plan->count,
        .is_damaged = ledger_damaged(&model->ledger) || ledger_damaged(&other->ledger),
    };
    if (!add_columns(&joining, plan, pass))
        model_note(model, "Some counters of pass %u (%s) are left out: a run has at most %d.", pass + 1, group,
                   PMU_COLUMNS);
    plan->is_recorded = true;
    model->pmu = plan;
    array_each(device, &model->devices)
        if (join_device(&joining, device))
            return -1;
    if (ledger_damaged(&other->ledger))
        model_note(model, "Pass %u (%s) lost data; `npuprof check` on its folder says what.", pass + 1, group);
    if (*joining.parting)
        model_note(model, "Pass %u (%s) parts from the first at %s; %" PRIu64 " of %" PRIu64 " kernels are joined.",
                   pass + 1, group, joining.parting, joining.joined_count, joining.kernel_count);
    return 0;
}
