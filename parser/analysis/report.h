/*
 * The questions that a report asks of a model. Each adds answers, and a finding for whatever looks wrong. A new one
 * needs a file of its own and a line among the sections and the questions below.
 */
#ifndef PARSER_ANALYSIS_REPORT_H
#define PARSER_ANALYSIS_REPORT_H

#include "parser/analysis/activity.h"
#include "parser/analysis/findings.h"
#include "parser/analysis/groups.h"
#include "parser/analysis/roofline.h"
#include "parser/analysis/statistics.h"

/* Which inputs have a section: one process, the ranks of a job, or a folder of unrelated runs. */
enum scope { OF_PROCESS = 1, OF_JOB = 2, OF_RUNS = 4, OF_ALL = 7 };

/* clang-format off */
/* In the order in which they are shown. The keys are stable. */
#define SECTIONS(X) \
    X(OVERVIEW, "overview", OF_ALL) \
    X(FINDINGS, "findings", OF_ALL) \
    X(RUNS, "runs", OF_RUNS) \
    X(RANKS, "ranks", OF_JOB) \
    X(OPERATORS, "operators", OF_PROCESS | OF_JOB) \
    X(ROOFLINE, "roofline", OF_PROCESS) \
    X(PEAKS, "peaks", OF_PROCESS) \
    X(PIPES, "pipes", OF_PROCESS) \
    X(MATMULS, "matmuls", OF_PROCESS) \
    X(STEPS, "steps", OF_PROCESS) \
    X(LAYERS, "layers", OF_PROCESS) \
    X(LAYER_OPERATORS, "layer_operators", OF_PROCESS) \
    X(SEQUENCES, "sequences", OF_PROCESS) \
    X(IDLE, "idle", OF_PROCESS) \
    X(WAITS, "waits", OF_PROCESS) \
    X(GAPS, "gaps", OF_PROCESS) \
    X(LAUNCHES, "launches", OF_PROCESS) \
    X(CALLS, "calls", OF_PROCESS) \
    X(RANGES, "ranges", OF_PROCESS) \
    X(MEMORY, "memory", OF_PROCESS) \
    X(OWNERS, "owners", OF_PROCESS) \
    X(RANK_STEPS, "rank_steps", OF_JOB) \
    X(COLLECTIVES, "collectives", OF_PROCESS | OF_JOB) \
    X(LINKS, "links", OF_JOB) \
    X(CLOCKS, "clocks", OF_JOB) \
    X(LEDGER, "ledger", OF_PROCESS) \
    X(RECORDS, "records", OF_PROCESS)

/* In the order in which they are asked, each with the section that needs it. Those of FINDINGS always run. */
#define QUESTIONS(X) \
    X(ask_ledger, FINDINGS) \
    X(ask_idle, FINDINGS) \
    X(ask_gaps, FINDINGS) \
    X(ask_sequences, FINDINGS) \
    X(ask_layout, FINDINGS) \
    X(ask_aicpu, FINDINGS) \
    X(ask_lowered_clock, FINDINGS) \
    X(ask_peaks, FINDINGS) \
    X(ask_slow_kernels, FINDINGS) \
    X(ask_roofline, ROOFLINE) \
    X(ask_pipes, PIPES) \
    X(ask_settings, FINDINGS) \
    X(ask_full_memory, FINDINGS) \
    X(ask_memory, FINDINGS) \
    X(ask_matmuls, MATMULS) \
    X(ask_layers, FINDINGS) \
    X(ask_overview, OVERVIEW)

/* These make no finding and need no other question's result, so they are asked beside those, on threads of their own. */
#define SEPARATE_QUESTIONS(X) \
    X(ask_steps, STEPS) \
    X(ask_calls, CALLS) \
    X(ask_operators, OPERATORS) \
    X(ask_launches, LAUNCHES) \
    X(ask_ranges, RANGES)
/* clang-format on */

#define X(name, key, scope) SECTION_##name,
enum section { SECTIONS(X) SECTION_COUNT };
#undef X
typedef uint64_t section_set;
#define SECTION_BIT(name) ((section_set)1 << SECTION_##name)
#define ALL_SECTIONS (((section_set)1 << SECTION_COUNT) - 1)
extern const char *const section_keys[SECTION_COUNT];
section_set sections_of(enum scope scope);

enum { DEFAULT_GAPS = 100 };

struct report {
    struct answers answers;
    section_set sections; /* those that are wanted; findings are looked for in any case */
    enum grouping grouping;
    size_t most_gaps; /* of each device */
    struct roofline roofline;

    /* Set by report_model, for the questions. */
    const struct model *model;
    const struct activity *activities; /* by device */
    struct tallies tallies;            /* of the rows that are shown */
    struct tallies all_tallies;        /* also of those that a filter hides: shares and findings go by these */
    int64_t elapsed_ns;                /* of the longest device; a job sets it too. Gains are weighed against it */
    int64_t median_step_ns;            /* or UNKNOWN */
    int64_t *stall_ns; /* by device, from ask_idle: gaps at least so long are left to ask_gaps, as stalls */
    bool **claimed;    /* by device and row: see report_claim */
};

/* It and the questions return -1 without memory. */
int report_model(struct report *report, const struct model *model);
#define X(question, section) int question(struct report *report);
QUESTIONS(X)
SEPARATE_QUESTIONS(X)
#undef X
/* Gives each section without rows the reason that this input has for it. */
void explain_empty_sections(struct report *report);
/* Drops the answers that are not wanted, and puts the others in order. */
void report_finish(struct report *report);

/* A kernel's time is the gain of one finding at most. Only the first to ask for a row gets true. */
static inline bool report_claim(struct report *report, const struct device *device, size_t row)
{
    bool *claimed = &report->claimed[device - report->model->devices.at][row];
    bool was_free = !*claimed;
    *claimed = true;
    return was_free;
}

static inline bool report_wants(const struct report *report, enum section section)
{
    return report->sections >> section & 1;
}

/* Figures that are not known are UNKNOWN or NULL. With several devices or ranks, `split` is their sum. */
struct overview {
    const char *path, *chip;
    enum wholeness wholeness;
    int64_t ranks, devices, steps, operators, device_ns, step_ns, origin_ns, peak_bytes;
    struct split split;
    int64_t split_count;
    struct cube_total cube; /* of all devices; 0 if it is not known */
};
void overview_add_split(struct overview *overview, struct split split);
struct answer *report_overview(struct report *report, const struct overview *overview);

struct answer *operators_answer(struct report *report);
/* Adds a row to that. What several ranks' totals cannot give is UNKNOWN. */
void report_operator(struct report *report, const struct strings *strings, const struct group *group,
                     const struct statistics *statistics, int64_t all_ns);

/* The highest that the process is known to have held on a device, or UNKNOWN. */
int64_t peak_bytes(const struct model *model, uint32_t device_id);

#endif
