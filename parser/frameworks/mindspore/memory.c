/* The memory files: from MindSpore's static plan, or else a summary of what the capture measured. */
#include "parser/frameworks/mindspore/plan.h"

static json_t *peak_json(const struct rank_writer *rank, enum peak_kind kind)
{
    const struct memory_peak *peak = memory_peak_find(rank->model, rank->device_id, kind);
    if (!peak)
        return json_null();
    return json_real((double)peak->bytes / BYTES_PER_GIB);
}

static bool has_memory_events(const struct rank_writer *rank)
{
    return memory_peak_find(rank->model, rank->device_id, PEAK_ALLOCATED);
}

static json_t *measured_summary(const struct rank_writer *rank)
{
    json_int_t allocations = 0, releases = 0;
    array_each(event, &rank->model->memory.events) {
        if (event->device_id != rank->device_id)
            continue;
        if (event->bytes < 0)
            releases++;
        else
            allocations++;
    }
    unsigned capacity = rank->model->capture.chip->memory_gib;
    return json_pack("{so sI sI so sn so ss}", "capacity", capacity ? json_real(capacity) : json_null(), "allocations",
                     allocations, "deallocations", releases, "peak_mem", peak_json(rank, PEAK_ALLOCATED), "static_mem",
                     "peak_reserved_mem", peak_json(rank, PEAK_RESERVED), "source", "measured");
}

int write_memory(const struct rank_writer *rank)
{
    struct results *results = rank->results;
    struct file_name summary_name = rank_file("memory_usage_summary_#.json", rank->id);
    struct file_name details_name = rank_file("memory_usage_details_#.json", rank->id);
    json_t *summary = NULL, *details = NULL;
    struct path path;
    struct error error;
    if (rank_input(rank, PLAN_FILE, &path)) {
        if (plan_read(rank, path.text, &summary, &details, &error))
            results_reject(results, &error);
        else if (!summary)
            results_note(results, "%s has no graph: MindSpore saved it before compiling one", path_name(path.text));
    }
    if (summary)
        return results_json(results, summary_name, summary) | results_json(results, details_name, details);
    if (!has_memory_events(rank) && rank_is_cut(rank))
        return results_drop(results, summary_name);
    if (!has_memory_events(rank))
        return 0;
    results_note(results, "%s is measured from the capture's memory events, not taken from MindSpore's static plan",
                 summary_name.text);
    if (results_json(results, summary_name, measured_summary(rank)))
        return -1;
    return results_drop(results, details_name);
}
