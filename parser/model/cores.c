/* A device's AI cores: how many there are, and their frequency and voltage over time. */
#include "common/sort.h"
#include "parser/model/load.h"

DEFINE_SORT(sort_frequencies, struct frequency, a->ns < b->ns)
DEFINE_SORT(sort_voltages, struct voltage, a->ns < b->ns)

static int add_change(struct device *device, enum power_quantity quantity, struct power_entry entry)
{
    struct store *store = device->folder->capture->store;
    int64_t ns = clock_ns(&device->folder->device_clock, entry.tick);
    if (quantity == POWER_CORE_FREQUENCY)
        return array_add(store, &device->frequencies, (struct frequency){.ns = ns, .mhz = entry.value});
    voltage_array *voltages = &device->voltages[quantity == POWER_CORE_VOLTAGE ? CORE_VOLTAGE : BUS_VOLTAGE];
    return array_add(store, voltages, (struct voltage){.ns = ns, .millivolts = entry.value});
}

static int add_changes(void *context, struct reader *reader, const uint8_t *record)
{
    struct power_record power;
    if (!decode_power(reader, record, &power))
        return 0;
    for (size_t i = 0; i < power.count; i++)
        if (add_change(context, power.quantity, power.entries[i]))
            return -1;
    return 0;
}

static int skip_changes(void *unused, struct reader *reader, const uint8_t *record)
{
    (void)unused;
    (void)record;
    reader_skip(reader);
    return 0;
}

int read_frequencies(struct load *load, struct device *device)
{
    const struct folder *folder = device->folder;
    /* A 950 has this log too. But its outputs show the frequency that is sampled on each die, as the vendor's do. */
    if (load->model->capture.chip->has_wide_task_ids)
        return read_records(folder_source(device->folder, "lpmFreqConv.data"), &power_format, skip_changes, NULL);
    if (!load->model->capture.chip->has_frequency_log)
        return 0;
    if (array_add(load->store, &device->frequencies,
                  (struct frequency){.ns = INT64_MIN, .mhz = (uint32_t)folder->core_mhz}) ||
        read_records(folder_source(device->folder, "lpmFreqConv.data"), &power_format, add_changes, device) ||
        read_records(folder_source(device->folder, "lpmInfoConv.data"), &power_format, add_changes, device) ||
        sort_frequencies(load->store, device->frequencies.at, device->frequencies.count))
        return -1;
    for (size_t i = 0; i < VOLTAGES; i++)
        if (sort_voltages(load->store, device->voltages[i].at, device->voltages[i].count))
            return -1;
    /* The driver sends its history too, which only decides the first value. */
    struct frequency *kept = device->frequencies.at;
    array_each(entry, &device->frequencies) {
        if (entry->ns <= MAX(folder->start_ns, folder->device_clock.ns))
            *kept = (struct frequency){.ns = folder->start_ns, .mhz = entry->mhz};
        else if (entry->mhz != kept->mhz)
            *++kept = *entry;
    }
    device->frequencies.count = (size_t)(kept - device->frequencies.at) + 1;
    return 0;
}

struct cores model_cores(const struct model *model)
{
    array_each(device, &model->devices) {
        const struct folder *folder = device->folder;
        if (folder && folder->core_mhz && !model->capture.is_job_layout)
            return (struct cores){
                .mhz = (uint32_t)folder->core_mhz, .cube = folder->cube_cores, .vector = folder->vector_cores};
    }
    return model->stated_cores;
}
