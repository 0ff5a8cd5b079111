/* Chooses among the files of an export, and hands each to its reader. */
#include "parser/import/export_folder.h"

#include <inttypes.h>

#include "parser/import/file_kind.h"
#include "parser/import/input.h"
#include "parser/import/readers.h"
#include "parser/model/shortfall.h"

enum form_of_run { AS_TABLE, AS_DATABASE, AS_TIMELINE, AS_TOTALS };

/* Any of these makes a folder an input. Within a form, the first that the folder has is read. */
static const struct main_file {
    const char *stem, *extension;
    enum form_of_run form;
} main_files[] = {
    {"kernel_details", ".csv", AS_TABLE},
    {"op_summary", ".csv", AS_TABLE},
    {"ascend_pytorch_profiler", ".db", AS_DATABASE},
    {"ascend_mindspore_profiler", ".db", AS_DATABASE},
    {"msprof", ".db", AS_DATABASE},
    {"trace_view", ".json", AS_TIMELINE},
    {"msprof", ".json", AS_TIMELINE},
    {"step_trace_time", ".csv", AS_TOTALS},
    {"analysis", ".db", AS_TOTALS},
};

/* The kind of file that has the run in this form, or NULL. */
static const struct main_file *find_form(const struct listing *names, enum form_of_run form)
{
    struct exported_file file;
    for (const struct main_file *kind = main_files; kind < main_files + COUNT_OF(main_files); kind++)
        for (size_t i = 0; kind->form == form && i < names->count; i++)
            if (exported_file_parse(names->names[i], kind->stem, kind->extension, &file))
                return kind;
    return NULL;
}

bool is_export_folder(const struct listing *names)
{
    for (enum form_of_run form = AS_TABLE; form <= AS_TOTALS; form++)
        if (find_form(names, form))
            return true;
    return false;
}

static int latest_of_form(struct store *store, const struct listing *names, enum form_of_run form,
                          exported_file_array *files)
{
    const struct main_file *kind = find_form(names, form);
    return kind ? latest_files(store, names, kind->stem, kind->extension, files) : 0;
}

