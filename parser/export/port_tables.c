/* The tables that sum up the traffic of each network port: nic and roce. */
#include "parser/export/usage.h"

struct port_sums {
    uint32_t device_id, port;
    int64_t last_ns;
    double speed; /* the last that was known */
    double samples, samples_with_speed;
    struct way_sums {
        double packet_rate, speed_share;
        double growth[PORT_TOTALS];
    } ways[PORT_WAYS];
};
typedef ARRAY(struct port_sums) port_sums_array;

static void add_to_sums(struct port_sums *sums, int64_t ns, const double *values)
{
    bool has_speed = values[PORT_SPEED] > 0;
    if (has_speed || !sums->samples)
        sums->speed = values[PORT_SPEED];
    sums->last_ns = ns;
    sums->samples++;
    sums->samples_with_speed += has_speed;
    for (size_t way = 0; way < PORT_WAYS; way++) {
        sums->ways[way].packet_rate += values[PORT_VALUE(way, WAY_PACKET_RATE)];
        if (has_speed)
            sums->ways[way].speed_share += values[PORT_VALUE(way, WAY_SPEED_SHARE)];
        for (size_t i = 0; i < PORT_TOTALS; i++)
            sums->ways[way].growth[i] += values[PORT_VALUE(way, WAY_GROWTH + i)];
    }
}

/* An idle port has no errors; one that has errors and no sound packet has no rate of them. */
static double percent_of_packets(const struct way_sums *way, enum port_total total)
{
    if (way->growth[total] == 0)
        return 0;
    return way->growth[TOTAL_PACKETS] > 0 ? 100 * way->growth[total] / way->growth[TOTAL_PACKETS] : NAN;
}

static void write_port(const struct table *table, size_t index, struct row *row)
{
    const struct port_sums *sums = &((const port_sums_array *)table->context)->at[index];
    cell_uint(row, sums->device_id);
    cell_instant(row, sums->last_ns);
    cell_real(row, sums->speed, ONE_TO_THREE_DECIMALS);
    for (const struct way_sums *way = sums->ways; way < sums->ways + PORT_WAYS; way++) {
        double percent = sums->samples_with_speed > 0 ? 100 * way->speed_share / sums->samples_with_speed : NAN;
        cell_real(row, percent, ONE_TO_THREE_DECIMALS);
        cell_real(row, way->packet_rate / sums->samples, ONE_TO_THREE_DECIMALS);
        cell_real(row, percent_of_packets(way, TOTAL_ERRORS), ONE_TO_THREE_DECIMALS);
        cell_real(row, percent_of_packets(way, TOTAL_DROPPED), ONE_TO_THREE_DECIMALS);
    }
    cell_uint(row, sums->port);
}

static int add_ports(struct store *store, port_sums_array *rows, const struct device *device, enum sampler sampler)
{
    struct port_sums ports[MOST_UNITS] = {0};
    array_each(sample, &device->samples.of[sampler])
        add_to_sums(&ports[sample->unit], sample->ns, sample_values(&device->samples, sample));
    for (uint32_t port = 0; port < MOST_UNITS; port++) {
        ports[port].device_id = device->id;
        ports[port].port = port;
        if (ports[port].samples > 0 && array_add(store, rows, ports[port]))
            return -1;
    }
    return 0;
}

static int port_table(const struct model *model, struct table *table, const char *name, enum sampler sampler)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("Timestamp(us)", INSTANT),
        COLUMN("Bandwidth(MB/s)", REAL),
        COLUMN("Rx Bandwidth efficiency(%)", PERCENT),
        COLUMN("rxPacket/s", REAL),
        COLUMN("rxError rate(%)", PERCENT),
        COLUMN("rxDropped rate(%)", PERCENT),
        COLUMN("Tx Bandwidth efficiency(%)", PERCENT),
        COLUMN("txPacket/s", REAL),
        COLUMN("txError rate(%)", PERCENT),
        COLUMN("txDropped rate(%)", PERCENT),
        COLUMN("funcId", ID),
    };
    port_sums_array *rows = store_alloc(model->store, 1, sizeof *rows);
    if (!rows)
        return -1;
    array_each(device, &model->devices)
        if (add_ports(model->store, rows, device, sampler))
            return -1;
    *table =
        (struct table){.form = FORM(name, columns), .row_count = rows->count, .write_row = write_port, .context = rows};
    return 0;
}

int nic_table(const struct model *model, struct table *table)
{
    return port_table(model, table, "nic", SAMPLER_NIC);
}

int roce_table(const struct model *model, struct table *table)
{
    return port_table(model, table, "roce", SAMPLER_ROCE);
}
