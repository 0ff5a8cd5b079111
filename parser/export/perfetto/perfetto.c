#include "parser/export/perfetto/perfetto.h"

#include <unistd.h>

#include "common/machine.h"
#include "parser/export/perfetto/encode.h"

enum { BLOCKS_A_JOB = 8, MOST_BLOCKS_AT_ONCE = 256 };

/* Blocks that are encoded together, and then written in order. */
struct batch {
    const struct placement *placement;
    const struct progress *progress;
    size_t first_block;
    struct text blocks[MOST_BLOCKS_AT_ONCE];
};

static int stopped(const struct outputs *outputs, struct store *store)
{
    if (progress_cancelled(outputs->progress))
        return error_set(outputs->error, "interrupted");
    if (store_failure(store, outputs->error))
        return -1;
    return error_no_memory(outputs->error);
}

static int encode_in_batch(void *context, size_t index)
{
    struct batch *batch = context;
    batch->blocks[index].length = 0;
    return progress_cancelled(batch->progress) ||
           encode_block(batch->placement, batch->first_block + index, &batch->blocks[index]);
}

static int write_blocks(struct perfetto *trace, const struct placement *placement)
{
    const struct outputs *outputs = trace->outputs;
    struct batch batch = {.placement = placement, .progress = outputs->progress};
    size_t total = count_blocks(placement->plan), jobs = MAX(outputs->jobs, 1);
    size_t at_once = MIN(jobs * BLOCKS_A_JOB, MOST_BLOCKS_AT_ONCE);
    int result = 0;
    progress_begin(outputs->progress, *array_last(&outputs->names), total);
    for (; batch.first_block < total && !result; batch.first_block += at_once) {
        size_t count = MIN(at_once, total - batch.first_block);
        if (parallel_for(jobs, count, encode_in_batch, &batch))
            result = stopped(outputs, placement->plan->store);
        for (size_t i = 0; i < count && !result; i++)
            if (write_all(trace->fd, batch.blocks[i].bytes, batch.blocks[i].length))
                result = outputs_failure(trace->outputs, trace->file_name);
        progress_add(outputs->progress, count);
    }
    for (size_t i = 0; i < at_once; i++)
        text_free(&batch.blocks[i]);
    return result;
}

/* The reader would drop events outside these bounds, with no error. */
static bool times_fit(const struct trace_plan *plan, int64_t shift_ns)
{
    return plan->earliest_ns > plan->latest_ns ||
           ((__int128_t)plan->earliest_ns + shift_ns >= 0 && (__int128_t)plan->latest_ns + shift_ns < INT64_MAX);
}

int perfetto_open(struct perfetto *trace, struct outputs *outputs, const char *file_name)
{
    *trace = (struct perfetto){.outputs = outputs, .file_name = file_name};
    trace->fd = outputs_create(outputs, file_name);
    return trace->fd < 0 ? -1 : 0;
}

int perfetto_add(struct perfetto *trace, const struct timeline *timeline, const char *title, int64_t shift_ns)
{
    uint64_t items = 0;
    array_each(series, &timeline->series)
        items += series->count;
    if (items >= NO_INDEX)
        return error_set(trace->outputs->error, "%s: the timeline is past the limit of %u items", trace->file_name,
                         NO_INDEX - 1);
    struct trace_plan plan;
    struct placement placement = {.plan = &plan,
                                  .title = title,
                                  .shift_ns = shift_ns,
                                  .taken_pids = trace->process_count,
                                  .taken_tracks = trace->track_count,
                                  .taken_arrows = trace->arrow_count};
    int result;
    if (trace_plan_make(&plan, timeline, trace->outputs))
        result = stopped(trace->outputs, timeline->store);
    else if (!times_fit(&plan, shift_ns))
        result = error_set(trace->outputs->error, "%s: a Perfetto trace cannot hold times below 0 or above 2^63 ns",
                           trace->file_name);
    else
        result = write_blocks(trace, &placement);
    trace->process_count += (uint32_t)timeline->processes.count;
    trace->track_count += timeline->processes.count + plan.track_count;
    trace->arrow_count += plan.flow_end_count;
    trace_plan_free(&plan);
    return result;
}

int perfetto_close(struct perfetto *trace)
{
    if (trace->fd >= 0 && close(trace->fd))
        return outputs_failure(trace->outputs, trace->file_name);
    return 0;
}

int timeline_write_perfetto(struct outputs *outputs, const char *file_name, const struct timeline *timeline)
{
    struct perfetto trace;
    bool failed = perfetto_open(&trace, outputs, file_name) || perfetto_add(&trace, timeline, NULL, 0);
    return perfetto_close(&trace) || failed ? -1 : 0;
}
