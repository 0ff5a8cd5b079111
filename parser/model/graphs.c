#include "parser/model/graphs.h"

#include "common/sort.h"

DEFINE_SORT(sort_streams, struct graph_stream_record,
            BY_FIELD(device, BY_FIELD(stream, a->header.tick < b->header.tick)))

/* A device id has 6 bits. The vendor's published parser matches only the low 16 bits of a task's id. */
static uint64_t task_of(uint32_t device, uint32_t stream, uint32_t task, uint32_t model_id)
{
    return (uint64_t)model_id << 38 | (uint64_t)device << 32 | stream << 16 | (uint16_t)task;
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
    /* A stream's id may serve several graphs in turn, so the graph is part of the key wherever it is known. */
    uint32_t index = (uint32_t)graphs->operators.count;
    if (tensor_writer_finish(&writer, &load->model->strings, described.tensors) ||
        array_add(load->store, &graphs->operators, described) ||
        map_put(load->store, &graphs->operator_by_task, task_of(graph.device, graph.stream, graph.task, graph.model_id),
                index) ||
        map_put(load->store, &graphs->operator_by_task, task_of(graph.device, graph.stream, graph.task, NO_MODEL),
                index))
        return -1;
    return 0;
}

int graphs_read(struct graphs *graphs)
{
    struct folder *host = &graphs->load->model->capture.host;
    if (read_host_records(host, "compact.capture_stream_info", &compact_format, add_stream, graphs) ||
        read_host_records(host, "additional.capture_op_info", &additional_format, add_operator, graphs) ||
        read_host_records(host, "variable.capture_op_info", &variable_format, add_operator, graphs) ||
        sort_streams(graphs->load->store, graphs->streams.at, graphs->streams.count))
        return -1;
    return 0;
}

/* The last record of a stream at or before a time, or NULL. */
static const struct graph_stream_record *latest(const struct graphs *graphs, uint32_t device, uint16_t stream,
                                                uint64_t tick)
{
    struct graph_stream_record wanted = {.header.tick = tick, .device = (uint16_t)device, .stream = stream};
    size_t count = COUNT_LEADING(record, &graphs->streams, !sort_streams_before(&wanted, record));
    if (!count)
        return NULL;
    const struct graph_stream_record *last = &graphs->streams.at[count - 1];
    return last->device == wanted.device && last->stream == stream ? last : NULL;
}

uint32_t graphs_model(const struct graphs *graphs, uint32_t device, uint16_t stream, uint64_t tick)
{
    enum { DESTRUCTIONS_SEARCHED = 64 };
    const struct graph_stream_record *captured = latest(graphs, device, stream, tick);
    if (!captured || captured->is_destroyed)
        return NO_MODEL;
    /* A graph's destruction names no stream. Tasks follow their capture closely, so few lie in between. */
    const struct graph_stream_record *end = latest(graphs, device, NO_STREAM, tick);
    for (size_t i = 0; end && i < DESTRUCTIONS_SEARCHED && end > captured && end->stream == NO_STREAM &&
                       end->header.tick > captured->header.tick;
         i++, end--)
        if (end->model_id == captured->model_id)
            return NO_MODEL;
    return captured->model_id;
}

uint32_t graphs_operator(const struct graphs *graphs, uint32_t device, struct task_key key, uint32_t model_id)
{
    /* Outside every graph, a task that reuses the ids of a destroyed one is not that operator. */
    if (model_id == NO_MODEL && graphs->streams.count)
        return NO_INDEX;
    uint32_t exact = map_get(&graphs->operator_by_task, task_of(device, key.stream, key.id, model_id));
    if (exact != NO_INDEX)
        return exact;
    return map_get(&graphs->operator_by_task, task_of(device, key.stream, key.id, NO_MODEL));
}
