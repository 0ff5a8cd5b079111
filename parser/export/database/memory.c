/* The tables of device memory: samples, and what the graph engine took and released. */
#include "parser/export/database/tables.h"

static void add_samples(struct database *database, const struct device *device)
{
    struct database_table *usage =
        database_table(database, "NPU_MEM", COLUMN("type", ID), NUMERIC_COLUMN("ddr", BYTES),
                       NUMERIC_COLUMN("hbm", BYTES), COLUMN("timestampNs", INSTANT), COLUMN("deviceId", ID));
    array_each(sample, &device->memory.samples)
        database_row(usage, database_string(database, sample->scope == MEMORY_OF_PROCESS ? "app" : "device"),
                     SQL_INTEGER(sample->ddr_bytes), SQL_INTEGER(sample->hbm_bytes), SQL_INTEGER(sample->ns),
                     SQL_INTEGER(device->id));

    struct database_table *modules =
        database_table(database, "NPU_MODULE_MEM", COLUMN("moduleId", ID), COLUMN("timestampNs", INSTANT),
                       NUMERIC_COLUMN("totalReserved", BYTES), COLUMN("deviceId", ID));
    array_each(sample, &device->memory.modules)
        database_row(modules, SQL_INTEGER(sample->module), SQL_INTEGER(sample->ns), SQL_INTEGER(sample->reserved_bytes),
                     SQL_INTEGER(device->id));
}

static void add_events(struct database *database, const struct model *model)
{
    struct database_table *table =
        database_table(database, "NPU_OP_MEM", COLUMN("operatorName", ID), COLUMN("addr", ID), COLUMN("type", ID),
                       COLUMN("size", BYTES), COLUMN("timestampNs", INSTANT), COLUMN("globalTid", ID),
                       NUMERIC_COLUMN("totalAllocate", BYTES), NUMERIC_COLUMN("totalReserve", BYTES),
                       COLUMN("component", ID), COLUMN("deviceId", ID));
    struct cell release = database_string(database, "release"), allocate = database_string(database, "allocate");
    struct cell component = database_string(database, "GE");
    array_each(event, &model->memory.events)
        database_row(table, database_interned(database, event->op_name), SQL_INTEGER(event->address),
                     event->bytes < 0 ? release : allocate, SQL_INTEGER(magnitude(event->bytes)),
                     SQL_INTEGER(event->ns), global_tid(model->capture.pid, event->thread),
                     SQL_INTEGER(event->totals.allocated_bytes), SQL_INTEGER(event->totals.reserved_bytes), component,
                     SQL_INTEGER(event->device_id));
}

void add_memory_tables(struct database *database, const struct model *model)
{
    array_each(device, &model->devices)
        add_samples(database, device);
    if (model->memory.events.count)
        add_events(database, model);
}
