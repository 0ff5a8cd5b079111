/*
 * From the marks of a device to its steps: iterations of models, steps of a framework, and the old training trace. The
 * training trace was checked on real 910 captures. The rules for the marks of ts_track are from the vendor's published
 * parser; no real capture has such marks.
 */
#include "parser/model/steps.h"

#include <inttypes.h>

#include "common/sort.h"
#include "parser/model/load.h"

enum { TRACE_FORWARD = 1, TRACE_BACKWARD, TRACE_END = 255 };

struct grouped_mark {
    struct device_mark mark;
    size_t group;
};

struct stepping {
    struct store *store;
    struct device *device;
    struct traced_step step; /* the open one; its spans are the last of the device's */
    struct map open_spans;   /* to an index of the device's spans */
    uint64_t incomplete;
};

DEFINE_SORT(sort_by_model, struct device_mark, BY_FIELD(model_id, a->ns < b->ns))
DEFINE_SORT(sort_by_group, struct grouped_mark, a->group < b->group)
DEFINE_SORT(sort_by_end, struct traced_step, a->end_ns < b->end_ns)

static void open_step(struct stepping *stepping, int64_t start_ns)
{
    stepping->device->step_spans.count = stepping->step.first_span;
    stepping->step.start_ns = start_ns;
    stepping->step.forward_ns = stepping->step.backward_ns = stepping->step.previous_end_ns = NO_TIME;
}

static int close_step(struct stepping *stepping, int64_t end_ns)
{
    struct traced_step *step = &stepping->step;
    struct step_span *spans = stepping->device->step_spans.at;
    size_t kept = step->first_span;
    for (size_t i = kept; i < stepping->device->step_spans.count; i++)
        if (spans[i].end_ns != NO_TIME)
            spans[kept++] = spans[i];
    stepping->incomplete += kept != stepping->device->step_spans.count;
    step->end_ns = end_ns;
    step->span_count = (uint32_t)kept - step->first_span;
    step->iteration++;
    if (array_add(stepping->store, &stepping->device->step_trace, *step))
        return -1;
    step->first_span = (uint32_t)kept;
    open_step(stepping, end_ns);
    return 0;
}

/* An end closes the latest start of its kind on its stream. */
static int add_span_mark(struct stepping *stepping, const struct device_mark *mark, int kind, bool is_end)
{
    struct device *device = stepping->device;
    uint32_t pair = kind == SPAN_GET_NEXT ? mark->tag / 2 : 0;
    uint32_t *open = map_slot(stepping->store, &stepping->open_spans, pair << 16 | mark->stream);
    if (!open)
        return -1;
    if (!is_end) {
        *open = (uint32_t)device->step_spans.count;
        return array_add(
            stepping->store, &device->step_spans,
            (struct step_span){
                .start_ns = mark->ns, .end_ns = NO_TIME, .kind = kind, .stream = mark->stream, .tag = mark->tag});
    }
    uint32_t index = *open;
    *open = NO_INDEX;
    if (index < stepping->step.first_span || index >= device->step_spans.count)
        return 0;
    struct step_span *span = &device->step_spans.at[index];
    if (span->end_ns == NO_TIME && span->stream == mark->stream && (int)span->kind == kind &&
        span->start_ns <= mark->ns)
        span->end_ns = mark->ns;
    return 0;
}

/* A model may loop on the device: it then starts once, and each iteration's end begins the next. */
static int walk_iterations(struct stepping *stepping, const struct grouped_mark *marks, size_t count)
{
    enum { IDLE, FIRST, LOOPING } state = IDLE;
    int result = 0;
    for (const struct grouped_mark *next = marks; next < marks + count && !result; next++) {
        const struct device_mark *mark = &next->mark;
        if (mark->tag == MARK_MODEL_START && state != FIRST) {
            open_step(stepping, mark->ns);
            state = FIRST;
        } else if ((mark->tag == MARK_ITERATION_END && state != IDLE) ||
                   (mark->tag == MARK_MODEL_END && state == FIRST)) {
            result = close_step(stepping, mark->ns);
            state = mark->tag == MARK_MODEL_END ? IDLE : LOOPING;
        } else if (mark->tag == MARK_ITERATION_END) {
            stepping->incomplete++;
        } else if (state != IDLE && mark->tag == MARK_FORWARD) {
            stepping->step.forward_ns = mark->ns;
        } else if (state != IDLE && mark->tag == MARK_BACKWARD) {
            stepping->step.backward_ns = mark->ns;
        } else if (state != IDLE && mark->tag >= MARK_ALL_REDUCE) {
            result = add_span_mark(stepping, mark, mark->tag < MARK_GET_NEXT ? SPAN_ALL_REDUCE : SPAN_GET_NEXT,
                                   mark->tag % 2);
        }
    }
    stepping->incomplete += state == FIRST || (state == LOOPING && stepping->step.forward_ns != NO_TIME);
    open_step(stepping, NO_TIME);
    return result;
}

