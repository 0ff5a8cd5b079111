/* torch_npu's analyse(): which files a folder gets, and writing them as one set. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/machine.h"
#include "parser/export/communication.h"
#include "parser/export/diagnostics.h"
#include "parser/export/perfetto/perfetto.h"
#include "parser/export/usage.h"
#include "parser/frameworks/analyse.h"
#include "parser/frameworks/pytorch/views.h"
#include "parser/import/framework.h"

#define OUTPUT_FOLDER "ASCEND_PROFILER_OUTPUT"
#define DONE_FILE "analyse.done"
#define TRACE_FILE "trace_view.json"
#define PERFETTO_FILE "trace_view" PERFETTO_SUFFIX
#define DATABASE_STEM "ascend_pytorch_profiler"
#define ANALYSIS_DATABASE "analysis.db"

enum setting { ANY_SETTING, L2_CACHE, INTERCONNECTION };

static const struct csv_file {
    const char *name;
    table_maker *make;
    enum framework_level least_level;
    enum setting setting;
} csv_files[] = {
    {.name = "kernel_details.csv", .make = kernel_details_table, .least_level = FRAMEWORK_LEVEL_0},
    {.name = "operator_details.csv", .make = operator_details_table},
    {.name = "step_trace_time.csv", .make = step_time_table, .least_level = FRAMEWORK_LEVEL_0},
    {.name = "operator_memory.csv", .make = torch_allocation_table},
    {.name = "memory_record.csv", .make = torch_memory_table},
    {.name = "npu_module_mem.csv", .make = torch_module_memory_table, .least_level = FRAMEWORK_LEVEL_0},
    {.name = "task_time.csv", .make = task_time_table, .least_level = FRAMEWORK_LEVEL_0},
    {.name = "op_statistic.csv", .make = op_statistic_table, .least_level = FRAMEWORK_LEVEL_1},
    {.name = "api_statistic.csv", .make = api_statistic_table, .least_level = FRAMEWORK_LEVEL_1},
    {.name = "data_preprocess.csv", .make = aicpu_table, .least_level = FRAMEWORK_LEVEL_2},
    {.name = "l2_cache.csv", .make = l2_cache_table, .setting = L2_CACHE},
    {.name = "soc_pmu.csv", .make = soc_pmu_table, .setting = L2_CACHE},
    {.name = "pcie.csv", .make = pcie_table, .setting = INTERCONNECTION},
    {.name = "hccs.csv", .make = hccs_table, .setting = INTERCONNECTION},
};

struct writing {
    const struct model *model;
    struct analysis *analysis;
    unsigned formats;
    struct outputs outputs;
    struct table tables[COUNT_OF(csv_files)];
    struct timeline json, perfetto;
    struct database *database, *analysis_database;
    struct error database_error;
};

static bool is_wanted(const struct model *model, const struct csv_file *file)
{
    const bool is_set[] = {true, model->framework.settings.l2_cache, model->framework.settings.interconnection};
    return model->framework.settings.level >= file->least_level && is_set[file->setting] &&
           (!model->framework.lacks_capture ||
            (file->setting == ANY_SETTING && file->least_level == FRAMEWORK_LEVEL_NONE));
}

static int declare_views(struct writing *writing)
{
    const struct model *model = writing->model;
    for (size_t i = 0; i < COUNT_OF(csv_files) && writing->formats & FORMAT_CSV; i++) {
        const struct csv_file *file = &csv_files[i];
        if (is_wanted(model, file) && file->make(model, &writing->tables[i]))
            return -1;
    }
    if (writing->formats & FORMAT_JSON && torch_timeline(model, FORMAT_JSON, &writing->json))
        return -1;
    return writing->formats & FORMAT_PERFETTO ? torch_timeline(model, FORMAT_PERFETTO, &writing->perfetto) : 0;
}

static bool analyses_devices(const struct model *model)
{
    return !model->framework.lacks_capture && model->framework.settings.level != FRAMEWORK_LEVEL_NONE;
}

static int open_databases(struct writing *writing)
{
    if (!(writing->formats & FORMAT_DB))
        return 0;
    char name[64] = DATABASE_STEM ".db";
    if (writing->model->framework.settings.rank >= 0)
        snprintf(name, sizeof name, DATABASE_STEM "_%" PRId64 ".db", writing->model->framework.settings.rank);
    if (!(writing->database = database_open(&writing->outputs, name)))
        return -1;
    if (!analyses_devices(writing->model))
        return 0;
    return (writing->analysis_database = database_open(&writing->outputs, ANALYSIS_DATABASE)) ? 0 : -1;
}

static int write_other_files(struct writing *writing)
{
    const struct model *model = writing->model;
    struct outputs *outputs = &writing->outputs;
    if (writing->formats & FORMAT_JSON && timeline_write_json(outputs, TRACE_FILE, &writing->json))
        return -1;
    if (writing->formats & FORMAT_PERFETTO && timeline_write_perfetto(outputs, PERFETTO_FILE, &writing->perfetto))
        return -1;
    for (size_t i = 0; i < COUNT_OF(csv_files); i++)
        if (writing->tables[i].row_count && table_write(outputs, csv_files[i].name, &writing->tables[i], VENDOR_CSV))
            return -1;
    if (writing->formats & FORMAT_CSV && torch_write_stacks(outputs, model))
        return -1;
    if (writing->analysis_database && torch_add_step_times(writing->analysis_database, model))
        return error_no_memory(outputs->error);
    if (!analyses_devices(model) || !(writing->formats & (FORMAT_JSON | FORMAT_DB)))
        return 0;
    return torch_write_communication(outputs, model, writing->formats & FORMAT_JSON, writing->analysis_database,
                                     &writing->analysis->notes);
}

/* Loading a database takes one core for longer than all the other files take together, so it runs beside them. */
static int write_share(void *context, size_t index)
{
    struct writing *writing = context;
    if (index == 0)
        return write_other_files(writing);
    return torch_fill_database(writing->database, writing->model) ? error_no_memory(&writing->database_error) : 0;
}

