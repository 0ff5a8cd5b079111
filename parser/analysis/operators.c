/* Which operators take the time, and which pipe of the core limits each. */
#include "parser/analysis/report.h"

/* A kernel is named memory-bound if it matters, a memory pipe is nearly full, and the arithmetic pipes are not. */
static const double BOUND_SHARE_PERCENT = 2, BOUND_MEMORY_PERCENT = 85, BOUND_ARITHMETIC_PERCENT = 20;
enum { MOST_BOUND_FINDINGS = 3 };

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
    groups_free(&groups);
    return 0;
}

static double arithmetic_percent(const struct group *group)
{
    return MAX(usage_busy_percent(&group->usage, PIPE_CUBE), usage_busy_percent(&group->usage, PIPE_VECTOR));
}

static bool is_memory_bound(const struct group *group)
{
    enum pipe limit = usage_limit(&group->usage);
    return limit >= PIPE_MTE1 && usage_busy_percent(&group->usage, limit) >= BOUND_MEMORY_PERCENT &&
           arithmetic_percent(group) <= BOUND_ARITHMETIC_PERCENT;
}

struct named {
    string_id names[MOST_BOUND_FINDINGS];
    size_t count;
};

static bool take_turn(struct named *named, string_id name)
{
    for (size_t i = 0; i < named->count; i++)
        if (named->names[i] == name)
            return false;
    if (named->count == MOST_BOUND_FINDINGS)
        return false;
    named->names[named->count++] = name;
    return true;
}

/* Each shape is judged alone, and those of one name that are bound weigh together. */
static int name_memory_bound(struct report *report, const struct groups *groups, uint32_t device, struct named *named)
{
    const struct model *model = report->model;
    int64_t computing_ns = 0, *bound_ns = store_alloc(model->store, model->strings.all.count, sizeof *bound_ns);
    if (!bound_ns)
        return -1;
    array_each(group, &groups->all) {
        if (model->ops.at[group->op].flags & OP_COMPUTES)
            computing_ns += group->usage.total_ns;
        if (is_memory_bound(group))
            bound_ns[group->key.name] += group->usage.total_ns;
    }
    array_each(group, &groups->all) {
        double share = percent_of(bound_ns[group->key.name], computing_ns);
        if (!is_memory_bound(group) || share < BOUND_SHARE_PERCENT || !take_turn(named, group->key.name))
            continue;
        const char *name = model_text(model, group->key.name);
        report_finding(report, finding_on_device("memory-bound", device, name),
                       "%.200s keeps %s %.0f%% busy and its arithmetic pipes at most %.0f%%, for %.1f%% of the compute "
                       "time on device %u.",
                       name, pipe_name(usage_limit(&group->usage)),
                       usage_busy_percent(&group->usage, usage_limit(&group->usage)), arithmetic_percent(group), share,
                       device);
    }
    store_free(model->store, bound_ns);
    return 0;
}

/* Each device is judged alone, or the sound ones would dilute a kernel that is bound on one. */
static int find_memory_bound(struct report *report)
{
    struct named named = {0};
    array_each(device, &report->model->devices) {
        struct groups groups;
        if (groups_make(&groups, &report->all_tallies, device, BY_KERNEL) ||
            name_memory_bound(report, &groups, device->id, &named))
            return -1;
        groups_free(&groups);
    }
    return 0;
}

int ask_pipes(struct report *report)
{
    const struct model *model = report->model;
    struct answer *answer = answer_for(&report->answers, &pipes_form);
    struct groups groups = {0};
    if (!report->tallies.pipes)
        return 0;
    if (find_memory_bound(report) ||
        (report_wants(report, SECTION_PIPES) && groups_make(&groups, &report->tallies, NULL, BY_KERNEL)))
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
            TEXT(limit < PIPE_MTE1 ? pipe_name(limit) : "memory"),
            TEXT(pipe_name(limit)),
        };
        for (enum pipe pipe = 0; pipe < PIPES; pipe++)
            row[COUNT_OF(row) - PIPES + pipe] =
                REAL(report->tallies.pipes >> pipe & 1 ? usage_busy_percent(&group->usage, pipe) : NAN);
        answer_append(answer, row, COUNT_OF(row));
    }
    return 0;
}
