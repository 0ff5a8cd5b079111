/* Fills a model from a capture, stage by stage. */
#include "parser/model/load.h"
#include "parser/model/overflows.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/machine.h"
#include "parser/capture/collector_stats.h"
#include "parser/capture/cross_checks.h"
#include "parser/capture/drift.h"
#include "parser/capture/packed.h"
#include "parser/decode/host.h"
#include "parser/model/finish.h"
#include "parser/model/shortfall.h"
#include "parser/model/usage.h"

/* So small a capture is done before a second thread would have started. */
enum { ONE_THREAD_BYTES = 64 << 10 };

static model_stage read_dictionaries, find_end;
static device_stage summarize_device;

/* The host's stages run on one thread, and may intern strings. */
static model_stage *const host_stages[] = {
    read_dictionaries, read_calls,   read_launches,     finish_calls,      read_model_maps,       read_memory_events,
    read_user_marks,   read_fusions, read_aicpu_groups, read_host_samples, read_ccu_descriptions, read_dpu_tasks,
};

/* Meanwhile each device's run on a thread of their own. They must not intern, nor read what the host's write. */
static device_stage *const device_stages[] = {
    read_ts_track, pair_tasks, attach_counters, finish_tasks, read_frequencies, read_samples, read_task_parts,
};

/* Then these run in turn. A stage runs alone, and may intern strings, unless it is one for all devices at once. */
static const struct later_stage {
    model_stage *of_model;
    device_stage *of_device, *of_all_devices_at_once;
} later_stages[] = {
    {.of_device = read_aicpu},
    {.of_all_devices_at_once = make_steps},
    {.of_model = find_latest_time},
    {.of_all_devices_at_once = check_task_times},
    {.of_device = launch_framework_tasks},
    {.of_all_devices_at_once = read_ccu_missions},
    {.of_all_devices_at_once = join_tasks},
    {.of_all_devices_at_once = tie_replays},
    {.of_device = apply_block_counts},
    {.of_device = find_outer_blocks},
    {.of_all_devices_at_once = name_aicpu_runs},
    {.of_model = make_device_ranges},
    {.of_device = join_aicpu_collectives},
    {.of_all_devices_at_once = judge_unattributed_tasks},
    {.of_device = make_collectives},
    {.of_all_devices_at_once = read_cache_rates},
    /* Before the check for missing counters, so that the ledger gives their cause first. */
    {.of_all_devices_at_once = report_overflows},
    {.of_all_devices_at_once = check_for_missing_counters},
    {.of_model = plan_counters},
    {.of_all_devices_at_once = check_counters},
    {.of_model = check_call_times},
    {.of_model = find_end},
    {.of_device = report_tasks},
    {.of_model = trim_to_collection},
    {.of_all_devices_at_once = summarize_device},
};

static int read_dictionaries(struct load *load)
{
    static const char *const stems[] = {"unaging.additional.hash_dic", "aging.additional.hash_dic",
                                        "unaging.additional.type_info_dic", "aging.additional.type_info_dic"};
    for (size_t i = 0; i < COUNT_OF(stems); i++) {
        struct source *source = folder_source(&load->model->capture.host, stems[i]);
        bool has_names = ends_with(stems[i], "hash_dic");
        if (has_names && dictionary_read_names(&load->dictionary, source))
            return -1;
        if (!has_names && dictionary_read_types(&load->dictionary, source))
            return -1;
    }
    return 0;
}

static int64_t last_sample_ns(const struct samples *samples)
{
    int64_t ns = NO_TIME;
    for (const sample_array *all = samples->of; all < samples->of + SAMPLERS; all++)
        if (all->count)
            ns = MAX(ns, array_last(all)->ns);
    return ns;
}

