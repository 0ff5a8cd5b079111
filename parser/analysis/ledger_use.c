/* What a capture's ledger means for a report: lost data, kernels that never ended, and the balance of each stream. */
#include "parser/analysis/report.h"
#include "parser/model/shortfall.h"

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

static const char *remedy_of(enum finding_kind kind)
{
    switch (kind) {
    case FINDING_UNFINISHED:
        return "Let the program exit, or stop the collection first.";
    case FINDING_AGED_SLICES:
        return "Raise --storage-limit, or free the disk.";
    case FINDING_COUNTER_GAP:
    case FINDING_RING_OVERFLOW:
        return "Collect less at once, or give the process a free core.";
    case FINDING_COLLECTOR_DROPPED:
        return "Use a faster disk, raise --buffer-size, or set --when-full wait.";
    case FINDING_SHORT_TABLE:
        return "Export the capture again.";
    default:
        return "Copy the capture again from where it was recorded, or record it again; npuprof check has the details.";
    }
}

static void name_damage(struct report *report, const struct ledger *ledger, enum finding_kind kind)
{
    array_each(finding, &ledger->findings) {
        if (finding->kind != kind)
            continue;
        struct report_finding damage = finding_on_device("damage", UNKNOWN, finding_code(kind));
        damage.action = remedy_of(kind);
        damage.evidence[0] = (struct evidence)COUNT_EVIDENCE("count", ledger->tallies[kind].count);
        if (kind == FINDING_UNFINISHED && report->model->capture.is_being_recorded)
            report_finding(report, damage,
                           "The capture is still being recorded, so these figures are of a part of it.");
        else
            report_finding(report, damage,
                           "Data was lost or rejected, so figures may be too low: %s, %s in all. %s: %s",
                           finding_code(kind), COUNT_TEXT(ledger->tallies[kind].count),
                           finding->file ? finding->file : "The first", finding->message);
        return;
    }
}

/* The name of the last kernel that never ended, else of the first such collective, else NULL. */
static const char *find_unfinished(const struct model *model, const struct device *device)
{
    const char *name = NULL;
    if (device->open_collectives.count)
        name = model_text(model, device->open_collectives.at[0].name);
    array_each(task, &device->open_tasks)
        if ((task->flags & (TASK_LAST | TASK_WRAPPER)) == TASK_LAST &&
            (task_op(model, task)->flags & (OP_KERNEL | OP_TRANSFER)) == OP_KERNEL)
            name = model_text(model, task_name(model, task));
    return name;
}

/* The ledger only warns of it, since no record is lost, but a job that hung must not look healthy. */
static void name_unfinished(struct report *report, const struct device *device)
{
    const char *name = find_unfinished(report->model, device);
    if (!name || report->model->capture.is_being_recorded)
        return;
    struct report_finding finding = finding_on_device("never-ended", device->id, name);
    finding.action = "If the job hung, look here first. Otherwise synchronise the device before profiling stops.";
    report_finding(report, finding,
                   "%.200s started on device %u and never ended, so it is in no figure here. It hung, or profiling "
                   "stopped while it ran.",
                   name, device->id);
}

static void name_undescribed(struct report *report, const struct device *device)
{
    uint64_t count = 0;
    int64_t ns = 0;
    for (size_t i = 0; device->undescribed_kernels && i < device->tasks.count; i++) {
        const struct task *task = &device->tasks.at[i];
        if (task->flags & TASK_UNDESCRIBED) {
            count++;
            ns += task->end_ns - task->start_ns;
        }
    }
    if (!undescribed_matter(device, count, ns))
        return;
    struct report_finding finding = {
        .code = "undescribed-kernels",
        .rank = UNKNOWN,
        .device = device->id,
        .action = "Start profiling before the model is loaded or its graph is captured, or run without the graph.",
        .evidence = {COUNT_EVIDENCE("kernels", count), TIME_EVIDENCE("device_us", ns),
                     COUNT_EVIDENCE("described_kernels", device->operators.count)},
    };
    if (ledger_damaged(&report->model->ledger))
        finding.action = "Mend the damage first: see npuprof check.";
    report_finding(report, finding,
                   "%s of the %s kernels on device %u have no description: %s. Their %.3f ms count as busy time, and "
                   "are in no table of operators.",
                   COUNT_TEXT(count), COUNT_TEXT(count + device->operators.count), device->id,
                   why_undescribed(report->model), (double)ns / 1e6);
}

static void list_findings(struct answer *answer, const struct ledger *ledger)
{
    uint64_t total = 0;
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        total += ledger->tallies[kind].findings;
    array_each(finding, &ledger->findings)
        answer_row(answer, TEXT(severity_names[severity_of(finding)]), TEXT(finding_code(finding->kind)),
                   WHOLE(MAX(finding->count, 1)), TEXT(finding->file),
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
    array_each(device, &report->model->devices) {
        name_unfinished(report, device);
        name_undescribed(report, device);
    }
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
