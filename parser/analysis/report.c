#include "parser/analysis/report.h"

#include <stdarg.h>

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
} questions[] = {QUESTIONS(X)};
#undef X

static const struct column finding_columns[] = {
    {"code", "Finding", COLUMN_TEXT, 0},
    {"rank", "Rank", COLUMN_ID, 0},
    {"device", "Device", COLUMN_ID, COLUMN_DETAIL},
    {"subject", "Subject", COLUMN_TEXT, COLUMN_DETAIL},
    {"message", "Evidence", COLUMN_TEXT, COLUMN_PARAGRAPH},
};
static const struct form findings_form = {
    .key = "findings", .title = "Findings", .when_empty = "none", COLUMNS(finding_columns)};

section_set sections_of(enum scope scope)
{
    section_set sections = 0;
    for (enum section section = 0; section < SECTION_COUNT; section++)
        if (section_scopes[section] & scope)
            sections |= (section_set)1 << section;
    return sections;
}

struct answer *findings_answer(struct report *report)
{
    return answer_for(&report->answers, &findings_form);
}

void report_finding(struct report *report, struct report_finding finding, const char *format, ...)
{
    char message[1024];
    va_list list;
    va_start(list, format);
    text_format(message, sizeof message, format, list);
    va_end(list);
    answer_row(findings_answer(report), TEXT(finding.code), WHOLE(finding.rank), WHOLE(finding.device),
               TEXT(finding.subject), TEXT(message));
}

int report_model(struct report *report, const struct model *model)
{
    report->model = model;
    report->activities = activities_make(model);
    if (!report->activities || tallies_make(&report->tallies, model, true))
        return -1;
    for (const struct question *question = questions; question < questions + COUNT_OF(questions); question++)
        if ((question->section == SECTION_FINDINGS || report_wants(report, question->section)) && question->ask(report))
            return -1;
    return 0;
}

void report_finish(struct report *report)
{
    struct answer *ordered[SECTION_COUNT];
    size_t count = 0;
    for (enum section section = 0; section < SECTION_COUNT; section++) {
        struct answer *answer = answer_find(&report->answers, section_keys[section]);
        if (answer && report_wants(report, section))
            ordered[count++] = answer;
    }
    for (size_t i = 0; i < count; i++)
        report->answers.all.at[i] = ordered[i];
    report->answers.all.count = count;
}
