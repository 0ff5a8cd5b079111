/* One training step of a small transformer, as a list of tasks. Durations follow from shapes and the chip's speed. */
#include <stdio.h>
#include <stdlib.h>

#include "common/text.h"
#include "tools/sim/program/job.h"

enum { HIDDEN = 1024, HEADS = 8, VOCABULARY = 2048, ACTIONS_A_LAYER = 96 };
enum { FLOAT = 0, FLOAT16 = 1, INT32 = 3, UINT8 = 4 };
enum { ND = 2, FRACTAL_NZ = 29 };

struct builder {
    const struct job *job;
    struct plan *plan;
    uint32_t tokens, collectives;
    char scope[80];
};

static struct action *add(struct builder *builder, enum vnpu_engine engine, enum stream stream, uint64_t duration_ns)
{
    struct action *action = &builder->plan->actions[builder->plan->count++];
    *action = (struct action){.engine = engine, .stream = stream, .duration_ns = duration_ns};
    return action;
}

static struct rt_tensor matrix(uint32_t rows, uint32_t columns)
{
    return (struct rt_tensor){.format = ND, .data_type = FLOAT16, .dimensions = {rows, columns}};
}

static struct rt_tensor typed(uint32_t data_type, struct rt_tensor tensor)
{
    tensor.data_type = data_type;
    return tensor;
}

static uint64_t bytes_of(const struct rt_tensor *tensor)
{
    uint64_t bytes = tensor->data_type == UINT8 ? 1 : tensor->data_type == FLOAT16 ? 2 : 4;
    for (size_t i = 0; i < COUNT_OF(tensor->dimensions) && tensor->dimensions[i]; i++)
        bytes *= tensor->dimensions[i];
    return bytes;
}

#define TENSORS(...) (const struct rt_tensor[]){__VA_ARGS__}, COUNT_OF(((const struct rt_tensor[]){__VA_ARGS__}))

/* The last tensor is the output. Without multiplications, the time is that of moving the tensors. */
static struct action *kernel(struct builder *builder, enum vnpu_engine engine, const char *type,
                             uint64_t multiplications, const struct rt_tensor *tensors, size_t count)
{
    enum { OVERHEAD_NS = 1500, AICPU_NS = 45000, MULTIPLICATIONS_A_CYCLE = 3200, BYTES_A_CYCLE = 24, TILE = 16384 };
    const struct vnpu_chip *chip = vnpu_chip();
    struct action *action = add(builder, engine, STREAM_COMPUTE, OVERHEAD_NS);
    struct rt_operator *operation = &action->operation;
    uint64_t bytes = 0, character = vnpu_hash(0, builder->plan->count);
    for (size_t i = 0; i < count; i++) {
        operation->tensors[i] = tensors[i];
        operation->tensors[i].is_output = i == count - 1;
        bytes += bytes_of(&tensors[i]);
    }
    snprintf(operation->name, sizeof operation->name, "%s/%s-op%zu", builder->scope, type, builder->plan->count);
    operation->type = type;
    operation->engine = engine;
    operation->tensor_count = (uint32_t)count;
    operation->allows_hf32 = engine == ENGINE_CUBE && character % 4 == 0;

    uint32_t cores = engine == ENGINE_VECTOR && chip->splits_cores ? chip->vector_cores : chip->cube_cores;
    uint64_t cycles = multiplications ? multiplications / MULTIPLICATIONS_A_CYCLE : bytes / BYTES_A_CYCLE;
    /* A few kernels have more blocks than there are cores. */
    uint64_t most_blocks = engine == ENGINE_VECTOR && character % 7 == 0 ? cores + cores / 2 : cores;
    operation->blocks = engine == ENGINE_AICPU ? 1 : (uint32_t)MIN(bytes / TILE + 1, most_blocks);
    operation->mix_ratio = engine == ENGINE_MIX ? 2 : 0;
    action->duration_ns += engine == ENGINE_AICPU ? AICPU_NS : cycles * 1000 / chip->core_mhz / cores;
    action->load = (struct vnpu_load){(multiplications ? 720 : 580) + character % 150, 300 + (character >> 8) % 180};
    return action;
}

