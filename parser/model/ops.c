#include "parser/model/ops.h"

#define AI_CORE_KERNEL (TYPE_KERNEL | TYPE_COMPUTES | TYPE_SUBTASKS | TYPE_OUTSIDE_WINDOW)

/* The runtime's task types, by their names in the dictionary. Any other KERNEL type computes too. */
static const struct task_type {
    const char *name, *core_type;
    uint32_t traits;
} task_types[] = {
    {"KERNEL_AICORE", "AI_CORE", AI_CORE_KERNEL},
    {"KERNEL_AIVEC", "AI_VECTOR_CORE", AI_CORE_KERNEL},
    {"KERNEL_MIX_AIC", "MIX_AIC", AI_CORE_KERNEL | TYPE_MIX},
    {"KERNEL_MIX_AIV", "MIX_AIV", AI_CORE_KERNEL | TYPE_MIX},
    {"KERNEL_SIMT", "AI_VECTOR_CORE", TYPE_KERNEL | TYPE_COMPUTES | TYPE_SUBTASKS | TYPE_SIMT},
    {"KERNEL_AICPU", "AI_CPU", TYPE_KERNEL | TYPE_COMPUTES},
    {"FFTS_PLUS", NULL, AI_CORE_KERNEL | TYPE_FFTS},
    {"STARS_COMMON", NULL, TYPE_COMPUTES},
    {"MEMCPY_ASYNC", NULL, TYPE_COPY},
    {"MODEL_EXECUTE", NULL, TYPE_RUNS_GRAPH},
    {"PROFILING_ENABLE", NULL, TYPE_OUTSIDE_WINDOW},
    {"PROFILING_DISABLE", NULL, TYPE_OUTSIDE_WINDOW},
};

static struct track_facts find_facts(struct load *load, const struct track_kind *kind)
{
    struct track_facts facts = {.type = dictionary_type(&load->dictionary, LEVEL_RUNTIME_API, kind->type)};
    const char *type = model_text(load->model, facts.type);
    if (kind->kernel_hash)
        facts.kernel = dictionary_name(&load->dictionary, kind->kernel_hash);
    if (starts_with(type, "KERNEL"))
        facts.traits = TYPE_COMPUTES;
    for (const struct task_type *known = task_types; known < task_types + COUNT_OF(task_types); known++) {
        if (strcmp(type, known->name) != 0)
            continue;
        facts.traits = known->traits;
        if (known->core_type)
            facts.core_type = intern(&load->model->strings, known->core_type);
    }
    return facts;
}

uint32_t ops_kind(struct ops *ops, const struct track_kind *kind)
{
    uint32_t index = set_intern(ops->load->store, &ops->kind_index, &ops->kinds, kind);
    if (index == ops->facts.count && array_add(ops->load->store, &ops->facts, find_facts(ops->load, kind)))
        return NO_INDEX;
    return index;
}

static void take_description(struct strings *strings, struct op *op, const struct operator_description *description)
{
    const char *core_type = core_type_name(description->core_type);
    op->type = description->type;
    op->core_type = core_type ? intern(strings, core_type) : intern_printf(strings, "%u", description->core_type);
    op->state = intern(strings, description->is_static ? "static" : "dynamic");
    op->hf32 = intern(strings, description->hf32 ? "YES" : "NO");
    op->blocks = description->blocks;
    op->mix_blocks = description->mix_blocks;
}

static int write_tensors(struct ops *ops, uint32_t list, struct tensor_texts texts[2])
{
    const struct tensor_link *links = ops->descriptions->tensor_lists.at;
    ARRAY(uint32_t) order = {0};
    bool continued = links[list].previous != NO_INDEX;
    for (uint32_t link = list; continued && link != NO_INDEX; link = links[link].previous)
        if (array_add(ops->load->store, &order, link))
            return -1;
    struct tensor_writer writer = {0};
    for (size_t i = continued ? order.count : 1; i-- > 0;) {
        const struct tensor_link *link = &links[continued ? order.at[i] : list];
        for (size_t j = 0; j < link->count; j++)
            tensor_writer_add(&writer, ENUMS_CANN, &link->tensors[j]);
    }
    array_free(ops->load->store, &order);
    return tensor_writer_finish(&writer, &ops->load->model->strings, texts);
}

