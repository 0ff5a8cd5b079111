/*
 * Jobs whose ranks do different things: the stages of a pipeline, and layers of experts. They take their kernels from
 * the plan's first layer. Their collectives block, so they run on the compute stream.
 */
#include <stdio.h>
#include <stdlib.h>

#include "common/text.h"
#include "tools/sim/program/job.h"

enum { LINK_BYTES_PER_NS = 28, LATENCY_NS = 2000, ACTIVATION_BYTES = 1 << 20 };

static void run(struct job *job, struct worker *worker, const struct action *action)
{
    execute(job, worker, action, launch(job, worker, action));
}

static bool is_kernel_of(const struct action *action, const char *scope)
{
    return action->engine <= ENGINE_MIX && strstr(action->operation.name, scope);
}

/* Runs the plan's kernels whose names have this scope. */
static void run_scope(struct job *job, struct worker *worker, const char *scope)
{
    for (size_t i = 0; i < job->plan.count; i++)
        if (is_kernel_of(&job->plan.actions[i], scope))
            run(job, worker, &job->plan.actions[i]);
}

/* A collective of the workers from `first` on. Each announces itself, waits for all, and sends to the next. */
struct exchange {
    const char *type, *group;
    uint32_t first, count;
    uint64_t bytes, elements;
};

static void run_exchange(struct job *job, struct exchange exchange)
{
    const struct action tasks[] = {
        {.engine = ENGINE_NOTIFY_RECORD, .duration_ns = 500, .transfer = "Notify_Record", .opens_collective = true},
        {.engine = ENGINE_NOTIFY_WAIT, .duration_ns = 100, .transfer = "Notify_Wait"},
        {.engine = ENGINE_COPY,
         .duration_ns = LATENCY_NS + exchange.bytes / LINK_BYTES_PER_NS,
         .transfer = "Memcpy",
         .bytes = exchange.bytes},
        {.engine = ENGINE_NOTIFY_RECORD, .duration_ns = 500, .transfer = "Notify_Record"},
        {.engine = ENGINE_NOTIFY_WAIT, .duration_ns = 100, .transfer = "Notify_Wait", .closes_collective = true},
    };
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        struct action action = tasks[i];
        action.stream = STREAM_COMPUTE;
        action.elements = exchange.elements;
        action.group = (struct group){.name = exchange.group, .first = exchange.first, .count = exchange.count};
        action.operation = (struct rt_operator){.type = exchange.type, .engine = ENGINE_COPY};
        snprintf(action.operation.name, sizeof action.operation.name, "%s", exchange.type);
        for (uint32_t rank = exchange.first; rank < exchange.first + exchange.count; rank++)
            run(job, &job->workers[rank], &action);
    }
}

static void all_reduce_scalar(struct job *job)
{
    run_exchange(job, (struct exchange){.type = "hcom_allReduce_",
                                        .group = WORLD_GROUP,
                                        .count = (uint32_t)job->worker_count,
                                        .bytes = 4,
                                        .elements = 2});
}

/* With the fault, every other stage hands half of its layers to the faulty one. */
static uint64_t layers_of_stage(const struct job *job, uint32_t stage)
{
    uint64_t layers = job->options->layers, moved = layers / 2;
    if (!job->options->faults[FAULT_PIPELINE_IMBALANCE])
        return layers;
    if (stage == job->options->faulty_rank)
        return layers + moved * (job->worker_count - 1);
    return layers - moved;
}

enum move { FORWARD, BACKWARD, WITH_PREVIOUS, WITH_NEXT, FINISHED };

/*
 * Megatron's schedule of one forward, one backward. A stage first runs a forward pass for each stage after it, then
 * alternates, then runs the backward passes that are left. After each pass it meets the neighbour that gets the result,
 * and in the steady state takes its next input in the same batch.
 */
static enum move move_at(const struct job *job, uint32_t stage, uint64_t place)
{
    static const enum move filling[] = {WITH_PREVIOUS, FORWARD, WITH_NEXT};
    static const enum move steady[] = {FORWARD, WITH_NEXT, BACKWARD, WITH_PREVIOUS};
    static const enum move draining[] = {WITH_NEXT, BACKWARD, WITH_PREVIOUS};
    uint64_t batches = job->options->micro_batches, ahead = job->worker_count - 1 - stage;
    if (place < ahead * COUNT_OF(filling))
        return filling[place % COUNT_OF(filling)];
    place -= ahead * COUNT_OF(filling);
    if (place-- == 0)
        return WITH_PREVIOUS;
    if (place < (batches - ahead) * COUNT_OF(steady))
        return steady[place % COUNT_OF(steady)];
    place -= (batches - ahead) * COUNT_OF(steady);
    if (place < ahead * COUNT_OF(draining))
        return draining[place % COUNT_OF(draining)];
    return FINISHED;
}

static void run_layers(struct job *job, struct worker *worker, const char *scope)
{
    for (uint64_t layer = 0; layer < layers_of_stage(job, worker->rank); layer++)
        run_scope(job, worker, scope);
}

