/* npuprof report */
#include <stdlib.h>

#include "parser/export/merged_timeline.h"
#include "tools/cli/answering.h"
#include "tools/cli/commands.h"
#include "tools/cli/loading.h"
#include "tools/cli/roofline_flags.h"

#define FIRST_SCREEN (SECTION_BIT(OVERVIEW) | SECTION_BIT(FINDINGS) | SECTION_BIT(RANKS) | SECTION_BIT(OPERATORS))
#define RUNS_SCREEN (SECTION_BIT(OVERVIEW) | SECTION_BIT(FINDINGS) | SECTION_BIT(RUNS))
enum { FIRST_SCREEN_ROWS = 8, SHOWN_ROWS = 20 };

struct reporting {
    struct answering *answering;
    struct report report;
    struct job job;
    enum scope scope;
    struct model *model; /* of one process; else NULL */
    section_set shown;
    bool is_chosen;     /* --show was given */
    bool sets_roofline; /* --peak, --flop or --bytes was */
    const char *timeline;
    double link_rates[TRANSPORTS];
};

static int add_section(const struct arguments *arguments, const char *key, section_set *sections)
{
    struct suggestion nearest = {.typed = key};
    if (strcmp(key, "all") == 0) {
        *sections = ALL_SECTIONS;
        return 0;
    }
    for (enum section section = 0; section < SECTION_COUNT; section++) {
        if (strcmp(key, section_keys[section]) == 0) {
            *sections |= (section_set)1 << section;
            return 0;
        }
        suggestion_offer(&nearest, section_keys[section]);
    }
    if (nearest.best)
        return usage_error(arguments, "--show has '%s'; did you mean %s?", key, nearest.best);
    return usage_error(arguments, "--show has '%s', which is not a section", key);
}

static int take_sections(const struct arguments *arguments, section_set *sections)
{
    for (const struct given_flag *given = arguments->flags; given < arguments->flags + arguments->flag_count; given++) {
        for (const char *word = given->value; strcmp(given->flag->name, "show") == 0; word++) {
            char key[32];
            snprintf(key, sizeof key, "%.*s", (int)strcspn(word, ","), word);
            if (add_section(arguments, key, sections))
                return EXIT_USAGE;
            word += strcspn(word, ",");
            if (!*word)
                break;
        }
    }
    return 0;
}

static int take_link_rate(const struct arguments *arguments, const char *setting, double *rates)
{
    static const double LEAST_RATE = 1e-3, LARGEST_RATE = 1e6;
    for (enum transport transport = 0; transport < TRANSPORTS; transport++) {
        size_t length = strlen(transport_name(transport));
        if (strncasecmp(setting, transport_name(transport), length) != 0 || setting[length] != '=')
            continue;
        char *end;
        rates[transport] = strtod(setting + length + 1, &end);
        if (!*end && rates[transport] >= LEAST_RATE && rates[transport] <= LARGEST_RATE)
            return 0;
    }
    return usage_error(arguments, "--link is '%s', expected HCCS, RDMA, PCIE or SIO and its GB/s, such as HCCS=28",
                       setting);
}

static int take_link_rates(const struct arguments *arguments, double *rates)
{
    for (const struct given_flag *given = arguments->flags; given < arguments->flags + arguments->flag_count; given++)
        if (strcmp(given->flag->name, "link") == 0 && take_link_rate(arguments, given->value, rates))
            return EXIT_USAGE;
    return 0;
}

/* The first section that the user named and that the scope lacks, or NULL. */
static const char *section_outside(const struct reporting *reporting, enum scope scope)
{
    section_set outside = reporting->shown & ~sections_of(scope);
    if (!reporting->is_chosen || reporting->shown == ALL_SECTIONS || !outside)
        return NULL;
    return section_keys[__builtin_ctzll(outside)];
}

static int check_devices(const struct model *model, const struct numbers *wanted, struct error *error)
{
    for (const struct number_range *range = wanted->at; range < wanted->at + wanted->count; range++)
        for (uint32_t id = (uint32_t)range->first; id <= range->last; id++)
            if (!model_device(model, id))
                return error_set(error, "%s has no device %u", model->path, id);
    return 0;
}

/* Several devices of one process are ranks too. */
static int report_as_job(struct reporting *reporting)
{
    const struct model *model = reporting->model;
    bool communicates = false;
    for (size_t i = 0; i < model->devices.count; i++)
        communicates |= reporting->report.activities[i].communicating.set.count ||
                        model->devices.at[i].collectives.count || model->devices.at[i].link_totals.count ||
                        model->devices.at[i].open_collectives.count;
    bool has_ranks =
        section_outside(reporting, OF_PROCESS) || reporting->timeline || (model->devices.count > 1 && communicates);
    if (!has_ranks && !communicates) {
        collectives_answer(&reporting->report);
        return 0;
    }
    if (job_add_report(&reporting->job, &reporting->report, &reporting->answering->error))
        return -1;
    reporting->job.given_rates = reporting->link_rates;
    return report_communication(&reporting->report, &reporting->job, has_ranks);
}

