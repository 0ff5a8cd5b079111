/* Tensor descriptions as several kinds of record carry them, and the texts that tables make of them. */
#ifndef PARSER_DECODE_TENSORS_H
#define PARSER_DECODE_TENSORS_H

#include "common/strings.h"
#include "parser/decode/names.h"

enum { INPUTS, OUTPUTS };
enum { TENSORS_PER_RECORD = 5 };

/* As it lies in records. */
struct tensor {
    uint32_t role; /* INPUTS or OUTPUTS; others are ignored */
    uint32_t format, data_type;
    uint32_t dimensions[8]; /* up to the first zero */
};

/* Of all tensors of one role, joined by ';'. Shapes are without quotes. */
struct tensor_texts {
    string_id shapes, data_types, formats;
};

/* Gathers the tensors of one operator. Starts as {0}. */
struct tensor_writer {
    struct tensor_role {
        size_t count;
        struct text shapes, data_types, formats;
    } roles[2];
};

/* Begins a tensor, whose three texts the caller then adds. */
struct tensor_role *tensor_writer_next(struct tensor_writer *writer, unsigned role);
void tensor_writer_add(struct tensor_writer *writer, enum tensor_enums enums, const struct tensor *tensor);
/* Gives the texts by role, and empties the writer. Returns -1 without memory. */
int tensor_writer_finish(struct tensor_writer *writer, struct strings *strings, struct tensor_texts texts[2]);

#endif
