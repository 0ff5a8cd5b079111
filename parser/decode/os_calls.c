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
                     (struct os_call){ns, ns + (int64_t)call.duration_ns,
                                      intern_bytes(tracing->strings, call.name, length), (uint32_t)call.thread});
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
    static const char resumed[] = "[continued]: ", after_duration[] = " ms): ";
    struct tracing *tracing = context;
    struct traced_call call = {HOST_MONOTONIC_NS, .thread = tracing->sampling->folder->capture->pid};
    const char *cursor = line;
    if (!next_fixed(&cursor, 6, &call.time) || !starts_with(cursor, " (") || !(cursor += 2) ||
        !next_fixed(&cursor, 6, &call.duration_ns) || !starts_with(cursor, after_duration)) {
        reader_skip(reader); /* a call that is continued later, or a remark */
        return 0;
    }
    call.name = cursor + strlen(after_duration);
    const char *slash = memrchr(call.name, '/', strcspn(call.name, "("));
    cursor = slash ? slash + 1 : "";
    if (scan_u64(&cursor, &call.thread))
        call.name = cursor;
    call.name += strspn(call.name, " .");
    call.name += starts_with(call.name, resumed) ? strlen(resumed) : 0;
    call.time = perf_time(tracing, call.time);
    return add_call(tracing, reader, call);
}

/* `[[pid <thread>] ]<s> <library>-><call>(... <<s>>`, or `<... <call> resumed>` at the time of its end. */
static int decode_ltrace_line(void *context, struct reader *reader, char *line)
{
    static const char thread[] = "[pid ", resumed[] = " <... ";
    struct tracing *tracing = context;
    struct traced_call call = {WALL_NS, .thread = tracing->sampling->folder->capture->pid};
    const char *cursor = line, *bracket = strrchr(line, '<'), *duration = bracket ? bracket + 1 : "";
    if (starts_with(line, thread) && (cursor += strlen(thread)) && next_u64(&cursor, &call.thread))
        cursor += *cursor == ']';
    if (!next_fixed(&cursor, 9, &call.time) || !next_fixed(&duration, 9, &call.duration_ns) ||
        strcmp(duration, ">") != 0) {
        reader_skip(reader); /* an unfinished call, a signal or a remark */
        return 0;
    }
    const char *arrow = memmem(cursor, strcspn(cursor, "("), "->", 2);
    call.name = arrow ? arrow + 2 : cursor + strspn(cursor, " ");
    if (starts_with(cursor, resumed)) {
        call.name = cursor + strlen(resumed);
        call.time -= call.duration_ns;
    }
    return add_call(tracing, reader, call);
}

int decode_os_calls(struct sampling *sampling, struct strings *strings)
{
    struct tracing tracing = {sampling, .strings = strings};
    return -(read_lines(folder_source(sampling->folder, "host_syscall.data"), decode_perf_line, &tracing) ||
             read_lines(folder_source(sampling->folder, "host_pthreadcall.data"), decode_ltrace_line, &tracing));
}
