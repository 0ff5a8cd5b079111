#include "parser/frameworks/mindspore/plan.h"

#include <inttypes.h>
#include <stdio.h>

#include "parser/frameworks/mindspore/memory_plan.pb-c.h"

enum { LARGEST_PLAN_BYTES = 1 << 30, SAMPLED_NODES = 2000 };

struct life {
    size_t first, end;                /* the nodes on which the tensor is live */
    uint64_t shown_first, shown_last; /* as MindSpore prints them: the graph's end is the number of nodes */
    const PlannedNode *source;
    size_t output;
    const PlannedNode *counted_for;
};

struct graph {
    const struct rank_writer *rank;
    const struct map *op_of_name; /* by hash of the short name */
    const PlannedGraph *plan;
    struct map index_of_tensor;
    struct life *lives; /* by tensor */
    double *usage;      /* by node, in bytes */
};

static json_t *gib(double bytes)
{
    return json_real(bytes / BYTES_PER_GIB);
}

static json_t *name_json(const char *name)
{
    return string_json(name, strlen(name));
}

/* A tensor lives from its first node to its last, unless the plan pins it to an end of the graph, or to both. */
static int find_life(const PlannedGraph *plan, const PlannedTensor *tensor, struct life *life, struct error *error)
{
    bool whole = strcmp(tensor->lifetime, "LifeLongGraphAll") == 0;
    bool from_start = whole || strcmp(tensor->lifetime, "LifeLongGraphStart") == 0;
    bool to_end = whole || strcmp(tensor->lifetime, "LifeLongGraphEnd") == 0;
    if (!from_start && !to_end && strcmp(tensor->lifetime, "LifeLongNone") != 0)
        return error_set(error, "tensor %" PRIu64 " has the unknown life_long \"%s\"", tensor->id, tensor->lifetime);
    life->shown_first = tensor->first_node;
    life->shown_last = tensor->last_node;
    if (from_start)
        life->shown_first = 0;
    if (to_end)
        life->shown_last = plan->n_nodes;
    if (life->shown_first > plan->n_nodes || (!to_end && life->shown_last >= plan->n_nodes))
        return error_set(error, "tensor %" PRIu64 " lives on nodes %" PRIu64 " to %" PRIu64 ", and there are %zu",
                         tensor->id, life->shown_first, life->shown_last, plan->n_nodes);
    life->first = life->shown_first;
    life->end = MAX(life->first, life->shown_last + !to_end);
    return 0;
}

static int find_usage(struct graph *graph, struct error *error)
{
    const PlannedGraph *plan = graph->plan;
    struct store *store = graph->rank->store;
    graph->lives = store_alloc(store, plan->n_tensors + 1, sizeof *graph->lives);
    graph->usage = store_alloc(store, plan->n_nodes + 1, sizeof *graph->usage);
    if (!graph->lives || !graph->usage)
        return error_no_memory(error);
    if (plan->static_bytes < 0)
        return error_set(error, "static_mem is %" PRId64, plan->static_bytes);
    graph->usage[0] = (double)plan->static_bytes;
    for (size_t i = 0; i < plan->n_tensors; i++) {
        const PlannedTensor *tensor = plan->tensors[i];
        if (map_get(&graph->index_of_tensor, tensor->id) != NO_INDEX)
            return error_set(error, "two tensors have the id %" PRIu64, tensor->id);
        if (map_put(store, &graph->index_of_tensor, tensor->id, (uint32_t)i))
            return error_no_memory(error);
        if (find_life(plan, tensor, &graph->lives[i], error))
            return -1;
        graph->usage[graph->lives[i].first] += (double)tensor->bytes;
        graph->usage[graph->lives[i].end] -= (double)tensor->bytes;
    }
    for (size_t i = 1; i < plan->n_nodes; i++)
        graph->usage[i] += graph->usage[i - 1];
    return 0;
}

/* A node allocates its outputs and then its workspaces. */
static uint64_t allocated_tensor(const PlannedNode *node, size_t i)
{
    if (i < node->n_outputs)
        return node->outputs[i];
    return node->workspaces[i - node->n_outputs];
}

