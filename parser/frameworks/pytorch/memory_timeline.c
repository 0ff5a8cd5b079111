#include "parser/frameworks/pytorch/memory_timeline.h"

#include <libdeflate.h>

#include "common/temporary.h"
#include "parser/table/buffer.h"

/* The time of what was there before profiling began, as the files have it. */
enum { BEFORE_PROFILING = -1 };

#define NEEDED_SETTINGS "record_shapes=True, profile_memory=True, and with_stack=True or with_modules=True"

static int choose_device(const struct model *model, const char *name, int *device, struct error *error)
{
    uint64_t number;
    *device = ON_CPU;
    if (!name) {
        array_each(event, &model->framework.allocator.events)
            if (*device == ON_CPU || event->device < *device)
                *device = (int)event->device;
        return 0;
    }
    if (strcmp(name, "cpu") == 0)
        return 0;
    if (!starts_with(name, "npu:") || !parse_u64(name + strlen("npu:"), &number) || number > INT8_MAX)
        return error_set(error, "the memory timeline's device is '%.100s', expected cpu or npu:N", name);
    *device = (int)number;
    return 0;
}

static bool has_described_tensors(const struct tensor_records *records)
{
    array_each(use, &records->uses)
        if (use->address)
            return true;
    return false;
}

static int check_records(const struct model *model, int device, struct text *notes, struct error *error)
{
    const struct framework_layer *layer = &model->framework;
    bool has_events = false;
    array_each(event, &layer->tensor_timeline->events)
        has_events |= event->device == device;
    if (!layer->allocator.events.count && !layer->tensors->cpu_events.count)
        return error_set(error, "%s has no memory records: a memory timeline needs " NEEDED_SETTINGS, model->path);
    if (!has_events && device == ON_CPU)
        return error_set(error, "%s has no memory of the CPU", model->path);
    if (!has_events)
        return error_set(error, "%s has no memory of npu:%d", model->path, device);
    if (!has_described_tensors(layer->tensors))
        text_add(notes, "no tensor is described, so all memory is unknown: profile with " NEEDED_SETTINGS "\n");
    return 0;
}

/* torch_npu divides in a double, which steps by 0.25 us at today's dates. That is kept, so that files compare equal. */
static int64_t microseconds(int64_t ns)
{
    int64_t whole = ns / 1000;
    return (int64_t)((double)whole + (double)(ns % 1000) / 1000);
}

/* Only made-up sizes can overflow, and then the sum wraps. */
static void add_bytes(int64_t *sum, int64_t bytes)
{
    __builtin_add_overflow(*sum, bytes, sum);
}

/* What was there before is a sample of its own, at the time of the first event. */
static int make_samples(const struct model *model, int device, role_sample_array *samples)
{
    struct role_sample now = {0};
    array_each(event, &model->framework.tensor_timeline->events) {
        if (event->device != device)
            continue;
        now.us = event->ns == NO_TIME ? BEFORE_PROFILING : microseconds(event->ns);
        bool arrives = event->action == TENSOR_WAS_THERE || event->action == TENSOR_CREATED;
        add_bytes(&now.bytes[event->role], arrives ? event->bytes : -event->bytes);
        if (event->action == TENSOR_CHANGED)
            add_bytes(&now.bytes[event->next_role], event->bytes);
        if (samples->count && array_last(samples)->us == now.us)
            *array_last(samples) = now;
        else if (array_add(model->store, samples, now))
            return -1;
    }
    if (samples->count > 1 && samples->at[0].us == BEFORE_PROFILING)
        samples->at[0].us = samples->at[1].us;
    return 0;
}

static void add_number(struct text *text, const char *before, int64_t value)
{
    char digits[NUMBER_BYTES];
    text_add(text, before);
    text_append(text, digits, (size_t)(put_int(digits, value) - digits));
}

/* Each row of sizes begins with a 0, from which torch_npu's chart stacks the rest. */
static void write_samples(struct text *text, const role_sample_array *samples)
{
    array_each(sample, samples)
        add_number(text, sample == samples->at ? "[[" : ", ", sample->us);
    array_each(sample, samples) {
        text_add(text, sample == samples->at ? "], [[0" : "], [0");
        for (size_t role = 0; role < STORAGE_ROLES; role++)
            add_number(text, ", ", sample->bytes[role]);
    }
    text_add(text, "]]]");
}

static void write_raw_event(struct text *text, const struct tensor_event *event, int64_t bytes, enum storage_role role)
{
    const char *opening = text->length ? "], [" : "[[";
    add_number(text, opening, event->ns == NO_TIME ? BEFORE_PROFILING : event->ns);
    add_number(text, ", ", event->action);
    add_number(text, ", ", bytes);
    add_number(text, ", ", role);
}

static void write_raw_events(struct text *text, const struct tensor_timeline *timeline, int device)
{
    array_each(event, &timeline->events) {
        if (event->device != device)
            continue;
        bool arrives = event->action == TENSOR_WAS_THERE || event->action == TENSOR_CREATED;
        write_raw_event(text, event, arrives ? event->bytes : -event->bytes, event->role);
        if (event->action == TENSOR_CHANGED)
            write_raw_event(text, event, event->bytes, event->next_role);
    }
    text_add(text, "]]");
}

static struct memory_usage find_peaks(const struct framework_layer *layer, int device)
{
    const allocator_event_array *events = device == ON_CPU ? &layer->tensors->cpu_events : &layer->allocator.events;
    struct memory_usage peaks = {0};
    array_each(event, events)
        if (event->device == device && event->action != MEMORY_BLOCK_FREE) {
            peaks.allocated_bytes = MAX(peaks.allocated_bytes, event->usage.allocated_bytes);
            peaks.reserved_bytes = MAX(peaks.reserved_bytes, event->usage.reserved_bytes);
        }
    return peaks;
}

/* Replaces the text by its gzip form, which has no name or time. */
static void compress_text(struct text *text)
{
    enum { FASTEST_LEVEL = 1 };
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(FASTEST_LEVEL);
    size_t most_bytes = libdeflate_gzip_compress_bound(NULL, text->length);
    struct text packed = {0};
    if (compressor && text_reserve(&packed, most_bytes))
        packed.length = libdeflate_gzip_compress(compressor, text->bytes, text->length, packed.bytes, most_bytes);
    libdeflate_free_compressor(compressor);
    packed.failed = text->failed || !packed.length;
    text_free(text);
    *text = packed;
}

static int write_form(const struct model *model, const char *path, int device, struct text *text)
{
    role_sample_array samples = {0};
    if (ends_with(path, "raw.json.gz"))
        write_raw_events(text, model->framework.tensor_timeline, device);
    else if (make_samples(model, device, &samples))
        return -1;
    else if (ends_with(path, ".html"))
        memory_chart_write(text, &samples, find_peaks(&model->framework, device));
    else
        write_samples(text, &samples);
    array_free(model->store, &samples);
    if (ends_with(path, ".gz"))
        compress_text(text);
    return text->failed ? -1 : 0;
}

int memory_timeline_write(const struct model *model, const char *path, const char *device_name, struct text *notes,
                          struct error *error)
{
    int device;
    struct path folder;
    if (choose_device(model, device_name, &device, error) || check_records(model, device, notes, error) ||
        path_format(&folder, error, "%.*s", (int)(path_name(path) - path), path) ||
        (*folder.text && folder_make(folder.text, error)))
        return -1;
    struct text text = {0};
    int result = write_form(model, path, device, &text);
    if (result)
        error_no_memory(error);
    else
        result = temporary_replace(path, text.bytes, text.length, error);
    text_free(&text);
    return result;
}
