#include "parser/export/diagnostics.h"

#include <inttypes.h>

#include "parser/table/json.h"

/* Raised only if a key changes its meaning or goes away. */
enum { DIAGNOSTICS_FORMAT = 1 };

/* That of the gravest finding of a kind. */
static const char *severity_name(const struct ledger *ledger, enum finding_kind kind)
{
    const struct tally *tally = &ledger->tallies[kind];
    return severity_names[tally->routine == tally->findings ? INFO : finding_severity(kind)];
}

static json_int_t number(uint64_t value)
{
    return (json_int_t)MIN(value, INT64_MAX);
}

/* File names need not be UTF-8. */
static json_t *name_json(const char *name)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", name);
    make_printable(copy);
    return json_string(copy);
}

static json_t *finding_json(const struct finding *finding)
{
    return json_pack("{ss ss ss sI ss? so ss? ss? ss?}", "code", finding_code(finding->kind), "severity",
                     severity_names[severity_of(finding)], "message", finding->message, "count", number(finding->count),
                     "file", finding->file, "offset",
                     finding->has_offset ? json_integer(number(finding->offset)) : json_null(), "field", finding->field,
                     "found", finding->found, "expected", finding->expected);
}

static json_t *account_json(const struct account *account)
{
    return json_pack("{so sI sI sI sI sI sI}", "name", name_json(account->name), "bytes", number(account->bytes),
                     "read", number(account->read), "used", number(account->used), "skipped", number(account->skipped),
                     "rejected", number(account->rejected), "lost", number(account->lost));
}

/* NULL, which leaves the key out, if the clock needed no correction. */
static json_t *drift_json(const struct device *device)
{
    if (!device->folder || !device->folder->device_clock.knot_count)
        return NULL;
    return json_integer((json_int_t)(1000 * clock_drift_ppm(&device->folder->device_clock)));
}

/* No table has a row for these. NULL if there are none. */
static json_t *never_ended_json(const struct model *model, const struct device *device)
{
    json_t *list = json_array();
    array_each(task, &device->open_tasks)
        if ((task->flags & (TASK_LAST | TASK_WRAPPER)) == TASK_LAST &&
            (task_op(model, task)->flags & (OP_KERNEL | OP_TRANSFER)) == OP_KERNEL)
            list_append(&list, json_pack("{so sI sI}", "kernel", name_json(model_text(model, task_name(model, task))),
                                         "start_ns", (json_int_t)task->start_ns, "stream", number(task->stream)));
    array_each(collective, &device->open_collectives)
        list_append(&list, json_pack("{so sI so sI}", "collective", name_json(model_text(model, collective->name)),
                                     "start_ns", (json_int_t)collective->start_ns, "group",
                                     name_json(model_text(model, collective->group)), "ranks",
                                     number(model->collective_launches.at[collective->launch].rank_count)));
    if (json_array_size(list))
        return list;
    json_decref(list);
    return NULL;
}

static json_t *device_json(const struct model *model, const struct device *device)
{
    return json_pack(
        "{sI sI sI sI sI sI sI sI sI sI sI sI so* so*}", "id", number(device->id), "tasks", number(device->tasks.count),
        "operators", number(device->operators.count), "steps", number(device->step_trace.count), "tasks_never_ended",
        number(device->open_tasks.count), "kernels_not_run", number(device->kernels_not_run), "unattributed_tasks",
        number(device->unattributed_tasks), "tasks_of_another_process", number(device->foreign_tasks), "kernels_lost",
        number(device->kernels_lost), "undescribed_kernels", number(device->undescribed_kernels), "undescribed_ns",
        (json_int_t)device->undescribed_ns, "kernels_queued", number(device->kernels_queued), "never_ended",
        never_ended_json(model, device), "corrected_drift_ppb", drift_json(device));
}

static json_t *totals_json(const struct ledger *ledger)
{
    json_t *totals = json_object();
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if (ledger->tallies[kind].findings)
            member_set(&totals, finding_code(kind),
                       json_pack("{ss sI sI}", "severity", severity_name(ledger, kind), "findings",
                                 number(ledger->tallies[kind].findings), "count", number(ledger->tallies[kind].count)));
    return totals;
}

