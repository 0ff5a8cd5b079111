/*
 * torch_npu's analysis.db and the vendor's communication_analyzer.db: the totals of steps, the collectives and the
 * links. They are all that some ranks have. Beside the kernels they add the whole name of each group.
 */
#include <math.h>

#include "parser/import/database_reading.h"
#include "parser/model/traffic.h"

struct analysis_reading {
    struct database_reading *reading;
    struct added_device *device;
    struct map by_name; /* that device's collectives */
};

/* Every table here begins with this: 13 or step13. Without steps it is NULL or just "step". */
enum { STEP };

static int64_t column_step(struct database_reading *reading)
{
    const char *text = model_text(reading->model, column_text(&reading->file, STEP));
    uint64_t step = column_number(&reading->file, STEP, UINT32_MAX);
    if (starts_with(text, "step") && !parse_u64(text + strlen("step"), &step))
        return NO_STEP;
    return step < UINT32_MAX ? (int64_t)step : NO_STEP;
}

/* A real number of some unit, of which `factor` make the result. Negative unless it is from 0 to `most`. */
static int64_t column_scaled(const struct database_file *file, int column, double factor, int64_t most)
{
    double amount = column_real(file, column), whole = floor(amount);
    if (!(amount >= 0 && amount * factor <= (double)most))
        return -1;
    return (int64_t)whole * (int64_t)factor + llround((amount - whole) * factor);
}

enum { DEVICE = 1, COMPUTING, EXPOSED, COMMUNICATION, FREE };

static int read_totals(void *context, struct database_file *file)
{
    struct database_reading *reading = context;
    int64_t ns[FREE + 1];
    for (int column = COMPUTING; column <= FREE; column++) {
        ns[column] = column_scaled(file, column, 1e3, LONGEST_TASK_NS);
        if (!import_times(reading->import, 0, ns[column]))
            return 0;
    }
    struct step_totals totals = {
        .computing_ns = ns[COMPUTING],
        .exposed_ns = ns[EXPOSED],
        .communication_ns = ns[COMMUNICATION],
        .free_ns = ns[FREE],
    };
    reading->import->usual_device = column_device(reading, DEVICE);
    return builder_add_step_totals(reading->builder, reading->import->usual_device, column_step(reading), totals);
}

enum { NAME = 1, GROUP, START, ELAPSED };

static int read_collective(void *context, struct database_file *file)
{
    struct analysis_reading *analysis = context;
    struct database_reading *reading = analysis->reading;
    struct collective collective = {.name = column_text(file, NAME), .group = column_text(file, GROUP)};
    uint32_t known = map_get(&analysis->by_name, collective.name);
    if (known != NO_INDEX && collective.group != UNKNOWN_TEXT)
        analysis->device->collectives.at[known].collective.group = collective.group;
    if (!model_lacks(reading->model, PART_KERNELS) || starts_with(model_text(reading->model, collective.name), "Total"))
        return 0;
    collective.start_ns = column_scaled(file, START, 1e3, LATEST_TIME_NS);
    collective.end_ns = collective.start_ns + column_scaled(file, ELAPSED, 1e6, LONGEST_TASK_NS);
    if (!import_times(reading->import, collective.start_ns, collective.end_ns))
        return 0;
    import_has(reading->import, PART_TIMES);
    struct collective_launch launch = {.call = NO_INDEX, .model_id = NO_MODEL, .data_type = HCCL_ABSENT};
    return builder_add_collective(reading->builder, analysis->device,
                                  (struct added_collective){.collective = collective, .step = column_step(reading)},
                                  launch);
}

enum { OWN_TRANSIT = NAME + 1, WAIT };

static int read_traffic_times(void *context, struct database_file *file)
{
    struct analysis_reading *analysis = context;
    int64_t transit_ns = column_scaled(file, OWN_TRANSIT, 1e6, LONGEST_TASK_NS);
    int64_t wait_ns = column_scaled(file, WAIT, 1e6, LONGEST_TASK_NS);
    if (transit_ns < 0 || wait_ns < 0)
        return 0;
    struct traffic *traffic =
        stated_traffic_for(analysis->reading->store, &analysis->device->device, column_text(file, NAME));
    if (!traffic)
        return -1;
    traffic->transit_ns = transit_ns;
    traffic->wait_ns = wait_ns;
    return 0;
}

enum { KIND = NAME + 1, ALL_SIZE, ALL_TRANSIT, PACKET_SIZE, PACKETS, PACKETS_TRANSIT };

