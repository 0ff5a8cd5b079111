/* npuprof check */
#include "parser/capture/collector_stats.h"
#include "parser/export/diagnostics.h"
#include "tools/cli/commands.h"
#include "tools/cli/loading.h"
#include "tools/cli/watch.h"

static int print_text(const struct model *model)
{
    struct text text = {0};
    bool damaged = ledger_damaged(&model->ledger);
    text_printf(&text, "%s: Ascend %s, %.3f s\n\n", model->capture.path, model->capture.chip->name,
                (double)(model->end_ns - model->start_ns) / NS_PER_SECOND);
    diagnostics_streams(model, &text);
    collector_stats_text(&model->capture, &text);
    text_add(&text, "\n");
    array_each(device, &model->devices)
        text_printf(&text, "device %u: %zu tasks, %zu operators, %zu steps\n", device->id, device->tasks.count,
                    device->operators.count, device->step_trace.count);
    diagnostics_findings(model, true, "", &text);
    text_add(&text, damaged ? "damaged: records were lost or rejected\n" : "complete: there is no sign of loss\n");
    fputs(text_string(&text), stdout);
    bool failed = text.failed;
    text_free(&text);
    return failed ? -1 : 0;
}

/* One line a capture, also for one that cannot be read. */
static int print_json(const char *path, const struct model *model, const struct error *error)
{
    struct path name;
    struct error cause = *error;
    snprintf(name.text, sizeof name.text, "%s", path);
    make_printable(name.text);
    make_printable(cause.text);
    json_t *root = model ? diagnostics_json(model) : json_pack("{ss ss}", "status", "failed", "error", cause.text);
    int result = json_object_set_new(root, "capture", json_string(name.text)) || json_dumpf(root, stdout, 0);
    putchar('\n');
    json_decref(root);
    return result;
}

static int check_capture(const char *path, const struct load_options *options, bool as_json)
{
    struct error error = {""};
    struct model *model = model_load(path, options, &error);
    watch_clear();
    int status = !model ? failure(&error) : ledger_damaged(&model->ledger) ? EXIT_DAMAGED : EXIT_COMPLETE;
    if (as_json ? print_json(path, model, &error) : model && print_text(model))
        status = failure(&(struct error){"cannot print the ledger"});
    model_free(model);
    return status;
}

static int run(const struct arguments *arguments)
{
    struct load_options options = {.for_ledger = true};
    struct error error;
    struct listing captures;
    if (take_load_options(arguments, &options))
        return EXIT_USAGE;
    if (captures_find(arguments->operands[0], &captures, &error))
        return failure(&error);
    options.progress = watch_begin();
    int status = EXIT_COMPLETE;
    for (size_t i = 0; i < captures.count && !progress_cancelled(options.progress); i++) {
        if (i && !argument(arguments, "json"))
            putchar('\n');
        status =
            combine_status(status, check_capture(captures.names[i], &options, argument(arguments, "json")), i == 0);
    }
    listing_free(&captures);
    watch_end();
    return status == EXIT_DAMAGED && argument(arguments, "strict") ? EXIT_FAILED : status;
}

static const struct flag flags[] = {
    {"json", 0, NULL, "print the ledger as JSON, one line a capture"},
    {"strict", 0, NULL, "exit with 1 instead of 3 if any data was lost"},
    RESOURCE_FLAGS,
    {0},
};

const struct command check_command = {
    .name = "check",
    .operands = "CAPTURE",
    .summary = "validate a capture and print its ledger; writes nothing",
    .least_operands = 1,
    .most_operands = 1,
    .flags = flags,
    .run = run,
};
