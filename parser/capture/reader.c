#include "parser/capture/reader.h"

#include <inttypes.h>
#include <stdarg.h>

/* So many records in a row, or all that are left, show where records begin. */
enum { WITNESSES = 3 };

int reader_open(struct reader *reader, struct source *source, const struct record_format *format)
{
    *reader = (struct reader){.source = source, .account = &source->account, .last_count = -1, .at_break = true};
    if (format)
        reader->format = *format;
    if (source->slices[0].number)
        reader->losses = UNKNOWN_LOSS;
    enum slice_kind kind = SLICES_OF_TEXT;
    if (format)
        kind = format->magic ? SLICES_OF_MARKED_RECORDS : SLICES_OF_RECORDS;
    int result = slices_open(&reader->slices, source, kind);
    reader->next = reader->limit = reader->record = reader->slices.at;
    return result;
}

int reader_close(struct reader *reader)
{
    for (size_t kind = 0; kind < COUNT_OF(reader->unknown_kinds); kind++) {
        if (!reader->unknown_kinds[kind])
            continue;
        char found[24];
        snprintf(found, sizeof found, "%zu%s", kind, kind + 1 == COUNT_OF(reader->unknown_kinds) ? " or above" : "");
        ledger_add(&reader->source->folder->ledger,
                   (struct finding){.kind = FINDING_KIND_NOT_DECODED,
                                    .count = reader->unknown_kinds[kind],
                                    .file = reader->account->name,
                                    .field = "kind",
                                    .found = found},
                   COUNTED("record") " of kind %s, which is not decoded", WITH_PLURAL(reader->unknown_kinds[kind]),
                   found);
    }
    return slices_close(&reader->slices);
}

void reader_report(struct reader *reader, struct finding finding, const char *format, ...)
{
    struct ledger *ledger = &reader->source->folder->ledger;
    char message[512] = "";
    if (ledger->tallies[finding.kind].findings < LISTED_FINDINGS) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(message, sizeof message, format, arguments);
        va_end(arguments);
        if (!finding.file)
            slices_locate(&reader->slices, reader->record, &finding);
    }
    reader->account->damaged |= finding_severity(finding.kind) == DAMAGE;
    ledger_add(ledger, finding, "%s", message);
}

void reader_reject(struct reader *reader, enum finding_kind kind, const char *field, uint64_t found,
                   const char *expected, ...)
{
    char found_text[24], expected_text[128];
    va_list arguments;
    va_start(arguments, expected);
    vsnprintf(expected_text, sizeof expected_text, expected, arguments);
    va_end(arguments);
    snprintf(found_text, sizeof found_text, kind == FINDING_BAD_MAGIC ? "0x%04" PRIx64 : "%" PRIu64, found);
    reader->account->rejected++;
    reader->losses++;
    reader_report(reader,
                  (struct finding){.kind = kind, .field = field, .found = found_text, .expected = expected_text},
                  "record rejected: %s is %s, expected %s", field, found_text, expected_text);
}

int reader_reject_line(struct reader *reader, const char *expected)
{
    reader->account->rejected++;
    reader_report(reader, (struct finding){.kind = FINDING_BAD_LINE, .field = "line", .expected = expected},
                  "line rejected: expected %s", expected);
    return 0;
}

void reader_counter_gap(struct reader *reader, unsigned count)
{
    unsigned next = ((unsigned)reader->last_count + 1) & ROLLING_MASK, missing = (count - next) & ROLLING_MASK;
    char found[8], expected[8];
    snprintf(found, sizeof found, "%u", count);
    snprintf(expected, sizeof expected, "%u", next);
    reader->account->lost += missing;
    reader->losses += missing;
    reader_report(reader,
                  (struct finding){.kind = FINDING_COUNTER_GAP,
                                   .count = missing,
                                   .field = "rolling counter",
                                   .found = found,
                                   .expected = expected},
                  COUNTED("record") " missing before this one, or that and a multiple of 16", WITH_PLURAL(missing));
}

static void lose_track(struct reader *reader)
{
    reader->losses += UNKNOWN_LOSS;
    reader->last_count = -1;
}

/* Counts bytes that make no record as one rejected record. */
static void reject_bytes(struct reader *reader, struct finding finding, size_t bytes, size_t whole_bytes)
{
    char found[24], expected[24];
    snprintf(found, sizeof found, "%zu", bytes);
    snprintf(expected, sizeof expected, "%zu", whole_bytes);
    finding.field = "size";
    finding.found = found;
    if (whole_bytes)
        finding.expected = expected;
    reader->account->read++;
    reader->account->rejected++;
    if (finding.kind == FINDING_STRAY_BYTES)
        reader_report(reader, finding, "%zu stray bytes that are no record", bytes);
    else
        reader_report(reader, finding, "a record is cut off after %zu bytes", bytes);
}

