/*
 * The sampler of the 950's Unified Bus (UB), which links it to other chips. The layout is as the vendor's parser read
 * made-up records, and unconfirmed. A record begins with a magic whose value is not published, so it cannot be checked.
 */
#include "parser/decode/sampling.h"

enum { UB_BYTES = 128, PORT_AT = 4, TIME_AT = 8, RECEIVED_AT = 16, SENT_AT = 24 };

static int decode_port(void *context, struct reader *reader, const uint8_t *record)
{
    enum { MOST_MEGABYTES = 1 << 30 }; /* a second; far above any link, and below what a stray time or total has */
    uint64_t received = load_u64(record, RECEIVED_AT), sent = load_u64(record, SENT_AT);
    if (!reader_check_below(reader, "received bandwidth", received, MOST_MEGABYTES) ||
        !reader_check_below(reader, "sent bandwidth", sent, MOST_MEGABYTES))
        return 0;
    int64_t ns = sample_time(reader, SAMPLE_US, load_u64(record, TIME_AT));
    if (ns == NO_TIME)
        return 0;
    reader_use(reader);
    return sample_of(context, SAMPLER_UB, ns, load_u16(record, PORT_AT), (double)received, (double)sent);
}

int decode_ub(struct sampling *sampling)
{
    static const struct record_format format = {.size = UB_BYTES};
    return read_records(folder_source(sampling->folder, "ub.data"), &format, decode_port, sampling);
}