static struct action *product(struct builder *builder, const char *type, uint32_t batch, uint32_t m, uint32_t k,
                              uint32_t n)
{
    struct rt_tensor tensors[] = {matrix(m, k), matrix(k, n), matrix(m, n)};
    for (size_t i = 0; batch && i < COUNT_OF(tensors); i++)
        tensors[i] =
            (struct rt_tensor){false, ND, FLOAT16, {batch, tensors[i].dimensions[0], tensors[i].dimensions[1]}};
    if (!batch && n > HIDDEN)
        tensors[1].format = FRACTAL_NZ;
    return kernel(builder, ENGINE_CUBE, type, (uint64_t)MAX(batch, 1) * m * k * n, tensors, COUNT_OF(tensors));
}

static void depend(struct builder *builder, enum stream waiting, enum stream awaited)
{
    add(builder, ENGINE_EVENT_RECORD, awaited, 100);
    add(builder, ENGINE_EVENT_WAIT, waiting, 100);
}

/* Only a graph has these marks. */
static void mark(struct builder *builder, enum stream stream, uint16_t tag)
{
    if (builder->job->options->mode == MODE_GRAPH)
        add(builder, ENGINE_MARK, stream, 100)->mark = (struct vnpu_mark){builder->job->step, GRAPH_MODEL, tag};
}

/* A reduce-scatter and an all-gather round a ring, between handshakes. */
static void all_reduce(struct builder *builder, uint64_t elements)
{
    enum { LINK_BYTES_PER_NS = 28, LATENCY_NS = 2000 };
    static const char *const transfers[] = {"Reduce_Inline", "Memcpy", NULL};
    uint64_t ranks = builder->job->worker_count, bytes = 2 * elements * (ranks - 1) / ranks;
    if (ranks == 1)
        return;
    uint16_t tag = (uint16_t)(TAG_ALL_REDUCE + 2 * builder->collectives++);
    depend(builder, STREAM_COMMUNICATION, STREAM_COMPUTE);
    mark(builder, STREAM_COMMUNICATION, tag);
    size_t first = builder->plan->count;
    for (size_t i = 0; i < COUNT_OF(transfers); i++) {
        add(builder, ENGINE_NOTIFY_RECORD, STREAM_COMMUNICATION, 500)->transfer = "Notify_Record";
        add(builder, ENGINE_NOTIFY_WAIT, STREAM_COMMUNICATION, 100)->transfer = "Notify_Wait";
        if (transfers[i]) {
            struct action *action = add(builder, ENGINE_COPY, STREAM_COMMUNICATION, LATENCY_NS);
            action->transfer = transfers[i];
            action->bytes = bytes;
            action->duration_ns += bytes / LINK_BYTES_PER_NS;
            slow_down_transfer(builder->job, action, builder->collectives == builder->job->options->layers);
        }
    }
    for (size_t i = first; i < builder->plan->count; i++) {
        struct action *action = &builder->plan->actions[i];
        action->operation = (struct rt_operator){"hcom_allReduce_", "hcom_allReduce_", .engine = ENGINE_COPY};
        action->elements = elements;
        action->opens_collective = i == first;
        action->closes_collective = i == builder->plan->count - 1;
    }
    mark(builder, STREAM_COMMUNICATION, tag + 1);
    if (builder->job->options->faults[FAULT_BLOCKING_COLLECTIVES])
        depend(builder, STREAM_COMPUTE, STREAM_COMMUNICATION);
}

/* The parts of a layer. Widths are multiples of the hidden size. */
enum part_kind { NORM, LINEAR, ELEMENTWISE, RESIDUAL, ATTENTION };
static const struct part {
    enum part_kind kind;
    const char *scope, *type, *gradient_type;
    uint32_t in_width, out_width;
} parts[] = {
    {NORM, "attention_norm", "LayerNorm", "LayerNormGrad", 1, 1},
    {LINEAR, "attention/qkv", "MatMul", "MatMul", 1, 3},
    {ELEMENTWISE, "attention", "Transpose", "Transpose", 3, 3},
    {ATTENTION, "attention", "FlashAttentionScore", "FlashAttentionScoreGrad", 3, 1},
    {LINEAR, "attention/projection", "MatMul", "MatMul", 1, 1},
    {ELEMENTWISE, "attention/dropout", "DropoutDoMask", "DropoutDoMask", 1, 1},
    {RESIDUAL, "attention", "Add", "AddN", 1, 1},
    {NORM, "mlp_norm", "LayerNorm", "LayerNormGrad", 1, 1},
    {LINEAR, "mlp/up", "MatMul", "MatMul", 1, 4},
    {ELEMENTWISE, "mlp", "Gelu", "GeluGrad", 4, 4},
    {LINEAR, "mlp/down", "MatMul", "MatMul", 4, 1},
    {RESIDUAL, "mlp", "Add", "AddN", 1, 1},
};

