/* Findings: what is wrong with a run, what to change, and the most that this would win. */
#ifndef PARSER_ANALYSIS_FINDINGS_H
#define PARSER_ANALYSIS_FINDINGS_H

#include "parser/table/answer.h"

struct report;

/* One of a finding's numbers. Its name ends in its unit: a time is given in nanoseconds, and named _us. */
struct evidence {
    const char *name;
    enum column_kind kind;
    union value value;
};
/* clang-format off */
#define TIME_EVIDENCE(key, ns) {.name = (key), .kind = COLUMN_TIME, .value = {.whole = (int64_t)(ns)}}
#define COUNT_EVIDENCE(key, count) {.name = (key), .kind = COLUMN_COUNT, .value = {.whole = (int64_t)(count)}}
#define REAL_EVIDENCE(key, number) {.name = (key), .kind = COLUMN_REAL, .value = {.real = (number)}}
#define TEXT_EVIDENCE(key, string) {.name = (key), .kind = COLUMN_TEXT, .value = {.text = (string)}}
/* clang-format on */

enum { MOST_EVIDENCE = 16 };

struct report_finding {
    const char *code;
    int64_t rank, device; /* either may be UNKNOWN */
    const char *subject;  /* the name to look for in the sections; may be NULL */
    const char *action;   /* what to change */
    int64_t gain_ns; /* the most that it would win on that device over the whole profile; 0 if it is not about time */
    struct evidence evidence[MOST_EVIDENCE];
    const char *evidence_json; /* instead of that, from a rank's summary */
};

static inline struct report_finding finding_on_device(const char *code, int64_t device, const char *subject)
{
    return (struct report_finding){.code = code, .rank = UNKNOWN, .device = device, .subject = subject};
}

/* Whether a gain is at least 1% of the run. A finding with a smaller one is not made. */
bool gain_matters(const struct report *report, int64_t gain_ns);
/* Copies the texts. The message says what was measured, and what was assumed. */
void report_finding(struct report *report, struct report_finding finding, const char *format, ...) PRINTF_LIKE(3);

struct answer *findings_answer(struct report *report);
enum {
    FINDING_CODE,
    FINDING_RANK,
    FINDING_DEVICE,
    FINDING_SUBJECT,
    FINDING_MESSAGE,
    FINDING_ACTION,
    FINDING_GAIN,
    FINDING_EVIDENCE
};
/* Missing data, hangs and full memory come first, then the largest gains, then the rest. */
void findings_rank(struct report *report);

#endif
