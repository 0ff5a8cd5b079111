/* Repeated runs of small kernels, and what fusing each, or doing it only once, would win. */
#include <stdio.h>

#include "parser/analysis/kernel_runs.h"
#include "parser/analysis/report.h"

enum { FEWEST_NAMED = 2, FEWEST_UNNAMED = 4, MOST_UNNAMED_FINDINGS = 3, MOST_UNNAMED_ROWS = 1000 };

static const struct column sequence_columns[] = {
    {"device", "Device", COLUMN_ID, 0},        {"name", "Name", COLUMN_TEXT, 0},
    {"kernels", "Kernels", COLUMN_COUNT, 0},   {"count", "Count", COLUMN_COUNT, 0},
    {"total_us", "Total", COLUMN_TIME, 0},     {"share_percent", "Share", COLUMN_PERCENT, 0},
    {"gain_us", "Wins up to", COLUMN_TIME, 0}, {"fused_call", "Fused call", COLUMN_TEXT, COLUMN_DETAIL},
    {"types", "Types", COLUMN_TEXT, 0},
};
static const struct form sequences_form = {.key = "sequences",
                                           .title = "Sequences to fuse",
                                           .when_empty = "no run of small kernels repeats",
                                           COLUMNS(sequence_columns)};

static const char unnamed_action[] = "Fuse these kernels: compile the module that runs them with torch.compile, or "
                                     "write them as one Triton or Ascend C kernel.";

struct types_text {
    char text[320];
};

static struct types_text types_of(const struct kernel_runs *runs, const struct run_kind *kind)
{
    const struct kernel_run *run = &runs->all.at[kind->example];
    struct types_text types = {""};
    for (uint32_t place = 0; place < run->length; place++) {
        uint32_t row = kernel_run_row(runs, run, place);
        if (row == NO_INDEX)
            continue;
        size_t length = strlen(types.text);
        string_id type = op_type(run_op(runs->model, operator_at(runs->device, row)));
        snprintf(types.text + length, sizeof types.text - length, "%s%s", length ? " " : "",
                 model_text(runs->model, type));
    }
    return types;
}

static bool is_hoisted(const struct run_kind *kind)
{
    return kind->known && kind->known->remedy == REMEDY_HOIST;
}

/* A mask that is built once for each step is as it should be. */
static bool is_repeated(const struct run_kind *kind)
{
    if (is_hoisted(kind))
        return kind->in_layers >= FEWEST_NAMED;
    return kind->count >= (kind->known ? FEWEST_NAMED : FEWEST_UNNAMED);
}

/*
 * A fused kernel still writes the result, as the run's last kernel does. It may read less than that one, so we allow
 * it half the time. What is built in every layer must still be built once.
 */
static int64_t gain_ns(const struct run_kind *kind)
{
    return kind->total_ns - (is_hoisted(kind) ? kind->total_ns / kind->count : kind->last_ns / 2);
}

static int64_t kernel_time_ns(const struct report *report, const struct device *device)
{
    int64_t total_ns = 0;
    array_each(tally, &report->all_tallies.all)
        if (tally->device_id == device->id && report->model->ops.at[tally->op].flags & OP_COMPUTES)
            total_ns += tally->usage.total_ns;
    return total_ns;
}

/* `sum` stands for all kinds of its name, and has the kernels and the example of the costliest. */
static void tell(struct report *report, const struct kernel_runs *runs, const struct run_kind *sum, int64_t launches)
{
    const struct known_run *known = sum->known;
    struct types_text types = types_of(runs, sum);
    double share = percent_of(sum->total_ns, kernel_time_ns(report, runs->device));
    struct report_finding finding = {
        .code = "fusible",
        .rank = UNKNOWN,
        .device = runs->device->id,
        .subject = known ? known->name : types.text,
        .action = known ? known->action : unnamed_action,
        .gain_ns = gain_ns(sum),
        .evidence = {COUNT_EVIDENCE("kernels", sum->kernels), COUNT_EVIDENCE("count", sum->count),
                     TIME_EVIDENCE("total_us", sum->total_ns), REAL_EVIDENCE("share_percent", share),
                     COUNT_EVIDENCE("launches", launches), TEXT_EVIDENCE("types", types.text),
                     TEXT_EVIDENCE("fused_call", known ? known->call : NULL)},
    };
    if (known && is_hoisted(sum))
        report_finding(report, finding,
                       "%s is built anew in every layer (%s): %s times, for %s, or %.1f%% of the kernel time. The gain "
                       "assumes that it is the same each time.",
                       known->title, types.text, COUNT_TEXT(sum->count), TIME_TEXT(sum->total_ns), share);
    else
        report_finding(report, finding,
                       "%s runs as %s kernels, %s times, for %s, or %.1f%% of the kernel time. The gain assumes %sa "
                       "fused kernel takes half as long as the last of them; the host would save %s launches too.",
                       known ? known->title : types.text, COUNT_TEXT(sum->kernels), COUNT_TEXT(sum->count),
                       TIME_TEXT(sum->total_ns), share, known ? "that " : "that each feeds the next, and that ",
                       COUNT_TEXT(launches - sum->count));
}

