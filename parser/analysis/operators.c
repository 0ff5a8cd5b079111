/* Which operators take the time, and which pipe of the core limits each. */
#include "parser/analysis/report.h"

static const struct column operator_columns[] = {
    {"type", "Type", COLUMN_TEXT, 0},
    {"name", "Name", COLUMN_TEXT, 0},
    {"shapes", "Input shapes", COLUMN_TEXT, 0},
    {"count", "Count", COLUMN_COUNT, 0},
    {"total_us", "Total", COLUMN_TIME, 0},
    {"share_percent", "Share", COLUMN_PERCENT, 0},
    {"mean_us", "Mean", COLUMN_TIME, 0},
    {"median_us", "Median", COLUMN_TIME, 0},
    {"p99_us", "p99", COLUMN_TIME, 0},
    {"min_us", "Min", COLUMN_TIME, COLUMN_DETAIL},
    {"max_us", "Max", COLUMN_TIME, COLUMN_DETAIL},
    {"limit", "Limit", COLUMN_TEXT, 0},
    {"limit_percent", "Busy", COLUMN_PERCENT, 0},
    {"core", "On", COLUMN_TEXT, 0},
};
static const struct form operators_form = {
    .key = "operators", .title = "Top operators", .when_empty = "0 kernels", COLUMNS(operator_columns)};

static const struct column pipe_columns[] = {
    {"type", "Type", COLUMN_TEXT, COLUMN_DETAIL},    {"name", "Name", COLUMN_TEXT, 0},
    {"shapes", "Input shapes", COLUMN_TEXT, 0},      {"count", "Count", COLUMN_COUNT, COLUMN_DETAIL},
    {"total_us", "Total", COLUMN_TIME, 0},           {"bound", "Bound by", COLUMN_TEXT, 0},
    {"limit", "Limit", COLUMN_TEXT, COLUMN_DETAIL},  {"cube_percent", "Cube", COLUMN_PERCENT, 0},
    {"vector_percent", "Vector", COLUMN_PERCENT, 0}, {"scalar_percent", "Scalar", COLUMN_PERCENT, 0},
    {"mte1_percent", "MTE1", COLUMN_PERCENT, 0},     {"mte2_percent", "MTE2", COLUMN_PERCENT, 0},
    {"mte3_percent", "MTE3", COLUMN_PERCENT, 0},     {"fixpipe_percent", "Fixpipe", COLUMN_PERCENT, 0},
};
static const struct form pipes_form = {.key = "pipes",
                                       .title = "Pipe utilisation",
                                       .when_empty = "no kernel has pipe ratios; collect the PipeUtilization metrics",
                                       COLUMNS(pipe_columns)};

struct answer *operators_answer(struct report *report)
{
    return answer_for(&report->answers, &operators_form);
}

void report_operator(struct report *report, const struct strings *strings, const struct group *group,
                     const struct statistics *statistics, int64_t all_ns)
{
    enum pipe limit = usage_limit(&group->usage);
    answer_row(operators_answer(report), TEXT(string_of(strings, group->key.type)),
               TEXT(string_of(strings, group->key.name)), TEXT(string_of(strings, group->key.shapes)),
               WHOLE(statistics->count), WHOLE(statistics->total), REAL(percent_of(statistics->total, all_ns)),
               WHOLE(statistics->mean), WHOLE(statistics->median), WHOLE(statistics->p99), WHOLE(statistics->least),
               WHOLE(statistics->most), TEXT(pipe_name(limit)), REAL(usage_busy_percent(&group->usage, limit)),
               TEXT(group->key.is_on_aicpu ? "AI_CPU" : NULL));
}

int ask_operators(struct report *report)
{
    struct groups groups;
    if (groups_make(&groups, &report->tallies, NULL, report->grouping) || groups_gather_durations(&groups))
        return -1;
    operators_answer(report);
    array_each(group, &groups.all) {
        struct statistics statistics = statistics_of(group->durations_ns, group->usage.count);
        report_operator(report, &report->model->strings, group, &statistics, report->all_tallies.usage.total_ns);
    }
    /* A row may show only a type, which need not look like the name that was asked for. */
    if (groups.all.count && groups.usage.count < report->all_tallies.usage.count)
        answer_note(operators_answer(report), "The filters keep %s of %s runs, such as %.200s. Shares are of all.",
                    COUNT_TEXT(groups.usage.count), COUNT_TEXT(report->all_tallies.usage.count),
                    model_text(report->model, report->model->ops.at[groups.all.at[0].op].name));
    groups_free(&groups);
    return 0;
}

static const char *bound_by(const struct usage *usage)
{
    enum pipe full = usage_full_pipe(usage);
    if (full == PIPES)
        return "none";
    return full < PIPE_MTE1 ? pipe_name(full) : "memory";
}

int ask_pipes(struct report *report)
{
    const struct model *model = report->model;
    struct answer *answer = answer_for(&report->answers, &pipes_form);
    struct groups groups = {0};
    if (!report->tallies.pipes)
        return 0;
    if (groups_make(&groups, &report->tallies, NULL, BY_KERNEL))
        return -1;
    array_each(group, &groups.all) {
        enum pipe limit = usage_limit(&group->usage);
        if (limit == PIPES)
            continue;
        union value row[COUNT_OF(pipe_columns)] = {
            TEXT(model_text(model, group->key.type)),
            TEXT(model_text(model, group->key.name)),
            TEXT(model_text(model, group->key.shapes)),
            WHOLE(group->usage.count),
            WHOLE(group->usage.total_ns),
            TEXT(bound_by(&group->usage)),
            TEXT(pipe_name(limit)),
        };
        for (enum pipe pipe = 0; pipe < PIPES; pipe++)
            row[COUNT_OF(row) - PIPES + pipe] =
                REAL(report->tallies.pipes >> pipe & 1 ? usage_busy_percent(&group->usage, pipe) : NAN);
        answer_append(answer, row, COUNT_OF(row));
    }
    return 0;
}
