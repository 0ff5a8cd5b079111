/* The timeline's counters of memory and of the samplers, and its lanes of calls into the operating system. */
#include "parser/export/events.h"
#include "parser/export/usage.h"

enum { NAME_BYTES = 128, UNIT_ID = -1 };

/* What becomes of the units that were sampled at one time. */
enum units {
    COUNTER_EACH, /* a counter for each, with the unit between the two parts of its name */
    PORT_EACH,    /* the same, with a unit of three digits */
    SERIES_EACH,  /* one counter, with a series for each */
    HIGHEST,      /* one counter, of the highest value */
    ONE_UNIT,     /* one counter, and an event for each */
};

struct counter {
    const char *name, *name_end;
    struct counter_series {
        const char *key; /* for SERIES_EACH, what precedes the unit */
        int value;
        double scale; /* 0 for a whole number */
    } series[4];
};

static const struct sampler_view {
    const char *process_name;
    enum process_index process;
    enum units units;
    struct counter counters[8];
} views[SAMPLERS] = {
// clang-format off
#define RATE(key, value) {{key, value, 1}}
#define LEVEL(key, value) {{key, value, 0}}
#define PCIE_AVERAGE_OF(measure) ((measure) * PCIE_STATISTICS + PCIE_AVERAGE)
#define PCIE(sent, received) \
    {{"Tx", PCIE_AVERAGE_OF(sent), PCIE_TO_MEGABYTES}, {"Rx", PCIE_AVERAGE_OF(received), PCIE_TO_MEGABYTES}}
#define PORT(title, way) {                                                  \
    {title " Packets", PORT_VALUE(way, WAY_PACKET_RATE), 1},                \
    {title " Bandwidth Efficiency", PORT_VALUE(way, WAY_SPEED_SHARE), 1},   \
    {title " Error Rate", PORT_VALUE(way, WAY_ERROR_SHARE), 1},             \
    {title " Dropped Rate", PORT_VALUE(way, WAY_DROPPED_SHARE), 1}}
