/*
 * The ledger: what became of every record, and everything found wrong. For each stream, read = used + skipped +
 * rejected. One thread writes a ledger at a time; each folder of a capture has its own until they are joined.
 */
#ifndef PARSER_CAPTURE_LEDGER_H
#define PARSER_CAPTURE_LEDGER_H

#include <inttypes.h>

#include "common/map.h"
#include "common/text.h"

/*
 * Damage means that records were lost or rejected. A warning leaves the results complete, and is worth a look. What
 * nearly every healthy capture has is only information: it is in diagnostics.json, and is not printed.
 */
enum severity { INFO, WARNING, DAMAGE };
extern const char *const severity_names[3];

/* Every kind of finding. The codes are stable, and docs/diagnostics.md has a row for each. */
#define FINDING_KINDS(X)                                   \
    X(UNFINISHED, "unfinished", DAMAGE)                    \
    X(BAD_DEVICE, "bad-device", DAMAGE)                    \
    X(MIXED_RUNS, "mixed-runs", DAMAGE)                    \
    X(BAD_CLOCK, "bad-clock", DAMAGE)                      \
    X(MISSING_PART, "missing-part", DAMAGE)                \
    X(UNCLOSED_SLICE, "unclosed-slice", DAMAGE)            \
    X(UNREADABLE_SLICE, "unreadable-slice", DAMAGE)        \
    X(MISSING_SLICE, "missing-slice", DAMAGE)              \
    X(AGED_SLICES, "aged-slices", DAMAGE)                  \
    X(SLICE_SIZE, "slice-size", DAMAGE)                    \
    X(CUT_RECORD, "cut-record", DAMAGE)                    \
    X(STRAY_BYTES, "stray-bytes", DAMAGE)                  \
    X(BAD_MAGIC, "bad-magic", DAMAGE)                      \
    X(BAD_FIELD, "bad-field", DAMAGE)                      \
    X(BAD_COUNT, "bad-count", DAMAGE)                      \
    X(BAD_TIME, "bad-time", DAMAGE)                        \
    X(BAD_LINE, "bad-line", DAMAGE)                        \
    X(COUNTER_GAP, "counter-gap", DAMAGE)                  \
    X(TASK_RECORD_LOST, "task-record-lost", DAMAGE)        \
    X(PMU_UNPLACED, "pmu-unplaced", DAMAGE)                \
    X(COLLECTOR_DROPPED, "collector-dropped", DAMAGE)      \
    X(COLLECTOR_FAULT, "collector-fault", DAMAGE)          \
    X(RING_OVERFLOW, "ring-overflow", DAMAGE)              \
    X(KERNELS_LOST, "kernels-lost", DAMAGE)                \
    X(HOST_RECORDS_LOST, "host-records-lost", DAMAGE)      \
    X(COUNTERS_LOST, "counters-lost", DAMAGE)              \
    X(SHORT_TABLE, "short-table", DAMAGE)                  \
    X(PROBABLE_OVERFLOW, "probable-overflow", WARNING)     \
    X(COLLECTOR_NOTE, "collector-note", WARNING)           \
    X(CLOCK_PAIRS, "clock-pairs", WARNING)                 \
    X(NO_SIDE_FILES, "no-side-files", WARNING)             \
    X(NO_DEVICE_DATA, "no-device-data", WARNING)           \
    X(NO_OPERATORS, "no-operators", WARNING)               \
    X(BEFORE_START, "before-start", INFO)                  \
    X(UNKNOWN_FILE, "unknown-file", WARNING)               \
    X(STREAM_NOT_DECODED, "stream-not-decoded", WARNING)   \
    X(KIND_NOT_DECODED, "kind-not-decoded", WARNING)       \
    X(API_WITHOUT_BEGIN, "api-without-begin", INFO)        \
    X(UNPAIRED_EVENT, "unpaired-event", INFO)              \
    X(UNKNOWN_NAME, "unknown-name", WARNING)               \
    X(SPREADSHEET_FORMULA, "spreadsheet-formula", WARNING) \
    X(RECORD_OUTSIDE_CALL, "record-outside-call", WARNING) \
    X(TASK_NEVER_ENDED, "task-never-ended", WARNING)       \
    X(TASK_NEVER_STARTED, "task-never-started", INFO)      \
    X(TASK_NOT_LOGGED, "task-not-logged", INFO)            \
    X(KERNEL_NOT_RUN, "kernel-not-run", WARNING)           \
    X(UNATTRIBUTED_TASKS, "unattributed-tasks", WARNING)   \
    X(OTHER_PROCESS, "other-process", WARNING)             \
    X(JOINED_BY_TIME, "joined-by-time", WARNING)           \
    X(PMU_SETTINGS, "pmu-settings", WARNING)               \
    X(PMU_WITHOUT_TASK, "pmu-without-task", INFO)          \
    X(IMPLAUSIBLE_COUNTER, "implausible-counter", WARNING) \
    X(INCOMPLETE_STEP, "incomplete-step", INFO)            \
    X(INCOMPLETE_MARK, "incomplete-mark", WARNING)         \
    X(UNPAIRED_MEMORY, "unpaired-memory", INFO)            \
    X(INCOMPLETE_COLLECTIVE, "incomplete-collective", WARNING)

#define X(name, code, severity) FINDING_##name,
enum finding_kind { FINDING_KINDS(X) FINDING_KIND_COUNT };
#undef X

const char *finding_code(enum finding_kind kind);
enum severity finding_severity(enum finding_kind kind);

struct finding {
    enum finding_kind kind;
    uint64_t count;   /* how many records, tasks or slices it concerns; 0 is taken as 1 */
    const char *file; /* relative to the capture */
    bool is_routine;  /* of a kind that warns, and yet only information */
    bool has_offset;
    uint64_t offset;
    const char *field, *found, *expected; /* each may be NULL */
    const char *message;                  /* set by ledger_add */
};

static inline enum severity severity_of(const struct finding *finding)
{
    return finding->is_routine ? INFO : finding_severity(finding->kind);
}

/* The balance of one stream. A cut record or a run of stray bytes counts as one rejected record. */
struct account {
    const char *name; /* such as device_0/hwts.data */
    uint64_t bytes, read, used, skipped, rejected;
    uint64_t lost; /* records known to be missing from the files: a lower bound */
    bool damaged;
};

/* Past this many findings of one kind, a ledger only counts them. */
enum { LISTED_FINDINGS = 20 };

struct ledger {
    struct store *store;
    ARRAY(struct account *) accounts;
    ARRAY(struct finding) findings;
    struct tally {
        uint64_t findings, count;
        uint64_t routine; /* of the findings */
    } tallies[FINDING_KIND_COUNT];
};

/* Copies the texts. Without memory the finding is only counted, and the store remembers the failure. */
void ledger_add(struct ledger *ledger, struct finding finding, const char *format, ...) PRINTF_LIKE(3);
/* Moves everything in `part` to the end of `ledger`. */
int ledger_join(struct ledger *ledger, struct ledger *part);
bool ledger_damaged(const struct ledger *ledger);

/* The count and the ending of its noun, for a message with `COUNTED("task")`. */
#define COUNTED(noun) "%" PRIu64 " " noun "%s"
#define WITH_PLURAL(count) (uint64_t)(count), (count) == 1 ? "" : "s"

/* For records that were counted as used when they were decoded, and turn out later not to be. */
static inline void account_skip_used(struct account *account, uint64_t count)
{
    account->used -= count;
    account->skipped += count;
}

static inline void account_reject_used(struct account *account, uint64_t count)
{
    account->used -= count;
    account->rejected += count;
    account->damaged = true;
}

#endif