static int find_sources(struct graph *graph, struct error *error)
{
    for (size_t n = 0; n < graph->plan->n_nodes; n++) {
        const PlannedNode *node = graph->plan->nodes[n];
        for (size_t i = 0; i < node->n_outputs + node->n_workspaces; i++) {
            uint32_t index = map_get(&graph->index_of_tensor, allocated_tensor(node, i));
            if (index == NO_INDEX)
                return error_set(error, "node %s has tensor %" PRIu64 ", which is not listed", node->name,
                                 allocated_tensor(node, i));
            if (i < node->n_outputs) {
                graph->lives[index].source = node;
                graph->lives[index].output = i;
            }
        }
    }
    return 0;
}

/* The first run of a node's operator; one with nothing known if none ran. */
static struct run node_run(const struct graph *graph, const PlannedNode *node)
{
    static const struct op unknown;
    const struct rank_writer *rank = graph->rank;
    uint32_t index = map_get(graph->op_of_name, hash_bytes(node->name, strlen(node->name)));
    if (index == NO_INDEX)
        return (struct run){.op = &unknown};
    return run_at(rank, rank->named_ops.at[index].first_row);
}

static json_t *node_json(struct graph *graph, size_t position)
{
    const PlannedNode *node = graph->plan->nodes[position];
    struct run run = node_run(graph, node);
    const char *full_name = run.name == UNKNOWN_TEXT ? "" : rank_text(graph->rank, run.name);
    json_int_t allocations = 0;
    double bytes = 0, before = (double)graph->plan->static_bytes;
    if (position)
        before = graph->usage[position - 1];
    for (size_t i = 0; i < node->n_outputs + node->n_workspaces; i++) {
        uint32_t index = map_get(&graph->index_of_tensor, allocated_tensor(node, i));
        if (graph->lives[index].counted_for != node) {
            graph->lives[index].counted_for = node;
            allocations++;
            bytes += (double)graph->plan->tensors[index]->bytes;
        }
    }
    return json_pack("{so so sI sI so so so so}", "name", name_json(node->name), "fullname", name_json(full_name),
                     "node_id", (json_int_t)node->id, "allocations", allocations, "size", gib(bytes), "allocated",
                     gib(graph->usage[position] - before), "inputs",
                     tensors_json(graph->rank, &run.op->tensors[INPUTS]), "outputs",
                     tensors_json(graph->rank, &run.op->tensors[OUTPUTS]));
}

