#include "parser/decode/torch_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BLOCK_BYTES = 128 << 10,
    LARGEST_RECORD_BYTES = 16 << 20,
    LAST_RECORD_TYPE = 5,
};

/* Some 36 years: a monotonic clock reads less. */
#define LATEST_MONOTONIC_NS ((uint64_t)1 << 60)

struct window {
    struct store *store;
    struct progress *progress;
    const char *path;
    struct error *error;
    int fd;
    ARRAY(uint8_t) buffer;
    size_t next;     /* in the buffer */
    uint64_t offset; /* of that byte in the file */
    uint64_t file_bytes;
};

/* The next `bytes` bytes, which the file must have. NULL on failure. */
static const uint8_t *window_fill(struct window *window, size_t bytes)
{
    if (progress_cancelled(window->progress)) {
        error_set(window->error, "interrupted");
        return NULL;
    }
    size_t held = window->buffer.count - window->next;
    if (held)
        memmove(window->buffer.at, window->buffer.at + window->next, held);
    window->next = 0;
    window->buffer.count = held;
    if (array_reserve(window->store, &window->buffer, MAX(bytes, BLOCK_BYTES))) {
        store_failure(window->store, window->error);
        return NULL;
    }
    while (window->buffer.count < bytes) {
        ssize_t got =
            read(window->fd, window->buffer.at + window->buffer.count, window->buffer.capacity - window->buffer.count);
        if (got > 0) {
            window->buffer.count += (size_t)got;
            progress_add(window->progress, (uint64_t)got);
        } else if (got == 0) {
            error_set(window->error, "%s shrank while it was being read", window->path);
            return NULL;
        } else if (errno != EINTR) {
            error_errno(window->error, "cannot read %s", window->path);
            return NULL;
        }
    }
    return window->buffer.at;
}

static inline const uint8_t *window_peek(struct window *window, size_t bytes)
{
    if (window->buffer.count - window->next < bytes)
        return window_fill(window, bytes);
    return window->buffer.at + window->next;
}

static void window_pass(struct window *window, size_t bytes)
{
    window->next += bytes;
    window->offset += bytes;
}

static void add_finding(struct torch_record *record, struct finding finding, const char *message)
{
    finding.file = record->account->name;
    finding.has_offset = true;
    finding.offset = record->offset;
    ledger_add(record->decoder->ledger, finding, "%s", message);
    record->account->rejected++;
    record->account->damaged = true;
}

/* Bytes from the record's offset up to `end` are no record. */
static void reject_bytes(struct torch_record *record, uint64_t end, bool at_end_of_file)
{
    char message[96];
    uint64_t bytes = end - record->offset;
    record->account->read++;
    if (at_end_of_file) {
        snprintf(message, sizeof message, "the file ends with %" PRIu64 " bytes that are no whole record", bytes);
        add_finding(record, (struct finding){.kind = FINDING_CUT_RECORD}, message);
    } else {
        snprintf(message, sizeof message, "%" PRIu64 " bytes between two records are no record", bytes);
        add_finding(record, (struct finding){.kind = FINDING_STRAY_BYTES}, message);
    }
}

static bool header_fits(const struct window *window, const struct torch_format *format, const uint8_t *header)
{
    uint32_t length = load_u32(header, TAG_LENGTH);
    return length >= format->least_bytes && length <= LARGEST_RECORD_BYTES &&
           length <= window->file_bytes - window->offset - TAG_HEADER_BYTES;
}

/*
 * Moves to the next header, and sets the record's length. Returns 1 if there is none. Records have no magic number,
 * so after damage a header counts only if its type is a known one too.
 */
static int find_header(struct window *window, const struct torch_format *format, struct torch_record *record)
{
    for (; window->file_bytes - window->offset >= TAG_HEADER_BYTES; window_pass(window, 1)) {
        const uint8_t *header = window_peek(window, TAG_HEADER_BYTES);
        if (!header)
            return -1;
        uint16_t type = load_u16(header, 0);
        bool in_step = window->offset == record->offset;
        if (!header_fits(window, format, header) || !(in_step || (type && type <= LAST_RECORD_TYPE)))
            continue;
        if (!in_step)
            reject_bytes(record, window->offset, false);
        record->offset = window->offset;
        record->length = load_u32(header, TAG_LENGTH);
        window_pass(window, TAG_HEADER_BYTES);
        return 0;
    }
    return 1;
}

static int read_all(struct window *window, const struct torch_format *format, struct torch_record *record)
{
    while (window->offset < window->file_bytes) {
        record->offset = window->offset;
        record->length = format->least_bytes;
        int missing = window->file_bytes - window->offset < record->length;
        if (!format->is_bare)
            missing = find_header(window, format, record);
        if (missing > 0) {
            reject_bytes(record, window->file_bytes, true);
            break;
        }
        if (missing || !(record->bytes = window_peek(window, record->length)))
            return -1;
        window_pass(window, record->length);
        record->fate = RECORD_USED;
        if (format->decode(record))
            break;
        record->account->read++;
        record->account->used += record->fate == RECORD_USED;
        record->account->skipped += record->fate == RECORD_SKIPPED;
    }
    return store_failure(window->store, window->error);
}

