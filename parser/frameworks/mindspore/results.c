#include "parser/frameworks/mindspore/results.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/machine.h"

/* Enough for a size in GiB to the byte, and few enough that 0.1 prints as 0.1. */
#define JSON_FLAGS (JSON_REAL_PRECISION(15) | JSON_ENCODE_ANY)

static int open_set(struct results *results, struct outputs *outputs, const char *folder)
{
    *outputs = (struct outputs){.store = results->store,
                                .strings = results->outputs.strings,
                                .jobs = jobs_within(results->options->load.jobs, results->options->load.memory_limit),
                                .progress = results->options->load.progress,
                                .error = &results->analysis->error};
    if (results->is_named || strcmp(folder, results->analysis->folder) == 0)
        return outputs_open(outputs, folder);
    return outputs_open_inside(outputs, folder, results->analysis->folder);
}

int results_open(struct results *results, struct analysis *analysis, const struct analyse_options *options,
                 bool is_named)
{
    *results = (struct results){.analysis = analysis,
                                .options = options,
                                .is_named = is_named,
                                .store = store_open(options->load.memory_limit)};
    if (!results->store)
        return error_no_memory(&analysis->error);
    if (!is_named && access(analysis->folder, W_OK))
        return error_set(&analysis->error, "%s: the folder is read-only; name an output folder with -o",
                         analysis->folder);
    return open_set(results, &results->outputs, analysis->output.text);
}

static void use_strings(struct outputs *outputs, const struct strings *strings)
{
    outputs->strings = strings;
    memset(outputs->escaped, 0, sizeof outputs->escaped);
}

void results_use_strings(struct results *results, const struct strings *strings)
{
    use_strings(&results->outputs, strings);
    use_strings(&results->host_outputs, strings);
}

struct outputs *results_host_outputs(struct results *results)
{
    struct analysis *analysis = results->analysis;
    struct path folder;
    if (!results->host_outputs.store &&
        (path_format(&folder, &analysis->error, "%s/" HOST_FOLDER, analysis->output.text) ||
         open_set(results, &results->host_outputs, folder.text)))
        return NULL;
    return &results->host_outputs;
}

static bool is_dropped(void *context, const char *name)
{
    const struct results *results = context;
    array_each(dropped, &results->dropped)
        if (strcmp(*dropped, name) == 0)
            return true;
    return false;
}

int results_commit(struct results *results)
{
    struct analysis *analysis = results->analysis;
    const char *damage = strstr(text_string(&analysis->notes), "damage: ");
    if (!damage)
        damage = "damage";
    bool is_empty = !results->outputs.names.count && !results->host_outputs.names.count;
    if (results->first_rejection.text[0] && (is_empty || results->options->strict))
        return error_set(&analysis->error, "%s", results->first_rejection.text);
    if (analysis->damaged && results->options->strict)
        return error_set(&analysis->error, "%s: nothing is written, because of --strict and %.*s", analysis->folder,
                         (int)strcspn(damage, "\n"), damage);
    if (is_empty)
        return error_set(&analysis->error, "%s: found no capture, op_summary table or MindSpore file to analyse",
                         analysis->folder);
    if (results->host_outputs.store && outputs_commit(&results->host_outputs, is_dropped, results))
        return -1;
    return outputs_commit(&results->outputs, is_dropped, results);
}

void results_close(struct results *results)
{
    if (!results->store)
        return;
    if (results->host_outputs.store)
        outputs_close(&results->host_outputs);
    outputs_close(&results->outputs);
    store_close(results->store);
}

void results_note(struct results *results, const char *format, ...)
{
    char line[2 * sizeof(struct error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    text_printf(&results->analysis->notes, "%s\n", line);
}

void results_reject(struct results *results, const struct error *error)
{
    if (!results->first_rejection.text[0])
        results->first_rejection = *error;
    results->analysis->damaged = true;
    results_note(results, "rejected: %s", error->text);
}

struct file_name rank_file(const char *pattern, uint32_t rank)
{
    struct file_name name;
    int head = (int)strcspn(pattern, "#");
    snprintf(name.text, sizeof name.text, "%.*s%u%s", head, pattern, rank, pattern + head + 1);
    return name;
}

int results_drop(struct results *results, struct file_name name)
{
    const char *copy = store_printf(results->store, "%s", name.text);
    if (!copy || array_add(results->store, &results->dropped, copy))
        return error_no_memory(&results->analysis->error);
    return 0;
}

int results_table(struct results *results, struct file_name name, const struct table *table)
{
    if (!table->row_count && !table->always)
        return results_drop(results, name);
    return table_write(&results->outputs, name.text, table, VENDOR_CSV);
}

char *json_text(json_t *value)
{
    char *text = json_dumps(value, JSON_FLAGS);
    json_decref(value);
    return text;
}

int results_json(struct results *results, struct file_name name, json_t *value)
{
    return outputs_write_json(&results->outputs, name.text, value, JSON_FLAGS);
}

int results_text(struct results *results, struct file_name name, const struct text *text)
{
    if (text->failed)
        return error_no_memory(&results->analysis->error);
    return outputs_write_bytes(&results->outputs, name.text, text_string(text), text->length);
}

json_t *rounded_json(double value, unsigned places)
{
    double scale = pow(10, places);
    if (!isfinite(value))
        return json_null();
    return json_real(round(value * scale) / scale);
}

void cell_json(struct row *row, json_t *value)
{
    char *text = json_text(value);
    row->failed |= !text;
    cell_string(row, text);
    free(text);
}
