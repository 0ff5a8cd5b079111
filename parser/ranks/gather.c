/* Gets each input's summary: the one that a worker stored, if it still holds, or else a fresh one. */
#include "common/machine.h"
#include "parser/ranks/job.h"
#include "parser/ranks/shard.h"

/* Each thread holds a whole model, so there are few of them. */
enum { BATCH_INPUTS = 64, MOST_THREADS = 8 };
/* A summary with the most collectives takes a few megabytes until it is read, beside the memory limit. */
enum { LIMIT_BYTES_A_SUMMARY = 16 << 20 };

int job_init(struct job *job, struct store *store, const char *path)
{
    *job = (struct job){.store = store, .path = path, .kinship.store = store};
    return strings_init(&job->strings, store);
}

static json_t *stored_summary(const struct input *input, struct error *error)
{
    static const char *const output_folders[] = {[INPUT_CAPTURE] = "/" EXPORT_FOLDER,
                                                 [INPUT_FRAMEWORK] = "/" FRAMEWORK_OUTPUT,
                                                 [INPUT_EXPORT] = "",
                                                 [INPUT_SUMMARY] = ""};
    struct path path;
    if (input->kind == INPUT_SUMMARY && !is_folder(input->path))
        return summary_load(input->path, error);
    if (path_format(&path, error, "%s%s/" SUMMARY_FILE, input->path, output_folders[input->kind]))
        return NULL;
    json_t *summary = summary_load(path.text, error);
    struct listing captures = {0};
    bool has_raw = input->kind == INPUT_CAPTURE ||
                   (summary && input->kind == INPUT_FRAMEWORK && !captures_find(input->path, &captures, error));
    listing_free(&captures);
    if (!summary || !has_raw || summary_is_current(summary, input->path))
        return summary;
    json_decref(summary);
    return NULL;
}

struct batch {
    const struct job_options *options;
    const struct input *inputs;
    struct load_options load;
    struct gathered {
        json_t *summary;
        struct long_json overflow;
        struct error error;
    } results[BATCH_INPUTS];
};

static int gather_one(void *context, size_t index)
{
    struct batch *batch = context;
    const struct job_options *options = batch->options;
    const struct input *input = &batch->inputs[index];
    struct gathered *result = &batch->results[index];
    bool takes_stored =
        !input->passes_folder && !selection_is_set(&options->load.selection) && options->grouping == BY_TYPE;
    if (takes_stored)
        result->summary = stored_summary(input, &result->error);
    if (result->summary || (takes_stored && input->kind == INPUT_SUMMARY))
        return 0;
    struct model *model = input_load(input, &batch->load, &result->error);
    if (!model)
        return 0;
    result->summary = summary_make(model, options->grouping, &result->overflow);
    if (!result->summary && !store_failure(model->store, &result->error))
        error_no_memory(&result->error);
    model_free(model);
    return 0;
}

static int add_result(struct job *job, size_t input, const struct gathered *result, const struct selection *selection,
                      struct error *error)
{
    if (!result->summary) {
        const char *failure = store_printf(job->store, "%s", result->error.text);
        if (!failure || array_add(job->store, &job->failures, failure))
            return error_no_memory(error);
        return 0;
    }
    bool lacks_device = selection->devices.count && !json_array_size(json_object_get(result->summary, "ranks"));
    if (lacks_device || !job_add_summary(job, input, result->summary, &result->overflow, error))
        return 0;
    return error_wrap(error, "%s", job->inputs.at[input].path);
}

int job_gather(struct job *job, const struct job_options *options, struct error *error)
{
    struct batch *batch = store_alloc(job->store, 1, sizeof *batch);
    if (!batch)
        return error_no_memory(error);
    unsigned jobs = jobs_within(options->load.jobs, options->load.memory_limit);
    unsigned threads = (unsigned)MIN(MIN(jobs, MOST_THREADS), job->inputs.count);
    *batch = (struct batch){.options = options, .load = options->load};
    batch->load.jobs = jobs / threads;
    size_t at_once = MIN(BATCH_INPUTS, MAX(store_limit(job->store) / LIMIT_BYTES_A_SUMMARY, threads));
    json_object_seed(0);
    int result = 0;
    for (size_t first = 0; first < job->inputs.count && !result; first += at_once) {
        size_t count = MIN(at_once, job->inputs.count - first);
        for (size_t i = 0; i < count; i++)
            batch->results[i] = (struct gathered){.overflow.store = job->store};
        batch->inputs = job->inputs.at + first;
        parallel_for(threads, count, gather_one, batch);
        for (size_t i = 0; i < count; i++) {
            if (!result)
                result = add_result(job, first + i, &batch->results[i], &options->load.selection, error);
            json_decref(batch->results[i].summary);
            array_free(job->store, &batch->results[i].overflow.text);
        }
    }
    if (!result && !job->ranks.count)
        return error_set(error, "%s", job->failures.count ? job->failures.at[0] : "no rank has that device");
    return result;
}

int job_add_report(struct job *job, struct report *report, struct error *error)
{
    struct long_json overflow = {.store = job->store};
    json_t *summary = summary_of_report(report, &overflow);
    int result = summary ? job_add_summary(job, 0, summary, &overflow, error) : error_no_memory(error);
    json_decref(summary);
    array_free(job->store, &overflow.text);
    return result;
}
