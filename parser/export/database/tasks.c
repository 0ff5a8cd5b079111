/* TASK, and the tables that join to it by globalTaskId. One pass over the tasks fills them all. */
#include <math.h>

#include "parser/decode/names.h"
#include "parser/export/database/tables.h"
#include "parser/model/pmu.h"

enum { TASKS_BETWEEN_REPORTS = 1024, COUNTED_TASKS_AT_ONCE = 1 << 16 };
/* COMPUTE_TASK_INFO ends with a SIMT kernel's gridDim and blockDim. Both came after the older blockDim was renamed. */
enum { SIMT_COLUMNS = 2 };
static const char stage[] = "the database";

/* What the runs of one task of a graph have in common. */
struct graph_task {
    uint32_t op, id, batch;
    uint16_t stream, context;
};

/* A task whose rows of TASK_PMU_INFO are still to come. */
struct counted_task {
    const struct task *task;
    int64_t id;
};

/* A column of the PMU's plan that the database has. */
struct metric {
    size_t column;
    struct number name;
    double scale;
    const struct pmu_column *cycles; /* the column, if it is a count of cycles */
};

struct task_tables {
    struct database *database;
    const struct model *model;
    const struct device *device;
    struct database_table *tasks, *computations, *schedulers, *counters, *copies, *collectives, *transfers;
    struct metric metrics[PMU_COLUMNS];
    size_t metric_count;
    struct map quoted_shapes; /* from string_id to the database's id */
    uint64_t next_task_id, first_collective_id, tasks_done;

    /* Of the present device. */
    struct set graph_index;
    ARRAY(struct graph_task) graph_tasks;
    ARRAY(uint64_t) graph_task_ids;
    ARRAY(struct counted_task) counted_tasks;
    size_t next_member; /* of collective_tasks */
};

static struct cell name_cell(const struct task_tables *tables, string_id id)
{
    return database_interned(tables->database, id);
}

static struct cell hccl_cell(enum hccl_list list, uint32_t number)
{
    bool listed = number == HCCL_ABSENT || (number < HCCL_ABSENT && hccl_name(list, number));
    return SQL_INTEGER(listed ? number : ENUM_OTHER);
}

/* The vendor encloses shapes in quotes here too. */
static struct cell shapes_cell(struct task_tables *tables, string_id shapes)
{
    if (shapes == UNKNOWN_TEXT)
        return name_cell(tables, shapes);
    uint32_t *known = map_slot(tables->model->store, &tables->quoted_shapes, shapes);
    if (!known)
        return SQL_NULL;
    if (*known == NO_INDEX) {
        char *quoted = store_printf(tables->model->store, "\"%s\"", model_text(tables->model, shapes));
        *known = (uint32_t)database_string(tables->database, text_or(quoted, "")).integer;
        store_free(tables->model->store, quoted);
    }
    return SQL_INTEGER(*known);
}

/* Of the described operators that do not compute, only those named so run a collective themselves. */
static bool drives_collectives(const struct model *model, const struct op *op)
{
    return !(op->flags & OP_COMPUTES) && !ends_with(model_text(model, op->name), "AivKernel");
}

static void add_description(struct task_tables *tables, const struct op *op, struct cell id)
{
    struct cell name = name_cell(tables, op->name), core_type = name_cell(tables, op->core_type);
    struct cell type = name_cell(tables, op->type);
    if (drives_collectives(tables->model, op)) {
        database_row(tables->schedulers, name, id, core_type, type);
        return;
    }
    struct cell cells[17] = {name, id, SQL_INTEGER(op->blocks), SQL_INTEGER(op->mix_blocks), core_type, type};
    size_t count = 6;
    for (int side = INPUTS; side <= OUTPUTS; side++) {
        cells[count++] = name_cell(tables, op->tensors[side].formats);
        cells[count++] = name_cell(tables, op->tensors[side].data_types);
        cells[count++] = shapes_cell(tables, op->tensors[side].shapes);
    }
    if (op->attributes == UNKNOWN_TEXT)
        cells[count++] = database_string(tables->database, "");
    else
        cells[count++] = name_cell(tables, op->attributes);
    const string_id rest[] = {op->state, op->hf32, op->grid, op->block};
    for (size_t i = 0; i < COUNT_OF(rest); i++)
        cells[count++] = name_cell(tables, rest[i]);
    database_append(tables->computations, cells, tables->model->says_block_dim ? count - SIMT_COLUMNS : count);
}

/* These two derive from the other counters, and the vendor's database does not have them. */
static bool is_recorded(const struct pmu_column *column)
{
    return column->formula != PMU_MEMORY_BOUND && column->formula != PMU_CUBE_UTILIZATION;
}

