/* The tables of the samplers. The vendor's database has bytes and seconds where its other files have larger units. */
#include <math.h>

#include "parser/export/database/tables.h"

#define KILOBYTE 1024.0
#define MICROSECONDS_PER_SECOND 1e6

/* Where a column's cells come from. END closes a table's list. */
struct origin {
    enum { END, DEVICE, TIME, UNIT, LABEL, LINK_NAME, CORE_MHZ, VALUE, WHOLE_VALUE } kind;
    unsigned value; /* which of the sample's */
    double scale;
};

enum { MOST_COLUMNS = 2 + PCIE_MEASURES * PCIE_STATISTICS };

/* A table with one row for each sample. */
struct sample_table {
    enum sampler sampler;
    const char *name, *label;
    struct column columns[MOST_COLUMNS]; /* as many as there are origins */
    struct origin origins[MOST_COLUMNS + 1];
};

/* clang-format off */
#define FROM(kind) {kind, 0, 0}
#define EXACT(value, scale) {VALUE, value, scale}
#define ROUNDED(value, scale) {WHOLE_VALUE, value, scale}
#define PCIE(measure, scale) \
    ROUNDED(3 * (measure), scale), ROUNDED(3 * (measure) + 1, scale), ROUNDED(3 * (measure) + 2, scale)
#define PCIE_RATE(measure) PCIE(measure, MICROSECONDS_PER_SECOND)

#define NUMBER(name) NUMERIC_COLUMN(name, REAL)
#define USAGE NUMERIC_COLUMN("usage", PERCENT)
#define DEVICE_ID COLUMN("deviceId", ID)
#define TIMESTAMP COLUMN("timestampNs", INSTANT)
#define NUMERIC_TIMESTAMP NUMERIC_COLUMN("timestampNs", INSTANT)
#define PCIE_COLUMNS(name) NUMBER(name "Min"), NUMBER(name "Max"), NUMBER(name "Avg")
#define FREQUENCY_COLUMNS DEVICE_ID, NUMERIC_TIMESTAMP, COLUMN("freq", COUNT), NUMERIC_COLUMN("dieId", ID)

#define HBM(sampler, label)                                                                                 \
    {sampler, "HBM", label,                                                                                 \
     {DEVICE_ID, TIMESTAMP, NUMBER("bandwidth"), COLUMN("hbmId", ID), COLUMN("type", ID)},                  \
     {FROM(DEVICE), FROM(TIME), ROUNDED(0, MEGABYTE), FROM(UNIT), FROM(LABEL)}}
#define LLC(sampler, label)                                                                                 \
    {sampler, "LLC", label,                                                                                 \
     {DEVICE_ID, COLUMN("llcId", ID), TIMESTAMP, COLUMN("hitRate", PERCENT), COLUMN("throughput", COUNT),   \
      COLUMN("mode", ID)},                                                                                  \
     {FROM(DEVICE), FROM(UNIT), FROM(TIME), EXACT(0, 1), ROUNDED(1, MEGABYTE), FROM(LABEL)}}
#define CORES(sampler, label)                                                                               \
    {sampler, "SAMPLE_PMU_TIMELINE", label,                                                                 \
     {DEVICE_ID, TIMESTAMP, COLUMN("totalCycle", COUNT), USAGE, NUMBER("freq"), COLUMN("coreId", ID),       \
      COLUMN("coreType", ID)},                                                                              \
     {FROM(DEVICE), FROM(TIME), ROUNDED(0, 1), EXACT(1, 1), FROM(CORE_MHZ), FROM(UNIT), FROM(LABEL)}}
#define WAY_COLUMNS(way)                                                                                    \
    NUMBER(way "PacketRate"), NUMBER(way "ByteRate"), COLUMN(way "Packets", COUNT), COLUMN(way "Bytes", BYTES), \
    COLUMN(way "Errors", COUNT), COLUMN(way "Dropped", COUNT)
#define TOTAL(way, total) ROUNDED(PORT_VALUE(way, WAY_TOTALS + (total)), 1)
#define WAY(way)                                                                                            \
    EXACT(PORT_VALUE(way, WAY_PACKET_RATE), 1), EXACT(PORT_VALUE(way, WAY_BYTE_RATE), 1),                   \
    TOTAL(way, TOTAL_PACKETS), TOTAL(way, TOTAL_BYTES), TOTAL(way, TOTAL_ERRORS), TOTAL(way, TOTAL_DROPPED)
