/* Our own exports say what their capture was, how many operators it had, and what no table shows. */
#include "parser/capture/side_files.h"
#include "parser/import/input.h"
#include "parser/import/readers.h"

static void take_capture(struct model *model, json_t *diagnostics, const char *path)
{
    const char *status = json_string_value(json_object_get(diagnostics, "status"));
    const char *chip = json_string_value(json_object_get(diagnostics, "chip"));
    int64_t start_ns = json_integer_value(json_object_get(diagnostics, "start_ns"));
    int64_t end_ns = json_integer_value(json_object_get(diagnostics, "end_ns"));
    if (status && strcmp(status, "damaged") == 0) {
        model->stated_wholeness = CAPTURE_DAMAGED;
        model_note(model, "Data was lost or rejected before these tables were made: see %s.", path);
    } else if (status && model->stated_wholeness == WHOLENESS_UNKNOWN) {
        model->stated_wholeness = CAPTURE_WHOLE;
    }
    if (chip)
        model->capture.chip = chip_named(chip);
    int mhz, cube, vector;
    if (!json_unpack(diagnostics, "{s{si si si}}", "cores", "mhz", &mhz, "cube", &cube, "vector", &vector) && mhz > 0 &&
        cube >= 0 && vector >= 0)
        model->stated_cores = (struct cores){.mhz = (uint32_t)mhz, .cube = (uint32_t)cube, .vector = (uint32_t)vector};
    if (start_ns > 0 && start_ns <= end_ns && end_ns <= LATEST_TIME_NS) {
        model->start_ns = start_ns;
        model->end_ns = end_ns;
    }
}

/* 0 unless the member is a number from 0 to `most`. */
static int64_t amount(const json_t *object, const char *key, int64_t most)
{
    int64_t value = json_integer_value(json_object_get(object, key));
    return value >= 0 && value <= most ? value : 0;
}

static int add_open_kernel(struct builder *builder, struct device *device, const char *name, const json_t *entry)
{
    struct task task = plain_task(amount(entry, "start_ns", LATEST_TIME_NS), NO_TIME);
    task.flags |= TASK_LAST;
    task.stream = (uint16_t)amount(entry, "stream", NO_STREAM);
    task.op = builder_listed_op(builder, (struct op){.name = intern(&builder->model->strings, name),
                                                     .model_id = NO_MODEL,
                                                     .described_model_id = NO_MODEL});
    if (task.op == NO_INDEX)
        return -1;
    return array_add(builder->model->store, &device->open_tasks, task);
}

static int add_open_collective(struct builder *builder, struct added_device *added, const char *name,
                               const json_t *entry)
{
    struct strings *strings = &builder->model->strings;
    const char *group = json_string_value(json_object_get(entry, "group"));
    struct collective collective = {.start_ns = amount(entry, "start_ns", LATEST_TIME_NS),
                                    .end_ns = NO_TIME,
                                    .name = intern(strings, name),
                                    .group = group ? intern(strings, group) : UNKNOWN_TEXT};
    struct collective_launch launch = {.call = NO_INDEX,
                                       .model_id = NO_MODEL,
                                       .data_type = HCCL_ABSENT,
                                       .rank_count = (uint32_t)amount(entry, "ranks", INT32_MAX - 1)};
    return builder_add_collective(builder, added, (struct added_collective){.collective = collective, .step = NO_STEP},
                                  launch);
}

/* A timeline has them too, and then they are there already. */
static int take_never_ended(struct builder *builder, struct added_device *added, const json_t *list)
{
    bool has_tasks = added->device.open_tasks.count, has_collectives = added->device.open_collectives.count;
    const json_t *entry;
    size_t i;
    json_array_foreach(list, i, entry) {
        const char *kernel = json_string_value(json_object_get(entry, "kernel"));
        const char *collective = json_string_value(json_object_get(entry, "collective"));
        if (kernel && !has_tasks && add_open_kernel(builder, &added->device, kernel, entry))
            return -1;
        if (collective && !has_collectives && add_open_collective(builder, added, collective, entry))
            return -1;
    }
    return 0;
}