static int take_tensors(struct ops *ops, struct op *op, uint32_t list)
{
    if (!ops->tensor_texts)
        ops->tensor_texts =
            store_alloc(ops->load->store, ops->descriptions->tensor_lists.count, sizeof *ops->tensor_texts);
    if (!ops->tensor_texts)
        return -1;
    struct tensor_texts *texts = ops->tensor_texts[list];
    if (!texts[INPUTS].formats && !texts[OUTPUTS].formats && write_tensors(ops, list, texts))
        return -1;
    memcpy(op->tensors, texts, sizeof op->tensors);
    return 0;
}

static int describe_by_launch(struct ops *ops, const struct op_key *key, const struct track_facts *facts, struct op *op)
{
    struct model *model = ops->load->model;
    op->name = key->name;
    op->described_model_id = key->model_id;
    if (!model->capture.is_level0) {
        /* Components that describe no operator at all ran at level 0, whatever was asked of them. */
        if (ops->descriptions->operators.count)
            op->core_type = facts->core_type;
        if (key->description != NO_INDEX)
            take_description(&model->strings, op, &ops->descriptions->operators.at[key->description]);
        if (key->attributes != NO_INDEX)
            op->attributes = key->attributes;
        if (key->tensors != NO_INDEX && take_tensors(ops, op, key->tensors))
            return -1;
    }
    const char *type = model_text(model, facts->type), *core_type = model_text(model, op->core_type);
    bool on_cpu = strcmp(type, "KERNEL_AICPU") == 0, is_communication = strcmp(core_type, "COMMUNICATION") == 0;
    if (key->transfer_name != NO_INDEX) {
        op->name = key->transfer_name;
        if (on_cpu || strcmp(type, "KERNEL_AICORE") == 0)
            op->core_type = intern(&model->strings, on_cpu ? "HCCL_AI_CPU" : "COMMUNICATION");
    } else if (on_cpu && is_communication) {
        op->core_type = facts->core_type;
    }
    /* That core type stands for a whole graph of subtasks, and says nothing about one of them. */
    if (strcmp(core_type, "FFTS_PLUS") != 0)
        op_mark_described(model, op);
    else
        op->core_type = UNKNOWN_TEXT;
    return 0;
}

/* A kernel without a launch call around it: one of a captured graph, or one that the program launched itself. */
static void describe_direct(struct ops *ops, const struct op_key *key, const struct track_facts *facts, struct op *op)
{
    struct model *model = ops->load->model;
    bool in_graph = key->graph_operator != NO_INDEX;
    if (facts->core_type == UNKNOWN_TEXT || (!in_graph && facts->kernel == UNKNOWN_TEXT))
        return;
    if (in_graph) {
        const struct graph_operator *graph = &ops->graphs->operators.at[key->graph_operator];
        op->name = graph->name;
        op->described_model_id = graph->model_id;
        if (!model->capture.is_level0) {
            take_description(&model->strings, op, &graph->description);
            op->attributes = graph->attributes;
            memcpy(op->tensors, graph->tensors, sizeof op->tensors);
        }
    } else {
        op->name = facts->kernel;
        op->described_model_id = key->model_id;
        if (!model->capture.is_level0) {
            op->type = facts->kernel;
            op->core_type = facts->core_type;
        }
    }
    op_mark_described(model, op);
}

static void take_extension(struct strings *strings, struct op *op, const uint16_t *extension, bool is_simt)
{
    if (is_simt) {
        op->grid = intern_printf(strings, "%u,%u,%u", extension[0], extension[1], extension[2]);
        op->block = intern_printf(strings, "%u,%u,%u", extension[3], extension[4], extension[5]);
    } else {
        op->blocks = extension[EXTENSION_BLOCKS];
        op->mix_blocks = op->blocks * (extension[EXTENSION_RATIO] & EXTENSION_RATIO_MASK);
    }
}

