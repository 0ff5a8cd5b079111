/* npuprof-sim run: the options of the training job. */
#include <inttypes.h>
#include <stdlib.h>

#include "tools/sim/hal.h"
#include "tools/sim/program/commands.h"
#include "tools/sim/program/mindspore.h"
#include "tools/sim/program/truth.h"

static const struct flag flags[] = {
    {"chip", 0, "CHIP", "910, 310p, 310b, 950, 910_96 or 910b (default)"},
    {"devices", 0, "N", "devices in this process (1); several all-reduce their gradients"},
    {"steps", 0, "N", "training steps (3)"},
    {"layers", 0, "N", "layers of the network (4); 0 leaves five tiny kernels"},
    {"seed", 0, "N", "varies batch lengths, durations and counters (1)"},
    {"mode", 0, "MODE", "eager (default), graph, or acl-graph: captured once, replayed each step"},
    {"truth", 0, "FILE", "write the ground truth, as JSON Lines"},
    {"rank", 0, "R", "play this rank alone, on one device"},
    {"ranks", 0, "N", "ranks in the job, with --rank"},
    {"parallel", 0, "KIND", "what the ranks share: data (default), pipeline or experts"},
    {"micro-batches", 0, "N", "in a step of a pipeline (8 for each stage)"},
    {"lead-ms", 0, "N", "a rank's time for starting up before the common start (150)"},
    {"first-task-id", 0, "N", "start task ids here; near 65535 they soon wrap"},
    {"fault", 0, "FAULT",
     "slow-rank, slow-link, host-stall, memory-bound, leak, regression, clock-offset, hang,\n"
     "                                idle-cores, last-wave, unaligned-shapes, host-bound, blocking-launches,\n"
     "                                layout, aicpu, blocking-collectives, unaligned, contention, pipeline-imbalance,\n"
     "                                unequal-experts, small-collectives or unfused; may be repeated"},
    {"faulty-rank", 0, "R", "the rank that faults strike (the last)"},
    {"scenario", 0, "NAME", "busy-card: die before the first operator on a card that another job fills"},
    {"aclprof", 0, "DIR", "profile itself into DIR through the aclprof calls, as a framework does"},
    RUSH_FLAG,
    {0},
};

static int choose(const struct arguments *arguments, const struct given_flag *given, const char *const *names,
                  int count)
{
    for (int i = 0; i < count; i++)
        if (strcmp(names[i], given->value) == 0)
            return i;
    usage_error(arguments, "--%s is '%s', expected %s", given->flag->name, given->value, given->flag->help);
    return -1;
}

static int read_choices(const struct arguments *arguments, struct options *options)
{
    static const char *const chips[] = {"910", "310p", "310b", "910b", "950", "910_96"}, *const scenarios[] = {
                                                                                             "busy-card"};
    static const char *const parallelisms[] = {"data", "pipeline", "experts"};
    for (const struct given_flag *given = arguments->flags; given < arguments->flags + arguments->flag_count; given++) {
        const char *name = given->flag->name;
        int choice = 0;
        if (strcmp(name, "chip") == 0)
            choice = choose(arguments, given, chips, COUNT_OF(chips));
        else if (strcmp(name, "mode") == 0)
            options->mode = choice = choose(arguments, given, mode_names, MODE_COUNT);
        else if (strcmp(name, "parallel") == 0)
            options->parallelism = choice = choose(arguments, given, parallelisms, COUNT_OF(parallelisms));
        else if (strcmp(name, "scenario") == 0)
            options->busy_card = (choice = choose(arguments, given, scenarios, COUNT_OF(scenarios))) == 0;
        else if (strcmp(name, "fault") == 0 && (choice = choose(arguments, given, fault_names, FAULT_COUNT)) >= 0)
            options->faults[choice] = true;
        if (choice < 0)
            return EXIT_USAGE;
    }
    return 0;
}