int torch_read_file(const struct torch_decoder *decoder, const char *file, const struct torch_format *format,
                    void *context, struct error *error)
{
    struct store *store = decoder->store;
    struct path path;
    if (path_format(&path, error, "%s/" FRAMEWORK_FOLDER "/%s", decoder->folder, file))
        return -1;
    struct account *account = store_alloc(store, 1, sizeof *account);
    if (!account || !(account->name = store_printf(store, FRAMEWORK_FOLDER "/%s", file)) ||
        array_add(store, &decoder->ledger->accounts, account))
        return store_failure(store, error);

    struct window window = {.store = store,
                            .progress = decoder->progress,
                            .path = path.text,
                            .error = error,
                            .fd = file_open(path.text, error)};
    if (window.fd < 0)
        return -1;
    struct stat status;
    int result;
    if (fstat(window.fd, &status)) {
        result = error_errno(error, "cannot read %s", path.text);
    } else {
        account->bytes = window.file_bytes = (uint64_t)status.st_size;
        progress_begin(window.progress, format->name, window.file_bytes);
        result = read_all(&window, format,
                          &(struct torch_record){.decoder = decoder, .context = context, .account = account});
    }
    array_free(store, &window.buffer);
    close(window.fd);
    return result;
}

bool record_reject(struct torch_record *record, enum finding_kind kind, const char *field, uint64_t found,
                   const char *expected)
{
    char number[24], message[160];
    snprintf(number, sizeof number, "%" PRIu64, found);
    snprintf(message, sizeof message, "record rejected: %s is %s, expected %s", field, number, expected);
    add_finding(record, (struct finding){.kind = kind, .field = field, .found = number, .expected = expected}, message);
    record->fate = RECORD_REJECTED;
    return false;
}

bool record_time(struct torch_record *record, size_t offset, const char *field, int64_t *ns)
{
    const struct torch_clock *clock = &record->decoder->clock;
    uint64_t reading = load_u64(record->bytes, offset);
    if (clock->counts_ticks && clock_plausible(&clock->counter, reading))
        *ns = clock_ns(&clock->counter, reading);
    else if (!clock->counts_ticks && reading < LATEST_MONOTONIC_NS)
        *ns = (int64_t)reading + clock->monotonic_ns;
    else
        return record_reject(record, FINDING_BAD_TIME, field, reading, "a time near the capture's");
    return true;
}

bool record_interval(struct torch_record *record, size_t offset, int64_t *start_ns, int64_t *end_ns)
{
    size_t end_offset = offset + sizeof(uint64_t);
    if (!record_time(record, offset, "start", start_ns) || !record_time(record, end_offset, "end", end_ns))
        return false;
    if (*end_ns < *start_ns)
        return record_reject(record, FINDING_BAD_TIME, "end", load_u64(record->bytes, end_offset),
                             "no earlier than the start");
    return true;
}

bool record_thread(struct torch_record *record, size_t pid_offset, size_t tid_offset, uint32_t *thread)
{
    uint64_t pid = load_u64(record->bytes, pid_offset), tid = load_u64(record->bytes, tid_offset);
    if (pid > UINT32_MAX)
        return record_reject(record, FINDING_BAD_FIELD, "pid", pid, "a 32-bit number");
    if (tid > UINT32_MAX)
        return record_reject(record, FINDING_BAD_FIELD, "thread id", tid, "a 32-bit number");
    *thread = framework_thread_add(record->decoder->store, record->decoder->threads, (uint32_t)pid, (uint32_t)tid);
    return *thread != NO_INDEX;
}

bool record_fields(struct torch_record *record, size_t offset, struct field fields[FIELD_TAGS])
{
    memset(fields, 0, FIELD_TAGS * sizeof *fields);
    while (offset < record->length) {
        size_t left = record->length - offset;
        uint32_t length = 0;
        if (left >= TAG_HEADER_BYTES)
            length = load_u32(record->bytes, offset + TAG_LENGTH);
        if (left < (size_t)TAG_HEADER_BYTES + length)
            return record_reject(record, FINDING_BAD_COUNT, "text length", length, "a text that ends in its record");
        uint16_t tag = load_u16(record->bytes, offset);
        offset += TAG_HEADER_BYTES;
        if (tag < FIELD_TAGS)
            fields[tag] = (struct field){.bytes = (const char *)record->bytes + offset, .length = length};
        offset += length;
    }
    return true;
}

string_id intern_field(struct strings *strings, struct field field)
{
    return field.bytes ? intern_bytes(strings, field.bytes, field.length) : UNKNOWN_TEXT;
}