static const char *field_or_empty(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static json_t *tensor_json(const struct graph *graph, size_t index)
{
    const PlannedTensor *tensor = graph->plan->tensors[index];
    const struct life *life = &graph->lives[index];
    const char *name = store_printf(graph->rank->store, "%s:%zu", life->source->name, life->output);
    if (!name)
        return NULL;
    json_t *outputs = tensors_json(graph->rank, &node_run(graph, life->source).op->tensors[OUTPUTS]);
    const json_t *output = json_array_get(outputs, life->output);
    json_t *result = json_pack("{so sI so ss ss ss ss ss sI sI}", "tensor_name", name_json(name), "tensor_id",
                               (json_int_t)tensor->id, "size", gib((double)tensor->bytes), "type", "output", "shape",
                               field_or_empty(output, "shape"), "format", field_or_empty(output, "format"), "data_type",
                               field_or_empty(output, "data_type"), "life_long", tensor->lifetime, "life_start",
                               (json_int_t)life->shown_first, "life_end", (json_int_t)life->shown_last);
    json_decref(outputs);
    return result;
}

/* The id of an operator's node, or null. */
static json_t *point_json(const struct graph *graph, string_id name)
{
    for (size_t i = 0; name != UNKNOWN_TEXT && i < graph->plan->n_nodes; i++)
        if (strcmp(graph->plan->nodes[i]->name, path_name(rank_text(graph->rank, name))) == 0)
            return json_integer((json_int_t)graph->plan->nodes[i]->id);
    return json_null();
}

static json_t *graph_json(struct graph *graph)
{
    const PlannedGraph *plan = graph->plan;
    json_t *nodes = json_array(), *lines = json_array(), *live = json_array();
    int failed = 0;
    /* MindSpore thins a large graph to about this many nodes, which is what its viewer can draw. */
    for (size_t i = 0; i < plan->n_nodes; i += MAX(1, plan->n_nodes / SAMPLED_NODES))
        failed |=
            json_array_append_new(nodes, node_json(graph, i)) | json_array_append_new(lines, gib(graph->usage[i]));
    for (size_t i = 0; i < plan->n_tensors; i++)
        if (graph->lives[i].source && graph->lives[i].first == 0 && graph->lives[i].end > 0)
            failed |= json_array_append_new(live, tensor_json(graph, i));
    return json_pack("{sI so so so so so s[o]}", "graph_id", (json_int_t)plan->id, "static_mem",
                     failed ? NULL : gib((double)plan->static_bytes), "nodes", nodes, "fp_start",
                     point_json(graph, graph->rank->forward_start), "bp_end",
                     point_json(graph, graph->rank->backward_end), "lines", lines, "breakdowns", live);
}

static bool trains(const json_t *graph)
{
    return json_is_integer(json_object_get(graph, "fp_start")) && json_is_integer(json_object_get(graph, "bp_end"));
}

/* Where graphs hold the forward and the backward pass, the others only set things up. */
static void keep_training_graphs(json_t *details)
{
    const char *key;
    json_t *graph;
    void *next;
    bool any = false;
    json_object_foreach(details, key, graph)
        any |= trains(graph);
    json_object_foreach_safe(details, next, key, graph)
    {
        if (any && !trains(graph))
            json_object_del(details, key);
    }
}

static int add_graph(struct graph *graph, json_t *details, struct error *error)
{
    char key[NUMBER_BYTES];
    snprintf(key, sizeof key, "%" PRId64, graph->plan->id);
    if (json_object_get(details, key))
        return error_set(error, "it is listed twice");
    if (find_usage(graph, error) || find_sources(graph, error))
        return -1;
    if (json_object_set_new(details, key, graph_json(graph)))
        return error_no_memory(error);
    return 0;
}

static int describe(const struct rank_writer *rank, const MemoryPlan *plan, json_t **summary, json_t *details,
                    struct error *error)
{
    struct map op_of_name = {0};
    for (size_t i = 0; i < rank->named_ops.count; i++) {
        struct string name = rank->model->strings.all.at[rank->named_ops.at[i].short_name];
        if (map_put(rank->store, &op_of_name, hash_bytes(name.bytes, name.length), (uint32_t)i))
            return error_no_memory(error);
    }
    json_int_t tensors = 0;
    double peak = 0, static_bytes = 0;
    for (size_t i = 0; i < plan->n_graphs; i++) {
        struct graph graph = {.rank = rank, .op_of_name = &op_of_name, .plan = plan->graphs[i]};
        if (add_graph(&graph, details, error))
            return error_wrap(error, "graph %" PRId64, graph.plan->id);
        for (size_t node = 0; node < graph.plan->n_nodes; node++)
            peak = MAX(peak, graph.usage[node]);
        tensors += (json_int_t)graph.plan->n_tensors;
        static_bytes += (double)graph.plan->static_bytes;
    }
    keep_training_graphs(details);
    *summary = json_pack("{so sI sI so so}", "capacity", gib((double)plan->capacity_bytes), "allocations", tensors,
                         "deallocations", tensors, "peak_mem", gib(peak), "static_mem", gib(static_bytes));
    if (!*summary)
        return error_no_memory(error);
    return 0;
}

int plan_read(const struct rank_writer *rank, const char *path, json_t **summary, json_t **details, struct error *error)
{
    struct text bytes = {0};
    *summary = *details = NULL;
    if (file_read(path, LARGEST_PLAN_BYTES, &bytes, error)) {
        text_free(&bytes);
        return -1;
    }
    MemoryPlan *plan = memory_plan__unpack(NULL, bytes.length, (const uint8_t *)text_string(&bytes));
    text_free(&bytes);
    if (!plan)
        return error_set(error, "%s: cut short, or not a MemoryProto message", path);
    int result = 0;
    if (plan->n_graphs) {
        *details = json_object();
        result = describe(rank, plan, summary, *details, error);
    }
    memory_plan__free_unpacked(plan, NULL);
    if (!result)
        return 0;
    json_decref(*details);
    *details = NULL;
    return error_wrap(error, "%s", path);
}
