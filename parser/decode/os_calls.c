/* The calls of the profiled process into the operating system, as `perf trace -T` and `ltrace -ttt -T` print them. */
#include "common/text.h"
#include "parser/decode/sampling.h"

#define LONGEST_CALL_NS (366ull * 24 * 3600 * NS_PER_SECOND)

struct tracing {
    struct sampling *sampling;
    struct strings *strings;
    bool has_shift;
    uint64_t shift_ns; /* from perf's clock to CLOCK_MONOTONIC_RAW */
};

struct traced_call {
    enum sample_clock clock;
    uint64_t time, duration_ns, thread;
    const char *name;
};

/* Moves past a prefix, if the text has it. */
static bool skip_prefix(const char **cursor, const char *prefix)
{
    if (!starts_with(*cursor, prefix))
        return false;
    *cursor += strlen(prefix);
    return true;
}

static int add_call(struct tracing *tracing, struct reader *reader, struct traced_call call)
{
    size_t length = strcspn(call.name, "( ");
    if (!length || call.duration_ns > LONGEST_CALL_NS || call.thread > UINT32_MAX)
        return reader_reject_line(reader, "a call with its thread, name and duration");
    int64_t ns = sample_time(reader, call.clock, call.time);
    if (ns == NO_TIME)
        return 0;
    reader_use(reader);
    return array_add(tracing->sampling->store, &tracing->sampling->samples->os_calls,
                     (struct os_call){.start_ns = ns,
                                      .end_ns = ns + (int64_t)call.duration_ns,
                                      .name = intern_bytes(tracing->strings, call.name, length),
                                      .thread = (uint32_t)call.thread});
}

/* perf has a clock of its own. Unless that agrees with the capture's, the first call is taken to be at the start. */
static uint64_t perf_time(struct tracing *tracing, uint64_t time)
{
    const struct folder *folder = tracing->sampling->folder;
    uint64_t start = (uint64_t)(folder->start_ns - folder->monotonic_ns);
    bool inside =
        time >= start && folder->end_ns != NO_TIME && time <= (uint64_t)(folder->end_ns - folder->monotonic_ns);
    if (!tracing->has_shift && !inside)
        tracing->shift_ns = start - time;
    tracing->has_shift = true;
    return time + tracing->shift_ns;
}

/* `<ms> (<ms> ms): [<name>/<thread> ][ ... [continued]: ]<call>(` */
static int decode_perf_line(void *context, struct reader *reader, char *line)
{
    struct tracing *tracing = context;
    struct traced_call call = {.clock = HOST_MONOTONIC_NS, .thread = tracing->sampling->folder->capture->pid};
    const char *cursor = line;
    if (!next_fixed(&cursor, 6, &call.time) || !skip_prefix(&cursor, " (") ||
        !next_fixed(&cursor, 6, &call.duration_ns) || !skip_prefix(&cursor, " ms): ")) {
        reader_skip(reader); /* a call that is continued later, or a remark */
        return 0;
    }
    call.name = cursor;
    const char *slash = memrchr(call.name, '/', strcspn(call.name, "("));
    cursor = slash ? slash + 1 : "";
    if (scan_u64(&cursor, &call.thread))
        call.name = cursor;
    call.name += strspn(call.name, " .");
    skip_prefix(&call.name, "[continued]: ");
    call.time = perf_time(tracing, call.time);
    return add_call(tracing, reader, call);
}

/* `[[pid <thread>] ]<s> <library>-><call>(... <<s>>`, or `<... <call> resumed>` at the time of its end. */
static int decode_ltrace_line(void *context, struct reader *reader, char *line)
{
    struct tracing *tracing = context;
    struct traced_call call = {.clock = WALL_NS, .thread = tracing->sampling->folder->capture->pid};
    const char *cursor = line, *bracket = strrchr(line, '<'), *duration = bracket ? bracket + 1 : "";
    if (skip_prefix(&cursor, "[pid ") && next_u64(&cursor, &call.thread))
        skip_prefix(&cursor, "]");
    if (!next_fixed(&cursor, 9, &call.time) || !next_fixed(&duration, 9, &call.duration_ns) ||
        strcmp(duration, ">") != 0) {
        reader_skip(reader); /* an unfinished call, a signal or a remark */
        return 0;
    }
    const char *arrow = memmem(cursor, strcspn(cursor, "("), "->", 2);
    call.name = arrow ? arrow + 2 : cursor + strspn(cursor, " ");
    if (skip_prefix(&cursor, " <... ")) {
        call.name = cursor;
        call.time -= call.duration_ns;
    }
    return add_call(tracing, reader, call);
}

int decode_os_calls(struct sampling *sampling, struct strings *strings)
{
    struct tracing tracing = {.sampling = sampling, .strings = strings};
    if (read_lines(folder_source(sampling->folder, "host_syscall.data"), decode_perf_line, &tracing) ||
        read_lines(folder_source(sampling->folder, "host_pthreadcall.data"), decode_ltrace_line, &tracing))
        return -1;
    return 0;
}