/* The vendor takes a port's megabits for megabytes. That is kept, so that the two databases compare. */
#define PORTS(sampler, name)                                                                                \
    {sampler, name, NULL,                                                                                   \
     {DEVICE_ID, TIMESTAMP, COLUMN("bandwidth", COUNT), WAY_COLUMNS("rx"), WAY_COLUMNS("tx"),               \
      COLUMN("funcId", ID)},                                                                                \
     {FROM(DEVICE), FROM(TIME), ROUNDED(PORT_SPEED, MEGABYTE), WAY(PORT_RECEIVED), WAY(PORT_SENT), FROM(UNIT)}}
#define COUNTER(name) COLUMN(name, COUNT)
#define NETDEV(value) EXACT(NETDEV_##value, 1)

static const struct sample_table sample_tables[] = {
    HBM(SAMPLER_HBM_READ, "read"),
    HBM(SAMPLER_HBM_WRITE, "write"),
    LLC(SAMPLER_LLC_READ, "read"),
    LLC(SAMPLER_LLC_WRITE, "write"),
    CORES(SAMPLER_CUBE_CORE, "AIC"),
    CORES(SAMPLER_VECTOR_CORE, "AIV"),
    {SAMPLER_DDR, "DDR", NULL, {DEVICE_ID, TIMESTAMP, NUMBER("read"), NUMBER("write")},
     {FROM(DEVICE), FROM(TIME), ROUNDED(0, MEGABYTE), ROUNDED(1, MEGABYTE)}},
    {SAMPLER_PCIE, "PCIE", NULL,
     {DEVICE_ID, TIMESTAMP, PCIE_COLUMNS("txPost"), PCIE_COLUMNS("txNonpost"), PCIE_COLUMNS("txCpl"),
      PCIE_COLUMNS("txNonpostLatency"), PCIE_COLUMNS("rxPost"), PCIE_COLUMNS("rxNonpost"), PCIE_COLUMNS("rxCpl")},
     {FROM(DEVICE), FROM(TIME), PCIE_RATE(PCIE_SENT_POSTED), PCIE_RATE(PCIE_SENT_NONPOSTED),
      PCIE_RATE(PCIE_SENT_COMPLETION), PCIE(PCIE_SENT_LATENCY, 1), PCIE_RATE(PCIE_RECEIVED_POSTED),
      PCIE_RATE(PCIE_RECEIVED_NONPOSTED), PCIE_RATE(PCIE_RECEIVED_COMPLETION)}},
    {SAMPLER_HCCS, "HCCS", NULL, {DEVICE_ID, TIMESTAMP, NUMBER("txThroughput"), NUMBER("rxThroughput")},
     {FROM(DEVICE), FROM(TIME), ROUNDED(0, MEGABYTE), ROUNDED(1, MEGABYTE)}},
    PORTS(SAMPLER_NIC, "NIC"),
    PORTS(SAMPLER_ROCE, "ROCE"),
    {SAMPLER_NETDEV, "NETDEV_STATS", NULL,
     {DEVICE_ID, TIMESTAMP, COUNTER("macTxPfcPkt"), COUNTER("macRxPfcPkt"),
      COUNTER("macTxByte"), NUMBER("macTxBandwidth"), COUNTER("macRxByte"), NUMBER("macRxBandwidth"),
      COUNTER("macTxBadByte"), COUNTER("macRxBadByte"), COUNTER("roceTxPkt"), COUNTER("roceRxPkt"),
      COUNTER("roceTxErrPkt"), COUNTER("roceRxErrPkt"), COUNTER("roceTxCnpPkt"), COUNTER("roceRxCnpPkt"),
      COUNTER("roceNewPktRty"),
      COUNTER("nicTxByte"), NUMBER("nicTxBandwidth"), COUNTER("nicRxByte"), NUMBER("nicRxBandwidth")},
     {FROM(DEVICE), FROM(TIME), NETDEV(MAC_SENT_PAUSES), NETDEV(MAC_RECEIVED_PAUSES),
      NETDEV(MAC_SENT_BYTES), NETDEV(MAC_SENT_RATE), NETDEV(MAC_RECEIVED_BYTES), NETDEV(MAC_RECEIVED_RATE),
      NETDEV(MAC_SENT_BAD_BYTES), NETDEV(MAC_RECEIVED_BAD_BYTES), NETDEV(ROCE_SENT_PACKETS),
      NETDEV(ROCE_RECEIVED_PACKETS), NETDEV(ROCE_SENT_ERRORS), NETDEV(ROCE_RECEIVED_ERRORS),
      NETDEV(ROCE_SENT_CONGESTION_NOTICES), NETDEV(ROCE_RECEIVED_CONGESTION_NOTICES), NETDEV(ROCE_RETRIES),
      NETDEV(NIC_SENT_BYTES), NETDEV(NIC_SENT_RATE), NETDEV(NIC_RECEIVED_BYTES), NETDEV(NIC_RECEIVED_RATE)}},
    {SAMPLER_UB, "UB", NULL, /* in MB/s, unlike the others */
     {NUMERIC_COLUMN("deviceId", ID), NUMERIC_COLUMN("portId", ID), NUMERIC_TIMESTAMP, NUMBER("rxUdmaBind"),
      NUMBER("txUdmaBind")},
     {FROM(DEVICE), FROM(UNIT), FROM(TIME), EXACT(0, 1), EXACT(1, 1)}},
    {SAMPLER_SIO, "SIO", NULL,
     {NUMERIC_COLUMN("deviceId", ID), NUMERIC_COLUMN("name", ID), NUMERIC_TIMESTAMP, NUMBER("rxReq"), NUMBER("rxRsp"),
      NUMBER("rxSnp"), NUMBER("rxDat"), NUMBER("txReq"), NUMBER("txRsp"), NUMBER("txSnp"), NUMBER("txDat")},
     {FROM(DEVICE), FROM(LINK_NAME), FROM(TIME), EXACT(0, MEGABYTE), EXACT(1, MEGABYTE), EXACT(2, MEGABYTE),
      EXACT(3, MEGABYTE), EXACT(4, MEGABYTE), EXACT(5, MEGABYTE), EXACT(6, MEGABYTE), EXACT(7, MEGABYTE)}},
    {SAMPLER_ACCELERATOR, "ACC_PMU", NULL,
     {COLUMN("accId", ID), COLUMN("readBwLevel", COUNT), COLUMN("writeBwLevel", COUNT), COLUMN("readOstLevel", COUNT),
      COLUMN("writeOstLevel", COUNT), NUMERIC_TIMESTAMP, DEVICE_ID},
     {FROM(UNIT), ROUNDED(0, 1), ROUNDED(1, 1), ROUNDED(2, 1), ROUNDED(3, 1), FROM(TIME), FROM(DEVICE)}},
    {SAMPLER_SOC_BANDWIDTH, "SOC_BANDWIDTH_LEVEL", NULL,
     {COLUMN("l2BufferBwLevel", COUNT), COLUMN("mataBwLevel", COUNT), NUMERIC_TIMESTAMP, DEVICE_ID},
     {ROUNDED(0, 1), ROUNDED(1, 1), FROM(TIME), FROM(DEVICE)}},
    {SAMPLER_DIE_FREQUENCY, "AICORE_FREQ", NULL, {FREQUENCY_COLUMNS},
     {FROM(DEVICE), FROM(TIME), ROUNDED(0, 1), FROM(UNIT)}},
    {SAMPLER_HOST_CPU, "CPU_USAGE", NULL, {NUMERIC_TIMESTAMP, NUMERIC_COLUMN("cpuId", ID), USAGE},
     {FROM(TIME), FROM(UNIT), EXACT(0, 1)}},
    {SAMPLER_HOST_MEMORY, "HOST_MEM_USAGE", NULL, {NUMERIC_TIMESTAMP, USAGE}, {FROM(TIME), EXACT(0, 1)}},
    {SAMPLER_HOST_DISK, "HOST_DISK_USAGE", NULL, {NUMERIC_TIMESTAMP, NUMBER("readRate"), NUMBER("writeRate"), USAGE},
     {FROM(TIME), EXACT(1, KILOBYTE), EXACT(2, KILOBYTE), EXACT(0, 1)}},
    {SAMPLER_HOST_NETWORK, "HOST_NETWORK_USAGE", NULL, {NUMERIC_TIMESTAMP, USAGE, NUMBER("speed")},
     {FROM(TIME), EXACT(0, 1), EXACT(1, KILOBYTE)}},
};
/* clang-format on */

