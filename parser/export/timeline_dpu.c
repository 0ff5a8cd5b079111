/* The timeline's process for each DPU, with a lane for each of its streams. */
#include "parser/export/offloads.h"
#include "parser/export/usage.h"

static struct phrase hccl_phrase(enum hccl_list list, uint8_t number)
{
    return PHRASE(text_or(hccl_name(list, number), "N/A"));
}

static void add_transfer_arguments(const struct model *model, const struct dpu_task *task, struct arguments *arguments)
{
    const struct dpu_transfer *transfer = &task->transfer;
    int64_t ns = task->end_ns - task->start_ns;
    double gigabytes_per_second = ns > 0 ? (double)transfer->bytes / (double)ns : 0;
    char *group = arguments->texts[0], *notify = arguments->texts[1];
    /* HCCL's own limit for a group's name is 127 bytes. */
    snprintf(group, sizeof *arguments->texts, "%.200s(%" PRIu64 ")", model_text(model, transfer->group),
             transfer->group_hash);
    snprintf(notify, sizeof *arguments->texts, "%" PRIu64, transfer->notify_id);
    argument_text(arguments, "OP Type", hccl_phrase(HCCL_REDUCTION, transfer->reduction));
    argument_uint(arguments, "AI CPU Device Id", transfer->device);
    argument_uint(arguments, "AI CPU Task Id", transfer->aicpu_task);
    argument_text(arguments, "Group Name", PHRASE(group));
    argument_uint(arguments, "Plane Id", transfer->plane);
    argument_text(arguments, "Notify Id", PHRASE(notify));
    argument_real(arguments, "Duration Estimated(us)", transfer->estimated_us);
    argument_uint(arguments, "Rank Size", transfer->rank_count);
    argument_uint(arguments, "Src Rank", transfer->local_rank);
    argument_uint(arguments, "Dst Rank", transfer->remote_rank);
    argument_text(arguments, "Transport Type", hccl_phrase(HCCL_TRANSPORT_TYPE, transfer->transport_type));
    argument_uint(arguments, "Size(Byte)", transfer->bytes);
    if (arguments->in_bytes)
        argument_real(arguments, "Bandwidth(B/s)", gigabytes_per_second * 1e9);
    else
        argument_real(arguments, "Bandwidth(GB/s)", gigabytes_per_second);
    argument_text(arguments, "Data Type", hccl_phrase(HCCL_DATA_TYPE, transfer->data_type));
    argument_text(arguments, "Link Type", hccl_phrase(HCCL_LINK_TYPE, transfer->link_type));
    argument_text(arguments, "Rdma Type", hccl_phrase(HCCL_RDMA_TYPE, transfer->rdma_type));
}

void dpu_task_arguments(const struct model *model, const struct dpu_task *task, struct arguments *arguments)
{
    argument_uint(arguments, "Thread Id", task->thread);
    argument_uint(arguments, "Physic Stream Id", task->stream);
    argument_uint(arguments, "Task Id", task->id);
    if (task->is_transfer)
        add_transfer_arguments(model, task, arguments);
    else
        argument_text(arguments, "Task Type", INTERNED(task->type));
}

static void write_dpu_task(const struct series *series, size_t index, struct events *events)
{
    const struct dpu_task *task = (const struct dpu_task *)series->item + index;
    struct arguments arguments = {0};
    dpu_task_arguments(series->context, task, &arguments);
    event_slice(events, task->stream, INTERNED(task->name), task->start_ns, task->end_ns);
    event_arguments(events, &arguments);
    event_end(events);
}

/* The vendor calls the process CANN, and only its label tells it from the host's. */
static int add_series_of(const struct model *model, struct timeline *timeline, const struct dpu_task *first)
{
    const char *label = store_printf(timeline->store, "DPU %u", first->dpu);
    uint32_t process = labelled_process(model, timeline, first->dpu, label, PROCESS_DPU, "CANN");
    return timeline_add(timeline,
                        (struct series){.process = process, .write = write_dpu_task, .context = model, .item = first});
}

int add_dpu_tasks(const struct model *model, struct timeline *timeline)
{
    array_each(task, &model->dpu_tasks) {
        bool is_first = task == model->dpu_tasks.at || task[-1].dpu != task->dpu;
        if (is_first && add_series_of(model, timeline, task))
            return -1;
        struct series *series = array_last(&timeline->series);
        series->count++;
        if (timeline_lane(timeline, series->process, task->stream, "Stream %u", task->stream))
            return -1;
    }
    return 0;
}
