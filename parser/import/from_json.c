/* What exported JSON adds to tables: the host's side from a timeline, and links from communication_matrix.json. */
#include <stdlib.h>

#include "common/sort.h"
#include "parser/capture/side_files.h"
#include "parser/import/csv_rows.h"
#include "parser/import/input.h"

/* A timeline is parsed at some tens of megabytes a second. Older ones have times as doubles, good to 250 ns. */
enum { LARGEST_TRACE_MIB = 256, LARGEST_EVENT_BYTES = 2 << 20, MATCH_NS = 300 };

struct arrow {
    enum layer layer;
    int64_t from_ns, to_ns;
    uint64_t thread;
};

struct trace {
    struct profile *profile;
    struct set sites[LAYERS];
    ARRAY(struct arrow) arrows;
    struct map arrow_ids;
};

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static int64_t time_at(const json_t *event, const char *key)
{
    uint64_t ns;
    double us = json_number_value(json_object_get(event, key));
    if (parse_fixed(text_at(event, key), 3, &ns))
        return ns < INT64_MAX / 2 ? (int64_t)ns : 0;
    return us > 0 && us < 4e15 ? (int64_t)us * 1000 + llround((us - floor(us)) * 1000) : 0;
}

static int take_slice(struct trace *trace, const json_t *event, int64_t start_ns, uint64_t thread)
{
    struct profile *profile = trace->profile;
    const char *name = text_at(event, "name"), *level = text_at(json_object_get(event, "args"), "level");
    enum layer layer = *level ? LAYER_API : LAYER_FRAMEWORK;
    if (!*level && strcmp(text_at(event, "cat"), "cpu_op") != 0)
        return 0;
    if (*level && strchr(name, '@'))
        name = strchr(name, '@') + 1;
    struct host_calls *host = &profile->host[layer];
    struct site site = {intern(profile->strings, name), intern(profile->strings, *level ? level : FRAMEWORK_LEVEL),
                        thread};
    uint32_t index = set_intern(profile->store, &trace->sites[layer], &host->sites, &site);
    if (index == NO_INDEX)
        return -1;
    return array_add(profile->store, &host->calls,
                     (struct call){start_ns, start_ns + time_at(event, "dur"), index, false});
}

static int take_event(struct trace *trace, const json_t *event)
{
    const char *phase = text_at(event, "ph"), *category = text_at(event, "cat");
    uint64_t thread = (uint64_t)fmin(fabs(json_number_value(json_object_get(event, "tid"))), UINT32_MAX);
    if (*phase == 'X')
        return take_slice(trace, event, time_at(event, "ts"), thread);
    enum layer layer = strcmp(category, "async_npu") == 0 ? LAYER_FRAMEWORK : LAYER_API;
    if ((*phase != 's' && *phase != 'f') || (layer == LAYER_API && strcmp(category, "HostToDevice") != 0))
        return 0;
    struct store *store = trace->profile->store;
    const char *id = text_at(event, "id");
    uint64_t key = *id ? hash_bytes(id, strlen(id)) : (uint64_t)json_integer_value(json_object_get(event, "id"));
    uint32_t *first = map_slot(store, &trace->arrow_ids, hash_mix(key) + layer);
    if (!first || (*first == NO_INDEX && array_add(store, &trace->arrows, (struct arrow){.layer = layer})))
        return -1;
    *first = MIN(*first, (uint32_t)trace->arrows.count - 1);
    struct arrow *arrow = &trace->arrows.at[*first];
    if (*phase == 's') {
        arrow->from_ns = time_at(event, "ts");
        arrow->thread = thread;
    } else {
        /* A graph's launch leads to a run in every step, and says nothing about any of them. */
        arrow->to_ns = arrow->to_ns ? -1 : time_at(event, "ts");
    }
    return 0;
}

/* One event at a time, so that memory follows the calls and not the file. Returns 1 if the text is not a timeline. */
static int read_events(struct trace *trace, const char *next, const char *end)
{
    next = memchr(next, '[', (size_t)(end - next));
    for (next = next ? next + 1 : NULL; next;) {
        while (next < end && *next && strchr(", \t\r\n", *next))
            next++;
        if (next == end || *next == ']')
            return next == end;
        json_error_t position;
        size_t room = (size_t)MIN(end - next, LARGEST_EVENT_BYTES);
        json_t *event = json_loadb(next, room, JSON_DISABLE_EOF_CHECK, &position);
        /* A connection id of -1 is printed unsigned, and overflows jansson's integers. */
        if (!event)
            event = json_loadb(next, room, JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, &position);
        int result = event ? take_event(trace, event) : 1;
        json_decref(event);
        if (result)
            return result;
        next += position.position;
    }
    return 1;
}

