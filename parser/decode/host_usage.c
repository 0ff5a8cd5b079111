/* The host's samplers, which copy lines of /proc and of iotop: CPU, memory, network and disk. */
#include <math.h>

#include "common/text.h"
#include "parser/decode/rounds.h"

enum { USUAL_PAGE_BYTES = 4096, USUAL_JIFFIES_PER_SECOND = 100, USUAL_DISK_HZ = 50, MOST_CARDS = 256 };

static uint64_t setting(const json_t *object, const char *key, uint64_t otherwise)
{
    json_int_t value = json_integer_value(json_object_get(object, key));
    return value > 0 ? (uint64_t)value : otherwise;
}

struct thread {
    uint64_t jiffies, last_jiffies;
    int64_t last_ns; /* the round of last_jiffies */
    uint32_t cpu;
};

struct cpu_rounds {
    struct rounds rounds;
    uint64_t uptime_ms, last_uptime_ms; /* 0 until the round gives it */
    struct map thread_of;
    ARRAY(struct thread) threads;
    ARRAY(uint32_t) seen;
    double *busy; /* by CPU; negative if no thread was on it */
    uint32_t cpu_limit;
};

static int decode_cpu_line(struct rounds *rounds, struct reader *reader, const char *line)
{
    enum { WORDS_BEFORE_USER_TIME = 11, WORDS_BEFORE_CPU = 23 };
    struct cpu_rounds *cpu = (struct cpu_rounds *)rounds;
    struct store *store = rounds->sampling->store;
    /* A thread's name may hold blanks and brackets. */
    const char *cursor = line, *fields = strrchr(line, ')');
    uint64_t id, user, system, number;
    if (!fields && !cpu->uptime_ms && next_fixed(&cursor, 3, &number)) {
        cpu->uptime_ms = number;
        reader_use(reader);
        return 0;
    }
    fields = fields ? fields + 1 : "";
    if (!next_u64(&cursor, &id) || !skip_words(&fields, WORDS_BEFORE_USER_TIME) || !next_u64(&fields, &user) ||
        !next_u64(&fields, &system) || !skip_words(&fields, WORDS_BEFORE_CPU) || !next_u64(&fields, &number) ||
        number >= MOST_CPUS)
        return reader_reject_line(reader, "a thread's line of /proc/PID/stat");
    reader_use(reader);
    uint32_t index = map_intern(store, &cpu->thread_of, id, &cpu->threads, (struct thread){.last_ns = NO_TIME});
    if (index == NO_INDEX)
        return -1;
    struct thread *thread = &cpu->threads.at[index];
    thread->jiffies = user + system;
    thread->cpu = (uint32_t)number;
    cpu->cpu_limit = MAX(cpu->cpu_limit, thread->cpu + 1);
    return array_add(store, &cpu->seen, index);
}

static int add_cpu_usage(struct cpu_rounds *cpu)
{
    const struct sampling *sampling = cpu->rounds.sampling;
    double total = 0, jiffies = (double)(cpu->uptime_ms - cpu->last_uptime_ms) / 1000 *
                                (double)setting(sampling->folder->info, "sysClockFreq", USUAL_JIFFIES_PER_SECOND);
    for (uint32_t i = 0; i < cpu->cpu_limit; i++)
        cpu->busy[i] = -1;
    array_each(index, &cpu->seen) {
        const struct thread *thread = &cpu->threads.at[*index];
        if (thread->last_ns != cpu->rounds.last_ns || thread->jiffies < thread->last_jiffies)
            continue;
        double percent = fmin(100 * (double)(thread->jiffies - thread->last_jiffies) / jiffies, 100);
        cpu->busy[thread->cpu] = fmax(cpu->busy[thread->cpu], 0) + percent;
        total += percent;
    }
    /* A thread counts on the CPU that it ran on last, so a sum can pass 100. */
    for (uint32_t i = 0; i < cpu->cpu_limit; i++)
        if (cpu->busy[i] >= 0 && sample_of(sampling, SAMPLER_HOST_CPU, cpu->rounds.last_ns, i, fmin(cpu->busy[i], 100)))
            return -1;
    uint64_t count = sampling->samples->cpu_count;
    return count ? sample_of(sampling, SAMPLER_HOST_CPU, cpu->rounds.last_ns, NO_INDEX, total / (double)count) : 0;
}

