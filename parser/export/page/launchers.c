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

static void append_times(struct long_json *list, struct operator_run run, struct interval time)
{
    long_json_number(list, NULL, run.start_ns - time.start_ns);
    long_json_number(list, NULL, time.end_ns - time.start_ns);
}

void launch_append(struct launchers *launchers, struct long_json *list, struct operator_run run)
{
    const struct model *model = launchers->model;
    const struct call *call = run_launch(model, run);
    const struct framework_op *op = calling_op(model, run);
    struct launcher launcher = {.is_replayed = run_is_replayed(model, run)};
    struct interval call_time = {.start_ns = run.start_ns, .end_ns = run.start_ns}, op_time = call_time;
    if (!call && !op && !launcher.is_replayed) {
        long_json_number(list, NULL, -1);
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
    list->failed |= index == NO_INDEX;
    long_json_number(list, NULL, index);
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

void launchers_write(struct long_json *json, const char *key, const struct launchers *launchers)
{
    const struct model *model = launchers->model;
    long_json_open(json, key, '[');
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
        long_json_value(json, NULL, object);
    }
    long_json_close(json, ']');
}
