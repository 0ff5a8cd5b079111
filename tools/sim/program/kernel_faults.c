/* Faults in how kernels are tiled and shaped. They are in the program, so they strike every rank. */
#include "common/text.h"
#include "tools/sim/program/job.h"

/* Starting a kernel takes no longer for its being badly tiled. */
static void slow_down(struct action *action, uint64_t numerator, uint64_t denominator)
{
    enum { START_NS = 1500 };
    action->duration_ns = START_NS + (action->duration_ns - START_NS) * numerator / denominator;
}

static void use_few_cores(struct action *action)
{
    const struct vnpu_chip *chip = vnpu_chip();
    uint32_t cores = chip->splits_cores ? chip->vector_cores : chip->cube_cores;
    action->operation.blocks = MAX(cores / 8, 1);
    slow_down(action, cores, action->operation.blocks);
}

/* Two waves, each as long as a block's share of the work. */
static void add_a_block(struct action *action)
{
    uint64_t cores = vnpu_chip()->cube_cores;
    action->operation.blocks = (uint32_t)cores + 1;
    slow_down(action, 2 * cores, cores + 1);
}

/* The cube waits for rows that straddle its transfers. */
static void shorten_inner_axis(struct action *action)
{
    enum { MISSING = 6, SLOWDOWN = 3 };
    action->operation.tensors[0].dimensions[1] -= MISSING;
    action->operation.tensors[1].dimensions[0] -= MISSING;
    action->load.compute /= SLOWDOWN;
    slow_down(action, SLOWDOWN, 1);
}

void plant_kernel_faults(struct job *job)
{
    const bool *faults = job->options->faults;
    for (struct action *action = job->plan.actions; action < job->plan.actions + job->plan.count; action++) {
        const char *name = action->operation.name;
        bool is_forward = starts_with(name, "Default");
        if (faults[FAULT_IDLE_CORES] && is_forward && strstr(name, "mlp/Gelu"))
            use_few_cores(action);
        if (faults[FAULT_LAST_WAVE] && is_forward && strstr(name, "mlp/up/MatMul"))
            add_a_block(action);
        if (faults[FAULT_UNALIGNED_SHAPES] && is_forward && strstr(name, "mlp/down/MatMul"))
            shorten_inner_axis(action);
    }
}
