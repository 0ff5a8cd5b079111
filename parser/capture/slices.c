#include "parser/capture/slices.h"

#include "common/layout.h"
#include "parser/capture/collector_stats.h"
#include "parser/capture/compressed.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

/* Small enough to stay in a core's cache between the read and the decoder. */
enum { BLOCK_BYTES = 128 << 10, SMALLEST_BLOCK_BYTES = 4096, BYTE_ORDER_MARK_BYTES = 3 };

static struct ledger *ledger_of(const struct slices *slices)
{
    slices->source->account.damaged = true;
    return &slices->source->folder->ledger;
}

int slices_open(struct slices *slices, struct source *source, enum slice_kind kind)
{
    struct store *store = source->folder->capture->store;
    size_t capacity = MIN(BLOCK_BYTES, source->account.bytes + SMALLEST_BLOCK_BYTES);
    *slices = (struct slices){.source = source, .kind = kind, .capacity = capacity, .fd = -1};
    slices->at = slices->end = slices->buffer = store_alloc(store, capacity + 1, 1);
    slices->states = store_alloc(store, source->slice_count, sizeof *slices->states);
    source->opened = true;
    uint64_t first = source->slices[0].number;
    if (first)
        ledger_add(ledger_of(slices),
                   (struct finding){.kind = FINDING_AGED_SLICES, .count = first, .file = source->slices[0].file},
                   COUNTED("slice") " missing before this one, probably removed for the storage limit",
                   WITH_PLURAL(first));
    if (slices->buffer && slices->states)
        return 0;
    return -1;
}

int slices_close(struct slices *slices)
{
    struct store *store = slices->source->folder->capture->store;
    if (slices->fd >= 0)
        close(slices->fd);
    inflow_close(slices->inflow);
    store_free(store, slices->buffer);
    store_free(store, slices->states);
    return slices->failed ? -1 : 0;
}

