/* Verbs that report host records directly. A record's last eight bytes count its thread's records of that kind. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tests/apps/scripted.h"

enum {
    MAGIC = 0x5A5A,
    ACL_LEVEL = 20000,
    NODE_LEVEL = 10000,
    COMPACT_TYPE = 900,
    ADDITIONAL_TYPE = 901,
    MEMORY_TYPE = 6
};
enum { THREAD_LIMIT = 256, LONG_RECORD_BYTES = 1000 };

static struct producer {
    pthread_t thread;
    uint32_t id;
    uint64_t count;
} producers[THREAD_LIMIT];
static size_t producer_count;
static atomic_bool stopping;

static void *fill(char *record, size_t size, uint16_t level, uint32_t type, uint32_t thread, uint64_t serial)
{
    memset(record, 0, size);
    put_u16(record, 0, MAGIC);
    put_u16(record, 2, level);
    put_u32(record, 4, type);
    put_u32(record, 8, thread);
    put_u32(record, 12, size > 256 ? (uint32_t)size - 24 : 0);
    put_u64(record, 16, MsprofSysCycleTime());
    put_u64(record, 24, load_u64(record, 16) + 1);
    put_u64(record, size - 8, serial);
    return record;
}

static void report_api(uint32_t thread, uint64_t serial)
{
    char record[40];
    if (MsprofReportApi(1, fill(record, sizeof record, ACL_LEVEL, 1, thread, serial)))
        abort();
}

static void *report_every_kind(void *argument)
{
    const struct producer *self = argument;
    char record[LONG_RECORD_BYTES];
    for (uint64_t i = 0; i < self->count; i++) {
        report_api(self->id, i);
        fill(record, 40, ACL_LEVEL, 2, self->id, i);
        put_u64(record, 24, UINT64_MAX);
        if (MsprofReportEvent(1, record) ||
            MsprofReportCompactInfo(1, fill(record, 64, NODE_LEVEL, COMPACT_TYPE, self->id, i), 64) ||
            MsprofReportAdditionalInfo(0, fill(record, 256, NODE_LEVEL, ADDITIONAL_TYPE, self->id, i), 256) ||
            MsprofReportAdditionalInfo(0, fill(record, sizeof record, NODE_LEVEL, 0, self->id, i), sizeof record))
            abort();
    }
    return NULL;
}

static void *report_until_stopped(void *argument)
{
    const struct producer *self = argument;
    for (uint64_t i = 0; !stopping; i++) {
        char name[32];
        MsprofGetHashId(name, (size_t)snprintf(name, sizeof name, "name%" PRIu64, i % 500));
        report_api(self->id, i);
        if (i % 16 == 0)
            usleep(100);
    }
    return NULL;
}

/* The threads take turns, so the true order of their records is known. */
static void *report_memory_in_turns(void *argument)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    static uint64_t serial;
    const struct producer *self = argument;
    char record[256];
    for (uint64_t i = 0; i < self->count; i++) {
        pthread_mutex_lock(&turn);
        MsprofReportAdditionalInfo(1, fill(record, sizeof record, NODE_LEVEL, MEMORY_TYPE, self->id, serial++), 256);
        pthread_mutex_unlock(&turn);
        usleep(50);
    }
    return NULL;
}

/* THREADS:COUNT */
static void start_threads(const char *argument, void *(*run)(void *))
{
    for (uint64_t i = 0; i < number(argument, 0); i++) {
        struct producer *producer = &producers[producer_count++];
        *producer = (struct producer){.id = (uint32_t)producer_count, .count = number(argument, 1)};
        CHECK(pthread_create(&producer->thread, NULL, run, producer));
    }
}

static void join(const char *unused)
{
    (void)unused;
    stopping = true;
    while (producer_count)
        pthread_join(producers[--producer_count].thread, NULL);
    stopping = false;
}

static void every_kind(const char *argument)
{
    CHECK(MsprofRegTypeInfo(NODE_LEVEL, COMPACT_TYPE, "test_compact"));
    CHECK(MsprofRegTypeInfo(NODE_LEVEL, ADDITIONAL_TYPE, "../test additional"));
    start_threads(argument, report_every_kind);
    join(NULL);
}

/* Prints whether a record of so many bytes was taken. */
static void long_record(const char *argument)
{
    static char record[1 << 17];
    uint32_t size = (uint32_t)MIN(number(argument, 0), sizeof record);
    puts(MsprofReportAdditionalInfo(0, fill(record, size, NODE_LEVEL, 0, 1, 0), size) ? "refused" : "taken");
}

static void memory_events(const char *argument)
{
    start_threads(argument, report_memory_in_turns);
    join(NULL);
}

static void background(const char *argument)
{
    start_threads(argument, report_until_stopped);
}

static void burst(const char *count)
{
    static uint64_t serial;
    for (uint64_t left = number(count, 0); left; left--)
        report_api(0, serial++);
}

static void print_hash(const char *text)
{
    printf("%" PRIu64 "\n", MsprofGetHashId(text, strlen(text)));
}

/* One record, then the text as the AI CPU sends its names. */
static void send_aicpu_names(const char *text)
{
    enum { AICPU_CHANNEL = 143, AICPU_LEVEL = 6000 };
    char records[3][256];
    for (size_t i = 0; i < COUNT_OF(records); i++)
        memset((char *)fill(records[i], 256, AICPU_LEVEL, 0, 0, 0) + 24, 0, 8);
    snprintf(records[1] + 24, 232, "###drv_hashdata###%s", text);
    snprintf(records[2] + 24, 232, "last name");
    while (!vnpu_send(0, AICPU_CHANNEL, records, sizeof records))
        usleep(1000);
}

const struct verb producer_verbs[] = {
    {"burst", burst},
    {"every-kind", every_kind},
    {"memory-events", memory_events},
    {"background", background},
    {"join", join},
    {"hash", print_hash},
    {"aicpu-names", send_aicpu_names},
    {"long-record", long_record},
    {0},
};
