#include "collector/gather.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "channels/drain.h"
#include "collector/names.h"
#include "collector/queues.h"
#include "common/bytes.h"
#include "common/layout.h"
#include "common/text.h"

#define ROUND_NS (100 * MILLISECOND_NS)
#define BEHIND_ROUND_NS (5 * MILLISECOND_NS)
#define TRIM_INTERVAL_NS (500 * MILLISECOND_NS)
enum { DICTIONARY_PIECE_BYTES = 64 << 10, TYPE_NAME_LIMIT = 100 };

/* The way to one file. */
struct route {
    struct route *next;
    char stem[TYPE_NAME_LIMIT + 32];
    uint32_t folder;
    bool aging, by_time;
    struct block *block;
    uint16_t withheld; /* of the block's records */
    struct stream *streams[CAPTURE_SLOTS];
};

/* A record of a file whose order has meaning, while the threads' queues are merged. */
struct held {
    uint64_t time, arrival;
    struct route *route;
    struct entry entry;
    char record[ADDITIONAL_BYTES];
};

static struct {
    pthread_mutex_t lock;
    struct bell bell;
    bool started, must_finish;
    struct sink {
        struct writer *writer;
        bool callers_wait;
        const struct name *last_written[DICTIONARY_COUNT];
    } sinks[CAPTURE_SLOTS];
    struct route *routes, *api_routes[2], *variable_route;
    struct text held; /* of struct held */
    uint64_t arrivals;
} gather = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void add_line(struct text *lines, enum dictionary dictionary, const struct name *name)
{
    if (dictionary == DICTIONARY_STRINGS)
        text_printf(lines, "%" PRIu64 ":", name->key);
    else
        text_printf(lines, "%u_%u:", (unsigned)(name->key >> 32), (uint32_t)name->key);
    size_t start = lines->length;
    text_add(lines, name->text);
    /* The format has no escapes. */
    for (size_t i = start; i < lines->length; i++)
        if (lines->bytes[i] == '\n' || lines->bytes[i] == '\r')
            lines->bytes[i] = ' ';
    text_add(lines, "\n");
}

static void write_new_names(struct sink *sink)
{
    static const char *const stems[] = {"unaging.additional.hash_dic", "unaging.additional.type_info_dic",
                                        "unaging.additional.data_format_dic"};
    for (enum dictionary i = 0; i < DICTIONARY_COUNT; i++) {
        for (const struct name *name = sink->last_written[i], *next; names_after(i, name);) {
            struct text lines = {0};
            for (; lines.length < DICTIONARY_PIECE_BYTES && (next = names_after(i, name)); name = next)
                add_line(&lines, i, next);
            if (!lines.failed) {
                stream_append(writer_stream(sink->writer, HOST_FOLDER, stems[i], STREAM_DICTIONARY), lines.bytes,
                              lines.length);
                sink->last_written[i] = name;
            }
            text_free(&lines);
            if (sink->last_written[i] != name)
                return;
        }
    }
}

static void submit(struct route *route)
{
    struct stream *owner = NULL;
    for (size_t i = 0; i < CAPTURE_SLOTS; i++) {
        struct sink *sink = &gather.sinks[i];
        if (!sink->writer || route->withheld >> i & 1)
            continue;
        write_new_names(sink);
        if (!route->streams[i])
            route->streams[i] = writer_stream(sink->writer, route->folder, route->stem, route->aging ? 0 : STREAM_KEPT);
        if (!route->streams[i])
            writer_fault(sink->writer, FAULT_WRITE_FAILED, "cannot write %s: out of memory", route->stem);
        else if (owner)
            stream_copy(route->streams[i], route->block);
        else
            owner = route->streams[i];
    }
    if (owner)
        stream_submit(owner, route->block);
    else
        block_free(route->block);
    route->block = NULL;
}

static inline __attribute__((always_inline)) void append(struct route *route, struct entry entry, const char *record,
                                                         size_t size)
{
    if (route->block && (route->block->capacity - route->block->length < size || route->withheld != entry.withheld))
        submit(route);
    route->withheld = entry.withheld;
    if (!route->block && !(route->block = block_take(SHARE_ALWAYS))) {
        queues_count_drop(entry.kind);
        return;
    }
    struct block *block = route->block;
    memcpy(block->bytes + block->length, record, size);
    block->length += size;
    block->records[entry.kind]++;
}

