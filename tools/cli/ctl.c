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

enum { ANSWER_TIMEOUT_S = 120 };

/* 0 if the process is gone. */
static uint64_t parent_of(uint64_t pid)
{
    struct path path;
    struct text status = {0};
    struct error ignored;
    uint64_t parent = 0;
    if (!path_format(&path, &ignored, "/proc/%" PRIu64 "/status", pid) &&
        !file_read(path.text, 1 << 16, &status, &ignored)) {
        const char *line = strstr(status.bytes, "\nPPid:\t");
        if (line)
            scan_u64(&(const char *){line + strlen("\nPPid:\t")}, &parent);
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

static bool ask(int socket, enum control_type type, struct control_message *answer, struct path *capture)
{
    bool answered = control_send(socket, &(struct control_message){type, 0}, sizeof *answer) &&
                    control_receive(socket, answer, sizeof *answer) && answer->type == type + 1 &&
                    (type != CONTROL_STATUS || control_receive(socket, capture, sizeof *capture));
    capture->text[sizeof capture->text - 1] = '\0';
    return answered;
}

static int converse(int socket, uint64_t pid, enum ctl_verb verb, const char *settings, struct error *error)
{
    struct control_greeting greeting = {.length = strlen(settings)};
    if (greeting.length >= sizeof greeting.settings)
        return error_set(error, "the options are too long");
    memcpy(greeting.settings, settings, greeting.length);
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = ANSWER_TIMEOUT_S}, sizeof(struct timeval));
    struct control_message state, result = {.status = CONTROL_DONE};
    struct path capture;
    if (!control_send(socket, &greeting, sizeof greeting) || !control_receive(socket, &state, sizeof state) ||
        !ask(socket, CONTROL_STATUS, &state, &capture) ||
        (verb != CTL_STATUS && (!ask(socket, verb == CTL_START ? CONTROL_START : CONTROL_STOP, &result, &capture) ||
                                !ask(socket, CONTROL_STATUS, &state, &capture))))
        return error_set(error, "no answer from an npuprof collector");
    if (result.status == CONTROL_RUNNING)
        return error_set(error, "already recording %s", capture.text);
    if (result.status == CONTROL_NOT_RUNNING)
        return error_set(error, "not recording");
    if (result.status != CONTROL_DONE)
        return error_set(error, "it failed; the job's stderr says why");
    if (state.status == CONTROL_RUNNING || verb == CTL_STOP)
        printf("%" PRIu64 ": %s %s\n", pid, verb == CTL_STOP ? "finished" : "recording", capture.text);
    else
        printf("%" PRIu64 ": waiting\n", pid);
    return 0;
}

int ctl_send(uint64_t pid, enum ctl_verb verb, const char *settings, struct error *error)
{
    struct path folder;
    struct listing names;
    if (control_folder(&folder, error) || folder_list(folder.text, &names, error))
        return -1;
    int result = error_set(error,
                           "process %" PRIu64 " and its children have no socket in %s: the job must run as you, "
                           "with the option dynamic on, and have initialised CANN",
                           pid, folder.text);
    bool any_failed = false;
    for (size_t i = 0; i < names.count; i++) {
        uint64_t member;
        if (!starts_with(names.names[i], CONTROL_SOCKET_PREFIX) ||
            !parse_u64(names.names[i] + strlen(CONTROL_SOCKET_PREFIX), &member) || !descends_from(member, pid))
            continue;
        struct error cause;
        int socket = control_connect(member, &cause);
        result = socket < 0 ? -1 : converse(socket, member, verb, settings, &cause);
        if (socket >= 0)
            close(socket);
        if (result && any_failed)
            failure(error);
        if (result)
            error_write(error, 0, "process %" PRIu64 ": %s", member, cause.text);
        any_failed |= result != 0;
    }
    listing_free(&names);
    return any_failed ? -1 : result;
}

static int run(const struct arguments *arguments)
{
    static const char *const verbs[] = {[CTL_STATUS] = "status", [CTL_START] = "start", [CTL_STOP] = "stop"};
    static const char *const windows[] = {"delay", "duration", "steps", "dynamic"};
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
            return usage_error(arguments, "--%s does not go with start: the window lasts until stop", windows[i]);
    struct given_options given;
    struct error error = {"an option is not valid UTF-8"};
    if (given_from_arguments(&given, IN_PROGRAM, arguments))
        return EXIT_USAGE;
    if (*given.options.output && given_prepare_output(&given, &error))
        return failure(&error);
    char *settings = given_settings(&given, false);
    int status = !settings || ctl_send(pid, verb, settings, &error) ? failure(&error) : EXIT_COMPLETE;
    free(settings);
    return status;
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
