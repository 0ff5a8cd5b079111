/* The tables with a row for each task: op_summary, task_time and l2_cache. */
#include "parser/capture/names.h"
#include "parser/export/export.h"
#include "parser/model/pmu.h"

struct device_rows *device_rows_make(const struct model *model, size_t (*count)(const struct device *device))
{
    struct device_rows *rows = store_alloc(model->store, 1, sizeof *rows + model->devices.count * sizeof *rows->first);
    if (!rows)
        return NULL;
    rows->model = model;
    for (size_t i = 0; i < model->devices.count; i++) {
        rows->first[i] = rows->total;
        rows->total += count(&model->devices.at[i]);
    }
    return rows;
}

const struct device *device_rows_find(const struct device_rows *rows, size_t *index)
{
    size_t device = rows->model->devices.count - 1;
    while (rows->first[device] > *index)
        device--;
    *index -= rows->first[device];
    return &rows->model->devices.at[device];
}

/* Where the vendor's tables have a number that stands for "none", ours have N/A. */
ALWAYS_INLINE void cell_unless(struct row *row, uint32_t value, uint32_t placeholder)
{
    if (value == placeholder && row->dialect == PLAIN_CSV)
        cell_unknown(row);
    else
        cell_uint(row, value);
}

ALWAYS_INLINE void write_times(const struct device *device, size_t index, struct operator_run run, struct row *row)
{
    cell_instant(row, run.start_ns);
    cell_duration(row, run.end_ns - run.start_ns, THREE_DECIMALS);
    if (index)
        cell_duration(row, operator_wait_ns(device, index), THREE_DECIMALS);
    else
        cell_unless(row, 0, 0);
}

static void write_collective(const struct table *table, const struct model *model, const struct device *device,
                             size_t index, struct row *row)
{
    enum { COLUMNS_TO_BLOCKS = 12 };
    struct operator_run run = operator_at(device, index);
    const struct collective_launch *launch = &model->collective_launches.at[run.collective->launch];
    cell_unless(row, launch->model_id, NO_MODEL);
    cell_unknown(row);
    cell_unknown(row);
    cell_text(row, run.collective->name);
    cell_text(row, launch->type);
    cell_unknown(row);
    cell_string(row, "COMMUNICATION");
    write_times(device, index, run, row);
    cell_unless(row, 0, 0);
    for (size_t column = COLUMNS_TO_BLOCKS; column < table->column_count; column++)
        cell_unknown(row);
}

ALWAYS_INLINE void put_counters(const struct model *model, const struct device *device, const struct task *task,
                                struct row *row)
{
    struct pmu_values values;
    bool known = pmu_evaluate(model, device, task, false, &values);
    for (size_t i = 0; i < model->pmu->count; i++) {
        const struct pmu_column *column = &model->pmu->columns[i];
        if (!column->shown)
            continue;
        if (!known || isnan(values.at[i]))
            cell_unknown(row);
        else if (column->formula == PMU_CYCLES)
            cell_uint(row, values.cycles[column->side]);
        else if (column->formula == PMU_TOTAL_TIME || column->formula == PMU_TIME)
            cell_microseconds(row, values.at[i], ONE_TO_THREE_DECIMALS);
        else if (column->formula == PMU_CUBE_UTILIZATION)
            cell_real(row, values.at[i], THREE_DECIMALS);
        else
            cell_real(row, values.at[i], ONE_TO_THREE_DECIMALS);
    }
}

/* Most of an export's cells are these. A row that no other function sees stays in registers. */
static void write_counters(const struct model *model, const struct device *device, const struct task *task,
                           struct row *row)
{
    if (row->dialect != VENDOR_CSV) {
        put_counters(model, device, task, row);
        return;
    }
    struct row local = {row->cursor, VENDOR_CSV};
    put_counters(model, device, task, &local);
    row->cursor = local.cursor;
}

static void write_operator(const struct table *table, size_t index, struct row *row)
{
    const struct model *model = ((const struct device_rows *)table->context)->model;
    const struct device *device = device_rows_find(table->context, &index);
    struct operator_run run = operator_at(device, index);
    bool is_stars = model->capture.chip->scheduler == SCHEDULER_STARS;
    cell_uint(row, device->id);
    if (!run.task) {
        write_collective(table, model, device, index, row);
        return;
    }
    const struct op *op = task_op(model, run.task);
    cell_unless(row, op->described_model_id, NO_MODEL);
    cell_uint(row, run.task->id);
    cell_uint(row, run.task->stream);
    cell_text(row, op->name);
    cell_text(row, op->type);
    cell_text(row, op->state);
    cell_text(row, op->core_type);
    write_times(device, index, run, row);
    cell_unless(row, op->blocks, 0);
    if (is_stars)
        cell_unless(row, op->mix_blocks, op->blocks ? UINT32_MAX : 0);
    cell_text(row, op->hf32);
    for (size_t role = INPUTS; role <= OUTPUTS; role++) {
        cell_shapes(row, op->tensors[role].shapes);
        cell_text(row, op->tensors[role].data_types);
        cell_text(row, op->tensors[role].formats);
    }
    if (is_stars && run.task->context == NO_CONTEXT)
        cell_unknown(row);
    else if (is_stars)
        cell_uint(row, run.task->context);
    if (model->pmu)
        write_counters(model, device, run.task, row);
}

