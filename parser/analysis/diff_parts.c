/* The change of the mean step, or of the whole run, as parts that add up to it. */
#include "common/sort.h"
#include "parser/analysis/diff.h"

/* Smaller parts are summed in one row. */
static const double LEAST_PART_PERCENT = 0.25;

static const struct column part_columns[] = {
    {"part", "Part", COLUMN_TEXT, 0},        {"type", "Operator", COLUMN_TEXT, 0},
    {"a_us", "A", COLUMN_TIME, 0},           {"b_us", "B", COLUMN_TIME, 0},
    {"change_us", "Change", COLUMN_TIME, 0}, {"change_percent", "Of the whole", COLUMN_CHANGE, 0},
};
static const struct form parts_form = {
    .key = "parts", .title = "Where the change comes from", .when_empty = "nothing changed", COLUMNS(part_columns)};

/* Times are for one unit. Those of the sides are NAN for a part that is only a change. */
struct change_part {
    const char *name, *type;
    double a_ns, b_ns, change_ns;
};

struct explanation {
    const struct diff *diff;
    bool has_times; /* without them the whole is the operators' time, collectives included */
    double units[2], operators_ns[2];
    ARRAY(struct change_part) parts;
};

DEFINE_SORT(sort_parts, struct change_part, fabs(a->change_ns) > fabs(b->change_ns))

static int add_part(struct explanation *explanation, struct change_part part)
{
    return array_add(explanation->diff->answers->store, &explanation->parts, part);
}

/* A type's change is that of its mean run, at B's count, and that of its count, at A's mean. */
static int add_type(struct explanation *explanation, const struct type_use *use, struct amount a, struct amount b)
{
    const double *units = explanation->units;
    struct change_part part = {.type = string_of(&explanation->diff->answers->texts, use->type),
                               .a_ns = (double)a.ns / units[0],
                               .b_ns = (double)b.ns / units[1]};
    if (use->communicates && explanation->has_times)
        return 0;
    explanation->operators_ns[0] += part.a_ns;
    explanation->operators_ns[1] += part.b_ns;
    part.change_ns = part.b_ns - part.a_ns;
    if (!a.count || !b.count) {
        part.name = a.count ? "vanished" : "appeared";
        return add_part(explanation, part);
    }
    struct change_part count = part;
    count.change_ns = ((double)b.count / units[1] - (double)a.count / units[0]) * (double)a.ns / (double)a.count;
    count.name = count.change_ns > 0 ? "ran more often" : "ran less often";
    part.change_ns -= count.change_ns;
    part.name = part.change_ns > 0 ? "slower" : "faster";
    return add_part(explanation, part) || add_part(explanation, count) ? -1 : 0;
}

static int add_types(struct explanation *explanation)
{
    const struct diff *diff = explanation->diff;
    array_each(use, &diff->a->types) {
        const struct type_use *later = side_type(diff->b, use->type);
        if (add_type(explanation, use, use->in[diff->unit], later ? later->in[diff->unit] : (struct amount){0}))
            return -1;
    }
    array_each(use, &diff->b->types)
        if (!side_type(diff->a, use->type) && add_type(explanation, use, (struct amount){0}, use->in[diff->unit]))
            return -1;
    return 0;
}

static int add_time(struct explanation *explanation, const char *name, int64_t a_total_ns, int64_t b_total_ns)
{
    double a_ns = (double)a_total_ns / explanation->units[0], b_ns = (double)b_total_ns / explanation->units[1];
    return add_part(explanation,
                    (struct change_part){.name = name, .a_ns = a_ns, .b_ns = b_ns, .change_ns = b_ns - a_ns});
}

/* Kernels that run side by side take less than their sum, and those that a filter hides still take their time. */
static int add_rest_of_time(struct explanation *explanation, const struct split *a, const struct split *b)
{
    double a_ns = (double)a->compute_ns / explanation->units[0] - explanation->operators_ns[0];
    double b_ns = (double)b->compute_ns / explanation->units[1] - explanation->operators_ns[1];
    struct change_part overlap = {
        .name = "overlap, and operators not shown", .a_ns = NAN, .b_ns = NAN, .change_ns = b_ns - a_ns};
    if (add_time(explanation, "idle time", a->idle_ns, b->idle_ns) ||
        add_time(explanation, "exposed communication", a->exposed_ns, b->exposed_ns))
        return -1;
    return add_part(explanation, overlap);
}

static union value time_value(double ns)
{
    return WHOLE(isnan(ns) ? UNKNOWN : llround(ns));
}

static void answer_parts(struct answer *answer, const struct explanation *explanation, double a_ns, double b_ns)
{
    int64_t rest_ns = llround(b_ns) - llround(a_ns);
    array_each(part, &explanation->parts) {
        if (!(100 * fabs(part->change_ns) >= LEAST_PART_PERCENT * a_ns) || !llround(part->change_ns))
            continue;
        rest_ns -= llround(part->change_ns);
        answer_row(answer, TEXT(part->name), TEXT(part->type), time_value(part->a_ns), time_value(part->b_ns),
                   time_value(part->change_ns), REAL(100 * part->change_ns / a_ns));
    }
    if (rest_ns)
        answer_row(answer, TEXT("all smaller parts"), TEXT(NULL), WHOLE(UNKNOWN), WHOLE(UNKNOWN), WHOLE(rest_ns),
                   REAL(100 * (double)rest_ns / a_ns));
    if (answer_rows(answer))
        answer_note(answer, "They add up to the change of %s, from %s to %s.",
                    explanation->diff->unit == PER_STEP ? "the mean step" : "the whole run", TIME_TEXT(llround(a_ns)),
                    TIME_TEXT(llround(b_ns)));
}

int diff_parts(const struct diff *diff)
{
    const struct unit_sums *a = &diff->a->sums[diff->unit], *b = &diff->b->sums[diff->unit];
    struct answer *answer = answer_for(diff->answers, &parts_form);
    struct explanation explanation = {
        .diff = diff,
        .has_times = a->times_ns.count == (size_t)a->count && b->times_ns.count == (size_t)b->count,
        .units = {(double)a->count, (double)b->count},
    };
    if (!a->count || !b->count)
        return 0;
    if (add_types(&explanation) || (explanation.has_times && add_rest_of_time(&explanation, &a->split, &b->split)) ||
        sort_parts(diff->answers->store, explanation.parts.at, explanation.parts.count))
        return -1;
    if (explanation.has_times)
        answer_parts(answer, &explanation, (double)a->split.whole_ns / explanation.units[0],
                     (double)b->split.whole_ns / explanation.units[1]);
    else
        answer_parts(answer, &explanation, explanation.operators_ns[0], explanation.operators_ns[1]);
    array_free(diff->answers->store, &explanation.parts);
    return 0;
}