static int take_device(struct import *import, const json_t *stated, bool is_only_one)
{
    struct builder *builder = &import->builder;
    const json_t *never_ended = json_object_get(stated, "never_ended");
    int64_t lost = amount(stated, "kernels_lost", UINT32_MAX), queued = amount(stated, "kernels_queued", UINT32_MAX);
    int64_t undescribed = amount(stated, "undescribed_kernels", UINT32_MAX);
    if (!never_ended && !lost && !queued && !undescribed)
        return 0;
    /* A table need not name its device. */
    struct added_device *added = is_only_one && builder->devices.count == 1
                                     ? builder->devices.at[0]
                                     : builder_device(builder, (uint32_t)amount(stated, "id", LARGEST_DEVICE_ID));
    if (!added)
        return -1;
    added->device.kernels_lost = (uint64_t)lost;
    added->device.kernels_queued = (uint64_t)queued;
    added->device.undescribed_kernels = (uint64_t)undescribed;
    added->device.undescribed_ns = amount(stated, "undescribed_ns", LATEST_TIME_NS);
    return take_never_ended(builder, added, never_ended);
}

/*
 * An entry of never_ended from an earlier release's sentence, or NULL. That is "NAME started 0.25 s into the run and
 * never ended", with " (task 1 of stream 2)" after a task's name. A task that is no kernel is named like EVENT_WAIT.
 */