static int read_numbers(const struct arguments *arguments, struct options *options)
{
    if (argument_number(arguments, "devices", 1, HAL_DEVICES, &options->devices) ||
        argument_number(arguments, "steps", 1, UINT32_MAX, &options->steps) ||
        argument_number(arguments, "layers", 0, 500, &options->layers) ||
        argument_number(arguments, "seed", 0, UINT64_MAX, &options->seed) ||
        argument_number(arguments, "ranks", 1, 4096, &options->ranks) ||
        argument_number(arguments, "rank", 0, options->ranks - 1, &options->rank) ||
        argument_number(arguments, "lead-ms", 0, 60000, &options->lead_ms) ||
        argument_number(arguments, "first-task-id", 0, UINT16_MAX - 1, &options->first_task_id))
        return EXIT_USAGE;
    uint64_t ranks = MAX(options->ranks, options->devices);
    options->micro_batches = 8 * ranks;
    if (argument_number(arguments, "micro-batches", ranks, UINT16_MAX, &options->micro_batches))
        return EXIT_USAGE;
    options->faulty_rank = ranks - 1;
    return argument_number(arguments, "faulty-rank", 0, options->faulty_rank, &options->faulty_rank);
}

static const char *conflict(const struct arguments *arguments, const struct options *options)
{
    const bool *faults = options->faults;
    if (!argument(arguments, "rank") != !argument(arguments, "ranks"))
        return "--rank and --ranks go together";
    if (options->one_rank && options->devices > 1)
        return "a rank has one device: leave out --devices";
    if (faults[FAULT_CLOCK_OFFSET] && !options->one_rank)
        return "--fault clock-offset needs --rank and --ranks";
    if (faults[FAULT_SLOW_LINK] && (MAX(options->ranks, options->devices) == 1 || !options->layers))
        return "--fault slow-link needs layers, and several devices or ranks";
    if ((faults[FAULT_HOST_STALL] || faults[FAULT_LEAK]) && (options->mode != MODE_EAGER || !options->layers))
        return "--fault host-stall and leak need layers, and --mode eager";
    if (options->parallelism != PARALLEL_DATA &&
        (options->mode != MODE_EAGER || !options->layers || MAX(options->ranks, options->devices) == 1))
        return "--parallel pipeline and experts need layers, --mode eager, and several devices or ranks";
    if (faults[FAULT_PIPELINE_IMBALANCE] && options->parallelism != PARALLEL_PIPELINE)
        return "--fault pipeline-imbalance needs --parallel pipeline";
    if ((faults[FAULT_UNEQUAL_EXPERTS] || faults[FAULT_SMALL_COLLECTIVES]) && options->parallelism != PARALLEL_EXPERTS)
        return "--fault unequal-experts and small-collectives need --parallel experts";
    return NULL;
}

static int configure(const struct arguments *arguments, const struct options *options)
{
    const char *chip = argument(arguments, "chip");
    char text[64];
    uint32_t present = 0;
    drvGetDevNum(&present);
    uint64_t needed = options->one_rank ? MIN(options->ranks, DEVICES_A_HOST) : options->devices;
    snprintf(text, sizeof text, "devices=%" PRIu64 "%s%s", MAX(present, needed), chip ? ",chip=" : "",
             chip ? chip : "");
    if (vnpu_configure(text))
        return -1;
    snprintf(text, sizeof text, "%" PRIu64, options->rank);
    return options->one_rank ? setenv("RANK_ID", text, true) : 0;
}

static int run(const struct arguments *arguments)
{
    struct options options = {
        .devices = 1,
        .steps = 3,
        .layers = 4,
        .seed = 1,
        .ranks = 1,
        .lead_ms = 150,
        .one_rank = argument(arguments, "rank"),
        .rush = argument(arguments, "rush"),
        .aclprof_folder = argument(arguments, "aclprof"),
    };
    struct error error = {"cannot set up the virtual NPU"};
    struct mindspore mindspore;
    int plays_mindspore = mindspore_configure(&mindspore, &error);
    if (plays_mindspore < 0)
        return failure(&error);
    if (plays_mindspore) {
        options.mindspore = &mindspore;
        options.mode = MODE_GRAPH;
    }
    if (read_choices(arguments, &options) || read_numbers(arguments, &options))
        return EXIT_USAGE;
    const char *problem = conflict(arguments, &options), *truth = argument(arguments, "truth");
    if (problem)
        return usage_error(arguments, "%s", problem);
    if (configure(arguments, &options) || (truth && truth_open(truth, &error)))
        return failure(&error);
    int status = job_run(&options, &error) ? failure(&error) : EXIT_COMPLETE;
    return truth_finish(&error) ? failure(&error) : status;
}

const struct command sim_run_command = {
    .program = "npuprof-sim",
    .name = "run",
    .operands = "",
    .summary = "Play a seeded training job.",
    .flags = flags,
    .run = run,
};
