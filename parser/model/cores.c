/* A device's AI cores: how many there are, and their frequency over time. */
#include "common/sort.h"
#include "parser/model/load.h"

DEFINE_SORT(sort_frequencies, struct frequency, a->ns < b->ns)

static int add_frequencies(void *context, struct reader *reader, const uint8_t *record)
{
    struct device *device = context;
    struct frequency_entry entries[FREQUENCY_ENTRIES];
    size_t count = decode_frequencies(reader, record, entries);
    for (size_t i = 0; i < count; i++)
        if (array_add(device->folder->capture->store, &device->frequencies,
                      (struct frequency){.ns = clock_ns(&device->folder->device_clock, entries[i].tick),
                                         .mhz = entries[i].mhz}))
            return -1;
    return 0;
}

int read_frequencies(struct load *load, struct device *device)
{
    const struct folder *folder = device->folder;
    if (!load->model->capture.chip->has_frequency_log)
        return 0;
    if (array_add(load->store, &device->frequencies,
                  (struct frequency){.ns = INT64_MIN, .mhz = (uint32_t)folder->core_mhz}) ||
        read_records(folder_source(device->folder, "lpmFreqConv.data"), &frequency_format, add_frequencies, device) ||
        read_records(folder_source(device->folder, "lpmInfoConv.data"), &frequency_format, add_frequencies, device) ||
        sort_frequencies(load->store, device->frequencies.at, device->frequencies.count))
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
