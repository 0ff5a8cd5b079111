/* Channels and their rings: start, read, flush and stop, with the real driver's ways of losing data. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "tools/sim/driver/driver.h"

enum { RING_BYTES = 4190208, AICPU_RING_BYTES = 8384512, HOLD_MS = 20, CUT_BYTES = 13, STOP_WAIT_MS = 1000 };
/* How long the driver waits for the device. */
enum { START_LIMIT_MS = 10000, FLUSH_LIMIT_MS = 20000, STOP_LIMIT_MS = 60000 };

static uint64_t unread(const struct channel *channel)
{
    return channel->written - channel->read - channel->overflowed;
}

void channel_deliver(struct channel *channel, const void *bytes, size_t length)
{
    if (!length || device_is_lost(channel->device))
        return;
    for (size_t done = 0, part; done < length; done += part) {
        size_t position = channel->written % channel->ring_bytes;
        part = MIN(length - done, channel->ring_bytes - position);
        memcpy(channel->ring + position, (const char *)bytes + done, part);
        channel->written += part;
    }
    /* The writer laps the reader, and nobody is told. */
    channel->overflowed += unread(channel) / channel->ring_bytes * channel->ring_bytes;
    poll_announce(channel->device->id, channel->id);
}

static void release(struct channel *channel, size_t kept)
{
    size_t length = channel->held_length - kept;
    channel_deliver(channel, channel->held, length);
    memmove(channel->held, channel->held + length, kept);
    channel->held_length = kept;
    channel->was_cut = kept;
}

void channel_send(struct channel *channel, const void *bytes, size_t length)
{
    if (!length || channel->is_raw || channel->state == STOPPING)
        return;
    if (channel->id == CHANNEL_AICPU && !aicpu_has_greeted(channel->device))
        return;
    for (size_t done = 0, part; done < length; done += part) {
        part = MIN(length - done, HELD_BYTES - channel->held_length);
        memcpy(channel->held + channel->held_length, (const char *)bytes + done, part);
        channel->held_length += part;
        if (channel->held_length == HELD_BYTES)
            release(channel, 0);
    }
    if (channel->release_ns == NEVER) {
        channel->release_ns = vnpu_now_ns() + HOLD_MS * NS_PER_MS;
        timer_request(channel->release_ns);
    }
}

uint64_t channel_serve(struct channel *channel, uint64_t now_ns)
{
    if (channel->state == STOPPING)
        return NEVER;
    if (channel->release_ns <= now_ns) {
        /* Every other message ends inside a record. */
        bool cuts = !channel->was_cut && channel->held_length > CUT_BYTES;
        release(channel, cuts ? CUT_BYTES : 0);
        channel->release_ns = NEVER;
        if (channel->held_length)
            channel->release_ns = now_ns + HOLD_MS * NS_PER_MS;
    }
    if (channel->next_sample_ns <= now_ns)
        sampler_run(channel, now_ns);
    return MIN(channel->release_ns, channel->next_sample_ns);
}

static int admit(struct device *device, uint32_t id, const struct hal_start *start, struct request *request)
{
    if (!device_offers(device, id))
        return HAL_UNSUPPORTED;
    if (device->channels[id])
        return HAL_WRONG_STATE;
    if (start->blob_bytes > HAL_BLOB_BYTES)
        return HAL_COPY_FAILED;
    if (device_is_lost(device))
        return HAL_TIMED_OUT;
    struct error error;
    if (blob_check(id, start, request, &error)) {
        fprintf(stderr, "virtual NPU: channel %u refused: %s\n", id, error.text);
        return id == CHANNEL_MODULE_MEMORY ? HAL_SAMPLER_REFUSED : HAL_FAILED;
    }
    if (channel_needs_process(id, request) && !device->open && !settings()->all_open)
        return HAL_NOT_OPEN;
    if (id == settings()->taken)
        return HAL_TAKEN;
    if (id == settings()->failing_start)
        return HAL_FAILED;
    return HAL_OK;
}