static int report_one(struct reporting *reporting)
{
    const struct load_options *options = &reporting->answering->options.load;
    struct error *error = &reporting->answering->error;
    reporting->scope = OF_PROCESS;
    reporting->model = input_load(reporting->job.inputs.at, options, error);
    if (!reporting->model || check_devices(reporting->model, &options->selection.devices, error))
        return -1;
    error_no_memory(error); /* unless a step below names another cause */
    if (report_model(&reporting->report, reporting->model) || report_as_job(reporting)) {
        store_failure(reporting->model->store, error);
        return error_wrap(error, "%s", reporting->model->path);
    }
    if (store_failure(reporting->model->store, error))
        return -1;
    return check_stated_work(&reporting->report.roofline, reporting->model->path, error);
}

static int report_many(struct reporting *reporting)
{
    struct answering *answering = reporting->answering;
    struct job *job = &reporting->job;
    const char *section = section_outside(reporting, OF_JOB | OF_RUNS);
    if (section)
        return error_set(&answering->error,
                         "%s holds several ranks or runs, and %s is a section of one rank: name its folder", job->path,
                         section);
    if (job_gather(job, &answering->options, &answering->error))
        return -1;
    if (job->taken.count == 1 && !job->failures.count && !answering->options.load.selection.devices.count &&
        job->inputs.at[job->taken.at[0].input].kind != INPUT_SUMMARY) {
        /* All were forms of one run. */
        input_array inputs = {.at = &job->inputs.at[job->taken.at[0].input], .count = 1};
        if (job_init(job, answering->store, job->path))
            return -1;
        job->inputs = inputs;
        return report_one(reporting);
    }
    if (reporting->sets_roofline)
        return error_set(&answering->error,
                         "%s holds several ranks or runs, and --peak, --flop and --bytes are for one: name its folder",
                         job->path);
    job->given_rates = reporting->link_rates;
    reporting->scope = kinship_is_one_job(&job->kinship) ? OF_JOB : OF_RUNS;
    if (reporting->scope == OF_JOB)
        return report_job(&reporting->report, job, !answering->options.load.selection.devices.count);
    if (reporting->timeline || section_outside(reporting, OF_RUNS))
        return error_set(&answering->error,
                         "%s holds %zu runs that are not the ranks of one job; a report without flags lists them",
                         job->path, job->taken.count);
    if (!reporting->is_chosen && !answering->as_json)
        reporting->shown = answering->as_csv ? SECTION_BIT(RUNS) : RUNS_SCREEN;
    reporting->report.sections |= reporting->shown;
    return report_runs(&reporting->report, job);
}

static int make_report(const struct arguments *arguments, struct reporting *reporting)
{
    struct answering *answering = reporting->answering;
    struct job *job = &reporting->job;
    const char *title = arguments->operands[0];
    if (arguments->operand_count > 1)
        title = store_printf(answering->store, "%s and %d more", title, arguments->operand_count - 1);
    if (!title || answers_init(&reporting->report.answers, answering->store, "report") ||
        job_init(job, answering->store, title))
        return -1;
    for (char **path = arguments->operands; *path; path++)
        if (inputs_find(answering->store, *path, &job->inputs, &answering->error))
            return -1;
    bool is_one = job->inputs.count == 1 && job->inputs.at[0].kind != INPUT_SUMMARY;
    if (is_one ? report_one(reporting) : report_many(reporting))
        return -1;
    report_finish(&reporting->report);
    if (reporting->timeline && job_write_timeline(job, &answering->options, reporting->timeline, &answering->error))
        return -1;
    return write_answers(answering, &(struct page){.answers = &reporting->report.answers,
                                                   .model = reporting->model,
                                                   .job = reporting->scope == OF_RUNS ? NULL : job});
}

static void print_further_sections(const struct reporting *reporting)
{
    enum { WIDTH = 88 }; /* leaves room for the ending */
    const char *separator = "";
    int column = printf("\nMore: --show ");
    for (enum section section = 0; section < SECTION_COUNT; section++) {
        if ((sections_of(reporting->scope) & ~reporting->shown) >> section & 1) {
            if (column + (int)strlen(section_keys[section]) > WIDTH) {
                column = printf(",\n      ");
                separator = "";
            }
            column += printf("%s%s", separator, section_keys[section]);
            separator = ",";
        }
    }
    if (reporting->scope != OF_RUNS)
        printf(" or all;%s --html FILE\n", reporting->scope == OF_JOB ? " --timeline FILE;" : "");
}

