#include "channels/os_samplers.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "channels/aicpu_handshake.h"
#include "common/bytes.h"
#include "common/text.h"

#define DAEMON_CLIENT "libtsdclient.so"
#define EVENT_GROUP "prof_adprof_grp"

/* The daemon's numbers. */
enum { CAPABILITY_SAMPLERS = 5, PROCESS_SAMPLERS = 8, PROCESS_RUNS = 0, PROCESS_UNKNOWN = 0xFF };

struct daemon_argument {
    const char *text;
    uint64_t length;
};

struct daemon_launch {
    uint32_t process_type;
    const void *variables;
    uint64_t variable_count;
    const char *path;
    uint64_t path_length;
    const struct daemon_argument *arguments;
    uint64_t argument_count;
    int32_t *pid;
};

struct daemon_process {
    int32_t pid;
    uint32_t type, state;
};

static struct {
    uint32_t (*capability)(uint32_t device, int32_t kind, uint64_t answer_address);
    uint32_t (*launch)(uint32_t device, struct daemon_launch *launch);
    uint32_t (*states)(uint32_t device, struct daemon_process *processes, uint32_t count);
    uint32_t (*close)(uint32_t device, const struct daemon_process *processes, uint32_t count);
    struct error error; /* why they are not all there */
} client;

/* CANN's libraries may open their logs as they load, so this is done with the application's descriptors. */
static void load_client(void)
{
    void *library = dlopen(DAEMON_CLIENT, RTLD_LAZY | RTLD_NODELETE);
    if (!library) {
        error_write(&client.error, 0, "%s (source CANN's set_env.sh)", dlerror());
        return;
    }
    client.capability = dlsym(library, "TsdCapabilityGet");
    client.launch = dlsym(library, "TsdProcessOpen");
    client.states = dlsym(library, "TsdGetProcListStatus");
    client.close = dlsym(library, "ProcessCloseSubProcList");
    if (!client.capability || !client.launch || !client.states || !client.close)
        error_write(&client.error, 0, "this CANN's " DAEMON_CLIENT " cannot start them");
}

enum { MOST_ARGUMENTS = 16 };

struct command_line {
    char texts[MOST_ARGUMENTS][64];
    struct daemon_argument arguments[MOST_ARGUMENTS];
    size_t count;
};

static void add_argument(struct command_line *line, const char *format, ...) PRINTF_LIKE(2);
static void add_argument(struct command_line *line, const char *format, ...)
{
    char *text = line->texts[line->count];
    va_list list;
    va_start(list, format);
    vsnprintf(text, sizeof *line->texts, format, list);
    va_end(list);
    line->arguments[line->count++] = (struct daemon_argument){.text = text, .length = strlen(text)};
}

/* The process takes the first three by their places. It runs until its channel stops, whatever period it is told. */
static void make_command_line(struct command_line *line, uint32_t physical_id,
                              const struct os_sampler_settings *settings)
{
    add_argument(line, "adprof");
    add_argument(line, "host_pid:%d", getpid());
    add_argument(line, "dev_id:%u", physical_id);
    add_argument(line, "profiling_period:-1");
    if (settings->counters_period_ms) {
        add_argument(line, "cpu_profiling:on");
        add_argument(line, "aiCtrlCpuProfiling:on");
        add_argument(line, "ai_ctrl_cpu_profiling_events:" DEVICE_CPU_EVENTS);
        add_argument(line, "cpu_sampling_interval:%u", settings->counters_period_ms);
        add_argument(line, "hscb:%s", settings->counts_bus ? "on" : "off");
    }
    if (settings->totals_period_ms) {
        add_argument(line, "sys_profiling:on");
        add_argument(line, "sys_sampling_interval:%u", settings->totals_period_ms);
    }
    if (settings->processes_period_ms) {
        add_argument(line, "pid_profiling:on");
        add_argument(line, "pid_sampling_interval:%u", settings->processes_period_ms);
    }
}

static int find_physical_id(uint32_t device, uint32_t *id, struct error *error)
{
    const struct driver *driver = driver_get(NULL);
    int status = driver->physical_id ? driver->physical_id(device, id) : DRIVER_UNSUPPORTED;
    if (status == DRIVER_UNSUPPORTED)
        *id = device;
    else if (status)
        return error_set(error, "the driver gives no physical id: %s (%d)", driver_status_text(status), status);
    return 0;
}

