/* npuprof-sim replay: sends a capture's records through the rings and the report calls, moved to the present. */
#include <stdlib.h>

#include "common/bytes.h"
#include "tools/sim/profapi.h"
#include "tools/sim/program/commands.h"
#include "tools/sim/program/recording.h"
#include "tools/sim/runtime.h"

enum { HOST = 0, NS_PER_S = 1000000000, NS_PER_MS = 1000000, FREQUENCY_BYTES = 888 };

/* The first row whose name is in the stem applies. Times are 64 bits; the first one says when a record is sent. */
static const struct format {
    const char *name;
    uint32_t channel, bytes, times[3];
} formats[] = {
    {".api_event.", HOST, 40, {16, 24}},
    {".compact.", HOST, 64, {16}},
    {".additional.msproftx", HOST, 256, {16, 64, 72}},
    {".additional.", HOST, 256, {16}},
    {"stars_soc.data", CHANNEL_STARS, 64, {8}},
    {"ffts_profile.data", CHANNEL_FFTS_BY_TASK, 128, {120, 112}},
    {"hwts.data", CHANNEL_HWTS, 64, {8}},
    {"aicore.data", CHANNEL_CORE_PMU, 128, {0}},
    {"ts_track.data", CHANNEL_TS_TRACK, 40, {8}},
    {"l2_cache.data", CHANNEL_L2, 72, {0}},
    {"Conv.data", CHANNEL_FREQUENCY, FREQUENCY_BYTES, {0}},
};

struct source {
    const struct recorded_folder *folder;
    const struct format *format;
    bool aging;
    char *next, *end;
};

struct replay {
    struct recording recording;
    struct source sources[(1 + HAL_DEVICES) * MOST_STREAMS];
    size_t source_count;
    int64_t first_ns, last_ns; /* on the recorded clock */
    uint64_t present_ns;       /* where first_ns goes */
};

static bool is_time(uint64_t count)
{
    return count && count != UINT64_MAX;
}

static int64_t recorded_ns(const struct recorded_clock *clock, uint64_t count)
{
    if (!clock->rate_hz)
        return (int64_t)count;
    return (int64_t)(clock->time_ns + ((__int128)count - clock->count) * NS_PER_S / clock->rate_hz);
}

/* Ticks all move by one amount, so device durations stay exact. */
static void move_time(const struct replay *replay, const struct source *source, size_t offset)
{
    const struct recorded_clock *clock = &source->folder->clock;
    uint64_t count = load_u64(source->next, offset);
    if (!is_time(count))
        return;
    if (source->format->channel == HOST) {
        count = rt_timestamp(replay->present_ns + (uint64_t)recorded_ns(clock, count) - (uint64_t)replay->first_ns);
    } else {
        uint64_t first =
            clock->count + (uint64_t)(((__int128)replay->first_ns - clock->time_ns) * clock->rate_hz / NS_PER_S);
        count += vnpu_tick_at(source->folder->device, replay->present_ns) - first;
    }
    put_u64(source->next, offset, count);
}

/* A record without a time is due at once. */
static int64_t due_ns(const struct source *source, const char *record)
{
    uint64_t count = source->format->times[0] ? load_u64(record, source->format->times[0]) : 0;
    return is_time(count) ? recorded_ns(&source->folder->clock, count) : INT64_MIN;
}

static void send_next(const struct replay *replay, struct source *source)
{
    enum { FREQUENCY_ENTRIES = 55, API_BYTES = 40, COMPACT_BYTES = 64, API_END = 24 };
    const struct format *format = source->format;
    for (size_t i = 0; i < COUNT_OF(format->times) && format->times[i]; i++)
        move_time(replay, source, format->times[i]);
    for (size_t i = 0; format->channel == CHANNEL_FREQUENCY && i < MIN(load_u32(source->next, 0), FREQUENCY_ENTRIES);
         i++)
        move_time(replay, source, 8 + 16 * i);
    if (format->channel != HOST)
        vnpu_send(source->folder->device, format->channel, source->next, format->bytes);
    else if (format->bytes == API_BYTES)
        (is_time(load_u64(source->next, API_END)) ? MsprofReportApi : MsprofReportEvent)(source->aging, source->next);
    else
        (format->bytes == COMPACT_BYTES ? MsprofReportCompactInfo
                                        : MsprofReportAdditionalInfo)(source->aging, source->next, format->bytes);
    source->next += format->bytes;
}

static void send_dictionary(char *lines, bool of_types)
{
    for (char *name; (name = strsep(&lines, "\n"));) {
        char *key = strsep(&name, ":");
        unsigned long level = strtoul(key, &key, 10);
        if (name && !of_types)
            MsprofGetHashId(name, strlen(name));
        else if (name && *key == '_')
            MsprofRegTypeInfo((uint16_t)level, (uint32_t)strtoul(key + 1, NULL, 10), name);
    }
}