static int finish_cpu_round(struct rounds *rounds)
{
    struct cpu_rounds *cpu = (struct cpu_rounds *)rounds;
    /* A round within the same jiffy as the last is left out, and the next one covers its time. */
    if (cpu->uptime_ms > cpu->last_uptime_ms && cpu->seen.count) {
        if (rounds->last_ns != NO_TIME && add_cpu_usage(cpu))
            return -1;
        array_each(index, &cpu->seen) {
            cpu->threads.at[*index].last_jiffies = cpu->threads.at[*index].jiffies;
            cpu->threads.at[*index].last_ns = rounds->ns;
        }
        rounds->last_ns = rounds->ns;
        cpu->last_uptime_ms = cpu->uptime_ms;
    }
    cpu->uptime_ms = cpu->seen.count = 0;
    return 0;
}

int decode_host_cpu(struct sampling *sampling)
{
    struct cpu_rounds cpu = {.rounds = {sampling, "time ", decode_cpu_line, .finish = finish_cpu_round},
                             .busy = store_alloc(sampling->store, MOST_CPUS, sizeof *cpu.busy)};
    sampling->samples->cpu_count = setting(sampling->folder->info, "cpuNums", 0);
    if (!cpu.busy)
        return -1;
    int result = read_rounds(&cpu.rounds, "host_cpu.data");
    store_free(sampling->store, cpu.busy);
    return result;
}

static int decode_memory_line(void *context, struct reader *reader, char *line)
{
    const struct sampling *sampling = context;
    const char *cursor = line;
    uint64_t time, pages, resident_pages;
    if (!next_u64(&cursor, &time) || !next_u64(&cursor, &pages) || !next_u64(&cursor, &resident_pages))
        return reader_reject_line(reader, "a time, then /proc/PID/statm");
    int64_t ns = sample_time(reader, HOST_MONOTONIC_NS, time);
    if (ns == NO_TIME)
        return 0;
    reader_use(reader);
    /* Only our collector says how large a page is; many Arm hosts have 64 KB. */
    double kilobytes =
        (double)resident_pages * (double)setting(sampling->folder->info, "pageSize", USUAL_PAGE_BYTES) / 1024;
    double total = (double)sampling->samples->memory_kilobytes;
    return sample_of(sampling, SAMPLER_HOST_MEMORY, ns, 0, percent_or_nan(kilobytes, total), kilobytes);
}

int decode_host_memory(struct sampling *sampling)
{
    sampling->samples->memory_kilobytes = setting(sampling->folder->info, "memoryTotal", 0);
    return read_lines(folder_source(sampling->folder, "host_mem.data"), decode_memory_line, sampling);
}

struct card {
    const char *name;
    double bytes_per_second;
    uint64_t bytes; /* received and sent */
    int64_t seen_ns;
};

struct network_rounds {
    struct rounds rounds;
    ARRAY(struct card) cards;
    double bytes, bytes_per_second; /* in this round, of the cards that were in the last one too */
    bool counted;
};

/* NULL for the loopback, or another interface without a speed. Where none has one, as in a container, all count. */
static struct card *find_card(struct network_rounds *network, const char *name, size_t length)
{
    struct store *store = network->rounds.sampling->store;
    array_each(card, &network->cards)
        if (strlen(card->name) == length && starts_with(name, card->name))
            return card;
    if (network->rounds.sampling->samples->network_kilobytes_per_second > 0 || starts_with(name, "lo:") ||
        network->cards.count == MOST_CARDS)
        return NULL;
    struct card card = {.name = store_printf(store, "%.*s", (int)length, name), .seen_ns = NO_TIME};
    if (!card.name || array_add(store, &network->cards, card))
        return NULL;
    return array_last(&network->cards);
}

static int decode_network_line(struct rounds *rounds, struct reader *reader, const char *line)
{
    enum { WORDS_BEFORE_SENT = 7 };
    struct network_rounds *network = (struct network_rounds *)rounds;
    const char *name = line + strspn(line, " "), *colon = strrchr(line, ':'), *cursor = colon ? colon + 1 : "";
    uint64_t received, sent;
    if (!next_u64(&cursor, &received) || !skip_words(&cursor, WORDS_BEFORE_SENT) || !next_u64(&cursor, &sent))
        return reader_reject_line(reader, "a line of /proc/net/dev");
    struct card *card = find_card(network, name, (size_t)(colon - name));
    if (!card) {
        reader_skip(reader);
        return 0;
    }
    if (card->seen_ns == rounds->last_ns && received + sent >= card->bytes) {
        network->bytes += (double)(received + sent - card->bytes);
        network->bytes_per_second += card->bytes_per_second;
        network->counted = true;
    }
    card->bytes = received + sent;
    card->seen_ns = rounds->ns;
    reader_use(reader);
    return 0;
}

