/* In a trace, an end closes the innermost open slice of its track. So slices of one track must nest or be disjoint. */
#include "common/sort.h"
#include "parser/export/perfetto/plan.h"

/* Perfetto 47 drops slices from a depth of 255 on, and then gives their ends to their ancestors. */
enum { DEEPEST = 250 };

/* A track that is being filled, in order of start. A place is an event's number in the file, or LATE_EVENT. */
struct stack {
    uint32_t track, depth;
    int64_t now_ns;
    uint32_t last_place_now; /* of the slices that start or end at now_ns */
    struct open_span {
        int64_t end_ns;
        uint32_t place;
    } open[DEEPEST];
};

struct parked_track {
    int64_t busy_until_ns;
    uint32_t track;
};

/* One lane: its own track, the overflow track in use, and a heap of its other overflow tracks. */
struct nesting {
    struct trace_plan *plan;
    struct stack own, overflow;
    ARRAY(struct parked_track) parked;
};

/* At one instant, what takes no time comes first, and then the outer slices. */
static inline uint64_t precedence(const struct span *span)
{
    return span->end_ns == span->start_ns ? UINT64_MAX : (uint64_t)span->end_ns - (uint64_t)span->start_ns;
}

DEFINE_SORT(sort_spans, struct span, BY_FIELD(track, BY_FIELD(start_ns, precedence(a) > precedence(b))))

static int park(struct nesting *nesting, struct parked_track track)
{
    if (array_add(nesting->plan->store, &nesting->parked, track))
        return -1;
    struct parked_track *heap = nesting->parked.at;
    size_t i = nesting->parked.count - 1;
    for (; i && track.busy_until_ns < heap[(i - 1) / 2].busy_until_ns; i = (i - 1) / 2)
        heap[i] = heap[(i - 1) / 2];
    heap[i] = track;
    return 0;
}

static uint32_t unpark(struct nesting *nesting)
{
    struct parked_track *heap = nesting->parked.at, last = heap[--nesting->parked.count];
    uint32_t track = heap[0].track;
    size_t i = 0, count = nesting->parked.count;
    for (size_t child; (child = 2 * i + 1) < count; i = child) {
        child += child + 1 < count && heap[child + 1].busy_until_ns < heap[child].busy_until_ns;
        if (last.busy_until_ns <= heap[child].busy_until_ns)
            break;
        heap[i] = heap[child];
    }
    heap[i] = last;
    return track;
}

static void stack_begin(struct stack *stack, uint32_t track)
{
    stack->track = track;
    stack->depth = stack->last_place_now = 0;
}

/* Moves on to the span's start. Nothing goes inside a slice that never ended: that end may only have been lost. */
static bool stack_admits(struct stack *stack, const struct span *span)
{
    if (span->start_ns != stack->now_ns)
        stack->last_place_now = 0;
    stack->now_ns = span->start_ns;
    for (; stack->depth && stack->open[stack->depth - 1].end_ns <= span->start_ns; stack->depth--) {
        struct open_span closed = stack->open[stack->depth - 1];
        if (closed.end_ns == span->start_ns)
            stack->last_place_now = MAX(stack->last_place_now, closed.place);
    }
    if (!stack->depth)
        return true;
    int64_t room_ns = stack->open[stack->depth - 1].end_ns;
    return stack->depth < DEEPEST && span->end_ns <= room_ns && room_ns != INT64_MAX;
}

static int stack_push(struct trace_plan *plan, struct stack *stack, const struct span *span)
{
    bool late = stack->last_place_now > span->event;
    stack->last_place_now = late ? LATE_EVENT : span->event;
    stack->open[stack->depth++] = (struct open_span){.end_ns = span->end_ns, .place = stack->last_place_now};
    plan->track_of_event[span->event] = stack->track;
    if (!late)
        return 0;
    plan->track_of_event[span->event] |= LATE_EVENT;
    return array_add(plan->store, &plan->late_events, span->event);
}

static int change_overflow_track(struct nesting *nesting, const struct span *span)
{
    struct trace_plan *plan = nesting->plan;
    struct stack *overflow = &nesting->overflow;
    if (overflow->track != NO_INDEX &&
        park(nesting, (struct parked_track){.busy_until_ns = overflow->open[0].end_ns, .track = overflow->track}))
        return -1;
    struct track twin = plan->tracks.at[span->track];
    if (nesting->parked.count && nesting->parked.at[0].busy_until_ns < span->start_ns)
        stack_begin(overflow, unpark(nesting));
    else if (array_add(plan->store, &plan->tracks, twin))
        return -1;
    else
        stack_begin(overflow, (uint32_t)plan->tracks.count - 1);
    overflow->now_ns = span->start_ns;
    return 0;
}

static int place(struct nesting *nesting, const struct span *span)
{
    if (span->track != nesting->own.track) {
        stack_begin(&nesting->own, span->track);
        stack_begin(&nesting->overflow, NO_INDEX);
        nesting->parked.count = 0;
    }
    if (span->end_ns != INT64_MAX && stack_admits(&nesting->own, span))
        return stack_push(nesting->plan, &nesting->own, span);
    bool admitted = nesting->overflow.track != NO_INDEX && stack_admits(&nesting->overflow, span);
    if (!admitted && change_overflow_track(nesting, span))
        return -1;
    return stack_push(nesting->plan, &nesting->overflow, span);
}

int plan_nest(struct trace_plan *plan, struct span *spans, size_t count)
{
    struct nesting nesting = {.plan = plan, .own.track = NO_INDEX};
    int result = sort_spans(plan->store, spans, count);
    for (size_t i = 0; i < count && !result; i++)
        result = place(&nesting, &spans[i]);
    array_free(plan->store, &nesting.parked);
    return result;
}