/* Makes the stage's next move, unless it must wait for a neighbour. Of two that meet, the earlier stage moves both. */
static bool advance(struct job *job, struct worker *worker)
{
    uint32_t stage = worker->rank;
    enum move move = move_at(job, stage, worker->moves);
    if (move == FINISHED || (move == WITH_PREVIOUS && stage > 0))
        return false;
    if (move == FORWARD)
        run_layers(job, worker, "Default/network/layers.0/");
    if (move == BACKWARD)
        run_layers(job, worker, "Gradients/network/layers.0/");
    if (move == WITH_NEXT && stage + 1 < job->worker_count) {
        if (move_at(job, stage + 1, worker[1].moves) != WITH_PREVIOUS)
            return false;
        char group[32];
        snprintf(group, sizeof group, "stages_%u_%u", stage, stage + 1);
        run_exchange(
            job,
            (struct exchange){
                .type = "hcom_batchSendRecv_", .group = group, .first = stage, .count = 2, .bytes = ACTIVATION_BYTES});
        worker[1].moves++;
    }
    worker->moves++;
    return true;
}

/* Each rank updates its own layers. */
static void optimize(struct job *job, struct worker *worker)
{
    const struct action *update = &job->plan.actions[job->plan.phase_ends[PHASE_BACKWARD]];
    while (!is_kernel_of(update, "ApplyAdamW"))
        update++;
    for (uint64_t layer = 0; layer < layers_of_stage(job, worker->rank); layer++)
        run(job, worker, update);
}

void play_pipeline_step(struct job *job)
{
    plan_step(job);
    for (size_t i = 0; i < job->worker_count; i++)
        job->workers[i].moves = 0;
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (size_t i = 0; i < job->worker_count; i++)
            has_moved |= advance(job, &job->workers[i]);
        pace(job, false);
    }
    /* The norm of the gradients, and after the update the loss. */
    all_reduce_scalar(job);
    for (size_t i = 0; i < job->worker_count; i++)
        optimize(job, &job->workers[i]);
    all_reduce_scalar(job);
}

/* With the fault, every other rank's experts lose a quarter of their tokens to the faulty one's. */
static uint32_t tokens_of_experts(const struct job *job, const struct worker *worker, uint32_t usual)
{
    if (!job->options->faults[FAULT_UNEQUAL_EXPERTS])
        return usual;
    if (worker->rank == job->options->faulty_rank)
        return usual + usual / 4 * (uint32_t)(job->worker_count - 1);
    return usual - usual / 4;
}

/* The layer's feed-forward kernels, on the tokens that the rank's experts got. Each token goes to several experts. */
static void run_experts(struct job *job, struct worker *worker)
{
    enum { EXPERTS_A_TOKEN = 8 };
    for (size_t i = 0; i < job->plan.count; i++) {
        struct action action = job->plan.actions[i];
        struct rt_operator *operation = &action.operation;
        if (!is_kernel_of(&action, "Default/network/layers.0/mlp/") || strcmp(operation->type, "Add") == 0)
            continue;
        uint32_t rows = operation->tensors[0].dimensions[0];
        uint32_t tokens = tokens_of_experts(job, worker, rows * EXPERTS_A_TOKEN);
        action.duration_ns = action.duration_ns * tokens / rows;
        operation->tensors[0].dimensions[0] = operation->tensors[operation->tensor_count - 1].dimensions[0] = tokens;
        if (action.engine == ENGINE_CUBE)
            operation->type = "GroupedMatmul";
        snprintf(operation->name, sizeof operation->name, "Default/network/experts/%s-op%zu", operation->type, i);
        run(job, worker, &action);
    }
}

void play_experts_step(struct job *job)
{
    enum { SMALL_COLLECTIVES_A_LAYER = 16 };
    const struct exchange tokens = {
        .type = "hcom_alltoallv_", .group = "experts", .count = (uint32_t)job->worker_count, .bytes = ACTIVATION_BYTES};
    plan_step(job);
    for (uint64_t layer = 0; layer < job->options->layers; layer++) {
        for (size_t i = 0; i < job->worker_count; i++) {
            run_scope(job, &job->workers[i], "Default/network/layers.0/attention");
            run_scope(job, &job->workers[i], "Gradients/network/layers.0/attention");
        }
        run_exchange(job, tokens);
        for (size_t i = 0; i < job->worker_count; i++)
            run_experts(job, &job->workers[i]);
        run_exchange(job, tokens);
        for (int i = 0; job->options->faults[FAULT_SMALL_COLLECTIVES] && i < SMALL_COLLECTIVES_A_LAYER; i++)
            all_reduce_scalar(job);
        pace(job, false);
    }
    for (size_t i = 0; i < job->worker_count; i++)
        optimize(job, &job->workers[i]);
}

/* The faults of the plain job's all-reduces. All but the last of a step run beside the backward kernels. */
void slow_down_transfer(const struct job *job, struct action *transfer, bool is_last)
{
    enum { UNALIGNED_FACTOR = 2, CONTENTION_FACTOR = 2 };
    if (job->options->faults[FAULT_UNALIGNED]) {
        transfer->bytes += 2;
        transfer->duration_ns *= UNALIGNED_FACTOR;
    }
    if (job->options->faults[FAULT_CONTENTION] && !is_last)
        transfer->duration_ns *= CONTENTION_FACTOR;
}