static struct route *find_route(uint32_t folder, const char *stem)
{
    struct route *route = gather.routes;
    while (route && strcmp(route->stem, stem) != 0)
        route = route->next;
    if (route || !(route = calloc(1, sizeof *route)))
        return route;
    *route = (struct route){.next = gather.routes,
                            .folder = folder,
                            .aging = !starts_with(stem, "unaging."),
                            .by_time = ends_with(stem, ".task_memory_info")};
    snprintf(route->stem, sizeof route->stem, "%s", stem);
    return gather.routes = route;
}

static struct route *new_typed_route(struct entry entry, uint16_t level, const char *type_name)
{
    const struct driver *driver = driver_get(NULL);
    if (level == LEVEL_AICPU && entry.kind == KIND_ADDITIONAL && driver && driver->on_device)
        return find_route(0, "aicpu.data");
    char stem[sizeof gather.routes->stem];
    int start = sprintf(stem, "%s.%s.", entry.aging ? "aging" : "unaging",
                        entry.kind == KIND_COMPACT ? "compact" : "additional");
    snprintf(stem + start, TYPE_NAME_LIMIT, "%s", type_name);
    /* The name comes from a component, and goes into a path. */
    for (char *c = stem + start; *c; c++)
        if ((unsigned char)*c > 0x7f || !isalnum(*c))
            *c = '_';
    return find_route(HOST_FOLDER, stem);
}

static struct route *typed_route(struct entry entry, const char *record)
{
    uint16_t level = load_u16(record, HOST_LEVEL_AT);
    struct name *type = names_find(DICTIONARY_TYPES, type_key(level, load_u32(record, HOST_TYPE_AT)));
    if (!type)
        return new_typed_route(entry, level, "invalid");
    struct route **route = &type->routes[entry.kind == KIND_COMPACT][entry.aging];
    return *route ? *route : (*route = new_typed_route(entry, level, type->text));
}

static void hold(struct route *route, struct entry entry, const char *record)
{
    struct held *held = (struct held *)text_reserve(&gather.held, sizeof *held);
    if (!held) {
        gather.held.failed = false;
        queues_count_drop(entry.kind);
        return;
    }
    held->time = load_u64(record, HOST_TIME_AT);
    held->arrival = gather.arrivals++;
    held->route = route;
    held->entry = entry;
    memcpy(held->record, record, entry.size);
    gather.held.length += sizeof *held;
}

