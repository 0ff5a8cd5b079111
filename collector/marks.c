#include "collector/marks.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "collector/names.h"
#include "collector/queues.h"
#include "common/bytes.h"
#include "common/layout.h"

#define DEFAULT_DOMAIN "default"
/* The tags of marks on a stream. A range has one at each end. */
enum { TAG_MARK = 11, TAG_RANGE = 12 };
enum { STEP_API_TYPE = 11, STAMP_TAG = 120, RANGE_BUCKETS = 256 };

/* A mark or a range on the host. A long text takes several records, whose pieces count up. */
struct tx_record {
    uint16_t magic, level;
    uint32_t type, reporting_thread, data_bytes;
    uint64_t time;
    uint16_t is_extended, piece, padding[2], stamp_magic, stamp_tag;
    uint32_t pid, thread, category, event;
    int32_t payload_type;
    uint64_t payload, start, end, id, domain;
    int32_t text_type;
    char text[MARK_TEXT_BYTES];
};
_Static_assert(sizeof(struct tx_record) == ADDITIONAL_BYTES && offsetof(struct tx_record, text) == 100, "layout");

struct domain {
    struct domain *next;
    atomic_bool is_wanted;
    uint64_t hash;
    char name[];
};

struct range {
    struct range *next;
    struct mark mark;
    char text[];
};

static struct {
    pthread_mutex_t lock;
    atomic_bool on, default_is_wanted;
    _Atomic uint64_t last_id;
    char included[LIST_TEXT_BYTES], excluded[LIST_TEXT_BYTES];
    struct domain *domains;
    struct range *ranges[RANGE_BUCKETS];
} marks = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool is_wanted(const char *name)
{
    if (*marks.included)
        return list_has(marks.included, name, strlen(name));
    return !list_has(marks.excluded, name, strlen(name));
}

void marks_configure(const struct options *options)
{
    marks.on = options;
    if (!options)
        return;
    pthread_mutex_lock(&marks.lock);
    memcpy(marks.included, options->included_domains, LIST_TEXT_BYTES);
    memcpy(marks.excluded, options->excluded_domains, LIST_TEXT_BYTES);
    marks.default_is_wanted = is_wanted(DEFAULT_DOMAIN);
    for (struct domain *domain = marks.domains; domain; domain = domain->next)
        domain->is_wanted = is_wanted(domain->name);
    pthread_mutex_unlock(&marks.lock);
}

bool marks_are_on(void)
{
    return queues_are_open() && marks.on;
}

static struct domain *find_or_add_domain(const char *name, uint64_t hash)
{
    for (struct domain *known = marks.domains; known; known = known->next)
        if (strcmp(known->name, name) == 0)
            return known;
    struct domain *domain = calloc(1, sizeof *domain + strlen(name) + 1);
    if (!domain)
        return NULL;
    memcpy(domain->name, name, strlen(name) + 1);
    domain->hash = hash;
    domain->is_wanted = is_wanted(name);
    domain->next = marks.domains;
    marks.domains = domain;
    return domain;
}

/* The vendor refuses the same names. */
struct domain *domain_create(const char *name)
{
    if (!name || !*name || strlen(name) >= LIST_TEXT_BYTES || strcmp(name, DEFAULT_DOMAIN) == 0)
        return NULL;
    uint64_t hash = names_intern(name, strlen(name));
    pthread_mutex_lock(&marks.lock);
    struct domain *domain = find_or_add_domain(name, hash);
    pthread_mutex_unlock(&marks.lock);
    return domain;
}

const char *domain_name(const struct domain *domain)
{
    return domain->name;
}

bool domain_is_on(const struct domain *domain)
{
    if (!marks_are_on())
        return false;
    if (!domain)
        return marks.default_is_wanted;
    return domain->is_wanted;
}

/* The runtime may have been loaded without adding to the global scope. We never load it ourselves. */
static void *runtime_function(const char *name, void *_Atomic *cache)
{
    if (!*cache)
        *cache = dlsym(RTLD_DEFAULT, name);
    if (*cache)
        return *cache;
    void *runtime = dlopen("libruntime.so", RTLD_LAZY | RTLD_NOLOAD);
    if (runtime)
        *cache = dlsym(runtime, name);
    return *cache;
}

/* The runtime queues a task on the stream, which comes back with the device's time on the ts_track channel. */
static int mark_stream(uint64_t index, uint16_t tag, void *stream)
{
    static void *_Atomic cache;
    const uint64_t no_model = UINT32_MAX;
    int (*trace)(uint64_t, uint64_t, uint16_t, void *) = runtime_function("rtProfilerTraceEx", &cache);
    if (!trace)
        return 0;
    return trace(index, no_model, tag, stream);
}

