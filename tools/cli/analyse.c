/* npuprof analyse */
#include "parser/frameworks/analyse.h"

#include "tools/cli/commands.h"
#include "tools/cli/export.h"
#include "tools/cli/loading.h"
#include "tools/cli/watch.h"

struct tally_of_folders {
    size_t count;
    int status;
    struct sharding sharding;
    const struct load_options *load;
};

static bool skips(void *context, size_t index, size_t count, const char *folder, const char *output)
{
    struct tally_of_folders *tally = context;
    struct path usual;
    int status;
    if (index == 0)
        sharding_begin(&tally->sharding, count);
    if (!shard_has(&tally->sharding.shard, index))
        return true;
    if (!output && !path_format(&usual, &(struct error){0}, "%s/" FRAMEWORK_OUTPUT, folder) && is_folder(usual.text))
        output = usual.text;
    if (!sharding_is_done(&tally->sharding, folder, output ? output : folder, &status))
        return false;
    tally->status = combine_status(tally->status, status, tally->count++ == 0);
    return true;
}

static void tell_result(void *context, const struct analysis *analysis)
{
    struct tally_of_folders *tally = context;
    struct error error = analysis->error;
    bool failed = analysis->failed ||
                  sharding_finish(&tally->sharding, analysis->folder, analysis->output.text, NULL, tally->load, &error);
    int status = exit_status_of(failed, analysis->damaged);
    tally->status = combine_status(tally->status, status, tally->count++ == 0);
    watch_clear();
    if (failed)
        failure(&error);
    else
        printf("%s: %s\n", analysis->output.text,
               analysis->damaged ? "written, but data was lost; it holds every sound record" : "written");
    fflush(stdout);
    for (const char *line = text_string(&analysis->notes), *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        fprintf(status == EXIT_COMPLETE ? stdout : stderr, "  %.*s\n", (int)(end - line), line);
    }
}

static int run(const struct arguments *arguments)
{
    struct analyse_options options = {.output = argument(arguments, "output"), .strict = argument(arguments, "strict")};
    struct tally_of_folders tally = {.load = &options.load};
    struct error error;
    uint64_t limit_mib = 0;
    const char *framework = argument(arguments, "framework");
    if (framework && !(options.framework = framework_find(framework, &error)))
        return usage_error(arguments, "%s", error.text);
    if (take_load_options(arguments, &options.load) || take_formats(arguments, &options.formats) ||
        argument_number(arguments, "timeline-limit", 1, UINT32_MAX, &limit_mib) ||
        take_sharding(arguments, &tally.sharding))
        return EXIT_USAGE;
    options.timeline_limit_mib = (unsigned)limit_mib;
    options.memory_timeline = argument(arguments, "memory-timeline");
    options.memory_device = argument(arguments, "memory-device");
    if (options.memory_timeline && argument(arguments, "shard"))
        return usage_error(arguments, "--memory-timeline is of one profile, and does not go with --shard");
    if (options.memory_timeline)
        tally.sharding = (struct sharding){0}; /* nor does a launcher imply one */
    else
        options.skips = skips;
    options.load.progress = watch_begin();
    int result = analyse_all(arguments->operands[0], &options, tell_result, &tally, &error);
    watch_end();
    return result ? failure(&error) : tally.status;
}

static const struct flag flags[] = {
    {"output", 'o', "DIR", "where to write (default: where the framework would)"},
    {"framework", 0, "pytorch|mindspore", "whose files to write (default: whoever wrote the folder)"},
    {"format", 0, "LIST", "for PyTorch, any of csv, json, db and perfetto (default: what the job asked for)"},
    {"timeline-limit", 0, "MIB", "for MindSpore, where its timeline file ends (default: 500)"},
    {"memory-timeline", 0, "FILE", "for PyTorch, write only this: NAME.json, .json.gz, .raw.json.gz or .html"},
    {"memory-device", 0, "cpu|npu:N", "the device of that timeline (default: the first NPU with memory records)"},
    {"no-drift", 0, NULL, "leave the drift of device clocks uncorrected, as the frameworks do"},
    {"strict", 0, NULL, "fail, and write nothing, if any data was lost"},
    SHARD_FLAG,
    DEVICE_FLAG,
    STEP_FLAG,
    TIME_FLAGS,
    RESOURCE_FLAGS,
    {0},
};

const struct command analyse_command = {
    .name = "analyse",
    .operands = "FOLDER",
    .summary = "write what PyTorch's or MindSpore's analyse() would, for a folder or for all below it",
    .least_operands = 1,
    .most_operands = 1,
    .flags = flags,
    .run = run,
};
