/* Builds a model, stage by stage. */
#include "parser/model/load.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/machine.h"
#include "parser/capture/collector_stats.h"
#include "parser/capture/drift.h"
#include "parser/capture/packed.h"
#include "parser/decode/host.h"
#include "parser/model/usage.h"

/* So small a capture is done before a second thread would have started. */
enum { ONE_THREAD_BYTES = 64 << 10 };

static model_stage read_dictionaries, find_end;

/* The host's stages run on one thread, and may intern strings. */
static model_stage *const host_stages[] = {
    read_dictionaries,  read_calls,      read_launches, finish_calls,      read_model_maps,
    read_memory_events, read_user_marks, read_fusions,  read_aicpu_groups, read_host_samples,
};

/* Meanwhile each device's run on a thread of their own. They must not intern, nor read what the host's write. */
static device_stage *const device_stages[] = {
    read_ts_track, pair_tasks, attach_counters, finish_tasks, read_frequencies, read_samples,
};

/* Then these run in turn. A stage runs alone, and may intern strings, unless it is one for all devices at once. */
static const struct later_stage {
    model_stage *of_model;
    device_stage *of_device, *of_all_devices_at_once;
    bool only_for_outputs;
} later_stages[] = {
    {.of_device = read_aicpu},
    {.of_all_devices_at_once = make_steps},
    {.of_device = launch_framework_tasks},
    {.of_all_devices_at_once = join_tasks},
    {.of_device = apply_block_counts},
    {.of_all_devices_at_once = name_aicpu_runs},
    {.of_model = make_device_ranges},
    {.of_device = join_aicpu_collectives},
    {.of_device = make_collectives},
    {.of_all_devices_at_once = read_cache_rates},
    {.of_model = plan_counters},
    {.of_all_devices_at_once = check_counters},
    {.of_model = find_end},
    {.of_device = report_tasks},
    {.of_model = select_window},
    {.of_model = cut_usage},
    {.of_model = find_memory_peaks},
    {.of_all_devices_at_once = make_core_metrics},
    {.of_all_devices_at_once = list_operators},
    {.of_all_devices_at_once = analyse_overlap, .only_for_outputs = true},
    {.of_model = mark_flows, .only_for_outputs = true},
};

static int read_dictionaries(struct load *load)
{
    static const char *const stems[] = {"unaging.additional.hash_dic", "aging.additional.hash_dic",
                                        "unaging.additional.type_info_dic", "aging.additional.type_info_dic"};
    for (size_t i = 0; i < COUNT_OF(stems); i++)
        if ((i < 2 ? dictionary_read_names
                   : dictionary_read_types)(&load->dictionary, folder_source(&load->model->capture.host, stems[i])))
            return -1;
    return 0;
}

