/* The outputs as MindSpore 2.2 reads them: in each device's own summary and timeline folders. */
#include <inttypes.h>
#include <unistd.h>

#include "tools/cli/msprof_export.h"

struct device_export {
    const struct model *model, *whole_run;
    const struct export_job *job;
    const struct device *device;
    const char *exported;
    char suffix[64]; /* of every file's stem */
};

struct device_table {
    struct table all_devices;
    size_t first_row;
    char first_cell[16];
};

/*
 * MindSpore takes some columns by position, from before there was a Device_id, and knows collectives as HCCL. So this
 * edits the row of CSV that the whole table gives, and takes it back if it is another device's.
 */
static void write_row(const struct table *table, size_t index, struct row *row)
{
    static const char new_type[] = ",N/A,COMMUNICATION,", old_type[] = ",N/A,HCCL,";
    const struct device_table *view = table->context;
    size_t start = (size_t)(row->cursor - row->buffer->start), id_bytes = strlen(view->first_cell);
    view->all_devices.write_row(&view->all_devices, view->first_row + index, row);
    char *cells = row->buffer->start + start;
    size_t length = (size_t)(row->cursor - cells);
    row->cursor = cells;
    if (length <= id_bytes || memcmp(cells, view->first_cell, id_bytes) != 0)
        return;
    length -= id_bytes;
    row->cursor = (char *)memmove(cells, cells + id_bytes, length) + length;
    /* Nearly every cell begins as new_type does, so that is slow to search for, and the word alone is not. */
    *row->cursor = '\0';
    if (!strstr(cells, "COMMUNICATION"))
        return;
    char *type = strstr(cells, new_type);
    if (type) {
        const char *rest = type + strlen(new_type);
        length = (size_t)(row->cursor - rest);
        row->cursor = (char *)memmove(mempcpy(type, old_type, strlen(old_type)), rest, length) + length;
    }
}

static int write_table(struct outputs *outputs, const struct device_export *export, const struct model *model,
                       table_maker *make)
{
    struct device_table view = {0};
    if (make(model, &view.all_devices))
        return error_no_memory(outputs->error);
    struct table table = view.all_devices;
    if (!table.row_count && !table.always)
        return 0;
    snprintf(view.first_cell, sizeof view.first_cell, "%u,", export->device->id);
    if (make == op_summary_table) {
        /* It is large, and runs through the devices in turn, so the others' rows need not be made. */
        const struct device_rows *rows = view.all_devices.context;
        view.first_row = rows->first[export->device - model->devices.at];
        table.row_count = export->device->operators.count;
    }
    table.form.columns++;
    table.form.column_count--;
    table.write_row = write_row;
    table.context = &view;
    char name[NAME_MAX];
    snprintf(name, sizeof name, "%s_%s.csv", table.form.key, export->suffix);
    return table_write(outputs, name, &table, VENDOR_CSV);
}

static int write_summary(struct outputs *outputs, const struct device_export *export)
{
    /* After an export for each iteration MindSpore reads one step_trace, so each has them all. */
    return write_table(outputs, export, export->model, op_summary_table) ||
           write_table(outputs, export, export->model, op_statistic_table) ||
           write_table(outputs, export, export->whole_run, step_trace_table);
}

static bool is_of_device(const void *label, const struct process *process, const struct series *series)
{
    (void)series;
    return !starts_with(process->label, "NPU") || strcmp(process->label, label) == 0;
}

static int write_timeline(struct outputs *outputs, const struct device_export *export, const char *stem,
                          timeline_maker *make)
{
    const struct model *model = export->model;
    const struct export_options *options = &export->job->export;
    struct timeline timeline = timeline_of(model);
    char name[NAME_MAX], label[16];
    snprintf(name, sizeof name, "%s_%s.json", stem, export->suffix);
    snprintf(label, sizeof label, "NPU %u", export->device->id);
    if (make(model, &timeline) || timeline_keep(&timeline, is_of_device, label) ||
        (options->trim && options->trim(model, options->trim_context, &timeline)))
        return error_no_memory(outputs->error);
    return timeline_write_json(outputs, name, &timeline);
}

