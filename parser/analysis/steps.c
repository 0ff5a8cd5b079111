/* Where each step's time went, and which steps stand out. */
#include "parser/analysis/report.h"

/* A step stands out if it is slower than the median one by this much, and by more than steps vary anyway. */
enum { SLOW_PERCENT = 20, SLOW_QUARTILE_RANGES = 3, FEWEST_TO_COMPARE = 2, FEWEST_FOR_SPREAD = 8 };

static const struct column step_columns[] = {
    {"device", "Device", COLUMN_ID, 0},
    {"step", "Step", COLUMN_ID, 0},
    {"start_us", "Start", COLUMN_TIME, COLUMN_DETAIL | COLUMN_SINCE_ORIGIN},
    {"before_us", "Since last", COLUMN_TIME, COLUMN_DETAIL},
    {"duration_us", "Duration", COLUMN_TIME, 0},
    {"compute_us", "Compute", COLUMN_TIME, 0},
    {"exposed_us", "Exposed comm.", COLUMN_TIME, 0},
    {"idle_us", "Idle", COLUMN_TIME, 0},
    {"communication_us", "All comm.", COLUMN_TIME, COLUMN_DETAIL},
    {"kernels", "Kernels", COLUMN_COUNT, 0},
    {"device_us", "Device time", COLUMN_TIME, 0},
    {"period_us", "Period", COLUMN_TIME, 0},
    {"source", "Source", COLUMN_TEXT, COLUMN_DETAIL},
    {"slow_in", "Slow in", COLUMN_TEXT, 0},
};
static const struct form steps_form = {.key = "steps",
                                       .title = "Steps",
                                       .when_empty = "none are marked, and the kernels do not repeat",
                                       COLUMNS(step_columns)};

/* A step's time has these parts. The idle time includes the wait for the next step. */
enum step_part { COMPUTE, EXPOSED, IDLE, PARTS };
static const char *const part_names[PARTS] = {"compute", "communication", "idle time"};

struct step_work {
    int64_t kernels, device_ns;
    struct split split;
};

struct step_list {
    const struct model *model;
    const struct device *device;
    struct step_work *work; /* by step */
    size_t logged_steps;    /* the others have no parts */
    int64_t usual_ns, usual_parts_ns[PARTS];
    int64_t slow_ns; /* a step that takes longer stands out */
};

/* Without start times, only its kernels' durations tell how long a step took. */
static int64_t time_of(const struct step_list *list, size_t index)
{
    int64_t ns = step_ns(list->model, &list->device->steps.at[index]);
    return ns == UNKNOWN ? list->work[index].device_ns : ns;
}

static int64_t part_of(const struct step_list *list, size_t index, enum step_part part)
{
    const struct split *split = &list->work[index].split;
    if (split->whole_ns == UNKNOWN)
        return part == COMPUTE ? time_of(list, index) : 0;
    if (part == IDLE)
        return time_of(list, index) - split->compute_ns - split->exposed_ns;
    return part == COMPUTE ? split->compute_ns : split->exposed_ns;
}

/* Of very many steps, an even sample is enough to tell what is usual. */
static void find_usual(struct step_list *list)
{
    enum { MOST_SAMPLES = 1001 };
    const struct device *device = list->device;
    int64_t times[MOST_SAMPLES], parts[PARTS][MOST_SAMPLES];
    size_t count = 0, logged_count = 0, stride = (device->steps.count / MOST_SAMPLES + 1) | 1;
    bool has_periods = steps_have_periods(device);
    for (size_t i = 0; i < device->steps.count; i += stride) {
        if (time_of(list, i) == UNKNOWN || (has_periods && !device->steps.at[i].period_ns))
            continue;
        times[count++] = time_of(list, i);
        if (i >= list->logged_steps)
            continue;
        for (enum step_part part = 0; part < PARTS; part++)
            parts[part][logged_count] = part_of(list, i, part);
        logged_count++;
    }
    list->slow_ns = INT64_MAX;
    if (count < FEWEST_TO_COMPARE)
        return;
    /* Of two middle values the lower, so that one slow step of two stands out. */
    list->usual_ns = select_value(times, count, (count - 1) / 2);
    for (enum step_part part = 0; logged_count && part < PARTS; part++)
        list->usual_parts_ns[part] = select_value(parts[part], logged_count, (logged_count - 1) / 2);
    int64_t range_ns = count >= FEWEST_FOR_SPREAD ? spread_of(times, count).quartile_range : 0;
    int64_t margin_ns = MAX(list->usual_ns / 100 * SLOW_PERCENT, MIN(range_ns, INT64_MAX / 8) * SLOW_QUARTILE_RANGES);
    list->slow_ns = list->usual_ns + margin_ns;
}

