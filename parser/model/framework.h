/*
 * The framework's layer of the model: what PyTorch recorded on the host, tied to the calls and tasks that it caused.
 * An importer fills what was recorded and calls framework_finish. Where there is no framework, all of it is zero.
 */
#ifndef PARSER_MODEL_FRAMEWORK_H
#define PARSER_MODEL_FRAMEWORK_H

#include "parser/decode/framework_records.h"
#include "parser/model/intervals.h"
#include "parser/model/memory.h"

struct model;
struct operator_run;
struct tensor_records;
struct tensor_timeline;

/* How much of the devices' work the user asked for. */
enum framework_level { FRAMEWORK_LEVEL_NONE, FRAMEWORK_LEVEL_0, FRAMEWORK_LEVEL_1, FRAMEWORK_LEVEL_2 };

struct framework_metadatum {
    const char *key, *json;
};

/* What the user told the framework's profiler. */
struct framework_settings {
    enum framework_level level;
    bool l2_cache, system_io, interconnection;
    bool wants_text; /* tables and timelines, beside the database */
    bool has_rank;
    int64_t rank;
    ARRAY(struct framework_metadatum) metadata;
};

enum { ALL_CORES, AI_CORE_ONLY, CORE_FILTERS };

struct op_cost {
    int64_t children_ns;                                   /* on the host */
    int64_t self_ns[CORE_FILTERS], total_ns[CORE_FILTERS]; /* on the device */
};

/* A CANN call that an op caused, and that put work on a device. */
struct framework_launch {
    uint32_t call, op;
    uint32_t step;       /* NO_INDEX outside every step */
    bool is_of_operator; /* it ran a kernel or a collective, not only a copy or an event */
};

/* An mstx mark of the capture, and the op that the framework recorded for it. */
struct framework_mark {
    uint64_t mark_id;
    uint32_t op;
};

struct framework_step {
    int64_t start_ns, end_ns; /* on the host */
    string_id id;             /* the 7 of ProfilerStep#7 */
    uint32_t number;          /* derived: the id if that is a number, else the step's place, from 0 */
    /* Derived: what starts on a device in this range belongs to the step. Ranges rise and do not overlap. */
    int64_t from_ns, to_ns;
};

struct allocator_block {
    uint32_t events[MEMORY_ACTIONS]; /* index the allocator's events, or are NO_INDEX */
    string_id op_name;
};

/* An event of the framework's allocators or of CANN's graph engine, with the other's latest state on its device. */
struct allocator_moment {
    int64_t ns;
    struct memory_totals engine;
    uint32_t event; /* NO_INDEX if the framework had none yet */
    int16_t device;
    bool of_engine;
};

/* Read it through allocator_line_at and allocation_line_at. */
struct allocator {
    allocator_event_array events; /* recorded. A cut leaves them all, since blocks outlive it */
    ARRAY(struct allocator_block) blocks;
    ARRAY(struct allocator_moment) moments;
};

/* In a finished layer, arrays of things in time are in order of start. */
struct framework_layer {
    struct framework_settings settings;
    bool lacks_capture; /* only the host was profiled, so the model has nothing but this layer */

    /* Recorded, in any order. */
    struct framework_threads threads;
    framework_op_array ops;
    queue_span_array enqueues, dequeues;
    python_frame_array frames;
    garbage_collection_array garbage_collections;
    struct allocator allocator;
    struct tensor_records *tensors; /* NULL unless the options ask for them; see decode/torch_tensors.h */

    /* Optional, for inputs that state them. Otherwise the ops and the times tell. */
    ARRAY(struct framework_step) steps;
    struct map stated_launches; /* a call's index to that of its op, as the ops were added */

    /* Derived. */
    ARRAY(struct framework_launch) launches; /* in order of call */
    struct op_cost *costs;                   /* by op */
    uint32_t *call_launches;                 /* by call; NO_INDEX if no op caused it */
    ARRAY(struct framework_mark) marks;
    struct tensor_timeline *tensor_timeline; /* of the whole run, if there are tensors; see tensor_timeline.h */
    bool steps_have_ranges;                  /* some kernel was tied to a step */
};

/* Builds all that is derived, once the model has its calls, tasks and memory, and before any cut. -1 without memory. */
int framework_finish(struct model *model);

struct framework_cut {
    const interval_array *times; /* of the host */
    const uint32_t *moved_calls; /* for each call before the cut, its index now or NO_INDEX; NULL if none moved */
    uint64_t devices;            /* a bit for each device id whose memory is kept; 0 keeps all */
};

/*
 * Follows a cut of the model's tasks and calls. It keeps what starts in the chosen times, the ops that launched the
 * remaining tasks with the ops around those, and the steps of both, with their numbers. -1 without memory.
 */
int framework_cut(struct model *model, const struct framework_cut *cut);

/* NULL if no op caused the call, which may be NO_INDEX. */
static inline const struct framework_launch *framework_launch_of(const struct framework_layer *layer, uint32_t call)
{
    if (call == NO_INDEX || !layer->call_launches || layer->call_launches[call] == NO_INDEX)
        return NULL;
    return &layer->launches.at[layer->call_launches[call]];
}

/* The op that launched a kernel or a collective, or NO_INDEX. */
uint32_t framework_op_of(const struct model *model, const struct operator_run *run);
/* The index of the step that launched it, else of the one in whose range it starts, else NO_INDEX. */
uint32_t framework_step_of(const struct model *model, const struct operator_run *run);
/* The index of the step in whose range an instant of a device lies, or NO_INDEX. */
uint32_t framework_step_at(const struct framework_layer *layer, int64_t ns);

enum memory_component { COMPONENT_FRAMEWORK, COMPONENT_ENGINE, COMPONENT_BOTH, COMPONENT_WORKSPACE, MEMORY_COMPONENTS };

/* The totals of one allocator, or of both, at an instant. Here and below, an unknown is NO_VALUE or NO_TIME. */
struct allocator_line {
    enum memory_component component;
    int device;
    int64_t ns;
    struct memory_usage usage;
    int64_t stream;
};

/* Each moment has two indexes: its own allocator's totals, then their sum with the other's. */
size_t allocator_line_count(const struct model *model);
/* False if the index has no line. */
bool allocator_line_at(const struct model *model, size_t index, struct allocator_line *line);

/* torch_npu shows the name of an operator of the graph engine after this. */
#define ENGINE_OP_PREFIX "cann::"

/* The life of one block. */
struct allocation_line {
    string_id name; /* of the op that asked for it */
    bool of_engine;
    int device;
    int64_t bytes;
    int64_t ns[MEMORY_ACTIONS];
    struct memory_usage at_start, at_end;
    int64_t stream;
};

/* The framework's blocks come first, then the graph engine's. */
size_t allocation_line_count(const struct model *model);
struct allocation_line allocation_line_at(const struct model *model, size_t index);

#endif
