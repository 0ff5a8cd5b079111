#include "parser/analysis/report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "parser/analysis/statistics.h"

#define X(name, key) key,
const char *const section_keys[SECTION_COUNT] = {SECTIONS(X)};
#undef X

static const struct column overview_columns[] = {
    {"input", "Input", COLUMN_TEXT, 0},
    {"capture", "Capture", COLUMN_TEXT, COLUMN_NEW_LINE},
    {"chip", "Chip", COLUMN_TEXT, 0},
    {"ranks", "Ranks", COLUMN_COUNT, 0},
    {"devices", "Devices", COLUMN_COUNT, 0},
    {"peak_memory_bytes", "Peak memory", COLUMN_BYTES, 0},
    {"operators", "Operators", COLUMN_COUNT, COLUMN_NEW_LINE},
    {"device_us", "Operator time", COLUMN_TIME, 0},
    {"steps", "Steps", COLUMN_COUNT, 0},
    {"median_step_us", "Median step", COLUMN_TIME, 0},
    {"elapsed_us", "Elapsed", COLUMN_TIME, COLUMN_NEW_LINE},
    {"compute_percent", "Compute", COLUMN_PERCENT, 0},
    {"exposed_percent", "Exposed communication", COLUMN_PERCENT, 0},
    {"idle_percent", "Idle", COLUMN_PERCENT, 0},
    {"compute_us", "Compute", COLUMN_TIME, COLUMN_DETAIL},
    {"exposed_us", "Exposed communication", COLUMN_TIME, COLUMN_DETAIL},
    {"idle_us", "Idle", COLUMN_TIME, COLUMN_DETAIL},
    {"communication_us", "Communication", COLUMN_TIME, COLUMN_DETAIL},
    {"origin_ns", "Origin", COLUMN_TEXT, COLUMN_DETAIL},
};
static const struct form overview_form = {"overview", "Overview", NULL, COLUMNS(overview_columns), true};

static const struct column finding_columns[] = {
    {"code", "Finding", COLUMN_TEXT, 0},
    {"rank", "Rank", COLUMN_ID, 0},
    {"device", "Device", COLUMN_ID, COLUMN_DETAIL},
    {"subject", "Subject", COLUMN_TEXT, COLUMN_DETAIL},
    {"message", "Evidence", COLUMN_TEXT, COLUMN_PARAGRAPH},
};
static const struct form findings_form = {"findings", "Findings", "none", COLUMNS(finding_columns), false};

static const struct column ledger_columns[] = {
    {"severity", "Severity", COLUMN_TEXT, 0},
    {"code", "Code", COLUMN_TEXT, 0},
    {"count", "Count", COLUMN_COUNT, 0},
    {"file", "File", COLUMN_TEXT, COLUMN_DETAIL},
    {"offset", "Offset", COLUMN_ID, COLUMN_DETAIL},
    {"message", "Message", COLUMN_TEXT, COLUMN_PARAGRAPH},
};
static const struct form ledger_form = {"ledger", "Ledger", "nothing was found wrong", COLUMNS(ledger_columns), false};

static const struct column record_columns[] = {
    {"source", "Source", COLUMN_TEXT, 0},    {"bytes", "Size", COLUMN_BYTES, 0},
    {"read", "Read", COLUMN_COUNT, 0},       {"used", "Used", COLUMN_COUNT, 0},
    {"skipped", "Skipped", COLUMN_COUNT, 0}, {"rejected", "Rejected", COLUMN_COUNT, 0},
    {"lost", "Known lost", COLUMN_COUNT, 0},
};
static const struct form records_form = {"records", "Records", "none were read", COLUMNS(record_columns), false};

void report_finding(struct report *report, struct report_finding finding, const char *format, ...)
{
    char message[1024];
    va_list list;
    va_start(list, format);
    vsnprintf(message, sizeof message, format, list);
    va_end(list);
    answer_row(answer_for(&report->answers, &findings_form), TEXT(finding.code), WHOLE(finding.rank),
               WHOLE(finding.device), TEXT(finding.subject), TEXT(message));
}

