#include "parser/analysis/report.h"

#include "common/machine.h"

#define X(name, key, scope) key,
const char *const section_keys[SECTION_COUNT] = {SECTIONS(X)};
#undef X

#define X(name, key, scope) scope,
static const unsigned section_scopes[SECTION_COUNT] = {SECTIONS(X)};
#undef X

#define X(question, name) {.ask = (question), .section = SECTION_##name},
static const struct question {
    int (*ask)(struct report *report);
    enum section section;
} questions[] = {QUESTIONS(X)}, separate_questions[] = {SEPARATE_QUESTIONS(X)};
#undef X

section_set sections_of(enum scope scope)
{
    section_set sections = 0;
    for (enum section section = 0; section < SECTION_COUNT; section++)
        if (section_scopes[section] & scope)
            sections |= (section_set)1 << section;
    return sections;
}

/* Without start times, the operators' durations have to stand for the whole. */
static int64_t longest_device_ns(const struct report *report)
{
    int64_t longest_ns = 0;
    for (size_t i = 0; i < report->model->devices.count; i++) {
        int64_t whole_ns = activity_total(&report->activities[i]).whole_ns;
        longest_ns = MAX(longest_ns, whole_ns);
    }
    if (longest_ns)
        return longest_ns;
    return report->all_tallies.usage.total_ns / (int64_t)MAX(report->model->devices.count, 1);
}

static int make_claims(struct report *report)
{
    const struct model *model = report->model;
    report->claimed = store_alloc(model->store, model->devices.count + 1, sizeof *report->claimed);
    for (size_t i = 0; report->claimed && i < model->devices.count; i++) {
        report->claimed[i] = store_alloc(model->store, model->devices.at[i].operators.count + 1, sizeof(bool));
        if (!report->claimed[i])
            return -1;
    }
    return report->claimed ? 0 : -1;
}

static int ask_if_wanted(struct report *report, const struct question *question)
{
    if (question->section != SECTION_FINDINGS && !report_wants(report, question->section))
        return 0;
    return question->ask(report);
}

struct asking {
    struct report *report;
    struct report *copies; /* one for each separate question, with answers of its own */
};

static int ask_part(void *context, size_t part)
{
    const struct asking *asking = context;
    if (part)
        return ask_if_wanted(&asking->copies[part - 1], &separate_questions[part - 1]);
    for (size_t i = 0; i < COUNT_OF(questions); i++)
        if (ask_if_wanted(asking->report, &questions[i]))
            return -1;
    return 0;
}

static int ask_all(struct report *report)
{
    struct store *store = report->answers.store;
    size_t count = COUNT_OF(separate_questions);
    struct asking asking = {.report = report, .copies = store_alloc(store, count, sizeof *asking.copies)};
    if (!asking.copies)
        return -1;
    for (size_t i = 0; i < count; i++) {
        asking.copies[i] = *report;
        if (answers_init(&asking.copies[i].answers, store, report->answers.command))
            return -1;
    }
    if (parallel_for(report->model->jobs, 1 + count, ask_part, &asking))
        return -1;
    for (size_t i = 0; i < count; i++)
        array_each(answer, &asking.copies[i].answers.all)
            if (array_add(store, &report->answers.all, *answer))
                return -1;
    return 0;
}

int report_model(struct report *report, const struct model *model)
{
    report->model = model;
    report->answers.jobs = model->jobs;
    report->activities = activities_make(model);
    if (!report->activities || make_claims(report) || tallies_make(&report->tallies, model, WITH_PIPES))
        return -1;
    report->all_tallies = report->tallies;
    if (model->hides_operators && tallies_make(&report->all_tallies, model, WITH_PIPES | WITH_FILTERED_ROWS))
        return -1;
    report->median_step_ns = median_step_ns(model);
    report->elapsed_ns = longest_device_ns(report);
    if (ask_all(report))
        return -1;
    explain_empty_sections(report);
    return 0;
}

void report_finish(struct report *report)
{
    struct answer *ordered[SECTION_COUNT];
    size_t count = 0;
    findings_rank(report);
    for (enum section section = 0; section < SECTION_COUNT; section++) {
        struct answer *answer = answer_find(&report->answers, section_keys[section]);
        if (answer && report_wants(report, section))
            ordered[count++] = answer;
    }
    for (size_t i = 0; i < count; i++)
        report->answers.all.at[i] = ordered[i];
    report->answers.all.count = count;
}
