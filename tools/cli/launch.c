/* Running a program under the collector, and finding the captures that it made. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "channels/threads.h"
#include "channels/writer.h"
#include "collector/launcher.h"
#include "collector/settings.h"
#include "common/bytes.h"
#include "tools/cli/collect.h"

#define CHECK_PERIOD_NS (50 * MILLISECOND_NS)
enum { LIST_LIMIT_BYTES = 64 << 20 };

static const int passed_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
static volatile sig_atomic_t program, was_interrupted;
static int fault_socket = -1;

static void pass_on(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved = errno;
    if (number != SIGUSR1 && number != SIGUSR2)
        was_interrupted = true;
    /* What is typed at the terminal has gone to the whole process group already. */
    if (info->si_code != SI_KERNEL || number == SIGHUP)
        kill(program, number);
    errno = saved;
}

/* A signal that is ignored, as under nohup, stays so. */
static void set_passing(bool on)
{
    for (size_t i = 0; i < COUNT_OF(passed_signals); i++) {
        struct sigaction before, action = {.sa_handler = SIG_DFL};
        if (on)
            action = (struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART};
        if (sigaction(passed_signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(passed_signals[i], &action, NULL);
    }
}

static int list_path(const struct given_options *given, struct path *list, struct error *error)
{
    return path_format(list, error, CAPTURE_LIST_FORMAT, given->options.output, (unsigned long)getpid());
}

/* The vendor's variable for a window that begins later. CANN's own parts read it too. */
static const char *profiling_mode(const struct options *options)
{
    if (options->dynamic)
        return MODE_DYNAMIC;
    if (options->delay_s || options->duration_s)
        return MODE_TIMED;
    return NULL;
}

static int set_preload(struct error *error)
{
    struct text preload = {0};
    int result = preload_value(&preload, error);
    if (result == 0 && setenv("LD_PRELOAD", preload.bytes, true))
        result = error_no_memory(error);
    text_free(&preload);
    return result;
}

static int set_environment(const struct given_options *given, struct error *error)
{
    /* Without the socket, only the program's own stderr tells of a fault. */
    char socket_name[LAUNCHER_SOCKET_BYTES];
    if (fault_socket >= 0)
        close(fault_socket);
    fault_socket = launcher_listen(socket_name);
    char *settings = given_settings(given, true, fault_socket >= 0 ? socket_name : NULL, error);
    if (!settings)
        return -1;
    const char *mode = profiling_mode(&given->options);
    bool failed = setenv(LAUNCHER_VARIABLE, settings, true) || (mode && setenv(MODE_VARIABLE, mode, true));
    free(settings);
    if (failed)
        return error_no_memory(error);
    return set_preload(error);
}

/* As under a shell or execvp, a script needs no #! line. Returns 0 or an errno. */
static int spawn(pid_t *child, const posix_spawnattr_t *attributes, char **argv)
{
    static char *const shell[] = {"/bin/sh", "-c", "exec \"$0\" \"$@\""};
    int cause = posix_spawnp(child, argv[0], NULL, attributes, argv, environ);
    if (cause != ENOEXEC)
        return cause;
    size_t count = 0;
    while (argv[count])
        count++;
    char **words = calloc(COUNT_OF(shell) + count + 1, sizeof *words);
    if (!words)
        return ENOMEM;
    memcpy(mempcpy(words, shell, sizeof shell), argv, count * sizeof *argv);
    cause = posix_spawn(child, words[0], NULL, attributes, words, environ);
    free(words);
    return cause;
}

int launch_program(const struct given_options *given, char **argv, pid_t *child, struct error *error)
{
    struct path list;
    if (set_environment(given, error) || list_path(given, &list, error))
        return EXIT_FAILED;
    /* An earlier run with the same pid, as in a container, may have left one. */
    unlink(list.text);

    /* Signals are held until there is a program to pass them to. */
    sigset_t held, before;
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(passed_signals); i++)
        sigaddset(&held, passed_signals[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &held, &before);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &before);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    fflush(NULL);
    int cause = spawn(child, &attributes, argv);
    posix_spawnattr_destroy(&attributes);
    if (!cause) {
        program = *child;
        set_passing(true);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (!cause)
        return 0;
    error_write(error, cause, "cannot run %s", argv[0]);
    return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

int launch_wait(pid_t child)
{
    /* The pid stays the program's until it is reaped, so no signal can go to a stranger. */
    while (waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT) && errno == EINTR)
        continue;
    set_passing(false);
    int status = 0;
    waitpid(child, &status, 0);
    return status;
}

bool launch_was_interrupted(void)
{
    return was_interrupted;
}

int launch_exit_status(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    fflush(NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(WTERMSIG(wait_status), SIG_DFL);
    raise(WTERMSIG(wait_status));
    return 128 + WTERMSIG(wait_status);
}

static bool is_writers_thread(uint64_t pid, const char *thread)
{
    struct path path;
    struct text name = {0};
    struct error ignored;
    bool is_writer = path_format(&path, &ignored, "/proc/%" PRIu64 "/task/%s/comm", pid, thread) == 0 &&
                     file_read(path.text, NAME_MAX, &name, &ignored) == 0 &&
                     strcmp(text_string(&name), WRITER_THREAD "\n") == 0;
    text_free(&name);
    return is_writer;
}

static bool has_writer(uint64_t pid)
{
    struct path path;
    struct listing threads;
    struct error ignored;
    if (path_format(&path, &ignored, "/proc/%" PRIu64 "/task", pid) || folder_list(path.text, &threads, &ignored))
        return false;
    bool found = false;
    for (size_t i = 0; i < threads.count && !found; i++)
        found = is_writers_thread(pid, threads.names[i]);
    listing_free(&threads);
    return found;
}

/* A capture's name ends in the pid of its process and some letters. Its last file is the host's end_info. */
static bool is_being_written(const char *capture)
{
    struct path end_info;
    struct error ignored;
    uint64_t pid;
    const char *suffix = strrchr(capture, '_') + 1;
    if (!scan_u64(&suffix, &pid) || path_format(&end_info, &ignored, "%s/host/" END_INFO_FILE, capture))
        return false;
    return !is_file(end_info.text) && has_writer(pid);
}

/* The vendor's collector lists a capture several times. */
static int add_capture(struct listing *captures, const char *output, const char *name, struct error *error)
{
    struct path path;
    if (!starts_with(name, "PROF_") || strchr(name, '/') || path_format(&path, error, "%s/%s", output, name))
        return 0;
    for (size_t i = 0; i < captures->count; i++)
        if (strcmp(captures->names[i], path.text) == 0)
            return 0;
    char **names = realloc(captures->names, (captures->count + 1) * sizeof *names);
    if (!names)
        return error_no_memory(error);
    captures->names = names;
    names[captures->count] = strdup(path.text);
    if (!names[captures->count])
        return error_no_memory(error);
    captures->count++;
    return 0;
}

static int read_list(const char *list, const char *output, struct listing *captures, struct error *error)
{
    struct text names = {0};
    if (!is_file(list))
        return 0;
    int result = file_read(list, LIST_LIMIT_BYTES, &names, error);
    for (char *rest = names.bytes; rest && !result;)
        result = add_capture(captures, output, strsep(&rest, "\n"), error);
    text_free(&names);
    return result;
}

static void wait_until_written(const char *capture)
{
    if (!is_being_written(capture))
        return;
    printf("Waiting for %s, which another process still writes.\n", capture);
    fflush(stdout);
    while (is_being_written(capture))
        sleep_ns(CHECK_PERIOD_NS);
}

int launch_captures(const struct given_options *given, struct listing *captures, struct error *error)
{
    *captures = (struct listing){0};
    struct path list;
    if (list_path(given, &list, error))
        return -1;
    /* More may be listed while we wait. */
    for (size_t written = 0;;) {
        if (read_list(list.text, given->options.output, captures, error)) {
            listing_free(captures);
            return -1;
        }
        if (written == captures->count)
            break;
        while (written < captures->count)
            wait_until_written(captures->names[written++]);
    }
    unlink(list.text);
    return 0;
}

void launch_explain_no_capture(const struct given_options *given, const char *program_name, struct error *error)
{
    const struct options *options = &given->options;
    struct error fault;
    if (launcher_receive_fault(fault_socket, &fault))
        error_write(error, 0, "%s", fault.text);
    else if (!is_folder(options->output))
        error_write(error, 0, "the folder %s was removed while %s ran", options->output, program_name);
    else if (options->steps[0])
        error_write(error, 0, "%s never marked step %" PRIu64 " with npuprof_step() or aclprofGetStepTimestamp()",
                    program_name, options->steps[0]);
    else
        error_write(error, 0, "%s never initialised CANN, or its window never began", program_name);
    error_prepend(error, "no capture");
}
