/* The parts of a comparison of two runs. Each adds its answer, and returns -1 without memory. */
#ifndef PARSER_ANALYSIS_DIFF_H
#define PARSER_ANALYSIS_DIFF_H

#include "parser/analysis/compare.h"
#include "parser/analysis/significance.h"

/* Something that is surely slower. */
struct slowdown {
    const char *name; /* NULL if there is none */
    double percent;
};

/* What the operators that both sides have add up to. */
struct operator_verdicts {
    int64_t counts[VERDICTS];
    double change_percent, correlation, mean_error_percent;
    double matched_percent[2]; /* of each side's time */
    struct slowdown worst;     /* over the limit */
    const char *minority_note; /* may be NULL */
};

/* A step's time reaches to the start of the next, and its duration to its own end. */
enum measure { ELAPSED_TIME, DEVICE_TIME, STEP_DURATION, MEASURES };

struct whole_change {
    const char *title; /* NULL for a measure that is not compared */
    struct judgement judgement;
};

struct diff {
    struct answers *answers;
    const struct diff_options *options;
    const struct side *a, *b;
    enum unit unit;
};

/* Where the whole is judged too, a slower part fails the gate only if it adds 1% to the kernels' time. */
bool counts_for_gate(const struct diff *diff, double percent, double effect_ns);

/* The mean number in a step, or on a device. */
double kernels_in(const struct side *side, enum unit unit);

/* Reorders the sides' series, and may scale A's. */
int diff_whole(const struct diff *diff, struct whole_change changes[MEASURES]);
int diff_parts(const struct diff *diff);
int diff_replacements(const struct diff *diff);
int diff_layers(const struct diff *diff, struct slowdown *worst);
int diff_operators(const struct diff *diff, struct operator_verdicts *verdicts);

#endif
