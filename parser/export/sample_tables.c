/* The tables that sum up a device's samplers, and the totals of a whole system. */
#include "parser/export/usage.h"

struct summary {
    enum decimals decimals;
    ARRAY(struct summary_row) rows;
};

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
    for (size_t i = 0; 1 + labels + i < table->form.column_count; i++)
        cell_real(row, cells->values[i], summary->decimals);
}

int summary_begin(const struct model *model, struct table *table, struct form form, enum decimals decimals)
{
    struct summary *summary = store_alloc(model->store, 1, sizeof *summary);
    if (!summary)
        return -1;
    summary->decimals = decimals;
    *table = (struct table){.form = form, .write_row = write_summary, .context = summary};
    return 0;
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
    if (!spread->count || value < spread->least)
        spread->least = value;
    if (!spread->count || value > spread->most)
        spread->most = value;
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

static struct spread spread_of(const struct samples *samples, enum sampler sampler, unsigned value, uint32_t unit)
{
    struct spread spreads[MOST_UNITS] = {0};
    spread_by_unit(samples, (struct measure){.sampler = sampler, .value = value}, spreads);
    return spreads[unit];
}

/* A row of two means. `mode` may be NULL; `unit` is that only for lack of memory. */
static int add_mean_row(const struct model *model, struct table *table, const struct device *device, const char *mode,
                        const char *unit, const struct spread spreads[2])
{
    if (!unit)
        return -1;
    struct summary_row row = {
        .device_id = device->id, .labels = {mode}, .values = {spread_mean(spreads[0]), spread_mean(spreads[1])}};
    row.labels[mode != NULL] = unit;
    return summary_add(model, table, &row);
}

/* The means of two measures: first over all units, then, if `each_unit`, for each. */
static int add_means(const struct model *model, struct table *table, const struct device *device, const char *mode,
                     const struct measure measures[2], bool each_unit)
{
    struct spread spreads[2][MOST_UNITS] = {0}, all[2] = {0};
    for (size_t i = 0; i < 2; i++) {
        spread_by_unit(&device->samples, measures[i], spreads[i]);
        for (size_t unit = 0; unit < MOST_UNITS; unit++)
            spread_add(&all[i], spread_mean(spreads[i][unit]));
    }
    if (all[0].count + all[1].count > 0 && add_mean_row(model, table, device, mode, "Average", all))
        return -1;
    for (size_t unit = 0; each_unit && unit < MOST_UNITS; unit++) {
        const struct spread own[] = {spreads[0][unit], spreads[1][unit]};
        if (own[0].count + own[1].count > 0 &&
            add_mean_row(model, table, device, mode, store_printf(model->store, "%zu", unit), own))
            return -1;
    }
    return 0;
}

static int bandwidth_table(const struct model *model, struct table *table, const char *name,
                           const struct measure measures[2], bool each_unit)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("Metric", TEXT),
        COLUMN("Read(MB/s)", REAL),
        COLUMN("Write(MB/s)", REAL),
    };
    if (summary_begin(model, table, (struct form)FORM(name, columns), ONE_TO_THREE_DECIMALS))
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
    static const struct column columns[] = {
        COLUMN("Device_id", ID),          COLUMN("Mode", TEXT), COLUMN("Task", TEXT), COLUMN("Hit Rate(%)", PERCENT),
        COLUMN("Throughput(MB/s)", REAL),
    };
    static const struct measure reads[] = {{SAMPLER_LLC_READ, 0}, {SAMPLER_LLC_READ, 1}},
                                writes[] = {{SAMPLER_LLC_WRITE, 0}, {SAMPLER_LLC_WRITE, 1}};
    if (summary_begin(model, table, (struct form)FORM("llc_read_write", columns), ONE_TO_THREE_DECIMALS))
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
    size_t first = sampler_traits(model->capture.chip)->pcie_accumulates ? all->count - 1 : 0;
    for (size_t i = first; i < all->count; i++) {
        const double *triple = sample_values(samples, &all->at[i]) + measure * PCIE_STATISTICS;
        for (size_t k = 0; k < PCIE_STATISTICS && triple[PCIE_MAXIMUM] > 0; k++)
            spread_add(&spreads[k], triple[k]);
    }
    double scale = measure == PCIE_SENT_LATENCY ? PCIE_TO_US : PCIE_TO_MEGABYTES;
    for (size_t k = 0; k < PCIE_STATISTICS; k++)
        if (spreads[k].count > 0)
            values[k] = spread_mean(spreads[k]) * scale;
}