static void drop_cut(struct reader *reader, size_t bytes, size_t whole_bytes)
{
    reader->record = reader->slices.at;
    reject_bytes(reader, (struct finding){.kind = FINDING_CUT_RECORD}, bytes, whole_bytes);
    reader->slices.at += bytes;
    lose_track(reader);
}

static bool is_marked(const struct reader *reader, const uint8_t *record)
{
    const struct record_format *format = &reader->format;
    return format->magic ? load_u16(record, format->magic_offset) == format->magic : format->looks_whole(record);
}

/* Whether the record that begins `index` records after `at` is at hand and marked. */
static bool marked_at(const struct reader *reader, size_t index)
{
    const struct slices *slices = &reader->slices;
    size_t offset = index * reader->format.size, needed = reader->format.magic_offset + sizeof(uint16_t);
    return offset + needed <= (size_t)(slices->end - slices->at) && is_marked(reader, slices->at + offset);
}

static bool records_begin_at(const struct reader *reader, const uint8_t *start)
{
    size_t size = reader->format.size, count = MIN((size_t)(reader->slices.end - start) / size, WITNESSES);
    for (size_t i = 0; i < count; i++)
        if (!is_marked(reader, start + i * size))
            return false;
    return count > 0;
}

/* Whether the records go on in step after the one at `at`, which may itself be followed by one bad record. */
static bool in_step_after_this(const struct reader *reader)
{
    size_t held = (size_t)(reader->slices.end - reader->slices.at);
    return held == reader->format.size || marked_at(reader, 1) || marked_at(reader, 2);
}

static void reject_magic(struct reader *reader)
{
    reader->record = reader->slices.at;
    reader->account->read++;
    reader_reject(reader, FINDING_BAD_MAGIC, "magic", load_u16(reader->record, reader->format.magic_offset), "0x%04x",
                  reader->format.magic);
    if (reader->last_count >= 0)
        reader->last_count = (reader->last_count + 1) & ROLLING_MASK;
    reader->slices.at += reader->format.size;
}

/* Whether the magic at `at` begins a record, and is not a chance pair of bytes. */
static bool magic_repeats(const struct reader *reader)
{
    size_t size = reader->format.size, held = (size_t)(reader->slices.end - reader->slices.at);
    if (!marked_at(reader, 0))
        return false;
    if (reader->format.varies || held < 2 * size)
        return true;
    /* A sound record may be followed by a bad one, so two witnesses of three will do, and one where no more fit. */
    int witnesses = marked_at(reader, 1) + marked_at(reader, 2) + marked_at(reader, 3);
    return witnesses >= 2 || (held < 3 * size && marked_at(reader, 1)) ||
           (held == 3 * size && in_step_after_this(reader));
}

/* Skips to where the magic repeats again. */
static void skip_stray_bytes(struct reader *reader)
{
    struct slices *slices = &reader->slices;
    struct finding finding = {.kind = FINDING_STRAY_BYTES};
    size_t skipped = 0, size = reader->format.size;
    slices_locate(slices, slices->at, &finding);
    while (slices_fill(slices, (WITNESSES + 1) * size) && !magic_repeats(reader)) {
        slices->at++;
        skipped++;
    }
    reject_bytes(reader, finding, skipped, 0);
    /* Where there is a rolling counter, it tells how many records the bytes stand for. */
    if (reader->last_count < 0)
        lose_track(reader);
}

/* Records without a magic are found again only after a break, by their looks. */
static void find_phase(struct reader *reader)
{
    struct slices *slices = &reader->slices;
    size_t size = reader->format.size, held = slices_fill(slices, (WITNESSES + 1) * size);
    /* Where the oldest slices were aged away the stream still ends with a whole record, as a rule. */
    size_t aged_phase = 0;
    if (reader->source->slices[0].number && !reader->account->read)
        aged_phase = reader->account->bytes % size;
    bool is_aged = held >= size && aged_phase && records_begin_at(reader, slices->at + aged_phase);
    if (held < size || (!is_aged && is_marked(reader, slices->at)))
        return;
    for (size_t phase = is_aged ? aged_phase : 1; phase < size; phase++) {
        if (!records_begin_at(reader, slices->at + phase))
            continue;
        reader->record = slices->at;
        reject_bytes(reader, (struct finding){.kind = FINDING_STRAY_BYTES}, phase, 0);
        slices->at += phase;
        return;
    }
}

/* Goes on after a break. False at the end. */
static bool resume(struct reader *reader)
{
    if (!slices_resume(&reader->slices))
        return false;
    lose_track(reader);
    reader->at_break = true;
    return true;
}

