/* Tells in the ledger what the joined tasks of a device amount to: what hung, and whether any operator ran. */
#include <inttypes.h>

#include "parser/model/load.h"

static void report_open_tasks(const struct model *model, const struct device *device)
{
    const struct task *last = NULL, *first_other = NULL;
    uint64_t others = 0;
    array_each(task, &device->open_tasks) {
        if (task->flags & TASK_WRAPPER)
            continue;
        /* A stream that waits for a hung kernel hangs too, so a kernel is the better culprit. */
        bool is_kernel = task_op(model, task)->flags & OP_KERNEL;
        if (task->flags & TASK_LAST && (!last || is_kernel || !(task_op(model, last)->flags & OP_KERNEL)))
            last = task;
    }
    array_each(task, &device->open_tasks)
        if (task != last && !(task->flags & TASK_WRAPPER) && !others++)
            first_other = task;
    /* Some types of task log no end. Their streams went on, so nothing hung there. */
    bool others_may_hang = false;
    array_each(task, &device->open_tasks)
        others_may_hang |= task != last && !(task->flags & TASK_WRAPPER) &&
                           (task->flags & TASK_LAST || task_op(model, task)->flags & OP_KERNEL);
    if (last)
        folder_report(device->folder, FINDING_TASK_NEVER_ENDED, 1,
                      "%.200s (task %u of stream %u) started %.6f s into the run and never ended: it is the last thing "
                      "that the device was doing on that stream",
                      model_text(model, task_name(model, last)), last->id, last->stream,
                      (double)(last->start_ns - model->start_ns) / NS_PER_SECOND);
    if (first_other)
        ledger_add(&device->folder->ledger,
                   (struct finding){.kind = FINDING_TASK_NEVER_ENDED,
                                    .count = others,
                                    .file = device->folder->name,
                                    .is_routine = !others_may_hang},
                   COUNTED("task") "%s with a start and no end, the first being %.200s (task %u of stream %u)",
                   WITH_PLURAL(others), last ? " more" : "", model_text(model, task_name(model, first_other)),
                   first_other->id, first_other->stream);
}

static bool ran_operator(const struct model *model, const struct device *device)
{
    array_each(task, &device->tasks)
        if (task_op(model, task)->flags & (OP_DESCRIBED | OP_KERNEL | OP_TRANSFER))
            return true;
    return false;
}

int report_tasks(struct load *load, struct device *device)
{
    report_open_tasks(load->model, device);
    if (!device->folder->sources.count)
        folder_report(device->folder, FINDING_NO_DEVICE_DATA, 1, "there is no device data");
    else if (load->devices[device->id].log && !ran_operator(load->model, device))
        folder_report(device->folder, FINDING_NO_OPERATORS, 1,
                      "no operator of this process is known to have run to its end");
    return 0;
}
