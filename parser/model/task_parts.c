/* Pairs the starts and ends of the parts of fusion tasks, and finds the first and the last blocks of each kernel. */
#include "common/sort.h"
#include "parser/model/counters.h"
#include "parser/model/task_index.h"
#include "parser/model/usage.h"

DEFINE_SORT(sort_events, struct fusion_event, BY_FIELD(part.task, a->part.start_ns < b->part.start_ns))
DEFINE_SORT(sort_parts, struct fusion_part, a->start_ns < b->start_ns)
DEFINE_SORT(sort_blocks, struct block_run, a->end_ns < b->end_ns)

int add_fusion_event(struct load *load, struct device *device, struct reader *reader, const uint8_t *record)
{
    struct fusion_event event;
    if (!decode_fusion_event(reader, record, &event))
        return 0;
    return array_add(load->store, &load->devices[device->id].fusion_events, event);
}

int add_block_run(struct load *load, struct device *device, struct reader *reader, const uint8_t *record)
{
    struct block_run block;
    if (!decode_block_run(reader, record, &block))
        return 0;
    return array_add(load->store, &load->devices[device->id].block_runs, block);
}

/* The parts of one task that have started and not ended, the oldest first. Two CCUs have 16 missions each. */
struct open_parts {
    const struct fusion_event *starts[64];
    size_t count;
};

/* The place of the same part, or `open->count`. */
static size_t find_part(const struct open_parts *open, const struct fusion_part *part)
{
    for (size_t place = 0; place < open->count; place++) {
        const struct fusion_part *known = &open->starts[place]->part;
        if (known->engine == part->engine && known->mission == part->mission && known->accelerator == part->accelerator)
            return place;
    }
    return open->count;
}

static const struct fusion_event *take_part(struct open_parts *open, size_t place)
{
    const struct fusion_event *start = open->starts[place];
    for (open->count--; place < open->count; place++)
        open->starts[place] = open->starts[place + 1];
    return start;
}

/* A part that starts again has lost its end. */
static void open_part(struct open_parts *open, const struct fusion_event *start)
{
    size_t place = find_part(open, &start->part);
    if (place < open->count)
        take_part(open, place);
    else if (open->count == COUNT_OF(open->starts))
        take_part(open, 0);
    open->starts[open->count++] = start;
}

/*
 * The parts of a task overlap, so an end goes to the start of its own engine. No source says that every end names its
 * engine; one that names none goes to the oldest start, as all do in the vendor's parser. NULL if there is no start, or
 * if two lost records may be this start's end and a later run's start.
 */
static const struct fusion_event *close_part(struct open_parts *open, const struct fusion_event *end)
{
    size_t place = end->part.engine == FUSION_UNKNOWN ? 0 : find_part(open, &end->part);
    if (place == open->count)
        return NULL;
    const struct fusion_event *start = take_part(open, place);
    return end->losses < start->losses + 2 ? start : NULL;
}

static int pair_fusion_events(struct load *load, struct device *device)
{
    struct device_load *state = &load->devices[device->id];
    struct task_parts *parts = &device->parts;
    struct open_parts open = {0};
    uint64_t unpaired = state->fusion_events.count;
    if (sort_events(load->store, state->fusion_events.at, state->fusion_events.count))
        return -1;
    array_each(event, &state->fusion_events) {
        if (open.count && open.starts[0]->part.task != event->part.task)
            open.count = 0;
        if (!event->is_end) {
            open_part(&open, event);
            continue;
        }
        const struct fusion_event *start = close_part(&open, event);
        if (!start)
            continue;
        struct fusion_part part = start->part;
        part.end_ns = event->part.end_ns;
        unpaired -= 2;
        if (part.end_ns >= device->folder->start_ns && array_add(load->store, &parts->fusions, part))
            return -1;
    }
    if (unpaired) {
        account_skip_used(state->log, unpaired);
        ledger_add(&device->folder->ledger,
                   (struct finding){.kind = FINDING_UNPAIRED_EVENT, .count = unpaired, .file = state->log->name},
                   COUNTED("record") " of fusion tasks without the start or the end that belongs to it",
                   WITH_PLURAL(unpaired));
    }
    array_free(load->store, &state->fusion_events);
    return sort_parts(load->store, parts->fusions.at, parts->fusions.count);
}

int read_task_parts(struct load *load, struct device *device)
{
    return pair_fusion_events(load, device) || decode_pipes(device->folder, &device->parts.pipes) ? -1 : 0;
}

static struct outer_blocks no_blocks_of(struct model *model, const struct task *task, struct text *scratch)
{
    struct outer_blocks outer = {.start_ns = task->start_ns, .stream = task->stream};
    for (size_t side = 0; side < PMU_SIDES; side++)
        outer.earliest[side].start_ns = outer.latest[side].start_ns = NO_TIME;
    scratch->length = 0;
    text_printf(scratch, "Stream %u %s", task->stream, model_text(model, task_name(model, task)));
    outer.title = intern(&model->strings, text_string(scratch));
    return outer;
}

static void widen(struct outer_blocks *outer, const struct block_run *block)
{
    struct block_run *earliest = &outer->earliest[block->side], *latest = &outer->latest[block->side];
    if (earliest->start_ns == NO_TIME || block->start_ns < earliest->start_ns)
        *earliest = *block;
    if (block->start_ns >= latest->start_ns)
        *latest = *block;
}

struct block_search {
    struct task_index latest; /* the last task of each id to have started */
    size_t next_task;
    struct map outer_of_task;
    struct text scratch;
    uint64_t homeless;
};

/* Like a task's counters, a block belongs to the task of its id within which it ended. Blocks come in order of end. */
static int place_block(struct model *model, struct device *device, struct block_search *search,
                       const struct block_run *block)
{
    const struct task *tasks = device->tasks.at;
    for (; search->next_task < device->tasks.count && tasks[search->next_task].start_ns <= block->end_ns;
         search->next_task++) {
        uint32_t *slot = task_index_slot(&search->latest, whole_task_key(tasks[search->next_task].id, NO_STREAM), 0);
        if (!slot)
            return -1;
        *slot = (uint32_t)search->next_task;
    }
    const uint32_t *found = task_index_find(&search->latest, whole_task_key(block->task, NO_STREAM), 0);
    if (!found || *found == NO_INDEX || tasks[*found].end_ns < block->end_ns) {
        search->homeless++;
        return 0;
    }
    if (tasks[*found].end_ns < device->folder->start_ns)
        return 0;
    uint32_t index = map_intern(model->store, &search->outer_of_task, *found, &device->parts.blocks,
                                no_blocks_of(model, &tasks[*found], &search->scratch));
    if (index == NO_INDEX || search->scratch.failed)
        return -1;
    widen(&device->parts.blocks.at[index], block);
    return 0;
}

int find_outer_blocks(struct load *load, struct device *device)
{
    struct device_load *state = &load->devices[device->id];
    struct block_search search = {.latest.store = load->store};
    int result = sort_blocks(load->store, state->block_runs.at, state->block_runs.count);
    for (size_t i = 0; !result && i < state->block_runs.count; i++)
        result = place_block(load->model, device, &search, &state->block_runs.at[i]);
    if (search.homeless)
        skip_homeless_counters(folder_source(device->folder, wide_stars_logs.pmu_stem), search.homeless);
    text_free(&search.scratch);
    task_index_free(&search.latest);
    map_free(load->store, &search.outer_of_task);
    array_free(load->store, &state->block_runs);
    return result;
}
