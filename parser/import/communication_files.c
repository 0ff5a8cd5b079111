/*
 * communication.json and communication_matrix.json. The vendor's have the collectives at the top level, and torch_npu's
 * have them below "stepN" and then "p2p" or "collective". A collective's key is NAME@GROUP.
 */
#include <math.h>

#include "parser/capture/side_files.h"
#include "parser/import/readers.h"
#include "parser/model/traffic.h"

/* No transfer has more bytes, or lasts more nanoseconds. */
#define LARGEST_AMOUNT ((int64_t)1e15)

struct reading {
    struct import *import;
    struct added_device *device;
    struct map by_name; /* the device's collectives */
    int (*take)(struct reading *reading, const char *name, string_id group, json_t *entry);
    int64_t step;
    bool has_steps;
};

/* A negative number unless the value is an amount. */
static int64_t scaled_value(const json_t *value, double factor, int64_t most)
{
    double amount = json_number_value(value), whole = floor(amount);
    if (!json_is_number(value) || amount < 0 || amount * factor > (double)most)
        return -1;
    return (int64_t)whole * (int64_t)factor + llround((amount - whole) * factor);
}

static int64_t scaled(const json_t *object, const char *key, double factor, int64_t most)
{
    return scaled_value(json_object_get(object, key), factor, most);
}

static int take_entry(struct reading *reading, const char *key, json_t *entry)
{
    struct strings *strings = &reading->import->builder.model->strings;
    const char *sign = strchr(key, '@');
    if (!sign)
        return 0;
    const char *name = string_of(strings, intern_bytes(strings, key, (size_t)(sign - key)));
    return reading->take(reading, name, intern(strings, sign + 1), entry);
}

static int read_entries(struct reading *reading, json_t *root)
{
    const char *key, *kind, *inner_key;
    json_t *value, *entries, *entry;
    json_object_foreach(root, key, value) {
        uint64_t step;
        reading->has_steps = starts_with(key, "step") && !strchr(key, '@');
        reading->step = NO_STEP;
        if (!reading->has_steps && take_entry(reading, key, value))
            return -1;
        if (!reading->has_steps)
            continue;
        if (parse_u64(key + strlen("step"), &step) && step <= UINT32_MAX)
            reading->step = (int64_t)step;
        json_object_foreach(value, kind, entries)
            json_object_foreach(entries, inner_key, entry)
                if (take_entry(reading, inner_key, entry))
                    return -1;
    }
    return 0;
}

struct added_device *described_device(struct import *import, const char *path)
{
    const char *cursor = strstr(path_name(path), "_device_");
    uint64_t id = UINT64_MAX;
    if (cursor) {
        cursor += strlen("_device_");
        scan_u64(&cursor, &id);
    }
    array_each(added, &import->builder.devices)
        if (!cursor && (*added)->collectives.count)
            id = MIN(id, (*added)->device.id);
    return builder_device(&import->builder, id <= LARGEST_DEVICE_ID ? (uint32_t)id : import->usual_device);
}

int index_collectives(struct store *store, const struct added_device *device, struct map *by_name)
{
    for (uint32_t i = 0; i < device->collectives.count; i++)
        if (map_put(store, by_name, device->collectives.at[i].collective.name, i))
            return -1;
    return 0;
}

static int read_file(struct reading *reading, const char *path)
{
    struct store *store = reading->import->builder.model->store;
    reading->device = described_device(reading->import, path);
    if (!reading->device || index_collectives(store, reading->device, &reading->by_name))
        return -1;
    json_t *root = json_results_read(path, reading->import->error);
    int result = root ? read_entries(reading, root) : -1;
    json_decref(root);
    map_free(store, &reading->by_name);
    return result;
}

/* A size in megabytes is the key of a list: how many packets had it, and their milliseconds. */
static int take_sizes(struct store *store, struct traffic *traffic, enum transport transport, json_t *sizes)
{
    const char *key;
    json_t *list;
    json_object_foreach(sizes, key, list) {
        json_t *megabytes = json_loads(key, JSON_DECODE_ANY, NULL);
        int64_t bytes = scaled_value(megabytes, 1e6, LARGEST_AMOUNT);
        int64_t count = scaled_value(json_array_get(list, 0), 1, UINT32_MAX);
        int64_t ns = scaled_value(json_array_get(list, 1), 1e6, LONGEST_TASK_NS);
        json_decref(megabytes);
        struct packet_size size = {
            .transport = transport, .bytes = (uint64_t)bytes, .count = (uint64_t)count, .ns = ns};
        if (bytes >= 0 && count > 0 && ns >= 0 && array_add(store, &traffic->sizes, size))
            return -1;
    }
    return 0;
}

