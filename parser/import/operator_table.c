/* op_summary and kernel_details, in the columns of every release. A table needs only a name and a duration. */
#include <math.h>

#include "parser/import/csv_reader.h"
#include "parser/import/readers.h"

enum {
    NAME,
    DURATION,
    START,
    TYPE,
    CORE,
    DEVICE,
    STREAM,
    STEP,
    TASK,
    MODEL,
    CONTEXT,
    BLOCKS,
    MIX_BLOCKS,
    STATE,
    HF32,
    WAIT,
    INPUT_TENSORS,
    OUTPUT_TENSORS = INPUT_TENSORS + 3,
    FIRST_METRIC = OUTPUT_TENSORS + 3,
};

static const struct csv_column fixed_columns[FIRST_METRIC] = {
    [NAME] = {"Op Name|Name", CSV_TEXT, .required = true},
    [DURATION] = {"Task Duration(us)|Duration", CSV_TIME, .required = true},
    [START] = {"Task Start Time(us)|Start Time", CSV_TIME},
    [TYPE] = {"OP Type|Type", CSV_TEXT},
    [CORE] = {"Task Type|Accelerator Core", CSV_TEXT},
    [DEVICE] = {"Device_id", CSV_NUMBER},
    [STREAM] = {"Stream ID", CSV_NUMBER},
    [STEP] = {"Step Id", CSV_NUMBER},
    [TASK] = {"Task ID", CSV_NUMBER},
    [MODEL] = {"Model ID", CSV_NUMBER},
    [CONTEXT] = {"Context ID", CSV_NUMBER},
    [BLOCKS] = {"Block Num|Block Dim", CSV_NUMBER},
    [MIX_BLOCKS] = {"Mix Block Num|Mix Block Dim", CSV_NUMBER},
    [STATE] = {"OP State", CSV_TEXT},
    [HF32] = {"HF32 Eligible", CSV_TEXT},
    [WAIT] = {.names = "Task Wait Time(us)", .kind = CSV_TIME},
    [INPUT_TENSORS] = {"Input Shapes", CSV_TEXT},
    {"Input Data Types", CSV_TEXT},
    {"Input Formats", CSV_TEXT},
    [OUTPUT_TENSORS] = {"Output Shapes", CSV_TEXT},
    {"Output Data Types", CSV_TEXT},
    {"Output Formats", CSV_TEXT},
};

struct reading {
    struct import *import;
    struct csv_column columns[FIRST_METRIC + PMU_COLUMNS];
    uint32_t metrics[PMU_COLUMNS]; /* for each column from FIRST_METRIC on, its index in the plan */
    size_t metric_count;
    bool lacks_starts, is_rounded;
};

/* MindSpore refuses a table without these, as "missing basic fields". */
static void require_basic_columns(struct csv_column *columns)
{
    static const size_t basic[] = {MODEL, TASK, STREAM, TYPE, CORE, START, WAIT};
    for (size_t i = 0; i < COUNT_OF(basic); i++)
        columns[basic[i]].required = true;
    for (size_t column = INPUT_TENSORS; column < FIRST_METRIC; column++)
        columns[column].required = true;
}

static int find_metrics(struct reading *reading, const char *path)
{
    struct builder *builder = &reading->import->builder;
    struct csv_reader *reader = csv_open(path, reading->columns, FIRST_METRIC, reading->import->error);
    if (!reader)
        return -1;
    for (size_t position = 0; position < csv_width(reader) && reading->metric_count < PMU_COLUMNS; position++) {
        uint32_t metric = builder_metric(builder, csv_title(reader, position));
        if (metric == NO_INDEX)
            continue;
        enum pmu_formula formula = builder->plan->columns[metric].formula;
        reading->columns[FIRST_METRIC + reading->metric_count] = (struct csv_column){
            .names = model_text(builder->model, intern(&builder->model->strings, csv_title(reader, position))),
            .kind = formula == PMU_TIME || formula == PMU_TOTAL_TIME ? CSV_TIME : CSV_NUMBER,
        };
        reading->metrics[reading->metric_count++] = metric;
    }
    csv_close(reader);
    return 0;
}

