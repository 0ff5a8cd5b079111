#include "parser/export/export.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/machine.h"
#include "parser/capture/side_files.h"
#include "parser/export/communication.h"
#include "parser/export/database/schema.h"
#include "parser/export/diagnostics.h"
#include "parser/export/insight.h"
#include "parser/export/perfetto/perfetto.h"
#include "parser/export/step_times.h"
#include "parser/export/usage.h"
#include "parser/table/json.h"

static table_maker *const tables[] = {
    op_summary_table,
    task_time_table,
    op_statistic_table,
    communication_statistic_table,
    api_statistic_table,
    step_trace_table,
    l2_cache_table,
    npu_mem_table,
    npu_module_mem_table,
    memory_record_table,
    operator_memory_table,
    static_op_mem_table,
    memory_peak_table,
    memory_at_peak_table,
    memory_never_freed_table,
    fusion_op_table,
    aicpu_table,
    dp_table,
    aicpu_mi_table,
    msprof_tx_table,
    hbm_table,
    ddr_table,
    llc_table,
    pcie_table,
    hccs_table,
    nic_table,
    roce_table,
    ub_table,
    ccu_mission_table,
    ccu_channel_table,
    cube_utilization_table,
    vector_utilization_table,
    soc_pmu_table,
    page_fault_table,
    host_cpu_table,
    host_memory_table,
    host_disk_table,
    host_network_table,
    os_call_table,
    system_cpu_table,
    system_memory_table,
    media_table,
    process_cpu_table,
    process_memory_table,
    ai_cpu_event_table,
    control_cpu_event_table,
    scheduler_cpu_event_table,
    ai_cpu_function_table,
    control_cpu_function_table,
    scheduler_cpu_function_table,
};

/* Parts of the timeline that the vendor repeats in a file of their own. */
static const struct {
    const char *name;
    timeline_maker *make;
} extracts[] = {
    {"step_trace", add_steps},
    {"msprof_tx", add_user_marks},
};

struct exporting {
    const struct model *model;
    const struct export_options *options;
    unsigned formats;
    struct outputs outputs;
    json_t *earlier; /* the diagnostics of the export that this one replaces */
    struct database *database;
    struct error database_error; /* apart from the outputs', since another thread sets it */
    bool database_failed;
};

static int write_timeline(struct exporting *exporting, const char *stem, timeline_maker *make, bool even_empty)
{
    const struct model *model = exporting->model;
    struct timeline timeline = timeline_of(model);
    char name[NAME_MAX];
    snprintf(name, sizeof name, "%s_%s.json", stem, model->capture.stamp);
    const struct export_options *options = exporting->options;
    if (make(model, &timeline) || (options->trim && options->trim(model, options->trim_context, &timeline)))
        return error_no_memory(exporting->outputs.error);
    if (!timeline.series.count && !even_empty)
        return 0;
    return timeline_write_json(&exporting->outputs, name, &timeline);
}

static int write_timelines(struct exporting *exporting)
{
    if (write_timeline(exporting, "msprof", model_timeline, true))
        return -1;
    /* Tables in JSON take the same names, and the whole timeline holds these events too. */
    bool names_taken = exporting->formats & FORMAT_CSV && exporting->options->dialect == TABLE_JSON;
    for (size_t i = 0; i < COUNT_OF(extracts) && !names_taken; i++)
        if (write_timeline(exporting, extracts[i].name, extracts[i].make, false))
            return -1;
    return 0;
}

static int write_trace(struct exporting *exporting)
{
    const struct model *model = exporting->model;
    struct timeline timeline = timeline_of(model);
    char name[NAME_MAX];
    snprintf(name, sizeof name, "msprof_%s" PERFETTO_SUFFIX, model->capture.stamp);
    if (model_timeline(model, &timeline))
        return error_no_memory(exporting->outputs.error);
    return timeline_write_perfetto(&exporting->outputs, name, &timeline);
}

static int write_tables(struct exporting *exporting)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        struct table table = {0};
        if (tables[i](exporting->model, &table))
            return error_no_memory(exporting->outputs.error);
        if (table_export(&exporting->outputs, exporting->model->capture.stamp, &table, exporting->options->dialect))
            return -1;
    }
    return 0;
}