/* The part that grew the most; NULL if the step does not stand out. */
static const char *slow_part(const struct step_list *list, size_t index)
{
    if (time_of(list, index) <= list->slow_ns)
        return NULL;
    if (index >= list->logged_steps)
        return "unlogged time";
    enum step_part worst = COMPUTE;
    for (enum step_part part = 0; part < PARTS; part++)
        if (part_of(list, index, part) - list->usual_parts_ns[part] >
            part_of(list, index, worst) - list->usual_parts_ns[worst])
            worst = part;
    return part_names[worst];
}

static void note_slow_steps(struct answer *answer, const struct step_list *list)
{
    size_t count = 0, slowest = 0;
    for (size_t i = 0; i < list->device->steps.count; i++) {
        count += time_of(list, i) > list->slow_ns;
        if (time_of(list, i) > time_of(list, slowest))
            slowest = i;
    }
    if (count)
        answer_note(answer,
                    "On device %u, %s of %s steps %s out. The slowest is step %" PRId64
                    ", with %s where %s is usual, mostly for its %s.",
                    list->device->id, COUNT_TEXT(count), COUNT_TEXT(list->device->steps.count),
                    count == 1 ? "stands" : "stand", list->device->steps.at[slowest].id,
                    TIME_TEXT(time_of(list, slowest)), TIME_TEXT(list->usual_ns), slow_part(list, slowest));
}

static void sum_work(struct step_list *list, const struct activity *activity)
{
    const struct device *device = list->device;
    for (size_t row = 0; row < device->operators.count; row++) {
        uint32_t step = operator_step(device, row);
        if (step != NO_INDEX && !operator_is_hidden(device, row)) {
            list->work[step].kernels++;
            list->work[step].device_ns += run_ns(operator_at(device, row));
        }
    }
    struct activity_walk walk = {.activity = activity};
    for (size_t i = 0; i < device->steps.count; i++) {
        if (model_lacks(list->model, PART_KERNELS))
            list->work[i] = (struct step_work){.kernels = UNKNOWN, .device_ns = UNKNOWN};
        list->work[i].split = activity_of_step(&walk, &device->steps.at[i]);
    }
}

static void answer_step(struct answer *answer, const struct step_list *list, size_t index)
{
    const struct device *device = list->device;
    const struct step *step = &device->steps.at[index];
    const struct step_work *work = &list->work[index];
    int64_t start_ns = UNKNOWN, before_ns = UNKNOWN;
    if (!model_lacks(list->model, PART_TIMES | PART_KERNELS))
        start_ns = step->start_ns - list->model->origin_ns;
    if (start_ns != UNKNOWN && index && !intervals_touch(&device->holes, step[-1].end_ns, step->start_ns))
        before_ns = step->start_ns - step[-1].end_ns;
    answer_row(answer, WHOLE(device->id), WHOLE(step->id), WHOLE(start_ns), WHOLE(before_ns),
               WHOLE(work->split.whole_ns), WHOLE(work->split.compute_ns), WHOLE(work->split.exposed_ns),
               WHOLE(work->split.idle_ns), WHOLE(work->split.communication_ns), WHOLE(work->kernels),
               WHOLE(work->device_ns), WHOLE(step->period_ns ? step->period_ns : UNKNOWN),
               TEXT(device->steps_are_inferred ? "inferred" : "marked"), TEXT(slow_part(list, index)));
}

static int answer_device(struct answer *answer, const struct activity *activity)
{
    struct step_list list = {
        .model = activity->model, .device = activity->device, .logged_steps = activity->logged_steps};
    list.work = store_alloc(list.model->store, list.device->steps.count, sizeof *list.work);
    if (!list.work)
        return -1;
    sum_work(&list, activity);
    find_usual(&list);
    for (size_t i = 0; i < list.device->steps.count; i++)
        answer_step(answer, &list, i);
    note_slow_steps(answer, &list);
    store_free(list.model->store, list.work);
    return 0;
}

int ask_steps(struct report *report)
{
    struct answer *answer = answer_for(&report->answers, &steps_form);
    bool are_inferred = false;
    array_each(device, &report->model->devices)
        are_inferred |= device->steps_are_inferred && device->steps.count;
    if (are_inferred)
        answer_note(answer, "Nothing marks these steps: they are inferred from the repetition in the kernels.");
    for (size_t i = 0; i < report->model->devices.count; i++)
        if (report->model->devices.at[i].steps.count && answer_device(answer, &report->activities[i]))
            return -1;
    return 0;
}
