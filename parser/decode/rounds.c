#include "parser/decode/rounds.h"

#include "common/text.h"

static int decode_round_line(void *context, struct reader *reader, char *line)
{
    struct rounds *rounds = context;
    bool on_host = rounds->sampling->folder->device_id == NO_INDEX;
    uint64_t time;
    if (!starts_with(line, rounds->time_key)) {
        /* After a gap, lines may belong to a round whose time is gone. */
        if (rounds->ns != NO_TIME && reader->losses - rounds->losses < UNKNOWN_LOSS)
            return rounds->decode(rounds, reader, line);
        reader_skip(reader);
        return 0;
    }
    if (rounds->ns != NO_TIME && rounds->finish(rounds))
        return -1;
    const char *cursor = line + strlen(rounds->time_key);
    rounds->ns = NO_TIME;
    if (!next_u64(&cursor, &time) || skip_words(&cursor, 1))
        return reader_reject_line(reader, "a time in nanoseconds");
    rounds->ns = sample_time(reader, on_host ? HOST_MONOTONIC_NS : DEVICE_MONOTONIC_NS, time);
    if (rounds->ns != NO_TIME)
        reader_use(reader);
    rounds->losses = reader->losses;
    return 0;
}

int read_rounds_of(struct rounds *rounds, struct source *source)
{
    rounds->ns = rounds->last_ns = NO_TIME;
    if (read_lines(source, decode_round_line, rounds))
        return -1;
    return rounds->ns == NO_TIME ? 0 : rounds->finish(rounds);
}
