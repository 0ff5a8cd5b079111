/* MindSpore's analyse(): each rank of a `profiler` folder or of a capture, to the files of release 2.2. */
#include "parser/capture/find.h"
#include "parser/export/diagnostics.h"
#include "parser/frameworks/mindspore/ascend_ms.h"
#include "parser/frameworks/mindspore/folder.h"

/* Inside a capture that is analysed by itself. */
#define CAPTURE_OUTPUT "profiler"

struct job {
    struct results results;
    struct contents contents;
    struct model *model; /* of the capture in hand; NULL if it was rejected */
    const char *capture;
};

/* Names what only the framework can record and this rank lacks, and what it has and no writer reads. */
static void note_inputs(const struct rank *rank)
{
    static const struct {
        const char *input, *files[3];
    } needs[] = {
        {PLAN_FILE, {PLAN_FILE, "memory_usage_details_#.json"}},
        {PIPELINE_FILE, {DEVICE_QUEUE_FILE, "minddata_pipeline_raw_#.csv"}},
        {HOST_FILE, {HOST_FILE, HOST_FOLDER "/timeline_#.json"}},
    };
    struct text missing = {0};
    struct path path;
    for (size_t i = 0; i < COUNT_OF(needs); i++)
        for (const char *const *file = needs[i].files; *file && !rank_input(rank, needs[i].input, &path); file++)
            text_printf(&missing, "%s%s", missing.length ? ", " : "", rank_file(*file, rank->id).text);
    if (missing.length)
        results_note(rank->results, "these need records that only MindSpore makes, and it made none: %s",
                     missing.bytes);
    text_free(&missing);
    if (rank_input(rank, "cpu_op_execute_timestamp_#.txt", &path))
        results_note(rank->results, "%s is not read: the timeline has no host CPU operators", path_name(path.text));
}

static int write_device_files(struct rank *rank)
{
    if (rank->model && !rank->runs.count)
        note_no_operators(rank->results, rank->model, rank->device);
    if (rank->model &&
        results_json(rank->results, rank_file("diagnostics_#.json", rank->id), diagnostics_json(rank->model)))
        return -1;
    return write_operators(rank) || write_flops(rank) || write_steps(rank) || write_timeline(rank) ? -1 : 0;
}

static const struct device *find_device(const struct model *model, uint32_t id)
{
    static const struct device idle;
    array_each(device, &model->devices)
        if (device->id == id)
            return device;
    return &idle;
}

static int write_rank(struct job *job, const struct placement *placement, struct rank *rank)
{
    bool in_capture = placement->capture && job->model;
    bool in_tables = !placement->capture && placement->device_id != NO_INDEX;
    if (in_capture)
        rank->strings = &job->model->strings;
    else if (strings_init(rank->strings, rank->store))
        return -1;
    if ((in_capture && rank_from_model(rank, job->model, find_device(job->model, placement->device_id))) ||
        (in_tables && tables_read(&job->contents.tables, rank)) || rank_index(rank))
        return -1;
    results_use_strings(rank->results, rank->strings);
    if (placement->device_id == NO_INDEX)
        results_note(rank->results, "rank %u has no capture or op_summary here, so it gets no operator files",
                     rank->id);
    if (((in_capture || in_tables) && write_device_files(rank)) || write_memory(rank) || write_dataset(rank) ||
        write_host(rank))
        return -1;
    if (rank->runs.count)
        note_inputs(rank);
    return 0;
}

static int analyse_rank(struct job *job, const struct placement *placement)
{
    struct analysis *analysis = job->results.analysis;
    struct strings strings;
    struct rank rank = {.store = store_open(job->results.options->load.memory_limit),
                        .strings = &strings,
                        .results = &job->results,
                        .folder = job->contents.is_capture ? NULL : analysis->folder,
                        .id = placement->rank,
                        .device_id = placement->device_id};
    if (!rank.store)
        return -1;
    int result = write_rank(job, placement, &rank) | store_failure(rank.store, &analysis->error);
    if (job->model)
        result |= store_failure(job->model->store, &analysis->error);
    store_close(rank.store);
    return result;
}

static int load_capture(struct job *job, const char *capture)
{
    struct results *results = &job->results;
    struct error error;
    model_free(job->model);
    job->capture = capture;
    job->model = model_load(capture, &results->options->load, &error);
    if (progress_cancelled(results->options->load.progress))
        return error_set(&results->analysis->error, "cancelled");
    if (job->model)
        analysis_note_damage(results->analysis, &job->model->ledger);
    else
        results_reject(results, &error);
    return 0;
}

static int analyse_ranks(struct job *job)
{
    if (contents_read(&job->contents, &job->results))
        return -1;
    array_each(placement, &job->contents.placements)
        if ((placement->capture && placement->capture != job->capture && load_capture(job, placement->capture)) ||
            analyse_rank(job, placement))
            return -1;
    return 0;
}

static int analyse(const char *output, const struct analyse_options *options, struct analysis *analysis)
{
    if (!output && is_packed_capture(analysis->folder))
        return error_set(&analysis->error, "%s: a packed capture is read-only; name an output folder with -o",
                         analysis->folder);
    bool is_recent = is_ascend_ms(analysis->folder);
    const char *inside = is_recent                             ? "/" ASCEND_MS_OUTPUT
                         : is_capture_folder(analysis->folder) ? "/" CAPTURE_OUTPUT
                                                               : "";
    if (path_format(&analysis->output, &analysis->error, "%s%s", output ?: analysis->folder, output ? "" : inside))
        return -1;
    struct job job = {0};
    int result = results_open(&job.results, analysis, options, output) ||
                         (is_recent ? ascend_ms_write(&job.results, &job.model) : analyse_ranks(&job)) ||
                         results_commit(&job.results)
                     ? -1
                     : 0;
    if (result && !*analysis->error.text && !store_failure(job.results.store, &analysis->error))
        error_no_memory(&analysis->error);
    if (!result && options->formats & ~(unsigned)(FORMAT_CSV | FORMAT_JSON))
        results_note(&job.results,
                     "only text files are written for MindSpore: npuprof export writes the other formats");
    if (result)
        text_free(&analysis->notes);
    results_close(&job.results);
    model_free(job.model);
    return result;
}

static enum claim claim(const char *folder)
{
    return is_ascend_ms(folder) ? CLAIM_SURE : folder_claim(folder);
}

const struct framework mindspore_framework = {"mindspore", claim, analyse};
