/* The operators that the graph compiler made by fusing others. */
#ifndef PARSER_MODEL_FUSION_H
#define PARSER_MODEL_FUSION_H

#include "common/strings.h"

enum { FUSION_INPUT, FUSION_OUTPUT, FUSION_WEIGHT, FUSION_WORKSPACE, FUSION_TOTAL, FUSION_SIZES };

struct fusion {
    uint64_t bytes[FUSION_SIZES];
    string_id name, originals; /* the originals are joined by ';' */
    uint32_t model_id;         /* NO_MODEL if it was reported outside any model's call */
};
typedef ARRAY(struct fusion) fusion_array;

#endif
