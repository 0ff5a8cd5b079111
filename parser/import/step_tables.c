/* The two tables of steps: the vendor's step_trace, and torch_npu's step_trace_time. */
#include <stdio.h>
#include <strings.h>

#include "parser/import/csv_reader.h"
#include "parser/import/numeral.h"
#include "parser/import/readers.h"

enum { ITERATION, ITERATION_END, ITERATION_TIME, ITERATION_DEVICE, ITERATION_MODEL, FORWARD, BACKWARD, GAP };
static const struct csv_column trace_columns[] = {
    [ITERATION] = {"Iteration ID", CSV_NUMBER, .required = true},
    [ITERATION_END] = {"Iteration End(us)", CSV_TIME, .required = true},
    [ITERATION_TIME] = {"Iteration Time(us)", CSV_TIME, .required = true},
    [ITERATION_DEVICE] = {"Device_id", CSV_NUMBER},
    [ITERATION_MODEL] = {"Model ID", CSV_NUMBER},
    [FORWARD] = {.names = "FP Start(us)", .kind = CSV_TIME},
    [BACKWARD] = {.names = "BP End(us)", .kind = CSV_TIME},
    [GAP] = {.names = "Data Aug Bound(us)", .kind = CSV_TIME},
};

/* The vendor's native exporter prints 0 for a mark that is missing. */
static int read_mark(struct csv_reader *reader, size_t column, int64_t *ns)
{
    if (csv_within(reader, column, LATEST_TIME_NS, ns))
        return -1;
    if (*ns == 0)
        *ns = NO_TIME;
    return 0;
}

static int read_marks(struct csv_reader *reader, struct traced_step *step)
{
    int64_t gap_ns;
    if (read_mark(reader, FORWARD, &step->forward_ns) || read_mark(reader, BACKWARD, &step->backward_ns) ||
        read_mark(reader, GAP, &gap_ns))
        return -1;
    if (step->forward_ns != NO_TIME && gap_ns != NO_TIME)
        step->previous_end_ns = step->forward_ns - gap_ns;
    return 0;
}

static bool time_at(const struct csv_reader *reader, size_t position, int64_t *ns)
{
    char text[32];
    const char *cell = csv_cell(reader, position);
    snprintf(text, sizeof text, "%.*s", (int)strcspn(cell, "\t"), cell);
    char decimal_mark = strchr(text, '.') ? '.' : ',';
    int64_t unit_ns = strcasestr(csv_title(reader, position), "(ns)") ? 1 : 1000;
    struct numeral numeral;
    return numeral_parse(text, decimal_mark, &numeral) == NUMERAL_GOOD && numeral_integer(&numeral, unit_ns, ns) &&
           *ns >= 0 && *ns <= LATEST_TIME_NS;
}

/* The pairs of all-reduce columns share their two titles, so they go by position. */
static int read_reduces(struct store *store, struct csv_reader *reader, struct device *device, struct traced_step *step)
{
    step->first_span = (uint32_t)device->step_spans.count;
    for (size_t position = 0; position + 1 < csv_width(reader); position++) {
        struct step_span span = {.end_ns = NO_TIME, .kind = SPAN_ALL_REDUCE};
        int64_t duration_ns;
        if (!strcasestr(csv_title(reader, position), "Reduce Start") || !time_at(reader, position, &span.start_ns))
            continue;
        /* The vendor's native exporter prints the first duration negated, as an unsigned number. */
        if (time_at(reader, position + 1, &duration_ns))
            span.end_ns = span.start_ns + duration_ns;
        if (array_add(store, &device->step_spans, span))
            return -1;
        step->span_count++;
    }
    return 0;
}

/* An export by iteration repeats every step in every file, so a step that is known is passed over. */
static int add_traced_step(struct import *import, struct csv_reader *reader, struct device *device,
                           struct traced_step *step)
{
    struct store *store = import->builder.model->store;
    const uint64_t key[] = {device->id, step->model_id, step->iteration, (uint64_t)step->end_ns};
    uint32_t *known = map_slot(store, &import->known_steps, hash_bytes(key, sizeof key));
    if (!known)
        return -1;
    if (*known != NO_INDEX)
        return 0;
    *known = (uint32_t)device->step_trace.count;
    if (import->restates && (read_marks(reader, step) || read_reduces(store, reader, device, step)))
        return -1;
    return array_add(store, &device->step_trace, *step);
}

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
    if (!added)
        return -1;
    return add_traced_step(import, reader, &added->device, &step);
}

int read_step_trace(struct import *import, const char *path)
{
    struct csv_column columns[COUNT_OF(trace_columns)];
    memcpy(columns, trace_columns, sizeof columns);
    for (size_t column = ITERATION_MODEL; column <= GAP; column++)
        columns[column].required = import->restates;
    return csv_each(path, columns, COUNT_OF(columns), read_traced_step, import, import->error);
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
