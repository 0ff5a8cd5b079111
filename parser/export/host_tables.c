/* The tables that sum up the host's samplers. */
#include "common/sort.h"
#include "parser/export/usage.h"

DEFINE_SORT(sort_doubles, double, *a < *b)

/* Which of a sample's values is the amount in use. The first is a percentage. */
enum { AMOUNT_USED = 1, DISK_READ = 1, DISK_WRITTEN = 2 };

/* The peak of a value, and the capacity that the vendor recommends: its 98th percentile while in use is 80% of that. */
static int peak_and_recommended(const struct model *model, enum sampler sampler, unsigned value, double results[2])
{
    const struct samples *samples = &model->host_samples;
    double *used = store_alloc(model->store, samples->of[sampler].count + 1, sizeof *used);
    size_t count = 0;
    if (!used)
        return -1;
    array_each(sample, &samples->of[sampler])
        if (sample_values(samples, sample)[value] > 0)
            used[count++] = sample_values(samples, sample)[value];
    int result = sort_doubles(model->store, used, count);
    size_t last = count ? count - 1 : 0;
    results[0] = used[last];
    results[1] = used[(last * 98 + 99) / 100] / 0.8;
    store_free(model->store, used);
    return result;
}

/* A table of one row: a capacity, where 0 is unknown, then the peak and the recommendation. */
static int capacity_table(const struct model *model, struct table *table, double capacity, enum sampler sampler)
{
    struct summary_row row = {.device_id = NO_INDEX, .values = {capacity > 0 ? capacity : NAN}};
    if (!model->host_samples.of[sampler].count)
        return 0;
    if (peak_and_recommended(model, sampler, AMOUNT_USED, &row.values[1]))
        return -1;
    return summary_add(model, table, &row);
}

int host_memory_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("Total Memory(KB)", REAL),
        COLUMN("Peak Used Memory(KB)", REAL),
        COLUMN("Recommend Memory(KB)", REAL),
    };
    if (summary_begin(model, table, (struct form)FORM("host_mem_usage", columns), UP_TO_THREE_DECIMALS))
        return -1;
    return capacity_table(model, table, (double)model->host_samples.memory_kilobytes, SAMPLER_HOST_MEMORY);
}

int host_network_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("Netcard Speed(KB/s)", REAL),
        COLUMN("Peak Used Speed(KB/s)", REAL),
        COLUMN("Recommend Speed(KB/s)", REAL),
    };
    if (summary_begin(model, table, (struct form)FORM("host_network_usage", columns), ONE_TO_THREE_DECIMALS))
        return -1;
    return capacity_table(model, table, model->host_samples.network_kilobytes_per_second, SAMPLER_HOST_NETWORK);
}

int host_disk_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("Peak Disk Read(KB/s)", REAL),
        COLUMN("Recommend Disk Read(KB/s)", REAL),
        COLUMN("Peak Disk Write(KB/s)", REAL),
        COLUMN("Recommend Disk Write(KB/s)", REAL),
    };
    struct summary_row row = {.device_id = NO_INDEX};
    if (summary_begin(model, table, (struct form)FORM("host_disk_usage", columns), ONE_TO_THREE_DECIMALS) ||
        peak_and_recommended(model, SAMPLER_HOST_DISK, DISK_READ, &row.values[0]) ||
        peak_and_recommended(model, SAMPLER_HOST_DISK, DISK_WRITTEN, &row.values[2]))
        return -1;
    if (!model->host_samples.of[SAMPLER_HOST_DISK].count)
        return 0;
    return summary_add(model, table, &row);
}

int host_cpu_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("Total Cpu Numbers", COUNT),
        COLUMN("Occupied Cpu Numbers", COUNT),
        COLUMN("Recommend Cpu Numbers", COUNT),
    };
    const struct samples *samples = &model->host_samples;
    bool is_occupied[MOST_CPUS] = {0}, is_busy[MOST_CPUS] = {0};
    array_each(sample, &samples->of[SAMPLER_HOST_CPU]) {
        if (sample->unit == NO_INDEX)
            continue;
        is_occupied[sample->unit] = true;
        is_busy[sample->unit] |= sample_values(samples, sample)[0] > 0;
    }
    struct summary_row row = {.device_id = NO_INDEX, .values = {samples->cpu_count ? (double)samples->cpu_count : NAN}};
    for (size_t cpu = 0; cpu < MOST_CPUS; cpu++) {
        row.values[1] += is_occupied[cpu];
        row.values[2] += is_busy[cpu];
    }
    if (summary_begin(model, table, (struct form)FORM("host_cpu_usage", columns), UP_TO_THREE_DECIMALS))
        return -1;
    if (!samples->of[SAMPLER_HOST_CPU].count)
        return 0;
    return summary_add(model, table, &row);
}

/* The calls of one name on one thread. */
struct call_total {
    string_id name;
    uint32_t thread;
    int64_t count, least_ns, most_ns;
    double ns;
};
DEFINE_SORT(sort_totals, struct call_total, a->ns > b->ns)

struct call_totals {
    uint32_t pid;
    double ns;
    ARRAY(struct call_total) rows;
};

static void write_call_total(const struct table *table, size_t index, struct row *row)
{
    const struct call_totals *totals = table->context;
    const struct call_total *total = &totals->rows.at[index];
    cell_string(row, "host");
    cell_uint(row, totals->pid);
    cell_uint(row, total->thread);
    cell_text(row, total->name);
    cell_real(row, 100 * total->ns / totals->ns, ONE_TO_THREE_DECIMALS);
    cell_microseconds(row, total->ns / 1000, ONE_TO_THREE_DECIMALS);
    cell_int(row, total->count);
    cell_microseconds(row, total->ns / 1000 / (double)total->count, ONE_TO_THREE_DECIMALS);
    cell_duration(row, total->most_ns, ONE_TO_THREE_DECIMALS);
    cell_duration(row, total->least_ns, ONE_TO_THREE_DECIMALS);
}

int os_call_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),    COLUMN("Process ID", ID), COLUMN("Thread ID", ID), COLUMN("Name", TEXT),
        COLUMN("Time(%)", PERCENT), COLUMN("Time(us)", TIME), COLUMN("Count", COUNT),  COLUMN("Avg(us)", TIME),
        COLUMN("Max(us)", TIME),    COLUMN("Min(us)", TIME),
    };
    struct call_totals *totals = store_alloc(model->store, 1, sizeof *totals);
    struct map row_of = {0};
    if (!totals)
        return -1;
    totals->pid = model->capture.pid;
    array_each(call, &model->host_samples.os_calls) {
        int64_t ns = call->end_ns - call->start_ns;
        struct call_total first = {.name = call->name, .thread = call->thread, .least_ns = ns};
        uint32_t index =
            map_intern(model->store, &row_of, (uint64_t)call->name << 32 | call->thread, &totals->rows, first);
        if (index == NO_INDEX)
            return -1;
        struct call_total *total = &totals->rows.at[index];
        total->count++;
        total->ns += (double)ns;
        total->least_ns = MIN(total->least_ns, ns);
        total->most_ns = MAX(total->most_ns, ns);
        totals->ns += (double)ns;
    }
    map_free(model->store, &row_of);
    *table = (struct table){.form = FORM("os_runtime_statistic", columns),
                            .row_count = totals->rows.count,
                            .write_row = write_call_total,
                            .context = totals};
    return sort_totals(model->store, totals->rows.at, totals->rows.count);
}
