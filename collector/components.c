#include "collector/components.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#include "channels/threads.h"
#include "collector/descriptions.h"
#include "collector/switches.h"
#include "collector/symbols.h"
#include "common/bytes.h"
#include "common/files.h"

enum { MODULE_HCCL = 3, MODULE_RUNTIME = 7, MODULE_GE = 45, MODULE_ACL = 48, MODULE_HSS = 61 };
enum { CALLBACK_KIND_COMMAND = 1 };

/* Without the cache flag, what follows it moves up by four bytes, and four bytes of padding at the end go too. */
enum { COMMAND_BYTES = 5424, OLDER_COMMAND_BYTES = 5416 };
enum {
    CACHE_FLAG_AT = offsetof(struct component_command, cache_flag),
    TAIL_BYTES = OLDER_COMMAND_BYTES - CACHE_FLAG_AT
};
enum { TAIL_AT = offsetof(struct component_command, path_length) };
_Static_assert(sizeof(struct component_command) == COMMAND_BYTES, "the runtime rejects any other length");

struct component {
    struct component *_Atomic next; /* by module id */
    uint32_t module;
    component_callback *callback;
    uint32_t command_bytes;          /* the length that it takes; 0 until it has taken a command */
    uint64_t switches[DEVICE_LIMIT]; /* as sent */
    uint64_t narrowed;               /* devices for which some bits were stopped, and others go on */
    bool is_initialised;
};

static struct component *_Atomic components;
static atomic_bool are_abandoned, runtime_needs_stop;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void components_lock(void)
{
    pthread_mutex_lock(&lock);
}

void components_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void components_abandon(void)
{
    are_abandoned = true;
}

static bool insert(uint32_t module, component_callback *callback)
{
    struct component *_Atomic *link = &components;
    for (struct component *known = *link; known && known->module <= module; known = *link) {
        if (known->module == module && known->callback == callback)
            return false;
        link = &known->next;
    }
    struct component *component = calloc(1, sizeof *component);
    if (!component)
        return false;
    component->module = module;
    component->callback = callback;
    component->next = *link;
    *link = component;
    return true;
}

/*
 * Before 9.1, the runtime resets its devices at exit, after half of itself has been destroyed. If it still tracks tasks
 * then, it reads freed memory (seen under 8.5; 9.0 has the same code). 9.1 does this function's little work instead.
 */
static int leaves_devices_alone_at_exit(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    if (!starts_with(path_name(library->dlpi_name), "libruntime"))
        return false;
    struct symbols symbols = symbols_of(library->dlpi_addr, library_dynamic_section(library));
    return symbols_find_function(&symbols, "PrepareRuntimeProcessExitImpl") != 0;
}

bool components_runtime_needs_stop(void)
{
    return runtime_needs_stop;
}

bool components_register(uint32_t module, component_callback *callback)
{
    /* The runtime has opened the library for its chip by the time that it registers. */
    if (module == MODULE_RUNTIME)
        runtime_needs_stop = !dl_iterate_phdr(leaves_devices_alone_at_exit, NULL);
    components_lock();
    bool is_new = insert(module, callback);
    components_unlock();
    return is_new;
}

bool component_command_read(struct component_command *command, const void *bytes, uint32_t length)
{
    if (length == COMMAND_BYTES) {
        memcpy(command, bytes, length);
    } else if (length == OLDER_COMMAND_BYTES) {
        *command = (struct component_command){0};
        memcpy(command, bytes, CACHE_FLAG_AT);
        memcpy((char *)command + TAIL_AT, (const char *)bytes + CACHE_FLAG_AT, TAIL_BYTES);
    } else {
        return false;
    }
    return command->device_count <= DEVICE_LIMIT;
}

static int32_t call_with_length(struct component *component, const struct component_command *command, uint32_t length)
{
    struct component_command copy = *command;
    if (length == OLDER_COMMAND_BYTES)
        memcpy((char *)&copy + CACHE_FLAG_AT, (const char *)command + TAIL_AT, TAIL_BYTES);
    int32_t result = component->callback(CALLBACK_KIND_COMMAND, &copy, length);
    if (result == 0)
        component->command_bytes = length;
    return result;
}

/* Nothing tells a component's release, but it refuses a command whose length is not its own. */
static int32_t call(struct component *component, const struct component_command *command)
{
    if (component->command_bytes)
        return call_with_length(component, command, component->command_bytes);
    int32_t result = call_with_length(component, command, COMMAND_BYTES);
    if (result != 0 && call_with_length(component, command, OLDER_COMMAND_BYTES) == 0)
        return 0;
    return result;
}

static const char *module_name(uint32_t module)
{
    switch (module) {
    case MODULE_HCCL:
        return "HCCL";
    case MODULE_RUNTIME:
        return "the runtime";
    case MODULE_GE:
        return "the graph engine";
    case MODULE_ACL:
        return "ACL";
    default:
        return "a part of CANN";
    }
}

/* The AI CPU sends on its channel from level 0 on a 910B or 950, and from level 1 on a 310P. A capture reads it. */
static uint64_t high_switches(const struct npu_model *chip, uint64_t switches)
{
    if (chip && chip_in(chip, ON_910B | ON_950_FAMILY) && switches & SWITCH_LEVEL_0)
        return HIGH_SWITCH_AI_CPU_CHANNEL;
    if (chip && chip_in(chip, ON_310P) && switches & SWITCH_LEVEL_1)
        return HIGH_SWITCH_AI_CPU_CHANNEL;
    return 0;
}