static int begin(struct device *device, uint32_t id, const struct request *request)
{
    uint64_t ring_bytes = id == CHANNEL_AICPU ? AICPU_RING_BYTES : RING_BYTES;
    struct channel *channel = calloc(1, sizeof *channel);
    if (!channel)
        return HAL_NO_MEMORY;
    channel->ring = mmap(NULL, ring_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (channel->ring == MAP_FAILED) {
        free(channel);
        return HAL_NO_MEMORY;
    }
    channel->device = device;
    channel->id = id;
    channel->request = *request;
    channel->ring_bytes = ring_bytes;
    channel->started_ns = vnpu_now_ns();
    channel->release_ns = NEVER;
    channel->rolling = (uint8_t)vnpu_hash(device->id, id);
    channel->is_raw = id == settings()->raw_channel;
    if (!device->first_start_ns)
        device->first_start_ns = channel->started_ns;
    device->channels[id] = channel;
    poll_count_running(1);
    sampler_begin(channel);
    timer_request(channel->next_sample_ns);
    return HAL_OK;
}

/* The device is locked. */
static void end(struct channel *channel)
{
    channel->device->channels[channel->id] = NULL;
    poll_count_running(-1);
    munmap(channel->ring, channel->ring_bytes);
    free(channel);
}

/* Lets go of the device's lock meanwhile. Returns false if the driver gives up before the device answers. */
static bool await_device(struct device *device, int64_t delay_ms, int64_t limit_ms)
{
    if (!delay_ms)
        return true;
    device_unlock(device);
    vnpu_sleep_until(vnpu_now_ns() + (uint64_t)MIN(delay_ms, limit_ms) * NS_PER_MS);
    device_lock(device->id);
    return delay_ms < limit_ms;
}

static int await_start(struct channel *channel)
{
    if (!await_device(channel->device, settings()->start_delay_ms, START_LIMIT_MS)) {
        end(channel);
        return HAL_TIMED_OUT;
    }
    channel->state = RUNNING;
    return HAL_OK;
}

static void log_start(uint32_t device, uint32_t id, const struct hal_start *start, int status)
{
    char hex[2 * HAL_BLOB_BYTES + 1] = "";
    for (size_t i = 0; settings()->log_fd >= 0 && i < MIN(start->blob_bytes, HAL_BLOB_BYTES); i++)
        snprintf(hex + 2 * i, 3, "%02x", load_u8(start->blob, i));
    log_line("start device=%u channel=%u status=%d type=%u period=%u blob=%s", device, id, status, start->type,
             start->period_ms, hex);
}

int prof_drv_start(uint32_t device_id, uint32_t id, const struct hal_start *start)
{
    if (device_id >= HAL_DEVICES || id >= HAL_CHANNELS || !start || (start->blob_bytes && !start->blob))
        return HAL_BAD_ARGUMENT;
    struct device *device = device_lock(device_id);
    if (!device)
        return HAL_BAD_DEVICE;
    struct request request;
    int status = admit(device, id, start, &request);
    if (!status)
        status = begin(device, id, &request);
    if (!status)
        status = await_start(device->channels[id]);
    device_unlock(device);
    log_start(device_id, id, start, status);
    return status;
}

/* Returns the channel with its device locked, or NULL with nothing locked. */
static struct channel *channel_lock(uint32_t device_id, uint32_t id)
{
    struct device *device = device_lock(device_id);
    if (!device)
        return NULL;
    if (id < HAL_CHANNELS && device->channels[id])
        return device->channels[id];
    device_unlock(device);
    return NULL;
}

static int copy_out(struct channel *channel, char *buffer, uint32_t size)
{
    if (channel->id == settings()->failing_read || (!size && unread(channel)))
        return HAL_FAILED;
    if (channel->id == settings()->held_read)
        return 0;
    size_t length = MIN(size, unread(channel)), position = channel->read % channel->ring_bytes;
    size_t first = MIN(length, channel->ring_bytes - position);
    memcpy(buffer, channel->ring + position, first);
    memcpy(buffer + first, channel->ring, length - first);
    channel->read += length;
    return (int)length;
}

int prof_channel_read(uint32_t device, uint32_t id, char *buffer, uint32_t size)
{
    if (device >= HAL_DEVICES || id >= HAL_CHANNELS || !buffer)
        return HAL_FAILED;
    struct channel *channel = channel_lock(device, id);
    if (!channel)
        return HAL_NOT_RUNNING;
    int result = copy_out(channel, buffer, size);
    device_unlock(channel->device);
    return result;
}

static int flush(struct channel *channel, uint32_t *pending)
{
    if (channel->state != RUNNING)
        return HAL_WRONG_STATE;
    channel->state = FLUSHING;
    bool has_answered = await_device(channel->device, settings()->flush_delay_ms, FLUSH_LIMIT_MS);
    channel->state = RUNNING;
    if (!has_answered || device_is_lost(channel->device))
        return HAL_TIMED_OUT;
    release(channel, 0);
    *pending = (uint32_t)unread(channel);
    return HAL_OK;
}

int halProfDataFlush(uint32_t device, uint32_t id, uint32_t *pending)
{
    if (device >= HAL_DEVICES || id >= HAL_CHANNELS || !pending)
        return HAL_BAD_ARGUMENT;
    struct channel *channel = channel_lock(device, id);
    if (!channel)
        return HAL_NOT_RUNNING;
    int status = flush(channel, pending);
    device_unlock(channel->device);
    return status;
}

int prof_stop(uint32_t device_id, uint32_t id)
{
    if (device_id >= HAL_DEVICES || id >= HAL_CHANNELS)
        return HAL_BAD_ARGUMENT;
    struct channel *channel = channel_lock(device_id, id);
    if (!channel)
        return HAL_WRONG_STATE;
    struct device *device = channel->device;
    if (channel->state != RUNNING) {
        device_unlock(device);
        return HAL_WRONG_STATE;
    }
    /* The device sends what it holds just before it answers. If it never does, the stop succeeds all the same. */
    channel->state = STOPPING;
    if (await_device(device, settings()->stop_delay_ms, STOP_LIMIT_MS)) {
        release(channel, 0);
        sampler_end(channel);
    }
    if (unread(channel))
        poll_announce(device_id, id);
    for (int i = 0; i < STOP_WAIT_MS && unread(channel); i++)
        await_device(device, 1, STOP_WAIT_MS);
    log_line("stop device=%u channel=%u sent=%" PRIu64 " read=%" PRIu64 " overflowed=%" PRIu64 " discarded=%" PRIu64,
             device_id, id, channel->written, channel->read, channel->overflowed, unread(channel));
    end(channel);
    device_unlock(device);
    return HAL_OK;
}

bool vnpu_send(uint32_t device, uint32_t id, const void *bytes, size_t length)
{
    struct channel *channel = channel_lock(device, id);
    if (!channel)
        return false;
    channel_send(channel, bytes, length);
    device_unlock(channel->device);
    return true;
}

bool vnpu_await_reader(uint32_t id)
{
    enum { PATIENCE_MS = 2000 };
    for (int waited_ms = 0; waited_ms < PATIENCE_MS; waited_ms++) {
        struct device *device = device_lock(id);
        if (!device)
            return true;
        bool is_behind = false;
        for (uint32_t i = 0; i < HAL_CHANNELS; i++)
            is_behind |=
                device->channels[i] && i != settings()->held_read && unread(device->channels[i]) > RING_BYTES / 4;
        device_unlock(device);
        if (!is_behind)
            return true;
        vnpu_sleep_until(vnpu_now_ns() + NS_PER_MS);
    }
    return false;
}
