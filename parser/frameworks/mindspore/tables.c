#include "parser/frameworks/mindspore/tables.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "common/sort.h"
#include "parser/capture/names.h"
#include "parser/import/csv_reader.h"
#include "parser/import/numeral.h"

enum { STAMP_DIGITS = 14 };
/* Some 70 years, so that no sum or difference of a few times overflows. */
#define LATEST_NS (INT64_C(1) << 61)

/* Every table's first column. Without it, the device is in the file's name or is 0. */
enum { DEVICE };
#define DEVICE_COLUMN [DEVICE] = {"Device_id", CSV_NUMBER, false}

enum { MODEL = 1, TASK, STREAM, NAME, TYPE, CORE, START, DURATION, WAIT, TENSORS, BLOCKS = TENSORS + 6, CUBE, VECTOR };
static const struct csv_column summary_columns[] = {
    DEVICE_COLUMN,
    [MODEL] = {"Model ID", CSV_NUMBER, true},
    [TASK] = {"Task ID", CSV_NUMBER, true},
    [STREAM] = {"Stream ID", CSV_NUMBER, true},
    [NAME] = {"Op Name", CSV_TEXT, true},
    [TYPE] = {"OP Type", CSV_TEXT, true},
    [CORE] = {"Task Type", CSV_TEXT, true},
    [START] = {"Task Start Time(us)", CSV_TIME, true},
    [DURATION] = {"Task Duration(us)", CSV_TIME, true},
    [WAIT] = {"Task Wait Time(us)", CSV_TIME, true},
    [TENSORS] = {"Input Shapes", CSV_TEXT, true},
    {"Input Data Types", CSV_TEXT, true},
    {"Input Formats", CSV_TEXT, true},
    {"Output Shapes", CSV_TEXT, true},
    {"Output Data Types", CSV_TEXT, true},
    {"Output Formats", CSV_TEXT, true},
    [BLOCKS] = {"Block Num|Block Dim", CSV_NUMBER, false},
    [CUBE] = {"cube_fops|aic_cube_fops", CSV_NUMBER, false},
    [VECTOR] = {"vector_fops|aiv_vector_fops", CSV_NUMBER, false},
};

enum { ITERATION = MODEL + 1, FORWARD, BACKWARD, END, LENGTH, GAP };
static const struct csv_column step_columns[] = {
    DEVICE_COLUMN,
    [MODEL] = {"Model ID", CSV_NUMBER, true},
    [ITERATION] = {"Iteration ID", CSV_NUMBER, true},
    [FORWARD] = {"FP Start(us)", CSV_TIME, true},
    [BACKWARD] = {"BP End(us)", CSV_TIME, true},
    [END] = {"Iteration End(us)", CSV_TIME, true},
    [LENGTH] = {"Iteration Time(us)", CSV_TIME, true},
    [GAP] = {"Data Aug Bound(us)", CSV_TIME, true},
};

enum { COUNT = DEVICE + 1 };
static const struct csv_column statistic_columns[] = {
    DEVICE_COLUMN,
    [COUNT] = {"Count", CSV_NUMBER, true},
    {"OP Type", CSV_TEXT, true},
    {"Total Time(us)", CSV_TIME, true},
};

static const char *const table_names[TABLE_KINDS] = {"op_summary", "step_trace", "op_statistic"};

struct counted_run {
    struct run run;
    struct flops flops;
};

DEFINE_SORT(sort_runs, struct counted_run, a->run.start_ns < b->run.start_ns)
DEFINE_SORT(sort_steps, struct traced_step, a->end_ns < b->end_ns)

struct reading {
    struct rank *rank;
    const char *path;
    uint64_t devices;
    struct set op_index;
    struct map step_index; /* by model and iteration */
    ARRAY(struct counted_run) runs;
    ARRAY(struct step_span) spans;
    bool has_flops, is_rounded;
    uint64_t unnamed_rows, counted_runs;
};

static bool is_table_name(const char *name, enum table_kind kind)
{
    size_t length = strlen(name);
    return starts_with(name, table_names[kind]) && !starts_with(name, "step_trace_raw") &&
           !starts_with(name, "step_trace_time") && strcasecmp(name + length - strlen(".csv"), ".csv") == 0;
}

