/* The tables of the AI CPU: its operators, and the queues that feed a model its data. */
#include "parser/export/usage.h"

static size_t count_runs(const struct device *device)
{
    return device->aicpu.runs.count;
}

static void write_run(const struct table *table, size_t index, struct row *row)
{
    const struct device *device = device_row_begin(table, &index, row);
    const struct aicpu_run *run = &device->aicpu.runs.at[index];
    const int64_t durations[] = {run->compute_ns, run->copy_ns, run->end_ns - run->start_ns, run->dispatch_ns,
                                 run->total_ns};
    cell_instant(row, run->start_ns);
    cell_text(row, run->name);
    for (size_t i = 0; i < COUNT_OF(durations); i++)
        cell_duration(row, durations[i], ONE_TO_THREE_DECIMALS);
    cell_index(row, run->stream);
    cell_index(row, run->task);
}

int aicpu_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("Timestamp(us)", INSTANT),
        COLUMN("Node", TEXT),
        COLUMN("Compute_time(us)", TIME),
        COLUMN("Memcpy_time(us)", TIME),
        COLUMN("Task_time(us)", TIME),
        COLUMN("Dispatch_time(us)", TIME),
        COLUMN("Total_time(us)", TIME),
        COLUMN("Stream ID", ID),
        COLUMN("Task ID", ID),
    };
    *table = (struct table){.form = FORM("aicpu", columns), .write_row = write_run};
    return table_of_devices(model, table, count_runs);
}

static size_t count_queue_events(const struct device *device)
{
    return device->aicpu.queue_events.count;
}

static void write_queue_event(const struct table *table, size_t index, struct row *row)
{
    const struct device *device = device_row_begin(table, &index, row);
    const struct queue_event *event = &device->aicpu.queue_events.at[index];
    cell_instant(row, event->ns);
    cell_text(row, event->action);
    cell_text(row, event->source);
    cell_uint(row, event->queue_size);
}

int dp_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID), COLUMN("Timestamp(us)", INSTANT),    COLUMN("Action", TEXT),
        COLUMN("Source", TEXT),  COLUMN("Cached Buffer Size", COUNT),
    };
    *table = (struct table){.form = FORM("dp", columns), .write_row = write_queue_event};
    return table_of_devices(model, table, count_queue_events);
}

static size_t count_queue_waits(const struct device *device)
{
    return device->aicpu.queue_waits.count;
}

static void write_queue_wait(const struct table *table, size_t index, struct row *row)
{
    const struct device *device = device_row_begin(table, &index, row);
    const struct queue_wait *wait = &device->aicpu.queue_waits.at[index];
    cell_text(row, wait->node);
    cell_duration(row, (int64_t)wait->start_us * 1000, UP_TO_THREE_DECIMALS);
    cell_duration(row, (int64_t)wait->end_us * 1000, UP_TO_THREE_DECIMALS);
    cell_uint(row, wait->queue_size);
}

int aicpu_mi_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),      COLUMN("Node Name", TEXT),   COLUMN("Start Time(us)", TIME),
        COLUMN("End Time(us)", TIME), COLUMN("Queue Size", COUNT),
    };
    *table = (struct table){.form = FORM("aicpu_mi", columns), .write_row = write_queue_wait};
    return table_of_devices(model, table, count_queue_waits);
}
