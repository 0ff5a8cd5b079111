/*
 * The PMU samplers of a device's own CPUs. For the control and AI CPUs the stream is the output of `perf script`, as
 * the vendor's collector calls it; the scheduler's CPU has records, whose layouts are from the vendor's published
 * parser. All are unconfirmed. No source ties their times to another clock, so the samples are summed as they are read.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "common/text.h"
#include "parser/decode/sampling.h"

#define UNKNOWN_FUNCTION "unknown"

/* Arm's number for the cycle counter. Its event numbers have 16 bits. */
enum { EVENT_CYCLES = 0x11, EVENT_LIMIT = 1 << 16 };

struct cpu_sums {
    struct sampling *sampling;
    struct strings names;
    struct map events, functions[CPU_ROLES]; /* to indexes in the samples' arrays */
    uint64_t of_other_cpus;                  /* samples */
    /* Of perf's present sample. */
    enum { IN_NO_SAMPLE, BEFORE_FIRST_FRAME, AMONG_OTHER_FRAMES } place;
    enum cpu_role role;
    uint64_t cycles, losses;
};

static int64_t saturating_sum(int64_t sum, uint64_t count)
{
    return count > (uint64_t)(INT64_MAX - sum) ? INT64_MAX : sum + (int64_t)count;
}

static int add_event(struct cpu_sums *sums, enum cpu_role role, uint32_t event, uint64_t count)
{
    struct samples *samples = sums->sampling->samples;
    uint32_t index = map_intern(sums->sampling->store, &sums->events, (uint64_t)role * EVENT_LIMIT + event,
                                &samples->cpu_events, (struct cpu_event){.role = role, .event = event});
    if (index == NO_INDEX)
        return -1;
    samples->cpu_events.at[index].count = saturating_sum(samples->cpu_events.at[index].count, count);
    return 0;
}

static int add_cycles(struct cpu_sums *sums, enum cpu_role role, const char *function, const char *module,
                      uint64_t cycles)
{
    if (!cycles)
        return 0;
    struct samples *samples = sums->sampling->samples;
    string_id function_id = intern(&sums->names, function), module_id = intern(&sums->names, module);
    struct cpu_function first = {
        .role = role, .name = string_of(&sums->names, function_id), .module = string_of(&sums->names, module_id)};
    uint32_t index = map_intern(sums->sampling->store, &sums->functions[role], (uint64_t)function_id << 32 | module_id,
                                &samples->cpu_functions, first);
    if (index == NO_INDEX)
        return -1;
    samples->cpu_functions.at[index].cycles = saturating_sum(samples->cpu_functions.at[index].cycles, cycles);
    return 0;
}

static size_t hex_digits(const char *text)
{
    return strspn(text, "0123456789abcdefABCDEF");
}

/* The line that opens a sample: `name pid/tid [cpu] seconds: count event:`. */
struct perf_head {
    uint64_t cpu, count, event;
    char *rest; /* a frame, if perf recorded no stack */
};

/* The event is a raw one: `r11`, or `raw 0x11` from an older perf. */
static bool parse_head_at(const char *cursor, char *line, struct perf_head *head)
{
    enum { MOST_EVENT_DIGITS = 15 };
    uint64_t us;
    if (!scan_u64(&cursor, &head->cpu) || *cursor++ != ']' || !next_fixed(&cursor, 6, &us) || *cursor++ != ':' ||
        !next_u64(&cursor, &head->count))
        return false;
    cursor += strspn(cursor, " ");
    if (*cursor != 'r')
        return false;
    cursor += starts_with(cursor, "raw 0x") ? strlen("raw 0x") : strlen("r");
    size_t digits = hex_digits(cursor);
    if (!digits || digits > MOST_EVENT_DIGITS || cursor[digits] != ':')
        return false;
    head->event = strtoull(cursor, NULL, 16);
    head->rest = line + (cursor - line) + strcspn(cursor, " ");
    return true;
}

