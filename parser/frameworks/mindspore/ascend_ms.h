/* The `*_ascend_ms` folders of MindSpore 2.5 and later: the part of ASCEND_PROFILER_OUTPUT that the capture gives. */
#ifndef PARSER_FRAMEWORKS_MINDSPORE_ASCEND_MS_H
#define PARSER_FRAMEWORKS_MINDSPORE_ASCEND_MS_H

#include "parser/frameworks/mindspore/results.h"

bool is_ascend_ms(const char *folder);
/* Gives the model, which the caller frees once the results are committed. */
int ascend_ms_write(struct results *results, struct model **model);

#endif
