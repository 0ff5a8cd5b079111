/* Subcommands and their flags. One table a command feeds parsing and --help. */
#ifndef TOOLS_CLI_COMMAND_H
#define TOOLS_CLI_COMMAND_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "common/error.h"

enum exit_status { EXIT_COMPLETE, EXIT_FAILED, EXIT_USAGE, EXIT_DAMAGED, EXIT_REGRESSED };

struct flag {
    const char *name;  /* without dashes; NULL ends a list */
    char letter;       /* or 0 */
    const char *value; /* what the value is called in --help; NULL for a switch */
    const char *help;  /* NULL keeps the flag out of --help */
};

struct arguments {
    const struct command *command;
    struct given_flag {
        const struct flag *flag;
        const char *value; /* "" for a switch */
    } * flags;
    int flag_count;
    char **operands; /* ends with NULL */
    int operand_count;
};

enum { ANY_NUMBER = -1 };

struct command {
    const char *program; /* NULL for npuprof */
    const char *name, *operands, *summary;
    int least_operands, most_operands;
    bool runs_program; /* the first operand ends the flags */
    const struct flag *flags;
    const struct flag *(*more_flags)(void); /* optional: a list that several commands share */
    int (*run)(const struct arguments *arguments);
    void (*after_results)(const struct arguments *arguments); /* optional; not called after a failure */
};

/* Parses argv, which starts after the command's name, and runs the command. Returns the exit status. */
int command_run(const struct command *command, int argc, char **argv);

/* The last value given for a flag, or NULL. */
const char *argument(const struct arguments *arguments, const char *name);
/* Leaves *value alone if the flag was not given. Returns 0, or EXIT_USAGE after saying what is wrong. */
int argument_number(const struct arguments *arguments, const char *name, uint64_t least, uint64_t most,
                    uint64_t *value);

/* Each prints one line on stderr and returns the exit status for it. */
int usage_error(const struct arguments *arguments, const char *format, ...) PRINTF_LIKE(2);
int failure(const struct error *error);

#endif