/*
 * As the vendor's published parser has it: op_summary leaves out cache maintenance and the tasks of collectives, except
 * a collective that is one kernel on the vector cores. No collective's kernel counts as computing.
 */
void op_mark_described(const struct model *model, struct op *op)
{
    static const char *const unlisted[] = {"WRITE_BACK", "INVALID", "HCCL_AI_CPU", "COMMUNICATION"};
    const char *name = model_text(model, op->name), *core_type = model_text(model, op->core_type);
    bool is_vector_collective = ends_with(name, "AivKernel");
    op->flags |= OP_DESCRIBED | OP_HAS_FLOW | OP_LISTED;
    for (size_t i = 0; i < COUNT_OF(unlisted); i++)
        if (strcmp(core_type, unlisted[i]) == 0 && !(is_vector_collective && strcmp(core_type, "COMMUNICATION") == 0))
            op->flags &= ~OP_LISTED;
    if (!is_vector_collective && !ends_with(name, "AicpuKernel"))
        op->flags |= OP_COMPUTES;
}

static uint32_t flags_of(const struct op_key *key, const struct track_kind *kind, uint32_t traits)
{
    uint32_t flags = 0;
    if (traits & TYPE_KERNEL)
        flags |= OP_KERNEL;
    if (traits & TYPE_OUTSIDE_WINDOW)
        flags |= OP_OUTSIDE_WINDOW;
    if (traits & TYPE_FFTS)
        flags |= OP_TYPED_BY_DEVICE;
    if (traits & TYPE_COPY)
        flags |= OP_SHOWN_BY_ENGINE | OP_HAS_FLOW;
    if (key->roles & ROLE_TRANSFER)
        flags |= OP_TRANSFER;
    else if (traits & TYPE_COPY)
        flags |= OP_COPY;
    if (key->roles & ROLE_EVENT)
        flags |= OP_HAS_FLOW;
    if (kind->is_static || key->model_id != NO_MODEL)
        flags |= OP_IN_GRAPH;
    if (kind->is_static)
        flags |= OP_STATIC;
    if (traits & TYPE_RUNS_GRAPH)
        flags |= OP_RUNS_GRAPH;
    if (kind->is_static || key->roles & ROLE_CAPTURED)
        flags |= OP_REPLAYED;
    return flags;
}

uint32_t ops_make(struct ops *ops, const struct op_key *key)
{
    struct model *model = ops->load->model;
    size_t known = ops->keys.count;
    if (!known)
        ops->first_op = (uint32_t)model->ops.count;
    uint32_t index = set_intern(model->store, &ops->key_index, &ops->keys, key);
    if (index != known)
        return index == NO_INDEX ? NO_INDEX : ops->first_op + index;
    const struct track_kind *kind = &ops->kinds.at[key->kind];
    const struct track_facts *facts = &ops->facts.at[key->kind];
    struct op op = {.flags = flags_of(key, kind, facts->traits),
                    .host_type = facts->type,
                    .kernel = facts->kernel,
                    .model_id = key->model_id,
                    .described_model_id = NO_MODEL};
    if (key->roles & ROLE_OPERATOR && describe_by_launch(ops, key, facts, &op))
        return NO_INDEX;
    if (key->roles & ROLE_DIRECT)
        describe_direct(ops, key, facts, &op);
    if (op.flags & OP_DESCRIBED && kind->has_extension)
        take_extension(&model->strings, &op, kind->extension, facts->traits & TYPE_SIMT);
    if (op.flags & OP_RUNS_GRAPH && kind->has_extension)
        op.described_model_id = load_u32(kind->extension, 0);
    return array_add(model->store, &model->ops, op) ? NO_INDEX : ops->first_op + index;
}

void ops_free(struct ops *ops)
{
    struct store *store = ops->load->store;
    array_free(store, &ops->kinds);
    array_free(store, &ops->facts);
    array_free(store, &ops->keys);
    set_free(store, &ops->kind_index);
    set_free(store, &ops->key_index);
    store_free(store, ops->tensor_texts);
}
