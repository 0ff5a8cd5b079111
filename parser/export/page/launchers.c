#include "parser/export/page/launchers.h"

#include "parser/analysis/waits.h"
#include "parser/model/host_calls.h"

enum { STACK_BYTES = 4000 };

/* An operator that another one calls often has no stack of its own. */
static string_id stack_of(const struct model *model, const struct framework_op *op)
{
    while (op->stack == UNKNOWN_TEXT && op->parent != NO_INDEX)
        op = &model->framework.ops.at[op->parent];
    return op->stack;
}

static void append_times(json_t **list, struct operator_run run, struct interval time)
{
    list_append(list, json_integer(run.start_ns - time.start_ns));
    list_append(list, json_integer(time.end_ns - time.start_ns));
}

void launch_append(struct launchers *launchers, json_t **list, struct operator_run run)
{
    const struct model *model = launchers->model;
    const struct call *call = run_launch(model, run);
    const struct framework_op *op = calling_op(model, run);
    struct launcher launcher = {.is_replayed = run_is_replayed(model, run)};
    struct interval call_time = {.start_ns = run.start_ns, .end_ns = run.start_ns}, op_time = call_time;
    if (!call && !op && !launcher.is_replayed) {
        list_append(list, json_integer(-1));
        return;
    }
    if (call) {
        launcher.call = model->sites.at[call->site].name;
        launcher.call_thread = model->sites.at[call->site].thread;
        call_time = (struct interval){.start_ns = call->start_ns, .end_ns = call->end_ns};
    }
    if (op) {
        const struct framework_op *inner = &model->framework.ops.at[launching_call(model, LAYER_FRAMEWORK, run)];
        launcher.op = op->name;
        launcher.inner_op = inner->name;
        launcher.stack = stack_of(model, inner);
        launcher.op_thread = model->framework.threads.all.at[op->thread].tid;
        op_time = (struct interval){.start_ns = op->start_ns, .end_ns = op->end_ns};
    }
    uint32_t index = set_intern(model->store, &launchers->index, &launchers->all, &launcher);
    list_append(list, index == NO_INDEX ? NULL : json_integer(index));
    append_times(list, run, call_time);
    append_times(list, run, op_time);
}

static json_t *name_json(const struct model *model, string_id name, size_t most_bytes)
{
    return short_string_json(name == UNKNOWN_TEXT ? "" : model_text(model, name), most_bytes);
}

static json_t *source_json(const struct model *model, string_id stack)
{
    size_t length;
    const char *frame = user_frame(model_text(model, stack), &length);
    return frame ? string_json(frame, MIN(length, PAGE_TEXT_BYTES)) : json_string("");
}

json_t *launchers_json(const struct launchers *launchers)
{
    const struct model *model = launchers->model;
    json_t *list = json_array();
    array_each(launcher, &launchers->all) {
        json_t *object = json_object();
        member_set(&object, "call", name_json(model, launcher->call, PAGE_TEXT_BYTES));
        member_set(&object, "callThread", json_integer(launcher->call_thread));
        member_set(&object, "op", name_json(model, launcher->op, PAGE_TEXT_BYTES));
        member_set(&object, "innerOp", name_json(model, launcher->inner_op, PAGE_TEXT_BYTES));
        member_set(&object, "opThread", json_integer(launcher->op_thread));
        member_set(&object, "stack", name_json(model, launcher->stack, STACK_BYTES));
        member_set(&object, "source", source_json(model, launcher->stack));
        member_set(&object, "isReplayed", json_boolean(launcher->is_replayed));
        list_append(&list, object);
    }
    return list;
}
