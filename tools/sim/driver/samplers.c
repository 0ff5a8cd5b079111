/* Channels that speak by the clock rather than by task. Those whose payload is not published stay silent. */
#include <inttypes.h>
#include <stdio.h>

#include "tools/sim/driver/driver.h"

static void (*_Atomic current_observer)(const struct vnpu_sample *sample);

void vnpu_observe(void (*observer)(const struct vnpu_sample *sample))
{
    current_observer = observer;
}

/* One round of a sampler. */
struct round {
    struct channel *channel;
    const char *sampler;
    uint64_t time_ns, since_start_us, period_us, seed;
};

static void observe(const struct round *round, struct vnpu_sample sample)
{
    void (*observer)(const struct vnpu_sample *) = current_observer;
    sample.device = round->channel->device->id;
    sample.sampler = round->sampler;
    sample.time_ns = round->time_ns;
    if (observer)
        observer(&sample);
}

/* Passes a value through, and gives it to the observer that writes the ground truth. */
static uint64_t tell(const struct round *round, uint32_t unit, const char *metric, uint64_t value)
{
    observe(round, (struct vnpu_sample){.unit = unit, .metric = metric, .value = value});
    return value;
}

static uint64_t about(const struct round *round, uint64_t value, uint64_t position)
{
    return vnpu_jitter(value, 150, vnpu_hash(round->seed, position));
}

/* HBM and DDR count transfers of 32 bytes. */
static void sample_bandwidth(const struct round *round)
{
    enum { UNITS = 4, HBM_BYTES = 24, DDR_BYTES = 20, HBM_READS_PER_US = 3000, DDR_READS_PER_US = 200 };
    const struct vnpu_pmu *asked = &round->channel->request.counted[0];
    bool is_hbm = round->channel->id == CHANNEL_HBM;
    for (uint32_t i = 0; i < UNITS * asked->count; i++) {
        uint32_t unit = i / asked->count, writes = asked->events[i % asked->count];
        uint64_t usual = round->period_us * (is_hbm ? HBM_READS_PER_US : DDR_READS_PER_US) / (1 + writes);
        uint64_t count = tell(round, unit, writes ? "writes" : "reads", about(round, usual, i));
        char record[HBM_BYTES];
        if (is_hbm) {
            enum { TIME_AT = 0, COUNT_AT = 8, EVENT_AT = 16, STACK_AT = 20 };
            put_u64(record, TIME_AT, round->since_start_us);
            put_u64(record, COUNT_AT, count);
            put_u32(record, EVENT_AT, writes);
            put_u32(record, STACK_AT, unit);
        } else {
            const uint32_t words[] = {(uint32_t)round->since_start_us, (uint32_t)count, writes, unit, UINT32_MAX};
            memcpy(record, words, DDR_BYTES);
        }
        channel_deliver(round->channel, record, is_hbm ? HBM_BYTES : DDR_BYTES);
    }
}

static void sample_llc(const struct round *round)
{
    static const struct {
        uint8_t read_event, per_us;
        const char *metric;
    } counts[] = {
        {0x00, 20, "lines"},    {0x01, 10, "lines"}, {0x02, 9, "hits"},      {0x13, 6, "hits"},
        {0x20, 25, "requests"}, {0x22, 8, "hits"},   {0x34, 15, "requests"}, {0x36, 7, "hits"},
    };
    enum { TIME_AT = 0, COUNT_AT = 8, EVENT_AT = 16, CACHE_AT = 20, FIRST_DIRECTED = 2 };
    /* The 910B has two caches, the 310B one, and the others four. */
    uint32_t caches = 4;
    if (vnpu_chip()->has_stars && !vnpu_chip()->has_wide_ids)
        caches = vnpu_chip()->splits_cores ? 2 : 1;
    for (uint32_t i = 0; i < caches * COUNT_OF(counts); i++) {
        uint32_t cache = i / COUNT_OF(counts), k = i % COUNT_OF(counts);
        uint64_t count = about(round, round->period_us * counts[k].per_us, i);
        char record[24];
        put_u64(record, TIME_AT, round->since_start_us);
        put_u64(record, COUNT_AT, tell(round, cache, counts[k].metric, count));
        /* But for the first two, an event of writing is that of reading plus 1. */
        put_u32(record, EVENT_AT, counts[k].read_event + (round->channel->request.writes && k >= FIRST_DIRECTED));
        put_u32(record, CACHE_AT, cache);
        channel_deliver(round->channel, record, sizeof record);
    }
}