static int read_metrics(const struct reading *reading, struct csv_reader *reader, struct device *device,
                        struct task *task)
{
    const struct model *model = reading->import->builder.model;
    double values[PMU_COLUMNS];
    if (!reading->metric_count)
        return 0;
    for (size_t i = 0; i < model->pmu->count; i++)
        values[i] = NAN;
    for (size_t i = 0; i < reading->metric_count; i++) {
        double *value = &values[reading->metrics[i]];
        /* Answers rest on the ratios, so a bad one is refused. Any other metric is then just unknown. */
        if (csv_real(reader, FIRST_METRIC + i, value) && model->pmu->columns[reading->metrics[i]].formula == PMU_RATIO)
            return -1;
        if (reading->columns[FIRST_METRIC + i].kind == CSV_TIME)
            *value /= 1000;
    }
    return pmu_record(model, device, values, &task->pmu);
}

/* For a number that no answer depends on: one that is absent, malformed or out of range gives `otherwise`. */
static uint32_t read_detail(struct csv_reader *reader, size_t column, uint32_t otherwise)
{
    int64_t value;
    if (csv_integer(reader, column, &value) || value < 0 || value > UINT32_MAX)
        return otherwise;
    return (uint32_t)value;
}

static struct tensor_texts read_tensors(struct strings *strings, struct csv_reader *reader, size_t first)
{
    return (struct tensor_texts){
        .shapes = csv_intern(reader, first, strings),
        .data_types = csv_intern(reader, first + 1, strings),
        .formats = csv_intern(reader, first + 2, strings),
    };
}

static struct op read_op(struct strings *strings, struct csv_reader *reader)
{
    uint32_t model_id = read_detail(reader, MODEL, NO_MODEL);
    return (struct op){
        .flags = model_id == NO_MODEL ? 0 : OP_IN_GRAPH,
        .model_id = model_id,
        .described_model_id = model_id,
        .name = csv_intern(reader, NAME, strings),
        .type = csv_intern(reader, TYPE, strings),
        .core_type = csv_intern(reader, CORE, strings),
        .state = csv_intern(reader, STATE, strings),
        .hf32 = csv_intern(reader, HF32, strings),
        .blocks = read_detail(reader, BLOCKS, 0),
        .mix_blocks = read_detail(reader, MIX_BLOCKS, 0),
        .tensors = {read_tensors(strings, reader, INPUT_TENSORS), read_tensors(strings, reader, OUTPUT_TENSORS)},
    };
}

static int read_times(struct reading *reading, struct csv_reader *reader, struct interval *times)
{
    int64_t start_ns, duration_ns;
    if (csv_duration(reader, DURATION, &duration_ns) || csv_within(reader, START, LATEST_TIME_NS, &start_ns))
        return -1;
    if (duration_ns == CSV_UNKNOWN)
        return csv_refuse(reader, DURATION, "expected a duration");
    reading->import->total_ns += duration_ns;
    if (reading->import->total_ns > LATEST_TIME_NS)
        return csv_refuse(reader, DURATION, "the durations add up to more than a century");
    if (start_ns == CSV_UNKNOWN && csv_has(reader, START))
        return csv_refuse(reader, START, "expected a time; remove the row if it is a total");
    reading->lacks_starts |= start_ns == CSV_UNKNOWN;
    reading->is_rounded = csv_is_rounded(reader, START);
    *times = (struct interval){.start_ns = MAX(start_ns, 0), .end_ns = MAX(start_ns, 0) + duration_ns};
    return 0;
}

