/* Chooses among the files of an export, and hands each to its reader. */
#include "parser/import/export_folder.h"

#include "parser/capture/side_files.h"
#include "parser/import/file_kind.h"
#include "parser/import/latest.h"
#include "parser/import/readers.h"

/* Any of these makes a folder an input. */
static const struct {
    const char *stem, *extension;
} main_files[] = {
    {"kernel_details", ".csv"},
    {"op_summary", ".csv"},
    {"step_trace_time", ".csv"},
};

bool is_export_folder(const struct listing *names)
{
    struct exported_file file;
    for (size_t i = 0; i < names->count; i++)
        for (size_t k = 0; k < COUNT_OF(main_files); k++)
            if (exported_file_parse(names->names[i], main_files[k].stem, main_files[k].extension, &file))
                return true;
    return false;
}

int import_files(struct import *import, const char *stem, const char *extension, file_reader *read)
{
    exported_file_array files = {0};
    if (latest_files(import->builder.model->store, &import->names, stem, extension, &files))
        return -1;
    array_each(file, &files) {
        struct path path;
        if (file->device != NO_INDEX)
            import->usual_device = file->device;
        if (path_format(&path, import->error, "%s/%s", import->folder, file->name) || read(import, path.text))
            return -1;
    }
    return (int)files.count;
}

/* Our own exports say what their capture was. */
static int read_diagnostics(struct import *import, const char *path)
{
    struct model *model = import->builder.model;
    json_t *diagnostics = json_object_read(path, &(struct error){0});
    const char *status = json_string_value(json_object_get(diagnostics, "status"));
    const char *chip = json_string_value(json_object_get(diagnostics, "chip"));
    int64_t start_ns = json_integer_value(json_object_get(diagnostics, "start_ns"));
    int64_t end_ns = json_integer_value(json_object_get(diagnostics, "end_ns"));
    if (status)
        model->stated_wholeness = strcmp(status, "damaged") == 0 ? CAPTURE_DAMAGED : CAPTURE_WHOLE;
    if (model->stated_wholeness == CAPTURE_DAMAGED)
        model_note(model, "Data was lost or rejected before these tables were made: see %s.", path);
    if (chip)
        model->capture.chip = chip_named(chip);
    if (start_ns > 0 && start_ns <= end_ns && end_ns <= LATEST_TIME_NS) {
        model->start_ns = start_ns;
        model->end_ns = end_ns;
    }
    json_decref(diagnostics);
    return 0;
}

/* Older tables of operators name no device, and the memory tables beside them do. */
static void take_device_from_memory(struct import *import)
{
    const struct model *model = import->builder.model;
    if (model->memory.events.count)
        import->usual_device = model->memory.events.at[0].device_id;
    else if (import->builder.devices.count)
        import->usual_device = import->builder.devices.at[0]->device.id;
}

/* Returns how many files it read, or -1. */
static int read_operators(struct import *import)
{
    int count = import_files(import, "kernel_details", ".csv", read_operator_table);
    if (!count)
        count = import_files(import, "op_summary", ".csv", read_operator_table);
    if (count > 0 && import_files(import, "step_trace", ".csv", read_step_trace) < 0)
        return -1;
    return count;
}

static int read_folder(struct import *import)
{
    struct model *model = import->builder.model;
    if (folder_list(import->folder, &import->names, import->error) || read_memory_tables(import))
        return -1;
    take_device_from_memory(import);
    if (read_operators(import) < 0)
        return -1;
    if (model_lacks(model, PART_KERNELS) && import_files(import, "step_trace_time", ".csv", read_step_totals) < 0)
        return -1;
    if (import_files(import, "communication", ".json", read_communication) < 0 ||
        import_files(import, "communication_matrix", ".json", read_link_matrix) < 0 ||
        import_files(import, "diagnostics", ".json", read_diagnostics) < 0)
        return -1;
    if (model_lacks(model, PART_KERNELS) && !import->builder.devices.count)
        return error_set(import->error, "%s has no " EXPORTED_FILES, import->folder);
    return 0;
}

static int read_single_file(struct import *import, const char *path)
{
    enum file_kind kind;
    if (file_kind_find(path, &kind, import->error))
        return -1;
    if (kind == FILE_TABLE)
        return read_operator_table(import, path);
    return error_set(import->error, "%s: this kind of file is not read", path);
}

int read_export(struct model *model, const char *path, struct error *error)
{
    struct import import = {.builder.model = model, .error = error};
    if (is_folder(path))
        import.folder = path;
    int result = import.folder ? read_folder(&import) : read_single_file(&import, path);
    listing_free(&import.names);
    if (!result)
        result = builder_finish(&import.builder);
    if (!result && model_lacks(model, PART_KERNELS))
        model_note(model, "%s has no table of kernels, so it gives only its collectives and the totals of its steps.",
                   path_name(model->path));
    return store_failure(model->store, error) ? -1 : result;
}