#define PORT_COUNTERS {{"Port ", "/Rx", PORT("Rx", PORT_RECEIVED)}, {"Port ", "/Tx", PORT("Tx", PORT_SENT)}}
    [SAMPLER_HBM_READ] = {"HBM", PROCESS_HBM, COUNTER_EACH, {{"HBM ", "/Read", RATE("Read(MB/s)", 0)}}},
    [SAMPLER_HBM_WRITE] = {"HBM", PROCESS_HBM, COUNTER_EACH, {{"HBM ", "/Write", RATE("Write(MB/s)", 0)}}},
    [SAMPLER_DDR] = {"DDR", PROCESS_DDR, ONE_UNIT, {
        {"DDR/Read", "", RATE("Read(MB/s)", 0)},
        {"DDR/Write", "", RATE("Write(MB/s)", 1)}}},
    [SAMPLER_LLC_READ] = {"LLC", PROCESS_LLC, COUNTER_EACH, {
        {"LLC ", " Read/Hit Rate", RATE("Hit Rate(%)", 0)},
        {"LLC ", " Read/Throughput", RATE("Throughput(MB/s)", 1)}}},
    [SAMPLER_LLC_WRITE] = {"LLC", PROCESS_LLC, COUNTER_EACH, {
        {"LLC ", " Write/Hit Rate", RATE("Hit Rate(%)", 0)},
        {"LLC ", " Write/Throughput", RATE("Throughput(MB/s)", 1)}}},
    [SAMPLER_PCIE] = {"PCIe", PROCESS_PCIE, ONE_UNIT, {
        {"PCIe_cpl", "", PCIE(PCIE_SENT_COMPLETION, PCIE_RECEIVED_COMPLETION)},
        {"PCIe_nonpost", "", PCIE(PCIE_SENT_NONPOSTED, PCIE_RECEIVED_NONPOSTED)},
        {"PCIe_nonpost_latency", "", {{"Tx", PCIE_AVERAGE_OF(PCIE_SENT_LATENCY), PCIE_TO_US}}},
        {"PCIe_post", "", PCIE(PCIE_SENT_POSTED, PCIE_RECEIVED_POSTED)}}},
    [SAMPLER_HCCS] = {"HCCS", PROCESS_HCCS, ONE_UNIT, {{"Rx", "", RATE("Rx(MB/s)", 1)}, {"Tx", "", RATE("Tx(MB/s)", 0)}}},
    [SAMPLER_NIC] = {"NIC", PROCESS_NIC, COUNTER_EACH, PORT_COUNTERS},
    [SAMPLER_ROCE] = {"RoCE", PROCESS_ROCE, COUNTER_EACH, PORT_COUNTERS},
    [SAMPLER_UB] = {"Ub", PROCESS_UB, PORT_EACH, {
        {"UB Port", "", {{"bandwidth_rx(MB/s)", 0, 1}, {"bandwidth_tx(MB/s)", 1, 1}}}}},
    [SAMPLER_QOS] = {"QoS", PROCESS_QOS, SERIES_EACH, {{0}}},
    [SAMPLER_SIO] = {"SIO", PROCESS_SIO, SERIES_EACH, {
        {"req_rx", "", RATE("link ", 0)}, {"rsp_rx", "", RATE("link ", 1)},
        {"snp_rx", "", RATE("link ", 2)}, {"dat_rx", "", RATE("link ", 3)},
        {"req_tx", "", RATE("link ", 4)}, {"rsp_tx", "", RATE("link ", 5)},
        {"snp_tx", "", RATE("link ", 6)}, {"dat_tx", "", RATE("link ", 7)}}},
    [SAMPLER_ACCELERATOR] = {"Acc PMU", PROCESS_ACCELERATORS, HIGHEST, {
        {"read_bandwidth", "", LEVEL("value", 0)}, {"read_ost", "", LEVEL("value", 2)},
        {"write_bandwidth", "", LEVEL("value", 1)}, {"write_ost", "", LEVEL("value", 3)}}},
    [SAMPLER_SOC_BANDWIDTH] = {"Stars Soc Info", PROCESS_SOC, ONE_UNIT, {
        {"L2 Buffer Bw Level", "", LEVEL("L2 Buffer Bw Level", 0)},
        {"Mata Bw Level", "", LEVEL("Mata Bw Level", 1)}}},
    [SAMPLER_PA_LINK] = {"Stars Chip Trans", PROCESS_CHIP_LINKS, ONE_UNIT, {
        {"PA Link Rx", "", {{"PA Link ID", UNIT_ID, 0}, {"PA Link Rx", 0, 0}}},
        {"PA Link Tx", "", {{"PA Link ID", UNIT_ID, 0}, {"PA Link Tx", 1, 0}}}}},
    [SAMPLER_PCIE_LINK] = {"Stars Chip Trans", PROCESS_CHIP_LINKS, ONE_UNIT, {
        {"PCIE Read Bandwidth", "", {{"PCIE ID", UNIT_ID, 0}, {"PCIE Read Bandwidth", 0, 0}}},
        {"PCIE Write Bandwidth", "", {{"PCIE ID", UNIT_ID, 0}, {"PCIE Write Bandwidth", 1, 0}}}}},
    [SAMPLER_PCIE_DIE] = {"Stars Chip Trans", PROCESS_CHIP_LINKS, SERIES_EACH, {
        {"PCIE Read Bandwidth", "", LEVEL("U-Die", 0)},
        {"PCIE Write Bandwidth", "", LEVEL("U-Die", 1)}}},
    [SAMPLER_DIE_FREQUENCY] = {"AI Core Freq", PROCESS_FREQUENCY, COUNTER_EACH, {
        {"AI Core Freq Die ", "", LEVEL("MHz", 0)}}},
    [SAMPLER_CUBE_CORE] = {"AI Core Utilization", PROCESS_CORE_UTILIZATION, COUNTER_EACH, {
        {"Core ", "", RATE("Utilization(%)", CORE_SAMPLE_PERCENT)}}},
    [SAMPLER_VECTOR_CORE] = {"AI Core Utilization", PROCESS_CORE_UTILIZATION, COUNTER_EACH, {
        {"Vector Core ", "", RATE("Utilization(%)", CORE_SAMPLE_PERCENT)}}},
    [SAMPLER_HOST_CPU] = {"CPU Usage", PROCESS_HOST_CPU, COUNTER_EACH, {{"CPU ", "", RATE("Usage(%)", 0)}}},
    [SAMPLER_HOST_MEMORY] = {"Memory Usage", PROCESS_HOST_MEMORY, ONE_UNIT, {{"Memory Usage", "", RATE("Usage(%)", 0)}}},
    [SAMPLER_HOST_NETWORK] = {"Network Usage", PROCESS_HOST_NETWORK, ONE_UNIT, {{"Network Usage", "", RATE("Usage(%)", 0)}}},
    [SAMPLER_HOST_DISK] = {"Disk Usage", PROCESS_HOST_DISK, ONE_UNIT, {{"Disk Usage", "", RATE("Usage(%)", 0)}}},
    // clang-format on
};

/* One sampler of one folder. */
struct sampled {
    const struct chip *chip;
    const struct samples *samples;
    enum sampler sampler;
};

static void put_series(struct events *events, const char *key, double value, double scale)
{
    if (scale > 0)
        event_argument(events, (struct event_argument){.key = key, .kind = ARGUMENT_REAL, .real_value = value * scale});
    else
        event_argument(events, (struct event_argument){.key = key,
                                                       .kind = ARGUMENT_UINT,
                                                       .uint_value = value < 0x1p64 ? (uint64_t)value : UINT64_MAX});
}

