/* npuprof record: runs a program under the collector, and exports what it captured. */
#include "tools/cli/collect.h"
#include "tools/cli/commands.h"

static void finish_captures(const struct given_options *given, const char *program)
{
    struct listing captures;
    struct error error;
    if (launch_captures(given, &captures, &error)) {
        failure(&error);
        return;
    }
    if (captures.count == 0) {
        launch_explain_no_capture(given, program, &error);
        failure(&error);
    }
    for (size_t i = 0; i < captures.count; i++)
        finish_capture(given, captures.names[i], false);
    listing_free(&captures);
}

static int run(const struct arguments *arguments)
{
    struct given_options given;
    struct error error;
    if (given_from_arguments(&given, IN_PROGRAM, arguments))
        return EXIT_USAGE;
    if (given_prepare_output(&given, &error))
        return failure(&error);
    pid_t child;
    int status = launch_program(&given, arguments->operands, &child, &error);
    if (status) {
        failure(&error);
        return status;
    }
    if (given.options.dynamic)
        fprintf(stderr, "npuprof: to begin, run: npuprof ctl %d start\n", child);
    status = launch_wait(child);
    finish_captures(&given, arguments->operands[0]);
    return launch_exit_status(status);
}

const struct command record_command = {
    .name = "record",
    .operands = "-- PROGRAM [ARGS]",
    .summary = "run a program under the collector, and export its captures",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .runs_program = true,
    .more_flags = program_flags,
    .run = run,
};
