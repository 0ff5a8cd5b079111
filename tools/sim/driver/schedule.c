/* Records that lie in a device's future, sent in time order as its clock advances. */
#include <stdlib.h>

#include "tools/sim/driver/driver.h"

struct scheduled {
    uint64_t tick, sequence;
    uint32_t channel, length;
    enum rolling rolling;
    char bytes[];
};

static bool precedes(const struct scheduled *a, const struct scheduled *b)
{
    if (a->tick != b->tick)
        return a->tick < b->tick;
    return a->sequence < b->sequence;
}

void *schedule_record(struct device *device, uint32_t channel, uint64_t tick, size_t length, enum rolling rolling)
{
    struct schedule *schedule = &device->schedule;
    if (schedule->count == schedule->capacity) {
        schedule->capacity = schedule->capacity * 2 + 256;
        schedule->heap = reallocarray(schedule->heap, schedule->capacity, sizeof *schedule->heap);
    }
    struct scheduled *record = calloc(1, sizeof *record + length);
    if (!record || !schedule->heap)
        vnpu_violation("out of memory");
    *record = (struct scheduled){.tick = tick,
                                 .sequence = schedule->sequence++,
                                 .channel = channel,
                                 .length = (uint32_t)length,
                                 .rolling = rolling};
    size_t hole = schedule->count++;
    for (; hole && precedes(record, schedule->heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
        schedule->heap[hole] = schedule->heap[(hole - 1) / 2];
    schedule->heap[hole] = record;
    return record->bytes;
}

static struct scheduled *take_first(struct schedule *schedule)
{
    struct scheduled **heap = schedule->heap, *first = heap[0], *last = heap[--schedule->count];
    size_t hole = 0;
    while (2 * hole + 1 < schedule->count) {
        size_t child = 2 * hole + 1;
        if (child + 1 < schedule->count && precedes(heap[child + 1], heap[child]))
            child++;
        if (precedes(last, heap[child]))
            break;
        heap[hole] = heap[child];
        hole = child;
    }
    heap[hole] = last;
    return first;
}

/* A channel counts its records modulo 16, in their first 16 bits. It does so as they leave, so only loss leaves a gap.
 */
static void send_record(struct channel *channel, struct scheduled *record)
{
    enum { HWTS_SHIFT = 4, STARS_SHIFT = 6, COUNT_MASK = 15 };
    if (record->rolling != ROLLS_NOT) {
        int shift = record->rolling == ROLLS_AS_HWTS ? HWTS_SHIFT : STARS_SHIFT;
        put_u16(record->bytes, 0, load_u16(record->bytes, 0) | (channel->rolling++ & COUNT_MASK) << shift);
    }
    channel_send(channel, record->bytes, record->length);
}

void vnpu_advance(uint32_t id, uint64_t time_ns)
{
    struct device *device = device_lock(id);
    if (!device)
        return;
    uint64_t tick = vnpu_tick_at(id, time_ns);
    while (device->schedule.count && device->schedule.heap[0]->tick <= tick) {
        struct scheduled *record = take_first(&device->schedule);
        if (device->channels[record->channel])
            send_record(device->channels[record->channel], record);
        free(record);
    }
    device_unlock(device);
}