int list_separate_runs(struct store *store, const struct listing *names, exported_file_array *files)
{
    if (find_form(names, AS_TABLE))
        return 0;
    if (latest_of_form(store, names, find_form(names, AS_DATABASE) ? AS_DATABASE : AS_TIMELINE, files))
        return -1;
    bool is_sliced = false;
    array_each(file, files)
        is_sliced |= file->slice != NO_INDEX;
    if (is_sliced || files->count == 1)
        files->count = 0;
    return 0;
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

bool import_times(struct import *import, int64_t start_ns, int64_t end_ns)
{
    bool is_possible = start_ns >= 0 && start_ns <= end_ns && end_ns <= LATEST_TIME_NS &&
                       end_ns - start_ns <= LATEST_TIME_NS - import->total_ns;
    if (is_possible)
        import->total_ns += end_ns - start_ns;
    else
        import->rejected_count++;
    return is_possible;
}

struct added_device *import_device(struct import *import, uint32_t id)
{
    bool is_of_table = import->builder.has_rows && import->rows_lack_device;
    return builder_device(&import->builder, is_of_table ? import->usual_device : id);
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

static int read_counted_table(struct import *import, const char *path)
{
    if (read_operator_table(import, path))
        return -1;
    import->table_name = store_printf(import->builder.model->store, "%s", path_name(path));
    import->table_rows = 0;
    array_each(added, &import->builder.devices)
        import->table_rows += (*added)->tasks.count + (*added)->collectives.count;
    return 0;
}

/* A broken file that only adds to the kernels is damage, and the rest of the folder is still read. */
static int survive(struct import *import, int result)
{
    struct model *model = import->builder.model;
    if (result >= 0)
        return 0;
    if (store_failure(model->store, import->error))
        return -1;
    const char *cause = import->error->text;
    if (starts_with(cause, import->folder))
        cause += strlen(import->folder) + 1;
    ledger_add(&model->ledger, (struct finding){.kind = FINDING_MISSING_PART, .file = path_name(import->folder)}, "%s",
               cause);
    model_note(model, "A file is cut or broken, and what it adds is missing: %s.", cause);
    return 0;
}

/* Returns how many files it read, or -1. */
static int read_operators(struct import *import)
{
    int count = import_files(import, "kernel_details", ".csv", read_counted_table);
    if (!count)
        count = import_files(import, "op_summary", ".csv", read_counted_table);
    if (count > 0 && survive(import, import_files(import, "step_trace", ".csv", read_step_trace)))
        return -1;
    return count;
}

/* The slices of a timeline count from 0. Nothing tells how many there were, so only a gap among them shows. */
static void check_slices(struct model *model, const exported_file_array *files)
{
    uint32_t expected = 0;
    array_each(file, files) {
        if (file->slice != NO_INDEX && file->slice > expected) {
            model->stated_wholeness = CAPTURE_DAMAGED;
            model_note(model, "The timeline's slice %u is missing, so its events are lost.", expected);
            return;
        }
        expected = file->slice + 1;
    }
}

/* Returns how many files the folder's latest timeline has, or -1. */
static int read_folder_timeline(struct import *import)
{
    struct model *model = import->builder.model;
    exported_file_array files = {0};
    ARRAY(const char *) paths = {0};
    if (latest_of_form(model->store, &import->names, AS_TIMELINE, &files))
        return -1;
    array_each(file, &files) {
        const char *path = store_printf(model->store, "%s/%s", import->folder, file->name);
        if (!path || array_add(model->store, &paths, path))
            return -1;
    }
    if (paths.count && read_timeline(import, paths.at, paths.count))
        return -1;
    check_slices(model, &files);
    return (int)paths.count;
}

/* Returns 1, 0 if the folder has none, or -1. */
static int read_database_in(struct import *import, const char *folder, const struct listing *names)
{
    struct model *model = import->builder.model;
    exported_file_array files = {0};
    struct path path;
    if (latest_of_form(model->store, names, AS_DATABASE, &files))
        return -1;
    if (files.count > 1)
        return error_set(import->error, "%s/%s is one of several databases", folder, files.at[0].name);
    if (!files.count)
        return 0;
    if (path_format(&path, import->error, "%s/%s", folder, files.at[0].name) || read_database(import, path.text))
        return -1;
    return 1;
}

/* The vendor leaves its database above the folder of tables. */
static int read_folder_database(struct import *import)
{
    if (find_form(&import->names, AS_DATABASE) || strcmp(path_name(import->folder), EXPORT_FOLDER) != 0)
        return read_database_in(import, import->folder, &import->names);
    struct path above;
    struct listing names;
    if (path_format(&above, import->error, "%s/..", import->folder) || folder_list(above.text, &names, import->error))
        return 0;
    int count = read_database_in(import, above.text, &names);
    listing_free(&names);
    return count;
}

static size_t count_devices_with_rows(const struct builder *builder)
{
    size_t count = 0;
    array_each(added, &builder->devices)
        count += (*added)->tasks.count || (*added)->collectives.count;
    return count;
}

/* The table is sound whatever lies beside it, so a file that cannot be read only leaves a note. */
static int add_to_rows(struct import *import)
{
    struct model *model = import->builder.model;
    if (model_lacks(model, PART_TIMES))
        return 0;
    import->rows_lack_device &= count_devices_with_rows(&import->builder) == 1;
    builder_set_rows_aside(&import->builder);
    if (import->skips_host_side)
        return builder_join_rows(&import->builder);
    int count = read_folder_timeline(import);
    import->fuller_form = count ? "timeline" : "database";
    if (!count)
        count = read_folder_database(import);
    if (count > 0 && is_of_another_run(&import->builder)) {
        import->has_other_run = true;
        return error_set(import->error,
                         "The %s beside %s is of another run, since their times do not overlap, and is left out.",
                         import->fuller_form, import->table_name);
    }
    if (count >= 0) {
        import->fuller_rows = count_operators_beside_rows(&import->builder);
        return builder_join_rows(&import->builder);
    }
    if (store_failure(model->store, import->error))
        return -1;
    const char *cause = import->error->text;
    if (starts_with(cause, import->folder))
        cause += strlen(import->folder) + 1;
    model_note(model, "%s, so the host's side is left out.", cause);
    builder_keep_only_rows(&import->builder);
    import->rejected_count = 0;
    return builder_join_rows(&import->builder);
}

/* For a file that only adds to others, and has just failed. */
static int leave_out(struct import *import)
{
    struct model *model = import->builder.model;
    if (store_failure(model->store, import->error))
        return -1;
    model_note(model, "%s; it is left out.", import->error->text);
    return 0;
}

static int read_step_timeline(struct import *import, const char *path)
{
    return read_timeline(import, &path, 1) ? leave_out(import) : 0;
}

/* Without a table, a database says more of each kernel than a timeline does. It lacks the device's step trace. */
static int read_kernels(struct import *import)
{
    int count = read_operators(import);
    if (count)
        return count < 0 ? -1 : add_to_rows(import);
    count = read_folder_database(import);
    if (count > 0)
        count = import_files(import, "step_trace", ".json", read_step_timeline);
    else if (!count)
        count = read_folder_timeline(import);
    return count < 0 ? -1 : 0;
}

/* It repeats the other files, so where it cannot be read they are enough. */
static int read_analysis_database(struct import *import, const char *path)
{
    bool has_more = import->builder.devices.count;
    if (!read_database(import, path))
        return 0;
    return has_more ? leave_out(import) : -1;
}

static int read_communication_file(struct import *import, const char *stem, file_reader *read)
{
    bool has_more = import->builder.devices.count;
    int result = import_files(import, stem, ".json", read);
    return has_more ? survive(import, result) : MIN(result, 0);
}

static int read_folder(struct import *import)
{
    struct model *model = import->builder.model;
    if (folder_list(import->folder, &import->names, import->error))
        return -1;
    if (is_opprof_folder(import->folder, &import->names))
        return read_opprof(import);
    if (survive(import, read_memory_tables(import)))
        return -1;
    take_device_from_memory(import);
    if (read_kernels(import))
        return -1;
    if (model_lacks(model, PART_KERNELS) && import_files(import, "step_trace_time", ".csv", read_step_totals) < 0)
        return -1;
    if (read_communication_file(import, "communication", read_communication) ||
        read_communication_file(import, "communication_matrix", read_link_matrix) ||
        import_files(import, "analysis", ".db", read_analysis_database) < 0 ||
        import_files(import, "diagnostics", ".json", read_diagnostics) < 0)
        return -1;
    if (model_lacks(model, PART_KERNELS) && !import->builder.devices.count)
        return error_set(import->error, "%s has no " EXPORTED_FILES, import->folder);
    if (import->table_name)
        check_table_length(import);
    return 0;
}

static int read_single_file(struct import *import, const char *path)
{
    enum file_kind kind;
    if (file_kind_find(path, &kind, import->error))
        return -1;
    if (kind == FILE_TABLE)
        return read_counted_table(import, path) ? -1 : read_diagnostics_beside(import, path);
    if (kind == FILE_DATABASE)
        return read_database(import, path) ? -1 : read_diagnostics_beside(import, path);
    if (read_timeline(import, &path, 1) || read_diagnostics_beside(import, path))
        return -1;
    struct exported_file file;
    if (exported_file_parse(path_name(path), "msprof", ".json", &file) && file.slice != NO_INDEX)
        model_note(import->builder.model, "%s is only one slice of a timeline; give its folder to read them all.",
                   path_name(path));
    return 0;
}

int read_export(struct model *model, const char *path, bool skips_host_side, struct error *error)
{
    struct import import = {.builder.model = model, .error = error, .skips_host_side = skips_host_side};
    if (is_folder(path))
        import.folder = path;
    int result = import.folder ? read_folder(&import) : read_single_file(&import, path);
    listing_free(&import.names);
    if (import.has_other_run)
        return EXPORT_HAS_OTHER_RUN;
    if (import.rejected_count) {
        model->stated_wholeness = CAPTURE_DAMAGED;
        model_note(model, "Events whose times are missing or impossible were left out: %" PRIu64 ".",
                   import.rejected_count);
    }
    if (!result)
        result = builder_finish(&import.builder);
    if (!result)
        note_shortfall(model);
    if (!result && model_lacks(model, PART_KERNELS))
        model_note(model, "%s has no table of kernels, so it gives only its collectives and the totals of its steps.",
                   path_name(model->path));
    return store_failure(model->store, error) ? -1 : result;
}