static int launch_process(uint32_t device, const struct os_sampler_settings *settings, int32_t *pid,
                          struct error *error)
{
    uint32_t physical_id;
    if (find_physical_id(device, &physical_id, error))
        return -1;
    struct command_line line = {0};
    make_command_line(&line, physical_id, settings);
    struct daemon_process process = {.type = PROCESS_SAMPLERS, .state = PROCESS_UNKNOWN};
    struct daemon_launch launch = {.process_type = PROCESS_SAMPLERS,
                                   .arguments = line.arguments,
                                   .argument_count = line.count,
                                   .pid = &process.pid};
    uint32_t status = client.launch(device, &launch);
    if (status)
        return error_set(error, "the device's daemon refused to start them (%u)", status);
    status = client.states(device, &process, 1);
    if (status || process.state != PROCESS_RUNS) {
        client.close(device, &process, 1);
        return error_set(error, "their process does not run (status %u, state %u)", status, process.state);
    }
    *pid = process.pid;
    return 0;
}

enum launch_result os_samplers_launch(uint32_t device, const struct os_sampler_settings *settings, int32_t *pid,
                                      struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_client);
    if (*client.error.text) {
        *error = client.error;
        return LAUNCH_UNSUPPORTED;
    }
    bool is_capable = false;
    if (client.capability(device, CAPABILITY_SAMPLERS, (uintptr_t)&is_capable) || !is_capable) {
        error_write(error, 0, "the device's daemon does not have them");
        return LAUNCH_UNSUPPORTED;
    }
    /* The process gives up if it finds no group to greet. */
    int status = event_group_hold(device, EVENT_GROUP);
    if (status) {
        error_write(error, 0, "cannot make their event group: %s (%d)", driver_status_text(status), status);
        return LAUNCH_FAILED;
    }
    if (launch_process(device, settings, pid, error) == 0)
        return LAUNCH_DONE;
    event_groups_release(device);
    return LAUNCH_FAILED;
}

void os_samplers_close(uint32_t device, int32_t pid)
{
    client.close(device, &(struct daemon_process){.pid = pid, .type = PROCESS_SAMPLERS, .state = PROCESS_RUNS}, 1);
    event_groups_release(device);
}

enum { MAGIC_AT = 0, PIECE_LENGTH_AT = 24, PIECE_AT = 40, PIECE_LIMIT = 1032, NAME_AT = 1072, NAME_BYTES = 64 };

/* The device does not get to choose where we write: a stem is one of these, and a process's begins with its id. */
static bool is_known_stem(const char *stem)
{
    static const char *const of_system[] = {"SystemCpuUsage.data", "Memory.data", "ai_ctrl_cpu.data",
                                            "aicpu.hscb.data"};
    uint64_t pid;
    if (scan_u64(&stem, &pid))
        return strcmp(stem, "-CpuUsage.data") == 0 || strcmp(stem, "-Memory.data") == 0;
    for (size_t i = 0; i < COUNT_OF(of_system); i++)
        if (strcmp(stem, of_system[i]) == 0)
            return true;
    return false;
}

/* A name is data/STEM.TAG, with a tag that is empty. Returns NULL for what is not a packet of a known file. */
static const char *stem_of(const char *packet, char name[NAME_BYTES + 1])
{
    static const char folder[] = "data/";
    const uint32_t magic = 0x5A5A5A5A;
    if (load_u32(packet, MAGIC_AT) != magic || load_u64(packet, PIECE_LENGTH_AT) > PIECE_LIMIT)
        return NULL;
    memcpy(name, packet + NAME_AT, NAME_BYTES);
    name[NAME_BYTES] = '\0';
    char *tag = strrchr(name, '.');
    if (!tag || !starts_with(name, folder))
        return NULL;
    *tag = '\0';
    return is_known_stem(name + strlen(folder)) ? name + strlen(folder) : NULL;
}

void os_samplers_unpack(struct stream *rest, uint32_t device, const char *packets, size_t length)
{
    struct writer *writer = stream_writer(rest);
    for (size_t at = 0; at < length; at += OS_PACKET_BYTES) {
        const char *packet = packets + at;
        size_t packet_bytes = MIN(length - at, OS_PACKET_BYTES);
        char name[NAME_BYTES + 1];
        const char *stem = packet_bytes == OS_PACKET_BYTES ? stem_of(packet, name) : NULL;
        struct stream *file = stem ? writer_stream(writer, device, stem, STREAM_ONE_OF_MANY) : NULL;
        if (file) {
            stream_append(file, packet + PIECE_AT, load_u64(packet, PIECE_LENGTH_AT));
            continue;
        }
        stream_append(rest, packet, packet_bytes);
        writer_fault(writer, FAULT_CHANNEL_FAILED,
                     "device %u: channel %d sent what is no packet of a known file; it is kept in adprof.data", device,
                     OS_SAMPLERS_CHANNEL);
    }
}