/* Recorded counters must not be passed off as those of other events. */
static bool counts_same_events(const struct recorded_folder *folder)
{
    struct vnpu_outcome asked;
    vnpu_counted_events(folder->device, &asked);
    for (int side = 0; side <= vnpu_chip()->splits_cores; side++) {
        const struct vnpu_pmu *pmu = side ? &asked.vector : &asked.cube;
        char *cursor = (char *)folder->events[side];
        for (uint32_t i = 0; i < pmu->count; i++, cursor += *cursor == ',')
            if (strtoul(cursor, &cursor, 16) != pmu->events[i])
                return false;
    }
    return true;
}

static void add_source(struct replay *replay, const struct recorded_folder *folder, struct recorded_stream *stream)
{
    const struct format *format = formats;
    while (format < formats + COUNT_OF(formats) && !strstr(stream->stem, format->name))
        format++;
    const char *obstacle = NULL;
    if (format == formats + COUNT_OF(formats) || (format->channel == HOST) != (folder->device == HAL_DEVICES))
        obstacle = "the times in it cannot be moved";
    else if ((format->channel == CHANNEL_FFTS_BY_TASK || format->channel == CHANNEL_CORE_PMU) &&
             !counts_same_events(folder))
        obstacle = "other PMU events are being counted";
    if (obstacle) {
        fprintf(stderr, "npuprof-sim: %s: %s is not replayed: %s\n", folder->path.text, stream->stem, obstacle);
        return;
    }
    struct source *source = &replay->sources[replay->source_count++];
    *source = (struct source){folder, format, starts_with(stream->stem, "aging."), stream->bytes.bytes,
                              stream->bytes.bytes + stream->bytes.length / format->bytes * format->bytes};
    /* What lies before the recorded start was not exported, and stays before the start. */
    for (const char *record = source->next; record < source->end; record += format->bytes) {
        int64_t time_ns = due_ns(source, record);
        if (time_ns >= (int64_t)replay->recording.folders[0].clock.time_ns)
            replay->first_ns = MIN(replay->first_ns, time_ns);
        replay->last_ns = MAX(replay->last_ns, time_ns);
    }
}

static void add_sources(struct replay *replay)
{
    replay->first_ns = INT64_MAX;
    for (size_t i = 0; i < replay->recording.folder_count; i++) {
        struct recorded_folder *folder = &replay->recording.folders[i];
        for (struct recorded_stream *stream = folder->streams; stream < folder->streams + folder->stream_count;
             stream++)
            if (ends_with(stream->stem, "hash_dic") || ends_with(stream->stem, "type_info_dic"))
                send_dictionary(stream->bytes.bytes, ends_with(stream->stem, "type_info_dic"));
            else if (stream->bytes.length)
                add_source(replay, folder, stream);
    }
    replay->first_ns = MIN(replay->first_ns, replay->last_ns);
}

/* Each stream keeps its order. Returns when the next record is due, or INT64_MAX. */
static int64_t send_until(struct replay *replay, int64_t time_ns)
{
    enum { RECORDS_A_TURN = 1024 };
    int64_t next_ns = INT64_MAX;
    for (struct source *source = replay->sources; source < replay->sources + replay->source_count; source++) {
        for (int i = 0; i < RECORDS_A_TURN && source->next < source->end && due_ns(source, source->next) <= time_ns;
             i++)
            send_next(replay, source);
        if (source->next < source->end)
            next_ns = MIN(next_ns, due_ns(source, source->next));
        vnpu_await_reader(source->folder->device);
    }
    return next_ns;
}

static int play(struct replay *replay, bool rush, struct error *error)
{
    const struct recording *recording = &replay->recording;
    rt_keep_quiet();
    unsetenv("ASCEND_RT_VISIBLE_DEVICES");
    if (vnpu_configure(text_string(&recording->settings)))
        return error_set(error, "%s: info.json describes no possible device", recording->folders[1].path.text);
    if (aclInit(NULL))
        return error_set(error, "aclInit failed");
    for (size_t i = 1; i < recording->folder_count; i++)
        aclrtSetDevice((int32_t)recording->folders[i].device);
    if (rt_switches(MODULE_RUNTIME, recording->folders[1].device)) {
        add_sources(replay);
        replay->present_ns = vnpu_now_ns() + NS_PER_MS;
        for (int64_t time_ns = replay->first_ns; time_ns != INT64_MAX;) {
            if (!rush)
                vnpu_sleep_until(replay->present_ns + (uint64_t)(time_ns - replay->first_ns) + NS_PER_MS);
            int64_t next_ns = send_until(replay, time_ns + NS_PER_MS);
            time_ns = MAX(time_ns, next_ns);
        }
    }
    return aclFinalize() ? error_set(error, "aclFinalize failed") : 0;
}

static int run(const struct arguments *arguments)
{
    static struct replay replay;
    struct error error;
    bool failed = recording_read(arguments->operands[0], &replay.recording, &error) ||
                  play(&replay, argument(arguments, "rush"), &error);
    recording_free(&replay.recording);
    return failed ? failure(&error) : EXIT_COMPLETE;
}

const struct command sim_replay_command = {
    .program = "npuprof-sim",
    .name = "replay",
    .operands = "CAPTURE",
    .summary = "Play a capture again, with its times moved to the present.",
    .least_operands = 1,
    .most_operands = 1,
    .flags = (const struct flag[]){RUSH_FLAG, {0}},
    .run = run,
};
