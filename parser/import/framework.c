#include "parser/import/framework.h"

#include "common/machine.h"
#include "parser/decode/torch.h"

static struct model *load_capture(const char *folder, const struct load_options *options, struct text *notes,
                                  struct error *error)
{
    struct listing names;
    if (torch_captures(folder, &names, error))
        return NULL;
    for (size_t i = 1; i < names.count; i++)
        text_printf(notes, "%s is not read: only the first capture, %s, is\n", names.names[i], names.names[0]);
    struct path path;
    struct model *model = NULL;
    if (!names.count)
        model = model_new(folder, options, error);
    else if (!path_format(&path, error, "%s/%s", folder, names.names[0]))
        model = model_read_capture(path.text, options, error);
    if (model && !names.count) {
        model->framework.lacks_capture = true;
        model->absent &= ~(unsigned)PART_TIMES; /* PyTorch's own are exact */
    }
    listing_free(&names);
    return model;
}

/* The capture's folder whose clocks the host's records were read with, or NULL. */
static const struct folder *clock_folder(const struct capture *capture)
{
    if (capture->host.host_clock.hz)
        return &capture->host;
    return capture->devices.count ? capture->devices.at : NULL;
}

/* The capture's clocks come first: PyTorch's own offset mixes two monotonic clocks, and is off by up to a second. */
static int choose_clock(const struct capture *capture, const struct torch_info *info, struct torch_clock *clock,
                        struct text *notes, struct error *error)
{
    const struct folder *folder = clock_folder(capture);
    bool capture_counts_ticks = false;
    clock->monotonic_ns = info->monotonic_ns;
    if (folder) {
        capture_counts_ticks = folder->host_clock.ns - folder->monotonic_ns != (int64_t)folder->host_clock.tick;
        clock->monotonic_ns = folder->monotonic_ns;
    }
    if (clock->monotonic_ns == NO_TIME) {
        clock->monotonic_ns = 0;
        if (info->found)
            text_add(notes, "profiler_info.json has no end_info: times are not on the wall clock\n");
        else
            text_add(notes, "profiler_info.json is missing: times are readings of an unknown clock\n");
    }
    /* PyTorch and CANN decide alike whether to use the counter. */
    clock->counts_ticks = info->found ? info->counts_ticks : capture_counts_ticks;
    if (!clock->counts_ticks)
        return 0;
    if (capture_counts_ticks) {
        clock->counter = folder->host_clock;
        return 0;
    }
    if (!info->counter.hz)
        return error_set(error, "in profiler_info.json, start_info has syscnt_enable but no usable freq, "
                                "start_cnt and start_monotonic");
    clock->counter = info->counter;
    clock->counter.ns += clock->monotonic_ns;
    return 0;
}

static int fill_layer(struct model *model, const char *folder, const struct torch_info *info, struct text *notes,
                      struct error *error)
{
    struct framework_layer *layer = &model->framework;
    layer->settings = info->settings;
    if (!info->states_level)
        layer->settings.level = model->capture.is_level0 ? FRAMEWORK_LEVEL_0 : FRAMEWORK_LEVEL_1;
    struct torch_decoder decoder = {
        .folder = folder,
        .store = model->store,
        .strings = &model->strings,
        .ledger = &model->ledger,
        .progress = model->capture.progress,
        .threads = &layer->threads,
        .ops = &layer->ops,
        .enqueues = &layer->enqueues,
        .dequeues = &layer->dequeues,
        .frames = &layer->frames,
        .garbage_collections = &layer->garbage_collections,
        .allocator_events = &layer->allocator.events,
        .tensors = layer->tensors,
    };
    if (torch_read_metadata(model, folder, notes, error))
        return -1;
    if (choose_clock(&model->capture, info, &decoder.clock, notes, error))
        return error_wrap(error, "%s", folder);
    if (torch_decode(&decoder, notes, error))
        return -1;
    framework_finish(model);
    return store_failure(model->store, error);
}

struct model *torch_load(const char *folder, const struct load_options *options, struct text *notes,
                         struct error *error)
{
    struct torch_info info;
    if (torch_read_info(folder, &info, error))
        return NULL;
    struct model *model = load_capture(folder, options, notes, error);
    if (!model)
        return NULL;
    /* A small capture says nothing about the amount of PyTorch's own records. */
    model->jobs = jobs_within(options->jobs, options->memory_limit);
    if (options->for_tensors)
        model->framework.tensors = store_alloc(model->store, 1, sizeof *model->framework.tensors);
    if (fill_layer(model, folder, &info, notes, error)) {
        model_free(model);
        return NULL;
    }
    torch_check(model, folder, &info, options);
    return model_finish(model, options, error);
}