void device_synchronize(void)
{
    static void *_Atomic cache;
    int (*synchronize)(void) = runtime_function("rtDeviceSynchronize", &cache);
    if (synchronize)
        synchronize();
}

static uint32_t own_thread(void)
{
    static FAST_THREAD_LOCAL uint32_t id;
    if (!id)
        id = thread_id();
    return id;
}

struct mark mark_now(enum mark_event event, const struct domain *domain, void *stream)
{
    struct mark mark = {
        .event = event,
        .thread = own_thread(),
        .start = host_timestamp(),
        .id = ++marks.last_id,
        .domain = domain ? domain->hash : names_intern(DEFAULT_DOMAIN, strlen(DEFAULT_DOMAIN)),
        .stream = stream,
    };
    mark.end = mark.start;
    if (stream)
        mark_stream(mark.id, event == EVENT_RANGE ? TAG_RANGE : TAG_MARK, stream);
    return mark;
}

/* A piece ends between characters, since the vendor's parser decodes each on its own. */
static size_t piece_length(const char *text)
{
    size_t length = strnlen(text, MARK_TEXT_BYTES - 1);
    for (int backed = 0; backed < 3 && (text[length] & 0xC0) == 0x80; backed++)
        length--;
    return length;
}

void mark_report(const struct mark *mark, const char *text)
{
    struct tx_record record = {
        .magic = HOST_MAGIC,
        .level = LEVEL_TX,
        .reporting_thread = mark->thread,
        .data_bytes = ADDITIONAL_BYTES - HOST_HEADER_BYTES,
        .time = mark->start,
        .is_extended = !mark->is_stamp,
        .pid = getpid(),
        .thread = mark->thread,
        .category = mark->category,
        .event = mark->event,
        .payload_type = mark->payload_type,
        .payload = mark->payload,
        .start = mark->start,
        .end = mark->end,
        .id = mark->id,
        .domain = mark->domain,
    };
    if (mark->is_stamp) {
        record.stamp_magic = HOST_MAGIC;
        record.stamp_tag = STAMP_TAG;
    }
    do {
        size_t length = piece_length(text);
        memset(record.text, 0, sizeof record.text);
        memcpy(record.text, text, length);
        queue_put(KIND_ADDITIONAL, true, &record, sizeof record);
        text += length;
        record.piece++;
    } while (*text && record.piece != 0);
}

uint64_t range_begin(struct mark mark, const char *text)
{
    struct range *range = malloc(sizeof *range + strlen(text) + 1);
    if (!range)
        return 0;
    range->mark = mark;
    memcpy(range->text, text, strlen(text) + 1);
    pthread_mutex_lock(&marks.lock);
    range->next = marks.ranges[mark.id % RANGE_BUCKETS];
    marks.ranges[mark.id % RANGE_BUCKETS] = range;
    pthread_mutex_unlock(&marks.lock);
    return mark.id;
}

bool range_end(uint64_t id)
{
    pthread_mutex_lock(&marks.lock);
    struct range **link = &marks.ranges[id % RANGE_BUCKETS];
    while (*link && (*link)->mark.id != id)
        link = &(*link)->next;
    struct range *range = *link;
    if (range)
        *link = range->next;
    pthread_mutex_unlock(&marks.lock);
    if (!range)
        return false;
    if (queues_are_open()) {
        range->mark.end = host_timestamp();
        if (range->mark.stream)
            mark_stream(id, TAG_RANGE, range->mark.stream);
        mark_report(&range->mark, range->text);
    }
    free(range);
    return true;
}

/* Like the vendor, it also reports a call that spans the mark, from which a parser learns the step's thread. */
int step_mark(uint64_t index, uint16_t tag, void *stream)
{
    if (!queues_are_open())
        return 0;
    char record[API_BYTES] = {0};
    put_u16(record, HOST_MAGIC_AT, HOST_MAGIC);
    put_u16(record, HOST_LEVEL_AT, LEVEL_NODE);
    put_u32(record, HOST_TYPE_AT, STEP_API_TYPE);
    put_u32(record, HOST_THREAD_AT, own_thread());
    put_u64(record, API_ITEM_AT, tag);
    put_u64(record, HOST_TIME_AT, host_timestamp());
    int status = mark_stream(index, tag, stream);
    put_u64(record, API_END_AT, host_timestamp());
    if (status == 0)
        queue_put(KIND_API, true, record, sizeof record);
    return status;
}
