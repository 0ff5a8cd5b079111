/* The Python tracer's calls and returns, replayed into frames. */
#include <inttypes.h>

#include "common/sort.h"
#include "parser/decode/torch_file.h"

enum {
    TEXT_KEY = 0,
    TEXT_BYTES = 8,

    EVENT_TIME = 0,
    EVENT_TID = 8,
    EVENT_PID = 16,
    EVENT_KEY = 24,
    EVENT_KIND = 32,
    EVENT_BYTES = 33,
    OLD_EVENT_KIND = 24,
    OLD_EVENT_BYTES = 25,

    OLD_MODULE_EVENT = 0,
    OLD_MODULE_BYTES = 24,
};
enum { KIND_RETURNS = 1, KINDS = 4 };
enum { TEXT_TAG = 1, OLD_TEXT_TAG = 2, OLD_INSTANCE_TAG = 2, OLD_CLASS_TAG = 3 };

/* The text of a call to an nn.Module is its class, this, and the instance's address. */
#define MODULE_MARK "######"

static int decode_text(struct torch_record *record)
{
    const struct torch_decoder *decoder = record->decoder;
    struct python_trace *trace = record->context;
    struct field fields[FIELD_TAGS];
    if (!record_fields(record, TEXT_BYTES, fields))
        return 0;
    string_id text = intern_field(decoder->strings, field_or_older(fields, TEXT_TAG, OLD_TEXT_TAG));
    return map_put(decoder->store, &trace->texts, load_u64(record->bytes, TEXT_KEY), text);
}

/* Rejected events keep their place, since the oldest files refer to events by number. */
static int add_event(struct torch_record *record, size_t kind_offset, string_id text)
{
    struct python_trace *trace = record->context;
    uint8_t kind = load_u8(record->bytes, kind_offset);
    struct python_event event = {.text = text, .is_return = kind & KIND_RETURNS};
    if (record->fate == RECORD_USED && kind >= KINDS)
        record_reject(record, FINDING_BAD_FIELD, "kind", kind, "0 to 3");
    event.is_sound = record->fate == RECORD_USED && record_time(record, EVENT_TIME, "time", &event.ns) &&
                     record_thread(record, EVENT_PID, EVENT_TID, &event.thread);
    return array_add(record->decoder->store, &trace->events, event);
}

static int decode_event(struct torch_record *record)
{
    struct python_trace *trace = record->context;
    uint64_t key = load_u64(record->bytes, EVENT_KEY);
    if (load_u8(record->bytes, EVENT_KIND) & KIND_RETURNS)
        return add_event(record, EVENT_KIND, UNKNOWN_TEXT);
    /* The texts are written when tracing stops, so a job that died has only the keys. */
    string_id text = map_get(&trace->texts, key);
    if (text == NO_INDEX)
        text = intern_printf(record->decoder->strings, "%" PRIu64, key);
    if (add_event(record, EVENT_KIND, text))
        return -1;
    if (record->decoder->tensors && array_last(&trace->events)->is_sound)
        note_python_call(record->decoder->tensors, key, array_last(&trace->events)->ns);
    return 0;
}

static int decode_old_event(struct torch_record *record)
{
    struct field fields[FIELD_TAGS];
    record_fields(record, OLD_EVENT_BYTES, fields);
    return add_event(record, OLD_EVENT_KIND, intern_field(record->decoder->strings, fields[OLD_TEXT_TAG]));
}

static int decode_old_module(struct torch_record *record)
{
    struct strings *strings = record->decoder->strings;
    struct python_trace *trace = record->context;
    struct field fields[FIELD_TAGS];
    uint64_t event = load_u64(record->bytes, OLD_MODULE_EVENT);
    if (event >= trace->events.count) {
        record_reject(record, FINDING_BAD_FIELD, "call number", event, "a call of torch.python_func_call");
    } else if (record_fields(record, OLD_MODULE_BYTES, fields)) {
        string_id type = intern_field(strings, fields[OLD_CLASS_TAG]);
        string_id instance = intern_field(strings, fields[OLD_INSTANCE_TAG]);
        trace->events.at[event].text =
            intern_printf(strings, "%s" MODULE_MARK "%s", string_of(strings, type), string_of(strings, instance));
    }
    return 0;
}

