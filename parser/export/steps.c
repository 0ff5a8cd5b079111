/* Steps, as the step_trace table and as timeline lanes. */
#include <inttypes.h>

#include "parser/export/events.h"
#include "parser/export/export.h"

enum { FIXED_COLUMNS = 10 };

static int64_t between(int64_t from_ns, int64_t to_ns)
{
    return from_ns == NO_TIME || to_ns == NO_TIME ? NO_TIME : to_ns - from_ns;
}

static size_t count_steps(const struct device *device)
{
    return device->step_trace.count;
}

/* On some chips the vendor prints 0 for a time that a step lacks. */
static int64_t padded(const struct model *model, const struct row *row, int64_t ns)
{
    const struct chip *chip = model->capture.chip;
    if (ns == NO_TIME && row_is_vendors(row) && chip && chip->pads_steps_with_zeros)
        return 0;
    return ns;
}

static size_t count_reductions(const struct device *device, const struct traced_step *step)
{
    size_t count = 0;
    for (size_t i = 0; i < step->span_count; i++)
        count += device->step_spans.at[step->first_span + i].kind == SPAN_ALL_REDUCE;
    return count;
}

static void write_step_row(const struct table *table, size_t index, struct row *row)
{
    const struct model *model = ((const struct device_rows *)table->context)->model;
    const struct device *device = device_rows_find(table->context, &index);
    const struct traced_step *step = &device->step_trace.at[index];
    const int64_t instants[] = {step->forward_ns, step->backward_ns, step->end_ns};
    const int64_t durations[] = {step->end_ns - step->start_ns, between(step->forward_ns, step->backward_ns),
                                 between(step->backward_ns, step->end_ns),
                                 between(step->previous_end_ns, step->forward_ns)};
    cell_uint(row, device->id);
    cell_uint(row, step->iteration);
    for (size_t i = 0; i < COUNT_OF(instants); i++)
        cell_instant(row, padded(model, row, instants[i]));
    for (size_t i = 0; i < COUNT_OF(durations); i++)
        cell_duration(row, padded(model, row, durations[i]), THREE_DECIMALS);
    cell_uint(row, step->model_id);
    size_t column = FIXED_COLUMNS;
    for (size_t i = step->first_span; i < step->first_span + step->span_count; i++) {
        const struct step_span *span = &device->step_spans.at[i];
        if (span->kind != SPAN_ALL_REDUCE)
            continue;
        cell_instant(row, span->start_ns);
        cell_duration(row, span->end_ns - span->start_ns, THREE_DECIMALS);
        column += 2;
    }
    cells_unknown(row, table->form.column_count - column);
}

static size_t most_reductions(const struct model *model)
{
    size_t most = 0;
    array_each(device, &model->devices)
        array_each(step, &device->step_trace)
            most = MAX(most, count_reductions(device, step));
    return most;
}

int step_trace_table(const struct model *model, struct table *table)
{
    static const struct column fixed[FIXED_COLUMNS] = {
        COLUMN("Device_id", ID),
        COLUMN("Iteration ID", ID),
        COLUMN("FP Start(us)", INSTANT),
        COLUMN("BP End(us)", INSTANT),
        COLUMN("Iteration End(us)", INSTANT),
        COLUMN("Iteration Time(us)", TIME),
        COLUMN("FP to BP Time(us)", TIME),
        COLUMN("Iteration Refresh(us)", TIME),
        COLUMN("Data Aug Bound(us)", TIME),
        COLUMN("Model ID", ID),
    };
    size_t count = FIXED_COLUMNS + 2 * most_reductions(model);
    struct column *columns = store_alloc(model->store, count, sizeof *columns);
    if (!columns)
        return -1;
    memcpy(columns, fixed, sizeof fixed);
    /* The vendor repeats the same two names for each all-reduce. */
    for (size_t i = FIXED_COLUMNS; i < count; i += 2) {
        columns[i] = (struct column)COLUMN("Reduce Start(us)", INSTANT);
        columns[i + 1] = (struct column)COLUMN("Reduce Duration(us)", TIME);
    }
    *table = (struct table){.form = {.key = "step_trace", .columns = columns, .column_count = count},
                            .write_row = write_step_row};
    return table_of_devices(model, table, count_steps);
}

/* The vendor's arguments give instants as texts in microseconds. Each needs a buffer until the event ends. */
struct instant_text {
    char text[NUMBER_BYTES];
};

static struct phrase instant_phrase(struct instant_text *buffer, int64_t ns)
{
    if (ns == NO_TIME)
        return INTERNED(UNKNOWN_TEXT);
    *put_thousandths(buffer->text, ns, THREE_DECIMALS) = '\0';
    return PHRASE(buffer->text);
}

