/* Steps where the input marks none: the rounds of the spine's loop, each with the operators that ran beside it. */
#include "parser/model/structure.h"

struct placing {
    const struct model *model;
    struct device *device;
    const struct spine *spine;
    bool opens_with_collective; /* each step does, as where a pipeline's stage receives its input */
};

static const struct op *op_at(const struct placing *placing, uint32_t row)
{
    return run_op(placing->model, operator_at(placing->device, row));
}

static bool have_one_type(const struct placing *placing, uint32_t row, uint32_t other_row)
{
    return op_type(op_at(placing, row)) == op_type(op_at(placing, other_row));
}

/* The rows between a kernel of the spine and the one before. `kernel` may be one past the last. */
static struct stretch rows_before(const struct placing *placing, uint32_t kernel)
{
    const struct spine *spine = placing->spine;
    return (struct stretch){
        .first = kernel ? spine->rows[kernel - 1] + 1 : 0,
        .end = kernel < spine->sequence.count ? spine->rows[kernel] : (uint32_t)placing->device->operators.count,
    };
}

/*
 * The row with which a step begins, if its first kernel of the spine is `kernel`. Kernels of other streams just before
 * that one may be of either step, and the longest pause among them parts the two. A collective ends a step,
 * unless it is the one that opens each.
 */
static uint32_t first_row(const struct placing *placing, uint32_t kernel)
{
    const struct device *device = placing->device;
    struct stretch between = rows_before(placing, kernel);
    if (placing->opens_with_collective && between.first < between.end)
        return between.end - 1;
    if (between.first == between.end || !kernel || model_lacks(placing->model, PART_TIMES))
        return kernel ? between.end : 0;
    int64_t busy_until_ns = operator_at(device, between.first - 1).end_ns, longest_ns = INT64_MIN;
    uint32_t best = between.end;
    for (uint32_t row = between.first; row <= between.end; row++) {
        struct operator_run run = operator_at(device, row);
        if (row < between.end && !(run_op(placing->model, run)->flags & OP_COMPUTES)) {
            longest_ns = INT64_MIN;
        } else if (run.start_ns - busy_until_ns >= longest_ns) {
            longest_ns = run.start_ns - busy_until_ns;
            best = row;
        }
        busy_until_ns = MAX(busy_until_ns, run.end_ns);
    }
    return best;
}

static bool overlap(const struct placing *placing, uint32_t row, uint32_t later_row)
{
    return !model_lacks(placing->model, PART_TIMES) &&
           operator_at(placing->device, later_row).start_ns < operator_at(placing->device, row).end_ns;
}

/* The run then opens with it, and the one that comes last before the second step does not follow the last step. */
static bool opens_with_collective(const struct placing *placing, const stretch_array *rounds)
{
    if (rounds->count < 2 || rounds->at[0].first)
        return false;
    struct stretch before = rows_before(placing, 0), between = rows_before(placing, rounds->at[1].first);
    struct stretch after = rows_before(placing, array_last(rounds)->end);
    if (stretch_length(before) != 1 || !stretch_length(between) || op_at(placing, 0)->flags & OP_COMPUTES)
        return false;
    bool is_cut_off = array_last(rounds)->end < placing->spine->sequence.count;
    return have_one_type(placing, 0, between.end - 1) &&
           (is_cut_off || stretch_length(after) < stretch_length(between));
}

/* Streams interleave freely, so the row that opens the second step may stand a little earlier in the first. */
static uint32_t first_row_of_first_round(const struct placing *placing, const stretch_array *rounds)
{
    struct stretch before = rows_before(placing, rounds->at[0].first);
    uint32_t next_kernel = rounds->count > 1 ? rounds->at[1].first : rounds->at[0].end;
    if (next_kernel == placing->spine->sequence.count)
        return first_row(placing, rounds->at[0].first);
    uint32_t opening = first_row(placing, next_kernel), lead = rows_before(placing, next_kernel).end - opening;
    uint32_t first = before.end - MIN(lead, stretch_length(before));
    if (lead && first > before.first && !have_one_type(placing, first, opening) &&
        have_one_type(placing, first - 1, opening))
        first--;
    while (first > before.first && overlap(placing, first - 1, first))
        first--;
    return first;
}

/*
 * Set-up and checks may run on other streams too. So at the ends of a loop, a step takes only as many such rows as its
 * neighbour does, and those that overlap its own.
 */
static struct stretch rows_of_round(const struct placing *placing, const stretch_array *rounds, size_t index)
{
    const struct stretch *round = &rounds->at[index];
    struct stretch before = rows_before(placing, round->first), after = rows_before(placing, round->end);
    struct stretch own = {.first = first_row(placing, round->first), .end = after.end};
    if (index == 0)
        own.first = first_row_of_first_round(placing, rounds);
    bool has_next = index + 1 < rounds->count && round[1].first == round->end;
    if (has_next || (rounds->count == 1 && round->end < placing->spine->sequence.count)) {
        own.end = first_row(placing, round->end);
    } else if (index > 0 && round[-1].end == round->first) {
        uint32_t trail = own.first - before.first;
        /* One more or less is the usual difference between two steps, whose streams interleave freely. */
        if (stretch_length(after) > 2 * trail + 1 || !trail)
            own.end = after.first + MIN(trail, stretch_length(after));
        while (own.end < after.end && overlap(placing, own.end - 1, own.end))
            own.end++;
    }
    return own;
}

static int add_steps(const struct placing *placing, const stretch_array *rounds)
{
    struct store *store = placing->model->store;
    struct device *device = placing->device;
    device->operator_steps = store_indexes(store, device->operators.count + 1);
    if (!device->operator_steps || array_reserve(store, &device->steps, rounds->count))
        return -1;
    uint32_t taken = 0;
    for (uint32_t i = 0; i < rounds->count; i++) {
        struct stretch rows = rows_of_round(placing, rounds, i);
        rows.first = MAX(rows.first, taken);
        struct step step = {.start_ns = operator_at(device, rows.first).start_ns, .id = i + 1};
        for (uint32_t row = rows.first; row < rows.end; row++) {
            step.end_ns = MAX(step.end_ns, operator_at(device, row).end_ns);
            device->operator_steps[row] = i;
        }
        device->steps.at[device->steps.count++] = step;
        taken = rows.end;
    }
    device->steps_are_inferred = true;
    return 0;
}

int infer_steps(struct model *model, const struct alphabet *alphabet)
{
    bool has_marks = model->framework.steps_have_ranges;
    array_each(device, &model->devices)
        has_marks |= device->steps.count > 0;
    if (has_marks)
        return 0;
    array_each(device, &model->devices) {
        struct spine spine;
        stretch_array rounds = {0};
        struct placing placing = {.model = model, .device = device, .spine = &spine};
        if (spine_make(&spine, model, device, alphabet) || find_steps(&spine.sequence, &rounds))
            return -1;
        placing.opens_with_collective = opens_with_collective(&placing, &rounds);
        if (rounds.count && add_steps(&placing, &rounds))
            return -1;
        array_free(model->store, &rounds);
        spine_free(&spine);
    }
    return 0;
}

/* A profiler's schedule may leave steps out, and the time to the next one that it kept is then no period. */
void find_step_periods(struct model *model)
{
    array_each(device, &model->devices) {
        array_each(step, &device->steps) {
            bool has_next = step < array_last(&device->steps) && step[1].id - 1 <= step->id;
            if (has_next && !step->has_totals && !step[1].has_totals && !model_lacks(model, PART_TIMES))
                step->period_ns = step[1].start_ns - step->start_ns;
        }
    }
}
