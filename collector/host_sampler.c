#include "collector/host_sampler.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "channels/descriptors.h"
#include "channels/threads.h"
#include "common/bytes.h"

enum { PROC_FILE_LIMIT = 1 << 20 };

struct host_sampler {
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    struct writer *writer; /* NULL once stopped; the thread then frees all this */
    uint64_t process_samplers, system_samplers, pid, period_ns, index;
};

static int add_file(struct text *sample, const char *path)
{
    struct error ignored;
    return file_read(path, PROC_FILE_LIMIT, sample, &ignored);
}

/* Readers split the line at spaces, which a thread's name may have. */
static void add_thread(struct text *sample, const char *threads, const char *thread)
{
    char path[96];
    size_t start = sample->length;
    snprintf(path, sizeof path, "%s/%.20s/stat", threads, thread);
    if (add_file(sample, path))
        return;
    char *name = strchr(sample->bytes + start, '('), *end = strrchr(sample->bytes + start, ')');
    for (; name && name < end; name++) {
        if ((unsigned char)*name <= ' ' || (unsigned char)*name > '~')
            *name = '_';
    }
}

static int sample_threads(const struct host_sampler *sampler, uint64_t time_ns, struct text *sample)
{
    char threads[48];
    snprintf(threads, sizeof threads, "/proc/%" PRIu64 "/task", sampler->pid);
    struct listing names;
    struct error ignored;
    text_printf(sample, "time %" PRIu64 "\n", time_ns);
    if (add_file(sample, "/proc/uptime") || folder_list(threads, &names, &ignored))
        return -1;
    for (size_t i = 0; i < names.count; i++)
        add_thread(sample, threads, names.names[i]);
    listing_free(&names);
    return 0;
}

static int sample_memory(const struct host_sampler *sampler, uint64_t time_ns, struct text *sample)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%" PRIu64 "/statm", sampler->pid);
    text_printf(sample, "%" PRIu64 " ", time_ns);
    return add_file(sample, path);
}

/* Adds the lines of a file that contain `mark`. */
static int add_lines(struct text *sample, const char *path, const char *mark)
{
    struct text contents = {0};
    int result = add_file(&contents, path);
    const char *line = text_string(&contents);
    for (const char *end = strchr(line, '\n'); end; end = strchr(line, '\n')) {
        if (memmem(line, end - line, mark, strlen(mark)))
            text_append(sample, line, end + 1 - line);
        line = end + 1;
    }
    text_free(&contents);
    return result;
}

static int sample_network(const struct host_sampler *sampler, uint64_t time_ns, struct text *sample)
{
    (void)sampler;
    text_printf(sample, "time %" PRIu64 "\n", time_ns);
    return add_lines(sample, "/proc/net/dev", ":");
}

static int add_packet(const struct host_sampler *sampler, uint64_t time_ns, struct text *sample, const char *path,
                      const char *mark)
{
    struct text body = {0};
    int result = add_lines(&body, path, mark);
    text_printf(sample, "TimeStamp:%" PRIu64 "\nIndex:%" PRIu64 "\nDataLen:%zu\n%s\n", time_ns, sampler->index,
                body.length, text_string(&body));
    text_free(&body);
    return result;
}

static int sample_all_cpus(const struct host_sampler *sampler, uint64_t time_ns, struct text *sample)
{
    return add_packet(sampler, time_ns, sample, "/proc/stat", "cpu");
}

static int sample_all_memory(const struct host_sampler *sampler, uint64_t time_ns, struct text *sample)
{
    return add_packet(sampler, time_ns, sample, "/proc/meminfo", ":");
}

/* In the host's folder, the vendor's parser takes the totals only under these names. */
static const struct source {
    const char *stem;
    bool system_wide;
    enum host_samplers bit;
    int (*sample)(const struct host_sampler *sampler, uint64_t time_ns, struct text *sample);
} sources[] = {
    {.stem = "host_cpu.data", .bit = SAMPLE_CPU, .sample = sample_threads},
    {.stem = "host_mem.data", .bit = SAMPLE_MEMORY, .sample = sample_memory},
    {.stem = "host_network.data", .bit = SAMPLE_NETWORK, .sample = sample_network},
    {.stem = "host_sys_cpu.data", .system_wide = true, .bit = SAMPLE_CPU, .sample = sample_all_cpus},
    {.stem = "host_sys_mem.data", .system_wide = true, .bit = SAMPLE_MEMORY, .sample = sample_all_memory},
};

