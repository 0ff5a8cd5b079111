/* MindSpore's analyse(): each rank of a `profiler` folder or of a capture, to the files of release 2.2. */
#include "parser/capture/find.h"
#include "parser/export/diagnostics.h"
#include "parser/frameworks/mindspore/ascend_ms.h"
#include "parser/frameworks/mindspore/folder.h"
#include "parser/import/input.h"

/* Inside a capture that is analysed by itself. */
#define CAPTURE_OUTPUT "profiler"

struct job {
    struct results results;
    struct contents contents;
    struct model *model; /* of the capture in hand; NULL if it was rejected */
    const char *capture;
    struct model *empty;
};

/* Names what only the framework can record and this rank lacks, and what it has and no writer reads. */
static void note_inputs(const struct rank_writer *rank)
{
    static const struct {
        const char *input, *files[2];
    } needs[] = {
        {.input = PLAN_FILE, .files = {PLAN_FILE, "memory_usage_details_#.json"}},
        {.input = PIPELINE_FILE, .files = {DEVICE_QUEUE_FILE, "minddata_pipeline_raw_#.csv"}},
        {.input = HOST_FILE, .files = {HOST_FILE, HOST_FOLDER "/timeline_#.json"}},
    };
    struct text missing = {0};
    struct path path;
    for (size_t i = 0; i < COUNT_OF(needs); i++) {
        if (rank_input(rank, needs[i].input, &path))
            continue;
        if (missing.length)
            text_add(&missing, ", ");
        text_printf(&missing, "%s, %s", rank_file(needs[i].files[0], rank->id).text,
                    rank_file(needs[i].files[1], rank->id).text);
    }
    if (missing.length)
        results_note(rank->results, "these need records that only MindSpore makes, and it made none: %s",
                     missing.bytes);
    text_free(&missing);
    if (rank_input(rank, "cpu_op_execute_timestamp_#.txt", &path))
        results_note(rank->results, "%s is not read: the timeline has no host CPU operators", path_name(path.text));
}

static int write_device_files(const struct rank_writer *rank)
{
    struct results *results = rank->results;
    bool is_capture = !model_lacks(rank->model, PART_LEDGER);
    if (!run_count(rank) && is_capture)
        note_no_operators(results, rank->model, rank->device);
    else if (!run_count(rank))
        results_note(results, "op_summary has no operator, so the operator tables are empty");
    if (is_capture && results_json(results, rank_file("diagnostics_#.json", rank->id), diagnostics_json(rank->model)))
        return -1;
    if (write_operators(rank) || write_flops(rank) || write_steps(rank))
        return -1;
    return write_timeline(rank);
}

static int write_rank(struct rank_writer *rank, struct model *model)
{
    static const struct device idle;
    rank->model = model;
    rank->device = model_device(model, rank->device_id);
    if (!rank->device)
        rank->device = &idle;
    if (rank_index(rank, &model->strings))
        return -1;
    results_use_strings(rank->results, &model->strings);
    if (rank->device_id == NO_INDEX)
        results_note(rank->results, "rank %u has no capture or op_summary here, so it gets no operator files",
                     rank->id);
    if (!model_lacks(model, PART_KERNELS) && write_device_files(rank))
        return -1;
    if (write_memory(rank) || write_dataset(rank) || write_host(rank))
        return -1;
    if (run_count(rank))
        note_inputs(rank);
    return 0;
}

/* A rank without data of a device, or whose capture was rejected, has an empty model. */
static struct model *model_of_rank(const struct job *job, const struct placement *placement)
{
    if (placement->capture && job->model)
        return job->model;
    if (!placement->capture && placement->device_id != NO_INDEX)
        return job->contents.tables;
    return job->empty;
}

