#include "parser/analysis/tensors.h"

#include <math.h>

/* The first whose name begins a type's name decides, so FLOAT16 comes before FLOAT. */
static const struct data_type {
    const char *name;
    unsigned bits;
    bool is_float;
} data_types[] = {
    {"BF16", 16, true},      {"FLOAT16", 16, true},   {"FLOAT8", 8, true},    {"FLOAT6", 6, true},
    {"FLOAT4", 4, true},     {"FLOAT64", 64, true},   {"FLOAT", 32, true},    {"INT64", 64, false},
    {"INT32", 32, false},    {"INT16", 16, false},    {"INT8", 8, false},     {"INT4", 4, false},
    {"UINT64", 64, false},   {"UINT32", 32, false},   {"UINT16", 16, false},  {"UINT8", 8, false},
    {"UINT1", 1, false},     {"BOOL", 8, false},      {"DOUBLE", 64, true},   {"HIFLOAT8", 8, true},
    {"COMPLEX32", 32, true}, {"COMPLEX64", 64, true}, {"BFLOAT16", 16, true}, {"COMPLEX128", 128, true},
};

static const char *list_start(const struct model *model, string_id text)
{
    return text == UNKNOWN_TEXT ? NULL : model_text(model, text);
}

struct tensor_list tensor_list_of(const struct model *model, const struct tensor_texts *texts)
{
    return (struct tensor_list){.shapes = list_start(model, texts->shapes),
                                .data_types = list_start(model, texts->data_types),
                                .formats = list_start(model, texts->formats)};
}

/* Gives the item at the cursor without the prefix that some releases write, or "", and moves on. */
static const char *take_item(const char **cursor, const char *prefix)
{
    const char *item = *cursor;
    if (!item)
        return "";
    const char *end = strchr(item, ';');
    *cursor = end ? end + 1 : NULL;
    return starts_with(item, prefix) ? item + strlen(prefix) : item;
}

static void read_sizes(const char *text, struct tensor_shape *tensor)
{
    uint64_t size;
    tensor->rank = 0;
    tensor->elements = 1;
    while (tensor->rank < MOST_DIMENSIONS && scan_u64(&text, &size)) {
        tensor->sizes[tensor->rank++] = (double)size;
        tensor->elements *= (double)size;
        text += *text == ',';
    }
    if (*text && *text != ';') {
        tensor->rank = 0;
        tensor->elements = NAN;
    }
}

static void read_data_type(const char *name, struct tensor_shape *tensor)
{
    tensor->bits = 0;
    tensor->is_float = false;
    if (starts_with(name, "NUMBER_TYPE_")) /* MindSpore's spelling */
        name += strlen("NUMBER_TYPE_");
    for (const struct data_type *type = data_types; type < data_types + COUNT_OF(data_types); type++) {
        if (*name == *type->name && starts_with(name, type->name)) {
            tensor->bits = type->bits;
            tensor->is_float = type->is_float;
            return;
        }
    }
}

bool tensor_list_next(struct tensor_list *list, struct tensor_shape *tensor)
{
    if (!list->shapes)
        return false;
    read_sizes(take_item(&list->shapes, ""), tensor);
    read_data_type(take_item(&list->data_types, "DT_"), tensor);
    tensor->format = take_item(&list->formats, "FORMAT_");
    return true;
}
