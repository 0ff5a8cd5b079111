/* The host is seen at two layers, CANN's API and the framework's operators above it. This reads either in one way. */
#ifndef PARSER_MODEL_HOST_CALLS_H
#define PARSER_MODEL_HOST_CALLS_H

#include "parser/model/model.h"

enum host_layer { LAYER_API, LAYER_FRAMEWORK, HOST_LAYERS };

struct host_call {
    int64_t start_ns, end_ns;
    string_id name; /* UNKNOWN_TEXT for a stand-in, which is no call of the program's */
    string_id level;
    uint32_t thread;
};

/* Each layer's calls are in order of start. */
static inline size_t host_call_count(const struct model *model, enum host_layer layer)
{
    return layer == LAYER_API ? model->calls.count : model->framework.ops.count;
}

static inline struct host_call host_call_at(const struct model *model, enum host_layer layer, size_t index)
{
    if (layer == LAYER_FRAMEWORK) {
        const struct framework_op *op = &model->framework.ops.at[index];
        return (struct host_call){.start_ns = op->start_ns,
                                  .end_ns = op->end_ns,
                                  .name = op->name,
                                  .level = model->framework_level_name,
                                  .thread = model->framework.threads.all.at[op->thread].tid};
    }
    const struct call *call = &model->calls.at[index];
    const struct call_site *site = &model->sites.at[call->site];
    return (struct host_call){.start_ns = call->start_ns,
                              .end_ns = call->end_ns,
                              .name = site->name,
                              .level = site->level_name,
                              .thread = site->thread};
}

/* The index of the layer's call that launched a run, or NO_INDEX. */
static inline uint32_t launching_call(const struct model *model, enum host_layer layer, struct operator_run run)
{
    if (layer == LAYER_FRAMEWORK)
        return model->framework.launches.count ? framework_op_of(model, &run) : NO_INDEX;
    const struct call *call = run_launch(model, run);
    return call ? (uint32_t)(call - model->calls.at) : NO_INDEX;
}

#endif
