#include "parser/model/graphs.h"

#include "common/sort.h"

DEFINE_SORT(sort_streams, struct graph_stream_record,
            BY_FIELD(device, BY_FIELD(stream, a->header.tick < b->header.tick)))

DEFINE_SORT(sort_described_tasks, struct described_task, BY_FIELD(task, a->tick < b->tick))

/* The vendor's published parser matches only the low 16 bits of a task's id. */
static uint64_t task_of(uint32_t device, uint32_t stream, uint32_t task)
{
    return (uint64_t)device << 32 | stream << 16 | (uint16_t)task;
}

static int add_stream(void *context, struct reader *reader, const uint8_t *record)
{
    struct graphs *graphs = context;
    struct graph_stream_record stream;
    if (!decode_graph_stream(reader, record, &stream))
        return 0;
    return array_add(graphs->load->store, &graphs->streams, stream);
}

static int add_operator(void *context, struct reader *reader, const uint8_t *record)
{
    struct graphs *graphs = context;
    struct load *load = graphs->load;
    struct graph_operator_record graph;
    if (!decode_graph_operator(reader, record, &graph))
        return 0;
    const struct operator_record *node = &graph.node;
    struct graph_operator described = {
        .description = {dictionary_name(&load->dictionary, node->type_hash), node->core_type, node->blocks,
                        node->mix_blocks, node->hf32, is_unaging(reader)},
        .model_id = graph.model_id,
    };
    described.name = dictionary_name(&load->dictionary, node->name_hash);
    if (graph.attributes_hash)
        described.attributes = dictionary_name(&load->dictionary, graph.attributes_hash);
    struct tensor_writer writer = {0};
    for (size_t i = 0; i < graph.tensor_count; i++) {
        struct tensor tensor;
        memcpy(&tensor, graph.tensors + i * sizeof tensor, sizeof tensor);
        tensor_writer_add(&writer, ENUMS_CANN, &tensor);
    }
    struct described_task place = {
        .task = task_of(graph.device, graph.stream, graph.task),
        .tick = graph.tick,
        .index = (uint32_t)graphs->operators.count,
    };
    if (tensor_writer_finish(&writer, &load->model->strings, described.tensors) ||
        array_add(load->store, &graphs->operators, described) ||
        array_add(load->store, &graphs->described_tasks, place))
        return -1;
    return 0;
}

int graphs_read(struct graphs *graphs)
{
    struct folder *host = &graphs->load->model->capture.host;
    if (read_host_records(host, "compact.capture_stream_info", &compact_format, add_stream, graphs) ||
        read_host_records(host, "additional.capture_op_info", &additional_format, add_operator, graphs) ||
        read_host_records(host, "variable.capture_op_info", &variable_format, add_operator, graphs) ||
        sort_streams(graphs->load->store, graphs->streams.at, graphs->streams.count) ||
        sort_described_tasks(graphs->load->store, graphs->described_tasks.at, graphs->described_tasks.count))
        return -1;
    return 0;
}

/* The first operator record of the launch's task from the launch on, or NULL. */
static struct described_task *next_description(const struct graphs *graphs, uint32_t device,
                                               const struct launch *launch)
{
    struct described_task wanted = {.task = task_of(device, launch->key.stream, launch->key.id), .tick = launch->tick};
    size_t earlier = COUNT_LEADING(record, &graphs->described_tasks, sort_described_tasks_before(record, &wanted));
    if (earlier == graphs->described_tasks.count || graphs->described_tasks.at[earlier].task != wanted.task)
        return NULL;
    return &graphs->described_tasks.at[earlier];
}

/*
 * A new graph takes the model, stream and task ids of a destroyed one, so only time tells them apart. An operator is
 * stamped just after its launch (seen under CANN 8.5 and 9.1), and 8.5 leaves some graphs without operators.
 */
void graphs_add_launch(struct graphs *graphs, uint32_t device, const struct launch *launch)
{
    struct described_task *described = next_description(graphs, device, launch);
    if (described)
        described->launch_tick = MAX(described->launch_tick, launch->tick);
}

uint32_t graphs_operator(const struct graphs *graphs, uint32_t device, const struct launch *launch)
{
    const struct described_task *described = next_description(graphs, device, launch);
    return described && described->launch_tick == launch->tick ? described->index : NO_INDEX;
}

static size_t count_streams_until(const struct graphs *graphs, uint32_t device, uint16_t stream, uint64_t tick)
{
    struct graph_stream_record wanted = {.header.tick = tick, .device = (uint16_t)device, .stream = stream};
    return COUNT_LEADING(record, &graphs->streams, !sort_streams_before(&wanted, record));
}

/* The record at this index if there is one and it is of that stream, or NULL. */
static const struct graph_stream_record *if_of_stream(const struct graphs *graphs, size_t index, uint32_t device,
                                                      uint16_t stream)
{
    if (index >= graphs->streams.count)
        return NULL;
    const struct graph_stream_record *record = &graphs->streams.at[index];
    return record->device == device && record->stream == stream ? record : NULL;
}

/* The last record of a stream at or before a time, or NULL. */
static const struct graph_stream_record *latest(const struct graphs *graphs, uint32_t device, uint16_t stream,
                                                uint64_t tick)
{
    size_t count = count_streams_until(graphs, device, stream, tick);
    return count ? if_of_stream(graphs, count - 1, device, stream) : NULL;
}

/* The record of the graph that a stream belonged to at that time, or NULL. */
static const struct graph_stream_record *live_graph(const struct graphs *graphs, uint32_t device, uint16_t stream,
                                                    uint64_t tick)
{
    enum { DESTRUCTIONS_SEARCHED = 64 };
    const struct graph_stream_record *captured = latest(graphs, device, stream, tick);
    if (!captured || captured->is_destroyed)
        return NULL;
    /* A graph's destruction names no stream. Tasks follow their capture closely, so few lie in between. */
    const struct graph_stream_record *end = latest(graphs, device, NO_STREAM, tick);
    for (size_t i = 0; end && i < DESTRUCTIONS_SEARCHED && end > captured && end->stream == NO_STREAM &&
                       end->header.tick > captured->header.tick;
         i++, end--)
        if (end->model_id == captured->model_id)
            return NULL;
    return captured;
}

uint32_t graphs_model(const struct graphs *graphs, uint32_t device, const struct launch *launch, bool is_static)
{
    uint32_t described = graphs_operator(graphs, device, launch);
    if (described != NO_INDEX)
        return graphs->operators.at[described].model_id;
    uint16_t stream = launch->key.stream;
    const struct graph_stream_record *captured = live_graph(graphs, device, stream, launch->tick);
    /* CANN 9.1 stamps a stream's record before the graph's tasks, and 8.5 after them. */
    if (!captured && is_static)
        captured = if_of_stream(graphs, count_streams_until(graphs, device, stream, launch->tick), device, stream);
    if (!captured || captured->is_destroyed)
        return NO_MODEL;
    /* CANN does not tell of a graph that is destroyed between two captures. Its stream may be an ordinary one now. */
    const struct folder *host = &graphs->load->model->capture.host;
    if (!is_static && clock_ns(&host->host_clock, captured->header.tick) < host->start_ns)
        return NO_MODEL;
    return captured->model_id;
}