/* The format of an output named NAME_STAMP.EXTENSION, or of the communication analysis; 0 for any other file. */
static unsigned format_of(const char *name)
{
    unsigned analysis = communication_file_named(name);
    if (analysis)
        return analysis == COMMUNICATION_DB ? FORMAT_DB : FORMAT_JSON;
    const char *stamp = strrchr(name, '_');
    if (!stamp || strspn(stamp + 1, "0123456789") != EXPORT_STAMP_DIGITS)
        return 0;
    const char *extension = stamp + 1 + EXPORT_STAMP_DIGITS;
    bool is_timeline = starts_with(name, "msprof_") || starts_with(name, "step_trace_");
    if (strcmp(extension, ".json") == 0)
        return is_timeline ? FORMAT_JSON : FORMAT_CSV; /* tables count as CSV in any dialect */
    if (strcmp(extension, ".csv") == 0)
        return FORMAT_CSV;
    if (strcmp(extension, ".db") == 0)
        return FORMAT_DB;
    if (strcmp(extension, PERFETTO_SUFFIX) == 0)
        return FORMAT_PERFETTO;
    return 0;
}

static bool stays(const struct exporting *exporting, const char *name)
{
    return exporting->options->keep_other_formats && !(format_of(name) & exporting->formats);
}

static bool is_listed(const struct exporting *exporting, const char *name)
{
    size_t i;
    const json_t *listed;
    json_array_foreach(json_object_get(exporting->earlier, "outputs"), i, listed)
        if (json_is_string(listed) && strcmp(json_string_value(listed), name) == 0)
            return true;
    return false;
}

/* In the capture's own folder every output is of this capture. Elsewhere only what the last export lists is ours. */
static bool is_outdated(void *context, const char *name)
{
    const struct exporting *exporting = context;
    bool is_ours = (!exporting->options->folder && format_of(name)) || is_listed(exporting, name);
    return is_ours && !stays(exporting, name);
}

/* `name` is of a file in the capture, as seen from the folder of outputs. */
static bool is_outdated_database(const struct exporting *exporting, const char *name)
{
    if (!starts_with(name, "../msprof_") || format_of(name) != FORMAT_DB)
        return false;
    if (exporting->formats & FORMAT_DB)
        return !strstr(name, exporting->model->capture.stamp);
    return is_listed(exporting, name) && !stays(exporting, name);
}

/* Readers take any database that lies in the capture, so one that this export replaces must go. */
static int remove_outdated_databases(struct exporting *exporting)
{
    struct listing listing;
    struct error *error = exporting->outputs.error;
    if (folder_list(exporting->model->capture.path, &listing, error))
        return -1;
    int result = 0;
    for (size_t i = 0; i < listing.count && !result; i++) {
        char name[NAME_MAX + sizeof "../"];
        snprintf(name, sizeof name, "../%s", listing.names[i]);
        if (is_outdated_database(exporting, name) && unlinkat(exporting->outputs.lock, name, 0) && errno != ENOENT)
            result =
                error_errno(error, "cannot remove the earlier %s/%s", exporting->model->capture.path, listing.names[i]);
    }
    listing_free(&listing);
    return result;
}

static int write_diagnostics(struct exporting *exporting)
{
    json_t *root = diagnostics_json(exporting->model), *names = json_array(), *listed;
    size_t i;
    array_each(name, &exporting->outputs.names)
        list_append(&names, json_string(*name));
    json_array_foreach(json_object_get(exporting->earlier, "outputs"), i, listed) {
        const char *name = json_string_value(listed);
        if (name && format_of(name) && stays(exporting, name))
            list_append(&names, json_incref(listed));
    }
    member_set(&root, "outputs", names);
    return outputs_write_json(&exporting->outputs, DIAGNOSTICS_FILE, root, JSON_INDENT(2));
}

static int refuse_damage(const struct model *model, struct error *error)
{
    struct text findings = {0};
    diagnostics_findings(model, false, "", &findings);
    error_set(error, "%s: nothing is written, because of --strict and %.*s", model->capture.path,
              (int)strcspn(text_string(&findings), "\n"), text_string(&findings));
    text_free(&findings);
    return -1;
}

static int open_folder(struct exporting *exporting, struct path *folder, struct error *error)
{
    const char *capture = exporting->model->capture.path, *chosen = exporting->options->folder;
    if (chosen)
        return path_format(folder, error, "%s", chosen) || outputs_open(&exporting->outputs, chosen);
    if (exporting->model->capture.is_packed)
        return error_set(error, "%s: a packed capture is read-only; name an output folder with -o", capture);
    if (path_format(folder, error, "%s/" EXPORT_FOLDER, capture))
        return -1;
    return outputs_open_inside(&exporting->outputs, folder->text, capture);
}

