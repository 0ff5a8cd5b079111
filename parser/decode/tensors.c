#include "parser/decode/tensors.h"

_Static_assert(sizeof(struct tensor) == 44, "records are copied into it");

struct tensor_role *tensor_writer_next(struct tensor_writer *writer, unsigned role)
{
    struct tensor_role *texts = &writer->roles[role];
    if (texts->count++) {
        text_add(&texts->shapes, ";");
        text_add(&texts->data_types, ";");
        text_add(&texts->formats, ";");
    }
    return texts;
}

static void add_dimension(struct text *text, uint32_t size, bool is_first)
{
    char digits[12], *end = digits + sizeof digits, *start = end;
    for (; size; size /= 10)
        *--start = (char)('0' + size % 10);
    if (!is_first)
        *--start = ',';
    text_append(text, start, (size_t)(end - start));
}

void tensor_writer_add(struct tensor_writer *writer, enum tensor_enums enums, const struct tensor *tensor)
{
    if (tensor->role > OUTPUTS)
        return;
    struct tensor_role *texts = tensor_writer_next(writer, tensor->role);
    for (size_t i = 0; i < COUNT_OF(tensor->dimensions) && tensor->dimensions[i]; i++)
        add_dimension(&texts->shapes, tensor->dimensions[i], i == 0);
    add_data_type_name(&texts->data_types, enums, tensor->data_type);
    add_format_name(&texts->formats, enums, tensor->format);
}

static string_id take(struct strings *strings, struct text *text, size_t count, bool *failed)
{
    string_id id = count ? intern_bytes(strings, text_string(text), text->length) : UNKNOWN_TEXT;
    *failed |= text->failed;
    text_free(text);
    return id;
}

int tensor_writer_finish(struct tensor_writer *writer, struct strings *strings, struct tensor_texts texts[2])
{
    bool failed = false;
    for (unsigned i = INPUTS; i <= OUTPUTS; i++) {
        struct tensor_role *role = &writer->roles[i];
        texts[i].shapes = take(strings, &role->shapes, role->count, &failed);
        texts[i].data_types = take(strings, &role->data_types, role->count, &failed);
        texts[i].formats = take(strings, &role->formats, role->count, &failed);
        role->count = 0;
    }
    return failed ? -1 : 0;
}
