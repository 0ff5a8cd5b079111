#include "parser/analysis/tallies.h"

#include <math.h>

#include "common/machine.h"
#include "parser/model/pmu.h"

/* Tables have three decimals, so a capture's ratios are rounded to those too, and both give one answer. */
enum { FULLY_BUSY = 1000 };
/* Evaluating counters is most of the work. All cores do that for a batch of rows, in chunks. */
enum { CHUNK_ROWS = 1 << 13, BATCH_ROWS = 1 << 18 };

struct pipe_loads {
    uint16_t busy[PIPES];
};

struct batch {
    const struct model *model;
    const struct device *device;
    enum pipe column_pipes[PMU_COLUMNS];
    enum visibility least_visible;
    size_t first_row, row_count;
    struct pipe_loads *loads; /* by row of the batch; NULL without pipes */
};

/* PIPES if the column is not the ratio of a pipe, such as aic_mac_ratio. */
static enum pipe pipe_of_column(const struct pmu_column *column)
{
    static const char *const stems[PIPES] = {"mac", "vec", "scalar", "mte1", "mte2", "mte3", "fixpipe"};
    const char *name = column->name;
    if (starts_with(name, "aic_") || starts_with(name, "aiv_"))
        name += strlen("aic_");
    for (enum pipe pipe = 0; column->shown && column->formula == PMU_RATIO && pipe < PIPES; pipe++) {
        const char *rest = starts_with(name, stems[pipe]) ? name + strlen(stems[pipe]) : "";
        if (strcmp(rest, "_ratio") == 0 || strcmp(rest, "_exe_ratio") == 0)
            return pipe;
    }
    return PIPES;
}

static struct pipe_loads loads_of(const struct batch *batch, const struct task *task)
{
    struct pipe_loads loads = {0};
    struct pmu_values values;
    if (!task || pmu_is_implausible(task) || !pmu_evaluate(batch->model, batch->device, task, false, &values))
        return loads;
    for (size_t i = 0; i < batch->model->pmu->count; i++) {
        enum pipe pipe = batch->column_pipes[i];
        if (pipe != PIPES && values.at[i] > 0) /* NOLINTNEXTLINE(bugprone-incorrect-roundings): lround is a call */
            loads.busy[pipe] = MAX(loads.busy[pipe], (uint16_t)(MIN(values.at[i], 1) * FULLY_BUSY + 0.5));
    }
    return loads;
}

static int evaluate_chunk(void *context, size_t chunk)
{
    const struct batch *batch = context;
    for (size_t i = chunk * CHUNK_ROWS; i < MIN((chunk + 1) * CHUNK_ROWS, batch->row_count); i++)
        batch->loads[i] = loads_of(batch, operator_at(batch->device, batch->first_row + i).task);
    return 0;
}

static void add_loads(struct usage *usage, const struct pipe_loads *loads, int64_t ns)
{
    unsigned any = 0;
    for (enum pipe pipe = 0; pipe < PIPES; pipe++) {
        usage->busy_ns[pipe] += (double)ns * loads->busy[pipe] * (1.0 / FULLY_BUSY);
        any |= loads->busy[pipe];
    }
    if (any)
        usage->counted_ns += ns;
}

/* `places` gives each op's latest tally, which may be another device's. */
static int add_batch(struct tallies *tallies, const struct batch *batch, uint32_t *places)
{
    const struct model *model = batch->model;
    const struct device *device = batch->device;
    for (size_t i = 0; i < batch->row_count; i++) {
        if (operator_visibility(device, batch->first_row + i) > batch->least_visible)
            continue;
        struct operator_run run = operator_at(device, batch->first_row + i);
        uint32_t op = run_op_index(model, run);
        if (places[op] == NO_INDEX || tallies->all.at[places[op]].device_id != device->id) {
            places[op] = (uint32_t)tallies->all.count;
            if (array_add(model->store, &tallies->all, (struct op_tally){.op = op, .device_id = device->id}))
                return -1;
        }
        struct usage *usage = &tallies->all.at[places[op]].usage;
        usage->count++;
        usage->total_ns += run_ns(run);
        tallies->usage.count++;
        tallies->usage.total_ns += run_ns(run);
        if (batch->loads)
            add_loads(usage, &batch->loads[i], run_ns(run));
    }
    return 0;
}

int tallies_make(struct tallies *tallies, const struct model *model, unsigned choices)
{
    struct batch batch = {.model = model, .least_visible = choices & WITH_FILTERED_ROWS ? ROW_FILTERED : ROW_SHOWN};
    *tallies = (struct tallies){.model = model};
    for (size_t i = 0; choices & WITH_PIPES && model->pmu && i < model->pmu->count; i++) {
        batch.column_pipes[i] = pipe_of_column(&model->pmu->columns[i]);
        if (batch.column_pipes[i] != PIPES)
            tallies->pipes |= 1u << batch.column_pipes[i];
    }
    if (tallies->pipes)
        batch.loads = store_resize(model->store, NULL, BATCH_ROWS, sizeof *batch.loads);
    uint32_t *places = store_indexes(model->store, model->ops.count);
    if (!places || (tallies->pipes && !batch.loads))
        return -1;
    array_each(device, &model->devices) {
        batch.device = device;
        for (batch.first_row = 0; batch.first_row < device->operators.count; batch.first_row += BATCH_ROWS) {
            batch.row_count = MIN(BATCH_ROWS, device->operators.count - batch.first_row);
            if (batch.loads)
                parallel_for(model->jobs, (batch.row_count + CHUNK_ROWS - 1) / CHUNK_ROWS, evaluate_chunk, &batch);
            if (add_batch(tallies, &batch, places))
                return -1;
        }
    }
    store_free(model->store, batch.loads);
    store_free(model->store, places);
    return 0;
}

void usage_add(struct usage *sum, const struct usage *part)
{
    sum->count += part->count;
    sum->total_ns += part->total_ns;
    sum->counted_ns += part->counted_ns;
    for (enum pipe pipe = 0; pipe < PIPES; pipe++)
        sum->busy_ns[pipe] += part->busy_ns[pipe];
}

double usage_busy_percent(const struct usage *usage, enum pipe pipe)
{
    return pipe < PIPES && usage->counted_ns ? 100 * usage->busy_ns[pipe] / (double)usage->counted_ns : NAN;
}

enum pipe usage_limit(const struct usage *usage)
{
    enum pipe busiest = 0;
    for (enum pipe pipe = 0; pipe < PIPES; pipe++)
        if (usage->busy_ns[pipe] > usage->busy_ns[busiest])
            busiest = pipe;
    return usage->counted_ns ? busiest : PIPES;
}

const char *pipe_name(enum pipe pipe)
{
    static const char *const names[PIPES + 1] = {"cube", "vector", "scalar", "mte1", "mte2", "mte3", "fixpipe"};
    return names[pipe];
}