enum { NOT_LINKED = 1 };

/* With one device the timeline is the one just exported, and may be gigabytes. Returns 0, -1 or NOT_LINKED. */
static int link_timeline(struct outputs *outputs, const struct device_export *export)
{
    struct path exported, staged;
    char name[NAME_MAX];
    snprintf(name, sizeof name, "msprof_%s.json", export->suffix);
    if (path_format(&exported, outputs->error, "%s/msprof_%s.json", export->exported, export->model->capture.stamp) ||
        outputs_stage(outputs, name, &staged))
        return -1;
    if (link(exported.text, staged.text) == 0)
        return 0;
    outputs->names.count--;
    return NOT_LINKED;
}

static int write_timelines(struct outputs *outputs, const struct device_export *export)
{
    int result = NOT_LINKED;
    if (export->model->devices.count == 1)
        result = link_timeline(outputs, export);
    if (result == NOT_LINKED)
        result = write_timeline(outputs, export, "msprof", model_timeline);
    return result || (export->device->collectives.count && write_timeline(outputs, export, "hccl", add_collectives));
}

/* MindSpore reads the oldest file of a whole run, and adds up those of iterations. */
static bool is_outdated(void *context, const char *name)
{
    static const char *const stems[] = {"op_summary_", "op_statistic_", "step_trace_", "msprof_", "hccl_"};
    const struct device_export *export = context;
    for (size_t i = 0; i < COUNT_OF(stems); i++) {
        if (!starts_with(name, stems[i]))
            continue;
        const char *extension = name + strlen(stems[i]) + strspn(name + strlen(stems[i]), "0123456789_");
        if (strcmp(extension, ".csv") == 0 || strcmp(extension, ".json") == 0)
            return export->job->load.selection.step_numbering != STEPS_OF_MODEL ||
                   extension - strrchr(name, '_') > EXPORT_STAMP_DIGITS;
    }
    return false;
}

static int write_folder(struct device_export *export, const char *name,
                        int (*write)(struct outputs *outputs, const struct device_export *export), struct error *error)
{
    const struct model *model = export->model;
    struct outputs outputs = outputs_of(model, error);
    struct path folder;
    int result = path_format(&folder, error, "%s/%s/%s", model->capture.path, export->device->folder->name, name) ||
                 outputs_open_inside(&outputs, folder.text, model->capture.path) || write(&outputs, export) ||
                 outputs_commit(&outputs, is_outdated, export);
    outputs_close(&outputs);
    return result;
}

int export_device_folders(const struct model *model, const struct export_job *job, const char *exported,
                          struct error *error)
{
    const struct selection *selection = &job->load.selection;
    struct model *whole_run = NULL;
    if (model->capture.is_job_layout)
        return 0;
    if (selection->step_numbering == STEPS_OF_MODEL) {
        struct load_options uncut = {.progress = job->load.progress, .memory_limit = job->load.memory_limit};
        whole_run = model_load(model->capture.path, &uncut, error);
        if (!whole_run)
            return -1;
    }
    int result = 0;
    array_each(device, &model->devices) {
        struct device_export export = {.model = model,
                                       .whole_run = whole_run ? whole_run : model,
                                       .job = job,
                                       .device = device,
                                       .exported = exported};
        if (selection->step_numbering == STEPS_OF_MODEL)
            snprintf(export.suffix, sizeof export.suffix, "%u_%" PRIu64 "_%" PRIu64, device->id, selection->model_id,
                     selection->steps.at[0].first);
        else
            snprintf(export.suffix, sizeof export.suffix, "%u_1_%s", device->id, model->capture.stamp);
        result = result || write_folder(&export, "timeline", write_timelines, error) ||
                 write_folder(&export, "summary", write_summary, error);
    }
    model_free(whole_run);
    return result ? -1 : 0;
}