/* A thread's name may hold anything, so each bracket is tried. */
static bool parse_head(char *line, struct perf_head *head)
{
    for (const char *bracket = strchr(line, '['); bracket; bracket = strchr(bracket + 1, '['))
        if (parse_head_at(bracket + 1, line, head))
            return true;
    return false;
}

/* Splits `address function+0xoffset (module)` in place. Functions of C++ have blanks and parentheses of their own. */
static bool parse_frame(char *line, const char **function, const char **module)
{
    char *address = line + strspn(line, " \t"), *name = address + hex_digits(address), *end = line + strlen(line);
    if (name == address || *name != ' ' || end[-1] != ')')
        return false;
    char *opening = end - 1;
    for (size_t depth = 1; depth;) {
        if (--opening <= name + 1)
            return false;
        depth += *opening == ')';
        depth -= *opening == '(';
    }
    end[-1] = opening[-1] = '\0';
    name += strspn(name, " ");
    char *offset = strrchr(name, '+');
    if (offset && starts_with(offset, "+0x"))
        *offset = '\0';
    *function = strcmp(name, "[unknown]") == 0 ? UNKNOWN_FUNCTION : name;
    *module = opening + 1;
    return true;
}

/* The cycles of a sample without a frame still count, so that the shares of the others are right. */
static int end_sample(struct cpu_sums *sums)
{
    bool has_no_frame = sums->place == BEFORE_FIRST_FRAME;
    sums->place = IN_NO_SAMPLE;
    return has_no_frame ? add_cycles(sums, sums->role, UNKNOWN_FUNCTION, "[unknown]", sums->cycles) : 0;
}

static int take_first_frame(struct cpu_sums *sums, const char *function, const char *module)
{
    sums->place = AMONG_OTHER_FRAMES;
    return add_cycles(sums, sums->role, function, module, sums->cycles);
}

static int begin_sample(struct cpu_sums *sums, struct reader *reader, const struct perf_head *head)
{
    if (!reader_check_below(reader, "event", head->event, EVENT_LIMIT))
        return 0;
    sums->role = cpu_role_of(sums->sampling->folder, head->cpu);
    if (sums->role == CPU_ROLES) {
        sums->of_other_cpus++;
        reader_skip(reader);
        return 0;
    }
    reader_use(reader);
    sums->place = BEFORE_FIRST_FRAME;
    sums->cycles = head->event == EVENT_CYCLES ? head->count : 0;
    sums->losses = reader->losses;
    if (add_event(sums, sums->role, (uint32_t)head->event, head->count))
        return -1;
    const char *function, *module;
    return parse_frame(head->rest, &function, &module) ? take_first_frame(sums, function, module) : 0;
}

static int decode_perf_line(void *context, struct reader *reader, char *line)
{
    struct cpu_sums *sums = context;
    struct perf_head head;
    const char *function, *module;
    if (parse_head(line, &head))
        return end_sample(sums) ? -1 : begin_sample(sums, reader, &head);
    if (!parse_frame(line, &function, &module)) {
        reader_reject_line(reader, "a sample of perf script, or a frame of its stack");
        return end_sample(sums);
    }
    /* After a gap, a frame may be of another sample. */
    if (sums->place != BEFORE_FIRST_FRAME || reader->losses != sums->losses) {
        reader_skip(reader);
        return end_sample(sums);
    }
    reader_use(reader);
    return take_first_frame(sums, function, module);
}

/* A record of the scheduler's CPU: a mark, a stack, the program counter, a time, and pairs of an event and a count. */
struct scheduler_layout {
    uint32_t size, counter_at, counter_bytes, pairs_at;
};
static const struct scheduler_layout wide_layout = {.size = 304,
                                                    .counter_at = 176,
                                                    .counter_bytes = 8,
                                                    .pairs_at = 192},
                                     narrow_layout = {
                                         .size = 184, .counter_at = 92, .counter_bytes = 4, .pairs_at = 104};
