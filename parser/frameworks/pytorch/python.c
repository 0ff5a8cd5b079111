/* The Python tracer's calls and returns, replayed into frames. */
#include <inttypes.h>

#include "common/sort.h"
#include "parser/frameworks/pytorch/records.h"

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
    struct model *model = record->profile->model;
    struct python_trace *trace = record->context;
    struct field fields[FIELD_TAGS];
    if (!record_fields(record, TEXT_BYTES, fields))
        return 0;
    string_id text = intern_field(&model->strings, fields[fields[TEXT_TAG].bytes ? TEXT_TAG : OLD_TEXT_TAG]);
    return map_put(model->store, &trace->texts, load_u64(record->bytes, TEXT_KEY), text);
}

/* Rejected events keep their place, since the oldest files refer to events by number. */
static int add_event(struct torch_record *record, size_t kind_offset, string_id text)
{
    struct python_trace *trace = record->context;
    uint8_t kind = load_u8(record->bytes, kind_offset);
    struct python_event event = {.text = text, .is_return = kind & KIND_RETURNS};
    event.is_sound = record->fate == RECORD_USED &&
                     (kind < KINDS || record_reject(record, FINDING_BAD_FIELD, "kind", kind, "0 to 3")) &&
                     record_time(record, EVENT_TIME, "time", &event.ns) &&
                     record_thread(record, EVENT_PID, EVENT_TID, &event.thread);
    return array_add(record->profile->model->store, &trace->events, event);
}

static int decode_event(struct torch_record *record)
{
    struct python_trace *trace = record->context;
    uint64_t key = load_u64(record->bytes, EVENT_KEY);
    string_id text = load_u8(record->bytes, EVENT_KIND) & KIND_RETURNS ? UNKNOWN_TEXT : map_get(&trace->texts, key);
    if (text == NO_INDEX)
        text = intern_printf(&record->profile->model->strings, "%" PRIu64, key);
    return add_event(record, EVENT_KIND, text);
}

static int decode_old_event(struct torch_record *record)
{
    struct field fields[FIELD_TAGS];
    record_fields(record, OLD_EVENT_BYTES, fields);
    return add_event(record, OLD_EVENT_KIND, intern_field(&record->profile->model->strings, fields[OLD_TEXT_TAG]));
}

static int decode_old_module(struct torch_record *record)
{
    struct strings *strings = &record->profile->model->strings;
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

const struct torch_format python_texts = {"torch.python_tracer_hash", TEXT_BYTES, false, decode_text};
const struct torch_format python_events = {"torch.python_tracer_func", EVENT_BYTES, true, decode_event};
const struct torch_format old_python_events = {"torch.python_func_call", OLD_EVENT_BYTES, false, decode_old_event};
const struct torch_format old_python_modules = {"torch.python_module_call", OLD_MODULE_BYTES, false, decode_old_module};

struct replay {
    struct torch_profile *profile;
    struct stack {
        uint32_t top, events; /* the top indexes the frames, plus 1 */
        int64_t last_ns;
    } * stacks;             /* by thread */
    struct map first_calls; /* thread and text to the first frame that had them */
    struct map instances;   /* thread and class to the number of its latest instance */
};

static int name_frame(struct replay *replay, struct python_frame *frame, string_id text)
{
    struct torch_profile *profile = replay->profile;
    struct model *model = profile->model;
    uint64_t thread = (uint64_t)frame->thread << 32;
    uint32_t *first = map_slot(model->store, &replay->first_calls, thread | text);
    if (!first)
        return -1;
    if (*first != NO_INDEX) {
        frame->name = profile->frames.at[*first].name;
        frame->module_id = profile->frames.at[*first].module_id;
        return 0;
    }
    *first = (uint32_t)profile->frames.count;
    frame->name = text;
    const char *bytes = model_text(model, text), *mark = strstr(bytes, MODULE_MARK);
    if (!mark)
        return 0;
    string_id type = intern_bytes(&model->strings, bytes, (size_t)(mark - bytes));
    uint32_t *latest = map_slot(model->store, &replay->instances, thread | type);
    if (!latest)
        return -1;
    frame->module_id = *latest = *latest == NO_INDEX ? 0 : *latest + 1;
    frame->name = intern_printf(&model->strings, "nn.Module: %s_%u", model_text(model, type), frame->module_id);
    return 0;
}

static void close_frame(struct replay *replay, struct stack *stack)
{
    struct python_frame *frame = &replay->profile->frames.at[stack->top - 1];
    frame->end_ns = stack->last_ns;
    stack->top = frame->parent + 1;
}

static int replay_event(struct replay *replay, const struct python_event *event)
{
    struct torch_profile *profile = replay->profile;
    struct stack *stack = &replay->stacks[event->thread];
    struct python_frame frame = {
        .start_ns = event->ns,
        .thread = event->thread,
        .id = stack->events++,
        .parent = stack->top - 1,
        .module_id = NO_INDEX,
    };
    stack->last_ns = event->ns;
    if (event->is_return) {
        if (stack->top)
            close_frame(replay, stack);
        return 0;
    }
    if (name_frame(replay, &frame, event->text) || array_add(profile->model->store, &profile->frames, frame))
        return -1;
    stack->top = (uint32_t)profile->frames.count;
    return 0;
}

DEFINE_SORT(sort_events, struct python_event, a->ns < b->ns)

int python_replay(struct torch_profile *profile, struct python_trace *trace)
{
    struct store *store = profile->model->store;
    if (!trace->events.count)
        return 0;
    struct replay replay = {profile, .stacks = store_alloc(store, profile->threads.count + 1, sizeof *replay.stacks)};
    if (!replay.stacks || sort_events(store, trace->events.at, trace->events.count))
        return -1;
    array_each(event, &trace->events)
        if (event->is_sound && replay_event(&replay, event))
            return -1;
    /* The frames that stopped the profiler never return. */
    for (struct stack *stack = replay.stacks; stack < replay.stacks + profile->threads.count; stack++)
        while (stack->top)
            close_frame(&replay, stack);
    array_free(store, &trace->events);
    return 0;
}
