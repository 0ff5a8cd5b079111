#include "parser/frameworks/mindspore/ascend_ms.h"

#include "parser/capture/find.h"
#include "parser/export/communication.h"
#include "parser/export/diagnostics.h"
#include "parser/export/usage.h"
#include "parser/frameworks/mindspore/folder.h"
#include "parser/import/input.h"

#define RECORDS_FOLDER "FRAMEWORK"

bool is_ascend_ms(const char *folder)
{
    struct error ignored;
    struct path records;
    struct listing listing;
    if (path_format(&records, &ignored, "%s/" RECORDS_FOLDER, folder) || !is_folder(folder))
        return false;
    bool found = ends_with(folder, "_ascend_ms");
    if (!found && !folder_list(records.text, &listing, &ignored)) {
        for (size_t i = 0; i < listing.count; i++)
            found |= starts_with(listing.names[i], "mindspore.");
        listing_free(&listing);
    }
    return found;
}

/* op_summary without its first cell, the device. */
static void kernel_row(const struct table *table, size_t index, struct row *row)
{
    const struct table *summary = table->context;
    size_t offset = (size_t)(row->cursor - row->buffer->start);
    summary->write_row(summary, index, row);
    char *start = row->buffer->start + offset, *comma = memchr(start, ',', (size_t)(row->cursor - start));
    if (comma) {
        memmove(start, comma + 1, (size_t)(row->cursor - comma - 1));
        row->cursor -= comma + 1 - start;
    }
}

static int kernel_table(const struct model *model, struct table *table)
{
    struct table *summary = store_alloc(model->store, 1, sizeof *summary);
    if (!summary || op_summary_table(model, summary))
        return -1;
    size_t count = summary->form.column_count - 1;
    struct column *columns = store_alloc(model->store, count, sizeof *columns);
    if (!columns)
        return -1;
    for (size_t i = 0; i < count; i++) {
        columns[i] = summary->form.columns[i + 1];
        columns[i].key = kernel_details_title(columns[i].key);
    }
    *table = (struct table){.form = {.columns = columns, .column_count = count},
                            .row_count = summary->row_count,
                            .write_row = kernel_row,
                            .context = summary,
                            .always = true};
    return 0;
}

static const struct {
    struct file_name name;
    table_maker *make;
} tables[] = {
    {.name = {"kernel_details.csv"}, .make = kernel_table},
    {.name = {"op_statistic.csv"}, .make = op_statistic_table},
    {.name = {"api_statistic.csv"}, .make = api_statistic_table},
    {.name = {"l2_cache.csv"}, .make = l2_cache_table},
    {.name = {"data_preprocess.csv"}, .make = aicpu_table},
    {.name = {"npu_module_mem.csv"}, .make = npu_module_mem_table},
    {.name = {"static_op_mem.csv"}, .make = static_op_mem_table},
    {.name = {"hbm.csv"}, .make = hbm_table},
    {.name = {"nic.csv"}, .make = nic_table},
    {.name = {"roce.csv"}, .make = roce_table},
    {.name = {"pcie.csv"}, .make = pcie_table},
    {.name = {"hccs.csv"}, .make = hccs_table},
};

static int write_files(struct results *results, const struct model *model)
{
    struct timeline timeline = {.store = model->store, .strings = &model->strings};
    results_use_strings(results, &model->strings);
    if (model_timeline(model, &timeline) || timeline_write_json(&results->outputs, "trace_view.json", &timeline) ||
        communication_write(&results->outputs, model, COMMUNICATION_JSON | COMMUNICATION_MATRIX_JSON))
        return -1;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        struct table table = {0};
        if (tables[i].make(model, &table) || results_table(results, tables[i].name, &table))
            return -1;
    }
    array_each(device, &model->devices)
        if (!device->operators.count)
            note_no_operators(results, model, device);
    return results_json(results, (struct file_name){.text = DIAGNOSTICS_FILE}, diagnostics_json(model));
}

static void note_records(struct results *results, const char *path)
{
    struct error ignored;
    struct listing listing;
    if (folder_list(path, &listing, &ignored))
        return;
    for (size_t i = 0; i < listing.count; i++)
        results_note(results, RECORDS_FOLDER "/%s is not read", listing.names[i]);
    if (listing.count)
        results_note(results, "trace_view.json has no MindSpore events, and the tables that need them are not written");
    listing_free(&listing);
}

/* Takes the newest capture, whose name sorts last, and names the other inputs. */
static int find_capture(struct results *results, struct path *capture)
{
    struct analysis *analysis = results->analysis;
    struct listing listing;
    if (folder_list(analysis->folder, &listing, &analysis->error))
        return -1;
    int result = 0;
    for (size_t i = listing.count; i-- > 0 && !result;) {
        const char *name = listing.names[i];
        struct path path;
        result = path_format(&path, &analysis->error, "%s/%s", analysis->folder, name);
        if (result || strcmp(name, FRAMEWORK_OUTPUT) == 0 || strcmp(name, "logs") == 0)
            continue;
        if (strcmp(name, RECORDS_FOLDER) == 0)
            note_records(results, path.text);
        else if (!*capture->text && is_capture_folder(path.text))
            *capture = path;
        else
            results_note(results, "%s is not read", name);
    }
    listing_free(&listing);
    if (!result && !*capture->text)
        return error_set(&analysis->error, "%s: holds no capture, and MindSpore's own records are not read",
                         analysis->folder);
    return result;
}

int ascend_ms_write(struct results *results, struct model **model)
{
    struct analysis *analysis = results->analysis;
    struct path capture = {.text = ""};
    if (find_capture(results, &capture) ||
        !(*model = model_load(capture.text, &results->options->load, &analysis->error)))
        return -1;
    if (analysis_lacks_devices(analysis, *model, results->options))
        return 0;
    analysis_note_damage(analysis, &(*model)->ledger);
    return write_files(results, *model) | store_failure((*model)->store, &analysis->error);
}