bool is_op_summary_name(const char *name)
{
    return is_table_name(name, OP_SUMMARY);
}

/* The time that ends the name of a whole export's table, or 0. */
static uint64_t export_stamp(const char *name)
{
    const char *digits = strrchr(name, '_') + 1, *end = digits;
    uint64_t stamp;
    return scan_u64(&end, &stamp) && end - digits == STAMP_DIGITS ? stamp : 0;
}

/* As in op_summary_<device>_<model>_<iteration>.csv. */
static uint32_t named_device(const char *path)
{
    const char *cursor = path_name(path) + strcspn(path_name(path), "0123456789");
    uint64_t device;
    bool is_slice = strstr(path_name(path), "_slice_") && strstr(path_name(path), "_slice_") < cursor;
    return !is_slice && scan_u64(&cursor, &device) && *cursor == '_' && device < DEVICE_ID_LIMIT ? (uint32_t)device : 0;
}

static int read_device(const struct reading *reading, struct csv_reader *reader, uint32_t *device)
{
    int64_t id;
    if (csv_integer(reader, DEVICE, &id))
        return -1;
    if (csv_has(reader, DEVICE) && (id < 0 || id >= DEVICE_ID_LIMIT))
        return csv_refuse(reader, DEVICE, "expected 0 to %d", DEVICE_ID_LIMIT - 1);
    *device = csv_has(reader, DEVICE) ? (uint32_t)id : named_device(reading->path);
    return 0;
}

static int note_device(void *context, struct csv_reader *reader)
{
    struct reading *reading = context;
    uint32_t device = 0;
    if (read_device(reading, reader, &device))
        return -1;
    reading->devices |= UINT64_C(1) << device;
    return 0;
}

static int find_kind(struct tables *tables, enum table_kind kind, struct results *results, const char *folder,
                     const struct listing *listing)
{
    uint64_t newest = 0;
    for (size_t i = 0; i < listing->count; i++)
        if (is_table_name(listing->names[i], kind))
            newest = MAX(newest, export_stamp(listing->names[i]));
    for (size_t i = 0; i < listing->count; i++) {
        const char *name = listing->names[i];
        if (!is_table_name(name, kind))
            continue;
        if (export_stamp(name) != newest) {
            results_note(results, "%s is not read: it is not of the newest export", name);
            continue;
        }
        const char *path = store_printf(results->store, "%s/%s", folder, name);
        if (!path || array_add(results->store, &tables->paths[kind], path))
            return error_no_memory(&results->analysis->error);
    }
    return 0;
}

int tables_find(struct tables *tables, struct results *results, const char *folder, const struct listing *listing)
{
    for (enum table_kind kind = 0; kind < TABLE_KINDS && (!kind || tables->paths[OP_SUMMARY].count); kind++)
        if (find_kind(tables, kind, results, folder, listing))
            return -1;
    array_each(path, &tables->paths[OP_SUMMARY]) {
        struct reading reading = {.path = *path};
        if (csv_each(*path, summary_columns, COUNT_OF(summary_columns), note_device, &reading,
                     &results->analysis->error))
            return -1;
        tables->devices |= reading.devices ?: UINT64_C(1) << named_device(*path);
    }
    return 0;
}

/* -1 and N/A both give NO_INDEX, which is also NO_MODEL. */
static int read_id(struct csv_reader *reader, size_t column, uint32_t *id)
{
    int64_t value;
    if (csv_integer(reader, column, &value))
        return -1;
    if (value != CSV_UNKNOWN && (value < -1 || value > UINT32_MAX))
        return csv_refuse(reader, column, "expected 0 to %u", UINT32_MAX);
    *id = value < 0 ? NO_INDEX : (uint32_t)value;
    return 0;
}

static int read_time(struct csv_reader *reader, size_t column, bool required, int64_t *ns)
{
    if (csv_integer(reader, column, ns))
        return -1;
    if (*ns == CSV_UNKNOWN ? required : *ns < 0 || *ns > LATEST_NS)
        return csv_refuse(reader, column, "expected a time from 0 to 70 years");
    return 0;
}

static string_id read_text(struct rank *rank, struct csv_reader *reader, size_t column)
{
    return intern(rank->strings, csv_text(reader, column));
}

