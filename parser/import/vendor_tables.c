/* The vendor's op_summary and step_trace, read whole, for MindSpore's analysis. op_statistic only checks them. */
#include <inttypes.h>

#include "parser/import/csv_reader.h"
#include "parser/import/export_folder.h"
#include "parser/import/latest.h"
#include "parser/import/readers.h"

enum { COUNT };
static const struct csv_column statistic_columns[] = {
    [COUNT] = {.names = "Count", .kind = CSV_NUMBER, .required = true},
    {.names = "OP Type", .kind = CSV_TEXT, .required = true},
    {.names = "Total Time(us)", .kind = CSV_TIME, .required = true},
};

static int count_runs(void *context, struct csv_reader *reader)
{
    struct import *import = context;
    int64_t count;
    if (csv_within(reader, COUNT, UINT32_MAX, &count))
        return -1;
    import->counted_runs += (uint64_t)MAX(count, 0);
    return 0;
}

static int read_statistic(struct import *import, const char *path)
{
    return csv_each(path, statistic_columns, COUNT_OF(statistic_columns), count_runs, import, import->error);
}

/* A table without rows still tells of a device, on which nothing ran. */
static int read_summary(struct import *import, const char *path)
{
    if (read_operator_table(import, path))
        return -1;
    if (!import->builder.devices.count && !builder_device(&import->builder, import->usual_device))
        return -1;
    return 0;
}

/* Reads a table of the latest export, and names its files of earlier ones. */
static int read_latest(struct import *import, const char *stem, file_reader *read)
{
    struct model *model = import->builder.model;
    exported_file_array latest = {0};
    if (latest_files(model->store, &import->names, stem, ".csv", &latest))
        return -1;
    for (size_t i = 0; i < import->names.count; i++) {
        const char *name = import->names.names[i];
        bool is_earlier = exported_file_parse(name, stem, ".csv", &(struct exported_file){0});
        array_each(file, &latest)
            is_earlier &= file->name != name;
        if (is_earlier)
            model_note(model, "%s is not read: it is not of the newest export.", name);
    }
    return import_files(import, stem, ".csv", read);
}

/* Users filter op_summary in a spreadsheet and save it, which op_statistic then shows. */
static void note_doubts(const struct import *import)
{
    struct model *model = import->builder.model;
    size_t runs = 0;
    array_each(device, &model->devices)
        runs += device->operators.count;
    if (import->unnamed_rows)
        model_note(model, "%" PRIu64 " rows of op_summary name no operator and are left out.", import->unnamed_rows);
    if (import->counted_runs > runs)
        model_note(model, "op_statistic counts %" PRIu64 " runs and op_summary has %zu: rows are missing.",
                   import->counted_runs, runs);
    if (model_lacks(model, PART_TIMES))
        model_note(model, "The timeline has the rounded times.");
}

static int read_tables(struct import *import)
{
    if (folder_list(import->folder, &import->names, import->error) ||
        read_latest(import, "op_summary", read_summary) < 0 || read_latest(import, "step_trace", read_step_trace) < 0 ||
        read_latest(import, "op_statistic", read_statistic) < 0 || builder_finish(&import->builder))
        return -1;
    note_doubts(import);
    return 0;
}

struct model *load_vendor_tables(const char *folder, const struct load_options *options, struct error *error)
{
    struct model *model = model_new(folder, options, error);
    if (!model)
        return NULL;
    struct import import = {.builder.model = model, .error = error, .folder = folder, .restates = true};
    int result = read_tables(&import);
    listing_free(&import.names);
    if (store_failure(model->store, error) || result) {
        model_free(model);
        return NULL;
    }
    return model_finish(model, options, error);
}