/* Deals with whatever keeps the bytes at hand from being a record. Returns how many follow in one slice, or 0. */
static size_t whole_records(struct reader *reader, size_t held)
{
    size_t size = reader->format.size;
    bool doubt = false;
    size_t to_seam = slices_to_seam(&reader->slices, &doubt);
    if (doubt)
        lose_track(reader);
    if (!reader->format.magic || (reader->format.varies && marked_at(reader, 0)))
        return MAX(MIN(held, to_seam) / size, 1);
    if (reader->format.varies) {
        skip_stray_bytes(reader);
        return 0;
    }
    if (to_seam < size && (!in_step_after_this(reader) || records_begin_at(reader, reader->slices.at + to_seam)) &&
        !(marked_at(reader, 0) && marked_at(reader, 1))) {
        drop_cut(reader, to_seam, size);
        return 0;
    }
    if (marked_at(reader, 0))
        return MAX(MIN(held, to_seam) / size, 1);
    if (in_step_after_this(reader))
        reject_magic(reader);
    else
        skip_stray_bytes(reader);
    return 0;
}

const uint8_t *reader_refill(struct reader *reader)
{
    struct slices *slices = &reader->slices;
    size_t size = reader->format.size, count = 0;
    slices->at += reader->next - slices->at;
    while (!count) {
        if (reader->at_break && !reader->format.magic && reader->format.looks_whole)
            find_phase(reader);
        reader->at_break = false;
        size_t held = slices_fill(slices, (WITNESSES + 1) * size);
        if (held >= size && !slices->failed) {
            count = whole_records(reader, held);
            continue;
        }
        if (held && !slices->failed)
            drop_cut(reader, held, size);
        if (!resume(reader)) {
            reader->next = reader->limit = slices->at;
            return NULL;
        }
    }
    reader->next = slices->at + size;
    reader->limit = slices->at + count * size;
    reader->account->read++;
    return reader->record = slices->at;
}

const uint8_t *reader_extend(struct reader *reader, size_t size)
{
    struct slices *slices = &reader->slices;
    slices->at += reader->record - slices->at;
    size_t held = slices_fill(slices, MIN(size, LONGEST_RECORD));
    reader->record = slices->at;
    if (held >= size) {
        reader->next = reader->limit = slices->at + size;
        return reader->record;
    }
    /* The length may be what is wrong, so the next record is looked for right after this one's head. */
    reader_reject(reader, FINDING_CUT_RECORD, "length", size, "at most the %zu bytes that are left", held);
    reader->next = reader->limit = slices->at + reader->format.size;
    return NULL;
}

/* The length of the line at `at`, reading as much as that takes. Sets *ended if a line end follows. */
static size_t measure_line(struct slices *slices, bool *ended)
{
    for (size_t length = 0;;) {
        size_t held = slices_fill(slices, length + 1);
        *ended = held > length;
        if (!*ended || length >= LONGEST_RECORD)
            return length;
        *slices->end = '\0';
        length += strcspn((const char *)slices->at + length, "\n");
        if (length < held)
            return length;
    }
}

char *reader_line(struct reader *reader, size_t *length)
{
    struct slices *slices = &reader->slices;
    for (;;) {
        bool ended;
        size_t bytes = measure_line(slices, &ended);
        if (slices->failed || (!bytes && !ended && !resume(reader)))
            return NULL;
        if (bytes >= LONGEST_RECORD || (bytes && !ended && slices_tail_in_doubt(slices))) {
            drop_cut(reader, bytes, 0);
            continue;
        }
        if (!bytes && !ended)
            continue;
        char *line = (char *)slices->at;
        reader->record = slices->at;
        slices->at += bytes + ended;
        if (bytes && line[bytes - 1] == '\r')
            bytes--;
        line[bytes] = '\0';
        size_t mark = byte_order_mark(line);
        if (bytes == mark)
            continue;
        reader->account->read++;
        *length = bytes - mark;
        return line + mark;
    }
}

bool reader_begins_with(struct reader *reader, uint16_t magic)
{
    bool begins = slices_fill(&reader->slices, sizeof magic) >= sizeof magic && load_u16(reader->slices.at, 0) == magic;
    reader->next = reader->limit = reader->record = reader->slices.at;
    return begins;
}

int read_lines(struct source *source, int (*decode)(void *context, struct reader *reader, char *line), void *context)
{
    struct reader reader;
    if (!source)
        return 0;
    if (reader_open(&reader, source, NULL))
        return -1;
    int result = 0;
    size_t length;
    for (char *line; !result && (line = reader_line(&reader, &length));)
        result = decode(context, &reader, line);
    return reader_close(&reader) | result;
}
