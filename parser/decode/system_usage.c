/* The totals of a whole system, the host's or a device's own: rounds of /proc/stat and /proc/meminfo. */
#include <math.h>

#include "common/text.h"
#include "parser/decode/rounds.h"

/* The columns of /proc/stat. The time of guests, which follows, is part of the first two. */
enum { USER, NICE, SYSTEM, IDLE, IO_WAIT, IRQ, SOFT_IRQ, STEAL, STATES };

struct cpu_rounds {
    struct rounds rounds;
    struct cpu {
        uint64_t jiffies[STATES];
        bool seen;
    } * cpus;
    double spent[CPU_ROLES][STATES]; /* in this round */
};

static bool is_listed(const struct folder *folder, const char *key, uint64_t cpu)
{
    const char *list =
        json_string_value(json_object_get(json_array_get(json_object_get(folder->info, "DeviceInfo"), 0), key));
    for (uint64_t listed; list && next_u64(&list, &listed); list += *list == ',')
        if (listed == cpu)
            return true;
    return false;
}

enum cpu_role cpu_role_of(const struct folder *folder, uint64_t cpu)
{
    if (folder->device_id == NO_INDEX)
        return CPU_OF_HOST;
    if (is_listed(folder, "ctrl_cpu", cpu))
        return CPU_CONTROL;
    if (is_listed(folder, "ai_cpu", cpu))
        return CPU_AI;
    return CPU_ROLES;
}

static int decode_cpu_line(struct rounds *rounds, struct reader *reader, const char *line)
{
    struct cpu_rounds *all = (struct cpu_rounds *)rounds;
    const char *cursor = starts_with(line, "cpu") ? line + strlen("cpu") : "";
    struct cpu now = {.seen = true};
    uint64_t number;
    enum cpu_role role = CPU_ROLES;
    if (scan_u64(&cursor, &number) && number < MOST_CPUS)
        role = cpu_role_of(rounds->sampling->folder, number);
    if (role == CPU_ROLES) {
        reader_skip(reader); /* the round's index and length, and the sum of all CPUs */
        return 0;
    }
    for (size_t i = 0; i < STATES; i++)
        if (!next_u64(&cursor, &now.jiffies[i]))
            return reader_reject_line(reader, "a CPU's line of /proc/stat");
    reader_use(reader);
    struct cpu *cpu = &all->cpus[number];
    for (size_t i = 0; i < STATES && cpu->seen; i++)
        all->spent[role][i] += (double)(now.jiffies[i] - MIN(cpu->jiffies[i], now.jiffies[i]));
    *cpu = now;
    return 0;
}

static int finish_cpu_round(struct rounds *rounds)
{
    struct cpu_rounds *all = (struct cpu_rounds *)rounds;
    for (uint32_t role = 0; role < CPU_ROLES; role++) {
        const double *spent = all->spent[role];
        double total = 0;
        for (size_t i = 0; i < STATES; i++)
            total += spent[i];
        if (total > 0 && sample_of(rounds->sampling, SAMPLER_SYSTEM_CPU, rounds->ns, role, spent[USER], spent[SYSTEM],
                                   spent[IO_WAIT], spent[IRQ], spent[SOFT_IRQ], spent[IDLE], total))
            return -1;
    }
    memset(all->spent, 0, sizeof all->spent);
    return 0;
}

int decode_system_cpu(struct sampling *sampling)
{
    const char *stem =
        folder_source(sampling->folder, "host_sys_cpu.data") ? "host_sys_cpu.data" : "SystemCpuUsage.data";
    if (!folder_source(sampling->folder, stem))
        return 0;
    struct cpu_rounds all = {.rounds = {sampling, SYSTEM_TIME_KEY, decode_cpu_line, finish_cpu_round},
                             .cpus = store_alloc(sampling->store, MOST_CPUS, sizeof *all.cpus)};
    if (!all.cpus)
        return -1;
    int result = read_rounds(&all.rounds, stem);
    store_free(sampling->store, all.cpus);
    return result;
}

struct memory_rounds {
    struct rounds rounds;
    double values[SYSTEM_MEMORY_VALUES];
};

static int decode_memory_line(struct rounds *rounds, struct reader *reader, const char *line)
{
    static const char *const keys[SYSTEM_MEMORY_VALUES] = {
        "MemTotal:",    "MemFree:",      "Buffers:",         "Cached:",        "Shmem:",
        "CommitLimit:", "Committed_AS:", "HugePages_Total:", "HugePages_Free:"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (!starts_with(line, keys[i]))
            continue;
        const char *cursor = line + strlen(keys[i]);
        uint64_t value;
        if (!next_u64(&cursor, &value))
            return reader_reject_line(reader, "a line of /proc/meminfo");
        ((struct memory_rounds *)rounds)->values[i] = (double)value;
        reader_use(reader);
        return 0;
    }
    reader_skip(reader);
    return 0;
}

static void forget_memory(struct memory_rounds *memory)
{
    for (size_t i = 0; i < SYSTEM_MEMORY_VALUES; i++)
        memory->values[i] = NAN;
}

static int finish_memory_round(struct rounds *rounds)
{
    struct memory_rounds *memory = (struct memory_rounds *)rounds;
    int result =
        sample_add(rounds->sampling, SAMPLER_SYSTEM_MEMORY, rounds->ns, 0, memory->values, SYSTEM_MEMORY_VALUES);
    forget_memory(memory);
    return result;
}

int decode_system_memory(struct sampling *sampling)
{
    struct memory_rounds memory = {.rounds = {sampling, SYSTEM_TIME_KEY, decode_memory_line, finish_memory_round}};
    forget_memory(&memory);
    return read_rounds(&memory.rounds,
                       folder_source(sampling->folder, "host_sys_mem.data") ? "host_sys_mem.data" : "Memory.data");
}
