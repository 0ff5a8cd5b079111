/* npuprof record: runs a program under the collector, once for each metric group, and exports what it captured. */
#include <ctype.h>
#include <time.h>
#include <unistd.h>

#include "channels/chips.h"
#include "parser/import/passes.h"
#include "tools/cli/collect.h"
#include "tools/cli/commands.h"
#include "tools/cli/loading.h"

#define METRICS_FLAG "aic-metrics"

/* What a user asked for with that flag. */
struct groups {
    struct passes wanted; /* without their folders */
    bool is_all;
};

/* How one run of the program went. */
struct outcome {
    int launch_status, wait_status;
    bool has_capture;
    const struct npu_model *chip; /* NULL if no capture tells */
};

static int add_group(struct passes *passes, const char *name, size_t length, struct error *error)
{
    if (passes->count == MOST_PASSES)
        return error_set(error, "expected at most %d groups", MOST_PASSES);
    struct pass *pass = &passes->at[passes->count++];
    if (!length || length >= sizeof pass->group)
        return error_set(error, "group %zu is empty or too long", passes->count);
    snprintf(pass->group, sizeof pass->group, "%.*s", (int)length, name);
    for (const struct pass *earlier = passes->at; earlier < pass; earlier++)
        if (strcasecmp(earlier->group, pass->group) == 0)
            return error_set(error, "it has %s twice", pass->group);
    return 0;
}

/* A comma before a digit is within a list of Custom events. */
static size_t group_length(const char *text)
{
    size_t length = strcspn(text, ",");
    while (text[length] && isdigit((unsigned char)text[length + 1]))
        length += 1 + strcspn(text + length + 1, ",");
    return length;
}

/* Every chip has the pipes, and the pass that counts them tells which of the other groups it has. */
static int list_all_groups(struct passes *passes, struct error *error)
{
    static const char pipes[] = "PipeUtilization";
    int result = add_group(passes, pipes, strlen(pipes), error);
    const char *name;
    for (int number = 0; !result && (name = pmu_group_by_number(number)); number++)
        if (strcmp(name, pipes) != 0)
            result = add_group(passes, name, strlen(name), error);
    return result;
}

static int split_groups(const char *text, struct groups *groups, struct error *error)
{
    groups->is_all = strcasecmp(text, "all") == 0;
    if (groups->is_all)
        return list_all_groups(&groups->wanted, error);
    for (;; text++) {
        size_t length = group_length(text);
        if (add_group(&groups->wanted, text, length, error))
            return -1;
        text += length;
        if (!*text)
            return 0;
    }
}

static int take_groups(struct given_options *given, const char *text, struct groups *groups, struct error *error)
{
    const struct options *options = &given->options;
    if (!*text || is_no_metric_group(text))
        return given_set(given, METRICS_FLAG, text, error);
    if (split_groups(text, groups, error))
        return error_wrap(error, "--" METRICS_FLAG " is '%.100s'", text);
    for (size_t i = 0; i < groups->wanted.count; i++)
        if (given_set(given, METRICS_FLAG, groups->wanted.at[i].group, error))
            return -1;
    if (groups->wanted.count == 1)
        return 0;
    if (!options->device.ai_core || options->device.pmu_mode != PMU_BY_TASK)
        return error_set(error, "several metric groups need --ai-core on and --aic-mode task-based");
    if (options->delay_s || options->duration_s || options->dynamic)
        return error_set(error, "with several metric groups, each pass must have the same kernels: choose the window "
                                "with --steps, not by time or with --dynamic");
    return 0;
}

static const struct npu_model *chip_of(const char *path)
{
    struct store *store = store_open(0);
    struct capture capture = {0};
    const struct npu_model *chip = NULL;
    if (store && !capture_open(&capture, path, store, NULL, &(struct error){0}) && capture.chip)
        chip = npu_model_find((int)capture.chip->platform);
    capture_close(&capture);
    store_close(store);
    return chip;
}

static void finish_captures(const struct given_options *given, const char *program, bool finds_chip,
                            struct outcome *outcome)
{
    struct listing captures;
    struct error error;
    if (launch_captures(given, &captures, &error)) {
        failure(&error);
        return;
    }
    outcome->has_capture = captures.count > 0;
    if (captures.count == 0) {
        launch_explain_no_capture(given, program, &error);
        failure(&error);
    }
    for (size_t i = 0; i < captures.count; i++) {
        finish_capture(given, captures.names[i], NULL);
        if (finds_chip && !outcome->chip)
            outcome->chip = chip_of(captures.names[i]);
    }
    listing_free(&captures);
}