static struct action *attention(struct builder *builder, const char *fused_type, bool backward)
{
    uint32_t tokens = builder->tokens, width = HIDDEN / HEADS;
    struct rt_tensor heads = {false, ND, FLOAT16, {1, HEADS, tokens, width}};
    struct rt_tensor scores = {false, ND, FLOAT16, {HEADS, tokens, tokens}};
    if (vnpu_chip()->splits_cores)
        return kernel(builder, ENGINE_MIX, fused_type, UINT64_C(3) * tokens * tokens * HIDDEN << backward,
                      TENSORS(heads, heads, heads, typed(UINT8, matrix(tokens, tokens)), heads));
    product(builder, "BatchMatMul", HEADS, tokens, width, tokens);
    kernel(builder, ENGINE_VECTOR, backward ? "SoftmaxGrad" : "SoftmaxV2", 0, TENSORS(scores, scores));
    return product(builder, "BatchMatMul", HEADS, tokens, tokens, width);
}

/* The activation is where faults of the model strike. Every rank has them, since the ranks share one plan. */
static struct action *elementwise(struct builder *builder, const char *type, struct rt_tensor x)
{
    enum { AICPU_BYTES_PER_NS = 40 };
    const bool *faults = builder->job->options->faults;
    bool is_activation = starts_with(type, "Gelu");
    for (int i = 0; i < 2 && is_activation && faults[FAULT_LAYOUT]; i++)
        kernel(builder, ENGINE_VECTOR, "TransData", 0, TENSORS(typed(FLOAT, x), typed(FLOAT, x)));
    if (!is_activation || !faults[FAULT_AICPU])
        return kernel(builder, ENGINE_VECTOR, type, 0, TENSORS(x, x));
    struct action *action = kernel(builder, ENGINE_AICPU, type, 0, TENSORS(x, x));
    action->duration_ns += bytes_of(&x) / AICPU_BYTES_PER_NS;
    return action;
}

static struct action *unfused(struct builder *builder, const struct unfused_kernel *kernels, struct rt_tensor x)
{
    struct action *last = NULL;
    for (; kernels->type; kernels++) {
        struct rt_tensor tensors[3];
        for (size_t i = 0; i < COUNT_OF(tensors); i++)
            tensors[i] = i < kernels->tensors ? x : matrix(builder->tokens, 1);
        last = kernel(builder, ENGINE_VECTOR, kernels->type, 0, tensors, MAX(kernels->tensors, 2));
    }
    return last;
}

/* Returns the part's last kernel. */
static struct action *add_part(struct builder *builder, uint64_t layer, const struct part *part, bool backward)
{
    snprintf(builder->scope, sizeof builder->scope, "%s/network/layers.%u/%s", backward ? "Gradients" : "Default",
             (unsigned)layer, part->scope);
    const char *type = backward ? part->gradient_type : part->type;
    uint32_t tokens = builder->tokens, in = part->in_width * HIDDEN, out = part->out_width * HIDDEN;
    struct rt_tensor x = matrix(tokens, in), scale = typed(FLOAT, matrix(in, 0));
    if (unfused_kernels(builder->job, type))
        return unfused(builder, unfused_kernels(builder->job, type), x);
    switch (part->kind) {
    case NORM:
        return kernel(builder, ENGINE_VECTOR, type, 0, TENSORS(x, scale, scale, x));
    case ELEMENTWISE:
        return elementwise(builder, type, x);
    case RESIDUAL:
        return kernel(builder, ENGINE_VECTOR, type, 0, TENSORS(x, x, x));
    case ATTENTION:
        return attention(builder, type, backward);
    case LINEAR:
        break;
    }
    if (!backward)
        return product(builder, type, 0, tokens, in, out);
    product(builder, type, 0, in, tokens, out);
    return product(builder, type, 0, tokens, out, in);
}

static void load_batch(struct builder *builder, struct rt_tensor ids)
{
    /* A captured graph reads its input in place. */
    if (builder->job->options->mode == MODE_ACL_GRAPH)
        return;
    kernel(builder, ENGINE_AICPU, "GetNext", 0, TENSORS(ids))->stream = STREAM_DATA;
    add(builder, ENGINE_COPY, STREAM_DATA, 3000)->bytes = bytes_of(&ids);
    depend(builder, STREAM_COMPUTE, STREAM_DATA);
}

