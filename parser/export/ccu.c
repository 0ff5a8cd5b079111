/* The tables of a 950's links, which are its CCUs and its Unified Bus, and the timeline's process CCU. */
#include "parser/export/offloads.h"
#include "parser/export/usage.h"

static size_t count_ports(const struct device *device)
{
    return device->samples.of[SAMPLER_UB].count;
}

static void write_port(const struct table *table, size_t index, struct row *row)
{
    const struct samples *samples = &device_row_begin(table, &index, row)->samples;
    const struct sample *sample = &samples->of[SAMPLER_UB].at[index];
    cell_uint(row, sample->unit);
    cell_instant(row, sample->ns);
    cell_real(row, sample_values(samples, sample)[0], UP_TO_THREE_DECIMALS);
    cell_real(row, sample_values(samples, sample)[1], UP_TO_THREE_DECIMALS);
}

int ub_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("PortId", ID),
        COLUMN("TimeStamp", INSTANT),
        COLUMN("UBRxPortBandWidth(MB/s)", REAL),
        COLUMN("UBTxPortBandWidth(MB/s)", REAL),
    };
    *table = (struct table){.form = FORM("ub", columns), .write_row = write_port};
    return table_of_devices(model, table, count_ports);
}

static size_t count_channels(const struct device *device)
{
    return device->samples.of[SAMPLER_CCU_CHANNEL].count;
}

static void write_channel(const struct table *table, size_t index, struct row *row)
{
    static const unsigned delay_of_column[] = {CCU_LEAST_DELAY, CCU_MOST_DELAY, CCU_MEAN_DELAY};
    const struct device *device = device_row_begin(table, &index, row);
    const struct sample *sample = &device->samples.of[SAMPLER_CCU_CHANNEL].at[index];
    double megabytes_at_one_tick = CCU_PACKET_BYTES / MEGABYTE * (double)device->folder->device_clock.hz;
    cell_uint(row, sample->unit % CCU_CHANNELS);
    cell_instant(row, sample->ns);
    for (size_t i = 0; i < COUNT_OF(delay_of_column); i++) {
        double ticks = sample_values(&device->samples, sample)[delay_of_column[i]];
        cell_real(row, ticks > 0 ? megabytes_at_one_tick / ticks : 0, ONE_TO_THREE_DECIMALS);
    }
}

int ccu_channel_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("Channel Id", ID),
        COLUMN("Timestamp(us)", INSTANT),
        COLUMN("Max Bandwidth(MB/s)", REAL),
        COLUMN("Min Bandwidth(MB/s)", REAL),
        COLUMN("Avg Bandwidth(MB/s)", REAL),
    };
    *table = (struct table){.form = FORM("ccu_channel", columns), .write_row = write_channel};
    return table_of_devices(model, table, count_channels);
}

/* A wait has a row for each rank, the highest first, and a group of loops has one. */
struct mission_rows {
    size_t first;
    const struct device *device;
    const struct ccu_mission *mission;
};
typedef ARRAY(struct mission_rows) mission_rows_array;

static void write_mission_row(const struct table *table, size_t index, struct row *row)
{
    const mission_rows_array *all = table->context;
    const struct mission_rows *rows = &all->at[COUNT_LEADING(known, all, known->first <= index) - 1];
    const struct ccu_mission *mission = rows->mission;
    unsigned rank = mission->is_wait ? CCU_RANKS - 1 - (unsigned)(index - rows->first) : 0;
    cell_uint(row, rows->device->id);
    cell_uint(row, mission->stream);
    cell_uint(row, mission->task);
    cell_uint(row, mission->loop_instruction);
    if (mission->loop_start_ns == NO_TIME)
        cell_unknown(row);
    else
        cell_instant(row, mission->loop_start_ns);
    cell_duration(row, mission->loop_end_ns - mission->loop_start_ns, ONE_TO_THREE_DECIMALS);
    cell_uint(row, mission->wait_instruction);
    cell_uint(row, rank);
    cell_duration(row, ccu_signal_ns(rows->device->folder, mission, rank), ONE_TO_THREE_DECIMALS);
}