/* Whose samples are being added. */
struct sampled {
    struct database *database;
    const struct model *model;
    const struct samples *samples;
    const struct folder *folder;
};

static struct cell unit_cell(const struct sample *sample)
{
    return SQL_INTEGER(sample->unit == NO_INDEX ? -1 : (int64_t)sample->unit);
}

static struct cell sample_cell(const struct sampled *from, const struct sample_table *table, struct origin origin,
                               const struct sample *sample)
{
    switch (origin.kind) {
    case DEVICE:
        return SQL_INTEGER(from->folder->device_id);
    case TIME:
        return SQL_INTEGER(sample->ns);
    case UNIT:
        return unit_cell(sample);
    case LABEL:
        return database_string(from->database, table->label);
    case LINK_NAME:
        return database_string(from->database, text_or(sio_link_name(from->model->capture.chip, sample->unit), "N/A"));
    case CORE_MHZ:
        return SQL_INTEGER(from->folder->core_mhz);
    case WHOLE_VALUE:
        return SQL_REAL(round(sample_values(from->samples, sample)[origin.value] * origin.scale));
    default:
        return SQL_REAL(sample_values(from->samples, sample)[origin.value] * origin.scale);
    }
}

static void add_sample_rows(const struct sampled *from, const struct sample_table *declared)
{
    array_each(sample, &from->samples->of[declared->sampler]) {
        if (declared->sampler == SAMPLER_HOST_CPU && sample->unit == NO_INDEX)
            continue; /* readers take the mean themselves */
        struct cell cells[MOST_COLUMNS];
        size_t count = 0;
        for (; declared->origins[count].kind != END; count++)
            cells[count] = sample_cell(from, declared, declared->origins[count], sample);
        struct form form = {.key = declared->name, .columns = declared->columns, .column_count = count};
        database_append(database_declare(from->database, &form), cells, count);
    }
}

