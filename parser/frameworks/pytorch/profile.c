#include "parser/frameworks/pytorch/profile.h"

#include "common/machine.h"

static struct model *empty_model(const struct load_options *options, struct error *error)
{
    struct store *store = store_open(options->memory_limit);
    struct model *model = store ? store_alloc(store, 1, sizeof *model) : NULL;
    if (!model || strings_init(&model->strings, store)) {
        if (store)
            store_close(store);
        error_no_memory(error);
        return NULL;
    }
    model->store = model->ledger.store = model->capture.store = store;
    model->capture.progress = options->progress;
    model->capture.rank = -1;
    return model;
}

static int load_model(struct torch_profile *profile, const struct load_options *options, struct text *notes,
                      struct error *error)
{
    struct listing names;
    if (torch_captures(profile->folder, &names, error))
        return -1;
    for (size_t i = 1; i < names.count; i++)
        text_printf(notes, "%s is not read: only the first capture, %s, is\n", names.names[i], names.names[0]);
    struct path path;
    profile->has_capture = names.count;
    if (!names.count)
        profile->model = empty_model(options, error);
    else if (!path_format(&path, error, "%s/%s", profile->folder, names.names[0]))
        profile->model = model_load(path.text, options, error);
    listing_free(&names);
    if (!profile->model)
        return -1;
    /* A small capture says nothing about the amount of PyTorch's own records. */
    profile->model->jobs = options->jobs ? options->jobs : machine_cores();
    return 0;
}

/* The folder whose clocks the host's records were read with, or NULL. */
static const struct folder *clock_folder(const struct torch_profile *profile)
{
    const struct capture *capture = &profile->model->capture;
    return capture->host.host_clock.hz ? &capture->host : capture->devices.count ? capture->devices.at : NULL;
}

/* The capture's clocks come first: PyTorch's own offset mixes two monotonic clocks, and is off by up to a second. */
static int choose_clock(struct torch_profile *profile, struct text *notes, struct error *error)
{
    const struct torch_settings *settings = &profile->settings;
    const struct folder *folder = clock_folder(profile);
    bool capture_counts_ticks =
        folder && folder->host_clock.ns - folder->monotonic_ns != (int64_t)folder->host_clock.tick;
    /* PyTorch and CANN decide alike whether to use the counter. */
    profile->counts_ticks = settings->found ? settings->counts_ticks : capture_counts_ticks;
    profile->monotonic_ns = folder ? folder->monotonic_ns : settings->monotonic_ns;
    if (profile->monotonic_ns == NO_TIME) {
        profile->monotonic_ns = 0;
        text_add(notes, settings->found ? "profiler_info.json has no end_info: times are not on the wall clock\n"
                                        : "profiler_info.json is missing: times are readings of an unknown clock\n");
    }
    if (!profile->counts_ticks)
        return 0;
    if (capture_counts_ticks) {
        profile->clock = folder->host_clock;
        return 0;
    }
    if (!settings->counter.hz)
        return error_set(error,
                         "%s: in profiler_info.json, start_info has syscnt_enable but no usable freq, "
                         "start_cnt and start_monotonic",
                         profile->folder);
    profile->clock = settings->counter;
    profile->clock.ns += profile->monotonic_ns;
    return 0;
}

int torch_profile_load(struct torch_profile *profile, const char *folder, const struct load_options *options,
                       struct text *notes, struct error *error)
{
    *profile = (struct torch_profile){.folder = folder};
    if (torch_read_settings(folder, &profile->settings, notes, error) || load_model(profile, options, notes, error) ||
        choose_clock(profile, notes, error) || torch_decode(profile, notes, error))
        return -1;
    profile->level = profile->settings.level;
    if (profile->level == TORCH_LEVEL_UNSTATED)
        profile->level = profile->model->capture.is_level0 ? TORCH_LEVEL_0 : TORCH_LEVEL_1;
    (void)(torch_build_tree(profile) || torch_tie_kernels(profile) || torch_time_steps(profile) ||
           torch_follow_memory(profile));
    return store_failure(profile->model->store, error);
}

void torch_profile_free(struct torch_profile *profile)
{
    json_decref(profile->settings.metadata);
    if (profile->has_capture)
        model_free(profile->model);
    else if (profile->model)
        store_close(profile->model->store);
}