static void list_metrics(struct task_tables *tables, const struct pmu_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        const struct pmu_column *column = &plan->columns[i];
        if (!is_recorded(column))
            continue;
        bool is_time = column->formula == PMU_TOTAL_TIME || column->formula == PMU_TIME;
        tables->metrics[tables->metric_count++] = (struct metric){
            .column = i,
            .name = integer_number(database_string(tables->database, column->name).integer),
            .scale = is_time ? 1000 : 1, /* the database has nanoseconds */
            .cycles = column->formula == PMU_CYCLES ? column : NULL,
        };
    }
}

ALWAYS_INLINE struct number metric_value(const struct metric *metric, const struct pmu_values *values)
{
    double value = values->at[metric->column];
    if (value == 0 && !metric->cycles) /* as all the metrics of an idle side are */
        return integer_number(0);
    if (metric->cycles && !isnan(value) && values->cycles[metric->cycles->side] <= INT64_MAX)
        return integer_number((int64_t)values->cycles[metric->cycles->side]);
    return real_number(value * metric->scale);
}

static void make_counter_rows(const void *context, size_t first, size_t end, struct leaves *leaves)
{
    const struct task_tables *tables = context;
    const struct metric *metrics_end = tables->metrics + tables->metric_count;
    for (size_t i = first; i < end; i++) {
        const struct counted_task *counted = &tables->counted_tasks.at[i];
        struct number id = integer_number(counted->id);
        struct pmu_values values;
        pmu_evaluate(tables->model, tables->device, counted->task, true, &values);
        for (const struct metric *metric = tables->metrics; metric < metrics_end; metric++)
            leaves_row(leaves, id, metric->name, metric_value(metric, &values));
    }
}

/* With a row for each metric of each task, this is most of a database. */
static void add_counters(struct task_tables *tables)
{
    struct bulk_rows rows = {.item_count = tables->counted_tasks.count,
                             .rows_per_item = tables->metric_count,
                             .make = make_counter_rows,
                             .context = tables};
    database_append_bulk(tables->counters, 0, &rows);
    tables->counted_tasks.count = 0;
}

/*
 * Replays of a graph's task share an id, as the vendor's do, unless each run has rows of its own: those would then
 * join to every run.
 */
static uint64_t global_task_id(struct task_tables *tables, const struct task *task)
{
    const struct op *op = task_op(tables->model, task);
    if (!(op->flags & OP_IN_GRAPH) || op->flags & OP_TRANSFER || task->pmu)
        return tables->next_task_id;
    struct store *store = tables->model->store;
    struct graph_task key = {
        .op = task->op, .id = task->id, .batch = task->batch, .stream = task->stream, .context = task->context};
    if (array_reserve(store, &tables->graph_task_ids, tables->graph_tasks.count + 1))
        return tables->next_task_id;
    uint32_t index = set_intern(store, &tables->graph_index, &tables->graph_tasks, &key);
    if (index == tables->graph_task_ids.count)
        tables->graph_task_ids.at[tables->graph_task_ids.count++] = tables->next_task_id;
    return index == NO_INDEX ? tables->next_task_id : tables->graph_task_ids.at[index];
}

static bool is_run_of(const struct collective_task *member, const struct task *task)
{
    return member->task.start_ns == task->start_ns && member->task.detail == task->detail;
}

/* Both arrays are in order of start, so the search begins at the first member that has not been passed. */
static const struct collective_task *find_member(struct task_tables *tables, const struct task *task)
{
    const struct collective_task *members = tables->device->collective_tasks.at;
    size_t count = tables->device->collective_tasks.count;
    while (tables->next_member < count && members[tables->next_member].task.start_ns < task->start_ns)
        tables->next_member++;
    for (size_t i = tables->next_member; i < count && members[i].task.start_ns == task->start_ns; i++)
        if (is_run_of(&members[i], task)) {
            tables->next_member += i == tables->next_member;
            return &members[i];
        }
    return NULL;
}

static void add_transfer(struct task_tables *tables, const struct task *task, struct cell id)
{
    const struct collective_task *member = find_member(tables, task);
    if (!member || member->collective == NO_INDEX)
        return;
    const struct collective *collective = &tables->device->collectives.at[member->collective];
    const struct transfer *transfer = &tables->model->transfers.at[task->detail];
    /* The vendor's placeholders for a task of which the host said nothing. */
    const struct transfer undescribed = {.notify_id = UINT64_MAX,
                                         .bytes = UINT64_MAX,
                                         .local_rank = UINT32_MAX,
                                         .remote_rank = UINT32_MAX,
                                         .plane = UINT32_MAX,
                                         .data_type = HCCL_ABSENT,
                                         .link_type = HCCL_ABSENT,
                                         .transport_type = HCCL_ABSENT,
                                         .rdma_type = HCCL_ABSENT};
    const struct transfer *details = transfer->is_described ? transfer : &undescribed;
    struct cell name = name_cell(tables, collective->name), type = name_cell(tables, details->name);
    database_row(tables->transfers, name, id, type, SQL_INTEGER(details->plane), name_cell(tables, collective->group),
                 SQL_INTEGER(details->notify_id), hccl_cell(HCCL_RDMA_TYPE, details->rdma_type),
                 SQL_INTEGER(details->local_rank), SQL_INTEGER(details->remote_rank),
                 hccl_cell(HCCL_TRANSPORT_TYPE, details->transport_type), SQL_INTEGER(details->bytes),
                 hccl_cell(HCCL_DATA_TYPE, details->data_type), hccl_cell(HCCL_LINK_TYPE, details->link_type),
                 SQL_INTEGER(tables->first_collective_id + member->collective), SQL_INTEGER(transfer->is_master),
                 SQL_REAL(member->gigabytes_per_second * 1e9));
}

