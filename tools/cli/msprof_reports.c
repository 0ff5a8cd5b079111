/* msprof --reports: a file that switches parts of the timeline on. Whatever it does not name is off. */
#include "parser/capture/side_files.h"
#include "parser/export/usage.h"
#include "tools/cli/msprof_export.h"

/* A part is a process, known by its index, or some lanes of Ascend Hardware, known by what adds them. */
static const struct {
    const char *key;
    enum process_index process;
    timeline_maker *lanes;
} parts[] = {
    {"step_trace", PROCESS_HARDWARE, add_steps},
    {"device_tx", PROCESS_HARDWARE, add_user_marks},
    {"msproftx", PROCESS_MARKS, NULL},
    {"cann", PROCESS_CANN, NULL},
    {"dpu", PROCESS_DPU, NULL},
    {"cpu_usage", PROCESS_HOST_CPU, NULL},
    {"memory_usage", PROCESS_HOST_MEMORY, NULL},
    {"network_usage", PROCESS_HOST_NETWORK, NULL},
    {"disk_usage", PROCESS_HOST_DISK, NULL},
    {"os_runtime_api", PROCESS_OS_CALLS, NULL},
    {"ascend", PROCESS_HARDWARE, NULL},
    {"freq", PROCESS_FREQUENCY, NULL},
    {"freq", PROCESS_VOLTAGE, NULL},
    {"communication", PROCESS_COMMUNICATION, NULL},
    {"npu_mem", PROCESS_MEMORY, NULL},
    {"ddr", PROCESS_DDR, NULL},
    {"acc_pmu", PROCESS_ACCELERATORS, NULL},
    {"hccs", PROCESS_HCCS, NULL},
    {"nic", PROCESS_NIC, NULL},
    {"roce", PROCESS_ROCE, NULL},
    {"pcie", PROCESS_PCIE, NULL},
    {"hbm", PROCESS_HBM, NULL},
    {"stars_soc", PROCESS_SOC, NULL},
    {"stars_chip_trans", PROCESS_CHIP_LINKS, NULL},
    {"llc", PROCESS_LLC, NULL},
    {"sio", PROCESS_SIO, NULL},
    {"qos", PROCESS_QOS, NULL},
    {"ccu", PROCESS_CCU, NULL},
    {"overlap_analyse", PROCESS_OVERLAP, NULL},
    {"biu_perf", PROCESS_BIU, NULL},
    {"ub", PROCESS_UB, NULL},
    {"block_detail", PROCESS_BLOCKS, NULL},
    {"fusion_task", PROCESS_FUSION, NULL},
};

static int take_switch(const char *path, const char *key, const json_t *value, uint64_t *chosen, struct error *error)
{
    uint64_t named = 0;
    for (size_t part = 0; part < COUNT_OF(parts); part++)
        named |= (uint64_t)(strcmp(parts[part].key, key) == 0) << part;
    if (!named)
        return error_set(error, "%s: json_process has the unknown key '%.100s'", path, key);
    if (!json_is_boolean(value))
        return error_set(error, "%s: in json_process, %s is neither true nor false", path, key);
    if (json_is_true(value))
        *chosen |= named;
    return 0;
}

int reports_read(const char *path, uint64_t *chosen, struct error *error)
{
    json_t *root = json_object_read(path, error), *switches = json_object_get(root, "json_process"), *value;
    if (!root)
        return -1;
    int result = 0;
    if (!json_is_object(switches))
        result = error_set(error, "%s: the object json_process is missing", path);
    const char *key;
    *chosen = 0;
    json_object_foreach(switches, key, value)
        if (!result)
            result = take_switch(path, key, value, chosen, error);
    json_decref(root);
    return result;
}

struct choice {
    uint64_t parts;
    struct timeline samples[COUNT_OF(parts)]; /* of the parts that are lanes */
};

static bool is_of_part(const struct timeline *sample, const struct series *series)
{
    array_each(known, &sample->series)
        if (known->write == series->write)
            return true;
    return false;
}

/* What no key names, such as the notice of lost data, stays. */
static bool is_switched_on(const void *context, const struct process *process, const struct series *series)
{
    const struct choice *choice = context;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].process == process->sort_index && (!parts[i].lanes || is_of_part(&choice->samples[i], series)))
            return choice->parts >> i & 1;
    return true;
}

int reports_apply(const struct model *model, uint64_t chosen, struct timeline *timeline)
{
    struct choice choice = {.parts = chosen};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        choice.samples[i] = timeline_of(model);
        if (parts[i].lanes && parts[i].lanes(model, &choice.samples[i]))
            return -1;
    }
    return timeline_keep(timeline, is_switched_on, &choice);
}
