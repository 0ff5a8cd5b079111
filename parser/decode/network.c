/*
 * The samplers of a device's network ports, which are lines of text. NIC and RoCE are from the vendor's published
 * parser and manual, and the network device's counters from its collector; all unconfirmed.
 */
#include "common/text.h"
#include "parser/decode/sampling.h"

/* The one title that is known of the line which may open a stream or a slice. */
#define PORT_TITLE "rxPacket/s"

/* The speed is in megabits a second, whatever the vendor's tables call it. It takes a megabit for 2^20 bits. */
#define BYTES_OF_MEGABIT (MEGABYTE / 8)

enum { RATE_DECIMALS = 3, RATE_UNITS = 1000 };

struct port_line {
    uint64_t time, port;
    double speed;
    struct {
        double packet_rate, byte_rate;
        uint64_t totals[PORT_TOTALS];
    } ways[PORT_WAYS];
};

struct ports {
    struct sampling *sampling;
    enum sampler sampler;
    struct port_history {
        bool is_known;
        struct port_line line;
    } last[MOST_UNITS];
};

static bool next_rate(const char **cursor, double *rate)
{
    uint64_t units;
    if (!next_fixed(cursor, RATE_DECIMALS, &units))
        return false;
    *rate = (double)units / RATE_UNITS;
    return true;
}

/* Linux gives -1 for the speed of a link that is down, which may be printed with or without its sign. */
static bool next_speed(const char **cursor, double *speed)
{
    uint64_t number;
    *cursor += strspn(*cursor, " \t");
    bool is_negative = **cursor == '-';
    *cursor += is_negative;
    if (!scan_u64(cursor, &number) || (is_negative && number != 1))
        return false;
    *speed = is_negative || number >= UINT32_MAX ? NAN : (double)number;
    return true;
}

static bool parse_port_line(const char *cursor, struct port_line *line)
{
    if (!next_link_time(&cursor, &line->time) || !next_speed(&cursor, &line->speed))
        return false;
    for (size_t way = 0; way < PORT_WAYS; way++) {
        if (!next_rate(&cursor, &line->ways[way].packet_rate) || !next_rate(&cursor, &line->ways[way].byte_rate))
            return false;
        for (size_t i = 0; i < PORT_TOTALS; i++)
            if (!next_u64(&cursor, &line->ways[way].totals[i]))
                return false;
    }
    /* The oldest drivers name no port. The newest add its kind, which no output has. */
    uint64_t kind;
    line->port = 0;
    if (next_u64(&cursor, &line->port))
        next_u64(&cursor, &kind);
    return !skip_words(&cursor, 1);
}

/* Totals start again when a port is reset, and then nothing is known of the time between two lines. */
static bool totals_go_on(const struct port_line *before, const struct port_line *now)
{
    for (size_t way = 0; way < PORT_WAYS; way++)
        for (size_t i = 0; i < PORT_TOTALS; i++)
            if (now->ways[way].totals[i] < before->ways[way].totals[i])
                return false;
    return true;
}

static double share_of_packets(const uint64_t totals[PORT_TOTALS], enum port_total total)
{
    return totals[TOTAL_PACKETS] ? (double)totals[total] / (double)totals[TOTAL_PACKETS] : 0;
}

static int add_port_sample(struct ports *ports, int64_t ns, const struct port_line *line)
{
    struct port_history *last = &ports->last[line->port];
    bool has_interval = last->is_known && totals_go_on(&last->line, line);
    double values[PORT_VALUES] = {[PORT_SPEED] = line->speed};
    for (size_t way = 0; way < PORT_WAYS; way++) {
        const uint64_t *totals = line->ways[way].totals;
        double *of_way = values + PORT_VALUE(way, 0);
        of_way[WAY_PACKET_RATE] = line->ways[way].packet_rate;
        of_way[WAY_BYTE_RATE] = line->ways[way].byte_rate;
        of_way[WAY_SPEED_SHARE] = line->speed > 0 ? of_way[WAY_BYTE_RATE] / (line->speed * BYTES_OF_MEGABIT) : NAN;
        of_way[WAY_ERROR_SHARE] = share_of_packets(totals, TOTAL_ERRORS);
        of_way[WAY_DROPPED_SHARE] = share_of_packets(totals, TOTAL_DROPPED);
        for (size_t i = 0; i < PORT_TOTALS; i++) {
            of_way[WAY_TOTALS + i] = (double)totals[i];
            if (has_interval)
                of_way[WAY_GROWTH + i] = (double)(totals[i] - last->line.ways[way].totals[i]);
        }
    }
    *last = (struct port_history){.is_known = true, .line = *line};
    return sample_add(ports->sampling, ports->sampler, ns, (uint32_t)line->port, values, PORT_VALUES);
}

