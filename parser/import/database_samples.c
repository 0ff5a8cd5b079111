/* The tables of the samplers of bandwidth and of the host's load. They have bytes where the model has larger units. */
#include "parser/import/database_reading.h"

enum { TIME, DEVICE, UNIT, DIRECTION, FIRST_VALUE, MOST_VALUES = 3 };

#define KILOBYTE 1024.0

/* Where reads and writes share a table, the sampler of writes follows that of reads. */
static const struct sample_table {
    const char *name;
    enum sampler sampler;
    const char *unit, *direction;
    struct {
        const char *column;
        double divisor;
    } values[MOST_VALUES];
} tables[] = {
    {"HBM", SAMPLER_HBM_READ, "hbmId", "type", {{"bandwidth", MEGABYTE}}},
    {"LLC", SAMPLER_LLC_READ, "llcId", "mode", {{"hitRate", 1}, {"throughput", MEGABYTE}}},
    {"DDR", SAMPLER_DDR, .values = {{"read", MEGABYTE}, {"write", MEGABYTE}}},
    {"HCCS", SAMPLER_HCCS, .values = {{"txThroughput", MEGABYTE}, {"rxThroughput", MEGABYTE}}},
    {"CPU_USAGE", SAMPLER_HOST_CPU, "cpuId", .values = {{"usage", 1}}},
    {"HOST_MEM_USAGE", SAMPLER_HOST_MEMORY, .values = {{"usage", 1}}},
    {"HOST_DISK_USAGE", SAMPLER_HOST_DISK, .values = {{"usage", 1}, {"readRate", KILOBYTE}, {"writeRate", KILOBYTE}}},
    {"HOST_NETWORK_USAGE", SAMPLER_HOST_NETWORK, .values = {{"usage", 1}, {"speed", KILOBYTE}}},
};

struct sample_reading {
    struct database_reading *reading;
    const struct sample_table *table;
};

static int read_sample(void *context, struct database_file *file)
{
    const struct sample_table *table = ((struct sample_reading *)context)->table;
    struct database_reading *reading = ((struct sample_reading *)context)->reading;
    struct sampled_value value = {.ns = column_integer(file, TIME), .sampler = table->sampler};
    if (value.ns < 0 || value.ns > LATEST_TIME_NS)
        return 0;
    if (table->unit)
        value.unit = (uint32_t)column_number(file, UNIT, MOST_CPUS);
    if (strcmp(model_text(reading->model, column_text(file, DIRECTION)), "write") == 0)
        value.sampler++;
    sampled_value_array *values = &reading->builder->host_values;
    if (table->sampler < SAMPLER_HOST_CPU) {
        struct added_device *added = import_device(reading->import, column_device(reading, DEVICE));
        if (!added)
            return -1;
        values = &added->sampled_values;
    }
    for (; value.index < MOST_VALUES && table->values[value.index].column; value.index++) {
        value.value = column_real(file, FIRST_VALUE + value.index) / table->values[value.index].divisor;
        if (array_add(reading->store, values, value))
            return -1;
    }
    return 0;
}

int read_sample_tables(struct database_reading *reading)
{
    for (const struct sample_table *table = tables; table < tables + COUNT_OF(tables); table++) {
        const char *columns[FIRST_VALUE + MOST_VALUES] = {"timestampNs", "deviceId", table->unit, table->direction};
        for (size_t i = 0; i < MOST_VALUES; i++)
            columns[FIRST_VALUE + i] = table->values[i].column;
        struct sample_reading context = {.reading = reading, .table = table};
        if (EACH_ROW(reading, table->name, columns, read_sample, &context))
            return -1;
    }
    return 0;
}