/* The variants of one name have one remedy, so they make one finding. `first` is the earliest of them. */
static void tell_named(struct report *report, struct kernel_runs *runs, struct run_kind *first)
{
    struct run_kind *end = runs->kinds.at + runs->kinds.count, sum = {.known = first->known};
    int64_t launches = 0, largest_ns = -1;
    for (const struct run_kind *kind = first; kind < end; kind++) {
        if (kind->known != first->known || !is_repeated(kind))
            continue;
        if (kind->total_ns > largest_ns) {
            largest_ns = kind->total_ns;
            sum.kernels = kind->kernels;
            sum.example = kind->example;
        }
        sum.count += kind->count;
        sum.total_ns += kind->total_ns;
        sum.last_ns += kind->last_ns;
        launches += kind->count * kind->kernels;
    }
    if (!gain_matters(report, gain_ns(&sum)))
        return;
    tell(report, runs, &sum, launches);
    for (struct run_kind *kind = first; kind < end; kind++)
        kind->is_reported |= kind->known == first->known && is_repeated(kind);
}

static void tell_findings(struct report *report, struct kernel_runs *runs)
{
    array_each(kind, &runs->kinds)
        if (kind->known && !kind->is_reported && is_repeated(kind))
            tell_named(report, runs, kind);
    for (size_t told = 0; told < MOST_UNNAMED_FINDINGS; told++) {
        struct run_kind *best = NULL;
        array_each(kind, &runs->kinds)
            if (!kind->known && !kind->is_reported && is_repeated(kind) && (!best || gain_ns(kind) > gain_ns(best)))
                best = kind;
        if (!best || !gain_matters(report, gain_ns(best)))
            return;
        tell(report, runs, best, best->count * best->kernels);
        best->is_reported = true;
    }
}

static void answer_kinds(struct report *report, const struct kernel_runs *runs)
{
    struct answer *answer = answer_for(&report->answers, &sequences_form);
    int64_t all_ns = kernel_time_ns(report, runs->device);
    array_each(kind, &runs->kinds) {
        /* Where kernels follow each other at random, thousands of short runs recur by chance. */
        if (!is_repeated(kind) || (!kind->known && kind->total_ns < all_ns / MOST_UNNAMED_ROWS))
            continue;
        answer_row(answer, WHOLE(runs->device->id), TEXT(kind->known ? kind->known->name : NULL), WHOLE(kind->kernels),
                   WHOLE(kind->count), WHOLE(kind->total_ns), REAL(percent_of(kind->total_ns, all_ns)),
                   WHOLE(gain_ns(kind)), TEXT(kind->known ? kind->known->call : NULL), TEXT(types_of(runs, kind).text));
    }
}

static void claim_rows(struct report *report, const struct kernel_runs *runs)
{
    array_each(run, &runs->all)
        for (uint32_t place = 0; runs->kinds.at[run->kind].is_reported && place < run->length; place++)
            if (kernel_run_row(runs, run, place) != NO_INDEX)
                report_claim(report, runs->device, kernel_run_row(runs, run, place));
}

int ask_sequences(struct report *report)
{
    const struct model *model = report->model;
    struct alphabet alphabet;
    if (alphabet_make(&alphabet, model))
        return -1;
    for (size_t i = 0; i < model->devices.count; i++) {
        struct kernel_runs runs;
        if (kernel_runs_find(&runs, model, &model->devices.at[i], &alphabet))
            return -1;
        answer_kinds(report, &runs);
        tell_findings(report, &runs);
        claim_rows(report, &runs);
        kernel_runs_free(&runs);
    }
    alphabet_free(&alphabet, model->store);
    answer_sort(answer_for(&report->answers, &sequences_form), "total_us");
    return 0;
}
