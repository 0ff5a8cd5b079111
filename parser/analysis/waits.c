#include "parser/analysis/waits.h"

#include "common/sort.h"
#include "parser/model/host_calls.h"

DEFINE_SORT(sort_places, struct wait_place, a->ns > b->ns)

const struct framework_op *calling_op(const struct model *model, struct operator_run run)
{
    const struct framework_op *ops = model->framework.ops.at, *found = NULL;
    for (uint32_t op = launching_call(model, LAYER_FRAMEWORK, run); op != NO_INDEX; op = ops[op].parent) {
        const char *name = model_text(model, ops[op].name);
        if (!found || (strstr(name, "::") && !starts_with(name, "autograd::")))
            found = &ops[op];
    }
    return found;
}

static bool is_in_framework(const char *frame, size_t length)
{
    static const char *const folders[] = {"torch/", "torch_npu/", "mindspore/"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const char *found = memmem(frame, length, folders[i], strlen(folders[i]));
        if (found && (found == frame || (found - frame >= 9 && starts_with(found - 9, "packages/"))))
            return true;
    }
    return *frame == '<';
}

const char *user_frame(const char *stack, size_t *frame_length)
{
    for (const char *frame = stack; *frame; frame += strspn(frame, ";\r\n")) {
        size_t length = strcspn(frame, ";\r\n");
        const char *end = frame + length;
        if (length && !is_in_framework(frame, length)) {
            const char *file = memrchr(frame, '/', length);
            const char *folder = file ? memrchr(frame, '/', (size_t)(file - frame)) : NULL;
            if (folder)
                frame = folder + 1;
            *frame_length = (size_t)(end - frame);
            return frame;
        }
        frame = end;
    }
    return NULL;
}

struct finder {
    const struct model *model;
    struct strings *texts;
    struct map sources; /* by stack */
};

static string_id source_of(struct finder *finder, const struct framework_op *op)
{
    const struct model *model = finder->model;
    while (op->stack == UNKNOWN_TEXT && op->parent != NO_INDEX)
        op = &model->framework.ops.at[op->parent];
    uint32_t *source = map_slot(model->store, &finder->sources, op->stack);
    if (!source)
        return UNKNOWN_TEXT;
    if (*source == NO_INDEX) {
        size_t length;
        const char *frame = user_frame(model_text(model, op->stack), &length);
        *source = frame ? intern_bytes(finder->texts, frame, length) : UNKNOWN_TEXT;
    }
    return *source;
}

int wait_places_find(const struct idle *idle, struct strings *texts, wait_place_array *places)
{
    const struct model *model = idle->activity->model;
    struct finder finder = {.model = model, .texts = texts};
    struct map indexes = {0};
    array_each(wait, &idle->waits) {
        struct operator_run run = operator_at(idle->activity->device, wait->next_row);
        const struct framework_op *op = calling_op(model, run);
        string_id name = op ? op->name : op_type(run_op(model, run));
        string_id source = op ? source_of(&finder, op) : UNKNOWN_TEXT;
        struct wait_place first = {.name = model_text(model, name)};
        if (source != UNKNOWN_TEXT)
            first.source = string_of(texts, source);
        uint32_t index = map_intern(model->store, &indexes, (uint64_t)name << 32 | source, places, first);
        if (index == NO_INDEX)
            return -1;
        places->at[index].gaps++;
        places->at[index].ns += wait->time.end_ns - wait->time.start_ns;
    }
    map_free(model->store, &indexes);
    map_free(model->store, &finder.sources);
    return sort_places(model->store, places->at, places->count);
}