int pcie_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID), COLUMN("Mode", TEXT), COLUMN("Min", REAL), COLUMN("Max", REAL), COLUMN("Avg", REAL),
    };
    static const char *const modes[PCIE_MEASURES] = {"Tx_p_avg(MB/s)",     "Tx_np_avg(MB/s)", "Tx_cpl_avg(MB/s)",
                                                     "Tx_latency_avg(us)", "Rx_p_avg(MB/s)",  "Rx_np_avg(MB/s)",
                                                     "Rx_cpl_avg(MB/s)"};
    if (summary_begin(model, table, (struct form)FORM("pcie", columns), ONE_TO_THREE_DECIMALS))
        return -1;
    array_each(device, &model->devices) {
        for (unsigned measure = 0; measure < PCIE_MEASURES && device->samples.of[SAMPLER_PCIE].count; measure++) {
            struct summary_row row = {.device_id = device->id, .labels = {modes[measure]}};
            sum_up_pcie(model, &device->samples, measure, row.values);
            if (summary_add(model, table, &row))
                return -1;
        }
    }
    return 0;
}

int hccs_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID), COLUMN("Mode", TEXT),    COLUMN("Max", REAL),
        COLUMN("Min", REAL),     COLUMN("Average", REAL),
    };
    if (summary_begin(model, table, (struct form)FORM("hccs", columns), ONE_TO_THREE_DECIMALS))
        return -1;
    array_each(device, &model->devices) {
        for (unsigned value = 0; value < 2 && device->samples.of[SAMPLER_HCCS].count; value++) {
            struct spread spread = spread_of(&device->samples, SAMPLER_HCCS, value, 0);
            struct summary_row row = {.device_id = device->id,
                                      .labels = {value ? "Rx (MB/s)" : "Tx (MB/s)"},
                                      .values = {spread.most, spread.least, spread_mean(spread)}};
            if (summary_add(model, table, &row))
                return -1;
        }
    }
    return 0;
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
        struct summary_row row = {.device_id = id, .labels = {roles[role]}};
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
    static const struct column columns[] = {
        COLUMN("Device_id", ID),      COLUMN("Cpu Type", TEXT),  COLUMN("User(%)", PERCENT), COLUMN("Sys(%)", PERCENT),
        COLUMN("IoWait(%)", PERCENT), COLUMN("Irq(%)", PERCENT), COLUMN("Soft(%)", PERCENT), COLUMN("Idle(%)", PERCENT),
    };
    if (summary_begin(model, table, (struct form)FORM("cpu_usage", columns), ONE_TO_THREE_DECIMALS))
        return -1;
    return add_systems(model, table, add_system_cpus);
}

static int add_system_memory(const struct model *model, struct table *table, uint32_t id, const struct samples *samples)
{
    struct summary_row row = {.device_id = id};
    for (unsigned i = 0; i < SYSTEM_MEMORY_VALUES; i++)
        row.values[i] = floor(spread_mean(spread_of(samples, SAMPLER_SYSTEM_MEMORY, i, 0)));
    if (!samples->of[SAMPLER_SYSTEM_MEMORY].count)
        return 0;
    return summary_add(model, table, &row);
}

int system_memory_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("Memory Total(kB)", REAL),
        COLUMN("Memory Free(kB)", REAL),
        COLUMN("Buffers(kB)", REAL),
        COLUMN("Cached(kB)", REAL),
        COLUMN("Share Memory(kB)", REAL),
        COLUMN("Commit Limit(kB)", REAL),
        COLUMN("Committed AS(kB)", REAL),
        COLUMN("Huge Pages Total(pages)", COUNT),
        COLUMN("Huge Pages Free(pages)", COUNT),
    };
    if (summary_begin(model, table, (struct form)FORM("sys_mem", columns), UP_TO_THREE_DECIMALS))
        return -1;
    return add_systems(model, table, add_system_memory);
}

/* A table of cores has the device, the core, and a column for each metric that any core has. */
enum { FIRST_METRIC = 2 };

