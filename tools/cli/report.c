/* npuprof report */
#include <stdlib.h>

#include "parser/export/merged_timeline.h"
#include "parser/query/inquiry.h"
#include "tools/cli/answering.h"
#include "tools/cli/commands.h"
#include "tools/cli/loading.h"
#include "tools/cli/roofline_flags.h"

#define FIRST_SCREEN (SECTION_BIT(OVERVIEW) | SECTION_BIT(FINDINGS) | SECTION_BIT(RANKS) | SECTION_BIT(OPERATORS))
#define RUNS_SCREEN (SECTION_BIT(OVERVIEW) | SECTION_BIT(FINDINGS) | SECTION_BIT(RUNS))
enum { FIRST_SCREEN_ROWS = 8, SHOWN_ROWS = 20 };

struct reporting {
    struct answering *answering;
    struct inquiry inquiry;
    section_set shown;
    bool is_chosen; /* --show was given */
    const char *timeline;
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

static int make_report(const struct arguments *arguments, struct reporting *reporting)
{
    struct answering *answering = reporting->answering;
    struct inquiry *inquiry = &reporting->inquiry;
    struct error *error = &answering->error;
    if (inquiry_open(inquiry, answering->store, &answering->options, (const char *const *)arguments->operands,
                     (size_t)arguments->operand_count, error) ||
        inquiry_run(inquiry, error))
        return -1;
    if (inquiry->model && check_stated_work(&inquiry->report.roofline, inquiry->model->path, error))
        return -1;
    if (inquiry->scope == OF_RUNS && !reporting->is_chosen && !answering->as_json)
        reporting->shown = answering->as_csv ? SECTION_BIT(RUNS) : RUNS_SCREEN;
    if (reporting->timeline && job_write_timeline(&inquiry->job, &answering->options, reporting->timeline, error))
        return -1;
    struct page page = inquiry_page(inquiry);
    return write_answers(answering, &page);
}

static void print_further_sections(const struct reporting *reporting)
{
    enum { WIDTH = 88 }; /* leaves room for the ending */
    if (reporting->inquiry.scope == OF_RUNS)
        return;
    const char *separator = "";
    int column = printf("\nMore: --show ");
    for (enum section section = 0; section < SECTION_COUNT; section++) {
        if ((sections_of(reporting->inquiry.scope) & ~reporting->shown) >> section & 1) {
            if (column + (int)strlen(section_keys[section]) > WIDTH) {
                column = printf(",\n      ");
                separator = "";
            }
            column += printf("%s%s", separator, section_keys[section]);
            separator = ",";
        }
    }
    printf(" or all;%s --html FILE\n", reporting->inquiry.scope == OF_JOB ? " --timeline FILE;" : "");
}

/* Whatever is printed, nobody is left to believe that damaged or rounded input was sound. */
static int print_report(struct reporting *reporting, bool damaged)
{
    const struct answer *overview = answer_find(&reporting->inquiry.report.answers, section_keys[SECTION_OVERVIEW]);
    if (!(reporting->shown & SECTION_BIT(OVERVIEW)) && overview->note)
        fprintf(stderr, "npuprof: %s\n", overview->note);
    if (!(reporting->shown & SECTION_BIT(OVERVIEW)) && damaged)
        fprintf(stderr, "npuprof: %s: data was lost, so figures may be too low; see --show findings\n",
                reporting->inquiry.job.path);
    reporting->inquiry.report.sections = reporting->shown;
    report_finish(&reporting->inquiry.report);
    if (reporting->is_chosen && !reporting->inquiry.report.answers.all.count)
        return error_set(&reporting->answering->error, "%s: %s", reporting->inquiry.job.path,
                         reporting->shown == SECTION_BIT(RUNS)
                             ? "this is one run or one job, so there are no runs to list"
                             : "tables have no ledger; that needs the capture");
    size_t rows = reporting->is_chosen ? SHOWN_ROWS : FIRST_SCREEN_ROWS;
    if (print_answers(reporting->answering, &reporting->inquiry.report.answers,
                      reporting->inquiry.scope == OF_RUNS ? SIZE_MAX : rows))
        return -1;
    if (!reporting->is_chosen && answering_in_text(reporting->answering))
        print_further_sections(reporting);
    return 0;
}

static int answer(const struct arguments *arguments, struct answering *answering)
{
    struct reporting reporting = {
        .answering = answering, .is_chosen = argument(arguments, "show"), .timeline = argument(arguments, "timeline")};
    if (take_sections(arguments, &reporting.shown) || take_link_rates(arguments, reporting.inquiry.link_rates))
        return EXIT_USAGE;
    if (!reporting.is_chosen && answering->as_json)
        reporting.shown = ALL_SECTIONS;
    else if (!reporting.is_chosen)
        reporting.shown = answering->as_csv ? SECTION_BIT(OPERATORS) : FIRST_SCREEN;
    reporting.inquiry.sets_roofline = has_roofline_flags(arguments);
    if (reporting.inquiry.sets_roofline && !reporting.is_chosen)
        reporting.shown = (answering->as_csv ? 0 : reporting.shown) | SECTION_BIT(ROOFLINE);
    if (answering->as_csv && reporting.shown & (reporting.shown - 1))
        return usage_error(arguments, "--csv prints one section; -o DIR writes them all");
    reporting.inquiry.required = reporting.is_chosen && reporting.shown != ALL_SECTIONS ? reporting.shown : 0;
    reporting.inquiry.needs_ranks = reporting.timeline;
    reporting.inquiry.report = (struct report){
        .sections = answering->folder || answering->page ? ALL_SECTIONS : reporting.shown | SECTION_BIT(OVERVIEW),
        .most_gaps = answering->most_rows,
    };
    if (take_roofline_flags(arguments, answering->store, &reporting.inquiry.report.roofline))
        return EXIT_USAGE;
    int result = make_report(arguments, &reporting);
    bool damaged = inquiry_is_damaged(&reporting.inquiry);
    result = result || print_report(&reporting, damaged);
    model_free(reporting.inquiry.model);
    return exit_status_of(result, damaged);
}

static int run(const struct arguments *arguments)
{
    return run_answering(arguments, BY_TYPE, answer);
}

static const struct flag flags[] = {
    {"show", 's', "SECTION,...",
     "such as findings, steps or roofline, or all; a report's last lines list those that its input has"},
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