static int finish_network_round(struct rounds *rounds)
{
    struct network_rounds *network = (struct network_rounds *)rounds;
    int result = 0;
    if (rounds->last_ns != NO_TIME && rounds->ns > rounds->last_ns && network->counted) {
        double rate = per_second(network->bytes, rounds->ns - rounds->last_ns);
        result = sample_of(rounds->sampling, SAMPLER_HOST_NETWORK, rounds->last_ns, 0,
                           percent_or_nan(rate, network->bytes_per_second), rate / 1024);
    }
    rounds->last_ns = rounds->ns;
    network->bytes = network->bytes_per_second = 0;
    network->counted = false;
    return result;
}

int decode_host_network(struct sampling *sampling)
{
    struct network_rounds network = {
        .rounds = {sampling, "time ", decode_network_line, .finish = finish_network_round}};
    const json_t *cards = json_object_get(sampling->folder->info, "netCard");
    for (size_t i = 0; i < json_array_size(cards); i++) {
        const json_t *entry = json_array_get(cards, i);
        struct card card = {.name = json_string_value(json_object_get(entry, "netCardName")),
                            .bytes_per_second = (double)setting(entry, "speed", 0) * 1e6 / 8,
                            .seen_ns = NO_TIME};
        if (card.name && card.bytes_per_second > 0 && array_add(sampling->store, &network.cards, card))
            return -1;
        sampling->samples->network_kilobytes_per_second += card.bytes_per_second / 1024;
    }
    return read_rounds(&network.rounds, "host_network.data");
}

/* iotop's lines have no usable time: they follow the line `start_time <ns>` at a known rate. */
struct disk {
    struct sampling *sampling;
    int64_t next_ns, period_ns;
};

static bool next_disk_rate(const char **cursor, double *kilobytes)
{
    static const char units[] = "BKMGT";
    uint64_t thousandths;
    if (!next_fixed(cursor, 3, &thousandths))
        return false;
    *cursor += strspn(*cursor, " ");
    const char *unit = strchr(units, **cursor);
    if (!unit || !*unit)
        return false;
    *kilobytes = ldexp((double)thousandths / 1000, 10 * (int)(unit - units - 1));
    return starts_with(*cursor + 1, "/s") && skip_words(cursor, 1);
}

static int decode_disk_line(void *context, struct reader *reader, char *line)
{
    struct disk *disk = context;
    const char *cursor = line;
    uint64_t number;
    double read, written;
    if (!skip_words(&cursor, 1) || !next_u64(&cursor, &number)) {
        reader_skip(reader); /* totals and titles */
        return 0;
    }
    if (starts_with(line, "start_time ")) {
        const struct folder *folder = disk->sampling->folder;
        if (!number || number > (uint64_t)(INT64_MAX / 2) - (uint64_t)folder->monotonic_ns)
            return reader_reject_line(reader, "start_time, then nanoseconds");
        disk->next_ns = folder->monotonic_ns + (int64_t)number;
        reader_use(reader);
        return 0;
    }
    if (disk->next_ns == NO_TIME)
        return reader_reject_line(reader, "a start_time line before it");
    int64_t ns = disk->next_ns;
    disk->next_ns += disk->period_ns;
    if (!skip_words(&cursor, 2) || !next_disk_rate(&cursor, &read) || !next_disk_rate(&cursor, &written))
        return reader_reject_line(reader, "a process's line of iotop");
    if (sample_time(reader, WALL_NS, (uint64_t)ns) == NO_TIME)
        return 0;
    reader_use(reader);
    /* Without delay accounting in the kernel, iotop has a word in place of the percentages. */
    bool known = !strstr(cursor, "unavailable") && skip_words(&cursor, 2) && next_fixed(&cursor, 3, &number);
    return sample_of(disk->sampling, SAMPLER_HOST_DISK, ns, 0, known ? (double)number / 1000 : NAN, read, written);
}

int decode_host_disk(struct sampling *sampling)
{
    struct disk disk = {
        .sampling = sampling,
        .next_ns = NO_TIME,
        .period_ns = (int64_t)(NS_PER_SECOND / setting(sampling->folder->sample, "host_disk_freq", USUAL_DISK_HZ))};
    return read_lines(folder_source(sampling->folder, "host_disk.data"), decode_disk_line, &disk);
}
