/* The samplers of what connects a device: PCIe and HCCS. From the vendor's published parser; unconfirmed. */
#include "parser/decode/sampling.h"

enum { PCIE_SIZE = 96, PCIE_TIME = 0, PCIE_VALUES = 12, PCIE_NO_MINIMUM = 0xfffff };

static uint32_t pcie_value(const uint8_t *record, unsigned measure, unsigned statistic)
{
    return load_u32(record, PCIE_VALUES + 4 * (measure * PCIE_STATISTICS + statistic));
}

static bool whole_pcie(const uint8_t *record)
{
    for (unsigned measure = 0; measure < PCIE_MEASURES; measure++)
        if (pcie_value(record, measure, PCIE_AVERAGE) > pcie_value(record, measure, PCIE_MAXIMUM))
            return false;
    return looks_like_uptime(load_u64(record, PCIE_TIME));
}

static int decode_pcie_record(void *context, struct reader *reader, const uint8_t *record)
{
    int64_t ns = sample_time(reader, DEVICE_MONOTONIC_NS, load_u64(record, PCIE_TIME));
    if (ns == NO_TIME)
        return 0;
    double values[PCIE_MEASURES * PCIE_STATISTICS];
    for (unsigned i = 0; i < COUNT_OF(values); i++) {
        values[i] = pcie_value(record, i / PCIE_STATISTICS, i % PCIE_STATISTICS);
        if (i % PCIE_STATISTICS == PCIE_MINIMUM && values[i] == PCIE_NO_MINIMUM)
            values[i] = 0;
    }
    reader_use(reader);
    return sample_add(context, SAMPLER_PCIE, ns, 0, values, COUNT_OF(values));
}

int decode_pcie(struct sampling *sampling)
{
    static const struct record_format format = {.size = PCIE_SIZE, .looks_whole = whole_pcie};
    return read_sample_records(folder_source(sampling->folder, "pcie.data"), format, decode_pcie_record, sampling);
}

/* Each line has the totals so far, so a rate needs the line before it. */
struct hccs {
    struct sampling *sampling;
    struct hccs_totals {
        int64_t ns;
        uint64_t sent, received;
    } last;
};

static int decode_hccs_line(void *context, struct reader *reader, char *line)
{
    struct hccs *hccs = context;
    struct hccs_totals now, last = hccs->last;
    const char *cursor = line;
    uint64_t time;
    if (!next_u64(&cursor, &time)) {
        reader_skip(reader); /* the titles that open a slice */
        return 0;
    }
    cursor = line;
    if (!next_link_time(&cursor, &time) || !next_u64(&cursor, &now.sent) || !next_u64(&cursor, &now.received) ||
        skip_words(&cursor, 1))
        return reader_reject_line(reader, "a time, bytes sent and bytes received");
    now.ns = sample_time(reader, DEVICE_MONOTONIC_NS, time);
    if (now.ns == NO_TIME)
        return 0;
    reader_use(reader);
    hccs->last = now;
    if (last.ns == NO_TIME || now.ns <= last.ns || now.sent < last.sent || now.received < last.received)
        return 0;
    return sample_of(hccs->sampling, SAMPLER_HCCS, now.ns, 0,
                     per_second((double)(now.sent - last.sent) / MEGABYTE, now.ns - last.ns),
                     per_second((double)(now.received - last.received) / MEGABYTE, now.ns - last.ns));
}

int decode_hccs(struct sampling *sampling)
{
    struct hccs hccs = {.sampling = sampling, .last = {.ns = NO_TIME}};
    return read_lines(folder_source(sampling->folder, "hccs.data"), decode_hccs_line, &hccs);
}
