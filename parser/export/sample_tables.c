/* The tables that sum up a device's samplers, and the totals of a whole system. */
#include "parser/export/usage.h"

static void write_summary(const struct table *table, size_t index, struct row *row)
{
    const struct summary *summary = table->context;
    const struct summary_row *cells = &summary->rows.at[index];
    size_t labels = 0;
    if (cells->device_id == NO_INDEX)
        cell_string(row, "host");
    else
        cell_uint(row, cells->device_id);
    for (; labels < COUNT_OF(cells->labels) && cells->labels[labels]; labels++)
        cell_string(row, cells->labels[labels]);
    for (size_t i = 0; 1 + labels + i < table->column_count; i++)
        cell_real(row, cells->values[i], summary->decimals);
}

struct summary *summary_begin(const struct model *model, struct table *table, enum decimals decimals)
{
    struct summary *summary = store_alloc(model->store, 1, sizeof *summary);
    if (summary)
        summary->decimals = decimals;
    table->context = summary;
    table->write_row = write_summary;
    return summary;
}

int summary_add(const struct model *model, struct table *table, const struct summary_row *row)
{
    struct summary *summary = (struct summary *)table->context;
    table->row_count++;
    return array_add(model->store, &summary->rows, *row);
}

/* Of the values that are known. Starts as {0}. */
struct spread {
    double count, sum, least, most;
};

static void spread_add(struct spread *spread, double value)
{
    if (isnan(value))
        return;
    spread->least = spread->count > 0 ? fmin(spread->least, value) : value;
    spread->most = spread->count > 0 ? fmax(spread->most, value) : value;
    spread->count++;
    spread->sum += value;
}

static double spread_mean(struct spread spread)
{
    return spread.count > 0 ? spread.sum / spread.count : NAN;
}

/* One value of one sampler. */
struct measure {
    enum sampler sampler;
    unsigned value;
};

static void spread_by_unit(const struct samples *samples, struct measure measure, struct spread spreads[MOST_UNITS])
{
    array_each(sample, &samples->of[measure.sampler])
        spread_add(&spreads[sample->unit], sample_values(samples, sample)[measure.value]);
}

/* The means of two measures: first over all units, then, if `each_unit`, for each. `mode` may be NULL. */
static int add_means(const struct model *model, struct table *table, const struct device *device, const char *mode,
                     const struct measure measures[2], bool each_unit)
{
    struct spread spreads[2][MOST_UNITS] = {0}, all[2] = {0};
    for (size_t i = 0; i < 2; i++) {
        spread_by_unit(&device->samples, measures[i], spreads[i]);
        for (size_t unit = 0; unit < MOST_UNITS; unit++)
            spread_add(&all[i], spread_mean(spreads[i][unit]));
    }
    for (int unit = -1; unit < (each_unit ? MOST_UNITS : 0); unit++) {
        struct spread first = unit < 0 ? all[0] : spreads[0][unit], second = unit < 0 ? all[1] : spreads[1][unit];
        if (first.count + second.count == 0)
            continue;
        struct summary_row row = {device->id, {mode}, {spread_mean(first), spread_mean(second)}};
        row.labels[mode != NULL] = unit < 0 ? "Average" : store_printf(model->store, "%d", unit);
        if (!row.labels[mode != NULL] || summary_add(model, table, &row))
            return -1;
    }
    return 0;
}

static int bandwidth_table(const struct model *model, struct table *table, const char *name,
                           const struct measure measures[2], bool each_unit)
{
    static const char *const titles[] = {"Device_id", "Metric", "Read(MB/s)", "Write(MB/s)"};
    if (!summary_define(model, table, name, titles, ONE_TO_THREE_DECIMALS))
        return -1;
    array_each(device, &model->devices)
        if (add_means(model, table, device, NULL, measures, each_unit))
            return -1;
    return 0;
}

int hbm_table(const struct model *model, struct table *table)
{
    return bandwidth_table(model, table, "hbm", (struct measure[]){{SAMPLER_HBM_READ, 0}, {SAMPLER_HBM_WRITE, 0}},
                           true);
}

int ddr_table(const struct model *model, struct table *table)
{
    return bandwidth_table(model, table, "ddr", (struct measure[]){{SAMPLER_DDR, 0}, {SAMPLER_DDR, 1}}, false);
}

int llc_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {"Device_id", "Mode", "Task", "Hit Rate(%)", "Throughput(MB/s)"};
    static const struct measure reads[] = {{SAMPLER_LLC_READ, 0}, {SAMPLER_LLC_READ, 1}},
                                writes[] = {{SAMPLER_LLC_WRITE, 0}, {SAMPLER_LLC_WRITE, 1}};
    if (!summary_define(model, table, "llc_read_write", titles, ONE_TO_THREE_DECIMALS))
        return -1;
    array_each(device, &model->devices)
        if (add_means(model, table, device, "read", reads, true) ||
            add_means(model, table, device, "write", writes, true))
            return -1;
    return 0;
}