static json_t *entry_from_sentence(const struct model *model, const char *sentence)
{
    const char *started = strstr(sentence, " started "), *task = strstr(sentence, " (task ");
    if (!started || !strstr(started, " s into the run and never ended"))
        return NULL;
    const char *cursor = started + strlen(" started ");
    uint64_t seconds, microseconds;
    if (!scan_u64(&cursor, &seconds) || *cursor++ != '.' || !scan_u64(&cursor, &microseconds) ||
        MAX(seconds, microseconds) > INT32_MAX)
        return NULL;
    size_t length = (size_t)((task ? task : started) - sentence);
    if (strspn(sentence, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == length && !starts_with(sentence, "KERNEL_"))
        return NULL;
    int64_t start_ns = MAX(model->start_ns, 0) + (int64_t)(seconds * NS_PER_SECOND + microseconds * 1000);
    return json_pack("{ss% sI}", task ? "kernel" : "collective", sentence, length, "start_ns", (json_int_t)start_ns);
}

static bool is_warning(const json_t *finding, enum finding_kind kind)
{
    return strcmp(text_or(json_string_value(json_object_get(finding, "code")), ""), finding_code(kind)) == 0 &&
           strcmp(text_or(json_string_value(json_object_get(finding, "severity")), ""), severity_names[WARNING]) == 0;
}

/* Adds a finding of the device's folder to the members that today's files have for it. */
static void restate_finding(const struct model *model, const json_t *finding, json_t *device)
{
    if (is_warning(finding, FINDING_KERNEL_NOT_RUN))
        json_object_set(device, "kernels_queued", json_object_get(finding, "count"));
    if (!is_warning(finding, FINDING_TASK_NEVER_ENDED) && !is_warning(finding, FINDING_INCOMPLETE_COLLECTIVE))
        return;
    json_t *entry = entry_from_sentence(model, text_or(json_string_value(json_object_get(finding, "message")), ""));
    if (entry && !json_object_get(device, "never_ended"))
        json_object_set_new(device, "never_ended", json_array());
    json_array_append_new(json_object_get(device, "never_ended"), entry);
}

/* Earlier releases tell only in their findings what never ended or never ran. */
static void restate_findings(const struct model *model, json_t *diagnostics)
{
    enum { MOST_DEVICES = 64 }; /* in a capture */
    json_t *finding, *device;
    json_int_t without_device = 0;
    size_t i, j;
    json_array_foreach(json_object_get(diagnostics, "findings"), i, finding) {
        const char *file = text_or(json_string_value(json_object_get(finding, "file")), "");
        uint64_t id;
        if (!starts_with(file, "device_") || !parse_u64(file + strlen("device_"), &id)) {
            const char *message = text_or(json_string_value(json_object_get(finding, "message")), "");
            if (is_warning(finding, FINDING_KERNEL_NOT_RUN) && strstr(message, "there is no device data"))
                without_device += amount(finding, "count", UINT32_MAX);
            continue;
        }
        json_array_foreach(json_object_get(diagnostics, "devices"), j, device) {
            if (j == MOST_DEVICES)
                break;
            if ((uint64_t)amount(device, "id", LARGEST_DEVICE_ID) == id)
                restate_finding(model, finding, device);
        }
    }
    json_object_set_new(diagnostics, "kernels_without_device", json_integer(without_device));
}

static int take_shortfall(struct import *import, json_t *diagnostics)
{
    struct model *model = import->builder.model;
    const json_t *devices = json_object_get(diagnostics, "devices"), *device;
    size_t i;
    if (!json_object_get(diagnostics, "kernels_without_device"))
        restate_findings(model, diagnostics);
    model->kernels_without_device = (uint64_t)amount(diagnostics, "kernels_without_device", UINT32_MAX);
    model->kernels_misdescribed = (uint64_t)amount(diagnostics, "kernels_misdescribed", UINT32_MAX);
    json_array_foreach(devices, i, device)
        if (take_device(import, device, json_array_size(devices) == 1))
            return -1;
    return 0;
}

/* Whether an export lists the file. An analysis for PyTorch lists none, and its files have fixed names. */
static bool lists(const json_t *diagnostics, const char *name)
{
    const json_t *outputs = json_object_get(diagnostics, "outputs"), *output;
    size_t i;
    json_array_foreach(outputs, i, output)
        if (strcmp(path_name(text_or(json_string_value(output), "")), name) == 0)
            return true;
    return !outputs && (strcmp(name, "kernel_details.csv") == 0 || strcmp(name, "trace_view.json") == 0 ||
                        starts_with(name, "ascend_pytorch_profiler"));
}

static void check_row_count(const struct import *import, const json_t *diagnostics, const char *table)
{
    struct model *model = import->builder.model;
    const json_t *device;
    uint64_t stated = 0;
    size_t i;
    json_array_foreach(json_object_get(diagnostics, "devices"), i, device)
        stated += (uint32_t)json_integer_value(json_object_get(device, "operators"));
    if (import->table_rows >= stated)
        return;
    ledger_add(&model->ledger,
               (struct finding){.kind = FINDING_SHORT_TABLE, .count = stated - import->table_rows, .file = table},
               "the table has " COUNTED("row") ", and the diagnostics.json beside it counts %" PRIu64,
               WITH_PLURAL(import->table_rows), stated);
    model_note(model,
               "The table lacks %" PRIu64 " of the %" PRIu64 " kernels that were exported: it was cut or edited.",
               stated - import->table_rows, stated);
}

static int take_diagnostics(struct import *import, json_t *diagnostics, const char *path)
{
    take_capture(import->builder.model, diagnostics, path);
    if (import->table_name && lists(diagnostics, import->table_name))
        check_row_count(import, diagnostics, import->table_name);
    return take_shortfall(import, diagnostics);
}

int read_diagnostics(struct import *import, const char *path)
{
    json_t *diagnostics = json_object_read(path, &(struct error){0});
    int result = take_diagnostics(import, diagnostics, path);
    json_decref(diagnostics);
    return result;
}

int read_diagnostics_beside(struct import *import, const char *file)
{
    /* A capture's database lies above the folder of its export. */
    static const char *const places[] = {"", EXPORT_FOLDER "/"};
    const char *name = path_name(file);
    for (size_t i = 0; i < COUNT_OF(places) && !strstr(name, "_slice_"); i++) {
        struct path path;
        if (path_format(&path, import->error, "%.*s%sdiagnostics.json", (int)(name - file), file, places[i]))
            return 0;
        json_t *diagnostics = json_object_read(path.text, &(struct error){0});
        bool is_its_own = diagnostics && lists(diagnostics, name);
        int result = is_its_own ? take_diagnostics(import, diagnostics, path.text) : 0;
        json_decref(diagnostics);
        if (is_its_own)
            return result;
    }
    return 0;
}
