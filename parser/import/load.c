/* Hands each kind of input to its loader. */
#include "parser/import/framework.h"
#include "parser/import/input.h"

static struct profile *load_capture(const char *path, const char *capture, const struct load_options *options,
                                    struct error *error)
{
    struct model *model = model_load(capture, options, error);
    struct profile *profile = model ? profile_of_model(path, model) : NULL;
    if (profile) {
        profile->owned_model = model;
    } else if (model) {
        error_no_memory(error);
        model_free(model);
    }
    return profile;
}

static struct profile *load_exported(const char *path, const char *tables, const struct load_options *options,
                                     struct error *error)
{
    struct profile *profile = profile_new(path, NULL, options);
    if (!profile) {
        error_no_memory(error);
    } else if (load_tables(profile, tables, error)) {
        profile_free(profile);
        return NULL;
    }
    return profile;
}

static struct profile *load_framework(const char *path, const struct load_options *options, struct error *error)
{
    struct listing captures = {0};
    struct profile *profile = NULL;
    struct path tables;
    if (!captures_find(path, &captures, error))
        profile = torch_wrote(path) ? load_torch(path, options, error)
                                    : load_capture(path, captures.names[0], options, error);
    else if (!path_format(&tables, error, "%s/" FRAMEWORK_OUTPUT, path) && is_folder(tables.text))
        profile = load_exported(path, tables.text, options, error);
    else
        error_set(error, "%s has neither a capture nor " FRAMEWORK_OUTPUT ", so nothing tells what a device did", path);
    if (profile && captures.count > 1 && !profile_notes(profile))
        text_printf(&profile->notes, " Of the folder's %zu captures, only %s was read.", captures.count,
                    path_name(captures.names[0]));
    listing_free(&captures);
    return profile;
}

struct profile *input_load(const struct input *input, const struct load_options *options, const struct filter *filter,
                           struct error *error)
{
    struct profile *profile = NULL;
    if (input->kind == INPUT_CAPTURE)
        profile = load_capture(input->path, input->path, options, error);
    else if (input->kind == INPUT_FRAMEWORK)
        profile = load_framework(input->path, options, error);
    else if (input->kind == INPUT_TABLES)
        profile = load_exported(input->path, input->path, options, error);
    else
        error_set(error, "%s has only a summary, and this needs the capture or its op_summary table", input->path);
    if (!profile)
        return NULL;
    int result = profile_finish(profile) ? error_no_memory(error) : profile_filter(profile, filter, error);
    if (store_failure(profile->store, error) || result) {
        profile_free(profile);
        return NULL;
    }
    return profile;
}

static int pool_inputs(struct profile *pool, const struct load_options *options, const struct filter *filter,
                       struct error *error)
{
    input_array inputs = {0};
    if (inputs_find(pool->store, pool->path, &inputs, error))
        return -1;
    array_each(input, &inputs) {
        struct profile *profile = input_load(input, options, filter, error);
        if (!profile)
            return -1;
        int result = profile_pool(pool, profile);
        profile_free(profile);
        if (result)
            return error_no_memory(error);
    }
    return store_failure(pool->store, error);
}

struct profile *inputs_pool(const char *path, const struct load_options *options, const struct filter *filter,
                            struct error *error)
{
    struct profile *pool = profile_new(path, NULL, options);
    if (!pool) {
        error_no_memory(error);
    } else if (pool_inputs(pool, options, filter, error)) {
        profile_free(pool);
        return NULL;
    }
    return pool;
}
