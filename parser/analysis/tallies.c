#include "parser/analysis/tallies.h"

#include <math.h>

#include "common/machine.h"

/* Tables have three decimals, so a capture's ratios are rounded to those too, and both give one answer. */
enum { FULLY_BUSY = 1000 };
/* Evaluating counters is most of the work. All cores do that for a batch of rows, in chunks. */
enum { CHUNK_ROWS = 1 << 11, BATCH_ROWS = 1 << 15 };

struct run_loads {
    uint16_t busy[PIPES];
    struct readings readings;
};

struct batch {
    const struct model *model;
    const struct device *device;
    enum pipe column_pipes[PMU_COLUMNS];
    struct reading_plan reading_plan;
    enum visibility least_visible;
    size_t first_row, row_count;
    struct run_loads *loads; /* by row of the batch; NULL without counters */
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

static struct run_loads loads_of(const struct batch *batch, const struct task *task)
{
    struct run_loads loads = {0};
    struct pmu_values values;
    if (!task || pmu_is_implausible(task) || !pmu_evaluate(batch->model, batch->device, task, false, &values))
        return loads;
    for (size_t i = 0; i < batch->model->pmu->count; i++) {
        enum pipe pipe = batch->column_pipes[i];
        if (pipe != PIPES && values.at[i] > 0) /* NOLINTNEXTLINE(bugprone-incorrect-roundings): lround is a call */
            loads.busy[pipe] = MAX(loads.busy[pipe], (uint16_t)(MIN(values.at[i], 1) * FULLY_BUSY + 0.5));
    }
    readings_take(&loads.readings, &batch->reading_plan, batch->model, batch->device, task, &values);
    return loads;
}

static int evaluate_chunk(void *context, size_t chunk)
{
    const struct batch *batch = context;
    for (size_t i = chunk * CHUNK_ROWS; i < MIN((chunk + 1) * CHUNK_ROWS, batch->row_count); i++)
        batch->loads[i] = loads_of(batch, operator_at(batch->device, batch->first_row + i).task);
    return 0;
}

static void add_loads(struct usage *usage, const struct run_loads *loads, int64_t ns)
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
            if (array_add(model->store, &tallies->all, (struct op_tally){.op = op, .device_id = device->id}) ||
                (batch->loads && array_add(model->store, &tallies->readings, (struct readings){0})))
                return -1;
        }
        struct usage *usage = &tallies->all.at[places[op]].usage;
        usage->count++;
        usage->total_ns += run_ns(run);
        tallies->usage.count++;
        tallies->usage.total_ns += run_ns(run);
        if (batch->loads) {
            add_loads(usage, &batch->loads[i], run_ns(run));
            readings_add(&tallies->readings.at[places[op]], &batch->loads[i].readings);
        }
    }
    return 0;
}

int tallies_make(struct tallies *tallies, const struct model *model, unsigned choices)
{
    struct batch batch = {.model = model, .least_visible = choices & WITH_FILTERED_ROWS ? ROW_FILTERED : ROW_SHOWN};
    *tallies = (struct tallies){.model = model};
    bool has_counters = choices & WITH_PIPES && model->pmu;
    for (size_t i = 0; has_counters && i < model->pmu->count; i++) {
        batch.column_pipes[i] = pipe_of_column(&model->pmu->columns[i]);
        if (batch.column_pipes[i] != PIPES)
            tallies->pipes |= 1u << batch.column_pipes[i];
    }
    if (has_counters) {
        reading_plan_make(&batch.reading_plan, model->pmu);
        tallies->present_readings = batch.reading_plan.present;
        batch.loads = store_resize(model->store, NULL, BATCH_ROWS, sizeof *batch.loads);
    }
    uint32_t *places = store_indexes(model->store, model->ops.count);
    if (!places || (has_counters && !batch.loads))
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

static bool is_busy(const struct usage *usage, enum pipe pipe, double share)
{
    return usage_busy_percent(usage, pipe) >= 100 * share;
}

enum pipe usage_full_pipe(const struct usage *usage)
{
    enum pipe arithmetic = usage->busy_ns[PIPE_CUBE] >= usage->busy_ns[PIPE_VECTOR] ? PIPE_CUBE : PIPE_VECTOR;
    if (is_busy(usage, arithmetic, AT_ROOF))
        return arithmetic;
    enum pipe mover = PIPE_MTE1;
    for (enum pipe pipe = PIPE_MTE1; pipe < PIPES; pipe++)
        if (usage->busy_ns[pipe] > usage->busy_ns[mover])
            mover = pipe;
    /* A sound product fetches its next tiles nearly all the time, so there only a pipe without a pause is a bound. */
    bool multiplies = is_busy(usage, PIPE_CUBE, 0.25);
    if (is_busy(usage, mover, multiplies ? 0.95 : AT_ROOF))
        return mover;
    /* Where cube and vector work in turns, each side's scalar unit is busy waiting for the other. */
    bool takes_turns = multiplies && is_busy(usage, PIPE_VECTOR, 0.25);
    return is_busy(usage, PIPE_SCALAR, AT_ROOF) && !takes_turns ? PIPE_SCALAR : PIPES;
}

const char *pipe_name(enum pipe pipe)
{
    static const char *const names[PIPES + 1] = {"cube", "vector", "scalar", "mte1", "mte2", "mte3", "fixpipe"};
    return names[pipe];
}