static struct component_command command_of(enum command_type type, const struct orders *orders)
{
    struct component_command command = {.type = type};
    if (orders->settings && strlen(orders->settings) < sizeof command.settings)
        command.settings_length = sprintf(command.settings, "%s", orders->settings);
    return command;
}

static int32_t send_switches(struct component *component, const struct orders *orders, enum command_type type,
                             uint32_t device, uint64_t switches)
{
    const uint32_t no_model = UINT32_MAX;
    struct component_command command = command_of(type, orders);
    command.switches = switches;
    command.device_count = 1;
    command.devices[0] = device;
    command.model = no_model;
    if (type == COMMAND_STOP)
        command.high_switches = high_switches(orders->chip, switches);
    else
        command.high_switches = high_switches(orders->chip, orders->switches[device]);
    return call(component, &command);
}

/* Shapes at level 0 are asked for as level 1, and only of the components that know them. */
static uint64_t switches_for(const struct component *component, const struct orders *orders, uint32_t device)
{
    uint64_t switches = orders->switches[device] | orders->mspti_switches[device];
    bool knows_shapes = component->module == MODULE_GE || component->module == MODULE_HSS;
    if (switches & SWITCH_SHAPES && knows_shapes)
        switches |= SWITCH_LEVEL_1;
    return switches & ~SWITCH_SHAPES;
}

typedef void command_sender(struct component *component, const struct orders *orders, uint32_t device);

/* The vendor's order. These three modules go first, and the rest follow by id. */
enum { LEADING_MODULES = 3 };
static const uint32_t starting_order[LEADING_MODULES] = {MODULE_RUNTIME, MODULE_ACL, MODULE_GE};
static const uint32_t stopping_order[LEADING_MODULES] = {MODULE_GE, MODULE_ACL, MODULE_RUNTIME};

static size_t place_in(const uint32_t order[LEADING_MODULES], uint32_t module)
{
    size_t place = 0;
    while (place < LEADING_MODULES && order[place] != module)
        place++;
    return place;
}

static void send_in_order(const uint32_t order[LEADING_MODULES], command_sender *send, const struct orders *orders,
                          uint32_t device)
{
    for (size_t place = 0; place <= LEADING_MODULES; place++)
        for (struct component *component = components; component; component = component->next)
            if (place_in(order, component->module) == place && !are_abandoned)
                send(component, orders, device);
}

static void send_stop(struct component *component, const struct orders *orders, uint32_t device)
{
    uint64_t unwanted = component->switches[device] & ~switches_for(component, orders, device);
    if (!unwanted)
        return;
    component->switches[device] &= ~unwanted;
    /* Some components stop altogether whatever the bits, so what goes on is started again. */
    if (component->switches[device])
        component->narrowed |= UINT64_C(1) << device;
    int32_t result = send_switches(component, orders, COMMAND_STOP, device, unwanted);
    if (result != 0)
        notice("%s (module %u) refused to stop reporting on device %u: error %d", module_name(component->module),
               component->module, device, result);
}

/* Some components know only start and stop, and refuse the other commands. That loses nothing. */
static void send_init(struct component *component, const struct orders *orders, uint32_t device)
{
    if (component->switches[device])
        return;
    component->is_initialised = true;
    struct component_command command = command_of(COMMAND_INIT, orders);
    call(component, &command);
}

static void send_start(struct component *component, const struct orders *orders, uint32_t device)
{
    /* One that registered since the init commands went out has its turn later. */
    if (!component->is_initialised)
        return;
    uint64_t wanted = switches_for(component, orders, device);
    uint64_t device_bit = UINT64_C(1) << device;
    if (component->switches[device] == wanted && !((orders->repeated | component->narrowed) & device_bit))
        return;
    component->switches[device] = wanted;
    component->narrowed &= ~device_bit;
    descriptions_begin_round();
    int32_t result = send_switches(component, orders, COMMAND_START, device, wanted);
    if (result != 0) {
        struct error error;
        error_write(&error, 0, "%s (module %u) refused to start reporting on device %u: error %d",
                    module_name(component->module), component->module, device, result);
        orders->tell_refusal(error.text);
    }
}

static void send_finalize(struct component *component, const struct orders *orders, uint32_t device)
{
    (void)device;
    if (!component->is_initialised)
        return;
    component->is_initialised = false;
    struct component_command command = command_of(COMMAND_FINALIZE, orders);
    call(component, &command);
}

void components_stop_unwanted(const struct orders *orders)
{
    for (uint32_t device = 0; device < DEVICE_LIMIT; device++)
        send_in_order(stopping_order, send_stop, orders, device);
}

void components_start_wanted(const struct orders *orders)
{
    for (uint32_t device = 0; device < DEVICE_LIMIT; device++) {
        if (orders->switches[device] || orders->mspti_switches[device]) {
            send_in_order(starting_order, send_init, orders, device);
            send_in_order(starting_order, send_start, orders, device);
        }
    }
}

void components_finalize(void)
{
    send_in_order(stopping_order, send_finalize, &(struct orders){0}, 0);
}

void components_broadcast(const struct component_command *command)
{
    for (struct component *component = components; component && !are_abandoned; component = component->next)
        call(component, command);
}

void components_stop_runtime(void)
{
    for (struct component *component = components; component; component = component->next) {
        if (component->module != MODULE_RUNTIME)
            continue;
        for (uint32_t device = 0; device < DEVICE_LIMIT; device++)
            send_stop(component, &(struct orders){0}, device);
    }
}