static void write_phase(struct events *events, const struct traced_step *step, const char *title, const char *category,
                        const char *time_key, int64_t start_ns, int64_t end_ns)
{
    struct instant_text texts[3];
    char name[64];
    bool is_whole = strcmp(title, "Iteration") == 0;
    snprintf(name, sizeof name, "%s %" PRIu64, title, step->iteration);
    event_begin(events, EVENT_SLICE, FIRST_STEP_LANE + step->model_id, PHRASE(name), category, start_ns, end_ns);
    event_uint(events, "Iteration ID", step->iteration);
    if (is_whole || start_ns == step->forward_ns)
        event_text(events, "FP Start", instant_phrase(&texts[0], step->forward_ns));
    event_text(events, "BP End", instant_phrase(&texts[1], step->backward_ns));
    if (end_ns == step->end_ns)
        event_text(events, "Iteration End", instant_phrase(&texts[2], step->end_ns));
    event_argument(events, (struct event_argument){.key = time_key,
                                                   .kind = ARGUMENT_REAL,
                                                   .real_value = (double)(end_ns - start_ns) / 1000});
    event_end(events);
}

static void write_span(struct events *events, const struct traced_step *step, const struct step_span *span,
                       size_t number)
{
    struct instant_text texts[2];
    char name[64], keys[2][48];
    if (span->kind == SPAN_GET_NEXT) {
        event_begin(events, EVENT_SLICE, FIRST_STEP_LANE + step->model_id, PHRASE("GetNext"), "GetNext Time",
                    span->start_ns, span->end_ns);
        event_text(events, "GetNext Start", instant_phrase(&texts[0], span->start_ns));
        event_text(events, "GetNext End", instant_phrase(&texts[1], span->end_ns));
        event_real(events, "GetNext Time(us)", (double)(span->end_ns - span->start_ns) / 1000);
        event_end(events);
        return;
    }
    snprintf(name, sizeof name, "Reduce_%" PRIu64 "_%zu", step->iteration, number);
    event_begin(events, EVENT_SLICE, FIRST_STEP_LANE + step->model_id, PHRASE(name), "Reduce", span->start_ns,
                span->end_ns);
    event_uint(events, "Iteration ID", step->iteration);
    /* Here the vendor gives the end first, and both in nanoseconds. */
    const char *const edges[] = {"End", "Start"};
    const int64_t edges_ns[] = {span->end_ns, span->start_ns};
    for (size_t i = 0; i < COUNT_OF(edges); i++) {
        snprintf(keys[i], sizeof keys[i], "Reduce %s %zu", edges[i], number);
        *put_int(texts[i].text, edges_ns[i]) = '\0';
        event_argument(events,
                       (struct event_argument){.key = keys[i], .kind = ARGUMENT_TEXT, .text = PHRASE(texts[i].text)});
    }
    event_end(events);
}

static void write_step(const struct series *series, size_t index, struct events *events)
{
    const struct device *device = series->item;
    const struct traced_step *step = &device->step_trace.at[index];
    size_t number = ((const size_t *)series->context)[index];
    write_phase(events, step, "Iteration", "Iteration Time", "Iteration Time(us)", step->start_ns, step->end_ns);
    if (step->forward_ns != NO_TIME && step->backward_ns >= step->forward_ns && step->end_ns >= step->backward_ns) {
        write_phase(events, step, "FP_BP Time", "FP_BP Time", "FP_BP Time(us)", step->forward_ns, step->backward_ns);
        write_phase(events, step, "Iteration Refresh", "Iteration Refresh", "Iteration Refresh(us)", step->backward_ns,
                    step->end_ns);
    }
    for (size_t i = step->first_span; i < step->first_span + step->span_count; i++) {
        write_span(events, step, &device->step_spans.at[i], number);
        number += device->step_spans.at[i].kind == SPAN_ALL_REDUCE;
    }
}

int add_steps(const struct model *model, struct timeline *timeline)
{
    size_t reductions = 0; /* they are numbered through the whole file */
    array_each(device, &model->devices) {
        if (!device->step_trace.count)
            continue;
        uint32_t process = hardware_process(model, timeline, device);
        size_t *first_numbers = store_alloc(timeline->store, device->step_trace.count, sizeof *first_numbers);
        array_each(step, &device->step_trace) {
            if (!first_numbers || timeline_lane(timeline, process, FIRST_STEP_LANE + step->model_id,
                                                "Step Trace(Model ID:%" PRIu64 ")", step->model_id))
                return -1;
            first_numbers[step - device->step_trace.at] = reductions;
            reductions += count_reductions(device, step);
        }
        if (timeline_add(timeline, (struct series){.process = process,
                                                   .count = device->step_trace.count,
                                                   .write = write_step,
                                                   .context = first_numbers,
                                                   .item = device}))
            return -1;
    }
    return 0;
}
