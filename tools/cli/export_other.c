/* npuprof export of what is not a capture: tables, databases and timelines become a Perfetto trace. */
#include <stdlib.h>

#include "parser/capture/compressed.h"
#include "parser/export/perfetto/perfetto.h"
#include "parser/frameworks/pytorch/views.h"
#include "tools/cli/export.h"
#include "tools/cli/loading.h"

bool has_only_other_inputs(const char *path)
{
    struct error ignored;
    struct listing captures;
    if (is_file(path))
        return !is_zstd_file(path);
    if (!captures_find(path, &captures, &ignored)) {
        listing_free(&captures);
        return false;
    }
    struct store *store = store_open(0);
    input_array inputs = {0};
    bool has_inputs = store && !inputs_find(store, path, &inputs, &ignored);
    store_close(store);
    return has_inputs;
}

/* The other formats have columns that no such input can fill, and would pass for the vendor's. */
static int check_flags(const struct arguments *arguments)
{
    static const char *const of_captures[] = {"dialect",  "summary-format", "shard",
                                              "model-id", "iteration-id",   "no-drift"};
    const char *path = arguments->operands[0];
    unsigned formats = 0;
    if (take_formats(arguments, &formats))
        return EXIT_USAGE;
    struct error error;
    if (formats & ~(unsigned)FORMAT_PERFETTO) {
        error_set(&error,
                  "%s is not a capture, so it can only be exported with --format perfetto; `npuprof report -o "
                  "DIR` writes its figures as tables",
                  path);
        return failure(&error);
    }
    for (size_t i = 0; i < COUNT_OF(of_captures); i++)
        if (argument(arguments, of_captures[i]))
            return usage_error(arguments, "--%s is for captures, and %s is not one", of_captures[i], path);
    return 0;
}

/* As the kernels of `msprof op` are, which have no start times. */
static bool is_laid_end_to_end(const struct model *model)
{
    array_each(device, &model->devices)
        for (size_t row = 0; row < device->operators.count; row++)
            if (operator_at(device, row).start_ns != (row ? operator_at(device, row - 1).end_ns : 0))
                return false;
    return !model_lacks(model, PART_KERNELS);
}

static int check_model(const struct model *model, const struct arguments *arguments, struct error *error)
{
    if (model_lacks(model, PART_TIMES) && !is_laid_end_to_end(model))
        return error_set(error, "%s has no exact start times, which a timeline needs", model->path);
    if (argument(arguments, "device") && !model->devices.count)
        return error_set(error, "%s has no device %s", model->path, argument(arguments, "device"));
    if (argument(arguments, "strict") && model_wholeness(model) == CAPTURE_DAMAGED)
        return error_set(error, "%s: nothing is written, because of --strict. %s", model->path,
                         text_string(&model->notes));
    return 0;
}

/*
 * A file's trace lies beside it, and a folder's within it. Below -o, several inputs keep their places. No input has
 * the trace's suffix, so none is overwritten.
 */
static int place_trace(const struct arguments *arguments, const char *input, bool is_one_of_many, struct path *folder,
                       struct path *name, struct error *error)
{
    const char *output = argument(arguments, "output"), *root = arguments->operands[0];
    const char *last = path_name(input), *dot = strrchr(last, '.');
    int folder_length = (int)strlen(input);
    if (is_folder(input)) {
        path_format(name, error, "timeline" PERFETTO_SUFFIX);
    } else {
        folder_length = (int)(last - input);
        if (path_format(name, error, "%.*s" PERFETTO_SUFFIX, (int)(dot ? (size_t)(dot - last) : strlen(last)), last))
            return -1;
    }
    while (folder_length > 1 && input[folder_length - 1] == '/')
        folder_length--;
    if (!output)
        return path_format(folder, error, "%.*s", folder_length ? folder_length : 1, folder_length ? input : ".");
    int root_length = (int)strlen(root);
    while (root_length && root[root_length - 1] == '/')
        root_length--;
    if (!is_one_of_many || root_length >= folder_length)
        return path_format(folder, error, "%s", output);
    return path_format(folder, error, "%s%.*s", output, folder_length - root_length, input + root_length);
}

static int write_trace(const struct model *model, const char *folder, const char *name, struct error *error)
{
    struct timeline timeline = timeline_of(model);
    if (torch_timeline(model, FORMAT_PERFETTO, &timeline))
        return error_no_memory(error);
    struct outputs outputs = outputs_of(model, error);
    int result = 0;
    if (outputs_open(&outputs, folder) || timeline_write_perfetto(&outputs, name, &timeline) ||
        outputs_commit(&outputs, NULL, NULL))
        result = -1;
    outputs_close(&outputs);
    store_failure(model->store, error); /* which says more than "out of memory" */
    return result;
}

static void tell_result(const struct model *model, const char *folder, const char *name)
{
    size_t operators = 0;
    array_each(device, &model->devices)
        operators += device->operators.count;
    printf("%s/%s: %zu operator%s on %zu device%s\n", folder, name, operators, operators == 1 ? "" : "s",
           model->devices.count, model->devices.count == 1 ? "" : "s");
    if (model_lacks(model, PART_TIMES))
        printf("  The input has no start times, so its kernels are shown end to end.\n");
    fflush(stdout);
    if (model->notes.length)
        fprintf(model_wholeness(model) == CAPTURE_DAMAGED ? stderr : stdout, "  %s\n", model->notes.bytes);
}

static int export_input(const struct arguments *arguments, const struct input *input, bool is_one_of_many,
                        const struct load_options *options)
{
    struct error error;
    struct path folder, name;
    struct model *model = input_load(input, options, &error);
    int status;
    if (!model || check_model(model, arguments, &error) ||
        place_trace(arguments, input->path, is_one_of_many, &folder, &name, &error) ||
        write_trace(model, folder.text, name.text, &error)) {
        status = failure(&error);
    } else {
        tell_result(model, folder.text, name.text);
        status = exit_status_of(false, model_wholeness(model) == CAPTURE_DAMAGED);
    }
    model_free(model);
    return status;
}

int export_other_inputs(const struct arguments *arguments)
{
    struct load_options options = {0};
    int status = check_flags(arguments);
    if (status)
        return status;
    if (take_report_options(arguments, &options))
        return EXIT_USAGE;
    struct error error;
    input_array inputs = {0};
    struct store *store = store_open(options.memory_limit);
    if (!store)
        error_no_memory(&error);
    if (!store || inputs_find(store, arguments->operands[0], &inputs, &error))
        status = failure(&error);
    array_each(input, &inputs)
        status = combine_status(status, export_input(arguments, input, inputs.count > 1, &options), input == inputs.at);
    store_close(store);
    return status;
}