static int read_op(struct rank *rank, struct csv_reader *reader, struct op *op)
{
    op->name = read_text(rank, reader, NAME);
    op->type = read_text(rank, reader, TYPE);
    op->core_type = read_text(rank, reader, CORE);
    for (size_t side = INPUTS, column = TENSORS; side <= OUTPUTS; side++, column += 3)
        op->tensors[side] = (struct tensor_texts){read_text(rank, reader, column), read_text(rank, reader, column + 1),
                                                  read_text(rank, reader, column + 2)};
    return read_id(reader, MODEL, &op->described_model_id) || read_id(reader, BLOCKS, &op->blocks) ? -1 : 0;
}

static int read_run(struct reading *reading, struct csv_reader *reader)
{
    struct rank *rank = reading->rank;
    struct op op = {0};
    struct counted_run row = {.run.kind = run_kind_of(csv_text(reader, CORE))};
    int64_t duration_ns;
    if (read_op(rank, reader, &op))
        return -1;
    if (op.name == UNKNOWN_TEXT) {
        reading->unnamed_rows++;
        return 0;
    }
    if (read_id(reader, TASK, &row.run.task) || read_id(reader, STREAM, &row.run.stream) ||
        read_time(reader, START, true, &row.run.start_ns) || read_time(reader, DURATION, true, &duration_ns) ||
        read_time(reader, WAIT, true, &row.run.wait_ns) || csv_real(reader, CUBE, &row.flops.cube) ||
        csv_real(reader, VECTOR, &row.flops.vector))
        return -1;
    row.run.end_ns = row.run.start_ns + duration_ns;
    row.run.op = set_intern(rank->store, &reading->op_index, &rank->ops, &op);
    reading->has_flops |= csv_has(reader, CUBE) && csv_has(reader, VECTOR);
    reading->is_rounded = csv_is_rounded(reader, START);
    return row.run.op == NO_INDEX ? -1 : array_add(rank->store, &reading->runs, row);
}

static bool microseconds_at(const struct csv_reader *reader, size_t position, int64_t *ns)
{
    char text[NUMBER_BYTES];
    const char *cell = csv_cell(reader, position);
    struct numeral numeral;
    snprintf(text, sizeof text, "%.*s", (int)strcspn(cell, "\t"), cell);
    return numeral_parse(text, strchr(text, '.') ? '.' : ',', &numeral) == NUMERAL_GOOD &&
           numeral_integer(&numeral, strcasestr(csv_title(reader, position), "(ns)") ? 1 : 1000, ns) && *ns >= 0 &&
           *ns <= LATEST_NS;
}

/* The pairs of all-reduce columns share their two titles, so they go by position. */
static int read_reduces(struct reading *reading, struct csv_reader *reader, struct traced_step *step)
{
    step->first_span = (uint32_t)reading->spans.count;
    for (size_t position = 0; position + 1 < csv_width(reader); position++) {
        int64_t start_ns, duration_ns;
        if (!strcasestr(csv_title(reader, position), "Reduce Start") || !microseconds_at(reader, position, &start_ns))
            continue;
        /* The vendor's native exporter prints the first duration negated, as an unsigned number. */
        bool is_timed = microseconds_at(reader, position + 1, &duration_ns);
        struct step_span span = {start_ns, is_timed ? start_ns + duration_ns : NO_TIME, SPAN_ALL_REDUCE, 0, 0};
        if (array_add(reading->rank->store, &reading->spans, span))
            return -1;
        step->span_count++;
    }
    return 0;
}