/* The last sample where each covers the whole run, else the mean of those that saw any traffic of the kind. */
static void sum_up_pcie(const struct model *model, const struct samples *samples, enum pcie_measure measure,
                        double *values)
{
    const sample_array *all = &samples->of[SAMPLER_PCIE];
    struct spread spreads[PCIE_STATISTICS] = {0};
    for (size_t i = sampler_traits(model->capture.chip)->pcie_accumulates ? all->count - 1 : 0; i < all->count; i++) {
        const double *triple = sample_values(samples, &all->at[i]) + measure * PCIE_STATISTICS;
        for (size_t k = 0; k < PCIE_STATISTICS && triple[PCIE_MAXIMUM] > 0; k++)
            spread_add(&spreads[k], triple[k]);
    }
    for (size_t k = 0; k < PCIE_STATISTICS; k++)
        values[k] = spreads[k].count > 0
                        ? spread_mean(spreads[k]) * (measure == PCIE_SENT_LATENCY ? PCIE_TO_US : PCIE_TO_MEGABYTES)
                        : 0;
}

int pcie_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {"Device_id", "Mode", "Min", "Max", "Avg"};
    static const char *const modes[PCIE_MEASURES] = {"Tx_p_avg(MB/s)",     "Tx_np_avg(MB/s)", "Tx_cpl_avg(MB/s)",
                                                     "Tx_latency_avg(us)", "Rx_p_avg(MB/s)",  "Rx_np_avg(MB/s)",
                                                     "Rx_cpl_avg(MB/s)"};
    if (!summary_define(model, table, "pcie", titles, ONE_TO_THREE_DECIMALS))
        return -1;
    array_each(device, &model->devices) {
        for (unsigned measure = 0; measure < PCIE_MEASURES && device->samples.of[SAMPLER_PCIE].count; measure++) {
            struct summary_row row = {device->id, .labels = {modes[measure]}};
            sum_up_pcie(model, &device->samples, measure, row.values);
            if (summary_add(model, table, &row))
                return -1;
        }
    }
    return 0;
}

int hccs_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {"Device_id", "Mode", "Max", "Min", "Average"};
    if (!summary_define(model, table, "hccs", titles, ONE_TO_THREE_DECIMALS))
        return -1;
    array_each(device, &model->devices) {
        for (unsigned value = 0; value < 2 && device->samples.of[SAMPLER_HCCS].count; value++) {
            struct spread spreads[MOST_UNITS] = {0};
            spread_by_unit(&device->samples, (struct measure){SAMPLER_HCCS, value}, spreads);
            struct summary_row row = {device->id,
                                      {value ? "Rx (MB/s)" : "Tx (MB/s)"},
                                      {spreads->most, spreads->least, spread_mean(*spreads)}};
            if (summary_add(model, table, &row))
                return -1;
        }
    }
    return 0;
}

static struct spread spread_of(const struct samples *samples, enum sampler sampler, unsigned value, uint32_t unit)
{
    struct spread spreads[MOST_UNITS] = {0};
    spread_by_unit(samples, (struct measure){sampler, value}, spreads);
    return spreads[unit];
}

/* Calls `add` for the host, then for each device. */
static int add_systems(const struct model *model, struct table *table,
                       int (*add)(const struct model *model, struct table *table, uint32_t id,
                                  const struct samples *samples))
{
    if (add(model, table, NO_INDEX, &model->host_samples))
        return -1;
    array_each(device, &model->devices)
        if (add(model, table, device->id, &device->samples))
            return -1;
    return 0;
}

static int add_system_cpus(const struct model *model, struct table *table, uint32_t id, const struct samples *samples)
{
    static const char *const roles[CPU_ROLES] = {"host", "ctrlcpu", "aicpu"};
    for (uint32_t role = 0; role < CPU_ROLES; role++) {
        struct summary_row row = {id, {roles[role]}};
        double total = spread_of(samples, SAMPLER_SYSTEM_CPU, SYSTEM_CPU_TOTAL, role).sum;
        for (unsigned i = 0; i < SYSTEM_CPU_TOTAL && total > 0; i++)
            row.values[i] = 100 * spread_of(samples, SAMPLER_SYSTEM_CPU, i, role).sum / total;
        if (total > 0 && summary_add(model, table, &row))
            return -1;
    }
    return 0;
}

int system_cpu_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {"Device_id", "Cpu Type", "User(%)", "Sys(%)",
                                         "IoWait(%)", "Irq(%)",   "Soft(%)", "Idle(%)"};
    return summary_define(model, table, "cpu_usage", titles, ONE_TO_THREE_DECIMALS)
               ? add_systems(model, table, add_system_cpus)
               : -1;
}

static int add_system_memory(const struct model *model, struct table *table, uint32_t id, const struct samples *samples)
{
    struct summary_row row = {id};
    for (unsigned i = 0; i < SYSTEM_MEMORY_VALUES; i++)
        row.values[i] = floor(spread_mean(spread_of(samples, SAMPLER_SYSTEM_MEMORY, i, 0)));
    return samples->of[SAMPLER_SYSTEM_MEMORY].count ? summary_add(model, table, &row) : 0;
}

