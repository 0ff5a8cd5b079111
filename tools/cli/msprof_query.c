/* The table of msprof --query: each folder of a capture, and for a device each model with its slowest iterations. */
#include <inttypes.h>
#include <time.h>

#include "common/sort.h"
#include "tools/cli/msprof_export.h"

enum { SLOWEST_SHOWN = 5 };

/* The vendor's layout: padded with spaces, and separated by tabs. */
#define ROW_FORMAT "%-8s\t%-9s\t%-9s\t%-26s\t%-10s\t%-16s\t%-18s\t%-7s\t\n\n"

static void print_row(const struct folder *folder, const char *model_id, const char *count, const char *slowest)
{
    char device[16] = "", when[64], rank[24];
    time_t seconds = folder->start_ns / NS_PER_SECOND;
    struct tm utc;
    size_t length = strftime(when, sizeof when, "%Y-%m-%d %H:%M:%S", gmtime_r(&seconds, &utc));
    snprintf(when + length, sizeof when - length, ".%06d", (int)(folder->start_ns % NS_PER_SECOND / 1000));
    if (folder->device_id != NO_INDEX)
        snprintf(device, sizeof device, "%u", folder->device_id);
    snprintf(rank, sizeof rank, "%" PRId64, folder->capture->rank);
    printf(ROW_FORMAT, "NA", device, folder->name, when, model_id, count, slowest, rank);
}

static int64_t length_ns(const struct traced_step *step)
{
    return step->start_ns == NO_TIME ? 0 : step->end_ns - step->start_ns;
}

/* By model, and within one the slowest first. */
static bool step_precedes(const struct traced_step *a, const struct traced_step *b)
{
    if (a->model_id != b->model_id)
        return a->model_id < b->model_id;
    return length_ns(a) > length_ns(b);
}
DEFINE_SORT(sort_steps, const struct traced_step *, step_precedes(*a, *b))

static void print_device(struct store *store, const struct device *device)
{
    size_t total = device->step_trace.count;
    const struct traced_step **steps = store_alloc(store, total, sizeof *steps);
    for (size_t i = 0; steps && i < total; i++)
        steps[i] = &device->step_trace.at[i];
    if (!total || !steps || sort_steps(store, steps, total)) {
        print_row(device->folder, "N/A", "N/A", "N/A");
        return;
    }
    for (size_t first = 0, end; first < total; first = end) {
        struct text slowest = {0};
        for (end = first; end < total && steps[end]->model_id == steps[first]->model_id; end++)
            if (end - first < SLOWEST_SHOWN)
                text_printf(&slowest, "%s%" PRIu64, end > first ? "," : "", steps[end]->iteration);
        char model_id[24], count[24];
        snprintf(model_id, sizeof model_id, "%" PRIu64, steps[first]->model_id);
        snprintf(count, sizeof count, "%zu", end - first);
        print_row(device->folder, model_id, count, text_string(&slowest));
        text_free(&slowest);
    }
}

void print_query_table(const struct model *model)
{
    printf(ROW_FORMAT, "Job Info", "Device ID", "Dir Name", "Collection Time", "Model ID", "Iteration Number",
           "Top Time Iteration", "Rank ID");
    if (model->capture.host.info)
        print_row(&model->capture.host, "N/A", "N/A", "N/A");
    array_each(device, &model->devices)
        print_device(model->store, device);
}