DEFINE_SORT(sort_calls, struct call, a->start_ns != b->start_ns ? a->start_ns < b->start_ns : a->end_ns > b->end_ns)

static struct run *run_at(const struct profile *profile, int64_t ns, enum layer layer)
{
    struct run *nearest = NULL;
    array_each(device, &profile->devices) {
        size_t i = count_started(device->runs, device->run_count, sizeof *device->runs, ns - MATCH_NS);
        for (; i < device->run_count && device->runs[i].start_ns < ns + MATCH_NS; i++)
            if (device->runs[i].calls[layer] == NO_INDEX &&
                (!nearest || llabs(device->runs[i].start_ns - ns) < llabs(nearest->start_ns - ns)))
                nearest = &device->runs[i];
    }
    return nearest;
}

static void follow_arrow(struct profile *profile, const struct arrow *arrow)
{
    enum { MOST_STEPS_BACK = 64 };
    const struct host_calls *host = &profile->host[arrow->layer];
    struct run *run = arrow->from_ns && arrow->to_ns > 0 ? run_at(profile, arrow->to_ns, arrow->layer) : NULL;
    size_t end = run ? count_started(host->calls.at, host->calls.count, sizeof *host->calls.at, arrow->from_ns) : 0;
    for (size_t i = end; i-- > 0 && end - i < MOST_STEPS_BACK;) {
        const struct call *call = &host->calls.at[i];
        if (call_site(profile, arrow->layer, call)->thread == arrow->thread && call->end_ns >= arrow->from_ns) {
            run->calls[arrow->layer] = (uint32_t)i;
            return;
        }
    }
}

int load_trace(struct profile *profile, const char *path)
{
    struct trace trace = {.profile = profile};
    struct csv_file file = {0};
    int result = csv_file_open(&file, path, &(struct error){0}) ? 1 : 0;
    bool is_large = file.mapped_bytes >> 20 >= LARGEST_TRACE_MIB;
    result = result || is_large ? 1 : read_events(&trace, file.start, file.end);
    csv_file_close(&file);
    if (result > 0)
        text_printf(&profile->notes, " %s %s, so the host's side is left out; a report on the capture has it.",
                    path_name(path), is_large ? "is too large to read quickly" : "is not a whole timeline");
    for (enum layer layer = 0; layer < LAYERS; layer++) {
        struct host_calls *host = &profile->host[layer];
        host->calls.count = result ? 0 : host->calls.count;
        if (result < 0 || sort_calls(profile->store, host->calls.at, host->calls.count))
            return -1;
    }
    array_each(arrow, &trace.arrows)
        follow_arrow(profile, arrow);
    return 0;
}

/* Keys are KIND-total@GROUP, and below them SOURCE-DESTINATION. Collectives' names have the group's last 3 digits. */
static void take_links(struct profile *profile, const char *key, json_t *links)
{
    const char *total = strstr(key, "-total@"), *pair;
    json_t *entry;
    if (!total)
        return;
    const char *group = MAX(total + strlen("-total@"), key + strlen(key) - 3);
    json_object_foreach(links, pair, entry) {
        uint64_t source, destination;
        const char *cursor = pair;
        double bytes = json_number_value(json_object_get(entry, "Transit Size(MB)")) * 1e6;
        double ns = json_number_value(json_object_get(entry, "Transit Time(ms)")) * 1e6;
        if (scan_u64(&cursor, &source) && *cursor == '-' && parse_u64(cursor + 1, &destination) &&
            MAX(source, destination) < INT32_MAX && bytes >= 0 && bytes < 1e15 && ns >= 0 && ns < 1e15)
            profile_add_link(profile, (struct profile_link){intern(profile->strings, group),
                                                            intern(profile->strings, text_at(entry, "Transport Type")),
                                                            (uint32_t)source, (uint32_t)destination, llround(bytes),
                                                            llround(ns), profile->devices.at[0].id});
    }
}

int load_link_matrix(struct profile *profile, const char *path, struct error *error)
{
    if (!profile->devices.count)
        return 0;
    json_t *matrix = json_results_read(path, error), *step, *kinds, *links;
    const char *step_key, *class_key, *key;
    if (!matrix)
        return -1;
    json_object_foreach(matrix, step_key, step)
        json_object_foreach(step, class_key, kinds)
            json_object_foreach(kinds, key, links)
                take_links(profile, key, links);
    json_decref(matrix);
    return 0;
}
