/* From paths to the answers of diff and merge. Only one model is in memory at a time. */
#ifndef PARSER_QUERY_COMPARISON_H
#define PARSER_QUERY_COMPARISON_H

#include "parser/analysis/compare.h"
#include "parser/ranks/job.h"

struct comparison {
    const struct job_options *options;
    struct answers *answers;
    struct error *error;
    struct text notes; /* lines for the user, which the caller frees */
    bool damaged, regressed;
};

/* `rank` may be NO_RANK. Returns -1 without memory. */
typedef int model_visitor(void *context, const struct model *model, int64_t rank);
/* Loads each input at a path in turn. This and the rest return 0, or -1 with the error set. */
int visit_models(struct comparison *comparison, const char *path, model_visitor *visit, void *context);

/* 0 if the word is none of all, whole, step, device and kernels. */
unsigned judged_by_word(const char *word);
/* With the least change that is usual for that limit, which may be NAN. */
struct diff_options diff_options_for(enum grouping grouping, double fail_percent);
int compare_paths(struct comparison *comparison, const char *a_path, const char *b_path,
                  const struct diff_options *options);

/* An operand is PATH or LABEL=PATH. NULL if all labels differ, else the first that is taken. */
const char *taken_label(struct answers *answers, const char *const *operands);
/* The operands end with NULL. `measure` is NULL, or a key that merge_widen takes. */
int merge_paths(struct comparison *comparison, const char *const *operands, const char *measure);

/* sweep.c: the runs in a folder whose names match a pattern, as one table. All but the pattern may be NULL. */
struct sweep_options {
    const char *pattern;        /* such as {impl}_b{batch} */
    const char *rows, *columns; /* fields of it; the rows may be several, with commas */
    const char *baseline;       /* a column, to which the others are given as ratios */
    const char *measure;        /* of the calls' times */
};
int merge_sweep(struct comparison *comparison, const char *folder, const struct sweep_options *options);

#endif
