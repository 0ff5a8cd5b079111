/*
 * The AI CPU's process, and the event groups through which it greets the host. Told to profile, it registers its
 * channel and looks for the host's group for 100 ms. If it finds none, the channel is listed and stays silent.
 */
#include <unistd.h>

#include "tools/sim/driver/driver.h"

enum { FIRST_GROUP_ID = 32, CONTROL_CPU_GROUP = 2, GREETING_EVENT = 48, DEVICE_PID = 4242 };
enum { HAL_NOT_THERE = 11, HAL_NAME_TAKEN = 12, HAL_NO_PROCESS = 62 };

static uint64_t process_start_ns(const struct device *device)
{
    if (!device->open && !settings()->all_open)
        return NEVER;
    return device->aicpu.opened_ns + (uint64_t)settings()->aicpu_delay_ms * NS_PER_MS;
}

/* When it registers its channel and begins to look. */
static uint64_t registration_ns(const struct device *device)
{
    if (!device->aicpu.ordered_ns)
        return NEVER;
    if (!settings()->aicpu_delay_ms)
        return device->aicpu.ordered_ns;
    return MAX(device->aicpu.ordered_ns, process_start_ns(device));
}

bool aicpu_is_registered(const struct device *device)
{
    return registration_ns(device) <= vnpu_now_ns();
}

static struct event_group *find_group(struct device *device, const char *name)
{
    for (uint32_t i = 0; i < device->aicpu.group_count; i++) {
        if (strncmp(device->aicpu.groups[i].name, name, HAL_GROUP_NAME_BYTES) == 0)
            return &device->aicpu.groups[i];
    }
    return NULL;
}

bool aicpu_has_greeted(struct device *device)
{
    struct event_group *group = find_group(device, "prof_aicpu_grp");
    if (device->aicpu.has_greeted || !aicpu_is_registered(device) || !group || !group->subscribed_ns)
        return device->aicpu.has_greeted;
    uint64_t patience_ns = (uint64_t)settings()->aicpu_patience_ms * NS_PER_MS;
    if (group->subscribed_ns <= registration_ns(device) + patience_ns) {
        device->aicpu.has_greeted = true;
        group->has_event = true;
    }
    return device->aicpu.has_greeted;
}

/* The samplers' process greets in the same way, and ends if it finds no group. */
bool os_samplers_have_greeted(struct device *device)
{
    struct os_samplers *samplers = &device->os_samplers;
    struct event_group *group = find_group(device, "prof_adprof_grp");
    uint64_t ready_ns = samplers->launched_ns + (uint64_t)settings()->os_samplers_delay_ms * NS_PER_MS;
    if (samplers->has_greeted || !samplers->launched_ns || vnpu_now_ns() < ready_ns || !group || !group->subscribed_ns)
        return samplers->has_greeted;
    if (group->subscribed_ns <= ready_ns + (uint64_t)settings()->aicpu_patience_ms * NS_PER_MS) {
        samplers->has_greeted = true;
        group->has_event = true;
    }
    return samplers->has_greeted;
}

void device_start_aicpu(uint32_t id)
{
    struct device *device = device_lock(id);
    if (!device)
        return;
    if (!aicpu_has_greeted(device))
        device->aicpu.ordered_ns = vnpu_now_ns();
    aicpu_has_greeted(device);
    device_unlock(device);
}

int halQueryDevpid(struct hal_process_query query, int32_t *pid)
{
    enum { AICPU_SCHEDULER = 0 };
    struct device *device = device_lock(query.device);
    if (!device)
        return HAL_BAD_DEVICE;
    bool runs = process_start_ns(device) <= vnpu_now_ns();
    device_unlock(device);
    if (!runs || query.host_pid != getpid() || query.process_type != AICPU_SCHEDULER)
        return HAL_NO_PROCESS;
    *pid = DEVICE_PID;
    return HAL_OK;
}

int halEschedAttachDevice(uint32_t id)
{
    struct device *device = device_lock(id);
    if (!device)
        return HAL_BAD_DEVICE;
    int status = HAL_NO_PROCESS;
    if (process_start_ns(device) <= vnpu_now_ns() || device->os_samplers.was_asked_for) {
        device->aicpu.attachments++;
        status = HAL_OK;
    }
    device_unlock(device);
    log_line("attach device=%u status=%d", id, status);
    return status;
}

