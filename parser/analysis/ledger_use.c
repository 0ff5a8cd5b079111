/* What a capture's ledger means for a report: lost data, kernels that never ended, and the balance of each stream. */
#include "parser/analysis/report.h"

static const struct column ledger_columns[] = {
    {"severity", "Severity", COLUMN_TEXT, 0},
    {"code", "Code", COLUMN_TEXT, 0},
    {"count", "Count", COLUMN_COUNT, 0},
    {"file", "File", COLUMN_TEXT, COLUMN_DETAIL},
    {"offset", "Offset", COLUMN_ID, COLUMN_DETAIL},
    {"message", "Message", COLUMN_TEXT, COLUMN_PARAGRAPH},
};
static const struct form ledger_form = {
    .key = "ledger", .title = "Ledger", .when_empty = "nothing was found wrong", COLUMNS(ledger_columns)};

static const struct column record_columns[] = {
    {"source", "Source", COLUMN_TEXT, 0},    {"bytes", "Size", COLUMN_BYTES, 0},
    {"read", "Read", COLUMN_COUNT, 0},       {"used", "Used", COLUMN_COUNT, 0},
    {"skipped", "Skipped", COLUMN_COUNT, 0}, {"rejected", "Rejected", COLUMN_COUNT, 0},
    {"lost", "Known lost", COLUMN_COUNT, 0},
};
static const struct form records_form = {
    .key = "records", .title = "Records", .when_empty = "none were read", COLUMNS(record_columns)};

static void name_damage(struct report *report, const struct ledger *ledger, enum finding_kind kind)
{
    array_each(finding, &ledger->findings) {
        if (finding->kind != kind)
            continue;
        report_finding(report, finding_on_device("damage", UNKNOWN, finding_code(kind)),
                       "Data was lost or rejected, so figures may be too low: %s, %s in all. %s: %s",
                       finding_code(kind), COUNT_TEXT(ledger->tallies[kind].count),
                       finding->file ? finding->file : "The first", finding->message);
        return;
    }
}

/* The ledger only warns of it, since no record is lost, but a job that hung must not look healthy. */
static void name_unfinished(struct report *report, const struct device *device)
{
    const struct model *model = report->model;
    const struct task *last = NULL;
    array_each(task, &device->open_tasks)
        if ((task->flags & (TASK_LAST | TASK_WRAPPER)) == TASK_LAST && task_op(model, task)->flags & OP_KERNEL)
            last = task;
    if (!last)
        return;
    const char *name = model_text(model, task_name(model, last));
    report_finding(report, finding_on_device("never-ended", device->id, name),
                   "%.200s started on device %u and never ended, so it is in no figure here. It hung, or profiling "
                   "stopped while it ran.",
                   name, device->id);
}

static void list_findings(struct answer *answer, const struct ledger *ledger)
{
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
}

int ask_ledger(struct report *report)
{
    const struct ledger *ledger = &report->model->ledger;
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if (finding_severity(kind) == DAMAGE)
            name_damage(report, ledger, kind);
    array_each(device, &report->model->devices)
        name_unfinished(report, device);
    if (model_lacks(report->model, PART_LEDGER))
        return 0;
    list_findings(answer_for(&report->answers, &ledger_form), ledger);
    struct answer *records = answer_for(&report->answers, &records_form);
    array_each(each, &ledger->accounts) {
        const struct account *account = *each;
        answer_row(records, TEXT(account->name), WHOLE(account->bytes), WHOLE(account->read), WHOLE(account->used),
                   WHOLE(account->skipped), WHOLE(account->rejected), WHOLE(account->lost));
    }
    return 0;
}
