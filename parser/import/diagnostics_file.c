/* Our own exports say what their capture was, and how many operators it had. */
#include "parser/capture/side_files.h"
#include "parser/import/readers.h"

static void take_capture(struct model *model, json_t *diagnostics, const char *path)
{
    const char *status = json_string_value(json_object_get(diagnostics, "status"));
    const char *chip = json_string_value(json_object_get(diagnostics, "chip"));
    int64_t start_ns = json_integer_value(json_object_get(diagnostics, "start_ns"));
    int64_t end_ns = json_integer_value(json_object_get(diagnostics, "end_ns"));
    if (status && strcmp(status, "damaged") == 0) {
        model->stated_wholeness = CAPTURE_DAMAGED;
        model_note(model, "Data was lost or rejected before these tables were made: see %s.", path);
    } else if (status && model->stated_wholeness == WHOLENESS_UNKNOWN) {
        model->stated_wholeness = CAPTURE_WHOLE;
    }
    if (chip)
        model->capture.chip = chip_named(chip);
    int mhz, cube, vector;
    if (!json_unpack(diagnostics, "{s{si si si}}", "cores", "mhz", &mhz, "cube", &cube, "vector", &vector) && mhz > 0 &&
        cube >= 0 && vector >= 0)
        model->stated_cores = (struct cores){.mhz = (uint32_t)mhz, .cube = (uint32_t)cube, .vector = (uint32_t)vector};
    if (start_ns > 0 && start_ns <= end_ns && end_ns <= LATEST_TIME_NS) {
        model->start_ns = start_ns;
        model->end_ns = end_ns;
    }
}

/* Whether an export lists the file. An analysis for PyTorch lists none, and has one table of kernels. */
static bool lists(const json_t *diagnostics, const char *name)
{
    const json_t *outputs = json_object_get(diagnostics, "outputs"), *output;
    size_t i;
    json_array_foreach(outputs, i, output)
        if (strcmp(text_or(json_string_value(output), ""), name) == 0)
            return true;
    return !outputs && strcmp(name, "kernel_details.csv") == 0;
}

static void check_row_count(const struct import *import, const json_t *diagnostics, const char *table)
{
    struct model *model = import->builder.model;
    const json_t *device;
    uint64_t stated = 0;
    size_t i;
    json_array_foreach(json_object_get(diagnostics, "devices"), i, device)
        stated += (uint32_t)json_integer_value(json_object_get(device, "operators"));
    if (import->table_rows >= stated)
        return;
    ledger_add(&model->ledger,
               (struct finding){.kind = FINDING_SHORT_TABLE, .count = stated - import->table_rows, .file = table},
               "the table has " COUNTED("row") ", and the diagnostics.json beside it counts %" PRIu64,
               WITH_PLURAL(import->table_rows), stated);
    model_note(model,
               "The table lacks %" PRIu64 " of the %" PRIu64 " kernels that were exported: it was cut or edited.",
               stated - import->table_rows, stated);
}

int read_diagnostics(struct import *import, const char *path)
{
    json_t *diagnostics = json_object_read(path, &(struct error){0});
    take_capture(import->builder.model, diagnostics, path);
    if (import->table_name && lists(diagnostics, import->table_name))
        check_row_count(import, diagnostics, import->table_name);
    json_decref(diagnostics);
    return 0;
}

int read_diagnostics_beside(struct import *import, const char *table)
{
    struct path path;
    const char *name = path_name(table);
    if (strstr(name, "_slice_") ||
        path_format(&path, import->error, "%.*sdiagnostics.json", (int)(name - table), table))
        return 0;
    json_t *diagnostics = json_object_read(path.text, &(struct error){0});
    if (diagnostics && lists(diagnostics, name)) {
        take_capture(import->builder.model, diagnostics, path.text);
        check_row_count(import, diagnostics, name);
    }
    json_decref(diagnostics);
    return 0;
}