static double series_value(const struct sampled *sampled, const struct sample *sample,
                           const struct counter_series *series)
{
    if (series->value == UNIT_ID)
        return sample->unit;
    return sample_values(sampled->samples, sample)[series->value];
}

static const char *unit_key(const struct sampled *sampled, const char *prefix, uint32_t unit, char key[NUMBER_BYTES])
{
    const char *name = sampled->sampler == SAMPLER_SIO ? sio_link_name(sampled->chip, unit) : NULL;
    if (name)
        return name;
    if (unit == NO_INDEX)
        return "value";
    snprintf(key, NUMBER_BYTES, "%s%u", prefix, unit);
    return key;
}

/* One event, of `count` samples that have the same time. */
static void write_counter(const struct sampled *sampled, const struct counter *counter, const struct sample *sample,
                          size_t count, struct events *events)
{
    enum units units = views[sampled->sampler].units;
    const struct counter_series *series = counter->series;
    char name[NAME_BYTES], unit[NUMBER_BYTES] = "", keys[EVENT_ARGUMENTS][NUMBER_BYTES];
    double value = series_value(sampled, sample, series);
    if (isnan(value))
        return;
    if (units == COUNTER_EACH && sample->unit == NO_INDEX)
        strcpy(unit, "Avg");
    else if (units == COUNTER_EACH)
        *put_uint(unit, sample->unit) = '\0';
    else if (units == PORT_EACH)
        snprintf(unit, sizeof unit, "%03u", sample->unit);
    snprintf(name, sizeof name, "%s%s%s", counter->name, unit, counter->name_end);
    event_counter(events, PHRASE(name), sample->ns);
    for (size_t i = 1; units == HIGHEST && i < count; i++)
        value = fmax(value, series_value(sampled, &sample[i], series));
    for (size_t i = 0; units == SERIES_EACH && i < MIN(count, EVENT_ARGUMENTS); i++)
        put_series(events, unit_key(sampled, series->key, sample[i].unit, keys[i]),
                   series_value(sampled, &sample[i], series), series->scale);
    if (units != SERIES_EACH)
        put_series(events, series->key, value, series->scale);
    for (size_t i = 1; i < COUNT_OF(counter->series) && series[i].key; i++) {
        value = series_value(sampled, sample, &series[i]);
        if (!isnan(value))
            put_series(events, series[i].key, value, series[i].scale);
    }
    event_end(events);
}

static void write_sample(const struct series *series, size_t index, struct events *events)
{
    const struct sampled *sampled = series->context;
    const struct sampler_view *view = &views[sampled->sampler];
    const struct sample *sample = &sampled->samples->of[sampled->sampler].at[index];
    size_t count = 1;
    if (view->units == SERIES_EACH || view->units == HIGHEST) {
        if (index && sample[-1].ns == sample->ns)
            return;
        while (index + count < series->count && sample[count].ns == sample->ns)
            count++;
    }
    for (size_t i = 0; i < COUNT_OF(view->counters) && view->counters[i].name; i++)
        write_counter(sampled, &view->counters[i], sample, count, events);
    for (int i = 0; sampled->sampler == SAMPLER_QOS && i < (int)sampled->samples->qos_count; i++)
        write_counter(sampled, &(struct counter){"QoS ", sampled->samples->qos_names[i], LEVEL("die ", i)}, sample,
                      count, events);
}

/* Adds a series, unless it is empty, to a process of the device or else the host. */
static int add_series(const struct model *model, struct timeline *timeline, const struct device *device, unsigned index,
                      const char *name, struct series series)
{
    if (!series.count)
        return 0;
    series.process = model_process(model, timeline, device, index, name);
    return timeline_add(timeline, series);
}

static int add_folder_samples(const struct model *model, struct timeline *timeline, const struct device *device)
{
    struct sampled *sampled = store_alloc(model->store, SAMPLERS, sizeof *sampled);
    if (!sampled)
        return -1;
    for (enum sampler i = 0; i < SAMPLERS; i++) {
        sampled[i] = (struct sampled){
            .chip = model->capture.chip, .samples = device ? &device->samples : &model->host_samples, .sampler = i};
        struct series series = {
            .count = sampled[i].samples->of[i].count, .write = write_sample, .context = &sampled[i]};
        if (views[i].process_name &&
            add_series(model, timeline, device, views[i].process, views[i].process_name, series))
            return -1;
    }
    return 0;
}

int add_samples(const struct model *model, struct timeline *timeline)
{
    array_each(device, &model->devices)
        if (add_folder_samples(model, timeline, device))
            return -1;
    return add_folder_samples(model, timeline, NULL);
}

/* One voltage within a device's window. */
struct shown_voltage {
    const char *name;
    struct interval window;
};