static void add_qos(const struct sampled *from)
{
    const struct samples *samples = from->samples;
    struct database_table *table = database_table(from->database, "QOS", COLUMN("deviceId", ID),
                                                  NUMERIC_COLUMN("eventName", ID), NUMERIC_COLUMN("bandwidth", REAL),
                                                  NUMERIC_COLUMN("timestampNs", INSTANT), NUMERIC_COLUMN("dieId", ID));
    struct cell names[QOS_STREAMS];
    if (!samples->of[SAMPLER_QOS].count)
        return;
    size_t count = samples->qos_count;
    for (size_t i = 0; i < count; i++) {
        const char *name = store_printf(from->model->store, "QoS %s", samples->qos_names[i]);
        names[i] = database_string(from->database, text_or(name, ""));
    }
    array_each(sample, &samples->of[SAMPLER_QOS])
        for (size_t i = 0; i < count; i++)
            database_row(table, SQL_INTEGER(from->folder->device_id), names[i],
                         SQL_REAL(sample_values(samples, sample)[i] * MEGABYTE), SQL_INTEGER(sample->ns),
                         unit_cell(sample));
}

static void add_core_metrics(const struct sampled *from)
{
    struct database_table *table =
        database_table(from->database, "SAMPLE_PMU_SUMMARY", COLUMN("deviceId", ID), COLUMN("metric", ID),
                       NUMERIC_COLUMN("value", REAL), COLUMN("coreId", ID), COLUMN("coreType", ID));
    array_each(metric, &from->samples->core_metrics) {
        struct cell name = database_string(from->database, metric->name);
        database_row(table, SQL_INTEGER(from->folder->device_id), name, SQL_REAL(metric->value),
                     SQL_INTEGER(metric->core),
                     database_string(from->database, metric->sampler == SAMPLER_CUBE_CORE ? "AIC" : "AIV"));
    }
}

static void add_os_calls(const struct sampled *from)
{
    struct database_table *table =
        database_table(from->database, "OSRT_API", NUMERIC_COLUMN("name", ID), NUMERIC_COLUMN("globalTid", ID),
                       NUMERIC_COLUMN("startNs", INSTANT), NUMERIC_COLUMN("endNs", INSTANT));
    array_each(call, &from->samples->os_calls)
        database_row(table, database_interned(from->database, call->name),
                     global_tid(from->model->capture.pid, call->thread), SQL_INTEGER(call->start_ns),
                     SQL_INTEGER(call->end_ns));
}

static void add_samples(const struct sampled *from)
{
    for (size_t i = 0; i < COUNT_OF(sample_tables); i++)
        add_sample_rows(from, &sample_tables[i]);
    add_qos(from);
    add_core_metrics(from);
    add_os_calls(from);
}

/* The last value is repeated at the end, so that a viewer draws it until then. */
static void add_frequencies(struct database *database, const struct device *device)
{
    struct database_table *table = database_table(database, "AICORE_FREQ", FREQUENCY_COLUMNS);
    struct cell id = SQL_INTEGER(device->id), all_dies = SQL_INTEGER(-1);
    array_each(frequency, &device->frequencies)
        database_row(table, id, SQL_INTEGER(frequency->ns), SQL_INTEGER(frequency->mhz), all_dies);
    if (device->frequencies.count && device->folder && device->folder->end_ns > array_last(&device->frequencies)->ns)
        database_row(table, id, SQL_INTEGER(device->folder->end_ns), SQL_INTEGER(array_last(&device->frequencies)->mhz),
                     all_dies);
}

void add_sample_tables(struct database *database, const struct model *model)
{
    add_samples(&(struct sampled){
        .database = database, .model = model, .samples = &model->host_samples, .folder = &model->capture.host});
    array_each(device, &model->devices) {
        add_frequencies(database, device);
        add_samples(&(struct sampled){
            .database = database, .model = model, .samples = &device->samples, .folder = device->folder});
    }
}
