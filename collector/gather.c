#include "collector/gather.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "channels/drain.h"
#include "collector/descriptions.h"
#include "collector/names.h"
#include "collector/queues.h"
#include "common/bytes.h"
#include "common/layout.h"
#include "common/text.h"

#define ROUND_NS (100 * MILLISECOND_NS)
#define BEHIND_ROUND_NS (5 * MILLISECOND_NS)
#define TRIM_INTERVAL_NS (500 * MILLISECOND_NS)
enum { DICTIONARY_PIECE_BYTES = 64 << 10, TYPE_NAME_LIMIT = 100, DESCRIPTIONS_BETWEEN_CHECKS = 16 };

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
    void (*_Atomic handed_over)(void);
    _Atomic clockid_t cpu_clock;
    bool started, must_finish;
    struct sink {
        struct writer *writer;
        bool callers_wait;
        const struct name *last_written[DICTIONARY_COUNT];
        const struct description *last_description;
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

/* Writes some of the names that the capture lacks. Returns false when there are none, or no memory. */
static bool write_some_names(struct sink *sink, enum dictionary dictionary)
{
    static const char *const stems[DICTIONARY_COUNT] = {
        [DICTIONARY_STRINGS] = "unaging.additional.hash_dic",
        [DICTIONARY_TYPES] = "unaging.additional.type_info_dic",
        [DICTIONARY_FORMATS] = "unaging.additional.data_format_dic",
    };
    struct text lines = {0};
    const struct name *last = sink->last_written[dictionary];
    while (lines.length < DICTIONARY_PIECE_BYTES && names_after(dictionary, last)) {
        last = names_after(dictionary, last);
        add_line(&lines, dictionary, last);
    }
    bool has_lines = lines.length && !lines.failed;
    if (has_lines) {
        struct stream *stream = writer_stream(sink->writer, HOST_FOLDER, stems[dictionary], STREAM_DICTIONARY);
        stream_append(stream, lines.bytes, lines.length);
        sink->last_written[dictionary] = last;
    }
    text_free(&lines);
    return has_lines;
}

static void write_new_names(struct sink *sink)
{
    for (enum dictionary dictionary = 0; dictionary < DICTIONARY_COUNT; dictionary++)
        while (write_some_names(sink, dictionary))
            continue;
}

/* The first capture takes the route's block, and any other gets a copy. */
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
    if (!route->block)
        route->block = block_take(SHARE_ALWAYS);
    if (!route->block) {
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
    for (struct route *known = gather.routes; known; known = known->next)
        if (strcmp(known->stem, stem) == 0)
            return known;
    struct route *route = malloc(sizeof *route);
    if (!route)
        return NULL;
    *route = (struct route){
        .next = gather.routes,
        .folder = folder,
        .aging = !starts_with(stem, "unaging."),
        /* A release must follow its allocation, whichever threads reported them. */
        .by_time = ends_with(stem, ".task_memory_info"),
    };
    snprintf(route->stem, sizeof route->stem, "%s", stem);
    gather.routes = route;
    return route;
}

static struct route *new_typed_route(struct entry entry, uint16_t level, const char *type_name)
{
    const struct driver *driver = driver_get(NULL);
    /* Where the application runs on the chip itself, the AI CPU reports like a component of the host. */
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
    if (!*route)
        *route = new_typed_route(entry, level, type->text);
    return *route;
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
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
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
        if (!sink->writer)
            continue;
        size_t backlog_bytes = writer_backlog_bytes(sink->writer);
        if (backlog_bytes > most_bytes / 8)
            writer_wake(sink->writer);
        behind |= backlog_bytes > most_bytes;
    }
    return behind;
}

static struct route *route_of(struct entry entry, const char *record)
{
    switch (entry.kind) {
    case KIND_API:
    case KIND_EVENT:
        return gather.api_routes[entry.aging];
    case KIND_VARIABLE:
        return gather.variable_route;
    default:
        return typed_route(entry, record);
    }
}

/* The two events of a call may come from two threads, and are paired by their order. */
static void sort_record(struct entry entry, const char *record)
{
    struct route *route = route_of(entry, record);
    if (!route)
        queues_count_drop(entry.kind);
    else if (entry.kind == KIND_EVENT || route->by_time)
        hold(route, entry, record);
    else
        append(route, entry, record, entry.size);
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
        /* Most records are calls, and a copy of a known size is much faster. */
        if (entry.kind == KIND_API)
            append(gather.api_routes[entry.aging], entry, record, API_BYTES);
        else
            sort_record(entry, record);
    }
    return true;
}

/* Each capture goes through the descriptions from the first. Returns false if some were left for later. */
static bool sort_new_descriptions(unsigned slot)
{
    struct sink *sink = &gather.sinks[slot];
    for (size_t count = 0;; count++) {
        const struct description *description = descriptions_after(sink->last_description);
        if (!description)
            return true;
        if (count % DESCRIPTIONS_BETWEEN_CHECKS == 0 && !gather.must_finish && is_behind())
            return false;
        struct entry entry = {.size = description->size, .kind = description->kind, .withheld = ~(1u << slot)};
        sort_record(entry, description->record);
        sink->last_description = description;
    }
}