/* The link samplers and the PMU give the device's uptime, where the others count from their start. */
static uint64_t uptime_ns(const struct round *round)
{
    return device_uptime_ns(round->channel->device->id, round->time_ns);
}

static void sample_pcie(const struct round *round)
{
    static const char *const metrics[] = {"tx_posted", "tx_non_posted", "tx_completion", "tx_latency",
                                          "rx_posted", "rx_non_posted", "rx_completion"};
    char record[96] = {0};
    put_u64(record, 0, uptime_ns(round));
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        uint32_t mean = (uint32_t)tell(round, 0, metrics[i], about(round, 400 + 100 * i, i));
        const uint32_t triple[] = {mean / 2, mean * 2, mean};
        memcpy(record + 12 + i * sizeof triple, triple, sizeof triple);
    }
    channel_deliver(round->channel, record, sizeof record);
}

static void sample_hccs(const struct round *round)
{
    static const char title[] = "timestamp tx_amount rx_amount\n";
    if (!round->channel->samples)
        channel_deliver(round->channel, title, sizeof title - 1);
    uint64_t sent = tell(round, 0, "sent_bytes", round->since_start_us * 9000);
    uint64_t received = tell(round, 0, "received_bytes", round->since_start_us * 8000);
    char line[80];
    int length =
        snprintf(line, sizeof line, "%" PRIu64 ": %" PRIu64 " %" PRIu64 "\n", uptime_ns(round), sent, received);
    channel_deliver(round->channel, line, (size_t)length);
}

/*
 * A line for the one port: its speed in megabits, then of each direction two rates and four totals, then the port and
 * its kind. The totals are old, as on a machine that has been up for long, and need more than 32 bits.
 */
static void sample_port(const struct round *round)
{
    enum { MEGABITS = 200000, OLD_PACKETS = 3000000, PACKETS_AN_ERROR = 1000, PACKETS_A_DROP = 250 };
    static const char title[] = "timestamp bandwidth rxPacket/s rxByte/s rxPackets rxBytes rxErrors rxDropped "
                                "txPacket/s txByte/s txPackets txBytes txErrors txDropped funcId typeId\n";
    static const char *const metrics[2][4] = {
        {"received_packets", "received_bytes", "received_errors", "received_dropped"},
        {"sent_packets", "sent_bytes", "sent_errors", "sent_dropped"}};
    bool is_roce = round->channel->id == CHANNEL_ROCE;
    uint64_t packet_bytes = is_roce ? 4096 : 1500;
    if (!round->channel->samples)
        channel_deliver(round->channel, title, sizeof title - 1);
    char line[400];
    size_t length = (size_t)snprintf(line, sizeof line, "%" PRIu64 ": %d", uptime_ns(round), MEGABITS);
    for (size_t sends = 0; sends < 2; sends++) {
        uint64_t packets_a_ms = (is_roce ? 2000 : 100) * (1 + sends);
        uint64_t packets = OLD_PACKETS + round->since_start_us / 1000 * packets_a_ms;
        const uint64_t totals[] = {packets, packets * packet_bytes, packets / PACKETS_AN_ERROR,
                                   packets / PACKETS_A_DROP};
        length += (size_t)snprintf(line + length, sizeof line - length, " %" PRIu64 " %" PRIu64, packets_a_ms * 1000,
                                   packets_a_ms * 1000 * packet_bytes);
        for (size_t i = 0; i < COUNT_OF(totals); i++)
            length += (size_t)snprintf(line + length, sizeof line - length, " %" PRIu64,
                                       tell(round, 0, metrics[sends][i], totals[i]));
    }
    length += (size_t)snprintf(line + length, sizeof line - length, " 0 0\n");
    channel_deliver(round->channel, line, length);
}

/* A line for each engine: its group, type and id; its time, frames and utilization so far; then those of the period. */
static void sample_media(const struct round *round)
{
    enum { ENGINES = 2, JPEG_DECODER = 1, FRAME_US = 500 };
    static const char title[] = "timestamp dvpp_id engine_type engine_id all_time all_frame all_utilization proc_time "
                                "proc_frame proc_utilization last_time last_frame\n";
    if (!round->channel->samples)
        channel_deliver(round->channel, title, sizeof title - 1);
    for (uint32_t engine = 0; engine < ENGINES; engine++) {
        uint64_t percent = 10 * (uint64_t)(1 + engine), period_us = round->period_us * percent / 100;
        uint64_t busy_us = tell(round, engine, "busy_us", round->since_start_us * percent / 100);
        char line[200];
        int length = snprintf(
            line, sizeof line,
            "%" PRIu64 ": 0 %d %u %" PRIu64 " %" PRIu64 " %" PRIu64 "%% %" PRIu64 " %" PRIu64 " %" PRIu64 "%% %d 1\n",
            uptime_ns(round), JPEG_DECODER, engine, busy_us, tell(round, engine, "frames", busy_us / FRAME_US), percent,
            period_us, period_us / FRAME_US, percent, FRAME_US);
        channel_deliver(round->channel, line, (size_t)length);
    }
}

