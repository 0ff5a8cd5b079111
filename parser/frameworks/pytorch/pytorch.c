/* torch_npu's analyse(): which files a folder gets, and writing them as one set. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/machine.h"
#include "parser/export/communication.h"
#include "parser/export/diagnostics.h"
#include "parser/export/perfetto/perfetto.h"
#include "parser/export/usage.h"
#include "parser/frameworks/analyse.h"
#include "parser/frameworks/pytorch/memory_timeline.h"
#include "parser/frameworks/pytorch/views.h"
#include "parser/import/framework.h"
#include "parser/import/input.h"

#define DONE_FILE "analyse.done"
#define TRACE_FILE "trace_view.json"
#define PERFETTO_FILE "trace_view" PERFETTO_SUFFIX
#define DATABASE_STEM "ascend_pytorch_profiler"

enum setting { ANY_SETTING, L2_CACHE, SYSTEM_IO, INTERCONNECTION };

/* torch_npu's own tables, then those that it copies from the capture's export, with what the job must have asked for.
 */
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
    {.name = "nic.csv", .make = nic_table, .setting = SYSTEM_IO},
    {.name = "roce.csv", .make = roce_table, .setting = SYSTEM_IO},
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
    const struct framework_settings *settings = &model->framework.settings;
    if (settings->level < file->least_level)
        return false;
    if (file->setting == L2_CACHE && !settings->l2_cache)
        return false;
    if (file->setting == SYSTEM_IO && !settings->system_io)
        return false;
    if (file->setting == INTERCONNECTION && !settings->interconnection)
        return false;
    bool needs_capture = file->setting != ANY_SETTING || file->least_level != FRAMEWORK_LEVEL_NONE;
    return !needs_capture || !model->framework.lacks_capture;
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
    if (writing->formats & FORMAT_PERFETTO)
        return torch_timeline(model, FORMAT_PERFETTO, &writing->perfetto);
    return 0;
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
    if (!(writing->analysis_database = database_open(&writing->outputs, ANALYSIS_DATABASE)))
        return -1;
    return 0;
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

/* Most of the database is made on one thread, so it runs beside the other files. */
static int write_share(void *context, size_t index)
{
    struct writing *writing = context;
    if (index == 0)
        return write_other_files(writing);
    if (torch_fill_database(writing->database, writing->model))
        return error_no_memory(&writing->database_error);
    return 0;
}

static int close_database(struct database *database, int result, struct error *error)
{
    struct error ignored;
    if (!database)
        return result;
    /* The first failure is the one to tell. */
    if (result) {
        database_close(database, &ignored);
        return result;
    }
    return database_close(database, error);
}

static int write_diagnostics(struct writing *writing)
{
    /* Unlike an export's, this file does not end in a line feed. */
    json_t *root = diagnostics_json(writing->model);
    char *text = json_dumps(root, JSON_INDENT(2));
    json_decref(root);
    if (!text)
        return error_no_memory(writing->outputs.error);
    int result = outputs_write_bytes(&writing->outputs, DIAGNOSTICS_FILE, text, strlen(text));
    free(text);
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
    if (strcmp(rank + strspn(rank, "_0123456789"), ".db") != 0)
        return 0;
    return FORMAT_DB;
}

static bool is_outdated(void *context, const char *name)
{
    const struct writing *writing = context;
    return format_of(name) & writing->formats || strcmp(name, DONE_FILE) == 0;
}

static int open_folder(struct writing *writing, const char *output)
{
    struct analysis *analysis = writing->analysis;
    if (output) {
        if (path_format(&analysis->output, &analysis->error, "%s", output))
            return -1;
        return outputs_open(&writing->outputs, output);
    }
    if (path_format(&analysis->output, &analysis->error, "%s/" FRAMEWORK_OUTPUT, analysis->folder))
        return -1;
    return outputs_open_inside(&writing->outputs, analysis->output.text, analysis->folder);
}

/*
 * Tools take analyse.done to mean that the folder holds the whole run, so a damaged or a cut one gets none. Files get
 * their names in order, and whoever sees this last one sees them all.
 */
static int commit_outputs(struct writing *writing)
{
    bool is_whole = !writing->analysis->damaged && !writing->model->is_cut;
    if (write_diagnostics(writing) || (is_whole && outputs_write_bytes(&writing->outputs, DONE_FILE, "", 0)))
        return -1;
    /* An earlier marker must not vouch for these files, even for a moment. */
    if (!is_whole && !progress_cancelled(writing->outputs.progress))
        unlinkat(writing->outputs.lock, DONE_FILE, 0);
    return outputs_commit(&writing->outputs, is_outdated, writing);
}

static int write_outputs(struct writing *writing, const char *output)
{
    struct outputs *outputs = &writing->outputs;
    if (declare_views(writing))
        return error_no_memory(outputs->error);
    int result = -1;
    if (!open_folder(writing, output) && !open_databases(writing))
        result = parallel_for(outputs->jobs, 1 + (writing->database != NULL), write_share, writing);
    if (*writing->database_error.text)
        *outputs->error = writing->database_error;
    result = close_database(writing->database, result, outputs->error);
    result = close_database(writing->analysis_database, result, outputs->error);
    if (!result)
        result = commit_outputs(writing);
    outputs_close(outputs);
    store_failure(outputs->store, outputs->error);
    return result;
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
    if (model->is_cut)
        text_add(&analysis->notes, "these files hold only the chosen part of the run, so there is no " DONE_FILE "\n");
}

/* torch_npu always writes its databases, and the text files unless the job asked for databases alone. */
static unsigned wanted_formats(const struct model *model, const struct analyse_options *options)
{
    if (options->formats)
        return options->formats;
    if (model->framework.settings.wants_text)
        return FORMAT_CSV | FORMAT_JSON | FORMAT_DB;
    return FORMAT_DB;
}

static int write_memory_timeline(const struct model *model, const struct analyse_options *options,
                                 struct analysis *analysis)
{
    if (path_format(&analysis->output, &analysis->error, "%s", options->memory_timeline))
        return -1;
    return memory_timeline_write(model, options->memory_timeline, options->memory_device, &analysis->notes,
                                 &analysis->error);
}

static int write_profile(const struct model *model, const char *output, const struct analyse_options *options,
                         struct analysis *analysis)
{
    if (analysis_lacks_devices(analysis, model, options))
        return 0;
    analysis_note_damage(analysis, &model->ledger);
    if (analysis->damaged && options->strict)
        return error_set(&analysis->error, "%s: nothing is written, because data was lost and --strict is given",
                         analysis->folder);
    if (options->memory_timeline)
        return write_memory_timeline(model, options, analysis);
    struct writing writing = {
        .model = model,
        .analysis = analysis,
        .formats = wanted_formats(model, options),
        .outputs = {.store = model->store,
                    .strings = &model->strings,
                    .jobs = model->jobs,
                    .progress = options->load.progress,
                    .error = &analysis->error},
    };
    note_gaps(model, analysis);
    return write_outputs(&writing, output);
}

static int analyse(const char *output, const struct analyse_options *options, struct analysis *analysis)
{
    struct load_options load = options->load;
    load.for_tensors = options->memory_timeline != NULL;
    struct model *model = torch_load(analysis->folder, &load, &analysis->notes, &analysis->error);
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
    enum claim found = CLAIM_NONE;
    if (captures.count)
        found = CLAIM_WEAK;
    listing_free(&captures);
    return found;
}

const struct framework pytorch_framework = {.name = "pytorch", .claim = claim, .analyse = analyse};