/* A run that was killed ends with its last record. The JOB layout tells neither end. */
static int find_end(struct load *load)
{
    struct model *model = load->model;
    if (model->end_ns != NO_TIME && !model->capture.is_job_layout)
        return 0;
    model->end_ns = MAX(model->start_ns, last_sample_ns(&model->host_samples));
    array_each(call, &model->calls)
        model->end_ns = MAX(model->end_ns, call->end_ns);
    array_each(device, &model->devices) {
        array_each(task, &device->tasks)
            model->end_ns = MAX(model->end_ns, task->end_ns);
        array_each(task, &device->open_tasks)
            model->end_ns = MAX(model->end_ns, task->start_ns);
        array_each(step, &device->step_trace)
            model->end_ns = MAX(model->end_ns, step->end_ns);
        array_each(sample, &device->memory.samples)
            model->end_ns = MAX(model->end_ns, sample->ns);
        model->end_ns = MAX(model->end_ns, last_sample_ns(&device->samples));
    }
    return 0;
}

static int summarize_device(struct load *load, struct device *device)
{
    return make_core_metrics(load->model, device) || list_operators(load->model, device) ? -1 : 0;
}

static int run_first_stages(void *context, size_t index)
{
    struct load *load = context;
    for (size_t i = 0; index == 0 && i < COUNT_OF(host_stages); i++)
        if (host_stages[i](load))
            return -1;
    for (size_t i = 0; index > 0 && i < COUNT_OF(device_stages); i++)
        if (device_stages[i](load, &load->model->devices.at[index - 1]))
            return -1;
    return 0;
}

struct device_work {
    struct load *load;
    device_stage *stage;
};

static int run_device_stage(void *context, size_t index)
{
    const struct device_work *work = context;
    return work->stage(work->load, &work->load->model->devices.at[index]);
}

static int run_later_stage(struct load *load, const struct later_stage *stage)
{
    size_t device_count = load->model->devices.count;
    if (stage->of_model)
        return stage->of_model(load);
    if (stage->of_device)
        return parallel_for(1, device_count, run_device_stage,
                            &(struct device_work){.load = load, .stage = stage->of_device});
    return parallel_for(load->model->jobs, device_count, run_device_stage,
                        &(struct device_work){.load = load, .stage = stage->of_all_devices_at_once});
}

static int run_stages(struct load *load)
{
    if (parallel_for(load->model->jobs, 1 + load->model->devices.count, run_first_stages, load))
        return -1;
    for (size_t i = 0; i < COUNT_OF(later_stages); i++)
        if (progress_cancelled(load->options->progress) || run_later_stage(load, &later_stages[i]))
            return -1;
    return 0;
}

static int take_stream_encoding(void *context, struct reader *reader, const uint8_t *record)
{
    struct capture *capture = context;
    bool is_first = !reader->account->used, is_wide = decode_stream_encoding(reader, record);
    capture->has_wide_streams |= is_first && is_wide && capture->chip->has_wide_streams;
    return 0;
}

static uint64_t bytes_of(const struct folder *folder)
{
    uint64_t bytes = 0;
    array_each(source, &folder->sources)
        bytes += source->account.bytes;
    return bytes;
}

static bool reads_all_devices(const struct load_options *options)
{
    return !options->skips_other_devices || !options->selection.devices.count;
}

static int choose_devices(struct load *load)
{
    struct model *model = load->model;
    const struct numbers *wanted = &load->options->selection.devices;
    uint64_t bytes = bytes_of(&model->capture.host);
    array_each(folder, &model->capture.devices) {
        if (!reads_all_devices(load->options) && !numbers_have(wanted, folder->device_id))
            continue;
        bytes += bytes_of(folder);
        if (array_add(load->store, &model->devices, (struct device){.id = folder->device_id, .folder = folder}))
            return -1;
    }
    for (uint32_t id = 0; !reads_all_devices(load->options) && id < DEVICE_ID_LIMIT; id++)
        if (numbers_have(wanted, id) && !model_device(model, id))
            return error_set(load->error, "%s: the capture has no device %u", model->capture.path, id);
    array_each(device, &model->devices)
        load->devices[device->id].device = device;
    if (!load->options->jobs && bytes < ONE_THREAD_BYTES)
        model->jobs = 1;
    progress_begin(load->options->progress, "reading", bytes);
    return 0;
}

