#include "parser/query/inquiry.h"

/* The first section that the user named and that the scope lacks, or NULL. */
static const char *section_outside(const struct inquiry *inquiry, enum scope scope)
{
    section_set outside = inquiry->required & ~sections_of(scope);
    if (!outside)
        return NULL;
    return section_keys[__builtin_ctzll(outside)];
}

int check_devices(const struct model *model, const struct numbers *wanted, struct error *error)
{
    for (const struct number_range *range = wanted->at; range < wanted->at + wanted->count; range++)
        for (uint32_t id = (uint32_t)range->first; id <= range->last; id++)
            if (!model_device(model, id))
                return error_set(error, "%s has no device %u", model->path, id);
    return 0;
}

/* Several devices of one process are ranks too. */
static int report_as_job(struct inquiry *inquiry, struct error *error)
{
    const struct model *model = inquiry->model;
    bool communicates = false;
    for (size_t i = 0; i < model->devices.count; i++)
        communicates |= inquiry->report.activities[i].communicates || model->devices.at[i].collectives.count ||
                        model->devices.at[i].link_totals.count || model->devices.at[i].open_collectives.count;
    bool has_ranks =
        section_outside(inquiry, OF_PROCESS) || inquiry->needs_ranks || (model->devices.count > 1 && communicates);
    if (!has_ranks && !communicates) {
        collectives_answer(&inquiry->report);
        return 0;
    }
    if (job_add_report(&inquiry->job, &inquiry->report, error))
        return -1;
    inquiry->job.given_rates = inquiry->link_rates;
    return report_communication(&inquiry->report, &inquiry->job, has_ranks);
}

static int report_one(struct inquiry *inquiry, struct error *error)
{
    const struct load_options *options = &inquiry->options->load;
    inquiry->scope = OF_PROCESS;
    if (!inquiry->model)
        inquiry->model = input_load(inquiry->job.inputs.at, options, error);
    if (!inquiry->model || check_devices(inquiry->model, &options->selection.devices, error))
        return -1;
    error_no_memory(error); /* unless a step below names another cause */
    if (report_model(&inquiry->report, inquiry->model) || report_as_job(inquiry, error)) {
        store_failure(inquiry->model->store, error);
        return error_wrap(error, "%s", inquiry->model->path);
    }
    if (store_failure(inquiry->model->store, error))
        return -1;
    return 0;
}

static int report_many(struct inquiry *inquiry, struct error *error)
{
    struct job *job = &inquiry->job;
    const char *section = section_outside(inquiry, OF_JOB | OF_RUNS);
    if (section)
        return error_set(error, "%s holds several ranks or runs, and %s is a section of one rank: name its folder",
                         job->path, section);
    if (job_gather(job, inquiry->options, error))
        return -1;
    if (job->taken.count == 1 && !job->failures.count && !inquiry->options->load.selection.devices.count &&
        job->inputs.at[job->taken.at[0].input].kind != INPUT_SUMMARY) {
        /* All were forms of one run. */
        input_array inputs = {.at = &job->inputs.at[job->taken.at[0].input], .count = 1};
        if (job_init(job, inquiry->report.answers.store, job->path))
            return -1;
        job->inputs = inputs;
        return report_one(inquiry, error);
    }
    if (inquiry->sets_roofline)
        return error_set(error,
                         "%s holds several ranks or runs, and --peak, --flop and --bytes are for one: name its folder",
                         job->path);
    job->given_rates = inquiry->link_rates;
    inquiry->scope = kinship_is_one_job(&job->kinship) ? OF_JOB : OF_RUNS;
    if (inquiry->scope == OF_JOB)
        return report_job(&inquiry->report, job, !inquiry->options->load.selection.devices.count);
    if (inquiry->needs_ranks || section_outside(inquiry, OF_RUNS))
        return error_set(error,
                         "%s holds %zu runs that are not the ranks of one job; a report without flags lists them",
                         job->path, job->taken.count);
    inquiry->report.sections |= SECTION_BIT(FINDINGS) | SECTION_BIT(RUNS);
    return report_runs(&inquiry->report, job);
}

int inquiry_open(struct inquiry *inquiry, struct store *store, const struct job_options *options,
                 const char *const *paths, size_t count, struct error *error)
{
    const char *title = count > 1 ? store_printf(store, "%s and %zu more", paths[0], count - 1) : paths[0];
    inquiry->options = options;
    inquiry->report.grouping = options->grouping;
    inquiry->report.most_gaps = MAX(inquiry->report.most_gaps, DEFAULT_GAPS);
    if (!title || answers_init(&inquiry->report.answers, store, "report") || job_init(&inquiry->job, store, title))
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++)
        if (inputs_find(store, paths[i], &inquiry->job.inputs, error))
            return -1;
    return 0;
}

int inquiry_run(struct inquiry *inquiry, struct error *error)
{
    const input_array *inputs = &inquiry->job.inputs;
    bool is_one = inputs->count == 1 && inputs->at[0].kind != INPUT_SUMMARY;
    error_no_memory(error); /* unless a step below names another cause */
    if (is_one ? report_one(inquiry, error) : report_many(inquiry, error))
        return -1;
    report_finish(&inquiry->report);
    return 0;
}

bool inquiry_is_damaged(const struct inquiry *inquiry)
{
    return inquiry->model ? model_wholeness(inquiry->model) == CAPTURE_DAMAGED : job_damaged(&inquiry->job);
}

struct page inquiry_page(const struct inquiry *inquiry)
{
    return (struct page){.answers = &inquiry->report.answers,
                         .model = inquiry->model,
                         .selection = &inquiry->options->load.selection,
                         .elapsed_ns = inquiry->report.elapsed_ns,
                         .job = inquiry->scope == OF_RUNS ? NULL : &inquiry->job};
}