/* A run that was killed ends with its last record. The JOB layout tells neither end. */
static int find_end(struct load *load)
{
    struct model *model = load->model;
    if (model->end_ns != NO_TIME && !model->capture.is_job_layout)
        return 0;
    model->end_ns = model->start_ns;
    array_each(call, &model->calls)
        model->end_ns = MAX(model->end_ns, call->end_ns);
    array_each(device, &model->devices) {
        array_each(task, &device->tasks)
            model->end_ns = MAX(model->end_ns, task->end_ns);
        array_each(task, &device->open_tasks)
            model->end_ns = MAX(model->end_ns, task->start_ns);
        array_each(step, &device->step_trace)
            model->end_ns = MAX(model->end_ns, step->end_ns);
    }
    return 0;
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

static int run_stages(struct load *load)
{
    struct model *model = load->model;
    if (parallel_for(model->jobs, 1 + model->devices.count, run_first_stages, load))
        return -1;
    for (const struct later_stage *stage = later_stages; stage < later_stages + COUNT_OF(later_stages); stage++) {
        if (stage->only_for_outputs && load->options->for_ledger)
            continue;
        struct device_work work = {load, stage->of_device ? stage->of_device : stage->of_all_devices_at_once};
        if (progress_cancelled(load->options->progress) ||
            (stage->of_model
                 ? stage->of_model(load)
                 : parallel_for(stage->of_device ? 1 : model->jobs, model->devices.count, run_device_stage, &work)))
            return -1;
    }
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

static int choose_devices(struct load *load)
{
    struct model *model = load->model;
    uint64_t wanted = load->options->selection.devices, present = 0, bytes = bytes_of(&model->capture.host);
    array_each(folder, &model->capture.devices) {
        present |= 1ull << folder->device_id;
        if (wanted && !(wanted >> folder->device_id & 1))
            continue;
        bytes += bytes_of(folder);
        if (array_add(load->store, &model->devices, (struct device){.id = folder->device_id, .folder = folder}))
            return -1;
    }
    if (wanted & ~present)
        return error_set(load->error, "%s: the capture has no device %d", model->capture.path,
                         __builtin_ctzll(wanted & ~present));
    array_each(device, &model->devices)
        load->devices[device->id].device = device;
    model->jobs = load->options->jobs ? load->options->jobs : bytes < ONE_THREAD_BYTES ? 1 : machine_cores();
    progress_begin(load->options->progress, "reading", bytes);
    return 0;
}

static int prepare(struct load *load)
{
    struct model *model = load->model;
    struct capture *capture = &model->capture;
    model->start_ns = capture->host.start_ns;
    model->end_ns = capture->host.end_ns;
    if (strings_init(&model->strings, load->store) || choose_devices(load))
        return -1;
    collector_stats_open(capture);
    array_each(device, &model->devices)
        if (!load->options->no_drift && drift_read(device->folder))
            return -1;
    for (unsigned type = 0; type < COUNT_OF(model->device_types); type++) {
        const char *name = device_type_name(capture->chip, type);
        model->device_types[type] = intern(&model->strings, name ? name : "UNKNOWN");
    }
    static const char *const overlap_names[] = {"Computing", "Communication", "Communication(Not Overlapped)", "Free"};
    for (enum overlap_kind kind = 0; kind < OVERLAP_KINDS; kind++)
        model->overlap_names[kind] = intern(&model->strings, overlap_names[kind]);
    struct op unreported = {OP_TYPED_BY_DEVICE, intern(&model->strings, "UNKNOWN"), .model_id = NO_MODEL,
                            .described_model_id = NO_MODEL};
    return array_add(load->store, &model->ops, unreported) ||
                   read_host_records(&capture->host, "compact.expand_stream_spec", &compact_format,
                                     take_stream_encoding, capture)
               ? -1
               : 0;
}

static int close_ledger(struct model *model, struct folder *folder)
{
    array_each(source, &folder->sources) {
        if (source->opened || !source->account.bytes)
            continue;
        /* The class in a host stream's name tells the size of its records. */
        uint64_t size = strstr(source->stem, ".compact.")                                          ? COMPACT_BYTES
                        : strstr(source->stem, ".additional.") && !ends_with(source->stem, "_dic") ? ADDITIONAL_BYTES
                                                                                                   : 0;
        source->account.read = source->account.skipped = size ? source->account.bytes / size : 0;
        ledger_add(&folder->ledger, (struct finding){FINDING_STREAM_NOT_DECODED, .file = source->account.name},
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
    for (uint32_t id = 0; id < DEVICE_ID_LIMIT && !load->options->selection.devices; id++)
        if (load->devices[id].kernels_without_folder)
            ledger_add(host,
                       (struct finding){FINDING_KERNEL_NOT_RUN, .count = load->devices[id].kernels_without_folder},
                       COUNTED("kernel") " launched on device %u, of which there is no device data",
                       WITH_PLURAL(load->devices[id].kernels_without_folder), id);
    if (!model->devices.count)
        ledger_add(host, (struct finding){.kind = FINDING_NO_DEVICE_DATA}, "there is no device data");
    collector_stats_close(&model->capture.host, 0);
    array_each(device, &model->devices)
        collector_stats_close(device->folder, device->kernels_not_run);
    if (close_ledger(model, &model->capture.host))
        return -1;
    array_each(device, &model->devices)
        if (close_ledger(model, device->folder))
            return -1;
    return 0;
}

static int build(struct model *model, const char *path, const struct load_options *options, struct error *error)
{
    if (capture_open(&model->capture, path, model->store, options->progress, error))
        return -1;
    struct load *load = store_alloc(model->store, 1, sizeof *load);
    if (!load)
        return error_no_memory(error);
    *load = (struct load){model, model->store, options, error, .dictionary.strings = &model->strings};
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
    if (result)
        return unpacked_rename(&unpacked, path, error), -1;
    model->capture.is_packed = true;
    model->capture.path = store_printf(model->store, "%s", path);
    return store_failure(model->store, error);
}

struct model *model_load(const char *path, const struct load_options *options, struct error *error)
{
    struct store *store = store_open(options->memory_limit);
    struct model *model = store ? calloc(1, sizeof *model) : NULL;
    if (!model) {
        store_close(store);
        error_no_memory(error);
        return NULL;
    }
    model->store = model->ledger.store = store;
    if (!(is_file(path) ? build_packed : build)(model, path, options, error))
        return model;
    model_free(model);
    return NULL;
}

void model_free(struct model *model)
{
    if (!model)
        return;
    capture_close(&model->capture);
    store_close(model->store);
    free(model);
}