/* Where the scheduler's CPU was, and a pair of event and count for each event that was asked for. */
static void sample_ts_cpu(const struct round *round)
{
    enum { ADDRESS_AT = 176, TIME_AT = 184, PAIRS_AT = 192, MOST_PAIRS = 7, FIRST_ADDRESS = 0x4000, ADDRESSES = 3 };
    const struct vnpu_pmu *asked = &round->channel->request.counted[0];
    uint32_t address = FIRST_ADDRESS + 4 * (uint32_t)(round->seed % ADDRESSES);
    char record[304] = {0};
    put_u32(record, 0, 0xabababab);
    put_u64(record, ADDRESS_AT, address);
    put_u64(record, TIME_AT, uptime_ns(round));
    for (size_t i = 0; i < MIN(asked->count, MOST_PAIRS); i++) {
        const uint64_t pair[] = {asked->events[i], about(round, round->period_us * 300 * (1 + i), i)};
        observe(round, (struct vnpu_sample){.unit = address, .event = asked->events[i], .value = pair[1]});
        memcpy(record + PAIRS_AT + i * sizeof pair, pair, sizeof pair);
    }
    channel_deliver(round->channel, record, sizeof record);
}

static void sample_memory(const struct round *round)
{
    enum { FIRMWARE_BYTES = 300 << 20, TIME_AT = 0, SCOPE_AT = 4, DDR_AT = 16, HBM_AT = 24 };
    const struct vnpu_memory *memory = &round->channel->device->memory;
    bool whole_device = round->channel->id == CHANNEL_DEVICE_MEMORY;
    uint64_t bytes = memory->application_bytes;
    if (whole_device)
        bytes += memory->others_bytes + FIRMWARE_BYTES;
    char record[32] = {0};
    put_u32(record, TIME_AT, (uint32_t)round->since_start_us);
    put_u32(record, SCOPE_AT, whole_device);
    if (vnpu_chip()->has_hbm)
        put_u64(record, HBM_AT, tell(round, 0, "hbm_bytes", bytes));
    else
        put_u64(record, DDR_AT, tell(round, 0, "ddr_bytes", bytes));
    channel_deliver(round->channel, record, sizeof record);
}

static void sample_modules(const struct round *round)
{
    enum { HCCL = 3, RUNTIME = 7, APP = 33, MODULE_AT = 0, HOST_TIME_AT = 8, BYTES_AT = 16, KB = 1024 };
    uint64_t total = round->channel->device->memory.application_bytes, sixteenth = total / 16 / KB * KB;
    const uint64_t modules[][2] = {{HCCL, 2 * sixteenth}, {RUNTIME, sixteenth}, {APP, total - 3 * sixteenth}};
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        char record[24];
        put_u64(record, MODULE_AT, modules[i][0]);
        put_u64(record, HOST_TIME_AT,
                round->channel->request.host_cycles ? vnpu_cycles_at(round->time_ns) : round->time_ns);
        put_u64(record, BYTES_AT, tell(round, (uint32_t)modules[i][0], "reserved_bytes", modules[i][1]));
        channel_deliver(round->channel, record, sizeof record);
    }
}