const struct torch_format python_texts = {
    .name = "torch.python_tracer_hash", .least_bytes = TEXT_BYTES, .decode = decode_text};
const struct torch_format python_events = {
    .name = "torch.python_tracer_func", .least_bytes = EVENT_BYTES, .is_bare = true, .decode = decode_event};
const struct torch_format old_python_events = {
    .name = "torch.python_func_call", .least_bytes = OLD_EVENT_BYTES, .decode = decode_old_event};
const struct torch_format old_python_modules = {
    .name = "torch.python_module_call", .least_bytes = OLD_MODULE_BYTES, .decode = decode_old_module};

struct replay {
    const struct torch_decoder *decoder;
    struct stack {
        ARRAY(uint32_t) open_frames;
        uint32_t events;
        int64_t last_ns;
    } * stacks;             /* by thread */
    struct map first_calls; /* thread and text to the first frame that had them */
    struct map instances;   /* thread and class to the number of its latest instance */
};

static int name_frame(struct replay *replay, struct python_frame *frame, string_id text)
{
    const struct torch_decoder *decoder = replay->decoder;
    uint64_t thread = (uint64_t)frame->thread << 32;
    uint32_t *first = map_slot(decoder->store, &replay->first_calls, thread | text);
    if (!first)
        return -1;
    if (*first != NO_INDEX) {
        frame->name = decoder->frames->at[*first].name;
        frame->module_id = decoder->frames->at[*first].module_id;
        return 0;
    }
    *first = (uint32_t)decoder->frames->count;
    frame->name = text;
    const char *bytes = string_of(decoder->strings, text), *mark = strstr(bytes, MODULE_MARK);
    if (!mark)
        return 0;
    string_id type = intern_bytes(decoder->strings, bytes, (size_t)(mark - bytes));
    uint32_t *latest = map_slot(decoder->store, &replay->instances, thread | type);
    if (!latest)
        return -1;
    /* Instances of a class are numbered from 0 as they first appear, and NO_INDEX comes before 0. */
    frame->module_id = ++*latest;
    frame->name =
        intern_printf(decoder->strings, "nn.Module: %s_%u", string_of(decoder->strings, type), frame->module_id);
    return 0;
}

static void close_frame(struct replay *replay, struct stack *stack)
{
    replay->decoder->frames->at[*array_last(&stack->open_frames)].end_ns = stack->last_ns;
    stack->open_frames.count--;
}

static int replay_event(struct replay *replay, const struct python_event *event)
{
    const struct torch_decoder *decoder = replay->decoder;
    struct stack *stack = &replay->stacks[event->thread];
    struct python_frame frame = {
        .start_ns = event->ns,
        .thread = event->thread,
        .id = stack->events++,
        .module_id = NO_INDEX,
    };
    stack->last_ns = event->ns;
    if (event->is_return) {
        /* Frames that were entered before tracing began return without a call. */
        if (stack->open_frames.count)
            close_frame(replay, stack);
        return 0;
    }
    if (stack->open_frames.count)
        frame.parent_id = decoder->frames->at[*array_last(&stack->open_frames)].id;
    if (name_frame(replay, &frame, event->text) ||
        array_add(decoder->store, &stack->open_frames, (uint32_t)decoder->frames->count))
        return -1;
    return array_add(decoder->store, decoder->frames, frame);
}

DEFINE_SORT(sort_events, struct python_event, a->ns < b->ns)

int python_replay(const struct torch_decoder *decoder, struct python_trace *trace)
{
    struct store *store = decoder->store;
    if (!trace->events.count)
        return 0;
    struct replay replay = {.decoder = decoder,
                            .stacks = store_alloc(store, decoder->threads->all.count + 1, sizeof *replay.stacks)};
    if (!replay.stacks || sort_events(store, trace->events.at, trace->events.count))
        return -1;
    array_each(event, &trace->events)
        if (event->is_sound && replay_event(&replay, event))
            return -1;
    /* The frames that stopped the profiler never return. */
    for (struct stack *stack = replay.stacks; stack < replay.stacks + decoder->threads->all.count; stack++)
        while (stack->open_frames.count)
            close_frame(&replay, stack);
    array_free(store, &trace->events);
    return 0;
}
