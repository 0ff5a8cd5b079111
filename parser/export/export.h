/* Exporting a model: which files, where, and the tables and timeline that they are made of. */
#ifndef PARSER_EXPORT_EXPORT_H
#define PARSER_EXPORT_EXPORT_H

#include "parser/export/timeline.h"
#include "parser/import/input.h"
#include "parser/table/table.h"

/* Files are named NAME_STAMP.EXTENSION, where the stamp is the capture's start as YYYYMMDDhhmmss. */
enum { EXPORT_STAMP_DIGITS = 14 };

enum format { FORMAT_CSV = 1, FORMAT_JSON = 2, FORMAT_DB = 4, FORMAT_PERFETTO = 8 };

struct export_options {
    const char *folder; /* NULL is the capture's mindstudio_profiler_output */
    unsigned formats;   /* 0 is FORMAT_CSV | FORMAT_JSON */
    enum dialect dialect;
    bool strict;             /* damage is a failure, and nothing is written */
    bool keep_other_formats; /* earlier outputs are replaced only in the formats written now */
    /* Optional: cuts the JSON timeline before it is written. Returns -1 without memory. */
    int (*trim)(const struct model *model, const void *context, struct timeline *timeline);
    const void *trim_context;
};

/* Writes the outputs and diagnostics.json, replacing the earlier set. Gives the folder that they are in. */
int export_model(const struct model *model, const struct export_options *options, struct path *folder,
                 struct error *error);

/* A set of files for a model, still to be opened. */
static inline struct outputs outputs_of(const struct model *model, struct error *error)
{
    return (struct outputs){.store = model->store,
                            .strings = &model->strings,
                            .jobs = model->jobs,
                            .progress = model->capture.progress,
                            .error = error};
}

/* Each table is made by a function of this type, which allocates in the model's store and returns -1 without memory. */
typedef int table_maker(const struct model *model, struct table *table);
table_maker op_summary_table, task_time_table, op_statistic_table, api_statistic_table, communication_statistic_table,
    step_trace_table, l2_cache_table;

/* The title of a column of op_summary, with the blocks called as the model says. */
const char *block_title(const struct model *model, const char *title);

/* The rows of a table that runs through an array of each device in turn. */
struct device_rows {
    const struct model *model;
    size_t total;
    size_t first[]; /* by device */
};
/* NULL without memory. */
struct device_rows *device_rows_make(const struct model *model, size_t (*count)(const struct device *device));
/* The device of a row; *index becomes the index within that device. */
const struct device *device_rows_find(const struct device_rows *rows, size_t *index);
/* Gives such rows to a table, as its context. -1 without memory. */
int table_of_devices(const struct model *model, struct table *table, size_t (*count)(const struct device *device));

/* Begins a row of such a table with its device's id. *index becomes the index within the device. */
static inline const struct device *device_row_begin(const struct table *table, size_t *index, struct row *row)
{
    const struct device *device = device_rows_find(table->context, index);
    cell_uint(row, device->id);
    return device;
}

/* An empty timeline for a model's parts. */
static inline struct timeline timeline_of(const struct model *model)
{
    return (struct timeline){.store = model->store, .strings = &model->strings};
}

/* The whole timeline of a model. */
int model_timeline(const struct model *model, struct timeline *timeline);

/* The vendor's numbers for its timeline processes, which also order them. */
enum process_index {
    PROCESS_DAMAGE = 0, /* ours */
    PROCESS_MARKS = 6,
    PROCESS_CANN,
    PROCESS_DPU,
    PROCESS_HOST_CPU,
    PROCESS_HOST_MEMORY,
    PROCESS_HOST_NETWORK,
    PROCESS_HOST_DISK,
    PROCESS_OS_CALLS,
    PROCESS_HARDWARE,
    PROCESS_FREQUENCY,
    PROCESS_COMMUNICATION,
    PROCESS_MEMORY,
    PROCESS_DDR,
    PROCESS_ACCELERATORS,
    PROCESS_HCCS,
    PROCESS_NIC,
    PROCESS_ROCE,
    PROCESS_PCIE,
    PROCESS_HBM,
    PROCESS_SOC,
    PROCESS_CHIP_LINKS,
    PROCESS_LLC,
    PROCESS_SIO,
    PROCESS_QOS,
    PROCESS_CCU,
    PROCESS_OVERLAP,
    PROCESS_BIU,
    PROCESS_UB,
    PROCESS_BLOCKS,
    PROCESS_FUSION,
    PROCESS_CORE_UTILIZATION, /* the vendor numbers this one as it meets it */
    PROCESS_VOLTAGE,          /* only its Python exporter has this one, under the number of Communication */
};
/* A process of the host, if `device` is NULL, or of a device, with the vendor's pid and label. */
uint32_t model_process(const struct model *model, struct timeline *timeline, const struct device *device,
                       unsigned index, const char *name);
/* The same for anything that has an id. Without a label, as without memory, it is NO_INDEX. */
uint32_t labelled_process(const struct model *model, struct timeline *timeline, uint32_t id, const char *label,
                          unsigned index, const char *name);

/* The lane that shows a stream's tasks. */
static inline uint32_t lane_of(const struct model *model, uint16_t stream)
{
    uint32_t logical = map_get(&model->logical_streams, stream);
    return logical == NO_INDEX ? stream : logical;
}

/* The process that shows a device's streams and steps. */
static inline uint32_t hardware_process(const struct model *model, struct timeline *timeline,
                                        const struct device *device)
{
    return model_process(model, timeline, device, PROCESS_HARDWARE, "Ascend Hardware");
}

static inline int name_stream_lane(const struct model *model, struct timeline *timeline, uint32_t process,
                                   uint16_t stream)
{
    if (stream == NO_STREAM && model_lacks(model, PART_LEDGER))
        return timeline_lane(timeline, process, stream, "Kernels");
    return timeline_lane(timeline, process, lane_of(model, stream), "Stream %u", lane_of(model, stream));
}

/* Each part of the timeline is added by a function of this type. */
typedef int timeline_maker(const struct model *model, struct timeline *timeline);
timeline_maker add_steps, add_collectives;

extern const struct flow_kind host_to_device;

/* The vendor keeps the connection id in the upper half of a flow's id. */
static inline uint64_t launch_flow_id(uint32_t call)
{
    return (uint64_t)connection_id(call) << 32;
}

static inline uint32_t launch_flow_call(uint64_t id)
{
    return (uint32_t)(id >> 32) - 1;
}

#endif
