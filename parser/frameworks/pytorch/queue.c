/* torch_npu's task queue: marks at both of its ends, paired into spans. */
#include "common/sort.h"
#include "parser/frameworks/pytorch/records.h"

enum { MARK_TIME = 0, MARK_KIND = 8, MARK_CORRELATION = 16, MARK_TID = 24, MARK_PID = 32, MARK_BYTES = 40 };
enum { KIND_ENDS = 1, KIND_DEQUEUES = 2, KINDS = 4 };
enum { NAME_TAG = 1, OLD_NAME_TAG = 2 };

static int decode_mark(struct torch_record *record)
{
    struct model *model = record->profile->model;
    struct queue_marks *marks = record->context;
    uint64_t kind = load_u64(record->bytes, MARK_KIND);
    struct field fields[FIELD_TAGS];
    struct queue_mark mark = {
        .correlation = load_u64(record->bytes, MARK_CORRELATION),
        .is_dequeue = kind & KIND_DEQUEUES,
        .is_end = kind & KIND_ENDS,
    };
    if ((kind >= KINDS && !record_reject(record, FINDING_BAD_FIELD, "kind", kind, "0 to 3")) ||
        !record_time(record, MARK_TIME, "time", &mark.ns) || !record_fields(record, MARK_BYTES, fields) ||
        !record_thread(record, MARK_PID, MARK_TID, &mark.thread))
        return 0;
    mark.name = intern_field(&model->strings, fields[fields[NAME_TAG].bytes ? NAME_TAG : OLD_NAME_TAG]);
    marks->account = record->account;
    return array_add(model->store, &marks->all, mark);
}

const struct torch_format queue_format = {"torch.op_mark", MARK_BYTES, false, decode_mark};

DEFINE_SORT(sort_marks, struct queue_mark, a->ns < b->ns)
DEFINE_SORT(sort_spans, struct queue_span, a->start_ns < b->start_ns)

/* Until link_spans, a span's title is the bare name of its task. */
static int pair_marks(struct torch_profile *profile, struct queue_marks *marks)
{
    struct store *store = profile->model->store;
    struct map begins = {0};
    array_each(mark, &marks->all) {
        uint32_t *begin =
            map_slot(store, &begins, (uint64_t)mark->thread << 33 | (uint64_t)mark->is_dequeue << 32 | mark->name);
        if (!begin)
            return -1;
        queue_span_array *spans = mark->is_dequeue ? &profile->dequeues : &profile->enqueues;
        if (mark->is_end && *begin != NO_INDEX &&
            array_add(store, spans,
                      (struct queue_span){marks->all.at[*begin].ns, mark->ns, mark->correlation, mark->thread,
                                          mark->name, NO_INDEX}))
            return -1;
        *begin = mark->is_end ? NO_INDEX : (uint32_t)(mark - marks->all.at);
    }
    map_free(store, &begins);
    /* Profiling starts and stops while the queue runs, so a mark without its other half is normal. */
    account_skip_used(marks->account, marks->all.count - 2 * (profile->enqueues.count + profile->dequeues.count));
    return 0;
}

static string_id title_of(struct model *model, struct map *titles, bool is_dequeue, string_id name)
{
    uint32_t *title = map_slot(model->store, titles, (uint64_t)name << 1 | is_dequeue);
    if (title && *title == NO_INDEX)
        *title = intern_printf(&model->strings, "%s@%s", is_dequeue ? "Dequeue" : "Enqueue", model_text(model, name));
    return title ? *title : UNKNOWN_TEXT;
}

static int link_spans(struct torch_profile *profile)
{
    struct model *model = profile->model;
    struct map enqueues = {0}, titles = {0};
    string_id unnamed = intern(&model->strings, "Enqueue");
    array_each(enqueue, &profile->enqueues) {
        enqueue->title = unnamed;
        if (map_put(model->store, &enqueues, enqueue->correlation, (uint32_t)(enqueue - profile->enqueues.at)))
            return -1;
    }
    array_each(dequeue, &profile->dequeues) {
        dequeue->partner = map_get(&enqueues, dequeue->correlation);
        if (dequeue->partner != NO_INDEX) {
            struct queue_span *enqueue = &profile->enqueues.at[dequeue->partner];
            enqueue->partner = (uint32_t)(dequeue - profile->dequeues.at);
            enqueue->title = title_of(model, &titles, false, dequeue->title);
        }
        dequeue->title = title_of(model, &titles, true, dequeue->title);
    }
    map_free(model->store, &enqueues);
    map_free(model->store, &titles);
    return 0;
}

int queue_pair(struct torch_profile *profile, struct queue_marks *marks)
{
    struct store *store = profile->model->store;
    if (!marks->all.count)
        return 0;
    if (sort_marks(store, marks->all.at, marks->all.count) || pair_marks(profile, marks))
        return -1;
    array_free(store, &marks->all);
    if (sort_spans(store, profile->enqueues.at, profile->enqueues.count) ||
        sort_spans(store, profile->dequeues.at, profile->dequeues.count))
        return -1;
    return link_spans(profile);
}
