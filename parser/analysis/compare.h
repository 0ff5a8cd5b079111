/* Comparing runs: what changed between two, and several side by side. */
#ifndef PARSER_ANALYSIS_COMPARE_H
#define PARSER_ANALYSIS_COMPARE_H

#include "parser/analysis/side.h"

/* What a limit applies to. */
enum judged { JUDGE_STEP = 1, JUDGE_DEVICE = 2, JUDGE_KERNELS = 4, JUDGE_ALL = 7 };

struct diff_options {
    unsigned judged;
    enum grouping grouping;
    double least_percent; /* a smaller change is not called one, however sure it is */
    double fail_percent;  /* NAN for no limit */
};

/* The pools must have the answers' texts as their strings. */

/* Adds the answers from `overview` to `changes`, and tells whether the limit was passed. -1 without memory. */
int diff_sides(struct answers *answers, const struct side *a, const struct side *b, const struct diff_options *options,
               bool *regressed);

/* False if a side has more devices at work than the other, or if both are jobs and their ranks differ. */
bool sides_have_like_devices(const struct side *a, const struct side *b);

/* Adds a run's rows to the answer `runs`. */
void merge_pool(struct answers *answers, const char *label, const struct pool *pool);
/* Replaces `runs` by a table with one row an operator and one column a label, of the column with that key. */
int merge_widen(struct answers *answers, const char *key);
/* Whether merge_widen takes the key. */
bool merge_has_measure(const char *key);

#endif
