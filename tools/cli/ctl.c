/* npuprof ctl: starts and stops collection in a running job. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "collector/control_socket.h"
#include "collector/recording.h"
#include "common/bytes.h"
#include "tools/cli/collect.h"
#include "tools/cli/commands.h"

enum { ANSWER_TIMEOUT_S = 120, STATUS_LIMIT_BYTES = 64 << 10 };

/* 0 if the process is gone. */
static uint64_t parent_of(uint64_t pid)
{
    static const char key[] = "\nPPid:\t";
    struct path path;
    struct text status = {0};
    struct error ignored;
    uint64_t parent = 0;
    if (path_format(&path, &ignored, "/proc/%" PRIu64 "/status", pid) == 0)
        file_read(path.text, STATUS_LIMIT_BYTES, &status, &ignored);
    const char *field = strstr(text_string(&status), key);
    if (field) {
        field += strlen(key);
        scan_u64(&field, &parent);
    }
    text_free(&status);
    return parent;
}

static bool descends_from(uint64_t pid, uint64_t ancestor)
{
    while (pid && pid != ancestor)
        pid = parent_of(pid);
    return pid;
}

/* An answer has the type that follows the question's. */
static bool ask(int socket, enum control_type type, struct control_message *answer)
{
    struct control_message question = {.type = type};
    return control_send(socket, &question, sizeof question) && control_receive(socket, answer, sizeof *answer) &&
           answer->type == type + 1;
}

/* The answer is followed by the folder of the running capture, or else of the last one. */
static bool ask_status(int socket, struct control_message *state, struct path *capture)
{
    if (!ask(socket, CONTROL_STATUS, state) || !control_receive(socket, capture, sizeof *capture))
        return false;
    capture->text[sizeof capture->text - 1] = '\0';
    return true;
}

static int converse(int socket, uint64_t pid, enum ctl_verb verb, const char *settings, struct error *error)
{
    struct control_greeting greeting = {.length = strlen(settings)};
    if (greeting.length >= sizeof greeting.settings)
        return error_set(error, "the options are too long");
    memcpy(greeting.settings, settings, greeting.length);
    struct timeval timeout = {.tv_sec = ANSWER_TIMEOUT_S};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    struct control_message state, result = {.status = CONTROL_DONE};
    struct path capture;
    /* A client that asks for the status is ours, and its window outlasts the connection. So that question is first. */
    bool answered = control_send(socket, &greeting, sizeof greeting) && control_receive(socket, &state, sizeof state) &&
                    ask_status(socket, &state, &capture);
    if (answered && verb != CTL_STATUS) {
        enum control_type command = verb == CTL_START ? CONTROL_START : CONTROL_STOP;
        answered = ask(socket, command, &result) && ask_status(socket, &state, &capture);
    }
    if (!answered)
        return error_set(error, "no answer from an npuprof collector");
    if (result.status == CONTROL_RUNNING)
        return error_set(error, "already recording %s", capture.text);
    if (result.status == CONTROL_NOT_RUNNING)
        return error_set(error, "not recording");
    if (result.status != CONTROL_DONE)
        return error_set(error, "it failed; the job's stderr says why");
    if (verb == CTL_STOP)
        printf("%" PRIu64 ": finished %s\n", pid, capture.text);
    else if (state.status == CONTROL_RUNNING)
        printf("%" PRIu64 ": recording %s\n", pid, capture.text);
    else
        printf("%" PRIu64 ": waiting\n", pid);
    return 0;
}

static int command_process(uint64_t pid, enum ctl_verb verb, const char *settings, struct error *error)
{
    int socket = control_connect(pid, error);
    if (socket < 0)
        return -1;
    int result = converse(socket, pid, verb, settings, error);
    close(socket);
    return result;
}

/* The pid in a socket's name, or 0 if the file is no such socket. */
static uint64_t pid_of_socket(const char *name)
{
    uint64_t pid;
    if (starts_with(name, CONTROL_SOCKET_PREFIX) && parse_u64(name + strlen(CONTROL_SOCKET_PREFIX), &pid))
        return pid;
    return 0;
}

bool ctl_has_listener(uint64_t pid)
{
    struct path folder;
    struct listing names;
    struct error ignored;
    if (control_folder(&folder, &ignored) || folder_list(folder.text, &names, &ignored))
        return false;
    bool found = false;
    for (size_t i = 0; i < names.count && !found; i++)
        found = descends_from(pid_of_socket(names.names[i]), pid);
    listing_free(&names);
    return found;
}

int ctl_send(uint64_t pid, enum ctl_verb verb, const char *settings, struct error *error)
{
    struct path folder;
    struct listing names;
    if (control_folder(&folder, error) || folder_list(folder.text, &names, error))
        return -1;
    size_t found = 0, failed = 0;
    for (size_t i = 0; i < names.count; i++) {
        uint64_t member = pid_of_socket(names.names[i]);
        if (!descends_from(member, pid))
            continue;
        found++;
        struct error cause;
        if (command_process(member, verb, settings, &cause) == 0)
            continue;
        /* The last failure is the caller's to print. */
        if (failed++ > 0)
            failure(error);
        error_write(error, 0, "process %" PRIu64 ": %s", member, cause.text);
    }
    listing_free(&names);
    if (found == 0)
        return error_set(error,
                         "process %" PRIu64 " and its children have no socket in %s: the job must run as you, "
                         "with the option dynamic on, and have initialised CANN",
                         pid, folder.text);
    return failed ? -1 : 0;
}

static int run(const struct arguments *arguments)
{
    static const char *const verbs[] = {[CTL_STATUS] = "status", [CTL_START] = "start", [CTL_STOP] = "stop"};
    static const char *const windows[] = {"delay", "steps", "dynamic"};
    uint64_t pid;
    enum ctl_verb verb = CTL_STATUS;
    while (verb < COUNT_OF(verbs) && strcmp(arguments->operands[1], verbs[verb]) != 0)
        verb++;
    if (!parse_u64(arguments->operands[0], &pid) || !pid || verb == COUNT_OF(verbs))
        return usage_error(arguments, "expected %s", arguments->command->operands);
    if (verb != CTL_START && arguments->flag_count)
        return usage_error(arguments, "--%s goes only with start", arguments->flags[0].flag->name);
    for (size_t i = 0; i < COUNT_OF(windows); i++)
        if (argument(arguments, windows[i]))
            return usage_error(arguments, "--%s does not go with start: the window lasts until stop, or for --duration",
                               windows[i]);
    struct given_options given;
    struct error error;
    if (given_from_arguments(&given, IN_PROGRAM, arguments))
        return EXIT_USAGE;
    if (*given.options.output && given_prepare_output(&given, &error))
        return failure(&error);
    char *settings = given_settings(&given, false, NULL, &error);
    if (!settings)
        return failure(&error);
    int result = ctl_send(pid, verb, settings, &error);
    free(settings);
    if (result)
        return failure(&error);
    return EXIT_COMPLETE;
}

const struct command ctl_command = {
    .name = "ctl",
    .operands = "PID start|stop|status",
    .summary = "start or stop collection in a running job and its children",
    .least_operands = 2,
    .most_operands = 2,
    .more_flags = program_flags,
    .run = run,
};
