/* torch_npu's task queue: marks at both of its ends, paired into spans. */
#include "common/sort.h"
#include "parser/decode/torch_file.h"

enum { MARK_TIME = 0, MARK_KIND = 8, MARK_CORRELATION = 16, MARK_TID = 24, MARK_PID = 32, MARK_BYTES = 40 };
enum { KIND_ENDS = 1, KIND_DEQUEUES = 2, KINDS = 4 };
enum { NAME_TAG = 1, OLD_NAME_TAG = 2 };

static int decode_mark(struct torch_record *record)
{
    const struct torch_decoder *decoder = record->decoder;
    struct queue_marks *marks = record->context;
    uint64_t kind = load_u64(record->bytes, MARK_KIND);
    struct field fields[FIELD_TAGS];
    struct queue_mark mark = {
        .correlation = load_u64(record->bytes, MARK_CORRELATION),
        .is_dequeue = kind & KIND_DEQUEUES,
        .is_end = kind & KIND_ENDS,
    };
    if (kind >= KINDS) {
        record_reject(record, FINDING_BAD_FIELD, "kind", kind, "0 to 3");
        return 0;
    }
    if (!record_time(record, MARK_TIME, "time", &mark.ns) || !record_fields(record, MARK_BYTES, fields) ||
        !record_thread(record, MARK_PID, MARK_TID, &mark.thread))
        return 0;
    mark.name = intern_field(decoder->strings, field_or_older(fields, NAME_TAG, OLD_NAME_TAG));
    marks->account = record->account;
    return array_add(decoder->store, &marks->all, mark);
}

const struct torch_format queue_format = {.name = "torch.op_mark", .least_bytes = MARK_BYTES, .decode = decode_mark};

DEFINE_SORT(sort_marks, struct queue_mark, a->ns < b->ns)

/* An end closes the latest begin of the same name, at the same end of the queue, on its thread. */
static uint64_t pairing_key(const struct queue_mark *mark)
{
    uint64_t lane = (uint64_t)mark->thread << 1 | mark->is_dequeue;
    return lane << 32 | mark->name;
}

static int add_span(const struct torch_decoder *decoder, const struct queue_mark *begin, const struct queue_mark *end)
{
    queue_span_array *spans = end->is_dequeue ? decoder->dequeues : decoder->enqueues;
    struct queue_span span = {
        .start_ns = begin->ns,
        .end_ns = end->ns,
        .correlation = end->correlation,
        .thread = end->thread,
        .name = end->name,
    };
    return array_add(decoder->store, spans, span);
}

int queue_pair(const struct torch_decoder *decoder, struct queue_marks *marks)
{
    struct store *store = decoder->store;
    struct map begins = {0};
    if (!marks->all.count)
        return 0;
    if (sort_marks(store, marks->all.at, marks->all.count))
        return -1;
    array_each(mark, &marks->all) {
        uint32_t *begin = map_slot(store, &begins, pairing_key(mark));
        if (!begin)
            return -1;
        if (!mark->is_end) {
            *begin = (uint32_t)(mark - marks->all.at);
        } else if (*begin != NO_INDEX) {
            if (add_span(decoder, &marks->all.at[*begin], mark))
                return -1;
            *begin = NO_INDEX;
        }
    }
    /* Profiling starts and stops while the queue runs, so a mark without its other half is normal. */
    account_skip_used(marks->account, marks->all.count - 2 * (decoder->enqueues->count + decoder->dequeues->count));
    map_free(store, &begins);
    array_free(store, &marks->all);
    return 0;
}
