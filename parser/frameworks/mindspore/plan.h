/* MindSpore's static memory plan, memory_usage_<rank>.pb, as the contents of the summary and details files. */
#ifndef PARSER_FRAMEWORKS_MINDSPORE_PLAN_H
#define PARSER_FRAMEWORKS_MINDSPORE_PLAN_H

#include "parser/frameworks/mindspore/rank.h"

/* Both stay NULL for a plan without graphs, which MindSpore saves if it has compiled none yet. */
int plan_read(const struct rank_writer *rank, const char *path, json_t **summary, json_t **details,
              struct error *error);

#endif