static int prepare(struct load *load)
{
    struct model *model = load->model;
    struct capture *capture = &model->capture;
    model->start_ns = capture->host.start_ns;
    model->end_ns = capture->host.end_ns;
    model->absent = 0;
    if (choose_devices(load))
        return -1;
    collector_stats_open(capture);
    check_parts(capture, reads_all_devices(load->options));
    check_clocks(capture);
    array_each(device, &model->devices)
        if (!load->options->no_drift && drift_read(device->folder))
            return -1;
    for (unsigned type = 0; type < COUNT_OF(model->device_types); type++) {
        const char *name = device_type_name(capture->chip, type);
        model->device_types[type] = intern(&model->strings, name ? name : "UNKNOWN");
    }
    if (skip_needless_host_streams(&capture->host))
        return -1;
    return read_host_records(&capture->host, "compact.expand_stream_spec", &compact_format, take_stream_encoding,
                             capture);
}

/* The class in a host stream's name tells the size of its records. 0 if it does not. */
static uint64_t count_records(const struct source *source)
{
    if (strstr(source->stem, ".compact."))
        return source->account.bytes / COMPACT_BYTES;
    if (strstr(source->stem, ".additional.") && !ends_with(source->stem, "_dic"))
        return source->account.bytes / ADDITIONAL_BYTES;
    return 0;
}

static int close_ledger(struct model *model, struct folder *folder)
{
    array_each(source, &folder->sources) {
        if (source->opened || !source->account.bytes)
            continue;
        source->account.read = source->account.skipped = count_records(source);
        ledger_add(&folder->ledger, (struct finding){.kind = FINDING_STREAM_NOT_DECODED, .file = source->account.name},
                   "%" PRIu64 " bytes in " COUNTED("slice") " are not decoded, and feed no output",
                   source->account.bytes, WITH_PLURAL(source->slice_count));
    }
    return ledger_join(&model->ledger, &folder->ledger);
}

static int close_ledgers(struct load *load)
{
    struct model *model = load->model;
    struct ledger *host = &model->capture.host.ledger;
    dictionary_report(&load->dictionary, host);
    if (reads_all_devices(load->options))
        judge_devices_without_folder(load);
    if (!model->devices.count)
        ledger_add(host, (struct finding){.kind = FINDING_NO_DEVICE_DATA}, "there is no device data");
    collector_stats_close(&model->capture.host);
    array_each(device, &model->devices)
        collector_stats_close(device->folder);
    if (close_ledger(model, &model->capture.host))
        return -1;
    array_each(device, &model->devices)
        if (close_ledger(model, device->folder))
            return -1;
    note_shortfall(model);
    return 0;
}

static int build(struct model *model, const char *path, const struct load_options *options, struct error *error)
{
    if (capture_open(&model->capture, path, model->store, options->progress, error))
        return -1;
    struct load *load = store_alloc(model->store, 1, sizeof *load);
    if (!load)
        return error_no_memory(error);
    *load = (struct load){.model = model,
                          .store = model->store,
                          .options = options,
                          .error = error,
                          .dictionary.strings = &model->strings};
    *error->text = '\0';
    int result = prepare(load) || run_stages(load) || close_ledgers(load);
    map_free(model->store, &load->dictionary.names);
    if (store_failure(model->store, error))
        return error_wrap(error, "%s", path);
    if (result && !*error->text)
        error_set(error, "%s: %s", path, progress_cancelled(options->progress) ? "interrupted" : "out of memory");
    return result ? -1 : 0;
}

static int build_packed(struct model *model, const char *path, const struct load_options *options, struct error *error)
{
    struct unpacked unpacked;
    int result =
        pack_unpack(path, options->progress, &unpacked, error) || build(model, unpacked.capture.text, options, error);
    unpacked_remove(&unpacked);
    if (result) {
        unpacked_rename(&unpacked, path, error);
        return -1;
    }
    model->capture.is_packed = true;
    model->capture.path = model->path;
    return 0;
}

struct model *model_read_capture(const char *path, const struct load_options *options, struct error *error)
{
    struct model *model = model_new(path, options, error);
    if (!model)
        return NULL;
    int result = is_file(path) ? build_packed(model, path, options, error) : build(model, path, options, error);
    if (!result)
        return model;
    model_free(model);
    return NULL;
}

struct model *model_load(const char *path, const struct load_options *options, struct error *error)
{
    return model_finish(model_read_capture(path, options, error), options, error);
}