static int decode_port_line(void *context, struct reader *reader, char *text)
{
    struct port_line line;
    if (strstr(text, PORT_TITLE)) {
        reader_skip(reader);
        return 0;
    }
    if (!parse_port_line(text, &line))
        return reader_reject_line(reader, "a time, a speed, six numbers for each direction, and a port");
    if (!reader_check_below(reader, "port", line.port, MOST_UNITS))
        return 0;
    int64_t ns = sample_time(reader, DEVICE_MONOTONIC_NS, line.time);
    if (ns == NO_TIME)
        return 0;
    reader_use(reader);
    return add_port_sample(context, ns, &line);
}

static int decode_ports(struct sampling *sampling, const char *stem, enum sampler sampler)
{
    struct ports ports = {.sampling = sampling, .sampler = sampler};
    return read_lines(folder_source(sampling->folder, stem), decode_port_line, &ports);
}

int decode_nic(struct sampling *sampling)
{
    return decode_ports(sampling, "nic.data", SAMPLER_NIC);
}

int decode_roce(struct sampling *sampling)
{
    return decode_ports(sampling, "roce.data", SAMPLER_ROCE);
}

/* The host reads these totals through the management library, so their time is the host's. */
struct netdev {
    struct sampling *sampling;
    struct last_sample last;
    uint64_t totals[NETDEV_COUNTERS];
};

static int decode_netdev_line(void *context, struct reader *reader, char *line)
{
    struct netdev *netdev = context;
    const char *cursor = line;
    uint64_t time, totals[NETDEV_COUNTERS];
    bool is_sound = next_u64(&cursor, &time);
    for (size_t i = 0; is_sound && i < NETDEV_COUNTERS; i++)
        is_sound = next_u64(&cursor, &totals[i]);
    if (!is_sound || skip_words(&cursor, 1))
        return reader_reject_line(reader, "a time and 15 counters");
    int64_t ns = sample_time(reader, HOST_MONOTONIC_NS, time);
    if (ns == NO_TIME)
        return 0;
    reader_use(reader);
    int64_t interval_ns = sample_interval(&netdev->last, reader, ns);
    double values[NETDEV_VALUES];
    for (size_t i = 0; i < NETDEV_COUNTERS; i++) {
        bool was_reset = totals[i] < netdev->totals[i];
        values[i] = was_reset ? NAN : (double)(totals[i] - netdev->totals[i]);
        netdev->totals[i] = totals[i];
    }
    if (!interval_ns)
        return 0;
    values[NETDEV_MAC_SENT_RATE] = per_second(values[NETDEV_MAC_SENT_BYTES], interval_ns);
    values[NETDEV_MAC_RECEIVED_RATE] = per_second(values[NETDEV_MAC_RECEIVED_BYTES], interval_ns);
    values[NETDEV_NIC_SENT_RATE] = per_second(values[NETDEV_NIC_SENT_BYTES], interval_ns);
    values[NETDEV_NIC_RECEIVED_RATE] = per_second(values[NETDEV_NIC_RECEIVED_BYTES], interval_ns);
    return sample_add(netdev->sampling, SAMPLER_NETDEV, ns, 0, values, NETDEV_VALUES);
}

int decode_netdev(struct sampling *sampling)
{
    struct netdev netdev = {.sampling = sampling};
    return read_lines(folder_source(sampling->folder, "netdev_stats.data"), decode_netdev_line, &netdev);
}