static void add_task(struct task_tables *tables, const struct task *task)
{
    const struct model *model = tables->model;
    const struct op *op = task_op(model, task);
    struct cell id = SQL_INTEGER(global_task_id(tables, task));
    database_row(tables->tasks, SQL_INTEGER(task->start_ns), SQL_INTEGER(task->end_ns), SQL_INTEGER(tables->device->id),
                 SQL_INTEGER(connection_id(task->call)), id, SQL_INTEGER(model->capture.pid),
                 name_cell(tables, task_general_type(model, task)), SQL_INTEGER(task_context(task)),
                 SQL_INTEGER(task->stream), SQL_INTEGER(task->id), SQL_INTEGER(op->model_id));
    if ((uint64_t)id.integer != tables->next_task_id)
        return;
    tables->next_task_id++;
    if (op->flags & OP_DESCRIBED)
        add_description(tables, op, id);
    if (op->flags & OP_COPY && task->detail != NO_INDEX) {
        const struct copy *copy = &model->copies.at[task->detail];
        database_row(tables->copies, id, SQL_INTEGER(copy->bytes),
                     SQL_INTEGER(copy_direction_name(copy->direction) ? copy->direction : ENUM_OTHER));
    }
    if (op->flags & OP_TRANSFER)
        add_transfer(tables, task, id);
    if (task->pmu && model->pmu)
        (void)array_add(model->store, &tables->counted_tasks, (struct counted_task){.task = task, .id = id.integer});
    if (tables->counted_tasks.count == COUNTED_TASKS_AT_ONCE)
        add_counters(tables);
}

static void add_device_range(struct task_tables *tables, const struct device_range *range)
{
    database_row(tables->tasks, SQL_INTEGER(range->start_ns), SQL_INTEGER(range->end_ns),
                 SQL_INTEGER(tables->device->id), SQL_INTEGER(mark_connection_id(range->id)),
                 SQL_INTEGER(tables->next_task_id++), SQL_INTEGER(tables->model->capture.pid),
                 database_string(tables->database, "MsTx"), SQL_INTEGER(UINT32_MAX), SQL_INTEGER(range->stream),
                 SQL_INTEGER(range->task), SQL_INTEGER((uint32_t)range->model_id));
}

static void add_collective(struct task_tables *tables, const struct collective *collective)
{
    const struct collective_launch *launch = &tables->model->collective_launches.at[collective->launch];
    struct cell name = name_cell(tables, collective->name), group = name_cell(tables, collective->group);
    struct cell algorithm = name_cell(tables, launch->algorithm), type = name_cell(tables, launch->type);
    database_row(tables->collectives, name, SQL_INTEGER(collective->start_ns), SQL_INTEGER(collective->end_ns),
                 SQL_INTEGER(connection_id(collective->call)), group,
                 SQL_INTEGER(tables->first_collective_id + (collective - tables->device->collectives.at)),
                 SQL_INTEGER(launch->relay), SQL_INTEGER(launch->retry), hccl_cell(HCCL_DATA_TYPE, launch->data_type),
                 algorithm, SQL_INTEGER(launch->count), type, SQL_INTEGER(tables->device->id),
                 SQL_INTEGER(launch->rank_count));
}

void database_take_progress(const struct model *model)
{
    uint64_t total = 0;
    array_each(device, &model->devices)
        total += device->tasks.count;
    progress_begin(model->capture.progress, stage, total);
}

static void add_device(struct task_tables *tables, const struct device *device)
{
    struct progress *progress = tables->model->capture.progress;
    tables->device = device;
    tables->next_member = 0;
    array_each(collective, &device->collectives)
        add_collective(tables, collective);
    for (size_t i = 0; i < device->tasks.count && !database_failed(tables->database); i++) {
        add_task(tables, &device->tasks.at[i]);
        if (++tables->tasks_done % TASKS_BETWEEN_REPORTS == 0 && progress && progress->stage == stage)
            progress->done = tables->tasks_done;
    }
    add_counters(tables);
    array_each(task, &device->unrun_tasks)
        if (task_op(tables->model, task)->flags & OP_DESCRIBED)
            add_description(tables, task_op(tables->model, task), SQL_INTEGER(tables->next_task_id++));
    array_each(range, &device->ranges)
        add_device_range(tables, range);
    tables->first_collective_id += device->collectives.count;
    struct store *store = tables->model->store;
    set_free(store, &tables->graph_index);
    array_free(store, &tables->graph_tasks);
    array_free(store, &tables->graph_task_ids);
    array_free(store, &tables->counted_tasks);
}