static size_t count_operators(const struct device *device)
{
    return device->operators.count;
}

int op_summary_table(const struct model *model, struct table *table)
{
    static const char *const fixed[] = {"Device_id",
                                        "Model ID",
                                        "Task ID",
                                        "Stream ID",
                                        "Op Name",
                                        "OP Type",
                                        "OP State",
                                        "Task Type",
                                        "Task Start Time(us)",
                                        "Task Duration(us)",
                                        "Task Wait Time(us)",
                                        "Block Num",
                                        "Mix Block Num",
                                        "HF32 Eligible",
                                        "Input Shapes",
                                        "Input Data Types",
                                        "Input Formats",
                                        "Output Shapes",
                                        "Output Data Types",
                                        "Output Formats",
                                        "Context ID"};
    const char **titles = store_alloc(model->store, COUNT_OF(fixed) + PMU_COLUMNS, sizeof *titles);
    const struct device_rows *rows = device_rows_make(model, count_operators);
    if (!titles || !rows)
        return -1;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        if (model->capture.chip->scheduler == SCHEDULER_STARS ||
            (strcmp(fixed[i], "Mix Block Num") != 0 && strcmp(fixed[i], "Context ID") != 0))
            titles[count++] = fixed[i];
    for (size_t i = 0; model->pmu && i < model->pmu->count; i++)
        if (model->pmu->columns[i].shown)
            titles[count++] = model->pmu->columns[i].title;
    *table = (struct table){"op_summary", titles, count, rows->total, write_operator, rows, true};
    return 0;
}

/* task_time runs through all devices at once, by start. */
struct task_order {
    const struct model *model;
    struct task_place {
        uint32_t device, task;
    } * places; /* NULL if the rows are simply the tasks of the one device */
};

static void write_task_time(const struct table *table, size_t index, struct row *row)
{
    const struct task_order *order = table->context;
    const struct model *model = order->model;
    struct task_place place = order->places ? order->places[index] : (struct task_place){0, (uint32_t)index};
    const struct device *device = &model->devices.at[place.device];
    const struct task *task = &device->tasks.at[place.task];
    if (task->flags & TASK_WRAPPER)
        return;
    cell_uint(row, device->id);
    cell_text(row, task_op(model, task)->kernel);
    cell_text(row, task_kind(model, task));
    cell_uint(row, task->stream);
    cell_uint(row, task->id);
    cell_duration(row, task->end_ns - task->start_ns, THREE_DECIMALS);
    cell_instant(row, task->start_ns);
    cell_instant(row, task->end_ns);
}

static void merge_devices(const struct model *model, struct task_place *places, size_t total)
{
    uint32_t next[DEVICE_ID_LIMIT] = {0};
    int64_t start_ns[DEVICE_ID_LIMIT];
    for (size_t i = 0; i < model->devices.count; i++)
        start_ns[i] = model->devices.at[i].tasks.count ? model->devices.at[i].tasks.at[0].start_ns : INT64_MAX;
    for (size_t row = 0; row < total; row++) {
        uint32_t first = 0;
        for (uint32_t i = 1; i < model->devices.count; i++)
            first = start_ns[i] < start_ns[first] ? i : first;
        const task_array *tasks = &model->devices.at[first].tasks;
        places[row] = (struct task_place){first, next[first]++};
        start_ns[first] = next[first] < tasks->count ? tasks->at[next[first]].start_ns : INT64_MAX;
    }
}

int task_time_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {"Device_id", "kernel_name",   "kernel_type",    "stream_id",
                                         "task_id",   "task_time(us)", "task_start(us)", "task_stop(us)"};
    size_t total = 0;
    array_each(device, &model->devices)
        total += device->tasks.count;
    struct task_order *order = store_alloc(model->store, 1, sizeof *order);
    if (!order)
        return -1;
    order->model = model;
    if (model->devices.count > 1) {
        order->places = store_alloc(model->store, total, sizeof *order->places);
        if (!order->places)
            return -1;
        merge_devices(model, order->places, total);
    }
    *table = (struct table){"task_time", titles, COUNT_OF(titles), total, write_task_time, order, false};
    return 0;
}

static void write_cache_rates(const struct table *table, size_t index, struct row *row)
{
    enum { PLACES = 6, COLUMNS_WITHOUT_NAME = 5 };
    const struct device *device = device_rows_find(table->context, &index);
    const struct cache_rates *rates = &device->cache_rates.at[index];
    cell_uint(row, device->id);
    cell_uint(row, rates->stream);
    cell_uint(row, rates->task);
    cell_real_places(row, rates->hit, PLACES);
    cell_real_places(row, rates->victim, PLACES);
    if (table->column_count > COLUMNS_WITHOUT_NAME)
        cell_text(row, rates->op_name);
}

static size_t count_cache_rates(const struct device *device)
{
    return device->cache_rates.count;
}

int l2_cache_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {"Device_id", "Stream Id", "Task Id", "Hit Rate", "Victim Rate", "Op Name"};
    const struct device_rows *rows = device_rows_make(model, count_cache_rates);
    bool has_names = false;
    array_each(op, &model->ops)
        has_names |= op->flags & OP_DESCRIBED;
    if (rows)
        *table = (struct table){"l2_cache", titles, COUNT_OF(titles) - !has_names, rows->total, write_cache_rates,
                                rows,       false};
    return rows ? 0 : -1;
}