static void sample_core(const struct round *round, struct vnpu_pmu pmu, uint32_t core, bool on_cube)
{
    enum { FROM_DEVICE = 1, COUNTERS_AT = 8 };
    /* These follow the counters. */
    enum { CYCLES_AT = 0, TIME_AT = 8, COUNT_AT = 16, CORE_AT = 17, TAIL_BYTES = 24 };
    pmu.cycles = tell(round, core, "cycles", about(round, round->period_us * vnpu_chip()->core_mhz * 7 / 10, core));
    count_events(&pmu, on_cube, (struct vnpu_load){.compute = 550, .memory = 450}, vnpu_hash(round->seed, core));
    for (uint32_t i = 0; i < pmu.count; i++)
        observe(round, (struct vnpu_sample){.unit = core, .event = pmu.events[i], .value = pmu.counters[i]});
    char record[COUNTERS_AT + sizeof pmu.counters + TAIL_BYTES] = {FROM_DEVICE};
    size_t counter_bytes = core_counters() * sizeof *pmu.counters;
    char *tail = record + COUNTERS_AT + counter_bytes;
    memcpy(record + COUNTERS_AT, pmu.counters, counter_bytes);
    put_u64(tail, CYCLES_AT, pmu.cycles);
    put_u64(tail, TIME_AT, uptime_ns(round));
    put_u8(tail, COUNT_AT, (uint8_t)pmu.count);
    put_u8(tail, CORE_AT, (uint8_t)core);
    channel_deliver(round->channel, record, COUNTERS_AT + counter_bytes + TAIL_BYTES);
}

static void sample_cores(const struct round *round)
{
    const struct request *request = &round->channel->request;
    const struct vnpu_chip *chip = vnpu_chip();
    uint32_t first_vector_core = chip->has_wide_ids ? 36 : 25;
    for (uint32_t core = 0; request->counted[0].count && core < chip->cube_cores; core++)
        sample_core(round, request->counted[0], core, true);
    for (uint32_t core = 0; request->counted[1].count && chip->splits_cores && core < chip->vector_cores; core++)
        sample_core(round, request->counted[1], first_vector_core + core, false);
}

/* Of twenty values for each die, only the one that the vendor's parser shows is filled: the frequency asked for. */
static void sample_power(const struct round *round)
{
    enum { DIES = 2, KIND = 29, ROLLING_SHIFT = 6, DIE_SHIFT = 10, MAGIC = 0x6BD3, TICK_AT = 8, CORE_MHZ_AT = 46 };
    for (uint32_t die = 0; die < DIES; die++) {
        char record[64] = {0};
        put_u16(record, 0, (uint16_t)(die << DIE_SHIFT | round->channel->rolling++ % 16 << ROLLING_SHIFT | KIND));
        put_u16(record, 2, MAGIC);
        put_u64(record, TICK_AT, vnpu_tick_at(round->channel->device->id, round->time_ns));
        put_u16(record, CORE_MHZ_AT, (uint16_t)tell(round, die, "core_mhz", vnpu_chip()->core_mhz));
        channel_deliver(round->channel, record, sizeof record);
    }
}

static void sample_unified_bus(const struct round *round)
{
    enum { PORTS = 2, PORT_AT = 4, TIME_AT = 8, VALUES_AT = 16 };
    static const char *const metrics[] = {
        "udma_rx",    "udma_tx",      "rx_bandwidth",   "rx_packet_rate", "rx_bytes",   "rx_packets", "rx_errors",
        "rx_dropped", "tx_bandwidth", "tx_packet_rate", "tx_bytes",       "tx_packets", "tx_errors",  "tx_dropped"};
    for (uint32_t port = 0; port < PORTS; port++) {
        char record[128] = {0};
        put_u16(record, PORT_AT, (uint16_t)port);
        put_u64(record, TIME_AT, round->since_start_us);
        for (size_t i = 0; i < COUNT_OF(metrics); i++)
            put_u64(record, VALUES_AT + 8 * i,
                    tell(round, port, metrics[i], about(round, 1000 * (i + 1), i * PORTS + port)));
        channel_deliver(round->channel, record, sizeof record);
    }
}

static void sample_os(const struct round *round)
{
    os_samplers_send(round->channel, round->since_start_us);
}

/* The channel opens with history: the cores idled at half speed, and came up before the start. */
static void send_frequency_history(struct channel *channel)
{
    uint64_t now = vnpu_tick_at(channel->device->id, channel->started_ns), second = vnpu_chip()->tick_khz * 1000ULL;
    enum { COUNT_AT = 0, ENTRIES_AT = 8 };
    const struct {
        uint64_t tick, mhz;
    } entries[] = {{now - 60 * second, vnpu_chip()->core_mhz / 2},
                   {now - 30 * second, settings()->running_mhz ? settings()->running_mhz : vnpu_chip()->core_mhz}};
    char record[888] = {0};
    put_u32(record, COUNT_AT, COUNT_OF(entries));
    memcpy(record + ENTRIES_AT, entries, sizeof entries);
    channel_deliver(channel, record, sizeof record);
}