/* The place of a metric among a row's values. One that has no column gets the number of those that have. */
static size_t metric_place(const struct form *form, const struct core_metric *metric)
{
    size_t column = FIRST_METRIC;
    while (column < form->column_count && strcmp(form->columns[column].key, metric->title) != 0)
        column++;
    return column - FIRST_METRIC;
}

/* One core's metrics, which follow each other. Each also counts in its spread over the cores. */
static int add_core(const struct model *model, struct table *table, const struct device *device,
                    const struct core_metric *metrics, size_t count, struct spread *spreads)
{
    struct summary_row row = {.device_id = device->id, .labels = {store_printf(model->store, "Core%u", metrics->core)}};
    if (!row.labels[0])
        return -1;
    for (size_t place = 0; place < SUMMARY_VALUES; place++)
        row.values[place] = NAN;
    for (size_t i = 0; i < count; i++) {
        size_t place = metric_place(&table->form, &metrics[i]);
        if (place < SUMMARY_VALUES) {
            row.values[place] = metrics[i].value;
            spread_add(&spreads[place], metrics[i].value);
        }
    }
    return summary_add(model, table, &row);
}

static int add_cores(const struct model *model, struct table *table, const struct device *device, enum sampler sampler)
{
    const struct core_metric *metrics = device->samples.core_metrics.at;
    struct spread spreads[SUMMARY_VALUES] = {0};
    size_t rows_before = table->row_count, count = device->samples.core_metrics.count;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && metrics[end].core == metrics[first].core &&
               metrics[end].sampler == metrics[first].sampler)
            end++;
        if (metrics[first].sampler == sampler && add_core(model, table, device, &metrics[first], end - first, spreads))
            return -1;
    }
    if (table->row_count == rows_before)
        return 0;
    struct summary_row mean = {.device_id = device->id, .labels = {"Average"}};
    for (size_t place = 0; place < SUMMARY_VALUES; place++)
        mean.values[place] = spread_mean(spreads[place]);
    return summary_add(model, table, &mean);
}

static int utilization_table(const struct model *model, struct table *table, const char *name, enum sampler sampler)
{
    struct column *columns = store_alloc(model->store, FIRST_METRIC + SUMMARY_VALUES, sizeof *columns);
    if (!columns)
        return -1;
    columns[0] = (struct column)COLUMN("Device_id", ID);
    columns[1] = (struct column)COLUMN("Core ID", TEXT);
    struct form form = {.key = name, .columns = columns, .column_count = FIRST_METRIC};
    array_each(device, &model->devices) {
        array_each(metric, &device->samples.core_metrics) {
            size_t place = metric_place(&form, metric);
            if (metric->sampler == sampler && FIRST_METRIC + place == form.column_count && place < SUMMARY_VALUES)
                columns[form.column_count++] = (struct column)COLUMN(metric->title, REAL);
        }
    }
    if (summary_begin(model, table, form, ONE_TO_THREE_DECIMALS))
        return -1;
    array_each(device, &model->devices)
        if (add_cores(model, table, device, sampler))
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
    enum { RATE_PLACES = 6 };
    const struct device *device = device_row_begin(table, &index, row);
    const struct soc_counts *counts = &device->samples.tlb.at[index];
    cell_uint(row, counts->stream);
    cell_uint(row, counts->task);
    cell_real_places(row, counts->tlb_hit_rate, RATE_PLACES);
    cell_real_places(row, counts->tlb_miss_rate, RATE_PLACES);
    cell_text(row, counts->op_name);
}

int soc_pmu_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),      COLUMN("Stream Id", ID),       COLUMN("Task Id", ID),
        COLUMN("TLB Hit Rate", REAL), COLUMN("TLB Miss Rate", REAL), COLUMN("Op Name", TEXT),
    };
    *table = (struct table){.form = FORM("soc_pmu", columns), .write_row = write_tlb};
    return table_of_devices(model, table, count_tlb);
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
    static const struct column columns[] = {
        COLUMN("Device Id", ID),         COLUMN("Stream Id", ID), COLUMN("Task Id", ID),
        COLUMN("Page Fault Num", COUNT), COLUMN("Op Name", TEXT),
    };
    *table = (struct table){.form = FORM("page_fault", columns), .write_row = write_page_faults};
    return table_of_devices(model, table, count_page_faults);
}
