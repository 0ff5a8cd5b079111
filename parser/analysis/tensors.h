/* An operator's tensors, read back from the texts in which the model holds their shapes, types and formats. */
#ifndef PARSER_ANALYSIS_TENSORS_H
#define PARSER_ANALYSIS_TENSORS_H

#include "parser/model/model.h"

enum { MOST_DIMENSIONS = 12 };

struct tensor_shape {
    double sizes[MOST_DIMENSIONS];
    size_t rank;     /* 0 for a scalar, and for an optional input that was not given */
    double elements; /* NAN if a size is not known, as -1 says */
    unsigned bits;   /* of an element; 0 if its type is not known */
    bool is_float;
    const char *format; /* without FORMAT_, and followed by the rest of the list */
};

/* Each points at the next tensor's item, or is NULL after the last. */
struct tensor_list {
    const char *shapes, *data_types, *formats;
};

struct tensor_list tensor_list_of(const struct model *model, const struct tensor_texts *texts);
/* False after the last. */
bool tensor_list_next(struct tensor_list *list, struct tensor_shape *tensor);

static inline bool tensor_has_format(const struct tensor_shape *tensor, const char *prefix)
{
    return starts_with(tensor->format, prefix);
}

/* The size of its innermost axis; it must have one. */
static inline double tensor_last_size(const struct tensor_shape *tensor)
{
    return tensor->sizes[tensor->rank - 1];
}

#endif
