/*
 * The device's daemon, as libtsdclient.so reaches it, and the process that it starts to sample the device's own system.
 * That process reads /proc. It sends each file's text in packets on channel 145, which is listed only if it could greet
 * the host. The counters of the CPUs are asked for and not sent, since they are the text of the device's own perf.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"
#include "tools/sim/driver/driver.h"

enum { SAMPLERS_CAPABILITY = 5, SAMPLERS_PROCESS = 8, SAMPLERS_PID = 4300, FIRST_SAMPLED_PID = 100 };
enum { DAEMON_OK, DAEMON_REFUSED };

uint32_t TsdCapabilityGet(uint32_t id, int32_t kind, bool *answer)
{
    struct device *device = device_lock(id);
    if (!device)
        return DAEMON_REFUSED;
    if (kind == SAMPLERS_CAPABILITY) {
        *answer = settings()->has_os_samplers;
        device->os_samplers.was_asked_for = true;
    }
    device_unlock(device);
    return DAEMON_OK;
}

/* The number of the argument KEY:NUMBER, or 0. */
static uint64_t argument_value(const char *line, const char *key)
{
    const char *place = strstr(line, key);
    return place ? strtoull(place + strlen(key), NULL, 10) : 0;
}

uint32_t TsdProcessOpen(uint32_t id, const struct tsd_launch *launch)
{
    char line[480] = "", start[64];
    for (uint64_t i = 0; i < launch->argument_count; i++)
        snprintf(line + strlen(line), sizeof line - strlen(line), "%.*s,", (int)launch->arguments[i].length,
                 launch->arguments[i].text);
    log_line("launch device=%u arguments=%s", id, line);
    snprintf(start, sizeof start, "adprof,host_pid:%d,dev_id:%u,profiling_period:", getpid(), id);
    struct device *device = device_lock(id);
    if (!device)
        return DAEMON_REFUSED;
    struct os_samplers *samplers = &device->os_samplers;
    bool is_sound = launch->process_type == SAMPLERS_PROCESS && starts_with(line, start) && !samplers->launched_ns;
    if (is_sound) {
        *samplers = (struct os_samplers){.was_asked_for = true, .launched_ns = vnpu_now_ns()};
        if (strstr(line, ",sys_profiling:on,"))
            samplers->totals.period_ms = argument_value(line, ",sys_sampling_interval:");
        if (strstr(line, ",pid_profiling:on,"))
            samplers->processes.period_ms = argument_value(line, ",pid_sampling_interval:");
        *launch->pid = SAMPLERS_PID;
    }
    device_unlock(device);
    return is_sound ? DAEMON_OK : DAEMON_REFUSED;
}

uint32_t TsdGetProcListStatus(uint32_t id, struct tsd_process *processes, uint32_t count)
{
    enum { RUNS, EXITED };
    struct device *device = device_lock(id);
    if (!device)
        return DAEMON_REFUSED;
    for (uint32_t i = 0; i < count; i++)
        processes[i].state = device->os_samplers.launched_ns && processes[i].pid == SAMPLERS_PID ? RUNS : EXITED;
    device_unlock(device);
    return DAEMON_OK;
}

uint32_t ProcessCloseSubProcList(uint32_t id, const struct tsd_process *processes, uint32_t count)
{
    if (count != 1 || processes->pid != SAMPLERS_PID || processes->type != SAMPLERS_PROCESS)
        return DAEMON_REFUSED;
    struct device *device = device_lock(id);
    if (!device)
        return DAEMON_REFUSED;
    device->os_samplers = (struct os_samplers){.was_asked_for = true};
    device_unlock(device);
    log_line("close device=%u", id);
    return DAEMON_OK;
}

