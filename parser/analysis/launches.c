/* How long each stream's kernels took to start after they were launched. */
#include "common/sort.h"
#include "parser/analysis/report.h"

static const struct column launch_columns[] = {
    {"device", "Device", COLUMN_ID, 0}, {"stream", "Stream", COLUMN_ID, 0},  {"count", "Launches", COLUMN_COUNT, 0},
    {"min_us", "Min", COLUMN_TIME, 0},  {"mean_us", "Mean", COLUMN_TIME, 0}, {"median_us", "Median", COLUMN_TIME, 0},
    {"p99_us", "p99", COLUMN_TIME, 0},  {"max_us", "Max", COLUMN_TIME, 0},
};
static const struct form launches_form = {.key = "launches",
                                          .title = "Launch-to-start delay",
                                          .when_empty = "the input ties no kernel to a launch",
                                          COLUMNS(launch_columns)};

struct delays {
    uint16_t stream;
    duration_array ns;
};
typedef ARRAY(struct delays) delays_array;
DEFINE_SORT(sort_delays, struct delays, a->stream < b->stream)

static int gather_delays(const struct model *model, const struct device *device, delays_array *streams)
{
    struct map places = {0};
    for (size_t row = 0; row < device->operators.count; row++) {
        struct operator_run run = operator_at(device, row);
        const struct call *launch = run_launch(model, run);
        if (!launch || operator_is_hidden(device, row))
            continue;
        uint32_t *place = map_slot(model->store, &places, run_stream(run));
        if (!place)
            return -1;
        if (*place >= streams->count) {
            *place = (uint32_t)streams->count;
            if (array_add(model->store, streams, (struct delays){.stream = run_stream(run)}))
                return -1;
        }
        if (array_add(model->store, &streams->at[*place].ns, run.start_ns - launch->start_ns))
            return -1;
    }
    map_free(model->store, &places);
    return sort_delays(model->store, streams->at, streams->count);
}

int ask_launches(struct report *report)
{
    const struct model *model = report->model;
    struct answer *answer = answer_for(&report->answers, &launches_form);
    bool has_negative = false;
    array_each(device, &model->devices) {
        delays_array streams = {0};
        if (gather_delays(model, device, &streams))
            return -1;
        array_each(delays, &streams) {
            struct statistics delay = statistics_of(delays->ns.at, delays->ns.count);
            answer_row(answer, WHOLE(device->id), WHOLE(delays->stream == NO_STREAM ? UNKNOWN : delays->stream),
                       WHOLE(delay.count), WHOLE(delay.least), WHOLE(delay.mean), WHOLE(delay.median), WHOLE(delay.p99),
                       WHOLE(delay.most));
            array_free(model->store, &delays->ns);
            has_negative |= delay.least < 0;
        }
    }
    if (has_negative)
        answer_note(answer, "A negative delay means that the host's and the device's clocks differ by that much.");
    return 0;
}
