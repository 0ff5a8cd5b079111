/*
 * The samplers of the system on chip around the cores: stars_soc_profile.data, and the QoS streams of qos.data. Records
 * have the head of a STARS task record. Chips of several dies (the 950) move some fields, named DIE_ here. Every layout
 * is from the vendor's published parser, and unconfirmed.
 */
#include "parser/decode/sampling.h"

enum { SOC_SIZE = 64, SOC_HEAD = 0, SOC_TICK = 8, SOC_ID = 18, SOC_VALUES = 32 };
enum soc_kind { SOC_QOS = 24, SOC_SIO, SOC_TRANSFER = SOC_ACCELERATOR + 1, SOC_BANDWIDTH, SOC_LOW_POWER };
enum { TRANSFER_PA_LINK = 63, TRANSFER_PCIE = 34, LINK_MASK = 0x3f, SIO_COUNTS = 8, SIO_RECEIVED_COUNTS = 4 };
enum { MATA_LEVEL_MASK = 7, BUFFER_LEVEL_SHIFT = 3, BUFFER_LEVEL_MASK = 0xff };
enum { DIE_TRANSFER_WRITTEN = 16, DIE_TRANSFER_READ = 24, DIE_SIO_RECEIVED = 28, DIE_SIO_SENT = 48, DIE_MHZ = 46 };
enum { COMPUTE_DIES = 2 }; /* the others hold the links */
enum { QOS_SIZE = 64, QOS_TICK = 16, QOS_VALUES = 24, DIE_QOS_VALUES = 32, DIE_QOS_STREAMS = 8 };

/* The bits of the head that are a task's type in the task log. */
static uint32_t head_id(const uint8_t *record)
{
    return load_u16(record, SOC_HEAD) >> STARS_SQE_SHIFT;
}

static double value64(const uint8_t *record, unsigned index)
{
    return (double)load_u64(record, SOC_VALUES + 8 * index);
}

/* sample.json names the streams. Where it does not, their positions do. */
static int name_qos_streams(const struct sampling *sampling, size_t most)
{
    struct samples *samples = sampling->samples;
    const char *names = folder_setting(sampling->folder, "qosEvents");
    for (bool named = *names; samples->qos_count < most && (*names || !named); samples->qos_count++) {
        int length = (int)strcspn(names, ",");
        if (named)
            samples->qos_names[samples->qos_count] = store_printf(sampling->store, "%.*s", length, names);
        else
            samples->qos_names[samples->qos_count] = store_printf(sampling->store, "%zu", samples->qos_count);
        if (!samples->qos_names[samples->qos_count])
            return -1;
        names += length + (names[length] == ',');
    }
    return 0;
}

static int add_qos(const struct sampling *sampling, int64_t ns, uint32_t die, const uint8_t *rates, size_t count)
{
    double values[QOS_STREAMS] = {0};
    if (!sampling->samples->qos_count && name_qos_streams(sampling, count))
        return -1;
    for (size_t i = 0; i < count; i++)
        values[i] = load_u32(rates, 4 * i);
    return sample_add(sampling, SAMPLER_QOS, ns, die, values, QOS_STREAMS);
}

static int add_sio(struct sampling *sampling, const struct reader *reader, const uint8_t *record, int64_t ns)
{
    bool has_dies = sampling->traits->has_dies;
    uint32_t link = has_dies ? head_id(record) : load_u16(record, SOC_ID);
    int64_t interval_ns = sample_interval(&sampling->sio[link], reader, ns);
    if (!interval_ns)
        return 0;
    double values[SIO_COUNTS];
    for (unsigned i = 0; i < SIO_COUNTS; i++) {
        size_t offset = SOC_VALUES + 4 * i;
        if (has_dies && i < SIO_RECEIVED_COUNTS)
            offset = DIE_SIO_RECEIVED + 4 * i;
        else if (has_dies)
            offset = DIE_SIO_SENT + 4 * (i - SIO_RECEIVED_COUNTS);
        values[i] = per_second(load_u32(record, offset) / MEGABYTE, interval_ns);
    }
    return sample_add(sampling, SAMPLER_SIO, ns, link, values, SIO_COUNTS);
}

static int add_transfer(const struct sampling *sampling, const uint8_t *record, int64_t ns)
{
    uint32_t link = load_u16(record, SOC_ID) & LINK_MASK;
    if (sampling->traits->has_dies)
        return sample_of(sampling, SAMPLER_PCIE_DIE, ns, head_id(record), (double)load_u64(record, DIE_TRANSFER_READ),
                         (double)load_u64(record, DIE_TRANSFER_WRITTEN));
    if (head_id(record) == TRANSFER_PA_LINK)
        return sample_of(sampling, SAMPLER_PA_LINK, ns, link, value64(record, 0), value64(record, 1));
    return sample_of(sampling, SAMPLER_PCIE_LINK, ns, link, value64(record, 1), value64(record, 0));
}

