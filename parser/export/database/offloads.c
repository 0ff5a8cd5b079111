/* The tables CCU and DPU_TASK, which hold the slices of those two timeline processes. */
#include "parser/export/offloads.h"

#include "parser/export/database/tables.h"
#include "parser/table/escape.h"

/* As in the vendor's database, a globalTaskId of these tables joins to no other. These lie above those of TASK. */
#define FIRST_CCU_ID (INT64_C(1) << 48)
#define FIRST_DPU_ID (INT64_C(2) << 48)

struct offload_tables {
    struct database *database;
    const struct model *model;
    struct text json;
};

static void add_value(struct offload_tables *tables, const struct event_argument *argument)
{
    if (argument->kind == ARGUMENT_UINT) {
        text_printf(&tables->json, "%" PRIu64, argument->uint_value);
    } else if (argument->kind == ARGUMENT_TEXT) {
        const char *text = text_or(argument->text.text, model_text(tables->model, argument->text.id));
        text_add(&tables->json, "\"");
        text_add_escaped(&tables->json, text, strlen(text), ESCAPE_JSON);
        text_add(&tables->json, "\"");
    } else if (isfinite(argument->real_value)) {
        text_printf(&tables->json, EXACT_REAL_FORMAT, argument->real_value);
    } else {
        text_add(&tables->json, "null");
    }
}

/* The vendor's form is a JSON array in which names and values take turns. */
static struct cell arguments_cell(struct offload_tables *tables, const struct arguments *arguments)
{
    tables->json.length = 0;
    for (size_t i = 0; i < arguments->count; i++) {
        text_printf(&tables->json, "%c\"%s\",", i ? ',' : '[', arguments->at[i].key);
        add_value(tables, &arguments->at[i]);
    }
    text_add(&tables->json, "]");
    return tables->json.failed ? SQL_NULL : database_string(tables->database, text_string(&tables->json));
}

static void add_missions(struct offload_tables *tables, const struct device *device)
{
    struct database_table *table =
        database_table(tables->database, "CCU", NUMERIC_COLUMN("deviceId", ID), NUMERIC_COLUMN("globalTaskId", ID),
                       NUMERIC_COLUMN("name", ID), NUMERIC_COLUMN("startNs", INSTANT), NUMERIC_COLUMN("endNs", INSTANT),
                       NUMERIC_COLUMN("args", ID));
    array_each(mission, &device->ccu_missions) {
        struct arguments arguments = {.in_bytes = true};
        ccu_mission_arguments(tables->model, mission, &arguments);
        struct cell name = database_string(tables->database, ccu_mission_name(mission));
        database_row(table, SQL_INTEGER(device->id),
                     SQL_INTEGER(FIRST_CCU_ID + ((int64_t)device->id << 32 | mission->task)), name,
                     SQL_INTEGER(mission->start_ns), SQL_INTEGER(mission->end_ns), arguments_cell(tables, &arguments));
    }
}

/* Here globalTid is the plain thread id. */
static void add_dpu_rows(struct offload_tables *tables)
{
    const struct model *model = tables->model;
    struct database_table *table =
        database_table(tables->database, "DPU_TASK", COLUMN("dpuDeviceId", ID), NUMERIC_COLUMN("globalTid", ID),
                       NUMERIC_COLUMN("startNs", INSTANT), NUMERIC_COLUMN("endNs", INSTANT),
                       NUMERIC_COLUMN("globalTaskId", ID), NUMERIC_COLUMN("streamId", ID), NUMERIC_COLUMN("taskId", ID),
                       NUMERIC_COLUMN("opName", ID), NUMERIC_COLUMN("args", ID));
    array_each(task, &model->dpu_tasks) {
        struct arguments arguments = {.in_bytes = true};
        dpu_task_arguments(model, task, &arguments);
        struct cell name = database_interned(tables->database, task->name);
        database_row(table, SQL_INTEGER(task->dpu), SQL_INTEGER(task->thread), SQL_INTEGER(task->start_ns),
                     SQL_INTEGER(task->end_ns), SQL_INTEGER(FIRST_DPU_ID + (int64_t)dpu_task_key(task->dpu, task->id)),
                     SQL_INTEGER(task->stream), SQL_INTEGER(task->id), name, arguments_cell(tables, &arguments));
    }
}

void add_offload_tables(struct database *database, const struct model *model)
{
    struct offload_tables tables = {.database = database, .model = model};
    array_each(device, &model->devices)
        add_missions(&tables, device);
    add_dpu_rows(&tables);
    text_free(&tables.json);
}
