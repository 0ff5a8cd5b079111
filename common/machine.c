#include "common/machine.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#include "common/bytes.h"
#include "common/files.h"

enum { MOST_THREADS = 256, SMALL_FILE_BYTES = 1 << 16, LIMIT_BYTES_A_THREAD = 32 << 20 };

/* Reads up to `count` numbers from the start of a kernel file. Returns how many there were. */
static size_t read_numbers(const char *folder, const char *name, uint64_t *numbers, size_t count)
{
    struct path path;
    struct error ignored;
    struct text text = {0};
    size_t found = 0;
    if (!path_format(&path, &ignored, "%s/%s", folder, name) &&
        !file_read(path.text, SMALL_FILE_BYTES, &text, &ignored))
        for (const char *c = text_string(&text); found < count && scan_u64(&c, &numbers[found]); c += *c == ' ')
            found++;
    text_free(&text);
    return found;
}

static uint64_t memory_limit_in(const char *folder)
{
    uint64_t bytes;
    bool limited =
        read_numbers(folder, "memory.max", &bytes, 1) || read_numbers(folder, "memory.limit_in_bytes", &bytes, 1);
    return limited ? bytes : UINT64_MAX;
}

static uint64_t core_limit_in(const char *folder)
{
    uint64_t quota[2];
    bool limited =
        read_numbers(folder, "cpu.max", quota, 2) == 2 ||
        (read_numbers(folder, "cpu.cfs_quota_us", quota, 1) && read_numbers(folder, "cpu.cfs_period_us", quota + 1, 1));
    return limited && quota[1] ? (quota[0] + quota[1] - 1) / quota[1] : UINT64_MAX;
}

/* The tightest limit from this process's cgroup up to the root, in either version of the hierarchy. */
static uint64_t cgroup_limit(const char *controller, uint64_t (*limit_in)(const char *folder))
{
    static const char root[] = "/sys/fs/cgroup";
    struct error ignored;
    struct text text = {0};
    uint64_t limit = UINT64_MAX;
    char *rest = NULL;
    if (!file_read("/proc/self/cgroup", SMALL_FILE_BYTES, &text, &ignored))
        rest = text.bytes;
    for (char *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        struct path folder;
        if (!line || (*controllers && !strstr(controllers, controller)) ||
            path_format(&folder, &ignored, "%s%s%s%s", root, *controllers ? "/" : "", controllers, line))
            continue;
        for (; strlen(folder.text) >= strlen(root); *strrchr(folder.text, '/') = '\0') {
            uint64_t here = limit_in(folder.text);
            limit = MIN(limit, here);
        }
    }
    text_free(&text);
    return limit;
}

unsigned machine_cores(void)
{
    cpu_set_t allowed;
    long cores;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        cores = CPU_COUNT(&allowed);
    else
        cores = sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t limit = cgroup_limit("cpu", core_limit_in);
    limit = MIN(limit, (uint64_t)cores);
    return (unsigned)MAX(1, MIN(limit, MOST_THREADS));
}

size_t machine_memory_bytes(void)
{
    uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t limit = cgroup_limit("memory", memory_limit_in);
    return MIN(physical, limit);
}

size_t resident_file_bytes(void)
{
    uint64_t pages[3];
    if (read_numbers("/proc/self", "statm", pages, 3) != 3)
        return 0;
    return pages[2] * (size_t)sysconf(_SC_PAGESIZE);
}

/* Not getrusage's figure, which begins at that of the program that started this one. */
size_t peak_resident_bytes(void)
{
    static const char title[] = "\nVmHWM:";
    struct error ignored;
    struct text status = {0};
    uint64_t kib = 0;
    const char *line = NULL;
    if (!file_read("/proc/self/status", SMALL_FILE_BYTES, &status, &ignored))
        line = strstr(text_string(&status), title);
    if (line) {
        line += strlen(title) + strspn(line + strlen(title), " \t");
        scan_u64(&line, &kib);
    }
    text_free(&status);
    return kib << 10;
}

/* A thread has buffers, and can bring in some 20 MB of a temporary file before the trimmer gets a core. */
unsigned jobs_within(unsigned wanted, size_t memory_limit)
{
    unsigned jobs = wanted ? wanted : machine_cores();
    return memory_limit ? (unsigned)MIN(jobs, MAX(memory_limit / LIMIT_BYTES_A_THREAD, 1)) : jobs;
}

struct loop {
    int (*work)(void *context, size_t index);
    void *context;
    size_t count;
    atomic_size_t next;
    atomic_bool failed;
};

static void *run_loop(void *context)
{
    struct loop *loop = context;
    for (size_t index; !loop->failed && (index = loop->next++) < loop->count;)
        if (loop->work(loop->context, index))
            loop->failed = true;
    return NULL;
}

int parallel_for(unsigned jobs, size_t count, int (*work)(void *context, size_t index), void *context)
{
    struct loop loop = {.work = work, .context = context, .count = count};
    pthread_t threads[MOST_THREADS];
    size_t started = 0, wanted = MIN(MIN(jobs, count), MOST_THREADS);
    /* A thread that cannot be made only leaves more work for the others. */
    while (started + 1 < wanted && pthread_create(&threads[started], NULL, run_loop, &loop) == 0)
        started++;
    run_loop(&loop);
    while (started)
        pthread_join(threads[--started], NULL);
    return loop.failed ? -1 : 0;
}
