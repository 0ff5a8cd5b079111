/* The metric groups of each chip, as data. */
#ifndef PARSER_MODEL_PMU_GROUPS_H
#define PARSER_MODEL_PMU_GROUPS_H

#include "parser/model/pmu.h"

enum { ON_CUBE = 1 << PMU_CUBE, ON_VECTOR = 1 << PMU_VECTOR, ON_BOTH = ON_CUBE | ON_VECTOR };

struct metric {
    const char *name; /* NULL ends a list. A PMU_TIME is a pipe: it gives NAME_time, then NAME_ratio */
    enum pmu_formula formula;
    unsigned shown_on; /* on chips with two sides */
    struct event_term {
        unsigned event;
        double weight; /* 0 ends the terms */
        bool optional;
    } terms[PMU_TERMS];
};

/* NULL if the chip has no group of that name. */
const struct metric *metric_group(enum pmu_family family, const char *name);

#endif
