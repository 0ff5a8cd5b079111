/* Whether two series of step or layer times differ by more than their noise. */
#ifndef PARSER_ANALYSIS_SIGNIFICANCE_H
#define PARSER_ANALYSIS_SIGNIFICANCE_H

#include "parser/analysis/activity.h"

enum verdict { SLOWER, FASTER, APPEARED, VANISHED, UNCLEAR, SAME, VERDICTS };
extern const char *const verdict_names[VERDICTS];

struct judgement {
    int64_t a_ns, b_ns; /* the medians; UNKNOWN for a side without values */
    double percent;     /* the change of the medians, or of the means where only those differ; NAN without both sides */
    bool is_by_mean;
    enum verdict verdict; /* SLOWER, FASTER or SAME; VERDICTS without both sides */
};

/* Sorts both series. A change below `least_percent` is not called one. -1 without memory. */
int judge_series(struct store *store, const duration_array *a, const duration_array *b, double least_percent,
                 struct judgement *judgement);
/*
 * The same for the steps of whole runs, which come in their order. They are often too few for a strict test, and one
 * stall among them costs the job its time, so more counts as a change.
 */
int judge_steps(struct store *store, const duration_array *a, const duration_array *b, double least_percent,
                struct judgement *judgement);

#endif
