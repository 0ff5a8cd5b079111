/* TASK, and the tables that join to it by globalTaskId. The join is done here, so that SQLite only ever scans. */
#include <math.h>

#include "common/sort.h"
#include "parser/import/database_reading.h"

/* One row of TASK. */
struct run {
    uint64_t global_id;
    struct added_device *device;
    uint32_t index; /* in that device's tasks */
};

static struct task *task_of(const struct run *run)
{
    return &run->device->tasks.at[run->index].task;
}

DEFINE_SORT(sort_runs, struct run, BY_FIELD(global_id, task_of(a)->start_ns < task_of(b)->start_ns))

/* The runs of one task, which are several if a graph replays it. They index the runs. */
struct replays {
    size_t first, end;
};

/* What its tasks tell of a collective, and then its launch. */
struct joined_collective {
    struct added_device *device;
    uint32_t model_id, launch;
};

struct joining {
    struct database_reading *reading;
    ARRAY(struct run) runs; /* by id, then by start */
    struct replays latest;  /* that were looked up */
    struct map turns;       /* how many rows the replays of a task have had */
    struct map marks, shapes, metric_indexes, collective_indexes;
    ARRAY(struct joined_collective) collectives; /* those that have tasks */
    double *metrics[PMU_COLUMNS];                /* each by run */
};

/* Every table here but COMMUNICATION_OP begins with this. */
enum { GLOBAL_ID };

/* Tables are mostly in the order of the ids, so the last answer and the one after it come first. */
static struct replays find_runs(struct joining *joining, const struct database_file *file)
{
    uint64_t id = (uint64_t)column_integer(file, GLOBAL_ID);
    const struct run *runs = joining->runs.at;
    struct replays *latest = &joining->latest;
    size_t count = joining->runs.count;
    if (latest->first < latest->end && runs[latest->first].global_id == id)
        return *latest;
    if (latest->end < count && runs[latest->end].global_id == id)
        latest->first = latest->end;
    else
        latest->first = FIRST_FAILING(i, 0, count, runs[i].global_id < id);
    latest->end = latest->first;
    if (latest->first < count && runs[latest->first].global_id == id)
        latest->end++;
    if (latest->end < count && runs[latest->end].global_id == id)
        latest->end = FIRST_FAILING(i, latest->end, count, runs[i].global_id == id);
    return *latest;
}

/*
 * The vendor gives all replays of a task one id, and a row of each `kind` for each. They go to the runs in turn.
 * Returns the index of the run, or NO_INDEX.
 */
static size_t take_turn(struct joining *joining, const struct database_file *file, uint32_t kind)
{
    struct replays replays = find_runs(joining, file);
    if (replays.end - replays.first <= 1)
        return replays.first < replays.end ? replays.first : NO_INDEX;
    uint32_t *turn = map_slot(joining->reading->store, &joining->turns, (uint64_t)kind << 32 | replays.first);
    if (!turn)
        return NO_INDEX;
    ++*turn; /* NO_INDEX wraps to 0 */
    return *turn < replays.end - replays.first ? replays.first + *turn : NO_INDEX;
}

enum { START = 1, END, DEVICE, CONNECTION, TYPE, CONTEXT, STREAM, TASK, MODEL };

static int add_range(struct joining *joining, struct added_device *added, const struct task *task)
{
    struct database_reading *reading = joining->reading;
    struct device_range range = {
        .start_ns = task->start_ns,
        .end_ns = task->end_ns,
        .id = column_number(&reading->file, CONNECTION, INT64_MAX) - mark_connection_id(0),
        .model_id = column_number(&reading->file, MODEL, NO_MODEL),
        .task = task->id,
        .stream = task->stream,
    };
    uint32_t mark = map_get(&joining->marks, range.id);
    if (mark != NO_INDEX)
        range.message = reading->model->user_marks.at[mark].message;
    return array_add(reading->store, &added->device.ranges, range);
}

