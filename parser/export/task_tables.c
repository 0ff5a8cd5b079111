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

int table_of_devices(const struct model *model, struct table *table, size_t (*count)(const struct device *device))
{
    const struct device_rows *rows = device_rows_make(model, count);
    if (!rows)
        return -1;
    table->context = rows;
    table->row_count = rows->total;
    return 0;
}

/* The vendor has columns for mixed kernels and their contexts only where the scheduler can run those. */
static bool has_subtasks(const struct model *model)
{
    return model->capture.chip && model->capture.chip->scheduler == SCHEDULER_STARS;
}

/* Where the vendor's tables have a number that stands for "none", ours have N/A. */
ALWAYS_INLINE void cell_unless(struct row *row, uint32_t value, uint32_t placeholder)
{
    if (value == placeholder && !row_is_vendors(row))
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
        cell_unless(row, 0, 0); /* nothing came before the first */
}

/* A collective is no task, so it has no ids, tensors or counters. */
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
    cells_unknown(row, table->form.column_count - COLUMNS_TO_BLOCKS);
}

/* The vendor prints each kind of counter with its own number of decimals. */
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
    struct row local = *row;
    /* The branches are alike, but in the first the compiler knows the dialect, and drops every test of it. */
    if (local.dialect == VENDOR_CSV) // NOLINT(bugprone-branch-clone)
        put_counters(model, device, task, &local);
    else
        put_counters(model, device, task, &local);
    row->cursor = local.cursor;
    row->key = local.key;
}

static void write_operator(const struct table *table, size_t index, struct row *row)
{
    const struct model *model = ((const struct device_rows *)table->context)->model;
    const struct device *device = device_rows_find(table->context, &index);
    struct operator_run run = operator_at(device, index);
    bool is_stars = has_subtasks(model);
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
        cell_unless(row, op->mix_blocks, op->blocks ? UINT32_MAX : 0); /* 0 is a true count if the blocks are known */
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

static enum column_kind counter_kind(enum pmu_formula formula)
{
    if (formula == PMU_CYCLES)
        return COLUMN_COUNT;
    if (formula == PMU_TOTAL_TIME || formula == PMU_TIME)
        return COLUMN_TIME;
    return COLUMN_REAL;
}

const char *block_title(const struct model *model, const char *title)
{
    if (model->says_block_dim && strcmp(title, "Block Num") == 0)
        return "Block Dim";
    if (model->says_block_dim && strcmp(title, "Mix Block Num") == 0)
        return "Mix Block Dim";
    return title;
}

int op_summary_table(const struct model *model, struct table *table)
{
    static const struct column fixed[] = {
        COLUMN("Device_id", ID),
        COLUMN("Model ID", ID),
        COLUMN("Task ID", ID),
        COLUMN("Stream ID", ID),
        COLUMN("Op Name", TEXT),
        COLUMN("OP Type", TEXT),
        COLUMN("OP State", TEXT),
        COLUMN("Task Type", TEXT),
        COLUMN("Task Start Time(us)", INSTANT),
        COLUMN("Task Duration(us)", TIME),
        COLUMN("Task Wait Time(us)", TIME),
        COLUMN("Block Num", COUNT),
        COLUMN("Mix Block Num", COUNT),
        COLUMN("HF32 Eligible", TEXT),
        COLUMN("Input Shapes", TEXT),
        COLUMN("Input Data Types", TEXT),
        COLUMN("Input Formats", TEXT),
        COLUMN("Output Shapes", TEXT),
        COLUMN("Output Data Types", TEXT),
        COLUMN("Output Formats", TEXT),
        COLUMN("Context ID", ID),
    };
    struct column *columns = store_alloc(model->store, COUNT_OF(fixed) + PMU_COLUMNS, sizeof *columns);
    if (!columns)
        return -1;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        bool is_of_subtasks = strcmp(fixed[i].key, "Mix Block Num") == 0 || strcmp(fixed[i].key, "Context ID") == 0;
        if (!is_of_subtasks || has_subtasks(model))
            columns[count++] = (struct column){.key = block_title(model, fixed[i].key), .kind = fixed[i].kind};
    }
    for (size_t i = 0; model->pmu && i < model->pmu->count; i++) {
        const struct pmu_column *counter = &model->pmu->columns[i];
        if (counter->shown)
            columns[count++] = (struct column){.key = counter->title, .kind = counter_kind(counter->formula)};
    }
    /* It is written even if no operator ran, so that a reader can tell that from a failed export. */
    *table = (struct table){.form = {.key = "op_summary", .columns = columns, .column_count = count},
                            .write_row = write_operator,
                            .always = true};
    return table_of_devices(model, table, count_operators);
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
    struct task_place place = {.task = (uint32_t)index};
    if (order->places)
        place = order->places[index];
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

/* INT64_MAX past the last. */
static int64_t task_start_ns(const struct device *device, size_t index)
{
    return index < device->tasks.count ? device->tasks.at[index].start_ns : INT64_MAX;
}

static void merge_devices(const struct model *model, struct task_place *places, size_t total)
{
    uint32_t next[DEVICE_ID_LIMIT] = {0};
    int64_t start_ns[DEVICE_ID_LIMIT];
    for (size_t i = 0; i < model->devices.count; i++)
        start_ns[i] = task_start_ns(&model->devices.at[i], 0);
    for (size_t row = 0; row < total; row++) {
        uint32_t first = 0;
        for (uint32_t i = 1; i < model->devices.count; i++)
            if (start_ns[i] < start_ns[first])
                first = i;
        places[row] = (struct task_place){.device = first, .task = next[first]++};
        start_ns[first] = task_start_ns(&model->devices.at[first], next[first]);
    }
}

int task_time_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("kernel_name", TEXT),
        COLUMN("kernel_type", TEXT),
        COLUMN("stream_id", ID),
        COLUMN("task_id", ID),
        COLUMN("task_time(us)", TIME),
        COLUMN("task_start(us)", INSTANT),
        COLUMN("task_stop(us)", INSTANT),
    };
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
    *table = (struct table){
        .form = FORM("task_time", columns), .row_count = total, .write_row = write_task_time, .context = order};
    return 0;
}

static void write_cache_rates(const struct table *table, size_t index, struct row *row)
{
    enum { PLACES = 6, COLUMNS_WITHOUT_NAME = 5 };
    const struct device *device = device_row_begin(table, &index, row);
    const struct cache_rates *rates = &device->cache_rates.at[index];
    cell_uint(row, rates->stream);
    cell_uint(row, rates->task);
    cell_real_places(row, rates->hit, PLACES);
    cell_real_places(row, rates->victim, PLACES);
    if (table->form.column_count > COLUMNS_WITHOUT_NAME)
        cell_text(row, rates->op_name);
}

static size_t count_cache_rates(const struct device *device)
{
    return device->cache_rates.count;
}

int l2_cache_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),  COLUMN("Stream Id", ID),     COLUMN("Task Id", ID),
        COLUMN("Hit Rate", REAL), COLUMN("Victim Rate", REAL), COLUMN("Op Name", TEXT),
    };
    bool has_names = false;
    array_each(op, &model->ops)
        has_names |= op->flags & OP_DESCRIBED;
    *table = (struct table){.form = FORM("l2_cache", columns), .write_row = write_cache_rates};
    if (!has_names)
        table->form.column_count--; /* the vendor has the last column only if the host described operators */
    return table_of_devices(model, table, count_cache_rates);
}