/* The tables do not state them, and the roofline needs them. NULL if they are not known. */
static json_t *cores_json(const struct model *model)
{
    struct cores cores = model_cores(model);
    if (!cores.mhz)
        return NULL;
    return json_pack("{sI sI sI}", "mhz", number(cores.mhz), "cube", number(cores.cube), "vector",
                     number(cores.vector));
}

json_t *diagnostics_json(const struct model *model)
{
    const struct ledger *ledger = &model->ledger;
    json_t *findings = json_array(), *streams = json_array(), *devices = json_array();
    array_each(finding, &ledger->findings)
        list_append(&findings, finding_json(finding));
    array_each(account, &ledger->accounts)
        list_append(&streams, account_json(*account));
    array_each(device, &model->devices)
        list_append(&devices, device_json(model, device));
    const char *status = ledger_damaged(ledger) ? "damaged" : "complete";
    const char *chip = model->capture.chip ? model->capture.chip->name : "N/A";
    /* A framework's folder without a capture has no times of a collection, which shows as 0. */
    json_int_t start_ns = model->start_ns, end_ns = model->end_ns;
    if (model->framework.lacks_capture)
        start_ns = end_ns = 0;
    return json_pack("{si ss ss so* sI sI so sI sI so so so s{sI sI} sO*}", "format", DIAGNOSTICS_FORMAT, "status",
                     status, "chip", chip, "cores", cores_json(model), "start_ns", start_ns, "end_ns", end_ns,
                     "devices", devices, "kernels_without_device", number(model->kernels_without_device),
                     "kernels_misdescribed", number(model->kernels_misdescribed), "totals", totals_json(ledger),
                     "findings", findings, "streams", streams, "outside_window", "tasks", number(model->tasks_left_out),
                     "calls", number(model->calls_left_out), "collector", model->capture.collector);
}

static void add_finding(const struct finding *finding, const char *indent, struct text *text)
{
    text_printf(text, "%s%s: ", indent, severity_names[severity_of(finding)]);
    if (finding->file)
        text_add(text, finding->file);
    if (finding->has_offset)
        text_printf(text, " at byte %" PRIu64, finding->offset);
    if (finding->file)
        text_add(text, ": ");
    text_printf(text, "%s [%s]\n", finding->message, finding_code(finding->kind));
}

/* The ledger lists only the first findings of a kind, and counts the rest. */
static void add_findings(const struct ledger *ledger, enum severity severity, const char *indent, struct text *text)
{
    uint64_t listed[FINDING_KIND_COUNT] = {0};
    array_each(finding, &ledger->findings) {
        listed[finding->kind]++;
        if (severity_of(finding) == severity)
            add_finding(finding, indent, text);
    }
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if (finding_severity(kind) == severity && ledger->tallies[kind].findings > listed[kind] &&
            ledger->tallies[kind].findings > ledger->tallies[kind].routine)
            text_printf(text, "%s%s: and %" PRIu64 " more [%s]\n", indent, severity_name(ledger, kind),
                        ledger->tallies[kind].findings - listed[kind], finding_code(kind));
}

void diagnostics_findings(const struct model *model, bool with_warnings, const char *indent, struct text *text)
{
    add_findings(&model->ledger, DAMAGE, indent, text);
    if (with_warnings)
        add_findings(&model->ledger, WARNING, indent, text);
}

void diagnostics_streams(const struct model *model, struct text *text)
{
    int width = (int)strlen("stream");
    array_each(account, &model->ledger.accounts)
        width = MAX(width, (int)strlen((*account)->name));
    text_printf(text, "%-*s %10s %10s %9s %9s %9s\n", width, "stream", "read", "used", "skipped", "rejected", "lost");
    array_each(each, &model->ledger.accounts) {
        const struct account *account = *each;
        char name[PATH_MAX];
        snprintf(name, sizeof name, "%s", account->name);
        make_printable(name);
        text_printf(text, "%-*s %10" PRIu64 " %10" PRIu64 " %9" PRIu64 " %9" PRIu64 " %9" PRIu64 "\n", width, name,
                    account->read, account->used, account->skipped, account->rejected, account->lost);
    }
}