static int take_traffic(struct reading *reading, string_id name, json_t *entry)
{
    struct store *store = reading->import->builder.model->store;
    const json_t *times = json_object_get(entry, "Communication Time Info");
    int64_t transit_ns = scaled(times, "Transit Time(ms)", 1e6, LONGEST_TASK_NS);
    int64_t wait_ns = scaled(times, "Wait Time(ms)", 1e6, LONGEST_TASK_NS);
    if (transit_ns < 0 || wait_ns < 0)
        return 0;
    struct traffic *traffic = stated_traffic_for(store, &reading->device->device, name);
    if (!traffic)
        return -1;
    *traffic = (struct traffic){.transit_ns = transit_ns, .wait_ns = wait_ns};
    for (enum transport transport = 0; transport < TRANSPORTS; transport++) {
        json_t *volume =
            json_object_get(json_object_get(entry, "Communication Bandwidth Info"), transport_name(transport));
        int64_t bytes = scaled(volume, "Transit Size(MB)", 1e6, LARGEST_AMOUNT);
        int64_t ns = scaled(volume, "Transit Time(ms)", 1e6, LONGEST_TASK_NS);
        if (bytes >= 0 && ns >= 0)
            traffic->volumes[transport] = (struct volume){.bytes = (uint64_t)bytes, .ns = ns};
        if (take_sizes(store, traffic, transport, json_object_get(volume, "Size Distribution")))
            return -1;
    }
    return 0;
}

/* Beside a table of operators, this file adds only the whole name of each group, and the traffic. */
static int take_collective(struct reading *reading, const char *name, string_id group, json_t *entry)
{
    struct builder *builder = &reading->import->builder;
    struct collective collective = {.name = intern(&builder->model->strings, name), .group = group};
    uint32_t known = map_get(&reading->by_name, collective.name);
    if (known != NO_INDEX && group != UNKNOWN_TEXT)
        reading->device->collectives.at[known].collective.group = group;
    if (!starts_with(name, "Total") && take_traffic(reading, collective.name, entry))
        return -1;
    const json_t *times = json_object_get(entry, "Communication Time Info");
    int64_t duration_ns = scaled(times, "Elapse Time(ms)", 1e6, LONGEST_TASK_NS);
    collective.start_ns = scaled(times, "Start Timestamp(us)", 1e3, LATEST_TIME_NS);
    collective.end_ns = collective.start_ns + duration_ns;
    if (!model_lacks(builder->model, PART_KERNELS) || starts_with(name, "Total") || collective.start_ns < 0 ||
        duration_ns < 0 || reading->import->total_ns > LATEST_TIME_NS)
        return 0;
    reading->import->total_ns += duration_ns;
    builder->model->absent &= ~(unsigned)PART_TIMES;
    struct collective_launch launch = {.call = NO_INDEX, .model_id = NO_MODEL, .data_type = HCCL_ABSENT};
    return builder_add_collective(builder, reading->device,
                                  (struct added_collective){.collective = collective, .step = reading->step}, launch);
}

int read_communication(struct import *import, const char *path)
{
    return read_file(&(struct reading){.import = import, .take = take_collective}, path);
}

/* torch_npu sums each kind of collective as KIND-total, beside samples of it. The vendor lists every collective. */
static int take_links(struct reading *reading, const char *name, string_id group, json_t *links)
{
    struct model *model = reading->import->builder.model;
    const char *pair;
    json_t *entry;
    if (reading->has_steps ? !ends_with(name, "-total") : starts_with(name, "Total"))
        return 0;
    json_object_foreach(links, pair, entry) {
        uint64_t source, destination;
        const char *cursor = pair, *transport = json_string_value(json_object_get(entry, "Transport Type"));
        if (!scan_u64(&cursor, &source) || *cursor != '-' || !parse_u64(cursor + 1, &destination) ||
            MAX(source, destination) >= INT32_MAX)
            continue;
        struct link_total link = {
            .group = group,
            .transport = transport ? intern(&model->strings, transport) : UNKNOWN_TEXT,
            .source = (uint32_t)source,
            .destination = (uint32_t)destination,
            .bytes = scaled(entry, "Transit Size(MB)", 1e6, LARGEST_AMOUNT),
            .ns = scaled(entry, "Transit Time(ms)", 1e6, LARGEST_AMOUNT),
            .step = reading->step,
        };
        if (link.bytes >= 0 && link.ns >= 0 && array_add(model->store, &reading->device->device.link_totals, link))
            return -1;
    }
    return 0;
}

int read_link_matrix(struct import *import, const char *path)
{
    return read_file(&(struct reading){.import = import, .take = take_links}, path);
}