/*
 * A pipelined model starts an iteration before the last has ended. This gives each mark the number of its iteration:
 * the oldest that has not yet come as far as the mark.
 */
struct grouping {
    size_t count, released;
    size_t oldest_before[MARK_ITERATION_END + 1]; /* the first group that has not reached a tag */
    ARRAY(size_t) started;                        /* the groups that a model start began */
    size_t started_released;
};

static size_t group_of(struct grouping *groups, unsigned tag)
{
    if (tag == MARK_MODEL_END) {
        size_t next_start = ++groups->started_released;
        groups->started_released = MIN(next_start, groups->started.count);
        groups->released = next_start < groups->started.count ? groups->started.at[next_start] : groups->count;
        return groups->released ? groups->released - 1 : 0;
    }
    size_t group;
    if (tag == MARK_MODEL_START)
        group = groups->count;
    else if (tag >= MARK_GET_NEXT) /* the newest iteration fetches data */
        group = MAX(groups->count, groups->released + 1) - 1;
    else /* an all-reduce belongs to the oldest that has not ended */
        group = MAX(groups->oldest_before[MIN(tag, MARK_ITERATION_END)], groups->released);
    groups->count = MAX(groups->count, group + 1);
    for (unsigned reached = MARK_FORWARD; tag <= MARK_ITERATION_END && reached <= tag; reached++)
        groups->oldest_before[reached] = MAX(groups->oldest_before[reached], group + 1);
    return group;
}

static bool same_mark(const struct device_mark *a, const struct device_mark *b)
{
    return a->ns == b->ns && a->index == b->index && a->tag == b->tag && a->stream == b->stream && a->task == b->task;
}

static int add_iterations(struct stepping *stepping, const struct device_mark *marks, size_t count)
{
    ARRAY(struct grouped_mark) grouped = {0};
    struct grouping groups = {0};
    for (const struct device_mark *mark = marks; mark < marks + count; mark++) {
        bool belongs = mark->tag <= MARK_ITERATION_END || (mark->tag >= MARK_ALL_REDUCE && mark->tag < MARK_STEP_START);
        if (!belongs || (mark > marks && same_mark(mark, mark - 1)))
            continue;
        size_t group = group_of(&groups, mark->tag);
        if (array_add(stepping->store, &grouped, (struct grouped_mark){.mark = *mark, .group = group}) ||
            (mark->tag == MARK_MODEL_START && array_add(stepping->store, &groups.started, group)))
            return -1;
    }
    stepping->step.model_id = marks->model_id;
    stepping->step.iteration = 0;
    int result = sort_by_group(stepping->store, grouped.at, grouped.count) ||
                 walk_iterations(stepping, grouped.at, grouped.count);
    array_free(stepping->store, &grouped);
    array_free(stepping->store, &groups.started);
    return result ? -1 : 0;
}