static struct database_table *declare_computations(struct database *database, bool says_block_dim)
{
    const struct column columns[] = {
        COLUMN("name", ID),
        KEY_COLUMN("globalTaskId"),
        COLUMN(says_block_dim ? "blockDim" : "blockNum", COUNT),
        COLUMN(says_block_dim ? "mixBlockDim" : "mixBlockNum", COUNT),
        COLUMN("taskType", ID),
        COLUMN("opType", ID),
        COLUMN("inputFormats", ID),
        COLUMN("inputDataTypes", ID),
        COLUMN("inputShapes", ID),
        COLUMN("outputFormats", ID),
        COLUMN("outputDataTypes", ID),
        COLUMN("outputShapes", ID),
        COLUMN("attrInfo", ID),
        COLUMN("opState", ID),
        COLUMN("hf32Eligible", ID),
        COLUMN("gridDim", ID),
        COLUMN("blockDim", ID),
    };
    struct form form = FORM("COMPUTE_TASK_INFO", columns);
    if (says_block_dim)
        form.column_count -= SIMT_COLUMNS;
    return database_declare(database, &form);
}

static void declare_tables(struct task_tables *tables, struct database *database)
{
    tables->tasks = database_table(database, "TASK", COLUMN("startNs", INSTANT), COLUMN("endNs", INSTANT),
                                   COLUMN("deviceId", ID), COLUMN("connectionId", ID), COLUMN("globalTaskId", ID),
                                   COLUMN("globalPid", ID), COLUMN("taskType", ID), COLUMN("contextId", ID),
                                   COLUMN("streamId", ID), COLUMN("taskId", ID), COLUMN("modelId", ID));
    database_index(tables->tasks, "TaskIndex", "startNs,globalTaskId");
    tables->computations = declare_computations(database, tables->model->says_block_dim);
    tables->schedulers = database_table(database, "COMMUNICATION_SCHEDULE_TASK_INFO", COLUMN("name", ID),
                                        KEY_COLUMN("globalTaskId"), COLUMN("taskType", ID), COLUMN("opType", ID));
    tables->counters = database_table(database, "TASK_PMU_INFO", COLUMN("globalTaskId", ID), COLUMN("name", ID),
                                      NUMERIC_COLUMN("value", REAL));
    tables->copies = database_table(database, "MEMCPY_INFO", NUMERIC_COLUMN("globalTaskId", ID),
                                    NUMERIC_COLUMN("size", BYTES), NUMERIC_COLUMN("memcpyOperation", ID));
    tables->collectives = database_table(database, "COMMUNICATION_OP", COLUMN("opName", ID), COLUMN("startNs", INSTANT),
                                         COLUMN("endNs", INSTANT), COLUMN("connectionId", ID), COLUMN("groupName", ID),
                                         KEY_COLUMN("opId"), COLUMN("relay", ID), COLUMN("retry", ID),
                                         COLUMN("dataType", ID), COLUMN("algType", ID), NUMERIC_COLUMN("count", COUNT),
                                         COLUMN("opType", ID), COLUMN("deviceId", ID), COLUMN("rankSize", COUNT));
    tables->transfers = database_table(database, "COMMUNICATION_TASK_INFO", COLUMN("name", ID),
                                       COLUMN("globalTaskId", ID), COLUMN("taskType", ID), COLUMN("planeId", ID),
                                       COLUMN("groupName", ID), COLUMN("notifyId", ID), COLUMN("rdmaType", ID),
                                       COLUMN("srcRank", ID), COLUMN("dstRank", ID), COLUMN("transportType", ID),
                                       COLUMN("size", BYTES), COLUMN("dataType", ID), COLUMN("linkType", ID),
                                       COLUMN("opId", ID), COLUMN("isMaster", ID), NUMERIC_COLUMN("bandwidth", REAL));
    database_index(tables->transfers, "CommunicationTaskIndex", "globalTaskId");
}

void add_task_tables(struct database *database, const struct model *model)
{
    struct task_tables tables = {.database = database, .model = model};
    declare_tables(&tables, database);
    if (model->pmu)
        list_metrics(&tables, model->pmu);
    array_each(device, &model->devices)
        add_device(&tables, device);
    map_free(model->store, &tables.quoted_shapes);
}