/* Word k of the raw stream holds k in its low 48 bits, under the channel and the device. */
static void send_raw(struct channel *channel, uint64_t until)
{
    uint64_t words[8192], label = (uint64_t)channel->device->id << 56 | (uint64_t)channel->id << 48;
    while (channel->samples < until) {
        size_t skipped = channel->samples % 8, length = MIN(until - channel->samples, sizeof words - skipped);
        for (size_t i = 0; i * 8 < skipped + length; i++)
            words[i] = label | (channel->samples / 8 + i);
        channel_deliver(channel, (char *)words + skipped, length);
        channel->samples += length;
    }
}

static void run_raw(struct channel *channel, uint64_t now_ns)
{
    enum { PERIOD_MS = 4 };
    uint64_t due = (now_ns - channel->started_ns) / 1000 * (uint64_t)settings()->raw_mb_per_s;
    uint64_t limit = (uint64_t)settings()->raw_limit_bytes;
    /* A device is never descheduled, but this thread can be: it catches up at twice the rate, not in one burst. */
    uint64_t most = channel->samples + (uint64_t)settings()->raw_mb_per_s * 2 * PERIOD_MS * 1000;
    send_raw(channel, MIN(MIN(due, most), limit));
    channel->next_sample_ns =
        channel->samples < limit ? (now_ns / NS_PER_MS / PERIOD_MS + 1) * PERIOD_MS * NS_PER_MS : NEVER;
}

static const struct sampler {
    uint32_t channel;
    const char *name;
    void (*sample)(const struct round *round);
} samplers[] = {
    {CHANNEL_HBM, "hbm", sample_bandwidth},
    {CHANNEL_DDR, "ddr", sample_bandwidth},
    {CHANNEL_LLC, "llc", sample_llc},
    {CHANNEL_PCIE, "pcie", sample_pcie},
    {CHANNEL_HCCS, "hccs", sample_hccs},
    {CHANNEL_NIC, "nic", sample_port},
    {CHANNEL_ROCE, "roce", sample_port},
    {CHANNEL_MEDIA, "dvpp", sample_media},
    {CHANNEL_TS_CPU, "ts_cpu", sample_ts_cpu},
    {CHANNEL_APP_MEMORY, "app_memory", sample_memory},
    {CHANNEL_DEVICE_MEMORY, "device_memory", sample_memory},
    {CHANNEL_MODULE_MEMORY, "module_memory", sample_modules},
    {CHANNEL_CORE_PMU, "pmu", sample_cores},
    {CHANNEL_FFTS_BY_SAMPLE, "pmu", sample_cores},
    {CHANNEL_SOC_SAMPLERS, "power", sample_power},
    {CHANNEL_OS_SAMPLERS, "os", sample_os},
    {CHANNEL_UNIFIED_BUS, "ub", sample_unified_bus},
};

void sampler_run(struct channel *channel, uint64_t now_ns)
{
    uint64_t period_ns = channel->request.period_ms * NS_PER_MS;
    channel->next_sample_ns = NEVER;
    if (channel->is_raw) {
        run_raw(channel, now_ns);
        return;
    }
    for (size_t i = 0; period_ns && i < COUNT_OF(samplers); i++) {
        if (samplers[i].channel != channel->id)
            continue;
        /* Samples keep their schedule however late this thread is. */
        for (; channel->started_ns + (channel->samples + 1) * period_ns <= now_ns; channel->samples++) {
            uint64_t since_ns = (channel->samples + 1) * period_ns;
            samplers[i].sample(&(struct round){
                .channel = channel,
                .sampler = samplers[i].name,
                .time_ns = channel->started_ns + since_ns,
                .since_start_us = since_ns / 1000,
                .period_us = period_ns / 1000,
                .seed = vnpu_hash(channel->device->id << 8 | channel->id, channel->samples),
            });
        }
        /* Samplers wake together, on multiples of their period. */
        channel->next_sample_ns = (now_ns / period_ns + 1) * period_ns;
    }
}

void sampler_begin(struct channel *channel)
{
    if (channel->id == CHANNEL_FREQUENCY && !channel->is_raw && settings()->frequency_history)
        send_frequency_history(channel);
    sampler_run(channel, channel->started_ns);
}

void sampler_end(struct channel *channel)
{
    enum { WHOLE_RECORDS = 256 };
    if (channel->is_raw)
        send_raw(channel, MIN((channel->samples + WHOLE_RECORDS - 1) / WHOLE_RECORDS * WHOLE_RECORDS,
                              (uint64_t)settings()->raw_limit_bytes));
    else
        sampler_run(channel, vnpu_now_ns());
}