static int add_framework_steps(struct stepping *stepping, const struct device_mark *marks, size_t count)
{
    struct map starts = {0};
    for (size_t i = 0; i < count; i++) {
        const struct device_mark *mark = &marks[i];
        if ((mark->tag != MARK_STEP_START && mark->tag != MARK_STEP_END) || (i && same_mark(mark, mark - 1)))
            continue;
        uint32_t *start = map_slot(stepping->store, &starts, mark->index);
        if (!start)
            return -1;
        bool closes = mark->tag == MARK_STEP_END && *start != NO_INDEX;
        stepping->incomplete += closes ? -1 : 1;
        if (closes && array_add(stepping->store, &stepping->device->step_trace,
                                (struct traced_step){.start_ns = marks[*start].ns,
                                                     .end_ns = mark->ns,
                                                     .forward_ns = NO_TIME,
                                                     .backward_ns = NO_TIME,
                                                     .previous_end_ns = NO_TIME,
                                                     .model_id = mark->model_id,
                                                     .iteration = mark->index}))
            return -1;
        *start = mark->tag == MARK_STEP_START ? (uint32_t)i : NO_INDEX;
    }
    map_free(stepping->store, &starts);
    return 0;
}

/*
 * Here a step starts where the last one ended, and the first at its forward pass. A tag above 255 is the job's id. Tags
 * from 3 to 254 are of collectives: an odd one starts what the next even one ends, the reverse of ts_track.
 */
static int add_traced_steps(struct stepping *stepping, const struct device_mark *marks, size_t count)
{
    struct traced_step *step = &stepping->step;
    step->model_id = NO_MODEL;
    step->iteration = 0;
    open_step(stepping, NO_TIME);
    int result = 0;
    for (size_t i = 0; i < count && !result; i++) {
        struct device_mark mark = marks[i];
        mark.tag = mark.index > TRACE_END ? 0 : (uint16_t)mark.index;
        if (mark.tag == TRACE_FORWARD) {
            step->forward_ns = mark.ns;
        } else if (mark.tag == TRACE_BACKWARD) {
            step->backward_ns = mark.ns;
        } else if (mark.tag == TRACE_END && step->forward_ns != NO_TIME && step->backward_ns != NO_TIME &&
                   step->forward_ns <= mark.ns) {
            step->start_ns = step->start_ns == NO_TIME ? step->forward_ns : MIN(step->start_ns, step->forward_ns);
            result = close_step(stepping, mark.ns);
        } else if (mark.tag == TRACE_END) {
            stepping->incomplete++;
            open_step(stepping, mark.ns);
        } else if (mark.tag) {
            result = add_span_mark(stepping, &mark, SPAN_ALL_REDUCE, mark.tag % 2 == 0);
        }
    }
    stepping->incomplete += step->forward_ns != NO_TIME;
    open_step(stepping, NO_TIME);
    return result;
}

static void link_previous_ends(struct device *device)
{
    struct traced_step *steps = device->step_trace.at;
    for (size_t i = 0; i < device->step_trace.count; i++) {
        size_t ended = 0;
        if (steps[i].forward_ns != NO_TIME)
            ended = FIRST_FAILING(earlier, 0, i, steps[earlier].end_ns <= steps[i].forward_ns);
        steps[i].previous_end_ns = ended ? steps[ended - 1].end_ns : NO_TIME;
    }
}

int make_steps(struct load *load, struct device *device)
{
    struct device_load *state = &load->devices[device->id];
    struct stepping stepping = {.store = load->store, .device = device};
    struct device_mark *marks = state->step_marks.at;
    if (sort_by_model(load->store, marks, state->step_marks.count))
        return -1;
    for (size_t first = 0, end = 0; first < state->step_marks.count; first = end) {
        while (end < state->step_marks.count && marks[end].model_id == marks[first].model_id)
            end++;
        if (add_iterations(&stepping, marks + first, end - first) ||
            add_framework_steps(&stepping, marks + first, end - first))
            return -1;
    }
    /* Where a collector opened both channels, they tell of the same steps. */
    if ((!device->step_trace.count && add_traced_steps(&stepping, state->trace_marks.at, state->trace_marks.count)) ||
        sort_by_end(load->store, device->step_trace.at, device->step_trace.count))
        return -1;
    link_previous_ends(device);
    if (stepping.incomplete)
        folder_report(device->folder, FINDING_INCOMPLETE_STEP, stepping.incomplete,
                      COUNTED("step") " left out, or without an all-reduce, for lack of a start or an end",
                      WITH_PLURAL(stepping.incomplete));
    map_free(load->store, &stepping.open_spans);
    array_free(load->store, &state->step_marks);
    array_free(load->store, &state->trace_marks);
    return 0;
}