/* There is a row for each size of packet, and each repeats the totals of its transport. */
static int read_traffic_sizes(void *context, struct database_file *file)
{
    struct analysis_reading *analysis = context;
    struct database_reading *reading = analysis->reading;
    const char *kind = model_text(reading->model, column_text(file, KIND));
    enum transport transport = 0;
    while (transport < TRANSPORTS && strcmp(kind, transport_name(transport)) != 0)
        transport++;
    int64_t all_bytes = column_scaled(file, ALL_SIZE, 1e6, (int64_t)1e15);
    int64_t all_ns = column_scaled(file, ALL_TRANSIT, 1e6, LONGEST_TASK_NS);
    if (transport == TRANSPORTS || all_bytes < 0 || all_ns < 0)
        return 0;
    struct traffic *traffic = stated_traffic_for(reading->store, &analysis->device->device, column_text(file, NAME));
    if (!traffic)
        return -1;
    traffic->volumes[transport] = (struct volume){.bytes = (uint64_t)all_bytes, .ns = all_ns};
    int64_t bytes = column_scaled(file, PACKET_SIZE, 1e6, (int64_t)1e15);
    int64_t count = column_scaled(file, PACKETS, 1, UINT32_MAX);
    int64_t ns = column_scaled(file, PACKETS_TRANSIT, 1e6, LONGEST_TASK_NS);
    if (bytes < 0 || count <= 0 || ns < 0)
        return 0;
    struct packet_size size = {.transport = transport, .bytes = (uint64_t)bytes, .count = (uint64_t)count, .ns = ns};
    return array_add(reading->store, &traffic->sizes, size);
}

/* communication.json has the same, and may have been read already. */
static int read_traffic(struct analysis_reading *analysis)
{
    static const char *const times[] = {"step", "hccl_op_name", "transit_time", "wait_time"};
    static const char *const sizes[] = {"step",         "hccl_op_name", "transport_type", "transit_size",
                                        "transit_time", "package_size", "count",          "total_duration"};
    if (analysis->device->device.stated_traffic)
        return 0;
    if (EACH_ROW(analysis->reading, "CommAnalyzerTime", times, read_traffic_times, analysis))
        return -1;
    return EACH_ROW(analysis->reading, "CommAnalyzerBandwidth", sizes, read_traffic_sizes, analysis);
}

enum { SOURCE = GROUP + 1, DESTINATION, TRANSPORT, SIZE, TRANSIT };

/* torch_npu sums each kind of collective as KIND-total, beside samples of it. The vendor lists every collective. */
static int read_link(void *context, struct database_file *file)
{
    struct analysis_reading *analysis = context;
    struct database_reading *reading = analysis->reading;
    const char *name = model_text(reading->model, column_text(file, NAME));
    if (column_is_null(file, STEP) ? starts_with(name, "Total") : !ends_with(name, "-total"))
        return 0;
    struct link_total link = {
        .group = column_text(file, GROUP),
        .transport = column_text(file, TRANSPORT),
        .source = (uint32_t)column_number(file, SOURCE, INT32_MAX),
        .destination = (uint32_t)column_number(file, DESTINATION, INT32_MAX),
        .bytes = column_scaled(file, SIZE, 1e6, (int64_t)1e15),
        .ns = column_scaled(file, TRANSIT, 1e6, (int64_t)1e15),
        .step = column_step(reading),
    };
    if (link.bytes < 0 || link.ns < 0 || MAX(link.source, link.destination) == INT32_MAX)
        return 0;
    return array_add(reading->store, &analysis->device->device.link_totals, link);
}

int read_analysis_tables(struct database_reading *reading)
{
    static const char *const steps[] = {"step",          "deviceId", "computing", "communication_not_overlapped",
                                        "communication", "free"};
    static const char *const collectives[] = {"step", "hccl_op_name", "group_name", "start_timestamp", "elapse_time"};
    static const char *const links[] = {"step",     "hccl_op_name",   "group_name",   "src_rank",
                                        "dst_rank", "transport_type", "transit_size", "transit_time"};
    bool has_totals = false, communicates = false;
    array_each(added, &reading->builder->devices) {
        has_totals |= (*added)->step_totals.count > 0;
        communicates |= (*added)->collectives.count > 0;
    }
    if (!model_lacks(reading->model, PART_KERNELS) && !communicates)
        return 0;
    if (model_lacks(reading->model, PART_KERNELS) && !has_totals &&
        EACH_ROW(reading, "StepTraceTime", steps, read_totals, reading))
        return -1;
    struct analysis_reading analysis = {.reading = reading,
                                        .device = described_device(reading->import, reading->file.path)};
    if (!analysis.device || index_collectives(reading->store, analysis.device, &analysis.by_name))
        return -1;
    bool has_links = analysis.device->device.link_totals.count;
    bool has_collectives = model_lacks(reading->model, PART_KERNELS) && analysis.device->collectives.count;
    if (!has_collectives && EACH_ROW(reading, "CommAnalyzerTime", collectives, read_collective, &analysis))
        return -1;
    if (read_traffic(&analysis))
        return -1;
    return has_links ? 0 : EACH_ROW(reading, "CommAnalyzerMatrix", links, read_link, &analysis);
}