void overview_add_split(struct overview *overview, struct split split)
{
    if (split.whole_ns == UNKNOWN)
        return;
    overview->split.whole_ns += split.whole_ns;
    overview->split.compute_ns += split.compute_ns;
    overview->split.exposed_ns += split.exposed_ns;
    overview->split.idle_ns += split.idle_ns;
    overview->split.communication_ns += split.communication_ns;
    overview->split_count++;
}

static union value mean_time(const struct overview *overview, int64_t total_ns)
{
    return WHOLE(overview->split_count ? mean_of(total_ns, overview->split_count) : UNKNOWN);
}

struct answer *report_overview(struct report *report, const struct overview *overview)
{
    const struct split *split = &overview->split;
    char origin[24];
    snprintf(origin, sizeof origin, "%" PRId64, overview->origin_ns);
    answer_for(&report->answers, &findings_form);
    struct answer *answer = answer_for(&report->answers, &overview_form);
    answer_row(answer, TEXT(overview->path), TEXT(wholeness_names[overview->wholeness]), TEXT(overview->chip),
               WHOLE(overview->ranks), WHOLE(overview->devices), WHOLE(overview->peak_bytes),
               WHOLE(overview->operators), WHOLE(overview->device_ns), WHOLE(overview->steps), WHOLE(overview->step_ns),
               mean_time(overview, split->whole_ns), REAL(percent_of(split->compute_ns, split->whole_ns)),
               REAL(percent_of(split->exposed_ns, split->whole_ns)), REAL(percent_of(split->idle_ns, split->whole_ns)),
               mean_time(overview, split->compute_ns), mean_time(overview, split->exposed_ns),
               mean_time(overview, split->idle_ns), mean_time(overview, split->communication_ns),
               TEXT(overview->origin_ns == UNKNOWN ? NULL : origin));
    return answer;
}

static void name_damage(struct report *report, const struct ledger *ledger)
{
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        const struct finding *first = NULL;
        array_each(finding, &ledger->findings)
            first = !first && finding->kind == kind ? finding : first;
        if (first && finding_severity(kind) == DAMAGE)
            report_finding(report, (struct report_finding){"damage", UNKNOWN, UNKNOWN, finding_code(kind)},
                           "Data was lost or rejected, so figures may be too low: %s, %s in all. %s: %s",
                           finding_code(kind), COUNT_TEXT(ledger->tallies[kind].count),
                           first->file ? first->file : "The first", first->message);
    }
}

/* The ledger only warns of it, since no record is lost, but a job that hung must not look healthy. */
static void name_unfinished(struct report *report, const struct profile *profile, const struct device *device)
{
    const struct task *last = NULL;
    array_each(task, &device->open_tasks)
        if ((task->flags & (TASK_LAST | TASK_WRAPPER)) == TASK_LAST && task_op(profile->model, task)->flags & OP_KERNEL)
            last = task;
    if (!last || last->start_ns > profile->to_ns)
        return;
    const char *name = model_text(profile->model, task_name(profile->model, last));
    report_finding(report, (struct report_finding){"never-ended", UNKNOWN, device->id, name},
                   "%.200s started on device %u and never ended, so it is in no figure here. It hung, or profiling "
                   "stopped while it ran.",
                   name, device->id);
}

