/* The counters of a timeline: the cores' frequency, memory, and the samplers of bandwidth and of the host's load. */
#include <math.h>

#include "parser/import/timeline_reading.h"

/* A name is the head, the number of a unit if there is a tail, and the tail. */
static const struct counter {
    const char *head, *tail;
    enum sampler sampler;
    uint8_t index; /* among the sampler's values */
} counters[] = {
    {"HBM ", "/Read", SAMPLER_HBM_READ, 0},
    {"HBM ", "/Write", SAMPLER_HBM_WRITE, 0},
    {"DDR/Read", NULL, SAMPLER_DDR, 0},
    {"DDR/Write", NULL, SAMPLER_DDR, 1},
    {"LLC ", " Read/Hit Rate", SAMPLER_LLC_READ, 0},
    {"LLC ", " Read/Throughput", SAMPLER_LLC_READ, 1},
    {"LLC ", " Write/Hit Rate", SAMPLER_LLC_WRITE, 0},
    {"LLC ", " Write/Throughput", SAMPLER_LLC_WRITE, 1},
    {"Tx", NULL, SAMPLER_HCCS, 0},
    {"Rx", NULL, SAMPLER_HCCS, 1},
    {"CPU ", "", SAMPLER_HOST_CPU, 0},
    {"Memory Usage", NULL, SAMPLER_HOST_MEMORY, 0},
    {"Disk Usage", NULL, SAMPLER_HOST_DISK, 0},
    {"Network Usage", NULL, SAMPLER_HOST_NETWORK, 0},
};

static bool is_counter(const struct counter *counter, const char *name, uint32_t *unit)
{
    if (!counter->tail)
        return strcmp(name, counter->head) == 0;
    if (!starts_with(name, counter->head))
        return false;
    name += strlen(counter->head);
    uint64_t number = NO_INDEX;
    bool is_mean = counter->sampler == SAMPLER_HOST_CPU && strcmp(name, "Avg") == 0;
    if (!is_mean && (!scan_u64(&name, &number) || number >= MOST_CPUS || strcmp(name, counter->tail) != 0))
        return false;
    *unit = (uint32_t)number;
    return true;
}

static int take_sampled(struct timeline_reading *reading, struct timeline_process *process)
{
    const char *name = model_text(reading->model, member_text(reading->event, EVENT_NAME));
    struct sampled_value value = {.ns = reading->times.start_ns, .value = NAN};
    const struct counter *counter = counters;
    while (counter < counters + COUNT_OF(counters) && !is_counter(counter, name, &value.unit))
        counter++;
    if (counter == counters + COUNT_OF(counters))
        return 0;
    if (!member_is(reading->event, ARG_SAMPLED, "N/A"))
        value.value = member_real(reading->event, ARG_SAMPLED);
    value.sampler = counter->sampler;
    value.index = counter->index;
    if (counter->sampler >= SAMPLER_HOST_CPU)
        return array_add(reading->store, &reading->import->builder.host_values, value);
    return array_add(reading->store, &process->sampled_values, value);
}

static int take_memory(struct timeline_reading *reading, struct timeline_process *process, uint64_t bytes)
{
    const struct trace_event *event = reading->event;
    int64_t ns = reading->times.start_ns;
    bool is_of_process = member_is(event, EVENT_NAME, "APP/Memory");
    if (is_of_process || member_is(event, EVENT_NAME, "Device/Memory")) {
        struct memory_sample sample = {
            .ns = ns, .hbm_bytes = bytes, .scope = is_of_process ? MEMORY_OF_PROCESS : MEMORY_OF_DEVICE};
        return array_add(reading->store, &process->memory_samples, sample);
    }
    /* Our timelines have the graph engine's two totals, one right after the other. */
    if (member_is(event, EVENT_NAME, "GE/Allocated"))
        return array_add(reading->store, &process->memory_totals,
                         (struct memory_event){.ns = ns, .totals.allocated_bytes = bytes});
    if (member_is(event, EVENT_NAME, "GE/Reserved") && process->memory_totals.count)
        array_last(&process->memory_totals)->totals.reserved_bytes = bytes;
    return 0;
}

int take_counter(struct timeline_reading *reading)
{
    const struct trace_event *event = reading->event;
    struct timeline_process *process = present_process(reading);
    if (!process)
        return -1;
    if (member_exists(event, ARG_SAMPLED))
        return take_sampled(reading, process);
    if (member_is(event, EVENT_NAME, "AI Core Freq")) {
        struct frequency frequency = {.ns = reading->times.start_ns,
                                      .mhz = (uint32_t)member_number(event, ARG_MHZ, UINT32_MAX)};
        return frequency.mhz == UINT32_MAX ? 0 : array_add(reading->store, &process->frequencies, frequency);
    }
    double bytes = member_real(event, ARG_KILOBYTES) * 1024;
    if (!(bytes >= 0 && bytes < ldexp(1, MEMORY_SIZE_BITS)))
        return 0;
    return take_memory(reading, process, (uint64_t)llround(bytes));
}
