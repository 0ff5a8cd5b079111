#include "collector/components.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "collector/queues.h"
#include "common/bytes.h"

enum { MODULE_RUNTIME = 7, MODULE_GE = 45, MODULE_ACL = 48, MODULE_HSS = 61 };
enum command_type { COMMAND_INIT, COMMAND_START, COMMAND_STOP, COMMAND_FINALIZE };
enum { SWITCH_COMMAND = 1 };

#define SWITCH_LEVEL_1 UINT64_C(0x2)
#define SWITCH_LEVEL_0 UINT64_C(0x800)
#define SWITCH_SHAPES (UINT64_C(1) << 35)
#define HIGH_SWITCH_AI_CPU_CHANNEL (UINT64_C(1) << 48)

struct command {
    uint64_t switches, high_switches;
    uint32_t device_count, devices[DEVICE_LIMIT], model, type, cache, path_length, storage_limit, settings_length;
    char path[1024], settings[4096];
};
_Static_assert(sizeof(struct command) == COMMAND_BYTES, "the runtime rejects any other length");

struct component {
    struct component *_Atomic next; /* by module id */
    uint32_t module;
    component_callback *callback;
    uint64_t switches[DEVICE_LIMIT]; /* as sent */
    uint64_t narrowed;               /* devices for which some bits were stopped, and others go on */
    bool initialised;
};

static struct component *_Atomic components;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void components_lock(void)
{
    pthread_mutex_lock(&lock);
}

void components_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

bool components_register(uint32_t module, component_callback *callback)
{
    components_lock();
    struct component *_Atomic *link = &components, *at;
    while ((at = *link) && at->module <= module && (at->module != module || at->callback != callback))
        link = &at->next;
    struct component *component = at && at->module == module ? NULL : calloc(1, sizeof *component);
    if (component) {
        component->module = module;
        component->callback = callback;
        component->next = at;
        *link = component;
    }
    components_unlock();
    return component;
}

/* Shapes at level 0 are asked for as level 1, and only of the components that know them. */
static uint64_t switches_for(const struct component *component, const struct orders *orders, uint32_t device)
{
    uint64_t switches = orders->switches[device];
    bool has_shapes = switches & SWITCH_SHAPES && (component->module == MODULE_GE || component->module == MODULE_HSS);
    return (switches & ~SWITCH_SHAPES) | (has_shapes ? SWITCH_LEVEL_1 : 0);
}

static void send(const struct component *component, const struct orders *orders, enum command_type type,
                 uint32_t device, uint64_t switches)
{
    struct command command = {.switches = switches, .type = type};
    if (type == COMMAND_START || type == COMMAND_STOP) {
        command.device_count = 1;
        command.devices[0] = device;
        command.model = UINT32_MAX;
    }
    const struct npu_model *chip = orders->chip;
    if (chip && switches & (chip_in(chip, ON_910B) ? SWITCH_LEVEL_0 : chip_in(chip, ON_310P) ? SWITCH_LEVEL_1 : 0))
        command.high_switches = HIGH_SWITCH_AI_CPU_CHANNEL;
    if (orders->settings && strlen(orders->settings) < sizeof command.settings)
        command.settings_length = sprintf(command.settings, "%s", orders->settings);
    component->callback(SWITCH_COMMAND, &command, sizeof command);
}

typedef void step(struct component *component, const struct orders *orders, uint32_t device);

/* The three main components go first, in an order that depends on the direction. The rest follow by id. */
static void in_order(bool starting, step *take, const struct orders *orders, uint32_t device)
{
    const uint32_t first[] = {starting ? MODULE_RUNTIME : MODULE_GE, MODULE_ACL, starting ? MODULE_GE : MODULE_RUNTIME};
    for (size_t turn = 0; turn <= COUNT_OF(first); turn++) {
        for (struct component *component = components; component; component = component->next) {
            size_t place = 0;
            while (place < COUNT_OF(first) && first[place] != component->module)
                place++;
            if (place == turn && (!orders->exiting || component->module == MODULE_RUNTIME))
                take(component, orders, device);
        }
    }
}

static void stop(struct component *component, const struct orders *orders, uint32_t device)
{
    uint64_t unwanted = component->switches[device] & ~switches_for(component, orders, device);
    if (!unwanted)
        return;
    component->switches[device] &= ~unwanted;
    /* Some components stop altogether whatever the bits, so what goes on is started again. */
    if (component->switches[device])
        component->narrowed |= UINT64_C(1) << device;
    send(component, orders, COMMAND_STOP, device, unwanted);
}

static void init(struct component *component, const struct orders *orders, uint32_t device)
{
    if (component->switches[device])
        return;
    component->initialised = true;
    send(component, orders, COMMAND_INIT, device, 0);
}

static void start(struct component *component, const struct orders *orders, uint32_t device)
{
    uint64_t wanted = switches_for(component, orders, device);
    /* One that registered since the init commands went out has its turn later. */
    if (!component->initialised ||
        (component->switches[device] == wanted && !((orders->repeated | component->narrowed) >> device & 1)))
        return;
    /* Each start makes it describe the loaded graphs. A second copy would double their tasks and tensors. */
    queues_withheld = component->switches[device] ? orders->informed[device] : 0;
    component->switches[device] = wanted;
    component->narrowed &= ~(UINT64_C(1) << device);
    send(component, orders, COMMAND_START, device, wanted);
    queues_withheld = 0;
}

static void finalize(struct component *component, const struct orders *orders, uint32_t device)
{
    if (!component->initialised)
        return;
    component->initialised = false;
    send(component, orders, COMMAND_FINALIZE, device, 0);
}

void components_stop_unwanted(const struct orders *orders)
{
    for (uint32_t device = 0; device < DEVICE_LIMIT; device++)
        in_order(false, stop, orders, device);
}

void components_start_wanted(const struct orders *orders)
{
    for (uint32_t device = 0; device < DEVICE_LIMIT; device++) {
        if (orders->switches[device]) {
            in_order(true, init, orders, device);
            in_order(true, start, orders, device);
        }
    }
}

void components_finalize(const struct orders *orders)
{
    in_order(false, finalize, orders, 0);
}

void components_broadcast(void *command)
{
    for (struct component *component = components; component; component = component->next)
        component->callback(SWITCH_COMMAND, command, COMMAND_BYTES);
}