static int read_step(struct reading *reading, struct csv_reader *reader)
{
    struct traced_step step = {0};
    int64_t length_ns, gap_ns;
    uint32_t model = 0, iteration = 0;
    if (read_id(reader, MODEL, &model) || read_id(reader, ITERATION, &iteration) ||
        read_time(reader, FORWARD, false, &step.forward_ns) || read_time(reader, BACKWARD, false, &step.backward_ns) ||
        read_time(reader, END, true, &step.end_ns) || read_time(reader, LENGTH, true, &length_ns) ||
        read_time(reader, GAP, false, &gap_ns) || read_reduces(reading, reader, &step))
        return -1;
    step.model_id = model;
    step.iteration = iteration;
    step.start_ns = step.end_ns - length_ns;
    /* The vendor's native exporter prints 0 for what is missing. */
    step.forward_ns = step.forward_ns ?: NO_TIME;
    step.backward_ns = step.backward_ns ?: NO_TIME;
    step.previous_end_ns = step.forward_ns == NO_TIME || gap_ns <= 0 ? NO_TIME : step.forward_ns - gap_ns;
    /* An export by iteration repeats every step in every file. */
    uint32_t *seen = map_slot(reading->rank->store, &reading->step_index, (uint64_t)model << 32 | iteration);
    if (!seen || (*seen != NO_INDEX && reading->rank->steps.at[*seen].end_ns == step.end_ns))
        return seen ? 0 : -1;
    *seen = (uint32_t)reading->rank->steps.count;
    return array_add(reading->rank->store, &reading->rank->steps, step);
}

static int read_statistic(struct reading *reading, struct csv_reader *reader)
{
    uint32_t count = 0;
    if (read_id(reader, COUNT, &count))
        return -1;
    reading->counted_runs += count == NO_INDEX ? 0 : count;
    return 0;
}

static const struct reader_of_kind {
    const struct csv_column *columns;
    size_t count;
    int (*read)(struct reading *reading, struct csv_reader *reader);
} readers[TABLE_KINDS] = {
    [OP_SUMMARY] = {summary_columns, COUNT_OF(summary_columns), read_run},
    [STEP_TRACE] = {step_columns, COUNT_OF(step_columns), read_step},
    [OP_STATISTIC] = {statistic_columns, COUNT_OF(statistic_columns), read_statistic},
};

static int read_file(struct reading *reading, const struct reader_of_kind *kind)
{
    struct csv_reader *reader =
        csv_open(reading->path, kind->columns, kind->count, &reading->rank->results->analysis->error);
    int result = reader ? 0 : -1;
    while (!result && (result = csv_next(reader)) > 0) {
        uint32_t device = 0;
        result = read_device(reading, reader, &device);
        if (!result && device == reading->rank->device_id)
            result = kind->read(reading, reader);
    }
    csv_close(reader);
    return result;
}

static void note_doubts(const struct reading *reading)
{
    const struct rank *rank = reading->rank;
    if (!reading->runs.count)
        results_note(rank->results, "op_summary has no operator, so the operator tables are empty");
    if (reading->unnamed_rows)
        results_note(rank->results, "%" PRIu64 " rows of op_summary name no operator and are left out",
                     reading->unnamed_rows);
    if (reading->is_rounded)
        results_note(rank->results, "op_summary's start times were rounded by a spreadsheet, and so is the timeline");
    if (reading->counted_runs > reading->runs.count)
        results_note(rank->results, "op_statistic counts %" PRIu64 " runs and op_summary has %zu: rows are missing",
                     reading->counted_runs, reading->runs.count);
}

static int find_overlap(struct rank *rank)
{
    struct interval window = {INT64_MAX, INT64_MIN};
    array_each(run, &rank->runs) {
        enum overlap_kind kind = run->kind == RUN_COMMUNICATION ? OVERLAP_COMMUNICATION : OVERLAP_COMPUTING;
        window = (struct interval){MIN(window.start_ns, run->start_ns), MAX(window.end_ns, run->end_ns)};
        if (intervals_unite(rank->store, &rank->overlap[kind], run->start_ns, run->end_ns))
            return -1;
    }
    return overlap_complete(rank->store, rank->overlap, window, &(interval_array){0});
}

int tables_read(const struct tables *tables, struct rank *rank)
{
    struct reading reading = {.rank = rank};
    for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++) {
        array_each(path, &tables->paths[kind]) {
            reading.path = *path;
            if (read_file(&reading, &readers[kind]))
                return -1;
        }
    }
    note_doubts(&reading);
    if (sort_runs(rank->store, reading.runs.at, reading.runs.count) ||
        sort_steps(rank->store, rank->steps.at, rank->steps.count))
        return -1;
    array_each(row, &reading.runs)
        if (array_add(rank->store, &rank->runs, row->run) ||
            (reading.has_flops && array_add(rank->store, &rank->flops, row->flops)))
            return -1;
    array_free(rank->store, &reading.runs);
    rank->step_spans = reading.spans.at;
    return find_overlap(rank);
}