static int read_task(void *context, struct database_file *file)
{
    struct joining *joining = context;
    struct database_reading *reading = joining->reading;
    struct interval times;
    if (!column_times(reading, START, &times))
        return 0;
    struct added_device *added = import_device(reading->import, column_device(reading, DEVICE));
    if (!added)
        return -1;
    struct task task = plain_task(times.start_ns, times.end_ns);
    task.id = (uint32_t)column_number(file, TASK, NO_INDEX);
    task.stream = (uint16_t)column_number(file, STREAM, NO_STREAM);
    task.context = (uint16_t)column_number(file, CONTEXT, NO_CONTEXT);
    task.call = (uint32_t)column_number(file, CONNECTION, NO_INDEX);
    struct op op = {.host_type = column_text(file, TYPE), .model_id = (uint32_t)column_number(file, MODEL, NO_MODEL)};
    if (strcmp(model_text(reading->model, op.host_type), "MsTx") == 0)
        return add_range(joining, added, &task);
    task.op = builder_task_op(reading->builder, op, false);
    struct run run = {
        .global_id = (uint64_t)column_integer(file, GLOBAL_ID), .device = added, .index = (uint32_t)added->tasks.count};
    if (task.op == NO_INDEX || array_add(reading->store, &joining->runs, run))
        return -1;
    return array_add(reading->store, &added->tasks, (struct added_task){.task = task, .step = NO_STEP});
}

enum { NAME = 1, CORE, OP_TYPE, BLOCKS, MIX_BLOCKS, ATTRIBUTES, STATE, HF32, GRID, BLOCK, FIRST_TENSOR };

/* The vendor encloses shapes in quotes. */
static string_id unquote(struct joining *joining, string_id quoted)
{
    struct model *model = joining->reading->model;
    uint32_t *bare = map_slot(model->store, &joining->shapes, quoted);
    if (!bare)
        return UNKNOWN_TEXT;
    if (*bare != NO_INDEX)
        return *bare;
    const char *text = model_text(model, quoted);
    size_t length = strlen(text);
    *bare = quoted;
    if (length >= 2 && text[0] == '"' && text[length - 1] == '"')
        *bare = intern_bytes(&model->strings, text + 1, length - 2);
    return *bare;
}

static struct op read_description(struct joining *joining, struct database_file *file)
{
    struct op op = {
        .name = column_text(file, NAME),
        .type = column_text(file, OP_TYPE),
        .core_type = column_text(file, CORE),
        .state = column_text(file, STATE),
        .hf32 = column_text(file, HF32),
        .attributes = column_text(file, ATTRIBUTES),
        .grid = column_text(file, GRID),
        .blocks = (uint32_t)(column_number(file, BLOCKS, UINT32_MAX) % UINT32_MAX),
        .mix_blocks = (uint32_t)(column_number(file, MIX_BLOCKS, UINT32_MAX) % UINT32_MAX),
    };
    /* Before there was a gridDim, blockDim was the number of blocks. */
    if (op.grid != UNKNOWN_TEXT)
        op.block = column_text(file, BLOCK);
    if (!*model_text(joining->reading->model, op.attributes))
        op.attributes = UNKNOWN_TEXT;
    for (int side = INPUTS, column = FIRST_TENSOR; side <= OUTPUTS; side++) {
        op.tensors[side].shapes = unquote(joining, column_text(file, column++));
        op.tensors[side].data_types = column_text(file, column++);
        op.tensors[side].formats = column_text(file, column++);
    }
    return op;
}

static int describe_runs(void *context, struct database_file *file)
{
    struct joining *joining = context;
    struct model *model = joining->reading->model;
    struct replays replays = find_runs(joining, file);
    struct op op = read_description(joining, file);
    for (size_t i = replays.first; i < replays.end; i++) {
        struct task *task = task_of(&joining->runs.at[i]);
        if (task_op(model, task)->flags & OP_DESCRIBED)
            return 0;
        op.host_type = task_op(model, task)->host_type;
        op.model_id = task_op(model, task)->model_id;
        task->op = builder_task_op(joining->reading->builder, op, true);
        if (task->op == NO_INDEX)
            return -1;
    }
    return 0;
}

