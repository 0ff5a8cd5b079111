/*
 * A source as a stream of records or lines. The reader joins slices, finds the records again after a cut or stray
 * bytes, and enters all that in the ledger. Its caller settles every record that it is handed, with exactly one of
 * reader_use, reader_skip, reader_unknown_kind and reader_reject.
 */
#ifndef PARSER_CAPTURE_READER_H
#define PARSER_CAPTURE_READER_H

#include "parser/capture/capture.h"
#include "parser/capture/slices.h"

struct record_format {
    uint32_t size;
    uint32_t magic_offset;
    uint16_t magic; /* 0 if records have none */
    /* Optional, for records without a magic: tells a record from a shifted one after a cut. */
    bool (*looks_whole)(const uint8_t *record);
    bool varies; /* `size` is that of the head, which tells the whole size: see reader_extend */
};

struct reader {
    const uint8_t *next, *limit; /* whole records of one slice lie between them */
    const uint8_t *record;       /* the one handed out last */
    struct record_format format;
    struct source *source;
    struct account *account;
    struct slices slices;
    /* Rises whenever records are known to be gone: by their number, or by UNKNOWN_LOSS. */
    uint64_t losses;
    int last_count; /* of the rolling counter; -1 when the next one cannot be foreseen */
    bool at_break;
    uint64_t unknown_kinds[256];
};

/*
 * A device raises a 4-bit counter with each record of a channel, across slices, from any first value (seen in real 910
 * and 910B captures). A gap in it is thus a lower bound on loss: it cannot show 16 lost records.
 */
enum { ROLLING_MASK = 15, UNKNOWN_LOSS = 16 };

/* `format` is NULL for lines. Returns -1 without memory. */
int reader_open(struct reader *reader, struct source *source, const struct record_format *format);
/* Returns -1 if the work was cancelled or memory ran out. */
int reader_close(struct reader *reader);

const uint8_t *reader_refill(struct reader *reader);

/* The next record, valid until the next call; NULL at the end. */
static inline const uint8_t *reader_next(struct reader *reader)
{
    const uint8_t *record = reader->next;
    if (record >= reader->limit ||
        (reader->format.magic && load_u16(record, reader->format.magic_offset) != reader->format.magic))
        return reader_refill(reader);
    reader->next += reader->format.size;
    reader->account->read++;
    return reader->record = record;
}

/* For records of varying size: makes the present record `size` bytes long. NULL, and rejected, if it is cut. */
const uint8_t *reader_extend(struct reader *reader, size_t size);
/* The next non-empty line, NUL-terminated and without its line end or a byte-order mark; NULL at the end. */
char *reader_line(struct reader *reader, size_t *length);
/* Whether the stream begins with this 16-bit value. Call it before reading. */
bool reader_begins_with(struct reader *reader, uint16_t magic);

static inline void reader_use(struct reader *reader)
{
    reader->account->used++;
}

/* A sound record that by rule feeds no output. */
static inline void reader_skip(struct reader *reader)
{
    reader->account->skipped++;
}

/* A kind of record that is not decoded: skipped, and named in the ledger. */
static inline void reader_unknown_kind(struct reader *reader, uint32_t kind)
{
    reader->unknown_kinds[MIN(kind, COUNT_OF(reader->unknown_kinds) - 1)]++;
    reader_skip(reader);
}

/* Rejects the present record because `field` holds `found`. The format says what was expected. */
void reader_reject(struct reader *reader, enum finding_kind kind, const char *field, uint64_t found,
                   const char *expected, ...) PRINTF_LIKE(5);
/* Rejects the present line, and returns 0 so that a decoder can go on with it. */
int reader_reject_line(struct reader *reader, const char *expected);
/* Enters a finding at the present record, without settling it. */
void reader_report(struct reader *reader, struct finding finding, const char *format, ...) PRINTF_LIKE(3);

/* Whether a time field is sound. If not, the record is rejected. */
static inline bool reader_check_tick(struct reader *reader, const struct clock *clock, const char *field, uint64_t tick)
{
    if (clock_plausible(clock, tick))
        return true;
    reader_reject(reader, FINDING_BAD_TIME, field, tick, "a time near the capture's");
    return false;
}

/* The last check of most records. Settles the record, and returns whether it is used. */
static inline bool reader_use_if_timely(struct reader *reader, const char *field, uint64_t device_tick)
{
    if (!reader_check_tick(reader, &reader->source->folder->device_clock, field, device_tick))
        return false;
    reader_use(reader);
    return true;
}

/* Whether a field is below a limit. If not, the record is rejected. */
static inline bool reader_check_below(struct reader *reader, const char *field, uint64_t value, unsigned limit)
{
    if (value >= limit)
        reader_reject(reader, FINDING_BAD_FIELD, field, value, "below %u", limit);
    return value < limit;
}

/* Whether a count fits its record. If not, the record is rejected. */
static inline bool reader_check_count(struct reader *reader, const char *field, uint64_t count, unsigned most)
{
    if (count <= most)
        return true;
    reader_reject(reader, FINDING_BAD_COUNT, field, count, "at most %u", most);
    return false;
}

void reader_counter_gap(struct reader *reader, unsigned count);

/* Follows the 4-bit counter that a device raises with each record. Call it for every record, before settling it. */
static inline void reader_roll(struct reader *reader, unsigned count)
{
    if (reader->last_count >= 0 && count != (((unsigned)reader->last_count + 1) & ROLLING_MASK))
        reader_counter_gap(reader, count);
    reader->last_count = (int)count;
}

/* Calls decode for each record of a source, which may be NULL. It returns 0, or -1 without memory. */
ALWAYS_INLINE int read_records(struct source *source, const struct record_format *format,
                               int (*decode)(void *context, struct reader *reader, const uint8_t *record),
                               void *context)
{
    struct reader reader;
    if (!source)
        return 0;
    if (reader_open(&reader, source, format))
        return -1;
    int result = 0;
    for (const uint8_t *record; !result && (record = reader_next(&reader));)
        result = decode(context, &reader, record);
    return reader_close(&reader) | result;
}

/* The same for lines. */
int read_lines(struct source *source, int (*decode)(void *context, struct reader *reader, char *line), void *context);

#endif
