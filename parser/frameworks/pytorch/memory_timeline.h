/* torch_npu's export_memory_timeline: the memory of one device over time, by what it is for. */
#ifndef PARSER_FRAMEWORKS_PYTORCH_MEMORY_TIMELINE_H
#define PARSER_FRAMEWORKS_PYTORCH_MEMORY_TIMELINE_H

#include "parser/model/model.h"
#include "parser/model/tensor_timeline.h"

/*
 * Writes one file, in the form that its name asks for. The model was loaded `for_tensors`. `device` is cpu or npu:N,
 * or NULL for the first NPU that has memory records. Adds whole lines to `notes`.
 */
int memory_timeline_write(const struct model *model, const char *path, const char *device, struct text *notes,
                          struct error *error);

/* The memory in use after all events of one microsecond. */
struct role_sample {
    int64_t us;
    int64_t bytes[STORAGE_ROLES];
};
typedef ARRAY(struct role_sample) role_sample_array;

/* memory_chart.c: a page that draws the samples, of which there is at least one, beside the allocator's own peaks. */
void memory_chart_write(struct text *page, const role_sample_array *samples, struct memory_usage peaks);

#endif