/* A round is a head and the text that was read. The packets cut it at any byte. */
static void send_round(struct channel *channel, const char *stem, const struct os_rounds *rounds, const char *text)
{
    enum { MAGIC = 0x5A5A5A5A, VERSION = 0x100, TYPE = 1, BODY_BYTES = 1200, PIECE_BYTES = 300 };
    enum { LENGTH_AT = 24, OFFSET_AT = 32, PIECE_AT = 40, NAME_AT = 1072, NAME_BYTES = 64 };
    const uint32_t head[] = {MAGIC, VERSION, TYPE, BODY_BYTES};
    uint64_t time_ns = channel->started_ns + rounds->count * rounds->period_ms * NS_PER_MS;
    struct text round = {0};
    text_printf(&round, "TimeStamp:%" PRIu64 "\nIndex:%" PRIu64 "\nDataLen:%zu\n%s\n",
                device_uptime_ns(channel->device->id, time_ns), rounds->count, strlen(text), text);
    for (size_t done = 0; done < round.length; done += PIECE_BYTES) {
        char packet[sizeof head + BODY_BYTES] = {0};
        size_t length = MIN(round.length - done, PIECE_BYTES);
        memcpy(packet, head, sizeof head);
        put_u64(packet, LENGTH_AT, length);
        put_i64(packet, OFFSET_AT, -1);
        memcpy(packet + PIECE_AT, text_string(&round) + done, length);
        snprintf(packet + NAME_AT, NAME_BYTES, "data/%s.", stem);
        channel_deliver(channel, packet, sizeof packet);
    }
    text_free(&round);
}

/* In each round, every CPU spends 2 ticks in user code and 1 in the kernel, and idles for 7. */
static void add_cpu_ticks(struct text *text, uint64_t round, uint32_t cpus)
{
    uint64_t ticks = (1000000 + round) * cpus;
    text_printf(text, " %" PRIu64 " 0 %" PRIu64 " %" PRIu64 " 0 0 0 0 0 0\n", 2 * ticks, ticks, 7 * ticks);
}

static uint32_t cpu_count(void)
{
    return 2 + vnpu_chip()->aicpu_cores;
}

static void send_totals(struct channel *channel, const struct os_rounds *rounds)
{
    struct text cpus = {0};
    text_add(&cpus, "cpu ");
    add_cpu_ticks(&cpus, rounds->count, cpu_count());
    for (uint32_t cpu = 0; cpu < cpu_count(); cpu++) {
        text_printf(&cpus, "cpu%u", cpu);
        add_cpu_ticks(&cpus, rounds->count, 1);
    }
    send_round(channel, "SystemCpuUsage.data", rounds, text_string(&cpus));
    text_free(&cpus);
    send_round(channel, "Memory.data", rounds,
               "MemTotal: 4000000 kB\nMemFree: 3000000 kB\nBuffers: 1000 kB\nCached: 200000 kB\nShmem: 3000 kB\n"
               "CommitLimit: 2000000 kB\nCommitted_AS: 500000 kB\nHugePages_Total: 64\nHugePages_Free: 48\n");
}

/* In each round, every process spends 1 tick in user code. */
static void send_process(struct channel *channel, const struct os_rounds *rounds, int pid)
{
    char stem[32];
    struct text stat = {0};
    text_printf(&stat, "%d (worker%d) S 1 %d %d 0 -1 4194560 100 0 0 0 %" PRIu64 " 0 0 0 20 0 1 0 500", pid, pid, pid,
                pid, 50 + rounds->count);
    for (int field = 23; field <= 52; field++)
        text_add(&stat, " 0");
    text_printf(&stat, "\nProcessName:worker%d\ncpu ", pid);
    add_cpu_ticks(&stat, rounds->count, cpu_count());
    snprintf(stem, sizeof stem, "%d-CpuUsage.data", pid);
    send_round(channel, stem, rounds, text_string(&stat));
    text_free(&stat);
    char pages[96];
    snprintf(pages, sizeof pages, "5000 1200 300 10 0 900 0\nProcessName:worker%d\n", pid);
    snprintf(stem, sizeof stem, "%d-Memory.data", pid);
    send_round(channel, stem, rounds, pages);
}

static bool is_due(const struct os_rounds *rounds, uint64_t since_start_us)
{
    return rounds->period_ms && rounds->count * rounds->period_ms * 1000 <= since_start_us;
}

void os_samplers_send(struct channel *channel, uint64_t since_start_us)
{
    struct os_samplers *samplers = &channel->device->os_samplers;
    for (; is_due(&samplers->totals, since_start_us); samplers->totals.count++)
        send_totals(channel, &samplers->totals);
    for (; is_due(&samplers->processes, since_start_us); samplers->processes.count++)
        for (int i = 0; i < settings()->device_processes; i++)
            send_process(channel, &samplers->processes, FIRST_SAMPLED_PID + i);
}