enum { COPY_BYTES = 1, COPY_DIRECTION };

static int read_copy(void *context, struct database_file *file)
{
    struct joining *joining = context;
    struct model *model = joining->reading->model;
    struct replays replays = find_runs(joining, file);
    struct copy copy = {.bytes = column_number(file, COPY_BYTES, LARGEST_TRANSFER_BYTES) % LARGEST_TRANSFER_BYTES,
                        .direction = (uint32_t)column_number(file, COPY_DIRECTION, COPY_OTHER)};
    copy.direction_name = intern(&model->strings, text_or(copy_direction_name(copy.direction), "other"));
    for (size_t i = replays.first; i < replays.end; i++) {
        struct task *task = task_of(&joining->runs.at[i]);
        if (task->detail != NO_INDEX || !(task_op(model, task)->flags & OP_COPY))
            return 0;
        task->detail = (uint32_t)model->copies.count;
    }
    return array_add(model->store, &model->copies, copy);
}

enum { METRIC_NAME = 1, METRIC_VALUE };

/* The index of the metric that a row names, or PMU_COLUMNS if it has none. NO_INDEX without memory. */
static uint32_t find_metric(struct joining *joining, struct database_file *file)
{
    struct database_reading *reading = joining->reading;
    string_id name = column_text(file, METRIC_NAME);
    uint32_t metric = map_get(&joining->metric_indexes, name);
    if (metric != NO_INDEX)
        return metric;
    metric = MIN(builder_metric(reading->builder, model_text(reading->model, name)), (uint32_t)PMU_COLUMNS);
    if (map_put(reading->store, &joining->metric_indexes, name, metric))
        return NO_INDEX;
    if (metric == PMU_COLUMNS || joining->metrics[metric])
        return metric;
    joining->metrics[metric] = store_resize(reading->store, NULL, joining->runs.count + 1, sizeof(double));
    if (!joining->metrics[metric])
        return NO_INDEX;
    for (size_t i = 0; i < joining->runs.count; i++)
        joining->metrics[metric][i] = NAN;
    return metric;
}

/* Some releases order these rows by task and some by metric, so the values wait in a column for each metric. */
static int read_metric(void *context, struct database_file *file)
{
    struct joining *joining = context;
    uint32_t metric = find_metric(joining, file);
    if (metric >= PMU_COLUMNS)
        return metric == NO_INDEX ? -1 : 0;
    size_t run = take_turn(joining, file, metric);
    if (run == NO_INDEX)
        return 0;
    double value = column_real(file, METRIC_VALUE);
    enum pmu_formula formula = joining->reading->builder->plan->columns[metric].formula;
    if (formula == PMU_TIME || formula == PMU_TOTAL_TIME)
        value /= 1000; /* the database has nanoseconds */
    joining->metrics[metric][run] = value;
    return 0;
}

static int read_metrics(struct joining *joining)
{
    static const char *const columns[] = {"globalTaskId", "name", "value"};
    struct model *model = joining->reading->model;
    if (EACH_ROW(joining->reading, "TASK_PMU_INFO", columns, read_metric, joining))
        return -1;
    for (size_t i = 0; model->pmu && i < joining->runs.count; i++) {
        const struct run *run = &joining->runs.at[i];
        double values[PMU_COLUMNS];
        for (size_t metric = 0; metric < model->pmu->count; metric++)
            values[metric] = joining->metrics[metric] ? joining->metrics[metric][i] : NAN;
        if (pmu_record(model, &run->device->device, values, &task_of(run)->pmu))
            return -1;
    }
    for (size_t metric = 0; metric < PMU_COLUMNS; metric++)
        store_free(model->store, joining->metrics[metric]);
    return 0;
}