int system_memory_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {"Device_id",
                                         "Memory Total(kB)",
                                         "Memory Free(kB)",
                                         "Buffers(kB)",
                                         "Cached(kB)",
                                         "Share Memory(kB)",
                                         "Commit Limit(kB)",
                                         "Committed AS(kB)",
                                         "Huge Pages Total(pages)",
                                         "Huge Pages Free(pages)"};
    return summary_define(model, table, "sys_mem", titles, UP_TO_THREE_DECIMALS)
               ? add_systems(model, table, add_system_memory)
               : -1;
}

/* A metric that is no column has index `column_count`. */
static size_t metric_column(const struct table *table, const char **titles, const struct core_metric *metric)
{
    size_t column = 2;
    while (column < table->column_count && strcmp(titles[column], metric->title) != 0)
        column++;
    return column;
}

static int add_cores(const struct model *model, struct table *table, const char **titles, const struct device *device,
                     enum sampler sampler)
{
    const struct core_metric *metric = device->samples.core_metrics.at;
    struct spread spreads[SUMMARY_VALUES] = {0};
    size_t rows_before = table->row_count;
    for (size_t i = 0, count = device->samples.core_metrics.count; i < count;) {
        struct summary_row row = {.device_id = device->id};
        const struct core_metric *first = &metric[i];
        for (size_t k = 0; k < SUMMARY_VALUES; k++)
            row.values[k] = NAN;
        for (; i < count && metric[i].core == first->core && metric[i].sampler == first->sampler; i++) {
            size_t column = metric_column(table, titles, &metric[i]);
            if (first->sampler == sampler && column < table->column_count)
                spread_add(&spreads[column - 2], row.values[column - 2] = metric[i].value);
        }
        if (first->sampler == sampler &&
            (!(row.labels[0] = store_printf(model->store, "Core%u", first->core)) || summary_add(model, table, &row)))
            return -1;
    }
    struct summary_row mean = {device->id, .labels = {"Average"}};
    for (size_t k = 0; k < SUMMARY_VALUES; k++)
        mean.values[k] = spread_mean(spreads[k]);
    return table->row_count > rows_before ? summary_add(model, table, &mean) : 0;
}

static int utilization_table(const struct model *model, struct table *table, const char *name, enum sampler sampler)
{
    const char **titles = store_alloc(model->store, 2 + SUMMARY_VALUES, sizeof *titles);
    *table = (struct table){name, titles, .column_count = 2};
    if (!titles || !summary_begin(model, table, ONE_TO_THREE_DECIMALS))
        return -1;
    titles[0] = "Device_id";
    titles[1] = "Core ID";
    array_each(device, &model->devices)
        array_each(metric, &device->samples.core_metrics)
            if (metric->sampler == sampler && metric_column(table, titles, metric) == table->column_count &&
                table->column_count < 2 + SUMMARY_VALUES)
                titles[table->column_count++] = metric->title;
    array_each(device, &model->devices)
        if (add_cores(model, table, titles, device, sampler))
            return -1;
    return 0;
}

int cube_utilization_table(const struct model *model, struct table *table)
{
    return utilization_table(model, table, "ai_core_utilization", SAMPLER_CUBE_CORE);
}

int vector_utilization_table(const struct model *model, struct table *table)
{
    return utilization_table(model, table, "ai_vector_core_utilization", SAMPLER_VECTOR_CORE);
}

static size_t count_tlb(const struct device *device)
{
    return device->samples.tlb.count;
}

static void write_tlb(const struct table *table, size_t index, struct row *row)
{
    const struct device *device = device_row_begin(table, &index, row);
    const struct soc_counts *counts = &device->samples.tlb.at[index];
    cell_uint(row, counts->stream);
    cell_uint(row, counts->task);
    cell_real_places(row, counts->tlb_hit_rate, 6);
    cell_real_places(row, counts->tlb_miss_rate, 6);
    cell_text(row, counts->op_name);
}

int soc_pmu_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {"Device_id",    "Stream Id",     "Task Id",
                                         "TLB Hit Rate", "TLB Miss Rate", "Op Name"};
    return device_table_define(model, table, "soc_pmu", titles, count_tlb, write_tlb);
}

static size_t count_page_faults(const struct device *device)
{
    return device->samples.page_faults.count;
}

static void write_page_faults(const struct table *table, size_t index, struct row *row)
{
    const struct device *device = device_row_begin(table, &index, row);
    const struct soc_counts *counts = &device->samples.page_faults.at[index];
    cell_uint(row, counts->stream);
    cell_uint(row, counts->task);
    cell_uint(row, counts->page_faults);
    cell_text(row, counts->op_name);
}

int page_fault_table(const struct model *model, struct table *table)
{
    static const char *const titles[] = {"Device Id", "Stream Id", "Task Id", "Page Fault Num", "Op Name"};
    return device_table_define(model, table, "page_fault", titles, count_page_faults, write_page_faults);
}
