#include "parser/export/perfetto/nesting.h"

/* Perfetto 47 drops slices from a depth of 255 on, and then gives their ends to their ancestors. */
enum { DEEPEST = 250 };

/* Where a late slice is in the file: after all others. */
#define LATE_PLACE UINT64_MAX

struct open_span {
    int64_t end_ns;
    uint64_t place;
    uint32_t below; /* the span around it, or the next free one */
};

/* A track that is being filled, in order of start. */
struct stack {
    uint32_t track, depth, top;
    int64_t now_ns, outermost_end_ns;
    uint64_t last_place_now; /* of the slices that start or end at now_ns */
};

struct parked_track {
    int64_t busy_until_ns;
    uint32_t track;
};

/* A lane's own track, the overflow track in use, and a heap of its other overflow tracks. */
struct nested_lane {
    struct stack own, overflow;
    ARRAY(struct parked_track) parked;
};

static int park(struct nesting *nesting, struct nested_lane *lane, struct parked_track track)
{
    if (array_add(nesting->store, &lane->parked, track))
        return -1;
    struct parked_track *heap = lane->parked.at;
    size_t i = lane->parked.count - 1;
    for (; i && track.busy_until_ns < heap[(i - 1) / 2].busy_until_ns; i = (i - 1) / 2)
        heap[i] = heap[(i - 1) / 2];
    heap[i] = track;
    return 0;
}

static uint32_t unpark(struct nested_lane *lane)
{
    struct parked_track *heap = lane->parked.at, last = heap[--lane->parked.count];
    uint32_t track = heap[0].track;
    size_t i = 0, count = lane->parked.count;
    for (size_t child; (child = 2 * i + 1) < count; i = child) {
        child += child + 1 < count && heap[child + 1].busy_until_ns < heap[child].busy_until_ns;
        if (last.busy_until_ns <= heap[child].busy_until_ns)
            break;
        heap[i] = heap[child];
    }
    heap[i] = last;
    return track;
}

static void stack_pop(struct nesting *nesting, struct stack *stack)
{
    uint32_t closed = stack->top;
    stack->top = nesting->open.at[closed].below;
    stack->depth--;
    nesting->open.at[closed].below = nesting->free_open;
    nesting->free_open = closed;
    nesting->free_count++;
}

/* Moves on to the span's start. Nothing goes inside a slice that never ended: that end may only have been lost. */
static bool stack_admits(struct nesting *nesting, struct stack *stack, const struct span *span)
{
    if (span->start_ns != stack->now_ns)
        stack->last_place_now = 0;
    stack->now_ns = span->start_ns;
    for (; stack->depth; stack_pop(nesting, stack)) {
        const struct open_span *top = &nesting->open.at[stack->top];
        if (top->end_ns > span->start_ns)
            return stack->depth < DEEPEST && span->end_ns <= top->end_ns && top->end_ns != INT64_MAX;
        if (top->end_ns == span->start_ns)
            stack->last_place_now = MAX(stack->last_place_now, top->place);
    }
    return true;
}

/* NO_INDEX without memory. */
static uint32_t take_open_span(struct nesting *nesting)
{
    if (nesting->free_count) {
        uint32_t taken = nesting->free_open;
        nesting->free_open = nesting->open.at[taken].below;
        nesting->free_count--;
        return taken;
    }
    if (array_add(nesting->store, &nesting->open, (struct open_span){0}))
        return NO_INDEX;
    return (uint32_t)nesting->open.count - 1;
}

static int note_move(struct nesting *nesting, const struct span *span, uint32_t track, bool is_late)
{
    struct late_slice late = {.place = span->place, .track = track, .first_flow_end = span->first_flow_end};
    if (is_late && array_add(nesting->store, &nesting->process->late, late))
        return -1;
    struct moved_slice moved = {.place = span->place, .track = track, .is_late = is_late};
    return array_add(nesting->store, &nesting->process->moved, moved);
}

static int stack_push(struct nesting *nesting, struct stack *stack, const struct span *span)
{
    uint32_t top = take_open_span(nesting);
    if (top == NO_INDEX)
        return -1;
    bool is_late = stack->last_place_now > span->place;
    stack->last_place_now = is_late ? LATE_PLACE : span->place;
    nesting->open.at[top] =
        (struct open_span){.end_ns = span->end_ns, .place = stack->last_place_now, .below = stack->top};
    stack->top = top;
    if (!stack->depth++)
        stack->outermost_end_ns = span->end_ns;
    if (is_late || stack->track != span->track)
        return note_move(nesting, span, stack->track, is_late);
    return 0;
}

static int change_overflow_track(struct nesting *nesting, struct nested_lane *lane, const struct span *span)
{
    struct process_plan *process = nesting->process;
    struct stack *overflow = &lane->overflow;
    struct parked_track full = {.busy_until_ns = overflow->outermost_end_ns, .track = overflow->track};
    if (overflow->track != NO_INDEX && park(nesting, lane, full))
        return -1;
    while (overflow->depth)
        stack_pop(nesting, overflow);
    *overflow = (struct stack){.track = (uint32_t)process->tracks.count, .now_ns = span->start_ns};
    if (lane->parked.count && lane->parked.at[0].busy_until_ns < span->start_ns) {
        overflow->track = unpark(lane);
        return 0;
    }
    struct track twin = process->tracks.at[span->track];
    return array_add(nesting->store, &process->tracks, twin);
}

int nesting_add(struct nesting *nesting, const struct span *span)
{
    while (nesting->lanes.count <= span->track) {
        struct nested_lane lane = {.own.track = (uint32_t)nesting->lanes.count, .overflow.track = NO_INDEX};
        if (array_add(nesting->store, &nesting->lanes, lane))
            return -1;
    }
    struct nested_lane *lane = &nesting->lanes.at[span->track];
    if (span->end_ns != INT64_MAX && stack_admits(nesting, &lane->own, span))
        return stack_push(nesting, &lane->own, span);
    bool admitted = lane->overflow.track != NO_INDEX && stack_admits(nesting, &lane->overflow, span);
    if (!admitted && change_overflow_track(nesting, lane, span))
        return -1;
    return stack_push(nesting, &lane->overflow, span);
}

void nesting_free(struct nesting *nesting)
{
    array_each(lane, &nesting->lanes)
        array_free(nesting->store, &lane->parked);
    array_free(nesting->store, &nesting->lanes);
    array_free(nesting->store, &nesting->open);
}
