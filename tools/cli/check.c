/* npuprof check */
#include "parser/capture/collector_stats.h"
#include "parser/export/diagnostics.h"
#include "tools/cli/commands.h"
#include "tools/cli/loading.h"
#include "tools/cli/watch.h"

static int print_text(const struct model *model)
{
    struct text text = {0};
    text_printf(&text, "%s: Ascend %s, %.3f s\n", model->capture.path, model->capture.chip->name,
                (double)(model->end_ns - model->start_ns) / NS_PER_SECOND);
    collector_stats_describe(&model->capture, &text);
    text_add(&text, "\n");
    diagnostics_streams(model, &text);
    collector_stats_text(&model->capture, &text);
    text_add(&text, "\n");
    array_each(device, &model->devices)
        text_printf(&text, "device %u: %zu tasks, %zu operators, %zu steps\n", device->id, device->tasks.count,
                    device->operators.count, device->steps.count);
    diagnostics_findings(model, true, "", &text);
    if (model->notes.length)
        text_printf(&text, "%s\n", model->notes.bytes);
    if (model->capture.is_being_recorded)
        text_add(&text, "not complete: the capture is still being recorded\n");
    else if (ledger_damaged(&model->ledger))
        text_add(&text, "damaged: records were lost or rejected\n");
    else if (model->kernels_without_device)
        text_add(&text, "complete for the devices that are here: whether another's folder was lost cannot be told\n");
    else
        text_add(&text, "complete: there is no sign of loss\n");
    fputs(text_string(&text), stdout);
    bool failed = text.failed;
    text_free(&text);
    return failed ? -1 : 0;
}

/* One line a capture. Takes `root` over. */
static int print_json(const char *path, json_t *root)
{
    struct path name;
    snprintf(name.text, sizeof name.text, "%s", path);
    make_printable(name.text);
    int result = json_object_set_new(root, "capture", json_string(name.text)) || json_dumpf(root, stdout, 0);
    putchar('\n');
    json_decref(root);
    return result;
}

static int print_ledger(const char *path, const struct model *model, bool as_json)
{
    if (as_json)
        return print_json(path, diagnostics_json(model));
    return print_text(model);
}

/* With --json, a capture that cannot be read has its line too. */
static int fail_capture(const char *path, struct error *error, bool as_json)
{
    int status = failure(error);
    make_printable(error->text);
    if (as_json)
        print_json(path, json_pack("{ss ss}", "status", "failed", "error", error->text));
    return status;
}

static int check_capture(const char *path, const struct load_options *options, bool as_json)
{
    struct error error = {""};
    struct model *model = model_load(path, options, &error);
    watch_clear();
    if (!model)
        return fail_capture(path, &error, as_json);
    int status = ledger_damaged(&model->ledger) ? EXIT_DAMAGED : EXIT_COMPLETE;
    if (print_ledger(path, model, as_json))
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
    bool as_json = argument(arguments, "json");
    int status = EXIT_COMPLETE;
    for (size_t i = 0; i < captures.count && !progress_cancelled(options.progress); i++) {
        if (i > 0 && !as_json)
            putchar('\n');
        status = combine_status(status, check_capture(captures.names[i], &options, as_json), i == 0);
    }
    listing_free(&captures);
    watch_end();
    if (status == EXIT_DAMAGED && argument(arguments, "strict"))
        return EXIT_FAILED;
    return status;
}

static const struct flag flags[] = {
    {.name = "json", .help = "print the ledger as JSON, one line a capture"},
    {.name = "strict", .help = "exit with 1 instead of 3 if any data was lost"},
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