static void ask_ledger(struct report *report, const struct ledger *ledger)
{
    name_damage(report, ledger);
    struct answer *answer = answer_for(&report->answers, &ledger_form);
    uint64_t total = 0;
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        total += ledger->tallies[kind].findings;
    array_each(finding, &ledger->findings)
        answer_row(answer, TEXT(finding_severity(finding->kind) == DAMAGE ? "damage" : "warning"),
                   TEXT(finding_code(finding->kind)), WHOLE(MAX(finding->count, 1)), TEXT(finding->file),
                   WHOLE(finding->has_offset ? (int64_t)finding->offset : UNKNOWN), TEXT(finding->message));
    if (total > ledger->findings.count)
        answer_note(answer, "%s more of the same kinds are not listed; npuprof check counts them.",
                    COUNT_TEXT(total - ledger->findings.count));
    answer = answer_for(&report->answers, &records_form);
    array_each(each, &ledger->accounts) {
        const struct account *account = *each;
        answer_row(answer, TEXT(account->name), WHOLE(account->bytes), WHOLE(account->read), WHOLE(account->used),
                   WHOLE(account->skipped), WHOLE(account->rejected), WHOLE(account->lost));
    }
}

/* A task log may end long before the step trace does, and the steps after it then look idle. */
static void note_unlogged_steps(struct answer *answer, const struct profile *profile)
{
    size_t count = 0;
    array_each(device, &profile->devices) {
        int64_t last_ns = device->run_count ? device->runs[device->run_count - 1].start_ns : INT64_MIN;
        count += device->step_count - count_started(device->steps, device->step_count, sizeof *device->steps, last_ns);
    }
    if (count && !profile->is_unplaced)
        answer_note(answer, "No operator was recorded in the last %s of %s steps, so their idle time may be too high.",
                    COUNT_TEXT(count), COUNT_TEXT(profile->steps.count));
}

static void ask_overview(struct report *report, const struct profile *profile, const struct activity *activities,
                         struct overview *overview)
{
    for (size_t i = 0; i < profile->devices.count; i++) {
        overview_add_split(overview, activity_total(&activities[i]));
        overview->steps = MAX(overview->steps, (int64_t)profile->devices.at[i].step_count);
    }
    array_each(curve, &profile->curves)
        overview->peak_bytes = MAX(overview->peak_bytes, peak_bytes(profile, curve->device));
    struct answer *answer = report_overview(report, overview);
    if (profile_notes(profile))
        answer_note(answer, "%s", profile_notes(profile));
    note_unlogged_steps(answer, profile);
}

int report_profile(struct report *report, const struct profile *profile)
{
    struct activity *activities = activities_make(profile);
    struct overview overview = {
        .path = profile->path,
        .chip = profile->chip,
        .wholeness = profile->wholeness,
        .ranks = UNKNOWN,
        .devices = (int64_t)profile->devices.count,
        .step_ns = median_step_ns(profile),
        .origin_ns = profile->is_unplaced ? UNKNOWN : profile->origin_ns,
        .peak_bytes = UNKNOWN,
    };
    if (profile->model) {
        ask_ledger(report, &profile->model->ledger);
        array_each(shown, &profile->devices)
            array_each(device, &profile->model->devices)
                if (device->id == shown->id)
                    name_unfinished(report, profile, device);
    }
    if (!activities || ask_operators(report, profile, &overview) || ask_gaps(report, profile, activities) ||
        ask_pipes(report, profile) || ask_memory(report, profile) ||
        (report_wants(report, SECTION_MATMULS) && ask_matmuls(report, profile)) ||
        (report_wants(report, SECTION_STEPS) && ask_steps(report, profile, activities)) ||
        (report_wants(report, SECTION_LAUNCHES) && ask_launches(report, profile)) ||
        (report_wants(report, SECTION_CALLS) && ask_calls(report, profile)) ||
        (report_wants(report, SECTION_RANGES) && ask_ranges(report, profile)))
        return -1;
    ask_overview(report, profile, activities, &overview);
    return 0;
}

void report_finish(struct report *report)
{
    struct answer *ordered[SECTION_COUNT];
    size_t count = 0;
    for (enum section section = 0; section < SECTION_COUNT; section++)
        if (report_wants(report, section) && (ordered[count] = answer_find(&report->answers, section_keys[section])))
            count++;
    for (size_t i = 0; i < count; i++)
        report->answers.all.at[i] = ordered[i];
    report->answers.all.count = count;
}
