/* msprof --reports: a file that switches parts of the timeline on. Whatever it does not name is off. */
#include "parser/capture/side_files.h"
#include "parser/export/usage.h"
#include "tools/cli/msprof_export.h"

/* A part is a process, known by its index, or some lanes of Ascend Hardware, known by what adds them. */
static const struct {
    const char *key;
    unsigned process;
    timeline_maker *lanes;
} parts[] = {
    {"step_trace", PROCESS_HARDWARE, add_steps},
    {"device_tx", PROCESS_HARDWARE, add_user_marks},
#define PROCESS(key, index) \
    {                       \
        key, index, NULL    \
    }
    PROCESS("msproftx", PROCESS_MARKS),
    PROCESS("cann", PROCESS_CANN),
    PROCESS("dpu", 8),
    PROCESS("cpu_usage", 9),
    PROCESS("memory_usage", 10),
    PROCESS("network_usage", 11),
    PROCESS("disk_usage", 12),
    PROCESS("os_runtime_api", 13),
    PROCESS("ascend", PROCESS_HARDWARE),
    PROCESS("freq", PROCESS_FREQUENCY),
    PROCESS("communication", PROCESS_COMMUNICATION),
    PROCESS("npu_mem", 17),
    PROCESS("ddr", 18),
    PROCESS("acc_pmu", 19),
    PROCESS("hccs", 20),
    PROCESS("nic", 21),
    PROCESS("roce", 22),
    PROCESS("pcie", 23),
    PROCESS("hbm", 24),
    PROCESS("stars_soc", 25),
    PROCESS("stars_chip_trans", 26),
    PROCESS("llc", 27),
    PROCESS("sio", 28),
    PROCESS("qos", 29),
    PROCESS("ccu", 30),
    PROCESS("overlap_analyse", PROCESS_OVERLAP),
    PROCESS("biu_perf", 32),
    PROCESS("ub", 33),
    PROCESS("block_detail", 34),
    PROCESS("fusion_task", 35),
};

static int take_switch(const char *path, const char *key, const json_t *value, uint64_t *chosen, struct error *error)
{
    size_t part = 0;
    while (part < COUNT_OF(parts) && strcmp(parts[part].key, key) != 0)
        part++;
    if (part == COUNT_OF(parts))
        return error_set(error, "%s: json_process has the unknown key '%.100s'", path, key);
    if (!json_is_boolean(value))
        return error_set(error, "%s: in json_process, %s is neither true nor false", path, key);
    *chosen |= (uint64_t)json_is_true(value) << part;
    return 0;
}

int reports_read(const char *path, uint64_t *chosen, struct error *error)
{
    json_t *root = json_object_read(path, error), *switches = json_object_get(root, "json_process"), *value;
    if (!root)
        return -1;
    int result = json_is_object(switches) ? 0 : error_set(error, "%s: the object json_process is missing", path);
    const char *key;
    *chosen = 0;
    json_object_foreach(switches, key, value)
        result = result || take_switch(path, key, value, chosen, error);
    json_decref(root);
    return result ? -1 : 0;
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
        choice.samples[i] = (struct timeline){.store = model->store, .strings = &model->strings};
        if (parts[i].lanes && parts[i].lanes(model, &choice.samples[i]))
            return -1;
    }
    return timeline_keep(timeline, is_switched_on, &choice);
}
