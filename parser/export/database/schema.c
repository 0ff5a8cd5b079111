#include "parser/export/database/schema.h"

#include "parser/export/database/tables.h"

static void add_versions(struct database *database)
{
    static const char *const rows[][2] = {
        {"SCHEMA_VERSION_MICRO", "0"},
        {"SCHEMA_VERSION_MINOR", "2"},
        {"SCHEMA_VERSION_MAJOR", "1"},
        {"SCHEMA_VERSION", "1.2.0"},
    };
    struct database_table *table = database_table(database, "META_DATA", META_DATA_COLUMNS);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        database_row(table, SQL_TEXT(rows[i][0]), SQL_TEXT(rows[i][1]));
}

static void add_machine(struct database *database, const struct model *model, int64_t rank)
{
    const struct capture *capture = &model->capture;
    const json_t *info = capture->host.info;
    if (!info && model->devices.count && model->devices.at->folder)
        info = model->devices.at->folder->info;
    const char *chip = capture->chip ? capture->chip->vendor_name : "UNKNOWN";
    const char *host_uid = json_string_value(json_object_get(info, "hostUid"));
    database_row(database_table(database, "HOST_INFO", HOST_INFO_COLUMNS), SQL_TEXT(text_or(host_uid, "0")),
                 SQL_TEXT(text_or(capture->host_name, "")));
    database_row(
        database_table(database, "SESSION_TIME_INFO", COLUMN("startTimeNs", INSTANT), COLUMN("endTimeNs", INSTANT)),
        SQL_INTEGER(model->start_ns), SQL_INTEGER(model->end_ns));

    struct database_table *chips = database_table(database, "NPU_INFO", COLUMN("id", ID), COLUMN("name", TEXT));
    struct database_table *ranks = database_table(database, "RANK_DEVICE_MAP", RANK_DEVICE_MAP_COLUMNS);
    array_each(device, &model->devices) {
        database_row(chips, SQL_INTEGER(device->id), SQL_TEXT(chip));
        database_row(ranks, SQL_INTEGER(rank), SQL_INTEGER(device->id));
    }
    if (!model->devices.count) {
        database_row(chips, SQL_INTEGER(-1), SQL_TEXT("UNKNOWN"));
        database_row(ranks, SQL_INTEGER(rank), SQL_INTEGER(-1));
    }
}

struct call_rows {
    struct database *database;
    const struct model *model;
};

static void make_call_rows(const void *context, size_t first, size_t end, struct leaves *leaves)
{
    const struct call_rows *rows = context;
    const struct model *model = rows->model;
    for (const struct call *call = &model->calls.at[first]; call < &model->calls.at[end]; call++) {
        const struct call_site *site = &model->sites.at[call->site];
        leaves_row(leaves, integer_number(call->start_ns), integer_number(call->end_ns), integer_number(site->level),
                   integer_number(global_tid(model->capture.pid, site->thread).integer), NULL_NUMBER,
                   integer_number(database_interned(rows->database, site->name).integer));
    }
}

static void add_calls(struct database *database, const struct model *model)
{
    struct database_table *table =
        database_table(database, "CANN_API", COLUMN("startNs", INSTANT), COLUMN("endNs", INSTANT), COLUMN("type", ID),
                       COLUMN("globalTid", ID), KEY_COLUMN("connectionId"), COLUMN("name", ID));
    /* Texts get their ids in the order of their first use, which threads would not keep. */
    array_each(call, &model->calls)
        database_interned(database, model->sites.at[call->site].name);
    struct call_rows context = {.database = database, .model = model};
    struct bulk_rows rows = {
        .item_count = model->calls.count, .rows_per_item = 1, .make = make_call_rows, .context = &context};
    database_append_bulk(table, connection_id(0), &rows);
}

static void add_user_marks(struct database *database, const struct model *model)
{
    struct database_table *table = database_table(
        database, "MSTX_EVENTS", COLUMN("startNs", INSTANT), COLUMN("endNs", INSTANT), COLUMN("eventType", ID),
        COLUMN("rangeId", ID), COLUMN("category", ID), COLUMN("message", ID), COLUMN("globalTid", ID),
        COLUMN("endGlobalTid", ID), COLUMN("domainId", ID), COLUMN("connectionId", ID));
    array_each(mark, &model->user_marks) {
        struct cell thread = global_tid(model->capture.pid, mark->thread);
        struct cell message = database_interned(database, mark->message);
        /* An extended mark has a domain and a connection of its own, and a classic one a category. */
        struct cell domain, category = SQL_INTEGER(UINT32_MAX), connection = SQL_INTEGER(CLASSIC_MARK_CONNECTION);
        if (mark->is_extended) {
            domain = database_interned(database, mark->domain);
            connection = SQL_INTEGER(mark_connection_id(mark->id));
        } else {
            domain = database_string(database, "");
            category = SQL_INTEGER(mark->category);
        }
        database_row(table, SQL_INTEGER(mark->start_ns), SQL_INTEGER(mark->end_ns),
                     SQL_INTEGER(mark->type < MARK_TYPES ? mark->type : ENUM_OTHER), SQL_INTEGER(UINT32_MAX), category,
                     message, thread, thread, domain, connection);
    }
}

struct overlap_rows {
    const struct device *device;
    int kind;
};

static void make_overlap_rows(const void *context, size_t first, size_t end, struct leaves *leaves)
{
    const struct overlap_rows *rows = context;
    struct number device = integer_number(rows->device->id), kind = integer_number(rows->kind);
    for (size_t i = first; i < end; i++) {
        const struct interval *interval = &rows->device->overlap[rows->kind].at[i];
        leaves_row(leaves, NULL_NUMBER, device, integer_number(interval->start_ns), integer_number(interval->end_ns),
                   kind);
    }
}

static void add_overlap_analysis(struct database *database, const struct model *model)
{
    struct database_table *table =
        database_table(database, "OVERLAP_ANALYSIS", KEY_COLUMN("id"), COLUMN("deviceId", ID),
                       NUMERIC_COLUMN("startNs", INSTANT), NUMERIC_COLUMN("endNs", INSTANT), COLUMN("type", ID));
    int64_t id = 0;
    array_each(device, &model->devices)
        for (int kind = 0; kind < OVERLAP_KINDS; kind++) {
            struct overlap_rows context = {.device = device, .kind = kind};
            struct bulk_rows rows = {.item_count = device->overlap[kind].count,
                                     .rows_per_item = 1,
                                     .make = make_overlap_rows,
                                     .context = &context};
            database_append_bulk(table, id, &rows);
            id += (int64_t)rows.item_count;
        }
}

void database_add_model(struct database *database, const struct model *model, int64_t rank)
{
    database_keep(database_strings(database)); /* the vendor takes a database without it for an unfinished one */
    add_versions(database);
    add_enum_tables(database);
    add_machine(database, model, rank);
    add_calls(database, model);
    add_user_marks(database, model);
    add_task_tables(database, model);
    add_overlap_analysis(database, model);
    add_memory_tables(database, model);
    add_sample_tables(database, model);
    add_offload_tables(database, model);
}
