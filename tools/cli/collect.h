/* What the commands that collect share: the option table as flags, and running a program under the collector. */
#ifndef TOOLS_CLI_COLLECT_H
#define TOOLS_CLI_COLLECT_H

#include <sys/types.h>

#include "collector/options.h"
#include "tools/cli/command.h"

struct export_job;

/* The flags of the option table, for `more_flags`. */
const struct flag *program_flags(void);
const struct flag *system_flags(void);

/* The options that a user gave, checked, and as texts to hand on. */
struct given_options {
    struct options options;
    const char *texts[128]; /* by row of the option table */
    bool is_later_pass;     /* its export does not print the longest operators again */
    size_t memory_limit;    /* of the export; 0 for the default */
};

void given_init(struct given_options *given, enum option_scope scope);
/* `text` must outlive `given`. The error names the flag. */
int given_set(struct given_options *given, const char *flag, const char *text, struct error *error);
/* Takes the table's flags from a command line. Returns 0, or EXIT_USAGE after saying what is wrong. */
int given_from_arguments(struct given_options *given, enum option_scope scope, const struct arguments *arguments);
/* The same without one flag, which the command reads itself. */
int given_from_other_arguments(struct given_options *given, enum option_scope scope, const struct arguments *arguments,
                               const char *own_flag);
/*
 * The settings in the launcher's dialect, to be freed. With `lists_captures`, the captures are listed for this process.
 * `fault_socket`, which may be NULL, names the socket on which it hears of captures that could not be written.
 */
char *given_settings(const struct given_options *given, bool lists_captures, const char *fault_socket,
                     struct error *error);
/* Makes the output folder absolute, creates it, and checks that it can be written. */
int given_prepare_output(struct given_options *given, struct error *error);

/* The value of LD_PRELOAD with the collector in front. */
int preload_value(struct text *value, struct error *error);

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

/* Starts the program, and passes signals on to it from now on. Returns 0, or the status that a shell would give. */
int launch_program(const struct given_options *given, char **argv, pid_t *child, struct error *error);
/* Returns the status of waitpid. */
int launch_wait(pid_t child);
/* Whether a signal asked a program to end, even if it then ended well. */
bool launch_was_interrupted(void);
/*
 * The full paths of the captures that were listed for this process. It waits for those that a process which outlived
 * the program is still writing.
 */
int launch_captures(const struct given_options *given, struct listing *captures, struct error *error);
/* Says why there is none. */
void launch_explain_no_capture(const struct given_options *given, const char *program, struct error *error);
/* Exports a capture, or only names it if the user said so. `job` may be NULL. Returns an exit status. */
int finish_capture(const struct given_options *given, const char *capture, const struct export_job *job);
/* Ends as the program did: returns its exit status, or dies of its signal. */
int launch_exit_status(int wait_status);

/* Samples devices, a bit each, until the duration is over or a signal comes. */
int sample_system(struct given_options *given, uint64_t devices, struct path *capture, struct error *error);
/* "all", "none" or a list of driver ids. */
int parse_devices(const char *text, uint64_t *devices, struct error *error);

enum ctl_verb { CTL_STATUS, CTL_START, CTL_STOP };
/* Whether `pid` or one of its descendants waits for commands. */
bool ctl_has_listener(uint64_t pid);
/* Commands every waiting process that is `pid` or descends from it, and prints a line for each. */
int ctl_send(uint64_t pid, enum ctl_verb verb, const char *settings, struct error *error);

#endif
