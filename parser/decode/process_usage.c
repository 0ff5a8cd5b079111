/*
 * The usage of each process of the host or of a device: streams named <pid>-CpuUsage.data and <pid>-Memory.data, with
 * rounds of its files in /proc. The layout is from the vendor's published collector, and unconfirmed.
 */
#include "common/text.h"
#include "parser/decode/rounds.h"

#define NAME_KEY "ProcessName:"

struct process_rounds {
    struct rounds rounds;
    uint32_t process; /* its index */
    struct process_reading {
        bool has_own, has_system;
        uint64_t own_jiffies, system_jiffies;
    } now, last;
    bool has_pages;
    double pages[PROCESS_MEMORY_VALUES];
};

/* Settles a line that is not one of /proc: the name, or the round's index and length. */
static int decode_other_line(struct process_rounds *process, struct reader *reader, const char *line)
{
    struct sampling *sampling = process->rounds.sampling;
    if (starts_with(line, "Index:") || starts_with(line, "DataLen:")) {
        reader_skip(reader);
        return 0;
    }
    if (!starts_with(line, NAME_KEY))
        return reader_reject_line(reader, "a process's name, or a line of its files in /proc");
    reader_use(reader);
    /* A process gets another name when it starts a program. The last one is kept. */
    const char *name = line + strlen(NAME_KEY), **kept = &sampling->samples->processes.at[process->process].name;
    if (!*name || (*kept && strcmp(*kept, name) == 0))
        return 0;
    *kept = store_printf(sampling->store, "%s", name);
    return *kept ? 0 : -1;
}

/* The name in /proc/PID/stat may hold anything, so the fields are counted from its last parenthesis. */
static bool parse_own_jiffies(const char *line, uint64_t *jiffies)
{
    enum { FIELDS_BEFORE_TIMES = 11 };
    const char *cursor = strrchr(line, ')');
    uint64_t user, system;
    if (!cursor)
        return false;
    cursor++;
    if (!skip_words(&cursor, FIELDS_BEFORE_TIMES) || !next_u64(&cursor, &user) || !next_u64(&cursor, &system))
        return false;
    return !__builtin_add_overflow(user, system, jiffies);
}

/* The time of guests, which follows these states in /proc/stat, is part of the first two. */
static bool parse_system_jiffies(const char *cursor, uint64_t *jiffies)
{
    enum { STATES = 8 };
    *jiffies = 0;
    for (size_t i = 0; i < STATES; i++) {
        uint64_t spent;
        if (!next_u64(&cursor, &spent) || __builtin_add_overflow(*jiffies, spent, jiffies))
            return false;
    }
    return true;
}

static bool starts_with_digit(const char *line)
{
    return *line >= '0' && *line <= '9';
}

static int decode_cpu_line(struct rounds *rounds, struct reader *reader, const char *line)
{
    struct process_rounds *process = (struct process_rounds *)rounds;
    struct process_reading *now = &process->now;
    if (starts_with_digit(line)) {
        now->has_own = parse_own_jiffies(line, &now->own_jiffies);
        if (!now->has_own)
            return reader_reject_line(reader, "a line of /proc/PID/stat");
    } else if (starts_with(line, "cpu ")) {
        now->has_system = parse_system_jiffies(line + strlen("cpu "), &now->system_jiffies);
        if (!now->has_system)
            return reader_reject_line(reader, "the first line of /proc/stat");
    } else {
        return decode_other_line(process, reader, line);
    }
    reader_use(reader);
    return 0;
}

static int finish_cpu_round(struct rounds *rounds)
{
    struct process_rounds *process = (struct process_rounds *)rounds;
    struct process_reading now = process->now, last = process->last;
    process->now = (struct process_reading){0};
    if (!now.has_own || !now.has_system)
        return 0;
    process->last = now;
    /* Jiffies start again if another process gets the same id. */
    if (!last.has_own || now.own_jiffies < last.own_jiffies || now.system_jiffies < last.system_jiffies)
        last = now;
    return sample_of(rounds->sampling, SAMPLER_PROCESS_CPU, rounds->ns, process->process,
                     (double)(now.own_jiffies - last.own_jiffies), (double)(now.system_jiffies - last.system_jiffies));
}

static int decode_memory_line(struct rounds *rounds, struct reader *reader, const char *line)
{
    enum { STATM_FIELDS = 7 };
    struct process_rounds *process = (struct process_rounds *)rounds;
    uint64_t pages[STATM_FIELDS];
    if (!starts_with_digit(line))
        return decode_other_line(process, reader, line);
    for (size_t i = 0; i < STATM_FIELDS; i++)
        if (!next_u64(&line, &pages[i]))
            return reader_reject_line(reader, "a line of /proc/PID/statm");
    for (size_t i = 0; i < PROCESS_MEMORY_VALUES; i++)
        process->pages[i] = (double)pages[i];
    process->has_pages = true;
    reader_use(reader);
    return 0;
}

static int finish_memory_round(struct rounds *rounds)
{
    struct process_rounds *process = (struct process_rounds *)rounds;
    if (!process->has_pages)
        return 0;
    process->has_pages = false;
    return sample_add(rounds->sampling, SAMPLER_PROCESS_MEMORY, rounds->ns, process->process, process->pages,
                      PROCESS_MEMORY_VALUES);
}

int decode_processes(struct sampling *sampling)
{
    array_each(source, &sampling->folder->sources) {
        const char *ending = source->stem;
        uint64_t pid;
        if (!scan_u64(&ending, &pid) || pid > INT32_MAX)
            continue;
        struct process_rounds process = {.rounds = {.sampling = sampling, .time_key = SYSTEM_TIME_KEY},
                                         .process = (uint32_t)sampling->samples->processes.count};
        if (strcmp(ending, "-CpuUsage.data") == 0) {
            process.rounds.decode = decode_cpu_line;
            process.rounds.finish = finish_cpu_round;
        } else if (strcmp(ending, "-Memory.data") == 0) {
            process.rounds.decode = decode_memory_line;
            process.rounds.finish = finish_memory_round;
        } else {
            continue;
        }
        if (array_add(sampling->store, &sampling->samples->processes, (struct sampled_process){.pid = (uint32_t)pid}) ||
            read_rounds_of(&process.rounds, source))
            return -1;
    }
    return 0;
}
