/*
 * Cuts the framework's layer after the model's tasks and calls were cut. The ties of the whole run are renumbered
 * and not found again: within a cut, one replay of a graph would look like a launch.
 */
#include "common/search.h"
#include "parser/model/framework_stages.h"
#include "parser/model/load.h"

/* An array of new indexes starts as NO_INDEX, has this for what is to stay, and is then numbered in order. */
enum { KEPT = 0 };

static void number_kept(uint32_t *moved, size_t count)
{
    uint32_t next = 0;
    for (size_t i = 0; i < count; i++)
        if (moved[i] != NO_INDEX)
            moved[i] = next++;
}

static void move_link(uint32_t *index, const uint32_t *moved)
{
    if (*index != NO_INDEX)
        *index = moved[*index];
}

static bool holds(const struct framework_cut *cut, int64_t ns)
{
    return intervals_touch(cut->times, ns, ns);
}

/* A launch stays if its call does, and still has work on a device. */
static int cut_launches(struct model *model, const struct framework_cut *cut)
{
    struct framework_layer *layer = &model->framework;
    uint32_t *effects = call_effects(model);
    if (!effects)
        return -1;
    if (cut->moved_calls)
        array_each(launch, &layer->launches)
            move_link(&launch->call, cut->moved_calls);
    KEEP_IF(&layer->launches, launch, launch->call != NO_INDEX && effects[launch->call] != NO_INDEX);
    store_free(model->store, effects);
    return 0;
}

static int cut_ops(struct model *model, const struct framework_cut *cut)
{
    struct framework_layer *layer = &model->framework;
    uint32_t *moved = store_indexes(model->store, layer->ops.count + 1);
    if (!moved)
        return -1;
    array_each(launch, &layer->launches)
        for (uint32_t op = launch->op; op != NO_INDEX && moved[op] != KEPT; op = layer->ops.at[op].parent)
            moved[op] = KEPT;
    for (size_t op = 0; op < layer->ops.count; op++)
        if (holds(cut, layer->ops.at[op].start_ns))
            moved[op] = KEPT;
    number_kept(moved, layer->ops.count);

    /* An op's own time on the host does not grow because its children are left out. */
    for (size_t op = 0; op < layer->ops.count; op++)
        if (moved[op] != NO_INDEX)
            layer->costs[moved[op]] = (struct op_cost){.children_ns = layer->costs[op].children_ns};
    KEEP_IF(&layer->ops, op, moved[op - layer->ops.at] != NO_INDEX);
    array_each(op, &layer->ops) {
        move_link(&op->parent, moved);
        move_link(&op->partner, moved);
        op->launches = false;
    }
    array_each(launch, &layer->launches)
        move_link(&launch->op, moved);
    array_each(mark, &layer->marks)
        move_link(&mark->op, moved);
    KEEP_IF(&layer->marks, mark, mark->op != NO_INDEX);
    store_free(model->store, moved);
    return 0;
}

/* A task keeps both ends of its way through the queue, or neither. The enqueue decides. */
static int cut_queue(struct model *model, const struct framework_cut *cut)
{
    struct framework_layer *layer = &model->framework;
    uint32_t *enqueues = store_indexes(model->store, layer->enqueues.count + 1);
    uint32_t *dequeues = store_indexes(model->store, layer->dequeues.count + 1);
    if (!enqueues || !dequeues)
        return -1;
    for (size_t i = 0; i < layer->enqueues.count; i++)
        if (holds(cut, layer->enqueues.at[i].start_ns))
            enqueues[i] = KEPT;
    for (size_t i = 0; i < layer->dequeues.count; i++) {
        const struct queue_span *dequeue = &layer->dequeues.at[i];
        if (dequeue->partner != NO_INDEX)
            dequeues[i] = enqueues[dequeue->partner];
        else if (holds(cut, dequeue->start_ns))
            dequeues[i] = KEPT;
    }
    number_kept(enqueues, layer->enqueues.count);
    number_kept(dequeues, layer->dequeues.count);
    KEEP_IF(&layer->enqueues, span, enqueues[span - layer->enqueues.at] != NO_INDEX);
    KEEP_IF(&layer->dequeues, span, dequeues[span - layer->dequeues.at] != NO_INDEX);
    array_each(span, &layer->enqueues)
        move_link(&span->partner, dequeues);
    array_each(span, &layer->dequeues)
        move_link(&span->partner, enqueues);
    store_free(model->store, enqueues);
    store_free(model->store, dequeues);
    return 0;
}

static int cut_steps(struct model *model, const struct framework_cut *cut)
{
    struct framework_layer *layer = &model->framework;
    uint32_t *moved = store_indexes(model->store, layer->steps.count + 1);
    if (!moved)
        return -1;
    array_each(step, &layer->steps)
        if (intervals_touch(cut->times, step->start_ns, MAX(step->start_ns, step->end_ns - 1)))
            moved[step - layer->steps.at] = KEPT;
    array_each(device, &model->devices)
        for (size_t row = 0; row < device->operators.count; row++) {
            struct operator_run run = operator_at(device, row);
            uint32_t step = framework_step_of(model, &run);
            if (step != NO_INDEX)
                moved[step] = KEPT;
        }
    number_kept(moved, layer->steps.count);
    KEEP_IF(&layer->steps, step, moved[step - layer->steps.at] != NO_INDEX);
    array_each(launch, &layer->launches)
        move_link(&launch->step, moved);
    layer->steps_have_ranges &= layer->steps.count > 0;
    store_free(model->store, moved);
    return 0;
}

int framework_cut(struct model *model, const struct framework_cut *cut)
{
    struct framework_layer *layer = &model->framework;
    if (!layer->costs)
        return 0;
    /* The frames around the chosen time stay, since they are the stack of all that happens in it. */
    KEEP_IF(&layer->frames, frame, intervals_touch(cut->times, frame->start_ns, frame->end_ns));
    KEEP_IF(&layer->garbage_collections, collection, holds(cut, collection->start_ns));
    allocator_cut(model, cut);
    if (cut_launches(model, cut) || cut_ops(model, cut) || cut_queue(model, cut) || framework_add_up(model))
        return -1;
    return cut_steps(model, cut);
}
