/* Tells a capture that is still being recorded from one whose process was killed. Both lack their end_info. */
#include <time.h>
#include <unistd.h>

#include "parser/capture/cross_checks.h"

/* When a process began, in nanoseconds since boot. False if there is none, or only its remains. */
static bool read_start_ns(uint32_t pid, int64_t *start_ns)
{
    enum { LARGEST_STAT_FILE = 4096, FIELDS_FROM_STATE_TO_START = 19 };
    char path[32];
    struct text stat = {0};
    uint64_t ticks = 0;
    snprintf(path, sizeof path, "/proc/%u/stat", pid);
    /* The name may hold anything, so the fields are counted from the bracket that ends it. */
    const char *field = file_read(path, LARGEST_STAT_FILE, &stat, &(struct error){0}) ? NULL : strrchr(stat.bytes, ')');
    bool is_alive = field && field[1] == ' ' && field[2] != 'Z';
    for (int i = 0; is_alive && i <= FIELDS_FROM_STATE_TO_START; i++) {
        field = strchr(field + 1, ' ');
        is_alive = field;
    }
    if (is_alive) {
        field++;
        is_alive = scan_u64(&field, &ticks);
    }
    text_free(&stat);
    *start_ns = (int64_t)ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
    return is_alive;
}

static int64_t now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

/* A process that began after the collection has only inherited its pid. */
bool is_being_recorded(const struct folder *folder)
{
    char host_name[HOST_NAME_MAX + 1] = "";
    const char *stated = json_string_value(json_object_get(folder->info, "hostname"));
    int64_t since_boot_ns;
    if (!stated || gethostname(host_name, sizeof host_name - 1) || strcmp(stated, host_name) != 0 ||
        !read_start_ns(folder->pid, &since_boot_ns))
        return false;
    return now_ns(CLOCK_REALTIME) - now_ns(CLOCK_BOOTTIME) + since_boot_ns <= folder->start_ns + NS_PER_SECOND;
}
