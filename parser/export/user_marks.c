/* The users' marks and ranges, as a table and in the timeline; and the AI CPU's phases, which look the same. */
#include "common/sort.h"
#include "parser/export/events.h"
#include "parser/export/usage.h"

/* A mark with one of its device ranges. Either may be NULL. */
struct mark_row {
    const struct user_mark *mark;
    const struct device_range *range;
    uint32_t device_id;
    int64_t ns;
};
DEFINE_SORT(sort_rows, struct mark_row, BY_FIELD(ns, a->mark && b->mark && a->mark < b->mark))

/* An extended mark has a domain instead of a category and a payload. */
static void cells_mark(struct row *row, const struct user_mark *mark)
{
    cell_uint(row, mark->pid);
    cell_uint(row, mark->thread);
    if (mark->is_extended) {
        cell_unknown(row);
        cell_string(row, mark_type_name(mark->type));
        cells_unknown(row, 2);
    } else {
        cell_uint(row, mark->category);
        cell_string(row, mark_type_name(mark->type));
        cell_int(row, mark->payload_type);
        cell_uint(row, mark->payload);
    }
    cell_instant(row, mark->start_ns);
    cell_instant(row, mark->end_ns);
    if (mark->is_extended)
        cell_unknown(row);
    else
        cell_int(row, mark->message_type);
    cell_text(row, mark->message);
    cell_text(row, mark->domain);
}

static void write_mark_row(const struct table *table, size_t index, struct row *row)
{
    enum { COLUMNS_OF_RANGE = 3 };
    const struct mark_row *cells = (const struct mark_row *)table->context + index;
    if (cells->range)
        cell_uint(row, cells->device_id);
    else
        cell_string(row, "host");
    if (cells->mark)
        cells_mark(row, cells->mark);
    else
        cells_unknown(row, table->form.column_count - COLUMNS_OF_RANGE);
    if (cells->range) {
        cell_instant(row, cells->range->start_ns);
        cell_instant(row, cells->range->end_ns);
    } else {
        cells_unknown(row, 2);
    }
}

int msprof_tx_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("pid", ID),
        COLUMN("tid", ID),
        COLUMN("category", ID),
        COLUMN("event_type", TEXT),
        COLUMN("payload_type", ID),
        COLUMN("payload_value", ID),
        COLUMN("Start_time(us)", INSTANT),
        COLUMN("End_time(us)", INSTANT),
        COLUMN("message_type", ID),
        COLUMN("message", TEXT),
        COLUMN("domain", TEXT),
        COLUMN("Device Start_time(us)", INSTANT),
        COLUMN("Device End_time(us)", INSTANT),
    };
    struct store *store = model->store;
    ARRAY(struct mark_row) rows = {0};
    struct map mark_of = {0};
    bool *on_device = store_alloc(store, model->user_marks.count, sizeof *on_device);
    if (!on_device || user_marks_index(model, &mark_of))
        return -1;
    array_each(device, &model->devices) {
        array_each(range, &device->ranges) {
            uint32_t index = map_get(&mark_of, range->id);
            struct mark_row row = {.range = range, .device_id = device->id, .ns = range->start_ns};
            if (index != NO_INDEX) {
                row.mark = &model->user_marks.at[index];
                row.ns = row.mark->start_ns;
                on_device[index] = true;
            }
            if (array_add(store, &rows, row))
                return -1;
        }
    }
    array_each(mark, &model->user_marks)
        if (!on_device[mark - model->user_marks.at] &&
            array_add(store, &rows, (struct mark_row){.mark = mark, .ns = mark->start_ns}))
            return -1;
    map_free(store, &mark_of);
    store_free(store, on_device);
    *table = (struct table){
        .form = FORM("msprof_tx", columns), .row_count = rows.count, .write_row = write_mark_row, .context = rows.at};
    return sort_rows(store, rows.at, rows.count);
}

static const struct flow_kind mark_flow = {.category = "MsTx", .name = "MsTx_", .numbered = true};

static void write_mark(const struct series *series, size_t index, struct events *events)
{
    const struct user_mark *mark = (const struct user_mark *)series->item + index;
    char category[NUMBER_BYTES];
    event_slice(events, mark->thread, INTERNED(mark->message), mark->start_ns, mark->end_ns);
    if (!mark->is_extended) {
        *put_uint(category, mark->category) = '\0';
        event_text(events, "Category", PHRASE(category));
        event_int(events, "Payload_type", mark->payload_type);
        event_uint(events, "Payload_value", mark->payload);
        event_int(events, "Message_type", mark->message_type);
    }
    event_text(events, "event_type", PHRASE(mark_type_name(mark->type)));
    if (mark->is_extended) {
        event_text(events, "domain", INTERNED(mark->domain));
        event_flow(events, &mark_flow, mark_connection_id(mark->id), false);
    }
    event_end(events);
}

static void begin_range(const struct series *series, size_t index, struct events *events)
{
    const struct device_range *range = (const struct device_range *)series->item + index;
    event_slice(events, lane_of(series->context, range->stream), INTERNED(range->message), range->start_ns,
                range->end_ns);
    event_uint(events, "Physic Stream Id", range->stream);
    event_uint(events, "Task Id", range->task);
}

static void write_range(const struct series *series, size_t index, struct events *events)
{
    begin_range(series, index, events);
    event_flow(events, &mark_flow, mark_connection_id(((const struct device_range *)series->item)[index].id), true);
    event_end(events);
}

static void write_phase(const struct series *series, size_t index, struct events *events)
{
    begin_range(series, index, events);
    event_end(events);
}

static int add_ranges(const struct model *model, struct timeline *timeline, const struct device *device,
                      const device_range_array *ranges,
                      void (*write)(const struct series *series, size_t index, struct events *events))
{
    if (!ranges->count)
        return 0;
    uint32_t process = hardware_process(model, timeline, device);
    if (process == NO_INDEX)
        return -1;
    array_each(range, ranges)
        if (name_stream_lane(model, timeline, process, range->stream))
            return -1;
    return timeline_add(
        timeline,
        (struct series){
            .process = process, .count = ranges->count, .write = write, .context = model, .item = ranges->at});
}

int add_aicpu_phases(const struct model *model, struct timeline *timeline)
{
    array_each(device, &model->devices)
        if (add_ranges(model, timeline, device, &device->aicpu.phases, write_phase))
            return -1;
    return 0;
}

int add_user_marks(const struct model *model, struct timeline *timeline)
{
    if (model->user_marks.count) {
        uint32_t process = model_process(model, timeline, NULL, PROCESS_MARKS, model->capture.process_name);
        if (process == NO_INDEX || timeline_add(timeline, (struct series){.process = process,
                                                                          .count = model->user_marks.count,
                                                                          .write = write_mark,
                                                                          .context = model,
                                                                          .item = model->user_marks.at}))
            return -1;
        array_each(mark, &model->user_marks)
            if (timeline_lane(timeline, process, mark->thread, "Thread %u", mark->thread))
                return -1;
    }
    array_each(device, &model->devices)
        if (add_ranges(model, timeline, device, &device->ranges, write_range))
            return -1;
    return 0;
}