static int compare_held(const void *left, const void *right)
{
    const struct held *a = left, *b = right;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
                              : (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

/*
 * A record stamped after this round began may have overtaken an earlier one, whose queue had been read already. It
 * waits for one more round.
 */
static void release_held(uint64_t round_began, uint64_t first_arrival)
{
    struct held *all = (struct held *)gather.held.bytes;
    size_t count = gather.held.length / sizeof *all, kept = 0;
    if (count)
        qsort(all, count, sizeof *all, compare_held);
    for (size_t i = 0; i < count; i++) {
        if (all[i].time > round_began && all[i].arrival >= first_arrival && !gather.must_finish)
            all[kept++] = all[i];
        else
            append(all[i].route, all[i].entry, all[i].record, all[i].entry.size);
    }
    gather.held.length = kept * sizeof *all;
    if (!kept)
        text_free(&gather.held);
}

/* Records stay in the queues while a writer is behind: there the pool's limit holds. */
static bool is_behind(void)
{
    size_t most_bytes = pool_limit() / 8;
    bool behind = gather.held.length > most_bytes;
    for (size_t i = 0; i < CAPTURE_SLOTS; i++) {
        struct sink *sink = &gather.sinks[i];
        size_t backlog_bytes = sink->writer ? writer_backlog_bytes(sink->writer) : 0;
        if (backlog_bytes > most_bytes / 8)
            writer_wake(sink->writer);
        behind |= backlog_bytes > most_bytes;
    }
    return behind;
}

static bool consume(const char *entries, size_t length)
{
    if (!gather.must_finish && is_behind())
        return false;
    drain_note_host_activity();
    struct entry entry;
    for (const char *end = entries + length; entries < end; entries += entry_bytes(entry.size)) {
        memcpy(&entry, entries, sizeof entry);
        const char *record = entries + sizeof entry;
        if (entry.kind == KIND_API) {
            append(gather.api_routes[entry.aging], entry, record, API_BYTES);
            continue;
        }
        struct route *route = entry.kind == KIND_EVENT      ? gather.api_routes[entry.aging]
                              : entry.kind == KIND_VARIABLE ? gather.variable_route
                                                            : typed_route(entry, record);
        if (!route)
            queues_count_drop(entry.kind);
        else if (entry.kind == KIND_EVENT || route->by_time)
            hold(route, entry, record);
        else
            append(route, entry, record, entry.size);
    }
    return true;
}

/* Returns false if records were left in the queues. */
static bool gather_round(bool must_finish)
{
    uint64_t began = host_timestamp(), first_arrival = gather.arrivals, drops[KIND_COUNT];
    gather.must_finish = must_finish;
    bool complete = queues_drain(consume);
    release_held(began, first_arrival);
    for (struct route *route = gather.routes; route; route = route->next)
        if (route->block)
            submit(route);
    bool dropped = queues_take_drops(drops);
    for (struct sink *sink = gather.sinks; sink < gather.sinks + CAPTURE_SLOTS; sink++) {
        if (sink->writer)
            write_new_names(sink);
        if (sink->writer && dropped)
            writer_count_drops(sink->writer, drops);
        if (sink->writer && (dropped || writer_backlog_bytes(sink->writer)))
            writer_wake(sink->writer);
    }
    return complete;
}

/* What the captures other than `leaving` ask for. */
static enum intake wanted_intake(unsigned leaving)
{
    enum intake intake = INTAKE_CLOSED;
    for (size_t i = 0; i < CAPTURE_SLOTS; i++)
        if (i != leaving && gather.sinks[i].writer && intake != INTAKE_WAITS)
            intake = gather.sinks[i].callers_wait ? INTAKE_WAITS : INTAKE_DROPS;
    return intake;
}

static void *run_gatherer(void *unused)
{
    (void)unused;
    for (uint64_t trim_due_ns = 0;;) {
        pthread_mutex_lock(&gather.lock);
        bool active = queues_are_open(), complete = !active || gather_round(false);
        pthread_mutex_unlock(&gather.lock);
        uint64_t now = now_ns();
        if (now >= trim_due_ns) {
            pool_trim(false);
            trim_due_ns = now + TRIM_INTERVAL_NS;
        }
        bell_wait(&gather.bell, !active ? NEVER_NS : next_beat_ns(now, complete ? ROUND_NS : BEHIND_ROUND_NS));
    }
    return NULL;
}

static int start_gatherer(struct error *error)
{
    if (gather.started)
        return 0;
    gather.api_routes[0] = find_route(HOST_FOLDER, "unaging.api_event.data");
    gather.api_routes[1] = find_route(HOST_FOLDER, "aging.api_event.data");
    gather.variable_route = find_route(HOST_FOLDER, "unaging.variable.capture_op_info");
    if (!gather.api_routes[0] || !gather.api_routes[1] || !gather.variable_route)
        return error_no_memory(error);
    bell_init(&gather.bell);
    if (queues_init(&gather.bell, error) || thread_start("npuprof-gather", run_gatherer, NULL, error))
        return -1;
    gather.started = true;
    return 0;
}

int gather_attach(unsigned slot, struct writer *writer, bool callers_wait, struct error *error)
{
    names_add_builtin_types();
    pthread_mutex_lock(&gather.lock);
    int result = start_gatherer(error);
    if (result == 0) {
        gather_round(true);
        gather.sinks[slot] = (struct sink){.writer = writer, .callers_wait = callers_wait};
        queues_intake = wanted_intake(CAPTURE_SLOTS);
        bell_ring(&gather.bell);
    }
    pthread_mutex_unlock(&gather.lock);
    return result;
}

void gather_detach(unsigned slot)
{
    pthread_mutex_lock(&gather.lock);
    queues_intake = wanted_intake(slot);
    gather_round(true);
    gather.sinks[slot] = (struct sink){0};
    for (struct route *route = gather.routes; route; route = route->next)
        route->streams[slot] = NULL;
    pthread_mutex_unlock(&gather.lock);
}
