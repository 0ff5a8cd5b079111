/* Reads the instructions of a device's CCUs, and gives each its stream, its description and its slowest channel. */
#include "common/sort.h"
#include "parser/decode/host.h"
#include "parser/model/usage.h"

DEFINE_SORT(sort_missions, struct ccu_mission, a->start_ns < b->start_ns)
DEFINE_SORT(sort_missions_by_end, struct ccu_mission, a->end_ns < b->end_ns)

static uint64_t instruction_key(uint16_t stream, uint32_t task, uint16_t instruction)
{
    return (uint64_t)stream << 48 | (uint64_t)task << 16 | instruction;
}

struct describing {
    struct load *load;
    bool of_waits;
};

/*
 * A record names no device. Where several ranks of one process use the same ids, nothing tells whose it is. Further
 * records of one rank add channels.
 */
static int add_description(void *context, struct reader *reader, const uint8_t *record)
{
    const struct describing *describing = context;
    struct load *load = describing->load;
    struct ccu_description read;
    if (!decode_ccu_description(reader, record, describing->of_waits, &read))
        return 0;
    uint32_t index =
        map_intern(load->store, &load->ccu_instructions[describing->of_waits],
                   instruction_key(read.stream, read.task, read.instruction), &load->model->ccu_descriptions, read);
    if (index == NO_INDEX)
        return -1;
    struct ccu_description *known = &load->model->ccu_descriptions.at[index];
    known->is_ambiguous |= known->rank != read.rank;
    for (size_t i = 0; i < COUNT_OF(read.channels); i++)
        known->channels[i] |= read.channels[i];
    return 0;
}

int read_ccu_descriptions(struct load *load)
{
    struct folder *host = &load->model->capture.host;
    if (read_host_records(host, "additional.ccu_group_info", &additional_format, add_description,
                          &(struct describing){.load = load, .of_waits = false}))
        return -1;
    return read_host_records(host, "additional.ccu_wait_signal_info", &additional_format, add_description,
                             &(struct describing){.load = load, .of_waits = true});
}

struct mission_reading {
    struct device *device;
    uint8_t die;
};

static int add_mission(void *context, struct reader *reader, const uint8_t *record)
{
    const struct mission_reading *reading = context;
    struct ccu_mission mission;
    if (!decode_ccu_mission(reader, record, &mission))
        return 0;
    mission.die = reading->die;
    return array_add(reading->device->folder->capture->store, &reading->device->ccu_missions, mission);
}

/* A CCU names only the task, whose id is unique on the device. */
static int describe_missions(struct load *load, struct device *device)
{
    struct map streams = {0};
    array_each(launch, &load->devices[device->id].launches)
        if (map_put(load->store, &streams, launch->key.id, launch->key.stream))
            return -1;
    array_each(mission, &device->ccu_missions) {
        uint32_t stream = map_get(&streams, mission->task);
        if (stream == NO_INDEX)
            continue;
        mission->stream = (uint16_t)stream;
        uint16_t instruction = mission->is_wait ? mission->wait_instruction : mission->loop_instruction;
        uint32_t index = map_get(&load->ccu_instructions[mission->is_wait],
                                 instruction_key(mission->stream, mission->task, instruction));
        if (index != NO_INDEX && !load->model->ccu_descriptions.at[index].is_ambiguous)
            mission->description = index;
    }
    map_free(load->store, &streams);
    return 0;
}

/* The missions must be in order of end. As the vendor does, this looks at every sample before the end of the wait. */
static void find_slowest_channels(const struct model *model, struct device *device)
{
    const sample_array *samples = &device->samples.of[SAMPLER_CCU_CHANNEL];
    uint32_t highest[CCU_DIES * CCU_CHANNELS] = {0};
    size_t next = 0;
    array_each(mission, &device->ccu_missions) {
        if (!mission->is_wait || mission->description == NO_INDEX)
            continue;
        for (; next < samples->count && samples->at[next].ns < mission->end_ns; next++) {
            const struct sample *sample = &samples->at[next];
            uint32_t delay = (uint32_t)sample_values(&device->samples, sample)[CCU_MEAN_DELAY];
            highest[sample->unit] = MAX(highest[sample->unit], delay);
        }
        for (unsigned channel = 0; channel < CCU_CHANNELS; channel++) {
            uint32_t delay = highest[mission->die * CCU_CHANNELS + channel];
            if (delay > mission->slowest_delay &&
                ccu_uses_channel(&model->ccu_descriptions.at[mission->description], channel)) {
                mission->slowest_channel = (uint8_t)channel;
                mission->slowest_delay = delay;
            }
        }
    }
}

int read_ccu_missions(struct load *load, struct device *device)
{
    static const char *const stems[CCU_DIES] = {"ccu0.instr", "ccu1.instr"};
    for (unsigned die = 0; die < CCU_DIES; die++)
        if (read_records(folder_source(device->folder, stems[die]), &ccu_mission_format, add_mission,
                         &(struct mission_reading){.device = device, .die = (uint8_t)die}))
            return -1;
    if (!device->ccu_missions.count)
        return 0;
    if (describe_missions(load, device) ||
        sort_missions_by_end(load->store, device->ccu_missions.at, device->ccu_missions.count))
        return -1;
    find_slowest_channels(load->model, device);
    return sort_missions(load->store, device->ccu_missions.at, device->ccu_missions.count);
}
