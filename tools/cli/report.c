/* npuprof report */
#include "tools/cli/answering.h"
#include "tools/cli/commands.h"

#define BIT(name) (1u << SECTION_##name)
enum {
    FIRST_SCREEN = BIT(OVERVIEW) | BIT(FINDINGS) | BIT(RANKS) | BIT(OPERATORS),
    OF_RANKS = BIT(RANKS) | BIT(RANK_STEPS) | BIT(LINKS) | BIT(CLOCKS),
    OF_JOBS = FIRST_SCREEN | OF_RANKS,
    FIRST_SCREEN_ROWS = 8,
    SHOWN_ROWS = 20,
};

struct reporting {
    struct answering *answering;
    struct report report;
    struct job job;
    struct profile *profile; /* NULL for a job */
    unsigned shown;
    bool is_chosen; /* --show was given */
    const char *timeline;
};

static int take_sections(const struct arguments *arguments, unsigned *sections)
{
    for (const char *word = argument(arguments, "show"); word;
         word = strchr(word, ',') ? strchr(word, ',') + 1 : NULL) {
        char key[32];
        snprintf(key, sizeof key, "%.*s", (int)strcspn(word, ","), word);
        struct suggestion nearest = {.typed = key};
        unsigned found = strcmp(key, "all") == 0 ? ALL_SECTIONS : 0;
        for (enum section section = 0; section < SECTION_COUNT; section++) {
            found |= (unsigned)(strcmp(key, section_keys[section]) == 0) << section;
            suggestion_offer(&nearest, section_keys[section]);
        }
        if (!found && nearest.best)
            return usage_error(arguments, "--show has '%s'; did you mean %s?", key, nearest.best);
        if (!found)
            return usage_error(arguments, "--show has '%s', which is not a section", key);
        *sections |= found;
    }
    return 0;
}

/* Several devices of one process are ranks too. */
static int report_one(struct reporting *reporting)
{
    struct answering *answering = reporting->answering;
    struct error *error = &answering->error;
    const struct filter *filter = &answering->options.filter;
    struct profile *profile = input_load(reporting->job.inputs.at, &answering->options.load, filter, error);
    if (!(reporting->profile = profile))
        return -1;
    if (filter->has_device && !profile->devices.count)
        return error_set(error, "%s has no device %u", profile->path, (unsigned)filter->device);
    if (report_profile(&reporting->report, profile))
        return -1;
    bool is_asked = reporting->is_chosen && reporting->shown != ALL_SECTIONS && reporting->shown & OF_RANKS;
    bool has_ranks = is_asked || reporting->timeline || (profile->devices.count > 1 && profile->meetings.count);
    if (has_ranks &&
        (job_add_profile(&reporting->job, profile, error) || report_ranks(&reporting->report, &reporting->job)))
        return -1;
    if (!has_ranks && profile->links.count &&
        (job_add_profile(&reporting->job, profile, error) || report_links(&reporting->report, &reporting->job)))
        return -1;
    return store_failure(profile->store, error);
}

static int report_many(struct reporting *reporting)
{
    struct answering *answering = reporting->answering;
    if (reporting->is_chosen && reporting->shown != ALL_SECTIONS && reporting->shown & ~OF_JOBS)
        return error_set(&answering->error, "%s holds a job's ranks, and %s is a section of one rank: name its folder",
                         reporting->job.path, section_keys[__builtin_ctz(reporting->shown & ~OF_JOBS)]);
    if (job_gather(&reporting->job, &answering->options, &answering->error))
        return -1;
    return report_job(&reporting->report, &reporting->job, !answering->options.filter.has_device);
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
    if (job->inputs.count == 1 && job->inputs.at[0].kind != INPUT_SUMMARY ? report_one(reporting)
                                                                          : report_many(reporting))
        return -1;
    report_finish(&reporting->report);
    if (reporting->timeline && job_write_timeline(job, &answering->options, reporting->timeline, &answering->error))
        return -1;
    return write_answers(answering, &(struct page){&reporting->report.answers, reporting->profile, job});
}

/* Whatever is printed, nobody is left to believe that damaged or rounded input was sound. */
static int print_report(struct reporting *reporting, bool damaged)
{
    const struct answer *overview = answer_find(&reporting->report.answers, section_keys[SECTION_OVERVIEW]);
    if (!(reporting->shown & BIT(OVERVIEW)) && overview->note)
        fprintf(stderr, "npuprof: %s\n", overview->note);
    if (!(reporting->shown & BIT(OVERVIEW)) && damaged)
        fprintf(stderr, "npuprof: %s: data was lost, so figures may be too low; see --show findings\n",
                reporting->job.path);
    reporting->report.sections = reporting->shown;
    report_finish(&reporting->report);
    if (reporting->is_chosen && !reporting->report.answers.all.count)
        return error_set(&reporting->answering->error, "%s: tables have no ledger; that needs the capture",
                         reporting->job.path);
    if (print_answers(reporting->answering, &reporting->report.answers,
                      reporting->is_chosen ? SHOWN_ROWS : FIRST_SCREEN_ROWS))
        return -1;
    if (!reporting->is_chosen && answering_in_text(reporting->answering))
        printf("\nMore: --show %s; --html FILE\n",
               reporting->profile ? "steps,gaps,pipes,matmuls,calls,ranges,launches,memory,owners,ledger or all"
                                  : "rank_steps,links,clocks; --timeline FILE");
    return 0;
}

static int answer(const struct arguments *arguments, struct answering *answering)
{
    struct reporting reporting = {answering, .is_chosen = argument(arguments, "show"),
                                  .timeline = argument(arguments, "timeline")};
    if (take_sections(arguments, &reporting.shown))
        return EXIT_USAGE;
    if (!reporting.is_chosen)
        reporting.shown = answering->as_json ? ALL_SECTIONS : answering->as_csv ? BIT(OPERATORS) : FIRST_SCREEN;
    if (answering->as_csv && reporting.shown & (reporting.shown - 1))
        return usage_error(arguments, "--csv prints one section; -o DIR writes them all");
    reporting.report = (struct report){
        .sections = answering->folder || answering->page ? ALL_SECTIONS : reporting.shown | BIT(OVERVIEW),
        .grouping = answering->options.grouping,
        .most_gaps = MAX(answering->most_rows, DEFAULT_GAPS),
    };
    int result = make_report(arguments, &reporting);
    bool damaged = reporting.profile ? reporting.profile->wholeness == CAPTURE_DAMAGED : job_damaged(&reporting.job);
    result = result || print_report(&reporting, damaged);
    profile_free(reporting.profile);
    return result ? EXIT_FAILED : damaged ? EXIT_DAMAGED : EXIT_COMPLETE;
}

static int run(const struct arguments *arguments)
{
    return run_answering(arguments, BY_TYPE, answer);
}

static const struct flag flags[] = {
    {"show", 's', "SECTION,...",
     "overview, findings, operators, pipes, matmuls, steps, gaps, launches, calls, ranges,\n"
     "                                memory, owners, ledger, records; ranks, rank_steps, links, clocks; or all"},
    {"by", 0, "type|name|shape", "how operators are grouped (default: type)"},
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
