#include <stdarg.h>
#include <stdlib.h>

#include "parser/analysis/report.h"
#include "parser/table/json.h"

enum { LEAST_GAIN_PERCENT = 1 };

static const struct column finding_columns[] = {
    [FINDING_CODE] = {"code", "Finding", COLUMN_TEXT, 0},
    [FINDING_RANK] = {"rank", "Rank", COLUMN_ID, 0},
    [FINDING_DEVICE] = {"device", "Device", COLUMN_ID, COLUMN_DETAIL},
    [FINDING_SUBJECT] = {"subject", "Subject", COLUMN_TEXT, COLUMN_DETAIL},
    [FINDING_MESSAGE] = {"message", "Evidence", COLUMN_TEXT, COLUMN_PARAGRAPH},
    [FINDING_ACTION] = {"action", "Change", COLUMN_TEXT, COLUMN_PARAGRAPH},
    [FINDING_GAIN] = {"gain_us", "Wins up to", COLUMN_TIME, 0},
    [FINDING_EVIDENCE] = {"evidence", "Figures", COLUMN_TEXT, COLUMN_DETAIL | COLUMN_OBJECT},
};
static const struct form findings_form = {
    .key = "findings", .title = "Findings", .when_empty = "none", COLUMNS(finding_columns)};

/* Each makes the figures below it doubtful, or ends the job. The worst is first. */
static const char *const urgent_codes[] = {
    "damage", "unreadable-rank", "hang", "out-of-memory", "never-ended", "missing-rank", "undescribed-kernels",
};

struct answer *findings_answer(struct report *report)
{
    return answer_for(&report->answers, &findings_form);
}

bool gain_matters(const struct report *report, int64_t gain_ns)
{
    return gain_ns > 0 && gain_ns >= report->elapsed_ns / 100 * LEAST_GAIN_PERCENT;
}

/* To be freed. */
static char *evidence_text(const struct evidence evidence[MOST_EVIDENCE])
{
    json_t *object = json_object();
    for (const struct evidence *item = evidence; item < evidence + MOST_EVIDENCE && item->name; item++)
        member_set(&object, item->name, value_json(&(struct column){.kind = item->kind}, item->value, SIZE_MAX));
    char *text = json_dumps(object, JSON_VALUE_DIGITS);
    json_decref(object);
    return text;
}

void report_finding(struct report *report, struct report_finding finding, const char *format, ...)
{
    if (finding.gain_ns && !gain_matters(report, finding.gain_ns))
        return;
    char message[2048];
    va_list list;
    va_start(list, format);
    text_format(message, sizeof message, format, list);
    va_end(list);
    char *evidence = finding.evidence_json ? NULL : evidence_text(finding.evidence);
    answer_row(findings_answer(report), TEXT(finding.code), WHOLE(finding.rank), WHOLE(finding.device),
               TEXT(finding.subject), TEXT(message), TEXT(finding.action),
               WHOLE(finding.gain_ns ? finding.gain_ns : UNKNOWN), TEXT(evidence ? evidence : finding.evidence_json));
    free(evidence);
}

static double urgency(const void *context, const union value *row)
{
    (void)context;
    size_t count = COUNT_OF(urgent_codes);
    for (size_t i = 0; i < count; i++)
        if (row[FINDING_CODE].text && strcmp(row[FINDING_CODE].text, urgent_codes[i]) == 0)
            return (double)INT64_MAX * (double)(1 + count - i);
    return (double)MAX(row[FINDING_GAIN].whole, 0);
}

void findings_rank(struct report *report)
{
    answer_sort_by(answer_find(&report->answers, findings_form.key), urgency, NULL);
}