/* Every die reports, also one that has no link or no AI cores. */
static bool is_of_absent_unit(const uint8_t *record, unsigned kind, bool has_dies)
{
    if (kind == SOC_TRANSFER && has_dies)
        return load_u64(record, DIE_TRANSFER_READ) == UINT64_MAX ||
               load_u64(record, DIE_TRANSFER_WRITTEN) == UINT64_MAX;
    return kind == SOC_LOW_POWER && head_id(record) >= COMPUTE_DIES;
}

/* Settles a record that gives no sample. */
static bool soc_record_counts(const struct sampling *sampling, struct reader *reader, const uint8_t *record,
                              unsigned kind)
{
    bool has_dies = sampling->traits->has_dies;
    bool known_link = has_dies || head_id(record) == TRANSFER_PA_LINK || head_id(record) == TRANSFER_PCIE;
    if (kind < SOC_QOS || kind > SOC_LOW_POWER || (kind == SOC_TRANSFER && !known_link) ||
        (!has_dies && (kind == SOC_QOS || kind == SOC_LOW_POWER)))
        reader_unknown_kind(reader, kind);
    else if (kind == SOC_SIO && !has_dies && load_u16(record, SOC_ID) >= MOST_UNITS)
        reader_reject(reader, FINDING_BAD_FIELD, "link", load_u16(record, SOC_ID), "below %d", MOST_UNITS);
    else if (is_of_absent_unit(record, kind, has_dies))
        reader_skip(reader);
    else
        return true;
    return false;
}

static int decode_soc_record(void *context, struct reader *reader, const uint8_t *record)
{
    struct sampling *sampling = context;
    unsigned kind = load_u16(record, SOC_HEAD) & STARS_KIND_MASK;
    if (!soc_record_counts(sampling, reader, record, kind))
        return 0;
    int64_t ns = sample_time(reader, DEVICE_TICKS, load_u64(record, SOC_TICK));
    if (ns == NO_TIME)
        return 0;
    reader_use(reader);
    uint16_t levels = load_u16(record, SOC_VALUES);
    switch (kind) {
    case SOC_QOS:
        return add_qos(sampling, ns, head_id(record), record + DIE_QOS_VALUES, DIE_QOS_STREAMS);
    case SOC_SIO:
        return add_sio(sampling, reader, record, ns);
    case SOC_ACCELERATOR: /* the record has writes before reads */
        return sample_of(sampling, SAMPLER_ACCELERATOR, ns, load_u16(record, SOC_ID), value64(record, 1),
                         value64(record, 0), value64(record, 3), value64(record, 2));
    case SOC_TRANSFER:
        return add_transfer(sampling, record, ns);
    case SOC_BANDWIDTH:
        return sample_of(sampling, SAMPLER_SOC_BANDWIDTH, ns, 0, levels >> BUFFER_LEVEL_SHIFT & BUFFER_LEVEL_MASK,
                         levels & MATA_LEVEL_MASK);
    default:
        return sample_of(sampling, SAMPLER_DIE_FREQUENCY, ns, head_id(record), load_u16(record, DIE_MHZ));
    }
}

int decode_logged_sample(struct folder *folder, struct samples *samples, struct reader *reader, const uint8_t *record)
{
    struct sampling sampling = sampling_of(folder, samples);
    reader_roll(reader, load_u16(record, SOC_HEAD) >> STARS_COUNT_SHIFT & ROLLING_MASK);
    return decode_soc_record(&sampling, reader, record);
}

int decode_soc_samples(struct sampling *sampling)
{
    static const struct record_format format = DEVICE_FORMAT(SOC_SIZE);
    return read_records(folder_source(sampling->folder, "stars_soc_profile.data"), &format, decode_soc_record,
                        sampling);
}

static int decode_qos_record(void *context, struct reader *reader, const uint8_t *record)
{
    int64_t ns = sample_time(reader, DEVICE_TICKS, load_u64(record, QOS_TICK));
    if (ns == NO_TIME)
        return 0;
    reader_use(reader);
    return add_qos(context, ns, NO_INDEX, record + QOS_VALUES, QOS_STREAMS);
}

int decode_qos(struct sampling *sampling)
{
    static const struct record_format format = {.size = QOS_SIZE};
    return read_records(folder_source(sampling->folder, "qos.data"), &format, decode_qos_record, sampling);
}

const struct record_format soc_counts_format = {.size = 80};

bool decode_soc_counts(struct reader *reader, const uint8_t *record, struct soc_record *counts)
{
    enum { WIDE_KIND_AT = 6, STREAM_AT = 10, TASK_AT = 12, KIND_AT = 14, COUNTERS_AT = 16 };
    bool wide = reader->source->folder->capture->chip->has_wide_task_ids;
    unsigned kind = load_u16(record, wide ? WIDE_KIND_AT : KIND_AT);
    if (kind != SOC_CACHE && kind != SOC_TLB && kind != SOC_PAGE_FAULTS) {
        reader_unknown_kind(reader, kind);
        return false;
    }
    counts->kind = kind;
    counts->key =
        whole_task_key(wide ? load_u32(record, TASK_AT) : load_u16(record, TASK_AT), load_u16(record, STREAM_AT));
    memcpy(counts->counters, record + COUNTERS_AT, sizeof counts->counters);
    reader_use(reader);
    return true;
}