/* clang-format off */
enum {
    TRANSFER_OP = 1, TRANSFER_NAME, PLANE, NOTIFY, RDMA_TYPE, SOURCE, DESTINATION, TRANSPORT, BYTES, DATA_TYPE, LINK,
    IS_MASTER, BANDWIDTH,
};
enum {
    OP_ID, OP_START, OP_END, OP_DEVICE, OP_NAME, OP_CONNECTION, GROUP, RELAY, RETRY, OP_DATA_TYPE, ALGORITHM, COUNT,
    KIND, RANK_COUNT,
};
/* clang-format on */

static uint32_t column_hccl(const struct database_file *file, int column)
{
    uint64_t number = column_number(file, column, HCCL_ABSENT + 1);
    if (column_is_null(file, column))
        return HCCL_ABSENT;
    return number > HCCL_ABSENT ? UINT32_MAX : (uint32_t)number;
}

/* Until read_collective has seen it, a transfer's collective is an index of the joined ones. */
static int read_transfer(void *context, struct database_file *file)
{
    struct joining *joining = context;
    struct database_reading *reading = joining->reading;
    size_t index = take_turn(joining, file, PMU_COLUMNS);
    if (index == NO_INDEX)
        return 0;
    const struct run *run = &joining->runs.at[index];
    struct joined_collective joined = {
        .device = run->device, .model_id = task_op(reading->model, task_of(run))->model_id, .launch = NO_INDEX};
    struct collective_task member = {
        .task = *task_of(run),
        .collective = map_intern(reading->store, &joining->collective_indexes,
                                 (uint64_t)column_integer(file, TRANSFER_OP), &joining->collectives, joined),
        .gigabytes_per_second = column_real(file, BANDWIDTH) / 1e9,
    };
    struct transfer transfer = {
        .is_master = column_integer(file, IS_MASTER) > 0,
        .name = column_text(file, TRANSFER_NAME),
        .notify_id = (uint64_t)column_integer(file, NOTIFY),
        .bytes = column_number(file, BYTES, LARGEST_TRANSFER_BYTES) % LARGEST_TRANSFER_BYTES,
        .estimated_us = NAN,
        .local_rank = (uint32_t)column_number(file, SOURCE, UINT32_MAX),
        .remote_rank = (uint32_t)column_number(file, DESTINATION, UINT32_MAX),
        .plane = (uint32_t)column_number(file, PLANE, UINT32_MAX),
        .data_type = column_hccl(file, DATA_TYPE),
        .link_type = column_hccl(file, LINK),
        .transport_type = column_hccl(file, TRANSPORT),
        .rdma_type = column_hccl(file, RDMA_TYPE),
    };
    transfer.is_described = transfer.name != UNKNOWN_TEXT;
    if (member.collective == NO_INDEX)
        return -1;
    return builder_add_transfer(reading->builder, run->device, member, transfer);
}

/* Before schema 1.1 a collective names no device, and its tasks do. */
static struct added_device *device_of_collective(struct joining *joining, uint32_t index)
{
    struct database_reading *reading = joining->reading;
    if (index != NO_INDEX && column_is_null(&reading->file, OP_DEVICE))
        return joining->collectives.at[index].device;
    return import_device(reading->import, column_device(reading, OP_DEVICE));
}