/* The first value stands at the start of the window, and one more at its end makes viewers draw the last. */
static void write_voltage(const struct series *series, size_t index, struct events *events)
{
    const struct shown_voltage *shown = series->context;
    bool is_end = index + 1 == series->count;
    const struct voltage *voltage = (const struct voltage *)series->item + index - is_end;
    event_counter(events, PHRASE(shown->name),
                  MAX(voltage->ns, is_end ? shown->window.end_ns : shown->window.start_ns));
    event_uint(events, "mV", voltage->millivolts);
    event_end(events);
}

static int add_voltage(const struct model *model, struct timeline *timeline, const struct device *device,
                       const voltage_array *all, const char *name)
{
    struct interval window = {.start_ns = device->window.start_ns, .end_ns = MIN(device->window.end_ns, model->end_ns)};
    size_t earlier = COUNT_LEADING(voltage, all, voltage->ns <= window.start_ns);
    size_t first = earlier ? earlier - 1 : 0, end = COUNT_LEADING(voltage, all, voltage->ns < window.end_ns);
    if (first >= end || window.start_ns >= window.end_ns)
        return 0;
    struct shown_voltage *shown = store_alloc(model->store, 1, sizeof *shown);
    if (!shown)
        return -1;
    *shown = (struct shown_voltage){.name = name, .window = window};
    struct series series = {
        .count = end - first + 1, .write = write_voltage, .context = shown, .item = all->at + first};
    return add_series(model, timeline, device, PROCESS_VOLTAGE, "Voltage Info", series);
}

int add_voltages(const struct model *model, struct timeline *timeline)
{
    array_each(device, &model->devices)
        if (add_voltage(model, timeline, device, &device->voltages[CORE_VOLTAGE], "Aicore Voltage") ||
            add_voltage(model, timeline, device, &device->voltages[BUS_VOLTAGE], "Bus Voltage"))
            return -1;
    return 0;
}

static void write_os_call(const struct series *series, size_t index, struct events *events)
{
    const struct os_call *call = (const struct os_call *)series->item + index;
    event_slice(events, call->thread, INTERNED(call->name), call->start_ns, call->end_ns);
    event_end(events);
}

int add_os_calls(const struct model *model, struct timeline *timeline)
{
    const struct samples *samples = &model->host_samples;
    struct series series = {.count = samples->os_calls.count, .write = write_os_call, .item = samples->os_calls.at};
    if (add_series(model, timeline, NULL, PROCESS_OS_CALLS, "OS Runtime API", series))
        return -1;
    array_each(call, &samples->os_calls)
        if (timeline_lane(timeline, array_last(&timeline->series)->process, call->thread, "Thread %u", call->thread))
            return -1;
    return 0;
}

static void write_kilobytes(struct events *events, const char *name, int64_t ns, uint64_t bytes)
{
    event_counter(events, PHRASE(name), ns);
    event_real(events, "KB", (double)bytes / 1024);
    event_end(events);
}

static void write_memory_sample(const struct series *series, size_t index, struct events *events)
{
    const struct memory_sample *sample = (const struct memory_sample *)series->item + index;
    static const char *const of_process[] = {"APP/DDR", "APP/HBM", "APP/Memory"};
    static const char *const of_device[] = {"Device/DDR", "Device/HBM", "Device/Memory"};
    const char *const *names = sample->scope == MEMORY_OF_PROCESS ? of_process : of_device;
    write_kilobytes(events, names[0], sample->ns, sample->ddr_bytes);
    write_kilobytes(events, names[1], sample->ns, sample->hbm_bytes);
    write_kilobytes(events, names[2], sample->ns, sample->ddr_bytes + sample->hbm_bytes);
}

/* The series runs over the events of all devices. */
static void write_memory_event(const struct series *series, size_t index, struct events *events)
{
    const struct memory_event *event = (const struct memory_event *)series->item + index;
    if (event->device_id != ((const struct memory_peak *)series->context)->device_id)
        return;
    write_kilobytes(events, "GE/Allocated", event->ns, event->totals.allocated_bytes);
    write_kilobytes(events, "GE/Reserved", event->ns, event->totals.reserved_bytes);
}

int add_memory(const struct model *model, struct timeline *timeline)
{
    array_each(device, &model->devices) {
        const struct memory_peak *peak = memory_peak_find(model, device->id, PEAK_ALLOCATED);
        struct series samples = {
            .count = device->memory.samples.count, .write = write_memory_sample, .item = device->memory.samples.at};
        struct series events = {.count = peak ? model->memory.events.count : 0,
                                .write = write_memory_event,
                                .context = peak,
                                .item = model->memory.events.at};
        if (add_series(model, timeline, device, PROCESS_MEMORY, "NPU MEM", samples) ||
            add_series(model, timeline, device, PROCESS_MEMORY, "NPU MEM", events))
            return -1;
    }
    return 0;
}