#define SCHEDULER_MARK UINT32_C(0xabababab)
enum { PAIR_BYTES = 16, PAIR_COUNT_AT = 8, SCHEDULER_EVENT_LIMIT = 0xed };

static int decode_scheduler_record(struct cpu_sums *sums, struct reader *reader, const struct scheduler_layout *layout,
                                   const uint8_t *record)
{
    if (load_u32(record, 0) != SCHEDULER_MARK) {
        reader_reject(reader, FINDING_BAD_FIELD, "mark", load_u32(record, 0), "%" PRIu32, SCHEDULER_MARK);
        return 0;
    }
    for (size_t at = layout->pairs_at; at < layout->size; at += PAIR_BYTES)
        if (!reader_check_below(reader, "event", load_u64(record, at), SCHEDULER_EVENT_LIMIT))
            return 0;
    reader_use(reader);
    /* The firmware's symbols are not published, so an address stands for its function. */
    char address[24];
    snprintf(address, sizeof address, "0x%" PRIx64,
             layout->counter_bytes == 4 ? load_u32(record, layout->counter_at) : load_u64(record, layout->counter_at));
    for (size_t at = layout->pairs_at; at < layout->size; at += PAIR_BYTES) {
        uint32_t event = (uint32_t)load_u64(record, at);
        uint64_t count = load_u64(record, at + PAIR_COUNT_AT);
        bool is_unused = !event && !count;
        if (!is_unused && add_event(sums, CPU_SCHEDULER, event, count))
            return -1;
        if (event == EVENT_CYCLES && add_cycles(sums, CPU_SCHEDULER, address, "", count))
            return -1;
    }
    return 0;
}

/* Nothing names the layout, so it is the one by which the first marks follow each other. */
static const struct scheduler_layout *find_layout(struct reader *reader)
{
    size_t held = slices_fill(&reader->slices, 2 * (size_t)wide_layout.size);
    const uint8_t *bytes = reader->slices.at;
    reader->next = reader->limit = reader->record = bytes;
    size_t first = 0;
    while (first + sizeof(uint32_t) <= held && load_u32(bytes, first) != SCHEDULER_MARK)
        first++;
    size_t second = first + narrow_layout.size;
    if (second == held || (second + sizeof(uint32_t) <= held && load_u32(bytes, second) == SCHEDULER_MARK))
        return &narrow_layout;
    return &wide_layout;
}

static int read_scheduler_records(struct cpu_sums *sums, struct source *source)
{
    struct reader reader;
    if (!source)
        return 0;
    if (reader_open(&reader, source,
                    &(struct record_format){.size = wide_layout.size, .magic = (uint16_t)SCHEDULER_MARK}))
        return -1;
    const struct scheduler_layout *layout = find_layout(&reader);
    reader.format.size = layout->size;
    int result = 0;
    for (const uint8_t *record; !result && (record = reader_next(&reader));)
        result = decode_scheduler_record(sums, &reader, layout, record);
    return reader_close(&reader) | result;
}

int decode_cpu_counters(struct sampling *sampling)
{
    struct source *perf = folder_source(sampling->folder, "ai_ctrl_cpu.data");
    struct source *scheduler = folder_source(sampling->folder, "tscpu.data");
    struct cpu_sums sums = {.sampling = sampling};
    if (!perf && !scheduler)
        return 0;
    int failed = strings_init(&sums.names, sampling->store) || read_lines(perf, decode_perf_line, &sums) ||
                 end_sample(&sums) || read_scheduler_records(&sums, scheduler);
    if (perf && sums.of_other_cpus)
        ledger_add(&sampling->folder->ledger,
                   (struct finding){.kind = FINDING_KIND_NOT_DECODED,
                                    .count = sums.of_other_cpus,
                                    .file = perf->account.name,
                                    .field = "cpu"},
                   "samples of CPUs that info.json lists neither as control nor as AI CPUs are in no table");
    map_free(sampling->store, &sums.events);
    for (size_t role = 0; role < CPU_ROLES; role++)
        map_free(sampling->store, &sums.functions[role]);
    return -failed;
}
