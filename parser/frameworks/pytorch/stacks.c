/* Operators' own time by Python call stack, in the folded form that flame graph tools read. */
#include <inttypes.h>

#include "parser/frameworks/pytorch/views.h"

/* A stack is recorded innermost first, and folded outermost first. */
static void add_folded(struct text *text, struct string stack)
{
    const size_t separator_bytes = strlen(ITEM_SEPARATOR);
    size_t first = text->length;
    for (const char *end = stack.bytes + stack.length, *separator;; end = separator) {
        separator = memrchr(stack.bytes, ITEM_SEPARATOR[0], (size_t)(end - stack.bytes));
        if (!separator) {
            text_append(text, stack.bytes, (size_t)(end - stack.bytes));
            break;
        }
        text_append(text, separator + separator_bytes, (size_t)(end - separator) - separator_bytes);
        text_add(text, ";");
    }
    for (size_t i = first; i < text->length; i++)
        if ((unsigned char)text->bytes[i] < ' ')
            text->bytes[i] = ' ';
    if (!text->failed)
        make_printable(text->bytes + first);
}

static int write_stacks(struct outputs *outputs, const struct model *model, const char *name, bool on_device)
{
    const struct strings *strings = &model->strings;
    int64_t *totals_ns = store_alloc(outputs->store, strings->all.count, sizeof *totals_ns); /* by stack */
    if (!totals_ns)
        return store_failure(outputs->store, outputs->error);
    array_each(op, &model->framework.ops) {
        const struct op_cost *cost = &model->framework.costs[op - model->framework.ops.at];
        if (on_device)
            totals_ns[op->stack] += cost->self_ns[ALL_CORES];
        else
            totals_ns[op->stack] += op->end_ns - op->start_ns - cost->children_ns;
    }
    struct text text = {0};
    for (string_id stack = UNKNOWN_TEXT + 1; stack < strings->all.count; stack++) {
        if (totals_ns[stack] <= 0 || !strings->all.at[stack].length)
            continue;
        add_folded(&text, strings->all.at[stack]);
        text_printf(&text, " %" PRId64 "\n", (totals_ns[stack] + 500) / 1000);
    }
    int result = 0;
    if (text.failed)
        result = error_no_memory(outputs->error);
    else if (text.length)
        result = outputs_write_bytes(outputs, name, text.bytes, text.length);
    text_free(&text);
    store_free(outputs->store, totals_ns);
    return result;
}

int torch_write_stacks(struct outputs *outputs, const struct model *model)
{
    if (write_stacks(outputs, model, HOST_STACKS_FILE, false))
        return -1;
    return write_stacks(outputs, model, DEVICE_STACKS_FILE, true);
}
