#include "tools/cli/sharding.h"

#include <inttypes.h>

static bool is_one_of(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names;
}

int take_sharding(const struct arguments *arguments, struct sharding *sharding)
{
    static const char *const harmless[] = {"shard", "jobs", "memory-limit", "output", NULL};
    static const char *const cutting[] = {"device", "step", "model-id", "from", "to", NULL};
    struct error error;
    *sharding = (struct sharding){.is_implied = !argument(arguments, "shard")};
    if (shard_find(argument(arguments, "shard"), &sharding->shard, &error))
        return usage_error(arguments, "%s", error.text);
    size_t length = (size_t)snprintf(sharding->settings, sizeof sharding->settings, "%s", arguments->command->name);
    for (const struct given_flag *given = arguments->flags; given < arguments->flags + arguments->flag_count; given++) {
        sharding->work.is_part |= is_one_of(given->flag->name, cutting);
        if (!is_one_of(given->flag->name, harmless) && length < sizeof sharding->settings)
            length += (size_t)snprintf(sharding->settings + length, sizeof sharding->settings - length, " --%s=%s",
                                       given->flag->name, given->value);
    }
    return 0;
}

void sharding_begin(struct sharding *sharding, size_t folder_count)
{
    struct shard *shard = &sharding->shard;
    sharding->work.settings = sharding->settings;
    sharding->work.folder_count = folder_count;
    /* A launched process that is handed a single folder was handed its own. */
    if (sharding->is_implied && folder_count == 1)
        *shard = (struct shard){0};
    if (shard->source && !shard->count) {
        printf("%s does not say how many workers there are, so this one takes all folders; give --shard N\n",
               shard->source);
        *shard = (struct shard){0};
    }
    if (shard->count)
        printf("worker %" PRIu64 " of %" PRIu64 ", by %s, takes %" PRIu64 " of %zu folders%s\n", shard->index,
               shard->count, shard->source, folder_count / shard->count + (shard->index < folder_count % shard->count),
               folder_count, sharding->is_implied ? "; --shard 0/1 takes all" : "");
}

bool sharding_is_done(struct sharding *sharding, const char *folder, const char *output, int *status)
{
    bool damaged = false;
    sharding->work.folder = folder;
    sharding->work.output = output;
    bool is_done = sharding->shard.count && work_is_done(&sharding->work, &damaged);
    if (is_done)
        printf("%s: already done%s\n", output, damaged ? "; data was lost" : "");
    *status = damaged ? EXIT_DAMAGED : EXIT_COMPLETE;
    return is_done;
}

/* A folder in which only the host was profiled still gets a summary, of no device. */
static struct model *load_framework_folder(const char *folder, const struct load_options *options, struct error *error)
{
    struct listing captures = {0};
    bool has_capture = !captures_find(folder, &captures, &(struct error){0});
    listing_free(&captures);
    if (!has_capture)
        return model_finish(model_new(folder, options, error), &(struct load_options){0}, error);
    return input_load(&(struct input){.path = folder, .kind = INPUT_FRAMEWORK}, options, error);
}

int sharding_finish(struct sharding *sharding, const char *folder, const char *output, struct model *model,
                    const struct load_options *options, struct error *error)
{
    if (!sharding->shard.count)
        return 0;
    sharding->work.folder = folder;
    sharding->work.output = output;
    if (model && model_prepare_for_answers(model))
        return error_no_memory(error);
    if (model)
        return work_finish(&sharding->work, model, error);
    model = load_framework_folder(folder, options, error);
    int result = model ? work_finish(&sharding->work, model, error) : -1;
    model_free(model);
    return result;
}