/* The size that the slice had when its writer closed it. False if that is not known. */
static bool declared_size(const char *path, uint64_t *bytes)
{
    struct path done;
    struct error ignored;
    char text[128];
    if (path_format(&done, &ignored, "%s.done", path))
        return false;
    int fd = open(done.text, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[MAX(length, 0)] = '\0';
    const char *value = strstr(text, "filesize:");
    if (!value)
        return false;
    value += strspn(value, "filesize: ");
    return scan_u64(&value, bytes);
}

static void report_size(struct slices *slices, size_t index, uint64_t actual, uint64_t declared)
{
    char found[24], expected[24];
    snprintf(found, sizeof found, "%" PRIu64, actual);
    snprintf(expected, sizeof expected, "%" PRIu64, declared);
    slices->states[index].doubtful = true;
    ledger_add(ledger_of(slices),
               (struct finding){.kind = FINDING_SLICE_SIZE,
                                .count = 1,
                                .file = slices->source->slices[index].file,
                                .field = "filesize",
                                .found = found,
                                .expected = expected},
               "the slice has %s bytes, and had %s when it was written", found, expected);
}

static void report_unreadable(struct slices *slices, size_t index, const char *cause)
{
    slices->states[index].doubtful = slices->at_break = true;
    ledger_add(
        ledger_of(slices),
        (struct finding){.kind = FINDING_UNREADABLE_SLICE, .count = 1, .file = slices->source->slices[index].file},
        "cannot be read: %s", cause);
}

static void check_number(struct slices *slices, size_t index)
{
    const struct slice *slice = &slices->source->slices[index];
    slices->at_break |= index && collector_stats_restart_at(slices->source, slice->number);
    if (index == 0 || slice->number == slice[-1].number + 1)
        return;
    slices->at_break = true;
    if (slice->number == slice[-1].number)
        ledger_add(ledger_of(slices), (struct finding){.kind = FINDING_MISSING_SLICE, .count = 1, .file = slice->file},
                   "the same slice number as %s, so their order is not known", slice[-1].file);
    else
        ledger_add(
            ledger_of(slices),
            (struct finding){
                .kind = FINDING_MISSING_SLICE, .count = slice->number - slice[-1].number - 1, .file = slice->file},
            "slices %" PRIu64 " to %" PRIu64 ", before this one, are missing", slice[-1].number + 1, slice->number - 1);
}

static void open_next(struct slices *slices)
{
    size_t index = slices->opened++;
    struct path path;
    struct error error;
    slices->states[index].position = slices->end_position;
    slices->excess_bytes = 0;
    check_number(slices, index);
    if (path_format(&path, &error, "%s/%s", slices->source->folder->capture->path,
                    slices->source->slices[index].file) ||
        (slices->fd = file_open(path.text, &error)) < 0) {
        report_unreadable(slices, index, strrchr(error.text, ':') + 2);
        return;
    }
    if (ends_with(path.text, ZSTD_SUFFIX) && !(slices->inflow = inflow_open(slices->fd, SLICE_ALLOWANCE_BYTES)))
        slices->failed = true;
    /* The marker is read first, since a collector that is still running writes it last. */
    uint64_t declared;
    struct stat status;
    if (declared_size(path.text, &declared) && fstat(slices->fd, &status) == 0 &&
        (uint64_t)status.st_size != declared) {
        /* A text that went through Windows has gained carriage returns or a byte-order mark: see close_current. */
        if (slices->kind == SLICES_OF_TEXT && !slices->inflow && (uint64_t)status.st_size > declared)
            slices->excess_bytes = status.st_size - (int64_t)declared;
        else
            report_size(slices, index, (uint64_t)status.st_size, declared);
    }
    if (index && slices->kind != SLICES_OF_MARKED_RECORDS)
        slices->at_break |= slices->states[index - 1].doubtful || slices->states[index].doubtful;
}

static void close_current(struct slices *slices)
{
    size_t index = slices->opened - 1;
    uint64_t bytes = slices->end_position - slices->states[index].position;
    if (slices->excess_bytes > 0 && slices->excess_bytes != BYTE_ORDER_MARK_BYTES)
        report_size(slices, index, bytes, bytes - (uint64_t)slices->excess_bytes);
    close(slices->fd);
    slices->fd = -1;
    inflow_close(slices->inflow);
    slices->inflow = NULL;
}

/* Reads or decompresses into the buffer's free room. Returns 0 at the slice's end, and -1 after reporting a failure. */
static ssize_t read_slice(struct slices *slices)
{
    size_t room = slices->capacity - (size_t)(slices->end - slices->buffer);
    struct error error;
    ssize_t got;
    if (slices->inflow) {
        got = inflow_read(slices->inflow, slices->end, room, &error);
        if (got < 0)
            report_unreadable(slices, slices->opened - 1, error.text);
        return got;
    }
    got = TEMP_FAILURE_RETRY(read(slices->fd, slices->end, room));
    if (got < 0)
        report_unreadable(slices, slices->opened - 1, strerror_r(errno, error.text, sizeof error.text));
    return got;
}

static void read_block(struct slices *slices)
{
    struct progress *progress = slices->source->folder->capture->progress;
    ssize_t got = read_slice(slices);
    slices->failed = progress_cancelled(progress);
    if (got <= 0) {
        close_current(slices);
        return;
    }
    for (ssize_t i = 0; slices->excess_bytes > 0 && i < got; i++)
        slices->excess_bytes -= slices->end[i] == '\r';
    slices->end += got;
    slices->end_position += (uint64_t)got;
    progress_add(progress, (uint64_t)got);
}

static void make_room(struct slices *slices, size_t wanted)
{
    size_t held = (size_t)(slices->end - slices->at);
    memmove(slices->buffer, slices->at, held);
    if (wanted > slices->capacity) {
        uint8_t *buffer = store_resize(slices->source->folder->capture->store, slices->buffer, 2 * wanted + 1, 1);
        slices->failed = !buffer;
        if (buffer) {
            slices->buffer = buffer;
            slices->capacity = 2 * wanted;
        }
    }
    slices->at = slices->buffer;
    slices->end = slices->buffer + held;
}

size_t slices_fill(struct slices *slices, size_t wanted)
{
    if ((size_t)(slices->end - slices->at) < wanted && !slices->at_break && !slices->failed)
        make_room(slices, wanted);
    while ((size_t)(slices->end - slices->at) < wanted && !slices->at_break && !slices->failed) {
        if (slices->fd >= 0)
            read_block(slices);
        else if (slices->opened < slices->source->slice_count)
            open_next(slices);
        else
            break;
    }
    return (size_t)(slices->end - slices->at);
}

bool slices_resume(struct slices *slices)
{
    bool more = slices->at_break && !slices->failed;
    slices->at_break = false;
    return more;
}

static uint64_t position_of(const struct slices *slices, const uint8_t *byte)
{
    return slices->end_position - (uint64_t)(slices->end - byte);
}

size_t slices_to_seam(struct slices *slices, bool *doubt)
{
    uint64_t position = position_of(slices, slices->at);
    for (; slices->current + 1 < slices->opened; slices->current++) {
        const struct slice_state *next = &slices->states[slices->current + 1];
        if (next->position > position)
            return next->position - position;
        *doubt |= next->doubtful || next[-1].doubtful;
    }
    return SIZE_MAX;
}

bool slices_tail_in_doubt(const struct slices *slices)
{
    /* A collector ends every line of a dictionary. Without a .done file, an editor may have dropped the last end. */
    if (ends_with(slices->source->stem, "_dic") && slices->source->slices[slices->opened - 1].has_done)
        return true;
    return slices->at_break || slices->source->lacks_tail || slices->states[slices->opened - 1].doubtful ||
           slices->source->folder->end_ns == NO_TIME;
}

void slices_locate(const struct slices *slices, const uint8_t *byte, struct finding *finding)
{
    uint64_t position = position_of(slices, byte);
    size_t index = slices->opened - 1;
    while (index && slices->states[index].position > position)
        index--;
    finding->file = slices->source->slices[index].file;
    finding->has_offset = true;
    finding->offset = position - slices->states[index].position;
}