static int read_wait(struct store *store, struct csv_reader *reader, struct device *device, struct task *task)
{
    int64_t wait_ns;
    if (csv_within(reader, WAIT, LATEST_TIME_NS, &wait_ns))
        return -1;
    if (wait_ns == CSV_UNKNOWN)
        return csv_refuse(reader, WAIT, "expected a duration");
    task->detail = (uint32_t)device->stated_waits.count;
    return array_add(store, &device->stated_waits, wait_ns);
}

static int read_row(void *context, struct csv_reader *reader)
{
    struct reading *reading = context;
    struct builder *builder = &reading->import->builder;
    struct interval times = {0};
    int64_t device_id, stream, step;
    struct op op = read_op(&builder->model->strings, reader);
    if (reading->import->restates && op.name == UNKNOWN_TEXT) {
        reading->import->unnamed_rows++;
        return 0;
    }
    if (read_times(reading, reader, &times) || csv_within(reader, DEVICE, LARGEST_DEVICE_ID, &device_id) ||
        csv_within(reader, STREAM, UINT32_MAX, &stream) || csv_within(reader, STEP, UINT32_MAX, &step))
        return -1;
    reading->import->rows_lack_device |= device_id == CSV_UNKNOWN;
    struct added_device *device =
        builder_device(builder, device_id == CSV_UNKNOWN ? reading->import->usual_device : (uint32_t)device_id);
    if (!device)
        return -1;
    step = MAX(step, NO_STEP);
    if (is_collective_row(model_text(builder->model, op.name), csv_text(reader, CORE))) {
        struct collective collective = {.start_ns = times.start_ns, .end_ns = times.end_ns, .name = op.name};
        struct collective_launch launch = {
            .type = op.type, .call = NO_INDEX, .model_id = op.model_id, .data_type = HCCL_ABSENT};
        if (reading->import->restates) {
            launch.op = builder_op(builder, &op);
            launch.stated.is_given = true;
            launch.stated.task = read_detail(reader, TASK, NO_INDEX);
            launch.stated.stream = read_detail(reader, STREAM, NO_INDEX);
        }
        return builder_add_collective(builder, device,
                                      (struct added_collective){.collective = collective, .step = step}, launch);
    }
    struct task task = plain_task(times.start_ns, times.end_ns);
    task.op = builder_listed_op(builder, op);
    task.id = read_detail(reader, TASK, NO_INDEX);
    task.context = (uint16_t)MIN(read_detail(reader, CONTEXT, NO_CONTEXT), NO_CONTEXT);
    if (stream != CSV_UNKNOWN)
        task.stream = (uint16_t)MIN(stream, NO_STREAM);
    if (reading->import->restates && read_wait(builder->model->store, reader, &device->device, &task))
        return -1;
    if (task.op == NO_INDEX || read_metrics(reading, reader, &device->device, &task))
        return -1;
    return array_add(builder->model->store, &device->tasks, (struct added_task){.task = task, .step = step});
}

int read_operator_table(struct import *import, const char *path)
{
    struct model *model = import->builder.model;
    struct reading reading = {.import = import};
    memcpy(reading.columns, fixed_columns, sizeof fixed_columns);
    if (import->restates)
        require_basic_columns(reading.columns);
    if (model_lacks(model, PART_KERNELS))
        model->absent &= ~(unsigned)(PART_KERNELS | PART_TIMES);
    if (find_metrics(&reading, path) ||
        csv_each(path, reading.columns, FIRST_METRIC + reading.metric_count, read_row, &reading, import->error))
        return -1;
    if (model_lacks(model, PART_TIMES) || (!reading.lacks_starts && !reading.is_rounded))
        return 0;
    model->absent |= PART_TIMES;
    if (reading.is_rounded)
        model_note(model,
                   "%s has start times that a spreadsheet rounded, so step times, idle gaps and overlap are left out. "
                   "Durations are intact. Use the exported file for the rest.",
                   path_name(path));
    else
        model_note(model, "%s has no start times, so step times, idle gaps and overlap are left out.", path_name(path));
    return 0;
}
