/* PMU metrics: the columns that a capture's settings call for, and their values for a task. */
#ifndef PARSER_MODEL_PMU_H
#define PARSER_MODEL_PMU_H

#include "parser/model/model.h"

enum { PMU_TERMS = 6, PMU_COLUMNS = 160 };

enum pmu_formula {
    PMU_TOTAL_TIME, /* microseconds */
    PMU_CYCLES,     /* the exact value is in pmu_values.cycles */
    PMU_TIME,       /* microseconds */
    PMU_RATIO,      /* of the cycles */
    PMU_QUOTIENT,   /* the first term over the second */
    PMU_BANDWIDTH,  /* GB/s */
    PMU_AMOUNT,     /* operations or events */
    PMU_KILOBYTES,
    PMU_UNAVAILABLE,  /* the chip does not count it, or its events were not collected */
    PMU_MEMORY_BOUND, /* this and the next derive from other columns, and only op_summary has them */
    PMU_CUBE_UTILIZATION,
};

struct pmu_column {
    char name[48];  /* aic_mac_time, as the database has it */
    char title[56]; /* aic_mac_time(us), as op_summary has it */
    enum pmu_formula formula;
    enum pmu_side side;
    bool shown;    /* in op_summary; the database has the others too */
    unsigned pass; /* that counted it, from 0; see pmu_join_pass */
    unsigned term_count;
    struct pmu_term {
        unsigned counter;
        double weight;
    } terms[PMU_TERMS];
};

struct pmu_plan {
    bool is_recorded; /* the input has the columns' values and no raw counts, so the columns have no terms */
    size_t count;
    struct pmu_column columns[PMU_COLUMNS];
    size_t vec_ratio, mac_ratio, mte2_ratio; /* the columns that memory_bound derives from */
};

struct pmu_values {
    double at[PMU_COLUMNS]; /* by column; NAN is unknown */
    uint64_t cycles[PMU_SIDES];
};

/* The events that a setting such as "0x8,0xa" asks for, in the order of their counters. */
struct event_list {
    size_t count;
    unsigned events[PMU_COUNTERS];
};
bool parse_events(const char *text, struct event_list *list);
/* The list's count if the event is not in it. */
size_t event_position(const struct event_list *list, unsigned event);

/* Plans the columns from a folder's sample.json. Settings that make no sense leave only times and cycles. */
void pmu_plan_make(struct pmu_plan *plan, struct folder *folder);
/* Fills the shown columns, or all. False if the task has no counters. */
bool pmu_evaluate(const struct model *model, const struct device *device, const struct task *task, bool all,
                  struct pmu_values *values);
/* Analyses skip such counters: they overflowed, have a ratio above 1, or a core time beyond the task's. */
static inline bool pmu_is_implausible(const struct task *task)
{
    return task->flags & TASK_IMPLAUSIBLE;
}
/* Keeps the values of a recorded plan's columns, and sets *handle to what a task's `pmu` must be. -1 without memory. */
int pmu_record(const struct model *model, struct device *device, const double values[PMU_COLUMNS], uint32_t *handle);
void pmu_recall(const struct model *model, const struct device *device, uint32_t handle, struct pmu_values *values);
/*
 * Adds the columns of a later pass of the same program, and notes what could not be joined. Neither model is finished
 * yet. The plan becomes a recorded one. -1 without memory.
 */
int pmu_join_pass(struct model *model, const struct model *other, unsigned pass, const char *group);
/* One column from PMU_TIME to PMU_UNAVAILABLE, for counts that took `time_us` on cores of nominal frequency `mhz`. */
double pmu_metric(const struct pmu_column *column, const struct pmu_counts *counts, double time_us, double mhz);

#endif