static void keep_output(struct action *action)
{
    action->output_bytes = bytes_of(&action->operation.tensors[action->operation.tensor_count - 1]);
}

static void forward(struct builder *builder)
{
    uint64_t layers = builder->job->options->layers;
    uint32_t tokens = builder->tokens;
    struct rt_tensor ids = typed(INT32, matrix(1, tokens));
    strcpy(builder->scope, "Default/network/embedding");
    mark(builder, STREAM_DATA, TAG_MODEL_START);
    load_batch(builder, ids);
    mark(builder, STREAM_COMPUTE, TAG_FORWARD_START);
    kernel(builder, ENGINE_VECTOR, "Gather", 0, TENSORS(ids, matrix(tokens, HIDDEN)))->is_target = !layers;
    for (uint64_t layer = 0; layer < layers; layer++)
        for (const struct part *part = parts; part < parts + COUNT_OF(parts); part++) {
            if (strcmp(part->type, "DropoutDoMask") == 0)
                depend(builder, STREAM_COMPUTE, STREAM_DATA);
            struct action *action = add_part(builder, layer, part, false);
            keep_output(action);
            action->is_target = layer == layers - 1 && strcmp(part->type, "Gelu") == 0;
            if (part == parts)
                kernel(builder, ENGINE_AICPU, "DropoutGenMask", 0,
                       TENSORS(typed(INT32, matrix(2, 0)), typed(UINT8, matrix(tokens * HIDDEN / 8, 0))))
                    ->stream = STREAM_DATA;
        }
    strcpy(builder->scope, "Default/network/head");
    product(builder, "MatMul", 0, tokens, HIDDEN, VOCABULARY);
    kernel(builder, ENGINE_VECTOR, "SoftmaxCrossEntropyWithLogits", 0,
           TENSORS(matrix(tokens, VOCABULARY), ids, typed(FLOAT, matrix(0, 0))));
}

/* Each gradient frees the activation that its forward part kept. */
static void backward(struct builder *builder)
{
    size_t kept = builder->plan->count;
    strcpy(builder->scope, "Gradients/network/head");
    product(builder, "MatMul", 0, builder->tokens, VOCABULARY, HIDDEN);
    for (uint64_t layer = builder->job->options->layers; layer-- > 0;) {
        for (size_t i = COUNT_OF(parts); i-- > 0;) {
            while (!builder->plan->actions[--kept].output_bytes)
                continue;
            add_part(builder, layer, &parts[i], true)->releases = kept + 1;
        }
        all_reduce(builder, (uint64_t)HIDDEN * HIDDEN * (2 + layer % 2));
    }
    mark(builder, STREAM_COMPUTE, TAG_BACKWARD_END);
}

static void optimize(struct builder *builder)
{
    strcpy(builder->scope, "Default/optimizer");
    if (builder->collectives)
        depend(builder, STREAM_COMPUTE, STREAM_COMMUNICATION);
    struct rt_tensor scalar = typed(FLOAT, matrix(0, 0));
    for (uint64_t i = 0; i < 2 * builder->job->options->layers; i++) {
        struct rt_tensor weight = typed(FLOAT, matrix(HIDDEN, HIDDEN << i % 2));
        kernel(builder, ENGINE_VECTOR, "ApplyAdamW", 0,
               TENSORS(weight, weight, weight, scalar, scalar, scalar, scalar, scalar, typed(FLOAT16, weight), weight));
    }
    kernel(builder, ENGINE_VECTOR, "AssignAdd", 0, TENSORS(scalar, scalar, scalar));
    mark(builder, STREAM_COMPUTE, TAG_ITERATION_END);
    mark(builder, STREAM_COMPUTE, TAG_MODEL_END);
}

int plan_step(struct job *job)
{
    static void (*const phases[PHASE_COUNT])(struct builder *) = {forward, backward, optimize};
    const struct options *options = job->options;
    struct plan *plan = &job->plan;
    if (!plan->actions && !(plan->actions = calloc((options->layers + 1) * ACTIONS_A_LAYER, sizeof *plan->actions)))
        return -1;
    plan->count = 0;
    /* Batches differ in length, except in a graph. */
    uint32_t extra = options->mode == MODE_EAGER ? vnpu_hash(options->seed, job->step) % 5 : 2;
    struct builder builder = {.job = job, .plan = plan, .tokens = options->layers ? 960 + 32 * extra : 16};
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        phases[phase](&builder);
        plan->phase_ends[phase] = plan->count;
    }
    plant_kernel_faults(job);
    return 0;
}
