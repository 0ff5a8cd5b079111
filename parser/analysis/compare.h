/* Comparing runs: what changed between two, and several side by side. */
#ifndef PARSER_ANALYSIS_COMPARE_H
#define PARSER_ANALYSIS_COMPARE_H

#include "parser/analysis/groups.h"

struct diff_options {
    enum grouping grouping;
    double least_percent; /* a smaller change is not called one, however sure it is */
    double fail_percent;  /* NAN for no limit */
};

/* Adds the answers `overview` and `changes`, and tells whether the limit was passed. -1 without memory. */
int diff_profiles(struct answers *answers, const struct profile *a, const struct profile *b,
                  const struct diff_options *options, bool *regressed);

/* Adds a run's rows to the answer `runs`. -1 without memory. */
int merge_profile(struct answers *answers, const char *label, const struct profile *profile, enum grouping grouping);
/* Replaces `runs` by a table with one row an operator and one column a label, of the column with that key. */
int merge_widen(struct answers *answers, const char *key);
/* Whether merge_widen takes the key. */
bool merge_has_measure(const char *key);

#endif