static struct outcome run_program(struct given_options *given, char **argv, bool finds_chip)
{
    struct error error;
    if (given_prepare_output(given, &error))
        return (struct outcome){.launch_status = failure(&error)};
    pid_t child;
    struct outcome outcome = {.launch_status = launch_program(given, argv, &child, &error)};
    if (outcome.launch_status) {
        failure(&error);
        return outcome;
    }
    if (given->options.dynamic)
        fprintf(stderr, "npuprof: to begin, run: npuprof ctl %d start\n", child);
    outcome.wait_status = launch_wait(child);
    finish_captures(given, argv[0], finds_chip, &outcome);
    return outcome;
}

static int exit_status(struct outcome outcome)
{
    return outcome.launch_status ? outcome.launch_status : launch_exit_status(outcome.wait_status);
}

/* Like a capture, each run has a new folder, so that none is mixed with an earlier one. */
static int name_run_folder(struct given_options *given, struct path *folder, struct error *error)
{
    char date[sizeof "20260101000000"];
    time_t now = time(NULL);
    strftime(date, sizeof date, "%Y%m%d%H%M%S", localtime_r(&now, &(struct tm){0}));
    if (given_prepare_output(given, error))
        return -1;
    return path_format(folder, error, "%s/PASSES_%s_%d", given->options.output, date, getpid());
}

/* Adds the pass to those that are `done`, if it made a capture. */
static struct outcome run_pass(struct given_options given, char **argv, const char *folder, struct pass pass,
                               struct passes *done)
{
    struct path output;
    struct error error;
    snprintf(pass.folder, sizeof pass.folder, "%zu_%.*s", done->count + 1, (int)MIN(strcspn(pass.group, ":"), 40),
             pass.group);
    given.is_later_pass = done->count > 0;
    if (path_format(&output, &error, "%s/%s", folder, pass.folder) ||
        given_set(&given, "output", output.text, &error) || given_set(&given, METRICS_FLAG, pass.group, &error))
        return (struct outcome){.launch_status = failure(&error)};
    fflush(stdout);
    fprintf(stderr, "npuprof: pass %zu: %s\n", done->count + 1, pass.group);
    struct outcome outcome = run_program(&given, argv, !given.is_later_pass);
    if (!outcome.has_capture) {
        rmdir(output.text);
        return outcome;
    }
    done->at[done->count++] = pass;
    if (passes_write(folder, done, &error))
        outcome.launch_status = failure(&error);
    return outcome;
}

static int run_passes(struct given_options *given, char **argv, const struct groups *groups)
{
    struct path folder;
    struct error error;
    if (name_run_folder(given, &folder, &error))
        return failure(&error);
    struct passes done = {0};
    struct outcome outcome = {0};
    const struct npu_model *chip = NULL;
    for (size_t i = 0; i < groups->wanted.count; i++) {
        const struct pass *pass = &groups->wanted.at[i];
        struct pmu_choice cube, vector;
        if (pmu_choose(chip, pass->group, &cube, &vector, &error)) {
            if (!groups->is_all)
                fprintf(stderr, "npuprof: %s, so that pass is left out\n", error.text);
            continue;
        }
        if (i && (outcome.launch_status || outcome.wait_status || !outcome.has_capture || launch_was_interrupted())) {
            fprintf(stderr, "npuprof: that pass did not end well, so those from %s on are not run\n", pass->group);
            break;
        }
        outcome = run_pass(*given, argv, folder.text, *pass, &done);
        if (!chip)
            chip = outcome.chip;
    }
    if (done.count)
        printf("For the counters of all passes, run: npuprof report %s\n", folder.text);
    else
        rmdir(folder.text);
    return exit_status(outcome);
}

static int run(const struct arguments *arguments)
{
    struct given_options given;
    struct groups groups = {0};
    struct error error;
    if (given_from_other_arguments(&given, IN_PROGRAM, arguments, METRICS_FLAG) ||
        take_memory_limit(arguments, &given.memory_limit))
        return EXIT_USAGE;
    const char *metrics = argument(arguments, METRICS_FLAG);
    if (metrics && take_groups(&given, metrics, &groups, &error))
        return usage_error(arguments, "%s", error.text);
    if (groups.wanted.count > 1)
        return run_passes(&given, arguments->operands, &groups);
    return exit_status(run_program(&given, arguments->operands, false));
}

const struct command record_command = {
    .name = "record",
    .operands = "-- PROGRAM [ARGS]",
    .summary = "run a program under the collector, and export its captures",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .runs_program = true,
    .flags = (const struct flag[]){MEMORY_FLAG, {0}},
    .more_flags = program_flags,
    .run = run,
};
