#include "tools/sim/program/recording.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/bytes.h"

static int side_path(struct path *path, const struct recorded_folder *folder, const char *name, struct error *error)
{
    if (folder->device == HAL_DEVICES || strcmp(name, "sample.json") == 0)
        return path_format(path, error, "%s/%s", folder->path.text, name);
    return path_format(path, error, "%s/%s.%u", folder->path.text, name, folder->device);
}

static json_t *read_json(const struct recorded_folder *folder, const char *name, struct error *error)
{
    struct path path;
    json_error_t problem;
    if (side_path(&path, folder, name, error))
        return NULL;
    json_t *json = json_load_file(path.text, JSON_DECODE_INT_AS_REAL, &problem);
    if (!json)
        error_set(error, "%s: %s", path.text, problem.text);
    return json;
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static unsigned number_of(const json_t *object, const char *key)
{
    double value = json_number_value(json_object_get(object, key));
    return value > 0 && value < UINT32_MAX ? (unsigned)value : 0;
}

static int read_logged(const struct recorded_folder *folder, const char *name, const char *key, uint64_t *value,
                       struct error *error)
{
    struct path path;
    struct text log = {0};
    int result = side_path(&path, folder, name, error) || file_read(path.text, 1 << 16, &log, error) ? -1 : 0;
    const char *cursor = strstr(text_string(&log), key);
    if (!result && (!cursor || (cursor += strlen(key), !scan_u64(&cursor, value))))
        result = error_set(error, "%s: no line '%s<number>'", path.text, key);
    text_free(&log);
    return result;
}

static int describe_chip(struct recording *recording, struct recorded_folder *folder, const json_t *info,
                         struct error *error)
{
    static const char *const chips[] = {[1] = "910", [4] = "310p", [5] = "910b", [7] = "310b"};
    const json_t *device = json_array_get(json_object_get(info, "DeviceInfo"), 0);
    uint64_t chip, core_mhz;
    if (!parse_u64(text_of(info, "platform_version"), &chip) || chip >= COUNT_OF(chips) || !chips[chip])
        return error_set(error, "%s: info.json: platform_version '%s' is no chip of the virtual NPU", folder->path.text,
                         text_of(info, "platform_version"));
    if (!parse_fixed(text_of(device, "hwts_frequency"), 6, &folder->clock.rate_hz) || folder->clock.rate_hz < 1000 ||
        !parse_u64(text_of(device, "aic_frequency"), &core_mhz))
        return error_set(error, "%s: info.json: hwts_frequency or aic_frequency is not a number", folder->path.text);
    text_printf(&recording->settings,
                "chip=%s,tick-khz=%" PRIu64 ",core-mhz=%" PRIu64 ",cube-cores=%u,vector-cores=%u,api-version=%u,",
                chips[chip], (folder->clock.rate_hz + 500) / 1000, core_mhz, number_of(device, "ai_core_num"),
                number_of(device, "aiv_num"), number_of(info, "drvVersion"));
    /* The device must have been up for as long as the recorded one, whose history moves with the records. */
    text_printf(&recording->settings, "clock-offset-ns=%" PRIu64 "000000000,",
                folder->clock.count / folder->clock.rate_hz);
    return 0;
}

static int read_side_files(struct recording *recording, struct recorded_folder *folder, struct error *error)
{
    bool is_host = folder->device == HAL_DEVICES;
    if (read_logged(folder, "host_start.log", "clock_monotonic_raw: ", &folder->clock.time_ns, error) ||
        read_logged(folder, is_host ? "host_start.log" : "dev_start.log", "cntvct: ", &folder->clock.count, error))
        return -1;
    json_t *info = read_json(folder, "info.json", error),
           *sample = info ? read_json(folder, "sample.json", error) : NULL;
    int result = !sample ? -1 : is_host ? 0 : describe_chip(recording, folder, info, error);
    const json_t *cpu = json_array_get(json_object_get(info, "CPU"), 0);
    if (is_host && !parse_fixed(text_of(cpu, "Frequency"), 6, &folder->clock.rate_hz))
        folder->clock.rate_hz = 0;
    snprintf(folder->events[0], sizeof folder->events[0], "%s", text_of(sample, "ai_core_profiling_events"));
    snprintf(folder->events[1], sizeof folder->events[1], "%s", text_of(sample, "aiv_profiling_events"));
    json_decref(info);
    json_decref(sample);
    return result;
}

static int by_version(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static int read_slice(struct recorded_folder *folder, const char *name, struct error *error)
{
    const char *suffix = strstr(name, ".slice_");
    uint64_t index;
    if (!suffix || !parse_u64(suffix + strlen(".slice_"), &index))
        return 0;
    char stem[NAME_MAX + 1];
    snprintf(stem, sizeof stem, "%.*s", (int)(suffix - name), name);
    if (!folder->stream_count || strcmp(folder->streams[folder->stream_count - 1].stem, stem) != 0) {
        if (folder->stream_count == MOST_STREAMS)
            return error_set(error, "%s: more than %d kinds of data", folder->path.text, MOST_STREAMS);
        memcpy(folder->streams[folder->stream_count++].stem, stem, sizeof stem);
    }
    struct path path;
    if (path_format(&path, error, "%s/data/%s", folder->path.text, name))
        return -1;
    return file_read(path.text, SIZE_MAX / 2, &folder->streams[folder->stream_count - 1].bytes, error);
}

static int read_folder(struct recording *recording, const char *capture, const char *name, uint32_t device,
                       struct error *error)
{
    struct recorded_folder *folder = &recording->folders[recording->folder_count++];
    folder->device = device;
    struct path data;
    struct listing listing = {0};
    if (path_format(&folder->path, error, "%s/%s", capture, name) || read_side_files(recording, folder, error) ||
        path_format(&data, error, "%s/data", folder->path.text) ||
        (is_folder(data.text) && folder_list(data.text, &listing, error)))
        return -1;
    if (listing.count)
        qsort(listing.names, listing.count, sizeof *listing.names, by_version);
    int result = 0;
    for (size_t i = 0; !result && i < listing.count; i++)
        result = read_slice(folder, listing.names[i], error);
    listing_free(&listing);
    return result;
}

static int read_capture(const char *capture, struct recording *recording, struct error *error)
{
    if (read_folder(recording, capture, "host", HAL_DEVICES, error))
        return -1;
    for (uint32_t device = 0; device < HAL_DEVICES; device++) {
        char name[32];
        struct path path;
        snprintf(name, sizeof name, "device_%u", device);
        if (path_format(&path, error, "%s/%s", capture, name) ||
            (is_folder(path.text) && read_folder(recording, capture, name, device, error)))
            return -1;
    }
    if (recording->folder_count == 1)
        return error_set(error, "%s: no device folder", capture);
    /* The capture brings its own frequencies, and its L2 counters are in the older channel's form. */
    text_printf(&recording->settings, "frequency-history=0,hide=134,devices=%u",
                recording->folders[recording->folder_count - 1].device + 1);
    /* Records that are one tick apart must stay apart, and this host's counter may be slower than the recorded one. */
    if (recording->folders[0].clock.rate_hz <= 1000000000)
        text_add(&recording->settings, ",host-cycles=0");
    return recording->settings.failed ? error_no_memory(error) : 0;
}

/* Counts the captures at or below a folder, and keeps the path of the last. */
static int find_captures(const char *folder, int depth, struct path *found, struct error *error)
{
    struct path path;
    struct listing listing;
    if (path_format(&path, error, "%s/host/info.json", folder))
        return -1;
    if (is_file(path.text))
        return path_format(found, error, "%s", folder) ? -1 : 1;
    if (folder_list(folder, &listing, error))
        return -1;
    int count = 0;
    for (size_t i = 0; depth && count >= 0 && i < listing.count; i++) {
        int below = path_format(&path, error, "%s/%s", folder, listing.names[i]);
        if (!below && is_folder(path.text))
            below = find_captures(path.text, depth - 1, found, error);
        count = below < 0 ? -1 : count + below;
    }
    listing_free(&listing);
    return count;
}

int recording_read(const char *path, struct recording *recording, struct error *error)
{
    enum { DEEPEST = 4 };
    struct path capture;
    int count = find_captures(path, DEEPEST, &capture, error);
    if (count != 1)
        return count < 0 ? -1
                         : error_set(error, "%s: holds %d captures with a host/info.json, expected one", path, count);
    return read_capture(capture.text, recording, error);
}

void recording_free(struct recording *recording)
{
    for (size_t i = 0; i < recording->folder_count; i++)
        for (size_t k = 0; k < recording->folders[i].stream_count; k++)
            text_free(&recording->folders[i].streams[k].bytes);
    text_free(&recording->settings);
}
