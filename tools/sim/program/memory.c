/* The job's device memory: weights, activations kept for the backward pass, and a graph's static plan. */
#include <stdio.h>

#include "tools/sim/program/truth.h"

#define MIB (UINT64_C(1) << 20)
#define HEAP_START UINT64_C(0x12c000000000)
#define SLOT_BYTES (64 * MIB)

static void change(struct job *job, struct worker *worker, const char *owner, uint64_t slot, int64_t bytes)
{
    const uint64_t block_bytes = 20 * MIB;
    worker->allocated_bytes += (uint64_t)bytes;
    uint64_t needed_bytes = (worker->allocated_bytes + block_bytes - 1) / block_bytes * block_bytes;
    if (needed_bytes > worker->reserved_bytes) {
        worker->reserved_bytes = needed_bytes;
        vnpu_set_memory(worker->thread.device, (struct vnpu_memory){.application_bytes = needed_bytes});
    }
    spend(job, worker, 300);
    struct rt_allocation allocation = {owner, HEAP_START + slot * SLOT_BYTES, worker->allocated_bytes,
                                       worker->reserved_bytes, bytes};
    report_allocation(&worker->thread, &allocation);
    truth_allocation(worker, &allocation);
}

/* Slots: one for each action, then the weights, then a fresh one for each leaked tensor. */
void memory_hold_weights(struct job *job, struct worker *worker, bool hold)
{
    const int64_t bytes = WEIGHT_BYTES_A_LAYER;
    for (uint64_t layer = 0; layer < job->options->layers; layer++) {
        char name[64];
        snprintf(name, sizeof name, "Default/network/layers.%u/weights", (unsigned)layer);
        change(job, worker, name, job->plan.count + layer, hold ? bytes : -bytes);
    }
}

void memory_follow_action(struct job *job, struct worker *worker, size_t index)
{
    const struct action *action = &job->plan.actions[index];
    bool leaks = has_fault(job, worker, FAULT_LEAK);
    uint64_t slot = leaks && action->is_target ? job->plan.count + job->options->layers + job->step : index;
    if (action->output_bytes)
        change(job, worker, action->operation.name, slot, (int64_t)action->output_bytes);
    const struct action *kept = action->releases ? &job->plan.actions[action->releases - 1] : NULL;
    if (kept && !(leaks && kept->is_target))
        change(job, worker, kept->operation.name, action->releases - 1, -(int64_t)kept->output_bytes);
}

static void tell_planned(struct worker *worker, struct rt_planned_memory memory)
{
    report_planned_memory(&worker->thread, GRAPH_MODEL, &memory);
    truth_planned_memory(worker, &memory);
}

void memory_plan_graph(struct job *job, struct worker *worker)
{
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < job->plan.count; i++) {
        size_t releases = job->plan.actions[i].releases;
        if (!releases)
            continue;
        const struct action *kept = &job->plan.actions[releases - 1];
        tell_planned(worker, (struct rt_planned_memory){kept->operation.name, kept->output_bytes, releases - 1, i});
        total_bytes += kept->output_bytes;
    }
    tell_planned(worker, (struct rt_planned_memory){NULL, total_bytes, 0, UINT32_MAX - 1});
}
