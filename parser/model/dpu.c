/* Reads the tasks of DPUs, and names each kernel after its launch. */
#include "common/sort.h"
#include "parser/decode/host.h"
#include "parser/model/usage.h"

DEFINE_SORT(sort_dpu_tasks, struct dpu_task, BY_FIELD(dpu, a->start_ns < b->start_ns))

int add_dpu_launch(struct load *load, struct reader *reader, const uint8_t *record)
{
    uint64_t key, kernel_hash;
    if (!decode_dpu_launch(reader, record, &key, &kernel_hash) || !kernel_hash)
        return 0;
    return map_put(load->store, &load->dpu_kernels, key, dictionary_name(&load->dictionary, kernel_hash));
}

static int add_kernel(void *context, struct reader *reader, const uint8_t *record)
{
    struct load *load = context;
    struct dpu_task task;
    if (!decode_dpu_kernel(reader, record, &load->dictionary, &task))
        return 0;
    string_id name = map_get(&load->dpu_kernels, dpu_task_key(task.dpu, task.id));
    task.name = name == NO_INDEX ? UNKNOWN_TEXT : name;
    return array_add(load->store, &load->model->dpu_tasks, task);
}

static int add_transfer(void *context, struct reader *reader, const uint8_t *record)
{
    struct load *load = context;
    struct dpu_task task;
    if (!decode_dpu_transfer(reader, record, &load->dictionary, &task))
        return 0;
    return array_add(load->store, &load->model->dpu_tasks, task);
}

int read_dpu_tasks(struct load *load)
{
    struct model *model = load->model;
    if (read_host_records(&model->capture.host, "compact.dpu_track", &compact_format, add_kernel, load) ||
        read_host_records(&model->capture.host, "additional.dpu_hccl_info", &additional_format, add_transfer, load))
        return -1;
    map_free(load->store, &load->dpu_kernels);
    return sort_dpu_tasks(load->store, model->dpu_tasks.at, model->dpu_tasks.count);
}
