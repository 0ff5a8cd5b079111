#include "parser/model/flips.h"

#include "common/sort.h"

/* The driver version is the one that the vendor's published parser tests for.  */
enum { FIRST_DRIVER_WITH_FLIPS = 0x072211, STREAMS = 1 << 16 };

DEFINE_SORT(sort_flips, struct flip, BY_FIELD(stream, a->tick < b->tick))

bool flips_are_logged(const struct capture *capture)
{
    return capture->chip->has_flips && capture->driver_version >= FIRST_DRIVER_WITH_FLIPS;
}

static bool is_wrap(const struct flip *flip)
{
    return flip->number != FLIP_DESTROYED && flip->task != FLIP_DESTROYED;
}

int flips_index(struct store *store, struct flips *flips)
{
    if (!flips->all.count)
        return 0;
    flips->streams = store_alloc(store, STREAMS, sizeof *flips->streams);
    if (!flips->streams || sort_flips(store, flips->all.at, flips->all.count))
        return -1;
    array_each(flip, &flips->all) {
        struct stream_flips *stream = &flips->streams[flip->stream];
        if (!stream->count)
            stream->first = (uint32_t)(flip - flips->all.at);
        stream->before = ++stream->count;
        stream->wraps += is_wrap(flip);
    }
    return 0;
}

/*
 * A flip is itself a task, and a few tasks with the new, small ids may run before it: the unbroken row of those up to
 * its own id belongs to the next batch. Real 910B captures have only flips of destroyed streams; this rule for a wrap
 * is what the vendor's parser did with made-up records.
 */
uint32_t flips_batch(struct flips *flips, uint16_t stream_id, uint32_t task, uint64_t tick)
{
    if (!flips->streams)
        return 0;
    struct stream_flips *stream = &flips->streams[stream_id];
    while (stream->before && flips->all.at[stream->first + stream->before - 1].tick >= tick) {
        const struct flip *flip = &flips->all.at[stream->first + --stream->before];
        stream->new_ids = 0;
        if (is_wrap(flip) && flip->task)
            stream->new_ids = flip->task + 1u;
    }
    if (task >= stream->new_ids && stream->new_ids)
        stream->new_ids = 0;
    return stream->before + (stream->new_ids != 0);
}

uint32_t flips_before(const struct flips *flips, uint16_t stream_id, uint64_t tick)
{
    if (!flips->streams)
        return 0;
    const struct flip *first = flips->all.at + flips->streams[stream_id].first;
    return (uint32_t)FIRST_FAILING(i, 0, flips->streams[stream_id].count, first[i].tick < tick);
}

static bool covered_by(const struct flips *flips, const struct flips *other)
{
    array_each(flip, &flips->all) {
        struct stream_flips mine = flips->streams[flip->stream], theirs = {0};
        if (other->streams)
            theirs = other->streams[flip->stream];
        /* The last destruction of a stream may come after one side has stopped logging, and no task follows it. */
        bool ends_destroyed = !is_wrap(&flips->all.at[mine.first + mine.count - 1]);
        if (mine.wraps > theirs.wraps || mine.count > theirs.count + ends_destroyed)
            return false;
    }
    return true;
}

bool flips_agree(const struct flips *host, const struct flips *device)
{
    return covered_by(host, device) && covered_by(device, host);
}