static bool is_wanted(const struct host_sampler *sampler, const struct source *source)
{
    if (source->system_wide)
        return sampler->system_samplers & source->bit;
    return sampler->process_samplers & source->bit;
}

static void take_sample(struct host_sampler *sampler, const struct source *source)
{
    struct text sample = {0};
    bool failed = source->sample(sampler, read_clock_ns(CLOCK_MONOTONIC_RAW), &sample) || sample.failed;
    pthread_mutex_lock(&sampler->lock);
    if (sampler->writer && failed)
        writer_fault(sampler->writer, FAULT_SAMPLER_FAILED, "%s: cannot read /proc for process %" PRIu64, source->stem,
                     sampler->pid);
    else if (sampler->writer)
        stream_append(writer_stream(sampler->writer, HOST_FOLDER, source->stem, 0), sample.bytes, sample.length);
    pthread_mutex_unlock(&sampler->lock);
    text_free(&sample);
}

static void sampler_free(struct host_sampler *sampler)
{
    pthread_mutex_destroy(&sampler->lock);
    pthread_cond_destroy(&sampler->stopped);
    free(sampler);
}

/* Returns false if the sampler was stopped meanwhile. */
static bool rest_until(struct host_sampler *sampler, uint64_t due_ns)
{
    pthread_mutex_lock(&sampler->lock);
    while (sampler->writer && condition_wait(&sampler->stopped, &sampler->lock, due_ns))
        continue;
    bool is_running = sampler->writer;
    pthread_mutex_unlock(&sampler->lock);
    return is_running;
}

static void *run_sampler(void *argument)
{
    struct host_sampler *sampler = argument;
    descriptors_leave_application();
    uint64_t due_ns = now_ns();
    do {
        for (const struct source *source = sources; source < sources + COUNT_OF(sources); source++) {
            if (is_wanted(sampler, source))
                take_sample(sampler, source);
        }
        sampler->index++;
        /* However many threads there are to read, the sampler rests for half a period. */
        uint64_t earliest_ns = now_ns() + sampler->period_ns / 2;
        due_ns = MAX(due_ns + sampler->period_ns, earliest_ns);
    } while (rest_until(sampler, due_ns));
    sampler_free(sampler);
    return NULL;
}

struct host_sampler *host_sampler_start(const struct options *options, struct writer *writer)
{
    if (!options->process_samplers && !options->system_samplers)
        return NULL;
    struct host_sampler *sampler = malloc(sizeof *sampler);
    if (!sampler) {
        writer_fault(writer, FAULT_SAMPLER_FAILED, "no host samples: out of memory");
        return NULL;
    }
    *sampler = (struct host_sampler){
        .writer = writer,
        .process_samplers = options->process_samplers,
        .system_samplers = options->system_samplers,
        .pid = options->sampled_pid ? options->sampled_pid : (uint64_t)getpid(),
        .period_ns = SECOND_NS / options->sampler_hz,
    };
    pthread_mutex_init(&sampler->lock, NULL);
    condition_init(&sampler->stopped);
    struct error error;
    if (thread_start("npuprof-sample", run_sampler, sampler, &error)) {
        sampler_free(sampler);
        writer_fault(writer, FAULT_SAMPLER_FAILED, "no host samples: %s", error.text);
        return NULL;
    }
    return sampler;
}

void host_sampler_stop(struct host_sampler *sampler)
{
    if (!sampler)
        return;
    pthread_mutex_lock(&sampler->lock);
    sampler->writer = NULL;
    pthread_cond_signal(&sampler->stopped);
    pthread_mutex_unlock(&sampler->lock);
}