static int read_collective(void *context, struct database_file *file)
{
    struct joining *joining = context;
    struct database_reading *reading = joining->reading;
    struct interval times;
    if (!column_times(reading, OP_START, &times))
        return 0;
    uint32_t index = map_get(&joining->collective_indexes, (uint64_t)column_integer(file, OP_ID));
    struct added_device *device = device_of_collective(joining, index);
    struct collective collective = {
        .start_ns = times.start_ns,
        .end_ns = times.end_ns,
        .name = column_text(file, OP_NAME),
        .group = column_text(file, GROUP),
    };
    struct collective_launch launch = {
        .type = column_text(file, KIND),
        .algorithm = column_text(file, ALGORITHM),
        .count = column_number(file, COUNT, INT64_MAX) % INT64_MAX,
        .call = (uint32_t)column_number(file, OP_CONNECTION, NO_INDEX),
        .model_id = NO_MODEL,
        .data_type = column_hccl(file, OP_DATA_TYPE),
        .rank_count = (uint32_t)(column_number(file, RANK_COUNT, INT32_MAX) % INT32_MAX),
        .relay = column_integer(file, RELAY) > 0,
        .retry = column_integer(file, RETRY) > 0,
        .is_from_aicpu = is_aicpu_collective(model_text(reading->model, collective.name)),
    };
    if (index != NO_INDEX) {
        joining->collectives.at[index].launch = (uint32_t)reading->model->collective_launches.count;
        launch.model_id = joining->collectives.at[index].model_id;
    }
    if (!device)
        return -1;
    return builder_add_collective(reading->builder, device,
                                  (struct added_collective){.collective = collective, .step = NO_STEP}, launch);
}

static int read_collectives(struct joining *joining)
{
    static const char *const transfers[] = {"globalTaskId", "opId",     "taskType", "planeId",       "notifyId",
                                            "rdmaType",     "srcRank",  "dstRank",  "transportType", "size",
                                            "dataType",     "linkType", "isMaster", "bandwidth"};
    static const char *const collectives[] = {"opId",         "startNs",   "endNs",  "deviceId", "opName",
                                              "connectionId", "groupName", "relay",  "retry",    "dataType",
                                              "algType",      "count",     "opType", "rankSize"};
    struct database_reading *reading = joining->reading;
    if (EACH_ROW(reading, "COMMUNICATION_TASK_INFO", transfers, read_transfer, joining) ||
        EACH_ROW(reading, "COMMUNICATION_OP", collectives, read_collective, joining))
        return -1;
    array_each(added, &reading->builder->devices)
        array_each(member, &(*added)->device.collective_tasks)
            member->collective = joining->collectives.at[member->collective].launch;
    return 0;
}

static int read_runs(struct joining *joining)
{
    static const char *const tasks[] = {"globalTaskId", "startNs",   "endNs",    "deviceId", "connectionId",
                                        "taskType",     "contextId", "streamId", "taskId",   "modelId"};
    static const char *const descriptions[] = {"globalTaskId",      "name",
                                               "taskType",          "opType",
                                               "blockNum|blockDim", "mixBlockNum|mixBlockDim",
                                               "attrInfo",          "opState",
                                               "hf32Eligible",      "gridDim",
                                               "blockDim",          "inputShapes",
                                               "inputDataTypes",    "inputFormats",
                                               "outputShapes",      "outputDataTypes",
                                               "outputFormats"};
    static const char *const copies[] = {"globalTaskId", "size", "memcpyOperation"};
    struct database_reading *reading = joining->reading;
    if (user_marks_index(reading->model, &joining->marks) || EACH_ROW(reading, "TASK", tasks, read_task, joining) ||
        sort_runs(reading->store, joining->runs.at, joining->runs.count) ||
        EACH_ROW(reading, "COMPUTE_TASK_INFO", descriptions, describe_runs, joining) ||
        EACH_ROW(reading, "COMMUNICATION_SCHEDULE_TASK_INFO", descriptions, describe_runs, joining))
        return -1;
    return EACH_ROW(reading, "MEMCPY_INFO", copies, read_copy, joining);
}

int read_task_tables(struct database_reading *reading)
{
    struct joining joining = {.reading = reading};
    /* A table of operators has its own counters. */
    if (read_runs(&joining) || (!reading->builder->has_rows && read_metrics(&joining)) || read_collectives(&joining))
        return -1;
    array_free(reading->store, &joining.runs);
    map_free(reading->store, &joining.turns);
    map_free(reading->store, &joining.marks);
    map_free(reading->store, &joining.collective_indexes);
    return 0;
}
