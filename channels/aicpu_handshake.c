#include "channels/aicpu_handshake.h"

#include <stdio.h>
#include <unistd.h>

#include "common/bytes.h"

enum {
    GROUP_NAME_BYTES = 16,
    PROCESS_AICPU_SCHEDULER = 0,
    QUERY_LOCAL_GROUP = 0,
    GROUP_ON_CONTROL_CPU = 2,
    FIRST_USER_EVENT = 48, /* what the device sends */
};

/* Of channels 143 and 144. */
static const char *const group_names[] = {"prof_aicpu_grp", "prof_cus_grp"};

struct event_group {
    uint32_t type, thread_count;
    char name[GROUP_NAME_BYTES];
    int32_t reserved[3];
};

struct sized_buffer {
    void *bytes;
    uint32_t size;
};

static bool has_event_groups(const struct driver *driver)
{
    return driver->device_process && driver->attach_events && driver->detach_events && driver->query_events &&
           driver->create_event_group && driver->subscribe_events;
}

/* A group outlasts a capture while the runtime is attached too, and the driver refuses to make it twice. */
static bool group_exists(const struct driver *driver, uint32_t device, const char *name)
{
    struct {
        int32_t pid;
        char name[GROUP_NAME_BYTES];
    } query = {.pid = getpid()};
    snprintf(query.name, sizeof query.name, "%s", name);
    uint32_t id = 0;
    struct sized_buffer in = {.bytes = &query, .size = sizeof query};
    struct sized_buffer out = {.bytes = &id, .size = sizeof id};
    return driver->query_events(device, QUERY_LOCAL_GROUP, &in, &out) == 0;
}

/*
 * The device can send its event only to a group that has subscribed to it. Nobody waits for the event: all it says is
 * that the channel is there, which the list of channels says too. Returns the driver's status.
 */
static int make_group(const struct driver *driver, uint32_t device, const char *name)
{
    if (group_exists(driver, device, name))
        return 0;
    struct event_group group = {.type = GROUP_ON_CONTROL_CPU, .thread_count = 1};
    snprintf(group.name, sizeof group.name, "%s", name);
    uint32_t id = 0;
    int status = driver->create_event_group(device, &group, &id);
    if (status)
        return status;
    return driver->subscribe_events(device, id, 0, UINT64_C(1) << FIRST_USER_EVENT);
}

static int attach_and_make_groups(const struct driver *driver, uint32_t device, const char *const *names, size_t count)
{
    int status = driver->attach_events(device);
    if (status)
        return status;
    for (size_t i = 0; i < count && !status; i++)
        status = make_group(driver, device, names[i]);
    if (status)
        driver->detach_events(device);
    return status;
}

enum handshake_result aicpu_handshake_begin(uint32_t device, struct error *error)
{
    const struct driver *driver = driver_get(NULL);
    if (!has_event_groups(driver))
        return HANDSHAKE_UNSUPPORTED;
    /* The AI CPU's process must have bound itself to ours before we attach. */
    struct device_process_query query = {
        .host_pid = getpid(), .device = device, .process_type = PROCESS_AICPU_SCHEDULER};
    int32_t pid = 0;
    int status = driver->device_process(query, &pid);
    if (status == DRIVER_UNSUPPORTED)
        return HANDSHAKE_UNSUPPORTED;
    if (status)
        return HANDSHAKE_TOO_EARLY;
    status = attach_and_make_groups(driver, device, group_names, COUNT_OF(group_names));
    if (status == 0)
        return HANDSHAKE_READY;
    error_write(error, 0, "device %u: cannot make the AI CPU's event groups: %s (%d); its records may be missing",
                device, driver_status_text(status), status);
    return HANDSHAKE_FAILED;
}

int event_group_hold(uint32_t device, const char *name)
{
    const struct driver *driver = driver_get(NULL);
    if (!has_event_groups(driver))
        return DRIVER_UNSUPPORTED;
    return attach_and_make_groups(driver, device, &name, 1);
}

void event_groups_release(uint32_t device)
{
    driver_get(NULL)->detach_events(device);
}
