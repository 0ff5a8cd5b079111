/* Reads a database of msprof, torch_npu or MindSpore: which kind it is, and what it says of the run as a whole. */
#include <jansson.h>

#include "parser/import/database_reading.h"

enum { FIRST, SECOND, THIRD };

static int read_session(void *context, struct database_file *file)
{
    struct model *model = ((struct database_reading *)context)->model;
    int64_t start_ns = column_integer(file, FIRST), end_ns = column_integer(file, SECOND);
    if (start_ns > 0 && start_ns <= end_ns && end_ns <= LATEST_TIME_NS) {
        model->start_ns = start_ns;
        model->end_ns = end_ns;
    }
    return 0;
}

static int read_chip(void *context, struct database_file *file)
{
    struct database_reading *reading = context;
    if (!reading->model->capture.chip)
        reading->model->capture.chip = chip_named(model_text(reading->model, column_text(file, SECOND)));
    if (column_number(file, FIRST, LARGEST_DEVICE_ID + 1) > LARGEST_DEVICE_ID || reading->builder->has_rows)
        return 0;
    reading->import->usual_device = column_device(reading, FIRST);
    if (import_device(reading->import, reading->import->usual_device))
        return 0;
    return -1;
}

static int read_host_name(void *context, struct database_file *file)
{
    struct model *model = ((struct database_reading *)context)->model;
    string_id name = column_text(file, FIRST);
    if (name != UNKNOWN_TEXT && *model_text(model, name))
        model->capture.host_name = model_text(model, name);
    return 0;
}

static int read_rank(void *context, struct database_file *file)
{
    struct model *model = ((struct database_reading *)context)->model;
    uint64_t rank = column_number(file, FIRST, INT32_MAX);
    if (rank < INT32_MAX)
        model->capture.rank = (int64_t)rank;
    return 0;
}

/* The first entry of a name counts, so profiler_metadata.json comes before the database. */
static int read_metadatum(void *context, struct database_file *file)
{
    enum { MOST_METADATA = 1024 };
    struct model *model = ((struct database_reading *)context)->model;
    struct framework_settings *settings = &model->framework.settings;
    struct framework_metadatum metadatum = {.key = model_text(model, column_text(file, FIRST)),
                                            .json = model_text(model, column_text(file, SECOND))};
    if (starts_with(metadatum.key, "SCHEMA_VERSION") || settings->metadata.count >= MOST_METADATA)
        return 0;
    array_each(known, &settings->metadata)
        if (strcmp(known->key, metadatum.key) == 0)
            return 0;
    json_t *value = json_loads(metadatum.json, JSON_DECODE_ANY, NULL);
    bool is_json = value;
    json_decref(value);
    if (is_json)
        return array_add(model->store, &settings->metadata, metadatum);
    return 0;
}

static int read_frequency(void *context, struct database_file *file)
{
    struct database_reading *reading = context;
    struct frequency frequency = {.ns = column_integer(file, SECOND),
                                  .mhz = (uint32_t)column_number(file, THIRD, UINT32_MAX)};
    if (frequency.mhz == UINT32_MAX || !import_times(reading->import, frequency.ns, frequency.ns))
        return 0;
    struct added_device *added = import_device(reading->import, column_device(reading, FIRST));
    if (added)
        return array_add(reading->store, &added->device.frequencies, frequency);
    return -1;
}

static int read_run_tables(struct database_reading *reading)
{
    static const char *const session[] = {"startTimeNs", "endTimeNs"}, *const chips[] = {"id", "name"};
    static const char *const hosts[] = {"hostName"}, *const ranks[] = {"rankId"}, *const metadata[] = {"name", "value"};
    static const char *const frequencies[] = {"deviceId", "timestampNs", "freq"};
    if (EACH_ROW(reading, "SESSION_TIME_INFO", session, read_session, reading) ||
        EACH_ROW(reading, "NPU_INFO", chips, read_chip, reading) ||
        EACH_ROW(reading, "HOST_INFO", hosts, read_host_name, reading) ||
        EACH_ROW(reading, "RANK_DEVICE_MAP", ranks, read_rank, reading) ||
        EACH_ROW(reading, "META_DATA", metadata, read_metadatum, reading))
        return -1;
    return EACH_ROW(reading, "AICORE_FREQ", frequencies, read_frequency, reading);
}

static int read_profile(struct database_reading *reading)
{
    static table_family_reader *const parts[] = {read_run_tables,       read_calls_and_marks, read_task_tables,
                                                 read_framework_tables, read_memory_records,  read_sample_tables};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i](reading))
            return -1;
    import_has(reading->import, PART_KERNELS | PART_TIMES | PART_MARKS);
    if (reading->builder->has_rows)
        return 0;
    const char *name = path_name(reading->file.path);
    if (!database_has(&reading->file, "STRING_IDS"))
        model_note(reading->model, "%s has no STRING_IDS, so its export did not finish, and nothing has a name.", name);
    else if (!database_has(&reading->file, "TASK"))
        model_note(reading->model, "%s has no TASK table, so it tells of no kernel.", name);
    else if (!database_has(&reading->file, "COMPUTE_TASK_INFO"))
        model_note(reading->model, "%s has no COMPUTE_TASK_INFO, so none of its tasks is known as a kernel.", name);
    return 0;
}

static bool has_any(struct database_file *file, const char *const *tables)
{
    while (*tables && !database_has(file, *tables))
        tables++;
    return *tables;
}

static int read_tables(struct database_reading *reading)
{
    static const char *const of_profile[] = {"TASK", "CANN_API", "COMMUNICATION_OP", "PYTORCH_API", "NPU_INFO", NULL};
    static const char *const of_analysis[] = {"StepTraceTime", "CommAnalyzerTime", "CommAnalyzerMatrix", NULL};
    struct database_file *file = &reading->file;
    if (has_any(file, of_profile))
        return read_profile(reading);
    if (has_any(file, of_analysis))
        return read_analysis_tables(reading);
    /* torch_npu leaves it empty where there were no steps and no collectives. */
    if (reading->import->folder && strcmp(path_name(file->path), "analysis.db") == 0)
        return 0;
    return error_set(file->error,
                     "%s is an SQLite database without the tables of msprof_*.db, ascend_pytorch_profiler*.db or "
                     "analysis.db; views are not read",
                     file->path);
}

int read_database(struct import *import, const char *path)
{
    struct model *model = import->builder.model;
    struct database_reading reading = {
        .import = import,
        .builder = &import->builder,
        .model = model,
        .store = model->store,
        .file = {.path = path, .strings = &model->strings, .error = import->error},
    };
    int result = database_file_open(&reading.file);
    if (!result)
        result = read_tables(&reading);
    database_file_close(&reading.file);
    return result;
}
