/*
 * The 950's instruction trace: a stream of 32-bit words for each traced core. A stamp of four words gives a tick and a
 * block; every other word gives the core's cycles since the word before. The layout is as the vendor's parser read
 * made-up records, and unconfirmed on a real capture.
 */
#include "parser/decode/task_parts.h"

const char *const group_core_names[GROUP_CORES] = {"aic", "aiv0", "aiv1"};

/* A word of a kind below CORE_PIPES is a checkpoint of that pipe. */
enum { KIND_SHIFT = 28, KIND_STAMP = 14, KIND_STATE = 15, VALUE_SHIFT = 16, VALUE_MASK = 0xfff, STAMP_WORDS = 4 };
enum { HZ_PER_MHZ = 1000000 };
#define END_WORD UINT32_C(0xefffffff)
#define FILLER_WORD UINT32_C(0xdddddddd) /* pads a buffer after its end word */

struct tracing {
    pipe_span_array *spans;
    uint8_t core;
    uint64_t losses;
    struct stamp {
        uint64_t tick;
        uint16_t block;
        unsigned words;
    } next;           /* as far as it was read */
    int64_t stamp_ns; /* NO_TIME while words have no time */
    uint64_t cycles;  /* since the stamp */
    uint16_t block;
    int64_t busy_since_ns[CORE_PIPES]; /* NO_TIME for a pipe that is idle */
};

/* Times are relative, so after a lost word nothing has one until the next stamp. */
static void lose_time(struct tracing *tracing, const struct reader *reader)
{
    account_skip_used(reader->account, tracing->next.words);
    tracing->next = (struct stamp){0};
    tracing->losses = reader->losses;
    tracing->stamp_ns = NO_TIME;
    for (size_t pipe = 0; pipe < CORE_PIPES; pipe++)
        tracing->busy_since_ns[pipe] = NO_TIME;
}

/* Each word has 16 bits of the tick, the lowest first. The first two also have a byte of the block. */
static void add_to_stamp(struct tracing *tracing, struct reader *reader, uint32_t word)
{
    const struct clock *clock = &reader->source->folder->device_clock;
    struct stamp *stamp = &tracing->next;
    stamp->tick |= (uint64_t)(uint16_t)word << 16 * stamp->words;
    if (stamp->words < sizeof stamp->block)
        stamp->block |= (uint8_t)(word >> VALUE_SHIFT) << 8 * stamp->words;
    if (stamp->words + 1 < STAMP_WORDS) {
        stamp->words++;
        reader_use(reader);
    } else if (reader_use_if_timely(reader, "tick", stamp->tick)) {
        tracing->stamp_ns = clock_ns(clock, stamp->tick);
        tracing->block = stamp->block;
        tracing->cycles = 0;
        *stamp = (struct stamp){0};
    }
}

static int add_span(const struct tracing *tracing, const struct folder *folder, struct pipe_span span)
{
    if (span.end_ns < folder->start_ns)
        return 0;
    span.block = tracing->block;
    span.core = tracing->core;
    return array_add(folder->capture->store, tracing->spans, span);
}

/* A state has a bit for each pipe that is busy. */
static int follow_state(struct tracing *tracing, const struct folder *folder, unsigned state, int64_t ns)
{
    for (unsigned pipe = 0; pipe < CORE_PIPES; pipe++) {
        int64_t since_ns = tracing->busy_since_ns[pipe];
        bool is_busy = state >> pipe & 1, was_busy = since_ns != NO_TIME;
        if (is_busy == was_busy)
            continue;
        tracing->busy_since_ns[pipe] = is_busy ? ns : NO_TIME;
        /* Cycles count at the nominal frequency, so a new stamp can set the time back. */
        struct pipe_span span = {
            .start_ns = since_ns, .end_ns = MAX(ns, since_ns), .checkpoint = NO_CHECKPOINT, .pipe = (uint8_t)pipe};
        if (was_busy && add_span(tracing, folder, span))
            return -1;
    }
    return 0;
}

static int decode_word(void *context, struct reader *reader, const uint8_t *record)
{
    struct tracing *tracing = context;
    const struct folder *folder = reader->source->folder;
    uint32_t word = load_u32(record, 0);
    unsigned kind = word >> KIND_SHIFT, value = word >> VALUE_SHIFT & VALUE_MASK;
    if (reader->losses != tracing->losses)
        lose_time(tracing, reader);
    if (tracing->next.words && kind != KIND_STAMP) {
        reader_reject(reader, FINDING_BAD_FIELD, "kind", kind, "%d, since a stamp has %d words", KIND_STAMP,
                      STAMP_WORDS);
        return 0;
    }
    bool is_padding = !tracing->next.words && (word == END_WORD || word == FILLER_WORD);
    if (kind == KIND_STAMP && !is_padding) {
        add_to_stamp(tracing, reader, word);
        return 0;
    }
    if (is_padding || tracing->stamp_ns == NO_TIME) {
        reader_skip(reader);
        return 0;
    }
    tracing->cycles += (uint16_t)word;
    if (kind >= CORE_PIPES && kind != KIND_STATE) {
        reader_unknown_kind(reader, kind);
        return 0;
    }
    reader_use(reader);
    int64_t ns = tracing->stamp_ns + ticks_ns(folder->core_mhz * HZ_PER_MHZ, tracing->cycles);
    if (kind == KIND_STATE)
        return follow_state(tracing, folder, value, ns);
    return add_span(
        tracing, folder,
        (struct pipe_span){.start_ns = ns, .end_ns = ns, .checkpoint = (uint16_t)value, .pipe = (uint8_t)kind});
}

static int decode_core(struct source *source, uint8_t core, pipe_span_array *spans)
{
    static const struct record_format format = {.size = sizeof(uint32_t)};
    struct tracing tracing = {.spans = spans, .core = core, .losses = UINT64_MAX};
    if (read_records(source, &format, decode_word, &tracing))
        return -1;
    if (!tracing.next.words)
        return 0;
    account_reject_used(&source->account, tracing.next.words);
    ledger_add(&source->folder->ledger, (struct finding){.kind = FINDING_CUT_RECORD, .file = source->account.name},
               "the last stamp is cut off after " COUNTED("word"), WITH_PLURAL(tracing.next.words));
    return 0;
}

int decode_pipes(struct folder *folder, pipe_span_array *spans)
{
    bool knows_frequency = folder->core_mhz && folder->core_mhz <= FASTEST_CLOCK_HZ / HZ_PER_MHZ;
    if (!folder->capture->chip->has_wide_task_ids || !knows_frequency)
        return 0;
    for (unsigned core = 0; core < TRACED_GROUPS * GROUP_CORES; core++) {
        char stem[64];
        snprintf(stem, sizeof stem, "instr.biu_perf_group%u_%s", core / GROUP_CORES,
                 group_core_names[core % GROUP_CORES]);
        if (decode_core(folder_source(folder, stem), (uint8_t)core, spans))
            return -1;
    }
    return 0;
}