static int analyse_rank(struct job *job, const struct placement *placement)
{
    struct analysis *analysis = job->results.analysis;
    struct model *model = model_of_rank(job, placement);
    struct rank_writer rank = {
        .store = store_open(job->results.options->load.memory_limit),
        .results = &job->results,
        .id = placement->rank,
        .device_id = placement->device_id,
    };
    if (!job->contents.is_capture)
        rank.folder = analysis->folder;
    if (!rank.store)
        return -1;
    int result = write_rank(&rank, model);
    if (store_failure(rank.store, &analysis->error) || store_failure(model->store, &analysis->error))
        result = -1;
    store_close(rank.store);
    return result;
}

/* A capture that cannot be read spoils only its own ranks. A choice of steps that it lacks is the user's error. */
static int load_capture(struct job *job, const char *capture)
{
    struct results *results = &job->results;
    struct load_options options = load_options_of_ranks(results);
    struct error error;
    model_free(job->model);
    job->capture = capture;
    job->model = model_read_capture(capture, &options, &error);
    if (progress_cancelled(options.progress))
        return error_set(&results->analysis->error, "cancelled");
    if (!job->model) {
        results_reject(results, &error);
        return 0;
    }
    job->model = model_finish(job->model, &options, &results->analysis->error);
    if (!job->model)
        return -1;
    analysis_note_damage(results->analysis, &job->model->ledger);
    return 0;
}

static int analyse_ranks(struct job *job)
{
    struct analysis *analysis = job->results.analysis;
    const struct load_options *options = &job->results.options->load;
    job->empty = model_new(analysis->folder, options, &analysis->error);
    if (!job->empty || contents_read(&job->contents, &job->results))
        return -1;
    size_t ranks = job->contents.placements.count;
    KEEP_IF(&job->contents.placements, placement, numbers_have(&options->selection.devices, placement->device_id));
    analysis->lacks_devices = ranks && !job->contents.placements.count;
    array_each(placement, &job->contents.placements) {
        if (placement->capture && placement->capture != job->capture && load_capture(job, placement->capture))
            return -1;
        if (analyse_rank(job, placement))
            return -1;
    }
    return 0;
}

/* MindSpore 2.2 writes into its own folder, and later releases into one below it. */
static int choose_output(const char *output, bool is_recent, struct analysis *analysis)
{
    if (output)
        return path_format(&analysis->output, &analysis->error, "%s", output);
    if (is_packed_capture(analysis->folder))
        return error_set(&analysis->error, "%s: a packed capture is read-only; name an output folder with -o",
                         analysis->folder);
    if (is_recent)
        return path_format(&analysis->output, &analysis->error, "%s/" FRAMEWORK_OUTPUT, analysis->folder);
    if (is_capture_folder(analysis->folder))
        return path_format(&analysis->output, &analysis->error, "%s/" CAPTURE_OUTPUT, analysis->folder);
    return path_format(&analysis->output, &analysis->error, "%s", analysis->folder);
}

static int write_job(struct job *job, bool is_recent)
{
    struct results *results = &job->results;
    int result = is_recent ? ascend_ms_write(results, &job->model) : analyse_ranks(job);
    if (result || results->analysis->lacks_devices)
        return result;
    if (results->options->formats & ~(unsigned)(FORMAT_CSV | FORMAT_JSON))
        results_note(results, "only text files are written for MindSpore: npuprof export writes the other formats");
    return results_commit(results);
}

static int analyse(const char *output, const struct analyse_options *options, struct analysis *analysis)
{
    bool is_recent = is_ascend_ms(analysis->folder);
    if (choose_output(output, is_recent, analysis))
        return -1;
    struct job job = {0};
    int result = results_open(&job.results, analysis, options, output);
    if (!result)
        result = write_job(&job, is_recent);
    if (result && !*analysis->error.text && !store_failure(job.results.store, &analysis->error))
        error_no_memory(&analysis->error);
    if (result)
        text_free(&analysis->notes);
    results_close(&job.results);
    model_free(job.model);
    model_free(job.contents.tables);
    model_free(job.empty);
    return result;
}

static enum claim claim(const char *folder)
{
    if (is_ascend_ms(folder))
        return CLAIM_SURE;
    return folder_claim(folder);
}

const struct framework mindspore_framework = {.name = "mindspore", .claim = claim, .analyse = analyse};