int ccu_mission_table(const struct model *model, struct table *table)
{
    static const struct column columns[] = {
        COLUMN("Device_id", ID),
        COLUMN("Stream ID", ID),
        COLUMN("Task Id", ID),
        COLUMN("Instruction ID", ID),
        COLUMN("Instruction Start Time(us)", INSTANT),
        COLUMN("Instruction Duration(us)", TIME),
        COLUMN("Notify Instruction ID", ID),
        COLUMN("Notify Rank ID", ID),
        COLUMN("Notify Duration(us)", TIME),
    };
    mission_rows_array *all = store_alloc(model->store, 1, sizeof *all);
    if (!all)
        return -1;
    *table = (struct table){.form = FORM("ccu_mission", columns), .write_row = write_mission_row, .context = all};
    array_each(device, &model->devices)
        array_each(mission, &device->ccu_missions) {
            if (array_add(model->store, all,
                          (struct mission_rows){.first = table->row_count, .device = device, .mission = mission}))
                return -1;
            table->row_count += mission->is_wait ? CCU_RANKS : 1;
        }
    return 0;
}

static void add_wait_arguments(const struct ccu_mission *mission, const struct ccu_description *description,
                               struct arguments *arguments)
{
    argument_uint(arguments, "Notify Instruction ID", mission->wait_instruction);
    argument_uint(arguments, "Notify Rank ID", mission->last_rank);
    if (!description)
        return;
    argument_uint(arguments, "Die Id", description->die);
    argument_uint(arguments, "Mask", description->mask);
    if (!mission->slowest_delay)
        return;
    argument_uint(arguments, "Maximum Delay Channel", mission->slowest_channel);
    argument_uint(arguments, "Maximum Channel Delay", mission->slowest_delay);
}

static void add_loop_arguments(const struct ccu_mission *mission, const struct ccu_description *description,
                               struct arguments *arguments)
{
    int64_t ns = mission->end_ns - mission->start_ns;
    argument_uint(arguments, "Instruction ID", mission->loop_instruction);
    if (!description)
        return;
    argument_uint(arguments, "Die Id", description->die);
    argument_uint(arguments, "Data Size", description->bytes);
    if (ns > 0 && arguments->in_bytes)
        argument_real(arguments, "Bandwidth (B/s)", (double)description->bytes * NS_PER_SECOND / (double)ns);
    else if (ns > 0)
        argument_real(arguments, "Bandwidth (MB/s)",
                      (double)description->bytes / MEGABYTE * NS_PER_SECOND / (double)ns);
    if (description->reduction == CCU_NO_REDUCTION)
        return;
    argument_text(arguments, "Reduce Op Type",
                  PHRASE(text_or(hccl_name(CCU_REDUCTION, description->reduction), "N/A")));
    argument_text(arguments, "Input Data Type",
                  PHRASE(text_or(hccl_name(HCCL_DATA_TYPE, description->input_type), "N/A")));
    argument_text(arguments, "Output Data Type",
                  PHRASE(text_or(hccl_name(HCCL_DATA_TYPE, description->output_type), "N/A")));
}

void ccu_mission_arguments(const struct model *model, const struct ccu_mission *mission, struct arguments *arguments)
{
    const struct ccu_description *description =
        mission->description == NO_INDEX ? NULL : &model->ccu_descriptions.at[mission->description];
    argument_uint(arguments, "Physic Stream Id", mission->stream);
    argument_uint(arguments, "Task Id", mission->task);
    if (mission->is_wait)
        add_wait_arguments(mission, description, arguments);
    else
        add_loop_arguments(mission, description, arguments);
}

static void write_mission(const struct series *series, size_t index, struct events *events)
{
    const struct ccu_mission *mission = (const struct ccu_mission *)series->item + index;
    struct arguments arguments = {0};
    ccu_mission_arguments(series->context, mission, &arguments);
    event_slice(events, 0, PHRASE(ccu_mission_name(mission)), mission->start_ns, mission->end_ns);
    event_arguments(events, &arguments);
    event_end(events);
}

int add_ccu_missions(const struct model *model, struct timeline *timeline)
{
    array_each(device, &model->devices) {
        if (!device->ccu_missions.count)
            continue;
        struct series series = {.process = model_process(model, timeline, device, PROCESS_CCU, "CCU"),
                                .count = device->ccu_missions.count,
                                .write = write_mission,
                                .context = model,
                                .item = device->ccu_missions.at};
        if (timeline_lane(timeline, series.process, 0, "Communication") || timeline_add(timeline, series))
            return -1;
    }
    return 0;
}