/* The groups go with the last attachment. */
int halEschedDettachDevice(uint32_t id)
{
    struct device *device = device_lock(id);
    if (!device)
        return HAL_BAD_DEVICE;
    aicpu_has_greeted(device);
    int status = HAL_NOT_THERE;
    if (device->aicpu.attachments) {
        device->aicpu.attachments--;
        status = HAL_OK;
    }
    if (!device->aicpu.attachments)
        device->aicpu.group_count = 0;
    device_unlock(device);
    log_line("detach device=%u status=%d", id, status);
    return status;
}

static int create_group(struct device *device, const struct hal_group *wanted, uint32_t *group_id)
{
    size_t name_length = strnlen(wanted->name, HAL_GROUP_NAME_BYTES);
    bool has_reserved_bits = wanted->reserved[0] || wanted->reserved[1] || wanted->reserved[2];
    if (!name_length || name_length == HAL_GROUP_NAME_BYTES || has_reserved_bits || !wanted->thread_count ||
        wanted->type != CONTROL_CPU_GROUP)
        return HAL_BAD_ARGUMENT;
    if (!device->aicpu.attachments)
        return HAL_NO_PROCESS;
    if (find_group(device, wanted->name))
        return HAL_NAME_TAKEN;
    if (device->aicpu.group_count >= settings()->event_groups)
        return HAL_NO_RESOURCES;
    *group_id = FIRST_GROUP_ID + device->aicpu.group_count;
    struct event_group *group = &device->aicpu.groups[device->aicpu.group_count++];
    *group = (struct event_group){0};
    memcpy(group->name, wanted->name, name_length);
    return HAL_OK;
}

int halEschedCreateGrpEx(uint32_t id, const struct hal_group *wanted, uint32_t *group_id)
{
    struct device *device = device_lock(id);
    if (!device)
        return HAL_BAD_DEVICE;
    int status = create_group(device, wanted, group_id);
    device_unlock(device);
    return status;
}

/* The question is a process id and a name, and the answer is the group's id. */
int halEschedQueryInfo(uint32_t id, int32_t type, const struct hal_buffer *in, const struct hal_buffer *out)
{
    enum { LOCAL_GROUP = 0, NAME_AT = 4 };
    if (type != LOCAL_GROUP || in->size != NAME_AT + HAL_GROUP_NAME_BYTES || out->size != sizeof(uint32_t) ||
        load_u32(in->bytes, 0) != (uint32_t)getpid())
        return HAL_BAD_ARGUMENT;
    struct device *device = device_lock(id);
    if (!device)
        return HAL_BAD_DEVICE;
    const struct event_group *group = find_group(device, (const char *)in->bytes + NAME_AT);
    if (group)
        put_u32(out->bytes, 0, FIRST_GROUP_ID + (uint32_t)(group - device->aicpu.groups));
    device_unlock(device);
    return group ? HAL_OK : HAL_NOT_THERE;
}

static struct event_group *group_by_id(struct device *device, uint32_t group_id)
{
    if (group_id < FIRST_GROUP_ID || group_id - FIRST_GROUP_ID >= device->aicpu.group_count)
        return NULL;
    return &device->aicpu.groups[group_id - FIRST_GROUP_ID];
}

int halEschedSubscribeEvent(uint32_t id, uint32_t group_id, uint32_t thread, uint64_t events)
{
    struct device *device = device_lock(id);
    if (!device)
        return HAL_BAD_DEVICE;
    struct event_group *group = group_by_id(device, group_id);
    bool is_valid = group && thread == 0;
    if (is_valid && events >> GREETING_EVENT & 1)
        group->subscribed_ns = vnpu_now_ns();
    device_unlock(device);
    return is_valid ? HAL_OK : HAL_BAD_ARGUMENT;
}

static bool take_event(uint32_t id, uint32_t group_id)
{
    struct device *device = device_lock(id);
    if (!device)
        return false;
    aicpu_has_greeted(device);
    os_samplers_have_greeted(device);
    struct event_group *group = group_by_id(device, group_id);
    bool has_event = group && group->has_event;
    if (has_event)
        group->has_event = false;
    device_unlock(device);
    return has_event;
}

/* An event begins with its number. */
int halEschedWaitEvent(uint32_t id, uint32_t group_id, uint32_t thread, int32_t timeout_ms, void *event)
{
    (void)thread;
    if (!take_event(id, group_id)) {
        vnpu_sleep_until(vnpu_now_ns() + (uint64_t)MAX(timeout_ms, 0) * NS_PER_MS);
        if (!take_event(id, group_id))
            return HAL_TIMED_OUT;
    }
    put_u32(event, 0, GREETING_EVENT);
    return HAL_OK;
}
