/* The questions that a report asks of a profile. Each adds answers, and a finding for whatever looks wrong. */
#ifndef PARSER_ANALYSIS_REPORT_H
#define PARSER_ANALYSIS_REPORT_H

#include "parser/analysis/activity.h"
#include "parser/analysis/groups.h"
#include "parser/analysis/statistics.h"

/* In the order in which they are shown. The keys are stable. */
#define SECTIONS(X)             \
    X(OVERVIEW, "overview")     \
    X(FINDINGS, "findings")     \
    X(RANKS, "ranks")           \
    X(OPERATORS, "operators")   \
    X(PIPES, "pipes")           \
    X(MATMULS, "matmuls")       \
    X(STEPS, "steps")           \
    X(GAPS, "gaps")             \
    X(LAUNCHES, "launches")     \
    X(CALLS, "calls")           \
    X(RANGES, "ranges")         \
    X(MEMORY, "memory")         \
    X(OWNERS, "owners")         \
    X(RANK_STEPS, "rank_steps") \
    X(LINKS, "links")           \
    X(CLOCKS, "clocks")         \
    X(LEDGER, "ledger")         \
    X(RECORDS, "records")

#define X(name, key) SECTION_##name,
enum section { SECTIONS(X) SECTION_COUNT };
#undef X
#define ALL_SECTIONS ((1u << SECTION_COUNT) - 1)
extern const char *const section_keys[SECTION_COUNT];

enum { DEFAULT_GAPS = 100 };

struct report {
    struct answers answers;
    unsigned sections; /* a bit for each that is wanted; findings are looked for in any case */
    enum grouping grouping;
    size_t most_gaps; /* of each device */
};

/* Returns -1 without memory. */
int report_profile(struct report *report, const struct profile *profile);
/* Drops the answers that are not wanted, and puts the others in order. */
void report_finish(struct report *report);

/* `rank` and `device` may be UNKNOWN, and `subject` NULL. */
struct report_finding {
    const char *code;
    int64_t rank, device;
    const char *subject;
};
void report_finding(struct report *report, struct report_finding finding, const char *format, ...) PRINTF_LIKE(3);
enum { FINDING_CODE, FINDING_RANK, FINDING_DEVICE, FINDING_SUBJECT, FINDING_MESSAGE };

/* Figures that are not known are UNKNOWN or NULL. With several devices or ranks, `split` is their sum. */
struct overview {
    const char *path, *chip;
    enum wholeness wholeness;
    int64_t ranks, devices, steps, operators, device_ns, step_ns, origin_ns, peak_bytes;
    struct split split;
    int64_t split_count;
};
void overview_add_split(struct overview *overview, struct split split);
struct answer *report_overview(struct report *report, const struct overview *overview);

struct answer *operators_answer(struct report *report);
/* Adds a row to that. What several ranks' totals cannot give is UNKNOWN. */
void report_operator(struct report *report, const struct strings *strings, const struct group *group,
                     const struct statistics *statistics, int64_t all_ns);

/* The highest that the process is known to have held on a device, or UNKNOWN. */
int64_t peak_bytes(const struct profile *profile, uint16_t device);

/* The parts of report_profile. */
int ask_operators(struct report *report, const struct profile *profile, struct overview *overview);
int ask_pipes(struct report *report, const struct profile *profile);
int ask_matmuls(struct report *report, const struct profile *profile);
int ask_steps(struct report *report, const struct profile *profile, const struct activity *activities);
int ask_gaps(struct report *report, const struct profile *profile, const struct activity *activities);
int ask_launches(struct report *report, const struct profile *profile);
int ask_calls(struct report *report, const struct profile *profile);
int ask_ranges(struct report *report, const struct profile *profile);
int ask_memory(struct report *report, const struct profile *profile);

static inline bool report_wants(const struct report *report, enum section section)
{
    return report->sections >> section & 1;
}

#endif
