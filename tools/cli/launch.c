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
#include "collector/settings.h"
#include "common/bytes.h"
#include "tools/cli/collect.h"

#define CHECK_PERIOD_NS (50 * MILLISECOND_NS)
enum { LIST_LIMIT_BYTES = 64 << 20 };

static const int passed_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
static volatile sig_atomic_t program;

static void pass_on(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved = errno;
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

static int set_environment(const struct given_options *given, struct error *error)
{
    const struct options *options = &given->options;
    const char *mode = options->dynamic ? MODE_DYNAMIC : options->delay_s || options->duration_s ? MODE_TIMED : NULL;
    struct text preload = {0};
    struct path list;
    char *settings = given_settings(given, true);
    int result = !settings ? error_set(error, "an option or the output folder's path is not valid UTF-8")
                           : -(preload_value(&preload, error) || list_path(given, &list, error));
    if (result == 0 && (setenv("LD_PRELOAD", preload.bytes, 1) || setenv(LAUNCHER_VARIABLE, settings, 1) ||
                        (mode && setenv(MODE_VARIABLE, mode, 1))))
        result = error_no_memory(error);
    /* An earlier run with the same pid, as in a container, may have left one. */
    if (result == 0)
        unlink(list.text);
    free(settings);
    text_free(&preload);
    return result;
}

int launch_program(const struct given_options *given, char **argv, pid_t *child, struct error *error)
{
    if (set_environment(given, error))
        return EXIT_FAILED;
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
    int cause = posix_spawnp(child, argv[0], NULL, &attributes, argv, environ);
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

/* Whether the process that a capture is named after still has a writer's thread. */
static bool is_being_written(const char *capture)
{
    struct path path;
    struct listing threads;
    struct error ignored;
    uint64_t pid;
    const char *suffix = strrchr(capture, '_');
    if (!suffix++ || !scan_u64(&suffix, &pid) || path_format(&path, &ignored, "%s/host/" END_INFO_FILE, capture) ||
        is_file(path.text) || path_format(&path, &ignored, "/proc/%" PRIu64 "/task", pid) ||
        folder_list(path.text, &threads, &ignored))
        return false;
    bool found = false;
    for (size_t i = 0; i < threads.count && !found; i++) {
        struct text name = {0};
        found = !path_format(&path, &ignored, "/proc/%" PRIu64 "/task/%s/comm", pid, threads.names[i]) &&
                !file_read(path.text, NAME_MAX, &name, &ignored) && strcmp(name.bytes, WRITER_THREAD "\n") == 0;
        text_free(&name);
    }
    listing_free(&threads);
    return found;
}

static int add_capture(struct listing *captures, const char *output, const char *name, struct error *error)
{
    struct path path;
    if (!starts_with(name, "PROF_") || strchr(name, '/') || path_format(&path, error, "%s/%s", output, name))
        return 0;
    for (size_t i = 0; i < captures->count; i++)
        if (strcmp(captures->names[i], path.text) == 0)
            return 0;
    char **names = realloc(captures->names, (captures->count + 1) * sizeof *names);
    if (names)
        captures->names = names;
    if (!names || !(names[captures->count] = strdup(path.text)))
        return error_no_memory(error);
    captures->count++;
    return 0;
}

static int read_list(const char *list, const char *output, struct listing *captures, struct error *error)
{
    struct text names = {0};
    int result = is_file(list) ? file_read(list, LIST_LIMIT_BYTES, &names, error) : 0;
    for (char *rest = names.bytes; rest && !result;)
        result = add_capture(captures, output, strsep(&rest, "\n"), error);
    text_free(&names);
    return result;
}

int launch_captures(const struct given_options *given, struct listing *captures, struct error *error)
{
    *captures = (struct listing){0};
    struct path list;
    if (list_path(given, &list, error))
        return -1;
    for (size_t i = 0;; i++) {
        if (i == captures->count && read_list(list.text, given->options.output, captures, error))
            return listing_free(captures), -1;
        if (i == captures->count)
            break;
        if (is_being_written(captures->names[i]))
            printf("Waiting for %s, which another process still writes.\n", captures->names[i]), fflush(stdout);
        while (is_being_written(captures->names[i]))
            sleep_ns(CHECK_PERIOD_NS);
    }
    unlink(list.text);
    return 0;
}