static int close_database(struct database *database, int result, struct error *error)
{
    struct error ignored;
    return database && database_close(database, result ? &ignored : error) ? -1 : result;
}

static int write_diagnostics(struct writing *writing)
{
    json_t *root = diagnostics_json(writing->model);
    char *text = root ? json_dumps(root, JSON_INDENT(2)) : NULL;
    int result = text ? outputs_write_bytes(&writing->outputs, DIAGNOSTICS_FILE, text, strlen(text))
                      : error_no_memory(writing->outputs.error);
    free(text);
    json_decref(root);
    return result;
}

/* The format that a file of ours belongs to; 0 for any other file. */
static unsigned format_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(csv_files); i++)
        if (strcmp(name, csv_files[i].name) == 0)
            return FORMAT_CSV;
    if (strcmp(name, HOST_STACKS_FILE) == 0 || strcmp(name, DEVICE_STACKS_FILE) == 0)
        return FORMAT_CSV;
    if (strcmp(name, TRACE_FILE) == 0 ||
        communication_file_named(name) & (COMMUNICATION_JSON | COMMUNICATION_MATRIX_JSON))
        return FORMAT_JSON;
    if (strcmp(name, ANALYSIS_DATABASE) == 0)
        return FORMAT_DB;
    if (!starts_with(name, DATABASE_STEM))
        return 0;
    const char *rank = name + strlen(DATABASE_STEM);
    return strcmp(rank + strspn(rank, "_0123456789"), ".db") == 0 ? FORMAT_DB : 0;
}

static bool is_outdated(void *context, const char *name)
{
    const struct writing *writing = context;
    return format_of(name) & writing->formats || strcmp(name, DONE_FILE) == 0;
}

static int open_folder(struct writing *writing, const char *output)
{
    struct analysis *analysis = writing->analysis;
    if (output ? path_format(&analysis->output, &analysis->error, "%s", output)
               : path_format(&analysis->output, &analysis->error, "%s/" OUTPUT_FOLDER, analysis->folder))
        return -1;
    return output ? outputs_open(&writing->outputs, output)
                  : outputs_open_inside(&writing->outputs, analysis->output.text, analysis->folder);
}

static int write_outputs(struct writing *writing, const char *output)
{
    struct outputs *outputs = &writing->outputs;
    if (declare_views(writing))
        return error_no_memory(outputs->error);
    int result = open_folder(writing, output) || open_databases(writing) ||
                 parallel_for(outputs->jobs, writing->database ? 2 : 1, write_share, writing);
    if (*writing->database_error.text)
        *outputs->error = writing->database_error;
    result = close_database(writing->database, result, outputs->error);
    result = close_database(writing->analysis_database, result, outputs->error);
    /* Files get their names in this order, so whoever sees the last sees them all. */
    result = result || write_diagnostics(writing) ||
             (!writing->analysis->damaged && outputs_write_bytes(outputs, DONE_FILE, "", 0)) ||
             outputs_commit(outputs, is_outdated, writing);
    outputs_close(outputs);
    store_failure(outputs->store, outputs->error);
    return result ? -1 : 0;
}

/* Says why a table is missing, or holds less than its reader would expect. */
static void note_gaps(const struct model *model, struct analysis *analysis)
{
    size_t kernels = 0, untied = 0;
    array_each(device, &model->devices)
        for (size_t i = 0; i < device->operators.count; i++, kernels++) {
            struct operator_run run = operator_at(device, i);
            untied += framework_op_of(model, &run) == NO_INDEX;
        }
    if (analyses_devices(model) && !kernels && !analysis->damaged)
        diagnostics_findings(model, true, "", &analysis->notes);
    if (untied && model->framework.ops.count)
        text_printf(&analysis->notes,
                    "%zu of %zu kernels count for no operator: none that was recorded launched them\n", untied,
                    kernels);
    if (model->framework.settings.system_io)
        text_add(&analysis->notes, "nic.csv and roce.csv are not written: those samples are not decoded\n");
}

static int write_profile(const struct model *model, const char *output, const struct analyse_options *options,
                         struct analysis *analysis)
{
    analysis_note_damage(analysis, &model->ledger);
    if (analysis->damaged && options->strict)
        return error_set(&analysis->error, "%s: nothing is written, because data was lost and --strict is given",
                         analysis->folder);
    unsigned usual = model->framework.settings.wants_text ? FORMAT_CSV | FORMAT_JSON | FORMAT_DB : FORMAT_DB;
    struct writing writing = {
        model,
        analysis,
        options->formats ? options->formats : usual,
        .outputs = {model->store, &model->strings, model->jobs, options->load.progress, &analysis->error},
    };
    note_gaps(model, analysis);
    return write_outputs(&writing, output);
}

static int analyse(const char *output, const struct analyse_options *options, struct analysis *analysis)
{
    struct model *model = torch_load(analysis->folder, &options->load, &analysis->notes, &analysis->error);
    if (!model)
        return -1;
    int result = write_profile(model, output, options, analysis);
    model_free(model);
    return result;
}

static enum claim claim(const char *folder)
{
    if (torch_wrote(folder))
        return CLAIM_SURE;
    struct error ignored;
    struct listing captures;
    if (torch_captures(folder, &captures, &ignored))
        return CLAIM_NONE;
    enum claim found = captures.count ? CLAIM_WEAK : CLAIM_NONE;
    listing_free(&captures);
    return found;
}

const struct framework pytorch_framework = {"pytorch", claim, analyse};