static int write_all_but_database(struct exporting *exporting)
{
    unsigned formats = exporting->formats;
    unsigned analyses = 0;
    if (formats & FORMAT_JSON)
        analyses |= COMMUNICATION_JSON | COMMUNICATION_MATRIX_JSON;
    if (formats & FORMAT_DB)
        analyses |= COMMUNICATION_DB;
    if (formats & FORMAT_JSON && write_timelines(exporting))
        return -1;
    if (formats & FORMAT_PERFETTO && write_trace(exporting))
        return -1;
    if (communication_write(&exporting->outputs, exporting->model, analyses))
        return -1;
    /* The tables come last: a framework that sees one takes the export as finished. */
    if (formats & FORMAT_CSV)
        return write_tables(exporting);
    return 0;
}

static int write_one_half(void *context, size_t half)
{
    struct exporting *exporting = context;
    if (half == 0) {
        int result = write_all_but_database(exporting);
        if (!result)
            database_take_progress(exporting->model);
        return result;
    }
    database_add_model(exporting->database, exporting->model, -1);
    exporting->database_failed = database_close(exporting->database, &exporting->database_error);
    exporting->database = NULL;
    return exporting->database_failed;
}

/* Part of the database is made on one thread, and the kernel writes to a file on one, so the others go beside it. */
static int write_all_formats(struct exporting *exporting)
{
    if (!(exporting->formats & FORMAT_DB))
        return write_all_but_database(exporting);
    char name[NAME_MAX];
    /* The vendor puts it in the capture itself, and frameworks look for it there. */
    snprintf(name, sizeof name, "%smsprof_%s.db", exporting->options->folder ? "" : "../",
             exporting->model->capture.stamp);
    exporting->database = database_open(&exporting->outputs, name);
    if (!exporting->database)
        return -1;
    int result = parallel_for(exporting->model->jobs, 2, write_one_half, exporting);
    if (exporting->database)
        database_close(exporting->database, &exporting->database_error);
    if (exporting->database_failed)
        *exporting->outputs.error = exporting->database_error;
    return result;
}

/* With several devices Insight would show the first one's operators for all. Another program's file is not replaced. */
static bool gets_totals(const struct exporting *exporting)
{
    if (!exporting->options->folder || !(exporting->formats & FORMAT_DB) || exporting->model->devices.count != 1)
        return false;
    struct stat status;
    bool exists =
        !fstatat(exporting->outputs.lock, INSIGHT_TOTALS, &status, AT_SYMLINK_NOFOLLOW) && S_ISREG(status.st_mode);
    return !exists || is_listed(exporting, INSIGHT_TOTALS);
}

static int replace_insight_folder(const struct exporting *exporting, struct error *error)
{
    const char *folder = exporting->options->folder;
    char database[NAME_MAX];
    if (insight_folder_remove(folder, error))
        return -1;
    if (!(exporting->formats & FORMAT_DB))
        return 0;
    snprintf(database, sizeof database, "msprof_%s.db", exporting->model->capture.stamp);
    return insight_folder_write(exporting->model, folder, database, error);
}

static int replace_outputs(struct exporting *exporting, struct path *folder, struct error *error)
{
    struct path earlier;
    struct error ignored;
    if (open_folder(exporting, folder, error) || path_format(&earlier, error, "%s/" DIAGNOSTICS_FILE, folder->text))
        return -1;
    exporting->earlier = json_object_read(earlier.text, &ignored);
    if (gets_totals(exporting) && insight_write_totals(&exporting->outputs, exporting->model))
        return -1;
    if (write_all_formats(exporting) || write_diagnostics(exporting) ||
        outputs_commit(&exporting->outputs, is_outdated, exporting))
        return -1;
    if (exporting->options->folder)
        return replace_insight_folder(exporting, error);
    return remove_outdated_databases(exporting);
}

int export_model(const struct model *model, const struct export_options *options, struct path *folder,
                 struct error *error)
{
    if (options->strict && ledger_damaged(&model->ledger))
        return refuse_damage(model, error);
    struct exporting exporting = {
        .model = model,
        .options = options,
        .formats = options->formats ? options->formats : FORMAT_CSV | FORMAT_JSON,
        .outputs = outputs_of(model, error),
    };
    int result = replace_outputs(&exporting, folder, error);
    outputs_close(&exporting.outputs);
    json_decref(exporting.earlier);
    store_failure(model->store, error); /* which says more than "out of memory" */
    return result;
}
