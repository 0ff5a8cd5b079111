/* The two tables of steps: the vendor's step_trace, and torch_npu's step_trace_time. */
#include "parser/import/csv_reader.h"
#include "parser/import/readers.h"

enum { ITERATION, ITERATION_END, ITERATION_TIME, ITERATION_DEVICE, ITERATION_MODEL };
static const struct csv_column trace_columns[] = {
    [ITERATION] = {"Iteration ID", CSV_NUMBER, .required = true},
    [ITERATION_END] = {"Iteration End(us)", CSV_TIME, .required = true},
    [ITERATION_TIME] = {"Iteration Time(us)", CSV_TIME, .required = true},
    [ITERATION_DEVICE] = {"Device_id", CSV_NUMBER},
    [ITERATION_MODEL] = {"Model ID", CSV_NUMBER},
};

static int read_traced_step(void *context, struct csv_reader *reader)
{
    struct import *import = context;
    struct model *model = import->builder.model;
    int64_t id, end_ns, duration_ns, device_id, model_id;
    if (csv_within(reader, ITERATION, LATEST_TIME_NS, &id) ||
        csv_within(reader, ITERATION_END, LATEST_TIME_NS, &end_ns) ||
        csv_duration(reader, ITERATION_TIME, &duration_ns) ||
        csv_within(reader, ITERATION_DEVICE, LARGEST_DEVICE_ID, &device_id) ||
        csv_integer(reader, ITERATION_MODEL, &model_id))
        return -1;
    if (id == CSV_UNKNOWN || end_ns == CSV_UNKNOWN || duration_ns == CSV_UNKNOWN || model_lacks(model, PART_TIMES))
        return 0;
    if (csv_is_rounded(reader, ITERATION_END))
        return csv_refuse(reader, ITERATION_END, "a spreadsheet rounded these times; use the exported file");
    struct traced_step step = {
        .start_ns = end_ns - duration_ns,
        .end_ns = end_ns,
        .forward_ns = NO_TIME,
        .backward_ns = NO_TIME,
        .previous_end_ns = NO_TIME,
        .model_id = model_id < 0 ? NO_MODEL : (uint64_t)model_id,
        .iteration = (uint64_t)id,
    };
    struct added_device *added =
        builder_device(&import->builder, device_id == CSV_UNKNOWN ? import->usual_device : (uint32_t)device_id);
    return added ? array_add(model->store, &added->device.step_trace, step) : -1;
}

int read_step_trace(struct import *import, const char *path)
{
    return csv_each(path, trace_columns, COUNT_OF(trace_columns), read_traced_step, import, import->error);
}

enum { STEP, COMPUTING, EXPOSED, COMMUNICATION, FREE, DEVICE };
static const struct csv_column total_columns[] = {
    [STEP] = {"Step", CSV_NUMBER, .required = true},
    [COMPUTING] = {"Computing", CSV_TIME, .required = true},
    [EXPOSED] = {"Communication(Not Overlapped)", CSV_TIME, .required = true},
    [COMMUNICATION] = {"Communication", CSV_TIME, .required = true},
    [FREE] = {"Free", CSV_TIME, .required = true},
    [DEVICE] = {"Device_id", CSV_NUMBER},
};

static int read_totals(void *context, struct csv_reader *reader)
{
    struct import *import = context;
    int64_t id, device_id;
    struct step_totals totals;
    if (csv_within(reader, STEP, UINT32_MAX, &id) || csv_duration(reader, COMPUTING, &totals.computing_ns) ||
        csv_duration(reader, EXPOSED, &totals.exposed_ns) ||
        csv_duration(reader, COMMUNICATION, &totals.communication_ns) || csv_duration(reader, FREE, &totals.free_ns) ||
        csv_within(reader, DEVICE, LARGEST_DEVICE_ID, &device_id))
        return -1;
    if (MIN(MIN(totals.computing_ns, totals.exposed_ns), MIN(totals.communication_ns, totals.free_ns)) < 0)
        return 0;
    import->total_ns += totals.computing_ns + totals.exposed_ns + totals.communication_ns + totals.free_ns;
    if (import->total_ns > LATEST_TIME_NS)
        return csv_refuse(reader, COMPUTING, "the steps add up to more than a century");
    if (device_id != CSV_UNKNOWN)
        import->usual_device = (uint32_t)device_id;
    return builder_add_step_totals(&import->builder, import->usual_device, MAX(id, NO_STEP), totals);
}

int read_step_totals(struct import *import, const char *path)
{
    return csv_each(path, total_columns, COUNT_OF(total_columns), read_totals, import, import->error);
}