/* Returns false if records were left for later. */
static bool gather_round(bool must_finish)
{
    uint64_t began = host_timestamp(), first_arrival = gather.arrivals, drops[KIND_COUNT];
    gather.must_finish = must_finish;
    bool complete = true;
    for (unsigned slot = 0; slot < CAPTURE_SLOTS; slot++)
        if (gather.sinks[slot].writer)
            complete &= sort_new_descriptions(slot);
    complete &= queues_drain(consume);
    release_held(began, first_arrival);
    for (struct route *route = gather.routes; route; route = route->next)
        if (route->block)
            submit(route);
    bool dropped = queues_take_drops(drops);
    for (struct sink *sink = gather.sinks; sink < gather.sinks + CAPTURE_SLOTS; sink++) {
        if (!sink->writer)
            continue;
        write_new_names(sink);
        if (dropped)
            writer_count_drops(sink->writer, drops);
        if (dropped || writer_backlog_bytes(sink->writer))
            writer_wake(sink->writer);
    }
    return complete;
}

/* What the captures other than `leaving` ask for. */
static enum intake wanted_intake(unsigned leaving)
{
    enum intake intake = INTAKE_CLOSED;
    for (size_t i = 0; i < CAPTURE_SLOTS; i++) {
        if (i == leaving || !gather.sinks[i].writer)
            continue;
        if (gather.sinks[i].callers_wait)
            return INTAKE_WAITS;
        intake = INTAKE_DROPS;
    }
    return intake;
}

/* Returns when the next round is due. */
static uint64_t run_round(void)
{
    uint64_t due_ns = NEVER_NS;
    pthread_mutex_lock(&gather.lock);
    if (queues_are_open()) {
        uint64_t period_ns = ROUND_NS;
        if (!gather_round(false))
            period_ns = BEHIND_ROUND_NS;
        due_ns = next_beat_ns(now_ns(), period_ns);
    }
    pthread_mutex_unlock(&gather.lock);
    return due_ns;
}

static void *run_gatherer(void *unused)
{
    (void)unused;
    clockid_t cpu_clock;
    pthread_getcpuclockid(pthread_self(), &cpu_clock);
    gather.cpu_clock = cpu_clock;
    for (uint64_t trim_due_ns = 0;;) {
        /* The round comes first, so that its records are written even if the work gets stuck. */
        void (*work)(void) = gather.handed_over;
        uint64_t round_due_ns = run_round();
        notices_print();
        if (work) {
            work();
            gather.handed_over = NULL;
        }
        if (now_ns() >= trim_due_ns) {
            pool_trim(false);
            trim_due_ns = now_ns() + TRIM_INTERVAL_NS;
        }
        queues_wait(round_due_ns);
    }
    return NULL;
}

void gather_hand_over(void (*work)(void))
{
    gather.handed_over = work;
    queues_wake_gatherer();
}

bool gather_has_work(void)
{
    return gather.handed_over;
}

/* Until the thread has begun, this reads clock 0, the wall clock, so it counts as running. */
uint64_t gather_cpu_ns(void)
{
    return read_clock_ns(gather.cpu_clock);
}

static int start_gatherer(struct error *error)
{
    gather.api_routes[false] = find_route(HOST_FOLDER, "unaging.api_event.data");
    gather.api_routes[true] = find_route(HOST_FOLDER, "aging.api_event.data");
    gather.variable_route = find_route(HOST_FOLDER, "unaging.variable.capture_op_info");
    if (!gather.api_routes[false] || !gather.api_routes[true] || !gather.variable_route)
        return error_no_memory(error);
    if (queues_init(error) || thread_start("npuprof-gather", run_gatherer, NULL, error))
        return -1;
    return 0;
}

int gather_start(struct error *error)
{
    pthread_mutex_lock(&gather.lock);
    if (!gather.started)
        gather.started = start_gatherer(error) == 0;
    bool started = gather.started;
    pthread_mutex_unlock(&gather.lock);
    return started ? 0 : -1;
}

/* The captures that ran when these descriptions came have them. A later one may never get them. */
static void count_dropped_descriptions(struct writer *writer)
{
    uint64_t counts[KIND_COUNT];
    uint64_t sum = descriptions_dropped(counts);
    if (sum == 0)
        return;
    writer_count_drops(writer, counts);
    writer_fault(writer, FAULT_DESCRIPTIONS_DROPPED,
                 "%" PRIu64 " records of graphs that were loaded earlier could not be kept, so their kernels may be "
                 "missing; they may take half as much memory as --buffer-size, so raise that",
                 sum);
}

void gather_attach(unsigned slot, struct writer *writer, bool callers_wait)
{
    names_add_builtin_types();
    pthread_mutex_lock(&gather.lock);
    /* What was reported until now belongs only to the captures that run already. */
    gather_round(true);
    gather.sinks[slot] = (struct sink){.writer = writer, .callers_wait = callers_wait};
    queues_intake = wanted_intake(CAPTURE_SLOTS);
    pthread_mutex_unlock(&gather.lock);
    count_dropped_descriptions(writer);
    queues_wake_gatherer();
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