/* Whatever is printed, nobody is left to believe that damaged or rounded input was sound. */
static int print_report(struct reporting *reporting, bool damaged)
{
    const struct answer *overview = answer_find(&reporting->report.answers, section_keys[SECTION_OVERVIEW]);
    if (!(reporting->shown & SECTION_BIT(OVERVIEW)) && overview->note)
        fprintf(stderr, "npuprof: %s\n", overview->note);
    if (!(reporting->shown & SECTION_BIT(OVERVIEW)) && damaged)
        fprintf(stderr, "npuprof: %s: data was lost, so figures may be too low; see --show findings\n",
                reporting->job.path);
    reporting->report.sections = reporting->shown;
    report_finish(&reporting->report);
    if (reporting->is_chosen && !reporting->report.answers.all.count)
        return error_set(&reporting->answering->error, "%s: %s", reporting->job.path,
                         reporting->shown == SECTION_BIT(RUNS)
                             ? "this is one run or one job, so there are no runs to list"
                             : "tables have no ledger; that needs the capture");
    size_t rows = reporting->is_chosen ? SHOWN_ROWS : FIRST_SCREEN_ROWS;
    if (print_answers(reporting->answering, &reporting->report.answers, reporting->scope == OF_RUNS ? SIZE_MAX : rows))
        return -1;
    if (!reporting->is_chosen && answering_in_text(reporting->answering))
        print_further_sections(reporting);
    return 0;
}

static int answer(const struct arguments *arguments, struct answering *answering)
{
    struct reporting reporting = {
        .answering = answering, .is_chosen = argument(arguments, "show"), .timeline = argument(arguments, "timeline")};
    if (take_sections(arguments, &reporting.shown) || take_link_rates(arguments, reporting.link_rates))
        return EXIT_USAGE;
    if (!reporting.is_chosen && answering->as_json)
        reporting.shown = ALL_SECTIONS;
    else if (!reporting.is_chosen)
        reporting.shown = answering->as_csv ? SECTION_BIT(OPERATORS) : FIRST_SCREEN;
    reporting.sets_roofline = has_roofline_flags(arguments);
    if (reporting.sets_roofline && !reporting.is_chosen)
        reporting.shown = (answering->as_csv ? 0 : reporting.shown) | SECTION_BIT(ROOFLINE);
    if (answering->as_csv && reporting.shown & (reporting.shown - 1))
        return usage_error(arguments, "--csv prints one section; -o DIR writes them all");
    reporting.report = (struct report){
        .sections = answering->folder || answering->page ? ALL_SECTIONS : reporting.shown | SECTION_BIT(OVERVIEW),
        .grouping = answering->options.grouping,
        .most_gaps = MAX(answering->most_rows, DEFAULT_GAPS),
    };
    if (take_roofline_flags(arguments, answering->store, &reporting.report.roofline))
        return EXIT_USAGE;
    int result = make_report(arguments, &reporting);
    bool damaged = reporting.model ? model_wholeness(reporting.model) == CAPTURE_DAMAGED : job_damaged(&reporting.job);
    result = result || print_report(&reporting, damaged);
    model_free(reporting.model);
    return exit_status_of(result, damaged);
}

static int run(const struct arguments *arguments)
{
    return run_answering(arguments, BY_TYPE, answer);
}

static const struct flag flags[] = {
    {"show", 's', "SECTION,...",
     "overview, findings, operators, roofline, peaks, pipes, matmuls, steps, gaps, launches, calls, ranges,\n"
     "                                memory, owners, ledger, records; collectives, links; ranks,\n"
     "                                rank_steps, clocks; runs; or all"},
    {"by", 0, "type|name|shape", "how operators are grouped (default: type)"},
    {"peak", 0, "NAME=VALUE,...", "set a peak that --show peaks lists, such as memory=1250"},
    {"flop", 0, "[NAME=]N", "the operations of one run of a custom kernel, for the roofline; may be repeated"},
    {"bytes", 0, "[NAME=]N", "the bytes that one run of it reads and writes"},
    {"link", 0, "KIND=N", "the GB/s of one HCCS, RDMA, PCIE or SIO link; may be repeated"},
    {"html", 0, "FILE", "also write everything as one self-contained page"},
    {"timeline", 0, "FILE", "also write one Perfetto trace of all ranks, with their clocks aligned"},
    {0},
};

const struct command report_command = {
    .name = "report",
    .operands = "INPUT...",
    .summary = "say where the time went, in a capture, a framework's folder, exported tables or a folder of ranks",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .flags = flags,
    .more_flags = answering_flags,
    .run = run,
};
