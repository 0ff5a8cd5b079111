/* MindSpore's memory planner: every kernel is a node, and every activation that is kept is a tensor. */
#include "tools/sim/program/mindspore.h"

enum { WIRE_NUMBER = 0, WIRE_BYTES = 2 };
enum { PLAN_GRAPH = 1, PLAN_CAPACITY };
enum { GRAPH_ID = 1, GRAPH_STATIC, GRAPH_NODE, GRAPH_TENSOR };
enum { NODE_NAME = 1, NODE_ID, NODE_INPUTS, NODE_OUTPUTS, NODE_WORKSPACES };
enum { TENSOR_ID = 1, TENSOR_SIZE, TENSOR_TYPE, TENSOR_START, TENSOR_END, TENSOR_LIFE };

static void add_varint(struct text *message, uint64_t value)
{
    do {
        text_append(message, &(uint8_t){(value & 127) | (value > 127 ? 128 : 0)}, 1);
    } while (value >>= 7);
}

static void add_number(struct text *message, unsigned field, uint64_t value)
{
    if (value) {
        add_varint(message, field << 3 | WIRE_NUMBER);
        add_varint(message, value);
    }
}

static void add_bytes(struct text *message, unsigned field, const char *bytes, size_t length)
{
    add_varint(message, field << 3 | WIRE_BYTES);
    add_varint(message, length);
    text_append(message, bytes, length);
}

static void add_string(struct text *message, unsigned field, const char *string)
{
    add_bytes(message, field, string, strlen(string));
}

/* Frees the part. */
static void add_part(struct text *message, unsigned field, struct text *part)
{
    add_bytes(message, field, text_string(part), part->length);
    message->failed |= part->failed;
    text_free(part);
}

static void add_list_of_one(struct text *message, unsigned field, uint64_t value)
{
    struct text list = {0};
    add_varint(&list, value);
    add_part(message, field, &list);
}

static bool is_node(const struct action *action)
{
    return action->operation.type && !action->transfer;
}

static uint64_t node_id(const struct plan *plan, size_t index)
{
    uint64_t id = 0;
    for (size_t i = 0; i < index; i++)
        id += is_node(&plan->actions[i]);
    return id;
}

/* A tensor's id is the index of the action that makes it. */
static void add_node(struct text *graph, const struct plan *plan, size_t index)
{
    const struct action *action = &plan->actions[index];
    struct text node = {0}, tensor = {0};
    add_string(&node, NODE_NAME, path_name(action->operation.name));
    add_number(&node, NODE_ID, node_id(plan, index));
    if (action->releases)
        add_list_of_one(&node, NODE_INPUTS, action->releases - 1);
    if (action->output_bytes) {
        add_list_of_one(&node, NODE_OUTPUTS, index);
        add_list_of_one(&node, NODE_WORKSPACES, index); /* as MindSpore does */
    }
    add_part(graph, GRAPH_NODE, &node);
    if (!action->releases)
        return;
    add_number(&tensor, TENSOR_ID, action->releases - 1);
    add_number(&tensor, TENSOR_SIZE, plan->actions[action->releases - 1].output_bytes);
    add_string(&tensor, TENSOR_TYPE, "Common");
    add_number(&tensor, TENSOR_START, node_id(plan, action->releases - 1));
    add_number(&tensor, TENSOR_END, node_id(plan, index));
    add_string(&tensor, TENSOR_LIFE, "LifeLongNone");
    add_part(graph, GRAPH_TENSOR, &tensor);
}

void mindspore_encode_plan(const struct job *job, struct text *message)
{
    struct text graph = {0};
    add_number(&graph, GRAPH_ID, GRAPH_MODEL);
    add_number(&graph, GRAPH_STATIC, job->options->layers * WEIGHT_BYTES_A_LAYER);
    for (size_t i = 0; i < job->plan.count; i++)
        if (is_node(&job->plan.actions[i]))
            add_node(&graph, &job->plan, i);
    add_part(message, PLAN_GRAPH, &graph);
    add_number(message, PLAN_CAPACITY, vnpu_chip()->memory_bytes);
}
