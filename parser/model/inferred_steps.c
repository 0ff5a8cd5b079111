/* Steps where the input marks none: the rounds of the spine's loop, each with the operators that ran beside it. */
#include "parser/model/structure.h"

struct placing {
    const struct model *model;
    struct device *device;
    const struct spine *spine;
};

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
 * that one may be of either step, and the longest pause among them parts the two. A collective ends a step.
 */
static uint32_t first_row(const struct placing *placing, uint32_t kernel)
{
    const struct device *device = placing->device;
    struct stretch between = rows_before(placing, kernel);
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

/*
 * Set-up and checks may run on other streams too. So at the ends of a loop, a step takes only as many such rows as its
 * neighbour does, and those that overlap its own.
 */
static struct stretch rows_of_round(const struct placing *placing, const stretch_array *rounds, size_t index)
{
    const struct stretch *round = &rounds->at[index];
    const uint32_t *rows = placing->spine->rows;
    struct stretch before = rows_before(placing, round->first), after = rows_before(placing, round->end);
    struct stretch own = {.first = first_row(placing, round->first), .end = after.end};
    if (index == 0) {
        uint32_t lead = rows[round[1].first] - first_row(placing, round[1].first);
        own.first = before.end - MIN(lead, stretch_length(before));
        while (own.first > before.first && overlap(placing, own.first - 1, own.first))
            own.first--;
    }
    if (index + 1 < rounds->count && round[1].first == round->end) {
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
        if (spine_make(&spine, model, device, alphabet) || find_steps(&spine.sequence, &rounds) ||
            (rounds.count && add_steps(&placing, &rounds)))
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
